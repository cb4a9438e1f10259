//! Whether the portal's readers take anything from jobs but processor time.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};
use std::{fs, thread};

use anyhow::Result;
use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::time::TimeValLike;

use super::figure::{Amount, Figure, Target};
use super::visitor::Visitor;
use super::{jobs, median};
use crate::centre::Centre;

const READERS: usize = 200;
/// From one of a reader's requests to the next.
const PACE: Duration = Duration::from_secs(1);
const JOBS: usize = 3000;
const ROUNDS: usize = 3;
/// Of the times in `/proc`.
const TICK: Duration = Duration::from_millis(10);

pub fn cost(centre: &Centre, visitor: &Visitor, paths: &[String]) -> Result<Figure> {
    let daemon = centre.status("pid")?;
    let served = AtomicUsize::new(0);
    let read = |reader: usize, done: &AtomicBool| {
        let visitor = visitor.another();
        let mut due = Instant::now() + PACE.mul_f64(reader as f64 / READERS as f64);
        for path in paths.iter().cycle().skip(reader) {
            thread::sleep(due.saturating_duration_since(Instant::now()));
            if done.load(Relaxed) {
                break;
            }
            visitor.visit(path)?;
            served.fetch_add(1, Relaxed);
            due += PACE;
        }
        Ok(())
    };
    let both = || Ok::<_, anyhow::Error>(cpu_of(daemon)? + cpu_of(std::process::id().into())?);
    let cores_taken = beside(READERS, read, || {
        thread::sleep(PACE);
        let (before, window) = (both()?, 5 * PACE);
        thread::sleep(window);
        Ok((both()? - before).div_duration_f64(window))
    })?;

    let cores = thread::available_parallelism()?.get();
    let spin = |_, done: &AtomicBool| spin(cores_taken / cores as f64, done);
    let run_jobs = || jobs::array_time(&centre.shell, JOBS);
    let beside_loop = beside(cores, spin, || median(ROUNDS, run_jobs))?;
    let (beside_readers, pace) = beside(READERS, read, || {
        let (began, before) = (Instant::now(), served.load(Relaxed));
        let time = median(ROUNDS, run_jobs)?;
        Ok((
            time,
            Amount::rate(served.load(Relaxed) - before, began.elapsed()),
        ))
    })?;
    let what = format!("Empty jobs beside {READERS} readers, who get pages at {pace}");
    let peer = format!("beside a loop on {cores_taken:.2} cores");
    Ok(Figure::new(what, Amount::rate(JOBS, beside_readers))
        .beside(peer, Amount::rate(JOBS, beside_loop))
        .target(Target::RatioAtLeast(0.9)))
}

/// Runs `load` on several threads, each with its number, until `work` is done.
fn beside<T>(
    threads: usize,
    load: impl Fn(usize, &AtomicBool) -> Result<()> + Sync,
    work: impl FnOnce() -> Result<T>,
) -> Result<T> {
    let (load, done) = (&load, &AtomicBool::new(false));
    thread::scope(|scope| {
        let spawn = |number| scope.spawn(move || load(number, done));
        let threads: Vec<_> = (0..threads).map(spawn).collect();
        let outcome = work();
        done.store(true, Relaxed);
        threads.into_iter().try_for_each(super::join).and(outcome)
    })
}

/// Takes that share of a core.
fn spin(share: f64, done: &AtomicBool) -> Result<()> {
    let began = Instant::now();
    while !done.load(Relaxed) {
        let usage = getrusage(UsageWho::RUSAGE_THREAD)?;
        let taken = (usage.user_time() + usage.system_time()).num_microseconds();
        if Duration::from_micros(taken.try_into()?) > began.elapsed().mul_f64(share) {
            thread::sleep(TICK);
        }
    }
    Ok(())
}

/// The user and system time of a process, and of the children that it has waited for.
fn cpu_of(pid: u64) -> Result<Duration> {
    let stat = fs::read_to_string(format!("/proc/{pid}/stat"))?;
    let fields = stat.rsplit(") ").take(1).flat_map(|rest| rest.split(' '));
    let ticks = fields.skip(11).take(4).map(str::parse::<u32>);
    Ok(TICK * ticks.sum::<Result<u32, _>>()?)
}
