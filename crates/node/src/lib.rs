//! The node side: where a task should run, whether a node is well, what it and its jobs are doing,
//! and where a job is stuck.
//!
//! All that is read from the kernel hangs under a [`Root`], which tests replace. What the centre
//! needs of this crate is [`monitor`], [`report`], [`health::ruling`] and [`bench::judge`].

pub mod affinity;
pub mod agent;
pub mod bench;
mod exposition;
pub mod gpu;
pub mod health;
mod ids;
pub mod link;
pub mod monitor;
pub mod processes;
mod program;
pub mod report;
mod root;
pub mod stacks;
mod sys;
pub mod topology;

pub use ids::Ids;
pub use root::Root;
pub use site::replace_file;
