//! The search for moves.
//!
//! A table has one port for each destination, so a move takes all that one switch has for one
//! destination. The new path is a shortest one. It changes no entry that other traffic uses, and
//! it keeps to the order of links that shows the present tables free of credit loops.

mod sidestep;

use std::collections::BinaryHeap;

use crate::routing::Tables;
use crate::traffic::Flow;
use crate::{Fabric, LinkId, SwitchId};

/// A link that cannot be relieved may be once others have been, so all are tried again, until the
/// hottest has stayed as it was for so many rounds.
const IDLE_ROUNDS: usize = 2;
const MOST_ROUNDS: usize = 12;
/// Smaller differences between two links' times are rounding.
const MARGIN: f64 = 1.0 - 1e-6;

/// All that a switch has for an endpoint.
#[derive(Clone, Copy)]
struct Lump {
    at: SwitchId,
    endpoint: usize,
    amount: i64,
}

/// The best way on from a switch.
#[derive(Clone, Copy)]
struct Way {
    link: LinkId,
    /// The links that it brings to the limit, then the time of the hottest that it loads, and then
    /// the entries that it changes.
    cost: (u32, f64, u32),
}

struct Search<'a> {
    fabric: &'a Fabric,
    tables: Tables,
    ranks: &'a [u32],
    has_nodes: Vec<bool>,
    /// By endpoint, then by switch: the traffic for it that passes. Whole units, so that what is
    /// taken away again leaves exactly nothing.
    through: Vec<Vec<i64>>,
    loads: Vec<i64>,
    /// The seconds that a unit takes on each link.
    paces: Vec<f64>,
    /// For each switch, the attempt in which its way was worked out, and that way.
    ways: Vec<(u64, Option<Way>)>,
    attempt: u64,
}

/// One attempt to move a lump.
struct Attempt<'a> {
    lump: Lump,
    lid: u32,
    distances: &'a [u8],
    hot: LinkId,
    old_path: &'a [LinkId],
    /// The time of `hot`, which no link may reach.
    limit: f64,
    /// Set if one link may reach it all the same. It settles the choice between like ways.
    toss: Option<usize>,
}

pub fn relieve(
    fabric: &Fabric,
    tables: Tables,
    ranks: &[u32],
    flows: &[Flow],
    threshold: f64,
) -> Tables {
    let unit = flows.iter().map(|flow| flow.bytes).sum::<f64>() / 2_f64.powi(56);
    let mut search = Search {
        fabric,
        tables,
        ranks,
        has_nodes: fabric
            .populations()
            .iter()
            .map(|&count| count > 0)
            .collect(),
        through: vec![Vec::new(); fabric.endpoints.len()],
        loads: vec![0; fabric.trunks()],
        paces: fabric.capacities()[..fabric.trunks()]
            .iter()
            .map(|capacity| unit / capacity)
            .collect(),
        ways: vec![(0, None); fabric.switches.len()],
        attempt: 0,
    };
    let mut path = Vec::new();
    for (from, endpoint, bytes) in flows.iter().flat_map(|flow| fabric.rails(flow)) {
        search.through[endpoint].resize(fabric.switches.len(), 0);
        search.carry(
            Lump {
                at: fabric.endpoints[from].at.switch,
                endpoint,
                amount: ((bytes / unit) as i64).max(1),
            },
            1,
            &mut path,
        );
    }
    let mut idle = 0;
    for _ in 0..MOST_ROUNDS {
        let before = search.peak();
        let moves = search.round(threshold / MARGIN);
        idle = if search.peak() < before * MARGIN {
            0
        } else {
            idle + 1
        };
        if moves == 0 || idle == IDLE_ROUNDS {
            break;
        }
    }
    let mut best = search.tables.clone();
    while search.peak() > threshold / MARGIN && search.sidestep() {
        search.round(threshold / MARGIN);
        best.clone_from(&search.tables);
    }
    best
}

impl Search<'_> {
    fn links(&self) -> impl Iterator<Item = LinkId> + use<> {
        (0..self.loads.len() as u32).map(LinkId)
    }

    fn seconds(&self, link: LinkId, more: i64) -> f64 {
        (self.loads[link.index()] + more) as f64 * self.paces[link.index()]
    }

    fn peak(&self) -> f64 {
        self.links()
            .map(|link| self.seconds(link, 0))
            .fold(0.0, f64::max)
    }

    fn lid(&self, endpoint: usize) -> u32 {
        self.fabric.endpoints[endpoint].lids.start
    }

    /// Adds a lump to the links of its route, or with a `sign` of -1 takes it off, and lists them.
    fn carry(
        &mut self,
        Lump {
            mut at,
            endpoint,
            amount,
        }: Lump,
        sign: i64,
        path: &mut Vec<LinkId>,
    ) {
        path.clear();
        while let Some(link) = self
            .tables
            .exit(at, self.lid(endpoint))
            .filter(|link| link.index() < self.loads.len())
        {
            self.through[endpoint][at.index()] += sign * amount;
            self.loads[link.index()] += sign * amount;
            path.push(link);
            at = self.fabric.ports_of(link)[1].switch;
        }
    }

    /// Relieves the hottest link, again and again, and says how often.
    fn round(&mut self, threshold: f64) -> usize {
        let entry = |search: &Self, link| {
            Some(search.seconds(link, 0))
                .filter(|&seconds| seconds > threshold)
                .map(|seconds| (seconds.to_bits(), link))
        };
        let mut queue: BinaryHeap<_> = self.links().filter_map(|link| entry(self, link)).collect();
        let (mut moves, mut lumps, mut old, mut new) = (0, Vec::new(), Vec::new(), Vec::new());
        while let Some((queued, hot)) = queue.pop() {
            if self.seconds(hot, 0).to_bits() != queued {
                continue;
            }
            self.lumps_on(hot, &mut lumps);
            // First those that are nearest to what the link has too much.
            let excess = self.loads[hot.index()] - (threshold / self.paces[hot.index()]) as i64;
            lumps.sort_by_key(|lump| (lump.amount - excess).abs());
            if lumps
                .iter()
                .any(|&lump| self.try_move(lump, hot, None, &mut old, &mut new))
            {
                moves += 1;
                let changed = old
                    .iter()
                    .filter(|link| !new.contains(link))
                    .chain(new.iter().filter(|link| !old.contains(link)));
                queue.extend(changed.filter_map(|&link| entry(self, link)));
            }
        }
        moves
    }

    /// The links by which neighbours send `at` what is for `lid`, and those neighbours.
    fn feeders(&self, at: SwitchId, lid: u32) -> impl Iterator<Item = (LinkId, SwitchId)> {
        let inward = self
            .fabric
            .hops(at)
            .iter()
            .map(|hop| (hop.link.reversed(), hop.to));
        inward.filter(move |&(link, from)| self.tables.exit(from, lid) == Some(link))
    }

    /// What crosses a link, as each switch on the way to it has it.
    fn lumps_on(&self, link: LinkId, lumps: &mut Vec<Lump>) {
        let at = self.fabric.ports_of(link)[0].switch;
        let lump = |at: SwitchId, endpoint: usize| {
            let amount = *self.through[endpoint].get(at.index())?;
            (amount > 0).then_some(Lump {
                at,
                endpoint,
                amount,
            })
        };
        lumps.clear();
        let sent_by_it = (0..self.through.len())
            .filter(|&endpoint| self.tables.exit(at, self.lid(endpoint)) == Some(link));
        lumps.extend(sent_by_it.filter_map(|endpoint| lump(at, endpoint)));
        let mut next = 0;
        while let Some(&Lump { at, endpoint, .. }) = lumps.get(next) {
            lumps.extend(
                self.feeders(at, self.lid(endpoint))
                    .filter_map(|(_, from)| lump(from, endpoint)),
            );
            next += 1;
        }
    }

    /// Whether some node's route to `lid` passes a switch. Others' entries may hold anything.
    fn is_passed(&self, at: SwitchId, lid: u32, depth: u32) -> bool {
        let is_fed = || {
            depth == 0
                || self
                    .feeders(at, lid)
                    .any(|(_, from)| self.is_passed(from, lid, depth - 1))
        };
        self.has_nodes[at.index()] || is_fed()
    }

    /// Whether every route that comes to the start of `link` may go on by it.
    fn may_turn_into(&self, link: LinkId, lid: u32) -> bool {
        let mut feeders = self.feeders(self.fabric.ports_of(link)[0].switch, lid);
        feeders.all(|(inward, from)| {
            self.ranks[inward.index()] < self.ranks[link.index()]
                || !self.is_passed(from, lid, u8::MAX.into())
        })
    }

    fn try_move(
        &mut self,
        lump: Lump,
        hot: LinkId,
        toss: Option<usize>,
        old: &mut Vec<LinkId>,
        new: &mut Vec<LinkId>,
    ) -> bool {
        let fabric = self.fabric;
        let (lid, limit) = (self.lid(lump.endpoint), self.seconds(hot, 0));
        self.carry(lump, -1, old);
        self.attempt += 1;
        let distances = fabric
            .distances()
            .towards(fabric.endpoints[lump.endpoint].at.switch);
        let way = self.way(
            lump.at,
            &Attempt {
                lump,
                lid,
                distances,
                hot,
                old_path: old,
                limit,
                toss,
            },
        );
        let mut next = way;
        while let Some(Way { link, .. }) = next {
            self.tables.set(fabric, lid, link);
            let to = fabric.ports_of(link)[1].switch.index();
            next = self.ways[to].1.filter(|_| distances[to] > 0);
        }
        self.carry(lump, 1, new);
        way.is_some()
    }

    fn way(&mut self, at: SwitchId, attempt: &Attempt) -> Option<Way> {
        if let (when, way) = self.ways[at.index()]
            && when == self.attempt
        {
            return way;
        }
        let Attempt {
            lump,
            lid,
            distances,
            ..
        } = *attempt;
        let present = self.tables.exit(at, lid);
        let is_in_use = self.through[lump.endpoint][at.index()] > 0;
        let mut best: Option<Way> = None;
        let (hops, most_ties) = (self.fabric.hops(at), u32::from(attempt.toss.is_some()));
        let (last, first) = hops.split_at(attempt.toss.unwrap_or(0) % hops.len());
        for hop in first
            .iter()
            .chain(last)
            .filter(|hop| distances[hop.to.index()] < distances[at.index()])
        {
            let changes = present != Some(hop.link);
            if hop.link == attempt.hot || is_in_use && changes {
                continue;
            }
            // A link that had the lump before gets no hotter.
            let seconds = if attempt.old_path.contains(&hop.link) {
                0.0
            } else {
                self.seconds(hop.link, lump.amount)
            };
            let mut cost = (
                u32::from(seconds >= attempt.limit * MARGIN),
                seconds,
                u32::from(changes),
            );
            // Only rounding is let pass, so that many moves do not add up to a hotter link.
            if seconds > attempt.limit * (1.0 + 1e-12) || best.is_some_and(|best| cost >= best.cost)
            {
                continue;
            }
            if distances[hop.to.index()] > 0 {
                let Some(on) = self
                    .way(hop.to, attempt)
                    .filter(|on| self.ranks[hop.link.index()] < self.ranks[on.link.index()])
                else {
                    continue;
                };
                cost = (
                    cost.0 + on.cost.0,
                    cost.1.max(on.cost.1),
                    cost.2 + on.cost.2,
                );
            }
            if cost.0 <= most_ties
                && best.is_none_or(|best| cost < best.cost)
                && (!changes || self.may_turn_into(hop.link, lid))
            {
                best = Some(Way {
                    link: hop.link,
                    cost,
                });
            }
        }
        self.ways[at.index()] = (self.attempt, best);
        best
    }
}
