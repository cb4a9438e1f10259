//! The facts of the live run that never change.

use std::path::PathBuf;
use std::rc::Rc;
use std::time::{Duration, Instant};

use super::private;
use crate::cgroup::Cgroup;
use crate::outcome::unix_now;
use crate::slot::Slot;
use crate::wire::Setup;
use crate::{Launch, Node};

pub struct Job {
    pub launch: Launch,
    pub setup: Rc<Setup>,
    pub slot: Slot,
    pub cgroup: Option<Cgroup>,
    /// Its temporary folder, if one could be made.
    pub private: Option<PathBuf>,
    pub started: Instant,
    pub started_at: i64,
}

impl Job {
    pub fn new(launch: Launch, setup: Rc<Setup>, slot: Slot) -> Self {
        Self {
            cgroup: (setup.cgroup.as_ref()).map(|root| Cgroup::of(root.as_path(), launch.run)),
            private: (launch.private.as_ref())
                .and_then(|it| private::make(&launch, it.parent.as_path()).ok()),
            started: Instant::now(),
            started_at: unix_now(),
            launch,
            setup,
            slot,
        }
    }

    /// The host's CPUs for some cores of a node.
    ///
    /// Stand-ins wrap round the host's cores, each from a place of its own, so that the first
    /// cores of many nodes do not all land on one.
    pub fn cpus(&self, node: &Node, cores: &[u32]) -> Vec<usize> {
        let host = &self.setup.core_threads;
        let offset = match self.launch.stand_ins {
            true => node.name.bytes().map(usize::from).sum(),
            false => 0,
        };
        let threads = |&core: &u32| host.get((offset + core as usize).checked_rem(host.len())?);
        distinct(cores.iter().filter_map(threads).flatten().copied())
    }

    pub fn all_cpus(&self) -> Vec<usize> {
        distinct((self.launch.nodes.iter()).flat_map(|node| self.cpus(node, &node.cores)))
    }
}

fn distinct(cpus: impl Iterator<Item = usize>) -> Vec<usize> {
    let mut cpus: Vec<_> = cpus.collect();
    cpus.sort_unstable();
    cpus.dedup();
    cpus
}

/// `seconds` after `start`, where a century stands for anything longer.
pub fn after(start: Instant, seconds: u64) -> Instant {
    start + Duration::from_secs(seconds.min(100 * 365 * 86_400))
}
