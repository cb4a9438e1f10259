//! `run` where the engine is Slurm: its own `sbatch` submits, and the centre gives the receipt.

use std::ffi::OsString;
use std::io::Write;
use std::path::PathBuf;
use std::process::{ExitCode, Stdio};
use std::thread::sleep;
use std::time::Duration;

use protocol::{GetReceipt, Raw, Receipt, Submission};
use sched::JobRef;
use site::{Seconds, Time};
use slurm::live::Slurm;

use super::tail::Tails;
use super::{POLL, cancel_on_interrupt, show_receipt, tell_of_wait};
use crate::client::Client;
use crate::commands::Global;
use crate::failure::{Failure, Outcome};
use crate::output::note;

/// The controller is asked often at first, and then rarely, since every user may be doing this.
const FIRST_LOOK: Duration = Duration::from_millis(250);
const RAREST_LOOK: Duration = Duration::from_secs(10);
/// How often to look for a job's end in the accounting, a second apart.
const TRIES: u64 = 20;

/// `options` are sbatch's, as they were typed; the script goes as it was read and cleaned.
pub fn run(
    global: &Global,
    slurm: &Slurm,
    client: &mut Client,
    options: Vec<OsString>,
    submission: &Submission,
    mut tails: Tails,
) -> Outcome {
    if let Ok(site) = crate::commands::storage::site() {
        storage::stage::Directives::check(&submission.script.0, &site)?;
    }
    let job = submit(slurm, options, submission)?;
    let mut scancel = slurm.as_user("scancel")?;
    cancel_on_interrupt(job, move || {
        Ok(scancel.arg(job.to_string()).status().map(drop)?)
    })?;
    note(format_args!("Submitted job {job} to Slurm."));

    let (mut pause, mut told) = (FIRST_LOOK, false);
    loop {
        let queued = slurm.queued_job(job);
        // A controller that does not answer for a while changes nothing about the job.
        let is_over = queued.as_ref().is_ok_and(Vec::is_empty);
        let waits = queued.is_ok_and(|parts| parts.iter().all(|part| part.waits()));
        if is_over || !waits {
            output_files(slurm, job)
                .iter()
                .for_each(|files| tails.watch(files));
            tails.copy()?;
        } else if pause >= Duration::from_secs(1) && !std::mem::replace(&mut told, true) {
            tell_of_wait(job, crate::commands::job::explain(client, job));
        }
        if is_over {
            break;
        }
        for _ in 0..pause.as_millis() / POLL.as_millis() {
            sleep(POLL);
            tails.copy()?;
        }
        pause = pause.mul_f32(1.2).min(RAREST_LOOK);
    }
    let tasks = submission
        .array
        .as_ref()
        .map_or(1, |array| array.tasks.len());
    let Some(receipt) = settled(client, job, tasks as usize) else {
        let cause =
            format!("job {job} has left the queue, and the ledger has no run of it that has ended");
        return Err(Failure::new(
            cause,
            format!(
                "it may have been cancelled before it started; if not, try `hpcsite job receipt {job}` later"
            ),
        ));
    };
    let last_runs = receipt
        .runs
        .chunk_by(|a, b| a.job == b.job)
        .filter_map(<[_]>::last);
    let status = last_runs
        .map(|run| run.exit.status(run.state))
        .max()
        .unwrap_or(1);
    show_receipt(global, client, job, &receipt).map(|()| ExitCode::from(status))
}

fn submit(slurm: &Slurm, options: Vec<OsString>, submission: &Submission) -> Outcome<JobRef> {
    let mut sbatch = slurm.as_user("sbatch")?;
    let wraps = options
        .iter()
        .any(|word| word.as_encoded_bytes().starts_with(b"--wra"));
    sbatch
        .args(["--parsable", &format!("--job-name={}", submission.name)])
        .args(options);
    if !wraps {
        sbatch
            .arg("/dev/stdin")
            .args(submission.details.arguments.iter().map(Raw::as_os_str));
    }
    let mut child = sbatch
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()?;
    // If sbatch has given up already, it has said why.
    let _ = child
        .stdin
        .take()
        .map(|mut stdin| stdin.write_all(&submission.script.0));
    let printed = String::from_utf8_lossy(&child.wait_with_output()?.stdout).into_owned();
    let id = printed
        .lines()
        .last()
        .and_then(|line| line.split(';').next()?.trim().parse().ok());
    id.ok_or_else(|| Failure::plain("Slurm did not take the job"))
}

/// Standard output and error of the job, or of each task of it that has started.
fn output_files(slurm: &Slurm, job: JobRef) -> Vec<[Option<PathBuf>; 2]> {
    let shown = slurm
        .output("scontrol", &["show", "job", &job.to_string()])
        .unwrap_or_default();
    let started = shown
        .split("\n\n")
        .filter(|record| !record.contains("JobState=PENDING"));
    let path = |record: &str, key| {
        record
            .lines()
            .find_map(|line| line.trim_start().strip_prefix(key).map(PathBuf::from))
    };
    started
        .map(|record| [path(record, "StdOut="), path(record, "StdErr=")])
        .collect()
}

/// The end of a job takes a moment to reach slurmdbd, and from there the ledger. Tasks that were
/// cancelled before they started never do.
fn settled(client: &mut Client, job: JobRef, tasks: usize) -> Option<Receipt> {
    // Until it is read, the id may still name an older job.
    let is_recent = |receipt: &Receipt| {
        receipt
            .runs
            .iter()
            .filter_map(|run| run.ended)
            .any(|ended| Time::now().since(ended) < Seconds::HOUR)
    };
    let mut latest = None;
    for attempt in 0..TRIES {
        sleep(Duration::from_secs(attempt.min(1)));
        crate::commands::job::catch_up(client);
        latest = client
            .call(GetReceipt { job })
            .ok()
            .filter(|receipt| !receipt.state.is_live() && is_recent(receipt));
        if latest
            .as_ref()
            .is_some_and(|receipt| receipt.runs.chunk_by(|a, b| a.job == b.job).count() >= tasks)
        {
            break;
        }
    }
    latest
}
