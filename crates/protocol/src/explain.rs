//! Explanations of a job: why it waits or ended, and what it cost.

use ledger::{Allocation, Balance};
use sched::{Change, JobRef, Planned, Priority, Reason};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use site::{PartitionName, ProjectName, Rate, Seconds, Su, Time, UserName};

use crate::{Cause, Exit, State, Usage};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Why {
    pub job: JobRef,
}

/// The sentences are for people, and the other fields say the same to programs.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Explanation {
    pub job: String,
    pub state: State,
    pub summary: String,
    pub details: Vec<String>,
    /// What would start it sooner, or make it succeed.
    pub advice: Vec<String>,
    /// The known failures that it shows. Their fixes are among the advice.
    pub fixes: Vec<crate::Fix>,
    pub reason: Option<Reason>,
    pub cause: Option<Cause>,
    pub priority: Option<Priority>,
    /// How many jobs are in line before it for the same nodes, and the first few.
    pub jobs_ahead: u64,
    pub ahead: Vec<Neighbour>,
    /// The first few running jobs on the nodes that it waits for.
    pub in_the_way: Vec<Neighbour>,
    pub planned: Option<Planned>,
    pub sooner: Vec<Change>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Neighbour {
    pub job: String,
    pub user: UserName,
    pub project: ProjectName,
    pub cores: u32,
    /// Of a pending job.
    pub priority: Option<i64>,
    /// When a running job reaches its limit.
    pub until: Option<Time>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct GetReceipt {
    pub job: JobRef,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Receipt {
    pub job: String,
    pub name: String,
    pub user: UserName,
    pub project: ProjectName,
    pub state: State,
    pub runs: Vec<ReceiptRun>,
    pub charged_su: Su,
    pub refunded_su: Su,
    /// What the job has cost: charged, less refunded.
    pub su: Su,
    /// Set aside for runs that go on.
    pub held_su: Su,
    /// `None` for someone who has left the project.
    pub wallet: Option<Balance>,
    /// The modules that it was submitted with, or has loaded.
    pub software: Vec<crate::JobModule>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct ReceiptRun {
    pub job: String,
    pub attempt: u32,
    pub state: State,
    pub exit: Exit,
    pub partition: PartitionName,
    pub nodes: String,
    pub allocation: Allocation,
    pub rate: Rate,
    pub submitted: Time,
    pub started: Time,
    pub ended: Option<Time>,
    pub elapsed_s: Seconds,
    pub time_limit_s: Seconds,
    /// Less than elapsed if it outlasted its limit, or ended in a way that the site does not charge.
    pub billed_s: Seconds,
    /// So far, while it runs.
    pub su: Su,
    pub refunded_su: Su,
    pub usage: Usage,
    /// Slurm has it as running long past its limit.
    pub runaway: bool,
    /// Slurm ran it, rather than the embedded engine.
    #[serde(default)]
    pub on_slurm: bool,
}

impl Explanation {
    pub fn new(job: JobRef, state: State, summary: String) -> Explanation {
        Explanation {
            job: job.to_string(),
            state,
            summary,
            details: Vec::new(),
            advice: Vec::new(),
            fixes: Vec::new(),
            reason: None,
            cause: None,
            priority: None,
            jobs_ahead: 0,
            ahead: Vec::new(),
            in_the_way: Vec::new(),
            planned: None,
            sooner: Vec::new(),
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct GetJobReport {
    pub job: JobRef,
}

/// How well one run used what it was given.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct JobReport {
    /// Of an array, its costliest task.
    pub job: String,
    pub summary: String,
    /// The costliest first.
    pub problems: Vec<JobProblem>,
    pub su: Su,
    /// An estimate: the sum over the problems.
    pub wasted_su: Su,
    /// For next time.
    pub sbatch: Vec<String>,
    /// What could not be judged, and why.
    pub unknown: Vec<String>,
    pub uses: Vec<JobUse>,
    pub curves: Vec<crate::Curve>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct JobProblem {
    pub kind: JobProblemKind,
    pub text: String,
    pub advice: String,
    pub wasted_su: Su,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum JobProblemKind {
    IdleCores,
    IdleGpus,
    Memory,
    Imbalance,
    Throttling,
    SlowIo,
    TimeLimit,
}

/// How much of one thing that it asked for a run used.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct JobUse {
    pub what: String,
    pub percent: f32,
    pub text: String,
}
