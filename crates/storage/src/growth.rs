//! Measuring an area, and saying where its use is heading.

use protocol::{Measurement, Sample, StorageUse};
use site::{Area, Seconds, Time};

use crate::area::Opened;
use crate::{Doing, Missed, Result, Walk, scan};

/// Growth is the trend over this long.
pub const TREND: Seconds = Seconds(30 * Seconds::DAY.0);
/// Two measurements closer than this show no trend.
const LEAST_SPAN: Seconds = Seconds(12 * Seconds::HOUR.0);
/// No date further off is worth giving.
const FARTHEST: Seconds = Seconds(3650 * Seconds::DAY.0);

/// Counts blocks, as quotas do.
pub fn measure(area: &Area, walk: &Walk, now: Time) -> Result<(Measurement, Missed)> {
    let opened = Opened::new(area)?;
    let found = scan::scan(&opened.path, walk, now)?;
    let disk = rustix::fs::fstatvfs(&opened.root).doing(|| format!("measure {}", area.name))?;
    let sample = |bytes, files| Sample {
        at: now,
        bytes,
        files,
    };
    let folders = (found.by_project.into_iter())
        .map(|part| (part.name, sample(part.disk_bytes, part.amount.files)));
    let measurement = Measurement {
        area: area.name.clone(),
        whole: sample(found.disk_bytes, found.amount.files),
        free_bytes: disk.f_bavail.saturating_mul(disk.f_frsize),
        folders: folders.collect(),
    };
    Ok((measurement, found.missed))
}

/// By least squares, in a second.
fn slope(samples: &[Sample], of: fn(&Sample) -> u64) -> Option<f64> {
    let (first, last) = samples.first().zip(samples.last())?;
    let points = || (samples.iter()).map(|it| (it.at.since(first.at).0 as f64, of(it) as f64));
    let count = samples.len() as f64;
    let (x, y) = points().fold((0.0, 0.0), |sum, it| {
        (sum.0 + it.0 / count, sum.1 + it.1 / count)
    });
    let rise: f64 = points().map(|it| (it.0 - x) * (it.1 - y)).sum();
    let run: f64 = points().map(|it| (it.0 - x).powi(2)).sum();
    (last.at.since(first.at) >= LEAST_SPAN).then(|| rise / run)
}

/// Fills in what follows from `samples`, the oldest first, and the limits that `used` has.
pub fn project(used: &mut StorageUse, samples: &[Sample]) {
    let Some(last) = samples.last() else { return };
    let recent = &samples[samples.partition_point(|it| it.at < last.at - TREND)..];
    let fills = |limit: Option<u64>, of: fn(&Sample) -> u64| match limit?.saturating_sub(of(last)) {
        0 => Some(last.at),
        room => {
            let seconds = room as f64 / slope(recent, of).filter(|&slope| slope > 0.0)?;
            Some(Seconds(seconds.round() as u64))
                .filter(|&it| it < FARTHEST)
                .map(|it| last.at + it)
        }
    };
    let ends = [
        fills(used.limit_bytes, |it| it.bytes),
        fills(used.limit_files, |it| it.files),
    ];
    let daily = |slope: f64| (slope * Seconds::DAY.0 as f64).round() as i64;
    (used.measured, used.bytes, used.files) = (Some(last.at), last.bytes, last.files);
    used.growth_bytes_a_day = slope(recent, |it| it.bytes).map(daily);
    used.full = ends.into_iter().flatten().min();
}

#[cfg(test)]
mod tests {
    use super::*;

    fn after(days: &[(i64, u64, u64)]) -> (Option<i64>, Option<i64>) {
        let sample = |&(day, bytes, files)| Sample {
            at: Time(day * 86_400),
            bytes,
            files,
        };
        let mut used = StorageUse {
            limit_bytes: Some(1000),
            limit_files: Some(50),
            ..StorageUse::default()
        };
        project(&mut used, &days.iter().map(sample).collect::<Vec<_>>());
        (used.growth_bytes_a_day, used.full.map(|at| at.0 / 86_400))
    }

    #[test]
    fn the_date_follows_the_last_months_trend_to_the_nearer_limit() {
        assert_eq!(
            after(&[(0, 900, 1), (50, 100, 1), (60, 200, 1)]),
            (Some(10), Some(140))
        );
        assert_eq!(after(&[(0, 100, 10), (10, 200, 30)]), (Some(10), Some(20)));
        assert_eq!(after(&[(0, 200, 1), (10, 100, 1)]), (Some(-10), None));
        assert_eq!(after(&[(3, 100, 1)]), (None, None));
        assert_eq!(after(&[(3, 1000, 1)]), (None, Some(3)));
    }
}
