//! Looking at jobs, and changing them.

use std::sync::Arc;

use ledger::{Allocation, Fate};
use sched::{
    Dependencies, Job, JobId, JobRef, Planned, Priority, Reason, Share, Standing, TaskSet,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use site::{Bytes, PartitionName, ProjectName, Rate, Seconds, Su, Time, UserName};

use crate::{Details, Raw};

/// Stored.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum State {
    Pending,
    Running,
    /// Told to stop, and not yet gone.
    Completing,
    Completed,
    Failed,
    Cancelled,
    Timeout,
    OutOfMemory,
    NodeFail,
    Preempted,
    /// Of a run: someone sent its job back to the queue.
    Requeued,
}

impl State {
    pub const ALL: [State; 11] = {
        use State::*;
        [
            Pending,
            Running,
            Completing,
            Completed,
            Failed,
            Cancelled,
            Timeout,
            OutOfMemory,
            NodeFail,
            Preempted,
            Requeued,
        ]
    };

    pub fn is_live(self) -> bool {
        matches!(self, State::Pending | State::Running | State::Completing)
    }

    /// What a run that ends so means for its price.
    pub fn fate(self) -> Fate {
        match self {
            State::NodeFail => Fate::NodeFailure,
            State::Preempted => Fate::Preempted,
            _ => Fate::Ordinary,
        }
    }

    /// As Slurm spells it.
    pub fn name(self) -> &'static str {
        match self {
            State::Pending => "PENDING",
            State::Running => "RUNNING",
            State::Completing => "COMPLETING",
            State::Completed => "COMPLETED",
            State::Failed => "FAILED",
            State::Cancelled => "CANCELLED",
            State::Timeout => "TIMEOUT",
            State::OutOfMemory => "OUT_OF_MEMORY",
            State::NodeFail => "NODE_FAIL",
            State::Preempted => "PREEMPTED",
            State::Requeued => "REQUEUED",
        }
    }
}

/// Slurm's `code:signal`. Stored.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Exit {
    pub code: u8,
    pub signal: u8,
}

/// A user as the kernel vouched for them. Stored.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Person {
    pub name: UserName,
    pub uid: u32,
    pub gid: u32,
}

/// Why a job or a run was ended from outside, or could not begin. Stored.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    Cancelled {
        by: Person,
    },
    Requeued {
        by: Person,
    },
    Preempted {
        by: JobRef,
    },
    NodeDown {
        reason: String,
    },
    /// The host restarted, or the run's supervisor was killed.
    Lost,
    LaunchFailed {
        error: String,
    },
    DependencyNeverSatisfied,
    /// It could not be queued again, because the site has changed.
    NoLongerFits {
        misfit: String,
    },
}

/// What the whole array was when it was submitted. Stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ArrayRange {
    pub first: u32,
    pub last: u32,
    pub step: u32,
    pub count: u32,
}

impl ArrayRange {
    /// False if the array surely has no such task.
    pub fn may_have(self, task: u32) -> bool {
        (self.first..=self.last).contains(&task) && (task - self.first).is_multiple_of(self.step)
    }
}

/// The part of a job that the scheduler has no use for. An array's records share it. Stored.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Spec {
    pub submitter: Person,
    pub array: Option<ArrayRange>,
    /// Without its paths, commands and comment if the caller may not read them.
    pub details: Details,
}

/// One job, one task, or some pending tasks of an array.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct JobView {
    /// Its id, name, owner, demand, array part, dependencies and times. Read `run` below rather
    /// than the one in here, which lasts only while the job runs.
    pub job: Arc<Job>,
    pub spec: Arc<Spec>,
    pub state: State,
    /// Only while it is pending.
    pub reason: Option<Reason>,
    pub priority: Priority,
    /// Only if a forecast was asked for, and the job is near enough the front to have a plan.
    pub planned: Option<Planned>,
    /// What its run was given, or what it would be given on an idle machine.
    pub allocation: Allocation,
    /// The run that this view is about; `None` while pending, or if it never ran.
    pub run: Option<Box<RunView>>,
    pub ended: Option<Time>,
    pub cause: Option<Box<Cause>>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RunView {
    /// 0 for a job's first run.
    pub attempt: u32,
    pub partition: PartitionName,
    pub shares: Vec<Share>,
    pub started: Time,
    pub time_limit: Seconds,
    /// So far, while it runs.
    pub elapsed: Seconds,
    pub rate: Rate,
    /// `None` until it is settled, or if the caller may not see the project's money.
    pub charge: Option<Su>,
    pub exit: Exit,
    pub usage: Usage,
    /// Its `srun` steps. Left out of a queue listing unless asked for.
    pub steps: Vec<Step>,
    /// Where the batch script's output and errors go, with the patterns filled in.
    pub stdout: Option<Raw>,
    pub stderr: Option<Raw>,
    /// Where `srun` reaches the run's supervisor, for the job's owner while it runs.
    pub step_socket: Option<Raw>,
}

/// What a run or a step really used. Stored.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Usage {
    pub cpu_user_ms: u64,
    pub cpu_system_ms: u64,
    pub peak_memory: Bytes,
}

/// Stored.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Step {
    pub id: u32,
    pub name: String,
    pub state: State,
    pub exit: Exit,
    pub started: Time,
    pub ended: Option<Time>,
    pub nodes: Vec<String>,
    pub tasks: u32,
    pub cores: u32,
    pub usage: Usage,
}

impl JobView {
    /// What a shell that had run the job would exit with.
    pub fn exit_status(&self) -> u8 {
        self.run
            .as_ref()
            .map(|run| run.exit)
            .unwrap_or_default()
            .status(self.state)
    }
}

impl Exit {
    /// What a shell that had run a job with this end would exit with.
    pub fn status(self, state: State) -> u8 {
        match self {
            Exit { code: 0, signal: 0 } => (state != State::Completed).into(),
            Exit { code: 0, signal } => signal.saturating_add(128),
            Exit { code, .. } => code,
        }
    }
}

/// Empty lists let everything through.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Filter {
    /// An array's id selects all its records, and a task's own id selects that task. A record of
    /// pending tasks is selected whole if it has the task named.
    pub jobs: Vec<JobRef>,
    pub users: Vec<String>,
    pub projects: Vec<String>,
    pub partitions: Vec<String>,
    pub names: Vec<String>,
    pub states: Vec<State>,
}

/// The pending and running jobs, by id.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct GetQueue {
    pub filter: Filter,
    /// Also those that ended in the last five minutes or, if the filter names jobs, at any time.
    pub ended: bool,
    pub forecast: bool,
    pub steps: bool,
}

/// The jobs that the caller may read and that were queued or running in a period, by id.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct GetHistory {
    pub filter: Filter,
    pub since: Option<Time>,
    pub until: Option<Time>,
    /// A view for each earlier run of a requeued job too: `sacct -D`.
    pub every_run: bool,
    /// The `next` of the page before.
    pub after: Option<JobId>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct HistoryPage {
    pub jobs: Vec<JobView>,
    pub next: Option<JobId>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct GetScript {
    pub job: JobRef,
}

/// Waits for a job. The reply is the first of its records to run or, once all have ended, the one
/// with the highest exit status. It is safe to ask again after losing the connection.
///
/// An allocation that is still pending when its waiting owner hangs up is cancelled.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Await {
    pub job: JobRef,
    pub until: Until,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Until {
    /// It runs, or has ended.
    Started,
    Ended,
}

/// Does one thing to several jobs. The reply has a result for each, in order.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Control {
    pub jobs: Vec<Selection>,
    pub action: Action,
}

/// A job, a whole array, or some of its tasks.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Selection {
    pub id: JobId,
    pub tasks: Option<TaskSet>,
}

impl From<JobRef> for Selection {
    fn from(job: JobRef) -> Selection {
        Selection {
            id: job.id,
            tasks: job.task.map(TaskSet::one),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Action {
    Cancel,
    Signal {
        signal: i32,
        target: SignalTarget,
    },
    /// An administrator's hold on someone else's job is theirs to release, unless `as_user`.
    Hold {
        as_user: bool,
    },
    Release,
    /// Stops a running batch job and queues it again, or queues again one that has ended.
    Requeue {
        hold: bool,
    },
    Update(Box<JobUpdate>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum SignalTarget {
    Steps,
    Batch,
    Full,
    Step(u32),
}

/// `None` leaves a field as it is. A running job can change only its name, comment and time
/// limit, and only an administrator can lengthen that.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct JobUpdate {
    pub name: Option<String>,
    pub comment: Option<String>,
    pub time_limit: Option<TimeChange>,
    pub project: Option<String>,
    pub partitions: Option<Vec<String>>,
    pub nodes: Option<u32>,
    pub tasks: Option<u32>,
    pub cores_per_task: Option<u32>,
    pub memory: Option<sched::MemoryAsk>,
    pub constraint: Option<sched::Constraint>,
    /// `Some(None)` takes the job out of its reservation.
    pub reservation: Option<Option<site::ReservationName>>,
    pub nice: Option<i32>,
    pub begin: Option<Time>,
    pub dependencies: Option<Dependencies>,
    /// `Some(0)` lifts the throttle.
    pub throttle: Option<u32>,
    pub requeue: Option<bool>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum TimeChange {
    To(Seconds),
    Longer(Seconds),
    Shorter(Seconds),
}

/// Each project's standing, followed by those of its members.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct GetShares;

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct ShareView {
    pub project: ProjectName,
    pub user: Option<UserName>,
    /// Usage is in SU per minute × seconds, as Slurm counts billing.
    pub standing: Standing,
}
