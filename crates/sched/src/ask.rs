//! A request for resources in the submitter's own terms, before defaults are applied.

use std::collections::BTreeSet;
use std::fmt;

use serde::{Deserialize, Serialize};
use site::{Bytes, NodeName, ReservationName, Seconds};

/// What the options of `sbatch` ask for. Whatever was not given is `None` or empty.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Ask {
    pub partitions: Vec<String>,
    /// `Seconds(0)` is Slurm's "no limit", which here means the partition's longest.
    pub time_limit: Option<Seconds>,
    pub nodes: Option<u32>,
    /// The top of `--nodes=MIN-MAX`. A job gets the fewest nodes in the range that hold it.
    pub max_nodes: Option<u32>,
    pub tasks: Option<u32>,
    pub tasks_per_node: Option<u32>,
    pub cores_per_task: Option<u32>,
    pub cores_per_gpu: Option<u32>,
    pub memory: MemoryAsk,
    pub gpus: Option<GpuAsk>,
    pub gpu_model: Option<String>,
    pub exclusive: bool,
    pub constraint: Constraint,
    /// `--nodelist`: the job runs on these, or on as many of them as `nodes` says.
    pub only: BTreeSet<NodeName>,
    pub excluded: BTreeSet<NodeName>,
    pub licences: Vec<(String, u32)>,
    pub reservation: Option<ReservationName>,
    pub nice: i32,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum MemoryAsk {
    /// Each core brings an equal share of its node's memory.
    #[default]
    Share,
    PerNode(Bytes),
    PerCore(Bytes),
    PerGpu(Bytes),
    /// `--mem=0`.
    All,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum GpuAsk {
    Total(u32),
    PerNode(u32),
    PerTask(u32),
}

/// Node features: a node must have all the features of any one alternative. Empty allows every node.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Constraint {
    pub alternatives: Vec<Vec<String>>,
}

impl Constraint {
    pub fn accepts(&self, features: &[String]) -> bool {
        let met = |all: &Vec<String>| all.iter().all(|feature| features.contains(feature));
        self.alternatives.is_empty() || self.alternatives.iter().any(met)
    }
}

impl fmt::Display for Constraint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let alternatives: Vec<_> = self.alternatives.iter().map(|all| all.join("&")).collect();
        f.write_str(&alternatives.join("|"))
    }
}
