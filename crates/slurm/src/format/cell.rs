//! Values in a report, and how Slurm's commands write them.

use std::borrow::Cow;
use std::cell::LazyCell;
use std::fmt::Write;

use jiff::tz::TimeZone;
use site::{Bytes, Seconds, Time};

use crate::syntax::{Clock, Elapsed};

/// One value. Cells of the same field sort as their values do.
#[derive(Clone, Debug, PartialEq, PartialOrd)]
pub enum Cell<'a> {
    Number(i64),
    /// From 0 to 1, with this many decimals.
    Fraction(f64, usize),
    Memory(Bytes),
    /// Memory that was measured, which Slurm gives in KiB.
    Measured(Bytes),
    Tres(Tres),
    Time(Time),
    /// As `squeue` writes a duration: `1:05`.
    Clock(Seconds),
    /// As `sacct` writes one: `00:01:05`.
    Elapsed(Seconds),
    /// Text that sorts by a number, as job ids and states do.
    Ranked(u64, Cow<'a, str>),
    Text(Cow<'a, str>),
    /// The cluster's name, which no row carries.
    Cluster,
}

/// Slurm's list of trackable resources: `cpu=2,mem=4G,node=1`. Zeros are left out.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub struct Tres {
    pub cores: u64,
    pub gpus: u64,
    pub memory: Bytes,
    pub nodes: u32,
}

/// The reader's preferences.
#[derive(Debug)]
pub struct Style {
    /// Found when it is first needed, since most listings show no date.
    pub zone: LazyCell<TimeZone>,
    pub now: Time,
    /// `SLURM_TIME_FORMAT`: `standard`, `relative` or a `strftime` pattern.
    pub time_format: Option<String>,
    /// The power of 1,024 that sizes are shown in. `None` chooses for each.
    pub unit: Option<u32>,
    pub cluster: String,
}

impl<'a> Cell<'a> {
    pub const EMPTY: Self = Self::Text(Cow::Borrowed(""));

    /// The value, or the word that this command prints for none.
    pub fn or(value: Option<impl Into<Self>>, absent: &'static str) -> Self {
        value.map_or(absent.into(), Into::into)
    }

    pub fn or_if_empty(self, absent: &'static str) -> Self {
        if self == Self::EMPTY {
            absent.into()
        } else {
            self
        }
    }

    /// Makes text sort by `rank`.
    pub fn ranked(self, rank: u64) -> Self {
        if let Self::Text(text) = self {
            Self::Ranked(rank, text)
        } else {
            self
        }
    }

    /// Whether a narrow column may cut it. A cut number or time would be a wrong one.
    pub(super) fn is_text(&self) -> bool {
        matches!(self, Self::Text(_))
    }

    pub fn text(&self, style: &Style) -> String {
        let mut text = String::new();
        self.write(style, &mut text);
        text
    }

    pub fn write(&self, style: &Style, out: &mut String) {
        // Writing to a `String` cannot fail.
        let _ = match self {
            Self::Number(number) => write!(out, "{number}"),
            Self::Fraction(fraction, decimals) => write!(out, "{fraction:.decimals$}"),
            Self::Memory(bytes) => out.write_str(&style.size(*bytes)),
            Self::Measured(bytes) if style.unit.is_some() => out.write_str(&style.size(*bytes)),
            Self::Measured(bytes) => write!(out, "{}K", bytes.0.div_ceil(1024)),
            Self::Tres(tres) => out.write_str(&style.tres(tres)),
            Self::Cluster => out.write_str(&style.cluster),
            Self::Time(time) => out.write_str(&style.time(*time)),
            Self::Clock(seconds) => write!(out, "{}", Clock(*seconds)),
            Self::Elapsed(seconds) => write!(out, "{}", Elapsed(*seconds)),
            Self::Ranked(_, text) | Self::Text(text) => out.write_str(&site::text::printable(text)),
        };
    }
}

impl Style {
    /// As in Slurm, times are in the reader's own zone.
    pub fn from_environment() -> Self {
        Self {
            zone: LazyCell::new(TimeZone::system),
            now: Time::now(),
            time_format: std::env::var("SLURM_TIME_FORMAT")
                .ok()
                .filter(|format| !format.is_empty()),
            unit: None,
            cluster: String::new(),
        }
    }

    pub fn time(&self, time: Time) -> String {
        let Ok(moment) = jiff::Timestamp::from_second(time.0) else {
            return "Unknown".into();
        };
        let local = moment.to_zoned(self.zone.clone());
        let pattern = match self.time_format.as_deref() {
            None | Some("standard") => return local.datetime().to_string(),
            Some("relative") => self.relative_pattern(local.date()),
            Some(pattern) => pattern,
        };
        jiff::fmt::strtime::format(pattern, &local).unwrap_or_else(|_| local.datetime().to_string())
    }

    fn relative_pattern(&self, date: jiff::civil::Date) -> &'static str {
        let today = self.now.civil(&self.zone).map_or(date, |now| now.date());
        match (date - today).get_days() {
            -1 => "Ystday %H:%M",
            0 => "%H:%M:%S",
            1 => "Tomorr %H:%M",
            2..=6 => "%a %H:%M",
            -365..=365 => "%-d %b %H:%M",
            _ => "%-d %b %Y",
        }
    }

    fn tres(&self, tres: &Tres) -> String {
        let parts = [
            ("cpu", tres.cores.to_string()),
            ("gres/gpu", tres.gpus.to_string()),
            ("mem", self.size(Bytes::from_mib(tres.memory.mib()))),
            ("node", tres.nodes.to_string()),
        ];
        let parts = parts.iter().filter(|(_, amount)| amount != "0");
        parts
            .map(|(name, amount)| format!("{name}={amount}"))
            .collect::<Vec<_>>()
            .join(",")
    }

    /// As `4G` or `1500M`: in the largest unit that keeps it whole, unless one was chosen.
    pub fn size(&self, bytes: Bytes) -> String {
        if bytes == Bytes::ZERO {
            return "0".into();
        }
        let kib = bytes.0.div_ceil(1024);
        let power = self
            .unit
            .unwrap_or(1 + kib.trailing_zeros() / 10)
            .clamp(1, 5);
        let (unit, letter) = (
            1u64 << (10 * (power - 1)),
            b"KMGTP"[power as usize - 1] as char,
        );
        match kib % unit {
            0 => format!("{}{letter}", kib / unit),
            _ => format!("{:.2}{letter}", kib as f64 / unit as f64),
        }
    }
}

impl<'a> From<&'a str> for Cell<'a> {
    fn from(text: &'a str) -> Self {
        Self::Text(text.into())
    }
}

impl From<String> for Cell<'_> {
    fn from(text: String) -> Self {
        Self::Text(text.into())
    }
}

impl From<Time> for Cell<'_> {
    fn from(time: Time) -> Self {
        Self::Time(time)
    }
}

impl From<Bytes> for Cell<'_> {
    fn from(bytes: Bytes) -> Self {
        Self::Memory(bytes)
    }
}

macro_rules! numbers {
    ($($type:ty),*) => {$(
        impl From<$type> for Cell<'_> {
            fn from(number: $type) -> Self {
                Self::Number(i64::try_from(i128::from(number)).unwrap_or(i64::MAX))
            }
        }
    )*};
}

numbers!(bool, i32, u32, i64, u64);

#[cfg(test)]
mod tests {
    use super::*;

    fn style(time_format: Option<&str>, unit: Option<u32>) -> Style {
        let time_format = time_format.map(str::to_owned);
        Style {
            zone: LazyCell::new(|| TimeZone::UTC),
            now: Time(100_000),
            time_format,
            unit,
            cluster: String::new(),
        }
    }

    #[test]
    fn times_follow_slurm_time_format() {
        let shown = [None, Some("%s"), Some("relative")].map(|f| style(f, None).time(Time(3600)));
        assert_eq!(shown, ["1970-01-01T01:00:00", "3600", "Ystday 01:00"]);
    }

    #[test]
    fn sizes_stay_exact_unless_a_unit_is_chosen() {
        let size = |unit, mib| style(None, unit).size(Bytes::from_mib(mib));
        let shown = [
            size(None, 4096),
            size(None, 1500),
            size(Some(2), 4096),
            size(Some(3), 1536),
        ];
        assert_eq!(shown, ["4G", "1500M", "4096M", "1.50G"]);
    }
}
