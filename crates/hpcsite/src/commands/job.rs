//! `job`: explains one job.

use std::io::{self, Write};

use protocol::{Explain, Explanation, GetReceipt, Neighbour, SyncSlurm};
use sched::JobRef;
use site::text::printable;

use super::{Global, receipt};
use crate::client::Client;
use crate::failure::Outcome;
use crate::{on_slurm, output};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Say what a job waits for and what would start it sooner, or why it ended
    Why {
        /// A job, an array, or a task such as 12_3
        job: JobRef,
    },
    /// Show the arithmetic of a job's charge
    Receipt {
        /// A job, an array, or a task such as 12_3
        job: JobRef,
    },
}

pub fn main(global: &Global, command: Command) -> Outcome {
    let mut client = Client::connect()?;
    match command {
        Command::Receipt { job } => {
            let mut receipt = client.call(GetReceipt { job });
            if !receipt
                .as_ref()
                .is_ok_and(|receipt| !receipt.state.is_live())
                && on_slurm::find().is_some()
            {
                catch_up(&mut client);
                receipt = client.call(GetReceipt { job });
            }
            output::report(global.json, &receipt?, receipt::write)
        }
        Command::Why { job } => {
            let why = explain(&mut client, job)?;
            let zone = client.zone()?;
            output::report(global.json, &why, |out, why| write_why(out, why, &zone))
        }
    }
}

/// On Slurm, has the ledger read what has happened since its last cycle. If it cannot, the answer
/// is only as fresh as `status` says.
pub fn catch_up(client: &mut Client) {
    let _ = client.call(SyncSlurm {
        runs_only: true,
        ..SyncSlurm::default()
    });
}

pub fn explain(client: &mut Client, job: JobRef) -> Outcome<Explanation> {
    client.call(Explain { job })
}

fn write_why(out: &mut dyn Write, why: &Explanation, zone: &jiff::tz::TimeZone) -> io::Result<()> {
    writeln!(out, "{}", printable(&why.summary))?;
    why.details
        .iter()
        .try_for_each(|line| writeln!(out, "{}", printable(line)))?;
    let row = |job: &Neighbour| {
        let last = job
            .until
            .map(|until| until.show(zone))
            .or(job.priority.map(|priority| priority.to_string()));
        [
            format!("  {}", job.job),
            job.user.to_string(),
            job.project.to_string(),
            job.cores.to_string(),
            last.unwrap_or_default(),
        ]
    };
    for (title, jobs, last) in [
        ("Ahead of it", &why.ahead, ">Priority"),
        ("Running in its way", &why.in_the_way, "Ends by"),
    ] {
        if !jobs.is_empty() {
            writeln!(out, "\n{title}:")?;
            output::table(
                out,
                ["  Job", "User", "Project", ">Cores", last],
                jobs.iter().map(row),
            )?;
        }
    }
    if !why.advice.is_empty() {
        writeln!(out, "\nWhat you can do:")?;
    }
    why.advice
        .iter()
        .try_for_each(|line| writeln!(out, "  {}", printable(line)))
}
