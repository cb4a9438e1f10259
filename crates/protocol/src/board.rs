//! Jobs and nodes in one shape for both engines, as the portal and the API show them.

use sched::{JobId, JobRef};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use site::{NodeName, PartitionName, ProjectName, Seconds, Su, Time, UserName};

use crate::{Explanation, Page, Paging, ProposalId, Quote, Receipt, State};

/// A job in the queue, or a run that has ended.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct JobRow {
    /// Such as `12` or `12_3`. The waiting tasks of an array go by the array's id.
    pub job: String,
    /// How many tasks of an array this stands for, or 1.
    pub tasks: u32,
    pub name: String,
    pub user: UserName,
    pub project: String,
    pub partition: String,
    pub state: State,
    /// Why it waits.
    pub reason: Option<String>,
    pub nodes: u32,
    pub cores: u32,
    pub submitted: Time,
    pub started: Option<Time>,
    pub ended: Option<Time>,
    pub time_limit_s: Option<Seconds>,
    /// What an ended run has cost.
    pub su: Option<Su>,
}

/// `None` lets everything through.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Whose {
    pub user: Option<UserName>,
    pub project: Option<String>,
}

impl Whose {
    pub fn has(&self, user: &UserName, project: &str) -> bool {
        self.user.as_ref().is_none_or(|own| own == user)
            && self
                .project
                .as_ref()
                .is_none_or(|own| own.eq_ignore_ascii_case(project))
    }
}

/// The running jobs and then the waiting ones, each by id.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ListQueue {
    pub whose: Whose,
    pub paging: Paging,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct QueuePage {
    pub page: Page<JobRow>,
    pub running: u64,
    /// Each task of an array counts.
    pub waiting: u64,
}

/// The runs that have ended, newest first. Unfiltered, it gives staff everyone's, and others
/// their own.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ListRuns {
    pub whose: Whose,
    pub paging: Paging,
}

/// [`crate::Why`], also for a job in a real Slurm's queue.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Explain {
    pub job: JobRef,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct GetJob {
    pub job: JobRef,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct JobSheet {
    pub job: JobRow,
    pub why: Explanation,
    /// When a waiting job should start.
    pub expected_start: Option<Time>,
    pub timeline: Vec<Moment>,
    /// Null until the ledger has a run of it.
    pub receipt: Option<Receipt>,
    pub may_cancel: bool,
    pub may_resubmit: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Moment {
    pub at: Time,
    pub what: String,
    /// It has yet to happen.
    pub expected: bool,
}

/// A piece of what a job has written, read with its owner's rights.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ReadOutput {
    pub job: JobRef,
    pub errors: bool,
    /// `None` is its end.
    pub offset: Option<u64>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Output {
    pub path: String,
    /// Whether its errors go to a file of their own.
    pub errors_apart: bool,
    pub text: String,
    /// Where in the file `text` begins and ends, and how long the file is.
    pub offset: u64,
    pub end: u64,
    pub size: u64,
}

/// Submits as `sbatch` would if the caller ran it.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SubmitScript {
    pub script: String,
    /// sbatch's options, a word each, such as `--time=10`.
    #[serde(default)]
    pub options: Vec<String>,
    /// Where it runs; by default the caller's home.
    #[serde(default)]
    pub folder: Option<String>,
    /// Check it, price it and forecast its start, but queue nothing.
    #[serde(default)]
    pub test_only: bool,
}

/// Submits one of the caller's jobs again, as a new job.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Resubmit {
    pub job: JobRef,
    pub test_only: bool,
}

/// What the embedded engine needs to run one of the caller's jobs again.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct GetDraft {
    pub job: JobRef,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Launched {
    /// Null for a test.
    pub job: Option<JobId>,
    pub project: Option<ProjectName>,
    pub quote: Quote,
    /// For a test: the soonest that it could start, and how many jobs wait in its partition.
    pub start: Option<Time>,
    pub jobs_waiting: u64,
    pub warnings: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CancelJob {
    pub job: JobRef,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct GetMachine;

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Machine {
    /// The nodes that run jobs, in the site file's order.
    pub nodes: Vec<NodeRow>,
    pub partitions: Vec<Vacancy>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct NodeRow {
    pub name: NodeName,
    pub node_type: String,
    pub state: NodeState,
    /// Why it is drained, down or reserved.
    pub reason: String,
    pub cores: u32,
    pub cores_used: u32,
    pub gpus: u32,
    pub gpus_used: u32,
}

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum NodeState {
    Idle,
    Mixed,
    Full,
    Reserved,
    Drained,
    Down,
    /// Slurm does not list it, or cannot reach it.
    Unknown,
}

impl NodeState {
    pub const ALL: [NodeState; 7] = {
        use NodeState::*;
        [Idle, Mixed, Full, Reserved, Drained, Down, Unknown]
    };

    pub fn name(self) -> &'static str {
        [
            "idle", "mixed", "full", "reserved", "drained", "down", "unknown",
        ][self as usize]
    }

    /// Whether anyone's job could be given what it has free.
    pub fn is_open(self) -> bool {
        self <= NodeState::Full
    }

    pub fn is_out(self) -> bool {
        self >= NodeState::Drained
    }
}

/// What is free in a partition now.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Vacancy {
    pub partition: PartitionName,
    pub nodes: u64,
    pub idle_nodes: u64,
    pub cores: u64,
    pub free_cores: u64,
    /// The most that are free on one node.
    pub free_cores_together: u32,
    pub gpus: u64,
    pub free_gpus: u64,
    pub jobs_waiting: u64,
}

/// What needs an administrator's attention today, the urgent first.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct GetAttention;

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Matter {
    pub urgent: bool,
    pub about: Subject,
    pub text: String,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Subject {
    Centre,
    Nodes,
    Job(String),
    Project(ProjectName),
    Proposal(ProposalId),
    Desk,
    Ticket(crate::TicketId),
    Mail,
    Storage,
}
