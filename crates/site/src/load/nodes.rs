//! The `[nodes.NAME]` tables.

use std::collections::HashMap;

use super::value::{Table, Value};
use crate::decimal::{prefix_power, quantity};
use crate::names::check_plain;
use crate::{
    Bytes, Cpu, Gpu, Node, NodeId, NodeName, NodeType, ParseError, Role, hostlist, limits,
};

#[derive(Default)]
pub struct Hardware {
    pub types: Vec<NodeType>,
    pub nodes: Vec<Node>,
    pub ids: HashMap<NodeName, NodeId>,
    /// Some names could not be read, so a name that is not here may yet be right.
    pub incomplete: bool,
}

impl Hardware {
    pub fn type_of(&self, id: NodeId) -> &NodeType {
        &self.types[self.nodes[id.0 as usize].node_type]
    }

    pub fn compute_nodes(&self) -> impl Iterator<Item = NodeId> {
        let ids = (0..self.nodes.len() as u32).map(NodeId);
        ids.filter(|&id| self.type_of(id).role == Role::Compute)
    }

    /// Adds the nodes in `list` to the newest type.
    fn add(&mut self, list: &str) -> Result<(), ParseError> {
        let names = hostlist::expand(list)?;
        if names.is_empty() {
            return Err(ParseError::new(
                "no node is named",
                "write it like \"node[01-16]\"",
            ));
        }
        if self.nodes.len() + names.len() > limits::HOSTLIST_NAMES {
            let cause = format!("the site has more than {} nodes", limits::HOSTLIST_NAMES);
            return Err(ParseError::new(cause, "check the ranges"));
        }
        for name in names {
            let name: NodeName = name.parse()?;
            if let Some(&earlier) = self.ids.get(&name) {
                let cause = format!(
                    "{name} is already in [nodes.{}]",
                    self.type_of(earlier).name
                );
                return Err(ParseError::new(cause, "name each node once"));
            }
            self.ids
                .insert(name.clone(), NodeId(self.nodes.len() as u32));
            self.nodes.push(Node {
                name,
                node_type: self.types.len() - 1,
            });
        }
        Ok(())
    }
}

pub fn read(file: &Table) -> Hardware {
    let entries = file.get("nodes").and_then(Value::named);
    let mut hardware = Hardware {
        incomplete: entries.is_none(),
        ..Hardware::default()
    };
    for entry in entries.unwrap_or_default() {
        let Some(table) = entry.table() else {
            hardware.incomplete = true;
            continue;
        };
        hardware.types.push(node_type(&entry, &table));
        hardware.incomplete |= table.get("names").is_none();
        for list in table.items("names") {
            hardware.incomplete |= list.read(|list| hardware.add(list)).is_none();
        }
    }
    let cores: u64 = hardware
        .compute_nodes()
        .map(|id| u64::from(hardware.type_of(id).cores()))
        .sum();
    if let Some(value) = file
        .get("nodes")
        .filter(|_| cores > limits::SITE_CORES.into())
    {
        let cause = format!("the site has more than {} cores", limits::SITE_CORES);
        value.error(cause, "check the ranges and the cores in each socket");
    }
    hardware
}

fn node_type(entry: &Value, table: &Table) -> NodeType {
    let name = entry
        .read_key(|name| plain(name, "node type"))
        .unwrap_or_default();
    let role = match table.choice("role") {
        Some("login") => Role::Login,
        Some("management") => Role::Management,
        _ => Role::Compute,
    };
    for (key, example) in [
        ("cpu", "{ sockets = 2, cores = 20 }"),
        ("memory", "\"192 GiB\""),
    ] {
        if role == Role::Compute && table.lacks(key) {
            let remedy = format!("add {key} = {example}, or role = \"login\" if they run no jobs");
            entry.error(format!("these compute nodes have no \"{key}\""), remedy);
        }
    }
    let listed = table.items("features");
    let mut features: Vec<_> = listed
        .iter()
        .filter_map(|item| item.read(|text| plain(text, "feature")))
        .collect();
    if !features.contains(&name) {
        features.push(name.clone());
    }
    NodeType {
        name,
        role,
        cpu: table.get("cpu").and_then(cpu),
        memory: table
            .get("memory")
            .and_then(|value| value.read(memory))
            .unwrap_or_default(),
        gpu: table.get("gpu").and_then(gpu),
        features,
        fabric_ports: table.count("fabric_ports").unwrap_or(1),
        fittings: super::care::fittings(table),
        physical: super::room::physical(table),
    }
}

fn cpu(value: &Value) -> Option<Cpu> {
    let table = value.table()?;
    let cpu = Cpu {
        model: table
            .get("model")
            .and_then(|model| model.read(|text| Ok(text.to_owned()))),
        sockets: table.count("sockets").unwrap_or(1),
        threads_per_core: table.count("threads").unwrap_or(1),
        clock_hz: table.get("clock").and_then(|clock| clock.read(frequency)),
        flops_per_cycle: table.count("flops_per_cycle"),
        cores_per_socket: table.count("cores")?,
    };
    if cpu.sockets * cpu.cores_per_socket > limits::CORES_PER_NODE {
        let cause = format!("a node has at most {} cores", limits::CORES_PER_NODE);
        value.error(cause, "\"cores\" counts those of one socket");
    }
    Some(cpu)
}

fn gpu(value: &Value) -> Option<Gpu> {
    let table = value.table()?;
    let model = table
        .get("model")
        .and_then(|model| model.read(|text| plain(text, "GPU model")));
    let count = table.count("count");
    let memory = table.get("memory").and_then(|value| value.read(memory));
    let peak_flops = table.get("peak").and_then(|value| value.read(speed));
    Some(Gpu {
        model: model?,
        count: count?,
        memory,
        peak_flops,
    })
}

pub fn plain(text: &str, kind: &str) -> Result<String, ParseError> {
    check_plain(text, kind).map(|()| text.to_owned())
}

fn memory(text: &str) -> Result<Bytes, ParseError> {
    match text.parse()? {
        size if (Bytes::MIB..=limits::MEMORY_PER_NODE).contains(&size) => Ok(size),
        _ => {
            let remedy = format!("give from 1 MiB to {}", limits::MEMORY_PER_NODE);
            Err(ParseError::about(text, "is out of range", remedy))
        }
    }
}

fn frequency(text: &str) -> Result<u64, ParseError> {
    metric(text, &["hz"]).map_err(|fault| fault.error(text, "a frequency", "\"2.4 GHz\""))
}

fn speed(text: &str) -> Result<u64, ParseError> {
    let flops = metric(text, &["flop/s", "flops", "flop"]);
    flops.map_err(|fault| fault.error(text, "a speed", "\"7.8 TFlop/s\""))
}

pub fn metric(text: &str, spellings: &[&str]) -> Result<u64, crate::decimal::Fault> {
    quantity(text, |unit| {
        let prefix = spellings
            .iter()
            .find_map(|spelling| unit.strip_suffix(spelling))?;
        Some(1000u64.pow(prefix_power(prefix)?))
    })
}
