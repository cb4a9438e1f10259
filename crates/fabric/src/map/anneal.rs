//! Exchanging what switches hold, by a short and cool annealing.

use fastrand::Rng;

use super::machine::{Machine, Spot};
use crate::partition::Graph;

/// Each vertex is offered a move in each sweep.
const SWEEPS: u32 = 12;
/// The loss that is accepted at first, as a share of a vertex's mean cost.
const WARMTH: f64 = 0.05;

/// Vertex `n` of `graph` starts at `spots[n]`. Gives the spot of each at the end. Only vertices of
/// the same weight change places.
pub fn anneal(graph: &Graph, spots: &[Spot], machine: &Machine, dice: &mut Rng) -> Vec<u32> {
    let fabric = machine.fabric;
    let mut spot_on = vec![None; fabric.switches.len()];
    (0_u32..).zip(spots).for_each(|(index, spot)| {
        spot.switch
            .into_iter()
            .for_each(|switch| spot_on[switch.index()] = Some(index))
    });
    let start: Vec<_> = (0..graph.len() as u32).collect();
    let (mut spot_of, mut vertex_at) = (start.clone(), start.clone());
    // Of a vertex's edges if it were at `spot`, but for that to the vertex which it changes with.
    let cost = |spot_of: &[u32], vertex: u32, spot: u32, partner: u32| -> i64 {
        let edges = graph.edges(vertex).iter().filter(|edge| edge.to != partner);
        edges
            .map(|edge| {
                i64::from(edge.weight)
                    * machine.distance(
                        &spots[spot as usize],
                        &spots[spot_of[edge.to as usize] as usize],
                    )
            })
            .sum()
    };
    let mean = start
        .iter()
        .map(|&vertex| cost(&start, vertex, vertex, vertex) as f64)
        .sum::<f64>()
        / graph.len() as f64;
    let mut change = 0;
    for left in (0..SWEEPS).rev() {
        let tolerated =
            (WARMTH * mean * f64::from(left.saturating_sub(SWEEPS / 6)) / f64::from(SWEEPS)) as i64;
        for vertex in 0..graph.len() as u32 {
            // Beside one of its partners.
            let there = dice.choice(graph.edges(vertex)).and_then(|edge| {
                let near = spot_of[edge.to as usize];
                let beside = dice.choice(fabric.hops(spots[near as usize].switch?))?;
                spot_on[beside.to.index()].or(Some(near))
            });
            let Some((there, other)) = there.map(|there| (there, vertex_at[there as usize])) else {
                continue;
            };
            let here = spot_of[vertex as usize];
            if other == vertex || graph.weights[other as usize] != graph.weights[vertex as usize] {
                continue;
            }
            let loss = cost(&spot_of, vertex, there, other) - cost(&spot_of, vertex, here, other)
                + cost(&spot_of, other, here, vertex)
                - cost(&spot_of, other, there, vertex);
            if loss <= tolerated {
                change += loss;
                spot_of.swap(vertex as usize, other as usize);
                vertex_at.swap(here as usize, there as usize);
            }
        }
    }
    if change < 0 { spot_of } else { start }
}
