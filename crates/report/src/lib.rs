//! Reports, statements and burn-downs as people read them: HTML, CSV and charts.

mod burn;
mod figure;

pub use burn::{burn_down, outlook};
pub use figure::amount;
