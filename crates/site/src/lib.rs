//! The site file: one description of a centre's hardware and policy.
//!
//! The units and names that the file is written in live here too, since every other crate
//! speaks in them.

mod bytes;
mod care;
mod decimal;
mod demo;
mod desk;
mod diagnostic;
pub mod duty;
mod examples;
mod fabric;
mod file;
mod host;
pub mod hostlist;
mod in_json;
mod keys;
pub mod limits;
mod load;
mod mail;
mod model;
mod names;
mod net;
mod portal;
pub mod provision;
mod rate;
mod raw;
mod room;
mod schema;
mod seconds;
pub mod sheet;
mod slurm;
mod software;
mod storage;
mod su;
pub mod suggest;
pub mod text;
mod time;
mod twin;

pub use bytes::Bytes;
pub use care::{CHECKS, Fittings, Health, Kernels, Monitoring};
pub use desk::{Desk, FixRule, Targets};
pub use diagnostic::{Diagnostic, Diagnostics, Severity};
pub use examples::{EXAMPLES, example};
pub use fabric::{
    Bandwidth, Dragonfly, FabricSettings, FatTree, Grid, Layout, Percs, Placement, Topology,
    Wiring, Xc40,
};
pub use file::replace_file;
pub use host::{HostFacts, describe_host};
pub use load::{LoadError, Loaded};
pub use mail::{Address, Mail, MailServer, Security};
pub use model::*;
pub use names::{ClusterName, NodeName, PartitionName, ProjectName, ReservationName, UserName};
pub use net::connect;
pub use portal::{Ldap, Oidc, Portal, PublicUrl, Template, Tls};
pub use rate::{Combine, Period, Rate, Term, Unit};
pub use raw::Raw;
pub use room::{Physical, Power, Room};
pub use schema::schema;
pub use seconds::Seconds;
pub use slurm::{
    Database, Folders, Manage, OtherCluster, Ports, SlurmFile, SlurmSettings, SlurmVersion,
    Verbatim,
};
pub use software::{
    CommandName, Container, Declared, ImageDigest, ModuleName, Origin, Software, Target, Toolchain,
    software_path,
};
pub use storage::{
    Area, AreaKind, FileSystem, PurgeRule, Storage, StorageSystem, Tier, is_system_folder,
};
pub use su::Su;
pub use time::Time;
pub use twin::{Failures, Maintenance, Scenario};

/// Text that is not the value it should be. The message gives the cause and the remedy.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{cause}; {remedy}")]
pub struct ParseError {
    pub cause: String,
    pub remedy: String,
}

impl ParseError {
    pub fn new(cause: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self {
            cause: cause.into(),
            remedy: remedy.into(),
        }
    }

    /// An error whose cause is the quoted input followed by what is wrong with it.
    pub fn about(input: &str, fault: impl std::fmt::Display, remedy: impl Into<String>) -> Self {
        Self::new(format!("{} {fault}", text::quoted(input)), remedy)
    }
}
