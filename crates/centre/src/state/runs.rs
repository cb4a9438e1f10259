//! The life of a run: its start, the order to stop, its end and its charge.

use engine::{Event, Outcome, StopCause, StoppedBy};
use ledger::Hold;
use protocol::{Cause, State, Work};
use rustc_hash::FxHashMap;
use sched::{Effect, JobId};
use site::{Seconds, Time};
use store::{Ending, RunDetail, RunRecord};

use super::launch::{Order, engine_run, exit_of, state_of, step_of, usage_of};
use super::purse::{Purse, allocation};
use super::{Centre, Live, Running};

type Stored<T = ()> = store::Result<T>;

impl Centre {
    /// Lets time pass: grants expire, reservations end, and whatever can start does.
    pub fn schedule(&mut self, now: Time) -> Stored {
        self.ledger.expire(now);
        self.close_temporary(now)?;
        self.tend_desk(now)?;
        let over: Vec<_> = self
            .sched
            .reservations()
            .filter(|own| own.end <= now)
            .map(|own| own.name.clone())
            .collect();
        for name in over {
            self.sched.unreserve(&name);
            self.store.delete_reservation(&name)?;
        }
        let site = self.site().clone();
        let mut purse = Purse {
            ledger: &mut self.ledger,
            site: &site,
            now,
            bounds: &self.bounds,
            holds: FxHashMap::default(),
            taken: FxHashMap::default(),
        };
        self.sched.schedule(now, &mut purse);
        let holds = purse.holds;
        self.apply(holds, now)
    }

    /// Does what the scheduler has asked for outside a pass.
    pub(super) fn apply_effects(&mut self, now: Time) -> Stored {
        self.apply(FxHashMap::default(), now)
    }

    fn apply(&mut self, mut holds: FxHashMap<JobId, Hold>, now: Time) -> Stored {
        // Ending one job can doom the next of a long chain, so this loops rather than recurses.
        let mut doomed = Vec::new();
        loop {
            for effect in self.sched.take_effects() {
                match effect {
                    Effect::Changed(id) => drop(self.pending.jobs.insert(id)),
                    Effect::Split { from, to } => {
                        let spec = self.live.get(&from).map(|live| live.spec.clone());
                        self.live
                            .extend(spec.map(|spec| (to, Live { spec, run: None })));
                        self.pending.jobs.insert(to);
                    }
                    Effect::Start(id) => self.start(id, holds.remove(&id).unwrap_or_default())?,
                    Effect::Preempt { victim, by, grace } => {
                        let by = self.sched.job(by).map_or(by.into(), |job| job.reference());
                        self.stop(victim, Cause::Preempted { by }, grace, now)?;
                    }
                    Effect::Abandon(id) => doomed.push(id),
                }
            }
            match doomed.pop() {
                Some(id) => self.retire(
                    id,
                    State::Cancelled,
                    Some(Cause::DependencyNeverSatisfied),
                    now,
                )?,
                None => return Ok(()),
            }
        }
    }

    fn start(&mut self, id: JobId, hold: Hold) -> Stored {
        let site = self.sched.site();
        let Some((job, live)) = self.sched.job(id).zip(self.live.get_mut(&id)) else {
            return Ok(());
        };
        let Some(run) = &job.run else { return Ok(()) };
        let partition = site
            .partition_named(run.partition.as_str())
            .unwrap_or_else(|| site.default_partition());
        let record = RunRecord {
            id: self.next_run,
            cluster: site.name.clone(),
            job: id,
            submitted: job.submitted,
            attempt: job.restarts,
            label: job.reference().to_string(),
            owner: job.owner.clone(),
            partition: run.partition.clone(),
            state: State::Running,
            started: run.started,
            ended: None,
            elapsed: Seconds::ZERO,
            time_limit: run.time_limit,
            allocation: allocation(run.totals()),
            rate: site.partition(partition).rate.clone(),
            free: false,
            charge: site::Su::ZERO,
            refunded: site::Su::ZERO,
            array: job.array.as_ref().map(|array| array.parent),
            billing: None,
            runaway: false,
            detail: RunDetail {
                shares: run.shares.clone(),
                hold,
                boot: self.host.boot.0.clone(),
                ..RunDetail::default()
            },
        };
        self.next_run.0 += 1;
        self.bounds.take(&record.owner, record.detail.hold.amount);
        self.store.put_run(&record)?;
        self.pending.orders.push(Order::Launch(engine_run(&record)));
        self.pending.usage.insert(job.owner.clone());
        self.pending.news.insert(job.root());
        live.run = Some(Box::new(Running {
            record,
            step_socket: None,
        }));
        self.mail_start(id)
    }

    /// Tells a running job to stop. A cancellation outranks any other cause, before or after it.
    pub(super) fn stop(&mut self, id: JobId, cause: Cause, grace: Seconds, now: Time) -> Stored {
        let Some(Running { record, .. }) = self
            .live
            .get_mut(&id)
            .and_then(|live| live.run.as_deref_mut())
        else {
            return Ok(());
        };
        self.pending.orders.push(Order::Stop {
            run: engine_run(record),
            cause: stop_cause(&cause),
            grace,
        });
        if !matches!(record.detail.cause, Some(Cause::Cancelled { .. })) {
            record.detail.cause = Some(cause);
        }
        record.state = State::Completing;
        self.store.put_run(record)?;
        self.sched.expect_to_leave(id, now + grace, now);
        self.pending.jobs.insert(id);
        Ok(())
    }

    /// Takes in what the engine reports. Hearing the same thing twice changes nothing.
    pub fn hear(&mut self, event: &Event, now: Time) -> Stored {
        let (Event::Step(run, _) | Event::Ended(run, _)) = event;
        let id = JobId(run.job);
        let running = self
            .running_mut(id)
            .filter(|running| running.record.attempt == run.attempt);
        match (event, running) {
            (Event::Step(_, step), Some(running)) => {
                let steps = &mut running.record.detail.steps;
                match steps.binary_search_by_key(&step.id, |known| known.id) {
                    Ok(index) => steps[index] = step_of(step),
                    Err(index) => steps.insert(index, step_of(step)),
                }
            }
            (Event::Step(..), None) => {}
            (Event::Ended(_, outcome), running) => {
                let is_news = running.is_some();
                self.pending.orders.push(Order::Forget(*run));
                if is_news {
                    self.settle(id, outcome, now)?;
                    self.apply_effects(now)?;
                }
            }
        }
        Ok(())
    }

    fn settle(&mut self, id: JobId, outcome: &Outcome, now: Time) -> Stored {
        let Some(running) = self.live.get_mut(&id).and_then(|live| live.run.take()) else {
            return Ok(());
        };
        let mut run = running.record;
        let asked = run.detail.cause.take();
        let cancelled = asked
            .clone()
            .filter(|cause| matches!(cause, Cause::Cancelled { .. }));
        (run.state, run.detail.cause) = verdict(outcome, asked);
        if outcome.ending != engine::Ending::Lost {
            run.started = Time(outcome.started_at);
            run.detail.steps = outcome.steps.iter().map(step_of).collect();
        }
        run.ended = Some(Time(outcome.ended_at));
        run.elapsed = Seconds(outcome.elapsed_ms / 1000);
        run.detail.exit = exit_of(&outcome.ending);
        run.detail.usage = usage_of(
            outcome.cpu_user_ms,
            outcome.cpu_system_ms,
            outcome.peak_memory_bytes,
        );
        run.free = run.state.fate().is_free(&self.site().charging);
        let hold = std::mem::take(&mut run.detail.hold);
        run.charge = run.price();
        self.bounds.take(&run.owner, run.charge - hold.amount);
        self.ledger
            .settle(&run.owner.project, run.id, hold, run.charge, now);
        self.store.put_run(&run)?;
        self.pending.usage.insert(run.owner);

        if cancelled.is_some() || !self.runs_again(id, run.state)? {
            return self.retire(id, run.state, run.detail.cause, now);
        }
        self.sched.requeue(id, now);
        self.mail_requeue(id, now)?;
        match self.obstacle_to_requeue(id) {
            Some(misfit) => self.retire(
                id,
                State::Cancelled,
                Some(Cause::NoLongerFits { misfit }),
                now,
            ),
            None => Ok(()),
        }
    }

    fn runs_again(&self, id: JobId, state: State) -> Stored<bool> {
        let Some((job, live)) = self.sched.job(id).zip(self.live.get(&id)) else {
            return Ok(false);
        };
        let details = &live.spec.spec.details;
        Ok(details.work == Work::Batch
            && match state {
                State::Requeued => true,
                // Preemption is not the job's fault, so it does not count towards the limit.
                State::Preempted => details.requeue != Some(false),
                State::NodeFail if details.requeue == Some(true) => {
                    let failures = self
                        .store
                        .runs_of(job)?
                        .iter()
                        .filter(|run| run.state == State::NodeFail)
                        .count();
                    failures <= self.site().scheduling.max_requeues as usize
                }
                _ => false,
            })
    }

    /// The site or the project may have changed while the job ran.
    fn obstacle_to_requeue(&self, id: JobId) -> Option<String> {
        let job = self.sched.job(id)?;
        match self.is_member(&job.owner) {
            true => self.sched.misfit(job).map(|misfit| misfit.to_string()),
            false => Some(format!(
                "{} is no longer a member of {}",
                job.owner.user, job.owner.project
            )),
        }
    }

    /// Ends a record for good. The caller applies the effects.
    pub(super) fn retire(
        &mut self,
        id: JobId,
        state: State,
        cause: Option<Cause>,
        now: Time,
    ) -> Stored {
        let allocation = self
            .sched
            .job(id)
            .map(|job| self.allocation_of(job))
            .unwrap_or_default();
        let (Some(job), Some(live)) = (
            self.sched.finish(id, state == State::Completed, now),
            self.live.get(&id),
        ) else {
            return Ok(());
        };
        self.store.put_job(
            &job,
            live.spec.id,
            Some(&Ending {
                at: now,
                state,
                cause,
                allocation,
            }),
        )?;
        self.pending.news.insert(job.root());
        self.mail_end(&job, now)?;
        self.live.remove(&id);
        if self.live.is_empty() {
            self.live.shrink_to_fit();
        }
        Ok(())
    }
}

pub fn stop_cause(cause: &Cause) -> StopCause {
    match cause {
        Cause::Preempted { .. } => StopCause::Preempted,
        Cause::Requeued { .. } => StopCause::Requeued,
        Cause::NodeDown { .. } | Cause::Lost => StopCause::NodeDown,
        _ => StopCause::Cancelled,
    }
}

/// How a run ended, given what the engine saw and why the centre had `asked` it to stop, if it had.
fn verdict(outcome: &Outcome, asked: Option<Cause>) -> (State, Option<Cause>) {
    match (&outcome.ending, outcome.stopped_by, asked) {
        (engine::Ending::Lost, ..) => (State::NodeFail, Some(Cause::Lost)),
        // A job that requeues itself may well exit before the order reaches it.
        (.., cause @ Some(Cause::Requeued { .. })) => (State::Requeued, cause),
        (_, Some(StoppedBy::Request(_)), Some(cause)) => match cause {
            Cause::Preempted { .. } => (State::Preempted, Some(cause)),
            Cause::NodeDown { .. } => (State::NodeFail, Some(cause)),
            _ => (State::Cancelled, Some(cause)),
        },
        (engine::Ending::LaunchFailed(error), ..) => (
            State::Failed,
            Some(Cause::LaunchFailed {
                error: error.clone(),
            }),
        ),
        (ending, stopped_by, _) => (state_of(ending, stopped_by), None),
    }
}
