//! Jobs as clients see them, from the live state or from the store.

use std::sync::Arc;

use engine::PatternFacts;
use ledger::Allocation;
use protocol::{Filter, JobView, Raw, RunView, Spec, State, Work};
use sched::{Job, Priority, Survey};
use site::Time;
use store::{JobRecord, RunRecord, Store};

use super::Centre;
use super::purse::allocation;

impl Centre {
    /// What a job has, or would be given on an idle machine.
    pub(super) fn allocation_of(&self, job: &Job) -> Allocation {
        let totals = job
            .run
            .as_ref()
            .map(sched::Run::totals)
            .or_else(|| Some(self.sched.allocations(job).first()?.1));
        totals.map(allocation).unwrap_or_default()
    }

    /// `survey` is needed only for a pending job's reason and priority.
    pub(super) fn live_view(
        &self,
        job: &Arc<Job>,
        survey: Option<&Survey>,
        steps: bool,
        now: Time,
    ) -> Option<JobView> {
        let live = self.live.get(&job.id)?;
        let spec = &live.spec.spec;
        let run = live.run.as_ref().map(|running| RunView {
            elapsed: now.since(running.record.started),
            step_socket: running.step_socket.clone().map(Raw::from),
            ..run_view(job, spec, &running.record, steps)
        });
        let record = live.run.as_ref().map(|running| &running.record);
        let (reason, priority) = survey
            .map(|survey| survey.standing(job))
            .unwrap_or_default();
        Some(JobView {
            job: job.clone(),
            spec: spec.clone(),
            state: record.map_or(State::Pending, |record| record.state),
            reason,
            priority,
            planned: None,
            allocation: self.allocation_of(job),
            run: run.map(Box::new),
            ended: None,
            cause: record.and_then(|record| record.detail.cause.clone().map(Box::new)),
        })
    }
}

/// A job that has ended, with the run that ended it if one did.
pub fn ended_view(
    store: &Store,
    record: &JobRecord,
    steps: bool,
) -> store::Result<Option<JobView>> {
    let Some(ending) = &record.ending else {
        return Ok(None);
    };
    let (job, spec) = (&record.job, &record.spec.spec);
    let run = if job.run.is_some() {
        store.runs_of(job)?.pop()
    } else {
        None
    };
    Ok(Some(JobView {
        job: job.clone(),
        spec: spec.clone(),
        state: ending.state,
        reason: None,
        priority: Priority::default(),
        planned: None,
        allocation: ending.allocation,
        ended: run.as_ref().map_or(Some(ending.at), |run| run.ended),
        run: run.map(|run| Box::new(run_view(job, spec, &run, steps))),
        cause: ending.cause.clone().map(Box::new),
    }))
}

/// The runs that a job had before it was last requeued.
pub fn earlier_views(store: &Store, latest: &JobView) -> store::Result<Vec<JobView>> {
    let job = &latest.job;
    let runs = if job.restarts > 0 {
        store.runs_of(job)?
    } else {
        Vec::new()
    };
    let views = runs
        .into_iter()
        .filter(|run| run.attempt < job.restarts)
        .map(|run| JobView {
            state: run.state,
            reason: None,
            priority: Priority::default(),
            allocation: run.allocation,
            ended: run.ended,
            run: Some(Box::new(run_view(job, &latest.spec, &run, true))),
            cause: run.detail.cause.map(Box::new),
            ..latest.clone()
        });
    Ok(views.collect())
}

fn run_view(job: &Job, spec: &Spec, record: &RunRecord, steps: bool) -> RunView {
    let details = &spec.details;
    let facts = PatternFacts {
        job: job.id.0,
        array: job.reference().task.map(|task| (job.root().0, task)),
        name: &job.name,
        user: job.owner.user.as_str(),
        node: record
            .detail
            .shares
            .first()
            .map_or("", |share| share.node.as_str()),
        ..PatternFacts::default()
    };
    let path = |pattern: &[u8]| {
        Raw::from(
            details
                .work_dir
                .as_path()
                .join(engine::output_path(pattern, &facts)),
        )
    };
    let default: &[u8] = if facts.array.is_some() {
        b"slurm-%A_%a.out"
    } else {
        b"slurm-%j.out"
    };
    let stdout = (details.work == Work::Batch).then(|| {
        path(
            details
                .stdout
                .as_ref()
                .map_or(default, |pattern| &pattern.0),
        )
    });
    RunView {
        attempt: record.attempt,
        partition: record.partition.clone(),
        shares: record.detail.shares.clone(),
        started: record.started,
        time_limit: record.time_limit,
        elapsed: record.elapsed,
        rate: record.rate.clone(),
        charge: record.ended.map(|_| record.charge - record.refunded),
        exit: record.detail.exit,
        usage: record.detail.usage,
        steps: if steps {
            record.detail.steps.clone()
        } else {
            Vec::new()
        },
        stderr: details
            .stderr
            .as_ref()
            .map(|pattern| path(&pattern.0))
            .or_else(|| stdout.clone()),
        stdout,
        step_socket: None,
    }
}

/// Whether a job passes every part of a filter but its states.
pub fn selects(filter: &Filter, job: &Job) -> bool {
    let allows =
        |list: &[String], name: &str| list.is_empty() || list.iter().any(|listed| listed == name);
    let partitions = job.run.as_ref().map_or(&job.demand.partitions[..], |run| {
        std::slice::from_ref(&run.partition)
    });
    let named = |&target: &sched::JobRef| {
        job.belongs_to(target) || (target.id == job.id && target.task.is_none())
    };
    allows(&filter.users, job.owner.user.as_str())
        && (filter.projects.is_empty()
            || filter
                .projects
                .iter()
                .any(|name| name.eq_ignore_ascii_case(job.owner.project.as_str())))
        && allows(&filter.names, &job.name)
        && partitions
            .iter()
            .any(|partition| allows(&filter.partitions, partition.as_str()))
        && (filter.jobs.is_empty() || filter.jobs.iter().any(named))
}

pub fn selects_state(filter: &Filter, state: State) -> bool {
    filter.states.is_empty() || filter.states.contains(&state)
}
