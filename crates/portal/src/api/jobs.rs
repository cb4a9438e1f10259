//! Jobs.

use protocol::Scope::{Jobs, Read};
use protocol::*;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use site::{Seconds, Time, UserName};

use super::{Endpoint, Limit, Nothing, endpoint, paging};
use crate::reply::Outcome;
use crate::visit::Visit;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Listing {
    user: Option<UserName>,
    project: Option<String>,
    /// The `next` of the page before.
    after: Option<u64>,
    limit: Option<Limit>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Piece {
    /// Standard error rather than output.
    errors: Option<bool>,
    /// Where to start, such as the last piece's `end`; by default near the file's end.
    offset: Option<u64>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Again {
    /// Only check and price it.
    #[serde(default)]
    test_only: bool,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Signal {
    /// Such as `USR1` or `10`.
    signal: String,
    /// To the batch shell rather than to its steps.
    #[serde(default)]
    batch: bool,
}

/// A running job can change only its name, comment and time limit.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Update {
    name: Option<String>,
    comment: Option<String>,
    time_limit_s: Option<Seconds>,
    project: Option<String>,
    partitions: Option<Vec<String>>,
    nodes: Option<u32>,
    tasks: Option<u32>,
    cores_per_task: Option<u32>,
    nice: Option<i32>,
    begin: Option<Time>,
    /// As `--dependency` takes them; empty for none.
    dependencies: Option<String>,
    /// An array's `%N`; 0 lifts it.
    throttle: Option<u32>,
    requeue: Option<bool>,
}

#[derive(Serialize, JsonSchema)]
struct Script {
    script: String,
}

fn control(visit: &Visit, action: Action) -> Outcome<Nothing> {
    let job: sched::JobRef = visit.parsed("job")?;
    let results = visit.call(Control {
        jobs: vec![job.into()],
        action,
    })?;
    Ok(results.into_iter().collect::<Result<(), _>>()?.into())
}

fn update(visit: &Visit, to: Update) -> Outcome<Nothing> {
    let update = JobUpdate {
        name: to.name,
        comment: to.comment,
        time_limit: to.time_limit_s.map(TimeChange::To),
        project: to.project,
        partitions: to.partitions,
        nodes: to.nodes,
        tasks: to.tasks,
        cores_per_task: to.cores_per_task,
        nice: to.nice,
        begin: to.begin,
        dependencies: to
            .dependencies
            .as_deref()
            .map(slurm::syntax::dependencies)
            .transpose()?,
        throttle: to.throttle,
        requeue: to.requeue,
        ..JobUpdate::default()
    };
    control(visit, Action::Update(update.into()))
}

pub fn endpoints() -> Vec<Endpoint> {
    vec![
        endpoint(
            "GET /jobs",
            Read,
            "The queue: the running jobs, and then the waiting ones",
            |visit,
             Listing {
                 user,
                 project,
                 after,
                 limit,
             }| {
                Ok(visit
                    .call(ListQueue {
                        whose: Whose { user, project },
                        paging: paging(after, limit),
                    })?
                    .page)
            },
        ),
        endpoint(
            "GET /runs",
            Read,
            "The runs that have ended, newest first",
            |visit,
             Listing {
                 user,
                 project,
                 after,
                 limit,
             }| {
                visit.call(ListRuns {
                    whose: Whose { user, project },
                    paging: paging(after, limit),
                })
            },
        ),
        endpoint(
            "POST /jobs",
            Jobs,
            "Submit a script, or only price it",
            |visit, job: SubmitScript| visit.call(job),
        )
        .large(),
        endpoint(
            "GET /jobs/{job}",
            Read,
            "A job with its timeline, its reason and its receipt",
            |visit, Nothing {}| {
                visit.call(GetJob {
                    job: visit.parsed("job")?,
                })
            },
        ),
        endpoint(
            "GET /jobs/{job}/why",
            Read,
            "Why a job waits, or why it ended",
            |visit, Nothing {}| {
                visit.call(Explain {
                    job: visit.parsed("job")?,
                })
            },
        ),
        endpoint(
            "GET /jobs/{job}/report",
            Read,
            "How well a job used what it asked for",
            |visit, Nothing {}| {
                visit.call(GetJobReport {
                    job: visit.parsed("job")?,
                })
            },
        ),
        endpoint(
            "GET /jobs/{job}/receipt",
            Read,
            "What a job was charged, run by run",
            |visit, Nothing {}| {
                visit.call(GetReceipt {
                    job: visit.parsed("job")?,
                })
            },
        ),
        endpoint(
            "GET /jobs/{job}/output",
            Read,
            "Up to 16 KiB of a job's output",
            |visit, Piece { errors, offset }| {
                visit.call(ReadOutput {
                    job: visit.parsed("job")?,
                    errors: errors == Some(true),
                    offset,
                })
            },
        ),
        endpoint(
            "GET /jobs/{job}/script",
            Read,
            "A job's script (embedded engine)",
            |visit, Nothing {}| {
                Ok(Script {
                    script: visit
                        .call(GetScript {
                            job: visit.parsed("job")?,
                        })?
                        .lossy()
                        .into_owned(),
                })
            },
        ),
        endpoint(
            "POST /jobs/{job}/cancel",
            Jobs,
            "Cancel a job",
            |visit, Nothing {}| {
                visit
                    .call(CancelJob {
                        job: visit.parsed("job")?,
                    })
                    .map(Nothing::from)
            },
        ),
        endpoint(
            "POST /jobs/{job}/resubmit",
            Jobs,
            "Submit a job of your own again",
            |visit, Again { test_only }| {
                visit.call(Resubmit {
                    job: visit.parsed("job")?,
                    test_only,
                })
            },
        ),
        endpoint(
            "PATCH /jobs/{job}",
            Jobs,
            "Change a job (embedded engine)",
            update,
        ),
        endpoint(
            "POST /jobs/{job}/hold",
            Jobs,
            "Hold a waiting job (embedded engine)",
            |visit, Nothing {}| control(visit, Action::Hold { as_user: false }),
        ),
        endpoint(
            "POST /jobs/{job}/release",
            Jobs,
            "Release a held job (embedded engine)",
            |visit, Nothing {}| control(visit, Action::Release),
        ),
        endpoint(
            "POST /jobs/{job}/requeue",
            Jobs,
            "Queue a job again under its own id (embedded engine)",
            |visit, Nothing {}| control(visit, Action::Requeue { hold: false }),
        ),
        endpoint(
            "POST /jobs/{job}/signal",
            Jobs,
            "Signal a running job (embedded engine)",
            |visit, Signal { signal, batch }| {
                let target = if batch {
                    SignalTarget::Batch
                } else {
                    SignalTarget::Steps
                };
                control(
                    visit,
                    Action::Signal {
                        signal: slurm::syntax::signal(&signal)?,
                        target,
                    },
                )
            },
        ),
    ]
}
