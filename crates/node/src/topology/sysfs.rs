//! The topology as the kernel tells it. Each task's prolog reads this, so it opens few files.

use super::{Card, Core, Domain, Gpu, Slot, Topology, Vendor};
use crate::root::field;
use crate::{Ids, Root};

pub(crate) const PCI: &str = "sys/bus/pci/devices";
const CPUS: &str = "sys/devices/system/cpu";

/// One port of an InfiniBand or RoCE card.
pub(crate) struct Port {
    pub card: String,
    pub number: u32,
    pub is_infiniband: bool,
    pub is_active: bool,
}

impl Port {
    pub fn all(root: &Root) -> Vec<Port> {
        let mut ports = Vec::new();
        for card in root.list("sys/class/infiniband") {
            let folder = format!("sys/class/infiniband/{card}/ports");
            for number in root.numbered(&folder, "") {
                let read = |name| root.text(&format!("{folder}/{number}/{name}"));
                // Amazon's EFA has neither, and is found by its own library.
                let layer = read("link_layer").unwrap_or_default();
                if !["InfiniBand", "Ethernet"].contains(&&*layer) {
                    continue;
                }
                ports.push(Port {
                    card: card.clone(),
                    number,
                    is_infiniband: layer == "InfiniBand",
                    is_active: read("state").is_some_and(|state| state.ends_with("ACTIVE")),
                });
            }
        }
        // Beside InfiniBand, a port that speaks Ethernet is on the service network.
        if ports.iter().any(|port| port.is_infiniband) {
            ports.retain(|port| port.is_infiniband);
        }
        ports
    }

    pub fn file(&self, name: &str) -> String {
        let Port { card, number, .. } = self;
        format!("sys/class/infiniband/{card}/ports/{number}/{name}")
    }

    pub fn name(&self) -> String {
        format!("{}:{}", self.card, self.number)
    }
}

impl Topology {
    /// `None` if there is no sysfs. A GPU counts once its driver has it, and a card while its link
    /// is up.
    pub fn from_sysfs(root: &Root) -> Option<Topology> {
        let domain = |id| {
            let cpus = root.value(&format!("sys/devices/system/node/node{id}/cpulist"))?;
            Some(Domain { id, cpus })
        };
        let domains = root.numbered("sys/devices/system/node", "node").into_iter();
        let domains: Vec<_> = domains.filter_map(domain).collect();
        let topology = Topology {
            cores: cores(root, &domains).filter(|cores| !cores.is_empty())?,
            domains,
            gpus: gpus(root),
            cards: cards(root),
        };
        Some(topology.settled())
    }
}

fn cores(root: &Root, domains: &[Domain]) -> Option<Vec<Core>> {
    let online: Ids = root.value(&format!("{CPUS}/online"))?;
    let group = |cpu, name| {
        let listed = root.value::<Ids>(&format!("{CPUS}/cpu{cpu}/topology/{name}"));
        listed.filter(|group| group.contains(cpu))
    };
    let (mut cores, mut sockets) = (Vec::<Core>::new(), Vec::<Ids>::new());
    let mut seen = rustc_hash::FxHashSet::default();
    for cpu in online.iter() {
        if seen.contains(&cpu) {
            continue;
        }
        let known = sockets.iter().position(|socket| socket.contains(cpu));
        let socket = known.unwrap_or_else(|| {
            sockets.push(group(cpu, "core_siblings_list").unwrap_or_else(|| online.clone()));
            sockets.len() - 1
        });
        let threads = group(cpu, "thread_siblings_list").unwrap_or_else(|| Ids::from_iter([cpu]));
        seen.extend(threads.iter());
        cores.push(Core {
            socket: socket as u32,
            threads: threads.within(&online),
        });
    }
    cores.sort_by_cached_key(|core| {
        let domain = (domains.iter()).position(|domain| core.threads.meets(&domain.cpus));
        (core.socket, domain)
    });
    Some(cores)
}

fn is_address(name: &str) -> bool {
    name.split(':').count() == 3 && name.contains('.') && !name.starts_with("pci")
}

/// The PCI addresses in the target of one of sysfs's links.
pub(crate) fn path_of(root: &Root, link: &str) -> Vec<String> {
    let target = root.path(link).read_link().unwrap_or_default();
    let names = target.iter().filter_map(|name| name.to_str());
    let addresses = names.filter(|name| is_address(name));
    addresses.map(str::to_owned).collect()
}

fn slot(root: &Root, link: &str) -> Option<Slot> {
    let path = path_of(root, link);
    let cpus = root.value(&format!("{PCI}/{}/local_cpulist", path.last()?));
    Some(Slot {
        path,
        cpus: cpus.unwrap_or_default(),
    })
}

fn gpus(root: &Root) -> Vec<Gpu> {
    let driven = |driver: &str| {
        let names = root
            .list(&format!("sys/bus/pci/drivers/{driver}"))
            .into_iter();
        (0..).zip(names.filter(|name| is_address(name)))
    };
    let nvidia = driven("nvidia").filter_map(|(index, address)| {
        let about = root.text(&format!("proc/driver/nvidia/gpus/{address}/information"));
        let says = |key| field(about.as_deref()?, key);
        Some(Gpu {
            vendor: Vendor::Nvidia,
            model: says("Model").map(str::to_owned),
            // The driver prints question marks until something has opened the device.
            uuid: (says("GPU UUID").filter(|uuid| !uuid.contains('?'))).map(str::to_owned),
            minor: (says("Device Minor").and_then(|minor| minor.parse().ok())).unwrap_or(index),
            slot: slot(root, &format!("{PCI}/{address}"))?,
        })
    });
    let amd = driven("amdgpu").filter_map(|(index, address)| {
        let device = format!("{PCI}/{address}");
        let says = |name| (root.text(&format!("{device}/{name}"))).filter(|text| !text.is_empty());
        let files = root.numbered(&format!("{device}/drm"), "renderD");
        Some(Gpu {
            vendor: Vendor::Amd,
            model: says("product_name"),
            uuid: says("unique_id").map(|id| format!("GPU-{id}")),
            minor: files.first().copied().unwrap_or(128 + index),
            slot: slot(root, &device)?,
        })
    });
    nvidia.chain(amd).collect()
}

fn cards(root: &Root) -> Vec<Card> {
    let mut ports = Port::all(root);
    ports.retain(|port| port.is_active);
    ports.dedup_by(|later, first| later.card == first.card);
    let verbs = (ports.into_iter()).map(|port| ("infiniband", port.card, port.number));
    let slingshot = (root.list("sys/class/cxi").into_iter()).map(|name| ("cxi", name, 1));
    let card = |(class, name, port)| {
        let slot = slot(root, &format!("sys/class/{class}/{name}"))?;
        Some(Card { name, port, slot })
    };
    verbs.chain(slingshot).filter_map(card).collect()
}

/// The addresses of the GPUs on the bus, whether or not a driver has them.
pub(crate) fn gpus_on_bus(root: &Root) -> Option<Vec<String>> {
    let devices = Some(root.list(PCI)).filter(|devices| !devices.is_empty())?;
    let vendor = |address: &String| {
        let number = |name| {
            let text = root.text(&format!("{PCI}/{address}/{name}"))?;
            u32::from_str_radix(text.trim_start_matches("0x"), 16).ok()
        };
        let class =
            Some(number("class")? >> 8).filter(|class| matches!(class >> 8, 0x03 | 0x12))?;
        Vendor::of(class, number("vendor")?)
    };
    let gpus = devices.into_iter();
    let gpus: Vec<_> = (gpus.filter_map(|address| Some((vendor(&address)?, address)))).collect();
    let has_nvidia = gpus.iter().any(|(vendor, _)| *vendor == Vendor::Nvidia);
    let counts = |(vendor, address)| (vendor == Vendor::Nvidia || !has_nvidia).then_some(address);
    Some(gpus.into_iter().filter_map(counts).collect())
}
