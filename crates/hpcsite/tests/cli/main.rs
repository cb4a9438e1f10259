//! The binary, used as people use it: real daemons, real jobs and real files.

mod harness;
mod steps;
