//! What one job costs: the time until it starts, the rate of empty ones, and idle memory.

use std::fs;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::Result;

use super::figure::{Amount, Figure, Target};
use super::{in_parallel, median, pss, time, tuned_slurm};
use crate::centre::Centre;
use crate::scratch::Scratch;
use crate::shell::{Shell, eventually};

pub const SITE: &str = include_str!("../../files/bench/one-node.toml");
const EMPTY: &str = "#!/bin/sh\n";
const SLOTS: usize = 40;
const SUBMITTERS: usize = 8;
/// Each side gets enough jobs to keep it busy for several seconds.
const OUR_JOBS: usize = 5000;
const SLURMS_JOBS: usize = 800;

pub fn idle(binary: &Path) -> Result<Vec<Figure>> {
    let (theirs, their_memory) = {
        let scratch = Scratch::new()?;
        let delay = start_delay(&tuned_slurm(&scratch)?.shell)?;
        let daemons = scratch.pids().into_iter();
        (delay, daemons.map(pss).sum::<Result<_>>()?)
    };
    let scratch = Scratch::new()?;
    let ours = start_delay(&Centre::embedded(&scratch, binary, SITE)?.shell)?;
    let processes = processes_of(&scratch.join("bin/hpcsite"))?.into_iter();
    let our_memory = processes.map(pss).sum::<Result<_>>()?;
    Ok(vec![
        Figure::new(
            "From `sbatch` to the job's first command",
            Amount::Time(ours),
        )
        .beside("Slurm", Amount::Time(theirs))
        .target(Target::RatioAtMost(1.0 / 30.0)),
        Figure::new("Idle memory", Amount::Bytes(our_memory))
            .beside("Slurm, MUNGE and MariaDB", Amount::Bytes(their_memory))
            .target(Target::RatioAtMost(0.1)),
    ])
}

fn start_delay(shell: &Shell) -> Result<Duration> {
    shell.write("announce", "#!/bin/sh\necho > began\n")?;
    shell.ok("mkfifo began")?;
    median(21, || {
        // At a random phase of any cycle that the scheduler has.
        std::thread::sleep(Duration::from_millis(fastrand::u64(0..1000)));
        let began = Instant::now();
        let mut sbatch = shell.command("sbatch");
        let delay = std::thread::scope(|scope| {
            let listener =
                scope.spawn(|| fs::read(shell.folder().join("began")).map(|_| began.elapsed()));
            let submitted = time(sbatch.args(["-o", "/dev/null", "announce"]));
            if submitted.is_err() {
                fs::write(shell.folder().join("began"), "")?;
            }
            submitted.and(Ok(listener.join().expect("reading cannot panic")?))
        });
        shell.awaits("squeue -h", "")?;
        delay
    })
}

/// The daemon, and the supervisors that it keeps ready.
fn processes_of(program: &Path) -> Result<Vec<i32>> {
    let processes = fs::read_dir("/proc")?.flatten();
    Ok(processes
        .filter(|process| fs::read_link(process.path().join("exe")).is_ok_and(|exe| exe == program))
        .filter_map(|process| process.file_name().to_str()?.parse().ok())
        .collect())
}

pub fn rate(binary: &Path) -> Result<Vec<Figure>> {
    let [their_separate, their_array] = {
        let scratch = Scratch::new()?;
        rates(&tuned_slurm(&scratch)?.shell, SLURMS_JOBS)?
    };
    let scratch = Scratch::new()?;
    let centre = Centre::embedded(&scratch, binary, SITE)?;
    let [separate, array] = rates(&centre.shell, OUR_JOBS)?;
    centre.shell.ok("hpcsite wallet audit")?;

    let xargs = |processes: usize| {
        let line = format!("seq {OUR_JOBS} | xargs -n1 -P{processes} ./empty");
        time(centre.shell.command("sh").args(["-c", &line]))
    };
    let cores = std::thread::available_parallelism()?.get();
    let limit = Amount::rate(OUR_JOBS, xargs(cores)?.min(xargs(SLOTS)?));
    let their_best = their_separate.max(their_array);
    Ok(vec![
        Figure::new("Empty jobs, one `sbatch` each", separate)
            .beside("Slurm at its best", their_best)
            .target(Target::RatioAtLeast(10.0)),
        Figure::new("Empty jobs, as one array", array)
            .beside("Slurm at its best", their_best)
            .target(Target::RatioAtLeast(10.0)),
        Figure::new("Empty jobs, as one array", array)
            .beside("`xargs -P`", limit)
            .target(Target::RatioAtLeast(0.5)),
    ])
}

/// The rates of separate jobs and of one array.
fn rates(shell: &Shell, jobs: usize) -> Result<[Amount; 2]> {
    shell.write("empty", EMPTY)?;
    let sbatch = |options: &[&str]| {
        let mut sbatch = shell.command("sbatch");
        time(sbatch.args(options).args(["-o", "/dev/null", "empty"])).map(drop)
    };
    let separate = until_accounted(shell, "separate", jobs, || {
        in_parallel(SUBMITTERS, jobs, |share| {
            for _ in share {
                sbatch(&["-J", "separate"])?;
            }
            Ok(())
        })
    })?;
    let array = array_time(shell, jobs)?;
    Ok([separate, array].map(|time| Amount::rate(jobs, time)))
}

/// How long one array of empty jobs takes.
pub fn array_time(shell: &Shell, jobs: usize) -> Result<Duration> {
    shell.write("empty", EMPTY)?;
    let name = format!("array-{}", fastrand::u32(..));
    let sbatch = format!("sbatch -J {name} --array=1-{jobs} -o /dev/null empty");
    until_accounted(shell, &name, jobs, || shell.ok(&sbatch).map(drop))
}

/// Times jobs from their submission until accounting has them all as completed.
fn until_accounted(
    shell: &Shell,
    name: &str,
    jobs: usize,
    submit: impl FnOnce() -> Result<()>,
) -> Result<Duration> {
    let began = Instant::now();
    submit()?;
    // The node's state is the cheapest thing to poll on either side.
    shell.awaits("sinfo -h -o %A | grep -qx 0/1 && squeue -h", "")?;
    let completed = format!("sacct -nXP --name={name} -o State | grep -c COMPLETED");
    eventually(|| shell.prints(&completed, &jobs.to_string()))?;
    Ok(began.elapsed())
}
