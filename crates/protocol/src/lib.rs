//! What a client and the centre say to each other: operations, and the views they return.
//!
//! Each operation is a type that names its reply, so neither side can mix them up. The wire is
//! private to one build of the binary; the types marked as stored are also the store's JSON, and
//! may only gain fields that have defaults.

mod board;
mod cluster;
mod courses;
mod duty;
mod explain;
mod jobs;
mod keys;
mod mail;
mod money;
mod nodes;
mod operation;
mod paging;
mod people;
mod projects;
mod proposals;
mod refusal;
mod reports;
mod slurm;
mod software;
mod storage;
mod submission;
mod surveys;
mod tickets;
pub mod wire;
pub mod words;

pub use board::*;
pub use cluster::*;
pub use courses::*;
pub use duty::*;
pub use explain::*;
pub use jobs::*;
pub use keys::*;
pub use mail::*;
pub use money::*;
pub use nodes::*;
pub use operation::{Operation, Reply, Request};
pub use paging::*;
pub use people::*;
pub use projects::*;
pub use proposals::*;
pub use refusal::{Refusal, RefusalKind};
pub use reports::*;
pub use site::Raw;
pub use slurm::*;
pub use software::*;
pub use storage::*;
pub use submission::*;
pub use surveys::*;
pub use tickets::*;
