//! `fabric reroute`.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use fabric::Fabric;
use fabric::reroute::{Rerouting, reroute};
use fabric::routing::{Routing, Tables};
use serde_json::json;
use site::Bytes;

use super::jobs::Jobs;
use super::{Busy, Global, Which, cannot_write, notes, save, scaled};
use crate::failure::{Failure, Outcome};
use crate::output;

/// Of the changes. The JSON has them all.
const MOST_SHOWN: usize = 20;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    which: Which,
    /// Its present tables: the output of dump_fts, or opensm-lfts.dump
    #[arg(long, value_name = "FILE")]
    tables: Option<PathBuf>,
    #[command(flatten)]
    jobs: Jobs,
    /// Relieve the links with more than this load, such as 2GB [default: the lower bound]
    #[arg(long, value_name = "BYTES")]
    threshold: Option<Bytes>,
    /// Write the new tables into this file, and keep the present ones in FILE.old.N
    #[arg(long, value_name = "FILE", requires = "tables")]
    write: Option<PathBuf>,
}

pub fn main(global: &Global, args: Args) -> Outcome {
    if !args.jobs.are_given() {
        let remedy = "give --matrix or --job, or: squeue -h -t R -o '%i %N' | hpcsite fabric reroute --jobs - ...";
        return Err(Failure::new("there is no traffic to route", remedy).usage());
    }
    let fabric = args.which.open(global)?;
    let present = match &args.tables {
        Some(path) => Tables::read(path, &fabric)?,
        None => {
            let modelled = Tables::modelled(&fabric)?;
            notes(&[format!(
                "with no --tables, this is a rehearsal that starts from {}",
                Routing::usual(&fabric).name()
            )]);
            modelled
        }
    };
    let flows: Vec<_> = args
        .jobs
        .on(&fabric)?
        .into_iter()
        .flat_map(|job| job.flows)
        .collect();
    let fastest = fabric
        .cables
        .iter()
        .map(|cable| cable.speed.0)
        .max()
        .unwrap_or(1);
    let rerouting = reroute(
        &fabric,
        &present,
        &flows,
        args.threshold.map(|bytes| bytes.0 as f64 / fastest as f64),
    )?;
    if !global.json {
        output::print(|out| show(out, &rerouting))?;
    }
    let rollback = args
        .write
        .as_deref()
        .map(|path| write(path, &fabric, &present, &rerouting.tables))
        .transpose()?;
    if global.json {
        let mut report = json!(rerouting);
        [report["written"], report["rollback"]] =
            [&args.write, &rollback].map(|path| json!(path.as_deref().map(Path::to_string_lossy)));
        return output::json(&report);
    }
    match args.write.zip(rollback) {
        Some((new, old)) => output::note(format_args!(
            "Wrote {new}. Run OpenSM with `-R file -U {new}`, and send it SIGHUP after each change.\nTo go back: cp {} {new}, and SIGHUP again.\nTables from a file do not follow a link that fails: return to your usual engine if one does.",
            old.display(),
            new = new.display(),
        )),
        None if args.tables.is_some() => {
            output::note("Nothing was written. To write these tables, add --write FILE.")
        }
        None => {}
    }
    Ok(std::process::ExitCode::SUCCESS)
}

fn show(out: &mut dyn Write, rerouting: &Rerouting) -> io::Result<()> {
    let Rerouting {
        before,
        after,
        lower_bound_seconds,
        changes,
        proof,
        ..
    } = rerouting;
    writeln!(out, "The hottest link between switches")?;
    writeln!(out, "  Now          {}", Busy(before.as_ref()))?;
    writeln!(out, "  Then         {}", Busy(after.as_ref()))?;
    if let Some((before, after)) = before.as_ref().zip(after.as_ref()) {
        let gain = 100.0 * (1.0 - after.seconds / before.seconds).max(0.0);
        writeln!(
            out,
            "  Lighter by   {gain:.0}%; no tables could bring it below {}",
            scaled(*lower_bound_seconds, "s")
        )?;
    }
    writeln!(
        out,
        "All {} pairs of ports are reachable, and the routes have no credit loop.",
        proof.pairs
    )?;
    writeln!(out, "Entries that change: {}", changes.len())?;
    if !changes.is_empty() {
        writeln!(out)?;
        let rows = changes.iter().take(MOST_SHOWN).map(|change| {
            let [lid, from, to] =
                [change.lid, change.from_port, change.to_port].map(|number| number.to_string());
            [
                change.switch.clone(),
                change.destination.clone(),
                lid,
                from,
                to,
            ]
        });
        output::table(
            out,
            ["Switch", "Destination", ">LID", ">Port now", ">Port then"],
            rows,
        )?;
    }
    match changes.len().saturating_sub(MOST_SHOWN) {
        0 => Ok(()),
        more => writeln!(out, "and {more} more, which --json lists"),
    }
}

/// The present tables are on the disk before `path` changes. Says where.
fn write(path: &Path, fabric: &Fabric, present: &Tables, new: &Tables) -> Outcome<PathBuf> {
    if path.is_dir() {
        return Err(cannot_write(path, &io::ErrorKind::IsADirectory.into()));
    }
    let mut number = 0;
    let rollback = loop {
        number += 1;
        let name = path.with_added_extension(format!("old.{number}"));
        match File::create_new(&name) {
            Ok(_) => break name,
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {}
            Err(error) => return Err(cannot_write(&name, &error)),
        }
    };
    let durably = |path: &Path, tables: &Tables| {
        save(path, &|out| tables.write(fabric, out))?;
        File::open(path)
            .and_then(|file| file.sync_all())
            .map_err(|error| cannot_write(path, &error))
    };
    durably(&rollback, present).inspect_err(|_| drop(fs::remove_file(&rollback)))?;
    durably(path, new).map(|()| rollback)
}
