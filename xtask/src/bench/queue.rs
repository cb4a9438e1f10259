//! A large machine with a long queue, under the real daemon.

use std::os::unix::net::UnixStream;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};
use fastrand::Rng;
use protocol::{Details, Raw, Refusal, Reply, Request, Submission, wire};
use sched::{Ask, MemoryAsk};
use site::{Bytes, Seconds};

use super::figure::{Amount, Figure, Target};
use super::{in_parallel, median, pss, time, tuned_slurm};
use crate::centre::Centre;
use crate::scratch::Scratch;
use crate::shell::Shell;

const SITE: &str = include_str!("../../files/bench/large.toml");
const JOBS: usize = 100_000;
const PROJECTS: usize = 50;
/// Jobs of 20 nodes each, which leave 200 of the 10,000 nodes idle.
const RUNNING: usize = 490;
const CONNECTIONS: usize = 32;

struct Costs {
    submitting: Duration,
    usual_pass: Duration,
    longest_pass: Duration,
    squeue: Duration,
    memory: u64,
}

pub fn run(binary: &Path) -> Result<Vec<Figure>> {
    let (tenth, full) = (measure(binary, JOBS / 10)?, measure(binary, JOBS)?);
    let scaling = |what, amount: fn(&Costs) -> Amount| {
        Figure::new(what, amount(&full))
            .beside("10,000 jobs", amount(&tenth))
            .target(Target::RatioAtMost(12.0))
    };
    let quick = Target::Under(Amount::Time(Duration::from_millis(100)));
    Ok(vec![
        scaling("100,000 pending: the median pass", |costs| {
            Amount::Time(costs.usual_pass)
        })
        .target(quick),
        scaling("100,000 pending: the longest pass", |costs| {
            Amount::Time(costs.longest_pass)
        })
        .target(quick),
        scaling("100,000 pending: submitting them", |costs| {
            Amount::Time(costs.submitting)
        }),
        scaling("100,000 pending: the daemon's memory", |costs| {
            Amount::Bytes(costs.memory)
        }),
        scaling("100,000 pending: `squeue`", |costs| {
            Amount::Time(costs.squeue)
        }),
        Figure::new("100,000 pending: `squeue`", Amount::Time(full.squeue))
            .beside("Slurm", Amount::Time(slurms_squeue()?))
            .target(Target::RatioAtMost(1.0)),
    ])
}

fn measure(binary: &Path, jobs: usize) -> Result<Costs> {
    let scratch = Scratch::new()?;
    let centre = Centre::embedded(&scratch, binary, SITE)?;
    let shell = &centre.shell;
    shell.ok(&format!(
        "seq 2 {PROJECTS} | xargs -I@ hpcsite project add p@ --member root --grant 100000000000"
    ))?;
    let socket = scratch.join("home/centre.sock");
    submit(&socket, RUNNING, running_job)?;
    shell.awaits("squeue -h -t R | wc -l", &RUNNING.to_string())?;
    // The idle nodes are now promised to this job, so backfill may only lend them.
    shell.ok("sbatch -A p1 -N 2000 --exclusive -t 60 --nice=-1000000 -o /dev/null --wrap true")?;

    let began = Instant::now();
    submit(&socket, jobs, pending_job)?;
    let submitting = began.elapsed();
    let memory = pss(centre.status("pid")? as i32)?;

    // Each cancellation frees nodes, so that the passes after it have jobs to start.
    let mut victims = 1..;
    let usual_pass = median(15, || {
        shell.ok(&format!("scancel {}", victims.next().unwrap_or_default()))?;
        std::thread::sleep(Duration::from_millis(400));
        centre.status("last_pass_us").map(Duration::from_micros)
    })?;
    eprintln!(
        "  {} pending, {} running, {} of {} cores in use",
        centre.status("pending_jobs")?,
        centre.status("running_jobs")?,
        centre.status("cores_in_use")?,
        centre.status("cores")?,
    );
    Ok(Costs {
        submitting,
        usual_pass,
        longest_pass: Duration::from_micros(centre.status("longest_pass_us")?),
        squeue: squeue(shell)?,
        memory,
    })
}

fn squeue(shell: &Shell) -> Result<Duration> {
    median(5, || time(shell.command("squeue").arg("--array")))
}

/// It leaves some cores of its nodes free, and has between 4 and 48 hours to run.
fn running_job(random: &mut Rng) -> Ask {
    Ask {
        nodes: Some(20),
        tasks_per_node: Some(random.u32(24..=32)),
        time_limit: Some(Seconds(60 * random.u64(240..2880))),
        ..Ask::default()
    }
}

/// One in a thousand is short enough to backfill the idle nodes.
fn pending_job(random: &mut Rng) -> Ask {
    let minutes = match random.u32(..1000) {
        0 => random.u64(10..120),
        _ => random.u64(1440..7200),
    };
    let cores = random.u32(9..=32);
    Ask {
        nodes: Some(1 << random.u32(..9).min(random.u32(..9))),
        tasks_per_node: Some(cores),
        memory: MemoryAsk::PerNode(Bytes(random.u64(1..=4 * u64::from(cores)) << 30)),
        time_limit: Some(Seconds(60 * minutes)),
        ..Ask::default()
    }
}

/// Submits as `sbatch` does, but without a process for each job.
fn submit(socket: &Path, jobs: usize, shape: fn(&mut Rng) -> Ask) -> Result<()> {
    in_parallel(CONNECTIONS, jobs, |share| {
        let stream = UnixStream::connect(socket)?;
        for job in share {
            let submission = Submission {
                name: format!("job{job}"),
                project: Some(format!("p{}", 1 + job % PROJECTS)),
                script: Raw(b"#!/bin/sh\nexec /bin/sleep 3600\n".to_vec()),
                details: Details {
                    ask: shape(&mut Rng::with_seed(job as u64)),
                    work_dir: Raw(b"/".to_vec()),
                    stdout: Some(Raw(b"/dev/null".to_vec())),
                    ..Details::default()
                },
                ..Submission::default()
            };
            wire::send(&stream, &Request::from(submission))?;
            wire::receive::<Result<Reply, Refusal>>(&stream, u32::MAX)?
                .map_err(|refusal| anyhow!("{refusal:?}"))?;
        }
        Ok(())
    })
}

/// Slurm would take many minutes to accept so many jobs one by one. Changing some tasks of an
/// array makes each of them a job record of its own, which is much quicker.
fn slurms_squeue() -> Result<Duration> {
    let scratch = Scratch::new()?;
    let shell = tuned_slurm(&scratch)?.shell;
    shell.ok("scontrol update PartitionName=main State=DOWN")?;
    for _ in 0..JOBS / 1000 {
        shell.ok("id=$(sbatch --parsable --array=1-1000 --wrap true) && \
             scontrol update JobId=${id}_[1-999] TimeLimit=2")?;
    }
    shell.prints(
        "squeue -h --array -o %A | sort -u | wc -l",
        &JOBS.to_string(),
    )?;
    squeue(&shell)
}
