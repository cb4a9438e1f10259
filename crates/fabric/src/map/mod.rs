//! Placing a job's ranks on its nodes, so that those that talk most are nearest.

mod anneal;
mod cool;
mod files;
mod fold;
mod lattice;
mod machine;
mod split;
mod unscramble;

use fastrand::Rng;
use serde::Serialize;
use site::ParseError;

pub use self::files::{FILES, Launch};
use self::machine::Machine;
use crate::partition::Graph;
use crate::routing::Router;
use crate::traffic::{Flow, HotLink, Matrix, Model};
use crate::{Fabric, HostId, cores};

/// Two sums that differ by less are the same.
const ROUNDING: f64 = 1.0 + 1e-9;

#[derive(Debug, Serialize)]
pub struct Mapping {
    pub ranks: u32,
    pub nodes: usize,
    pub ranks_per_node: u32,
    /// In the default order, in which each node takes the next ranks.
    pub before: Cost,
    pub after: Cost,
    /// False if no better order was found, and this is the default.
    pub improved: bool,
    /// For each rank, a position in the allocation.
    #[serde(skip)]
    pub node_of: Vec<u32>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Cost {
    /// Each byte times the links that it must cross, the two nodes' own included.
    pub hop_bytes: f64,
    pub hottest_link: Option<HotLink>,
}

impl Cost {
    fn seconds(&self) -> f64 {
        self.hottest_link.as_ref().map_or(0.0, |link| link.seconds)
    }
}

/// Each node keeps its number of ranks. The order is never worse than the default, neither in
/// hop-bytes nor on the hottest link.
pub fn map(
    fabric: &Fabric,
    hosts: &[HostId],
    matrix: &Matrix,
    ranks_per_node: u32,
    model: Model,
) -> Result<Mapping, ParseError> {
    let machine = Machine::new(fabric, hosts, matrix.ranks, ranks_per_node)?;
    let graph = Graph::of(
        matrix.ranks as usize,
        matrix
            .transfers
            .iter()
            .map(|transfer| (transfer.from, transfer.to, transfer.bytes)),
    );
    let flows = |node_of: &[u32]| matrix.flows(&|rank| hosts[node_of[rank as usize] as usize]);
    let router = Router::new(fabric, model.routing, matrix.transfers.len(), model.seed)?;
    let cost = |node_of: &[u32]| {
        let flows = flows(node_of);
        let hop_bytes = |flow: &Flow| flow.bytes * f64::from(machine.hops(flow.from, flow.to));
        Ok::<_, ParseError>(Cost {
            hop_bytes: flows.iter().fold(0.0, |sum, flow| sum + hop_bytes(flow)),
            hottest_link: fabric
                .hottest(&router.route(&flows)?.loads(fabric), 1)
                .pop(),
        })
    };
    let default: Vec<_> = (0..matrix.ranks)
        .map(|rank| rank / ranks_per_node)
        .collect();
    let before = cost(&default)?;
    let is_shorter = |cost: &Cost| cost.hop_bytes * ROUNDING < before.hop_bytes;
    let limit = before.seconds() * ROUNDING;

    let mut positions = vec![None; fabric.hosts.len()];
    (0_u32..)
        .zip(hosts)
        .for_each(|(position, host)| positions[host.0 as usize] = Some(position));
    let ranks_on = |host: HostId| {
        positions[host.0 as usize]
            .map(|position| (matrix.ranks - position * ranks_per_node).min(ranks_per_node))
    };
    let search = |nth: usize| {
        let dice = &mut Rng::with_seed(model.seed.wrapping_add(nth as u64));
        let as_a_grid = (nth == 1)
            .then(|| lattice::place(&graph, &machine, dice))
            .flatten();
        let mut node_of = as_a_grid.unwrap_or_else(|| split::place(&graph, &machine, None, dice));
        let mut found = cost(&node_of)?;
        if is_shorter(&found) && found.seconds() > limit && model.routing.is_fixed() {
            let moved_to = cool::cool(
                fabric,
                &router,
                &flows(&node_of),
                limit,
                &|a, b| ranks_on(a) == ranks_on(b),
                dice,
            )?;
            for node in &mut node_of {
                *node = positions[moved_to[hosts[*node as usize].0 as usize].0 as usize]
                    .unwrap_or(*node);
            }
            found = cost(&node_of)?;
        }
        Ok::<_, ParseError>((found, node_of))
    };
    let found = cores::share(2, 1, |range| range.map(search).collect::<Vec<_>>());
    let found = found.into_iter().flatten().collect::<Result<Vec<_>, _>>()?;
    let better = found
        .into_iter()
        .filter(|(cost, _)| is_shorter(cost) && cost.seconds() <= limit);
    let best = better.min_by(|(a, _), (b, _)| a.hop_bytes.total_cmp(&b.hop_bytes));
    let improved = best.is_some();
    let (after, node_of) = best.unwrap_or((before.clone(), default));
    Ok(Mapping {
        ranks: matrix.ranks,
        nodes: hosts.len(),
        ranks_per_node,
        before,
        after,
        improved,
        node_of,
    })
}
