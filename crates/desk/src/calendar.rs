//! Working time.

use std::ops::Range;

use jiff::civil::Date;
use jiff::tz::TimeZone;
use site::{Desk, Seconds, Site, Time};

#[derive(Clone, Copy)]
pub struct Calendar<'a> {
    desk: &'a Desk,
    zone: &'a TimeZone,
}

impl<'a> Calendar<'a> {
    pub fn of(site: &'a Site) -> Calendar<'a> {
        Calendar {
            desk: &site.desk,
            zone: &site.timezone,
        }
    }

    /// The working time from one moment to another.
    pub fn between(self, from: Time, to: Time) -> Seconds {
        let spans = self.spans(from).take_while(|span| span.start < to);
        Seconds(spans.map(|span| span.end.min(to).since(span.start).0).sum())
    }

    /// When `work` will have passed since `from`.
    pub fn after(self, from: Time, mut work: Seconds) -> Time {
        if work == Seconds::ZERO {
            return from;
        }
        for span in self.spans(from) {
            match work.0.checked_sub(span.end.since(span.start).0) {
                Some(left) if left > 0 => work = Seconds(left),
                _ => return span.start + work,
            }
        }
        Time::NEVER
    }

    /// Whether `now` is on a working day, and work has begun.
    pub fn has_day_begun(self, now: Time) -> bool {
        let first = now
            .civil(self.zone)
            .and_then(|now| self.spans_on(now.date()).next());
        first.is_some_and(|span| span.start <= now)
    }

    fn spans(self, from: Time) -> impl Iterator<Item = Range<Time>> + 'a {
        let first = from.civil(self.zone).map(|from| from.date());
        std::iter::successors(first, |day| day.tomorrow().ok())
            .flat_map(move |day| self.spans_on(day))
            .filter(move |span| span.end > from)
            .map(move |span| span.start.max(from)..span.end)
    }

    fn spans_on(self, day: Date) -> impl Iterator<Item = Range<Time>> + 'a {
        let is_worked = self.desk.days[day.weekday().to_monday_zero_offset() as usize]
            && !self.desk.holidays.contains(&day);
        // The end of a day is written as its last nanosecond, and so is rounded up.
        let moment = move |clock| {
            let moment = self.zone.to_timestamp(day.to_datetime(clock)).ok()?;
            Some(Time(
                moment.as_second() + i64::from(moment.subsec_nanosecond() > 0),
            ))
        };
        let hours = self.desk.hours.iter().filter(move |_| is_worked);
        hours.filter_map(move |span| Some(moment(span.start)?..moment(span.end)?))
    }
}
