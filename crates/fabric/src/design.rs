//! The smallest fabric of a kind that takes so many nodes, and its cables.

use serde::Serialize;
use site::{ParseError, Percs, Site, Topology, Xc40, limits};

use crate::{Fabric, LinkKind, on_site};

pub const KINDS: [&str; 6] = ["fat-tree", "dragonfly", "torus", "mesh", "xc40", "percs"];

/// What is asked for.
pub struct Brief<'a> {
    /// One of [`KINDS`].
    pub kind: &'a str,
    /// The ports of one switch.
    pub radix: u32,
    /// A fat tree's nodes for each uplink of a leaf, at most.
    pub taper: u32,
    pub speed: Option<&'a str>,
}

/// One row of the list to cable from.
#[derive(Debug, Serialize)]
pub struct Run<'a> {
    pub from: &'a str,
    pub from_port: u32,
    pub to: &'a str,
    pub to_port: u32,
    pub kind: &'static str,
    pub gb_per_s: f64,
}

impl Brief<'_> {
    pub fn for_nodes(&self, nodes: u32) -> Result<Fabric, ParseError> {
        let topology = self.topology(nodes)?;
        Ok(Fabric::with_hosts(
            &topology,
            topology.to_string(),
            &mut (0..nodes).map(|number| (format!("n{number}"), 1)),
        ))
    }

    pub fn for_site(&self, site: &Site) -> Result<Fabric, ParseError> {
        let topology = self.topology(on_site::hosts(site).map(|(_, ports)| ports).sum())?;
        Ok(Fabric::with_hosts(
            &topology,
            topology.to_string(),
            &mut on_site::hosts(site),
        ))
    }

    fn topology(&self, ports: u32) -> Result<Topology, ParseError> {
        if !(1..=limits::HOSTLIST_NAMES).contains(&(ports as usize)) {
            let remedy = format!("give --nodes from 1 to {}", limits::HOSTLIST_NAMES);
            return Err(ParseError::new(
                format!("a fabric cannot have {ports} nodes"),
                remedy,
            ));
        }
        if !(4..=254).contains(&self.radix) || !(1..self.radix).contains(&self.taper) {
            let cause = format!(
                "no switch has {} ports split {} to 1",
                self.radix, self.taper
            );
            return Err(ParseError::new(
                cause,
                "give --radix from 4 to 254, and --taper from 1 to less than that",
            ));
        }
        let mut spec = match self.kind {
            "fat-tree" => self.fat_tree(ports)?,
            "dragonfly" => self.dragonfly(ports)?,
            "xc40" => format!(
                "xc40:groups={}",
                ports.div_ceil(Xc40::CHASSIS * Xc40::BLADES * Xc40::NODES)
            ),
            "percs" => format!("percs:supernodes={}", ports.div_ceil(Percs::HUBS)),
            _ => self.grid(ports)?,
        };
        if let Some(speed) = self.speed {
            spec += &format!(",speed={}", speed.replace(',', "."));
        }
        spec.parse()
    }

    fn too_many(&self, ports: u32, most: u32, remedy: &str) -> ParseError {
        ParseError::new(
            format!(
                "a {} of switches with {} ports takes at most {most} nodes, not {ports}",
                self.kind, self.radix
            ),
            remedy,
        )
    }

    fn fat_tree(&self, ports: u32) -> Result<String, ParseError> {
        let (radix, uplinks) = (self.radix, self.radix.div_ceil(self.taper + 1));
        let leaves = ports.div_ceil(radix - uplinks);
        let split = if 2 * uplinks == radix {
            String::new()
        } else {
            format!(",uplinks={uplinks}")
        };
        let pods = leaves.div_ceil(radix / 2);
        if ports <= radix {
            Ok(format!("fat-tree:radix={radix},levels=1"))
        } else if leaves <= radix {
            Ok(format!(
                "fat-tree:radix={radix},levels=2,leaves={leaves}{split}"
            ))
        } else if radix % 2 == 1 {
            // A middle switch has as many links up as down, so one port stays empty.
            Brief {
                radix: radix - 1,
                ..*self
            }
            .fat_tree(ports)
        } else if pods <= radix {
            Ok(format!(
                "fat-tree:radix={radix},levels=3,pods={pods}{split}"
            ))
        } else {
            Err(self.too_many(
                ports,
                radix * (radix / 2) * (radix - uplinks),
                "raise --radix or --taper",
            ))
        }
    }

    /// Balanced: a router has a quarter of its ports for nodes, a quarter for other groups, and
    /// the rest for its own.
    fn dragonfly(&self, ports: u32) -> Result<String, ParseError> {
        let nodes = ((self.radix + 1) / 4).max(1);
        let routers = (2 * nodes).min(ports.div_ceil(nodes));
        let (groups, global) = (ports.div_ceil(routers * nodes), routers * nodes);
        if groups > global + 1 {
            return Err(self.too_many(ports, (global + 1) * global, "raise --radix"));
        }
        let cables = if groups > 1 {
            format!(",cables={}", global / (groups - 1))
        } else {
            String::new()
        };
        Ok(format!(
            "dragonfly:groups={groups},routers={routers},nodes={nodes}{cables}"
        ))
    }

    /// Of three sides that are nearly equal, with a node on each switch.
    fn grid(&self, ports: u32) -> Result<String, ParseError> {
        if self.radix < 7 {
            return Err(ParseError::new(
                format!("a {} of three sides needs switches with 7 ports", self.kind),
                "raise --radix",
            ));
        }
        let mut sides = [1; 3];
        for side in (0..3).cycle() {
            if sides.iter().product::<u32>() >= ports {
                break;
            }
            sides[side] += 1;
        }
        Ok(format!(
            "{}:{}x{}x{}",
            self.kind, sides[0], sides[1], sides[2]
        ))
    }
}

impl Fabric {
    /// Every cable: the nodes' first.
    pub fn runs(&self) -> Vec<Run<'_>> {
        let of_nodes = self.endpoints.iter().enumerate().map(|(index, end)| Run {
            from: &self[end.host].name,
            from_port: (index - self[end.host].endpoints.start) as u32 + 1,
            to: &self[end.at.switch].name,
            to_port: end.at.number,
            kind: LinkKind::Node.name(),
            gb_per_s: end.speed.0 as f64 / 1e9,
        });
        let of_switches = self.cables.iter().map(|cable| Run {
            from: &self[cable.ends[0].switch].name,
            from_port: cable.ends[0].number,
            to: &self[cable.ends[1].switch].name,
            to_port: cable.ends[1].number,
            kind: cable.kind.name(),
            gb_per_s: cable.speed.0 as f64 / 1e9,
        });
        of_nodes.chain(of_switches).collect()
    }

    /// Its ports for nodes that have none, if it is from a spec.
    pub fn spare_ports(&self) -> Option<u64> {
        match &self.origin {
            crate::Origin::Spec(topology) => Some(topology.ports() - self.endpoints.len() as u64),
            _ => None,
        }
    }
}
