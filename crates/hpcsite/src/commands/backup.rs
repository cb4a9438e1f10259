//! `backup` and `restore`.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use centre::Home;
use centre::backup::{self, Draft, Proof, Shelf};
use centre::daemon::Lock;
use jiff::tz::TimeZone;
use serde_json::json;
use site::Time;

use super::Global;
use super::provisioning::{site, size};
use super::receipt::counted;
use crate::failure::{Failure, Outcome};
use crate::output;

#[derive(clap::Args)]
pub struct Backup {
    /// Where it goes [default: list the scheduled backups]
    file: Option<PathBuf>,
    /// Take none, but restore FILE aside and audit its wallets
    #[arg(long, requires = "file", conflicts_with = "no_verify")]
    verify: bool,
    /// Do not do that with the new one, which is quicker
    #[arg(long, requires = "file")]
    no_verify: bool,
}

#[derive(clap::Args)]
pub struct Restore {
    /// The backup [default: the newest good one of the scheduled backups]
    file: Option<PathBuf>,
    /// Even if the home has a sound centre, which is set aside
    #[arg(long)]
    replace: bool,
}

fn shown(at: Time) -> String {
    at.show(&TimeZone::system())
}

pub fn backup(global: &Global, args: Backup) -> Outcome {
    let home = Home::find()?;
    let Some(file) = args.file else {
        return list(global, &home);
    };
    let proof = match args.verify {
        true => Some(backup::prove(&file, &std::env::temp_dir())?),
        false => take(&home, &file, !args.no_verify)?,
    };
    let bytes = file.metadata()?.len();
    let report =
        json!({ "file": site::Raw::from(file.clone()), "bytes": bytes, "verified": proof });
    output::report(global.json, &report, |out, _| {
        write!(out, "{} has the centre, in {}", file.display(), size(bytes))?;
        let Some(proof) = &proof else {
            return writeln!(out, ". It has not been verified.");
        };
        let (wallets, runs) = (
            counted(proof.wallets as u64, "wallet"),
            counted(proof.runs, "run"),
        );
        writeln!(
            out,
            ", as of {}.\nIt was restored aside, and its {wallets} and {runs} were audited.",
            shown(proof.taken)
        )?;
        proof
            .differences
            .iter()
            .try_for_each(|difference| writeln!(out, "  {difference}"))
    })?;
    match proof.is_none_or(|proof| proof.differences.is_empty()) {
        true => Ok(ExitCode::SUCCESS),
        false => Err(Failure::new(
            "its wallets do not add up",
            "keep an earlier backup, and run `hpcsite wallet audit`",
        )),
    }
}

fn take(home: &Home, file: &Path, verify: bool) -> Outcome<Option<Proof>> {
    if !home.store().exists() {
        let cause = format!("there is no centre in {}", home.path().display());
        return Err(Failure::new(
            cause,
            "HPCSITE_HOME names the folder that it lives in",
        ));
    }
    if centre::pair::is_standby(home)? {
        return Err(Failure::new(
            "this host is a standby",
            "take the backup on the primary",
        ));
    }
    // A backup begins with the name of its first member.
    let mut start = Vec::new();
    let is_backup = file.is_file()
        && std::fs::File::open(file)?
            .take(9)
            .read_to_end(&mut start)
            .is_ok()
        && [&b"store.db\0"[..], b""].contains(&&start[..]);
    if file.exists() && !is_backup {
        let cause = format!("{} exists, and is not a backup", file.display());
        return Err(Failure::new(cause, "name a new file"));
    }
    let draft = Draft::write(home, file)?;
    let proof = verify.then(|| draft.prove()).transpose()?;
    if file.exists()
        && proof
            .as_ref()
            .is_some_and(|proof| !proof.differences.is_empty())
    {
        let cause = format!(
            "the wallets do not add up, so {} was not replaced",
            file.display()
        );
        return Err(Failure::new(
            cause,
            "run `hpcsite wallet audit`, and name a new file",
        ));
    }
    Ok(draft.keep_as(file).map(|()| proof)?)
}

fn list(global: &Global, home: &Home) -> Outcome {
    let shelf = Shelf::of(home, &site(global)?);
    let (all, bytes) = (shelf.list(), |file: &Path| {
        file.metadata().map_or(0, |found| found.len())
    });
    let entry = |(taken, file): &(Time, PathBuf)| json!({ "taken": taken, "bytes": bytes(file), "file": site::Raw::from(file.clone()) });
    output::report(
        global.json,
        &Vec::from_iter(all.iter().map(entry)),
        |out, _| {
            if all.is_empty() {
                let remedy = "[backup] in the site file schedules them, and `hpcsite backup FILE` takes one now";
                return writeln!(
                    out,
                    "There are no backups in {}; {remedy}.",
                    shelf.folder.display()
                );
            }
            let row = |(taken, file): &(Time, PathBuf)| {
                [shown(*taken), size(bytes(file)), file.display().to_string()]
            };
            output::table(out, ["Taken", ">Size", "File"], all.iter().map(row))
        },
    )
}

pub fn restore(global: &Global, args: Restore) -> Outcome {
    let home = Home::find()?;
    let newest = || {
        let missing = || Failure::new("there is no good scheduled backup", "name a file");
        let site = site(global).map_err(|_| missing())?;
        backup::newest_good(&home, &site)
            .map(|(_, file)| file)
            .ok_or_else(missing)
    };
    let file = args.file.map_or_else(newest, Ok)?;
    let lock = Lock::take(&home).map_err(|error| Failure::new(error, "`hpcsite down` stops it"))?;
    let restored = backup::restore(&lock, &home, &file, args.replace)?;
    output::report(global.json, &restored, |out, restored| {
        writeln!(
            out,
            "{} has the centre as of {}, from {}.",
            home.path().display(),
            shown(restored.taken),
            file.display()
        )?;
        for folder in &restored.set_aside {
            writeln!(out, "What it had is in {}.", folder.display())?;
        }
        writeln!(
            out,
            "`hpcsite up` starts it. On Slurm it then catches up by itself. On the embedded engine its waiting jobs are held, since they may have run; `scontrol release` lets them go."
        )
    })
}
