//! `storage restore`.

use std::path::PathBuf;
use std::process::ExitCode;

use nix::unistd::{User, geteuid};
use protocol::NoteRestore;
use protocol::words::counted;
use site::{Bytes, Site};
use storage::purge::Restore;

use super::walking::tell;
use crate::client::Client;
use crate::commands::Global;
use crate::failure::{Failure, Outcome};
use crate::output::{self, Listing};

#[derive(clap::Args)]
pub struct Args {
    /// The path that a file had, or a folder, for all that was below it
    #[arg(required_unless_present = "list")]
    path: Option<PathBuf>,
    /// Only list what is held
    #[arg(long)]
    list: bool,
    /// Into this folder, rather than where they were
    #[arg(long, value_name = "DIR", conflicts_with = "list")]
    to: Option<PathBuf>,
    /// Only this owner's files [default: everyone's for root, and otherwise yours]
    #[arg(long, value_name = "USER")]
    user: Option<String>,
}

fn owner(name: Option<String>) -> Outcome<Option<u32>> {
    let Some(name) = name else {
        return Ok((!geteuid().is_root()).then(|| geteuid().as_raw()));
    };
    let known = User::from_name(&name)
        .ok()
        .flatten()
        .map(|user| user.uid.as_raw());
    let uid = known.or(name.parse().ok());
    uid.map(Some).ok_or_else(|| {
        Failure::new(
            format!("there is no user {name}"),
            "give the number of one who has left",
        )
    })
}

fn list(global: &Global, site: &Site, path: Option<PathBuf>, uid: Option<u32>) -> Outcome {
    let purged = site
        .storage
        .areas
        .iter()
        .filter(|area| area.purge.is_some());
    let paths = path.map_or(purged.map(|area| area.path.clone()).collect(), |path| {
        vec![path]
    });
    let heading = format!("{:<10}  {:<10}  {:>11}  Path", "Held", "Deleted", "Size");
    let (mut listing, zone) = (Listing::new(global.json, heading), &site.timezone);
    for path in paths {
        tell(&Restore::new(&site.storage, &path, uid)?.list(|file| {
            let (held, deleted) = (file.held.day(zone), file.deleted_from.day(zone));
            listing.add(&file, || {
                format!(
                    "{held}  {deleted:<10}  {:>11}  {}",
                    Bytes(file.bytes),
                    file.path
                )
            });
        })?);
    }
    listing.finish("Nothing is held.")
}

pub fn main(global: &Global, args: Args) -> Outcome {
    let (site, uid) = (super::site()?, owner(args.user)?);
    let path = match args.path {
        Some(path) if !args.list => path,
        path => return list(global, &site, path, uid),
    };
    let done = Restore::new(&site.storage, &path, uid)?.run(args.to.as_deref())?;
    let (files, path) = (
        done.amount.files,
        storage::path::resolve(&path).display().to_string(),
    );
    if files + done.already + done.left.failed == 0 {
        return Err(Failure::new(
            format!("nothing is held of {path}"),
            "`hpcsite storage restore --list` shows what is",
        ));
    }
    if files > 0 {
        let _ = Client::connect().and_then(|mut client| client.call(NoteRestore { path, files }));
    }
    output::report(global.json, &done, |out, done| {
        writeln!(out, "Restored {}.", done.amount)?;
        match done.already {
            0 => Ok(()),
            count => writeln!(out, "Back already: {}.", counted(count, "file")),
        }
    })?;
    match tell(&done.left) {
        true => Err(Failure::new(
            format!("{} still held", counted(done.left.failed, "file")),
            "nothing is overwritten; --to DIR puts them elsewhere",
        )),
        false => Ok(ExitCode::SUCCESS),
    }
}
