//! Changes to a request that would make it fit.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use site::{Bytes, PartitionName, Seconds};

use crate::{Demand, Gpus, Layout, MemoryAsk};

/// One option to give differently. It displays as `sbatch` takes it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Change {
    Time(Seconds),
    Nodes(u32),
    Tasks(u32),
    CoresPerTask(u32),
    MemoryPerNode(Bytes),
    MemoryPerCore(Bytes),
    MemoryPerGpu(Bytes),
    GpusPerNode(u32),
    GpusPerTask(u32),
    Partition(PartitionName),
}

/// How much of something is asked for, and the change that asks for another amount of it.
type Amount = (u64, fn(u64) -> Change);

const MIB: u64 = Bytes::MIB.0;

impl Change {
    fn apply(&self, demand: &Demand) -> Demand {
        let mut demand = demand.clone();
        let shape = &mut demand.shape;
        match (self.clone(), shape.layout) {
            (Change::Time(limit), _) => demand.time_limit = limit,
            (Change::Nodes(nodes), layout) => {
                shape.layout = Layout::Spread {
                    nodes,
                    tasks: layout.tasks_per_slot().saturating_mul(nodes),
                }
            }
            (Change::Tasks(tasks), Layout::Spread { nodes, .. }) => {
                shape.layout = Layout::Spread {
                    nodes,
                    tasks: tasks.max(nodes),
                }
            }
            (Change::Tasks(tasks), Layout::Packed { .. }) => {
                shape.layout = Layout::Packed { tasks }
            }
            (Change::CoresPerTask(cores), _) => shape.cores_per_task = cores,
            (Change::MemoryPerNode(bytes), _) => shape.memory = MemoryAsk::PerNode(bytes),
            (Change::MemoryPerCore(bytes), _) => shape.memory = MemoryAsk::PerCore(bytes),
            (Change::MemoryPerGpu(bytes), _) => shape.memory = MemoryAsk::PerGpu(bytes),
            (Change::GpusPerNode(gpus), _) => shape.gpus = Gpus::PerNode(gpus),
            (Change::GpusPerTask(gpus), _) => shape.gpus = Gpus::PerTask(gpus),
            (Change::Partition(name), _) => demand.partitions = vec![name],
        }
        demand
    }
}

/// For each amount that `demand` asks for, the most that `fits` if only that amount is reduced.
pub(crate) fn reductions(demand: &Demand, fits: impl Fn(&Demand) -> bool) -> Vec<Change> {
    let shape = &demand.shape;
    let mut amounts: Vec<Amount> = vec![(demand.time_limit.0.div_ceil(60), |n| {
        Change::Time(Seconds(n * 60))
    })];
    if let Layout::Spread { nodes, .. } = shape.layout {
        amounts.push((nodes.into(), |n| Change::Nodes(n as u32)));
    }
    amounts.push((shape.layout.tasks().into(), |n| Change::Tasks(n as u32)));
    amounts.push((shape.cores_per_task.into(), |n| {
        Change::CoresPerTask(n as u32)
    }));
    match shape.memory {
        MemoryAsk::PerNode(bytes) => amounts.push((bytes.0.div_ceil(MIB), |n| {
            Change::MemoryPerNode(Bytes(n * MIB))
        })),
        MemoryAsk::PerCore(bytes) => amounts.push((bytes.0.div_ceil(MIB), |n| {
            Change::MemoryPerCore(Bytes(n * MIB))
        })),
        MemoryAsk::PerGpu(bytes) => amounts.push((bytes.0.div_ceil(MIB), |n| {
            Change::MemoryPerGpu(Bytes(n * MIB))
        })),
        MemoryAsk::Share | MemoryAsk::All => {}
    }
    amounts.push(match shape.gpus {
        Gpus::PerNode(gpus) => (gpus.into(), |n| Change::GpusPerNode(n as u32)),
        Gpus::PerTask(gpus) => (gpus.into(), |n| Change::GpusPerTask(n as u32)),
    });
    let reduce = |(asked, change): Amount| {
        largest_below(asked, |n| fits(&change(n).apply(demand))).map(change)
    };
    amounts.into_iter().filter_map(reduce).collect()
}

/// The largest number in `1..end` that is `good`, where all below a good one are good.
fn largest_below(end: u64, good: impl Fn(u64) -> bool) -> Option<u64> {
    if end <= 1 || !good(1) {
        return None;
    }
    let (mut low, mut high) = (1, end);
    while high - low > 1 {
        let middle = low + (high - low) / 2;
        if good(middle) {
            low = middle
        } else {
            high = middle
        }
    }
    Some(low)
}

impl fmt::Display for Change {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let size = |bytes: &Bytes| match bytes.0 / MIB {
            mib if mib.is_multiple_of(1024) => format!("{}G", mib / 1024),
            mib => format!("{mib}M"),
        };
        match self {
            Change::Time(Seconds(seconds)) => {
                f.write_str("--time=")?;
                if *seconds >= 86_400 {
                    write!(f, "{}-", seconds / 86_400)?;
                }
                write!(
                    f,
                    "{:02}:{:02}:{:02}",
                    seconds / 3600 % 24,
                    seconds / 60 % 60,
                    seconds % 60
                )
            }
            Change::Nodes(nodes) => write!(f, "--nodes={nodes}"),
            Change::Tasks(tasks) => write!(f, "--ntasks={tasks}"),
            Change::CoresPerTask(cores) => write!(f, "--cpus-per-task={cores}"),
            Change::MemoryPerNode(bytes) => write!(f, "--mem={}", size(bytes)),
            Change::MemoryPerCore(bytes) => write!(f, "--mem-per-cpu={}", size(bytes)),
            Change::MemoryPerGpu(bytes) => write!(f, "--mem-per-gpu={}", size(bytes)),
            Change::GpusPerNode(gpus) => write!(f, "--gpus-per-node={gpus}"),
            Change::GpusPerTask(gpus) => write!(f, "--gpus-per-task={gpus}"),
            Change::Partition(name) => write!(f, "--partition={name}"),
        }
    }
}
