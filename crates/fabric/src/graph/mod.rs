//! Switches, hosts and the cables between them.

mod distances;
mod draft;
mod generate;

use std::collections::HashMap;
use std::ops::{Index, Range};
use std::sync::OnceLock;

use site::{Bandwidth, Grid, Layout, ParseError, Topology, hostlist, suggest};

pub(crate) use distances::Distances;
pub(crate) use draft::{Draft, naturally};

/// A position in [`Fabric::switches`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SwitchId(pub u32);

/// A position in [`Fabric::hosts`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct HostId(pub u32);

/// One direction of a cable. Those between switches come first, then those of the endpoints.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct LinkId(pub u32);

impl SwitchId {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

impl LinkId {
    pub fn index(self) -> usize {
        self.0 as usize
    }

    pub fn reversed(self) -> LinkId {
        LinkId(self.0 ^ 1)
    }
}

#[derive(Clone, Debug, Default)]
pub struct Switch {
    pub name: String,
    /// Known only of a fabric that was discovered.
    pub guid: Option<u64>,
    pub lid: Option<u32>,
    pub ports: u32,
    /// The links between it and the nearest leaf. Outside trees, every switch is a leaf.
    pub level: u32,
    /// Its pod, dragonfly group or supernode. A fabric with none is one group, and the top of a
    /// three-level tree is in none.
    pub group: Option<u32>,
    /// Switches can reach each other if this is the same. The largest island is 0.
    pub island: u32,
}

/// A node of the machine, as the fabric sees it.
#[derive(Clone, Debug)]
pub struct Host {
    pub name: String,
    /// False if its adapter does not say, and `name` is then made from a GUID.
    pub is_named: bool,
    /// Positions in [`Fabric::endpoints`]. Never empty.
    pub endpoints: Range<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Port {
    pub switch: SwitchId,
    /// From 1.
    pub number: u32,
}

/// One port of a host, with its cable.
#[derive(Clone, Debug)]
pub struct Endpoint {
    pub host: HostId,
    pub at: Port,
    pub speed: Bandwidth,
    /// The addresses that tables forward it by. Traffic goes to the first.
    pub lids: Range<u32>,
    pub guid: Option<u64>,
    /// Its rank among all endpoints, counted switch by switch.
    pub position: u32,
}

/// Between two switches, or two ports of one.
#[derive(Clone, Copy, Debug)]
pub struct Cable {
    pub ends: [Port; 2],
    pub speed: Bandwidth,
    pub kind: LinkKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum LinkKind {
    Node,
    Switch,
    LeafUp,
    MiddleUp,
    Local,
    Global,
    Rank1,
    Rank2,
    Rank3,
    Ll,
    Lr,
    D,
}

impl LinkKind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Node => "node",
            Self::Switch => "switch",
            Self::LeafUp => "leaf uplink",
            Self::MiddleUp => "core",
            Self::Local => "local",
            Self::Global => "global",
            Self::Rank1 => "rank 1 (backplane)",
            Self::Rank2 => "rank 2 (copper)",
            Self::Rank3 => "rank 3 (optical)",
            Self::Ll => "LL",
            Self::Lr => "LR",
            Self::D => "D",
        }
    }
}

#[derive(Clone, Debug)]
pub enum Origin {
    Spec(Topology),
    Ibnetdiscover,
    /// It says who is cabled to whom, but not by how many links, on which ports or how fast.
    TopologyConf,
}

/// A link out of a switch, to another.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Hop {
    pub to: SwitchId,
    pub link: LinkId,
}

#[derive(Debug)]
pub struct Fabric {
    /// Its spec, its file or its site.
    pub title: String,
    pub origin: Origin,
    pub switches: Vec<Switch>,
    pub hosts: Vec<Host>,
    pub endpoints: Vec<Endpoint>,
    pub cables: Vec<Cable>,
    /// What was odd about its file.
    pub notes: Vec<String>,
    /// Each switch's hops start here in `hops`, ordered by where they lead.
    first_hop: Vec<u32>,
    hops: Vec<Hop>,
    /// Of each link, in bytes a second.
    capacities: Vec<f64>,
    names: OnceLock<HashMap<String, HostId>>,
    distances: OnceLock<Distances>,
}

impl Index<SwitchId> for Fabric {
    type Output = Switch;

    fn index(&self, id: SwitchId) -> &Switch {
        &self.switches[id.index()]
    }
}

impl Index<HostId> for Fabric {
    type Output = Host;

    fn index(&self, id: HostId) -> &Host {
        &self.hosts[id.0 as usize]
    }
}

impl Fabric {
    pub fn layout(&self) -> Option<&Layout> {
        match &self.origin {
            Origin::Spec(topology) => Some(&topology.layout),
            _ => None,
        }
    }

    pub fn grid(&self) -> Option<&Grid> {
        match self.layout() {
            Some(Layout::Grid(grid)) => Some(grid),
            _ => None,
        }
    }

    /// Where a switch of a mesh or a torus is along each side. Empty in other fabrics.
    pub fn coordinates(&self, switch: SwitchId) -> Vec<u32> {
        self.grid()
            .map_or_else(Vec::new, |grid| coordinates(&grid.sides, switch.0))
    }

    pub fn switch_ids(&self) -> impl Iterator<Item = SwitchId> + use<> {
        (0..self.switches.len() as u32).map(SwitchId)
    }

    pub fn host_ids(&self) -> impl Iterator<Item = HostId> + use<> {
        (0..self.hosts.len() as u32).map(HostId)
    }

    /// The switch of a host's first port.
    pub fn switch_of(&self, host: HostId) -> SwitchId {
        self.endpoints[self[host].endpoints.start].at.switch
    }

    /// The switches that have endpoints, ascending.
    pub fn edge_switches(&self) -> Vec<SwitchId> {
        let mut switches: Vec<_> = self.endpoints.iter().map(|end| end.at.switch).collect();
        switches.sort_unstable();
        switches.dedup();
        switches
    }

    pub fn groups(&self) -> u32 {
        let groups = self.switches.iter().filter_map(|switch| switch.group);
        groups.max().map_or(1, |last| last + 1)
    }

    pub fn host_named(&self, name: &str) -> Option<HostId> {
        let all = || {
            self.host_ids()
                .map(|id| (self[id].name.clone(), id))
                .collect()
        };
        let names = self.names.get_or_init(all);
        // One side may have the domain, and the other not.
        let found = names
            .get(name)
            .or_else(|| names.get(name.split('.').next()?));
        found.copied()
    }

    pub fn find_host(&self, name: &str) -> Result<HostId, ParseError> {
        self.host_named(name).ok_or_else(|| {
            let names = || self.hosts.iter().map(|host| host.name.as_str());
            let folded = hostlist::fold(names());
            let remedy = match suggest::nearest(name, names()).filter(|_| folded.len() > 200) {
                Some(meant) => format!("did you mean \"{meant}\"?"),
                None => format!("its nodes are {}", site::text::quoted(&folded)),
            };
            ParseError::about(name, "is not a node of this fabric", remedy)
        })
    }

    /// The hosts of a host list, in its order. None may come twice.
    pub fn find_hosts(&self, list: &str) -> Result<Vec<HostId>, ParseError> {
        let mut seen = rustc_hash::FxHashSet::default();
        let once = |name: &String| match self.find_host(name)? {
            host if seen.insert(host) => Ok(host),
            _ => Err(ParseError::about(
                name,
                "is in the list twice",
                "name each node once",
            )),
        };
        hostlist::expand(list)?.iter().map(once).collect()
    }

    pub(crate) fn hops(&self, from: SwitchId) -> &[Hop] {
        &self.hops[self.first_hop[from.index()] as usize..self.first_hop[from.index() + 1] as usize]
    }

    /// The parallel links from one switch to another.
    pub(crate) fn between(&self, from: SwitchId, to: SwitchId) -> &[Hop] {
        let hops = self.hops(from);
        let hops = &hops[hops.partition_point(|hop| hop.to < to)..];
        &hops[..hops.iter().take_while(|hop| hop.to == to).count()]
    }

    /// From every switch to those that have endpoints. Too large to have for a grid or a dragonfly.
    pub(crate) fn distances(&self) -> &Distances {
        self.distances
            .get_or_init(|| Distances::to(self, &self.edge_switches()))
    }

    /// Of every link, in bytes a second.
    pub fn capacities(&self) -> &[f64] {
        &self.capacities
    }

    /// How many links join switches. They have the lowest ids.
    pub fn trunks(&self) -> usize {
        2 * self.cables.len()
    }

    /// From an endpoint into its switch.
    pub(crate) fn uplink(&self, endpoint: usize) -> LinkId {
        LinkId((self.trunks() + 2 * endpoint) as u32)
    }

    /// The ports that a link between switches leaves by and arrives at.
    pub fn ports_of(&self, trunk: LinkId) -> [Port; 2] {
        let [a, b] = self.cables[trunk.index() / 2].ends;
        if trunk.0.is_multiple_of(2) {
            [a, b]
        } else {
            [b, a]
        }
    }

    /// Such as `leaf3[19]`.
    pub fn port_name(&self, port: Port) -> String {
        format!("{}[{}]", self[port.switch].name, port.number)
    }

    /// The host's name, and which of its ports if it has several.
    pub fn endpoint_name(&self, endpoint: usize) -> String {
        let host = &self[self.endpoints[endpoint].host];
        match host.endpoints.len() {
            1 => host.name.clone(),
            _ => format!("{}[{}]", host.name, endpoint - host.endpoints.start + 1),
        }
    }

    /// What a link leads from, and to.
    pub fn link_names(&self, link: LinkId) -> [String; 2] {
        let Some(beyond) = link.index().checked_sub(self.trunks()) else {
            return self.ports_of(link).map(|port| self.port_name(port));
        };
        let mut names = [
            self.endpoint_name(beyond / 2),
            self.port_name(self.endpoints[beyond / 2].at),
        ];
        names.rotate_left(beyond % 2);
        names
    }

    /// Refuses two switches that have no path between them, and names the one that is cut off.
    pub(crate) fn check_joined(&self, a: SwitchId, b: SwitchId) -> Result<(), ParseError> {
        if self[a].island == self[b].island {
            return Ok(());
        }
        let (near, far) = if self[a].island < self[b].island {
            (a, b)
        } else {
            (b, a)
        };
        Err(ParseError::new(
            format!(
                "switch {} is cut off from {}",
                self[far].name, self[near].name
            ),
            "cable it to the rest, or leave out its nodes",
        ))
    }
}

/// The digits of `index` in the bases `sides`, with the last changing fastest.
pub(crate) fn coordinates(sides: &[u32], mut index: u32) -> Vec<u32> {
    let mut digits = vec![0; sides.len()];
    for (digit, side) in digits.iter_mut().zip(sides).rev() {
        (*digit, index) = (index % side, index / side);
    }
    digits
}

/// What one step along each of `sides` adds to an index.
pub(crate) fn strides(sides: &[u32]) -> Vec<u32> {
    (1..=sides.len())
        .map(|after| sides[after..].iter().product())
        .collect()
}
