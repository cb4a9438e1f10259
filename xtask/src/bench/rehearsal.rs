//! Whether the twin is true: workloads on a real Slurm, and then in the twin.
//!
//! A start that moves by a second can change all that follows, and the mean wait of one workload
//! by a fifth. So several run side by side, each in a partition of its own.

use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

use super::figure::{Amount, Figure, Target};
use crate::centre::Centre;
use crate::scratch::Scratch;
use crate::shell::Shell;
use crate::slurm::Slurm;
use crate::workspace;

const PARTITIONS: u64 = 6;
/// Of each partition.
const NODES: u64 = 10;
const CORES: f64 = 400.0;
/// For how long jobs arrive, and what they ask of the machine meanwhile.
const ARRIVALS: f64 = 720.0;
const LOAD: f64 = 1.0;

struct Job {
    after: Duration,
    options: String,
    work: f64,
}

/// What a job did, in seconds.
#[derive(Clone, Copy)]
struct Run {
    submitted: f64,
    waited: f64,
    ran: f64,
    cores: f64,
}

/// Some take a few cores wherever they are, and some up to half of the nodes.
fn workload(partition: u64) -> Vec<Job> {
    let (mut random, mut jobs) = (fastrand::Rng::with_seed(partition), Vec::<Job>::new());
    while jobs.iter().map(|job| job.work).sum::<f64>() < LOAD * CORES * ARRIVALS {
        let (cores, size) = match (random.bool(), random.u32(1..=5), 1 << random.u32(1..=5)) {
            (true, nodes, _) => (40 * nodes, format!("-N{nodes} --ntasks-per-node=40")),
            (false, _, cores) => (cores, format!("-c{cores}")),
        };
        let seconds = (15.0 * 10_f64.powf(random.f64())).round();
        let minutes = (seconds * (1.1 + random.f64()) / 60.0).ceil();
        jobs.push(Job {
            after: Duration::from_secs_f64(random.f64() * ARRIVALS),
            options: format!("-p part{partition} {size} -t{minutes} --wrap 'sleep {seconds}'"),
            work: f64::from(cores) * seconds,
        });
    }
    jobs
}

fn partition(number: u64) -> String {
    let (first, last) = ((number - 1) * NODES + 1, number * NODES);
    format!(
        "[partitions.part{number}]\nnodes = 'tara-c-[{first:03}-{last:03}]'\n\
         rate = '1 SU/core-min'\nmax_time = '1h'\ndefault = {}\n",
        number == 1
    )
}

pub fn run(binary: &Path) -> Result<Vec<Figure>> {
    let scratch = Scratch::new()?;
    let slurm = Slurm::prepare(&scratch)?;
    let centre = Centre::new(&scratch, slurm.shell.clone(), binary)?;
    // Jobs are about a hundred times shorter than real ones, so Slurm's cycles are its shortest,
    // and it may not round the ends of jobs up to half a minute and more when it plans.
    let private = slurm.fill(include_str!("../../files/slurm/private.toml"));
    let private = private.replace(
        "bf_interval=1",
        "bf_interval=1,bf_resolution=1,bf_window=60,bf_window_linear=1",
    );
    let machine = include_str!("../../files/bench/rehearsal.toml");
    let partitions = String::from_iter((1..=PARTITIONS).map(partition));
    centre.write_site(&[machine, &partitions, &private].concat())?;
    let shell = &centre.shell;
    shell.ok("hpcsite slurm render ../etc")?;
    slurm.start()?;
    slurm.add_account("p1")?;

    let mut jobs = Vec::from_iter((1..=PARTITIONS).flat_map(workload));
    jobs.sort_by_key(|job| job.after);
    let began = Instant::now();
    for Job { after, options, .. } in &jobs {
        std::thread::sleep(after.saturating_sub(began.elapsed()));
        shell.ok(&format!("sbatch -o /dev/null {options}"))?;
    }
    while !shell.ok("squeue -h")?.is_empty() {
        std::thread::sleep(Duration::from_secs(5));
    }
    let sacct = "sacct -aXP --noconvert -S now-1days -E now";
    let ended = format!("{sacct} -n -o End | grep -cv Unknown");
    shell
        .awaits(&ended, &jobs.len().to_string())
        .map_err(|error| scratch.with_logs(error))?;
    let odd = format!("{sacct} -n -o JobID,State,ExitCode,Elapsed,Timelimit | awk '!/COMPLETED/'");
    shell
        .ok(&odd)?
        .lines()
        .for_each(|job| eprintln!("  did not complete: {job}"));
    shell.ok(&format!(
        "{sacct} -o JobID,User,Account,Partition,Submit,Start,End,Elapsed,Timelimit,State,AllocTRES > dump"
    ))?;
    let kept = workspace::cache().join("rehearsal.sacct");
    std::fs::copy(shell.folder().join("dump"), &kept)?;
    eprintln!("  Slurm's record is in {}", kept.display());
    let twin = shell.json("hpcsite twin replay dump --swf twin.swf")?;
    let ours = runs(shell, "awk '!/^;/ { print $2, $3, $4, $5 }' twin.swf")?;
    let theirs = runs(
        shell,
        &format!(
            "SLURM_TIME_FORMAT=%s {sacct} -n -o Submit,Start,ElapsedRaw,AllocCPUS | awk -F'|' '{{ print $1, $2 - $1, $3, $4 }}'"
        ),
    )?;
    ensure!(
        ours.len() == jobs.len() && theirs.len() == jobs.len(),
        "jobs were lost"
    );

    let mean_wait = theirs.iter().map(|run| run.waited).sum::<f64>() / jobs.len() as f64;
    let end = theirs
        .iter()
        .map(|run| run.submitted + run.waited + run.ran);
    let span = end.fold(0.0, f64::max) - theirs[0].submitted;
    let utilisation = theirs.iter().map(|run| run.ran * run.cores).sum::<f64>()
        / span
        / (CORES * PARTITIONS as f64);
    let errors = ours
        .iter()
        .zip(&theirs)
        .map(|(a, b)| (a.waited - b.waited).abs());
    let mut errors = Vec::from_iter(errors);
    errors.sort_by(f64::total_cmp);
    let field = |name: &str| twin[name].as_f64().with_context(|| format!("no {name}"));
    let time = |seconds| Amount::Time(Duration::from_secs_f64(seconds));
    let error = |name, percent: usize| {
        let what = format!(
            "The twin: the {name} error in the starts of {} jobs",
            jobs.len()
        );
        Figure::new(what, time(errors[(errors.len() - 1) * percent / 100]))
    };
    Ok(vec![
        Figure::new(
            "The twin: utilisation",
            Amount::Share(field("utilisation")?),
        )
        .beside("Slurm", Amount::Share(utilisation))
        .target(Target::Within(Amount::Share(0.02))),
        Figure::new("The twin: the mean wait", time(field("mean_wait_s")?))
            .beside("Slurm", time(mean_wait))
            .target(Target::RatioAtLeast(0.9))
            .target(Target::RatioAtMost(1.1)),
        error("median", 50),
        error("90th percentile of the", 90),
        error("largest", 100),
    ])
}

fn runs(shell: &Shell, line: &str) -> Result<Vec<Run>> {
    let read = |row: &str| {
        let numbers = row
            .split(' ')
            .map(str::parse)
            .collect::<Result<Vec<f64>, _>>()?;
        let [submitted, waited, ran, cores] = numbers[..].try_into()?;
        Ok(Run {
            submitted,
            waited,
            ran,
            cores,
        })
    };
    shell.ok(line)?.lines().map(read).collect()
}
