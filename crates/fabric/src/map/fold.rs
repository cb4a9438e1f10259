//! Folding a grid of ranks into a box of switches that has other sides, as one folds a map.

use super::machine::Machine;
use crate::graph::{coordinates, strides};

/// A factor that a side of the ranks and a side of the box have in common.
struct Crease {
    of_ranks: usize,
    of_box: usize,
    length: u32,
}

fn common_factor(a: u32, b: u32) -> u32 {
    if b == 0 { a } else { common_factor(b, a % b) }
}

/// The largest first. Those are crossed most often, and will be one link a step.
fn creases(mut sides: Vec<u32>, mut room: Vec<u32>) -> Vec<Crease> {
    let largest = || {
        let pairs = (0..sides.len())
            .flat_map(|of_ranks| (0..room.len()).map(move |of_box| (of_ranks, of_box)));
        let creases = pairs.map(|(of_ranks, of_box)| Crease {
            of_ranks,
            of_box,
            length: common_factor(sides[of_ranks], room[of_box]),
        });
        let crease = creases
            .filter(|crease| crease.length > 1)
            .max_by_key(|crease| crease.length)?;
        sides[crease.of_ranks] /= crease.length;
        room[crease.of_box] /= crease.length;
        Some(crease)
    };
    std::iter::from_fn(largest).collect()
}

/// For each rank, a position in the allocation, if that is a full box with a rank on each switch.
pub fn fold(sides: &[u32], machine: &Machine) -> Option<Vec<u32>> {
    let grid = machine.fabric.grid()?;
    let [first, last] = [machine.nodes.first()?, machine.nodes.last()?].map(|node| node.switch);
    let (corner, far) = (
        coordinates(&grid.sides, first.0),
        coordinates(&grid.sides, last.0),
    );
    let room: Vec<u32> = corner
        .iter()
        .zip(far)
        .map(|(near, far)| (far + 1).saturating_sub(*near))
        .collect();
    let ranks: u32 = sides.iter().product();
    if room.iter().product::<u32>() != ranks {
        return None;
    }
    let creases = creases(sides.to_vec(), room);
    let place = |rank: u32| {
        let (mut left, mut steps, mut switch) =
            (coordinates(sides, rank), strides(&grid.sides), first.0);
        for &Crease {
            of_ranks,
            of_box,
            length,
        } in &creases
        {
            // Every other run goes backwards, so that neighbours stay side by side at a crease.
            let (run, along) = (left[of_ranks] / length, left[of_ranks] % length);
            switch += steps[of_box]
                * if run % 2 == 0 {
                    along
                } else {
                    length - 1 - along
                };
            left[of_ranks] = run;
            steps[of_box] *= length;
        }
        let node = machine
            .nodes
            .binary_search_by_key(&switch, |node| node.switch.0)
            .ok()?;
        Some(machine.nodes[node].position)
    };
    (machine.nodes.len() == ranks as usize).then(|| (0..ranks).map(place).collect())?
}
