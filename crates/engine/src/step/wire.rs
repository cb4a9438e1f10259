//! What a client and a supervisor say to each other. A connection serves one step, or holds one
//! allocation.

use serde::{Deserialize, Serialize};

use super::Request;
use crate::{Ending, StepEnd, StoppedBy};

/// From the client. The first names the job, because a supervisor goes on to serve others.
#[derive(Serialize, Deserialize)]
pub enum Call {
    Own {
        job: u64,
    },
    Release {
        exit_code: i32,
    },
    /// Lets the allocation go on without an owner.
    Detach,
    Step {
        job: u64,
        request: Box<Request>,
    },
    /// Starts the next rank. Its three streams, and any PMI socket, come along as descriptors.
    Task,
    Signal(i32),
    Cancel,
}

#[derive(Serialize, Deserialize)]
pub enum Answer {
    Refused(String),
    Owned,
    Revoked(StoppedBy),
    /// Other steps hold the cores. `Placed` follows once they are free.
    Busy,
    Placed(Placed),
    /// A line for the step's standard error.
    Notice(String),
    TaskEnded {
        rank: u32,
        ending: Ending,
    },
    Ended(StepEnd),
}

/// Where the tasks will run, and what the patterns of their files need to know.
#[derive(Serialize, Deserialize)]
pub struct Placed {
    pub step: u32,
    pub nodes: Vec<String>,
    /// For each rank, an index into `nodes`.
    pub task_nodes: Vec<usize>,
    /// Whether each task is to come with a PMI socket.
    pub pmi: bool,
    pub job_name: String,
    pub user: String,
    pub array: Option<(u64, u32)>,
}
