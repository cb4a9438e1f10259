//! Ranks that form a grid, as a stencil's do. Its best cuts are planes, and its best nodes boxes.

use fastrand::Rng;

use super::fold::fold;
use super::machine::Machine;
use super::split;
use crate::graph::strides;
use crate::partition::{Goal, Graph};

pub struct Lattice {
    /// The last changes fastest.
    sides: Vec<u32>,
    /// The traffic between neighbours along each.
    traffic: Vec<f64>,
}

impl Lattice {
    /// From the differences between ranks that talk: most ranks have a partner at each stride.
    pub fn find(graph: &Graph) -> Option<Lattice> {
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
        is_most.then(|| Lattice {
            sides: strides
                .windows(2)
                .rev()
                .map(|pair| pair[1] / pair[0])
                .collect(),
            traffic,
        })
    }

    /// For each rank, a position in the allocation.
    pub fn place(&self, graph: &Graph, machine: &Machine, dice: &mut Rng) -> Vec<u32> {
        let each = machine.nodes[0].ranks;
        let boxed = self
            .best_box(0, each)
            .filter(|_| each > 1 && machine.nodes.iter().all(|node| node.ranks == each));
        let Some((_, edges)) = boxed else {
            return self.cut_or_fold(graph, machine, dice);
        };
        let of_boxes = Lattice {
            sides: self
                .sides
                .iter()
                .zip(&edges)
                .map(|(side, edge)| side / edge)
                .collect(),
            traffic: Vec::new(),
        };
        let strides = strides(&self.sides);
        let box_of = |rank: u32| {
            (0..edges.len()).fold(0, |index, side| {
                index * of_boxes.sides[side] + rank / strides[side] % self.sides[side] / edges[side]
            })
        };
        let box_of: Vec<_> = (0..graph.len() as u32).map(box_of).collect();
        let mut boxes = graph.contract(&box_of, machine.nodes.len());
        boxes.weights.fill(1);
        let node_of = of_boxes.cut_or_fold(&boxes, &machine.with_a_rank_each(), dice);
        box_of
            .iter()
            .map(|&index| node_of[index as usize])
            .collect()
    }

    fn cut_or_fold(&self, graph: &Graph, machine: &Machine, dice: &mut Rng) -> Vec<u32> {
        let cut = split::place(graph, machine, Some(self), dice);
        match fold(&self.sides, machine) {
            Some(folded) if machine.cost(graph, &folded) < machine.cost(graph, &cut) => folded,
            _ => cut,
        }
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
                cut + self.traffic[side] * f64::from(length / edge - 1) / f64::from(length - 1),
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
