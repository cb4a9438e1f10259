//! What is free now, and the map of the nodes.

use askama::Template;
use askama::filters::HtmlSafe;
use protocol::{GetMachine, Machine, NodeRow, NodeState, Vacancy};
use site::Partition;

use super::shown::{Clipped, Shown};
use crate::reply::Outcome;
use crate::visit::Visit;

/// On a larger machine, one cell of the map stands for several nodes.
const MOST_CELLS: usize = 600;

#[derive(Template)]
#[template(path = "free.html")]
struct Free<'a> {
    partitions: Vec<(&'a Partition, &'a Vacancy)>,
    map: Map<'a>,
}

#[derive(Template)]
#[template(path = "map.html")]
pub struct Map<'a> {
    /// The nodes of each type.
    types: Vec<&'a [NodeRow]>,
    nodes_a_cell: usize,
    counts: Vec<(NodeState, usize)>,
}

impl HtmlSafe for Map<'_> {}

fn counts(nodes: &[NodeRow]) -> Vec<(NodeState, usize)> {
    let all = NodeState::ALL.map(|state| {
        (
            state,
            nodes.iter().filter(|node| node.state == state).count(),
        )
    });
    all.into_iter().filter(|&(_, count)| count > 0).collect()
}

/// Such as `3 idle, 1 down`.
fn in_words(nodes: &[NodeRow]) -> String {
    let parts: Vec<_> = counts(nodes)
        .iter()
        .map(|(state, count)| format!("{count} {}", state.name()))
        .collect();
    parts.join(", ")
}

/// A cell shows any node that is out, and otherwise how busy its nodes are.
fn state_of(cell: &[NodeRow]) -> &'static str {
    match counts(cell)[..] {
        [(only, _)] => only,
        [.., (worst, _)] if !worst.is_open() => worst,
        _ => NodeState::Mixed,
    }
    .name()
}

fn title_of(cell: &[NodeRow]) -> String {
    match cell {
        [node] if !node.state.is_open() => format!(
            "{}: {}, {}",
            node.name,
            node.state.name(),
            node.reason.clipped(40)
        ),
        [node] => format!(
            "{}: {} of {} cores in use",
            node.name, node.cores_used, node.cores
        ),
        [first, .., last] => format!("{} to {}: {}", first.name, last.name, in_words(cell)),
        [] => String::new(),
    }
}

impl Map<'_> {
    pub fn of(machine: &Machine) -> Map<'_> {
        Map {
            types: machine
                .nodes
                .chunk_by(|a, b| a.node_type == b.node_type)
                .collect(),
            nodes_a_cell: machine.nodes.len().div_ceil(MOST_CELLS).max(1),
            counts: counts(&machine.nodes),
        }
    }
}

pub fn free(v: &Visit) -> Outcome {
    let machine = v.call(GetMachine)?;
    let settings = |vacancy: &Vacancy| {
        Some(
            v.site
                .partition(v.site.partition_named(vacancy.partition.as_str())?),
        )
    };
    let partitions = machine
        .partitions
        .iter()
        .filter_map(|vacancy| Some((settings(vacancy)?, vacancy)))
        .collect();
    v.page(
        "Free now",
        &Free {
            partitions,
            map: Map::of(&machine),
        },
    )
}
