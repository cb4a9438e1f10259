//! Cutting a weighted graph in two.
//!
//! The graph is shrunk by joining heavy edges, cut while it is small, and the cut is improved at
//! each size on the way back.

mod coarsen;
mod refine;

use fastrand::Rng;

pub use self::refine::Score;

/// A graph this small is cut directly, from several starts.
const COARSEST: usize = 24;
const STARTS: usize = 4;

#[derive(Clone, Copy, Debug)]
pub struct Edge {
    pub to: u32,
    pub weight: u32,
}

/// Undirected: each edge is listed at both its ends. All their weights add up within a `u32`.
#[derive(Clone, Debug, Default)]
pub struct Graph {
    /// Where each vertex's edges end, and the next one's begin.
    ends: Vec<u32>,
    edges: Vec<Edge>,
    pub weights: Vec<u32>,
    /// What each vertex costs more on the second side than on the first.
    pub pulls: Vec<i64>,
}

/// What a cut should be.
#[derive(Clone, Copy)]
pub struct Goal {
    /// The weight of the first side.
    pub first: u32,
    /// How far it may be from that.
    pub slack: u32,
    /// What each unit of a cut edge costs, beside the pulls.
    pub toll: i64,
}

impl Graph {
    /// From edges in either direction and of any sizes, which may repeat. Each vertex weighs 1.
    pub fn of(vertices: usize, edges: impl Iterator<Item = (u32, u32, f64)> + Clone) -> Graph {
        let edges = edges.filter(|&(a, b, size)| a != b && size > 0.0);
        let scale = f64::from(1 << 30) / edges.clone().map(|(.., size)| size).sum::<f64>();
        let mut next = vec![0; vertices];
        for (a, b, _) in edges.clone() {
            next[a as usize] += 1;
            next[b as usize] += 1;
        }
        let mut total = 0;
        next.iter_mut()
            .for_each(|count| (*count, total) = (total, total + *count));
        let mut listed = vec![Edge { to: 0, weight: 0 }; total as usize];
        for (a, b, size) in edges {
            for (from, to) in [(a, b), (b, a)] {
                listed[next[from as usize] as usize] = Edge {
                    to,
                    weight: ((size * scale) as u32).max(1),
                };
                next[from as usize] += 1;
            }
        }
        let repeating = Graph {
            ends: next,
            edges: listed,
            weights: vec![1; vertices],
            pulls: vec![0; vertices],
        };
        repeating.contract(&(0..vertices as u32).collect::<Vec<_>>(), vertices)
    }

    pub fn len(&self) -> usize {
        self.ends.len()
    }

    pub fn edges(&self, vertex: u32) -> &[Edge] {
        let start = vertex
            .checked_sub(1)
            .map_or(0, |before| self.ends[before as usize]);
        &self.edges[start as usize..self.ends[vertex as usize] as usize]
    }

    /// Adds an edge to the vertex that [`Graph::close`] will add next.
    pub fn push(&mut self, edge: Edge) {
        self.edges.push(edge);
    }

    pub fn close(&mut self, weight: u32, pull: i64) {
        self.ends.push(self.edges.len() as u32);
        self.weights.push(weight);
        self.pulls.push(pull);
    }

    /// For each vertex, whether it is on the second side.
    pub fn bisect(&self, goal: Goal, dice: &mut Rng) -> (Vec<bool>, Score) {
        if let Some((coarse, merged_into)) = (self.len() > COARSEST)
            .then(|| self.coarsen(dice))
            .flatten()
        {
            let heaviest = coarse.weights.iter().copied().max().unwrap_or(0);
            let (sides, _) = coarse.bisect(
                Goal {
                    slack: goal.slack.max(heaviest),
                    ..goal
                },
                dice,
            );
            let mut sides: Vec<_> = merged_into
                .iter()
                .map(|&vertex| sides[vertex as usize])
                .collect();
            let score = self.refine(&mut sides, goal);
            return (sides, score);
        }
        // Refining grows the first side from its one vertex, since balance counts before cost.
        let grow = |_| {
            let mut sides = vec![true; self.len()];
            sides[dice.usize(..self.len())] = false;
            let score = self.refine(&mut sides, goal);
            (sides, score)
        };
        let tries = (0..STARTS.min(self.len().div_ceil(2))).map(grow);
        tries.min_by_key(|(_, score)| *score).unwrap_or_default()
    }
}
