//! A job as the scheduler knows it. These records are what the store keeps, so they hold names
//! rather than positions in the site file.

use std::fmt;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use site::{Bytes, NodeName, PartitionName, ProjectName, ReservationName, Seconds, Time, UserName};

use crate::{Dependencies, Resources, Shape, TaskSet, Totals};

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
pub struct JobId(pub u64);

/// A job as people name it: `12` is a job or a whole array, and `12_3` one task.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
pub struct JobRef {
    pub id: JobId,
    pub task: Option<u32>,
}

/// Who submitted a job, and which project pays.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Owner {
    pub user: UserName,
    pub project: ProjectName,
}

/// Everything that decides where and when a job can run.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Demand {
    /// In order of preference; never empty.
    pub partitions: Vec<PartitionName>,
    pub shape: Shape,
    pub time_limit: Seconds,
    pub licences: Vec<(String, u32)>,
    pub reservation: Option<ReservationName>,
    /// Taken off the priority.
    pub nice: i32,
}

/// A pending or running job.
///
/// An array starts as one record. A task gets a record and an id of its own when it starts or is
/// treated differently from the rest; the last one keeps the array's id, as in Slurm.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Job {
    pub id: JobId,
    pub name: Arc<str>,
    pub owner: Owner,
    pub demand: Arc<Demand>,
    pub array: Option<ArrayPart>,
    pub submitted: Time,
    pub not_before: Time,
    /// Since when nothing but the machine and the limits has kept it waiting. Age counts from here.
    pub eligible: Option<Time>,
    pub hold: Option<Hold>,
    pub dependencies: Dependencies,
    /// How often it has been requeued, which also numbers its runs.
    pub restarts: u32,
    pub run: Option<Run>,
}

/// The tasks of an array that one record stands for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ArrayPart {
    pub parent: JobId,
    pub tasks: TaskSet,
    /// How many tasks of the whole array may run at once: the `%N`.
    pub throttle: Option<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Hold {
    User,
    /// Only an administrator releases it.
    Administrator,
}

/// What a running job was given.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Run {
    pub partition: PartitionName,
    pub started: Time,
    /// The job's own limit, or what was left of its reservation if that was less.
    pub time_limit: Seconds,
    pub shares: Vec<Share>,
    /// What each second of it adds to its owner's fair-share usage.
    pub weight: f64,
    /// When it will be gone, if it has been told to stop.
    pub leaving: Option<Time>,
}

/// A run's part of one node.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Share {
    pub node: NodeName,
    pub tasks: u32,
    pub cores: Vec<u32>,
    pub gpus: Vec<u32>,
    pub memory: Bytes,
}

impl Demand {
    /// The least time for which it takes its nodes. The end of a reservation cuts a job short.
    pub(crate) fn least_time(&self) -> Seconds {
        match self.reservation {
            Some(_) => Seconds::ZERO,
            None => self.time_limit,
        }
    }
}

impl Job {
    /// A job that nothing holds back. The scheduler gives it its id.
    pub fn new(
        name: impl Into<Arc<str>>,
        owner: Owner,
        demand: impl Into<Arc<Demand>>,
        now: Time,
    ) -> Job {
        Job {
            id: JobId(0),
            name: name.into(),
            owner,
            demand: demand.into(),
            array: None,
            submitted: now,
            not_before: now,
            eligible: None,
            hold: None,
            dependencies: Dependencies::default(),
            restarts: 0,
            run: None,
        }
    }

    /// The id that the submitter was given: the array's, for a task.
    pub fn root(&self) -> JobId {
        self.array.as_ref().map_or(self.id, |array| array.parent)
    }

    /// How many jobs this record stands for.
    pub fn count(&self) -> u32 {
        self.array.as_ref().map_or(1, |array| array.tasks.len())
    }

    /// How people name it. A record of several tasks goes by its array's id.
    pub fn reference(&self) -> JobRef {
        let task = self.array.as_ref().and_then(|array| array.tasks.single());
        JobRef {
            id: self.root(),
            task,
        }
    }

    /// Whether it is, or is part of, what `target` names.
    pub fn belongs_to(&self, target: JobRef) -> bool {
        let has = |task| {
            self.array
                .as_ref()
                .is_some_and(|array| array.tasks.contains(task))
        };
        self.root() == target.id && target.task.is_none_or(has)
    }
}

impl Run {
    /// When its resources are free again at the latest.
    pub fn until(&self) -> Time {
        let limit = self.started + self.time_limit;
        self.leaving.map_or(limit, |leaving| leaving.min(limit))
    }

    pub fn totals(&self) -> Totals {
        self.shares.iter().map(Share::resources).collect()
    }
}

impl Share {
    pub fn resources(&self) -> Resources {
        Resources {
            cores: self.cores.len() as u32,
            gpus: self.gpus.len() as u32,
            memory: self.memory.0,
        }
    }
}

impl From<JobId> for JobRef {
    fn from(id: JobId) -> JobRef {
        JobRef { id, task: None }
    }
}

impl fmt::Display for JobId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl fmt::Display for JobRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.task {
            Some(task) => write!(f, "{}_{task}", self.id),
            None => write!(f, "{}", self.id),
        }
    }
}

impl std::str::FromStr for JobRef {
    type Err = String;

    fn from_str(text: &str) -> Result<JobRef, String> {
        let invalid = |_| format!("{text:?} is not a job id; write it like 12, or 12_3 for a task");
        let (id, task) = text
            .split_once('_')
            .map_or((text, None), |(id, task)| (id, Some(task)));
        Ok(JobRef {
            id: JobId(id.parse().map_err(invalid)?),
            task: task.map(str::parse).transpose().map_err(invalid)?,
        })
    }
}
