//! A centre whose jobs run on a real Slurm.

use std::collections::BTreeSet;

use ledger::Allocation;
use sched::JobId;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use site::{ClusterName, ProjectName, Seconds, Su, Time, UserName};

use crate::{Exit, State};

/// Reads Slurm and brings its wallets up to date now, rather than at the next cycle.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct SyncSlurm {
    /// Read all history again, to find records that were edited long after they ended.
    pub full: bool,
    /// Say what would change in Slurm if hpcsite managed its wallets, and change nothing there.
    pub dry_run: bool,
    /// Only read the recent runs, and report nothing. This is all that anyone may ask for.
    pub runs_only: bool,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Synced {
    pub runs: Imported,
    /// The `sacctmgr` commands that were run, or would be.
    pub changes: Vec<String>,
    pub faults: Vec<String>,
    /// What did not stop it, but needs an administrator.
    pub warnings: Vec<String>,
}

/// Takes runs into the ledger. A run that is there already changes only if it differs.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ImportRuns {
    pub cluster: ClusterName,
    pub runs: Vec<SlurmRun>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Imported {
    pub new: u64,
    pub changed: u64,
    pub unchanged: u64,
    /// Partitions whose runs were left out because the site file has no rate for them.
    pub unpriced: BTreeSet<String>,
}

impl std::ops::AddAssign for Imported {
    fn add_assign(&mut self, other: Imported) {
        self.new += other.new;
        self.changed += other.changed;
        self.unchanged += other.unchanged;
        self.unpriced.extend(other.unpriced);
    }
}

/// A run as Slurm's accounting has it. Its id and submit time are its key.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct SlurmRun {
    pub job: JobId,
    pub submitted: Time,
    /// As people name the job, such as `12_3`.
    pub label: String,
    pub array: Option<JobId>,
    pub name: String,
    pub user: UserName,
    pub account: ProjectName,
    pub partition: String,
    pub state: State,
    pub exit: Exit,
    pub started: Time,
    pub ended: Option<Time>,
    pub elapsed: Seconds,
    pub time_limit: Option<Seconds>,
    pub allocation: Allocation,
    pub node_list: String,
    pub billing: u64,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Freshness {
    pub cluster: ClusterName,
    /// When its runs were last read, and how long ago that is.
    pub read: Option<Time>,
    pub stale_s: Option<Seconds>,
    /// False until all its history has been read once.
    pub complete: bool,
}

/// One wallet beside one controller's counter. The four parts between them account for the gap.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Reconciliation {
    pub project: ProjectName,
    pub cluster: ClusterName,
    /// What the ledger has charged for runs on that cluster, before refunds.
    pub charged_su: Su,
    /// Slurm counts runs that were free, and time past a limit.
    pub uncharged_su: Su,
    /// Slurm cuts each run's billing to an integer, and its weights may differ from the rates.
    pub weights_su: Su,
    /// Slurm counts running jobs as they go.
    pub running_su: Su,
    /// The rest: history that was purged, a counter that was reset or decays, and its rounding.
    pub unrecorded_su: Su,
    pub counter_su: Su,
    /// What Slurm would still let the project spend, and what the ledger says is left.
    pub slurm_allows_su: Option<Su>,
    pub remaining_su: Option<Su>,
}
