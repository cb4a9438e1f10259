//! Ranks that form a grid, as a stencil's do. Its best cuts are planes, and its best nodes boxes.

use std::cmp::min_by_key;

use fastrand::Rng;

use super::fold::fold;
use super::machine::Machine;
use super::split;
use super::unscramble::unscramble;
use crate::SwitchId;
use crate::graph::strides;
use crate::partition::{Goal, Graph};

pub struct Lattice {
    /// The last changes fastest.
    sides: Vec<u32>,
    /// The traffic through one plane across each.
    planes: Vec<f64>,
}

/// For each rank, a position in the allocation. `None` unless the ranks form a grid.
pub fn place(graph: &Graph, machine: &Machine, dice: &mut Rng) -> Option<Vec<u32>> {
    if let Some(lattice) = Lattice::find(graph) {
        return Some(lattice.place(graph, machine, dice));
    }
    let numbers = unscramble(graph)?;
    let in_rows = graph.contract(&numbers, graph.len());
    let node_of = Lattice::find(&in_rows)?.place(&in_rows, machine, dice);
    Some(
        numbers
            .iter()
            .map(|&number| node_of[number as usize])
            .collect(),
    )
}

impl Lattice {
    /// From the differences between ranks that talk: most ranks have a partner at each stride.
    fn find(graph: &Graph) -> Option<Lattice> {
        let ranks = graph.len() as u32;
        let mut at_offset = vec![(0_u32, 0.0); graph.len()];
        for rank in 0..ranks {
            for edge in graph.edges(rank).iter().filter(|edge| edge.to > rank) {
                let (count, traffic) = &mut at_offset[(edge.to - rank) as usize];
                (*count, *traffic) = (*count + 1, *traffic + f64::from(edge.weight));
            }
        }
        let mut strides: Vec<u32> = Vec::new();
        for offset in (1..ranks).filter(|&offset| {
            2 * at_offset[offset as usize].0 >= ranks && ranks.is_multiple_of(offset)
        }) {
            if strides
                .last()
                .map_or(offset == 1, |&last| offset.is_multiple_of(last))
            {
                strides.push(offset);
            }
        }
        let traffic: Vec<_> = strides
            .iter()
            .rev()
            .map(|&stride| at_offset[stride as usize].1)
            .collect();
        let is_most =
            4.0 * traffic.iter().sum::<f64>() > at_offset.iter().map(|(_, traffic)| traffic).sum();
        strides.push(ranks);
        let sides: Vec<_> = strides
            .windows(2)
            .rev()
            .map(|pair| pair[1] / pair[0])
            .collect();
        let planes = traffic
            .iter()
            .zip(&sides)
            .map(|(traffic, side)| traffic / f64::from(side - 1))
            .collect();
        is_most.then_some(Lattice { sides, planes })
    }

    fn place(&self, graph: &Graph, machine: &Machine, dice: &mut Rng) -> Vec<u32> {
        let each = machine.nodes[0].ranks;
        let is_even = each > 1 && machine.nodes.iter().all(|node| node.ranks == each);
        if let Some((of_boxes, box_of)) = is_even.then(|| self.in_boxes(each)).flatten() {
            let mut boxes = graph.contract(&box_of, machine.nodes.len());
            boxes.weights.fill(1);
            let node_of = of_boxes.place(&boxes, &machine.with_a_rank_each(), dice);
            return box_of
                .iter()
                .map(|&index| node_of[index as usize])
                .collect();
        }
        let cut = split::place(graph, machine, Some(self), dice);
        let others = [fold(&self.sides, machine), self.nest(machine)];
        others.into_iter().flatten().fold(cut, |best, other| {
            min_by_key(best, other, |node_of| machine.cost(graph, node_of))
        })
    }

    /// Tiles it with the best boxes of `size` ranks. Gives the grid of those, and each rank's box.
    fn in_boxes(&self, size: u32) -> Option<(Lattice, Vec<u32>)> {
        let (_, edges) = self.best_box(0, size)?;
        let sides: Vec<_> = self
            .sides
            .iter()
            .zip(&edges)
            .map(|(side, edge)| side / edge)
            .collect();
        let strides = strides(&self.sides);
        let box_of = |rank: u32| {
            (0..edges.len()).fold(0, |index, side| {
                index * sides[side] + rank / strides[side] % self.sides[side] / edges[side]
            })
        };
        let box_of = (0..self.sides.iter().product()).map(box_of).collect();
        Some((
            Lattice {
                sides,
                planes: self.planes.clone(),
            },
            box_of,
        ))
    }

    /// A box for each switch, and a box of those for each group, if all are alike and boxes fit.
    fn nest(&self, machine: &Machine) -> Option<Vec<u32>> {
        let size_of = |key: &dyn Fn(SwitchId) -> Option<u32>| {
            let mut sizes = machine
                .nodes
                .chunk_by(|a, b| key(a.switch) == key(b.switch))
                .map(<[_]>::len);
            sizes
                .next()
                .filter(|&first| sizes.all(|size| size == first))
                .map(|size| size as u32)
        };
        let on_a_switch = size_of(&|switch| Some(switch.0))
            .filter(|_| machine.nodes.iter().all(|node| node.ranks == 1))?;
        let (of_switches, switch_of) = self.in_boxes(on_a_switch)?;
        let (_, group_of) =
            of_switches.in_boxes(size_of(&|switch| machine.fabric[switch].group)? / on_a_switch)?;
        let mut order: Vec<_> = (0..switch_of.len()).collect();
        order.sort_by_key(|&rank| (group_of[switch_of[rank] as usize], switch_of[rank]));
        let mut node_of = vec![0; order.len()];
        order
            .into_iter()
            .zip(&machine.nodes)
            .for_each(|(rank, node)| node_of[rank] = node.position);
        Some(node_of)
    }

    /// Of the boxes of `ranks` that tile the sides from `side` on, that which cuts least traffic:
    /// that traffic, and its edges.
    fn best_box(&self, side: usize, ranks: u32) -> Option<(f64, Vec<u32>)> {
        let Some(&length) = self.sides.get(side) else {
            return (ranks == 1).then(Default::default);
        };
        let edges = (1..=ranks.min(length))
            .filter(|&edge| ranks.is_multiple_of(edge) && length.is_multiple_of(edge));
        let with_edge = |edge: u32| {
            let (cut, rest) = self.best_box(side + 1, ranks / edge)?;
            Some((
                cut + self.planes[side] * f64::from(length / edge - 1),
                [vec![edge], rest].concat(),
            ))
        };
        edges
            .filter_map(with_edge)
            .min_by(|a, b| a.0.total_cmp(&b.0))
    }

    /// Cuts the graph of `ranks` across whichever side is cheapest, from either end.
    pub fn bisect(&self, graph: &Graph, ranks: &[u32], goal: Goal) -> Vec<bool> {
        let mut order: Vec<_> = (0..ranks.len()).collect();
        let mut cuts = Vec::new();
        for (&side, stride) in self.sides.iter().zip(strides(&self.sides)) {
            order.sort_by_cached_key(|&nth| (ranks[nth] / stride % side, ranks[nth]));
            for first in [
                &order[..goal.first as usize],
                &order[ranks.len() - goal.first as usize..],
            ] {
                let mut sides = vec![true; ranks.len()];
                first.iter().for_each(|&nth| sides[nth] = false);
                cuts.push((graph.score(&mut sides, goal), sides));
            }
        }
        cuts.into_iter()
            .min_by_key(|(score, _)| *score)
            .unwrap_or_default()
            .1
    }
}
