//! A machine on paper. It knows no real clock, process or store.

pub mod plan;
