//! Moments in time.

use std::ops;

use jiff::Timestamp;
use jiff::civil::{self, Date, DateTime};
use jiff::tz::{AmbiguousOffset, TimeZone};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{ParseError, Seconds};

/// Seconds since the Unix epoch.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    JsonSchema,
)]
#[serde(transparent)]
pub struct Time(pub i64);

const REMEDY: &str = "write it like 2019-07-01 or \"2019-07-01 08:00\"";

impl Time {
    /// Later than every other time.
    pub const NEVER: Self = Self(i64::MAX);

    pub fn now() -> Self {
        Self(Timestamp::now().as_second())
    }

    /// How long after `earlier` this is, or zero if it is not.
    pub fn since(self, earlier: Self) -> Seconds {
        Seconds(if self > earlier {
            self.0.abs_diff(earlier.0)
        } else {
            0
        })
    }

    /// What calendars and clocks show in `zone`. `None` beyond the year 9999.
    pub fn civil(self, zone: &TimeZone) -> Option<DateTime> {
        Timestamp::from_second(self.0)
            .ok()
            .map(|moment| zone.to_datetime(moment))
    }

    /// As `2019-07-01 08:00:00`.
    pub fn show(self, zone: &TimeZone) -> String {
        self.civil(zone).map_or("never".into(), |at| {
            at.strftime("%Y-%m-%d %H:%M:%S").to_string()
        })
    }

    /// Reads a date, with or without a time of day, as it is meant in `zone`.
    ///
    /// `01/07/2019` is refused, as is a time that the clocks skip or repeat.
    pub fn parse(text: &str, zone: &TimeZone) -> Result<Self, ParseError> {
        let text = text.trim();
        if let Ok(moment) = text.parse::<Timestamp>() {
            return Ok(Self(moment.as_second()));
        }
        let (date, time_of_day) = split_time_of_day(text)
            .ok_or_else(|| ParseError::about(text, "has no valid time of day", REMEDY))?;
        let date = parse_date(date).map_err(|fault| ParseError::about(text, fault, REMEDY))?;
        let local = zone.to_ambiguous_timestamp(date.to_datetime(time_of_day.unwrap_or_default()));
        if time_of_day.is_some() && !matches!(local.offset(), AmbiguousOffset::Unambiguous { .. }) {
            return Err(ParseError::about(
                text,
                "is skipped or repeated when the clocks change",
                "add the offset from UTC, as in 2019-10-27T02:30+01:00",
            ));
        }
        let moment = local
            .compatible()
            .map_err(|_| ParseError::about(text, "is out of range", REMEDY))?;
        Ok(Self(moment.as_second()))
    }

    /// Reads the end of a period. A day given without a time counts in full.
    pub fn parse_end(text: &str, zone: &TimeZone) -> Result<Self, ParseError> {
        let time = Self::parse(text, zone)?;
        let next_day = time
            .civil(zone)
            .filter(|_| !text.contains(':'))
            .and_then(|civil| civil.date().tomorrow().ok()?.to_zoned(zone.clone()).ok());
        Ok(next_day.map_or(time, |next| Self(next.timestamp().as_second())))
    }

    /// As `2019-07-01`.
    pub fn day(self, zone: &TimeZone) -> String {
        self.civil(zone)
            .map_or("never".into(), |at| at.date().to_string())
    }

    /// The last day of a period that ends at this moment.
    pub fn last_day(self, zone: &TimeZone) -> String {
        (self - Seconds(1)).day(zone)
    }
}

fn split_time_of_day(text: &str) -> Option<(&str, Option<civil::Time>)> {
    let Some(colon) = text.find(':') else {
        return Some((text, None));
    };
    let start = text[..colon]
        .trim_end_matches(|c: char| c.is_ascii_digit())
        .len();
    let clock = ["%I:%M:%S %p", "%I:%M %p", "%H:%M:%S", "%H:%M"]
        .iter()
        .find_map(|format| civil::Time::strptime(format, &text[start..]).ok())?;
    let date = &text[..start];
    Some((date.strip_suffix(['T', 't']).unwrap_or(date), Some(clock)))
}

fn parse_date(text: &str) -> Result<Date, &'static str> {
    let parts: Vec<_> = text
        .split(['-', '/', '.', ' ', ','])
        .filter(|p| !p.is_empty())
        .collect();
    let date = |year: &str, month: &str, day: &str| {
        let year = year.parse().ok().filter(|_| year.len() == 4)?;
        Date::new(year, month_number(month)?, day.parse().ok()?).ok()
    };
    let found = match parts[..] {
        [compact] if compact.len() == 8 && compact.is_ascii() => {
            date(&compact[..4], &compact[4..6], &compact[6..])
        }
        [year, month] => date(year, month, "1"),
        [year, month, day] if date(year, "1", "1").is_some() => date(year, month, day),
        // Nobody writes the month first with points.
        [day, month, year] if text.matches('.').count() == 2 => date(year, month, day),
        [a, b, year] => match (date(year, a, b), date(year, b, a)) {
            (Some(one), Some(other)) if one != other => {
                return Err("could have the day or the month first");
            }
            (one, other) => one.or(other),
        },
        _ => None,
    };
    found.ok_or("is not a date")
}

fn month_number(text: &str) -> Option<i8> {
    const MONTHS: &str = "january february march april may june july august september october \
                          november december";
    let name = text.to_ascii_lowercase();
    let named = MONTHS
        .split(' ')
        .position(|month| name.len() >= 3 && month.starts_with(&name));
    named
        .map(|index| index as i8 + 1)
        .or_else(|| text.parse().ok())
}

impl ops::Add<Seconds> for Time {
    type Output = Self;

    fn add(self, seconds: Seconds) -> Self {
        Self(self.0.saturating_add_unsigned(seconds.0))
    }
}

impl ops::Sub<Seconds> for Time {
    type Output = Self;

    fn sub(self, seconds: Seconds) -> Self {
        Self(self.0.saturating_sub_unsigned(seconds.0))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_dates_as_people_type_them() {
        let zone = TimeZone::get("Asia/Bangkok").unwrap();
        for (text, shown) in [
            ("2019-07-01", "2019-07-01 00:00:00"),
            ("2019-07", "2019-07-01 00:00:00"),
            ("20190701", "2019-07-01 00:00:00"),
            ("2019/7/1 8:05", "2019-07-01 08:05:00"),
            ("2019-07-01T08:00:09", "2019-07-01 08:00:09"),
            ("2019-07-01T01:00:00Z", "2019-07-01 08:00:00"),
            ("1 July 2019", "2019-07-01 00:00:00"),
            ("Jul 1, 2019 3:30 PM", "2019-07-01 15:30:00"),
            ("01.07.2019", "2019-07-01 00:00:00"),
            ("31/07/2019", "2019-07-31 00:00:00"),
        ] {
            assert_eq!(
                Time::parse(text, &zone).unwrap().show(&zone),
                shown,
                "{text}"
            );
        }
    }

    #[test]
    fn refuses_what_is_ambiguous_or_impossible() {
        let zone = TimeZone::get("Europe/Zurich").unwrap();
        for text in [
            "01/07/2019",
            "1/7/19",
            "2019-02-30",
            "2019-10-27 02:30",
            "soon",
            "é:",
            "",
        ] {
            assert!(Time::parse(text, &zone).is_err(), "{text}");
        }
    }

    #[test]
    fn arithmetic_saturates() {
        assert_eq!(Time(5) + Seconds(u64::MAX), Time::NEVER);
        assert_eq!(Time(5).since(Time(9)), Seconds::ZERO);
        assert_eq!(Time::NEVER.show(&TimeZone::UTC), "never");
    }
}
