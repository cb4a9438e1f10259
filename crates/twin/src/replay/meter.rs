//! The busy cores and the waiting jobs, over time.

use site::{Seconds, Time};

const MOST_BUCKETS: usize = 512;

/// Sums by buckets, which double in length whenever there would be too many.
#[derive(Clone, Debug)]
pub struct Meter {
    start: Time,
    now: Time,
    length: u64,
    /// Core-seconds and job-seconds.
    buckets: Vec<[f64; 2]>,
}

impl Meter {
    pub fn new(start: Time) -> Meter {
        Meter {
            start,
            now: start,
            length: 1,
            buckets: Vec::new(),
        }
    }

    /// Notes that `levels` have held from the last call until `until`.
    pub fn advance(&mut self, until: Time, levels: [u64; 2]) {
        let (mut at, end) = (self.now.since(self.start).0, until.since(self.start).0);
        while end > self.length * MOST_BUCKETS as u64 {
            let pairs = self.buckets.chunks(2);
            self.buckets = pairs
                .map(|pair| [0, 1].map(|which| pair.iter().map(|bucket| bucket[which]).sum()))
                .collect();
            self.length *= 2;
        }
        while at < end {
            let index = (at / self.length) as usize;
            let step = ((index as u64 + 1) * self.length).min(end) - at;
            self.buckets
                .resize(self.buckets.len().max(index + 1), [0.0; 2]);
            for (sum, level) in self.buckets[index].iter_mut().zip(levels) {
                *sum += level as f64 * step as f64;
            }
            at += step;
        }
        self.now = until;
    }

    /// The mean of the busy cores, over all the time.
    pub fn mean_cores(&self) -> f64 {
        let core_s: f64 = self.buckets.iter().map(|sums| sums[0]).sum();
        core_s / self.now.since(self.start).0.max(1) as f64
    }

    /// The mean of each level, from each bucket's start.
    pub fn means(&self) -> impl Iterator<Item = (Time, [f64; 2])> {
        (0..).zip(&self.buckets).map(|(index, sums)| {
            let start = self.start + Seconds(index * self.length);
            (
                start,
                sums.map(|sum| sum / self.now.since(start).0.min(self.length) as f64),
            )
        })
    }
}
