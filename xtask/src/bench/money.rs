//! Long histories: pricing one, importing one, and asking for a balance.

use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use super::figure::{Amount, Figure, Target};
use super::{dump, median, time, tuned_slurm};
use crate::centre::Centre;
use crate::scratch::Scratch;
use crate::shell::{Shell, fill};
use crate::{install, workspace};

const SITE: &str = include_str!("../../files/bench/ledger.toml");
const BILLED_RUNS: usize = 2_000_000;
const IMPORTED_RUNS: usize = 10_000_000;
const SLURMS_RUNS: usize = 100_000;

/// What a centre with no ledger does for a balance.
const SUM_SACCT: &str = "sacct -anXP -A p1 -S 2005-01-01 -E now -o AllocCPUS,ElapsedRaw | \
                         awk -F'|' '{ su += $1 * $2 / 60 } END { printf \"%d\", su }'";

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
    dump::write(&shell.folder().join("dump"), BILLED_RUNS)?;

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

pub fn ledger(binary: &Path) -> Result<Vec<Figure>> {
    let scratch = Scratch::new()?;
    let slurm = tuned_slurm(&scratch)?;
    let history = include_str!("../../files/bench/history.sql");
    slurm.sql(&fill(history, &[("runs", &SLURMS_RUNS)]))?;
    let summing = median(3, || {
        time(slurm.shell.command("sh").args(["-c", SUM_SACCT]))
    })?;

    let centre = Centre::new(&scratch, slurm.shell.clone(), binary)?;
    let shell = &centre.shell;
    centre.write_site(SITE)?;
    centre.up()?;
    shell.ok("hpcsite slurm sync")?;
    let used = "hpcsite project show p1 --json | jq .balance.used_su";
    shell.prints(used, &shell.ok(SUM_SACCT)?)?;

    dump::write(&shell.folder().join("dump"), IMPORTED_RUNS)?;
    let began = Instant::now();
    let sync = ["slurm", "sync", "--dump", "dump", "--json"];
    let synced = shell.command("hpcsite").args(sync).output()?;
    let importing = began.elapsed();
    let said = String::from_utf8_lossy(&synced.stderr);
    let report: Value = serde_json::from_slice(&synced.stdout).context(said.into_owned())?;
    ensure!(report["runs"]["new"] == IMPORTED_RUNS, "imported {report}");

    let sbalance = |options: &[&str]| {
        let once = || time(shell.command("hpcsite").arg("sbalance").args(options));
        median(21, once).map(Amount::Time)
    };
    let balance = |what, ours| {
        Figure::new(what, ours)
            .beside("summing `sacct` over 100,000", Amount::Time(summing))
            .target(Target::Under(Amount::Time(Duration::from_millis(20))))
            .target(Target::RatioAtMost(0.01))
    };
    Ok(vec![
        Figure::new("Importing 10 million runs", Amount::Time(importing))
            .target(Target::Under(Amount::Time(Duration::from_secs(300)))),
        balance("`sbalance` with 10 million runs", sbalance(&[])?),
        balance(
            "`sbalance --detail` with 10 million runs",
            sbalance(&["--detail"])?,
        ),
    ])
}
