//! A site file once it has been checked: defaults are filled in and every name is resolved.

use jiff::tz::TimeZone;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    Bytes, ClusterName, NodeName, PartitionName, Portal, ProjectName, Rate, Seconds, SlurmSettings,
    Su, Template, UserName,
};

/// A centre's hardware and policy.
#[derive(Clone, Debug)]
pub struct Site {
    pub name: ClusterName,
    pub timezone: TimeZone,
    pub engine: EngineKind,
    /// This host plays every node. Without it the embedded engine has one node that runs jobs.
    pub stand_ins: bool,
    /// Administrators besides root and whoever started the centre.
    pub admins: Vec<UserName>,
    /// Staff who may read every project's jobs and money, and refund a job.
    pub support: Vec<UserName>,
    /// Who decides proposals, besides administrators. They also read the reports.
    pub reviewers: Vec<UserName>,
    pub node_types: Vec<NodeType>,
    /// Every node, in the order of the file, which is the order in which jobs fill them.
    pub nodes: Vec<Node>,
    pub partitions: Vec<Partition>,
    pub fabric: crate::FabricSettings,
    pub room: crate::Room,
    pub storage: crate::Storage,
    pub twin: crate::Scenario,
    pub licences: Vec<Licence>,
    pub priority: Priority,
    pub limits: Limits,
    pub scheduling: Scheduling,
    pub charging: Charging,
    pub projects: ProjectPolicy,
    pub portal: Portal,
    pub templates: Vec<Template>,
    pub desk: crate::Desk,
    pub mail: Option<crate::Mail>,
    pub health: crate::Health,
    pub monitoring: Option<crate::Monitoring>,
    pub software: crate::Software,
    pub duty: crate::duty::Duty,
    pub provisioning: crate::provision::Provisioning,
    pub slurm: SlurmSettings,
}

/// A position in [`Site::nodes`]. It does not survive a reload; names do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct NodeId(pub u32);

/// A position in [`Site::partitions`]. It does not survive a reload; names do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct PartitionId(pub u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum EngineKind {
    Embedded,
    Slurm,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Compute,
    Login,
    Management,
}

#[derive(Clone, Debug, PartialEq)]
pub struct NodeType {
    pub name: String,
    pub role: Role,
    /// Always present on a compute node.
    pub cpu: Option<Cpu>,
    /// What jobs may use. Never zero on a compute node.
    pub memory: Bytes,
    pub gpu: Option<Gpu>,
    /// What `--constraint` can ask for: the file's list, and the type's name.
    pub features: Vec<String>,
    pub fabric_ports: u32,
    pub fittings: crate::Fittings,
    pub physical: crate::Physical,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Cpu {
    pub model: Option<String>,
    pub sockets: u32,
    pub cores_per_socket: u32,
    /// Hardware threads of each core. Jobs are given, and charged for, whole cores.
    pub threads_per_core: u32,
    pub clock_hz: Option<u64>,
    pub flops_per_cycle: Option<u32>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Gpu {
    pub model: String,
    pub count: u32,
    pub memory: Option<Bytes>,
    pub peak_flops: Option<u64>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Node {
    pub name: NodeName,
    /// A position in [`Site::node_types`].
    pub node_type: usize,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Partition {
    pub name: PartitionName,
    /// Compute nodes only, ascending, never empty.
    pub nodes: Vec<NodeId>,
    /// True of exactly one partition.
    pub default: bool,
    /// Every partition has one, because a run holds its worst case.
    pub max_time: Seconds,
    pub default_time: Seconds,
    pub whole_nodes: bool,
    pub rate: Rate,
    /// Partitions whose jobs may displace this one's. There are no cycles.
    pub preempted_by: Vec<PartitionId>,
    /// How long a job displaced from here has between TERM and KILL.
    pub grace_time: Seconds,
    /// The projects that may use it; empty means all.
    pub projects: Vec<ProjectName>,
    /// The partition factor of priority, from 0 to 100.
    pub priority: u32,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Licence {
    pub name: String,
    pub count: u32,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Priority {
    pub weights: Weights,
    /// The wait at which the age factor stops growing.
    pub max_age: Seconds,
    /// How long it takes for past use to count half as much towards fair share.
    pub half_life: Seconds,
    pub favour: Favour,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Weights {
    pub fair_share: u32,
    pub age: u32,
    pub size: u32,
    pub partition: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Favour {
    Large,
    Small,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Limits {
    pub project: Limit,
    pub user: Limit,
}

/// Ceilings on what one project or one user has at a time. `None` is no ceiling.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Limit {
    pub cores: Option<u32>,
    pub gpus: Option<u32>,
    pub running_jobs: Option<u32>,
    /// Pending and running together; each task of an array counts.
    pub submitted_jobs: Option<u32>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Scheduling {
    /// How many waiting jobs of each partition get a planned start, which backfill protects.
    pub plan_depth: u32,
    /// The time between TERM and KILL when a job is cancelled or reaches its limit.
    pub kill_wait: Seconds,
    /// How often a `--requeue` job is started again after node failures.
    pub max_requeues: u32,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Charging {
    /// Whether a run ended by a node failure is charged.
    pub node_failure: bool,
    /// Whether a preempted run is charged for the time it used.
    pub preempted: bool,
    /// What `hpcsite run` grants to the first project of a new centre.
    pub starter_grant: Su,
    /// For statements that show money as well as SU.
    pub currency: Option<Currency>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Currency {
    /// Such as `THB`.
    pub code: String,
    /// What one SU costs, in millionths of the currency.
    pub millionths_per_su: u64,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ProjectPolicy {
    /// How long an approved project lasts, unless its reviewer says otherwise.
    pub term: Seconds,
    /// A wallet is low with less than this percentage of its current grants left.
    pub low_percent: u32,
    /// How long before its end a project is warned.
    pub notice: Seconds,
}

impl Site {
    pub fn node(&self, id: NodeId) -> &Node {
        &self.nodes[id.0 as usize]
    }

    pub fn type_of(&self, id: NodeId) -> &NodeType {
        &self.node_types[self.node(id).node_type]
    }

    pub fn node_named(&self, name: &str) -> Option<NodeId> {
        let position = (self.nodes.iter()).position(|node| node.name.as_str() == name);
        position.map(|position| NodeId(position as u32))
    }

    pub fn partition(&self, id: PartitionId) -> &Partition {
        &self.partitions[id.0 as usize]
    }

    pub fn partition_ids(&self) -> impl Iterator<Item = PartitionId> + use<> {
        (0..self.partitions.len() as u32).map(PartitionId)
    }

    pub fn partition_named(&self, name: &str) -> Option<PartitionId> {
        self.partition_ids()
            .find(|&id| self.partition(id).name.as_str() == name)
    }

    pub fn default_partition(&self) -> PartitionId {
        let default = self.partition_ids().find(|&id| self.partition(id).default);
        default.unwrap_or(PartitionId(0))
    }
}

impl NodeType {
    pub fn cores(&self) -> u32 {
        self.cpu
            .as_ref()
            .map_or(0, |cpu| cpu.sockets * cpu.cores_per_socket)
    }

    pub fn gpus(&self) -> u32 {
        self.gpu.as_ref().map_or(0, |gpu| gpu.count)
    }
}
