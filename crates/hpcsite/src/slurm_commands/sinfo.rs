//! `sinfo`: partitions and nodes.

use std::collections::HashSet;
use std::ffi::OsString;
use std::rc::Rc;

use protocol::{ClusterView, GetCluster};
use serde::Serialize;
use slurm::format::{self, Layout};
use slurm::options::{Options, SINFO};
use slurm::report::nodes::{self, NodeRow, NodeState};
use slurm::syntax;

use super::common::{self, among};
use crate::failure::Outcome;
use crate::output;

pub fn main(args: Vec<OsString>) -> Outcome {
    common::run(&SINFO, args, |options| {
        common::repeat(options, || report(options))
    })
}

fn report(options: &Options) -> Outcome {
    let cluster = Rc::new(common::connect(options)?.call(GetCluster)?);
    let (header, style) = (!options.has("noheader"), common::style(options)?);
    common::name_cluster(options)?;
    if options.has("reservation") {
        let mut layout = Layout::letters(nodes::RESERVATIONS, nodes::RESERVATION_FIELDS)?;
        return output::report(
            options.has("json"),
            &cluster.reservations,
            |out, all| match all[..] {
                [] => writeln!(out, "No reservations in the system"),
                _ => layout.print(all, header, &style, out),
            },
        );
    }
    let mut rows = chosen(options, &cluster)?;
    if options.has("json") {
        return output::json(&rows.iter().map(Entry::from).collect::<Vec<_>>());
    }
    let long = options.has("long");
    let (usual, order) = if options.has("list-reasons") {
        (
            if long {
                nodes::LONG_REASONS
            } else {
                nodes::REASONS
            },
            "E",
        )
    } else if options.has("summarize") {
        (nodes::SUMMARY, "P")
    } else if options.has("Node") {
        (
            if long {
                nodes::LONG_BY_NODE
            } else {
                nodes::BY_NODE
            },
            "N",
        )
    } else {
        (if long { nodes::LONG } else { nodes::SHORT }, "P,-t")
    };
    let mut layout = common::listing(options, nodes::FIELDS, usual)?;
    if !options.has("Node") {
        rows = NodeRow::merge(rows, &layout, &style);
    }
    format::sort(
        &mut rows,
        options.value("sort").unwrap_or(order),
        nodes::FIELDS,
    )?;
    output::print(|out| layout.print(&rows, header, &style, out))
}

fn chosen(options: &Options, cluster: &Rc<ClusterView>) -> Outcome<Vec<NodeRow>> {
    let partitions = options.list("partition", syntax::text)?;
    let unknown = |name: &&String| cluster.partitions.iter().all(|p| p.name.as_str() != *name);
    common::warn(
        options,
        partitions
            .iter()
            .filter(unknown)
            .map(|p| format!("no partition is called {p}")),
    );
    let names: HashSet<_> = options
        .list("nodes", syntax::hosts)?
        .into_iter()
        .flatten()
        .collect();
    let states = options
        .has("states")
        .then_some(options.list("states", NodeState::parse)?.concat());
    let down = options
        .last_of(&["dead", "responding"])
        .map(|given| given.is("dead"));
    let only_out = options.has("list-reasons");
    let wanted = |row: &NodeRow| {
        among(&partitions, row.partition().name.as_str())
            && (names.is_empty() || names.contains(&row.node().name))
            && states
                .as_ref()
                .is_none_or(|states| states.contains(&row.state()))
            && down.is_none_or(|down| down == (row.state() == NodeState::Down))
            && (!only_out || row.node().outage.is_some())
    };
    Ok(NodeRow::each(cluster).filter(wanted).collect())
}

/// One node in one partition.
#[derive(Serialize)]
struct Entry<'a> {
    partition: &'a site::PartitionName,
    state: &'static str,
    #[serde(flatten)]
    node: &'a protocol::NodeView,
}

impl<'a> From<&'a NodeRow> for Entry<'a> {
    fn from(row: &'a NodeRow) -> Self {
        Entry {
            partition: &row.partition().name,
            state: row.state().name(),
            node: row.node(),
        }
    }
}
