//! The free cores of a whole partition over time, as a bound on when a job can start.
//!
//! It knows nothing of nodes, memory or other partitions' plans, so it may only err towards too soon.

use std::ops::Range;

use site::{PartitionId, Seconds, Time};

use crate::cluster::Cluster;

/// A step function: each count holds from its time until the next one's. Empty until it is begun.
#[derive(Default)]
pub(crate) struct Tide {
    steps: Vec<(Time, u64)>,
}

impl Tide {
    pub fn clear(&mut self) {
        self.steps.clear();
    }

    /// Unless it has been begun, begins it from the running jobs.
    pub fn ensure(&mut self, cluster: &Cluster, partition: PartitionId, now: Time) {
        if !self.steps.is_empty() {
            return;
        }
        let mut last = (now, cluster.free_cores()[partition.0 as usize]);
        for (until, claims) in cluster.leases() {
            let own = claims
                .iter()
                .filter(|&&(pool, _)| cluster.has(partition, pool));
            let cores: u64 = own.map(|(_, resources)| u64::from(resources.cores)).sum();
            let until = until.max(now + Seconds(1));
            if cores > 0 && until > last.0 {
                self.steps.push(last);
                last.0 = until;
            }
            last.1 += cores;
        }
        self.steps.push(last);
    }

    /// The first time from which `cores` are free for `time`, if that is before `deadline`.
    pub fn first_with(&self, cores: u64, time: Seconds, deadline: Time) -> Option<Time> {
        let mut since = None;
        for &(at, free) in &self.steps {
            match since {
                Some(since) if at > since && at.since(since) >= time => break,
                _ if free < cores => since = None,
                None => since = Some(at),
                Some(_) => {}
            }
            if since.unwrap_or(at) >= deadline {
                return None;
            }
        }
        since
    }

    pub fn claim(&mut self, window: &Range<Time>, cores: u64) {
        let [first, end] =
            [window.start, window.end].map(|time| crate::profile::step_at(&mut self.steps, time));
        for (_, free) in &mut self.steps[first..end] {
            *free = free.saturating_sub(cores);
        }
    }
}
