//! Reserving the nodes of courses. It comes after the wallets, which make their accounts.

use site::{Manage, Site, Time};

use super::{Follower, Reading, Trouble};

impl Follower {
    pub(super) fn book(
        &mut self,
        site: &Site,
        readings: &[Reading],
        dry_run: bool,
    ) -> Result<(), Trouble> {
        let own = readings.iter().find(|reading| reading.cluster.is_first);
        let Some(Reading { slurm, .. }) = own.filter(|_| site.slurm.manage == Manage::Everything)
        else {
            return Ok(());
        };
        for words in
            slurm.booking_steps(&self.with(|centre, now| centre.bookings(now))?, Time::now())?
        {
            match (!dry_run).then(|| slurm.output("scontrol", &words)) {
                Some(Err(error)) => self.report.faults.push(error.to_string()),
                _ => self
                    .report
                    .changes
                    .push(format!("scontrol {}", words.join(" "))),
            }
        }
        Ok(())
    }
}
