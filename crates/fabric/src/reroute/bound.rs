//! How light the hottest link between switches could be under any tables.

use rustc_hash::FxHashMap;

use crate::traffic::Flow;
use crate::{Fabric, LinkId, SwitchId};

/// The links out of a set of switches, and the traffic that must take one of them.
#[derive(Clone, Default)]
struct Border {
    capacities: Vec<f64>,
    /// Out, and in. Tables cannot split what one switch has for one address.
    lumps: [Vec<f64>; 2],
}

impl Border {
    fn seconds(mut self) -> f64 {
        let links = self.capacities.len().max(1);
        let (all, fastest) = (
            self.capacities.iter().sum::<f64>(),
            self.capacities.iter().copied().fold(0.0, f64::max),
        );
        let mut bound = 0.0_f64;
        for lumps in self.lumps.iter_mut().filter(|lumps| !lumps.is_empty()) {
            lumps.sort_unstable_by(|a, b| b.total_cmp(a));
            bound = bound.max(lumps.iter().sum::<f64>() / all);
            // Of the largest k × links + 1, some link has k + 1.
            for (k, last) in (0..lumps.len()).step_by(links).enumerate() {
                bound = bound.max(lumps[last - k..=last].iter().sum::<f64>() / fastest);
            }
        }
        bound
    }
}

/// In seconds: what must cross the border of some switch or group, shared as evenly as can be.
pub fn seconds(fabric: &Fabric, flows: &[Flow]) -> f64 {
    let mut lumps: FxHashMap<(SwitchId, usize), f64> = FxHashMap::default();
    for (from, to, bytes) in flows.iter().flat_map(|flow| fabric.rails(flow)) {
        *lumps
            .entry((fabric.endpoints[from].at.switch, to))
            .or_default() += bytes;
    }
    let around = |count: usize, set_of: &dyn Fn(SwitchId) -> Option<usize>| {
        let mut borders = vec![Border::default(); count];
        for link in (0..fabric.trunks() as u32).map(LinkId) {
            let [from, to] = fabric.ports_of(link).map(|port| set_of(port.switch));
            if let Some(set) = from.filter(|_| from != to) {
                borders[set]
                    .capacities
                    .push(fabric.capacities()[link.index()]);
            }
        }
        for (&(from, to), &bytes) in &lumps {
            let sets = [set_of(from), set_of(fabric.endpoints[to].at.switch)];
            for (way, set) in sets.into_iter().enumerate().filter(|_| sets[0] != sets[1]) {
                set.into_iter()
                    .for_each(|set| borders[set].lumps[way].push(bytes));
            }
        }
        borders.into_iter().map(Border::seconds).fold(0.0, f64::max)
    };
    let by_switch = around(fabric.switches.len(), &|switch| Some(switch.index()));
    by_switch.max(around(fabric.groups() as usize, &|switch| {
        Some(fabric[switch].group? as usize)
    }))
}
