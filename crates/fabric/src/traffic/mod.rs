//! Who sends how much to whom, and how fast that goes.

mod fair;
mod measured;
mod pattern;
mod simulate;
mod workload;

use site::{ParseError, limits};

pub use self::fair::Fairness;
pub use self::measured::Measured;
pub use self::pattern::Pattern;
pub use self::simulate::{HotLink, JobOutcome, Model, Simulation};
pub use self::workload::{Allocation, Request, Traffic, Workload};
use crate::HostId;

/// The bytes that one rank sends another.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Transfer {
    pub from: u32,
    pub to: u32,
    pub bytes: f64,
}

/// A job's communication graph.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Matrix {
    pub ranks: u32,
    pub transfers: Vec<Transfer>,
}

/// The bytes that one node sends another.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Flow {
    pub from: HostId,
    pub to: HostId,
    pub bytes: f64,
}

#[derive(Clone, Debug)]
pub struct Job {
    pub name: String,
    pub nodes: usize,
    pub flows: Vec<Flow>,
}

impl Matrix {
    /// One for each two nodes that talk, with each rank on the host that `host_of` gives.
    pub fn flows(&self, host_of: &dyn Fn(u32) -> HostId) -> Vec<Flow> {
        let flows = self
            .transfers
            .iter()
            .map(|&Transfer { from, to, bytes }| Flow {
                from: host_of(from),
                to: host_of(to),
                bytes,
            });
        let mut flows: Vec<_> = flows
            .filter(|flow| flow.from != flow.to && flow.bytes > 0.0)
            .collect();
        flows.sort_unstable_by_key(|flow| u64::from(flow.from.0) << 32 | u64::from(flow.to.0));
        flows.dedup_by(|later, first| {
            let is_same = (later.from, later.to) == (first.from, first.to);
            first.bytes += if is_same { later.bytes } else { 0.0 };
            is_same
        });
        flows
    }
}

impl Job {
    /// Each node takes the next `ranks_per_node` ranks, as MPI launchers place them by default.
    pub fn new(name: String, hosts: &[HostId], matrix: &Matrix, ranks_per_node: u32) -> Job {
        let flows = matrix.flows(&|rank| hosts[(rank / ranks_per_node) as usize]);
        Job {
            name,
            nodes: hosts.len(),
            flows,
        }
    }
}

fn check_flows(flows: u64) -> Result<(), ParseError> {
    if flows <= limits::FLOWS as u64 {
        return Ok(());
    }
    let cause = format!(
        "{flows} flows are more than the {} that can be simulated",
        limits::FLOWS
    );
    Err(ParseError::new(
        cause,
        "take fewer nodes, or a sample such as permutation:10",
    ))
}
