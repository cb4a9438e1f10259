//! Forwarding tables: for each switch, the port that leads to each address.

use std::collections::HashMap;
use std::io::{self, Write};
use std::path::Path;

use site::ParseError;

use super::paths::Paths;
use crate::formats::ibnetdiscover::LAST_LID;
use crate::formats::{Faults, in_file, read_text};
use crate::{Fabric, LinkId, Origin, SwitchId};

/// As InfiniBand marks an address that has no route.
const NO_PORT: u8 = 255;
/// As far as a subnet manager can reach.
const MOST_HOPS: u32 = 64;
const TOGETHER: &str = "save the output of ibnetdiscover and dump_fts again, one after the other";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Tables {
    /// By switch, then by address.
    ports: Vec<Vec<u8>>,
    /// By switch, then by port: the link that leaves there.
    exits: Vec<Vec<Option<LinkId>>>,
}

/// Whom each address belongs to: a port's GUID, if it is known.
fn owners(fabric: &Fabric) -> Vec<Option<u64>> {
    let switches = fabric
        .switches
        .iter()
        .filter_map(|switch| Some((switch.lid?, switch.guid)));
    let endpoints =
        (fabric.endpoints.iter()).flat_map(|end| end.lids.clone().map(|lid| (lid, end.guid)));
    let mut owners = Vec::new();
    for (lid, guid) in switches.chain(endpoints) {
        owners.resize(owners.len().max(lid as usize + 1), None);
        owners[lid as usize] = guid;
    }
    owners
}

/// The hexadecimal number that starts `text`.
fn hex(text: &str) -> Option<u64> {
    let digits = text.bytes().take_while(u8::is_ascii_hexdigit).count();
    u64::from_str_radix(&text[..digits], 16).ok()
}

/// `0004 002 # Channel Adapter portguid 0x0000000000100011: 'n1 HCA-1'`
fn entry(text: &str) -> Option<(usize, u8, Option<u64>)> {
    let mut words = text.split_ascii_whitespace();
    let lid = u32::from_str_radix(words.next()?, 16)
        .ok()
        .filter(|&lid| lid <= LAST_LID)?;
    let port = words.next()?.parse().ok()?;
    let guid = words.skip_while(|word| *word != "portguid").nth(1);
    Some((
        lid as usize,
        port,
        guid.and_then(|guid| hex(guid.strip_prefix("0x")?)),
    ))
}

impl Tables {
    fn empty(fabric: &Fabric, addresses: usize) -> Result<Tables, ParseError> {
        if let Some(end) = fabric.endpoints.iter().position(|end| end.lids.is_empty()) {
            let cause = format!("{} has no LID", fabric.endpoint_name(end));
            return Err(ParseError::new(
                cause,
                "run ibnetdiscover once the subnet manager has given it one",
            ));
        }
        let is_too_wide = fabric
            .switches
            .iter()
            .any(|switch| switch.ports >= NO_PORT.into());
        if addresses + fabric.switches.len() * usize::from(fabric.layout().is_some())
            > LAST_LID as usize + 1
            || is_too_wide
        {
            let cause = format!(
                "a subnet has at most {LAST_LID} addresses, and a switch {} ports",
                NO_PORT - 1
            );
            return Err(ParseError::new(cause, "give a smaller fabric"));
        }
        let mut exits: Vec<_> = fabric
            .switches
            .iter()
            .map(|switch| vec![None; switch.ports as usize + 1])
            .collect();
        let trunks = (0..fabric.trunks() as u32)
            .map(|link| (fabric.ports_of(LinkId(link))[0], LinkId(link)));
        let downlinks = (fabric.endpoints.iter().enumerate())
            .map(|(index, end)| (end.at, fabric.uplink(index).reversed()));
        for (port, link) in trunks.chain(downlinks) {
            exits[port.switch.index()][port.number as usize] = Some(link);
        }
        Ok(Tables {
            ports: vec![vec![NO_PORT; addresses]; fabric.switches.len()],
            exits,
        })
    }

    /// Those of dimension order or D-mod-k, for a fabric whose own are not at hand.
    pub fn modelled(fabric: &Fabric) -> Result<Tables, ParseError> {
        if let super::Routing::Adaptive = super::Routing::usual(fabric) {
            return Err(ParseError::new(
                "a dragonfly is routed packet by packet, not by tables",
                "give a fat tree or a mesh, or a real fabric with --tables",
            ));
        }
        if fabric.grid().is_some() && fabric.diameter() > MOST_HOPS {
            return Err(ParseError::new(
                format!("a subnet is at most {MOST_HOPS} links across"),
                "give a smaller fabric",
            ));
        }
        let mut tables = Tables::empty(fabric, owners(fabric).len())?;
        let (paths, mut links) = (Paths::new(fabric), Vec::new());
        for (index, end) in fabric.endpoints.iter().enumerate() {
            for lid in end.lids.clone() {
                tables.ports[end.at.switch.index()][lid as usize] = end.at.number as u8;
                for from in fabric
                    .switch_ids()
                    .filter(|&from| fabric[from].island == fabric[end.at.switch].island)
                {
                    if tables.exit(from, lid).is_none() {
                        paths.fixed(from, &fabric.endpoints[index], &mut links);
                        links
                            .drain(..)
                            .for_each(|link| tables.set(fabric, lid, link));
                    }
                }
            }
        }
        Ok(tables)
    }

    /// From OpenSM's `opensm-lfts.dump`, or the output of `dump_fts` or `ibroute`.
    pub fn read(path: &Path, fabric: &Fabric) -> Result<Tables, ParseError> {
        Tables::parse(&read_text(path)?, fabric).map_err(|fault| in_file(path, fault))
    }

    pub fn parse(text: &str, fabric: &Fabric) -> Result<Tables, ParseError> {
        if !matches!(fabric.origin, Origin::Ibnetdiscover) {
            let cause = "tables name switches by their GUIDs, which this fabric lacks";
            return Err(ParseError::new(
                cause,
                "give the fabric as the output of ibnetdiscover",
            ));
        }
        let owners = owners(fabric);
        let mut tables = Tables::empty(fabric, owners.len())?;
        let by_guid: HashMap<_, _> = fabric
            .switch_ids()
            .filter_map(|id| Some((fabric[id].guid?, id)))
            .collect();
        let (mut faults, mut current, mut dumped) =
            (Faults::default(), None, vec![false; fabric.switches.len()]);
        for (line, text) in (1..).zip(text.lines().map(str::trim_start)) {
            if let (Some(switch), Some(rest)) = (current, text.strip_prefix("0x")) {
                let entry = entry(rest)
                    .ok_or_else(|| ParseError::about(text, "is not a LID and a port", TOGETHER));
                let entered = entry.and_then(|entry| tables.enter(fabric, &owners, switch, entry));
                faults.note(line, entered);
            } else if text.starts_with("Unicast lids") {
                let guid = text.split_once(" guid 0x").and_then(|(_, rest)| hex(rest));
                let switch = guid.and_then(|guid| by_guid.get(&guid).copied());
                current = faults.note(
                    line,
                    switch.ok_or_else(|| {
                        ParseError::about(text, "is of no switch in the fabric", TOGETHER)
                    }),
                );
                current
                    .iter()
                    .for_each(|switch| dumped[switch.index()] = true);
            } else if text.starts_with("Multicast mlids") {
                current = None;
            }
        }
        let tables = faults.or(tables)?;
        match dumped.iter().position(|&dumped| !dumped) {
            None => Ok(tables),
            Some(_) if !dumped.contains(&true) => Err(ParseError::new(
                "it has no forwarding table",
                "give the output of dump_fts, or OpenSM's opensm-lfts.dump",
            )),
            Some(switch) => Err(ParseError::new(
                format!(
                    "it has no table for switch {}",
                    fabric.switches[switch].name
                ),
                TOGETHER,
            )),
        }
    }

    fn enter(
        &mut self,
        fabric: &Fabric,
        owners: &[Option<u64>],
        switch: SwitchId,
        (lid, port, guid): (usize, u8, Option<u64>),
    ) -> Result<(), ParseError> {
        if let Some((then, now)) = guid
            .zip(owners.get(lid).copied().flatten())
            .filter(|&(then, now)| then != now && then != 0)
        {
            let cause =
                format!("LID {lid} is that of port {then:#x} here, and of {now:#x} in the fabric");
            return Err(ParseError::new(cause, TOGETHER));
        }
        if port != NO_PORT && u32::from(port) > fabric[switch].ports {
            return Err(ParseError::new(
                format!("switch {} has no port {port}", fabric[switch].name),
                TOGETHER,
            ));
        }
        // An address that the fabric lacks keeps its route: its node may only have been down.
        let ports = &mut self.ports[switch.index()];
        ports.resize(ports.len().max(lid + 1), NO_PORT);
        ports[lid] = port;
        Ok(())
    }

    /// As OpenSM's `file` engine reads them. By the GUIDs it follows a port whose LID has changed.
    pub fn write(&self, fabric: &Fabric, out: &mut dyn Write) -> io::Result<()> {
        let addresses = self.ports.iter().map(Vec::len).max().unwrap_or(0);
        let mut owners = owners(fabric);
        owners.resize(addresses, None);
        let around_the_port = |(lid, owner): (usize, &Option<u64>)| {
            let owner = owner.map(|guid| format!(" portguid {guid:#018x}"));
            (
                format!("{lid:#06x} "),
                format!(" #{}\n", owner.unwrap_or_default()),
            )
        };
        let lines: Vec<_> = owners.iter().enumerate().map(around_the_port).collect();
        let mut text = Vec::new();
        for (switch, ports) in fabric.switches.iter().zip(&self.ports) {
            let (lid, guid) = (switch.lid.unwrap_or(0), switch.guid.unwrap_or(0));
            writeln!(
                text,
                "Unicast lids [0-{}] of switch Lid {lid} guid {guid:#018x} ('{}'):",
                addresses - 1,
                switch.name
            )?;
            for (&port, (before, after)) in ports
                .iter()
                .zip(&lines)
                .filter(|(port, _)| **port != NO_PORT)
            {
                text.extend(before.as_bytes());
                text.extend([port / 100, port / 10 % 10, port % 10].map(|digit| b'0' + digit));
                text.extend(after.as_bytes());
            }
            out.write_all(&text)?;
            text.clear();
        }
        Ok(())
    }

    pub(crate) fn port(&self, switch: SwitchId, lid: u32) -> u8 {
        self.ports[switch.index()][lid as usize]
    }

    /// The link by which a switch sends what is for `lid`.
    pub(crate) fn exit(&self, switch: SwitchId, lid: u32) -> Option<LinkId> {
        *self.exits[switch.index()].get(usize::from(self.port(switch, lid)))?
    }

    /// Makes the switch that `trunk` leaves send by it.
    pub(crate) fn set(&mut self, fabric: &Fabric, lid: u32, trunk: LinkId) {
        let [port, _] = fabric.ports_of(trunk);
        self.ports[port.switch.index()][lid as usize] = port.number as u8;
    }

    /// The link to the next switch, or `None` if `at` hands the packet to its endpoint.
    pub(crate) fn step(
        &self,
        fabric: &Fabric,
        at: SwitchId,
        endpoint: usize,
        lid: u32,
    ) -> Result<Option<LinkId>, ParseError> {
        match self.exit(at, lid) {
            Some(link) if link.index() < fabric.trunks() => Ok(Some(link)),
            Some(link) if link == fabric.uplink(endpoint).reversed() => Ok(None),
            _ => {
                let fault = match self.port(at, lid) {
                    NO_PORT => "has no route".to_owned(),
                    port => format!("sends by port {port}, which does not lead"),
                };
                Err(astray(fabric, at, &fault, endpoint, lid))
            }
        }
    }

    /// Adds the links between switches on the way to an endpoint.
    pub(crate) fn follow(
        &self,
        fabric: &Fabric,
        mut at: SwitchId,
        endpoint: usize,
        lid: u32,
        links: &mut Vec<LinkId>,
    ) -> Result<(), ParseError> {
        for _ in 0..=fabric.switches.len() {
            let Some(link) = self.step(fabric, at, endpoint, lid)? else {
                return Ok(());
            };
            links.push(link);
            at = fabric.ports_of(link)[1].switch;
        }
        Err(astray(
            fabric,
            at,
            "sends round in a circle on the way",
            endpoint,
            lid,
        ))
    }
}

fn astray(fabric: &Fabric, at: SwitchId, fault: &str, endpoint: usize, lid: u32) -> ParseError {
    let cause = format!(
        "switch {} {fault} to {} (LID {lid})",
        fabric[at].name,
        fabric.endpoint_name(endpoint)
    );
    ParseError::new(
        cause,
        format!("let the subnet manager sweep, then {TOGETHER}"),
    )
}
