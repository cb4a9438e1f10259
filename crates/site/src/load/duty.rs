//! `[backup]`, `[standby]`, `[alarms]`, `[suites]`, `[production]` and `[maintenance]`.

use std::collections::{BTreeMap, BTreeSet};

use jiff::civil;
use jiff::tz::TimeZone;

use super::nodes::Hardware;
use super::portal::path;
use super::slurm::address;
use super::value::{Table, Value};
use crate::duty::{Alarms, Backups, Duty, ProductionRules, Retention, Standby, Suite, Window};
use crate::{
    Address, ClusterName, NodeName, ParseError, Partition, ReservationName, Seconds, SlurmSettings,
    Time, UserName, hostlist,
};

/// A reservation's name has this one, and more.
const LONGEST_NAME: usize = 32;
/// Every set of them is tried for whether it fits.
const MOST_PARTITIONS: usize = 8;
const MOST_TIMES: usize = 288;

/// What else of the file these tables refer to.
pub struct Context<'a> {
    pub hardware: &'a Hardware,
    pub partitions: &'a [Partition],
    pub slurm: Option<&'a SlurmSettings>,
    pub zone: &'a TimeZone,
}

pub fn read(file: &Table, context: &Context) -> Duty {
    let entries = |key| file.get(key).and_then(Value::named).unwrap_or_default();
    let suites = entries("suites").into_iter();
    let suites = Vec::from_iter(suites.filter_map(|entry| Some((suite(&entry, context)?, entry))));
    check_fit(&suites, context);
    Duty {
        backups: backups(file),
        standby: standby(file),
        alarms: alarms(&file.table("alarms")),
        suites: suites.into_iter().map(|(suite, _)| suite).collect(),
        production: production(&file.table("production"), context),
        windows: (entries("maintenance").iter())
            .filter_map(|entry| window(entry, context))
            .collect(),
    }
}

fn text(text: &str) -> Result<String, ParseError> {
    Ok(text.to_owned())
}

fn backups(file: &Table) -> Option<Backups> {
    let table = file.get("backup")?.table()?;
    let keep = table.table("keep");
    Some(Backups {
        folder: path(&table, "folder"),
        every: table.duration("every", Seconds(1)).unwrap_or(Seconds::DAY),
        keep: Retention {
            last: keep.count("last").unwrap_or(3),
            daily: keep.count("daily").unwrap_or(7),
            weekly: keep.count("weekly").unwrap_or(4),
            monthly: keep.count("monthly").unwrap_or(12),
        },
    })
}

fn standby(file: &Table) -> Option<Standby> {
    let table = file.get("standby")?.table()?;
    let key_file = path(&table, "key_file").unwrap_or_else(|| "/etc/hpcsite/standby.key".into());
    let (lossless, fence) = (table.flag("lossless"), table.read_each("fence", text));
    let hosts = <[String; 2]>::try_from(table.read_each("hosts", address)).ok();
    let hosts = hosts.filter(|[first, second]| first != second);
    if hosts.is_none() {
        table.get("hosts")?.error(
            "a primary and its standby are two different hosts",
            "write them like [\"head1:6823\", \"head2:6823\"]",
        );
    }
    Some(Standby {
        hosts: hosts?,
        key_file,
        lossless: lossless.unwrap_or(false),
        fence,
    })
}

fn alarms(table: &Table) -> Alarms {
    let recipient = |name: &str| match name.contains('@') {
        true => name.parse::<Address>().and(text(name)),
        false => name.parse::<UserName>().and(text(name)),
    };
    Alarms {
        to: table.read_each("to", recipient),
        webhook_file: path(table, "webhook_file"),
    }
}

fn name(name: &str) -> Result<String, ParseError> {
    match name.parse::<ReservationName>()?.as_str().len() {
        ..=LONGEST_NAME => text(name),
        _ => {
            let remedy = format!("keep it to {LONGEST_NAME} characters");
            Err(ParseError::about(name, "is too long", remedy))
        }
    }
}

fn time_of_day(text: &str) -> Result<civil::Time, ParseError> {
    let parts: Option<Vec<i8>> = text.split(':').map(|part| part.parse().ok()).collect();
    let time = match parts.as_deref() {
        Some(&[hour, minute]) => civil::Time::new(hour, minute, 0, 0).ok(),
        Some(&[hour, minute, second]) => civil::Time::new(hour, minute, second, 0).ok(),
        _ => None,
    };
    time.ok_or_else(|| ParseError::about(text, "is not a time of day", "write it like \"18:30\""))
}

impl Context<'_> {
    fn partition(&self, name: &str) -> Result<&Partition, ParseError> {
        let found = self.partitions.iter().find(|own| own.name.as_str() == name);
        found
            .ok_or_else(|| ParseError::about(name, "is not a partition", "name one of this file's"))
    }

    fn other_cluster(&self, table: &Table, key: &str) -> Option<ClusterName> {
        let mut others = self.slurm?.clusters.iter().map(|other| &other.name);
        table.get(key)?.read(|name| {
            let remedy = "add it under [slurm.clusters], or leave this out for the site's own";
            let found = others.find(|other| other.as_str() == name).cloned();
            found.ok_or_else(|| ParseError::about(name, "is not another cluster", remedy))
        })
    }
}

fn suite(entry: &Value, context: &Context) -> Option<Suite> {
    let (name, table) = (entry.read_key(name), entry.table()?);
    let mut times = table.read_each("times", time_of_day);
    times.sort_unstable();
    times.dedup();
    if !(1..=MOST_TIMES).contains(&table.items("times").len()) {
        let remedy = format!("give from 1 to {MOST_TIMES} times of day");
        (table.get("times")?).error("it would be due never, or too often", remedy);
    }
    let partition = table.get("partition");
    let partition = partition.and_then(|value| value.read(|name| context.partition(name)));
    let time = table.duration("time", Seconds::MINUTE);
    // Slurm counts time limits in minutes.
    let time = time.map(|time| Seconds(time.0.next_multiple_of(60)));
    let deadline = table.duration("deadline", time.unwrap_or(Seconds::MINUTE));
    if deadline > Some(Seconds::DAY) {
        (table.get("deadline")?).error("a deadline is within a day", "give 1d or less");
    }
    if let Some(partition) = partition.filter(|partition| time > Some(partition.max_time)) {
        let cause = format!("partition {} allows {}", partition.name, partition.max_time);
        (table.get("time")?).error(cause, "shorten the suite, or raise max_time");
    }
    let command = table.get("command").and_then(Value::whole_text);
    let (project, nodes) = (table.parse("project"), table.count("nodes"));
    Some(Suite {
        options: table.read_each("options", text),
        folder: path(&table, "folder"),
        user: table.parse("user"),
        times,
        name: name?,
        command: command?.to_owned(),
        project: project?,
        partition: partition?.name.clone(),
        nodes: nodes?,
        time: time?,
        deadline: deadline?.min(Seconds::DAY),
    })
}

/// Each cycle has its nodes until its deadline. Those that have them at one time must fit, in every
/// set of their partitions, with one node of each type out.
fn check_fit(suites: &[(Suite, Value)], context: &Context) {
    let names = BTreeSet::from_iter(suites.iter().map(|(suite, _)| suite.partition.as_str()));
    let used = Vec::from_iter(names.iter().flat_map(|name| context.partition(name)));
    if let Some((_, entry)) = suites.last().filter(|_| used.len() > MOST_PARTITIONS) {
        let remedy = format!("keep them to {MOST_PARTITIONS}");
        return entry.error("the suites use too many partitions", remedy);
    }
    let second = |time: &civil::Time| civil::Time::MIN.duration_until(*time).as_secs();
    let mut sets = Vec::from_iter((1..1_u32 << used.len()).map(|set| {
        let members = (0..).zip(&used).filter(|(bit, _)| set >> bit & 1 == 1);
        Vec::from_iter(members.map(|(_, partition)| *partition))
    }));
    sets.sort_by_key(Vec::len);
    for set in sets {
        let nodes = BTreeSet::from_iter(set.iter().flat_map(|partition| &partition.nodes));
        let kind = |node: &&crate::NodeId| context.hardware.nodes[node.0 as usize].node_type;
        let left = nodes.len() - BTreeSet::from_iter(nodes.iter().map(kind)).len();
        let has = |suite: &Suite| set.iter().any(|own| own.name == suite.partition);
        let within = || suites.iter().filter(|(suite, _)| has(suite));
        let starts =
            within().flat_map(|(suite, entry)| suite.times.iter().map(move |at| (at, entry)));
        for (at, entry) in BTreeMap::from_iter(starts) {
            let open = within().flat_map(|(suite, _)| {
                let age = |due| (second(at) - second(due)).rem_euclid(86_400).unsigned_abs();
                let open = suite
                    .times
                    .iter()
                    .filter(move |due| age(due) < suite.deadline.0);
                open.map(move |_| suite)
            });
            let needed: usize = open.clone().map(|suite| suite.nodes as usize).sum();
            if needed > left {
                let who = Vec::from_iter(open.map(|suite| suite.name.as_str()).take(10));
                let (at, who) = (at.strftime("%H:%M"), who.join(" and "));
                return entry.error(
                    format!(
                        "at {at}, {who} would take {needed} of the nodes, and with one of each type out there are {left}"
                    ),
                    match left {
                        0 => "a suite needs a spare node; on one server, have cron run sbatch",
                        _ => "ask for fewer nodes, shorten a deadline, or move a time",
                    },
                );
            }
        }
    }
}

fn production(table: &Table, context: &Context) -> ProductionRules {
    let longest = context.partitions.iter().map(|own| own.max_time).max();
    let (least, most) = (Seconds::DAY, Seconds(14 * Seconds::DAY.0));
    let ahead = table.duration("ahead", Seconds::MINUTE);
    if let Some(value) = table.get("ahead").filter(|_| ahead > Some(most)) {
        value.error("that is too far ahead", "give 14d or less");
    }
    let usually_two_minutes = |key| table.duration(key, Seconds::ZERO).unwrap_or(Seconds(120));
    ProductionRules {
        standby: context.other_cluster(table, "standby"),
        shift_after: usually_two_minutes("shift_after"),
        ahead: ahead.unwrap_or(longest.unwrap_or(least).clamp(least, most)),
        clear: usually_two_minutes("clear"),
    }
}

fn window(entry: &Value, context: &Context) -> Option<Window> {
    let (name, table) = (entry.read_key(name), entry.table()?);
    let cluster = context.other_cluster(&table, "cluster");
    // The nodes of another cluster are not in this file.
    let node = |name: String| match cluster.is_some() || context.hardware.ids.contains_key(&*name) {
        true => name.parse::<NodeName>(),
        false => Err(ParseError::about(
            &name,
            "is not a node",
            "name nodes of this file",
        )),
    };
    let list = |list: &str| hostlist::expand(list)?.into_iter().map(node).collect();
    let nodes: Vec<Vec<NodeName>> = table.read_each("nodes", list);
    let starts = table.get("starts");
    let starts = starts.and_then(|value| value.read(|text| Time::parse(text, context.zone)));
    let (lasts, about) = (
        table.duration("lasts", Seconds::MINUTE),
        table.get("about").and_then(Value::whole_text),
    );
    Some(Window {
        notice: (table.duration("notice", Seconds::ZERO)).unwrap_or(Seconds(7 * Seconds::DAY.0)),
        name: name?,
        during: starts?..starts? + lasts?,
        nodes: nodes.concat(),
        about: about?.to_owned(),
        cluster,
    })
}
