//! A workload: jobs as they were asked for, and a count of all that had to be decided about them.

mod recorded;
mod swf;

use std::collections::BTreeMap;
use std::io::{self, BufReader, Read};

use jiff::tz::TimeZone;
use rustc_hash::FxHashMap;
use sched::Owner;
use serde::Serialize;
use site::{Seconds, Time};

pub use self::recorded::Recorded;
pub(crate) use self::swf::numbered;
pub use self::swf::write as write_swf;

/// Beyond this many, a log's faults are not listed.
const MOST_FAULTS: usize = 20;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Job {
    pub submitted: Time,
    pub runs_for: Seconds,
    pub limit: Seconds,
    /// What it waited on the real machine.
    pub waited: Option<Seconds>,
    pub cores: u32,
    /// 0 if it takes cores wherever they are.
    pub nodes: u32,
    pub gpus: u32,
    /// In MiB; 0 for each core's share.
    pub memory_per_core: u32,
    /// Positions in [`Workload::owners`] and [`Workload::partitions`].
    pub owner: u32,
    pub partition: Option<u32>,
}

#[derive(Clone, Debug, Default)]
pub struct Workload {
    /// By submission.
    pub jobs: Vec<Job>,
    pub owners: Vec<Owner>,
    pub partitions: Vec<String>,
    /// The machine's, if the log says.
    pub processors: Option<u32>,
    pub zone: Option<TimeZone>,
    /// hpcsite wrote it, for a site that is more than its processors.
    pub is_ours: bool,
    pub counts: Counts,
    places: FxHashMap<Owner, u32>,
}

/// What can be odd about a job. Each has one rule.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Oddity {
    MissingValue,
    NeverRan,
    Interrupted,
    StillRunning,
    TooWide,
    NeverStarted,
    FailedTooOften,
    CancelledWhileRunning,
    Unsorted,
    NoLimit,
    PastItsLimit,
    Moved,
    Split,
}

pub type Counts = BTreeMap<Oddity, u64>;

impl Oddity {
    /// What such jobs are, and what is done with them.
    pub fn rule(self) -> &'static str {
        match self {
            Oddity::MissingValue => "have no submit time, run time or size: left out",
            Oddity::NeverRan => "were cancelled before they started: left out",
            Oddity::Interrupted => "are earlier runs of a job that ran again: left out",
            Oddity::StillRunning => "had not ended: left out",
            Oddity::TooWide => "fit no partition, or pass a limit by themselves: left out",
            Oddity::NeverStarted => "could never start: left out",
            Oddity::FailedTooOften => "met more node failures than max_requeues: left out",
            Oddity::CancelledWhileRunning => {
                "were cancelled as they ran: they run for as long as they did"
            }
            Oddity::Unsorted => "were out of order: put in order of submission",
            Oddity::NoLimit => "have no time limit: their run time is their limit",
            Oddity::PastItsLimit => "ran past their time limit: stopped at it",
            Oddity::Moved => {
                "name a partition that is not here or cannot hold them: sent to another"
            }
            Oddity::Split => {
                "run longer than their partition allows: run in pieces, each queued anew"
            }
        }
    }
}

pub(crate) fn note(counts: &mut Counts, oddity: Oddity) {
    *counts.entry(oddity).or_default() += 1;
}

impl Workload {
    /// A log in the Standard Workload Format, or saved `sacct` output whose times are in `zone`.
    /// The error has a line for each fault.
    pub fn read(input: impl Read, zone: &TimeZone) -> Result<Workload, Vec<String>> {
        let unreadable = |error: io::Error| vec![format!("it cannot be read: {error}")];
        let text = slurm::accounting::unpack(input).map_err(unreadable)?;
        // The first read of an unpacked stream may be of a few bytes.
        let (mut start, mut text) = (Vec::new(), BufReader::with_capacity(1 << 16, text));
        text.by_ref()
            .take(1 << 16)
            .read_to_end(&mut start)
            .map_err(unreadable)?;
        let is_dump = String::from_utf8_lossy(&start)
            .to_lowercase()
            .lines()
            .any(|line| line.contains("jobid") && !line.trim_start().starts_with(';'));
        let text = start.as_slice().chain(text);
        let (mut workload, mut faults) = (Workload::default(), Vec::new());
        let read = if is_dump {
            recorded::read(text, zone, &mut workload, &mut faults)
        } else {
            swf::read(text, &mut workload, &mut faults)
        };
        read.map_err(unreadable)?;
        for pair in workload.jobs.windows(2) {
            if pair[0].submitted > pair[1].submitted {
                note(&mut workload.counts, Oddity::Unsorted);
            }
        }
        if faults.is_empty() {
            Ok(workload.finish())
        } else {
            Err(faults)
        }
    }

    pub(crate) fn owner(&mut self, owner: Owner) -> u32 {
        *self.places.entry(owner).or_insert_with_key(|owner| {
            self.owners.push(owner.clone());
            self.owners.len() as u32 - 1
        })
    }

    pub(crate) fn partition(&mut self, name: &str) -> u32 {
        let known = self.partitions.iter().position(|known| known == name);
        known.unwrap_or_else(|| {
            self.partitions.push(name.to_owned());
            self.partitions.len() - 1
        }) as u32
    }

    /// A `limit` of zero is none.
    pub fn add(&mut self, mut job: Job) {
        if job.limit == Seconds::ZERO {
            note(&mut self.counts, Oddity::NoLimit);
            job.limit = job.runs_for.max(Seconds(1));
        } else if job.runs_for > job.limit {
            note(&mut self.counts, Oddity::PastItsLimit);
            job.runs_for = job.limit;
        }
        self.jobs.push(job);
    }

    /// Call it after the last job has been added.
    pub fn finish(mut self) -> Workload {
        self.jobs.sort_by_key(|job| job.submitted);
        self
    }

    /// The site file of a machine that is only so many processors.
    pub fn own_site(&self) -> Option<String> {
        let processors = self.processors?;
        // Equal nodes, as large as they can be, so that any free processors will do.
        let cores = (1..=site::limits::CORES_PER_NODE)
            .rev()
            .find(|&cores| processors.is_multiple_of(cores))?;
        let zone = self
            .zone
            .as_ref()
            .and_then(TimeZone::iana_name)
            .unwrap_or("UTC");
        Some(format!(
            include_str!("own-site.toml.in"),
            zone = zone,
            nodes = processors / cores,
            cores = cores,
            gib = cores * 256
        ))
    }
}
