//! What a job waits for of other jobs.

use std::fmt;

use serde::{Deserialize, Serialize};
use site::Seconds;

use crate::{JobId, JobRef, TaskSet};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Dependencies {
    pub terms: Vec<Dependency>,
    /// One term is enough: Slurm's `?`.
    pub any: bool,
    /// Cancel the job, rather than keep it pending, once the terms cannot be met.
    pub cancel_if_impossible: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Dependency {
    pub condition: Condition,
    pub progress: Progress,
}

/// A whole array has started, ended or succeeded when all its tasks have.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Condition {
    /// This long after it has started, or has been cancelled.
    After(JobRef, Seconds),
    AfterAny(JobRef),
    AfterOk(JobRef),
    AfterNotOk(JobRef),
    /// Each task waits for the task of the same index to succeed.
    AfterCorr(JobRef),
    /// The user's earlier jobs of the same name have ended.
    Singleton,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Progress {
    #[default]
    Open,
    /// Part of the target has failed, and the rest has yet to end.
    OpenAfterFailure,
    Met,
    Impossible,
}

/// A job, or some tasks of an array, that will not run again.
#[derive(Clone, Debug)]
pub struct Ended {
    pub root: JobId,
    pub tasks: Option<TaskSet>,
    pub succeeded: bool,
}

impl Dependencies {
    pub fn new(conditions: impl IntoIterator<Item = Condition>, any: bool) -> Dependencies {
        let open = |condition| Dependency {
            condition,
            progress: Progress::Open,
        };
        Dependencies {
            terms: conditions.into_iter().map(open).collect(),
            any,
            cancel_if_impossible: false,
        }
    }

    /// The progress of all the terms together: open, met or impossible.
    pub fn progress(&self) -> Progress {
        let (decisive, otherwise) = match self.any && !self.terms.is_empty() {
            true => (Progress::Met, Progress::Impossible),
            false => (Progress::Impossible, Progress::Met),
        };
        if self.terms.iter().any(|term| term.progress == decisive) {
            decisive
        } else if self.open().next().is_some() {
            Progress::Open
        } else {
            otherwise
        }
    }

    pub fn open(&self) -> impl Iterator<Item = Condition> + '_ {
        self.terms
            .iter()
            .filter(|term| term.is_open())
            .map(|term| term.condition)
    }
}

impl Dependency {
    pub fn is_open(&self) -> bool {
        matches!(self.progress, Progress::Open | Progress::OpenAfterFailure)
    }
}

impl Condition {
    pub fn target(mut self) -> Option<JobRef> {
        self.target_mut().copied()
    }

    pub fn target_mut(&mut self) -> Option<&mut JobRef> {
        use Condition::*;
        match self {
            After(target, _)
            | AfterAny(target)
            | AfterOk(target)
            | AfterNotOk(target)
            | AfterCorr(target) => Some(target),
            Singleton => None,
        }
    }
}

impl Ended {
    pub(crate) fn is_part_of(&self, target: JobRef) -> bool {
        let has = |task| {
            self.tasks
                .as_ref()
                .is_some_and(|tasks| tasks.contains(task))
        };
        self.root == target.id && target.task.is_none_or(has)
    }
}

/// As `--dependency` takes it.
impl fmt::Display for Condition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Condition::After(job, Seconds(0)) => write!(f, "after:{job}"),
            Condition::After(job, delay) => write!(f, "after:{job}+{}", delay.0 / 60),
            Condition::AfterAny(job) => write!(f, "afterany:{job}"),
            Condition::AfterOk(job) => write!(f, "afterok:{job}"),
            Condition::AfterNotOk(job) => write!(f, "afternotok:{job}"),
            Condition::AfterCorr(job) => write!(f, "aftercorr:{job}"),
            Condition::Singleton => f.write_str("singleton"),
        }
    }
}

impl fmt::Display for Dependencies {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let terms: Vec<_> = self
            .terms
            .iter()
            .map(|term| term.condition.to_string())
            .collect();
        f.write_str(&terms.join(if self.any { "?" } else { "," }))
    }
}
