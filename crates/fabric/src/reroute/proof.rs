//! That tables lead from every node to every other, and cannot deadlock.
//!
//! A packet that holds a buffer of one link waits for one of the next. If the links can be put in
//! an order that every route follows, no circle of such waits can form (Dally and Seitz).

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use serde::Serialize;
use site::ParseError;

use crate::routing::Tables;
use crate::{Fabric, LinkId};

#[derive(Debug, Serialize)]
pub struct Proof {
    /// Ordered pairs of nodes' ports, each of which has a route.
    pub pairs: u64,
    /// The ways in which routes go from one link to another. They form no circle.
    pub turns: usize,
    /// Of each link between switches, in that order.
    #[serde(skip)]
    pub(super) ranks: Vec<u32>,
}

pub fn prove(fabric: &Fabric, tables: &Tables) -> Result<Proof, ParseError> {
    let turns = turns(fabric, tables)?;
    let ends = fabric.endpoints.len() as u64;
    Ok(Proof {
        pairs: ends * (ends - 1),
        turns: turns.iter().map(Vec::len).sum(),
        ranks: order(fabric, &turns)?,
    })
}

/// For each link, those that some route takes next. Every route is followed to its end.
fn turns(fabric: &Fabric, tables: &Tables) -> Result<Vec<Vec<LinkId>>, ParseError> {
    let sources = fabric.edge_switches();
    let mut turns = vec![Vec::new(); fabric.trunks()];
    // The walk that last passed each switch. Walks are counted through all destinations.
    let (mut passed_by, mut walk) = (vec![0_u64; fabric.switches.len()], 0);
    for (endpoint, end) in fabric.endpoints.iter().enumerate() {
        for lid in end.lids.clone() {
            let earlier = walk;
            for &source in &sources {
                fabric.check_joined(source, end.at.switch)?;
                walk += 1;
                let (mut at, mut came_by) = (source, None::<LinkId>);
                while let Some(link) = tables.step(fabric, at, endpoint, lid)? {
                    if let Some(next) = came_by
                        .map(|came_by| &mut turns[came_by.index()])
                        .filter(|next| !next.contains(&link))
                    {
                        next.push(link);
                    }
                    match std::mem::replace(&mut passed_by[at.index()], walk) {
                        last if last == walk => {
                            tables.follow(fabric, at, endpoint, lid, &mut Vec::new())?
                        }
                        last if last > earlier => break,
                        _ => {}
                    }
                    (at, came_by) = (fabric.ports_of(link)[1].switch, Some(link));
                }
            }
        }
    }
    Ok(turns)
}

/// Of the possible orders, the one nearest to "all links up, then all links down". In a tree that
/// leaves every shortest path open to new routes.
fn order(fabric: &Fabric, turns: &[Vec<LinkId>]) -> Result<Vec<u32>, ParseError> {
    let key = |link: LinkId| {
        // Within a level, up is towards the first switch.
        let [from, to] = fabric
            .ports_of(link)
            .map(|port| (i64::from(fabric[port.switch].level) << 32) - i64::from(port.switch.0));
        Reverse((to < from, (to - from).signum() * from, link))
    };
    let mut waits = vec![0_u32; turns.len()];
    turns
        .iter()
        .flatten()
        .for_each(|next| waits[next.index()] += 1);
    let links = (0..turns.len() as u32).map(LinkId);
    let mut ready: BinaryHeap<_> = links
        .filter(|link| waits[link.index()] == 0)
        .map(key)
        .collect();
    let (mut ranks, mut ranked) = (vec![0; turns.len()], 0);
    while let Some(Reverse((.., link))) = ready.pop() {
        ranked += 1;
        ranks[link.index()] = ranked;
        for &next in &turns[link.index()] {
            waits[next.index()] -= 1;
            ready.extend((waits[next.index()] == 0).then(|| key(next)));
        }
    }
    match ranks.iter().position(|&rank| rank == 0) {
        None => Ok(ranks),
        Some(stuck) => Err(credit_loop(fabric, turns, &ranks, stuck)),
    }
}

/// Every link without a rank follows another such, so going back from one leads into a circle.
fn credit_loop(fabric: &Fabric, turns: &[Vec<LinkId>], ranks: &[u32], stuck: usize) -> ParseError {
    let mut before = vec![stuck; turns.len()];
    for (link, turns) in turns
        .iter()
        .enumerate()
        .filter(|&(link, _)| ranks[link] == 0)
    {
        turns.iter().for_each(|next| before[next.index()] = link);
    }
    let back = |from| std::iter::successors(Some(from), |&link| Some(before[link]));
    let start = back(stuck).nth(turns.len()).unwrap_or(stuck);
    let mut circle: Vec<_> = back(before[start])
        .take_while(|&link| link != start)
        .chain([start])
        .collect();
    circle.reverse();
    let ports: Vec<_> = circle
        .iter()
        .take(12)
        .map(|&link| fabric.port_name(fabric.ports_of(LinkId(link as u32))[0]))
        .collect();
    let more = if circle.len() > ports.len() {
        " and on"
    } else {
        ""
    };
    ParseError::new(
        format!(
            "the tables have a credit loop, through {}{more}",
            ports.join(", ")
        ),
        "start from the tables of ftree, updn or dnup; those that rely on several virtual lanes cannot be loaded from a file",
    )
}
