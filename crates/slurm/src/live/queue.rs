//! The controller's queue.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use sched::JobRef;
use site::Time;

use super::accounts::rows;
use super::{Slurm, SlurmError};

/// A job, a task, or the pending tasks of an array, in Slurm's own words.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Queued {
    pub job: String,
    pub state: String,
    pub user: String,
    pub account: String,
    pub partitions: String,
    pub cores: u32,
    pub nodes: u32,
    pub priority: i64,
    pub time_limit: String,
    /// When it started, or when backfill expects it to.
    pub start: Option<Time>,
    pub end: Option<Time>,
    pub node_list: String,
    pub dependency: String,
    pub reason: String,
}

const FIELDS: [&str; 14] = [
    "%i", "%T", "%u", "%a", "%P", "%C", "%D", "%Q", "%l", "%S", "%e", "%N", "%E", "%r",
];

/// Whether a job in this state is in the queue. `squeue` shows one that has been sent back there, or
/// is held, by why.
pub(super) fn waits(state: &str) -> bool {
    [
        "PENDING",
        "REQUEUED",
        "REQUEUE_HOLD",
        "REQUEUE_FED",
        "RESV_DEL_HOLD",
        "SPECIAL_EXIT",
        "EXPEDITING",
    ]
    .contains(&state)
}

impl Queued {
    pub fn waits(&self) -> bool {
        waits(&self.state)
    }
}

pub fn queued(text: &str) -> Result<Vec<Queued>, String> {
    let time = |text: &str| text.parse().ok().map(Time);
    let jobs = rows(text, '\x1f')?.into_iter().map(
        |[
            job,
            state,
            user,
            account,
            partitions,
            cores,
            nodes,
            priority,
            limit,
            start,
            end,
            node_list,
            dependency,
            reason,
        ]| Queued {
            job: job.to_owned(),
            state: state.to_owned(),
            user: user.to_owned(),
            account: account.to_owned(),
            partitions: partitions.to_owned(),
            cores: cores.parse().unwrap_or(0),
            nodes: nodes.parse().unwrap_or(1),
            priority: priority.parse().unwrap_or(0),
            time_limit: limit.to_owned(),
            start: time(start),
            end: time(end),
            node_list: node_list.to_owned(),
            dependency: dependency.to_owned(),
            reason: reason.to_owned(),
        },
    );
    Ok(jobs.collect())
}

pub fn folders(printed: &[u8]) -> Vec<PathBuf> {
    let folders = printed
        .split(|&byte| byte == 0x1f)
        .map(|it| it.strip_prefix(b"\n").unwrap_or(it));
    folders
        .filter(|it| !it.is_empty())
        .map(|it| OsStr::from_bytes(it).into())
        .collect()
}

impl Slurm {
    /// What is pending or running of one job.
    pub fn queued_job(&self, job: JobRef) -> Result<Vec<Queued>, SlurmError> {
        match self.queue(&format!("--jobs={job}")) {
            Err(SlurmError::Failed { said, .. }) if said.contains("Invalid job id") => {
                Ok(Vec::new())
            }
            other => other,
        }
    }

    pub fn queued_in(&self, partitions: &str) -> Result<Vec<Queued>, SlurmError> {
        self.queue(&format!("--partition={partitions}"))
    }

    /// The working folder of every job that waits or runs. Each ends in a mark of its own, since a
    /// name may have a newline.
    pub fn work_folders(&self) -> Result<Vec<PathBuf>, SlurmError> {
        let args = ["--noheader", "--all", "--format=%Z\x1f"];
        let mut bytes = Vec::new();
        self.stream("squeue", &args, |text| {
            text.read_to_end(&mut bytes)
                .map_err(|error| error.to_string())
        })?;
        Ok(folders(&bytes))
    }

    fn queue(&self, selection: &str) -> Result<Vec<Queued>, SlurmError> {
        self.parsed(
            "squeue",
            &[
                "--noheader",
                "--all",
                selection,
                &format!("--format={}", FIELDS.join("\x1f")),
            ],
            queued,
        )
    }
}
