//! Changing a job that has been accepted. The new request is checked as a submission would be.

use std::collections::BTreeSet;
use std::sync::Arc;

use protocol::{JobUpdate, Person, RefusalKind, Spec, TimeChange};
use sched::{Ask, Dependencies, Job, JobId, Owner};
use site::{Seconds, Time, limits};

use super::launch::{Order, engine_run};
use super::submit::check_text;
use super::{Centre, Done, refuse};

fn changed(limit: Seconds, change: TimeChange) -> Seconds {
    match change {
        TimeChange::To(limit) => limit,
        TimeChange::Longer(by) => limit + by,
        TimeChange::Shorter(by) => Seconds(limit.0.saturating_sub(by.0).max(1)),
    }
}

fn revise(ask: &mut Ask, update: &JobUpdate, time_limit: Seconds) {
    let update = update.clone();
    ask.time_limit = update
        .time_limit
        .map(|change| changed(time_limit, change))
        .or(ask.time_limit);
    ask.max_nodes = ask.max_nodes.filter(|_| update.nodes.is_none());
    ask.nodes = update.nodes.or(ask.nodes);
    ask.tasks = update.tasks.or(ask.tasks);
    ask.cores_per_task = update.cores_per_task.or(ask.cores_per_task);
    ask.memory = update.memory.unwrap_or(ask.memory);
    ask.nice = update.nice.unwrap_or(ask.nice);
    ask.partitions = update
        .partitions
        .unwrap_or(std::mem::take(&mut ask.partitions));
    ask.constraint = update
        .constraint
        .unwrap_or(std::mem::take(&mut ask.constraint));
    ask.reservation = update.reservation.unwrap_or(ask.reservation.take());
}

impl Centre {
    pub(super) fn update(
        &mut self,
        caller: &Person,
        job: &Job,
        update: &JobUpdate,
        now: Time,
    ) -> Done {
        let length = |text: &Option<String>| text.as_ref().map_or(0, String::len);
        check_text(
            "name or comment",
            length(&update.name).max(length(&update.comment)),
        )?;
        let old = self.live[&job.id].spec.clone();
        let mut spec = Spec::clone(&old.spec);
        let past = match job.run {
            Some(_) => self
                .update_running(caller, job, update, now)
                .map(|()| None)?,
            None => self.update_pending(caller, job, &mut spec, update, now)?,
        };
        spec.details.comment = update.comment.clone().unwrap_or(spec.details.comment);
        spec.details.requeue = update.requeue.or(spec.details.requeue);
        if spec != *old.spec {
            let revised = self.store.revise_spec(old.id, spec)?;
            self.live
                .entry(job.id)
                .and_modify(|live| live.spec = revised);
        }
        self.sched.edit(job.id, now, |job| {
            job.name = update.name.as_deref().map_or(job.name.clone(), Arc::from);
            if let Some((array, throttle)) = job.array.as_mut().zip(update.throttle) {
                array.throttle = Some(throttle).filter(|&tasks| tasks > 0);
            }
        });
        // Last, because it may split the record, and each piece must have the whole change.
        if let Some(past) = past {
            self.sched.review_dependencies(job.id, &past, now);
        }
        Ok(())
    }

    /// If the dependencies change, returns what has already ended of their targets.
    fn update_pending(
        &mut self,
        caller: &Person,
        job: &Job,
        spec: &mut Spec,
        update: &JobUpdate,
        now: Time,
    ) -> Done<Option<Vec<sched::Ended>>> {
        if update
            .nice
            .is_some_and(|nice| nice < job.demand.nice.min(0))
        {
            self.may_favour(caller, "give a job a negative nice value")?;
        }
        let named = update
            .project
            .as_deref()
            .unwrap_or(job.owner.project.as_str());
        let owner = Owner {
            project: self.paying_project(&spec.submitter, Some(named))?,
            ..job.owner.clone()
        };
        let before = spec.details.ask.clone();
        revise(&mut spec.details.ask, update, job.demand.time_limit);
        let mut demand = job.demand.clone();
        if spec.details.ask != before || owner != job.owner {
            let admitted = self.sched.admit(&spec.details.ask, &owner)?;
            self.check_affordable(&owner, &admitted, now)?;
            demand = Arc::new(admitted.demand);
        }
        let mut dependencies = update.dependencies.clone();
        let past = dependencies
            .as_mut()
            .map(|dependencies| self.resolve_dependencies(dependencies))
            .transpose()?;
        if dependencies
            .as_ref()
            .is_some_and(|dependencies| self.leads_back_to(dependencies, job.root()))
        {
            return refuse(
                RefusalKind::Dependency,
                format!("job {} would then wait for itself", job.reference()),
                "leave out the job that depends on it",
            );
        }
        self.sched.edit(job.id, now, |job| {
            (job.owner, job.demand) = (owner, demand);
            job.dependencies = dependencies.unwrap_or(std::mem::take(&mut job.dependencies));
            if let Some(begin) = update.begin {
                (job.not_before, job.eligible) = (begin, job.eligible.filter(|_| begin <= now));
            }
        });
        Ok(past)
    }

    fn leads_back_to(&self, dependencies: &Dependencies, root: JobId) -> bool {
        let targets = |dependencies: &Dependencies| {
            dependencies
                .open()
                .filter_map(|condition| Some(condition.target()?.id))
                .collect::<Vec<_>>()
        };
        let (mut seen, mut next) = (BTreeSet::new(), targets(dependencies));
        while let Some(id) = next.pop() {
            if seen.insert(id) {
                next.extend(
                    self.sched
                        .parts(id.into())
                        .flat_map(|job| targets(&job.dependencies)),
                );
            }
        }
        seen.contains(&root)
    }

    fn update_running(
        &mut self,
        caller: &Person,
        job: &Job,
        update: &JobUpdate,
        now: Time,
    ) -> Done {
        let rest = JobUpdate {
            name: None,
            comment: None,
            time_limit: None,
            throttle: None,
            requeue: None,
            ..update.clone()
        };
        if rest != JobUpdate::default() {
            let cause = format!(
                "job {} is running, so only its name, comment and time limit can change",
                job.reference()
            );
            return refuse(
                RefusalKind::JobState,
                cause,
                "requeue it on hold first, with scontrol requeuehold",
            );
        }
        let (Some(change), Some(running)) = (update.time_limit, self.running(job.id)) else {
            return Ok(());
        };
        let mut record = running.record.clone();
        let limit = match changed(record.time_limit, change) {
            Seconds::ZERO => self
                .site()
                .partition_named(record.partition.as_str())
                .map_or(record.time_limit, |id| self.site().partition(id).max_time),
            // A run is charged no further than its limit, which therefore never falls below the
            // time that it has had.
            limit => limit
                .max(now.since(record.started).min(record.time_limit))
                .min(limits::DURATION),
        };
        if limit > record.time_limit {
            self.may_favour(caller, "give a running job more time")?;
        }
        let worst_case = record.tariff().price(limit);
        self.ledger.resize(
            &record.owner.project,
            &mut record.detail.hold,
            worst_case,
            now,
        )?;
        record.time_limit = limit;
        self.store.put_run(&record)?;
        self.pending.orders.push(Order::SetTimeLimit {
            run: engine_run(&record),
            limit,
        });
        self.running_mut(job.id)
            .into_iter()
            .for_each(|running| running.record = record.clone());
        self.sched.edit(job.id, now, |job| {
            job.run.iter_mut().for_each(|run| run.time_limit = limit)
        });
        Ok(())
    }
}
