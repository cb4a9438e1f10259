//! Periods, and the days and weeks of UTC by which sums are kept.

use std::ops::Range;

use site::{Seconds, Time};

pub(super) const WEEK: Seconds = Seconds(7 * Seconds::DAY.0);

/// Counted from the Unix epoch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Day(pub i64);

impl Day {
    pub fn of(time: Time) -> Day {
        Day(time.0.div_euclid(Seconds::DAY.0 as i64))
    }

    pub fn start(self) -> Time {
        Time(self.0.saturating_mul(Seconds::DAY.0 as i64))
    }

    pub(super) fn week(self) -> i64 {
        self.0.div_euclid(7)
    }
}

/// From `since`, and before `until`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Span {
    pub since: Time,
    pub until: Time,
}

impl Span {
    /// An end that is not given is open.
    pub fn new(since: Option<Time>, until: Option<Time>) -> Span {
        Span {
            since: since.unwrap_or(Time(i64::MIN)),
            until: until.unwrap_or(Time::NEVER),
        }
    }

    pub fn length(self) -> Seconds {
        self.until.since(self.since)
    }

    /// The whole `unit`s that lie within it, and what is left at either end.
    pub(super) fn split(self, unit: Seconds) -> (Range<i64>, [Span; 2]) {
        let unit = unit.0 as i64;
        let first = self.since.0.div_euclid(unit) + i64::from(self.since.0.rem_euclid(unit) > 0);
        let end = self.until.0.div_euclid(unit);
        let (whole, inner_since, inner_until) = match first < end {
            true => (first..end, Time(first * unit), Time(end * unit)),
            false => (0..0, self.until, self.until),
        };
        let ends = [(self.since, inner_since), (inner_until, self.until)];
        (whole, ends.map(|(since, until)| Span { since, until }))
    }
}
