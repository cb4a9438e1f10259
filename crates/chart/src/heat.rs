//! Many things over time, a row for each: the darker, the more.

use std::fmt::Write;

use jiff::tz::TimeZone;
use site::{Seconds, Time};

use crate::frame::{Across, Frame, Text};
use crate::{Unit, calendar};

const LEVELS: usize = 5;
/// In pixels: the least height that a label needs, and the room under the rows.
const LABEL: f64 = 14.0;
const AXIS: f64 = 24.0;
const LABEL_LETTERS: usize = 15;

pub struct Heat<'a> {
    /// What it shows, for those who cannot see it.
    pub label: &'a str,
    pub zone: &'a TimeZone,
    /// When the first column begins, and how long each is.
    pub start: Time,
    pub step: Seconds,
    /// What follows a value, such as `%` or `W`. Percentages are shaded from 0 to 100.
    pub unit: &'a str,
    /// What a marked cell means.
    pub mark: &'a str,
    pub rows: Vec<HeatRow<'a>>,
}

pub struct HeatRow<'a> {
    pub label: String,
    /// A cell without one is left blank.
    pub values: &'a [Option<f32>],
    /// The columns that are marked.
    pub marked: &'a [u32],
}

impl Heat<'_> {
    /// The size of a shade: the least round number that lets the shades take in every value.
    fn shade(&self) -> f64 {
        let values = self.rows.iter().flat_map(|row| row.values).flatten();
        let most = f64::from(values.fold(1.0, |most, &value| value.max(most)));
        let rough = if self.unit == "%" { 100.0 } else { most } / LEVELS as f64;
        let power = 10_f64.powf(rough.log10().floor());
        let sizes = [1.0, 2.0, 2.5, 4.0, 5.0].map(|factor| factor * power);
        sizes
            .into_iter()
            .find(|&size| size >= rough)
            .unwrap_or(10.0 * power)
    }

    pub fn svg(&self) -> String {
        let (rows, shade) = (self.rows.len(), self.shade());
        let Some(columns) = self.rows.iter().map(|row| row.values.len()).max() else {
            return Frame::empty(self.label);
        };
        let pitch = (560.0 / rows as f64).clamp(7.0, 22.0).floor();
        let height = pitch * rows as f64;
        let mut frame = Frame::new(self.label, "heat", height + AXIS);
        // A stroke for each stretch of one shade, which keeps a large machine's map small.
        let (mut shades, mut marks) = (vec![String::new(); LEVELS], String::new());
        let level = |value: &Option<f32>| {
            value.map(|value| ((f64::from(value) / shade) as usize).min(LEVELS - 1))
        };
        for (y, row) in self.rows.iter().enumerate() {
            let mut x = 0;
            for stretch in row.values.chunk_by(|a, b| level(a) == level(b)) {
                if let Some(level) = level(&stretch[0]) {
                    let _ = write!(shades[level], "M{x} {y}h{}", stretch.len());
                }
                x += stretch.len();
            }
            for stretch in row.marked.chunk_by(|a, b| a + 1 == *b) {
                let _ = write!(marks, "M{} {y}h{}", stretch[0], stretch.len());
            }
        }
        frame.put(format_args!(
            r#"<rect class="track" width="100%" height="{height}"/><svg height="{height}" viewBox="0 -0.5 {columns} {rows}" preserveAspectRatio="none">"#
        ));
        for (level, path) in shades
            .iter()
            .enumerate()
            .filter(|(_, path)| !path.is_empty())
        {
            frame.put(format_args!(r#"<path class="h{level}" d="{path}"/>"#));
        }
        frame.put(format_args!(
            r#"<path class="rim" d="{marks}"/><path class="hot" d="{marks}"/></svg><g class="ys">"#
        ));
        for (at, row) in self
            .rows
            .iter()
            .enumerate()
            .step_by((LABEL / pitch).ceil() as usize)
        {
            // Names differ at their ends.
            let cut = row.label.chars().count().saturating_sub(LABEL_LETTERS);
            let label = String::from_iter("…".chars().take(cut).chain(row.label.chars().skip(cut)));
            let y = (at as f64 + 0.5) * pitch + 4.0;
            frame.put(format_args!(
                r#"<text x="-8" y="{y}">{}</text>"#,
                Text(&label)
            ));
        }
        frame.put("</g>");
        let length = Seconds(self.step.0 * columns as u64);
        let ticks = calendar::ticks(self.start, self.start + length, self.zone).into_iter();
        let across = |time: Time| Across(time.since(self.start).0 as f64 / length.0.max(1) as f64);
        frame.label_below(
            height,
            &Vec::from_iter(ticks.map(|(time, label)| (across(time), label))),
        );

        let range = |level: usize| {
            let [from, to] =
                [level, level + 1].map(|level| Unit::Number.show(level as f64 * shade));
            (format!("h{level}"), format!("{from}–{to} {}", self.unit))
        };
        let others = [("hot", self.mark), ("blank", "no samples")]
            .map(|(class, name)| (class.to_owned(), name.to_owned()));
        let key: Vec<_> = (0..LEVELS).map(range).chain(others).collect();
        frame.finish(
            key.iter()
                .map(|(class, name)| (class.clone(), name.as_str())),
        )
    }
}
