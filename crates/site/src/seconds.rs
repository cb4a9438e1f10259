//! Lengths of time.

use std::{fmt, ops, str::FromStr};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::ParseError;
use crate::decimal::{Decimal, Fault};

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
pub struct Seconds(pub u64);

impl Seconds {
    pub const ZERO: Self = Self(0);
    pub const MINUTE: Self = Self(60);
    pub const HOUR: Self = Self(3600);
    pub const DAY: Self = Self(86_400);

    /// The length of a lower-case unit such as `min` or `hours`.
    pub fn of_unit(unit: &str) -> Option<Self> {
        Some(match unit {
            "s" | "sec" | "secs" | "second" | "seconds" => Self(1),
            "m" | "min" | "mins" | "minute" | "minutes" => Self::MINUTE,
            "h" | "hr" | "hrs" | "hour" | "hours" => Self::HOUR,
            "d" | "day" | "days" => Self::DAY,
            "w" | "week" | "weeks" => Self(7 * Self::DAY.0),
            "y" | "year" | "years" => Self(365 * Self::DAY.0),
            _ => return None,
        })
    }
}

impl ops::Add for Seconds {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(self.0.saturating_add(other.0))
    }
}

impl From<Seconds> for std::time::Duration {
    fn from(seconds: Seconds) -> Self {
        Self::from_secs(seconds.0)
    }
}

/// Numbers with units, or the one form of Slurm's that cannot be misread: `[D-]HH:MM:SS`.
impl FromStr for Seconds {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        let seconds = clock(text.trim()).map_or_else(|| with_units(text), Ok);
        seconds.map(Self).map_err(|fault| {
            fault.error(
                text,
                "a length of time in whole seconds",
                "\"90s\", \"1h 30min\" or \"5d\"",
            )
        })
    }
}

fn clock(text: &str) -> Option<u64> {
    let number = |part: &str| part.parse::<u32>().ok().map(u64::from);
    let (days, rest) = text.split_once('-').unwrap_or(("0", text));
    let (hours, rest) = rest.split_once(':')?;
    let (minutes, seconds) = rest.split_once(':')?;
    Some(((number(days)? * 24 + number(hours)?) * 60 + number(minutes)?) * 60 + number(seconds)?)
}

fn with_units(mut text: &str) -> Result<u64, Fault> {
    let mut total = 0u64;
    loop {
        let (number, rest) = Decimal::split(text)?;
        let end = rest
            .find(|c: char| !c.is_ascii_alphabetic())
            .unwrap_or(rest.len());
        let unit = match Seconds::of_unit(&rest[..end].to_ascii_lowercase()) {
            Some(unit) => unit,
            None if number.is_zero() && rest.is_empty() => Seconds::ZERO,
            None => return Err(Fault::NotANumber),
        };
        let (seconds, true) = number.times(unit.0).ok_or(Fault::TooLarge)? else {
            return Err(Fault::NotANumber);
        };
        total = total.checked_add(seconds).ok_or(Fault::TooLarge)?;
        text = rest[end..].trim_start();
        if text.is_empty() {
            return Ok(total);
        }
    }
}

impl fmt::Display for Seconds {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let s = self.0;
        let parts = [
            (s / 86_400, "d"),
            (s / 3600 % 24, "h"),
            (s / 60 % 60, "min"),
            (s % 60, "s"),
        ];
        let words: Vec<_> = parts
            .iter()
            .filter(|(n, _)| *n > 0)
            .map(|(n, unit)| format!("{n} {unit}"))
            .collect();
        if words.is_empty() {
            f.pad("0 s")
        } else {
            f.pad(&words.join(" "))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_the_usual_spellings() {
        for (text, seconds) in [
            ("2h", 7200),
            ("5D", 432_000),
            ("1h 30min", 5400),
            ("1.5 hours", 5400),
            ("90 s", 90),
            ("0", 0),
            ("1-02:00:00", 93_600),
        ] {
            assert_eq!(text.parse(), Ok(Seconds(seconds)), "{text}");
        }
        for text in [
            "",
            "90",
            "1:30",
            "1h 30",
            "0.5s",
            "-1h",
            "99999999999999999999d",
        ] {
            assert!(text.parse::<Seconds>().is_err(), "{text}");
        }
    }

    proptest::proptest! {
        #[test]
        fn what_is_shown_reads_back(seconds: u64) {
            assert_eq!(Seconds(seconds).to_string().parse(), Ok(Seconds(seconds)));
        }
    }
}
