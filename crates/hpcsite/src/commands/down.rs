//! `down`: stops the centre.

use std::time::{Duration, Instant};

use centre::Home;
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use protocol::{Action, Control, GetQueue, GetStatus, Until};
use sched::JobRef;
use serde::Serialize;

use super::Global;
use super::receipt::counted;
use crate::client::Client;
use crate::failure::{Failure, Outcome};
use crate::output;

const PATIENCE: Duration = Duration::from_secs(60);

#[derive(clap::Args)]
pub struct Args {
    /// First cancel every job, and wait for them to end
    #[arg(long)]
    cancel_jobs: bool,
}

#[derive(Serialize)]
struct Report {
    was_running: bool,
    running_jobs: u64,
    pending_jobs: u64,
}

pub fn main(global: &Global, args: Args) -> Outcome {
    let home = Home::find()?;
    let mut report = Report {
        was_running: false,
        running_jobs: 0,
        pending_jobs: 0,
    };
    if let Some(pid) = home.holder()?.map(Pid::from_raw) {
        let not_yours = |errno| {
            Failure::new(
                format!("cannot stop the centre, process {pid}: {errno}"),
                "only whoever started it, or root, can",
            )
        };
        kill(pid, None).map_err(not_yours)?;
        if args.cancel_jobs {
            cancel_all(Client::to(home.clone())?)?;
        }
        // It is stopped by a signal, so that this works on any version, and on one that is stuck.
        if let Ok(status) =
            Client::impatient(home.clone()).and_then(|mut client| client.call(GetStatus))
        {
            (report.running_jobs, report.pending_jobs) = (status.running_jobs, status.pending_jobs);
            if status.standby.is_some_and(|standby| !standby.following) {
                output::warn("the standby is not following, so it may lack the latest changes");
            }
        }
        kill(pid, Signal::SIGTERM).map_err(not_yours)?;
        let began = Instant::now();
        while home.holder()? == Some(pid.as_raw()) {
            if began.elapsed() > PATIENCE {
                return Err(Failure::new(
                    "the centre has not stopped",
                    format!("`kill -9 {pid}` is safe: it loses nothing that was acknowledged"),
                ));
            }
            std::thread::sleep(Duration::from_millis(5));
        }
        report.was_running = true;
    }
    output::report(global.json, &report, |out, report| {
        if !report.was_running {
            return writeln!(out, "No centre is running in {}.", home.path().display());
        }
        writeln!(out, "The centre is down.")?;
        if report.running_jobs + report.pending_jobs > 0 {
            let (running, pending) = (
                counted(report.running_jobs, "running job"),
                counted(report.pending_jobs, "pending job"),
            );
            writeln!(
                out,
                "It has {running} and {pending}. Running jobs go on, and are settled after `hpcsite up`."
            )?;
        }
        Ok(())
    })
}

fn cancel_all(mut client: Client) -> Outcome<()> {
    let mut jobs: Vec<JobRef> = client
        .call(GetQueue::default())?
        .iter()
        .map(|view| view.job.root().into())
        .collect();
    jobs.sort_unstable();
    jobs.dedup();
    client.call(Control {
        jobs: jobs.into_iter().map(Into::into).collect(),
        action: Action::Cancel,
    })?;
    client
        .call(GetQueue::default())?
        .iter()
        .try_for_each(|view| client.wait(view.job.reference(), Until::Ended).map(drop))
}
