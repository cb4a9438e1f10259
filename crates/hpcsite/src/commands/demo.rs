//! `demo`: a throwaway centre with a simulated year.

use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, ExitCode, Stdio};

use centre::Home;
use nix::sys::signal::{SigSet, Signal};
use nix::unistd::{getegid, geteuid};
use serde::Serialize;
use site::Time;
use tempfile::TempDir;

use super::{Global, login, up};
use crate::failure::{Failure, Outcome};
use crate::output::{self, note};

#[derive(clap::Args)]
pub struct Args {
    /// How many days of history to simulate
    #[arg(long, default_value_t = 365, value_parser = clap::value_parser!(u16).range(14..=1830))]
    days: u16,
}

#[derive(Serialize)]
struct Started<'a> {
    home: &'a Path,
    /// Signs in to the portal, once.
    link: String,
}

pub fn main(global: &Global, args: Args) -> Outcome {
    // They are taken only once there is a centre to stop, so that nothing is ever left behind.
    let signals = SigSet::from_iter([Signal::SIGINT, Signal::SIGTERM, Signal::SIGHUP]);
    signals.thread_block().map_err(Failure::plain)?;
    let folder = temporary_folder()?;
    let home = Home::at(folder.path())?;
    let caller = centre::daemon::person(geteuid().as_raw(), getegid().as_raw())?;
    note(format_args!("Simulating {} days of TARA...", args.days));
    demo::prepare(&home, &caller, args.days, Time::now()).map_err(Failure::plain)?;

    // Whatever site file the caller has named is some other centre's.
    let global = Global {
        site: None,
        ..*global
    };
    let shown = show(&global, &home).and_then(|_| signals.wait().map_err(Failure::plain));
    note("Stopping the demonstration, and removing it.");
    let stopped = stop(&global, &home);
    shown.and(stopped)?;
    folder.close()?;
    Ok(ExitCode::SUCCESS)
}

fn temporary_folder() -> Outcome<TempDir> {
    let private = std::fs::Permissions::from_mode(0o700);
    let folder = tempfile::Builder::new()
        .prefix("hpcsite-demo-")
        .permissions(private)
        .tempdir();
    folder.map_err(|error| {
        let cause = format!("cannot make a temporary folder: {error}");
        Failure::new(cause, "set TMPDIR to a folder on a local disk")
    })
}

fn show(global: &Global, home: &Home) -> Outcome {
    let (mut client, _) = up::ensure(global, home)?;
    let started = Started {
        home: home.path(),
        link: login::link(&mut client)?,
    };
    output::report(global.json, &started, |out, Started { home, link }| {
        write!(
            out,
            include_str!("demo.txt"),
            home = home.display(),
            link = link
        )
    })
}

fn stop(global: &Global, home: &Home) -> Outcome<()> {
    // Someone may have taken the centre down, and its jobs would outlive it.
    up::ensure(global, home)?;
    let status = Command::new(std::env::current_exe()?)
        .args(["down", "--cancel-jobs"])
        .env("HPCSITE_HOME", home.path())
        .stdout(Stdio::null())
        // Out of reach of a second Ctrl-C.
        .process_group(0)
        .status()?;
    match status.success() {
        true => Ok(()),
        false => Err(Failure::plain("the demonstration's centre did not stop")),
    }
}
