//! Supervises the processes of jobs on this host.
//!
//! The daemon holds an [`Engine`], which hands each run to a supervisor: a process of its own
//! that outlives the daemon, enforces the run's limits and keeps its outcome until the daemon has
//! committed it. `srun` and `salloc` talk to that supervisor directly.

mod cgroup;
mod channel;
mod enforcement;
pub mod host;
mod launch;
mod outcome;
mod pattern;
mod pool;
mod processes;
mod slot;
pub mod socket;
pub mod step;
mod supervisor;
mod sys;
mod wire;

pub use enforcement::{Enforcement, Mode, enforcement};
pub use launch::{ArrayTask, Batch, Launch, Node, Private, Request, RunId, User, Warning, Work};
pub use outcome::{
    BootId, Ending, Event, Outcome, SignalTarget, StepEnd, StepRecord, StopCause, StoppedBy,
    boot_id,
};
pub use pattern::{PatternFacts, output_path};
pub use pool::{Config, Engine};
pub use site::Raw;
pub use supervisor::supervise;

/// What supervisors and their clients read, for the fuzzer.
pub mod messages {
    pub use crate::channel::decode;
    pub use crate::slot::Entry;
    pub use crate::step::wire::{Answer, Call};
    pub use crate::wire::{Order, Report};
}
