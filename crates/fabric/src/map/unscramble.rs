//! Finding a grid whose ranks are not numbered row by row, as those along a space-filling curve
//! are not. It is known by its squares: two steps that close none are in a straight line.

use crate::partition::Graph;

/// A rank has two neighbours along each of at most eight sides.
const MOST_NEIGHBOURS: usize = 16;

fn neighbours(graph: &Graph, rank: u32) -> impl Iterator<Item = u32> {
    graph.edges(rank).iter().map(|edge| edge.to)
}

/// The corner of a square that is across from `corner`, given the two beside it.
fn across(graph: &Graph, corner: u32, [a, b]: [u32; 2]) -> Option<u32> {
    neighbours(graph, a)
        .find(|&other| other != corner && neighbours(graph, b).any(|shared| shared == other))
}

/// From `origin` through `next`, to the edge of the grid or once round it.
fn line(graph: &Graph, origin: u32, next: u32) -> Vec<u32> {
    let straight_on = |&(before, at): &(u32, u32)| {
        let next = neighbours(graph, at)
            .find(|&next| next != before && across(graph, at, [before, next]).is_none())?;
        (next != origin).then_some((at, next))
    };
    let steps = std::iter::successors(Some((origin, next)), straight_on).take(graph.len());
    [origin]
        .into_iter()
        .chain(steps.map(|(_, at)| at))
        .collect()
}

/// Each rank's number if the grid were numbered row by row. `None` unless it is a grid.
pub fn unscramble(graph: &Graph) -> Option<Vec<u32>> {
    let ranks = 0..graph.len() as u32;
    if ranks
        .clone()
        .any(|rank| graph.edges(rank).len() > MOST_NEIGHBOURS)
    {
        return None;
    }
    let origin = ranks.min_by_key(|&rank| graph.edges(rank).len())?;
    // The grid so far, row by row, and for each of its places one that is a step nearer the origin.
    let (mut grid, mut nearer) = (vec![origin], vec![0]);
    for next in neighbours(graph, origin) {
        if grid.contains(&next) {
            continue;
        }
        let (layer, line) = (grid.len(), line(graph, origin, next));
        if layer * line.len() > graph.len() {
            return None;
        }
        for &first in &line[1..] {
            let (start, below) = (grid.len(), grid.len() - layer);
            grid.push(first);
            nearer.push(below);
            for place in 1..layer {
                let before = nearer[place];
                grid.push(across(
                    graph,
                    grid[below + before],
                    [grid[below + place], grid[start + before]],
                )?);
                nearer.push(start + before);
            }
        }
    }
    let mut numbers = vec![None; graph.len()];
    (0..)
        .zip(grid)
        .for_each(|(number, rank)| numbers[rank as usize] = Some(number));
    numbers.into_iter().collect()
}
