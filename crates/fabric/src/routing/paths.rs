//! Paths from switch to switch, in each family of fabrics.

use fastrand::Rng;
use site::{Grid, Layout, Xc40};

use crate::graph::{Distances, Hop, strides};
use crate::{Endpoint, Fabric, LinkId, SwitchId};

pub struct Paths<'a> {
    fabric: &'a Fabric,
    family: Family<'a>,
    /// The switches that a detour may pass, ordered by group.
    stops: Vec<SwitchId>,
}

enum Family<'a> {
    Grid {
        grid: &'a Grid,
        strides: Vec<u32>,
    },
    /// The links between groups, ordered by the two that they join.
    Dragonfly {
        global: Vec<([Option<u32>; 2], LinkId)>,
    },
    /// Trees, and whatever was read from a file.
    Any {
        distances: &'a Distances,
        /// For each level, the product of the numbers of uplinks of those below.
        divisors: Vec<u32>,
    },
}

fn pick<T: Copy>(choices: &[T], dice: &mut Rng) -> T {
    choices[dice.usize(..choices.len())]
}

impl<'a> Paths<'a> {
    pub fn new(fabric: &'a Fabric) -> Self {
        let family = match fabric.layout() {
            Some(Layout::Grid(grid)) => Family::Grid {
                grid,
                strides: strides(&grid.sides),
            },
            Some(Layout::FatTree(_)) | None => Family::Any {
                distances: fabric.distances(),
                divisors: divisors(fabric),
            },
            Some(_) => {
                let links = (0..fabric.trunks() as u32).map(LinkId);
                let groups = links.map(|link| {
                    (
                        fabric.ports_of(link).map(|port| fabric[port.switch].group),
                        link,
                    )
                });
                let mut global: Vec<_> = groups.filter(|([from, to], _)| from != to).collect();
                global.sort_unstable();
                Family::Dragonfly { global }
            }
        };
        let stops = match family {
            Family::Any { .. } => fabric.edge_switches(),
            _ => fabric.switch_ids().collect(),
        };
        Paths {
            fabric,
            family,
            stops,
        }
    }

    /// By dimension order or D-mod-k. Each step depends only on its switch and the destination.
    pub fn fixed(&self, from: SwitchId, to: &Endpoint, links: &mut Vec<LinkId>) {
        match &self.family {
            Family::Grid { grid, .. } => {
                (0..grid.sides.len()).fold(from, |at, side| {
                    self.along(side, at, to.at.switch, to.position, links)
                });
            }
            Family::Dragonfly { .. } => self.minimal(
                from,
                to.at.switch,
                &mut Rng::with_seed(to.position.into()),
                links,
            ),
            Family::Any {
                distances,
                divisors,
            } => {
                self.descend(distances, from, to.at.switch, links, |at, next, choices| {
                    // Down as up, so that all traffic to one node comes down by one path.
                    let level = self.fabric[at].level.min(self.fabric[next].level);
                    (to.position / divisors[level as usize]) as usize % choices
                });
            }
        }
    }

    pub fn minimal(&self, from: SwitchId, to: SwitchId, dice: &mut Rng, links: &mut Vec<LinkId>) {
        match &self.family {
            Family::Grid { grid, .. } => {
                let mut sides = [0, 1, 2, 3, 4, 5, 6, 7];
                let sides = &mut sides[..grid.sides.len()];
                dice.shuffle(sides);
                sides.iter().fold(from, |at, &side| {
                    self.along(side, at, to, dice.u32(..), links)
                });
            }
            Family::Dragonfly { global } => {
                let groups = [self.fabric[from].group, self.fabric[to].group];
                if groups[0] == groups[1] {
                    return self.within_group(from, to, dice, links);
                }
                let bundle = &global[global.partition_point(|link| link.0 < groups)..];
                let (_, link) = pick(
                    &bundle[..bundle.partition_point(|link| link.0 == groups)],
                    dice,
                );
                let [out, back_in] = self.fabric.ports_of(link);
                self.within_group(from, out.switch, dice, links);
                links.push(link);
                self.within_group(back_in.switch, to, dice, links);
            }
            Family::Any { distances, .. } => {
                self.descend(distances, from, to, links, |_, _, choices| {
                    dice.usize(..choices)
                })
            }
        }
    }

    /// By way of a random switch. What is for a dragonfly's own group stays in it.
    pub fn detour(&self, from: SwitchId, to: SwitchId, dice: &mut Rng, links: &mut Vec<LinkId>) {
        let group = |switch: &SwitchId| self.fabric[*switch].group;
        let mut stops = &self.stops[..];
        if matches!(self.family, Family::Dragonfly { .. }) && group(&from) == group(&to) {
            stops = &stops[stops.partition_point(|stop| group(stop) < group(&from))..];
            stops = &stops[..stops.partition_point(|stop| group(stop) == group(&from))];
        }
        let stop = pick(stops, dice);
        let stop = if from != to && self.fabric[stop].island == self.fabric[from].island {
            stop
        } else {
            to
        };
        self.minimal(from, stop, dice, links);
        self.minimal(stop, to, dice, links);
    }

    /// Moves along one side of a grid until level with `to`. `toss` settles ties.
    fn along(
        &self,
        side: usize,
        mut at: SwitchId,
        to: SwitchId,
        toss: u32,
        links: &mut Vec<LinkId>,
    ) -> SwitchId {
        let Family::Grid { grid, strides } = &self.family else {
            return at;
        };
        let (length, stride) = (grid.sides[side], strides[side]);
        let (mut here, there) = (at.0 / stride % length, to.0 / stride % length);
        let ahead = (there + length - here) % length;
        let forwards = match grid.wraps {
            false => there > here,
            true if 2 * ahead == length => (toss / grid.nodes / stride).is_multiple_of(2),
            true => 2 * ahead < length,
        };
        while here != there {
            let next = (here + if forwards { 1 } else { length - 1 }) % length;
            let neighbour = SwitchId(at.0 - here * stride + next * stride);
            let parallel = self.fabric.between(at, neighbour);
            links.push(parallel[toss as usize % parallel.len()].link);
            (at, here) = (neighbour, next);
        }
        at
    }

    /// One link, or in an XC40 one along a row and one along a column.
    fn within_group(&self, from: SwitchId, to: SwitchId, dice: &mut Rng, links: &mut Vec<LinkId>) {
        match self.fabric.between(from, to) {
            _ if from == to => {}
            [hop, ..] => links.push(hop.link),
            [] => {
                let (row, column) = if dice.bool() { (from, to) } else { (to, from) };
                let corner = SwitchId(row.0 - row.0 % Xc40::BLADES + column.0 % Xc40::BLADES);
                links.extend(
                    [(from, corner), (corner, to)].map(|(a, b)| self.fabric.between(a, b)[0].link),
                );
            }
        }
    }

    /// Takes a link that leads nearer, until there. `choose` is given the switch, one that is
    /// nearer, and the number of such links.
    fn descend(
        &self,
        distances: &Distances,
        mut at: SwitchId,
        to: SwitchId,
        links: &mut Vec<LinkId>,
        mut choose: impl FnMut(SwitchId, SwitchId, usize) -> usize,
    ) {
        let distances = distances.towards(to);
        let mut nearer: Vec<Hop> = Vec::new();
        while at != to {
            let choices = match distances[at.index()] {
                1 => self.fabric.between(at, to),
                left => {
                    let hops = self.fabric.hops(at);
                    nearer.clear();
                    nearer.reserve(hops.len());
                    nearer.extend(hops.iter().filter(|hop| distances[hop.to.index()] < left));
                    &nearer
                }
            };
            let hop = choices[choose(at, choices[0].to, choices.len())];
            links.push(hop.link);
            at = hop.to;
        }
    }
}

fn divisors(fabric: &Fabric) -> Vec<u32> {
    let top = fabric
        .switches
        .iter()
        .map(|switch| switch.level)
        .max()
        .unwrap_or(0);
    let mut uplinks = vec![1; top as usize + 1];
    for switch in fabric.switch_ids() {
        let level = fabric[switch].level;
        let own = fabric
            .hops(switch)
            .iter()
            .filter(|hop| fabric[hop.to].level > level)
            .count();
        uplinks[level as usize] = uplinks[level as usize].max(own as u32);
    }
    let below = |level| {
        uplinks[..level]
            .iter()
            .copied()
            .fold(1, u32::saturating_mul)
    };
    (0..uplinks.len()).map(below).collect()
}
