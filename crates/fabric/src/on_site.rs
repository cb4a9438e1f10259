//! A site's own fabric, asked about by the site's own nodes.

use site::{NodeId, ParseError, Site};

use crate::{Fabric, HostId, SwitchId};

#[derive(Debug)]
pub struct SiteFabric {
    pub fabric: Fabric,
    /// By [`NodeId`].
    hosts: Vec<Option<HostId>>,
}

/// Where a node's first port is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place {
    /// The pod of a three-level tree, or a dragonfly's group. Otherwise 0.
    pub group: u32,
    /// [`Fabric::coordinates`] says where it is in a mesh or a torus.
    pub switch: SwitchId,
}

impl Fabric {
    /// The site's nodes on its `topology`, if it has one.
    pub fn planned(site: &Site) -> Option<Fabric> {
        let topology = site.fabric.topology.as_ref()?;
        Some(Fabric::with_hosts(
            topology,
            format!("{} ({topology})", site.name),
            &mut hosts(site),
        ))
    }
}

/// Each node's name, and its number of ports.
pub(crate) fn hosts(site: &Site) -> impl Iterator<Item = (String, u32)> {
    (site.nodes.iter()).map(|node| {
        (
            node.name.to_string(),
            site.node_types[node.node_type].fabric_ports,
        )
    })
}

impl SiteFabric {
    /// `None` if the site file describes none. Only a `file` that cannot be read is an error.
    pub fn of(site: &Site) -> Result<Option<SiteFabric>, ParseError> {
        let cabled = site.fabric.file.as_deref().map(Fabric::read).transpose()?;
        Ok(cabled
            .or_else(|| Fabric::planned(site))
            .map(|fabric| SiteFabric {
                hosts: site
                    .nodes
                    .iter()
                    .map(|node| fabric.host_named(node.name.as_str()))
                    .collect(),
                fabric,
            }))
    }

    /// `None` for a node that is not on the fabric.
    pub fn host(&self, node: NodeId) -> Option<HostId> {
        self.hosts[node.0 as usize]
    }

    pub fn place(&self, node: NodeId) -> Option<Place> {
        let switch = self.fabric.switch_of(self.host(node)?);
        Some(Place {
            group: self.fabric[switch].group.unwrap_or(0),
            switch,
        })
    }
}
