//! An allocation: its nodes, how they fall into halves, and how far apart those are.

use std::sync::Arc;

use site::{Layout, ParseError, Percs, Xc40};

use crate::graph::Distances;
use crate::partition::Graph;
use crate::{Fabric, HostId, SwitchId};

/// The bytes that a table of distances may take.
const MOST_DISTANCES: usize = 1 << 30;
/// Distances are in this fraction of a link, since the middle of a region may lie between switches.
const STEPS: f32 = 8.0;

#[derive(Clone)]
pub struct Machine<'a> {
    pub fabric: &'a Fabric,
    pub nodes: Vec<Node>,
    metric: Metric<'a>,
}

#[derive(Clone, Copy)]
pub struct Node {
    /// In the allocation.
    pub position: u32,
    pub ranks: u32,
    pub switch: SwitchId,
}

#[derive(Clone)]
enum Metric<'a> {
    /// The way round each side, which is endless in a mesh.
    Grid {
        rounds: Vec<f32>,
        sides: &'a [u32],
        strides: Vec<u32>,
    },
    Shared(&'a Distances),
    Own(Arc<Distances>),
}

/// What some nodes have in common, such as their switch.
type Key<'a> = &'a dyn Fn(&Node) -> Option<u32>;

/// Where some nodes are, taken together.
#[derive(Clone, Copy)]
pub struct Spot {
    /// If they are all on one.
    pub switch: Option<SwitchId>,
    group: Option<u32>,
    middle: [f32; 8],
}

impl<'a> Machine<'a> {
    pub fn new(
        fabric: &'a Fabric,
        hosts: &[HostId],
        ranks: u32,
        ranks_per_node: u32,
    ) -> Result<Self, ParseError> {
        let node = |(position, &host): (u32, &HostId)| Node {
            position,
            ranks: (ranks - position * ranks_per_node).min(ranks_per_node),
            switch: fabric.switch_of(host),
        };
        let mut nodes: Vec<_> = (0..).zip(hosts).map(node).collect();
        nodes.sort_by_key(|node| (fabric[node.switch].group, node.switch));
        let mut switches: Vec<_> = nodes.iter().map(|node| node.switch).collect();
        switches.dedup();
        switches
            .iter()
            .try_for_each(|&switch| fabric.check_joined(switches[0], switch))?;
        let metric = match fabric.layout() {
            Some(Layout::Grid(grid)) => Metric::Grid {
                rounds: grid
                    .sides
                    .iter()
                    .map(|&side| {
                        if grid.wraps {
                            side as f32
                        } else {
                            f32::INFINITY
                        }
                    })
                    .collect(),
                sides: &grid.sides,
                strides: crate::graph::strides(&grid.sides),
            },
            Some(Layout::FatTree(_)) | None => Metric::Shared(fabric.distances()),
            Some(_) if switches.len() * fabric.switches.len() > MOST_DISTANCES => {
                return Err(ParseError::new(
                    format!("{} switches are too many to map onto", switches.len()),
                    "take fewer nodes",
                ));
            }
            Some(_) => Metric::Own(Distances::to(fabric, &switches).into()),
        };
        Ok(Machine {
            fabric,
            nodes,
            metric,
        })
    }

    pub fn with_a_rank_each(&self) -> Self {
        let mut machine = self.clone();
        machine.nodes.iter_mut().for_each(|node| node.ranks = 1);
        machine
    }

    /// The links between two different nodes.
    pub fn hops(&self, a: HostId, b: HostId) -> u32 {
        let [a, b] = [a, b].map(|host| {
            self.spot(&[Node {
                position: 0,
                ranks: 1,
                switch: self.fabric.switch_of(host),
            }])
        });
        2 + self.distance(&a, &b) as u32 / STEPS as u32
    }

    /// Of edges between switches, with each vertex at a position in the allocation.
    pub fn cost(&self, graph: &Graph, node_of: &[u32]) -> i64 {
        let mut nodes = self.nodes.clone();
        nodes.sort_unstable_by_key(|node| node.position);
        let spots: Vec<_> = node_of
            .iter()
            .map(|&node| self.spot(&[nodes[node as usize]]))
            .collect();
        let edges = (0..)
            .zip(&spots)
            .flat_map(|(vertex, spot)| graph.edges(vertex).iter().map(move |edge| (spot, edge)));
        edges
            .map(|(spot, edge)| {
                i64::from(edge.weight) * self.distance(spot, &spots[edge.to as usize])
            })
            .sum()
    }

    fn along(&self, side: usize, switch: SwitchId) -> u32 {
        match &self.metric {
            Metric::Grid { sides, strides, .. } => switch.0 / strides[side] % sides[side],
            _ => 0,
        }
    }

    fn sides(&self) -> usize {
        self.fabric.grid().map_or(0, |grid| grid.sides.len())
    }

    pub fn spot(&self, nodes: &[Node]) -> Spot {
        let (first, mut middle) = (nodes[0].switch, [0.0; 8]);
        for (side, middle) in middle.iter_mut().enumerate().take(self.sides()) {
            let sum: u64 = nodes
                .iter()
                .map(|node| u64::from(self.along(side, node.switch)))
                .sum();
            *middle = sum as f32 / nodes.len() as f32;
        }
        Spot {
            switch: nodes
                .iter()
                .all(|node| node.switch == first)
                .then_some(first),
            group: self.fabric[first].group,
            middle,
        }
    }

    /// Exact between two switches, and otherwise an estimate.
    pub fn distance(&self, a: &Spot, b: &Spot) -> i64 {
        let distances = match &self.metric {
            Metric::Grid { rounds, .. } => {
                let gaps = a.middle.iter().zip(&b.middle).map(|(a, b)| (a - b).abs());
                return (STEPS
                    * gaps
                        .zip(rounds)
                        .map(|(gap, round)| gap.min(round - gap))
                        .sum::<f32>()) as i64;
            }
            Metric::Shared(distances) => *distances,
            Metric::Own(distances) => distances,
        };
        let links = match (a.switch, b.switch) {
            (Some(a), Some(b)) => distances.towards(a)[b.index()],
            _ if a.group == b.group => 2,
            _ => 4,
        };
        STEPS as i64 * i64::from(links)
    }

    /// Orders nodes so that they fall into two compact halves, and says where the second begins.
    pub fn halve(&self, nodes: &mut [Node]) -> usize {
        let extent = |side: usize| {
            let places = nodes.iter().map(|node| self.along(side, node.switch));
            places.clone().max().unwrap_or(0) - places.min().unwrap_or(0)
        };
        let longest = (0..self.sides())
            .rev()
            .max_by_key(|&side| extent(side))
            .unwrap_or(0);
        if self.sides() > 0 {
            nodes.sort_by_key(|node| self.along(longest, node.switch));
        }
        let row = match self.fabric.layout() {
            Some(Layout::Xc40(_)) => Xc40::BLADES,
            Some(Layout::Percs(_)) => Percs::DRAWER,
            _ => 1,
        };
        let boundaries: [Key; 5] = [
            &|node| Some(self.along(longest, node.switch)),
            &|node| self.fabric[node.switch].group,
            &|node| Some(node.switch.0 / row),
            &|node| Some(node.switch.0),
            &|node| Some(node.position),
        ];
        let nearest_the_middle = |key: &Key| {
            let cuts = (1..nodes.len()).filter(|&at| key(&nodes[at - 1]) != key(&nodes[at]));
            cuts.min_by_key(|&at| (2 * at).abs_diff(nodes.len()))
        };
        boundaries.iter().find_map(nearest_the_middle).unwrap_or(1)
    }

    /// Whether nodes' switches are cabled to each other, so that it matters which is which.
    pub fn is_direct(&self) -> bool {
        let is_leaf = |switch: SwitchId| self.fabric[switch].level == 0;
        self.fabric
            .cables
            .iter()
            .any(|cable| cable.ends.iter().all(|end| is_leaf(end.switch)))
    }
}
