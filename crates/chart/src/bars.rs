//! Bars, upright or lying down. Those with several values are stacked.

use crate::Unit;
use crate::frame::{Across, Frame, TOP, Text};
use crate::scale::Scale;

/// The height in pixels of a lying bar with its label.
const ROW: f64 = 38.0;
/// The characters of a label and its note that fit side by side on a phone.
const ROW_TEXT: usize = 46;
const MOST_LABELS: usize = 12;

#[derive(Default)]
pub struct Bars<'a> {
    /// What it shows, for those who cannot see it.
    pub label: &'a str,
    pub unit: Unit,
    /// The name of each of a bar's values. Bars of one value need none.
    pub series: &'a [&'a str],
    pub palette: Palette,
    pub bars: Vec<Bar>,
}

pub struct Bar {
    pub label: String,
    /// Any below zero are drawn as zero.
    pub values: Vec<f64>,
    /// Its size in words, shown beside a lying bar and on pointing at an upright one.
    pub note: String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Palette {
    /// Six colours, for series in no order.
    #[default]
    Distinct,
    /// Five colours, from good to bad.
    Ramp,
}

impl Palette {
    pub(crate) fn class(self, index: usize) -> String {
        match self {
            Palette::Distinct => format!("c{}", index % 6),
            Palette::Ramp => format!("r{}", index.min(4)),
        }
    }
}

impl Bar {
    pub fn new(label: impl Into<String>, value: f64, note: impl Into<String>) -> Bar {
        Bar {
            label: label.into(),
            values: vec![value],
            note: note.into(),
        }
    }

    /// Each value that can be seen, as its series and where it begins and ends.
    fn parts(&self) -> impl Iterator<Item = (usize, f64, f64)> {
        let values = self.values.iter().enumerate();
        let seen = values.filter(|&(_, &value)| value > 0.0 && value.is_finite());
        seen.scan(0.0, |end, (series, value)| {
            let begin = std::mem::replace(end, *end + value);
            Some((series, begin, *end))
        })
    }

    fn total(&self) -> f64 {
        self.parts().last().map_or(0.0, |(.., end)| end)
    }

    fn short_label(&self) -> String {
        let room = ROW_TEXT.saturating_sub(self.note.chars().count()).max(12);
        match self.label.char_indices().nth(room) {
            Some((end, _)) => format!("{}…", self.label[..end].trim_end()),
            None => self.label.clone(),
        }
    }

    fn title(&self) -> String {
        format!("<title>{}: {}</title>", Text(&self.label), Text(&self.note))
    }
}

impl Bars<'_> {
    /// For a sequence with short labels, such as months.
    pub fn vertical(&self) -> String {
        if self.bars.is_empty() {
            return Frame::empty(self.label);
        }
        let scale = Scale::over(self.bars.iter().map(Bar::total), self.unit);
        let mut frame = Frame::with_axis(self.label, scale, self.unit);
        let slot = 1.0 / self.bars.len() as f64;
        let middle = |index: usize| (index as f64 + 0.5) * slot;
        let width = (slot * 0.7).min(0.12);
        for (index, bar) in self.bars.iter().enumerate() {
            frame.put(format_args!("<g>{}", bar.title()));
            for (series, begin, end) in bar.parts() {
                frame.put(format_args!(
                    r#"<rect class="mark {}" x="{}" y="{:.1}" width="{}" height="{:.1}"/>"#,
                    self.palette.class(series),
                    Across(middle(index) - width / 2.0),
                    TOP + scale.depth(end),
                    Across(width),
                    scale.depth(begin) - scale.depth(end),
                ));
            }
            frame.put("</g>");
        }
        let labelled =
            (self.bars.iter().enumerate()).step_by(self.bars.len().div_ceil(MOST_LABELS));
        let labels = labelled.map(|(index, bar)| (Across(middle(index)), bar.label.clone()));
        frame.label_across(&labels.collect::<Vec<_>>());
        self.finish(frame)
    }

    /// For a ranking, or long labels.
    pub fn horizontal(&self) -> String {
        if self.bars.is_empty() {
            return Frame::empty(self.label);
        }
        let least = if self.unit == Unit::Percent {
            100.0
        } else {
            0.0
        };
        let full = self.bars.iter().map(Bar::total).fold(least, f64::max);
        let mut frame = Frame::new(self.label, "rows", ROW * self.bars.len() as f64);
        for (index, bar) in self.bars.iter().enumerate() {
            frame.put(format_args!(
                r#"<svg y="{}">{}<text y="14">{}</text><text class="end" x="100%" y="14">{}</text>"#,
                ROW * index as f64,
                bar.title(),
                Text(&bar.short_label()),
                Text(&bar.note),
            ));
            frame.put(r#"<rect class="track" y="20" width="100%" height="10"/>"#);
            for (series, begin, end) in bar.parts() {
                frame.put(format_args!(
                    r#"<rect class="mark {}" x="{}" y="20" width="{}" height="10"/>"#,
                    self.palette.class(series),
                    Across(begin / full),
                    Across((end - begin) / full),
                ));
            }
            frame.put("</svg>");
        }
        self.finish(frame)
    }

    fn finish(&self, frame: Frame) -> String {
        let names = self.series.iter().enumerate();
        frame.finish(names.map(|(index, &name)| (self.palette.class(index), name)))
    }
}
