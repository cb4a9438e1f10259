//! The site file: one description of a centre's hardware and policy.
