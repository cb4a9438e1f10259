//! Slurm's durations and moments.

use std::fmt;

use jiff::civil;
use jiff::tz::TimeZone;
use site::{ParseError, Seconds, Time, limits};

/// Reads `MIN`, `MIN:SEC`, `H:MIN:SEC`, `D-H`, `D-H:MIN` or `D-H:MIN:SEC`. `None` is unlimited.
pub fn duration(text: &str) -> Result<Option<Seconds>, ParseError> {
    if ["unlimited", "infinite", "-1"]
        .iter()
        .any(|word| text.eq_ignore_ascii_case(word))
    {
        return Ok(None);
    }
    let error = || {
        let remedy = match text.parse() {
            Ok(meant) => format!("write it as {}", Elapsed(meant)),
            Err(_) => "give MINUTES, HOURS:MINUTES:SECONDS or DAYS-HOURS".into(),
        };
        ParseError::about(text, "is not a time in Slurm's notation", remedy)
    };
    let (days, clock) = text
        .split_once('-')
        .map_or((None, text), |(d, rest)| (Some(d), rest));
    let parts: Vec<_> = clock.split(':').collect();
    let units: &[u64] = match (days, parts.len()) {
        (None, 1 | 2) => &[60, 1],
        (_, 1..=3) => &[3600, 60, 1],
        _ => return Err(error()),
    };
    let mut seconds = 0;
    for (part, unit) in parts.into_iter().zip(units).chain(days.zip(Some(&86_400))) {
        seconds += u64::from(part.parse::<u32>().map_err(|_| error())?) * unit;
    }
    if Seconds(seconds) > limits::DURATION {
        return Err(ParseError::about(
            text,
            "is over ten years",
            "give a shorter time",
        ));
    }
    Ok(Some(Seconds(seconds)))
}

/// Which way to look from now for a time of day that comes without a date.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tense {
    Past,
    Future,
}

/// Reads `now+2hours`, `16:00`, `4pm`, `tomorrow`, `teatime`, `MM/DD/YY`, or a date and time.
pub fn moment(text: &str, now: Time, zone: &TimeZone, tense: Tense) -> Result<Time, ParseError> {
    let word = text.trim().to_ascii_lowercase();
    let error = || {
        let remedy = "write it like now+2hours, 16:00, tomorrow or 2019-07-01T16:00";
        ParseError::about(text, "is not a moment", remedy)
    };
    if let Some(offset) = word.strip_prefix("now") {
        return from_now(offset.trim_start(), now).ok_or_else(error);
    }
    let today = now.civil(zone).ok_or_else(error)?.date();
    let at = |local: Option<civil::DateTime>| {
        let moment = local.and_then(|local| zone.to_timestamp(local).ok());
        moment
            .map(|moment| Time(moment.as_second()))
            .ok_or_else(error)
    };
    if let Some(clock) = time_of_day(&word) {
        let on = |date: Option<civil::Date>| at(date.map(|date| date.to_datetime(clock)));
        let passed = tense == Tense::Future && on(Some(today))? < now;
        return on(if passed {
            today.tomorrow().ok()
        } else {
            Some(today)
        });
    }
    match word.as_str() {
        "today" => at(Some(today.into())),
        "tomorrow" => at(today.tomorrow().ok().map(Into::into)),
        _ => match month_first(&word, today.year()) {
            Some(local) => at(Some(local)),
            None if !word.contains(|c: char| c.is_ascii_digit()) => Err(error()),
            None => Time::parse(text, zone),
        },
    }
}

fn from_now(offset: &str, now: Time) -> Option<Time> {
    if offset.is_empty() {
        return Some(now);
    }
    let length = offset.strip_prefix(['+', '-'])?;
    let length = length.parse().map(Seconds).or_else(|_| length.parse()).ok();
    let length = length.filter(|&length| length <= limits::DURATION)?;
    Some(if offset.starts_with('-') {
        now - length
    } else {
        now + length
    })
}

fn time_of_day(word: &str) -> Option<civil::Time> {
    let named = [
        ("midnight", 0),
        ("elevenses", 11),
        ("noon", 12),
        ("fika", 15),
        ("teatime", 16),
    ];
    if let Some(&(_, hour)) = named.iter().find(|(name, _)| *name == word) {
        return Some(civil::time(hour, 0, 0, 0));
    }
    let formats = ["%H:%M:%S", "%H:%M", "%I:%M:%S%p", "%I:%M%p", "%I%p"];
    formats
        .iter()
        .find_map(|format| civil::Time::strptime(format, word.replace(' ', "")).ok())
}

/// Slurm documents `MMDD[YY]`, `MM/DD[/YY]` and `MM.DD[.YY]`, each with an optional `-HH:MM[:SS]`.
fn month_first(word: &str, this_year: i16) -> Option<civil::DateTime> {
    let (date, clock) = word.split_once('-').unwrap_or((word, "midnight"));
    let parts: Vec<_> = match date.len() {
        4 | 6 if date.bytes().all(|byte| byte.is_ascii_digit()) => (0..date.len())
            .step_by(2)
            .map(|at| &date[at..at + 2])
            .collect(),
        _ => date.split(['/', '.']).collect(),
    };
    let (month, day, year) = match parts[..] {
        [month, day] => (month, day, this_year),
        [month, day, year] if year.len() == 2 => (month, day, 2000 + year.parse::<i16>().ok()?),
        _ => return None,
    };
    let date = civil::Date::new(year, month.parse().ok()?, day.parse().ok()?).ok()?;
    Some(date.to_datetime(time_of_day(clock)?))
}

/// A duration as `sacct` and `scontrol` write it: `[D-]HH:MM:SS`.
pub struct Elapsed(pub Seconds);

/// A duration as `squeue` and `sinfo` write it, without leading zeros: `1:05`.
pub struct Clock(pub Seconds);

fn parts(Seconds(s): Seconds) -> [u64; 4] {
    [s / 86_400, s / 3600 % 24, s / 60 % 60, s % 60]
}

impl fmt::Display for Elapsed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match parts(self.0) {
            [0, h, m, s] => write!(f, "{h:02}:{m:02}:{s:02}"),
            [d, h, m, s] => write!(f, "{d}-{h:02}:{m:02}:{s:02}"),
        }
    }
}

impl fmt::Display for Clock {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match parts(self.0) {
            [0, 0, m, s] => write!(f, "{m}:{s:02}"),
            [0, h, m, s] => write!(f, "{h}:{m:02}:{s:02}"),
            _ => Elapsed(self.0).fmt(f),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_every_form_of_duration() {
        for (text, seconds) in [
            ("10", 600),
            ("1:30", 90),
            ("2:00:05", 7205),
            ("1-2", 93_600),
            ("1-0:30", 88_200),
        ] {
            assert_eq!(duration(text), Ok(Some(Seconds(seconds))), "{text}");
        }
        assert_eq!(duration("UNLIMITED"), Ok(None));
        assert_eq!(
            duration("90min").unwrap_err().remedy,
            "write it as 01:30:00"
        );
        for text in ["", "1:2:3:4", "1-", "-5", "1.5", "4294967295-0"] {
            assert!(duration(text).is_err(), "{text}");
        }
    }

    #[test]
    fn reads_moments() {
        let zone = TimeZone::get("Asia/Bangkok").unwrap();
        let now = Time::parse("2019-07-01 14:00", &zone).unwrap();
        let read = |text, tense| moment(text, now, &zone, tense).map(|time| time.show(&zone));
        for (text, shown) in [
            ("now+60", "2019-07-01 14:01:00"),
            ("now-2days", "2019-06-29 14:00:00"),
            ("teatime", "2019-07-01 16:00:00"),
            ("8:30", "2019-07-02 08:30:00"),
            ("4 PM", "2019-07-01 16:00:00"),
            ("tomorrow", "2019-07-02 00:00:00"),
            ("08/02/20-09:15", "2020-08-02 09:15:00"),
            ("0802", "2019-08-02 00:00:00"),
            ("2019-12-24T18:00", "2019-12-24 18:00:00"),
        ] {
            assert_eq!(read(text, Tense::Future).unwrap(), shown, "{text}");
        }
        assert_eq!(read("8:30", Tense::Past).unwrap(), "2019-07-01 08:30:00");
        assert!(read("now+", Tense::Future).is_err() && read("later", Tense::Future).is_err());
    }
}
