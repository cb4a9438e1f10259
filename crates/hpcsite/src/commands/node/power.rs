//! `node power`.

use std::collections::BTreeMap;
use std::os::unix::process::CommandExt;
use std::process::ExitCode;

use provision::inventory::Inventory;
use provision::power::{self, Device, Order, Power};
use serde_json::json;
use site::hostlist;

use crate::commands::Global;
use crate::commands::provisioning::{Consent, depot, names, site};
use crate::failure::{Failure, Outcome};
use crate::output;

#[derive(clap::Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Say which are on
    Status {
        /// Such as node[01-16] [default: all that have a BMC]
        nodes: Option<String>,
    },
    /// Switch them on, a few at a time
    On {
        /// Such as node[01-16]
        nodes: String,
    },
    /// Cut their power
    Off(Cut),
    /// Cut their power and switch them on again, a few at a time
    Cycle(Cut),
    /// Choose what they boot from next
    BootDevice {
        /// Such as node[01-16]
        nodes: String,
        /// What to boot from
        #[arg(value_parser = ["network", "pxe", "disk", "setup"])]
        device: String,
        /// At every boot, and not only the next
        #[arg(long)]
        always: bool,
        /// In UEFI mode; without it, IPMI asks for a legacy boot
        #[arg(long)]
        uefi: bool,
    },
    /// Join a node's serial console; ~. leaves it
    Console {
        /// The node's name
        node: String,
    },
}

#[derive(clap::Args)]
pub struct Cut {
    /// Such as node[01-16]
    nodes: String,
    #[command(flatten)]
    consent: Consent,
}

pub fn main(global: &Global, command: Command) -> Outcome {
    let (site, inventory) = (site(global)?, Inventory::load(&depot()?)?);
    let (list, order, consent) = match command {
        Command::Status { nodes } => (nodes, Order::Status, None),
        Command::On { nodes } => (Some(nodes), Order::On, None),
        Command::Off(Cut { nodes, consent }) => (Some(nodes), Order::Off, Some(consent)),
        Command::Cycle(Cut { nodes, consent }) => (Some(nodes), Order::Cycle, Some(consent)),
        Command::BootDevice {
            nodes,
            device,
            always,
            uefi,
        } => {
            let device = match device.as_str() {
                "disk" => Device::Disk,
                "setup" => Device::Setup,
                _ => Device::Network,
            };
            (
                Some(nodes),
                Order::BootFrom {
                    device,
                    always,
                    uefi,
                },
                None,
            )
        }
        Command::Console { node } => {
            let error = power::reach(&site, &inventory, &[node])?[0]
                .console()
                .exec();
            return Err(Failure::new(
                format!("cannot run ipmitool: {error}"),
                "install it",
            ));
        }
    };
    let all = || {
        inventory
            .nodes()
            .filter(|machine| machine.get("bmc").is_some())
            .map(|machine| machine.name.clone())
            .collect()
    };
    let nodes = list.as_deref().map(names).transpose()?.unwrap_or_else(all);
    let bmcs = power::reach(&site, &inventory, &nodes)?;
    if bmcs.is_empty() {
        return Err(Failure::new(
            "the inventory has no BMC",
            "import the nodes' bmc attribute with `hpcsite node import`",
        ));
    }
    if let Some(consent) = consent {
        consent.ask(format_args!(
            "This cuts the power of {}, whatever runs there",
            hostlist::fold(&nodes)
        ))?;
    }
    let outcomes = power::order_all(&bmcs, order, power::settings(&site)?);
    let entry = |(node, outcome): (_, &provision::Result<Option<Power>>)| json!({ "node": node, "power": outcome.as_ref().ok(), "error": outcome.as_ref().err().map(ToString::to_string) });
    let mut alike = BTreeMap::<_, Vec<_>>::new();
    for (node, outcome) in nodes.iter().zip(&outcomes) {
        let told = match outcome {
            Ok(Some(Power::On)) => "on".to_owned(),
            Ok(Some(Power::Off)) => "off".to_owned(),
            Ok(None) => "set".to_owned(),
            Err(fault) => fault.to_string(),
        };
        alike.entry(told).or_default().push(node);
    }
    output::report(
        global.json,
        &Vec::from_iter(nodes.iter().zip(&outcomes).map(entry)),
        |out, _| {
            alike
                .iter()
                .try_for_each(|(told, nodes)| writeln!(out, "{}: {told}", hostlist::fold(nodes)))
        },
    )?;
    Ok(ExitCode::from(u8::from(
        outcomes.iter().any(Result::is_err),
    )))
}
