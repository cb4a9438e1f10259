//! `node bench`.

use std::io::{self, Write};
use std::process::ExitCode;
use std::time::Duration;

use node::agent::Sampler;
use node::bench::{self, Effort};
use node::gpu::{Cuda, Sensors};
use node::link::{Down, Up};
use node::processes::{Scope, Table};
use node::topology::Topology;
use protocol::{BenchRate, BenchRun};
use site::{Role, Time};

use super::here::{Here, Which};
use crate::commands::Global;
use crate::failure::{Failure, Outcome};
use crate::output;

/// The CPUs are watched for this long, and count as idle if they were less busy than this.
const IDLE: (Duration, f64) = (Duration::from_millis(300), 0.2);

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    which: Which,
    /// Run although the node is busy
    #[arg(long)]
    force: bool,
    /// Do nothing unless the node is idle and bench_interval under [health] has passed
    #[arg(long, conflicts_with = "force")]
    if_due: bool,
    /// Forget this node's earlier runs, as after a change of hardware
    #[arg(long)]
    afresh: bool,
    /// Show this node's earlier runs, and measure nothing
    #[arg(long, conflicts_with_all = ["force", "if_due", "afresh"])]
    history: bool,
}

/// A job that runs here, other than the one that this is part of.
fn other_job(here: &Here) -> Option<String> {
    let (scope, table) = (Scope::default(), Table::read(&here.root));
    let own = scope
        .member(&here.root, std::process::id())
        .map(|member| member.job);
    let mut jobs = scope
        .members(&here.root, &table)
        .into_iter()
        .map(|(_, member)| member.job);
    jobs.find(|&job| Some(job) != own)
        .map(|job| format!("job {job} runs on it"))
}

fn other_work(here: &Here) -> Option<String> {
    let mut sampler = Sampler::new(&here.root, Scope::default(), Sensors::new(&here.root));
    std::thread::sleep(IDLE.0);
    let [busy, all] = sampler.sample(Time::now()).cpu?;
    (busy as f64 > IDLE.1 * all as f64).then(|| format!("its CPUs are {}% busy", busy * 100 / all))
}

pub fn main(global: &Global, args: Args) -> Outcome {
    let here = Here::find(args.which)?;
    let file = here.state("bench.jsonl");
    let mut past = bench::history(&file);
    if args.history {
        let zone = here
            .site()
            .map_or_else(jiff::tz::TimeZone::system, |site| site.timezone.clone());
        return output::report(global.json, &past, |out, past| {
            past.iter().rev().try_for_each(|run| {
                writeln!(out, "{}", run.at.show(&zone))?;
                write_run(out, run).and_then(|()| writeln!(out))
            })
        });
    }
    let computes = here
        .listed
        .as_ref()
        .filter(|listed| listed.site.type_of(listed.id).role == Role::Compute);
    let interval = computes.and_then(|listed| listed.site.health.bench_interval);
    let is_due = interval.is_some_and(|interval| {
        past.first()
            .is_none_or(|last| Time::now().since(last.at) >= interval)
    });
    if args.if_due && !is_due {
        return Ok(ExitCode::SUCCESS);
    }
    let busy = |cause: String| match args.if_due {
        true => Ok(ExitCode::SUCCESS),
        false => Err(Failure::new(
            format!("{} is not idle: {cause}", here.name),
            "wait or drain it; --force measures anyway",
        )),
    };
    if let Some(cause) = (!args.force)
        .then(|| other_job(&here).or_else(|| other_work(&here)))
        .flatten()
    {
        return busy(cause);
    }
    let topology = Topology::from_sysfs(&here.root)
        .ok_or_else(|| Failure::plain("the kernel lists no processors"))?;
    let mut run = bench::measure(
        &topology,
        Effort::for_node(&here.root, &topology),
        Cuda::LIBRARY,
    )
    .map_err(|error| {
        Failure::new(
            error,
            "run it outside any job, or in one that has the whole node",
        )
    })?;
    // A job that began meanwhile has spoilt the figures.
    if let Some(cause) = other_job(&here).filter(|_| !args.force) {
        return busy(cause);
    }
    if args.afresh {
        past.clear();
    }
    // The centre also knows the node's siblings, and its past if it has no disk.
    let question = Up::Bench {
        run: run.clone(),
        afresh: args.afresh,
    };
    match here.listed.as_ref().map(|_| here.ask(question).flatten()) {
        Some(Ok(Down::Bench(judged))) => run = judged,
        other => {
            if let Some(Err(failure)) = other {
                output::note(format_args!(
                    "note: {}; this node judges itself",
                    failure.cause
                ));
            }
            bench::judge(&mut run, &past, &[]);
        }
    }
    bench::keep(&file, &run, &past).unwrap_or_else(output::warn);
    output::report(global.json, &run, write_run)?;
    Ok(ExitCode::from(u8::from(!run.suspects.is_empty())))
}

pub fn write_run(out: &mut dyn Write, run: &BenchRun) -> io::Result<()> {
    let row = |rate: &BenchRate| {
        let [past, siblings] = [rate.past, rate.siblings].map(|norm| rate.norm(norm));
        let mark = if rate.slow { "SLOW" } else { "" };
        [
            rate.test.name().to_owned(),
            rate.device.clone(),
            rate.test.show(rate.rate),
            past,
            siblings,
            mark.to_owned(),
        ]
    };
    output::table(
        out,
        ["Test", "Device", ">Rate", ">Its past", ">Siblings", ""],
        run.rates.iter().map(row),
    )?;
    let unknown = run.unknown.iter().map(|what| format!("Unknown: {what}"));
    let mut lines = run.suspects.iter().cloned().chain(unknown);
    lines.try_for_each(|line| writeln!(out, "{}.", site::text::printable(&line)))
}
