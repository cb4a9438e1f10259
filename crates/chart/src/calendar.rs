//! The axis of dates.

use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use jiff::{Span, ToSpan};
use site::Time;

const HOUR: u64 = 3600;
const DAY: u64 = 24 * HOUR;
const MONTH: u64 = 30 * DAY;
const YEAR: u64 = 365 * DAY;

/// As many as fit on a phone.
const MOST: u64 = 6;

/// Round moments from `first` to `last`, with their labels.
pub fn ticks(first: Time, last: Time, zone: &TimeZone) -> Vec<(Time, String)> {
    let Some(from) = first.civil(zone) else {
        return Vec::new();
    };
    let (start, step, format) = stride(from, last.since(first).0.div_ceil(MOST));
    let moments = start.series(step).map_while(|at| {
        let time = Time(zone.to_timestamp(at).ok()?.as_second());
        let format = match format {
            "%b" if at.month() == 1 => "%Y",
            "%H:%M" if at.hour() == 0 && at.minute() == 0 => "%-d %b",
            format => format,
        };
        (time <= last).then(|| (time, at.strftime(format).to_string()))
    });
    moments.filter(|&(time, _)| time >= first).collect()
}

/// Where to count from, a step of at least `seconds`, and how to name each.
fn stride(from: DateTime, seconds: u64) -> (DateTime, Span, &'static str) {
    let fitting = |unit: u64, counts: &[u8]| {
        let count = counts.iter().find(|&&n| u64::from(n) * unit >= seconds);
        count.map(|&count| i64::from(count))
    };
    let (day, year) = (from.start_of_day(), from.first_of_year().start_of_day());
    let hour = day.saturating_add(i64::from(from.hour()).hours());
    // These labels are twice as wide as the others.
    if let Some(halves) = fitting(1, &[1, 5, 10, 15]) {
        (hour, (2 * halves).seconds(), "%H:%M:%S")
    } else if let Some(minutes) = fitting(60, &[1, 2, 5, 10, 15, 30]) {
        (hour, minutes.minutes(), "%H:%M")
    } else if let Some(hours) = fitting(HOUR, &[1, 2, 3, 6, 12]) {
        (day, hours.hours(), "%H:%M")
    } else if let Some(days) = fitting(DAY, &[1, 2, 4, 7, 14]) {
        (day, days.days(), "%-d %b")
    } else if let Some(months) = fitting(MONTH + DAY, &[1, 2, 3, 4, 6]) {
        (year, months.months(), "%b")
    } else {
        (
            year,
            (seconds.div_ceil(YEAR).min(9999) as i64).years(),
            "%Y",
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ticks_fall_on_the_zones_own_days_and_months() {
        let zone = TimeZone::get("Asia/Bangkok").unwrap();
        for (first, last, expected) in [
            ("2019-01-01", "2019-12-31", "2019,Mar,May,Jul,Sep,Nov"),
            (
                "2019-07-01",
                "2019-07-31",
                "1 Jul,8 Jul,15 Jul,22 Jul,29 Jul",
            ),
            ("2019-07-01", "2019-07-02", "1 Jul,06:00,12:00,18:00,2 Jul"),
            (
                "2019-07-01 23:45",
                "2019-07-02 00:25",
                "23:50,2 Jul,00:10,00:20",
            ),
            ("2011-06-01", "2019-06-01", "2013,2015,2017,2019"),
        ] {
            let [first, last] = [first, last].map(|day| Time::parse(day, &zone).unwrap());
            let labels: Vec<_> = ticks(first, last, &zone)
                .into_iter()
                .map(|tick| tick.1)
                .collect();
            assert_eq!(labels.join(","), expected);
        }
    }
}
