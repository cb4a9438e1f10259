//! Why a job ended.

use std::collections::BTreeMap;

use desk::fix;
use jiff::tz::TimeZone;
use ledger::Allocation;
use nix::sys::signal::Signal;
use protocol::{Cause, Exit, Explanation, Fix, JobView, State};
use sched::{Change, JobRef};
use site::{Bytes, Seconds, Su, Time};
use store::{JobRecord, RunRecord};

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
        (None, State::Cancelled) => "was cancelled".to_owned(),
        (None, State::NodeFail) => "was ended by the failure of a node".to_owned(),
        (None, State::Preempted) => "was preempted".to_owned(),
        (None, State::Requeued) => "was sent back to the queue".to_owned(),
        (None, State::Pending | State::Running | State::Completing) => {
            "had not ended when the ledger last read it".to_owned()
        }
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
    if run.usage.peak_memory > Bytes::ZERO {
        let peak = Bytes::from_mib(run.usage.peak_memory.mib().max(1));
        why.details.push(format!(
            "It was seen to use {peak} of its {} of memory.",
            view.allocation.memory
        ));
    }
    let facts = Facts {
        state: view.state,
        exit,
        started: run.started,
        elapsed: run.elapsed,
        time_limit: run.time_limit,
        allocation: view.allocation,
        peak_memory: run.usage.peak_memory,
        charge: run.charge.unwrap_or_default(),
    };
    facts.tell(&mut why, subject, zone);
    match (view.state, &why.cause) {
        (State::Failed, Some(_)) => why.advice.push(
            "Check that its folder, the folders of its output files and its #! interpreter exist."
                .to_owned(),
        ),
        (State::Failed, None) => why.advice.extend(
            run.stderr
                .as_ref()
                .map(|path| format!("Read the end of {}", path.lossy())),
        ),
        _ => {}
    }
    why
}

/// A job on Slurm, of which the centre has only the runs: at least one.
pub fn explain_runs(job: JobRef, runs: &[RunRecord], zone: &TimeZone) -> Explanation {
    // Of each task only its last run says how it ended, and of those the worst speaks for all.
    let last: BTreeMap<_, _> = runs.iter().map(|run| (&run.label, run)).collect();
    let run = last
        .values()
        .copied()
        .min_by_key(|run| (!run.state.is_live(), run.state == State::Completed))
        .unwrap_or(&runs[0]);
    let mut why = Explanation::new(
        job,
        run.state,
        format!(
            "Job {} {}.",
            run.label,
            how(run.state, None, run.detail.exit)
        ),
    );
    if run.runaway {
        why.details.push("Slurm still has it as running, long past its limit; `sacctmgr show runawayjobs` closes it.".to_owned());
    }
    if runs.len() > last.len() {
        why.details
            .push(format!("It was requeued, and has had {} runs.", runs.len()));
    }
    if run.ended.is_some() {
        let RunRecord {
            state,
            started,
            elapsed,
            time_limit,
            allocation,
            ..
        } = *run;
        Facts {
            state,
            exit: run.detail.exit,
            started,
            elapsed,
            time_limit,
            allocation,
            peak_memory: Bytes::ZERO,
            charge: run.charge - run.refunded,
        }
        .tell(&mut why, job, zone);
    }
    why
}

/// What either engine knows of the run that ended a job.
struct Facts {
    state: State,
    exit: Exit,
    started: Time,
    elapsed: Seconds,
    time_limit: Seconds,
    allocation: Allocation,
    peak_memory: Bytes,
    charge: Su,
}

impl Facts {
    fn tell(&self, why: &mut Explanation, job: JobRef, zone: &TimeZone) {
        why.details.push(format!(
            "It ran for {} of its {}, from {}.",
            self.elapsed,
            self.time_limit,
            self.started.show(zone)
        ));
        why.details.push(match self.charge {
            Su::ZERO => "That run cost nothing.".to_owned(),
            charge => format!("That run cost {charge} SU; `hpcsite job receipt {job}` shows how."),
        });
        let twice_the_memory = Bytes::from_mib(
            (self.allocation.memory.max(self.peak_memory).mib() * 2)
                .div_ceil(self.allocation.nodes.max(1).into()),
        );
        let advice = match (self.state, self.exit.code) {
            (State::Timeout, _) => Some(format!("Give it longer, such as {}, or have it save its work on a --signal.", Change::Time(self.time_limit + self.time_limit))),
            (State::OutOfMemory, _) => Some(format!("Give it more, such as {}.", Change::MemoryPerNode(twice_the_memory))),
            (State::NodeFail, _) => Some(format!("Run it again: scontrol requeue {job}. With --requeue, that happens by itself.")),
            (State::Preempted, _) => Some("Submit it again, without --no-requeue or to a partition that is not preempted.".to_owned()),
            (State::Failed, 126) => Some("126 is the shell's word for a file that is not executable; see chmod +x.".to_owned()),
            (State::Failed, 127) => Some("127 is the shell's word for a command that it did not find; check its spelling, and PATH.".to_owned()),
            _ => None,
        };
        let failure = match (self.state, self.exit.code) {
            (State::Timeout, _) => Some(fix::TIME),
            (State::OutOfMemory, _) => Some(fix::MEMORY),
            (State::Failed, 127) => Some(fix::COMMAND),
            _ => None,
        };
        let known = failure.zip(advice.as_ref());
        why.fixes
            .extend(known.map(|(failure, advice)| Fix::new(failure, None, advice)));
        why.advice.extend(advice);
    }
}
