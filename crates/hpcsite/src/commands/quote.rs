//! `wallet quote`: the most that a job could cost, from the site file alone.

use std::sync::Arc;

use centre::Home;
use protocol::Quote;
use site::Site;
use slurm::{Batch, Submitter};

use super::sbatch_args::{SbatchArgs, misuse};
use super::{Global, receipt};
use crate::failure::Outcome;
use crate::output;

pub fn main(mut global: Global, args: SbatchArgs) -> Outcome {
    let (options, _) = args.parse(&mut global, false)?;
    // With no script, the options alone are priced.
    let Batch {
        submission,
        warnings,
        ..
    } = Batch::read(options, &Submitter::current()?, &b"#!/bin/sh\ntrue\n"[..]).map_err(misuse)?;
    warnings.iter().for_each(output::warn);
    let site = Site::load(&global.site_file(&Home::find()?))?.site;
    let jobs = submission.array.map_or(1, |array| array.tasks.len());
    show(
        &global,
        &centre::quote(Arc::new(site), &submission.details.ask, jobs)?,
    )
}

pub fn show(global: &Global, quote: &Quote) -> Outcome {
    output::report(global.json, quote, |out, quote| {
        writeln!(out, "At most {} SU", quote.su)?;
        writeln!(
            out,
            "  Resources  {} (in partition {})",
            receipt::resources(quote.allocation),
            quote.partition
        )?;
        let each = if quote.jobs > 1 {
            format!(" for each of {} tasks", quote.jobs)
        } else {
            String::new()
        };
        writeln!(
            out,
            "  Price      {}{each}",
            receipt::arithmetic(&quote.rate, quote.allocation, quote.time_limit)
        )
    })
}
