//! Small SVG charts, as strings to put into a page that also has [`CSS`].
//!
//! A chart fills the width that it is given and keeps its height. Across, everything is placed in
//! percent or in a stretched `viewBox`, so text has the same size on a phone as on a wall. There
//! are no ids, scripts or `style` attributes. A chart of several series is followed by its key.

mod bars;
mod calendar;
mod frame;
mod heat;
mod line;
mod scale;
mod time;

pub use bars::{Bar, Bars, Palette};
pub use heat::{Heat, HeatRow};
pub use scale::Unit;
pub use time::{Series, Stroke, TimeChart};

pub const CSS: &str = include_str!("chart.css");
