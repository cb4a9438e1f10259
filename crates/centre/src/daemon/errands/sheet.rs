//! All that is known of one job, and cancelling it.

use protocol::{
    Action, Control, Explanation, Filter, GetQueue, GetReceipt, JobRow, JobSheet, JobView, Moment,
    Receipt, Refusal, RefusalKind, State, Why,
};
use sched::{JobRef, Owner};
use site::{Manage, Time};
use slurm::live::Slurm;

use super::{Done, Errand, queued, unavailable};
use crate::daemon::deputy;
use crate::state::{no_such_job, row_of};

/// The timeline of an array, or of a job that is often requeued, shows only its last runs.
const MOST_RUNS: usize = 10;

fn owner_of(row: &JobRow) -> Done<Owner> {
    let project = row
        .project
        .parse()
        .map_err(|error| Refusal::new(RefusalKind::Project, error, ""))?;
    Ok(Owner {
        user: row.user.clone(),
        project,
    })
}

/// A job that has left Slurm's queue.
fn row_from(receipt: &Receipt) -> Option<JobRow> {
    let (first, last) = (receipt.runs.first()?, receipt.runs.last()?);
    Some(JobRow {
        job: receipt.job.clone(),
        tasks: 1,
        name: receipt.name.clone(),
        user: receipt.user.clone(),
        project: receipt.project.to_string(),
        partition: last.partition.to_string(),
        state: receipt.state,
        reason: None,
        nodes: last.allocation.nodes,
        cores: last.allocation.cores,
        submitted: first.submitted,
        started: Some(last.started),
        ended: last.ended,
        time_limit_s: Some(last.time_limit_s),
        su: Some(receipt.su),
    })
}

fn timeline(row: &JobRow, receipt: Option<&Receipt>, expected_start: Option<Time>) -> Vec<Moment> {
    let runs = receipt.map_or(&[][..], |receipt| &receipt.runs);
    let mut moments = Vec::new();
    let mut add = |at, what: String, expected| moments.push(Moment { at, what, expected });
    add(
        runs.iter()
            .map(|run| run.submitted)
            .fold(row.submitted, Time::min),
        "Submitted".to_owned(),
        false,
    );
    let limit = "reaches its time limit";
    for run in &runs[runs.len().saturating_sub(MOST_RUNS)..] {
        let who = if run.job == row.job {
            "It".to_owned()
        } else {
            format!("Task {}", run.job)
        };
        add(
            run.started,
            format!("{who} started on {}", run.nodes),
            false,
        );
        match run.ended {
            Some(ended) => add(
                ended,
                format!(
                    "{who} ended as {} after {}",
                    run.state.name(),
                    run.elapsed_s
                ),
                false,
            ),
            None => add(
                run.started + run.time_limit_s,
                format!("{who} {limit}"),
                true,
            ),
        }
    }
    // Slurm may have started it since the ledger last looked.
    if let Some((started, time)) = row
        .started
        .zip(row.time_limit_s)
        .filter(|_| runs.is_empty())
    {
        add(started, "It started".to_owned(), false);
        add(started + time, format!("It {limit}"), true);
    }
    if let Some(ended) = row.ended.filter(|_| row.started.is_none()) {
        add(
            ended,
            format!("It ended as {} while it waited", row.state.name()),
            false,
        );
    }
    expected_start
        .into_iter()
        .for_each(|at| add(at, "It should start".to_owned(), true));
    moments.sort_by_key(|moment| (moment.expected, moment.at));
    moments
}

impl Errand<'_> {
    pub(super) fn explain(&self, job: JobRef) -> Done<Explanation> {
        let Some(slurm) = self.slurm() else {
            return self.call(Why { job });
        };
        match queued::explain(self, &slurm, job) {
            Ok(Some(why)) => Ok(why),
            Ok(None) => match self.ended_row(&slurm, job)? {
                row if row.started.is_some() => self.call(Why { job }),
                row => {
                    self.viewer.must_read(job, &owner_of(&row)?)?;
                    let state = row.state.name();
                    let summary =
                        format!("Job {job} ended as {state} while it waited, and cost nothing.");
                    Ok(Explanation::new(job, row.state, summary))
                }
            },
            // A job that has ended can be explained while the controller is down.
            Err(error) => self.call(Why { job }).map_err(|_| unavailable(error)),
        }
    }

    /// A job that has left Slurm's queue. The ledger has it only if it ran.
    fn ended_row(&self, slurm: &Slurm, job: JobRef) -> Done<JobRow> {
        match self.ledger_has_ended(job) {
            Ok(receipt) => row_from(&receipt).ok_or_else(|| no_such_job(job)),
            Err(refusal) if refusal.kind == RefusalKind::Denied => Err(refusal),
            Err(refusal) => slurm.unstarted(job).map_err(unavailable)?.ok_or(refusal),
        }
    }

    /// The receipt of a job that has left Slurm's queue.
    fn ledger_has_ended(&self, job: JobRef) -> Done<Receipt> {
        match self.call(GetReceipt { job }) {
            Ok(receipt) if !receipt.state.is_live() => Ok(receipt),
            Err(refusal) if refusal.kind == RefusalKind::Denied => Err(refusal),
            _ => {
                self.catch_up();
                self.call(GetReceipt { job })
            }
        }
    }

    /// The embedded engine's records of a job.
    pub(super) fn views(&self, job: JobRef) -> Done<Vec<JobView>> {
        let filter = Filter {
            jobs: vec![job],
            ..Filter::default()
        };
        self.call(GetQueue {
            filter,
            ended: true,
            ..GetQueue::default()
        })
    }

    /// Of an array, the part that waits, else one that runs. The caller may read it.
    pub(super) fn row(&self, job: JobRef) -> Done<(JobRow, Owner)> {
        let rows = match self.slurm() {
            None => self.views(job)?.iter().map(row_of).collect(),
            Some(slurm) => match slurm.job_rows(Some(job)) {
                Ok(rows) if !rows.is_empty() => rows,
                Ok(_) => vec![self.ended_row(&slurm, job)?],
                Err(error) => Vec::from_iter(row_from(
                    &self
                        .call(GetReceipt { job })
                        .map_err(|_| unavailable(error))?,
                )),
            },
        };
        let row = rows
            .into_iter()
            .min_by_key(|row| row.state)
            .ok_or_else(|| no_such_job(job))?;
        let owner = owner_of(&row)?;
        self.viewer.must_read(job, &owner)?;
        Ok((
            JobRow {
                job: job.to_string(),
                ..row
            },
            owner,
        ))
    }

    pub(super) fn sheet(&self, job: JobRef) -> Done<JobSheet> {
        let (mut row, owner) = self.row(job)?;
        let why = self.diagnose(job)?;
        row.state = why.state;
        // On Slurm the ledger may still have an older job under an id that has wrapped.
        let receipt = self
            .call(GetReceipt { job })
            .ok()
            .filter(|receipt| receipt.user == row.user && !receipt.runs.is_empty());
        let expected_start = why.planned.as_ref().map(|planned| planned.start);
        Ok(JobSheet {
            timeline: timeline(&row, receipt.as_ref(), expected_start),
            may_cancel: matches!(row.state, State::Pending | State::Running)
                && self.viewer.controls(&owner),
            may_resubmit: !self.caller.is_guest() && owner.user == self.caller.name,
            job: row,
            why,
            expected_start,
            receipt,
        })
    }

    pub(super) fn cancel(&self, job: JobRef) -> Done<()> {
        let Some(slurm) = self.slurm() else {
            let control = Control {
                jobs: vec![job.into()],
                action: Action::Cancel,
            };
            return self.call(control)?.into_iter().collect();
        };
        let (row, owner) = self.row(job)?;
        if !self.viewer.controls(&owner) {
            return Err(Refusal::new(
                RefusalKind::Denied,
                format!("job {job} is {}'s", owner.user),
                "ask its owner, a lead or an administrator",
            ));
        }
        if !row.state.is_live() {
            return Err(Refusal::new(
                RefusalKind::JobOver,
                format!("job {job} has ended"),
                "there is nothing to cancel",
            ));
        }
        // Slurm knows nothing of leads. But a site that is only read leaves every right to Slurm.
        let actor = if self.site.slurm.manage == Manage::Nothing {
            &self.caller.name
        } else {
            &owner.user
        };
        deputy::run_slurm(
            &slurm,
            &self.account(actor)?,
            "scancel",
            vec![job.to_string()],
            None,
        )?;
        self.door.recent.queue.forget();
        if owner.user == self.caller.name {
            return Ok(());
        }
        let caller = self.caller.clone();
        self.door.change(move |centre, now| {
            Ok(centre.log(
                &caller,
                Some(owner.project),
                format!("cancelled job {job}"),
                now,
            )?)
        })
    }
}
