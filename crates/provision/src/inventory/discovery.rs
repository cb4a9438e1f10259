//! Machines that booted from the network and are not known, and their adoption.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};
use site::{Bytes, NodeType, Site, Time};

use super::{Inventory, Mac, Machine};
use crate::{Depot, Fault, Result};

const FOLDER: &str = "waiting";
/// Whatever is plugged into the service network can claim to be a machine.
const MOST_WAITING: usize = 20_000;

/// What a machine says of itself. Its firmware knows less than a kernel does.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Stranger {
    /// Never empty. The one that it booted by comes first.
    pub macs: Vec<Mac>,
    pub serial: Option<String>,
    pub product: Option<String>,
    pub cores: Option<u32>,
    pub memory: Option<Bytes>,
    pub gpus: Option<u32>,
    pub since: Time,
}

/// Which machines get which names.
pub enum Rule {
    /// The one with this MAC address or serial number.
    Hand { machine: String, name: String },
    /// Each gets the name that the inventory has its serial number under.
    Serial,
    /// In the order in which they came, each gets the first free one of these whose type it fits.
    Order(Vec<String>),
}

#[derive(Clone, Debug, Serialize)]
pub struct Adoption {
    pub name: String,
    pub machine: Stranger,
    /// How its hardware differs from its type's.
    pub differences: Vec<String>,
}

impl Stranger {
    fn file(&self) -> String {
        format!("{FOLDER}/{}", self.macs[0])
    }

    /// Adds it to those that wait, or adds to what is known of it.
    pub(crate) fn note(mut self, depot: &Depot) -> Result<()> {
        let known: Option<Stranger> = depot.read(&self.file())?;
        match &known {
            Some(known) if known.cores.is_some() && self.cores.is_none() => return Ok(()),
            Some(known) => self.since = known.since,
            None if depot.list(FOLDER)?.len() >= MOST_WAITING => {
                return Err(Fault::new(
                    "too many unknown machines wait",
                    "adopt some, or run `hpcsite node adopt --forget`",
                ));
            }
            None => {}
        }
        match known.as_ref() == Some(&self) {
            true => Ok(()),
            false => depot.note(&self.file(), &self),
        }
    }

    pub fn differences(&self, kind: &NodeType) -> Vec<String> {
        let differ = |what: &str, has: Option<u32>, should: u32| {
            let has = has.filter(|&has| has != should && kind.cpu.is_some())?;
            Some(format!(
                "it has {has} {what}, and type {} has {should}",
                kind.name
            ))
        };
        // The firmware and the kernel keep a little, and a site may keep more from its jobs.
        let usual = kind.memory.0 / 10 * 9..kind.memory.0 / 2 * 3;
        let memory = self
            .memory
            .filter(|has| kind.memory.0 > 0 && !usual.contains(&has.0));
        let memory = memory.map(|has| {
            format!(
                "it has {} MiB of memory, and type {} has {}",
                has.mib(),
                kind.name,
                kind.memory.mib()
            )
        });
        [
            differ("cores", self.cores, kind.cores()),
            differ("GPUs", self.gpus, kind.gpus()),
            memory,
        ]
        .into_iter()
        .flatten()
        .collect()
    }

    fn answers_to(&self, word: &str) -> bool {
        let is_serial = self
            .serial
            .as_ref()
            .is_some_and(|serial| serial.eq_ignore_ascii_case(word));
        is_serial || word.parse().is_ok_and(|mac| self.macs.contains(&mac))
    }
}

/// Those that the inventory does not have, in the order in which they came.
pub fn waiting(depot: &Depot, inventory: &Inventory) -> Result<Vec<Stranger>> {
    let known: HashSet<Mac> = inventory.nodes().flat_map(Machine::macs).collect();
    let mut all = Vec::<Stranger>::new();
    for name in depot.list(FOLDER)? {
        all.extend(depot.read(&format!("{FOLDER}/{name}"))?);
    }
    all.retain(|stranger| {
        stranger
            .macs
            .first()
            .is_some_and(|mac| !known.contains(mac))
    });
    all.sort_by_key(|stranger| stranger.since);
    Ok(all)
}

/// Empties the list. A machine that still waits is back on it within seconds.
pub fn forget(depot: &Depot) -> Result<()> {
    depot
        .list(FOLDER)?
        .iter()
        .try_for_each(|name| depot.remove(&format!("{FOLDER}/{name}")))
}

/// What `rule` would do.
pub fn plan(
    rule: &Rule,
    site: &Site,
    inventory: &Inventory,
    mut waiting: Vec<Stranger>,
) -> Result<Vec<Adoption>> {
    let kind = |name: &str| {
        let node = site.node_named(name).map(|node| site.type_of(node));
        node.ok_or_else(|| {
            Fault::about(
                name,
                "is not a node of the site file",
                "add it to the names of its type first",
            )
        })
    };
    let adopted: HashSet<_> = inventory
        .nodes()
        .filter(|known| known.get("mac").is_some())
        .map(|known| &known.name)
        .collect();
    let mut pairs = Vec::new();
    match rule {
        Rule::Hand { machine, name } => {
            if adopted.contains(name) {
                return Err(Fault::new(
                    format!("{name} has a machine already"),
                    format!("if this one replaces it, run `hpcsite node forget {name}` first"),
                ));
            }
            pairs.push((name.clone(), only(waiting, machine)?));
        }
        Rule::Serial => {
            for known in inventory
                .nodes()
                .filter(|known| !adopted.contains(&known.name))
            {
                if let Some(serial) = known
                    .get("serial")
                    .filter(|serial| waiting.iter().any(|one| one.answers_to(serial)))
                {
                    pairs.push((known.name.clone(), only(waiting.clone(), serial)?));
                    waiting.retain(|one| !one.answers_to(serial));
                }
            }
        }
        Rule::Order(names) => {
            for name in names.iter().filter(|name| !adopted.contains(name)) {
                let kind = kind(name)?;
                let fitting = waiting
                    .iter()
                    .position(|one| one.differences(kind).is_empty());
                pairs.extend(fitting.map(|place| (name.clone(), waiting.remove(place))));
            }
        }
    }
    let adoption = |(name, machine): (String, Stranger)| {
        Ok(Adoption {
            differences: machine.differences(kind(&name)?),
            name,
            machine,
        })
    };
    pairs.into_iter().map(adoption).collect()
}

/// A MAC address is enough to adopt a machine that has not booted yet.
fn only(mut waiting: Vec<Stranger>, word: &str) -> Result<Stranger> {
    waiting.retain(|stranger| stranger.answers_to(word));
    match (waiting.pop(), waiting.is_empty(), word.parse()) {
        (Some(one), true, _) => Ok(one),
        (Some(_), false, _) => Err(Fault::about(
            word,
            "is what several waiting machines call themselves",
            "adopt each by its MAC address",
        )),
        (None, _, Ok(mac)) => Ok(Stranger {
            macs: vec![mac],
            ..Stranger::default()
        }),
        (None, _, Err(_)) => Err(Fault::about(
            word,
            "is no waiting machine's serial number, and no MAC address",
            "`hpcsite node adopt` lists those that wait",
        )),
    }
}

pub fn adopt(depot: &Depot, site: &Site, adoptions: &[Adoption]) -> Result<()> {
    Inventory::change(depot, Some(site), |inventory| {
        for Adoption { name, machine, .. } in adoptions {
            let machines = &mut inventory.machines;
            let place = machines
                .iter()
                .position(|known| known.is_node() && known.name == *name)
                .unwrap_or_else(|| {
                    machines.push(Machine::named(name));
                    machines.len() - 1
                });
            // `!*NOIP*` is xCAT's mark for a card that gets no address.
            let macs = (0..)
                .zip(&machine.macs)
                .map(|(card, mac)| format!("{mac}{}", if card > 0 { "!*NOIP*" } else { "" }));
            let facts = [
                ("mac", Some(Vec::from_iter(macs).join("|"))),
                ("serial", machine.serial.clone()),
                ("mtm", machine.product.clone()),
                ("cpucount", machine.cores.map(|cores| cores.to_string())),
                (
                    "memory",
                    machine.memory.map(|memory| format!("{}MB", memory.mib())),
                ),
            ];
            let known = facts
                .into_iter()
                .filter_map(|(name, value)| Some((name.to_owned(), value?)));
            machines[place].attributes.extend(known);
        }
        Ok(())
    })?;
    adoptions
        .iter()
        .try_for_each(|adoption| depot.remove(&adoption.machine.file()))
}

/// Parts nodes from their machines, which then get no more secrets. They keep their addresses.
pub fn disown(depot: &Depot, site: &Site, names: &[String]) -> Result<()> {
    Inventory::change(depot, Some(site), |inventory| {
        for machine in inventory
            .machines
            .iter_mut()
            .filter(|machine| machine.is_node() && names.contains(&machine.name))
        {
            machine.attributes.retain(|name, _| {
                !["mac", "serial", "mtm", "cpucount", "memory"].contains(&name.as_str())
            });
        }
        Ok(())
    })
}
