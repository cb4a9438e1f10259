//! `slurm sync`: brings the ledger and Slurm up to date with each other now.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::mpsc;
use std::{mem, thread};

use protocol::{GetStatus, ImportRuns, Imported, SlurmRun, SyncSlurm, Synced};
use site::ClusterName;
use slurm::accounting::{Calendar, Reader};

use super::Global;
use crate::client::Client;
use crate::failure::{Failure, Outcome};
use crate::output;

/// The weight of one request, and so of one commit. Each commit writes a page for every user and
/// project that it touches, so the fewer the better, as long as other callers do not wait long.
const BATCH_BYTES: usize = 12 << 20;
/// More than a run takes in a request, beside its text.
const RUN_BYTES: usize = 200;
const MOST_FAULTS_SHOWN: usize = 20;

#[derive(clap::Args, Default)]
pub struct Args {
    /// Read all history again, for records that were edited long after they ended
    #[arg(long)]
    full: bool,
    /// Show the sacctmgr commands that managing Slurm's wallets would take, and run none
    #[arg(long)]
    dry_run: bool,
    /// Take runs from saved sacct output instead, such as history that Slurm has purged
    #[arg(long, value_name = "FILE", conflicts_with_all = ["full", "dry_run"])]
    dump: Option<PathBuf>,
}

pub fn main(
    global: &Global,
    Args {
        full,
        dry_run,
        dump,
    }: Args,
) -> Outcome {
    let mut client = Client::connect()?;
    let offline = dump.is_some();
    let synced = match dump {
        Some(path) => Synced {
            runs: import(&mut client, &path)?,
            ..Synced::default()
        },
        None => client.call(SyncSlurm {
            full,
            dry_run,
            runs_only: false,
        })?,
    };
    output::report(global.json, &synced, |out, Synced { runs, changes, .. }| {
        writeln!(
            out,
            "Runs: {} new, {} changed, {} as they were.",
            runs.new, runs.changed, runs.unchanged
        )?;
        match (changes.len(), dry_run) {
            _ if offline => Ok(()),
            (0, _) => writeln!(out, "Nothing to change in Slurm."),
            (_, true) => writeln!(out, "This would be run:\n  {}", changes.join("\n  ")),
            (_, false) => writeln!(out, "This was run:\n  {}", changes.join("\n  ")),
        }
    })?;
    synced.warnings.iter().for_each(output::warn);
    let unpriced = synced.runs.unpriced.iter().map(|name| {
        format!(
            "the runs of partition {name} were left out, because the site file has no rate for it"
        )
    });
    let faults: Vec<_> = synced.faults.iter().cloned().chain(unpriced).collect();
    if faults.is_empty() {
        Ok(ExitCode::SUCCESS)
    } else {
        Err(Failure::new(
            faults.join("\n"),
            "mend that and sync again; nothing is counted twice",
        ))
    }
}

/// The file is read through once before anything is sent, so that a bad one changes nothing.
fn import(client: &mut Client, path: &Path) -> Outcome<Imported> {
    let (own, zone) = (client.call(GetStatus)?.name, client.zone()?);
    let read = |visit: &mut dyn FnMut(ClusterName, SlurmRun) -> Outcome<()>| {
        let unreadable = |error| Failure::plain(format!("cannot read {}: {error}", path.display()));
        let mut reader = File::open(path)
            .and_then(|file| Reader::saved(file, Calendar::new(zone.clone())))
            .map_err(unreadable)?;
        let mut faults = Vec::new();
        while let Some(row) = reader
            .next_row()
            .transpose()
            .filter(|_| faults.len() < MOST_FAULTS_SHOWN)
        {
            let run = row.map_err(|fault| fault.to_string()).and_then(|row| {
                let cluster = if row.cluster.is_empty() {
                    Ok(own.clone())
                } else {
                    row.cluster.parse()
                };
                let run = slurm::live::check_columns(&row)
                    .and(cluster)
                    .and_then(
                        |cluster| Ok(slurm::live::slurm_run(&row)?.map(|run| (cluster, run))),
                    );
                run.map_err(|error| format!("line {}: {error}", row.line))
            });
            match run {
                Ok(run) => run.map_or(Ok(()), |(cluster, run)| visit(cluster, run))?,
                Err(fault) => faults.push(format!("{}, {fault}", path.display())),
            }
        }
        if faults.is_empty() {
            Ok(())
        } else {
            Err(Failure::new(faults.join("\n"), "nothing was imported"))
        }
    };

    let mut clusters = BTreeSet::new();
    read(&mut |cluster, _| {
        clusters.insert(cluster);
        Ok(())
    })?;
    // An empty batch is enough to learn whether the centre knows each cluster.
    for cluster in clusters {
        let runs = Vec::new();
        client.call(ImportRuns { cluster, runs })?;
    }
    thread::scope(|scope| {
        // The next batch is read while the centre commits this one.
        let (give, batches) = mpsc::sync_channel(0);
        let reader = scope.spawn(move || {
            let send = |(cluster, runs)| {
                let sent = give.send(ImportRuns { cluster, runs });
                sent.map_err(|_| Failure::plain("the centre takes no more runs"))
            };
            let (mut waiting, mut bytes) = (BTreeMap::<_, Vec<_>>::new(), 0);
            read(&mut |cluster, run| {
                bytes += weight(&run);
                waiting.entry(cluster).or_default().push(run);
                if bytes >= BATCH_BYTES {
                    bytes = 0;
                    mem::take(&mut waiting).into_iter().try_for_each(send)?;
                }
                Ok(())
            })?;
            waiting.into_iter().try_for_each(send)
        });
        let mut imported = Imported::default();
        for batch in batches {
            imported += client.call(batch)?;
        }
        let read = reader.join();
        read.unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
        Ok(imported)
    })
}

/// At least what it adds to a request.
fn weight(run: &SlurmRun) -> usize {
    let (user, account) = (run.user.as_str(), run.account.as_str());
    let texts = [
        user,
        account,
        &run.label,
        &run.name,
        &run.partition,
        &run.node_list,
    ];
    RUN_BYTES + texts.map(str::len).iter().sum::<usize>()
}
