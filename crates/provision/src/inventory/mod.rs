//! Which machine is which node, and its addresses.
//!
//! A machine is its attributes under xCAT's names, so that whatever was imported can be exported.
//! A few of them mean something here.

pub mod discovery;
mod mac;
mod sheet;
mod stanza;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::net::Ipv4Addr;

use serde::{Deserialize, Serialize};
use site::provision::NetworkKind;
use site::{NodeId, NodeName, Site, hostlist};

pub use self::mac::Mac;
use crate::{Depot, Fault, Result};

pub(crate) const FILE: &str = "inventory.json";
/// The attribute that has a machine's address on each kind of network.
const ADDRESSES: [&str; 3] = ["ip", "bmc", "nicips.ib0"];

/// A node, or another of xCAT's objects.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Machine {
    pub name: String,
    pub attributes: BTreeMap<String, String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Inventory {
    /// In the order in which they became known.
    pub machines: Vec<Machine>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Stanza,
    Csv,
}

#[derive(Debug, Default, Serialize)]
pub struct Imported {
    pub added: usize,
    pub changed: usize,
    pub unchanged: usize,
    pub notes: Vec<String>,
}

impl Machine {
    pub fn named(name: &str) -> Machine {
        Machine {
            name: name.to_owned(),
            attributes: BTreeMap::new(),
        }
    }

    /// `None` if it is empty, as in xCAT.
    pub fn get(&self, attribute: &str) -> Option<&str> {
        self.attributes
            .get(attribute)
            .map(String::as_str)
            .filter(|value| !value.is_empty())
    }

    fn kind(&self) -> &str {
        self.get("objtype").unwrap_or("node")
    }

    pub fn is_node(&self) -> bool {
        self.kind() == "node"
    }

    /// xCAT parts several by `|`, and may follow each with `!` and a host name.
    fn read_macs(&self) -> impl Iterator<Item = Result<Mac>> {
        let listed = self
            .get("mac")
            .into_iter()
            .flat_map(|list| list.split(['|', ',', ';']));
        listed.map(|entry| entry.split('!').next().unwrap_or(entry).parse())
    }

    /// The one that it boots by comes first.
    pub fn macs(&self) -> impl Iterator<Item = Mac> {
        self.read_macs().flatten()
    }

    pub fn address(&self, network: NetworkKind) -> Option<Ipv4Addr> {
        self.get(ADDRESSES[network as usize])?.parse().ok()
    }

    /// What is wrong with it by itself.
    fn faults(&self) -> Vec<Fault> {
        if !self.is_node() {
            return Vec::new();
        }
        let mut faults = Vec::from_iter(self.read_macs().filter_map(Result::err));
        faults.extend(self.name.parse::<NodeName>().err());
        if let Some(text) = self
            .get("ip")
            .filter(|_| self.address(NetworkKind::Service).is_none())
        {
            faults.push(Fault::about(
                text,
                "is not an IPv4 address",
                "write it like 10.1.1.7, or leave it out to have one given",
            ));
        }
        faults
    }
}

impl Inventory {
    pub fn load(depot: &Depot) -> Result<Inventory> {
        Ok(depot.read(FILE)?.unwrap_or_default())
    }

    /// Stores a change, with addresses for the nodes that lack them, unless anything would clash.
    pub fn change<T>(
        depot: &Depot,
        site: Option<&Site>,
        change: impl FnOnce(&mut Inventory) -> Result<T>,
    ) -> Result<T> {
        let _lock = depot.lock("inventory")?;
        let mut inventory = Inventory::load(depot)?;
        let outcome = change(&mut inventory)?;
        let mut faults = site
            .map(|site| inventory.give_addresses(site))
            .unwrap_or_default();
        faults.extend(inventory.clashes(site));
        if !faults.is_empty() {
            faults.truncate(100);
            return Err(Fault::new(
                format!("the inventory would be wrong:\n  {}", faults.join("\n  ")),
                "nothing was changed; mend these and try again",
            ));
        }
        depot.write(FILE, &inventory)?;
        Ok(outcome)
    }

    pub fn nodes(&self) -> impl Iterator<Item = &Machine> {
        self.machines.iter().filter(|machine| machine.is_node())
    }

    pub fn node(&self, name: &str) -> Option<&Machine> {
        self.nodes().find(|machine| machine.name == name)
    }

    /// The nodes that the site file has too, in its order.
    pub fn of_site<'a>(&'a self, site: &'a Site) -> impl Iterator<Item = (NodeId, &'a Machine)> {
        let by_name: HashMap<_, _> = self
            .nodes()
            .map(|machine| (machine.name.as_str(), machine))
            .collect();
        let nodes = (0..).map(NodeId).zip(&site.nodes);
        nodes.filter_map(move |(id, node)| Some((id, *by_name.get(node.name.as_str())?)))
    }

    /// Reads xCAT stanzas or a sheet. Of a machine that is known, it changes only what the file has.
    pub fn import(&mut self, bytes: &[u8], site: Option<&Site>) -> Result<Imported> {
        let mut imported = Imported::default();
        let machines = match site::text::decode(bytes) {
            Ok(text) if stanza::recognises(&text) => stanza::read(&text, &mut imported.notes)?,
            _ => sheet::read(bytes)?,
        };
        let key = |machine: &Machine| (machine.name.clone(), machine.kind().to_owned());
        let known: HashMap<_, _> = self.machines.iter().map(key).zip(0..).collect();
        let mut strangers = HashSet::new();
        for machine in machines {
            strangers.extend(machine.is_node().then(|| machine.name.clone()));
            let Some(&place) = known.get(&key(&machine)) else {
                imported.added += 1;
                self.machines.push(machine);
                continue;
            };
            let attributes = &mut self.machines[place].attributes;
            match machine
                .attributes
                .iter()
                .all(|(name, value)| attributes.get(name) == Some(value))
            {
                true => imported.unchanged += 1,
                false => imported.changed += 1,
            }
            attributes.extend(machine.attributes);
        }
        if let Some(site) = site {
            site.nodes
                .iter()
                .for_each(|node| _ = strangers.remove(node.name.as_str()));
            let mut strangers = Vec::from_iter(strangers);
            strangers.sort();
            let note = || {
                format!(
                    "{} are kept, but boot nothing until the site file has them",
                    hostlist::fold(&strangers)
                )
            };
            imported.notes.extend((!strangers.is_empty()).then(note));
        }
        Ok(imported)
    }

    pub fn export(&self, format: Format) -> String {
        match format {
            Format::Stanza => stanza::write(&self.machines),
            Format::Csv => sheet::write(&self.machines),
        }
    }

    /// Gives the site's nodes the lowest addresses that are free. Says who found none.
    fn give_addresses(&mut self, site: &Site) -> Vec<String> {
        let listed: HashSet<_> = site.nodes.iter().map(|node| node.name.as_str()).collect();
        let addresses = |machine: &Machine| NetworkKind::ALL.map(|kind| machine.address(kind));
        let mut taken: HashSet<_> = self.nodes().flat_map(addresses).flatten().collect();
        taken.extend(site.provisioning.boot.as_ref().map(|boot| boot.address));
        let mut faults = Vec::new();
        for network in &site.provisioning.networks {
            let is_free =
                |address: &Ipv4Addr| !taken.contains(address) && network.gateway != Some(*address);
            let (mut free, attribute) = (
                network.range.iter().filter(is_free),
                ADDRESSES[network.kind as usize],
            );
            let mut left_out = Vec::new();
            for machine in &mut self.machines {
                if machine.is_node()
                    && listed.contains(machine.name.as_str())
                    && machine.get(attribute).is_none()
                {
                    match free.next() {
                        Some(address) => drop(
                            machine
                                .attributes
                                .insert(attribute.to_owned(), address.to_string()),
                        ),
                        None => left_out.push(machine.name.clone()),
                    }
                }
            }
            if !left_out.is_empty() {
                let (name, nodes) = (network.kind.name(), hostlist::fold(left_out));
                faults.push(format!(
                    "the {name} network's range, {}, has no address left for {nodes}; widen it",
                    network.range
                ));
            }
        }
        faults
    }

    fn clashes(&self, site: Option<&Site>) -> Vec<String> {
        let boot = site.and_then(|site| site.provisioning.boot.as_ref());
        let mut holders = HashMap::new();
        holders.extend(boot.map(|boot| (format!("address {}", boot.address), "the centre")));
        let mut faults = Vec::new();
        for machine in self.nodes() {
            let macs = HashSet::<Mac>::from_iter(machine.macs())
                .into_iter()
                .map(|mac| format!("MAC address {mac}"));
            let own = [NetworkKind::Service, NetworkKind::Fabric].map(|kind| machine.address(kind));
            for what in macs.chain(
                own.iter()
                    .flatten()
                    .map(|address| format!("address {address}")),
            ) {
                if let Some(other) = holders.insert(what.clone(), &machine.name) {
                    faults.push(format!("{other} and {} have the same {what}", machine.name));
                }
            }
            if let Some((address, lent)) = own[0]
                .zip(boot.and_then(|boot| boot.discovery))
                .filter(|(own, lent)| lent.has(*own))
            {
                faults.push(format!(
                    "{} has {address}, and {lent} are lent to unknown machines",
                    machine.name
                ));
            }
        }
        // Nodes behind one BMC each name it with a port or a path of their own.
        for machine in self.nodes() {
            let Some(bmc) = machine.get("bmc") else {
                continue;
            };
            if let Some(other) = holders.insert(format!("address {bmc}"), &machine.name) {
                faults.push(format!(
                    "{other} and the BMC of {} have the same address {bmc}",
                    machine.name
                ));
            }
        }
        faults
    }
}

/// Takes the machines that a file has, each with its line, unless any is wrong or comes twice.
fn accept(machines: Vec<(u64, Machine)>, mut faults: Vec<String>) -> Result<Vec<Machine>> {
    let mut seen = HashMap::new();
    for (line, machine) in &machines {
        faults.extend(machine.faults().iter().map(|fault| {
            format!(
                "line {line}: {}: {fault}",
                site::text::printable(&machine.name)
            )
        }));
        if let Some(first) = seen.insert((&machine.name, machine.kind()), line) {
            faults.push(format!(
                "line {line}: {} is on line {first} too; give it once",
                site::text::quoted(&machine.name)
            ));
        }
    }
    site::sheet::faults(faults)?;
    Ok(machines.into_iter().map(|(_, machine)| machine).collect())
}
