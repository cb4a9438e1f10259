//! What a job was charged, run by run.

use std::collections::BTreeMap;

use ledger::Balance;
use protocol::{Receipt, ReceiptRun, Reply, State};
use sched::{JobRef, Owner};
use site::{Seconds, Su, Time, hostlist};
use store::{RunRecord, Store};

use super::access::Viewer;
use super::history::{no_such_job, records_of};
use super::{Answer, Centre, Done};

/// On Slurm, an id that comes again after this long has wrapped around, and is another job's.
const ID_REUSE: Seconds = Seconds(30 * Seconds::DAY.0);
/// A load is dated by the file server's clock.
const CLOCKS_DIFFER: Seconds = Seconds(5);

/// The runs of the embedded engine's job that `target` names by its root.
fn embedded_runs(store: &Store, target: JobRef) -> Done<(Vec<RunRecord>, Vec<State>)> {
    let (mut runs, mut states) = (Vec::new(), Vec::new());
    for record in records_of(store, target)? {
        runs.extend(store.runs_of(&record.job)?);
        let live = if record.job.run.is_some() {
            State::Running
        } else {
            State::Pending
        };
        states.push(record.ending.map_or(live, |ending| ending.state));
    }
    Ok((runs, states))
}

impl Centre {
    /// The runs of the latest job of this name, oldest first.
    pub(super) fn runs_named(&self, job: JobRef) -> Done<Vec<RunRecord>> {
        if !self.is_on_slurm() {
            return Ok(embedded_runs(&self.store, self.canonical(job)?)?.0);
        }
        let mut runs = self.store.runs_with_id(job.id)?;
        runs.retain(|run| job.task.is_none() || run.label == job.to_string());
        let Some(last) = runs
            .iter()
            .rfind(|run| run.cluster == self.site().name)
            .or(runs.last())
            .cloned()
        else {
            return Err(no_such_job(job).into());
        };
        runs.retain(|run| {
            (&run.cluster, &run.owner.user, run.is_on_slurm())
                == (&last.cluster, &last.owner.user, last.is_on_slurm())
        });
        let reused = runs.windows(2).rposition(|pair| {
            pair[1]
                .submitted
                .since(pair[0].ended.unwrap_or(Time::NEVER))
                > ID_REUSE
        });
        Ok(runs.split_off(reused.map_or(0, |before| before + 1)))
    }

    pub(super) fn receipt(&self, viewer: Viewer, job: JobRef, now: Time) -> Done<Answer> {
        let heading = |job, name: &str, owner: &Owner| -> Done<Heading> {
            viewer.must_read(job, owner)?;
            // Someone who has left the project still sees their own job, but not its wallet.
            let wallet = viewer
                .sees(&owner.project)
                .then_some(self.ledger.wallet(&owner.project)?.balance(now));
            Ok(Heading {
                job,
                name: name.to_owned(),
                owner: owner.clone(),
                wallet,
            })
        };
        if self.is_on_slurm() {
            let runs = self.runs_named(job)?;
            let last = runs.last().ok_or_else(|| no_such_job(job))?;
            let states = runs
                .iter()
                .map(|run| (&run.label, run.state))
                .collect::<BTreeMap<_, _>>()
                .into_values()
                .collect();
            return Ok(Answer::Now(
                heading(job, &last.detail.name, &last.owner)?.over(
                    &self.store,
                    runs,
                    states,
                    now,
                )?,
            ));
        }
        let target = self.canonical(job)?;
        let job = self
            .store
            .job(target.id)?
            .ok_or_else(|| no_such_job(job))?
            .job;
        let heading = heading(target, &job.name, &job.owner)?;
        Ok(Answer::Deferred(Box::new(move |store| {
            let (runs, states) = embedded_runs(store, target)?;
            heading.over(store, runs, states, now)
        })))
    }
}

struct Heading {
    job: JobRef,
    name: String,
    owner: Owner,
    wallet: Option<Balance>,
}

impl Heading {
    /// `states` has one for each of the job's tasks.
    fn over(
        self,
        store: &Store,
        runs: Vec<RunRecord>,
        states: Vec<State>,
        now: Time,
    ) -> Done<Reply> {
        let submitted = runs
            .iter()
            .map(|run| run.submitted)
            .min()
            .unwrap_or(Time::NEVER);
        let software = store.job_modules(self.job, &self.owner.user, submitted - CLOCKS_DIFFER)?;
        let held = runs.iter().map(|run| run.detail.hold.amount).sum();
        let (charged, refunded): (Su, Su) = (
            runs.iter().map(|run| run.charge).sum(),
            runs.iter().map(|run| run.refunded).sum(),
        );
        let mut lines: Vec<_> = runs.into_iter().map(|run| line(run, now)).collect();
        lines.sort_by_cached_key(|line| line.job.parse::<JobRef>().ok());
        for task in lines.chunk_by_mut(|a, b| a.job == b.job) {
            (0..)
                .zip(task)
                .for_each(|(attempt, line)| line.attempt = attempt);
        }
        // An array is running while any task is, and has completed only if all have.
        let state = states.into_iter().min_by_key(|&state| {
            (
                state != State::Running,
                !state.is_live(),
                state == State::Completed,
            )
        });
        Ok(Reply::GetReceipt(Box::new(Receipt {
            job: self.job.to_string(),
            name: self.name,
            user: self.owner.user,
            project: self.owner.project,
            state: state.unwrap_or(State::Pending),
            runs: lines,
            charged_su: charged,
            refunded_su: refunded,
            su: charged - refunded,
            held_su: held,
            wallet: self.wallet,
            software,
        })))
    }
}

fn line(mut run: RunRecord, now: Time) -> ReceiptRun {
    if run.ended.is_none() {
        run.elapsed = now.since(run.started);
        run.charge = run.price();
    }
    ReceiptRun {
        attempt: run.attempt,
        state: run.state,
        exit: run.detail.exit,
        nodes: hostlist::fold(run.detail.shares.iter().map(|share| share.node.as_str()))
            + &run.detail.node_list,
        runaway: run.runaway,
        on_slurm: run.is_on_slurm(),
        allocation: run.allocation,
        submitted: run.submitted,
        started: run.started,
        ended: run.ended,
        elapsed_s: run.elapsed,
        time_limit_s: run.time_limit,
        billed_s: run.billed(),
        su: run.charge,
        refunded_su: run.refunded,
        usage: run.detail.usage,
        job: run.label,
        partition: run.partition,
        rate: run.rate,
    }
}
