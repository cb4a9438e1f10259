//! `scontrol show`.

use std::collections::HashMap;

use protocol::{ClusterView, Filter, GetCluster, GetQueue};
use serde::Serialize;
use site::text::printable;
use site::{NodeName, hostlist};
use slurm::options::Options;
use slurm::report::records::{self, Record};
use slurm::settings::keyword;
use slurm::syntax::{self, JobSelector};

use crate::failure::{Failure, Outcome};
use crate::output;
use crate::slurm_commands::common::{self, among};

#[rustfmt::skip]
const ENTITIES: &[&str] = &[
    "jobs", "jobid", "steps", "nodes", "nodename", "partitions", "partitionname", "reservations",
    "reservationname", "licenses", "config", "hostnames", "hostlist", "hostlistsorted",
];

pub fn show(options: &Options, words: &[&str]) -> Outcome {
    let (entity, name) = match *words {
        [word] => word
            .split_once('=')
            .map_or((word, None), |(entity, name)| (entity, Some(name))),
        [entity, name] => (entity, Some(name)),
        _ => {
            let remedy = "write it like `scontrol show job 12`";
            return Err(Failure::new(
                "show takes one kind of thing, and at most one name",
                remedy,
            ));
        }
    };
    let cluster = || common::connect(options)?.call(GetCluster);
    match keyword(entity, ENTITIES)? {
        "jobs" | "jobid" => jobs(options, name, false),
        "steps" => jobs(options, name, true),
        "nodes" | "nodename" => nodes(options, &cluster()?, name),
        "partitions" | "partitionname" => {
            let cluster = cluster()?;
            let found = pick("Partition", &cluster.partitions, name, |p| p.name.as_str())?;
            print(options, "partitions", &found, |found| {
                records::partition(&cluster, found)
            })
        }
        "reservations" | "reservationname" => {
            let cluster = cluster()?;
            let found = pick("Reservation", &cluster.reservations, name, |r| {
                r.name.as_str()
            })?;
            print(options, "reservations", &found, |found| {
                records::reservation(found)
            })
        }
        "licenses" => {
            let cluster = cluster()?;
            let found = pick("License", &cluster.licences, name, |licence| &licence.name)?;
            print(options, "licenses", &found, |found| records::licence(found))
        }
        "config" => config(options, &cluster()?, name),
        entity => hosts(options, entity, name),
    }
}

fn print<'a, T: Serialize>(
    options: &Options,
    plural: &str,
    items: &'a Vec<T>,
    record: impl Fn(&'a T) -> Record<'a>,
) -> Outcome {
    let (style, one_line) = (common::style(options)?, options.has("oneliner"));
    output::report(options.has("json"), items, |out, _| {
        if items.is_empty() && !options.has("quiet") {
            writeln!(out, "No {plural} in the system")?;
        }
        items
            .iter()
            .try_for_each(|item| out.write_all(record(item).text(one_line, &style).as_bytes()))
    })
}

fn not_found(kind: &str, name: &str) -> Failure {
    let remedy = format!("`scontrol show {}` lists them", kind.to_lowercase());
    Failure::new(format!("{kind} {name} not found"), remedy)
}

/// The items that a comma-separated list names, or all of them.
fn pick<'a, T>(
    kind: &str,
    items: &'a [T],
    names: Option<&str>,
    name_of: fn(&T) -> &str,
) -> Outcome<Vec<&'a T>> {
    let Some(names) = names else {
        return Ok(items.iter().collect());
    };
    let find = |name| {
        items
            .iter()
            .find(|item| name_of(item) == name)
            .ok_or_else(|| not_found(kind, name))
    };
    syntax::items(names).map(find).collect()
}

fn jobs(options: &Options, names: Option<&str>, steps: bool) -> Outcome {
    let named = common::selectors(names)?;
    let filter = Filter {
        jobs: named.iter().map(JobSelector::reference).collect(),
        ..Filter::default()
    };
    let query = GetQueue {
        filter,
        ended: true,
        forecast: true,
        steps,
    };
    let rows = common::rows(common::connect(options)?.call(query)?, &named);
    if rows.is_empty() && !named.is_empty() {
        output::note("slurm_load_jobs error: Invalid job id specified");
        return Err(Failure::plain(""));
    }
    if !steps {
        return print(options, "jobs", &rows, |row| {
            records::job(row, options.has("details"))
        });
    }
    let steps = rows.iter().flat_map(|row| row.steps_among(&named));
    let running: Vec<_> = steps.filter(|step| step.own_state().is_live()).collect();
    print(options, "job steps", &running, records::step)
}

fn nodes(options: &Options, cluster: &ClusterView, names: Option<&str>) -> Outcome {
    let places: HashMap<_, usize> = cluster
        .nodes
        .iter()
        .zip(0..)
        .map(|(n, at)| (&n.name, at))
        .collect();
    let find = |name: &NodeName| match places.get(name) {
        Some(&place) => Ok(&cluster.nodes[place]),
        None => Err(not_found("Node", name.as_str())),
    };
    let found: Vec<_> = match names.map(syntax::hosts).transpose()? {
        Some(names) => names.iter().map(find).collect::<Outcome<_>>()?,
        None => cluster.nodes.iter().collect(),
    };
    print(options, "nodes", &found, |node| {
        records::node(cluster, places[&node.name])
    })
}

fn config(options: &Options, cluster: &ClusterView, name: Option<&str>) -> Outcome {
    let style = common::style(options)?;
    let wanted = Vec::from_iter(name.map(str::to_lowercase));
    let settings = records::config(cluster).into_iter();
    let settings = settings.filter(|(key, _)| among(&wanted, &key.to_lowercase()));
    let settings: Vec<_> = settings
        .map(|(key, value)| (key, value.text(&style)))
        .collect();
    if options.has("json") {
        return output::json(&std::collections::BTreeMap::from_iter(settings));
    }
    output::print(|out| {
        writeln!(out, "Configuration data as of {}", style.time(style.now))?;
        settings
            .iter()
            .try_for_each(|(key, value)| writeln!(out, "{key:<23} = {value}"))
    })
}

/// Expands or folds a host list, which needs no centre.
fn hosts(options: &Options, entity: &str, list: Option<&str>) -> Outcome {
    let of_this_job = || {
        std::env::var("SLURM_JOB_NODELIST")
            .or(std::env::var("SLURM_NODELIST"))
            .ok()
    };
    let list = list
        .map(str::to_owned)
        .or_else(of_this_job)
        .ok_or_else(|| Failure::new("host list is empty", "give one, such as n[1-4]"))?;
    let mut names = match list.starts_with('/') {
        true => syntax::hosts(&list)?
            .iter()
            .map(ToString::to_string)
            .collect(),
        false => hostlist::expand(&list)?,
    };
    if entity == "hostlistsorted" {
        let stem = |name: &str| {
            name.trim_end_matches(|c: char| c.is_ascii_digit())
                .to_owned()
        };
        names.sort_by_cached_key(|name| (stem(name), name.len(), name.clone()));
    }
    if entity != "hostnames" {
        names = vec![hostlist::fold(&names)];
    }
    output::report(options.has("json"), &names, |out, names| {
        names
            .iter()
            .try_for_each(|name| writeln!(out, "{}", printable(name)))
    })
}
