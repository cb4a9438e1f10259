//! `demo`: a throwaway centre with a simulated year.

use std::path::Path;
use std::process::ExitCode;

use nix::sys::signal::{SigSet, Signal};
use nix::unistd::{getegid, geteuid};
use serde::Serialize;
use site::Time;

use super::throwaway::Throwaway;
use super::{Global, login};
use crate::failure::{Failure, Outcome};
use crate::output::{self, note};

#[derive(clap::Args)]
pub struct Args {
    /// How many days of history to simulate
    #[arg(long, default_value_t = 365, value_parser = clap::value_parser!(u16).range(14..=1830), value_name = "N")]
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
    let centre = Throwaway::new("demo")?;
    let caller = centre::daemon::person(geteuid().as_raw(), getegid().as_raw())?;
    note(format_args!("Simulating {} days of TARA...", args.days));
    demo::prepare(&centre.home, &caller, args.days, Time::now()).map_err(Failure::plain)?;

    let shown = show(global, &centre).and_then(|_| signals.wait().map_err(Failure::plain));
    note("Stopping the demonstration, and removing it.");
    shown.and(centre.remove())?;
    Ok(ExitCode::SUCCESS)
}

fn show(global: &Global, centre: &Throwaway) -> Outcome {
    let started = Started {
        home: centre.home.path(),
        link: login::link(&mut centre.start()?)?,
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
