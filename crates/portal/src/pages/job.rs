//! One job: why it waits or ended, its timeline, its output and its receipt.

use askama::Template;
use protocol::{
    CancelJob, GetJob, GetJobReport, JobReport, JobSheet, Launched, MoveMoney, Movement, Output,
    ReadOutput, ReceiptRun, Resubmit, State,
};
use sched::JobRef;
use site::{EngineKind, Su};

use super::nodes::{drawn, heading};
use super::shown::{Badge, Clipped, Dated, Row, Sentence, Shown};
use super::submit::{line, wait};
use crate::reply::{self, Outcome};
use crate::visit::Visit;

/// The rest of a large array's runs are only summed.
const MOST_RUNS: usize = 20;

#[derive(Template)]
#[template(path = "job.html")]
struct Job<'a> {
    v: &'a Visit<'a>,
    sheet: JobSheet,
    /// Once it has run, and for those who may inspect it.
    report: Option<JobReport>,
    /// `None` until it has started. The error is why it cannot be shown.
    output: Option<Result<Output, String>>,
    errors: bool,
    may_refund: bool,
    /// Each look at a real Slurm costs its controller something.
    pause_s: u32,
}

#[derive(Template)]
#[template(path = "resubmit.html")]
struct Again<'a> {
    v: &'a Visit<'a>,
    job: JobRef,
    launched: Launched,
}

/// What the page's script asks for while the job is in the queue.
#[derive(serde::Serialize)]
struct News {
    state: State,
    output: Option<Output>,
}

impl Job<'_> {
    fn neighbours(&self) -> [(&str, &[protocol::Neighbour]); 2] {
        [
            ("Ahead of it", &self.sheet.why.ahead),
            ("Running in its way", &self.sheet.why.in_the_way),
        ]
    }
}

fn last_runs(runs: &[ReceiptRun]) -> &[ReceiptRun] {
    &runs[runs.len().saturating_sub(MOST_RUNS)..]
}

fn uses(report: &JobReport) -> String {
    let bar =
        |used: &protocol::JobUse| chart::Bar::new(&used.what, used.percent.into(), &used.text);
    let bars = chart::Bars {
        label: "How much it used of what it asked for",
        unit: chart::Unit::Percent,
        bars: report.uses.iter().map(bar).collect(),
        ..chart::Bars::default()
    };
    bars.horizontal()
}

fn output(v: &Visit) -> Outcome<Output> {
    v.call(ReadOutput {
        job: v.parsed("job")?,
        errors: v.query.given("errors").is_some(),
        offset: v.query.number("offset")?,
    })
}

pub fn page(v: &Visit) -> Outcome {
    let job = v.parsed("job")?;
    let sheet = v.call(GetJob { job })?;
    let has_run = sheet.job.started.is_some() || sheet.receipt.is_some();
    let job = Job {
        v,
        output: has_run.then(|| {
            output(v)
                .map_err(|problem| format!("{}; {}", problem.refusal.cause, problem.refusal.remedy))
        }),
        report: (sheet.receipt.as_ref()).and_then(|_| v.call(GetJobReport { job }).ok()),
        errors: v.query.given("errors").is_some(),
        may_refund: v.me()?.staff
            && sheet
                .receipt
                .as_ref()
                .is_some_and(|receipt| receipt.su > Su::ZERO),
        pause_s: if v.site.engine == EngineKind::Slurm {
            10
        } else {
            2
        },
        sheet,
    };
    v.page(&format!("Job {}", job.sheet.job.job), &job)
}

pub fn live(v: &Visit) -> Outcome {
    let state = v
        .call(protocol::Explain {
            job: v.parsed("job")?,
        })?
        .state;
    reply::json(&News {
        state,
        output: (state != State::Pending).then(|| output(v).ok()).flatten(),
    })
}

pub fn cancel(v: &Visit) -> Outcome {
    let job = v.parsed("job")?;
    v.call(CancelJob { job })?;
    v.done(&format!("/jobs/{job}"), &format!("Job {job} is cancelled."))
}

pub fn again(v: &Visit) -> Outcome {
    let job = v.parsed("job")?;
    v.page(
        "Submit again",
        &Again {
            v,
            job,
            launched: v.call(Resubmit {
                job,
                test_only: true,
            })?,
        },
    )
}

pub fn resubmit(v: &Visit) -> Outcome {
    super::submit::to_job(
        v,
        v.call(Resubmit {
            job: v.parsed("job")?,
            test_only: false,
        })?,
    )
}

pub fn refund(v: &Visit) -> Outcome {
    let job = v.parsed("job")?;
    let movement = Movement::Refund {
        job,
        amount: v.form.optional("su")?,
    };
    let moved = v.call_for_form(MoveMoney {
        movement,
        reason: v.form.text("reason").to_owned(),
    })?;
    v.done(
        &format!("/jobs/{job}"),
        &format!("Refunded {} SU.", moved.su),
    )
}
