//! Halving the ranks as the nodes are halved, down to single switches and then single nodes.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::Range;

use fastrand::Rng;

use super::anneal::anneal;
use super::lattice::Lattice;
use super::machine::{Machine, Node, Spot};
use crate::partition::{Edge, Goal, Graph};

/// With how many of its neighbours a region trades ranks, on average.
const TRADES: usize = 3;

/// Some nodes, and the ranks that they will get.
struct Region {
    nodes: Range<usize>,
    ranks: Vec<u32>,
    spot: Spot,
}

struct Splitter<'a> {
    graph: &'a Graph,
    machine: &'a Machine<'a>,
    lattice: Option<&'a Lattice>,
    dice: &'a mut Rng,
    nodes: Vec<Node>,
    regions: Vec<Region>,
    region_of: Vec<u32>,
    /// Each rank's number in the graph that is being cut.
    local: Vec<u32>,
}

/// For each rank, a position in the allocation. With a `lattice`, cuts start from its planes.
pub fn place(
    graph: &Graph,
    machine: &Machine,
    lattice: Option<&Lattice>,
    dice: &mut Rng,
) -> Vec<u32> {
    let whole = Region {
        nodes: 0..machine.nodes.len(),
        ranks: (0..graph.len() as u32).collect(),
        spot: machine.spot(&machine.nodes),
    };
    let mut splitter = Splitter {
        graph,
        machine,
        lattice,
        dice,
        nodes: machine.nodes.clone(),
        regions: vec![whole],
        region_of: vec![0; graph.len()],
        local: vec![0; graph.len()],
    };
    splitter.split_while(&|region| region.spot.switch.is_none());
    if machine.is_direct() {
        splitter.swap_switches();
    }
    splitter.trade(&|_, _| true);
    // With a rank on each, the nodes of a switch are all alike.
    if graph.len() > machine.nodes.len() {
        splitter.split_while(&|region| region.nodes.len() > 1);
        splitter.trade(&|a, b| a.spot.switch == b.spot.switch);
    }
    let mut node_of = vec![0; graph.len()];
    for region in &splitter.regions {
        let places = splitter.nodes[region.nodes.clone()]
            .iter()
            .flat_map(|node| std::iter::repeat_n(node.position, node.ranks as usize));
        region
            .ranks
            .iter()
            .zip(places)
            .for_each(|(&rank, node)| node_of[rank as usize] = node);
    }
    node_of
}

impl Splitter<'_> {
    /// Level by level, so that each cut knows roughly where the ranks around it will be. Within a
    /// level, the next region is that which talks most with those already cut: two that were cut
    /// with no regard to each other might lie the wrong way round.
    fn split_while(&mut self, is_too_large: &dyn Fn(&Region) -> bool) {
        while self.regions.iter().any(is_too_large) {
            let talk = self.graph.contract(&self.region_of, self.regions.len());
            let mut ties: Vec<_> = self
                .regions
                .iter()
                .map(|region| is_too_large(region).then_some(0))
                .collect();
            let mut queue: BinaryHeap<_> = (0..talk.len() as u32)
                .map(|region| (0, Reverse(region)))
                .collect();
            while let Some((_, Reverse(region))) = queue.pop() {
                if ties[region as usize].take().is_none() {
                    continue;
                }
                self.split(region as usize);
                for edge in talk.edges(region) {
                    if let Some(tie) = &mut ties[edge.to as usize] {
                        *tie += edge.weight;
                        queue.push((*tie, Reverse(edge.to)));
                    }
                }
            }
        }
    }

    fn split(&mut self, first: usize) {
        let (Range { start, end }, second) =
            (self.regions[first].nodes.clone(), self.regions.len());
        let middle = start + self.machine.halve(&mut self.nodes[start..end]);
        let half = |nodes: Range<usize>| Region {
            spot: self.machine.spot(&self.nodes[nodes.clone()]),
            nodes,
            ranks: Vec::new(),
        };
        let ranks = std::mem::replace(&mut self.regions[first], half(start..middle)).ranks;
        self.regions.push(half(middle..end));
        let (graph, goal) = self.between(
            [first, second],
            &ranks,
            self.nodes[start..middle]
                .iter()
                .map(|node| node.ranks)
                .sum(),
        );
        let sides = match self.lattice {
            Some(lattice) => lattice.bisect(&graph, &ranks, goal),
            None => graph.bisect(goal, self.dice).0,
        };
        self.deal([first, second], &ranks, &sides);
    }

    /// The graph of the ranks of two regions, pulled by the ranks outside them.
    fn between(&mut self, pair: [usize; 2], ranks: &[u32], first: u32) -> (Graph, Goal) {
        let [a, b] = pair.map(|region| &self.regions[region].spot);
        let is_one_switch = a.switch.is_some() && a.switch == b.switch;
        (0..)
            .zip(ranks)
            .for_each(|(number, &rank)| self.local[rank as usize] = number);
        let mut graph = Graph::default();
        for &rank in ranks {
            let mut pull = 0;
            for edge in self.graph.edges(rank) {
                let region = self.region_of[edge.to as usize] as usize;
                if pair.contains(&region) {
                    graph.push(Edge {
                        to: self.local[edge.to as usize],
                        ..*edge
                    });
                } else if !is_one_switch {
                    let other = &self.regions[region].spot;
                    pull += i64::from(edge.weight)
                        * (self.machine.distance(b, other) - self.machine.distance(a, other));
                }
            }
            graph.close(1, pull);
        }
        (
            graph,
            Goal {
                first,
                slack: 0,
                toll: self.machine.distance(a, b).max(1),
            },
        )
    }

    fn deal(&mut self, pair: [usize; 2], ranks: &[u32], sides: &[bool]) {
        pair.iter()
            .for_each(|&region| self.regions[region].ranks.clear());
        for (&rank, &second) in ranks.iter().zip(sides) {
            let region = pair[usize::from(second)];
            self.regions[region].ranks.push(rank);
            self.region_of[rank as usize] = region as u32;
        }
    }

    /// Halving never looks again at an earlier cut. This does, for regions that talk most.
    fn trade(&mut self, may_trade: &dyn Fn(&Region, &Region) -> bool) {
        if self.regions.len() == self.graph.len() {
            return;
        }
        let talk = self.graph.contract(&self.region_of, self.regions.len());
        let pairs = (0..talk.len() as u32).flat_map(|a| {
            talk.edges(a)
                .iter()
                .map(move |edge| (Reverse(edge.weight), [a as usize, edge.to as usize]))
        });
        let mut pairs: Vec<_> = pairs
            .filter(|&(_, [a, b])| a < b && may_trade(&self.regions[a], &self.regions[b]))
            .collect();
        pairs.sort_unstable();
        for (_, pair) in pairs.into_iter().take(TRADES * talk.len()) {
            let [a, b] = pair.map(|region| &self.regions[region].ranks[..]);
            let (ranks, first) = ([a, b].concat(), a.len());
            let (graph, goal) = self.between(pair, &ranks, first as u32);
            let mut sides: Vec<_> = (0..ranks.len()).map(|nth| nth >= first).collect();
            graph.refine(&mut sides, goal);
            self.deal(pair, &ranks, &sides);
        }
    }

    /// Lets switches exchange all their ranks.
    fn swap_switches(&mut self) {
        let talk = self.graph.contract(&self.region_of, self.regions.len());
        let spots: Vec<_> = self.regions.iter().map(|region| region.spot).collect();
        let loads: Vec<_> = self
            .regions
            .iter_mut()
            .map(|region| std::mem::take(&mut region.ranks))
            .collect();
        for (ranks, region) in loads
            .into_iter()
            .zip(anneal(&talk, &spots, self.machine, self.dice))
        {
            ranks
                .iter()
                .for_each(|&rank| self.region_of[rank as usize] = region);
            self.regions[region as usize].ranks = ranks;
        }
    }
}
