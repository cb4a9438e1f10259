//! What all charts have: the outer element, axes, a key, and escaped text.

use std::fmt::{self, Display, Write};

use crate::Unit;
use crate::scale::Scale;

/// In pixels: the room above a plot, and its height.
pub const TOP: f64 = 10.0;
pub const PLOT: f64 = 170.0;
const AXIS: f64 = 24.0;

/// Someone's text, fit for an element or a quoted attribute.
pub struct Text<'a>(pub &'a str);

impl Display for Text<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        site::text::printable(self.0)
            .chars()
            .try_for_each(|c| match c {
                '&' => f.write_str("&amp;"),
                '<' => f.write_str("&lt;"),
                '>' => f.write_str("&gt;"),
                '"' => f.write_str("&quot;"),
                c => f.write_char(c),
            })
    }
}

/// A fraction of the chart's width.
pub struct Across(pub f64);

impl Display for Across {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}%", (self.0 * 1e4).round() / 100.0)
    }
}

pub struct Frame(String);

impl Frame {
    pub fn new(label: &str, class: &str, height: f64) -> Frame {
        let label = Text(label);
        Frame(format!(
            r#"<svg class="chart {class}" height="{height}" role="img" aria-label="{label}">"#
        ))
    }

    /// A plot with a line and a label for each step of `scale`.
    pub fn with_axis(label: &str, scale: Scale, unit: Unit) -> Frame {
        let mut frame = Frame::new(label, "axes", TOP + PLOT + AXIS);
        frame.put(r#"<g class="ys">"#);
        for value in scale.steps() {
            let y = (TOP + scale.depth(value)).round();
            let class = if value == 0.0 { r#" class="zero""# } else { "" };
            frame.put(format_args!(
                r#"<line{class} x2="100%" y1="{y}" y2="{y}"/><text x="-8" y="{}">{}</text>"#,
                y + 4.0,
                unit.show(value)
            ));
        }
        frame.put("</g>");
        frame
    }

    pub fn empty(label: &str) -> String {
        let mut frame = Frame::new(&format!("{label}: nothing to show"), "rows", 64.0);
        frame.put(r#"<rect class="track" width="100%" height="64" rx="6"/>"#);
        frame.put(r#"<text class="xs" x="50%" y="36">Nothing to show yet</text>"#);
        frame.finish([])
    }

    pub fn put(&mut self, markup: impl Display) {
        write!(self.0, "{markup}").expect("a string takes any text");
    }

    /// Labels under the plot. If there are many, a narrow screen shows every second one.
    pub fn label_across(&mut self, labels: &[(Across, String)]) {
        self.label_below(TOP + PLOT, labels);
    }

    /// The same for a plot that ends at `bottom`.
    pub fn label_below(&mut self, bottom: f64, labels: &[(Across, String)]) {
        self.put(r#"<g class="xs">"#);
        for (index, (x, text)) in labels.iter().enumerate() {
            let is_minor = labels.len() > 6 && index % 2 == 1;
            let class = if is_minor { r#" class="minor""# } else { "" };
            let (y, text) = (bottom + 18.0, Text(text));
            self.put(format_args!(
                r#"<text{class} x="{x}" y="{y}">{text}</text>"#
            ));
        }
        self.put("</g>");
    }

    /// `key` has the class and the name of each series. It is HTML, so that it wraps.
    pub fn finish<'a>(mut self, key: impl IntoIterator<Item = (String, &'a str)>) -> String {
        self.put("</svg>");
        let key: Vec<_> = key.into_iter().collect();
        if key.len() > 1 {
            self.put(r#"<p class="chart-key">"#);
            for (class, name) in key {
                self.put(format_args!(
                    r#"<span class="{class}">{}</span>"#,
                    Text(name)
                ));
            }
            self.put("</p>");
        }
        self.0
    }
}
