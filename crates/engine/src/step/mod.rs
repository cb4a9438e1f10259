//! Job steps and allocations, as `srun` and `salloc` ask for them.
//!
//! A client talks straight to the run's supervisor, so steps work while the daemon is down. The
//! supervisor starts the tasks inside the job's limits; the client provides each task's streams.

mod client;
pub mod pmi;
mod relay;
mod streams;
mod terminal;
pub(crate) mod wire;

use serde::{Deserialize, Serialize};

pub use self::client::{Allocation, Error, Options, run};
pub use self::terminal::in_foreground;
use crate::Raw;

/// The variable that tells a job where its supervisor listens.
pub const SOCKET_VARIABLE: &str = "HPCSITE_STEP_SOCKET";

/// What to run as a step.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Request {
    pub name: String,
    pub command: Vec<Raw>,
    /// `NAME=value` entries. The job's and the step's variables are added.
    pub environment: Vec<Raw>,
    pub work_dir: Raw,
    pub umask: u32,
    pub shape: Shape,
    /// The step that the client itself runs in, whose cores it may share.
    pub parent: Option<u32>,
    pub time_limit_s: Option<u64>,
    pub kill_on_bad_exit: bool,
    /// The first task's standard input is a terminal, to become its controlling one.
    pub terminal: bool,
    /// `salloc`'s command: one task that holds no cores and is not counted as a step.
    pub interactive: bool,
    /// Give each task a `PMI_FD`, for MPICH and its relatives, if there are several tasks.
    pub pmi: bool,
}

/// Which of the job's resources a step wants. What is left out follows the job.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Shape {
    pub tasks: Option<u32>,
    /// The least and the most.
    pub nodes: Option<(u32, u32)>,
    pub tasks_per_node: Option<u32>,
    /// Implies `exact`.
    pub cpus_per_task: Option<u32>,
    pub gpus: Option<Gpus>,
    pub node_list: Vec<String>,
    pub exclude: Vec<String>,
    /// Take only the cores that the tasks need, not all that the job has on each node.
    pub exact: bool,
    /// Share cores with other steps instead of waiting for them.
    pub overlap: bool,
    /// Allow more tasks than cores.
    pub overcommit: bool,
    /// Deal ranks round the nodes instead of filling each in turn.
    pub cyclic: bool,
    /// Let every task use all of the step's cores on its node.
    pub unbound: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Gpus {
    Total(u32),
    PerNode(u32),
    PerTask(u32),
}
