//! What a job needs of each node, and how many of its tasks fit into what is free there.

use std::collections::BTreeSet;
use std::ops::{Add, AddAssign, Sub, SubAssign};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use site::{Bytes, NodeId, NodeName, NodeType, Site};

use crate::{Constraint, MemoryAsk};

/// An amount of one node.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Resources {
    pub cores: u32,
    pub gpus: u32,
    /// In bytes.
    pub memory: u64,
}

/// The sum over a job's nodes, which is what rates and limits apply to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Totals {
    pub nodes: u32,
    pub cores: u32,
    pub gpus: u32,
    pub memory: Bytes,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Shape {
    pub layout: Layout,
    pub cores_per_task: u32,
    pub memory: MemoryAsk,
    pub gpus: Gpus,
    pub gpu_model: Option<String>,
    pub exclusive: bool,
    pub constraint: Constraint,
    /// If not empty, no other node will do.
    pub only: BTreeSet<NodeName>,
    pub excluded: BTreeSet<NodeName>,
}

/// Every count is at least 1, and there are no more nodes than tasks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Layout {
    /// Evenly over exactly this many nodes.
    Spread { nodes: u32, tasks: u32 },
    /// On one node if one has room, else wherever cores are free.
    Packed { tasks: u32 },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Gpus {
    PerNode(u32),
    PerTask(u32),
}

impl Layout {
    pub fn tasks(self) -> u32 {
        match self {
            Layout::Spread { tasks, .. } | Layout::Packed { tasks } => tasks,
        }
    }

    /// A job is placed by collecting *slots* from nodes: one from each node if it is spread, one
    /// for each task if it is packed. This is how many it needs.
    pub(crate) fn slots(self) -> u32 {
        match self {
            Layout::Spread { nodes, .. } => nodes,
            Layout::Packed { tasks } => tasks,
        }
    }

    pub(crate) fn tasks_per_slot(self) -> u32 {
        self.tasks().div_ceil(self.slots())
    }

    /// Deals the tasks out to the first nodes that offer slots, if they offer enough.
    pub(crate) fn deal<T>(
        self,
        offers: impl Iterator<Item = (NodeId, u32)>,
        given: impl Fn(NodeId, u32) -> T,
    ) -> Result<Vec<T>, u32> {
        let mut dealt = Vec::new();
        let mut found = 0;
        for (node, slots) in offers.filter(|&(_, slots)| slots > 0) {
            let tasks = match self {
                Layout::Spread { nodes, tasks } => tasks / nodes + u32::from(found < tasks % nodes),
                Layout::Packed { tasks } => slots.min(tasks - found),
            };
            if dealt.is_empty() {
                dealt.reserve(self.slots().min(16) as usize);
            }
            dealt.push(given(node, tasks));
            found = found.saturating_add(slots);
            if found >= self.slots() {
                return Ok(dealt);
            }
        }
        Err(found)
    }
}

impl Shape {
    /// The fewest cores that it can be given.
    pub(crate) fn cores(&self) -> u64 {
        u64::from(self.layout.tasks()) * u64::from(self.cores_per_task)
    }

    /// Whether it turns any node down for what it is, rather than for what it has free.
    pub(crate) fn is_choosy(&self) -> bool {
        let lists = !self.only.is_empty() || !self.excluded.is_empty();
        lists || self.gpu_model.is_some() || !self.constraint.alternatives.is_empty()
    }

    pub(crate) fn allows(&self, site: &Site, node: NodeId) -> bool {
        let (name, kind) = (&site.node(node).name, site.type_of(node));
        let is_model = |model: &String| {
            kind.gpu
                .as_ref()
                .is_some_and(|gpu| gpu.model.eq_ignore_ascii_case(model))
        };
        self.constraint.accepts(&kind.features)
            && self.gpu_model.as_ref().is_none_or(is_model)
            && (self.only.is_empty() || self.only.contains(name))
            && !self.excluded.contains(name)
    }

    /// What `tasks` tasks use of a node that has `total`.
    pub(crate) fn need(&self, tasks: u32, total: Resources) -> Resources {
        let cores = tasks.saturating_mul(self.cores_per_task);
        let gpus = match self.gpus {
            Gpus::PerNode(gpus) => gpus,
            Gpus::PerTask(gpus) => gpus.saturating_mul(tasks),
        };
        let memory = match self.memory {
            MemoryAsk::Share => {
                (total.memory / u64::from(total.cores.max(1))).saturating_mul(cores.into())
            }
            MemoryAsk::PerNode(bytes) => bytes.0,
            MemoryAsk::PerCore(bytes) => bytes.0.saturating_mul(cores.into()),
            MemoryAsk::PerGpu(bytes) => bytes.0.saturating_mul(gpus.into()),
            MemoryAsk::All => total.memory,
        };
        Resources {
            cores,
            gpus,
            memory,
        }
    }

    /// What its slots (see [`Layout::slots`]) take of a node that has `total`.
    pub(crate) fn gauge(&self, total: Resources) -> Gauge {
        let first = self.need(self.layout.tasks_per_slot(), total);
        let further =
            matches!(self.layout, Layout::Packed { .. }).then(|| first - self.need(0, total));
        Gauge {
            total,
            first,
            further,
        }
    }

    /// Whether every node that offers `other` a slot is sure to offer this shape one too.
    pub(crate) fn slot_within(&self, other: &Shape) -> bool {
        use MemoryAsk::*;
        let memory = match (self.memory, other.memory) {
            (PerNode(a), PerNode(b)) | (PerCore(a), PerCore(b)) | (PerGpu(a), PerGpu(b)) => a <= b,
            (a, b) => a == b,
        };
        let gpus = match (self.gpus, other.gpus) {
            (Gpus::PerNode(a), Gpus::PerNode(b)) | (Gpus::PerTask(a), Gpus::PerTask(b)) => a <= b,
            (ours, _) => ours == Gpus::PerNode(0),
        };
        std::mem::discriminant(&self.layout) == std::mem::discriminant(&other.layout)
            && self.cores_per_task <= other.cores_per_task
            && self.layout.tasks_per_slot() <= other.layout.tasks_per_slot()
            && (memory && gpus && self.exclusive <= other.exclusive)
            && (!self.is_choosy()
                || (&self.gpu_model, &self.constraint) == (&other.gpu_model, &other.constraint)
                    && (&self.only, &self.excluded) == (&other.only, &other.excluded))
    }
}

/// Measures what is free on a node in one shape's slots.
#[derive(Clone, Copy, Default)]
pub(crate) struct Gauge {
    pub total: Resources,
    first: Resources,
    /// `None` if a node gives at most one.
    further: Option<Resources>,
}

impl Gauge {
    #[inline]
    pub fn slots_in(&self, free: Resources) -> u32 {
        if !free.covers(self.first) {
            return 0;
        }
        let Some(each) = self.further else { return 1 };
        let room = free - self.first;
        let by_gpus = room.gpus.checked_div(each.gpus).unwrap_or(u32::MAX);
        let most = (room.cores / each.cores).min(by_gpus);
        // A division of this width is slow, and memory is seldom what runs out.
        match each.memory.saturating_mul(most.into()) <= room.memory {
            true => 1 + most,
            false => 1 + (room.memory / each.memory) as u32,
        }
    }
}

impl Resources {
    pub fn of(kind: &NodeType) -> Resources {
        Resources {
            cores: kind.cores(),
            gpus: kind.gpus(),
            memory: kind.memory.0,
        }
    }

    pub fn covers(self, need: Resources) -> bool {
        self.cores >= need.cores && self.gpus >= need.gpus && self.memory >= need.memory
    }

    pub(crate) fn min(self, other: Resources) -> Resources {
        self.zip(other, u64::min)
    }

    pub(crate) fn max(self, other: Resources) -> Resources {
        self.zip(other, u64::max)
    }

    fn zip(self, other: Resources, f: impl Fn(u64, u64) -> u64) -> Resources {
        Resources {
            cores: f(self.cores.into(), other.cores.into()) as u32,
            gpus: f(self.gpus.into(), other.gpus.into()) as u32,
            memory: f(self.memory, other.memory),
        }
    }
}

impl Add for Resources {
    type Output = Resources;

    fn add(self, other: Resources) -> Resources {
        self.zip(other, u64::saturating_add)
    }
}

impl Sub for Resources {
    type Output = Resources;

    fn sub(self, other: Resources) -> Resources {
        self.zip(other, u64::saturating_sub)
    }
}

impl AddAssign for Resources {
    fn add_assign(&mut self, other: Resources) {
        *self = *self + other;
    }
}

impl SubAssign for Resources {
    fn sub_assign(&mut self, other: Resources) {
        *self = *self - other;
    }
}

impl FromIterator<Resources> for Totals {
    fn from_iter<I: IntoIterator<Item = Resources>>(nodes: I) -> Totals {
        nodes
            .into_iter()
            .fold(Totals::default(), |sum, node| Totals {
                nodes: sum.nodes + 1,
                cores: sum.cores.saturating_add(node.cores),
                gpus: sum.gpus.saturating_add(node.gpus),
                memory: Bytes(sum.memory.0.saturating_add(node.memory)),
            })
    }
}
