//! `squeue`: the jobs that wait and run.

use std::ffi::OsString;

use nix::unistd::Uid;
use protocol::{Filter, GetQueue, State};
use site::Seconds;
use slurm::format;
use slurm::options::{Options, SQUEUE};
use slurm::report::{JobRow, queue};
use slurm::syntax::{self, JobSelector};

use super::common::{self, among};
use crate::failure::{Failure, Outcome};
use crate::output;

pub fn main(args: Vec<OsString>) -> Outcome {
    common::run(&SQUEUE, args, |options| {
        common::repeat(options, || report(options))
    })
}

fn report(options: &Options) -> Outcome {
    let step_fields;
    let (fields, usual, order) = if options.has("steps") {
        step_fields = queue::step_fields();
        (&step_fields[..], queue::STEPS, "P,i")
    } else if options.has("start") {
        (queue::FIELDS, queue::START, "S")
    } else {
        (
            queue::FIELDS,
            if options.has("long") {
                queue::LONG
            } else {
                queue::SHORT
            },
            "P,t,-p",
        )
    };
    let mut layout = common::listing(options, fields, usual)?;
    let forecast = layout
        .fields()
        .any(|field| queue::FORECAST.contains(&field.header));

    let mut rows = chosen(options, forecast || options.has("start"))?;
    format::sort(&mut rows, options.value("sort").unwrap_or(order), fields)?;
    if options.has("array") {
        rows = rows.iter().flat_map(JobRow::each_task).collect();
    }
    let style = common::style(options)?;
    common::name_cluster(options)?;
    output::report(options.has("json"), &rows, |out, rows| {
        layout.print(rows, !options.has("noheader"), &style, out)
    })
}

fn chosen(options: &Options, forecast: bool) -> Outcome<Vec<JobRow>> {
    let list = |name| options.list(name, syntax::text);
    let named = common::named_jobs(options)?;
    let states =
        common::job_states(options, "states")?.unwrap_or_else(|| match options.has("start") {
            true => vec![State::Pending],
            false => State::ALL
                .into_iter()
                .filter(|state| state.is_live())
                .collect(),
        });
    let (licences, reservations) = (list("licenses")?, list("reservation")?);
    let nodes = options.list("nodelist", syntax::hosts)?.concat();
    let not_of = (options.has("notme")).then(|| common::user_name(Uid::effective()));
    let span = |name| {
        let time = options.parse(name, syntax::duration);
        time.map(|time| time.map(|time| time.unwrap_or(Seconds(u64::MAX))))
    };
    let (over, under) = (span("running-over")?, span("running-under")?);
    let filter = Filter {
        jobs: named.iter().map(JobSelector::reference).collect(),
        users: common::users(options, "user")?,
        projects: list("account")?,
        partitions: list("partition")?,
        names: list("name")?,
        states: states.clone(),
    };
    let ended = states.iter().any(|state| !state.is_live());
    let mut client = common::connect(options)?;
    let views = client.call(GetQueue {
        filter,
        ended,
        forecast,
        steps: options.has("steps"),
    })?;

    // Slurm fails only when asked for a single job that it has never heard of.
    if let ([job], []) = (&named[..], &views[..]) {
        let filter = Filter {
            jobs: vec![job.selection.id.into()],
            ..Filter::default()
        };
        if client
            .call(GetQueue {
                filter,
                ended: true,
                ..GetQueue::default()
            })?
            .is_empty()
        {
            output::note("slurm_load_jobs error: Invalid job id specified");
            return Err(Failure::plain(""));
        }
    }
    let mut rows = common::rows(views, &named);
    rows.retain(|row| {
        let needs = |(name, _): &(String, u32)| licences.contains(name);
        states.contains(&row.state)
            && not_of.as_deref() != Some(row.job.owner.user.as_str())
            && over.is_none_or(|over| row.run.is_some() && row.elapsed() > over)
            && under.is_none_or(|under| row.run.is_some() && row.elapsed() < under)
            && among(&reservations, row.reservation())
            && (licences.is_empty() || row.job.demand.licences.iter().any(needs))
            && (nodes.is_empty() || row.is_on_any(&nodes))
    });
    if options.has("steps") {
        let steps = rows.iter().flat_map(|row| row.steps_among(&named));
        rows = steps.filter(|step| step.own_state().is_live()).collect();
    }
    Ok(rows)
}
