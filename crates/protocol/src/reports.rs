//! Reports: the centre's period in review, a project's statement, and how fast a wallet empties.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use site::{ProjectName, Su, Time};

/// From `since`, and before `until`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct GetReport {
    pub since: Time,
    pub until: Time,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Report {}

/// One project's period in sums: a month's statement or, with no dates, its final one.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct GetSummary {
    pub project: String,
    pub since: Option<Time>,
    pub until: Option<Time>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Summary {}

/// The reply has one for each project, in order.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct GetBurn {
    pub projects: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Burn {
    pub project: ProjectName,
    /// What it has lately spent in a day.
    pub su_per_day: Su,
    /// When it will be empty at that pace.
    pub runs_dry: Option<Time>,
}
