//! Cancelling the waiting jobs of former members and of closed projects, which Slurm would keep
//! for ever.

use std::collections::BTreeSet;

use protocol::{JobRow, State};
use site::ClusterName;
use slurm::live::{Slurm, SlurmError, Wallet};

use super::Follower;

impl Follower {
    /// The queue may be long, so it is read only when someone leaves or a project closes.
    pub(super) fn cancel_barred(
        &mut self,
        slurm: &Slurm,
        cluster: &ClusterName,
        wallets: &[Wallet],
    ) -> Result<(), SlurmError> {
        let closed = wallets.iter().filter(|wallet| wallet.is_closed);
        let closed: BTreeSet<_> = closed.map(|wallet| wallet.project.clone()).collect();
        let emptied = self.emptied.entry(cluster.clone()).or_default();
        let is_news = |wallet: &&Wallet| match wallet.is_closed {
            true => !emptied.contains(&wallet.project),
            false => !wallet.former.is_subset(&wallet.members),
        };
        let changed: Vec<_> = wallets.iter().filter(is_news).collect();
        if !changed.is_empty() {
            let queue = slurm.job_rows(None)?.into_iter();
            let owners: BTreeSet<_> = queue
                .filter(|job| changed.iter().any(|wallet| bars(wallet, job)))
                .map(|job| (job.project, job.user))
                .collect();
            for (account, user) in owners {
                let selection = format!("--state=PENDING --account={account} --user={user}");
                slurm.output("scancel", &Vec::from_iter(selection.split(' ')))?;
                self.report.changes.push(format!("scancel {selection}"));
            }
        }
        *emptied = closed;
        Ok(())
    }
}

fn bars(wallet: &Wallet, job: &JobRow) -> bool {
    let has_left = wallet.former.contains(&job.user) && !wallet.members.contains(&job.user);
    job.state == State::Pending
        && job.project.eq_ignore_ascii_case(wallet.project.as_str())
        && (wallet.is_closed || has_left)
}
