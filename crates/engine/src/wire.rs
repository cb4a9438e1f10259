//! What the daemon and a supervisor say to each other.

use serde::{Deserialize, Serialize};

use crate::{Launch, Outcome, Raw, RunId, SignalTarget, StepRecord, StopCause};

/// From the daemon. All but the first two concern the supervisor's current run.
#[derive(Serialize, Deserialize)]
pub enum Order {
    Setup(Setup),
    Launch(Box<Launch>),
    Stop {
        cause: StopCause,
        grace_s: u64,
    },
    Signal {
        signal: i32,
        target: SignalTarget,
    },
    SetTimeLimit {
        seconds: u64,
    },
    /// Drop the outcome, killing the run first if it has none yet.
    Forget,
}

/// What is the same for every run of one daemon.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Setup {
    pub home: Raw,
    pub bin_dir: Raw,
    /// The CPU numbers of each physical core.
    pub core_threads: Vec<Vec<usize>>,
    /// The delegated cgroup under which each run gets its own.
    pub cgroup: Option<Raw>,
    /// The soft and hard limits on open files that the daemon was started with.
    pub open_files: (u64, u64),
}

/// From a supervisor.
#[derive(Serialize, Deserialize)]
pub enum Report {
    /// First on each connection, so only once every order of the one before has been obeyed.
    Hello,
    Step(RunId, StepRecord),
    Ended {
        run: RunId,
        outcome: Outcome,
        /// False if processes that could not be killed still hang from this supervisor.
        reusable: bool,
    },
}
