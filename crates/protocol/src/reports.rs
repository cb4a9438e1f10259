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
    /// What it has spent in a day, on average over the last 30.
    pub su_per_day: Su,
    /// When it will have spent all that it may, at that pace. The present, if it has already.
    pub runs_dry: Option<Time>,
    pub outlook: Outlook,
    /// Its balance at each midnight UTC for up to a year, and now. As on a statement, that counts
    /// grants that have yet to start. For an unlimited wallet, it is what has been used so far.
    pub history: Vec<Level>,
    /// Where its balance is heading, for up to a year. It changes evenly between these.
    pub forecast: Vec<Level>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Level {
    pub at: Time,
    pub su: Su,
}

/// What becomes of a wallet if it keeps its pace.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Outlook {
    Unlimited,
    /// The project has expired or is closed.
    Over,
    /// It has nothing to spend now.
    Empty,
    RunsDry {
        at: Time,
    },
    /// The project or its last grant ends first, with this much left.
    Unspent {
        at: Time,
        su: Su,
    },
    /// It is idle, or has enough for ten years.
    Lasts,
}
