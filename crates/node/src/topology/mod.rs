//! A node's cores, memory, GPUs and network cards, and how far apart they are.

mod gres;
mod hwloc;
pub(crate) mod sysfs;

use serde::Serialize;

pub use self::gres::Gres;
use crate::Ids;

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Topology {
    /// In the order in which hwloc and Slurm number them. Never empty.
    pub cores: Vec<Core>,
    /// The NUMA domains that have cores.
    pub domains: Vec<Domain>,
    /// In the order in which their runtime numbers them, with `CUDA_DEVICE_ORDER=PCI_BUS_ID`.
    pub gpus: Vec<Gpu>,
    /// Those of the fast network.
    pub cards: Vec<Card>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Core {
    /// Counted from 0, whatever the kernel calls it.
    pub socket: u32,
    pub threads: Ids,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Domain {
    pub id: u32,
    pub cpus: Ids,
}

/// Where a device is plugged in.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Slot {
    /// The PCI addresses from its root port down to itself.
    pub path: Vec<String>,
    /// The hardware threads that are nearest.
    pub cpus: Ids,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Gpu {
    pub vendor: Vendor,
    pub model: Option<String>,
    /// As its runtime takes it in a list of visible devices.
    pub uuid: Option<String>,
    /// The number of its device file.
    pub minor: u32,
    pub slot: Slot,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Vendor {
    Nvidia,
    Amd,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Card {
    /// Such as `mlx5_0` or `cxi0`.
    pub name: String,
    pub port: u32,
    pub slot: Slot,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Distance {
    /// As near as any: most often a whole NUMA domain is, and on some machines one cache of it.
    Near,
    SameDomain,
    SameSocket,
    OtherSocket,
}

impl Distance {
    pub const ALL: [Distance; 4] = {
        use Distance::*;
        [Near, SameDomain, SameSocket, OtherSocket]
    };

    pub fn name(self) -> &'static str {
        ["near", "same domain", "same socket", "other socket"][self as usize]
    }
}

impl Vendor {
    /// Of a PCI device with this class and this maker, if it is a GPU.
    pub(crate) fn of(class: u32, maker: u32) -> Option<Vendor> {
        match (class, maker) {
            (0x0300 | 0x0302, 0x10de) => Some(Vendor::Nvidia),
            (0x0300 | 0x0302 | 0x0380 | 0x1200, 0x1002) => Some(Vendor::Amd),
            _ => None,
        }
    }
}

impl Slot {
    pub fn address(&self) -> &str {
        self.path.last().map_or("", String::as_str)
    }

    /// How many bridges, and perhaps the bus itself, it shares with `other`. More is nearer.
    pub fn shared_with(&self, other: &Slot) -> usize {
        fn bus(slot: &Slot) -> Option<&str> {
            Some(slot.path.first()?.rsplit_once(':')?.0)
        }
        let steps = self.path.iter().zip(&other.path);
        steps.take_while(|(a, b)| a == b).count() + usize::from(bus(self) == bus(other))
    }
}

impl Gpu {
    /// What it is tracked by.
    pub fn id(&self) -> &str {
        self.uuid.as_deref().unwrap_or(self.slot.address())
    }

    pub fn is_amd(&self) -> bool {
        self.vendor == Vendor::Amd
    }

    pub fn file(&self) -> String {
        match self.vendor {
            Vendor::Nvidia => format!("/dev/nvidia{}", self.minor),
            Vendor::Amd => format!("/dev/dri/renderD{}", self.minor),
        }
    }
}

impl Card {
    pub fn is_slingshot(&self) -> bool {
        self.name.starts_with("cxi")
    }
}

impl Topology {
    pub fn cpus(&self) -> Ids {
        let cores = self.cores.iter();
        cores.flat_map(|core| core.threads.iter()).collect()
    }

    /// The indexes of the cores that have any of `cpus`.
    pub fn cores_of(&self, cpus: &Ids) -> Ids {
        let cores = (0..).zip(&self.cores);
        (cores.filter_map(|(index, core)| core.threads.meets(cpus).then_some(index))).collect()
    }

    pub fn sockets_of(&self, cpus: &Ids) -> Ids {
        let cores = self.cores.iter().filter(|core| core.threads.meets(cpus));
        cores.map(|core| core.socket).collect()
    }

    pub fn domains_of(&self, cpus: &Ids) -> Ids {
        let domains = self.domains.iter().filter(|domain| domain.cpus.meets(cpus));
        domains.map(|domain| domain.id).collect()
    }

    /// From the nearest of `cpus`.
    pub fn distance(&self, cpus: &Ids, slot: &Slot) -> Distance {
        if cpus.meets(&slot.cpus) {
            return Distance::Near;
        }
        let first = slot.cpus.first().unwrap_or(0);
        let core = self.cores.iter().find(|core| core.threads.contains(first));
        let is_beside = |other: &Core| {
            core.is_some_and(|core| core.socket == other.socket) && other.threads.meets(cpus)
        };
        if (self.domains.iter())
            .any(|domain| domain.cpus.contains(first) && cpus.meets(&domain.cpus))
        {
            Distance::SameDomain
        } else if self.cores.iter().any(is_beside) {
            Distance::SameSocket
        } else {
            Distance::OtherSocket
        }
    }

    /// The position in [`Topology::gpus`] of the one that a scheduler means by `index`. Slurm counts
    /// device files, and the embedded engine PCI addresses.
    pub fn scheduled_gpu(&self, index: u32, is_embedded: bool) -> Option<usize> {
        let mut order: Vec<_> = (0..self.gpus.len()).collect();
        if !is_embedded {
            order.sort_by_key(|&at| self.gpus[at].minor);
        }
        order.get(index as usize).copied()
    }

    /// Puts what a reader has found in order. A device that says nothing of its place is near all.
    fn settled(mut self) -> Topology {
        let all = self.cpus();
        let gpus = self.gpus.iter_mut().map(|gpu| &mut gpu.slot);
        for slot in gpus.chain(self.cards.iter_mut().map(|card| &mut card.slot)) {
            slot.cpus = match slot.cpus.within(&all) {
                near if near.is_empty() => all.clone(),
                near => near,
            };
        }
        self.domains.retain(|domain| domain.cpus.meets(&all));
        // Beside NVIDIA's, one of AMD's is the processor's own graphics.
        if self.gpus.iter().any(|gpu| gpu.vendor == Vendor::Nvidia) {
            self.gpus.retain(|gpu| gpu.vendor == Vendor::Nvidia);
        }
        (self.gpus).sort_by(|a, b| a.slot.address().cmp(b.slot.address()));
        self.cards.sort_by(|a, b| a.name.cmp(&b.name));
        self
    }
}
