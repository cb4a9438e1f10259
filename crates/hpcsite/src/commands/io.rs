//! `job io`: what Darshan saw of a job.

use std::io::{self, Write};
use std::path::PathBuf;

use protocol::words::counted;
use protocol::{GetReceipt, IoReport, RecordIo};
use sched::JobRef;
use site::text::printable;
use site::{Bytes, Site, Time};
use storage::darshan;

use super::Global;
use crate::client::Client;
use crate::failure::{Failure, Outcome};
use crate::output;

#[derive(clap::Args)]
pub struct Args {
    /// A job, whose report then has the findings too; or only a log, which needs no centre
    #[arg(value_name = "JOB|LOG")]
    first: PathBuf,
    /// What darshan-parser printed, or Darshan's own log [default: the job's, in the site's folder]
    log: Option<PathBuf>,
}

fn report(profile: &darshan::Profile, site: Option<&Site>) -> IoReport {
    profile.report(site.and_then(|site| site.storage.system.as_ref()?.targets.count))
}

/// Reads a job's log, and gives the centre what it shows.
pub fn record(
    client: &mut Client,
    site: Option<&Site>,
    job: JobRef,
    log: Option<PathBuf>,
) -> Outcome<IoReport> {
    let runs = client.call(GetReceipt { job })?.runs;
    let span = runs
        .first()
        .zip(runs.last())
        .map(|(first, last)| (first.started, last.ended.unwrap_or(Time::now())));
    let log = log.or_else(|| darshan::find(site?, job.id.0, span?)).ok_or_else(|| {
        Failure::new(
            format!("no Darshan log of job {job} was found"),
            format!("name it: hpcsite job io {job} LOG; the site's folder of logs is darshan in [storage]"),
        )
    })?;
    let profile = darshan::read(&log)?;
    // A task of an array has an id of its own.
    if let Some(other) = profile
        .job
        .filter(|&id| id != job.id.0 && job.task.is_none())
    {
        output::warn(format_args!(
            "{} says that it is of job {other}",
            log.display()
        ));
    }
    let report = report(&profile, site);
    client.call(RecordIo {
        job,
        report: report.clone(),
    })?;
    Ok(report)
}

pub fn main(global: &Global, Args { first, log }: Args) -> Outcome {
    let site = super::storage::site().ok();
    let found = match (first.to_string_lossy().parse::<JobRef>(), log) {
        (Ok(job), log) => {
            let mut client = Client::connect()?;
            super::job::fresh_receipt(&mut client, job)?;
            record(&mut client, site.as_ref(), job, log)?
        }
        (Err(_), None) => report(&darshan::read(&first)?, site.as_ref()),
        (Err(fault), Some(_)) => return Err(Failure::plain(fault).usage()),
    };
    if found.is_partial {
        output::warn("Darshan ran out of room, and did not record every file");
    }
    output::report(global.json, &found, write)
}

fn write(out: &mut dyn Write, it: &IoReport) -> io::Result<()> {
    let pattern = it
        .pattern
        .map_or("none, as no data moved", |pattern| pattern.name());
    writeln!(out, "Pattern    {pattern}")?;
    writeln!(
        out,
        "Processes  {}, with {}",
        it.processes,
        counted(it.files, "file")
    )?;
    writeln!(
        out,
        "Data       {} read, {} written",
        Bytes(it.bytes_read),
        Bytes(it.bytes_written)
    )?;
    writeln!(
        out,
        "Time       {:.1} s in I/O for the mean process, of a run of {:.0} s",
        it.io_s, it.run_s
    )?;
    it.setstripe
        .iter()
        .try_for_each(|line| writeln!(out, "Striping   {}", printable(line)))?;
    if it.findings.is_empty() {
        writeln!(out, "\nNothing in it looks slow.")?;
    } else if it.is_slight() {
        writeln!(
            out,
            "\nThat is under 1% of the run, so mending what follows gains little."
        )?;
    }
    it.findings
        .iter()
        .try_for_each(|found| writeln!(out, "\n{}\n  {}", found.text, printable(&found.advice)))
}
