//! The graph of each regular topology.

use site::{Bandwidth, Dragonfly, FatTree, Grid, Layout, Percs, Topology, Xc40};

use super::{Draft, Fabric, LinkKind, Origin, Port, Switch, SwitchId, coordinates, strides};

/// An Aries link is three lanes, of 14 Gb/s in copper and 12.5 Gb/s in glass. A copper cable has
/// three links, and an optical one four.
const RANK_1: Bandwidth = Bandwidth(5_250_000_000);
const RANK_2: Bandwidth = Bandwidth(3 * RANK_1.0);
const RANK_3: Bandwidth = Bandwidth(4 * 4_687_500_000);
const ARIES_NODE: Bandwidth = Bandwidth(10_000_000_000);

const LL: Bandwidth = Bandwidth(24_000_000_000);
const LR: Bandwidth = Bandwidth(5_000_000_000);
const D: Bandwidth = Bandwidth(10_000_000_000);
const HUB_NODE: Bandwidth = Bandwidth(192_000_000_000);

/// Switches and cables, and the ports that are left for nodes.
#[derive(Default)]
struct Frame {
    draft: Draft,
    free: Vec<Port>,
}

impl Fabric {
    /// With a node on every port, named from `n0`.
    pub fn of_spec(topology: &Topology) -> Fabric {
        let mut hosts = (0..topology.ports()).map(|number| (format!("n{number}"), 1));
        Fabric::with_hosts(topology, topology.to_string(), &mut hosts)
    }

    /// Each host has a name and a number of ports, and takes the next that are free.
    pub fn with_hosts(
        topology: &Topology,
        title: String,
        hosts: &mut dyn Iterator<Item = (String, u32)>,
    ) -> Fabric {
        let mut frame = Frame::default();
        let mut speed = topology.speed;
        match &topology.layout {
            Layout::Grid(grid) => frame.grid(grid, speed),
            Layout::FatTree(tree) => frame.fat_tree(tree, speed),
            Layout::Dragonfly(dragonfly) => frame.dragonfly(dragonfly, speed),
            Layout::Xc40(xc40) => {
                frame.xc40(xc40);
                speed = ARIES_NODE;
            }
            Layout::Percs(percs) => {
                frame.percs(percs);
                speed = HUB_NODE;
            }
        }
        let Frame { mut draft, free } = frame;
        let mut free = &free[..];
        for (name, ports) in hosts.filter(|&(_, ports)| ports > 0) {
            let Some(taken) = free.split_off(..ports as usize) else {
                break;
            };
            draft.add_host(name, true);
            for &port in taken {
                draft.attach(port, speed);
            }
        }
        draft.finish(title, Origin::Spec(topology.clone()))
    }
}

/// Every two of `0..count`.
fn pairs(count: u32) -> impl Iterator<Item = (u32, u32)> {
    (0..count).flat_map(move |a| (a + 1..count).map(move |b| (a, b)))
}

impl Frame {
    fn switch(&mut self, name: String, level: u32, group: Option<u32>, nodes: u32) {
        let switch = self.draft.add_switch(Switch {
            name,
            level,
            group,
            ..Switch::default()
        });
        self.free
            .extend((0..nodes).map(|_| self.draft.next_port(switch)));
    }

    fn connect(&mut self, a: u32, b: u32, speed: Bandwidth, kind: LinkKind) {
        self.draft.connect(SwitchId(a), SwitchId(b), speed, kind);
    }

    fn grid(&mut self, grid: &Grid, speed: Bandwidth) {
        let switches = grid.sides.iter().product();
        for switch in 0..switches {
            let place: Vec<_> = coordinates(&grid.sides, switch)
                .iter()
                .map(u32::to_string)
                .collect();
            self.switch(format!("s{}", place.join("-")), 0, Some(0), grid.nodes);
        }
        for (&side, stride) in grid.sides.iter().zip(strides(&grid.sides)) {
            for switch in 0..switches {
                let along = switch / stride % side;
                if along + 1 < side {
                    self.connect(switch, switch + stride, speed, LinkKind::Switch);
                } else if grid.wraps && side > 1 {
                    self.connect(switch, switch - along * stride, speed, LinkKind::Switch);
                }
            }
        }
    }

    fn fat_tree(&mut self, tree: &FatTree, speed: Bandwidth) {
        let leaves = tree.pods * tree.leaves;
        for leaf in 0..leaves {
            self.switch(
                format!("leaf{leaf}"),
                0,
                Some(leaf / tree.leaves),
                tree.radix - tree.uplinks,
            );
        }
        // With three levels, each pod has a spine for each of a leaf's uplinks.
        let spines = if tree.levels == 3 {
            tree.uplinks
        } else {
            tree.spines
        };
        for spine in 0..tree.pods * spines {
            self.switch(format!("spine{spine}"), 1, Some(spine / spines), 0);
        }
        for leaf in 0..leaves {
            for uplink in 0..tree.uplinks {
                let spine = leaf / tree.leaves * spines + uplink * spines / tree.uplinks;
                self.connect(leaf, leaves + spine, speed, LinkKind::LeafUp);
            }
        }
        if tree.levels == 3 {
            let (first_core, uplinks) = (leaves + tree.pods * spines, tree.radix / 2);
            for core in 0..spines * tree.spines {
                self.switch(format!("core{core}"), 2, None, 0);
            }
            for spine in 0..tree.pods * spines {
                for uplink in 0..uplinks {
                    let core = spine % spines * tree.spines + uplink * tree.spines / uplinks;
                    self.connect(leaves + spine, first_core + core, speed, LinkKind::MiddleUp);
                }
            }
        }
        self.draft
            .switches
            .iter_mut()
            .for_each(|switch| switch.ports = tree.radix);
    }

    /// Joins each two groups. A group's cables are spread evenly over its routers, bundle after
    /// bundle, beginning with that to the next group.
    fn bundles(
        &mut self,
        groups: u32,
        routers: u32,
        cables: u32,
        speed: Bandwidth,
        kind: LinkKind,
    ) {
        let router = |own: u32, other: u32, cable: u32| {
            let nth = (other + groups - own - 1) % groups * cables + cable;
            own * routers + nth * routers / ((groups - 1) * cables)
        };
        for (a, b) in pairs(groups) {
            for cable in 0..cables {
                self.connect(router(a, b, cable), router(b, a, cable), speed, kind);
            }
        }
    }

    fn dragonfly(&mut self, dragonfly: &Dragonfly, speed: Bandwidth) {
        let Dragonfly {
            groups,
            routers,
            nodes,
            cables,
        } = *dragonfly;
        for group in 0..groups {
            for router in 0..routers {
                self.switch(format!("g{group}r{router}"), 0, Some(group), nodes);
            }
            for (a, b) in pairs(routers) {
                self.connect(
                    group * routers + a,
                    group * routers + b,
                    speed,
                    LinkKind::Local,
                );
            }
        }
        self.bundles(groups, routers, cables, speed, LinkKind::Global);
    }

    /// A chassis is a row of blades, and like slots are a column. Two cabinets hold a group.
    fn xc40(&mut self, xc40: &Xc40) {
        let routers = Xc40::CHASSIS * Xc40::BLADES;
        for group in 0..xc40.groups {
            for router in 0..routers {
                let (chassis, slot) = (router / Xc40::BLADES, router % Xc40::BLADES);
                let name = format!("c{}-0c{}s{slot}a0", 2 * group + chassis / 3, chassis % 3);
                self.switch(name, 0, Some(group), Xc40::NODES);
            }
            for (a, b) in pairs(routers) {
                let (speed, kind) = if a / Xc40::BLADES == b / Xc40::BLADES {
                    (RANK_1, LinkKind::Rank1)
                } else if a % Xc40::BLADES == b % Xc40::BLADES {
                    (RANK_2, LinkKind::Rank2)
                } else {
                    continue;
                };
                self.connect(group * routers + a, group * routers + b, speed, kind);
            }
        }
        self.bundles(xc40.groups, routers, xc40.cables, RANK_3, LinkKind::Rank3);
    }

    fn percs(&mut self, percs: &Percs) {
        for supernode in 0..percs.supernodes {
            for hub in 0..Percs::HUBS {
                self.switch(format!("s{supernode}h{hub}"), 0, Some(supernode), 1);
            }
            for (a, b) in pairs(Percs::HUBS) {
                let (speed, kind) = match a / Percs::DRAWER == b / Percs::DRAWER {
                    true => (LL, LinkKind::Ll),
                    false => (LR, LinkKind::Lr),
                };
                self.connect(
                    supernode * Percs::HUBS + a,
                    supernode * Percs::HUBS + b,
                    speed,
                    kind,
                );
            }
        }
        self.bundles(percs.supernodes, Percs::HUBS, percs.cables, D, LinkKind::D);
    }
}
