//! The report's pictures.

use chart::{Bar, Bars, Palette, Series, Stroke, TimeChart, Unit};
use protocol::{Consumption, DayOfUse, Hardware, WAITS, Waits};

use super::{Body, counted, stated};
use crate::figure::{duration, percent, share};

const BANDS: [&str; WAITS.len()] = [
    "under 1 min",
    "under 1 h",
    "under 6 h",
    "under 1 day",
    "longer",
];
const MOST_BARS: usize = 10;
/// Beyond this many days, a line has a point for each week.
const MOST_POINTS: usize = 400;

impl Body<'_> {
    pub(super) fn machine_chart(&self) -> String {
        self.over_time(&self.report.machine, MOST_POINTS)
    }

    /// These are half as wide.
    pub(super) fn type_chart(&self, kind: &Hardware) -> String {
        self.over_time(kind, MOST_POINTS / 4)
    }

    fn over_time(&self, hardware: &Hardware, most_points: usize) -> String {
        let (step, unit) = match hardware.days.len() <= most_points {
            true => (1, "day"),
            false => (7, "week"),
        };
        let point = |days: &[DayOfUse]| {
            let sum =
                |part: fn(&DayOfUse) -> u64| days.iter().map(part).fold(0, u64::saturating_add);
            let used = share(
                sum(|day| day.core_use.allocated_s),
                sum(|day| day.core_use.capacity_s),
            );
            (days[0].since, used)
        };
        let chart = TimeChart {
            label: &format!("Cores of {} allocated, by {unit}", hardware.name),
            zone: &self.zone,
            unit: Unit::Percent,
            series: vec![Series {
                name: "",
                stroke: Stroke::Area,
                points: hardware.days.chunks(step).map(point).collect(),
            }],
        };
        chart.svg()
    }

    pub(super) fn wait_chart(&self, label: &str, groups: &[Waits]) -> String {
        let bar = |waits: &Waits| Bar {
            label: waits.name.clone(),
            values: waits.bands.map(|jobs| share(jobs, waits.jobs)).into(),
            note: format!("mean {}", duration(waits.mean_s)),
        };
        let chart = Bars {
            label,
            unit: Unit::Percent,
            series: &BANDS,
            palette: Palette::Ramp,
            bars: groups.iter().map(bar).collect(),
        };
        chart.horizontal()
    }

    pub(super) fn share_chart(&self, label: &str, groups: &[Consumption]) -> String {
        let bar = |group: &Consumption| {
            let share = share(group.core_s, self.report.total.core_s);
            let note = format!(
                "{} · {}",
                counted(group.projects, "project"),
                percent(share)
            );
            Bar::new(stated(&group.name), share, note)
        };
        let chart = Bars {
            label,
            bars: groups.iter().take(MOST_BARS).map(bar).collect(),
            ..Bars::default()
        };
        chart.horizontal()
    }
}
