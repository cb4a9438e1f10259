//! Sums for reports.
