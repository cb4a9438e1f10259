//! Choosing a job's nodes by where they are on the fabric.
//!
//! To keep jobs apart on a fat tree, a job that spans nodes has their links to itself, one that
//! spans leaves has those leaves' uplinks, and one that spans pods has those pods'. No route of
//! such a job leaves what it has, whatever the routing. Each of these is a pool of one seat, so it
//! is planned and backfilled like a licence.

use std::cmp::Reverse;

use site::{NodeId, Placement as Policy, Wiring};

use crate::cluster::PoolId;

/// How many centres are tried for a compact job on a mesh or a torus.
const CENTRES: usize = 16;

pub(crate) struct Network {
    policy: Policy,
    wiring: Wiring,
    /// The pools of the nodes' links begin here. Those of switches and of groups follow.
    first_link: usize,
}

/// The slots that a node offers.
#[derive(Clone, Copy)]
struct Offer {
    group: u32,
    switch: u32,
    node: NodeId,
    slots: u32,
}

/// How much of the fabric holds some nodes.
#[derive(Clone, Copy)]
enum Level {
    Node,
    Switch,
    Group,
}

impl Offer {
    fn at(&self, level: Level) -> u32 {
        [self.node.0, self.switch, self.group][level as usize]
    }
}

fn sum(offers: &[Offer]) -> u64 {
    offers.iter().map(|offer| u64::from(offer.slots)).sum()
}

/// Offers that are in the order of the fabric, by the switch or the group that they are in.
fn parts(offers: &[Offer], level: Level) -> impl Iterator<Item = &[Offer]> {
    offers.chunk_by(move |a, b| a.at(level) == b.at(level))
}

/// Takes `needed` slots from as few parts at `level` as can be, and so on down. The last part is
/// the smallest that will do, which leaves the large ones for large jobs.
fn pack(offers: &[Offer], level: Level, mut needed: u64, chosen: &mut Vec<Offer>) {
    let mut parts = Vec::from_iter(parts(offers, level).map(|part| (sum(part), part)));
    parts.sort_by_key(|&(slots, _)| Reverse(slots));
    for (place, &(slots, part)) in parts.iter().enumerate() {
        if slots >= needed {
            let enough = parts[place..]
                .iter()
                .take_while(|(slots, _)| *slots >= needed);
            let (_, last) = enough
                .min_by_key(|(slots, _)| slots)
                .unwrap_or(&parts[place]);
            return match level {
                Level::Node => chosen.extend(*last),
                Level::Switch => pack(last, Level::Node, needed, chosen),
                Level::Group => pack(last, Level::Switch, needed, chosen),
            };
        }
        chosen.extend(part);
        needed -= slots;
    }
}

/// The first of `offers` that have `needed` slots between them.
fn first(offers: impl Iterator<Item = Offer>, mut needed: u64) -> Vec<Offer> {
    let wanted = |offer: &Offer| {
        let rest = needed.saturating_sub(offer.slots.into());
        std::mem::replace(&mut needed, rest) > 0
    };
    offers.take_while(wanted).collect()
}

impl Network {
    pub fn new(policy: Policy, wiring: Wiring, first_link: usize) -> Network {
        Network {
            policy,
            wiring,
            first_link,
        }
    }

    pub fn isolates(&self) -> bool {
        self.policy == Policy::Isolated
    }

    /// How many pools its links need. There are no more groups than switches.
    pub fn link_count(&self) -> usize {
        usize::from(self.isolates()) * (self.wiring.switches.len() + 2 * self.wiring.groups.len())
    }

    fn offer(&self, (node, slots): (NodeId, u32)) -> Offer {
        let switch = self.wiring.switches[node.0 as usize];
        Offer {
            group: self.wiring.groups[switch as usize],
            switch,
            node,
            slots,
        }
    }

    /// The links that lead up from the node, the switch or the group of `offer`.
    fn link(&self, offer: &Offer, level: Level) -> PoolId {
        let (nodes, switches) = (self.wiring.switches.len(), self.wiring.groups.len());
        let first = self.first_link + [0, nodes, nodes + switches][level as usize];
        PoolId::at(first + offer.at(level) as usize)
    }

    /// The links that a job on `nodes` has to itself.
    pub fn links(&self, nodes: impl Iterator<Item = NodeId>) -> Vec<PoolId> {
        if !self.isolates() {
            return Vec::new();
        }
        let offers = Vec::from_iter(nodes.map(|node| self.offer((node, 0))));
        let mut links = Vec::new();
        for level in [Level::Node, Level::Switch, Level::Group] {
            if parts(&offers, level).nth(1).is_some() {
                links.extend(offers.iter().map(|offer| self.link(offer, level)));
            }
        }
        links.sort_unstable();
        links.dedup();
        links
    }

    /// In order, nodes that have `needed` slots between them. Failing that, how many are offered.
    pub fn choose(
        &self,
        offers: impl Iterator<Item = (NodeId, u32)>,
        needed: u32,
        is_free: &dyn Fn(PoolId) -> bool,
    ) -> Result<Vec<(NodeId, u32)>, u32> {
        let offers = offers.filter(|&(_, slots)| slots > 0);
        let mut offers = Vec::from_iter(offers.map(|offer| self.offer(offer)));
        let (offered, needed) = (sum(&offers), u64::from(needed));
        let shortfall = u32::try_from(offered).unwrap_or(u32::MAX);
        if offered < needed {
            return Err(shortfall);
        }
        offers.sort_unstable_by_key(|offer| (offer.group, offer.switch, offer.node));
        let is_free = |offer: &Offer, level| !self.isolates() || is_free(self.link(offer, level));
        let is_grid = !self.wiring.coordinates.is_empty();
        let mut chosen = match (one_node(&offers, needed, is_free), self.policy) {
            (Some(offer), _) => vec![offer],
            (_, Policy::Spread) => self.spread(&offers, needed),
            (_, Policy::Compact) if is_grid => self.ball(&offers, needed),
            _ => subtree(offers, needed, is_free).ok_or(shortfall)?,
        };
        chosen.sort_unstable_by_key(|offer| offer.node);
        Ok(chosen
            .iter()
            .map(|offer| (offer.node, offer.slots))
            .collect())
    }

    /// The nodes nearest to whichever of a few centres leaves them nearest.
    fn ball(&self, offers: &[Offer], needed: u64) -> Vec<Offer> {
        let switches = Vec::from_iter(parts(offers, Level::Switch));
        let around = |centre: &&[Offer]| {
            let hops = |offer: &Offer| self.wiring.hops(centre[0].switch, offer.switch);
            let mut nearest = switches.clone();
            nearest.sort_by_cached_key(|part| hops(&part[0]));
            let chosen = first(nearest.into_iter().flatten().copied(), needed);
            (
                chosen
                    .iter()
                    .map(|offer| u64::from(hops(offer)))
                    .sum::<u64>(),
                chosen,
            )
        };
        let balls = switches
            .iter()
            .step_by(switches.len().div_ceil(CENTRES))
            .map(around);
        balls.min_by_key(|(hops, _)| *hops).unwrap_or_default().1
    }

    /// A node of each switch before a second of any. The switches go by turns from each group or,
    /// on a mesh or a torus, each as far as can be from those before it.
    fn spread(&self, offers: &[Offer], needed: u64) -> Vec<Offer> {
        let groups = parts(offers, Level::Group).map(|group| parts(group, Level::Switch));
        let mut switches = Vec::from_iter(by_turns(groups).map(|part| (u32::MAX, part)));
        let count = if self.wiring.coordinates.is_empty() {
            0
        } else {
            switches.len()
        };
        for taken in 1..count.min(needed as usize) {
            let last = switches[taken - 1].1[0].switch;
            for (nearest, part) in &mut switches[taken..] {
                *nearest = self.wiring.hops(last, part[0].switch).min(*nearest);
            }
            let farthest = (taken..count).min_by_key(|&place| Reverse(switches[place].0));
            switches.swap(taken, farthest.unwrap_or(taken));
        }
        first(
            by_turns(switches.iter().map(|(_, part)| part.iter().copied())),
            needed,
        )
    }
}

/// The first of each list, then the second of each, and so on.
fn by_turns<T>(lists: impl Iterator<Item = impl Iterator<Item = T>>) -> impl Iterator<Item = T> {
    let mut ranked = Vec::from_iter(lists.flat_map(Iterator::enumerate));
    ranked.sort_by_key(|&(turn, _)| turn);
    ranked.into_iter().map(|(_, item)| item)
}

/// A job of one node needs no link, so it goes where larger jobs have least use for the node.
fn one_node(
    offers: &[Offer],
    needed: u64,
    is_free: impl Fn(&Offer, Level) -> bool,
) -> Option<Offer> {
    let choices = parts(offers, Level::Switch).flat_map(|part| {
        let worth = (is_free(&part[0], Level::Switch), sum(part));
        let enough = part.iter().filter(|offer| u64::from(offer.slots) >= needed);
        enough.map(move |offer| (worth, *offer))
    });
    let best =
        choices.min_by_key(|(worth, offer)| (is_free(offer, Level::Node), *worth, offer.slots));
    best.map(|(_, offer)| offer)
}

/// Within one switch if any will do, or else within one group, or else anywhere. Each step up
/// leaves out what cannot reach that far.
fn subtree(
    mut offers: Vec<Offer>,
    needed: u64,
    is_free: impl Fn(&Offer, Level) -> bool,
) -> Option<Vec<Offer>> {
    let mut chosen = Vec::new();
    for (below, level) in [(Level::Node, Level::Switch), (Level::Switch, Level::Group)] {
        offers.retain(|offer| is_free(offer, below));
        let enough = parts(&offers, level).filter(|part| sum(part) >= needed);
        if let Some(part) = enough.min_by_key(|part| (is_free(&part[0], level), sum(part))) {
            pack(part, below, needed, &mut chosen);
            return Some(chosen);
        }
    }
    offers.retain(|offer| is_free(offer, Level::Group));
    pack(&offers, Level::Group, needed, &mut chosen);
    (sum(&chosen) >= needed).then_some(chosen)
}
