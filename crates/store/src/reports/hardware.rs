//! Which types of node a run had.

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use site::{NodeId, NodeName, Site, hostlist};

use crate::{Result, RunRecord, Store};

/// A run's cores and GPUs on one type of node. It is stored with the run, so that the run can be
/// taken out of the sums again whatever has become of the site file.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Part(pub String, pub u32, pub u32);

#[derive(Default)]
pub(super) struct Hardware {
    site: Option<Site>,
    nodes: FxHashMap<NodeName, NodeId>,
    /// The cores and GPUs of each partition.
    partitions: Vec<Weights>,
}

/// Cores and GPUs, by position in the site's node types.
type Weights = Vec<(u64, u64)>;

impl Store {
    /// Empty for a run of another cluster, or on nodes and in a partition that the site lacks.
    pub(crate) fn placement(&self, run: &RunRecord) -> Result<Vec<Part>> {
        let hardware = &mut *self.sums.hardware.borrow_mut();
        if hardware.is_none() {
            let site = self.site_text()?.and_then(|text| Site::parse(&text).ok());
            *hardware = Some(site.map(Hardware::of).unwrap_or_default());
        }
        let parts = hardware.as_ref().and_then(|hardware| hardware.place(run));
        Ok(parts.unwrap_or_default())
    }
}

impl Hardware {
    fn of(site: Site) -> Hardware {
        let names = site.nodes.iter().map(|node| node.name.clone());
        let partitions = site.partitions.iter();
        Hardware {
            nodes: names.zip((0..).map(NodeId)).collect(),
            partitions: partitions
                .map(|partition| whole_nodes(&site, partition.nodes.iter().copied()))
                .collect(),
            site: Some(site),
        }
    }

    /// Slurm does not say how much of each node a run had, so it is shared out by their sizes.
    fn place(&self, run: &RunRecord) -> Option<Vec<Part>> {
        let site = self.site.as_ref()?;
        if run.is_on_slurm() && run.cluster != site.name {
            return None;
        }
        let node = |name: &str| self.nodes.get(name).copied();
        let known = if run.detail.shares.is_empty() {
            let names = hostlist::expand(&run.detail.node_list).unwrap_or_default();
            whole_nodes(site, names.iter().filter_map(|name| node(name)))
        } else {
            let shares = run.detail.shares.iter().filter_map(|share| {
                let (cores, gpus) = (share.cores.len() as u32, share.gpus.len() as u32);
                Some((node(share.node.as_str())?, cores, gpus))
            });
            weigh(site, shares)
        };
        let weights = match known.iter().any(|&(cores, _)| cores > 0) {
            true => &known,
            false => &self.partitions[site.partition_named(run.partition.as_str())?.0 as usize],
        };
        let cores = share_out(run.allocation.cores, weights.iter().map(|weight| weight.0));
        let gpus = share_out(run.allocation.gpus, weights.iter().map(|weight| weight.1));
        let parts = site.node_types.iter().zip(cores.zip(gpus));
        let parts = parts.filter(|&(_, part)| part != (0, 0));
        Some(
            parts
                .map(|(kind, (cores, gpus))| Part(kind.name.clone(), cores, gpus))
                .collect(),
        )
    }
}

fn whole_nodes(site: &Site, nodes: impl Iterator<Item = NodeId>) -> Weights {
    weigh(
        site,
        nodes.map(|id| (id, site.type_of(id).cores(), site.type_of(id).gpus())),
    )
}

fn weigh(site: &Site, nodes: impl Iterator<Item = (NodeId, u32, u32)>) -> Weights {
    let mut weights = vec![(0, 0); site.node_types.len()];
    for (id, cores, gpus) in nodes {
        let weight = &mut weights[site.node(id).node_type];
        *weight = (weight.0 + u64::from(cores), weight.1 + u64::from(gpus));
    }
    weights
}

/// Whole parts in proportion to `weights`. They add up to `total`, unless nothing weighs anything.
fn share_out(total: u32, weights: impl Iterator<Item = u64> + Clone) -> impl Iterator<Item = u32> {
    let sum = u128::from(weights.clone().sum::<u64>().max(1));
    weights.scan((0, 0), move |(weighed, given), weight| {
        *weighed += u128::from(weight);
        let due = (u128::from(total) * *weighed / sum) as u32;
        Some(due - std::mem::replace(given, due))
    })
}
