//! The topology file that `ibnetdiscover` prints and `ibsim` reads.

use std::collections::{BTreeMap, HashMap};
use std::io::{self, Write};

use site::text::quoted;
use site::{Bandwidth, NodeName, ParseError};

use super::Faults;
use crate::graph::{Draft, naturally};
use crate::{Cable, Fabric, LinkKind, Origin, Port, Switch, SwitchId};

/// The highest unicast address.
pub(crate) const LAST_LID: u32 = 0xbfff;
const AGAIN: &str = "save the whole output of ibnetdiscover again";

/// A switch, an adapter or a router, and the lines under it.
struct Device<'a> {
    line: usize,
    is_switch: bool,
    /// Such as `S-0008f10400410015`.
    id: &'a str,
    description: &'a str,
    ports: u32,
    lid: Option<u32>,
    plugs: BTreeMap<u32, Plug<'a>>,
}

/// A cable, as one of its ends tells of it.
struct Plug<'a> {
    line: usize,
    guid: Option<u64>,
    lid: Option<u32>,
    lmc: u32,
    peer: &'a str,
    peer_port: u32,
    speed: Option<Bandwidth>,
}

/// What is before the first quoted text, that text, and what follows it.
fn unquote(text: &str) -> Option<(&str, &str, &str)> {
    let (before, rest) = text.split_once('"')?;
    let (inside, after) = rest.split_once('"')?;
    Some((before, inside, after))
}

fn between(text: &str, open: char, close: char) -> Option<&str> {
    Some(text.split_once(open)?.1.split_once(close)?.0)
}

fn number_after(text: &str, word: &str) -> Option<u32> {
    text.split_whitespace()
        .skip_while(|other| *other != word)
        .nth(1)?
        .parse()
        .ok()
}

/// An address of 0 is none: no subnet manager has been there.
fn lid_in(text: &str) -> Option<u32> {
    number_after(text, "lid").filter(|lid| (1..=LAST_LID).contains(lid))
}

impl<'a> Device<'a> {
    /// `Switch 36 "S-…" # "description" base port 0 lid 6 lmc 0`, after its first word.
    fn parse(line: usize, is_switch: bool, text: &'a str) -> Option<Self> {
        let (ports, id, comment) = unquote(text)?;
        let described = comment
            .split_once('"')
            .and_then(|(_, rest)| rest.rsplit_once('"'));
        let (description, after) = described.unwrap_or(("", comment));
        Some(Device {
            line,
            is_switch,
            id,
            description: description.trim(),
            ports: ports.trim().parse::<u8>().ok()?.into(),
            lid: lid_in(after),
            plugs: BTreeMap::new(),
        })
    }

    fn guid(&self) -> Option<u64> {
        let (_, digits) = self
            .id
            .split_once('-')
            .filter(|(_, digits)| digits.len() == 16)?;
        u64::from_str_radix(digits, 16).ok()
    }

    /// The first word of `node12 HCA-1` or `node12.example.org mlx5_0`. An adapter that nobody has
    /// named gives its maker and model, as all its like do.
    fn host_name(&self) -> Option<&'a str> {
        let makers = [
            "Mellanox",
            "NVIDIA",
            "QLogic",
            "Voltaire",
            "ConnectX",
            "InfiniHost",
        ];
        let text = if self.description.is_empty() && self.guid().is_none() {
            self.id
        } else {
            self.description
        };
        let mut words = text.split_whitespace();
        let is_named = !words
            .clone()
            .any(|word| makers.iter().any(|maker| word.starts_with(maker)));
        let name = words.next()?.split('.').next()?;
        (is_named && name != "localhost" && name.parse::<NodeName>().is_ok()).then_some(name)
    }
}

impl<'a> Plug<'a> {
    /// `[1](guid) "S-…"[6] # lid 16 lmc 1 "description" lid 3 4xSDR`, and its port.
    fn parse(line: usize, text: &'a str) -> Option<(u32, Self)> {
        let (own, peer, rest) = unquote(text)?;
        let (theirs, comment) = rest.split_once('#').unwrap_or((rest, ""));
        let own_addresses = comment.split('"').next()?;
        let mut last_words = comment.rsplit('"').next()?.split_whitespace();
        let plug = Plug {
            line,
            guid: between(own, '(', ')').and_then(|digits| u64::from_str_radix(digits, 16).ok()),
            lid: lid_in(own_addresses),
            lmc: number_after(own_addresses, "lmc").unwrap_or(0).min(7),
            peer,
            peer_port: between(theirs, '[', ']')?.parse().ok()?,
            speed: last_words.find_map(Bandwidth::of_infiniband),
        };
        Some((between(own, '[', ']')?.parse().ok()?, plug))
    }
}

fn devices<'a>(text: &'a str, faults: &mut Faults, notes: &mut Vec<String>) -> Vec<Device<'a>> {
    let mut devices: Vec<Device> = Vec::new();
    let mut skipped = Vec::new();
    // The lines under a device that could not be read belong to no other.
    let mut is_lost = false;
    for (line, text) in (1..).zip(text.lines().map(str::trim)) {
        let (first, rest) = text.split_once(char::is_whitespace).unwrap_or((text, ""));
        let unreadable = |what| {
            ParseError::about(
                text,
                format_args!("is not {what} as ibnetdiscover prints it"),
                AGAIN,
            )
        };
        if matches!(first, "Switch" | "Ca" | "Hca" | "Rt") {
            let device = Device::parse(line, first == "Switch", rest);
            is_lost = device.is_none();
            devices.extend(faults.note(
                line,
                device.ok_or_else(|| unreadable("a switch or an adapter")),
            ));
        } else if let Some(device) = devices.last_mut().filter(|_| text.starts_with('[')) {
            match Plug::parse(line, text) {
                _ if is_lost => {}
                Some((port, plug)) if (1..=device.ports).contains(&port) => {
                    if device.plugs.insert(port, plug).is_some() {
                        faults.add(
                            line,
                            ParseError::new(
                                format!("port {port} of {} has two cables", device.id),
                                AGAIN,
                            ),
                        );
                    }
                }
                Some((port, _)) => faults.add(
                    line,
                    ParseError::new(format!("{} has no port {port}", device.id), AGAIN),
                ),
                None => faults.add(line, unreadable("a cable")),
            }
        } else {
            let says_nothing = ["#", "Chassis", "Non-Chassis", "Hostname:"]
                .iter()
                .any(|start| first.starts_with(start));
            if !(text.is_empty() || says_nothing || first.contains("id=")) {
                skipped.push((line, text));
            }
        }
    }
    if let Some((line, text)) = skipped.first() {
        let others = if skipped.len() > 1 {
            format!(" and {} more were", skipped.len() - 1)
        } else {
            " was".into()
        };
        notes.push(format!(
            "line {line}{others} skipped, so a part of the fabric may be missing: {}",
            quoted(text)
        ));
    }
    devices
}

/// Each cable must be told of alike by both its ends.
fn check_ends(devices: &[Device], faults: &mut Faults) {
    let mut by_id = HashMap::new();
    for device in devices {
        if let Some(first) = by_id.insert(device.id, device) {
            faults.add(
                device.line,
                ParseError::new(
                    format!("{} is also on line {}", device.id, first.line),
                    "give one run of ibnetdiscover",
                ),
            );
        }
    }
    for device in devices {
        for (&port, plug) in &device.plugs {
            let back = by_id
                .get(plug.peer)
                .map(|peer| peer.plugs.get(&plug.peer_port));
            let fault = match back {
                Some(Some(back)) if (back.peer, back.peer_port) == (device.id, port) => continue,
                Some(_) => format!("whose port {} does not lead back", plug.peer_port),
                None => "which is not in the file".to_owned(),
            };
            let cause = format!(
                "port {port} of {} {} leads to {}, {fault}",
                device.id,
                quoted(device.description),
                plug.peer
            );
            faults.add(plug.line, ParseError::new(cause, AGAIN));
        }
    }
}

pub fn parse(text: &str, title: String) -> Result<Fabric, ParseError> {
    let (mut draft, mut faults) = (Draft::default(), Faults::default());
    let devices = devices(text, &mut faults, &mut draft.notes);
    check_ends(&devices, &mut faults);
    let (mut switches, mut adapters): (Vec<_>, Vec<_>) = faults
        .or(&devices)?
        .iter()
        .partition(|device| device.is_switch);
    if switches.is_empty() {
        return Err(ParseError::new(
            "it describes no switch",
            "give the output of ibnetdiscover, or a topology.conf",
        ));
    }

    let mut namesakes: HashMap<&str, u32> = HashMap::new();
    switches
        .iter()
        .for_each(|switch| *namesakes.entry(switch.description).or_default() += 1);
    let name = |switch: &Device| match switch.description {
        description if description.is_empty() || namesakes[description] > 1 => switch.id.to_owned(),
        description => description.to_owned(),
    };
    switches.sort_by_cached_key(|switch| naturally(&name(switch)));
    let mut ids = HashMap::new();
    for &switch in &switches {
        let (guid, lid, ports) = (switch.guid(), switch.lid, switch.ports);
        ids.insert(
            switch.id,
            draft.add_switch(Switch {
                name: name(switch),
                guid,
                lid,
                ports,
                ..Switch::default()
            }),
        );
    }

    let mut speedless = 0;
    let mut speed = |plug: &Plug| {
        speedless += u32::from(plug.speed.is_none());
        plug.speed.unwrap_or(Bandwidth::EDR)
    };
    let far_end = |plug: &Plug| {
        Some(Port {
            switch: *ids.get(plug.peer)?,
            number: plug.peer_port,
        })
    };
    for (device, switch) in switches.iter().zip((0..).map(SwitchId)) {
        for (&number, plug) in &device.plugs {
            let near = Port { switch, number };
            if let Some(far) = far_end(plug).filter(|&far| near < far) {
                draft.cables.push(Cable {
                    ends: [near, far],
                    speed: speed(plug),
                    kind: LinkKind::Switch,
                });
            }
        }
    }
    adapters.sort_by_cached_key(|adapter| {
        (
            naturally(adapter.host_name().unwrap_or(adapter.id)),
            naturally(adapter.description),
        )
    });
    for adapter in adapters {
        let name = adapter.host_name().unwrap_or(adapter.id);
        for plug in adapter.plugs.values() {
            let Some(at) = far_end(plug) else {
                draft.notes.push(format!(
                    "line {}: {name} is cabled to another adapter, and that cable is left out",
                    plug.line
                ));
                continue;
            };
            if draft.hosts.last().is_none_or(|host| host.name != name) {
                draft.add_host(name.to_owned(), adapter.host_name().is_some());
            }
            let endpoint = draft.attach(at, speed(plug));
            endpoint.lids = plug
                .lid
                .map_or(0..0, |lid| lid..(lid + (1 << plug.lmc)).min(LAST_LID + 1));
            endpoint.guid = plug.guid;
        }
    }
    if speedless > 0 {
        draft.notes.push(format!(
            "links with no known speed are taken for EDR: {speedless}"
        ));
    }
    draft.examine(title, Origin::Ibnetdiscover)
}

/// For `ibsim`. Each endpoint is an adapter of one port, and GUIDs are made up.
pub fn write(fabric: &Fabric, out: &mut dyn Write) -> io::Result<()> {
    let switch_guid = |switch: SwitchId| 0x1000_0000 + u64::from(switch.0);
    let adapter_guid = |endpoint: usize| 0x2000_0000 + 2 * endpoint as u64;
    let adapter_name = |endpoint: usize| {
        let host = &fabric[fabric.endpoints[endpoint].host];
        format!("{} HCA-{}", host.name, endpoint - host.endpoints.start + 1)
    };
    let rate = |speed: Bandwidth| speed.as_infiniband().unwrap_or_default();
    let to_switch = |Port { switch, number }: Port, own: &str, speed: Bandwidth| {
        format!(
            "\"S-{:016x}\"[{number}]\t# {own}\"{}\" lid 0 {}",
            switch_guid(switch),
            fabric[switch].name,
            rate(speed)
        )
    };
    let mut plugs = vec![BTreeMap::new(); fabric.switches.len()];
    for &Cable {
        ends: [a, b],
        speed,
        ..
    } in &fabric.cables
    {
        plugs[a.switch.index()].insert(a.number, to_switch(b, "", speed));
        plugs[b.switch.index()].insert(b.number, to_switch(a, "", speed));
    }
    for (index, end) in fabric.endpoints.iter().enumerate() {
        let line = format!(
            "\"H-{:016x}\"[1]\t# \"{}\" lid 0 {}",
            adapter_guid(index),
            adapter_name(index),
            rate(end.speed)
        );
        plugs[end.at.switch.index()].insert(end.at.number, line);
    }
    for (id, plugs) in fabric.switch_ids().zip(plugs) {
        let (guid, Switch { name, ports, .. }) = (switch_guid(id), &fabric[id]);
        writeln!(
            out,
            "switchguid={guid:#x}\nSwitch\t{ports} \"S-{guid:016x}\"\t# \"{name}\" base port 0 lid 0 lmc 0"
        )?;
        plugs
            .iter()
            .try_for_each(|(port, line)| writeln!(out, "[{port}]\t{line}"))?;
        writeln!(out)?;
    }
    for (index, end) in fabric.endpoints.iter().enumerate() {
        let guid = adapter_guid(index);
        writeln!(
            out,
            "caguid={guid:#x}\nCa\t1 \"H-{guid:016x}\"\t# \"{}\"",
            adapter_name(index)
        )?;
        writeln!(
            out,
            "[1]\t{}\n",
            to_switch(end.at, "lid 0 lmc 0 ", end.speed)
        )?;
    }
    Ok(())
}
