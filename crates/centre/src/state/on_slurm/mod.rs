//! The centre's side of a real Slurm: its runs and accounts come in, and wallets go out.
//!
//! Nothing here runs a command. The daemon's follower does that, off the state's thread, and
//! brings what it has read whole.

mod adopt;
mod enforce;
mod import;

use std::collections::BTreeMap;
use std::path::PathBuf;

use protocol::Freshness;
use site::{ClusterName, EngineKind, ProjectName, Site, Time};
use slurm::live::Counter;

pub use enforce::Reconciler;

use super::Centre;

/// One of the clusters that spend from the wallets.
#[derive(Clone, Debug)]
pub struct Cluster {
    pub name: ClusterName,
    pub conf: Option<PathBuf>,
    /// The site's own, whose accounts are the ones adopted.
    pub is_first: bool,
}

/// What is known of Slurm and is not worth storing.
#[derive(Default)]
pub struct Following {
    /// Counts the entries that are not charges, so that the follower can tell when there are new ones.
    pub movements: u64,
    /// As last read from each controller.
    pub counters: BTreeMap<(ClusterName, ProjectName), Counter>,
    /// What went wrong in the latest cycle.
    pub faults: Vec<String>,
}

/// None unless the site's engine is Slurm.
pub fn clusters(site: &Site) -> Vec<Cluster> {
    let first = Cluster {
        name: site.name.clone(),
        conf: site.slurm.conf.clone(),
        is_first: true,
    };
    let others = site.slurm.clusters.iter().map(|other| Cluster {
        name: other.name.clone(),
        conf: other.conf.clone().or(first.conf.clone()),
        is_first: false,
    });
    std::iter::once(first.clone())
        .chain(others)
        .filter(|_| site.engine == EngineKind::Slurm)
        .collect()
}

impl Centre {
    pub fn is_on_slurm(&self) -> bool {
        self.site().engine == EngineKind::Slurm
    }

    pub fn following(&mut self) -> &mut Following {
        &mut self.following
    }

    /// How fresh each cluster's part of the ledger is, and what needs attention.
    pub(super) fn freshness(&self, now: Time) -> store::Result<(Vec<Freshness>, Vec<String>)> {
        let (mut all, mut warnings) = (Vec::new(), self.following.faults.clone());
        for Cluster { name, .. } in clusters(self.site()) {
            let cursor = self.store.cursor(&name)?;
            warnings.extend(cursor.unpriced.iter().map(|partition| {
                format!("runs in partition {} of {name} are not charged yet, because the site file has no rate for it", site::text::quoted(partition))
            }));
            all.push(Freshness {
                cluster: name,
                read: cursor.read,
                stale_s: cursor.read.map(|read| now.since(read)),
                complete: cursor.swept.is_some(),
            });
        }
        Ok((all, warnings))
    }
}
