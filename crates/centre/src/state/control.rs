//! Cancelling, signalling, holding, releasing and requeueing.

use std::sync::Arc;

use protocol::{
    Action, Cause, Control, Person, Refusal, RefusalKind, Selection, SignalTarget, State, Work,
};
use sched::{Hold, Job, JobId, JobRef};
use site::Time;

use super::history::no_such_job;
use super::launch::{Order, engine_run};
use super::{Centre, Done, Fault, Live, refuse};

impl Centre {
    pub(super) fn control(
        &mut self,
        caller: &Person,
        control: Control,
        now: Time,
    ) -> Done<Vec<Result<(), Refusal>>> {
        let results = control.jobs.iter().map(|selection| {
            match self.control_one(caller, selection, &control.action, now) {
                Ok(()) => Ok(Ok(())),
                Err(Fault::Refused(refusal)) => Ok(Err(refusal)),
                Err(fault) => Err(fault),
            }
        });
        results.collect()
    }

    /// Acts on each live record of a selection. It succeeds if it does for any of them, since a
    /// hold on an array, for one, means its pending tasks.
    fn control_one(
        &mut self,
        caller: &Person,
        selection: &Selection,
        action: &Action,
        now: Time,
    ) -> Done {
        let records = self.selected(selection);
        let Some(first) = records.first() else {
            return self.control_ended(caller, selection, action, now);
        };
        match action {
            Action::Update(_) | Action::Requeue { .. } => self.may_alter(caller, first)?,
            _ => self.may_control(caller, first)?,
        }
        let mut outcome = None;
        for record in records {
            let id = selection
                .tasks
                .as_ref()
                .and_then(|tasks| self.sched.split(record.id, tasks, now))
                .unwrap_or(record.id);
            self.apply_effects(now)?;
            let Some(job) = self.sched.job(id).cloned() else {
                continue;
            };
            match self.act(caller, &job, action, now) {
                Ok(()) => outcome = Some(Ok(())),
                Err(fault @ Fault::Refused(_)) => outcome = outcome.or(Some(Err(fault))),
                Err(fault) => return Err(fault),
            }
            self.apply_effects(now)?;
        }
        outcome.unwrap_or(Ok(()))
    }

    fn selected(&self, selection: &Selection) -> Vec<Arc<Job>> {
        let has_tasks = |job: &&Arc<Job>| match (&selection.tasks, &job.array) {
            (Some(tasks), Some(array)) => !array.tasks.intersection(tasks).is_empty(),
            (tasks, _) => tasks.is_none(),
        };
        match self
            .sched
            .job(selection.id)
            .filter(|job| job.root() != job.id)
        {
            Some(task) => Some(task).filter(has_tasks).into_iter().cloned().collect(),
            None => self
                .sched
                .parts(selection.id.into())
                .filter(has_tasks)
                .cloned()
                .collect(),
        }
    }

    fn act(&mut self, caller: &Person, job: &Job, action: &Action, now: Time) -> Done {
        let (id, name) = (job.id, job.reference());
        let kill_wait = self.site().scheduling.kill_wait;
        let by = caller.clone();
        let own = job.owner.user == caller.name;
        match (
            action,
            self.running(id).map(|running| engine_run(&running.record)),
        ) {
            (Action::Cancel, _) => self.cancel(id, caller, now)?,
            (&Action::Signal { signal, target }, Some(run)) => {
                let target = match target {
                    SignalTarget::Steps => engine::SignalTarget::Steps,
                    SignalTarget::Batch => engine::SignalTarget::Batch,
                    SignalTarget::Full => engine::SignalTarget::Full,
                    SignalTarget::Step(step) => engine::SignalTarget::Step(step),
                };
                self.pending.orders.push(Order::Signal {
                    run,
                    signal,
                    target,
                });
            }
            (Action::Signal { .. }, None) => {
                return refuse(
                    RefusalKind::JobState,
                    format!("job {name} has not started, so there is nothing to signal"),
                    "scancel without --signal cancels it",
                );
            }
            (Action::Hold { .. }, Some(_)) => {
                return refuse(
                    RefusalKind::JobState,
                    format!("job {name} is running already"),
                    "scontrol requeuehold stops it and holds it",
                );
            }
            (&Action::Hold { as_user }, None) => {
                let binding = (self.is_administrator(caller) && !own && !as_user)
                    || (job.hold == Some(Hold::Administrator) && !self.is_administrator(caller));
                self.sched.edit(id, now, |job| {
                    job.hold = Some(if binding {
                        Hold::Administrator
                    } else {
                        Hold::User
                    })
                });
            }
            (Action::Release, _) => {
                if job.hold == Some(Hold::Administrator) {
                    self.may_favour(caller, "release a job that an administrator holds")?;
                }
                self.sched.edit(id, now, |job| job.hold = None);
            }
            (&Action::Requeue { hold }, Some(_)) => {
                self.check_requeueable(job, &self.live[&id].spec.spec.details)?;
                self.sched
                    .edit(id, now, |job| job.hold = hold.then_some(Hold::User));
                self.stop(id, Cause::Requeued { by }, kill_wait, now)?;
            }
            (Action::Requeue { .. }, None) => {
                return refuse(
                    RefusalKind::JobState,
                    format!("job {name} is in the queue already"),
                    "scontrol hold keeps it there",
                );
            }
            (Action::Update(update), _) => self.update(caller, job, update, now)?,
        }
        Ok(())
    }

    /// The caller applies the effects.
    pub(super) fn cancel(&mut self, id: JobId, by: &Person, now: Time) -> store::Result<()> {
        let cause = Cause::Cancelled { by: by.clone() };
        match self.running(id) {
            Some(_) => self.stop(id, cause, self.site().scheduling.kill_wait, now),
            None => self.retire(id, State::Cancelled, Some(cause), now),
        }
    }

    pub(super) fn check_requeueable(&self, job: &Job, details: &protocol::Details) -> Done {
        let why_not = match (details.work, details.requeue) {
            (Work::Allocation, _) => "it has no script",
            (_, Some(false)) => "it was submitted with --no-requeue",
            _ if !self.is_member(&job.owner) => "its owner has left its project",
            _ => return Ok(()),
        };
        refuse(
            RefusalKind::JobState,
            format!("job {} cannot be requeued: {why_not}", job.reference()),
            "submit it again",
        )
    }

    /// All that can be done to a job that has ended is to queue it again.
    fn control_ended(
        &mut self,
        caller: &Person,
        selection: &Selection,
        action: &Action,
        now: Time,
    ) -> Done {
        self.flush()?;
        let mut records = self.store.job_family(selection.id)?;
        records.retain(|record| {
            let chosen = |tasks: &sched::TaskSet| {
                record
                    .job
                    .array
                    .as_ref()
                    .is_some_and(|array| !array.tasks.intersection(tasks).is_empty())
            };
            record.ending.is_some() && selection.tasks.as_ref().is_none_or(chosen)
        });
        let named = JobRef {
            id: selection.id,
            task: selection.tasks.as_ref().and_then(|tasks| tasks.first()),
        };
        let first = records.first().ok_or_else(|| no_such_job(named))?;
        let &Action::Requeue { hold } = action else {
            return refuse(
                RefusalKind::JobOver,
                format!("job {named} has ended"),
                format!("`hpcsite job why {named}` says how"),
            );
        };
        self.may_alter(caller, &first.job)?;
        if let Some(ceiling) = self.sched.submission_ceiling(
            &first.job.owner,
            records.iter().map(|record| record.job.count()).sum(),
        ) {
            return refuse(
                RefusalKind::Limit,
                ceiling,
                "requeue it when some of the queued jobs have ended",
            );
        }
        for record in &records {
            self.check_requeueable(&record.job, &record.spec.spec.details)?;
            self.sched.misfit(&record.job).map_or(Ok(()), Err)?;
        }
        for record in records {
            let mut job = Arc::unwrap_or_clone(record.job);
            job.restarts += u32::from(job.run.take().is_some());
            job.hold = job
                .hold
                .filter(|&hold| hold == Hold::Administrator)
                .or(hold.then_some(Hold::User));
            (job.eligible, job.dependencies) = (None, Default::default());
            self.live.insert(
                job.id,
                Live {
                    spec: record.spec,
                    run: None,
                },
            );
            self.sched.revive(job, now);
        }
        Ok(self.apply_effects(now)?)
    }
}
