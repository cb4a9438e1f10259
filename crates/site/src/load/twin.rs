//! `[twin]`.

use super::nodes::Hardware;
use super::value::{Table, Value};
use crate::{
    Failures, Maintenance, ParseError, Partition, PartitionId, Scenario, Seconds, hostlist,
};

pub fn read(table: &Table, hardware: &Hardware, partitions: &[Partition]) -> Scenario {
    let entries = |key| table.get(key).and_then(Value::named).unwrap_or_default();
    let partition = |name: &str| {
        let found = partitions
            .iter()
            .position(|partition| partition.name.as_str() == name);
        found
            .map(|index| PartitionId(index as u32))
            .ok_or_else(|| ParseError::about(name, "is not a partition", "name one of this file's"))
    };
    let mut overflow = Vec::new();
    for entry in entries("overflow") {
        let from = entry.read_key(partition);
        overflow.extend(
            entry
                .items()
                .iter()
                .filter_map(|item| from.zip(item.read(partition))),
        );
    }
    let failures = table.table("failures");
    let times = (
        failures.duration("every", Seconds::HOUR),
        failures.duration("repair", Seconds(1)),
    );
    let mut maintenance: Vec<Maintenance> = Vec::new();
    for entry in entries("maintenance") {
        let Some(window) = window(&entry, hardware) else {
            continue;
        };
        let overlaps = |other: &Maintenance| {
            window.after < other.after + other.lasts
                && other.after < window.after + window.lasts
                && other
                    .nodes
                    .iter()
                    .any(|node| window.nodes.binary_search(node).is_ok())
        };
        if maintenance.iter().any(overlaps) {
            entry.error(
                "this window has a node that an earlier one has at the same time",
                "join the two, or move one",
            );
        }
        maintenance.push(window);
    }
    Scenario {
        failures: times
            .0
            .zip(times.1)
            .map(|(every, repair)| Failures { every, repair }),
        maintenance,
        overflow,
    }
}

fn window(entry: &Value, hardware: &Hardware) -> Option<Maintenance> {
    let table = entry.table()?;
    let named = |list: &str| {
        let id =
            |name: String| {
                hardware.ids.get(name.as_str()).copied().ok_or_else(|| {
                    ParseError::about(&name, "is not a node", "name nodes of this file")
                })
            };
        hostlist::expand(list)?
            .into_iter()
            .map(id)
            .collect::<Result<Vec<_>, _>>()
    };
    let mut listed: Vec<_> = table
        .items("nodes")
        .iter()
        .filter_map(|list| list.read(named))
        .flatten()
        .collect();
    listed.sort();
    let (after, lasts) = (
        table.duration("after", Seconds::ZERO),
        table.duration("lasts", Seconds(1)),
    );
    let nodes = hardware
        .compute_nodes()
        .filter(|node| listed.is_empty() || listed.binary_search(node).is_ok());
    Some(Maintenance {
        after: after?,
        lasts: lasts?,
        nodes: nodes.collect(),
    })
}
