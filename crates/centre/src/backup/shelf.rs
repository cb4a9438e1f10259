//! The folder of scheduled backups. One gets its name there only once it has been verified.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use site::duty::Retention;
use site::{Site, Time};

use crate::Home;
use crate::belongings::stamp;

pub struct Shelf {
    pub folder: PathBuf,
    /// Several centres may share a folder.
    prefix: String,
}

impl Shelf {
    pub fn of(home: &Home, site: &Site) -> Shelf {
        let named = site
            .duty
            .backups
            .as_ref()
            .and_then(|own| own.folder.clone());
        Shelf {
            folder: named.unwrap_or_else(|| home.backups()),
            prefix: format!("{}-", site.name),
        }
    }

    pub fn path(&self, taken: Time) -> PathBuf {
        (self.folder).join(format!("{}{}.tar", self.prefix, stamp(taken)))
    }

    /// The newest first.
    pub fn list(&self) -> Vec<(Time, PathBuf)> {
        let taken = |path: &Path| {
            let stamp = path.file_name()?.to_str()?.strip_prefix(&self.prefix)?;
            let utc = DateTime::strptime("%Y%m%dT%H%M%SZ.tar", stamp).ok()?;
            Some(Time(TimeZone::UTC.to_timestamp(utc).ok()?.as_second()))
        };
        let entries = fs::read_dir(&self.folder).into_iter().flatten().flatten();
        let mut all =
            Vec::from_iter(entries.filter_map(|entry| Some((taken(&entry.path())?, entry.path()))));
        all.sort_by(|a, b| b.cmp(a));
        all
    }

    /// Removes those that the rule does not keep. Nothing else in the folder is touched.
    pub fn thin(&self, rule: Retention, zone: &TimeZone) -> std::io::Result<()> {
        let all = self.list();
        let kept = kept(&Vec::from_iter(all.iter().map(|(at, _)| *at)), rule, zone);
        let mut gone = all.iter().filter(|(at, _)| !kept.contains(at));
        gone.try_for_each(|(_, path)| fs::remove_file(path))
    }
}

/// Of times that come newest first.
fn kept(times: &[Time], rule: Retention, zone: &TimeZone) -> HashSet<Time> {
    let periods = [
        (rule.last, "%F %T"),
        (rule.daily, "%F"),
        (rule.weekly, "%G %V"),
        (rule.monthly, "%Y %m"),
    ];
    let newest_of_each = |(count, pattern): (u32, &str)| {
        let mut times = times.to_vec();
        times.dedup_by_key(|at| at.civil(zone).map(|at| at.strftime(pattern).to_string()));
        times.into_iter().take(count as usize)
    };
    periods.into_iter().flat_map(newest_of_each).collect()
}

#[cfg(test)]
mod tests {
    use site::Seconds;

    use super::*;

    #[test]
    fn thinning_as_it_goes_keeps_the_newest_of_each_period() {
        let (zone, mut times) = (TimeZone::UTC, Vec::new());
        let rule = Retention {
            last: 3,
            daily: 3,
            weekly: 2,
            monthly: 3,
        };
        // Until noon on Wednesday the 11th of March.
        for half_days in 0..140 {
            let first = Time::parse("2026-01-01", &zone).unwrap();
            times.insert(0, first + Seconds(half_days * Seconds::DAY.0 / 2));
            let kept = kept(&times, rule, &zone);
            times.retain(|at| kept.contains(at));
        }
        let shown = Vec::from_iter(times.iter().map(|at| at.show(&zone)[5..13].to_owned()));
        let expected = [
            "03-11 12", "03-11 00", "03-10 12", "03-09 12", "03-08 12", "02-28 12", "01-31 12",
        ];
        assert_eq!(shown, expected);
    }
}
