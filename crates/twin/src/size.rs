//! Which mix of node types to buy: each is tried on one workload, on all cores.

use std::collections::BTreeSet;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};

use fastrand::Rng;
use serde::Serialize;
use site::{Node, NodeId, ParseError, Power, Role, Site};

use crate::plan::Plan;
use crate::replay::{self, Settings};
use crate::summary::{Summary, TypeUse};
use crate::workload::Workload;

/// A type is tried with up to this many times its nodes in the site file.
const REACH: f64 = 3.0;
/// Mixes are drawn until enough are within the limits, or this many for each that is wanted.
const DRAWS: usize = 400;

#[derive(Clone, Copy, Debug)]
pub struct Brief {
    /// `None` is the price of the site file's own machine.
    pub budget: Option<f64>,
    /// `None` is what the room can feed and cool.
    pub power: Option<Power>,
    pub tries: usize,
}

#[derive(Clone, Debug, Serialize)]
pub struct Search {
    pub budget: f64,
    pub power_kw: Option<f64>,
    pub currency: String,
    pub tried: usize,
    /// How many mixes could not keep up with the workload, or left out more of its jobs than others.
    pub too_small: usize,
    /// The site file's own machine, unless it could not keep up.
    pub present: Option<Candidate>,
    /// Cheapest first. No mix that was tried is both cheaper and quicker than one of these.
    pub best: Vec<Candidate>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Candidate {
    pub node_types: Vec<TypeUse>,
    pub price: f64,
    pub peak_kw: f64,
    pub jobs: u64,
    pub mean_wait_s: f64,
    pub utilisation: f64,
}

/// The site with `counts` nodes of each type. Each partition keeps its share of each type.
fn resized(site: &Site, counts: &[usize]) -> Site {
    let mut new = site.clone();
    new.nodes.clear();
    // The new nodes that stand for each old one: at least one, which it may share.
    let mut heirs = vec![0..0; site.nodes.len()];
    for (node_type, &count) in counts.iter().enumerate() {
        let old: Vec<_> = (0..site.nodes.len())
            .filter(|&node| site.nodes[node].node_type == node_type)
            .collect();
        let (first, at) = (new.nodes.len(), |place: usize| place * count / old.len());
        for (place, &node) in old.iter().enumerate() {
            heirs[node] = first + at(place)..first + at(place + 1).max(at(place) + 1);
        }
        let name = |number| {
            format!("t{node_type}n{number}")
                .parse()
                .expect("letters and digits make a name")
        };
        new.nodes.extend((0..count).map(|number| Node {
            name: name(number),
            node_type,
        }));
    }
    let lists = new
        .partitions
        .iter_mut()
        .map(|partition| &mut partition.nodes);
    for nodes in lists {
        let heirs: BTreeSet<_> = nodes
            .iter()
            .flat_map(|node| heirs[node.0 as usize].clone())
            .collect();
        *nodes = heirs.into_iter().map(|node| NodeId(node as u32)).collect();
    }
    new.twin.maintenance.clear();
    new
}

fn try_out(site: &Site, workload: &Workload, settings: Settings) -> (Option<Candidate>, usize) {
    // Other nodes would need another fabric.
    let site = &Site {
        fabric: Default::default(),
        ..site.clone()
    };
    let (replay, plan) = (
        replay::run(site, workload, settings, &mut |_| ()).expect("a mix has no fabric to read"),
        Plan::of(site, 1.0, None),
    );
    let Summary {
        node_types,
        all,
        utilisation,
        ..
    } = Summary::of(site, workload, &replay);
    let (price, peak_kw) = (
        plan.price.unwrap_or_default(),
        plan.power.map_or(0.0, |power| power.peak_kw),
    );
    let candidate = Candidate {
        node_types,
        price,
        peak_kw,
        jobs: all.jobs,
        mean_wait_s: all.mean_wait_s,
        utilisation,
    };
    (
        (!replay.overloaded).then_some(candidate),
        replay.longest_queue,
    )
}

/// Seeded mixes within the limits. The site file's own is among them if it is.
fn mixes(
    site: &Site,
    budget: f64,
    power_kw: Option<f64>,
    tries: usize,
    seed: u64,
) -> BTreeSet<Vec<usize>> {
    let mut own = vec![0; site.node_types.len()];
    site.nodes.iter().for_each(|node| own[node.node_type] += 1);
    let fits = |counts: &Vec<usize>| {
        let sum = |each: fn(&site::Physical) -> Option<f64>| {
            site.node_types
                .iter()
                .zip(counts)
                .map(|(kind, &count)| each(&kind.physical).unwrap_or(0.0) * count as f64)
                .sum::<f64>()
        };
        let kw = sum(|node| node.power.map(Power::kilowatts)) + site.room.other_power.kilowatts();
        sum(|node| node.price) <= budget && power_kw.is_none_or(|most| kw <= most)
    };
    let (mut random, mut found) = (Rng::with_seed(seed), BTreeSet::new());
    let draws = std::iter::repeat_with(|| {
        let count = |(kind, &has): (&site::NodeType, &usize)| {
            if kind.role == Role::Compute {
                random.usize(1..=(has as f64 * REACH) as usize)
            } else {
                has
            }
        };
        site.node_types.iter().zip(&own).map(count).collect()
    });
    for counts in [own.clone()]
        .into_iter()
        .chain(draws)
        .take(tries * DRAWS)
        .filter(fits)
    {
        if found.len() < tries {
            found.insert(counts);
        }
    }
    found
}

/// `progress` is told how many mixes are done, and of how many.
pub fn search(
    site: &Site,
    workload: &Workload,
    brief: Brief,
    settings: Settings,
    progress: &(dyn Fn(usize, usize) + Sync),
) -> Result<Search, ParseError> {
    let plan = Plan::of(site, 1.0, None);
    let Some(price) = plan.price.filter(|_| plan.power.is_some()) else {
        return Err(ParseError::new(
            "sizing needs each type of node's price and power",
            "add them under [nodes.NAME]; `hpcsite plan` names what is missing",
        ));
    };
    let room = [site.room.power, site.room.cooling]
        .into_iter()
        .flatten()
        .min();
    let (budget, power_kw) = (
        brief.budget.unwrap_or(price),
        brief.power.or(room).map(Power::kilowatts),
    );
    let mixes = Vec::from_iter(mixes(site, budget, power_kw, brief.tries, settings.seed));
    if mixes.is_empty() {
        return Err(ParseError::new(
            "no mix that was drawn is within that budget and power",
            "raise them, or describe a smaller machine to start from",
        ));
    }
    let patience = |queue: usize| Settings {
        longest_queue: queue.max(500),
        ..settings
    };
    let (present, longest_queue) = try_out(site, workload, patience(workload.jobs.len() / 5));
    let (next, done) = (AtomicUsize::new(0), Mutex::new(Vec::new()));
    let work = || {
        while let Some((index, counts)) = mixes
            .iter()
            .enumerate()
            .nth(next.fetch_add(1, Ordering::Relaxed))
        {
            let (candidate, _) = try_out(
                &resized(site, counts),
                workload,
                patience(longest_queue * 3),
            );
            let mut done = done
                .lock()
                .unwrap_or_else(std::sync::PoisonError::into_inner);
            done.push((index, candidate));
            progress(done.len(), mixes.len());
        }
    };
    std::thread::scope(|scope| {
        (0..std::thread::available_parallelism().map_or(1, usize::from))
            .for_each(|_| drop(scope.spawn(work)))
    });

    // In the order of the mixes, so that the answer does not depend on which thread was quicker.
    let mut done = done
        .into_inner()
        .unwrap_or_else(std::sync::PoisonError::into_inner);
    done.sort_by_key(|&(index, _)| index);
    let mut best: Vec<_> = done
        .into_iter()
        .filter_map(|(_, candidate)| candidate)
        .collect();
    let most_jobs = best.iter().map(|candidate| candidate.jobs).max();
    best.retain(|candidate| Some(candidate.jobs) == most_jobs);
    let too_small = mixes.len() - best.len();
    best.sort_by(|a, b| {
        a.price
            .total_cmp(&b.price)
            .then(a.mean_wait_s.total_cmp(&b.mean_wait_s))
    });
    let mut shortest = f64::INFINITY;
    best.retain(|candidate| {
        let is_quicker = candidate.mean_wait_s < shortest;
        shortest = shortest.min(candidate.mean_wait_s);
        is_quicker
    });
    Ok(Search {
        budget,
        power_kw,
        currency: plan.currency,
        tried: mixes.len(),
        too_small,
        present,
        best,
    })
}
