//! `node`: what runs on a node, and what an administrator asks about one.

mod affinity;
mod agent;
mod bench;
mod check;
mod here;
mod inventory;
mod power;
mod setup;
mod status;
mod sync;

use std::path::PathBuf;

pub use self::setup::hooks_of_a_booted_node;
use super::provisioning::Consent;
use super::{Global, stacks};
use crate::failure::Outcome;

#[derive(clap::Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Show each task's cores, memory, GPU and network card
    Affinity(affinity::Show),
    /// Run a task on its own cores, with its nearest GPU and network card
    Exec(affinity::Exec),
    /// Check this node against the site file
    Check(check::Args),
    /// Measure this idle node's memory, cores and GPU links, and name what has slowed
    Bench(bench::Args),
    /// Sample this node and its jobs, for the centre and for Prometheus
    Agent(agent::Args),
    /// Show where the ranks of one of your jobs are on this node
    Stacks(stacks::OnNode),
    /// Show each node's agent, checks, image and overlay, or one node in full
    Status(status::Args),
    /// Write the keys with which nodes report to the centre
    Key(setup::Keys),
    /// Write the task prolog and the health check that Slurm runs
    Hooks,
    /// List the unknown machines that wait, or name them
    Adopt(inventory::Adopt),
    /// Part nodes from their machines, as when one is replaced
    Forget {
        /// Such as node[01-16]
        nodes: String,
        #[command(flatten)]
        consent: Consent,
    },
    /// Add to the inventory from xCAT stanzas or a CSV; - is standard input
    Import {
        /// The stanzas or the CSV
        file: PathBuf,
    },
    /// Write the inventory as xCAT stanzas or a CSV
    Export(inventory::Export),
    /// Write the hosts file and dnsmasq's files into a folder
    Render {
        /// Where to write them
        #[arg(value_name = "DIR")]
        folder: PathBuf,
    },
    /// Switch nodes on and off, choose their boot device, or join a console
    #[command(subcommand)]
    Power(power::Command),
    /// On a booted node: report, and take the overlay now
    Sync {
        /// Before its init has started
        #[arg(long, hide = true)]
        booting: bool,
    },
}

pub fn main(global: &Global, command: Command) -> Outcome {
    match command {
        Command::Affinity(args) => affinity::show(global, args),
        Command::Exec(args) => affinity::exec(args),
        Command::Check(args) => check::main(global, args),
        Command::Bench(args) => bench::main(global, args),
        Command::Agent(args) => agent::main(args),
        Command::Stacks(args) => stacks::on_node(global, args),
        Command::Status(args) => status::main(global, args),
        Command::Key(args) => setup::keys(global, args),
        Command::Hooks => setup::hooks(global),
        Command::Adopt(args) => inventory::adopt(global, args),
        Command::Forget { nodes, consent } => inventory::forget(global, &nodes, consent),
        Command::Import { file } => inventory::import(global, &file),
        Command::Export(args) => inventory::export(global, args),
        Command::Render { folder } => inventory::render(global, &folder),
        Command::Power(command) => power::main(global, command),
        Command::Sync { booting } => sync::main(booting),
    }
}
