//! Samples the memory of a run's processes.

use std::time::{Duration, Instant};

use crate::processes;

const FIRST_SAMPLE: Duration = Duration::from_millis(200);
const INTERVAL: Duration = Duration::from_millis(500);
/// Sampling pauses this many times as long as it took, which bounds its cost for a huge job.
const REST_FACTOR: u32 = 30;

pub struct Sampler {
    pub next: Instant,
    pub peak_bytes: u64,
}

impl Sampler {
    pub fn new(start: Instant) -> Self {
        Self {
            next: start + FIRST_SAMPLE,
            peak_bytes: 0,
        }
    }

    pub fn sample(&mut self) {
        let began = Instant::now();
        let processes = processes::descendants();
        let resident = processes.iter().copied().map(processes::resident_bytes);
        let mut bytes = resident.sum();
        // That sum is an upper bound. The exact one is worth its cost only for a new peak.
        if bytes > self.peak_bytes && processes.len() > 1 {
            bytes = processes
                .into_iter()
                .map(processes::proportional_bytes)
                .sum();
        }
        self.peak_bytes = self.peak_bytes.max(bytes);
        self.next = Instant::now() + INTERVAL.max(began.elapsed() * REST_FACTOR);
    }
}
