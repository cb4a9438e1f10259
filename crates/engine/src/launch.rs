//! What the engine is told about a run.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{PatternFacts, Raw};

/// One attempt at one job.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
pub struct RunId {
    pub job: u64,
    pub attempt: u32,
}

impl fmt::Display for RunId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-{}", self.job, self.attempt)
    }
}

/// Everything needed to start a run.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Launch {
    pub run: RunId,
    pub array: Option<ArrayTask>,
    pub name: String,
    pub cluster: String,
    pub partition: String,
    pub project: String,
    pub user: User,
    pub umask: u32,
    pub submit_dir: Raw,
    pub submit_host: String,
    /// Absolute. Relative file patterns start here.
    pub work_dir: Raw,
    /// The submitter's `NAME=value` entries, with `--export` already applied.
    pub environment: Vec<Raw>,
    pub work: Work,
    /// At least one. A batch script runs on the first.
    pub nodes: Vec<Node>,
    /// Whether this host only plays the nodes, so that their cores and GPUs are not its own.
    pub stand_ins: bool,
    pub request: Request,
    /// `None` is unlimited.
    pub time_limit_s: Option<u64>,
    /// Between TERM and KILL at the time limit.
    pub kill_wait_s: u64,
    pub warning: Option<Warning>,
    /// How often the job has been requeued.
    pub restart_count: u32,
    pub reservation: Option<String>,
    pub licences: Option<String>,
    pub dependency: Option<String>,
    #[serde(default)]
    pub private: Option<Private>,
}

/// The run's own temporary folder, and what is staged through it.
///
/// The supervisor's own program does the work, as the job's user: `__stage in FOLDER SHARED SCRIPT
/// COMMAND...` before the script, and `__stage out FOLDER` once nothing else of the run is left.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Private {
    /// Where it is made.
    pub parent: Raw,
    /// The site's shared fast storage.
    pub shared: Option<Raw>,
    /// Whether the script may have directives.
    pub is_staged: bool,
}

impl Private {
    pub const ARGUMENT: &str = "__stage";
}

/// A task's place in its job array.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct ArrayTask {
    pub parent: u64,
    pub task: u32,
    pub min: u32,
    pub max: u32,
    pub step: u32,
    pub count: u32,
}

/// The submitter. Supplementary groups are looked up by name when the run starts.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct User {
    pub name: String,
    pub uid: u32,
    pub gid: u32,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub enum Work {
    Batch(Batch),
    /// Resources without a script, held for as long as an `salloc` or `srun` stays attached.
    #[default]
    Allocation,
}

/// A script and its files. The file names are patterns: see [`crate::output_path`].
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Batch {
    pub script: Raw,
    pub args: Vec<Raw>,
    /// `None` is `/dev/null`.
    pub stdin: Option<Raw>,
    /// `None` is `slurm-%j.out`, or `slurm-%A_%a.out` in an array.
    pub stdout: Option<Raw>,
    /// `None` is the same file as `stdout`.
    pub stderr: Option<Raw>,
    /// Keep what the output files already hold.
    pub append: bool,
}

/// The part of one node that a run was given.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Node {
    pub name: String,
    pub tasks: u32,
    /// Indexes of physical cores, from 0.
    pub cores: Vec<u32>,
    pub gpus: Vec<u32>,
    /// 0 is unlimited.
    pub memory_bytes: u64,
}

/// The request as the user gave it: Slurm sets some variables only for what was asked for.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Request {
    pub ntasks: Option<u32>,
    pub cpus_per_task: Option<u32>,
    pub ntasks_per_node: Option<u32>,
    pub memory_per_node_bytes: Option<u64>,
    pub memory_per_cpu_bytes: Option<u64>,
    pub gpus: Option<u32>,
    pub gpus_per_node: Option<u32>,
    pub gpus_per_task: Option<u32>,
}

/// `--signal`: a signal sent shortly before the time limit.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Warning {
    pub signal: i32,
    pub before_s: u64,
    /// `B:`, which signals the batch shell instead of the steps.
    pub batch_only: bool,
}

impl Launch {
    /// The memory of all nodes together, since they are all this host. `None` is unlimited.
    pub(crate) fn memory_limit_bytes(&self) -> Option<u64> {
        self.nodes.iter().try_fold(0_u64, |sum, node| {
            (node.memory_bytes > 0).then(|| sum.saturating_add(node.memory_bytes))
        })
    }

    pub(crate) fn first_node(&self) -> &str {
        self.nodes.first().map_or("", |node| &node.name)
    }

    pub(crate) fn pattern_facts(&self) -> PatternFacts<'_> {
        PatternFacts {
            job: self.run.job,
            array: self.array.map(|array| (array.parent, array.task)),
            name: &self.name,
            user: &self.user.name,
            node: self.first_node(),
            ..PatternFacts::default()
        }
    }
}
