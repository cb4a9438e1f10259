//! The `Key=value` words of `scontrol` and `sacctmgr`.

use jiff::tz::TimeZone;
use protocol::{JobUpdate, NodeChange, NodeChoice, Reserve, SetNodes, TimeChange};
use sched::MemoryAsk;
use site::text::quoted;
use site::{Bytes, ParseError, Seconds, Time, limits, suggest};

use crate::syntax::{self, JobSelector, Tense};

/// The one of `choices` that `word` is or starts, in any letter case. The earliest wins a tie.
pub fn keyword(word: &str, choices: &[&'static str]) -> Result<&'static str, ParseError> {
    let starts = |choice: &&&str| {
        choice
            .get(..word.len())
            .is_some_and(|s| s.eq_ignore_ascii_case(word))
    };
    let exact = choices
        .iter()
        .find(|choice| choice.eq_ignore_ascii_case(word));
    exact
        .or(choices.iter().find(starts).filter(|_| !word.is_empty()))
        .copied()
        .ok_or_else(|| {
            let remedy = match suggest::nearest(word, choices.iter().copied()) {
                Some(meant) => format!("did you mean {meant}?"),
                None => format!("what works here is {}", choices.join(", ")),
            };
            ParseError::new(format!("invalid keyword: {}", quoted(word)), remedy)
        })
}

/// Settings whose keys have been checked and spelt out.
pub struct Settings<'a>(Vec<(&'static str, &'a str)>);

impl<'a> Settings<'a> {
    pub fn read(
        words: impl IntoIterator<Item = &'a str>,
        keys: &[&'static str],
    ) -> Result<Self, ParseError> {
        let setting = |word: &'a str| {
            let (key, value) = word.split_once('=').ok_or_else(|| {
                ParseError::about(word, "is not Key=value", "quote a value that has spaces")
            })?;
            Ok((keyword(key, keys)?, value))
        };
        words
            .into_iter()
            .map(setting)
            .collect::<Result<_, _>>()
            .map(Self)
    }

    pub fn get(&self, key: &str) -> Option<&'a str> {
        self.0
            .iter()
            .rfind(|setting| setting.0 == key)
            .map(|setting| setting.1)
    }

    fn parse<T>(
        &self,
        key: &str,
        parse: impl FnOnce(&str) -> Result<T, ParseError>,
    ) -> Result<Option<T>, ParseError> {
        let named = |e: ParseError| ParseError::new(format!("{key}: {}", e.cause), e.remedy);
        self.get(key).map(parse).transpose().map_err(named)
    }

    fn require<T>(
        &self,
        key: &str,
        parse: impl FnOnce(&str) -> Result<T, ParseError>,
    ) -> Result<T, ParseError> {
        let missing = || ParseError::new(format!("{key} is not given"), format!("add {key}=..."));
        self.parse(key, parse)?.ok_or_else(missing)
    }
}

fn list<T>(text: &str, parse: fn(&str) -> Result<T, ParseError>) -> Result<Vec<T>, ParseError> {
    syntax::items(text).map(parse).collect()
}

fn future(text: &str) -> Result<Time, ParseError> {
    syntax::moment(text, Time::now(), &TimeZone::system(), Tense::Future)
}

#[rustfmt::skip]
const JOB_KEYS: &[&str] = &[
    "JobId", "JobName", "Name", "Comment", "TimeLimit", "TimeLimit+", "TimeLimit-", "Account",
    "Partition", "NumNodes", "NumTasks", "CPUsPerTask", "MinMemoryNode", "MinMemoryCPU", "Features",
    "ReservationName", "Nice", "StartTime", "EligibleTime", "Dependency", "ArrayTaskThrottle",
    "Requeue",
];

/// Reads the words of `scontrol update JobId=...`.
pub fn job_update(words: &[&str]) -> Result<(Vec<JobSelector>, JobUpdate), ParseError> {
    let settings = Settings::read(words.iter().copied(), JOB_KEYS)?;
    let text = |key| settings.get(key).map(str::to_owned);
    let memory = |key, ask: fn(Bytes) -> MemoryAsk| {
        let or_all = |size| {
            if size == Bytes::ZERO {
                MemoryAsk::All
            } else {
                ask(size)
            }
        };
        settings.parse(key, |text| syntax::memory(text).map(or_all))
    };
    let shift = |key, sign| settings.parse(key, |text| time_change(&format!("{sign}{text}")));
    let reservation = |name: &str| (!name.is_empty()).then(|| name.parse()).transpose();
    let update = JobUpdate {
        name: text("JobName").or(text("Name")),
        comment: text("Comment"),
        time_limit: shift("TimeLimit", "")?
            .or(shift("TimeLimit+", "+")?)
            .or(shift("TimeLimit-", "-")?),
        project: text("Account"),
        partitions: settings.parse("Partition", |names| list(names, syntax::text))?,
        nodes: settings
            .parse("NumNodes", syntax::range)?
            .map(|range| *range.start()),
        tasks: settings.parse("NumTasks", syntax::count)?,
        cores_per_task: settings.parse("CPUsPerTask", syntax::count)?,
        memory: memory("MinMemoryNode", MemoryAsk::PerNode)?
            .or(memory("MinMemoryCPU", MemoryAsk::PerCore)?),
        constraint: settings.parse("Features", syntax::constraint)?,
        reservation: settings.parse("ReservationName", reservation)?,
        nice: settings.parse("Nice", syntax::nice)?,
        begin: settings
            .parse("StartTime", future)?
            .or(settings.parse("EligibleTime", future)?),
        dependencies: settings.parse("Dependency", syntax::dependencies)?,
        throttle: settings.parse("ArrayTaskThrottle", syntax::number)?,
        requeue: settings.parse("Requeue", syntax::yes_or_no)?,
    };
    if update == JobUpdate::default() {
        return Err(ParseError::new(
            "No changes specified",
            "add one, such as TimeLimit=2:00:00",
        ));
    }
    Ok((
        settings.require("JobId", |jobs| list(jobs, syntax::job_selector))?,
        update,
    ))
}

fn time_change(text: &str) -> Result<TimeChange, ParseError> {
    let length = |text| Ok::<_, ParseError>(syntax::duration(text)?.unwrap_or(Seconds::ZERO));
    Ok(match (text.strip_prefix('+'), text.strip_prefix('-')) {
        (Some(more), _) => TimeChange::Longer(length(more)?),
        (_, Some(less)) => TimeChange::Shorter(length(less)?),
        _ => TimeChange::To(length(text)?),
    })
}

/// Reads the words of `scontrol update NodeName=...`.
pub fn node_update(words: &[&str]) -> Result<SetNodes, ParseError> {
    let settings = Settings::read(words.iter().copied(), &["NodeName", "State", "Reason"])?;
    let reason = || {
        let reason = settings
            .get("Reason")
            .filter(|reason| !reason.trim().is_empty());
        reason.map(str::to_owned).ok_or_else(|| {
            let cause = "You must specify a reason when DOWNING or DRAINING a node";
            ParseError::new(cause, "add Reason=\"what is wrong\"")
        })
    };
    let states = ["DRAIN", "DOWN", "RESUME", "UNDRAIN", "IDLE"];
    let state = match settings.require("State", |state| keyword(state, &states))? {
        "DRAIN" => NodeChange::Drain { reason: reason()? },
        "DOWN" => NodeChange::Down { reason: reason()? },
        _ => NodeChange::Resume,
    };
    Ok(SetNodes {
        nodes: settings.require("NodeName", syntax::hosts)?,
        state,
    })
}

#[rustfmt::skip]
const RESERVATION_KEYS: &[&str] = &[
    "ReservationName", "StartTime", "EndTime", "Duration", "Nodes", "NodeCnt", "PartitionName",
    "Users", "Accounts", "Flags",
];

/// Reads the words of `scontrol create reservation`.
pub fn reservation(words: &[&str]) -> Result<Reserve, ParseError> {
    let settings = Settings::read(words.iter().copied(), RESERVATION_KEYS)?;
    let start = settings.require("StartTime", future)?;
    let end = match settings.parse("EndTime", future)? {
        Some(_) if settings.get("Duration").is_some() => {
            return Err(ParseError::new(
                "EndTime and Duration are both given",
                "keep one",
            ));
        }
        Some(end) => end,
        None => {
            start
                + settings
                    .require("Duration", syntax::duration)?
                    .unwrap_or(limits::DURATION)
        }
    };
    let partition = settings.get("PartitionName").map(str::to_owned);
    let nodes = match (
        settings.get("Nodes"),
        settings.parse("NodeCnt", syntax::count)?,
    ) {
        (Some(_), Some(_)) => {
            return Err(ParseError::new(
                "Nodes and NodeCnt are both given",
                "keep one",
            ));
        }
        (Some(all), _) if all.eq_ignore_ascii_case("all") => NodeChoice::All(partition),
        (None, Some(count)) => NodeChoice::Count(count, partition),
        (None, None) if partition.is_some() => NodeChoice::All(partition),
        _ => NodeChoice::Named(settings.require("Nodes", syntax::hosts)?),
    };
    let flag = |flag: &str| keyword(flag, &["MAINTENANCE", "IGNORE_JOBS"]);
    let flags = settings
        .parse("Flags", |flags| list(flags, flag))?
        .unwrap_or_default();
    Ok(Reserve {
        name: settings.parse("ReservationName", str::parse)?,
        start,
        end,
        nodes,
        users: settings
            .parse("Users", |names| list(names, str::parse))?
            .unwrap_or_default(),
        projects: settings
            .parse("Accounts", |names| list(names, str::parse))?
            .unwrap_or_default(),
        maintenance: flags.contains(&"MAINTENANCE"),
        ignore_jobs: flags.contains(&"IGNORE_JOBS"),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_may_be_shortened_in_any_case() {
        let (jobs, update) = job_update(&["job=7,8_[1,3]", "timelimit+=30", "Dep="]).unwrap();
        assert_eq!(jobs.len(), 2);
        assert_eq!(update.time_limit, Some(TimeChange::Longer(Seconds(1800))));
        assert_eq!(update.dependencies, Some(Default::default()));
    }

    #[test]
    fn incomplete_and_unknown_settings_are_refused() {
        assert!(
            job_update(&["JobId=7"])
                .unwrap_err()
                .cause
                .contains("No changes")
        );
        assert!(
            job_update(&["JobId=7", "QOS=high"])
                .unwrap_err()
                .cause
                .contains("QOS")
        );
        assert!(
            node_update(&["node=n1", "state=drain"])
                .unwrap_err()
                .remedy
                .contains("Reason=")
        );
        assert!(
            reservation(&["start=now", "nodes=n1"])
                .unwrap_err()
                .cause
                .contains("Duration")
        );
    }
}
