//! A machine on paper, and its policy in rehearsal. It knows no real clock, process or store.
//!
//! [`replay`] drives the scheduler and the ledger that a centre uses, in virtual time.

pub mod compare;
pub mod generate;
mod page;
pub mod placement;
pub mod plan;
pub mod replay;
pub mod size;
pub mod summary;
pub mod workload;

pub use page::html;

/// To six decimals, so that sums of decimals read as they should.
fn tidy(value: f64) -> f64 {
    (value * 1e6).round() / 1e6
}

/// From an exponential distribution.
fn exponential(random: &mut fastrand::Rng, mean: f64) -> f64 {
    -mean * (1.0 - random.f64()).ln()
}
