//! A made-up history, as `sacct` would print it.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;

use anyhow::Result;
use fastrand::Rng;
use jiff::civil::Date;
use jiff::tz::TimeZone;
use jiff::{Timestamp, ToSpan};

const HEADER: &str =
    "Cluster|JobID|User|Account|Partition|Submit|Start|End|Elapsed|Timelimit|State|AllocTRES";
const USERS_PER_PROJECT: u32 = 5;

/// Runs on the partitions of `ledger.toml`, spread over the days before today.
pub struct Dump {
    pub runs: usize,
    pub projects: u32,
    pub days: u16,
}

pub fn today() -> Date {
    Timestamp::now().to_zoned(TimeZone::UTC).date()
}

impl Dump {
    /// Only the dates differ from one time to the next.
    pub fn write(&self, path: &Path) -> Result<()> {
        let mut out = BufWriter::new(File::create(path)?);
        writeln!(out, "{HEADER}")?;
        let mut random = Rng::with_seed(1);
        let days = today().series(-1.day()).skip(1).take(self.days.into());
        let mut dates: Vec<_> = days.map(|date| format!("{date}T")).collect();
        dates.reverse();
        for run in 0..self.runs {
            let date = &dates[run * dates.len() / self.runs];
            let submitted = random.u32(..6 * 3600);
            let started = submitted + random.u32(..6 * 3600);
            let elapsed = random.u32(1..12 * 3600);
            let project = random.u32(1..=self.projects);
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
