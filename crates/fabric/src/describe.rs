//! What a fabric's graph adds up to.

use std::collections::BTreeMap;

use fastrand::Rng;
use serde::Serialize;
use site::hostlist;

use crate::graph::strides;
use crate::partition::{Goal, Graph};
use crate::{Fabric, LinkKind, SwitchId, cores};

/// Cuts that are searched for from nothing, besides those that the layout suggests.
const SEARCHES: usize = 8;

#[derive(Debug, Serialize)]
pub struct Description {
    pub fabric: String,
    pub nodes: usize,
    /// The cables of the nodes, which may have several each.
    pub node_links: usize,
    pub switches: usize,
    /// The cables between switches.
    pub links: usize,
    pub groups: u32,
    /// In links between switches, from node to node.
    pub diameter: u32,
    /// The narrowest cut that was found to halve the nodes' ports, and what it carries each way.
    pub bisection_links: usize,
    pub bisection_gb_per_s: f64,
    /// That, over what half the nodes can send.
    pub bisection_share: f64,
    pub kinds: Vec<Kind>,
    /// Each part that has no path to the largest.
    pub islands: Vec<Island>,
}

/// Cables of one purpose and speed.
#[derive(Debug, Serialize)]
pub struct Kind {
    pub kind: &'static str,
    pub count: usize,
    pub gb_per_s: f64,
}

#[derive(Debug, Serialize)]
pub struct Island {
    pub switches: Vec<String>,
    /// As a host list.
    pub nodes: String,
}

/// A cut's bytes a second, and its links.
type Width = (u64, usize);

impl Fabric {
    pub fn describe(&self) -> Description {
        let mut kinds = BTreeMap::new();
        let of_nodes = self.endpoints.iter().map(|end| (LinkKind::Node, end.speed));
        for key in of_nodes.chain(self.cables.iter().map(|cable| (cable.kind, cable.speed))) {
            *kinds.entry(key).or_default() += 1;
        }
        // What it costs to count an endpoint with the other half is its own link. The slowest first.
        let mut speeds: Vec<_> = self.endpoints.iter().map(|end| end.speed.0).collect();
        speeds.sort_unstable();
        let (speed, bisection_links) = self.bisection(&speeds);
        let half: u64 = speeds[..speeds.len() / 2]
            .iter()
            .fold(0, |sum, &speed| sum.saturating_add(speed));
        Description {
            fabric: self.title.clone(),
            nodes: self.hosts.len(),
            node_links: self.endpoints.len(),
            switches: self.switches.len(),
            links: self.cables.len(),
            groups: self.groups(),
            diameter: self.diameter(),
            bisection_links,
            bisection_gb_per_s: speed as f64 / 1e9,
            bisection_share: if half == 0 {
                1.0
            } else {
                speed as f64 / half as f64
            },
            kinds: (kinds.into_iter())
                .map(|((kind, speed), count)| Kind {
                    kind: kind.name(),
                    count,
                    gb_per_s: speed.0 as f64 / 1e9,
                })
                .collect(),
            islands: self.islands(),
        }
    }

    pub fn islands(&self) -> Vec<Island> {
        let mut islands: BTreeMap<u32, (Vec<String>, Vec<&str>)> = BTreeMap::new();
        for switch in self.switches.iter().filter(|switch| switch.island > 0) {
            islands
                .entry(switch.island)
                .or_default()
                .0
                .push(switch.name.clone());
        }
        for host in self.host_ids() {
            islands
                .entry(self[self.switch_of(host)].island)
                .and_modify(|(_, nodes)| nodes.push(&self[host].name));
        }
        (islands.into_values().map(|(switches, nodes)| Island {
            switches,
            nodes: hostlist::fold(nodes),
        }))
        .collect()
    }

    /// Finding the narrowest is NP-hard, so the true one may be narrower still.
    fn bisection(&self, speeds: &[u64]) -> Width {
        let cables = self.cables.iter().map(|cable| {
            (
                cable.ends[0].switch.0,
                cable.ends[1].switch.0,
                cable.speed.0 as f64,
            )
        });
        let mut graph = Graph::of(self.switches.len(), cables);
        graph.weights = self.populations();
        let fullest = graph.weights.iter().copied().max().unwrap_or(0);
        let goal = Goal {
            first: speeds.len() as u32 / 2,
            slack: fullest / 2,
            toll: 1,
        };

        let mut orders: Vec<Vec<SwitchId>> = vec![self.switch_ids().collect()];
        orders[0].sort_by_key(|&switch| {
            (
                self[switch].island,
                self[switch].group.is_none(),
                self[switch].group,
            )
        });
        for (&side, stride) in self
            .grid()
            .iter()
            .flat_map(|grid| grid.sides.iter().zip(strides(&grid.sides)))
        {
            orders
                .push_mut(self.switch_ids().collect())
                .sort_by_key(|switch| switch.0 / stride % side);
        }
        let widths = cores::share(
            orders.len() + SEARCHES,
            if graph.len() > 1000 { 1 } else { usize::MAX },
            |range| {
                let cut = |nth: usize| {
                    let Some(order) = orders.get(nth) else {
                        return graph.bisect(goal, &mut Rng::with_seed(nth as u64)).0;
                    };
                    let (mut sides, mut taken) = (vec![true; graph.len()], 0);
                    for switch in order {
                        sides[switch.index()] = taken >= goal.first;
                        taken += graph.weights[switch.index()];
                    }
                    graph.refine(&mut sides, goal);
                    sides
                };
                range.map(|nth| self.width(&cut(nth), speeds)).min()
            },
        );
        let around_every_switch = self.width(&vec![true; graph.len()], speeds);
        widths
            .into_iter()
            .flatten()
            .fold(around_every_switch, Width::min)
    }

    /// Of the cut between two sets of switches, and of the endpoints that must then change sides.
    fn width(&self, sides: &[bool], speeds: &[u64]) -> Width {
        let second = self
            .endpoints
            .iter()
            .filter(|end| sides[end.at.switch.index()])
            .count();
        let larger = 2 * second > speeds.len();
        let mut movable: Vec<_> = (self.endpoints.iter())
            .filter(|end| sides[end.at.switch.index()] == larger)
            .map(|end| end.speed.0)
            .collect();
        movable.sort_unstable();
        movable.truncate(movable.len().saturating_sub(speeds.len().div_ceil(2)));
        let cut = self.cables.iter().filter(|cable| {
            sides[cable.ends[0].switch.index()] != sides[cable.ends[1].switch.index()]
        });
        (cut.map(|cable| cable.speed.0).chain(movable)).fold((0, 0), |(sum, links), speed| {
            (speed.saturating_add(sum), links + 1)
        })
    }
}
