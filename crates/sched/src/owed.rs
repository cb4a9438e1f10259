//! The plans that a pass owes to waiting jobs. Each is made only once it can matter.
//!
//! A plan matters to a job that is about to start if it may take the job's nodes before the job
//! ends, or may push such a plan onto them. Leaving the others for later changes no plan, since
//! the job takes nothing that they would have chosen.

use std::ops::Range;
use std::sync::Arc;

use site::{PartitionId, Time};

use crate::Demand;
use crate::cluster::Cluster;
use crate::search::Placement;
use crate::timeline::Timeline;

/// A set of partitions, and of the licences as one more. Partitions may share a bit, which only
/// has a plan made sooner than it need be.
#[derive(Clone, Copy, Default)]
struct Reach(u64);

impl Reach {
    const LICENCES: Reach = Reach(1 << 63);

    fn of(cluster: &Cluster, demand: &Demand, partitions: &[PartitionId]) -> Reach {
        let licences = match demand.licences.is_empty() {
            true => Reach::default(),
            false => Reach::LICENCES,
        };
        let rivals = partitions
            .iter()
            .flat_map(|&partition| cluster.rivals(partition));
        rivals.fold(licences, |reach, rival| {
            reach.with(Reach(1 << (rival.0 % 63)))
        })
    }

    fn with(self, other: Reach) -> Reach {
        Reach(self.0 | other.0)
    }

    fn meets(self, other: Reach) -> bool {
        self.0 & other.0 != 0
    }
}

struct Debt {
    demand: Arc<Demand>,
    /// In [`Owed::partitions`].
    partitions: Range<usize>,
    reach: Reach,
    /// It cannot start before this.
    not_before: Time,
}

#[derive(Default)]
pub(crate) struct Owed {
    /// In order of priority.
    debts: Vec<Debt>,
    partitions: Vec<PartitionId>,
}

impl Owed {
    pub fn clear(&mut self) {
        self.debts.clear();
        self.partitions.clear();
    }

    pub fn add(&mut self, cluster: &Cluster, demand: &Arc<Demand>, partitions: &[PartitionId]) {
        let first = self.partitions.len();
        self.partitions.extend(partitions);
        self.debts.push(Debt {
            demand: demand.clone(),
            partitions: first..self.partitions.len(),
            reach: Reach::of(cluster, demand, partitions),
            not_before: Time(i64::MIN),
        });
    }

    /// Makes plans that matter to a job that would be in `partition` until `end`, up to the first
    /// that starts before then. `None` once there are no more.
    pub fn pay_next(
        &mut self,
        timeline: &mut Timeline,
        cluster: &Cluster,
        demand: &Demand,
        partition: PartitionId,
        end: Time,
    ) -> Option<Placement> {
        let own = Reach::of(cluster, demand, &[partition]);
        loop {
            let (mut due, mut first) = (Reach::default(), None);
            for (place, debt) in self.debts.iter_mut().enumerate().rev() {
                let partitions = &self.partitions[debt.partitions.clone()];
                if debt.reach.meets(due)
                    || debt.reach.meets(own)
                        && debt.may_start_before(end, timeline, cluster, partitions)
                {
                    (due, first) = (due.with(debt.reach), Some(place));
                }
            }
            let debt = self.debts.remove(first?);
            let plan = timeline.plan(cluster, &debt.demand, &self.partitions[debt.partitions]);
            if let Some(plan) = plan.filter(|plan| plan.window.start < end) {
                return Some(plan);
            }
        }
    }
}

impl Debt {
    fn may_start_before(
        &mut self,
        end: Time,
        timeline: &mut Timeline,
        cluster: &Cluster,
        partitions: &[PartitionId],
    ) -> bool {
        let has_cores = |&partition| {
            timeline
                .no_sooner_than(cluster, &self.demand, partition, end)
                .is_some()
        };
        let may = self.not_before < end && partitions.iter().any(has_cores);
        if !may {
            self.not_before = self.not_before.max(end);
        }
        may
    }
}
