//! What the engine reports, and the requests that can end a run.

use std::fs;
use std::time::{SystemTime, UNIX_EPOCH};

use serde::{Deserialize, Serialize};

use crate::RunId;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Event {
    /// A step started or ended. The same record may come again after a restart.
    Step(RunId, StepRecord),
    /// Comes again after each restart until the run is forgotten.
    Ended(RunId, Outcome),
}

/// How a run ended and what it used. Times of day are Unix seconds.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Outcome {
    pub started_at: i64,
    pub ended_at: i64,
    /// By the monotonic clock.
    pub elapsed_ms: u64,
    pub ending: Ending,
    /// The first thing that tried to stop the run, if any did.
    pub stopped_by: Option<StoppedBy>,
    pub cpu_user_ms: u64,
    pub cpu_system_ms: u64,
    pub peak_memory_bytes: u64,
    /// The steps started by `srun`. The batch script is not among them.
    pub steps: Vec<StepRecord>,
    /// Why the run is [`Ending::Lost`].
    pub lost_because: Option<String>,
}

impl Outcome {
    /// A run of which nothing is known, not even for how long it ran.
    pub fn lost(because: impl Into<String>) -> Self {
        Self {
            lost_because: Some(because.into()),
            ..Self::instant(Ending::Lost)
        }
    }

    pub(crate) fn instant(ending: Ending) -> Self {
        let now = unix_now();
        Self {
            started_at: now,
            ended_at: now,
            elapsed_ms: 0,
            ending,
            stopped_by: None,
            cpu_user_ms: 0,
            cpu_system_ms: 0,
            peak_memory_bytes: 0,
            steps: Vec::new(),
            lost_because: None,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Ending {
    Exited(i32),
    Signalled(i32),
    /// The request was at fault: an output path, a working directory, an interpreter.
    LaunchFailed(String),
    /// The host was at fault: it crashed, could not start a process, or the supervisor died.
    Lost,
}

impl Ending {
    /// The exit status as a shell would show it.
    pub fn exit_code(&self) -> i32 {
        match self {
            Self::Exited(code) => *code,
            Self::Signalled(signal) => 128 + signal,
            Self::LaunchFailed(_) | Self::Lost => 1,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum StoppedBy {
    TimeLimit,
    Memory,
    Request(StopCause),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum StopCause {
    Cancelled,
    Preempted,
    Requeued,
    NodeDown,
}

/// Who gets a signal, as `scancel` chooses.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum SignalTarget {
    /// Every step, but not the batch script.
    Steps,
    /// The batch shell alone.
    Batch,
    /// Every process of the run.
    Full,
    Step(u32),
}

/// One `srun` inside a run.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct StepRecord {
    pub id: u32,
    pub name: String,
    pub nodes: Vec<String>,
    pub tasks: u32,
    pub cores: u32,
    pub started_at: i64,
    /// `None` while it runs.
    pub end: Option<StepEnd>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct StepEnd {
    pub ended_at: i64,
    pub elapsed_ms: u64,
    /// That of the task with the highest exit status.
    pub ending: Ending,
    pub stopped_by: Option<StoppedBy>,
    pub cpu_user_ms: u64,
    pub cpu_system_ms: u64,
    /// The largest resident size of any one task.
    pub peak_memory_bytes: u64,
}

/// Names one boot of this host. No process outlives it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct BootId(pub String);

pub fn boot_id() -> BootId {
    let id = fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_default();
    BootId(id.trim().to_owned())
}

pub(crate) fn unix_now() -> i64 {
    let since_epoch = SystemTime::now().duration_since(UNIX_EPOCH);
    since_epoch.map_or(0, |time| time.as_secs() as i64)
}
