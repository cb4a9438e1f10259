//! Long histories: pricing one, importing one, and asking for a balance.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use super::dump::Dump;
use super::figure::{Amount, Figure, Target};
use super::history::{History, SITE};
use super::{median, time};
use crate::centre::Centre;
use crate::scratch::Scratch;
use crate::shell::Shell;
use crate::{install, workspace};

const BILLED_RUNS: usize = 2_000_000;

struct Pricing {
    time: Duration,
    peak_memory: u64,
    total_su: f64,
}

pub fn bill(binary: &Path) -> Result<Vec<Figure>> {
    let scratch = Scratch::new()?;
    let centre = Centre::new(&scratch, scratch.shell(), binary)?;
    centre.write_site(SITE)?;
    let shell = centre.shell.with_programs(&install::python()?);
    let shell = shell.with("PEER", workspace::file("bench/bill.py"));
    let dump = Dump {
        runs: BILLED_RUNS,
        projects: 200,
        days: 5 * 336,
    };
    dump.write(&shell.folder().join("dump"))?;

    let ours = price(&shell, "hpcsite bill dump --json")?;
    let plain = price(&shell, "python \"$PEER\" dump")?;
    let tuned = price(&shell, "python \"$PEER\" dump --categories")?;
    for theirs in [&plain, &tuned] {
        let totals = (ours.total_su, theirs.total_su);
        ensure!(
            (totals.0 / totals.1 - 1.0).abs() < 1e-9,
            "the totals differ: {totals:?}"
        );
    }
    let rate_beside = |peer, theirs: &Pricing| {
        Figure::new(
            "`bill`, rows on one core",
            Amount::rate(BILLED_RUNS, ours.time),
        )
        .beside(peer, Amount::rate(BILLED_RUNS, theirs.time))
        .target(Target::RatioAtLeast(5.0))
    };
    Ok(vec![
        rate_beside("pandas", &plain).target(Target::Over(Amount::PerSecond(1e6))),
        rate_beside("pandas with categories", &tuned),
        Figure::new(
            "`bill`, peak memory for 2 million rows",
            Amount::Bytes(ours.peak_memory),
        )
        .beside("pandas with categories", Amount::Bytes(tuned.peak_memory)),
    ])
}

fn price(shell: &Shell, line: &str) -> Result<Pricing> {
    let pinned = format!("/usr/bin/time -f %M -o peak taskset -c 0 {line} > bill 2> remarks");
    let time = median(3, || time(shell.command("sh").args(["-c", &pinned])))?;
    let bill: Value = serde_json::from_str(&shell.read("bill")?)?;
    Ok(Pricing {
        time,
        peak_memory: shell.read("peak")?.trim().parse::<u64>()? << 10,
        total_su: bill["total_su"].as_f64().context("no total_su")?,
    })
}

pub fn ledger(history: &History) -> Result<Vec<Figure>> {
    let shell = history.centre().shell;
    let sbalance = |options: &[&str]| {
        let once = || time(shell.command("hpcsite").arg("sbalance").args(options));
        median(21, once).map(Amount::Time)
    };
    let balance = |what, ours| {
        Figure::new(what, ours)
            .beside(
                "summing `sacct` over 100,000",
                Amount::Time(history.summing),
            )
            .target(Target::Under(Amount::Time(Duration::from_millis(20))))
            .target(Target::RatioAtMost(0.01))
    };
    Ok(vec![
        Figure::new("Importing 10 million runs", Amount::Time(history.importing))
            .target(Target::Under(Amount::Time(Duration::from_secs(300)))),
        balance("`sbalance` with 10 million runs", sbalance(&[])?),
        balance(
            "`sbalance --detail` with 10 million runs",
            sbalance(&["--detail"])?,
        ),
    ])
}
