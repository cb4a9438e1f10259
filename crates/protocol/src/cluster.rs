//! The centre and its machine.

use sched::{Outage, Reservation, Resources};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use site::{
    ClusterName, EngineKind, Limits, NodeName, PartitionName, ProjectName, Rate, ReservationName,
    Seconds, Time, UserName, Weights,
};

use crate::Raw;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct GetStatus;

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Status {
    pub name: ClusterName,
    pub version: String,
    pub pid: u32,
    pub started: Time,
    pub engine: EngineKind,
    /// On Slurm, how much of it hpcsite may change.
    pub manage: Option<site::Manage>,
    pub site_file: Raw,
    pub timezone: String,
    /// Where the portal is, if it is served.
    pub portal: Option<String>,
    /// Whom it serves, if it was not started by root.
    pub serves_only: Option<UserName>,
    pub nodes: usize,
    pub nodes_out: usize,
    pub cores: u64,
    pub cores_in_use: u64,
    /// Each task of an array counts.
    pub pending_jobs: u64,
    pub running_jobs: u64,
    pub projects: usize,
    /// How long the latest scheduling pass took, and the longest since the start.
    pub last_pass_us: u64,
    pub longest_pass_us: u64,
    /// How limits are enforced, and what is not.
    pub enforcement: String,
    pub not_enforced: Vec<String>,
    /// On Slurm, how fresh the ledger is for each cluster.
    pub slurm: Vec<crate::Freshness>,
    pub standby: Option<crate::StandbyStatus>,
    /// When the newest scheduled backup was taken.
    pub backed_up: Option<Time>,
    /// What needs an administrator's attention.
    pub warnings: Vec<String>,
}

/// Reads the site file again.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Reload {
    /// Another file than the one that the centre was started with.
    pub site_file: Option<Raw>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Reloaded {
    pub site_file: Raw,
    pub changed: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct GetCluster;

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct ClusterView {
    pub name: ClusterName,
    pub started: Time,
    /// The nodes that run jobs, in the site file's order.
    pub nodes: Vec<NodeView>,
    pub partitions: Vec<PartitionView>,
    pub reservations: Vec<Reservation>,
    pub licences: Vec<LicenceView>,
    pub weights: Weights,
    pub max_age: Seconds,
    pub half_life: Seconds,
    pub favour_small: bool,
    pub limits: Limits,
    pub kill_wait: Seconds,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct NodeView {
    pub name: NodeName,
    pub sockets: u32,
    pub cores_per_socket: u32,
    pub threads_per_core: u32,
    pub total: Resources,
    pub allocated: Resources,
    pub gpu_model: Option<String>,
    pub features: Vec<String>,
    pub outage: Option<Outage>,
    /// The reservation that has it now.
    pub reservation: Option<ReservationName>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct PartitionView {
    pub name: PartitionName,
    /// Positions in [`ClusterView::nodes`].
    pub nodes: Vec<u32>,
    pub default: bool,
    pub max_time: Seconds,
    pub default_time: Seconds,
    pub whole_nodes: bool,
    pub rate: Rate,
    pub preempted_by: Vec<PartitionName>,
    pub grace_time: Seconds,
    pub projects: Vec<ProjectName>,
    pub priority: u32,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct LicenceView {
    pub name: String,
    pub total: u32,
    pub used: u32,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SetNodes {
    pub nodes: Vec<NodeName>,
    pub state: NodeChange,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum NodeChange {
    /// Running jobs finish, and no others start.
    Drain {
        reason: String,
    },
    /// Running jobs end as node failures.
    Down {
        reason: String,
    },
    Resume,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Reserve {
    /// `None` makes one up from the first user or project.
    pub name: Option<ReservationName>,
    pub start: Time,
    pub end: Time,
    pub nodes: NodeChoice,
    pub users: Vec<UserName>,
    pub projects: Vec<ProjectName>,
    pub maintenance: bool,
    pub ignore_jobs: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum NodeChoice {
    Named(Vec<NodeName>),
    /// This many of a partition, or of the default one.
    Count(u32, Option<String>),
    /// All of a partition, or of the site.
    All(Option<String>),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Unreserve {
    pub name: ReservationName,
}
