//! What only a rehearsal reads: the things that happen to a machine, and how its users choose.

use crate::{NodeId, PartitionId, Seconds};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Scenario {
    pub failures: Option<Failures>,
    pub maintenance: Vec<Maintenance>,
    /// Jobs of the first partition are content with the second too.
    pub overflow: Vec<(PartitionId, PartitionId)>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Failures {
    /// The mean time between two failures of one node.
    pub every: Seconds,
    pub repair: Seconds,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Maintenance {
    /// From the workload's first submission.
    pub after: Seconds,
    pub lasts: Seconds,
    pub nodes: Vec<NodeId>,
}
