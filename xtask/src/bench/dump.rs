//! A made-up history, as `sacct` would print it.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;

use anyhow::Result;
use fastrand::Rng;

const HEADER: &str =
    "Cluster|JobID|User|Account|Partition|Submit|Start|End|Elapsed|Timelimit|State|AllocTRES";
const PROJECTS: u32 = 200;
const USERS_PER_PROJECT: u32 = 5;
/// Five years, of twelve months of 28 days.
const DAYS: usize = 5 * 12 * 28;

/// Writes `runs` runs on the partitions of `ledger.toml`, the same each time.
pub fn write(path: &Path, runs: usize) -> Result<()> {
    let mut out = BufWriter::new(File::create(path)?);
    writeln!(out, "{HEADER}")?;
    let mut random = Rng::with_seed(1);
    for run in 0..runs {
        let day = run * DAYS / runs;
        let (year, month, day) = (2019 + day / 336, 1 + day / 28 % 12, 1 + day % 28);
        let date = format!("{year}-{month:02}-{day:02}T");
        let submitted = random.u32(..6 * 3600);
        let started = submitted + random.u32(..6 * 3600);
        let elapsed = random.u32(1..12 * 3600);
        let project = random.u32(1..=PROJECTS);
        let user = project * USERS_PER_PROJECT + random.u32(..USERS_PER_PROJECT);
        let nodes = random.u32(1..=4);
        let cores = nodes * random.u32(1..=40);
        let (partition, billing) = match random.u32(..10) {
            0 => ("gpu", nodes * 130),
            1 | 2 => ("memory", cores * 5 / 4),
            _ => ("main", cores),
        };
        let state = match random.u32(..100) {
            0 => "NODE_FAIL",
            1..10 => "FAILED",
            _ => "COMPLETED",
        };
        writeln!(
            out,
            "lab|{}|u{user}|p{project}|{partition}|{date}{}|{date}{}|{date}{}|{}|12:00:00|{state}|\
             billing={billing},cpu={cores},mem={}M,node={nodes}",
            1_000_000 + run,
            Clock(submitted),
            Clock(started),
            Clock(started + elapsed),
            Clock(elapsed),
            cores * 4096,
        )?;
    }
    Ok(out.flush()?)
}

/// Seconds, shown as `HH:MM:SS`.
struct Clock(u32);

impl std::fmt::Display for Clock {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Clock(seconds) = self;
        write!(
            f,
            "{:02}:{:02}:{:02}",
            seconds / 3600,
            seconds / 60 % 60,
            seconds % 60
        )
    }
}
