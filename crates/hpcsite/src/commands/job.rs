//! `job`: explains one job.

use std::io::{self, Write};

use protocol::{
    Explain, Explanation, GetJobReport, GetReceipt, JobReport, Neighbour, Receipt, State, SyncSlurm,
};
use sched::JobRef;
use site::text::printable;

use super::{Global, receipt, stacks};
use crate::client::Client;
use crate::failure::{Failure, Outcome};
use crate::{on_slurm, output};

#[derive(clap::Subcommand)]
#[command(defer = true)]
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
    /// Name what a job wasted, and the #SBATCH lines to use next time
    Report {
        /// A job, an array, or a task such as 12_3
        job: JobRef,
    },
    /// Tell a job's pattern of I/O from its Darshan log, and how to speed it up
    Io(super::io::Args),
    /// Show where every rank of a running job is, as one tree
    Stacks(stacks::OfJob),
}

pub fn main(global: &Global, command: Command) -> Outcome {
    match command {
        Command::Receipt { job } => {
            let receipt = fresh_receipt(&mut Client::connect()?, job)?;
            output::report(global.json, &receipt, receipt::write)
        }
        Command::Report { job } => {
            let mut client = Client::connect()?;
            fresh_receipt(&mut client, job)?;
            // Most jobs have no log, and the report does without.
            let _ = super::io::record(&mut client, super::storage::site().ok().as_ref(), job, None);
            output::report(
                global.json,
                &client.call(GetJobReport { job })?,
                write_report,
            )
        }
        Command::Io(args) => super::io::main(global, args),
        Command::Stacks(args) => stacks::of_job(global, args),
        Command::Why { job } => {
            let mut client = Client::connect()?;
            let why = explain(&mut client, job)?;
            let zone = client.zone()?;
            output::report(global.json, &why, |out, why| write_why(out, why, &zone))
        }
    }
}

pub fn fresh_receipt(client: &mut Client, job: JobRef) -> Outcome<Receipt> {
    let receipt = client.call(GetReceipt { job });
    // A job from before a move to Slurm may have given up its id to one that has not been read yet.
    let is_final = receipt.as_ref().is_ok_and(|receipt| {
        !receipt.state.is_live() && receipt.runs.iter().all(|run| run.on_slurm)
    });
    if is_final || on_slurm::find().is_none() {
        return receipt;
    }
    catch_up(client);
    // The ledger knows Slurm's jobs only by their runs.
    client
        .call(GetReceipt { job })
        .map_err(|failure| match explain(client, job) {
            Ok(why) if why.state == State::Pending => Failure::new(
                format!("job {job} has not started, so nothing has been charged"),
                format!("`hpcsite job why {job}` says what it waits for"),
            ),
            _ => failure,
        })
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

fn write_report(out: &mut dyn Write, report: &JobReport) -> io::Result<()> {
    writeln!(out, "{}", report.summary)?;
    for used in &report.uses {
        writeln!(
            out,
            "  {:<7}{:>4.0}%  {}",
            used.what, used.percent, used.text
        )?;
    }
    for problem in &report.problems {
        write!(out, "\n{}", printable(&problem.text))?;
        if problem.wasted_su > site::Su::ZERO {
            write!(out, " That wasted about {} SU.", problem.wasted_su)?;
        }
        writeln!(out, "\n  {}", problem.advice)?;
    }
    for (title, lines) in [
        ("Next time", &report.sbatch),
        ("Not known", &report.unknown),
    ] {
        if !lines.is_empty() {
            writeln!(out, "\n{title}:\n  {}", lines.join("\n  "))?;
        }
    }
    Ok(())
}
