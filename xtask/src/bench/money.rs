//! Long histories: pricing one, importing one, and asking for a balance.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, ensure};

use super::dump::Dump;
use super::figure::{Amount, Figure, Target};
use super::history::{History, SITE};
use super::{Pinned, median, pinned, time};
use crate::centre::Centre;
use crate::scratch::Scratch;
use crate::{install, workspace};

const BILLED_RUNS: usize = 2_000_000;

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

    let ours = pinned(&shell, 3, "hpcsite bill dump --json")?;
    let plain = pinned(&shell, 3, "python \"$PEER\" dump")?;
    let tuned = pinned(&shell, 3, "python \"$PEER\" dump --categories")?;
    for theirs in [&plain, &tuned] {
        let total = |run: &Pinned| run.json["total_su"].as_f64().context("no total_su");
        let totals = (total(&ours)?, total(theirs)?);
        ensure!(
            (totals.0 / totals.1 - 1.0).abs() < 1e-9,
            "the totals differ: {totals:?}"
        );
    }
    let rate_beside = |peer, theirs: &Pinned| {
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
