//! A regular fabric in a few words, such as `fat-tree:radix=36,levels=2`.

use std::fmt;

use super::Bandwidth;

/// A spec that can be built.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Topology {
    pub(super) spec: String,
    pub layout: Layout,
    /// Of every link. The XC40 and PERCS have speeds of their own.
    pub speed: Bandwidth,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Layout {
    Grid(Grid),
    FatTree(FatTree),
    Dragonfly(Dragonfly),
    Xc40(Xc40),
    Percs(Percs),
}

/// A mesh, or a torus if it wraps. Switches are numbered with the last side changing fastest.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Grid {
    pub sides: Vec<u32>,
    pub wraps: bool,
    /// On each switch.
    pub nodes: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FatTree {
    pub radix: u32,
    pub levels: u32,
    /// Of each leaf. Its other ports are for nodes.
    pub uplinks: u32,
    /// 1 unless there are three levels.
    pub pods: u32,
    /// In each pod.
    pub leaves: u32,
    /// The top switches that one switch below them is cabled to, by equally many links.
    pub spines: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Dragonfly {
    pub groups: u32,
    /// In each group.
    pub routers: u32,
    /// On each router.
    pub nodes: u32,
    /// Between each two groups.
    pub cables: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Xc40 {
    pub groups: u32,
    /// In the bundle between each two groups.
    pub cables: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Percs {
    pub supernodes: u32,
    /// D links between each two supernodes.
    pub cables: u32,
}

impl Xc40 {
    pub const CHASSIS: u32 = 6;
    pub const BLADES: u32 = 16;
    pub const NODES: u32 = 4;
    /// Of each group.
    pub const OPTICAL_PORTS: u32 = 240;
}

impl Percs {
    pub const HUBS: u32 = 32;
    pub const DRAWER: u32 = 8;
    /// Of each supernode.
    pub const D_PORTS: u32 = 512;
}

impl Topology {
    /// The ports that it has for nodes.
    pub fn ports(&self) -> u64 {
        self.layout.size().0
    }
}

impl Layout {
    /// Its ports for nodes, and at least as many as its links between switches.
    pub(super) fn size(&self) -> (u64, u64) {
        let product = |factors: &[u32]| {
            let factors = factors.iter().map(|&factor| u64::from(factor));
            factors.fold(1, u64::saturating_mul)
        };
        let groups = |groups: u32, routers: u32, nodes: u32, neighbours: u32, cables: u32| {
            let local = product(&[groups, routers, neighbours]) / 2;
            let global = product(&[groups, groups - 1, cables]) / 2;
            (product(&[groups, routers, nodes]), local + global)
        };
        match *self {
            Self::Grid(ref grid) => {
                let switches = product(&grid.sides);
                let times = |factor: u64| switches.saturating_mul(factor);
                (times(grid.nodes.into()), times(grid.sides.len() as u64))
            }
            Self::FatTree(tree) => (
                product(&[tree.pods, tree.leaves, tree.radix - tree.uplinks]),
                product(&[tree.pods, tree.leaves, tree.uplinks, tree.levels - 1]),
            ),
            Self::Dragonfly(fly) => groups(
                fly.groups,
                fly.routers,
                fly.nodes,
                fly.routers - 1,
                fly.cables,
            ),
            Self::Xc40(cray) => groups(
                cray.groups,
                Xc40::CHASSIS * Xc40::BLADES,
                Xc40::NODES,
                Xc40::CHASSIS + Xc40::BLADES - 2,
                cray.cables,
            ),
            Self::Percs(ibm) => groups(ibm.supernodes, Percs::HUBS, 1, Percs::HUBS - 1, ibm.cables),
        }
    }
}

impl fmt::Display for Topology {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.spec)
    }
}
