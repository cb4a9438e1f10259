//! Max-min fair rates, by progressive filling.
//!
//! All rates rise together until a link is full. Those that cross it stop there, and the others go
//! on. The level at which a link will fill only rises as others stop, so a link's place in the
//! queue is put right when it reaches the front, and no sooner.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use crate::routing::Routes;

/// How flows share a full link.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Fairness {
    /// In proportion to their bytes, so that they would end together.
    #[default]
    ByBytes,
    /// Equally: plain max-min. For flows of one size the two are the same.
    ByFlow,
}

/// The capacity that is still free, and the weight that still rises, on one link.
#[derive(Clone, Copy)]
struct Room {
    free: f64,
    weight: f64,
    /// What `weight` was when it was last summed afresh.
    summed: f64,
    rising: u32,
    /// Where its parts start in the list of all links' parts.
    first: u32,
}

impl Room {
    /// The bits of numbers that are not negative sort as the numbers do.
    fn level(&self) -> u64 {
        (self.free.max(0.0) / self.weight).to_bits()
    }
}

/// The bytes a second of each part of `routes`, given the flows' sizes.
pub fn rates(
    routes: &Routes,
    capacities: &[f64],
    fairness: Fairness,
    size_of: &dyn Fn(u32) -> f64,
) -> Vec<f64> {
    // A small job in a large fabric should not pay for all its links.
    let own = routes.on_own_links(capacities);
    let (routes, capacities) = own
        .as_ref()
        .map_or((routes, capacities), |(routes, capacities)| {
            (routes, capacities)
        });
    let weights: Vec<f64> = (routes.parts.iter())
        .map(|part| match fairness {
            Fairness::ByBytes => part.bytes,
            Fairness::ByFlow => part.bytes / size_of(part.flow),
        })
        .collect();
    let mut rooms: Vec<_> = capacities
        .iter()
        .map(|&free| Room {
            free,
            weight: 0.0,
            summed: 0.0,
            rising: 0,
            first: 0,
        })
        .collect();
    for (part, weight) in weights.iter().enumerate() {
        for link in routes.links(part) {
            rooms[link.index()].weight += weight;
            rooms[link.index()].rising += 1;
        }
    }
    let mut steps = 0;
    for room in &mut rooms {
        steps += room.rising;
        (room.first, room.summed) = (steps, room.weight);
    }
    let mut crossing = vec![0; steps as usize];
    for part in 0..weights.len() {
        for link in routes.links(part) {
            rooms[link.index()].first -= 1;
            crossing[rooms[link.index()].first as usize] = part as u32;
        }
    }

    let used = (0..).zip(&rooms).filter(|(_, room)| room.rising > 0);
    let mut queue: BinaryHeap<_> = used
        .map(|(link, room): (u32, _)| Reverse((room.level(), link)))
        .collect();
    let mut rates = vec![f64::NAN; weights.len()];
    let mut level = 0.0_f64;
    while let Some(Reverse((queued, link))) = queue.pop() {
        let end = rooms
            .get(link as usize + 1)
            .map_or(steps, |next| next.first);
        let room = &mut rooms[link as usize];
        if room.rising == 0 {
            continue;
        }
        let parts = crossing[room.first as usize..end as usize]
            .iter()
            .map(|&part| part as usize);
        // Once large weights have been taken from it, what is left is mostly rounding.
        if room.weight < room.summed * 1e-6 {
            room.summed = parts
                .clone()
                .filter(|&part| rates[part].is_nan())
                .map(|part| weights[part])
                .sum();
            room.weight = room.summed;
        }
        if room.level() > queued {
            queue.push(Reverse((room.level(), link)));
            continue;
        }
        level = level.max(room.free / room.weight);
        for part in parts {
            if !rates[part].is_nan() {
                continue;
            }
            rates[part] = level * weights[part];
            for link in routes.links(part) {
                let room = &mut rooms[link.index()];
                room.free -= rates[part];
                room.weight -= weights[part];
                room.rising -= 1;
            }
        }
    }
    rates
}
