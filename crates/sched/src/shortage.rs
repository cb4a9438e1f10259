//! What a pass has learnt that there is no room for, so that it need not search again.

use std::sync::Arc;

use site::Seconds;

use crate::{Demand, Resources};

/// Searches of one partition that have failed in this pass, each with the slots that it found.
/// Room only shrinks during a pass, so they rule out larger demands without a search.
#[derive(Clone, Default)]
pub(crate) struct Shortages(Vec<(Arc<Demand>, u32)>);

impl Shortages {
    const KEPT: usize = 48;

    fn implies(small: &Demand, large: &Demand) -> bool {
        small.time_limit <= large.time_limit
            && small.shape.slot_within(&large.shape)
            && small.reservation == large.reservation
    }

    pub fn clear(&mut self) {
        self.0.clear();
    }

    pub fn rule_out(&mut self, demand: &Demand) -> bool {
        let slots = demand.shape.layout.slots();
        let found = self
            .0
            .iter()
            .position(|(failed, found)| *found < slots && Self::implies(failed, demand));
        // The shortages that rule out most move to the front.
        found
            .inspect(|&index| self.0.swap(index, index / 2))
            .is_some()
    }

    pub fn note(&mut self, demand: &Arc<Demand>, found: u32) {
        self.0
            .retain(|(other, other_found)| *other_found < found || !Self::implies(demand, other));
        self.0.truncate(Self::KEPT);
        self.0.push((demand.clone(), found));
    }
}

/// The least that a job takes of any one of its nodes, and for how long.
#[derive(Clone, Copy)]
pub(crate) struct Foothold {
    pub resources: Resources,
    pub time: Seconds,
}

impl Foothold {
    pub fn of(demand: &Demand) -> Foothold {
        let shape = &demand.shape;
        Foothold {
            resources: shape.need(shape.layout.tasks_per_slot(), Resources::default()),
            time: demand.least_time(),
        }
    }

    fn covers(self, other: Foothold) -> bool {
        self.time >= other.time && self.resources.covers(other.resources)
    }
}

/// An upper bound on what any one node of a partition can lend from now on.
#[derive(Default)]
pub(crate) struct Horizon(Vec<Foothold>);

impl Horizon {
    const KEPT: usize = 32;

    pub fn note(&mut self, mut lent: Foothold) {
        if self.admits(lent) {
            return;
        }
        self.0.retain(|&known| !lent.covers(known));
        if self.0.len() == Self::KEPT {
            let other = self.0.remove(0);
            lent.resources = lent.resources.max(other.resources);
            lent.time = lent.time.max(other.time);
        }
        self.0.push(lent);
    }

    pub fn admits(&self, least: Foothold) -> bool {
        self.0.iter().any(|known| known.covers(least))
    }
}
