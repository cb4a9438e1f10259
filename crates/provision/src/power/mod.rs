//! Nodes' management controllers, by IPMI or Redfish.

mod ipmi;
mod redfish;

use std::process::Command;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use serde::Serialize;
use site::provision::{BmcProtocol, PowerControl};
use site::{Site, hostlist};

use crate::inventory::Inventory;
use crate::{Fault, Result};

/// How many controllers are spoken to at one time.
const AT_ONCE: usize = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    Status,
    On,
    /// At once, as the plug would.
    Off,
    /// Off and on again; or on, if it was off.
    Cycle,
    /// For the next boot, or for all.
    BootFrom {
        device: Device,
        always: bool,
        uefi: bool,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Device {
    Network,
    Disk,
    Setup,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Power {
    On,
    Off,
}

/// One node's controller. It has no `Debug`, since it holds a password.
pub struct Bmc {
    pub node: String,
    /// A host, with a port if it needs one; or, for Redfish, a URL.
    address: String,
    user: String,
    password: String,
    cipher_suite: Option<u32>,
    /// For Redfish.
    client: Option<ureq::Agent>,
}

/// The controllers of `nodes`. Their own `mgt`, `bmcusername` and `bmcpassword` count before `[power]`.
pub fn reach(site: &Site, inventory: &Inventory, nodes: &[String]) -> Result<Vec<Bmc>> {
    let settings = settings(site)?;
    let unusable =
        |error: signin::Error| Fault::new(error.to_string(), "see to [power] in the site file");
    let password = settings
        .password_file
        .as_deref()
        .map(signin::read_secret)
        .transpose()
        .map_err(unusable)?;
    let machines: std::collections::HashMap<_, _> = inventory
        .nodes()
        .map(|machine| (&machine.name, machine))
        .collect();
    let (mut bmcs, mut lacking, mut client) = (Vec::new(), Vec::new(), None);
    for node in nodes {
        let Some((machine, address)) = machines
            .get(node)
            .and_then(|machine| Some((machine, machine.get("bmc")?)))
        else {
            lacking.push(node);
            continue;
        };
        let is_redfish = match machine.get("mgt") {
            Some("ipmi") => false,
            Some("redfish" | "openbmc") => true,
            _ => settings.protocol == BmcProtocol::Redfish || address.contains("://"),
        };
        if is_redfish && client.is_none() {
            client = Some(redfish::client(settings).map_err(unusable)?);
        }
        let no_password = || {
            Fault::new(
                format!("there is no password for the BMC of {node}"),
                "give password_file under [power]",
            )
        };
        bmcs.push(Bmc {
            node: node.clone(),
            address: address.to_owned(),
            user: machine
                .get("bmcusername")
                .unwrap_or(&settings.user)
                .to_owned(),
            password: machine
                .get("bmcpassword")
                .or(password.as_deref())
                .ok_or_else(no_password)?
                .to_owned(),
            cipher_suite: settings.cipher_suite,
            client: client.clone().filter(|_| is_redfish),
        });
    }
    match lacking.is_empty() {
        true => Ok(bmcs),
        false => Err(Fault::new(
            format!("the inventory has no BMC for {}", hostlist::fold(lacking)),
            "import their bmc attribute with `hpcsite node import`",
        )),
    }
}

pub fn settings(site: &Site) -> Result<&PowerControl> {
    let missing = || {
        Fault::new(
            "the site file does not say how BMCs are reached",
            "add [power], with user and password_file",
        )
    };
    site.provisioning.power.as_ref().ok_or_else(missing)
}

impl Bmc {
    /// Returns the power that it has, or is going to; none for a change of device.
    pub fn obey(&self, order: Order) -> Result<Option<Power>> {
        let tell = |order| match &self.client {
            Some(client) => redfish::tell(self, client, order),
            None => ipmi::tell(self, order),
        };
        let obey = || {
            if matches!(order, Order::Status | Order::BootFrom { .. }) {
                return tell(order);
            }
            // Controllers refuse, or fail, to do what has been done.
            match (order, tell(Order::Status)?) {
                (Order::On, now @ Some(Power::On)) | (Order::Off, now @ Some(Power::Off)) => {
                    Ok(now)
                }
                (Order::Off, _) => tell(order).map(|_| Some(Power::Off)),
                (Order::Cycle, Some(Power::Off)) => tell(Order::On).map(|_| Some(Power::On)),
                _ => tell(order).map(|_| Some(Power::On)),
            }
        };
        obey().map_err(|cause: String| {
            Fault::new(
                format!(
                    "the BMC at {} {}",
                    self.address,
                    site::text::printable(&cause)
                ),
                "see to its address, its network and the account under [power]",
            )
        })
    }

    /// A program that joins the terminal to the node's serial line. Redfish has no console of its
    /// own, so this is IPMI's on either kind.
    pub fn console(&self) -> Command {
        let mut command = ipmi::command(self);
        command.args(["sol", "activate"]);
        command
    }
}

/// Gives each its order, many at a time. No more than `together` are switched on within any
/// `stagger`, however long each takes to answer.
pub fn order_all(
    bmcs: &[Bmc],
    order: Order,
    settings: &PowerControl,
) -> Vec<Result<Option<Power>>> {
    let draws_current = matches!(order, Order::On | Order::Cycle);
    let threads = if draws_current {
        settings.together as usize
    } else {
        AT_ONCE
    };
    let pause = Duration::from_secs(if draws_current { settings.stagger.0 } else { 0 });
    let (next, outcomes) = (AtomicUsize::new(0), Mutex::new(Vec::new()));
    // Each thread switches one node on, and then rests.
    let work = || {
        let mut rested = Instant::now();
        loop {
            let place = next.fetch_add(1, Ordering::Relaxed);
            let Some(bmc) = bmcs.get(place) else { break };
            std::thread::sleep(rested.saturating_duration_since(Instant::now()));
            let outcome = bmc.obey(order);
            rested = Instant::now() + pause;
            outcomes
                .lock()
                .unwrap_or_else(PoisonError::into_inner)
                .push((place, outcome));
        }
    };
    std::thread::scope(|scope| {
        for _ in 1..threads.min(bmcs.len()) {
            let _ = std::thread::Builder::new().spawn_scoped(scope, work);
        }
        work();
    });
    let mut outcomes = outcomes
        .into_inner()
        .unwrap_or_else(PoisonError::into_inner);
    outcomes.sort_by_key(|&(place, _)| place);
    outcomes.into_iter().map(|(_, outcome)| outcome).collect()
}
