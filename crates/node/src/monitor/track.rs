//! What one run of a job has used: over time, and on each node.
//!
//! Everything is a sum, so samples may come late and in any order, and two pieces add up.

use std::collections::BTreeMap;

use protocol::Throttle;
use serde::{Deserialize, Serialize};
use site::{Bytes, NodeName, Seconds, Time};

use crate::agent::{JobSample, Sample};

/// Beyond this many, every two neighbours become one.
const MOST_BINS: usize = 120;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Track {
    /// The length of a bin, which doubles as the run goes on.
    step: i64,
    bins: BTreeMap<i64, Bin>,
    pub nodes: BTreeMap<NodeName, Part>,
}

/// Over all nodes.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct Bin {
    from: Time,
    to: Time,
    /// CPU seconds, byte-seconds of memory, GPU seconds, and bytes read and written.
    sums: [f64; 4],
}

/// One node's part of a run.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Part {
    pub cpu_s: f64,
    pub peak_memory: Bytes,
    /// Read and written, and in how many system calls.
    pub moved: Bytes,
    pub calls: u64,
    pub samples: u32,
    /// The sum over those of the share of its active processes that waited for a file system.
    pub blocked: f64,
    /// The CPU seconds of each rank.
    pub ranks: BTreeMap<u32, f32>,
    /// By UUID.
    pub gpus: BTreeMap<String, GpuPart>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct GpuPart {
    /// For how long it said how busy it was, and for how much of that it was.
    pub seconds: f64,
    pub busy_s: f64,
    /// For how long a fault throttled it, and how much less it did than at its full clock.
    pub throttled_s: f64,
    pub lost_s: f64,
    pub cause: Option<Throttle>,
}

impl Part {
    fn add(&mut self, other: Part) {
        self.cpu_s += other.cpu_s;
        self.peak_memory = self.peak_memory.max(other.peak_memory);
        self.moved.0 = self.moved.0.saturating_add(other.moved.0);
        self.calls = self.calls.saturating_add(other.calls);
        self.samples = self.samples.saturating_add(other.samples);
        self.blocked += other.blocked;
        for (rank, cpu_s) in other.ranks {
            *self.ranks.entry(rank).or_default() += cpu_s;
        }
        for (id, gpu) in other.gpus {
            self.gpus.entry(id).or_default().add(&gpu);
        }
    }
}

impl GpuPart {
    fn add(&mut self, other: &GpuPart) {
        self.seconds += other.seconds;
        self.busy_s += other.busy_s;
        self.throttled_s += other.throttled_s;
        self.lost_s += other.lost_s;
        self.cause = self.cause.or(other.cause);
    }
}

impl Track {
    pub fn new(interval: Seconds) -> Track {
        Track {
            step: interval.0.max(1).cast_signed(),
            bins: BTreeMap::new(),
            nodes: BTreeMap::new(),
        }
    }

    pub fn unpack(packed: &[u8]) -> Option<Track> {
        super::unpack(packed).filter(|track: &Track| track.step > 0)
    }

    pub fn add(&mut self, node: &NodeName, sample: &Sample, job: &JobSample) {
        let (seconds, cpu_s) = (sample.seconds(), job.cpu_ms as f64 / 1000.0);
        let moved = Bytes(job.read.0.saturating_add(job.written.0));
        let active = f64::from(job.running) + f64::from(job.blocked);
        let part = self.nodes.entry(node.clone()).or_default();
        part.add(Part {
            cpu_s,
            peak_memory: job.memory,
            moved,
            calls: job.calls,
            samples: 1,
            blocked: f64::from(job.blocked) / active.max(1.0),
            ..Part::default()
        });
        for &(rank, cpu_ms) in &job.ranks {
            *part.ranks.entry(rank).or_default() += cpu_ms as f32 / 1000.0;
        }
        let mut gpu_s = 0.0;
        for gpu in sample.gpus_of(job) {
            let busy_s = f64::from(gpu.busy_percent.unwrap_or(0)) / 100.0 * seconds;
            let cause = gpu.faults().next();
            let throttled_s = cause.map_or(0.0, |_| seconds);
            let speed = (gpu.clock_mhz.zip(gpu.max_clock_mhz)).map_or(1.0, |(now, most)| {
                f64::from(now) / f64::from(most.max(now).max(1))
            });
            gpu_s += busy_s;
            part.gpus.entry(gpu.id.clone()).or_default().add(&GpuPart {
                seconds: gpu.busy_percent.map_or(0.0, |_| seconds),
                busy_s,
                throttled_s,
                lost_s: throttled_s * (1.0 - speed),
                cause,
            });
        }
        self.put(Bin {
            from: sample.at - Seconds((seconds.round() as u64).max(1)),
            to: sample.at,
            sums: [cpu_s, job.memory.0 as f64 * seconds, gpu_s, moved.0 as f64],
        });
    }

    fn put(&mut self, bin: Bin) {
        let join = |own: &mut Bin| {
            (own.from, own.to) = (own.from.min(bin.from), own.to.max(bin.to));
            own.sums = std::array::from_fn(|at| own.sums[at] + bin.sums[at]);
        };
        let number = (bin.to.0 - 1).div_euclid(self.step);
        self.bins.entry(number).and_modify(join).or_insert(bin);
        if self.bins.len() > MOST_BINS {
            self.step *= 2;
            std::mem::take(&mut self.bins)
                .into_values()
                .for_each(|bin| self.put(bin));
        }
    }

    pub fn join(mut self, mut other: Track) -> Track {
        if other.step > self.step {
            std::mem::swap(&mut self, &mut other);
        }
        other.bins.into_values().for_each(|bin| self.put(bin));
        for (node, part) in other.nodes {
            self.nodes.entry(node).or_default().add(part);
        }
        self
    }

    /// From the first moment that it covers to the last.
    pub fn span(&self) -> Option<(Time, Time)> {
        let (first, last) = self
            .bins
            .values()
            .next()
            .zip(self.bins.values().next_back())?;
        Some((first.from, last.to))
    }

    /// For each bin: its end, its length, and the mean busy cores, bytes of memory, busy GPUs and
    /// bytes a second of I/O.
    pub fn means(&self) -> impl Iterator<Item = (Time, Seconds, [f64; 4])> {
        self.bins.values().map(|bin| {
            let length = bin.to.since(bin.from);
            (
                bin.to,
                length,
                bin.sums.map(|sum| sum / length.0.max(1) as f64),
            )
        })
    }
}
