//! A seeded workload for a centre that has no history.
//!
//! TARA's three kinds of user are published. Their sizes and times here are assumed.

use std::collections::BTreeSet;
use std::str::FromStr;

use fastrand::Rng;
use site::{NodeType, ParseError, Partition, Seconds, Site, Time};

use crate::workload::{Job, Workload, numbered};

/// 2019-01-07, a Monday.
const START: Time = Time(1_546_819_200);
/// The most that [`activity`] gives.
const BUSIEST: f64 = 1.8;
/// By default, simulations ask no more than this of their nodes, unless the load itself is more.
const FULLEST: f64 = 0.9;
const MOST_JOBS: usize = 20_000_000;
const PROJECTS_OF_A_KIND: i64 = 18;
/// How many jobs of a kind are drawn to learn its mean size.
const SAMPLE: usize = 20_000;
/// The time limits that people ask for, in minutes.
const LIMITS: [u64; 9] = [10, 30, 60, 120, 240, 480, 1440, 2880, 7200];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Kind {
    Simulation,
    Ai,
    Bioinformatics,
}

const KINDS: [(Kind, &str); 3] = [
    (Kind::Simulation, "simulation"),
    (Kind::Ai, "ai"),
    (Kind::Bioinformatics, "bioinformatics"),
];

/// Each kind's share of the core-seconds, in any unit.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Mix([f64; 3]);

impl FromStr for Mix {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Mix, ParseError> {
        let error = || {
            ParseError::about(
                text,
                "is not a mix",
                "write it like simulation=70,ai=5,bioinformatics=25",
            )
        };
        let mut shares = [0.0; 3];
        for part in text.to_lowercase().split(',') {
            let (name, share) = part.split_once('=').ok_or_else(error)?;
            let kind = KINDS
                .iter()
                .position(|(_, known)| name.trim().len() > 1 && known.starts_with(name.trim()));
            shares[kind.ok_or_else(error)?] = share
                .trim()
                .parse()
                .ok()
                .filter(|share| (0.0..=1e6).contains(share))
                .ok_or_else(error)?;
        }
        (shares.iter().sum::<f64>() > 0.0)
            .then_some(Mix(shares))
            .ok_or_else(error)
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Length {
    Days(u32),
    Jobs(usize),
}

#[derive(Clone, Copy, Debug)]
pub struct Recipe {
    pub length: Length,
    /// The core-seconds asked for, over those that the open partitions have.
    pub load: f64,
    /// By default it follows the hardware; see [`Machine::usual_mix`].
    pub mix: Option<Mix>,
    pub seed: u64,
}

/// What the jobs must fit: the partitions that are open to all and never preempted.
struct Machine<'a> {
    plain: Vec<&'a NodeType>,
    with_gpus: Vec<&'a NodeType>,
    /// The partition with the most memory for each core, unless that is the default one.
    roomy: Option<(&'a Partition, Vec<&'a NodeType>)>,
    widest: u32,
    longest: Seconds,
}

fn log_uniform(random: &mut Rng, low: f64, high: f64) -> f64 {
    low * (high / low).powf(random.f64())
}

fn cores_of(nodes: &[&NodeType]) -> f64 {
    nodes.iter().map(|kind| f64::from(kind.cores())).sum()
}

fn mib_per_core(kind: &NodeType) -> u32 {
    u32::try_from(kind.memory.mib() / u64::from(kind.cores())).unwrap_or(u32::MAX)
}

impl<'a> Machine<'a> {
    fn of(site: &'a Site) -> Machine<'a> {
        let open = site.partitions.iter().filter(|partition| {
            partition.default || partition.projects.is_empty() && partition.preempted_by.is_empty()
        });
        let nodes = BTreeSet::from_iter(open.clone().flat_map(|partition| &partition.nodes));
        let (with_gpus, plain) = nodes
            .into_iter()
            .map(|&node| site.type_of(node))
            .partition(|kind| kind.gpus() > 0);
        let kinds = |partition: &Partition| {
            Vec::from_iter(partition.nodes.iter().map(|&node| site.type_of(node)))
        };
        let room = |kinds: &[&NodeType]| kinds.iter().map(|kind| mib_per_core(kind)).min();
        let usual = site.partition(site.default_partition());
        let usual_kinds = kinds(usual);
        let roomy = open
            .map(|partition| (partition, kinds(partition)))
            .filter(|(_, kinds)| kinds.iter().all(|kind| kind.gpus() == 0))
            .filter(|(_, kinds)| room(kinds) > room(&usual_kinds))
            .max_by_key(|(partition, kinds)| (room(kinds), partition.max_time));
        let limits = [site.limits.project.cores, site.limits.user.cores];
        let sixth = (cores_of(&usual_kinds) / 6.0) as u32;
        Machine {
            plain,
            with_gpus,
            roomy,
            widest: limits.into_iter().flatten().fold(sixth, u32::min).max(1),
            longest: usual.max_time,
        }
    }

    /// AI has what GPU nodes can take, and bioinformatics a quarter of the rest, or more where
    /// simulations would overfill the nodes that are left to them.
    fn usual_mix(&self, load: f64) -> Mix {
        let plain = cores_of(&self.plain);
        let roomy = self
            .roomy
            .as_ref()
            .map_or(0.0, |(_, kinds)| cores_of(kinds));
        let simulation = (0.75 * plain).min((plain - roomy) * (FULLEST / load).max(1.0));
        Mix([simulation, cores_of(&self.with_gpus), plain - simulation])
    }

    fn draw(&self, kind: Kind, random: &mut Rng) -> Job {
        let pool = match (kind, &self.roomy) {
            (Kind::Bioinformatics, Some((_, kinds))) => kinds,
            _ if kind == Kind::Ai || self.plain.is_empty() => &self.with_gpus,
            _ => &self.plain,
        };
        let node = pool[random.usize(..pool.len())];
        let power_of_two = |random: &mut Rng, most: u32| 1 << random.u32(..=most.ilog2());
        let (cores, gpus, memory_per_core, hours) = match kind {
            Kind::Simulation => (power_of_two(random, self.widest), 0, 0, 48.0),
            Kind::Ai => (node.cores(), node.gpus(), 0, 24.0),
            Kind::Bioinformatics => (
                power_of_two(random, node.cores().min(32)),
                0,
                mib_per_core(node),
                24.0,
            ),
        };
        let longest = (hours * 3600.0_f64).min(self.longest.0 as f64);
        let runs_for = log_uniform(random, longest.min(120.0), longest);
        let wanted = runs_for * log_uniform(random, 1.0, 5.0);
        let limit = LIMITS
            .into_iter()
            .map(|minutes| Seconds(minutes * 60))
            .find(|limit| limit.0 as f64 >= wanted);
        Job {
            runs_for: Seconds(runs_for as u64),
            limit: limit.unwrap_or(self.longest).min(self.longest),
            cores,
            gpus,
            memory_per_core,
            ..Job::default()
        }
    }
}

/// How busy people are at a time, where 1 is the mean of a week: more by day, and less at weekends.
fn activity(seconds: f64) -> f64 {
    let days = seconds / Seconds::DAY.0 as f64;
    let week = if days % 7.0 < 5.0 { 1.2 } else { 0.5 };
    week * (1.0 - 0.5 * (days * std::f64::consts::TAU).cos())
}

pub fn generate(site: &Site, recipe: Recipe) -> Result<Workload, ParseError> {
    let (machine, mut random) = (Machine::of(site), Rng::with_seed(recipe.seed));
    let cores = cores_of(&machine.plain) + cores_of(&machine.with_gpus);
    let Mix(shares) = recipe.mix.unwrap_or_else(|| machine.usual_mix(recipe.load));
    if shares[Kind::Ai as usize] > 0.0 && machine.with_gpus.is_empty() {
        return Err(ParseError::new(
            "the mix has AI jobs, and no open partition has GPUs",
            "leave ai out",
        ));
    }
    // Each kind's jobs a second.
    let rates = KINDS.map(|(kind, _)| {
        let share = shares[kind as usize] / shares.iter().sum::<f64>();
        let work = |_| {
            let job = machine.draw(kind, &mut random);
            f64::from(job.cores) * job.runs_for.0 as f64
        };
        if share > 0.0 {
            share * recipe.load * cores * SAMPLE as f64 / (0..SAMPLE).map(work).sum::<f64>()
        } else {
            0.0
        }
    });
    let (rate, mut seconds) = (rates.iter().sum::<f64>(), 0.0);
    let mut workload = Workload::default();
    workload.zone = Some(site.timezone.clone());
    let roomy = machine.roomy.as_ref();
    let roomy = roomy.map(|(partition, _)| workload.partition(partition.name.as_str()));
    loop {
        seconds += crate::exponential(&mut random, 1.0 / (rate * BUSIEST));
        match recipe.length {
            Length::Days(days) if seconds > f64::from(days) * Seconds::DAY.0 as f64 => break,
            Length::Jobs(jobs) if workload.jobs.len() >= jobs => break,
            _ if workload.jobs.len() >= MOST_JOBS || seconds > 1e10 => {
                return Err(ParseError::new(
                    "that is over 20 million jobs, or centuries of them",
                    "make it shorter",
                ));
            }
            _ if random.f64() * BUSIEST > activity(seconds) => continue,
            _ => {}
        }
        let mut lot = random.f64() * rate;
        let chosen = rates.iter().position(|rate| {
            lot -= rate;
            lot < 0.0
        });
        let (kind, _) = KINDS[chosen.unwrap_or(0)];
        // A few projects of each kind do most of its work.
        let project = kind as i64 * PROJECTS_OF_A_KIND
            + (random.f64().powi(2) * PROJECTS_OF_A_KIND as f64) as i64
            + 1;
        let owner = workload.owner(numbered(project * 10 + random.i64(0..4), project));
        workload.add(Job {
            submitted: START + Seconds(seconds as u64),
            owner,
            partition: roomy.filter(|_| kind == Kind::Bioinformatics),
            ..machine.draw(kind, &mut random)
        });
    }
    Ok(workload)
}
