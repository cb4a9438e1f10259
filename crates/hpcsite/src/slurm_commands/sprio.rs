//! `sprio`: the factors of pending jobs' priorities.

use std::ffi::OsString;

use protocol::{Filter, GetCluster, GetQueue, State};
use serde_json::json;
use slurm::format;
use slurm::options::{Options, SPRIO};
use slurm::report::priority::{self, PriorityRow};
use slurm::syntax::{self, JobSelector};

use super::common;
use crate::failure::{Failure, Outcome};
use crate::output;

pub fn main(args: Vec<OsString>) -> Outcome {
    common::run(&SPRIO, args, report)
}

fn report(options: &Options) -> Outcome {
    let usual = match (options.has("norm"), options.has("long")) {
        (false, false) => priority::SHORT,
        (false, true) => priority::LONG,
        (true, false) => priority::NORMALISED,
        (true, true) => priority::LONG_NORMALISED,
    };
    let mut layout = common::listing(options, priority::FIELDS, usual)?;
    let named = common::named_jobs(options)?;
    let filter = Filter {
        jobs: named.iter().map(JobSelector::reference).collect(),
        users: common::users(options, "user")?,
        partitions: options.list("partition", syntax::text)?,
        states: vec![State::Pending],
        ..Filter::default()
    };
    let mut client = common::connect(options)?;
    let weights = client.call(GetCluster)?.weights;
    let mut rows = vec![PriorityRow { job: None, weights }];
    if !options.has("weights") {
        let views = client.call(GetQueue {
            filter,
            ..GetQueue::default()
        })?;
        let competing = views.into_iter().filter(|view| view.job.eligible.is_some());
        rows = competing
            .map(|view| PriorityRow {
                job: Some(view.into()),
                weights,
            })
            .collect();
    }
    if rows.is_empty() && !named.is_empty() {
        let cause = "Unable to find jobs matching user/id(s) specified";
        return Err(Failure::new(
            cause,
            "a job has a priority only while it waits for resources",
        ));
    }
    format::sort(
        &mut rows,
        options.value("sort").unwrap_or("i"),
        priority::FIELDS,
    )?;
    if options.has("json") {
        let jobs = rows.iter().filter_map(|row| row.job.as_ref());
        let entry = |job: &slurm::report::JobRow| json!({ "job_id": job.id(), "priority": job.priority.total(), "factors": job.priority });
        return output::json(
            &json!({ "weights": weights, "jobs": jobs.map(entry).collect::<Vec<_>>() }),
        );
    }
    let style = common::style(options)?;
    output::print(|out| layout.print(&rows, !options.has("noheader"), &style, out))
}
