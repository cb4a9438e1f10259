//! Jobs on a fabric at one time, and each of them alone.

use std::cmp::Reverse;
use std::ops::Range;

use serde::Serialize;
use site::ParseError;

use super::{Fairness, Flow, Job, check_flows, fair};
use crate::routing::{Router, Routes, Routing};
use crate::{Fabric, LinkId, cores};

#[derive(Clone, Copy)]
pub struct Model<'a> {
    pub routing: Routing<'a>,
    pub fairness: Fairness,
    pub seed: u64,
}

pub struct Simulation {
    /// Every job's, job after job.
    pub flows: Vec<Flow>,
    pub routes: Routes,
    /// Of each part of the routes, and of each flow, in bytes a second.
    pub part_rates: Vec<f64>,
    pub rates: Vec<f64>,
    /// The bytes that cross each link.
    pub loads: Vec<f64>,
    pub jobs: Vec<JobOutcome>,
    /// Cables between switches that several jobs use in the same direction.
    pub shared_links: usize,
}

#[derive(Clone, Debug, Serialize)]
pub struct JobOutcome {
    pub name: String,
    pub nodes: usize,
    pub flows: usize,
    /// The sum of its flows' rates.
    pub gb_per_s: f64,
    /// What its slowest flow takes at its fair rate.
    pub seconds: f64,
    pub seconds_alone: f64,
    /// The first over the second. It is of communication only.
    pub slowdown: f64,
    pub shared_links: usize,
}

/// One direction of a cable, and its load.
#[derive(Clone, Debug, Serialize)]
pub struct HotLink {
    #[serde(skip)]
    pub link: LinkId,
    pub from: String,
    pub to: String,
    pub bytes: f64,
    /// What it takes to carry them.
    pub seconds: f64,
}

impl Model<'_> {
    /// The routing that such a fabric usually has.
    pub fn usual(fabric: &Fabric) -> Model<'static> {
        Model {
            routing: Routing::usual(fabric),
            fairness: Fairness::default(),
            seed: 1,
        }
    }

    pub fn simulate(&self, fabric: &Fabric, jobs: &[Job]) -> Result<Simulation, ParseError> {
        check_flows(jobs.iter().map(|job| job.flows.len() as u64).sum())?;
        let (mut flows, mut ranges) = (Vec::new(), Vec::new());
        for job in jobs {
            ranges.push(flows.len()..flows.len() + job.flows.len());
            flows.extend(&job.flows);
        }
        let router = Router::new(fabric, self.routing, flows.len(), self.seed)?;
        let routes = router.route(&flows)?;
        let (part_rates, rates) = self.rates(fabric, &flows, &routes);
        let (shared_links, shared_by_job) = sharing(fabric, &routes, &ranges);

        let outcome = |index: usize| {
            let (job, rates) = (&jobs[index], &rates[ranges[index].clone()]);
            let together = seconds(&job.flows, rates);
            let alone = match job.flows.len() {
                own if own == 0 || own == flows.len() => together,
                _ => seconds(
                    &job.flows,
                    &self.rates(fabric, &job.flows, &router.route(&job.flows)?).1,
                ),
            };
            Ok(JobOutcome {
                name: job.name.clone(),
                nodes: job.nodes,
                flows: job.flows.len(),
                gb_per_s: rates.iter().fold(0.0, |sum, rate| sum + rate / 1e9),
                seconds: together,
                seconds_alone: alone,
                slowdown: if alone > 0.0 { together / alone } else { 1.0 },
                shared_links: shared_by_job[index],
            })
        };
        let least = if flows.len() > 20_000 { 1 } else { usize::MAX };
        let outcomes = cores::share(jobs.len(), least, |range| {
            range.map(outcome).collect::<Vec<_>>()
        });
        Ok(Simulation {
            jobs: outcomes
                .into_iter()
                .flatten()
                .collect::<Result<_, ParseError>>()?,
            loads: routes.loads(fabric),
            flows,
            routes,
            part_rates,
            rates,
            shared_links,
        })
    }

    /// Of the parts, and of the flows. A flow's packets go wherever its routes have room.
    fn rates(&self, fabric: &Fabric, flows: &[Flow], routes: &Routes) -> (Vec<f64>, Vec<f64>) {
        let of_parts = fair::rates(routes, fabric.capacities(), self.fairness, &|flow| {
            flows[flow as usize].bytes
        });
        let mut of_flows = vec![0.0; flows.len()];
        routes
            .parts
            .iter()
            .zip(&of_parts)
            .for_each(|(part, rate)| of_flows[part.flow as usize] += rate);
        (of_parts, of_flows)
    }
}

fn seconds(flows: &[Flow], rates: &[f64]) -> f64 {
    flows
        .iter()
        .zip(rates)
        .map(|(flow, rate)| flow.bytes / rate)
        .fold(0.0, f64::max)
}

/// How many cables are shared: in all, and by each job, whose flows are in `ranges`.
fn sharing(fabric: &Fabric, routes: &Routes, ranges: &[Range<usize>]) -> (usize, Vec<usize>) {
    let mut by_job = vec![0; ranges.len()];
    if ranges.len() < 2 {
        return (0, by_job);
    }
    let mut first_user = vec![None; fabric.trunks()];
    let mut sharers = rustc_hash::FxHashSet::default();
    let mut is_shared = vec![false; fabric.cables.len()];
    for (index, part) in routes.parts.iter().enumerate() {
        let job = ranges.partition_point(|range| range.end <= part.flow as usize) as u32;
        for link in routes
            .links(index)
            .iter()
            .filter(|link| link.index() < fabric.trunks())
        {
            let first = *first_user[link.index()].get_or_insert(job);
            if first != job && sharers.insert((job, link.0 / 2)) {
                sharers.insert((first, link.0 / 2));
                is_shared[link.index() / 2] = true;
            }
        }
    }
    sharers
        .iter()
        .for_each(|&(job, _)| by_job[job as usize] += 1);
    (is_shared.iter().filter(|&&shared| shared).count(), by_job)
}

impl Fabric {
    /// How long a link takes to carry `bytes`.
    pub fn seconds(&self, link: LinkId, bytes: f64) -> f64 {
        bytes / self.capacities()[link.index()]
    }

    /// Up to `count` of the links that carry anything, given the bytes on each. The one that is
    /// busy longest is first.
    pub fn hottest(&self, loads: &[f64], count: usize) -> Vec<HotLink> {
        let used = (0..)
            .map(LinkId)
            .zip(loads)
            .filter(|(_, bytes)| **bytes > 0.0);
        let mut links: Vec<_> = used
            .map(|(link, &bytes)| (Reverse(self.seconds(link, bytes).to_bits()), link))
            .collect();
        if count < links.len() {
            links.select_nth_unstable(count);
            links.truncate(count);
        }
        links.sort_unstable();
        let hot = |(_, link): (_, LinkId)| {
            let ([from, to], bytes) = (self.link_names(link), loads[link.index()]);
            HotLink {
                link,
                from,
                to,
                bytes,
                seconds: self.seconds(link, bytes),
            }
        };
        links.into_iter().map(hot).collect()
    }
}
