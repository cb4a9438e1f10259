//! Production suites, the clusters that run them, the standby host and alarms.

use sched::JobId;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use site::{ClusterName, Time};

/// One run of a suite, from when it is due. Stored.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Cycle {
    pub suite: String,
    pub due: Time,
    pub deadline: Time,
    pub state: CycleState,
    /// The only cluster that may have its job.
    pub cluster: ClusterName,
    pub job: Option<JobId>,
    pub started: Option<Time>,
    pub ended: Option<Time>,
    /// What holds it up, or why it failed.
    pub remark: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CycleState {
    /// Its job may or may not have been submitted.
    Due,
    Queued,
    Running,
    OnTime,
    Late,
    Failed,
    /// It had not started by its deadline.
    Missed,
}

impl CycleState {
    pub fn is_open(self) -> bool {
        matches!(self, Self::Due | Self::Queued | Self::Running)
    }

    pub fn name(self) -> &'static str {
        [
            "due", "queued", "running", "on time", "late", "failed", "missed",
        ][self as usize]
    }
}

/// Upgrading two clusters in turn. Stored.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Upgrade {
    /// The one that did not have the suites when it began.
    pub first: ClusterName,
    pub second: ClusterName,
    pub stage: UpgradeStage,
    /// When this stage began.
    pub since: Time,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum UpgradeStage {
    First,
    /// The suites run on the first, and the second is as it was.
    Proving,
    Second,
}

impl Upgrade {
    /// The cluster that is being worked on, and so cannot have the suites.
    pub fn in_hand(&self) -> Option<&ClusterName> {
        match self.stage {
            UpgradeStage::First => Some(&self.first),
            UpgradeStage::Proving => None,
            UpgradeStage::Second => Some(&self.second),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Alarm {
    /// What it is about. No two have the same.
    pub matter: String,
    pub at: Time,
    pub text: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct GetProduction {
    pub since: Time,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Production {
    pub clusters: Vec<Fitness>,
    pub upgrade: Option<Upgrade>,
    pub suites: Vec<SuiteRecord>,
    pub cycles: Vec<Cycle>,
    pub alarms: Vec<Alarm>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Fitness {
    pub cluster: ClusterName,
    pub has_suites: bool,
    pub fit: bool,
    /// Why it is not.
    pub faults: Vec<String>,
}

/// How the cycles that are over went.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SuiteRecord {
    pub suite: String,
    pub next_due: Option<Time>,
    pub on_time: usize,
    pub late: usize,
    pub failed: usize,
    pub missed: usize,
    /// From 0 to 1.
    pub share_on_time: Option<f64>,
}

/// It is answered with what was done, and what to do next.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Steer {
    Shift { to: ClusterName, force: bool },
    BeginUpgrade,
    AdvanceUpgrade,
    RollBackUpgrade,
}

/// The standby host, as the primary sees it.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct StandbyStatus {
    pub host: String,
    /// It is connected, and has caught up.
    pub following: bool,
    /// For how long it has lacked something.
    pub lag_ms: u64,
    /// Whether changes wait for it now.
    pub lossless: bool,
}
