//! Which links a flow takes.

mod paths;
mod tables;

use fastrand::Rng;
use rustc_hash::FxHashMap;
use site::{Layout, ParseError};

use self::paths::Paths;
pub use self::tables::Tables;
use crate::traffic::Flow;
use crate::{Fabric, LinkId, cores};

/// Routes that are chosen packet by packet are modelled by cutting each flow into this many parts,
/// or into fewer if there would be more than [`MOST_PARTS`] in all.
const PARTS_OF_A_FLOW: usize = 16;
const MOST_PARTS: usize = 1 << 20;
/// Links on all routes together, which keeps a simulation within a few gigabytes.
const MOST_STEPS: usize = 400_000_000;

#[derive(Clone, Copy)]
pub enum Routing<'a> {
    /// Along each side of a grid in turn.
    DimensionOrder,
    /// A shortest path, with each choice of link made by a digit of the destination's number.
    DModK,
    Tables(&'a Tables),
    /// Spread over the shortest paths. In a dragonfly, those that take one global link.
    Minimal,
    /// By way of a random switch.
    Valiant,
    /// The least loaded of two minimal routes and two of Valiant's.
    Adaptive,
}

impl Routing<'_> {
    /// What such a fabric usually has.
    pub fn usual(fabric: &Fabric) -> Routing<'static> {
        match fabric.layout() {
            Some(Layout::Grid(_)) => Routing::DimensionOrder,
            Some(Layout::FatTree(_)) | None => Routing::DModK,
            Some(_) => Routing::Adaptive,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::DimensionOrder => "dimension-order",
            Self::DModK => "d-mod-k",
            Self::Tables(_) => "tables",
            Self::Minimal => "minimal",
            Self::Valiant => "valiant",
            Self::Adaptive => "adaptive",
        }
    }

    /// Whether two endpoints have one route, whatever else goes on.
    pub fn is_fixed(self) -> bool {
        matches!(self, Self::DimensionOrder | Self::DModK | Self::Tables(_))
    }

    /// Any but [`Routing::Tables`].
    pub fn named(name: &str) -> Result<Routing<'static>, ParseError> {
        let all = [
            Routing::DimensionOrder,
            Routing::DModK,
            Routing::Minimal,
            Routing::Valiant,
            Routing::Adaptive,
        ];
        let plain = |name: &str| name.to_ascii_lowercase().replace(['-', '_'], "");
        all.into_iter()
            .find(|known| plain(known.name()) == plain(name))
            .ok_or_else(|| {
                let remedy = format!(
                    "choose from {}, or give --tables",
                    all.map(Routing::name).join(", ")
                );
                ParseError::about(name, "is not a routing", remedy)
            })
    }
}

/// A share of a flow that keeps to one route.
#[derive(Clone, Copy, Debug)]
pub struct Part {
    /// A position among the flows that were routed.
    pub flow: u32,
    pub bytes: f64,
    /// Where its links end, and the next part's begin.
    end: u32,
}

#[derive(Default)]
pub struct Routes {
    pub parts: Vec<Part>,
    links: Vec<LinkId>,
}

impl Routes {
    /// From the sender's own link to the receiver's.
    pub fn links(&self, part: usize) -> &[LinkId] {
        let start = part
            .checked_sub(1)
            .map_or(0, |before| self.parts[before].end);
        &self.links[start as usize..self.parts[part].end as usize]
    }

    /// The bytes that cross each link.
    pub fn loads(&self, fabric: &Fabric) -> Vec<f64> {
        let mut loads = vec![0.0; fabric.capacities().len()];
        for (index, part) in self.parts.iter().enumerate() {
            self.links(index)
                .iter()
                .for_each(|link| loads[link.index()] += part.bytes);
        }
        loads
    }

    /// The same on only the links that they use, numbered afresh, and those links' capacities.
    /// `None` unless that leaves out most of them.
    pub(crate) fn on_own_links(&self, capacities: &[f64]) -> Option<(Routes, Vec<f64>)> {
        if self.links.len() > capacities.len() / 4 {
            return None;
        }
        let (mut numbers, mut own) = (FxHashMap::default(), Vec::new());
        let renumbered = |link: &LinkId| {
            *numbers.entry(*link).or_insert_with(|| {
                own.push(capacities[link.index()]);
                LinkId(own.len() as u32 - 1)
            })
        };
        let links = self.links.iter().map(renumbered).collect();
        Some((
            Routes {
                parts: self.parts.clone(),
                links,
            },
            own,
        ))
    }

    /// Makes a part of the links that were added since the last.
    fn close(&mut self, flow: usize, bytes: f64) {
        let (flow, end) = (flow as u32, self.links.len() as u32);
        self.parts.push(Part { flow, bytes, end });
    }

    fn append(&mut self, other: Routes) {
        let before = self.links.len() as u32;
        self.parts.extend(other.parts.into_iter().map(|part| Part {
            end: before + part.end,
            ..part
        }));
        self.links.extend(other.links);
    }
}

pub struct Router<'a> {
    fabric: &'a Fabric,
    routing: Routing<'a>,
    paths: Paths<'a>,
    /// Of each flow between two endpoints.
    parts: usize,
    seed: u64,
}

impl<'a> Router<'a> {
    /// For up to `flows` at once. The same seed gives the same routes.
    pub fn new(
        fabric: &'a Fabric,
        routing: Routing<'a>,
        flows: usize,
        seed: u64,
    ) -> Result<Self, ParseError> {
        let usual = Routing::usual(fabric).name();
        let parts = match routing {
            Routing::DimensionOrder | Routing::DModK if routing.name() != usual => {
                let kind = if matches!(routing, Routing::DModK) {
                    "fat trees"
                } else {
                    "meshes and tori"
                };
                let remedy = format!("choose {usual}, minimal or valiant");
                return Err(ParseError::new(
                    format!("{} routing is for {kind}", routing.name()),
                    remedy,
                ));
            }
            _ if routing.is_fixed() => 1,
            _ => (MOST_PARTS / flows.max(1)).clamp(1, PARTS_OF_A_FLOW),
        };
        Ok(Router {
            fabric,
            routing,
            paths: Paths::new(fabric),
            parts,
            seed,
        })
    }

    pub fn route(&self, flows: &[Flow]) -> Result<Routes, ParseError> {
        let mut routes = Routes::default();
        if let Routing::Adaptive = self.routing {
            self.adapt(flows, &mut routes)?;
            return Ok(routes);
        }
        let shares = cores::share(flows.len(), 20_000, |range| {
            let (mut routes, most) = (
                Routes::default(),
                MOST_STEPS * range.len() / flows.len().max(1),
            );
            for index in range {
                for (from, to, bytes) in self.fabric.rails(&flows[index]) {
                    for part in 0..self.parts {
                        self.one(
                            self.routing,
                            [from, to],
                            &mut self.dice(from, to, part),
                            &mut routes.links,
                        )?;
                        routes.close(index, bytes / self.parts as f64);
                    }
                }
                check_steps(routes.links.len(), most)?;
            }
            Ok(routes)
        });
        for share in shares {
            routes.append(share?);
        }
        Ok(routes)
    }

    /// Adds the links of a flow's rails, if the routing is fixed. Gives the bytes on each.
    pub(crate) fn fixed(&self, flow: &Flow, links: &mut Vec<LinkId>) -> Result<f64, ParseError> {
        self.fabric
            .rails(flow)
            .try_fold(0.0, |_, (from, to, bytes)| {
                self.one(self.routing, [from, to], &mut Rng::with_seed(0), links)
                    .map(|()| bytes)
            })
    }

    /// They depend on nothing else, so that a job meets the same choices alone and in company.
    fn dice(&self, from: usize, to: usize, part: usize) -> Rng {
        let key = (from as u64) << 36 | (to as u64) << 8 | part as u64;
        Rng::with_seed(Rng::with_seed(self.seed).u64(..) ^ Rng::with_seed(key).u64(..))
    }

    /// Adds one route between two endpoints to `links`.
    fn one(
        &self,
        routing: Routing,
        [from, to]: [usize; 2],
        dice: &mut Rng,
        links: &mut Vec<LinkId>,
    ) -> Result<(), ParseError> {
        let (start, end) = (
            self.fabric.endpoints[from].at.switch,
            &self.fabric.endpoints[to],
        );
        self.fabric.check_joined(start, end.at.switch)?;
        links.push(self.fabric.uplink(from));
        match routing {
            Routing::Tables(tables) => {
                tables.follow(self.fabric, start, to, end.lids.start, links)?
            }
            Routing::DimensionOrder | Routing::DModK => self.paths.fixed(start, end, links),
            Routing::Minimal | Routing::Adaptive => {
                self.paths.minimal(start, end.at.switch, dice, links)
            }
            Routing::Valiant => self.paths.detour(start, end.at.switch, dice, links),
        }
        links.push(self.fabric.uplink(to).reversed());
        Ok(())
    }

    /// Flows take turns to place a part. A route's load is the sum of the fourth powers of its
    /// links': the hottest decides, and between like ones the shorter route.
    fn adapt(&self, flows: &[Flow], routes: &mut Routes) -> Result<(), ParseError> {
        let capacities = self.fabric.capacities();
        let mut busy = vec![0.0; capacities.len()];
        let (mut best, mut tried) = (Vec::new(), Vec::new());
        for part in 0..self.parts {
            for (index, flow) in flows.iter().enumerate() {
                for (from, to, bytes) in self.fabric.rails(flow) {
                    let (bytes, mut dice, mut least) = (
                        bytes / self.parts as f64,
                        self.dice(from, to, part),
                        f64::INFINITY,
                    );
                    for routing in [
                        Routing::Minimal,
                        Routing::Minimal,
                        Routing::Valiant,
                        Routing::Valiant,
                    ] {
                        tried.clear();
                        self.one(routing, [from, to], &mut dice, &mut tried)?;
                        let load: f64 = tried
                            .iter()
                            .map(|link| {
                                (busy[link.index()] + bytes / capacities[link.index()]).powi(4)
                            })
                            .sum();
                        if load < least {
                            least = load;
                            std::mem::swap(&mut best, &mut tried);
                        }
                    }
                    best.iter()
                        .for_each(|link| busy[link.index()] += bytes / capacities[link.index()]);
                    routes.links.extend(&best);
                    routes.close(index, bytes);
                }
                check_steps(routes.links.len(), MOST_STEPS)?;
            }
        }
        Ok(())
    }
}

fn check_steps(steps: usize, most: usize) -> Result<(), ParseError> {
    if steps <= most {
        return Ok(());
    }
    let cause = format!("the routes have more than {MOST_STEPS} links in all");
    Err(ParseError::new(
        cause,
        "simulate fewer flows, or a smaller fabric",
    ))
}

impl Fabric {
    /// A flow is striped over the ports of its two hosts: each rail's endpoints, and its bytes.
    pub(crate) fn rails(&self, flow: &Flow) -> impl Iterator<Item = (usize, usize, f64)> + use<> {
        let (from, to) = (
            self[flow.from].endpoints.clone(),
            self[flow.to].endpoints.clone(),
        );
        let rails = from.len().max(to.len());
        let bytes = flow.bytes / rails as f64;
        (from.cycle().zip(to.cycle()).take(rails)).map(move |(from, to)| (from, to, bytes))
    }
}
