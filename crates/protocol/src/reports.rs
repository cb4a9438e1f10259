//! Reports: the centre's period in review, a project's statement, and how fast a wallet empties.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use site::{ClusterName, ProjectName, Seconds, Su, Time};

use crate::Profile;

/// The fewest cores of each class of size. The store's sums are kept by these and by [`WAITS`].
pub const SIZES: [u32; 6] = [1, 2, 9, 65, 257, 1025];

/// The shortest wait of each band.
pub const WAITS: [Seconds; 5] = [
    Seconds::ZERO,
    Seconds::MINUTE,
    Seconds::HOUR,
    Seconds(6 * Seconds::HOUR.0),
    Seconds::DAY,
];

/// A type of node is underused if less than this of its cores, and of any GPUs, was allocated.
pub const UNDERUSED_PERCENT: f64 = 50.0;

/// From `since`, and before `until`, each moved back to a whole quarter of an hour.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct GetReport {
    pub since: Time,
    pub until: Time,
}

/// Where and when a report or a statement was made.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Origin {
    pub centre: ClusterName,
    pub timezone: String,
    pub at: Time,
    /// It is the demonstration's, and none of it happened.
    pub simulated: bool,
}

/// Utilisation counts the part of each run that lies in the period. Everything else counts the
/// runs that ended in it, whole.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Report {
    pub origin: Origin,
    pub since: Time,
    pub until: Time,
    /// The part of the period that utilisation is measured over: from the day of the centre's
    /// first run, and up to the present.
    pub measured_since: Time,
    pub measured_until: Time,
    pub machine: Hardware,
    pub node_types: Vec<Hardware>,
    pub waits: Waits,
    pub waits_by_partition: Vec<Waits>,
    pub waits_by_size: Vec<Waits>,
    pub total: Consumption,
    /// These three have the most core-seconds first. A field or an institution may have no name.
    pub projects: Vec<ProjectConsumption>,
    pub fields: Vec<Consumption>,
    pub institutions: Vec<Consumption>,
    /// The helpdesk's tickets that were opened in the period.
    pub tickets: crate::TicketFigures,
    /// Those opened in the period, without their comments.
    pub surveys: Vec<crate::SurveyView>,
    /// The courses that began in it, by level.
    pub training: Vec<crate::Training>,
}

/// One type of node, or all that run jobs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Hardware {
    pub name: String,
    pub nodes: u64,
    pub cores: u64,
    pub gpus: u64,
    pub core_use: Utilisation,
    pub gpu_use: Option<Utilisation>,
    /// Its busiest day, by cores. Part of a day counts only if the period has no whole one.
    pub peak_day: Option<DayOfUse>,
    /// Of its cores, on the whole machine's peak day.
    pub on_machine_peak_day: Option<Utilisation>,
    /// Less than half of its cores, and of any GPUs, was allocated.
    pub underused: bool,
    /// In the site's time zone.
    pub days: Vec<DayOfUse>,
}

/// In core-seconds or GPU-seconds. Capacity includes time that nodes were down or reserved.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Utilisation {
    pub allocated_s: u64,
    pub capacity_s: u64,
    pub percent: f64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct DayOfUse {
    pub since: Time,
    pub core_use: Utilisation,
}

/// From submission to first start.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Waits {
    pub name: String,
    pub jobs: u64,
    pub total_s: Seconds,
    pub mean_s: Seconds,
    /// How many waited under a minute, an hour, six hours and a day, and how many longer. Each job
    /// counts in the first that fits.
    pub bands: [u64; WAITS.len()],
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Consumption {
    pub name: String,
    pub projects: u64,
    pub users: u64,
    pub runs: u64,
    pub core_s: u64,
    pub gpu_s: u64,
    /// What the runs were charged, less refunds whenever made.
    pub su: Su,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ProjectConsumption {
    pub description: String,
    pub field: String,
    pub institution: String,
    pub used: Consumption,
}

/// One project's period in sums: a month's statement or, with no dates, its final one.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct GetSummary {
    pub project: String,
    pub since: Option<Time>,
    pub until: Option<Time>,
}

/// A charge counts when its run ended, and any other entry when it was posted. The amounts from
/// `opening_su` to `paid_by_site_su` are negative if they left the wallet, and add up to `closing_su`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Summary {
    pub origin: Origin,
    pub project: ProjectName,
    pub description: String,
    pub profile: Profile,
    pub unlimited: bool,
    pub since: Option<Time>,
    pub until: Option<Time>,
    pub opening_su: Su,
    pub granted_su: Su,
    pub revoked_su: Su,
    pub transferred_su: Su,
    pub charged_su: Su,
    pub refunded_su: Su,
    pub corrected_su: Su,
    pub expired_su: Su,
    /// For use while the wallet had no limit.
    pub paid_by_site_su: Su,
    pub closing_su: Su,
    /// Charges, less refunds and with corrections.
    pub used: Spending,
    /// Both have the most first. Use that no run accounts for has an empty name.
    pub users: Vec<Spending>,
    pub partitions: Vec<Spending>,
    pub currency: Option<Pricing>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Spending {
    pub name: String,
    pub su: Su,
    /// In hundredths of the site's currency, if it has one. Each is rounded by itself.
    pub price_hundredths: Option<i64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Pricing {
    pub code: String,
    pub millionths_per_su: u64,
}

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
