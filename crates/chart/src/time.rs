//! Values over time.

use jiff::tz::TimeZone;
use site::{Seconds, Time};

use crate::frame::{Across, Frame, PLOT, TOP};
use crate::line::{self, Point};
use crate::scale::Scale;
use crate::{Palette, Unit, calendar};

/// The plot's own grid, which is stretched to fit: its width, and its units in a pixel of height.
const WIDTH: f64 = 1000.0;
const GRAIN: f64 = 2.0;

/// A line whose path takes more bytes than this is jagged, and is drawn thinner.
const DENSE: usize = 900;

pub struct TimeChart<'a> {
    /// What it shows, for those who cannot see it.
    pub label: &'a str,
    pub zone: &'a TimeZone,
    pub unit: Unit,
    pub series: Vec<Series<'a>>,
}

pub struct Series<'a> {
    pub name: &'a str,
    pub stroke: Stroke,
    /// In order of time.
    pub points: Vec<(Time, f64)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stroke {
    Line,
    Area,
    /// Dashed. It carries on from the series before it, whose colour and name it shares.
    Projection,
}

impl TimeChart<'_> {
    /// For what is followed over days. Less than an hour of it is shown amid the days around it.
    pub fn svg(&self) -> String {
        self.drawn(Seconds::HOUR, Seconds::DAY)
    }

    /// For what may last only minutes.
    pub fn close_up(&self) -> String {
        self.drawn(Seconds(1), Seconds::MINUTE)
    }

    /// What is shorter than `least` gets a `margin` on either side.
    fn drawn(&self, least: Seconds, margin: Seconds) -> String {
        let points = || self.series.iter().flat_map(Series::finite);
        let times = || points().map(|(time, _)| time);
        let Some((first, last)) = times().min().zip(times().max()) else {
            return Frame::empty(self.label);
        };
        let (first, last) = match last.since(first) < least {
            true => (first - margin, last + margin),
            false => (first, last),
        };
        let plot = Plot {
            first,
            length: last.since(first),
            scale: Scale::over(points().map(|(_, value)| value), self.unit),
        };
        let mut frame = Frame::with_axis(self.label, plot.scale, self.unit);
        let ticks = calendar::ticks(first, last, self.zone).into_iter();
        let ticks = ticks.map(|(time, label)| (Across(plot.across(time)), label));
        frame.label_across(&ticks.collect::<Vec<_>>());

        let mut key = Vec::new();
        for series in &self.series {
            if series.stroke != Stroke::Projection || key.is_empty() {
                key.push((Palette::Distinct.class(key.len()), series.name));
            }
            plot.draw(&mut frame, series, &Palette::Distinct.class(key.len() - 1));
        }
        frame.finish(key)
    }
}

impl Series<'_> {
    fn finite(&self) -> impl Iterator<Item = (Time, f64)> {
        let points = self.points.iter().copied();
        points.filter(|(_, value)| value.is_finite())
    }
}

struct Plot {
    first: Time,
    length: Seconds,
    scale: Scale,
}

impl Plot {
    fn across(&self, time: Time) -> f64 {
        time.since(self.first).0 as f64 / self.length.0 as f64
    }

    fn on_grid(&self, (time, value): (Time, f64)) -> Point {
        let (x, y) = (self.across(time) * WIDTH, self.scale.depth(value) * GRAIN);
        (x.round() as i32, y.round() as i32)
    }

    fn draw(&self, frame: &mut Frame, series: &Series, colour: &str) {
        let points: Vec<_> = series.finite().map(|point| self.on_grid(point)).collect();
        let Some((&(left, top), &(right, _))) = points.first().zip(points.last()) else {
            return;
        };
        // A projection begins at the present, which is worth a dot. So is a line of no length.
        if points.len() == 1 || series.stroke == Stroke::Projection {
            let (x, y) = (
                Across(f64::from(left) / WIDTH),
                TOP + f64::from(top) / GRAIN,
            );
            frame.put(format_args!(
                r#"<circle class="{colour}" cx="{x}" cy="{y}" r="4"/>"#
            ));
        }
        let path = line::path(&points);
        let dense = if path.len() > DENSE { " dense" } else { "" };
        frame.put(format_args!(
            r#"<svg class="{colour}{dense}" y="{TOP}" height="{PLOT}" viewBox="0 0 {WIDTH} {}" preserveAspectRatio="none">"#,
            PLOT * GRAIN
        ));
        if series.stroke == Stroke::Area && left < right {
            let (_, zero) = self.on_grid((self.first, 0.0));
            frame.put(format_args!(
                r#"<path class="area" d="{path}V{zero}H{left}z"/>"#
            ));
        }
        let class = match series.stroke {
            Stroke::Line | Stroke::Area => "line",
            Stroke::Projection => "dashed",
        };
        frame.put(format_args!(r#"<path class="{class}" d="{path}"/></svg>"#));
    }
}
