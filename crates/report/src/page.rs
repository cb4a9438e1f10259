//! What the report and the statement share: their dates, and the document around them.

use askama::Template;
use jiff::civil::{self, Date};
use jiff::tz::TimeZone;
use protocol::Origin;
use site::{Seconds, Time};

#[derive(Template)]
#[template(path = "document.html")]
pub struct Document<'a> {
    pub title: String,
    pub subtitle: String,
    pub origin: &'a Origin,
    pub body: String,
}

/// A headline figure.
pub struct Tile {
    pub name: &'static str,
    pub value: String,
    pub note: String,
}

impl Tile {
    pub fn new(name: &'static str, value: String, note: impl Into<String>) -> Tile {
        let note = note.into();
        Tile { name, value, note }
    }
}

pub fn zone(origin: &Origin) -> TimeZone {
    TimeZone::get(&origin.timezone).unwrap_or(TimeZone::UTC)
}

/// The day, if `time` is its very start.
fn day_starting(time: Time, zone: &TimeZone) -> Option<Date> {
    let civil = time.civil(zone)?;
    (civil.time() == civil::Time::midnight()).then(|| civil.date())
}

pub fn beginning(time: Time, zone: &TimeZone) -> String {
    day_starting(time, zone).map_or_else(|| time.show(zone), |_| time.day(zone))
}

pub fn end(time: Time, zone: &TimeZone) -> String {
    day_starting(time, zone).map_or_else(|| time.show(zone), |_| time.last_day(zone))
}

/// Such as `2019`, `July 2019` or `2019-07-01 to 2019-09-30`.
pub fn period_name(since: Time, until: Time, zone: &TimeZone) -> String {
    let last = day_starting(until, zone).and((until - Seconds(1)).civil(zone));
    match day_starting(since, zone).zip(last.map(|last| last.date())) {
        Some(days @ (first, _)) if days == (first.first_of_year(), first.last_of_year()) => {
            first.year().to_string()
        }
        Some(days @ (first, _)) if days == (first.first_of_month(), first.last_of_month()) => {
            first.strftime("%B %Y").to_string()
        }
        _ => format!("{} to {}", beginning(since, zone), end(until, zone)),
    }
}
