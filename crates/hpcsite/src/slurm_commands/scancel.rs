//! `scancel`: cancels or signals jobs.

use std::ffi::OsString;
use std::io::{self, Write};
use std::process::ExitCode;

use nix::libc::SIGKILL;
use protocol::{Action, Control, Filter, GetQueue, RefusalKind, SignalTarget};
use slurm::options::{Options, SCANCEL};
use slurm::syntax::{self, JobSelector, StepName};

use super::common::{self, among};
use crate::client::Client;
use crate::failure::{Failure, Outcome};
use crate::output;

const FILTERS: [&str; 9] = [
    "user",
    "me",
    "account",
    "partition",
    "name",
    "state",
    "nodelist",
    "reservation",
    "wckey",
];

pub fn main(args: Vec<OsString>) -> Outcome {
    common::run(&SCANCEL, args, cancel)
}

fn cancel(options: &Options) -> Outcome {
    let signal = options.parse("signal", syntax::signal)?;
    let mut jobs = common::named_jobs(options)?;
    // An unset shell variable in `scancel -u "$WHO"` must not come to mean everyone.
    let is_blank = |text| syntax::items(text).next().is_none();
    if let Some(blank) = options
        .all_of(&FILTERS)
        .find(|g| g.value.as_deref().is_some_and(is_blank))
    {
        return Err(blank
            .error(format!("--{} is empty", blank.option.long), "give a value")
            .into());
    }
    let filtered = options.last_of(&FILTERS).is_some();
    if jobs.is_empty() && !(filtered && options.operands.is_empty()) {
        return Err(Failure::new(
            "No job identification provided",
            "give job ids, or --me",
        ));
    }
    let mut client = common::connect(options)?;
    if filtered {
        jobs = matching(options, &mut client, &jobs)?;
    }
    if options.has("interactive") {
        jobs.retain(|job| confirmed(if signal.is_some() { "Signal" } else { "Cancel" }, job));
    }

    let mut status = ExitCode::SUCCESS;
    for alike in jobs.chunk_by(|a, b| a.step == b.step) {
        let action = action(options, signal, alike[0].step);
        let cancels = action == Action::Cancel;
        let selections = alike.iter().map(|job| job.selection.clone()).collect();
        for (job, result) in alike.iter().zip(client.call(Control {
            jobs: selections,
            action,
        })?) {
            let Err(refusal) = result else {
                if options.has("verbose") {
                    let verb = if cancels { "Terminating" } else { "Signalling" };
                    output::note(format_args!("scancel: {verb} job {job}"));
                }
                continue;
            };
            // As in Slurm, cancelling a job that is already gone is a success.
            let gone = matches!(refusal.kind, RefusalKind::JobOver | RefusalKind::UnknownJob);
            let expected =
                cancels && refusal.kind == RefusalKind::JobOver && !options.has("verbose");
            if !(expected || (gone && options.has("quiet"))) {
                let context = format!("Kill job error on job id {job}");
                common::in_slurms_words(&context, refusal.into()).report("scancel: ");
            }
            if !(gone && cancels) {
                status = ExitCode::FAILURE;
            }
        }
    }
    Ok(status)
}

fn action(options: &Options, signal: Option<i32>, step: Option<StepName>) -> Action {
    let signal = signal.unwrap_or(SIGKILL);
    let target = match step {
        Some(StepName::Number(step)) => SignalTarget::Step(step),
        Some(StepName::Batch) => SignalTarget::Batch,
        None if signal == SIGKILL => return Action::Cancel,
        None if options.has("full") => SignalTarget::Full,
        None if options.has("batch") => SignalTarget::Batch,
        None => SignalTarget::Steps,
    };
    Action::Signal { signal, target }
}

/// The live jobs that pass every filter, and are among `named` if that names any.
fn matching(
    options: &Options,
    client: &mut Client,
    named: &[JobSelector],
) -> Outcome<Vec<JobSelector>> {
    let list = |name| options.list(name, syntax::text);
    let filter = Filter {
        jobs: named.iter().map(JobSelector::reference).collect(),
        users: common::users(options, "user")?,
        projects: list("account")?,
        partitions: list("partition")?,
        names: options
            .value("name")
            .map(str::to_owned)
            .into_iter()
            .collect(),
        ..Filter::default()
    };
    let states = common::job_states(options, "state")?;
    let (reservations, labels) = (list("reservation")?, list("wckey")?);
    let nodes = options.list("nodelist", syntax::hosts)?.concat();
    let mut jobs = Vec::new();
    for row in common::rows(
        client.call(GetQueue {
            filter,
            ..GetQueue::default()
        })?,
        named,
    ) {
        if states
            .as_ref()
            .is_none_or(|states| states.contains(&row.state))
            && among(&reservations, row.reservation())
            && among(&labels, &row.details().wckey)
            && (nodes.is_empty() || row.is_on_any(&nodes))
        {
            let naming = named.iter().filter(|job| row.is_named_by(job));
            let steps: Vec<_> = if named.is_empty() {
                vec![None]
            } else {
                naming.map(|job| job.step).collect()
            };
            jobs.extend(steps.into_iter().map(|step| JobSelector {
                selection: row.selection(),
                step,
            }));
        }
    }
    Ok(jobs)
}

fn confirmed(verb: &str, job: &JobSelector) -> bool {
    let _ = write!(io::stderr(), "{verb} job_id={job} [y/n]? ");
    let answer = io::stdin()
        .lines()
        .next()
        .and_then(Result::ok)
        .unwrap_or_default();
    syntax::yes_or_no(answer.trim()) == Ok(true)
}
