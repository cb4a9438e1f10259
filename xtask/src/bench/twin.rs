//! The speed of a replay, and what replays say of isolation.

use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use super::figure::{Amount, Figure, Target};
use super::{Pinned, pinned};
use crate::centre::Centre;
use crate::scratch::Scratch;
use crate::shell::{Shell, fill, tool};
use crate::workspace;

/// The Parallel Workloads Archive's KTH-SP2 log, which is not ours to ship.
const LOG: &str = "HPCSITE_KTH_LOG";

/// EASY on a real log, beside AccaSim.
pub fn easy(binary: &Path) -> Result<Vec<Figure>> {
    let scratch = Scratch::new()?;
    let shell = with_log(&scratch, binary)?.with_programs(&accasim()?);
    let shell = shell.with("PEER", workspace::file("bench/easy.py"));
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

/// What keeping jobs apart costs a fat tree whose queue is always full.
pub fn isolation(binary: &Path) -> Result<Vec<Figure>> {
    let scratch = Scratch::new()?;
    let shell = with_log(&scratch, binary)?;
    let machines = [
        (
            "KTH's log on 100 nodes in 10 leaves",
            100,
            1,
            "radix=20,levels=2",
        ),
        (
            "generated jobs on 1,296 nodes in 72 leaves",
            1296,
            32,
            "radix=36,levels=3,pods=4",
        ),
        (
            "generated jobs on 1,458 nodes in 162 leaves",
            1458,
            32,
            "radix=18,levels=3",
        ),
    ];
    let mut figures = Vec::new();
    for (what, nodes, cores, tree) in machines {
        let values: [(_, &dyn Display); _] =
            [("nodes", &nodes), ("cores", &cores), ("tree", &tree)];
        shell.write(
            "../home/site.toml",
            &fill(include_str!("../../files/bench/tree.toml"), &values),
        )?;
        if cores > 1 {
            shell.ok(
                "hpcsite twin generate --jobs 10000 --load 80% --mix simulation=1 -o log.swf",
            )?;
        }
        let trial =
            shell.json("hpcsite twin placement log.swf --policy easy --pattern all-reduce")?;
        let (any, isolated) = (&trial["placements"][0], &trial["placements"][1]);
        ensure!(
            isolated["most_shared_links"] == 0,
            "jobs shared links: {isolated}"
        );
        let figure = |name, field: &str| -> Result<Figure> {
            let share = |one: &Value| one[field].as_f64().map(Amount::Share).context("no figure");
            Ok(
                Figure::new(format!("Isolated, {what}: {name}"), share(isolated)?)
                    .beside("any nodes", share(any)?),
            )
        };
        figures.push(
            figure("utilisation", "full_utilisation")?.target(Target::Within(Amount::Share(0.05))),
        );
        figures.push(figure("run time", "run_time")?);
    }
    Ok(figures)
}

/// A shell that has the log as `log.swf`.
fn with_log(scratch: &Scratch, binary: &Path) -> Result<Shell> {
    let log = std::env::var_os(LOG).with_context(|| {
        format!("set {LOG} to the path of KTH-SP2.swf.gz, from the Parallel Workloads Archive")
    })?;
    let shell = Centre::new(scratch, scratch.shell(), binary)?.shell;
    let unpack = format!("zcat -f \"${LOG}\" > log.swf");
    shell.with(LOG, std::path::absolute(log)?).ok(&unpack)?;
    Ok(shell)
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
