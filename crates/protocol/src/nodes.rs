//! The nodes' health, their regression tests, and what their agents see.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use site::{Bytes, NodeName, ParseError, Seconds, Time};

use crate::TicketId;

/// From best to worst.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum CheckState {
    Passed,
    /// It hung, or could not run. That neither drains a node nor resumes one.
    Unknown,
    Failed,
}

impl CheckState {
    pub fn name(self) -> &'static str {
        ["passed", "unknown", "failed"][self as usize]
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "NodeCheck")]
pub struct Check {
    /// Several checks may share one, as those of the mounts do.
    pub name: String,
    pub state: CheckState,
    pub detail: String,
    /// It reached its time limit.
    pub hung: bool,
}

impl Check {
    /// Whether an administrator should hear of it.
    pub fn is_fault(&self) -> bool {
        self.hung || self.state == CheckState::Failed
    }
}

/// One round of a node's checks.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Checkup {
    /// When it ended, by the node's clock.
    pub at: Time,
    pub checks: Vec<Check>,
}

impl Checkup {
    pub fn state(&self) -> CheckState {
        let states = self.checks.iter().map(|check| check.state);
        states.max().unwrap_or(CheckState::Unknown)
    }

    pub fn failures(&self) -> impl Iterator<Item = &Check> {
        (self.checks.iter()).filter(|check| check.state == CheckState::Failed)
    }
}

/// Has the centre drain or resume a node as its checks call for.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ReportCheckup {
    pub node: NodeName,
    pub checkup: Checkup,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Ruling {
    /// With its clock held against the centre's.
    pub checkup: Checkup,
    /// What was done, or why nothing was. `None` if nothing was called for.
    pub action: Option<String>,
    pub ticket: Option<TicketId>,
}

/// Stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum BenchTest {
    /// Bytes a second, in one NUMA domain.
    Memory,
    /// Operations a second in double precision, on one socket.
    FloatingPoint,
    /// Bytes a second, from pinned memory.
    HostToGpu,
}

impl BenchTest {
    pub fn name(self) -> &'static str {
        ["memory", "floating point", "host to GPU"][self as usize]
    }

    pub fn show(self, rate: f64) -> String {
        let unit = match self {
            BenchTest::FloatingPoint => "GFlop/s",
            BenchTest::Memory | BenchTest::HostToGpu => "GB/s",
        };
        format!("{:.1} {unit}", rate / 1e9)
    }
}

/// Stored.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct BenchRate {
    pub test: BenchTest,
    /// Such as `domain 0`, `socket 1`, or a GPU's UUID.
    pub device: String,
    /// Of a GPU: the PCI addresses from its root port down to itself.
    pub path: Vec<String>,
    pub rate: f64,
    /// What this device has usually reached, and what those like it reach.
    pub past: Option<f64>,
    pub siblings: Option<f64>,
    pub slow: bool,
}

impl BenchRate {
    /// Its past or its siblings' rate, for a table.
    pub fn norm(&self, norm: Option<f64>) -> String {
        norm.map_or("-".to_owned(), |norm| self.test.show(norm))
    }
}

/// One round of a node's regression tests. Stored.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct BenchRun {
    pub at: Time,
    pub rates: Vec<BenchRate>,
    /// What could not be measured, and why.
    pub unknown: Vec<String>,
    /// What is slow, and the part that is likely at fault.
    pub suspects: Vec<String>,
}

/// Has the centre keep a run, and judge it by that node's past and by the others of its type.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ReportBench {
    pub node: NodeName,
    pub run: BenchRun,
    /// Judge it by no earlier run, as after a change of hardware.
    pub afresh: bool,
}

/// Why a GPU runs below its clocks.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum Throttle {
    /// Its power limit, which a busy GPU reaches by design.
    PowerCap,
    Heat,
    /// The power supply has pulled its brake.
    PowerBrake,
    /// The board has slowed itself, and does not say why.
    Hardware,
}

impl Throttle {
    pub const ALL: [Throttle; 4] = {
        use Throttle::*;
        [PowerCap, Heat, PowerBrake, Hardware]
    };

    pub fn name(self) -> &'static str {
        ["power_cap", "heat", "power_brake", "hardware"][self as usize]
    }

    /// To follow "throttled by".
    pub fn cause(self) -> &'static str {
        ["its power cap", "heat", "the power brake", "its board"][self as usize]
    }

    pub fn is_fault(self) -> bool {
        self != Throttle::PowerCap
    }
}

/// What a driver or a sensor does not tell is null.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct GpuReading {
    /// Its UUID, or else its PCI address. Unlike its index, that is the same inside a job.
    pub id: String,
    pub address: String,
    pub busy_percent: Option<u32>,
    pub memory_used: Option<Bytes>,
    pub power_w: Option<u32>,
    pub clock_mhz: Option<u32>,
    pub max_clock_mhz: Option<u32>,
    pub temperature_c: Option<u32>,
    /// Since its driver was loaded.
    pub ecc_corrected: Option<u64>,
    pub ecc_uncorrected: Option<u64>,
    pub throttles: Option<Vec<Throttle>>,
}

impl GpuReading {
    /// What throttles it and should not.
    pub fn faults(&self) -> impl Iterator<Item = Throttle> {
        let throttles = self.throttles.iter().flatten().copied();
        throttles.filter(|throttle| throttle.is_fault())
    }
}

/// What is kept of a node's samples.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Gauge {
    Cpu,
    Memory,
    Network,
    Fabric,
    Disk,
    GpuBusy,
    GpuTemperature,
    GpuPower,
    GpuClock,
}

impl Gauge {
    pub const ALL: [Gauge; 9] = {
        use Gauge::*;
        [
            Cpu,
            Memory,
            Network,
            Fabric,
            Disk,
            GpuBusy,
            GpuTemperature,
            GpuPower,
            GpuClock,
        ]
    };

    /// Its name in JSON, its title and its unit.
    fn words(self) -> [&'static str; 3] {
        [
            ["cpu", "Cores busy", "%"],
            ["memory", "Memory used", "%"],
            ["network", "Network", "MB/s"],
            ["fabric", "InfiniBand", "MB/s"],
            ["disk", "Disks", "MB/s"],
            ["gpu_busy", "GPUs busy", "%"],
            ["gpu_temperature", "Hottest GPU", "°C"],
            ["gpu_power", "GPU power", "W"],
            ["gpu_clock", "GPU clocks", "MHz"],
        ][self as usize]
    }

    pub fn name(self) -> &'static str {
        self.words()[0]
    }

    pub fn title(self) -> &'static str {
        self.words()[1]
    }

    pub fn unit(self) -> &'static str {
        self.words()[2]
    }
}

/// How far back to look. The further, the coarser.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Window {
    Hour,
    Day,
    Month,
}

impl Window {
    pub const ALL: [Window; 3] = [Window::Hour, Window::Day, Window::Month];

    pub fn name(self) -> &'static str {
        ["hour", "day", "month"][self as usize]
    }
}

/// The one of `all` that has this name.
fn named<T: Copy>(text: &str, all: &[T], name: fn(T) -> &'static str) -> Result<T, ParseError> {
    let found = all.iter().copied().find(|&one| name(one) == text);
    found.ok_or_else(|| {
        let names: Vec<_> = all.iter().copied().map(name).collect();
        let remedy = format!("choose from {}", names.join(", "));
        ParseError::about(text, "is not on offer", remedy)
    })
}

impl std::str::FromStr for Gauge {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Gauge, ParseError> {
        named(text, &Gauge::ALL, Gauge::name)
    }
}

impl std::str::FromStr for Window {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Window, ParseError> {
        named(text, &Window::ALL, Window::name)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum AgentState {
    Live,
    /// It has missed three samples. That says nothing of the node's health.
    Stale,
    /// It has never been heard.
    Absent,
}

impl AgentState {
    pub fn name(self) -> &'static str {
        ["live", "stale", "absent"][self as usize]
    }
}

/// Every node, in the site file's order.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct GetNodeStatus;

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct NodeStatus {
    pub name: NodeName,
    pub agent: AgentState,
    pub heard: Option<Time>,
    /// Null until it is checked, after each start of the centre.
    pub health: Option<CheckState>,
    pub checked: Option<Time>,
    /// The checks that failed or hung.
    pub faults: Vec<String>,
    /// It fails, and stays in service because too many of its type are out.
    pub over_cap: bool,
    /// These are null unless its agent is live.
    pub cpu_percent: Option<f32>,
    pub memory_percent: Option<f32>,
    pub gpu_percent: Option<f32>,
    /// When a GPU of its was last throttled by a fault.
    pub throttled: Option<Time>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct GetNodeSheet {
    pub node: NodeName,
    pub window: Window,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct NodeSheet {
    pub status: NodeStatus,
    pub checks: Vec<Check>,
    pub gpus: Vec<GpuReading>,
    pub curves: Vec<Curve>,
    /// The newest first.
    pub benches: Vec<BenchRun>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Curve {
    pub title: String,
    pub unit: String,
    /// What there was to use.
    pub given: Option<f32>,
    pub points: Vec<(Time, f32)>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct GetHeatMap {
    pub gauge: Gauge,
    pub window: Window,
    /// By default all that have been heard.
    pub nodes: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct HeatMap {
    pub start: Time,
    pub step: Seconds,
    pub rows: Vec<HeatRow>,
}

/// One node or, on a large machine, several neighbours.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct HeatRow {
    pub nodes: Vec<NodeName>,
    pub values: Vec<Option<f32>>,
    /// The columns in which a GPU was throttled by a fault.
    pub throttled: Vec<u32>,
}

/// The latest sample of every node, in Prometheus's text format.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct GetNodeMetrics;
