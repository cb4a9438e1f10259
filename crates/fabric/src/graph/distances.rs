//! Shortest paths, counted in links between switches.

use super::{Fabric, SwitchId};
use crate::cores;

/// From every switch to some of them.
#[derive(Debug)]
pub struct Distances {
    /// For each switch that is a target, the links to it from every other.
    rows: Vec<Vec<u8>>,
}

impl Distances {
    pub const UNREACHABLE: u8 = u8::MAX;

    /// Not for large grids, whose distances may not fit and are quicker to work out.
    pub fn to(fabric: &Fabric, targets: &[SwitchId]) -> Distances {
        let batches: Vec<_> = targets.chunks(u64::BITS as usize).collect();
        let found = cores::share(batches.len(), 4, |range| {
            let mut rows = Vec::new();
            for batch in &batches[range] {
                let first = rows.len();
                rows.resize(
                    first + batch.len(),
                    vec![Self::UNREACHABLE; fabric.switches.len()],
                );
                fabric.sweep(batch, &mut |depth, switch, mut sources| {
                    while sources != 0 {
                        rows[first + sources.trailing_zeros() as usize][switch] = depth as u8;
                        sources &= sources - 1;
                    }
                });
            }
            rows
        });
        let mut rows = vec![Vec::new(); fabric.switches.len()];
        for (target, row) in targets.iter().zip(found.into_iter().flatten()) {
            rows[target.index()] = row;
        }
        Distances { rows }
    }

    /// By switch.
    pub fn towards(&self, target: SwitchId) -> &[u8] {
        &self.rows[target.index()]
    }
}

impl Fabric {
    /// Breadth first from up to 64 switches at once, with a bit for each. `reached` is told the
    /// depth, a switch, and which sources have just got there.
    fn sweep(&self, sources: &[SwitchId], reached: &mut dyn FnMut(u32, usize, u64)) {
        let mut seen = vec![0_u64; self.switches.len()];
        let mut arriving = seen.clone();
        let mut frontier: Vec<_> = (0..)
            .zip(sources)
            .map(|(bit, &source)| (source, 1_u64 << bit))
            .collect();
        let mut touched = Vec::new();
        for depth in 0.. {
            for &(switch, bits) in &frontier {
                seen[switch.index()] |= bits;
                reached(depth, switch.index(), bits);
            }
            for (switch, bits) in frontier.drain(..) {
                for hop in self.hops(switch) {
                    let (new, so_far) =
                        (bits & !seen[hop.to.index()], &mut arriving[hop.to.index()]);
                    if new != 0 && *so_far == 0 {
                        touched.push(hop.to);
                    }
                    *so_far |= new;
                }
            }
            if touched.is_empty() {
                break;
            }
            frontier.extend(
                touched
                    .drain(..)
                    .map(|switch| (switch, std::mem::take(&mut arriving[switch.index()]))),
            );
        }
    }

    /// The most links between switches on the shortest path between two nodes that have one. In a
    /// grid, switches with no nodes count too.
    pub fn diameter(&self) -> u32 {
        // A torus looks the same from everywhere, and nothing in a mesh is farther out than a corner.
        let (sources, populations) = match self.grid() {
            Some(_) => (vec![SwitchId(0)], vec![1; self.switches.len()]),
            None => (self.edge_switches(), self.populations()),
        };
        let batches: Vec<_> = sources.chunks(u64::BITS as usize).collect();
        let farthest = cores::share(batches.len(), 4, |range| {
            let mut farthest = 0;
            for batch in &batches[range] {
                self.sweep(batch, &mut |depth, switch, _| {
                    if populations[switch] > 0 {
                        farthest = farthest.max(depth);
                    }
                });
            }
            farthest
        });
        farthest.into_iter().max().unwrap_or(0)
    }
}
