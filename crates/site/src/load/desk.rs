//! `[desk]`.

use std::ops::Range;

use jiff::civil;
use jiff::tz::TimeZone;

use super::value::{Table, Value};
use crate::{Desk, FixRule, ParseError, Partition, Seconds, Targets, Time, UserName, limits};

const WEEK: [&str; 7] = [
    "monday",
    "tuesday",
    "wednesday",
    "thursday",
    "friday",
    "saturday",
    "sunday",
];

pub fn read(table: &Table, site: &Table, partitions: &[Partition]) -> Desk {
    let holidays = table.items("holidays");
    Desk {
        days: days(table),
        hours: hours(table),
        holidays: holidays.iter().filter_map(|day| day.read(date)).collect(),
        l1: targets(&table.table("l1"), 4, 16),
        l2: targets(&table.table("l2"), 8, 80),
        close_after: table
            .duration("close_after", Seconds(1))
            .unwrap_or(Seconds(3 * Seconds::DAY.0)),
        experts: entries(table, "experts")
            .iter()
            .map(|field| experts(field, site))
            .collect(),
        fixes: entries(table, "fixes")
            .iter()
            .filter_map(|rule| fix(rule, partitions))
            .collect(),
    }
}

pub fn entries<'a>(table: &Table<'a>, key: &str) -> Vec<Value<'a>> {
    table.get(key).and_then(Value::named).unwrap_or_default()
}

fn ends(text: &str) -> (&str, &str) {
    let (first, last) = text.split_once(['-', '–']).unwrap_or((text, text));
    (first.trim(), last.trim())
}

fn days(table: &Table) -> [bool; 7] {
    let weekday = |text: &str| {
        let name = text.to_ascii_lowercase();
        let found = WEEK
            .iter()
            .position(|day| name.len() >= 3 && day.starts_with(&name));
        found.ok_or_else(|| {
            ParseError::about(
                text,
                "is not a day of the week",
                "write it like \"Mon-Fri\" or [\"Mon\", \"Sat\"]",
            )
        })
    };
    let mut worked = [false; 7];
    for item in table.items("days") {
        let span = item.read(|text| Ok((weekday(ends(text).0)?, weekday(ends(text).1)?)));
        if let Some((first, last)) = span {
            (0..=(last + 7 - first) % 7).for_each(|step| worked[(first + step) % 7] = true);
        }
    }
    if worked.contains(&true) {
        return worked;
    }
    refuse_empty(table, "days");
    std::array::from_fn(|day| day < 5)
}

fn refuse_empty(table: &Table, key: &str) {
    if let Some(value) = table.get(key).filter(|value| value.items().is_empty()) {
        value.error(
            "the helpdesk would never work",
            format!("list some {key}, or leave the key out"),
        );
    }
}

fn hours(table: &Table) -> Vec<Range<civil::Time>> {
    let clock = |text: &str| match text {
        "24:00" => Some(civil::Time::MAX),
        _ => civil::Time::strptime("%H:%M", text.replace('.', ":")).ok(),
    };
    let mut spans: Vec<Range<civil::Time>> = Vec::new();
    for item in table.items("hours") {
        let span = item.read(|text| match clock(ends(text).0).zip(clock(ends(text).1)) {
            Some((from, to)) if from < to && spans.last().is_none_or(|last| last.end <= from) => {
                Ok(from..to)
            }
            _ => Err(ParseError::about(
                text,
                "is not a span of one day, after the span before it",
                "write it like \"09:00-17:00\" or [\"08:30-12:00\", \"13:00-16:30\"]",
            )),
        });
        spans.extend(span);
    }
    if spans.is_empty() {
        refuse_empty(table, "hours");
        spans.push(civil::time(9, 0, 0, 0)..civil::time(17, 0, 0, 0));
    }
    spans
}

fn date(text: &str) -> Result<civil::Date, ParseError> {
    let day = Time::parse(text, &TimeZone::UTC)?.civil(&TimeZone::UTC);
    day.map(|day| day.date())
        .ok_or_else(|| ParseError::about(text, "is out of range", "write it like \"2027-04-13\""))
}

fn targets(table: &Table, respond_hours: u64, resolve_hours: u64) -> Targets {
    // "2d" could mean two working days or 48 working hours.
    let working_time = |text: &str| match text.parse()? {
        length
            if !text.contains(['d', 'D', 'w', 'W', 'y', 'Y', '-'])
                && (Seconds(1)..=limits::TARGET).contains(&length) =>
        {
            Ok(length)
        }
        _ => Err(ParseError::about(
            text,
            "is not a number of working hours",
            "write it like \"16h\", up to 2000 hours",
        )),
    };
    let target = |key, hours: u64| {
        let given = table.get(key).and_then(|value| value.read(working_time));
        given.unwrap_or(Seconds(hours * Seconds::HOUR.0))
    };
    Targets {
        respond_s: target("respond", respond_hours),
        resolve_s: target("resolve", resolve_hours),
    }
}

fn experts(field: &Value, site: &Table) -> (String, Vec<UserName>) {
    let staff: Vec<UserName> = [site.parse_each("admins"), site.parse_each("support")].concat();
    let expert = |item: &Value| {
        let user: UserName = item.read(str::parse)?;
        if !staff.contains(&user) && user.as_str() != "root" {
            item.warn(
                format!("{user} is not staff, and will be given no tickets"),
                "add them to support under [site]",
            );
        }
        Some(user)
    };
    (
        field.key.to_owned(),
        field.items().iter().filter_map(expert).collect(),
    )
}

fn fix(entry: &Value, known: &[Partition]) -> Option<FixRule> {
    let table = entry.table()?;
    let text = |value: &Value| {
        value.read(|text| match text.trim_matches('*').is_empty() {
            true => Err(ParseError::new("this says nothing", "give some text")),
            false => Ok(text.to_owned()),
        })
    };
    let partition = |value: &Value| {
        value.read(
            |name| match known.iter().any(|own| own.name.as_str() == name) {
                true => Ok(name.to_owned()),
                false => Err(ParseError::about(
                    name,
                    "is not a partition",
                    "name one under [partitions]",
                )),
            },
        )
    };
    if table.items("output").is_empty() && table.lacks("exit_code") {
        entry.error(
            "this fix would be given for every job",
            "add output or exit_code",
        );
    }
    Some(FixRule {
        name: entry.key.to_owned(),
        output: table.items("output").iter().filter_map(text).collect(),
        exit_code: table
            .count("exit_code")
            .and_then(|code| code.try_into().ok()),
        partitions: table
            .items("partitions")
            .iter()
            .filter_map(partition)
            .collect(),
        fix: text(table.get("fix")?)?,
    })
}
