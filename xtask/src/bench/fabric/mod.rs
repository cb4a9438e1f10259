//! `fabric`, beside SimGrid, OpenSM's ftree and Scotch.

pub mod mapping;

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use super::figure::{Amount, Figure, Target};
use super::{median, time};
use crate::infiniband::{self, Subnet};
use crate::scratch::Scratch;
use crate::shell::Shell;
use crate::workspace;

const SECOND: Duration = Duration::from_secs(1);

/// The median time of a command whose words need no quotes.
fn timed(shell: &Shell, samples: usize, line: &str) -> Result<Duration> {
    let mut words = line.split_whitespace();
    let mut command = shell.command(words.next().unwrap_or_default());
    command.args(words).stderr(std::process::Stdio::null());
    median(samples, || time(&mut command))
}

fn number(value: &Value) -> Result<f64> {
    value
        .as_f64()
        .with_context(|| format!("{value} is not a number"))
}

pub fn flows(binary: &Path) -> Result<Vec<Figure>> {
    let scratch = Scratch::new()?;
    let shell = infiniband::shell(&scratch, binary)?;
    let mut figures = beside_simgrid(&shell)?;
    for (what, spec) in [
        ("a fat tree of 101,306 nodes", "fat-tree:radix=74,levels=3"),
        (
            "a dragonfly of 102,400, adaptive",
            "dragonfly:groups=200,routers=32,nodes=16,cables=2",
        ),
        ("a torus of 103,823", "torus:47x47x47"),
    ] {
        let simulate = format!("hpcsite fabric simulate {spec} --pattern permutation:10");
        let took = timed(
            &shell,
            1,
            &format!("/usr/bin/time -f %M -o peak {simulate}"),
        )?;
        let peak = shell.read("peak")?.trim().parse::<u64>()? << 10;
        figures.extend([
            Figure::new(format!("A million flows on {what}"), Amount::Time(took))
                .target(Target::Under(Amount::Time(10 * SECOND))),
            Figure::new("Their peak memory", Amount::Bytes(peak))
                .target(Target::Under(Amount::Bytes(2_000_000_000))),
        ]);
    }
    Ok(figures)
}

fn beside_simgrid(shell: &Shell) -> Result<Vec<Figure>> {
    let source = workspace::file("fabric/simgrid.cpp");
    shell
        .with("SOURCE", source)
        .ok("g++ -std=c++17 -O2 -o simgrid \"$SOURCE\" -lsimgrid")?;
    let mut figures = Vec::new();
    for (what, spec) in [
        ("a tapered fat tree", "fat-tree:radix=24,levels=3,taper=2"),
        ("a torus", "torus:16x16x16"),
    ] {
        let simulate =
            format!("hpcsite fabric simulate {spec} --pattern permutation:20 --equal-shares");
        shell.ok(&format!("{simulate} --links links --flows flows"))?;
        let ours = shell.ok("tail -n +2 flows | cut -d, -f5")?;
        let theirs = shell.ok("./simgrid links flows")?;
        let numbers = |text: &str| {
            text.lines()
                .map(str::parse)
                .collect::<Result<Vec<f64>, _>>()
        };
        let (ours, theirs) = (numbers(&ours)?, numbers(&theirs)?);
        let (seconds, theirs) = theirs.split_first().context("SimGrid printed nothing")?;
        ensure!(
            ours.len() == theirs.len() && theirs.iter().all(|&rate| rate > 0.0),
            "SimGrid lost flows"
        );
        let worst = ours
            .iter()
            .zip(theirs)
            .map(|(ours, theirs)| (ours / theirs - 1.0).abs())
            .fold(0.0, f64::max);
        figures.extend([
            Figure::new(
                format!("Fair rates of {} flows on {what}", ours.len()),
                Amount::Time(timed(shell, 5, &simulate)?),
            )
            .beside("SimGrid", Amount::Time(Duration::from_secs_f64(*seconds)))
            .target(Target::RatioAtMost(0.1)),
            Figure::new(
                "The largest difference of a rate from SimGrid's",
                Amount::Share(worst),
            )
            .target(Target::Under(Amount::Share(0.01))),
        ]);
    }
    Ok(figures)
}

/// On 1,296 nodes. Each figure is of the seed that does worst.
pub fn reroute(binary: &Path) -> Result<Vec<Figure>> {
    const JOBS: &str = "--job 384:stencil --job 256:all-reduce --job 216:all-to-all --job 200:permutation --job 140:ring";
    let scratch = Scratch::new()?;
    let shell = infiniband::shell(&scratch, binary)?;
    shell.ok("hpcsite fabric export fat-tree:radix=36,levels=3,pods=4 --format ibsim > planned")?;
    let subnet = Subnet::start(&scratch, &shell, "planned")?;
    subnet.route("ftree", "")?;
    subnet.shell.ok("ibsim-run ibnetdiscover > found")?;
    drop(subnet);

    let (mut figures, mut longest) = (Vec::new(), Duration::ZERO);
    for (placed, option) in [
        ("on random nodes", "--scatter"),
        ("side by side", ""),
        ("on random nodes, with I/O", "--scatter --job 100:io"),
    ] {
        let mut worst = (0.0, [0.0; 3]);
        for seed in 1..=5 {
            let line = format!(
                "hpcsite fabric reroute found --tables opensm-lfts.dump {JOBS} {option} --seed {seed} --write new"
            );
            longest = longest.max(timed(&shell, 1, &line)?);
            let report = shell.json(&line)?;
            let [before, after] = ["before", "after"].map(|when| number(&report[when]["bytes"]));
            let (before, after) = (before?, after?);
            let bound = after * number(&report["lower_bound_seconds"])?
                / number(&report["after"]["seconds"])?;
            if after / before > worst.0 {
                worst = (after / before, [before, after, bound]);
            }
        }
        let [before, after, bound] = worst.1.map(|bytes| Amount::Bytes(bytes.round() as u64));
        let hottest = || {
            Figure::new(
                format!("The hottest link after re-routing, jobs {placed}"),
                after,
            )
        };
        figures.extend([
            hottest()
                .beside("ftree", before)
                .target(Target::RatioAtMost(0.7)),
            hottest().beside("a lower bound", bound),
        ]);
    }
    figures.push(
        Figure::new(
            "Re-routing 1,296 nodes, from reading to writing",
            Amount::Time(longest),
        )
        .target(Target::Under(Amount::Time(SECOND))),
    );
    Ok(figures)
}
