//! The agent: it samples its node when every other agent does, so that a parallel job is disturbed
//! once and not by each node in turn.

mod exporter;
mod jobs;
mod kernel;
mod outbox;
mod sampler;

use std::io;
use std::net::TcpListener;
use std::sync::{Arc, Mutex, PoisonError};
use std::thread;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use protocol::GpuReading;
use serde::{Deserialize, Serialize};
use site::{Bytes, Seconds, Time};

pub use self::exporter::scrape;
pub use self::outbox::Uplink;
pub use self::sampler::Sampler;
use crate::Root;

/// What a node did in the time up to `at`. Its amounts are of that time alone.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Sample {
    pub at: Time,
    pub span_ms: u32,
    /// In ticks: those that the CPUs were busy for, and all.
    pub cpu: Option<[u64; 2]>,
    /// What is in use, and all.
    pub memory: Option<[Bytes; 2]>,
    /// What came in, and what went out.
    pub network: Option<[Bytes; 2]>,
    pub fabric: Option<[Bytes; 2]>,
    pub disk: Option<[Bytes; 2]>,
    pub gpus: Vec<GpuReading>,
    pub jobs: Vec<JobSample>,
}

/// One user's processes of one job.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct JobSample {
    pub job: u64,
    pub attempt: u32,
    pub uid: u32,
    pub cpu_ms: u64,
    pub memory: Bytes,
    /// By system calls, on any file system.
    pub read: Bytes,
    pub written: Bytes,
    pub calls: u64,
    /// How many processes were running, and how many were waiting for a file system.
    pub running: u32,
    pub blocked: u32,
    /// Each rank, and its CPU time in milliseconds.
    pub ranks: Vec<(u32, u32)>,
    /// Positions in [`Sample::gpus`].
    pub gpus: Vec<u32>,
}

impl Sample {
    pub fn seconds(&self) -> f64 {
        f64::from(self.span_ms.max(1)) / 1000.0
    }

    /// An amount of this sample, for each second.
    pub fn rate(&self, amount: u64) -> f64 {
        amount as f64 / self.seconds()
    }

    pub fn gpus_of<'a>(&'a self, job: &'a JobSample) -> impl Iterator<Item = &'a GpuReading> {
        job.gpus.iter().filter_map(|&at| self.gpus.get(at as usize))
    }
}

pub struct Agent {
    pub root: Root,
    pub name: String,
    pub sampler: Sampler,
    pub interval: Seconds,
    pub centre: Option<Uplink>,
    /// Where Prometheus may scrape it.
    pub exporter: Option<TcpListener>,
    pub log: fn(&str),
}

/// Sleeps until the clock is next at a multiple of `interval`, and returns that moment.
pub fn await_moment(interval: Seconds) -> Time {
    let now = SystemTime::now()
        .duration_since(UNIX_EPOCH)
        .unwrap_or_default();
    let interval = interval.0.max(1);
    let moment = (now.as_secs() / interval + 1) * interval;
    thread::sleep(Duration::from_secs(moment).saturating_sub(now));
    Time(moment.cast_signed())
}

impl Agent {
    /// Returns only if it cannot begin.
    pub fn run(mut self) -> io::Result<std::convert::Infallible> {
        let latest = Arc::new(Mutex::new(Sample::default()));
        if let Some(listener) = self.exporter {
            let (root, name, latest) = (self.root, self.name, latest.clone());
            thread::Builder::new()
                .spawn(move || exporter::serve(&listener, &root, &name, &latest))?;
        }
        let outbox = (self.centre)
            .map(|centre| outbox::Outbox::start(centre, self.log))
            .transpose()?;
        loop {
            let sample = self.sampler.sample(await_moment(self.interval));
            if let Some(outbox) = &outbox {
                outbox.post(&sample);
            }
            *latest.lock().unwrap_or_else(PoisonError::into_inner) = sample;
        }
    }
}
