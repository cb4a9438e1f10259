//! What reports need to know of a run that has ended.

use protocol::{SIZES, WAITS};
use rusqlite::Row;
use sched::Owner;
use site::{PartitionName, Seconds, Su, Time};

use super::hardware::Part;
use super::{Usage, Wait, WaitClass};
use crate::RunRecord;
use crate::column::Columns;

/// No real run comes near this many core-seconds. A corrupt record must not overflow the sums.
const MOST: i64 = 1 << 48;

pub(super) struct Ended {
    pub owner: Owner,
    partition: PartitionName,
    attempt: u32,
    submitted: Time,
    pub started: Time,
    pub at: Time,
    elapsed: Seconds,
    cores: u32,
    gpus: u32,
    su: Su,
    pub placement: Vec<Part>,
}

impl Ended {
    pub fn of(run: &RunRecord, at: Time, placement: Vec<Part>) -> Ended {
        Ended {
            owner: run.owner.clone(),
            partition: run.partition.clone(),
            attempt: run.attempt,
            submitted: run.submitted,
            started: run.started,
            at,
            elapsed: run.elapsed,
            cores: run.allocation.cores,
            gpus: run.allocation.gpus,
            su: run.charge - run.refunded,
            placement,
        }
    }

    /// A row of `select_ended.sql`.
    pub fn read(row: &Row) -> rusqlite::Result<Ended> {
        Ok(Ended {
            owner: Owner {
                project: row.text(0)?,
                user: row.text(1)?,
            },
            partition: row.text(2)?,
            attempt: row.get(3)?,
            submitted: Time(row.get(4)?),
            started: Time(row.get(5)?),
            at: Time(row.get(6)?),
            elapsed: Seconds(row.unsigned(7)?),
            cores: row.get(8)?,
            gpus: row.get(9)?,
            su: Su(row.get(10)?),
            placement: row.json(11)?,
        })
    }

    /// How long it had its nodes, which leaves out any time that it was suspended.
    pub fn length(&self) -> Seconds {
        self.elapsed.min(self.at.since(self.started))
    }

    pub fn usage(&self) -> Usage {
        let times = |count: u32| {
            self.length()
                .0
                .saturating_mul(count.into())
                .min(MOST as u64) as i64
        };
        Usage {
            runs: 1,
            core_s: times(self.cores),
            gpu_s: times(self.gpus),
            su: self.su,
        }
    }

    /// `None` for a later run of an embedded job, whose submit time is that of its first.
    pub fn wait(&self) -> Option<(WaitClass, Wait)> {
        let wait = self.started.since(self.submitted);
        let class = WaitClass {
            partition: self.partition.clone(),
            size: SIZES[1..].partition_point(|&least| least <= self.cores) as u8,
            band: WAITS[1..].partition_point(|&least| least <= wait) as u8,
        };
        let wait_s = wait.0.min(MOST as u64) as i64;
        matches!(self.attempt, 0 | RunRecord::SLURM_ATTEMPT)
            .then_some((class, Wait { jobs: 1, wait_s }))
    }
}
