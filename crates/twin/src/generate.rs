//! A seeded workload for a centre that has no history.
//!
//! TARA's three kinds of user are published. Their sizes and times here are assumed.

use std::str::FromStr;

use fastrand::Rng;
use site::{NodeType, ParseError, Seconds, Site, Time};

use crate::workload::{Job, Workload, numbered};

/// 2019-01-07, a Monday.
const START: Time = Time(1_546_819_200);
/// The most that [`activity`] gives.
const BUSIEST: f64 = 1.8;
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
    /// By default AI has what GPU nodes can take, and bioinformatics a quarter of the rest.
    pub mix: Option<Mix>,
    pub seed: u64,
}

/// What the jobs must fit.
struct Machine<'a> {
    /// The nodes of the partitions that are open to all and never preempted.
    plain: Vec<&'a NodeType>,
    with_gpus: Vec<&'a NodeType>,
    widest: u32,
    longest: Seconds,
}

fn log_uniform(random: &mut Rng, low: f64, high: f64) -> f64 {
    low * (high / low).powf(random.f64())
}

impl Machine<'_> {
    fn of(site: &Site) -> Machine<'_> {
        let is_open = |partition: &&site::Partition| {
            partition.default || partition.projects.is_empty() && partition.preempted_by.is_empty()
        };
        let mut nodes: Vec<_> = site
            .partitions
            .iter()
            .filter(is_open)
            .flat_map(|partition| &partition.nodes)
            .collect();
        nodes.sort();
        nodes.dedup();
        let (with_gpus, plain): (Vec<_>, Vec<_>) = nodes
            .into_iter()
            .map(|&node| site.type_of(node))
            .partition(|kind| kind.gpus() > 0);
        let usual = site.partition(site.default_partition());
        let limits = [site.limits.project.cores, site.limits.user.cores]
            .into_iter()
            .flatten();
        let widest = limits.fold(
            usual
                .nodes
                .iter()
                .map(|&node| site.type_of(node).cores())
                .sum::<u32>()
                / 6,
            u32::min,
        );
        Machine {
            plain,
            with_gpus,
            widest: widest.max(1),
            longest: usual.max_time,
        }
    }

    fn draw(&self, kind: Kind, random: &mut Rng) -> Job {
        let pool = if kind == Kind::Ai || self.plain.is_empty() {
            &self.with_gpus
        } else {
            &self.plain
        };
        let node = pool[random.usize(..pool.len())];
        let power_of_two = |random: &mut Rng, most: u32| 1 << random.u32(..=most.ilog2());
        let (cores, gpus, memory_per_core, hours) = match kind {
            Kind::Simulation => (power_of_two(random, self.widest), 0, 0, 48.0),
            Kind::Ai => (node.cores(), node.gpus(), 0, 24.0),
            // They need the memory that the largest nodes have, as often as those occur.
            Kind::Bioinformatics => (
                power_of_two(random, node.cores().min(32)),
                0,
                (node.memory.mib() / u64::from(node.cores())) as u32,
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
    let [plain, with_gpus] = [&machine.plain, &machine.with_gpus].map(|nodes| {
        nodes
            .iter()
            .map(|kind| f64::from(kind.cores()))
            .sum::<f64>()
    });
    let Mix(shares) = recipe
        .mix
        .unwrap_or(Mix([0.75 * plain, with_gpus, 0.25 * plain]));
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
            share * recipe.load * (plain + with_gpus) * SAMPLE as f64
                / (0..SAMPLE).map(work).sum::<f64>()
        } else {
            0.0
        }
    });
    let (rate, mut seconds) = (rates.iter().sum::<f64>(), 0.0);
    let mut workload = Workload::default();
    workload.zone = Some(site.timezone.clone());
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
            ..machine.draw(kind, &mut random)
        });
    }
    Ok(workload)
}
