//! Submitting a job.

use sched::{Ask, Dependencies, JobId, Planned, TaskSet};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use site::{PartitionName, ProjectName, Seconds, Su, Time};

use crate::Raw;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Submission {
    pub name: String,
    /// `None` is the caller's default project.
    pub project: Option<String>,
    pub array: Option<ArrayAsk>,
    pub begin: Option<Time>,
    pub hold: bool,
    pub dependencies: Dependencies,
    pub details: Details,
    /// Empty for an allocation.
    pub script: Raw,
    /// `NAME=value` entries, each ended by a NUL.
    pub environment: Raw,
    /// Check and price it, but queue nothing.
    pub test_only: bool,
    /// If the centre has no projects and the caller administers it, make a starter project first.
    pub starter: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ArrayAsk {
    pub tasks: TaskSet,
    pub throttle: Option<u32>,
}

/// What was asked for and how to run it. Stored.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Details {
    pub ask: Ask,
    pub work: Work,
    /// The script's path, or the command of an allocation.
    pub command: Raw,
    pub arguments: Vec<Raw>,
    pub submit_line: String,
    pub submit_host: String,
    /// Both absolute.
    pub submit_dir: Raw,
    pub work_dir: Raw,
    /// Patterns, relative to `work_dir`. `None` is Slurm's default.
    pub stdin: Option<Raw>,
    pub stdout: Option<Raw>,
    pub stderr: Option<Raw>,
    /// `--open-mode`. By default the first run truncates and later ones append.
    pub append: Option<bool>,
    pub umask: u32,
    /// By default a job is requeued after preemption, but not after a node failure.
    pub requeue: Option<bool>,
    pub warning: Option<Warning>,
    pub comment: String,
    pub wckey: String,
    pub mail: crate::JobMail,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Work {
    #[default]
    Batch,
    /// For `salloc`, or `srun` outside a job: resources with no script.
    Allocation,
}

/// `--signal`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Warning {
    pub signal: i32,
    pub before: Seconds,
    /// To the batch shell rather than to the steps.
    pub batch: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Submitted {
    /// With `test_only`, the id that it would have had.
    pub id: JobId,
    pub cluster: String,
    pub project: ProjectName,
    pub quote: Quote,
    /// With `test_only`, when it could start at the soonest.
    pub planned: Option<Planned>,
    /// What a starter project was granted, if one was made.
    pub starter_grant: Option<Su>,
    pub warnings: Vec<String>,
}

/// The most that a request can cost.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Quote {
    pub partition: PartitionName,
    pub rate: site::Rate,
    pub allocation: ledger::Allocation,
    #[serde(rename = "time_limit_s")]
    pub time_limit: Seconds,
    /// The tasks of an array, or 1.
    pub jobs: u32,
    pub su_each: Su,
    pub su: Su,
}

impl Submission {
    pub fn set_environment<K: AsRef<std::ffi::OsStr>, V: AsRef<std::ffi::OsStr>>(
        &mut self,
        variables: impl IntoIterator<Item = (K, V)>,
    ) {
        let mut bytes = Vec::new();
        for (name, value) in variables {
            bytes.extend(
                [
                    name.as_ref().as_encoded_bytes(),
                    b"=",
                    value.as_ref().as_encoded_bytes(),
                    b"\0",
                ]
                .concat(),
            );
        }
        self.environment = Raw(bytes);
    }
}
