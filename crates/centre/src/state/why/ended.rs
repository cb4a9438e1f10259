//! Why a job ended.

use std::collections::BTreeMap;

use jiff::tz::TimeZone;
use nix::sys::signal::Signal;
use protocol::{Cause, Exit, Explanation, JobView, State};
use sched::{Change, JobRef};
use site::{Bytes, Seconds, Su};
use store::JobRecord;

/// Completes "it ...".
pub fn how(state: State, cause: Option<&Cause>, exit: Exit) -> String {
    match (cause, state) {
        (Some(Cause::Cancelled { by }), _) => format!("was cancelled by {}", by.name),
        (Some(Cause::Requeued { by }), _) => format!("was sent back to the queue by {}", by.name),
        (Some(Cause::Preempted { by }), _) => format!("was preempted to make room for job {by}"),
        (Some(Cause::NodeDown { reason }), _) => {
            format!("was ended when its node was set down ({reason})")
        }
        (Some(Cause::Lost), _) => {
            "was lost, because the host restarted or its supervisor was killed".to_owned()
        }
        (Some(Cause::LaunchFailed { error }), _) => format!("could not be started: {error}"),
        (Some(Cause::DependencyNeverSatisfied), _) => {
            "was cancelled, because what it depended on could no longer happen".to_owned()
        }
        (Some(Cause::NoLongerFits { misfit }), _) => format!("could not be queued again: {misfit}"),
        (None, State::Completed) => "completed, with exit status 0".to_owned(),
        (None, State::Timeout) => "reached its time limit, and was stopped".to_owned(),
        (None, State::OutOfMemory) => {
            "used more memory than it was given, and was stopped".to_owned()
        }
        (None, State::Cancelled) => "was given up by the command that asked for it".to_owned(),
        (None, _) if exit.signal > 0 => {
            let name = Signal::try_from(i32::from(exit.signal))
                .map_or(String::new(), |signal| format!(" ({signal})"));
            format!("was killed by signal {}{name}", exit.signal)
        }
        (None, _) => format!("failed, with exit status {}", exit.code),
    }
}

/// `view` is the worst of `records`, which are all of the job.
pub fn explain(
    target: JobRef,
    view: &JobView,
    records: &[JobRecord],
    zone: &TimeZone,
) -> Explanation {
    let exit = view.run.as_ref().map(|run| run.exit).unwrap_or_default();
    let whole_array = target.task.is_none() && view.job.array.is_some();
    let subject = if whole_array && view.state != State::Completed {
        view.job.reference()
    } else {
        target
    };
    let mut why = super::begin(
        target,
        view,
        format!(
            "Job {subject} {}.",
            how(view.state, view.cause.as_deref(), exit)
        ),
    );
    if whole_array {
        let mut counts = BTreeMap::<State, u32>::new();
        for (record, ending) in records
            .iter()
            .filter_map(|record| Some((record, record.ending.as_ref()?)))
        {
            *counts.entry(ending.state).or_default() += record.job.count();
        }
        let counts: Vec<_> = counts
            .iter()
            .map(|(state, count)| format!("{count} {}", state.name()))
            .collect();
        why.details.push(format!(
            "The array's tasks ended as: {}.",
            counts.join(", ")
        ));
        if view.state == State::Completed {
            return why;
        }
    }
    let Some(run) = &view.run else {
        why.details.push(
            if view.job.restarts == 0 {
                "It never ran, and cost nothing."
            } else {
                "It was waiting to run again."
            }
            .to_owned(),
        );
        return why;
    };
    why.details.push(format!(
        "It ran for {} of its {}, from {}.",
        run.elapsed,
        run.time_limit,
        run.started.show(zone)
    ));
    if run.usage.peak_memory > Bytes::ZERO {
        why.details.push(format!(
            "It was seen to use {} of its {} of memory.",
            Bytes::from_mib(run.usage.peak_memory.mib().max(1)),
            view.allocation.memory
        ));
    }
    why.details.push(match run.charge.unwrap_or_default() {
        Su::ZERO => "That run cost nothing.".to_owned(),
        charge => format!("That run cost {charge} SU; `hpcsite job receipt {subject}` shows how."),
    });
    let twice_the_memory = Bytes::from_mib(
        (view.allocation.memory.mib() * 2).div_ceil(view.allocation.nodes.max(1).into()),
    );
    let errors = run
        .stderr
        .as_ref()
        .map(|path| format!("Read the end of {}", path.lossy()));
    why.advice.extend(match (view.state, view.cause.as_deref()) {
        (State::Timeout, _) => vec![format!("Give it longer, such as {}, or have it save its work on a --signal.", Change::Time(Seconds(run.time_limit.0 * 2)))],
        (State::OutOfMemory, _) => vec![format!("Give it more, such as {}.", Change::MemoryPerNode(twice_the_memory))],
        (State::NodeFail, _) => vec![format!("Run it again: scontrol requeue {subject}. With --requeue, that happens by itself.")],
        (State::Preempted, _) => vec!["Submit it again, without --no-requeue or to a partition that is not preempted.".to_owned()],
        (State::Failed, Some(_)) => vec!["Check that its folder, the folders of its output files and its #! interpreter exist.".to_owned()],
        (State::Failed, None) => {
            let meaning = match exit.code {
                126 => Some("126 is the shell's word for a file that is not executable; see chmod +x."),
                127 => Some("127 is the shell's word for a command that it did not find; check its spelling, and PATH."),
                _ => None,
            };
            meaning.map(str::to_owned).into_iter().chain(errors).collect()
        }
        _ => Vec::new(),
    });
    why
}
