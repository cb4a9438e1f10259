//! A centre with a busy year behind it. It takes minutes to make, so the parts that need it share it.

use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use super::dump::Dump;
use super::{median, time, tuned_slurm};
use crate::centre::Centre;
use crate::scratch::Scratch;
use crate::shell::{Shell, fill};

pub const SITE: &str = include_str!("../../files/bench/ledger.toml");
pub const DAYS: u16 = 365;
const RUNS: usize = 10_000_000;
const SLURMS_RUNS: usize = 100_000;

/// What a centre with no ledger does for a balance.
const SUM_SACCT: &str = "sacct -anXP -A p1 -S 2005-01-01 -E now -o AllocCPUS,ElapsedRaw | \
                         awk -F'|' '{ su += $1 * $2 / 60 } END { printf \"%d\", su }'";

pub struct History {
    scratch: Scratch,
    shell: Shell,
    /// How long [`SUM_SACCT`] took.
    pub summing: Duration,
    pub importing: Duration,
}

impl History {
    pub fn new(binary: &Path) -> Result<History> {
        let scratch = Scratch::new()?;
        let slurm = tuned_slurm(&scratch)?;
        let history = include_str!("../../files/bench/history.sql");
        slurm.sql(&fill(history, &[("runs", &SLURMS_RUNS)]))?;
        let summing = median(3, || {
            time(slurm.shell.command("sh").args(["-c", SUM_SACCT]))
        })?;

        let centre = Centre::new(&scratch, slurm.shell, binary)?;
        centre.write_site(SITE)?;
        centre.up()?;
        let shell = centre.shell;
        shell.ok("hpcsite slurm sync")?;
        let used = "hpcsite project show p1 --json | jq .balance.used_su";
        shell.prints(used, &shell.ok(SUM_SACCT)?)?;
        Ok(History {
            importing: import(&shell)?,
            scratch,
            shell,
            summing,
        })
    }

    pub fn centre(&self) -> Centre<'_> {
        Centre::existing(&self.scratch, self.shell.clone())
    }

    /// Moves it to the embedded engine for good, with Slurm's commands linked.
    pub fn leave_slurm(&self) -> Result<Centre<'_>> {
        let centre = Centre::existing(&self.scratch, self.scratch.shell());
        centre.shell.ok("hpcsite down")?;
        centre.write_site(&embedded_site())?;
        centre.up()?;
        centre
            .shell
            .ok("hpcsite link ../bin && test -L ../bin/sbatch")?;
        Ok(centre)
    }
}

pub fn embedded_site() -> String {
    super::jobs::SITE.replace("\"bench\"", "\"lab\"")
}

fn import(shell: &Shell) -> Result<Duration> {
    let dump = Dump {
        runs: RUNS,
        projects: 1000,
        days: DAYS,
    };
    dump.write(&shell.folder().join("dump"))?;
    let began = Instant::now();
    let sync = ["slurm", "sync", "--dump", "dump", "--json"];
    let synced = shell.command("hpcsite").args(sync).output()?;
    let importing = began.elapsed();
    let said = String::from_utf8_lossy(&synced.stderr);
    let report: Value = serde_json::from_slice(&synced.stdout).context(said.into_owned())?;
    ensure!(report["runs"]["new"] == RUNS, "imported {report}");
    shell.ok("rm dump")?;
    Ok(importing)
}
