//! The topology from hwloc's XML, in its formats 1 to 3.

use std::io::Read;
use std::path::Path;

use roxmltree::{Document, Node, ParsingOptions};
use site::ParseError;

use super::{Card, Core, Domain, Gpu, Slot, Topology, Vendor};
use crate::Ids;

const MOST_BYTES: u64 = 16 << 20;
/// The parser recurses. No machine's tree is a quarter as deep.
const DEEPEST: usize = 128;
const REMEDY: &str = "make one on such a node with `lstopo FILE.xml`";
/// Makers of PCI devices. Amazon's card is found by its own library.
const SLINGSHOT: u32 = 0x17db;
const AMAZON: u32 = 0x1d0f;

impl Topology {
    pub fn from_hwloc_file(path: &Path) -> Result<Topology, ParseError> {
        let in_file = |cause| ParseError::new(format!("{}: {cause}", path.display()), REMEDY);
        let mut bytes = Vec::new();
        std::fs::File::open(path)
            .and_then(|file| file.take(MOST_BYTES + 1).read_to_end(&mut bytes))
            .map_err(|error| in_file(error.to_string()))?;
        if bytes.len() as u64 > MOST_BYTES {
            return Err(in_file("it is too large for one node's topology".into()));
        }
        let text = site::text::decode(&bytes).map_err(|error| in_file(error.to_string()))?;
        Topology::from_hwloc(&text).map_err(|error| in_file(error.cause))
    }

    pub fn from_hwloc(text: &str) -> Result<Topology, ParseError> {
        let wrong = |cause: String| ParseError::new(cause, REMEDY);
        if depth(text) > DEEPEST {
            return Err(wrong("it is nested too deeply for a topology".into()));
        }
        let options = ParsingOptions {
            allow_dtd: true,
            ..ParsingOptions::default()
        };
        let document = Document::parse_with_options(text.trim_start(), options)
            .map_err(|error| wrong(format!("it is not XML: {error}")))?;
        let (mut topology, mut sockets) = (Topology::default(), Vec::new());
        for object in document.descendants() {
            match kind(object) {
                "Core" => topology.cores.extend(core(object, &mut sockets)),
                "PU" if above(object, &["Core"]).is_none() => {
                    topology.cores.extend(core(object, &mut sockets));
                }
                "NUMANode" => topology.domains.extend(domain(object)),
                "PCIDev" => {
                    topology.gpus.extend(gpu(object));
                    topology.cards.extend(card(object));
                }
                _ => {}
            }
        }
        if topology.cores.is_empty() {
            return Err(wrong("it describes no cores".into()));
        }
        let mut topology = topology.settled();
        // hwloc does not record device files, which as a rule follow the bus.
        for (index, gpu) in (0..).zip(&mut topology.gpus) {
            gpu.minor = index + if gpu.vendor == Vendor::Amd { 128 } else { 0 };
        }
        Ok(topology)
    }
}

/// At least how deeply the elements are nested.
fn depth(text: &str) -> usize {
    let levels = text.split('<').scan(0_usize, |level, tag| {
        match tag.split_once('>').map_or("/", |(tag, _)| tag) {
            tag if tag.ends_with('/') || tag.starts_with(['!', '?']) => {}
            tag if tag.starts_with('/') => *level = level.saturating_sub(1),
            _ => *level += 1,
        }
        Some(*level)
    });
    levels.max().unwrap_or(0)
}

fn kind<'a>(object: Node<'a, '_>) -> &'a str {
    let kind = object.attribute("type");
    kind.filter(|_| object.has_tag_name("object")).unwrap_or("")
}

fn above<'a, 'i>(object: Node<'a, 'i>, kinds: &[&str]) -> Option<Node<'a, 'i>> {
    let mut ancestors = object.ancestors();
    ancestors.find(|&ancestor| kinds.contains(&kind(ancestor)))
}

/// A device has those of what it hangs from.
fn cpus(object: Node) -> Option<Ids> {
    let mut ancestors = object.ancestors();
    Ids::from_mask(ancestors.find_map(|ancestor| ancestor.attribute("cpuset"))?)
}

fn core(object: Node, sockets: &mut Vec<Option<roxmltree::NodeId>>) -> Option<Core> {
    let threads = cpus(object).filter(|threads| !threads.is_empty())?;
    let package = above(object, &["Package", "Socket"]).map(|package| package.id());
    if sockets.last() != Some(&package) {
        sockets.push(package);
    }
    Some(Core {
        socket: sockets.len() as u32 - 1,
        threads,
    })
}

fn domain(object: Node) -> Option<Domain> {
    Some(Domain {
        id: object.attribute("os_index")?.parse().ok()?,
        cpus: cpus(object)?,
    })
}

fn slot(device: Node) -> Option<Slot> {
    let addresses = (device.ancestors()).filter_map(|object| object.attribute("pci_busid"));
    let mut path: Vec<_> = addresses.map(str::to_ascii_lowercase).collect();
    path.reverse();
    Some(Slot {
        path,
        cpus: cpus(device).unwrap_or_default(),
    })
    .filter(|_| device.has_attribute("pci_busid"))
}

/// From a type such as `0302 [10de:102d] [10de:106c] a1`.
fn class_and_maker(device: Node) -> Option<(u32, u32)> {
    let (class, rest) = device.attribute("pci_type")?.split_once(" [")?;
    let hex = |digits| u32::from_str_radix(digits, 16).ok();
    hex(class).zip(hex(rest.split(':').next()?))
}

fn gpu(device: Node) -> Option<Gpu> {
    let (class, maker) = class_and_maker(device)?;
    let info = |name| {
        let mut below = device.descendants();
        let info =
            below.find(|one| one.has_tag_name("info") && one.attribute("name") == Some(name));
        info?.attribute("value")
    };
    let amd_uuid = || Some(format!("GPU-{}", info("AMDUUID")?));
    Some(Gpu {
        vendor: Vendor::of(class, maker)?,
        model: info("GPUModel").map(str::to_owned),
        uuid: info("NVIDIAUUID").map(str::to_owned).or_else(amd_uuid),
        minor: 0,
        slot: slot(device)?,
    })
}

fn card(device: Node) -> Option<Card> {
    let (_, maker) = class_and_maker(device).filter(|&(_, maker)| maker != AMAZON)?;
    let below = device.descendants().filter(|&one| kind(one) == "OSDev");
    let name = |one: Node| {
        let name = one.attribute("name")?;
        let is_format_3 = device.document().root_element().attribute("version") >= Some("3");
        let kind: u32 = one.attribute("osdev_type")?.parse().ok()?;
        // Format 3 made a set of bits of what was a number.
        if kind == 3 && !is_format_3 || kind & 32 != 0 {
            return Some(name.to_owned());
        }
        let number = name.strip_prefix("hsi").or(name.strip_prefix("hsn"))?;
        (maker == SLINGSHOT).then(|| format!("cxi{number}"))
    };
    Some(Card {
        name: below.filter_map(name).next()?,
        port: 1,
        slot: slot(device)?,
    })
}
