//! Making a graph smaller.

use fastrand::Rng;

use super::{COARSEST, Edge, Graph};

const NONE: u32 = u32::MAX;

impl Graph {
    /// Pairs vertices along their heaviest edges. Gives the smaller graph and what each vertex
    /// became, unless it would hardly be smaller.
    pub(super) fn coarsen(&self, dice: &mut Rng) -> Option<(Graph, Vec<u32>)> {
        let heaviest = (3 * self.weights.iter().sum::<u32>() / (2 * COARSEST as u32)).max(2);
        let mut order: Vec<_> = (0..self.len() as u32).collect();
        // Near neighbours in memory are shuffled among themselves, which is random enough.
        order.chunks_mut(64).for_each(|chunk| dice.shuffle(chunk));
        let mut merged_into = vec![NONE; self.len()];
        let (mut count, mut loner) = (0, None);
        for vertex in order {
            if merged_into[vertex as usize] != NONE {
                continue;
            }
            let room = heaviest.saturating_sub(self.weights[vertex as usize]);
            let is_free = |other: u32| {
                merged_into[other as usize] == NONE && self.weights[other as usize] <= room
            };
            let edges = self.edges(vertex);
            if edges.is_empty() {
                if let Some((pair, _)) = loner.take().filter(|&(_, weight)| weight <= room) {
                    merged_into[vertex as usize] = pair;
                    continue;
                }
                loner = Some((count, self.weights[vertex as usize]));
            }
            if let Some(mate) = edges
                .iter()
                .filter(|edge| is_free(edge.to))
                .max_by_key(|edge| edge.weight)
            {
                merged_into[mate.to as usize] = count;
            }
            merged_into[vertex as usize] = count;
            count += 1;
        }
        (10 * count as usize <= 9 * self.len())
            .then(|| (self.contract(&merged_into, count as usize), merged_into))
    }

    /// The graph of `count` vertices, each made of those that `merged_into` gives it.
    pub fn contract(&self, merged_into: &[u32], count: usize) -> Graph {
        let (mut last_member, mut member_before) = (vec![NONE; count], vec![NONE; self.len()]);
        for (vertex, &into) in (0..).zip(merged_into) {
            member_before[vertex as usize] =
                std::mem::replace(&mut last_member[into as usize], vertex);
        }
        let mut coarse = Graph {
            ends: Vec::with_capacity(count),
            edges: Vec::with_capacity(self.edges.len()),
            weights: Vec::with_capacity(count),
            pulls: Vec::with_capacity(count),
        };
        // One more than where the newest edge to each vertex is.
        let mut listed = vec![0; count];
        for (own, mut member) in (0..).zip(last_member) {
            let (first, mut weight, mut pull) = (coarse.edges.len() as u32, 0, 0);
            while member != NONE {
                for edge in self.edges(member) {
                    let to = merged_into[edge.to as usize];
                    if listed[to as usize] > first {
                        coarse.edges[listed[to as usize] as usize - 1].weight += edge.weight;
                    } else if to != own {
                        coarse.edges.push(Edge {
                            to,
                            weight: edge.weight,
                        });
                        listed[to as usize] = coarse.edges.len() as u32;
                    }
                }
                weight += self.weights[member as usize];
                pull += self.pulls[member as usize];
                member = member_before[member as usize];
            }
            coarse.close(weight, pull);
        }
        coarse
    }
}
