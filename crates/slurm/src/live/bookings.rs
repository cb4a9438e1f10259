//! The reservations of courses.

use site::{PartitionName, ProjectName, Time};

use super::{Slurm, SlurmError};

/// Nodes for one project, under the project's name.
#[derive(Clone, Debug)]
pub struct Booking {
    pub project: ProjectName,
    pub starts: Time,
    pub ends: Time,
    pub nodes: u32,
    pub partition: PartitionName,
    /// False once it is cancelled.
    pub wanted: bool,
}

impl Booking {
    /// The words for `scontrol`, unless the reservations that it has `listed` are right already.
    pub fn step(&self, listed: &str, now: Time) -> Option<Vec<String>> {
        let (name, account) = (
            format!("ReservationName={}", self.project),
            format!("Accounts={}", self.project.as_str().to_lowercase()),
        );
        let has = |line: &str, setting: &str| line.split(' ').any(|word| word == setting);
        // One of that name for someone else is not hpcsite's to delete.
        let exists = listed
            .lines()
            .any(|line| has(line, &name) && has(line, &account));
        let Booking {
            starts,
            ends,
            nodes,
            partition,
            ..
        } = self;
        let start = if *starts > now {
            format!("uts{}", starts.0)
        } else {
            "now".to_owned()
        };
        let line = match (self.wanted, exists) {
            (true, false) => format!(
                "create reservation {name} {account} StartTime={start} EndTime=uts{} NodeCnt={nodes} PartitionName={partition}",
                ends.0
            ),
            (false, true) => format!("delete {name}"),
            _ => return None,
        };
        Some(line.split(' ').map(str::to_owned).collect())
    }
}

impl Slurm {
    /// The `scontrol` commands that give Slurm these reservations.
    pub fn booking_steps(
        &self,
        bookings: &[Booking],
        now: Time,
    ) -> Result<Vec<Vec<String>>, SlurmError> {
        if bookings.is_empty() {
            return Ok(Vec::new());
        }
        let listed = self.output("scontrol", &["--oneliner", "show", "reservation"])?;
        Ok(bookings
            .iter()
            .filter_map(|booking| booking.step(&listed, now))
            .collect())
    }
}
