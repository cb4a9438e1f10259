//! The fast network: how it is cabled, and how jobs are placed on it.

mod bandwidth;
mod spec;
mod topology;
mod wiring;

use std::path::PathBuf;

pub use bandwidth::Bandwidth;
pub use topology::{Dragonfly, FatTree, Grid, Layout, Percs, Topology, Xc40};
pub use wiring::Wiring;

/// `[fabric]`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct FabricSettings {
    /// As it is meant to be. The site's nodes take its ports in the order of the file, and there
    /// are enough of them.
    pub topology: Option<Topology>,
    /// As it is: the output of `ibnetdiscover`, or a topology.conf. It counts before `topology`.
    pub file: Option<PathBuf>,
    /// `Any` if there is neither.
    pub placement: Placement,
}

/// Which nodes a job of several gets.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Placement {
    /// The first that are free.
    #[default]
    Any,
    /// On a fat tree, nodes that have no link in common with another job's.
    Isolated,
    /// On as few switches and groups as can be.
    Compact,
    /// Over as many as can be.
    Spread,
}

impl Placement {
    pub const ALL: [Self; 4] = [Self::Any, Self::Isolated, Self::Compact, Self::Spread];

    /// As the site file has it.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Any => "any",
            Self::Isolated => "isolated",
            Self::Compact => "compact",
            Self::Spread => "spread",
        }
    }
}
