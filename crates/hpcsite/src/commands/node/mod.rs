//! `node`: what runs on a node, and what an administrator asks about one.

mod affinity;
mod agent;
mod bench;
mod check;
mod here;
mod setup;
mod status;

use super::{Global, stacks};
use crate::failure::Outcome;

#[derive(clap::Subcommand)]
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
    /// Show each node's agent and checks, or one node in full
    Status(status::Args),
    /// Write the keys with which nodes report to the centre
    Key(setup::Keys),
    /// Write the task prolog and the health check that Slurm runs
    Hooks,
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
    }
}
