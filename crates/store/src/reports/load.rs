//! How much of each type of node was allocated, and when.

use std::collections::BTreeMap;

use site::{Seconds, Time};

use super::hardware::Part;
use crate::{Result, Store};

pub const QUARTER: Seconds = Seconds(900);
const LENGTH: i64 = QUARTER.0 as i64;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Load {
    pub core_s: u64,
    pub gpu_s: u64,
}

/// A row of `load_steps`.
#[derive(Clone, Copy, Default)]
pub(super) struct Step {
    pub cores: i64,
    pub gpus: i64,
    pub core_lag: i64,
    pub gpu_lag: i64,
}

impl Step {
    pub fn quarter_of(time: Time) -> i64 {
        time.0.div_euclid(LENGTH)
    }

    pub fn add(&mut self, &Part(_, cores, gpus): &Part, at: Time, sign: i64) {
        let (cores, gpus) = (sign * i64::from(cores), sign * i64::from(gpus));
        let lag = at.0.rem_euclid(LENGTH);
        self.cores += cores;
        self.gpus += gpus;
        self.core_lag += cores * lag;
        self.gpu_lag += gpus * lag;
    }
}

/// One resource of one type of node, over the periods between some bounds.
struct Meter {
    /// For each period, and one for all earlier time: the sum of the changes in it, and of each
    /// change times its moment.
    changes: Vec<(i128, i128)>,
}

impl Meter {
    fn record(&mut self, period: usize, start: i64, change: i64, lag: i64) {
        let (sum, moments) = &mut self.changes[period];
        *sum += i128::from(change);
        *moments += i128::from(change) * i128::from(start) + i128::from(lag);
    }

    /// By any time, each earlier change has counted for as long as it has been since.
    fn seconds(&self, bounds: &[Time]) -> impl Iterator<Item = u64> {
        let (mut level, mut moments, mut before) = (0, 0, 0);
        let periods = self.changes.iter().zip(bounds).map(move |(change, bound)| {
            (level, moments) = (level + change.0, moments + change.1);
            let so_far = level * i128::from(bound.0) - moments;
            (so_far - std::mem::replace(&mut before, so_far))
                .try_into()
                .unwrap_or(0)
        });
        periods.skip(1)
    }
}

impl Store {
    /// When the earliest run started, to a quarter of an hour.
    pub fn first_start(&self) -> Result<Option<Time>> {
        let sql = include_str!("../../sql/reports/first_start.sql");
        self.one(sql, [LENGTH], |row| {
            Ok(row.get::<_, Option<i64>>(0)?.map(Time))
        })
    }

    /// By type of node, what was allocated between each of `bounds` and the next, counting runs
    /// that go on. They ascend, and each is a whole [`QUARTER`] or else the present.
    pub fn load(&self, bounds: &[Time]) -> Result<BTreeMap<String, Vec<Load>>> {
        let mut meters = BTreeMap::<String, [Meter; 2]>::new();
        let mut record = |node_type: String, quarter: i64, step: Step| {
            let start = quarter * LENGTH;
            let period = bounds.partition_point(|bound| bound.0 <= start);
            let meter = |_| Meter {
                changes: vec![(0, 0); bounds.len() + 1],
            };
            let [cores, gpus] = meters
                .entry(node_type)
                .or_insert_with(|| std::array::from_fn(meter));
            cores.record(period, start, step.cores, step.core_lag);
            gpus.record(period, start, step.gpus, step.gpu_lag);
        };
        self.each(
            "SELECT node_type, quarter, cores, gpus, core_lag, gpu_lag FROM load_steps WHERE quarter <= ?1",
            [bounds.last().map(|&last| Step::quarter_of(last))],
            |row| {
                let step = Step {
                    cores: row.get(2)?,
                    gpus: row.get(3)?,
                    core_lag: row.get(4)?,
                    gpu_lag: row.get(5)?,
                };
                record(row.get(0)?, row.get(1)?, step);
                Ok(())
            },
        )?;
        for run in self.open_runs()? {
            for part in self.placement(&run)? {
                let mut step = Step::default();
                step.add(&part, run.started, 1);
                record(part.0, Step::quarter_of(run.started), step);
            }
        }
        let loads = meters.into_iter().map(|(node_type, [cores, gpus])| {
            let both = cores.seconds(bounds).zip(gpus.seconds(bounds));
            (
                node_type,
                both.map(|(core_s, gpu_s)| Load { core_s, gpu_s }).collect(),
            )
        });
        Ok(loads.collect())
    }
}
