//! Multifactor priority.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use site::{Favour, PartitionId, Seconds, Site};

/// A job's priority, as the points that each factor gives it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Priority {
    pub fair_share: u32,
    pub age: u32,
    pub size: u32,
    pub partition: u32,
    pub nice: i32,
}

impl Priority {
    /// The factors that do not change while a job waits.
    pub(crate) fn fixed(
        site: &Site,
        partition: PartitionId,
        machine_fraction: f64,
        nice: i32,
    ) -> Priority {
        let weights = site.priority.weights;
        let size = match site.priority.favour {
            Favour::Large => machine_fraction,
            Favour::Small => 1.0 - machine_fraction,
        };
        Priority {
            size: points(weights.size, size),
            partition: points(
                weights.partition,
                f64::from(site.partition(partition).priority) / 100.0,
            ),
            nice,
            ..Priority::default()
        }
    }

    /// Adds the factors that do.
    pub(crate) fn after(self, site: &Site, waited: Seconds, fair_share: f64) -> Priority {
        let site::Priority {
            weights, max_age, ..
        } = site.priority;
        Priority {
            fair_share: points(weights.fair_share, fair_share),
            age: points(weights.age, waited.0 as f64 / max_age.0.max(1) as f64),
            ..self
        }
    }

    /// Niceness can take it below zero.
    pub fn total(self) -> i64 {
        let factors = [self.fair_share, self.age, self.size, self.partition];
        factors.into_iter().map(i64::from).sum::<i64>() - i64::from(self.nice)
    }
}

fn points(weight: u32, factor: f64) -> u32 {
    (f64::from(weight) * factor.clamp(0.0, 1.0)) as u32
}

/// How many partitions stand above this one in the chain of preemption. Jobs are considered level
/// by level, or a displaced job of high priority would take back the nodes that it just gave up.
pub(crate) fn levels(site: &Site) -> Vec<u32> {
    let mut levels = vec![0; site.partitions.len()];
    for _ in 0..levels.len() {
        let deeper = |partition: &site::Partition| {
            let above = partition
                .preempted_by
                .iter()
                .map(|above| levels[above.0 as usize] + 1);
            above.max().unwrap_or(0)
        };
        let next: Vec<u32> = site.partitions.iter().map(deeper).collect();
        if next == levels {
            break;
        }
        levels = next;
    }
    levels
}
