//! What a job was charged, run by run.

use protocol::{Receipt, ReceiptRun, Reply, State};
use sched::JobRef;
use site::{Su, Time, hostlist};
use store::RunRecord;

use super::access::Viewer;
use super::history::{no_such_job, records_of};
use super::{Answer, Centre, Done};

impl Centre {
    pub(super) fn receipt(&self, viewer: Viewer, job: JobRef, now: Time) -> Done<Answer> {
        let target = self.canonical(job)?;
        let job = self
            .store
            .job(target.id)?
            .ok_or_else(|| no_such_job(job))?
            .job;
        viewer.must_read(&job)?;
        let project = job.owner.project.clone();
        // Someone who has left the project still sees their own job, but not its wallet.
        let wallet = viewer
            .sees(&project)
            .then_some(self.ledger.wallet(&project)?.balance(now));
        Ok(Answer::Deferred(Box::new(move |store| {
            let (mut runs, mut held, mut states) = (Vec::new(), Su::ZERO, Vec::new());
            for record in records_of(store, target)? {
                for run in store.runs_of(&record.job)? {
                    held += run.detail.hold.amount;
                    runs.push(line(run, now));
                }
                let live = if record.job.run.is_some() {
                    State::Running
                } else {
                    State::Pending
                };
                states.push(record.ending.map_or(live, |ending| ending.state));
            }
            runs.sort_by_cached_key(|run| (run.job.parse::<JobRef>().ok(), run.attempt));
            // An array is running while any task is, and has completed only if all have.
            let state = states.into_iter().min_by_key(|&state| {
                (
                    state != State::Running,
                    !state.is_live(),
                    state == State::Completed,
                )
            });
            let charged: Su = runs
                .iter()
                .filter(|run| run.ended.is_some())
                .map(|run| run.su)
                .sum();
            let refunded: Su = runs.iter().map(|run| run.refunded_su).sum();
            let receipt = Receipt {
                job: target.to_string(),
                name: job.name.to_string(),
                user: job.owner.user.clone(),
                project,
                state: state.unwrap_or(State::Pending),
                runs,
                charged_su: charged,
                refunded_su: refunded,
                su: charged - refunded,
                held_su: held,
                wallet,
            };
            Ok(Reply::GetReceipt(receipt.into()))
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
        nodes: hostlist::fold(run.detail.shares.iter().map(|share| share.node.as_str())),
        allocation: run.allocation,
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
