//! Slurm's topology.conf, for its tree plugin.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fmt;

use site::{Bandwidth, ParseError, hostlist, limits};

use super::Faults;
use crate::graph::{Draft, naturally};
use crate::{Fabric, HostId, LinkKind, Origin, Switch, SwitchId};

/// One line of the file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Line {
    pub name: String,
    /// `Nodes` or `Switches`.
    pub key: &'static str,
    /// A host list.
    pub children: String,
}

impl fmt::Display for Line {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "SwitchName={} {}={}", self.name, self.key, self.children)
    }
}

#[derive(Default)]
struct Record {
    line: usize,
    name: String,
    nodes: Vec<String>,
    switches: Vec<String>,
}

fn record(line: usize, text: &str) -> Result<Record, ParseError> {
    let form = "write each line like SwitchName=s1 Nodes=n[1-4], or SwitchName=top Switches=s[1-2]";
    let text = text.split('=').map(str::trim).collect::<Vec<_>>().join("=");
    let mut record = Record {
        line,
        ..Record::default()
    };
    for word in text.split_whitespace() {
        let (key, value) = word.split_once('=').unwrap_or(("", word));
        let value = value.trim_matches('"');
        match key.to_ascii_lowercase().as_str() {
            "switchname" => value.clone_into(&mut record.name),
            "nodes" => record.nodes = hostlist::expand(value)?,
            "switches" => record.switches = hostlist::expand(value)?,
            "linkspeed" => {}
            _ => {
                return Err(ParseError::about(
                    word,
                    "is not SwitchName, Nodes, Switches or LinkSpeed",
                    form,
                ));
            }
        }
    }
    if record.name.is_empty() || record.nodes.is_empty() && record.switches.is_empty() {
        return Err(ParseError::new(
            "a switch needs a name, and nodes or switches",
            form,
        ));
    }
    Ok(record)
}

fn records(text: &str, faults: &mut Faults) -> Vec<Record> {
    let (mut records, mut joined, mut first, mut names) = (Vec::new(), String::new(), 0, 0);
    for (line, text) in (1..).zip(text.lines().chain([""])) {
        let text = text.split('#').next().unwrap_or_default().trim_end();
        if joined.is_empty() {
            first = line;
        }
        joined += text.trim_end_matches('\\');
        if text.ends_with('\\') || joined.is_empty() {
            continue;
        }
        let record = faults.note(first, record(first, &std::mem::take(&mut joined)));
        names += record
            .as_ref()
            .map_or(0, |record| record.nodes.len() + record.switches.len());
        if names > limits::FABRIC_LINKS {
            faults.add(
                first,
                ParseError::new(
                    format!("there are more than {} links", limits::FABRIC_LINKS),
                    "check the ranges",
                ),
            );
            return Vec::new();
        }
        records.extend(record);
    }
    records
}

pub fn parse(text: &str, title: String) -> Result<Fabric, ParseError> {
    let (mut draft, mut faults) = (Draft::default(), Faults::default());
    let records = records(text, &mut faults);
    let mut ids = HashMap::new();
    for Record { line, name, .. } in &records {
        let id = draft.add_switch(Switch {
            name: name.clone(),
            ..Switch::default()
        });
        if ids.insert(name, id).is_some() {
            faults.add(
                *line,
                ParseError::new(
                    format!("switch {name} is defined twice"),
                    "give each switch one line",
                ),
            );
        }
    }
    let mut hosts: Vec<_> = (records.iter().zip((0..).map(SwitchId)))
        .flat_map(|(record, id)| record.nodes.iter().map(move |node| (node, id)))
        .collect();
    hosts.sort_by_cached_key(|(name, _)| naturally(name));
    for (name, switch) in hosts {
        if draft.hosts.last().is_none_or(|host| host.name != *name) {
            draft.add_host(name.clone(), true);
        }
        let port = draft.next_port(switch);
        draft.attach(port, Bandwidth::EDR);
    }
    for (
        Record {
            line,
            name,
            switches,
            ..
        },
        id,
    ) in records.iter().zip((0..).map(SwitchId))
    {
        for child in switches {
            match ids.get(child) {
                Some(&child) if child != id => {
                    draft.connect(child, id, Bandwidth::EDR, LinkKind::Switch)
                }
                Some(_) => faults.add(
                    *line,
                    ParseError::new(
                        format!("switch {name} is its own child"),
                        "take it out of its list",
                    ),
                ),
                None => faults.add(
                    *line,
                    ParseError::new(
                        format!("switch {name} has the child {child}, which is not defined"),
                        "give each switch one line",
                    ),
                ),
            }
        }
    }
    draft.notes.push(
        "a topology.conf has no counts or speeds of links, so each is taken for one EDR link"
            .into(),
    );
    faults.or(draft)?.examine(title, Origin::TopologyConf)
}

/// Names that Slurm's host lists can hold, each given once.
#[derive(Default)]
struct Names(HashSet<String>);

impl Names {
    fn take(&mut self, wanted: &str) -> String {
        let plain = |c: char| {
            if c.is_ascii_alphanumeric() || c == '-' {
                c
            } else {
                '_'
            }
        };
        let mut name: String = wanted
            .chars()
            .map(plain)
            .take(limits::NAME_LENGTH)
            .collect();
        while !self.0.insert(name.clone()) {
            name.push('_');
        }
        name
    }
}

/// The tree that Slurm should see: the switches of `nodes`, their groups, and a top. Every spine
/// joins the same leaves, and listing each would only slow Slurm's search. Islands get no common
/// top, so that no job spans two. Each node has its name in Slurm, and may not be on the fabric.
pub fn lines(fabric: &Fabric, nodes: &[(&str, Option<HostId>)]) -> Vec<Line> {
    let (mut leaves, mut others) = (BTreeMap::<_, Vec<&str>>::new(), Vec::new());
    for &(name, host) in nodes {
        match host.map(|host| fabric.switch_of(host)) {
            Some(switch) => leaves
                .entry((fabric[switch].island, fabric[switch].group, switch))
                .or_default()
                .push(name),
            None => others.push(name),
        }
    }
    let (mut lines, mut names) = (Vec::new(), Names::default());
    let mut add = |name: &str, key, children: String| {
        lines
            .push_mut(Line {
                name: names.take(name),
                key,
                children,
            })
            .name
            .clone()
    };
    let mut groups: BTreeMap<_, Vec<String>> = BTreeMap::new();
    for ((island, group, switch), nodes) in leaves {
        let leaf = add(&fabric[switch].name, "Nodes", hostlist::fold(nodes));
        groups.entry((island, group)).or_default().push(leaf);
    }
    let has_groups = groups.keys().any(|(island, group)| {
        groups
            .range((*island, None)..(*island, *group))
            .next()
            .is_some()
    });
    let mut islands: BTreeMap<_, Vec<String>> = BTreeMap::new();
    for ((island, group), leaves) in groups {
        let children = islands.entry(island).or_default();
        match group.filter(|_| has_groups) {
            Some(group) => children.push(add(
                &format!("group{group}"),
                "Switches",
                hostlist::fold(leaves),
            )),
            None => children.extend(leaves),
        }
    }
    if !others.is_empty() {
        let leaf = add("off-fabric", "Nodes", hostlist::fold(others));
        islands.entry(0).or_default().push(leaf);
    }
    for (island, children) in islands
        .into_iter()
        .filter(|(_, children)| children.len() > 1)
    {
        let name = if island == 0 {
            "fabric".to_owned()
        } else {
            format!("island{island}")
        };
        add(&name, "Switches", hostlist::fold(children));
    }
    lines
}
