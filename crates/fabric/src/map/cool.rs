//! Fewer hops may still mean a hotter link. This cools such links, by letting nodes exchange all
//! their ranks at the least cost in hops.

use fastrand::Rng;
use site::ParseError;

use crate::routing::Router;
use crate::traffic::Flow;
use crate::{Fabric, HostId, LinkId};

const MOST_SWEEPS: usize = 40;
/// The places that a node's ranks are offered in one sweep.
const OFFERS: usize = 4;
/// A byte too many on a link is as bad as so many hop-bytes.
const PENALTY: f64 = 16.0;
/// It gives up after routing each flow about this often.
const EFFORT: usize = 40;

struct Cooler<'a> {
    fabric: &'a Fabric,
    router: &'a Router<'a>,
    /// Between the hosts where the ranks began.
    flows: &'a [Flow],
    /// By such a host: its flows, and where its ranks are now.
    flows_of: Vec<Vec<u32>>,
    moved_to: Vec<HostId>,
    /// The bytes that each link can still take, which are fewer than none if it is too hot.
    room: Vec<f64>,
    links: Vec<LinkId>,
    routed: usize,
}

/// For each host, where its ranks should go so that no link is busy for over `limit` seconds, as
/// far as can be found. `may_swap` is asked about two hosts. Routes must be fixed ones.
pub fn cool(
    fabric: &Fabric,
    router: &Router,
    flows: &[Flow],
    limit: f64,
    may_swap: &dyn Fn(HostId, HostId) -> bool,
    dice: &mut Rng,
) -> Result<Vec<HostId>, ParseError> {
    let mut cooler = Cooler {
        fabric,
        router,
        flows,
        flows_of: vec![Vec::new(); fabric.hosts.len()],
        moved_to: fabric.host_ids().collect(),
        room: fabric
            .capacities()
            .iter()
            .map(|capacity| capacity * limit)
            .collect(),
        links: Vec::new(),
        routed: 0,
    };
    for (index, flow) in (0..).zip(flows) {
        [flow.from, flow.to]
            .iter()
            .for_each(|host| cooler.flows_of[host.0 as usize].push(index));
        cooler.carry(index, 1.0)?;
    }
    let mut on_switch = vec![Vec::new(); fabric.switches.len()];
    fabric
        .host_ids()
        .for_each(|host| on_switch[fabric.switch_of(host).index()].push(host));
    let mut came_from = cooler.moved_to.clone();
    for _ in 0..MOST_SWEEPS {
        if cooler.room[..fabric.trunks()]
            .iter()
            .all(|&room| room >= 0.0)
            || cooler.routed > EFFORT * flows.len().max(2000)
        {
            break;
        }
        for (index, flow) in (0..).zip(flows) {
            for _ in 0..OFFERS {
                if !cooler.is_hot(index)? {
                    break;
                }
                // To the switch of either end, or to one beside that.
                let [mover, near] =
                    [dice.bool(), dice.bool()].map(|first| if first { flow.from } else { flow.to });
                let near = fabric.switch_of(cooler.moved_to[near.0 as usize]);
                let beside = dice
                    .choice(fabric.hops(near))
                    .map(|hop| hop.to)
                    .filter(|switch| !on_switch[switch.index()].is_empty());
                let (here, there) = (
                    cooler.moved_to[mover.0 as usize],
                    dice.choice(&on_switch[beside.unwrap_or(near).index()]),
                );
                if let Some(&there) = there.filter(|&&there| there != here && may_swap(here, there))
                    && cooler.try_swap(mover, came_from[there.0 as usize])?
                {
                    came_from.swap(here.0 as usize, there.0 as usize);
                }
            }
        }
    }
    Ok(cooler.moved_to)
}

impl Cooler<'_> {
    /// Lists a flow's links, and gives the bytes on each.
    fn route(&mut self, flow: u32) -> Result<f64, ParseError> {
        let flow = self.flows[flow as usize];
        let [from, to] = [flow.from, flow.to].map(|host| self.moved_to[host.0 as usize]);
        self.links.clear();
        self.routed += 1;
        self.router
            .fixed(&Flow { from, to, ..flow }, &mut self.links)
    }

    fn is_hot(&mut self, flow: u32) -> Result<bool, ParseError> {
        self.route(flow)?;
        Ok(self
            .links
            .iter()
            .any(|link| link.index() < self.fabric.trunks() && self.room[link.index()] < 0.0))
    }

    /// Adds a flow to its links, or with a `sign` of -1 takes it off. Gives what that costs.
    fn carry(&mut self, flow: u32, sign: f64) -> Result<f64, ParseError> {
        let bytes = sign * self.route(flow)?;
        let load = |link: &LinkId| {
            let room = &mut self.room[link.index()];
            let before = room.min(0.0);
            *room -= bytes;
            bytes + PENALTY * (before - room.min(0.0))
        };
        Ok(self.links.iter().map(load).sum())
    }

    fn swap(&mut self, a: HostId, b: HostId, flows: &[u32]) -> Result<f64, ParseError> {
        let saved = flows
            .iter()
            .map(|&flow| self.carry(flow, -1.0))
            .sum::<Result<f64, _>>()?;
        self.moved_to.swap(a.0 as usize, b.0 as usize);
        Ok(saved
            + flows
                .iter()
                .map(|&flow| self.carry(flow, 1.0))
                .sum::<Result<f64, _>>()?)
    }

    /// Whether the exchange was kept.
    fn try_swap(&mut self, a: HostId, b: HostId) -> Result<bool, ParseError> {
        let mut flows = [a, b]
            .map(|host| &self.flows_of[host.0 as usize][..])
            .concat();
        flows.sort_unstable();
        flows.dedup();
        let is_kept = self.swap(a, b, &flows)? <= 0.0;
        if !is_kept {
            self.swap(a, b, &flows)?;
        }
        Ok(is_kept)
    }
}
