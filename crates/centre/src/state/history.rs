//! Finding and listing jobs, live or ended.
//!
//! The state's thread takes the live ones; the store is read afterwards, off that thread. A job
//! that ends in between is shown once, as it was.

use std::collections::BTreeSet;
use std::sync::Arc;

use protocol::{
    Await, Filter, GetHistory, GetQueue, HistoryPage, JobView, Raw, Refusal, RefusalKind, Reply,
    Until,
};
use sched::{Job, JobId, JobRef};
use site::{Seconds, Time};
use store::{JobRecord, Store};

use super::access::Viewer;
use super::views::{earlier_views, ended_view, selects, selects_state};
use super::{Answer, Centre, Done};

/// How long an ended job stays in the queue's listing, as with Slurm's `MinJobAge`.
const RECENT: Seconds = Seconds(300);
const PAGE: u32 = 20_000;

pub fn no_such_job(job: JobRef) -> Refusal {
    Refusal::new(
        RefusalKind::UnknownJob,
        format!("there is no job {job}"),
        "squeue lists the queued jobs, and sacct the past ones",
    )
}

/// The stored records of a job that is named by its root: at least one.
pub fn records_of(store: &Store, target: JobRef) -> Done<Vec<JobRecord>> {
    let mut records = store.job_family(target.id)?;
    records.retain(|record| record.job.belongs_to(target));
    if records.is_empty() {
        Err(no_such_job(target).into())
    } else {
        Ok(records)
    }
}

/// The ended records that a filter selects, and the id after which there may be more.
fn ended_records(
    store: &Store,
    filter: &Filter,
    since: Time,
    after: JobId,
    limit: u32,
) -> Done<(Vec<JobRecord>, Option<JobId>)> {
    let (mut records, mut next) = (Vec::new(), None);
    if filter.jobs.is_empty() {
        records = store.ended_jobs(since, &filter.users, after, limit)?;
        next = records
            .last()
            .filter(|_| records.len() == limit as usize)
            .map(|record| record.job.id);
    }
    for id in filter
        .jobs
        .iter()
        .map(|job| job.id)
        .collect::<BTreeSet<_>>()
    {
        records.extend(store.job_family(id)?);
    }
    records.retain(|record| {
        record
            .ending
            .as_ref()
            .is_some_and(|ending| ending.at >= since)
            && selects(filter, &record.job)
    });
    Ok((records, next))
}

/// Adds ended jobs to the live ones, by id, keeping the live view of any that is both.
fn merge(store: &Store, views: &mut Vec<JobView>, records: &[JobRecord], steps: bool) -> Done {
    for record in records {
        views.extend(ended_view(store, record, steps)?);
    }
    views.sort_by_cached_key(|view| view.job.id);
    views.dedup_by_key(|view| view.job.id);
    Ok(())
}

impl Centre {
    /// Names a job by its root: a task's own id becomes its array and index.
    pub(super) fn canonical(&self, target: JobRef) -> Done<JobRef> {
        let (job, spec) = match self.sched.job(target.id).zip(self.live.get(&target.id)) {
            Some((job, live)) => (job.clone(), live.spec.spec.clone()),
            None => self
                .store
                .job(target.id)?
                .map(|record| (record.job, record.spec.spec))
                .ok_or_else(|| no_such_job(target))?,
        };
        match target.task {
            None if job.root() != job.id => Ok(job.reference()),
            Some(task)
                if job.root() != job.id
                    || !spec.array.is_some_and(|range| range.may_have(task)) =>
            {
                Err(no_such_job(target).into())
            }
            _ => Ok(target),
        }
    }

    fn live_views(&self, filter: &Filter, steps: bool, now: Time) -> Vec<JobView> {
        let mut jobs: Vec<&Arc<Job>> = match &filter.jobs[..] {
            [] => self.sched.jobs().collect(),
            named => named
                .iter()
                .flat_map(|job| {
                    self.sched
                        .parts(job.id.into())
                        .chain(self.sched.job(job.id))
                })
                .collect(),
        };
        jobs.retain(|job| selects(filter, job));
        let credit = self.credit(now);
        let survey = jobs
            .iter()
            .any(|job| job.run.is_none())
            .then(|| self.sched.survey(now, &credit));
        jobs.into_iter()
            .filter_map(|job| self.live_view(job, survey.as_ref(), steps, now))
            .collect()
    }

    pub(super) fn queue(&self, viewer: Viewer, get: GetQueue, now: Time) -> Answer {
        let mut views = self.live_views(&get.filter, get.steps, now);
        if get.forecast {
            let mut plans = self.sched.forecast(now, &self.credit(now));
            views
                .iter_mut()
                .for_each(|view| view.planned = plans.remove(&view.job.id));
        }
        Answer::Deferred(Box::new(move |store| {
            let since = if get.filter.jobs.is_empty() {
                now - RECENT
            } else {
                Time(i64::MIN)
            };
            let records = if get.ended {
                ended_records(store, &get.filter, since, JobId(0), u32::MAX)?.0
            } else {
                Vec::new()
            };
            merge(store, &mut views, &records, get.steps)?;
            views.retain(|view| selects_state(&get.filter, view.state));
            views.iter_mut().for_each(|view| viewer.redact(view));
            Ok(Reply::GetQueue(views.into()))
        }))
    }

    pub(super) fn history(&self, viewer: Viewer, get: GetHistory, now: Time) -> Answer {
        let mut views = self.live_views(&get.filter, true, now);
        Answer::Deferred(Box::new(move |store| {
            let after = get.after.unwrap_or(JobId(0));
            let (records, next) = ended_records(
                store,
                &get.filter,
                get.since.unwrap_or(Time(i64::MIN)),
                after,
                PAGE,
            )?;
            views.retain(|view| view.job.id > after && next.is_none_or(|last| view.job.id <= last));
            merge(store, &mut views, &records, true)?;
            let mut jobs = Vec::with_capacity(views.len());
            for view in views
                .into_iter()
                .filter(|view| viewer.reads(&view.job.owner))
            {
                jobs.extend(if get.every_run {
                    earlier_views(store, &view)?
                } else {
                    Vec::new()
                });
                jobs.push(view);
            }
            jobs.retain(|view| {
                let in_period = get.until.is_none_or(|until| view.job.submitted <= until)
                    && view.ended.is_none_or(|ended| Some(ended) >= get.since);
                in_period && selects_state(&get.filter, view.state)
            });
            jobs.iter_mut().for_each(|view| viewer.redact(view));
            Ok(Reply::GetHistory(HistoryPage { jobs, next }.into()))
        }))
    }

    pub(super) fn awaited(&self, viewer: Viewer, wait: &Await, now: Time) -> Done<Answer> {
        let target = self.canonical(wait.job)?;
        let running = (wait.until == Until::Started)
            .then(|| self.sched.parts(target).find(|job| job.run.is_some()))
            .flatten();
        if let Some(mut view) = running.and_then(|job| self.live_view(job, None, false, now)) {
            viewer.redact(&mut view);
            return Ok(Answer::Now(Reply::Await(view.into())));
        }
        if self.sched.parts(target).next().is_some() {
            return Ok(Answer::NotYet(target.id));
        }
        Ok(Answer::Deferred(Box::new(move |store| {
            let mut worst = worst_ended(store, target)?;
            viewer.redact(&mut worst);
            Ok(Reply::Await(worst.into()))
        })))
    }

    pub(super) fn script(&self, viewer: &Viewer, job: JobRef) -> Done<Raw> {
        let record = self.store.job(job.id)?.ok_or_else(|| no_such_job(job))?;
        viewer.must_read(job, &record.job.owner)?;
        Ok(self.store.script_and_environment(record.spec.id)?.0)
    }

    /// A pending allocation is of no use once the `salloc` or `srun` that wanted it has gone.
    pub fn abandon(
        &mut self,
        caller: &protocol::Person,
        job: JobRef,
        now: Time,
    ) -> store::Result<()> {
        let unwanted = self.live.get(&job.id).is_some_and(|live| {
            let spec = &live.spec.spec;
            live.run.is_none()
                && spec.details.work == protocol::Work::Allocation
                && spec.submitter.uid == caller.uid
        });
        if unwanted {
            self.cancel(job.id, caller, now)?;
        }
        self.apply_effects(now)
    }
}

/// Of the ended records of a job, the first with the highest exit status.
pub fn worst_ended(store: &Store, target: JobRef) -> Done<JobView> {
    let mut worst: Option<JobView> = None;
    for record in records_of(store, target)? {
        let view = ended_view(store, &record, false)?;
        if view.as_ref().map(JobView::exit_status) > worst.as_ref().map(JobView::exit_status) {
            worst = view;
        }
    }
    let requeued = || {
        Refusal::new(
            RefusalKind::Unavailable,
            format!("job {target} has just been requeued"),
            "ask again",
        )
    };
    Ok(worst.ok_or_else(requeued)?)
}
