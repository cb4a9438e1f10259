//! Reports, statements in sums, and burn-downs.
