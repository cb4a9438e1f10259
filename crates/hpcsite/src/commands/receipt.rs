//! A receipt as people read it, with the arithmetic of each charge.

use std::io::{self, Write};

use protocol::{Receipt, ReceiptRun, State};
use site::text::printable;
use site::{Bytes, Su};

/// The rest of a large array's runs are only summed.
const MOST_RUNS_SHOWN: usize = 10;

pub use protocol::words::{arithmetic, counted, left, resources, rounded};

pub fn write(out: &mut dyn Write, receipt: &Receipt) -> io::Result<()> {
    let Receipt {
        job,
        name,
        user,
        project,
        state,
        runs,
        ..
    } = receipt;
    writeln!(
        out,
        "Receipt for job {job} ({}) of {user}: {}",
        printable(name),
        state.name()
    )?;
    for run in runs.iter().take(MOST_RUNS_SHOWN) {
        if runs.len() > 1 {
            writeln!(
                out,
                "\n  Job {}, run {}: {}",
                run.job,
                run.attempt + 1,
                run.state.name()
            )?;
        }
        write_run(out, run)?;
    }
    match runs.len() {
        0 => writeln!(out, "  It has not run.")?,
        1 => {}
        count if count > MOST_RUNS_SHOWN => writeln!(
            out,
            "\n  and {} more runs, which --json lists\n",
            count - MOST_RUNS_SHOWN
        )?,
        _ => writeln!(out)?,
    }
    let (images, plain): (Vec<_>, Vec<_>) = receipt
        .software
        .iter()
        .partition(|one| one.digest.is_some());
    if !plain.is_empty() {
        let names = Vec::from_iter(plain.iter().map(|one| one.module.as_str()));
        writeln!(out, "  Modules    {}", names.join(", "))?;
    }
    for image in images {
        let digest = image.digest.as_deref().unwrap_or_default();
        writeln!(out, "  Container  {}, {digest}", image.module)?;
    }
    writeln!(out, "  Charged    {} SU to {project}", receipt.charged_su)?;
    if receipt.refunded_su > Su::ZERO {
        writeln!(
            out,
            "  Refunded   {} SU, which leaves {} SU",
            receipt.refunded_su, receipt.su
        )?;
    }
    if receipt.held_su > Su::ZERO {
        writeln!(out, "  Held       {} SU until it ends", receipt.held_su)?;
    }
    receipt
        .wallet
        .iter()
        .try_for_each(|wallet| writeln!(out, "  Left       {}", left(wallet)))
}

fn write_run(out: &mut dyn Write, run: &ReceiptRun) -> io::Result<()> {
    let so_far = if run.ended.is_none() { " so far" } else { "" };
    writeln!(
        out,
        "  Resources  {} ({}, in partition {})",
        resources(run.allocation),
        run.nodes,
        run.partition
    )?;
    writeln!(
        out,
        "  Time       {}{so_far}, of a limit of {}",
        run.elapsed_s, run.time_limit_s
    )?;
    if run.usage.peak_memory > Bytes::ZERO {
        let cpu_ms = run.usage.cpu_user_ms + run.usage.cpu_system_ms;
        writeln!(
            out,
            "  Used       {}.{:03} s of CPU, and {} of memory at the peak",
            cpu_ms / 1000,
            cpu_ms % 1000,
            rounded(run.usage.peak_memory)
        )?;
    }
    let exception = match run.state {
        _ if run.runaway => " (a runaway: Slurm still has it as running)",
        State::NodeFail if run.su == Su::ZERO => " (a node failure is free)",
        _ if run.billed_s == run.elapsed_s => so_far,
        _ if run.billed_s == run.time_limit_s => " (time past the limit is free)",
        _ => " (a preempted run is free here)",
    };
    writeln!(
        out,
        "  Price      {}{exception}",
        arithmetic(&run.rate, run.allocation, run.billed_s)
    )
}
