//! The speed of a replay.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use super::figure::{Amount, Figure, Target};
use super::{Pinned, pinned};
use crate::centre::Centre;
use crate::scratch::Scratch;
use crate::shell::{Shell, tool};
use crate::workspace;

/// The Parallel Workloads Archive's KTH-SP2 log, which is not ours to ship.
const LOG: &str = "HPCSITE_KTH_LOG";

/// EASY on a real log, beside AccaSim.
pub fn easy(binary: &Path) -> Result<Vec<Figure>> {
    let log = std::env::var_os(LOG).with_context(|| {
        format!("set {LOG} to the path of KTH-SP2.swf.gz, from the Parallel Workloads Archive")
    })?;
    let scratch = Scratch::new()?;
    let shell = Centre::new(&scratch, scratch.shell(), binary)?.shell;
    let shell = shell
        .with(LOG, std::path::absolute(log)?)
        .with_programs(&accasim()?);
    let shell = shell.with("PEER", workspace::file("bench/easy.py"));
    shell.ok(&format!("zcat -f \"${LOG}\" > log.swf"))?;
    let ours = pinned(
        &shell,
        11,
        "hpcsite twin replay log.swf --policy easy --json",
    )?;
    let theirs = pinned(
        &shell,
        1,
        &format!("python \"$PEER\" log.swf {}", ours.json["cores"]),
    )?;
    let [jobs, their_jobs] = [&ours, &theirs].map(|run| count(&run.json));
    ensure!(
        jobs > 0 && jobs == their_jobs,
        "{jobs} jobs ran here, and {their_jobs} there"
    );
    Ok(vec![
        Figure::new(
            "EASY on the KTH log, jobs on one core",
            Amount::rate(jobs, ours.time),
        )
        .beside("AccaSim", Amount::rate(jobs, theirs.time))
        .target(Target::RatioAtLeast(100.0))
        .target(Target::Over(Amount::PerSecond(1e6))),
    ])
}

/// TARA's own policy, at its own utilisation.
pub fn tara(binary: &Path) -> Result<Vec<Figure>> {
    let scratch = Scratch::new()?;
    let shell = Centre::new(&scratch, scratch.shell(), binary)?.shell;
    shell.ok("hpcsite init --example tara")?;
    let (small, large) = (replay(&shell, 100_000)?, replay(&shell, 1_000_000)?);
    let what = "A million jobs under TARA's policy";
    Ok(vec![
        Figure::new(what, Amount::Time(large.time))
            .beside("100,000 jobs", Amount::Time(small.time))
            .target(Target::RatioAtMost(12.0))
            .target(Target::Under(Amount::Time(Duration::from_secs(20)))),
        Figure::new(
            format!("{what}: peak memory"),
            Amount::Bytes(large.peak_memory),
        )
        .target(Target::Under(Amount::Bytes(500_000_000))),
    ])
}

fn count(summary: &Value) -> usize {
    summary["jobs"].as_u64().unwrap_or(0) as usize
}

fn replay(shell: &Shell, jobs: usize) -> Result<Pinned> {
    shell.ok(&format!(
        "hpcsite twin generate --jobs {jobs} --load 70% -o made.swf"
    ))?;
    let run = pinned(shell, 3, "hpcsite twin replay made.swf --json")?;
    ensure!(
        count(&run.json) == jobs,
        "{} of {jobs} jobs ran",
        count(&run.json)
    );
    Ok(run)
}

/// The `bin` folder of a Python that is old enough for AccaSim.
fn accasim() -> Result<PathBuf> {
    let folder = workspace::cache().join("accasim");
    if !folder.exists() {
        let create = [
            "create",
            "--quiet",
            "--yes",
            "--channel=conda-forge",
            "python=3.9",
            "pip",
            "--prefix",
        ];
        tool(Command::new("micromamba").args(create).arg(&folder))
            .context("AccaSim needs Python 3.9, which micromamba installs")?;
    }
    tool(Command::new(folder.join("bin/pip")).args(["install", "--quiet", "accasim==1.1.3"]))?;
    Ok(folder.join("bin"))
}
