//! The `[partitions.NAME]` tables.

use super::nodes::Hardware;
use super::value::{Table, Value};
use crate::text::quoted;
use crate::{
    NodeId, ParseError, Partition, PartitionId, Rate, Role, Seconds, Unit, hostlist, limits,
    suggest,
};

/// A partition as far as it could be read.
struct Draft<'a> {
    entry: Value<'a>,
    table: Table<'a>,
    nodes: Vec<NodeId>,
    preempted_by: Vec<PartitionId>,
}

pub fn read<'a>(file: &Table<'a>, hardware: &Hardware) -> Vec<Partition> {
    let Some(value) = file.get("partitions") else {
        return Vec::new();
    };
    let Some(entries) = value.named() else {
        return Vec::new();
    };
    if !(1..=limits::PARTITIONS).contains(&entries.len()) {
        let remedy = format!(
            "give from 1 to {} [partitions.NAME] tables",
            limits::PARTITIONS
        );
        value.error(format!("the site has {} partitions", entries.len()), remedy);
        return Vec::new();
    }
    let draft = |entry: Value<'a>| {
        let table = entry.table().unwrap_or_default();
        Draft {
            nodes: members(&table, hardware),
            preempted_by: Vec::new(),
            entry,
            table,
        }
    };
    let mut drafts: Vec<_> = entries.into_iter().map(draft).collect();
    link_preemption(&mut drafts);
    warn_of_unused_nodes(value, &drafts, hardware);
    let default = default(&drafts);
    let drafts = drafts.into_iter().enumerate();
    drafts
        .filter_map(|(index, draft)| draft.finish(index == default, hardware))
        .collect()
}

impl Draft<'_> {
    fn finish(self, default: bool, hardware: &Hardware) -> Option<Partition> {
        let Self {
            entry,
            table,
            nodes,
            preempted_by,
        } = self;
        let name = entry.read_key(str::parse);
        let max_time = table.duration("max_time", Seconds(1));
        let default_time = table.duration("default_time", Seconds(1));
        if let Some(value) = table.get("default_time")
            && let Some(max_time) = max_time.filter(|&max| default_time > Some(max))
        {
            value.error(
                "default_time is longer than max_time",
                format!("give at most {max_time}"),
            );
        }
        let rate = table.parse::<Rate>("rate");
        if let (Some(value), Some(rate)) = (table.get("rate"), &rate)
            && rate.terms.iter().any(|term| term.unit == Unit::Gpu)
            && !nodes.is_empty()
            && nodes.iter().all(|&id| hardware.type_of(id).gpu.is_none())
        {
            value.warn(
                "this prices GPUs, and the partition has none",
                "price cores or nodes",
            );
        }
        if let Some(value) = table
            .get("grace_time")
            .filter(|_| table.lacks("preempted_by"))
        {
            value.warn(
                "grace_time has no effect, as nothing preempts here",
                "add preempted_by",
            );
        }
        let usual_priority = if preempted_by.is_empty() { 100 } else { 0 };
        Some(Partition {
            nodes,
            default,
            whole_nodes: table.flag("whole_nodes").unwrap_or(false),
            preempted_by,
            grace_time: table
                .duration("grace_time", Seconds::ZERO)
                .unwrap_or(Seconds(30)),
            projects: table.parse_each("projects"),
            priority: table.count("priority").unwrap_or(usual_priority),
            name: name?,
            max_time: max_time?,
            default_time: default_time.or(max_time)?,
            rate: rate?,
        })
    }
}

fn members(table: &Table, hardware: &Hardware) -> Vec<NodeId> {
    let lists = table.items("nodes");
    if let Some(value) = table.get("nodes").filter(|_| lists.is_empty()) {
        value.check::<()>(Err(no_nodes()));
    }
    let mut nodes = Vec::new();
    for list in lists {
        nodes.extend(
            list.read(|list| resolve(list, hardware))
                .unwrap_or_default(),
        );
    }
    nodes.sort_unstable();
    nodes.dedup();
    nodes
}

fn no_nodes() -> ParseError {
    ParseError::new(
        "the partition has no nodes",
        "write it like \"node[01-16]\"",
    )
}

fn resolve(list: &str, hardware: &Hardware) -> Result<Vec<NodeId>, ParseError> {
    let names = hostlist::expand(list)?;
    if names.is_empty() {
        return Err(no_nodes());
    }
    let id = |name: &String| hardware.ids.get(name.as_str()).copied();
    let unknown: Vec<_> = names.iter().filter(|name| id(name).is_none()).collect();
    if let Some(first) = unknown.first().filter(|_| !hardware.incomplete) {
        let known = hardware.nodes.iter().map(|node| node.name.as_str());
        let remedy = match suggest::nearest(first, known) {
            Some(near) => format!("add it under [nodes], or check the name; {near} exists"),
            None => "add it under [nodes]; a partition lists host names, not types".into(),
        };
        return Err(ParseError::about(
            &hostlist::fold(unknown),
            "is not among the nodes",
            remedy,
        ));
    }
    let runs_no_jobs = |id: NodeId| hardware.type_of(id).role != Role::Compute;
    if let Some(name) = names.iter().find(|name| id(name).is_some_and(runs_no_jobs)) {
        let remedy = "leave it out, or give it role = \"compute\"";
        return Err(ParseError::about(name, "is not a compute node", remedy));
    }
    Ok(names.iter().filter_map(id).collect())
}

/// Resolves `preempted_by` one name at a time, so that a cycle is reported where it closes.
fn link_preemption(drafts: &mut [Draft]) {
    for victim in 0..drafts.len() {
        for item in drafts[victim].table.items("preempted_by") {
            let Some(winner) = item.read(|name| find(drafts, name)) else {
                continue;
            };
            let (winner_name, victim_name) = (drafts[winner].entry.key, drafts[victim].entry.key);
            let (ours, theirs) = (&drafts[victim].nodes, &drafts[winner].nodes);
            if gives_way_to(drafts, winner, victim) {
                let cause = format!("{} would end up preempting itself", quoted(victim_name));
                item.error(cause, "let preemption run one way only");
                continue;
            }
            let apart = ours.iter().all(|node| theirs.binary_search(node).is_err());
            if apart && !ours.is_empty() && !theirs.is_empty() {
                let cause = format!("{winner_name} shares no node with {victim_name}");
                item.warn(
                    cause,
                    "its jobs never displace these; name a partition that overlaps",
                );
            }
            let winner = PartitionId(winner as u32);
            if !drafts[victim].preempted_by.contains(&winner) {
                drafts[victim].preempted_by.push(winner);
            }
        }
    }
}

fn find(drafts: &[Draft], name: &str) -> Result<usize, ParseError> {
    let names = || drafts.iter().map(|draft| draft.entry.key);
    names().position(|known| known == name).ok_or_else(|| {
        let remedy = match suggest::nearest(name, names()) {
            Some(meant) => format!("did you mean {}?", quoted(meant)),
            None => "name one of the [partitions.NAME] tables".into(),
        };
        ParseError::about(name, "is not a partition", remedy)
    })
}

/// Whether `from` is `to`, or a chain of `preempted_by` leads there.
fn gives_way_to(drafts: &[Draft], from: usize, to: usize) -> bool {
    let mut seen = vec![false; drafts.len()];
    let mut ahead = vec![from];
    while let Some(index) = ahead.pop() {
        if !std::mem::replace(&mut seen[index], true) {
            ahead.extend(drafts[index].preempted_by.iter().map(|id| id.0 as usize));
        }
    }
    seen[to]
}

/// The partition that says it is the default, or else the first that does not deny it.
fn default(drafts: &[Draft]) -> usize {
    let flags: Vec<_> = drafts
        .iter()
        .map(|draft| draft.table.flag("default"))
        .collect();
    let mut claimed = (0..drafts.len()).filter(|&index| flags[index] == Some(true));
    let Some(first) = claimed.next() else {
        return flags.iter().position(Option::is_none).unwrap_or_else(|| {
            drafts[0]
                .entry
                .error("no partition is the default", "set default = true on one");
            0
        });
    };
    for value in claimed.filter_map(|index| drafts[index].table.get("default")) {
        let cause = format!("{} is already the default", quoted(drafts[first].entry.key));
        value.error(cause, "keep default = true on one partition");
    }
    first
}

fn warn_of_unused_nodes(partitions: &Value, drafts: &[Draft], hardware: &Hardware) {
    if drafts.iter().any(|draft| draft.nodes.is_empty()) {
        return;
    }
    let mut used = vec![false; hardware.nodes.len()];
    for node in drafts.iter().flat_map(|draft| &draft.nodes) {
        used[node.0 as usize] = true;
    }
    let unused = hardware
        .compute_nodes()
        .map(|id| id.0 as usize)
        .filter(|&index| !used[index]);
    let unused = hostlist::fold(unused.map(|index| &hardware.nodes[index].name));
    if !unused.is_empty() {
        let cause = format!("no partition has {}", quoted(&unused));
        partitions.warn(cause, "add them to one, or they will run no jobs");
    }
}
