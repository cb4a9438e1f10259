//! `sbatch`: submits a batch script.

use std::ffi::OsString;
use std::io;
use std::process::ExitCode;

use protocol::{Quote, Submitted, Until};
use slurm::format::Style;
use slurm::options::{OptionError, Options, Origin, SBATCH};
use slurm::{Batch, Submitter};

use super::common;
use crate::failure::{Failure, Outcome};
use crate::output;

pub fn main(args: Vec<OsString>) -> Outcome {
    let options = Options::from_args(&SBATCH, args).map_err(misuse)?;
    if let Some(text) = options.information() {
        return output::print(|out| out.write_all(text.as_bytes()));
    }
    let Batch {
        options,
        submission,
        mut warnings,
    } = Batch::read(options, &Submitter::current()?, io::stdin()).map_err(misuse)?;
    let quiet = options.has("quiet");
    if quiet {
        warnings.clear();
    } else {
        warnings.extend(crate::modules::warnings(&submission.script.0));
    }
    common::warn(&options, warnings);

    let mut client = common::connect(&options)?;
    let submitted = client.call(submission);
    let submitted =
        submitted.map_err(|e| common::in_slurms_words("Batch job submission failed", e))?;
    common::warn(
        &options,
        submitted.warnings.iter().filter(|_| !quiet).cloned(),
    );
    if options.has("test-only") {
        output::note(forecast(&submitted));
    }
    if options.has("test-only") || options.has("verbose") {
        let Submitted { project, quote, .. } = &submitted;
        output::note(format_args!(
            "sbatch: it can cost {project} at most {} SU",
            quote.su
        ));
    }
    if options.has("test-only") {
        return Ok(ExitCode::SUCCESS);
    }

    let Submitted { id, cluster, .. } = submitted;
    output::print(
        |out| match (options.has("parsable"), options.has("clusters")) {
            (true, true) => writeln!(out, "{id};{cluster}"),
            (true, false) => writeln!(out, "{id}"),
            _ if quiet => Ok(()),
            (false, true) => writeln!(out, "Submitted batch job {id} on cluster {cluster}"),
            (false, false) => writeln!(out, "Submitted batch job {id}"),
        },
    )?;
    if !options.has("wait") {
        return Ok(ExitCode::SUCCESS);
    }
    let job = client.wait(id.into(), Until::Ended)?;
    // Unlike srun, sbatch does not say which signal ended the job.
    match &job.run {
        Some(run) if run.exit.signal != 0 => Ok(ExitCode::FAILURE),
        _ => Ok(job.exit_status().into()),
    }
}

/// Slurm exits with 255 for a bad option, and with 1 for a bad script.
fn misuse(error: OptionError) -> Failure {
    let status = if error.origin == Origin::Script {
        1
    } else {
        255
    };
    Failure {
        status,
        ..error.into()
    }
}

fn forecast(
    Submitted {
        id, quote, planned, ..
    }: &Submitted,
) -> String {
    let Quote {
        partition,
        allocation,
        ..
    } = quote;
    let Some(plan) = planned else {
        return format!(
            "sbatch: Job {id} is valid in partition {partition}, with no start in sight"
        );
    };
    format!(
        "sbatch: Job {id} to start at {} using {} processors on nodes {} in partition {}",
        Style::from_environment().time(plan.start),
        allocation.cores,
        site::hostlist::fold(&plan.nodes),
        plan.partition,
    )
}
