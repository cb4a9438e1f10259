//! `[fabric]`.

use super::nodes::Hardware;
use super::portal::path;
use super::value::{Table, Value};
use crate::{FabricSettings, Layout, Placement, Topology};

pub fn read(table: &Table, hardware: &Hardware) -> FabricSettings {
    let topology = table
        .get("topology")
        .and_then(|value| planned(value, hardware));
    let chosen = table.choice("placement");
    let mut placements = Placement::ALL.into_iter();
    let placement = (placements.find(|known| Some(known.name()) == chosen)).unwrap_or_default();
    if let Some(value) = table
        .get("placement")
        .filter(|_| placement != Placement::Any)
    {
        if table.lacks("topology") && table.lacks("file") {
            value.error(
                "jobs cannot be placed on a fabric that is not described",
                "add a topology, such as \"fat-tree:radix=36,levels=2\"",
            );
        }
        if let Some(topology) = &topology
            && placement == Placement::Isolated
            && !matches!(topology.layout, Layout::FatTree(_))
        {
            value.error(
                "only a fat tree can keep jobs apart",
                "choose \"compact\" or \"spread\"",
            );
        }
    }
    FabricSettings {
        topology,
        file: path(table, "file"),
        placement,
    }
}

fn planned(value: &Value, hardware: &Hardware) -> Option<Topology> {
    let topology: Topology = value.read(str::parse)?;
    let nodes = hardware.nodes.iter();
    let needed: u64 =
        (nodes.map(|node| u64::from(hardware.types[node.node_type].fabric_ports))).sum();
    if needed > topology.ports() {
        value.error(
            format!(
                "the nodes have {needed} ports, and this fabric takes {}",
                topology.ports()
            ),
            format!("`hpcsite fabric design --nodes {needed}` gives one that is large enough"),
        );
    }
    Some(topology)
}
