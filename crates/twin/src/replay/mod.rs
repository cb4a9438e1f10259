//! A workload through the centre's own scheduler and ledger, in virtual time.
//!
//! This plays the engine: it starts what the scheduler starts, and ends it when its time has
//! passed. A pass follows each moment at which something happens.

mod meter;
mod route;
mod stage;

use std::str::FromStr;

use serde::Serialize;
use site::{Limits, NodeId, ParseError, PartitionId, Seconds, Site, Su, Time, Weights};

pub use self::meter::Meter;
use self::stage::Stage;
use crate::workload::{Counts, Workload};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Policy {
    /// In order of submission, with no backfill.
    Fcfs,
    /// A job may go ahead unless it delays the first that waits.
    Easy,
    /// A job may go ahead unless it delays any that waits.
    Conservative,
    /// The site file's priorities, limits, preemption and depth of planning.
    Site,
}

impl Policy {
    pub const ALL: [Policy; 4] = [
        Policy::Fcfs,
        Policy::Easy,
        Policy::Conservative,
        Policy::Site,
    ];

    pub fn name(self) -> &'static str {
        ["fcfs", "easy", "conservative", "site"][self as usize]
    }

    fn impose(self, mut site: Site) -> Site {
        if self != Policy::Site {
            site.priority.weights = Weights {
                fair_share: 0,
                age: 0,
                size: 0,
                partition: 0,
            };
            site.limits = Limits::default();
            site.partitions
                .iter_mut()
                .for_each(|partition| partition.preempted_by.clear());
            site.scheduling.plan_depth = if self == Policy::Conservative {
                u32::MAX
            } else {
                1
            };
        }
        site
    }
}

impl FromStr for Policy {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Policy, ParseError> {
        let found = Policy::ALL
            .into_iter()
            .find(|policy| policy.name().eq_ignore_ascii_case(text));
        found.ok_or_else(|| {
            ParseError::about(
                text,
                "is not a policy",
                "choose fcfs, easy, conservative or site",
            )
        })
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Settings {
    pub policy: Policy,
    /// For node failures.
    pub seed: u64,
    /// Stop once this many jobs wait, as on a machine that is far too small.
    pub longest_queue: usize,
    /// Ignore the times of submission, keep this many jobs waiting, and stop when none are left to.
    pub backlog: Option<usize>,
    /// How often to note [`Replay::scenes`].
    pub scenes: usize,
}

impl Settings {
    pub fn of(policy: Policy) -> Settings {
        Settings {
            policy,
            seed: 1,
            longest_queue: usize::MAX,
            backlog: None,
            scenes: 0,
        }
    }
}

/// What became of one job.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Fate {
    /// Where it ended. `None` if it was left out.
    pub partition: Option<PartitionId>,
    /// All its time in the queue, and on nodes.
    pub waited: Seconds,
    pub ran: Seconds,
    pub su: Su,
}

/// Runs that were stopped, and whose work had to be done again.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Lost {
    pub runs: u64,
    pub core_s: u64,
}

#[derive(Clone, Debug)]
pub struct Replay {
    pub policy: Policy,
    /// One for each job of the workload.
    pub fates: Vec<Fate>,
    /// From the first submission to the last end.
    pub since: Time,
    pub until: Time,
    /// For each type of node.
    pub core_s: Vec<u64>,
    pub preempted: Lost,
    pub failed: Lost,
    /// By the ledger.
    pub su: Su,
    pub counts: Counts,
    pub meter: Meter,
    pub longest_queue: usize,
    /// It was stopped at [`Settings::longest_queue`].
    pub overloaded: bool,
    /// The nodes of each running job, at evenly spaced submissions.
    pub scenes: Vec<Vec<Vec<NodeId>>>,
}

/// `progress` is told now and then how many jobs have been submitted. It fails only if the site
/// places jobs on a fabric whose file cannot be read.
pub fn run(
    site: &Site,
    workload: &Workload,
    settings: Settings,
    progress: &mut dyn FnMut(usize),
) -> Result<Replay, ParseError> {
    let (wiring, site) = (fabric::wiring(site)?, settings.policy.impose(site.clone()));
    Ok(Stage::new(site, wiring, workload, settings).play(progress))
}

/// Two replays side by side. `progress` follows the first.
pub(crate) fn both(
    [a, b]: [&Site; 2],
    workload: &Workload,
    settings: [Settings; 2],
    progress: &mut dyn FnMut(usize),
) -> Result<(Replay, Replay), ParseError> {
    std::thread::scope(|scope| {
        let second = scope.spawn(|| run(b, workload, settings[1], &mut |_| ()));
        let first = run(a, workload, settings[0], progress);
        let second = second
            .join()
            .unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        Ok((first?, second?))
    })
}
