//! One workload under two site files: who gains, who loses, and what is only noise.
//!
//! Each job's two waits are paired. Jobs of one week share a queue, so they are not independent,
//! and the interval comes from resampling whole weeks.

use std::collections::BTreeMap;

use fastrand::Rng;
use serde::Serialize;
use site::{Seconds, Site, Su};

use crate::replay::{self, Fate, Settings};
use crate::summary::{Summary, size_name, size_of};
use crate::tidy;
use crate::workload::{Job, Workload};

const WEEK: u64 = 7 * Seconds::DAY.0;
const RESAMPLES: usize = 1000;
/// With jobs in fewer weeks than this, an interval would say nothing.
const FEWEST_WEEKS: usize = 5;

#[derive(Clone, Debug, Serialize)]
pub struct Comparison {
    pub a: Summary,
    pub b: Summary,
    /// Of the jobs that ran under both. A job's partition is the one that it had under A.
    pub all: Difference,
    pub partitions: Vec<Difference>,
    pub sizes: Vec<Difference>,
    /// Those that gain most come first.
    pub projects: Vec<Difference>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Difference {
    pub name: String,
    pub jobs: u64,
    pub mean_wait_a_s: f64,
    pub mean_wait_b_s: f64,
    /// What 95% of the resamples had for B's mean wait less A's.
    pub interval_s: Option<[f64; 2]>,
    pub verdict: Verdict,
    pub su_a: Su,
    pub su_b: Su,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    /// They wait less under B.
    Gains,
    Loses,
    /// No job's wait differs.
    Same,
    Noise,
    TooFewWeeks,
}

impl Verdict {
    pub fn name(self) -> &'static str {
        ["gains", "loses", "same", "noise", "too few weeks to tell"][self as usize]
    }
}

#[derive(Default)]
struct Sums {
    /// For each week: its jobs, and how much longer they waited under B.
    weeks: BTreeMap<u64, (u64, f64)>,
    waits: [f64; 2],
    su: [Su; 2],
    differs: bool,
}

impl Sums {
    fn add(&mut self, week: u64, fates: [&Fate; 2]) {
        let [a, b] = fates.map(|fate| fate.waited.0 as f64);
        let (jobs, longer) = self.weeks.entry(week).or_default();
        (*jobs, *longer) = (*jobs + 1, *longer + b - a);
        self.waits = [self.waits[0] + a, self.waits[1] + b];
        self.su = [0, 1].map(|side| self.su[side] + fates[side].su);
        self.differs |= a != b;
    }

    fn interval(&self, seed: u64) -> Option<[f64; 2]> {
        let (weeks, mut random): (Vec<_>, _) =
            (self.weeks.values().collect(), Rng::with_seed(seed));
        let resample = |_| {
            let drawn = (0..weeks.len()).map(|_| weeks[random.usize(..weeks.len())]);
            let (jobs, longer) = drawn.fold((0, 0.0), |sum, week| (sum.0 + week.0, sum.1 + week.1));
            longer / jobs as f64
        };
        let mut means: Vec<_> =
            (weeks.len() >= FEWEST_WEEKS).then(|| (0..RESAMPLES).map(resample).collect())?;
        means.sort_by(f64::total_cmp);
        Some([RESAMPLES / 40, RESAMPLES - 1 - RESAMPLES / 40].map(|at| tidy(means[at])))
    }

    fn difference(&self, name: String, seed: u64) -> Difference {
        let (jobs, interval_s) = (
            self.weeks.values().map(|week| week.0).sum::<u64>(),
            self.interval(seed),
        );
        let [mean_wait_a_s, mean_wait_b_s] = self.waits.map(|sum| tidy(sum / jobs.max(1) as f64));
        let verdict = match interval_s {
            _ if !self.differs => Verdict::Same,
            None => Verdict::TooFewWeeks,
            Some([_, high]) if high < 0.0 => Verdict::Gains,
            Some([low, _]) if low > 0.0 => Verdict::Loses,
            Some(_) => Verdict::Noise,
        };
        Difference {
            name,
            jobs,
            mean_wait_a_s,
            mean_wait_b_s,
            interval_s,
            verdict,
            su_a: self.su[0],
            su_b: self.su[1],
        }
    }
}

/// The two replays, side by side.
struct Pairs<'a> {
    jobs: &'a [Job],
    fates: [&'a [Fate]; 2],
    seed: u64,
}

impl Pairs<'_> {
    fn by<K: Ord>(
        &self,
        key: impl Fn(&Job, &Fate) -> K,
        name: impl Fn(K) -> String,
    ) -> Vec<Difference> {
        let mut groups = BTreeMap::<K, Sums>::new();
        for (index, job) in self.jobs.iter().enumerate() {
            let fates = self.fates.map(|fates| &fates[index]);
            if fates.iter().all(|fate| fate.partition.is_some()) {
                groups
                    .entry(key(job, fates[0]))
                    .or_default()
                    .add(job.submitted.since(self.jobs[0].submitted).0 / WEEK, fates);
            }
        }
        groups
            .into_iter()
            .map(|(key, sums)| sums.difference(name(key), self.seed))
            .collect()
    }
}

/// `progress` follows A's replay, while B's runs beside it.
pub fn compare(
    [a, b]: [&Site; 2],
    workload: &Workload,
    settings: Settings,
    progress: &mut dyn FnMut(usize),
) -> Result<Comparison, site::ParseError> {
    let (first, second) = replay::both([a, b], workload, [settings; 2], progress)?;
    let pairs = Pairs {
        jobs: &workload.jobs,
        fates: [&first.fates, &second.fates],
        seed: settings.seed,
    };
    let mut projects = pairs.by(
        |job, _| &workload.owners[job.owner as usize].project,
        ToString::to_string,
    );
    projects.sort_by(|x, y| {
        (x.mean_wait_b_s - x.mean_wait_a_s).total_cmp(&(y.mean_wait_b_s - y.mean_wait_a_s))
    });
    let everyone = || "all jobs".to_owned();
    Ok(Comparison {
        a: Summary::of(a, workload, &first),
        b: Summary::of(b, workload, &second),
        all: pairs
            .by(|_, _| (), |()| everyone())
            .pop()
            .unwrap_or_else(|| Sums::default().difference(everyone(), 0)),
        partitions: pairs.by(
            |_, fate| fate.partition,
            |id| {
                id.map(|id| a.partition(id).name.to_string())
                    .unwrap_or_default()
            },
        ),
        sizes: pairs.by(|job, _| size_of(job), size_name),
        projects,
    })
}
