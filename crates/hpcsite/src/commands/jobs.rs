//! The jobs that hpcsite's own commands submit and wait for. They go through `sbatch` and `squeue`,
//! as a user's would, and so work alike on both engines.

use std::io::Write;
use std::process::{Command, Stdio};
use std::time::Duration;

use sched::JobId;

use crate::failure::{Failure, Outcome};
use crate::on_slurm;

/// A job that waits or runs.
pub struct Queued {
    pub id: JobId,
    pub is_running: bool,
    pub name: String,
}

/// What it says of a failure goes to stderr. The error is then only that it failed.
fn run(name: &str, args: &[impl AsRef<std::ffi::OsStr>], input: &str) -> Outcome<String> {
    let mut command = Command::new(std::env::current_exe()?);
    let site_file = on_slurm::site_file(&centre::Home::find()?);
    let site_file = site_file.map(std::path::absolute).transpose()?;
    command.arg(name).args(args);
    command.envs(site_file.map(|file| ("HPCSITE_SITE", file)));
    let mut child = command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()?;
    // If it has given up already, it has said why.
    let _ = (child.stdin.take()).map(|mut stdin| stdin.write_all(input.as_bytes()));
    let ran = child.wait_with_output()?;
    match ran.status.success() {
        true => Ok(String::from_utf8_lossy(&ran.stdout).into_owned()),
        false => Err(Failure::plain(format!("{name} has failed"))),
    }
}

pub fn submit(mut options: Vec<std::ffi::OsString>, script: &str) -> Outcome<JobId> {
    options.push("--parsable".into());
    let printed = run("sbatch", &options, script)?;
    let id = (printed.lines().last()).and_then(|line| line.split(';').next()?.trim().parse().ok());
    id.map(JobId)
        .ok_or_else(|| Failure::plain("no job was submitted"))
}

/// `filter` is one of squeue's options.
pub fn queued(filter: &str) -> Outcome<Vec<Queued>> {
    let job = |line: &str| {
        let mut words = line.splitn(3, ' ');
        Some(Queued {
            id: JobId(words.next()?.parse().ok()?),
            is_running: words.next()? != "PD",
            name: words.next()?.to_owned(),
        })
    };
    let printed = run("squeue", &["--noheader", "--format=%A %t %j", filter], "")?;
    Ok(printed.lines().filter_map(job).collect())
}

/// Sleeps between two looks at the queue, for longer each time.
pub struct Pause(Duration);

impl Pause {
    pub fn new() -> Pause {
        Pause(Duration::from_millis(200))
    }

    pub fn take(&mut self) {
        std::thread::sleep(self.0);
        self.0 = self.0.mul_f32(1.05).min(Duration::from_secs(10));
    }
}
