//! `sacct`: jobs past and present.

use std::ffi::OsString;
use std::process::ExitCode;

use jiff::tz::TimeZone;
use nix::unistd::Uid;
use protocol::{Filter, GetHistory, GetScript, State};
use site::Time;
use slurm::options::{Options, SACCT};
use slurm::report::{JobRow, history};
use slurm::syntax::{self, JobSelector, Tense};

use super::common::{self, among};
use crate::client::Client;
use crate::failure::{Failure, Outcome};
use crate::output;

pub fn main(args: Vec<OsString>) -> Outcome {
    common::run(&SACCT, args, report)
}

fn report(options: &Options) -> Outcome {
    if options.has("helpformat") {
        return common::list_fields(history::FIELDS);
    }
    let named = common::named_jobs(options)?;
    let mut client = common::connect(options)?;
    if options.has("batch-script") {
        return scripts(&mut client, &named);
    }
    if options.has("json") {
        let mut all = Vec::new();
        each_page(options, &mut client, &named, |rows| {
            all.extend(rows);
            Ok(())
        })?;
        return output::json(&all);
    }
    let (mut layout, style) =
        common::table(options, &mut client, history::FIELDS, &columns(options)?)?;
    let mut header = !options.has("noheader");
    let with_steps = |row: JobRow| {
        let steps = if options.has("allocations") {
            Vec::new()
        } else {
            row.steps_among(&named)
        };
        std::iter::once(row).chain(steps)
    };
    each_page(options, &mut client, &named, |rows| {
        let rows: Vec<_> = rows.into_iter().flat_map(with_steps).collect();
        output::print(|out| layout.print(&rows, std::mem::take(&mut header), &style, out)).map(drop)
    })?;
    Ok(ExitCode::SUCCESS)
}

/// As in Slurm, `--format` adds to `--brief` and `--long`.
fn columns(options: &Options) -> Outcome<String> {
    let sets = [("brief", history::BRIEF), ("long", history::LONG)];
    let sets = sets
        .into_iter()
        .filter(|(name, _)| options.has(name))
        .map(|(_, set)| set.to_owned());
    let columns: Vec<_> = sets.chain(options.list("format", syntax::text)?).collect();
    Ok(if columns.is_empty() {
        history::DEFAULT.into()
    } else {
        columns.join(",")
    })
}

fn query(options: &Options, named: &[JobSelector]) -> Outcome<GetHistory> {
    let list = |name| options.list(name, syntax::text);
    let moment = |text: &str| syntax::moment(text, Time::now(), &TimeZone::system(), Tense::Past);
    let until = options.parse("endtime", moment)?;
    let since = match options.parse("starttime", moment)? {
        None if named.is_empty() => Some(moment("today")?),
        given => given,
    };
    if since.zip(until).is_some_and(|(since, until)| since > until) {
        let remedy = "give an earlier --starttime, which is last midnight unless given";
        return Err(Failure::new("the start time is after the end time", remedy));
    }
    let mut users = common::users(options, "user")?;
    let me = Uid::effective();
    if users.is_empty() && named.is_empty() && !options.has("allusers") && !me.is_root() {
        users.push(common::user_name(me));
    }
    let filter = Filter {
        jobs: named.iter().map(JobSelector::reference).collect(),
        users,
        projects: list("accounts")?,
        partitions: list("partition")?,
        names: list("name")?,
        states: Vec::new(),
    };
    Ok(GetHistory {
        filter,
        since,
        until,
        every_run: options.has("duplicates"),
        after: None,
    })
}

/// Hands over the chosen jobs a page at a time, since years of them do not fit in memory.
fn each_page(
    options: &Options,
    client: &mut Client,
    named: &[JobSelector],
    mut take: impl FnMut(Vec<JobRow>) -> Outcome<()>,
) -> Outcome<()> {
    let mut query = query(options, named)?;
    let mut states = common::job_states(options, "state")?;
    if let Some(states) = states
        .as_mut()
        .filter(|states| states.contains(&State::Running))
    {
        states.push(State::Completing);
    }
    query.filter.states = states.clone().unwrap_or_default();
    let nodes = options.list("nodelist", syntax::hosts)?.concat();
    let labels = options.list("wckeys", syntax::text)?;
    let size = |name| {
        options
            .parse(name, syntax::range)
            .map(|range| range.unwrap_or(0..=u32::MAX))
    };
    let (node_counts, core_counts) = (size("nnodes")?, size("ncpus")?);
    loop {
        let page = client.call(query.clone())?;
        let mut rows = common::rows(page.jobs, named);
        rows.retain(|row| {
            states
                .as_ref()
                .is_none_or(|states| states.contains(&row.state))
                && (nodes.is_empty() || row.is_on_any(&nodes))
                && among(&labels, &row.details().wckey)
                && node_counts.contains(&row.allocation.nodes)
                && core_counts.contains(&row.allocation.cores)
        });
        if options.has("array") {
            rows = rows.iter().flat_map(JobRow::each_task).collect();
        }
        take(rows)?;
        query.after = page.next;
        if query.after.is_none() {
            return Ok(());
        }
    }
}

fn scripts(client: &mut Client, named: &[JobSelector]) -> Outcome {
    if named.is_empty() {
        return Err(Failure::new("--batch-script needs a job", "add --jobs=ID"));
    }
    for job in named {
        let script = client.call(GetScript {
            job: job.reference(),
        })?;
        output::print(|out| writeln!(out, "Batch Script for {job}\n{}", "-".repeat(80)))?;
        common::print_script(&script)?;
    }
    Ok(ExitCode::SUCCESS)
}
