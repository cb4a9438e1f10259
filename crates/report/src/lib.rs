//! Reports, statements and burn-downs as people read them: HTML, CSV and charts.

mod burn;
mod calendar;
mod figure;
mod page;
mod review;
pub mod statement;
mod table;

pub use burn::{burn_down, outlook};
pub use calendar::calendar;
pub use figure::{amount, count, duration, hours, whole};
pub use page::period_name;
pub use review::support::{survey_in_words, survey_table};
pub use review::{body, csv, html};
pub use table::{Row, Table};

/// For [`body`] and [`statement::body`], which also need [`chart::CSS`]. All of it is under `.report`.
pub const CSS: &str = include_str!("../templates/report.css");

/// For a whole page around such a body.
pub const PAGE_CSS: &str = include_str!("../templates/document.css");
