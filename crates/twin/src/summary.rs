//! A replay in figures.

use std::collections::BTreeMap;

use serde::Serialize;
use site::{Power, Role, Seconds, Site, Su, Time};

use crate::replay::{Fate, Lost, Policy, Replay};
use crate::tidy;
use crate::workload::{Counts, Job, Workload};

/// A shorter run counts as this long, or the briefest jobs would be all of the mean slowdown.
const SHORTEST_RUN: u64 = 10;

#[derive(Clone, Debug, Serialize)]
pub struct Summary {
    pub site: String,
    pub cores: u64,
    pub policy: Policy,
    /// From the first submission to the last end.
    pub since: Time,
    pub until: Time,
    /// The share of all core-seconds in that time that were allocated, from 0 to 1.
    pub utilisation: f64,
    #[serde(flatten)]
    pub all: Figures,
    pub node_types: Vec<TypeUse>,
    pub partitions: Vec<Group>,
    pub sizes: Vec<Group>,
    pub projects: Vec<Group>,
    pub preempted: Lost,
    pub failed: Lost,
    /// Null unless every type of node has its power.
    pub energy_kwh: Option<f64>,
    /// How many jobs each rule for odd ones was used on.
    pub oddities: Counts,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct Figures {
    /// Those that ran to their end.
    pub jobs: u64,
    pub mean_wait_s: f64,
    pub median_wait_s: Seconds,
    pub p95_wait_s: Seconds,
    pub mean_slowdown: f64,
    /// What the same jobs waited on the real machine, if the log says.
    pub recorded_mean_wait_s: Option<f64>,
    pub su: Su,
}

#[derive(Clone, Debug, Serialize)]
pub struct Group {
    pub name: String,
    #[serde(flatten)]
    pub figures: Figures,
}

#[derive(Clone, Debug, Serialize)]
pub struct TypeUse {
    pub name: String,
    pub nodes: u64,
    pub utilisation: f64,
    /// Less than half of it was allocated.
    pub underused: bool,
}

#[derive(Default)]
struct Sums {
    waits: Vec<Seconds>,
    slowdown: f64,
    recorded: (f64, u64),
    su: Su,
}

impl Sums {
    fn add(&mut self, job: &Job, fate: &Fate) {
        self.waits.push(fate.waited);
        self.slowdown +=
            ((fate.waited + fate.ran).0 as f64 / fate.ran.0.max(SHORTEST_RUN) as f64).max(1.0);
        self.recorded = job.waited.map_or(self.recorded, |wait| {
            (self.recorded.0 + wait.0 as f64, self.recorded.1 + 1)
        });
        self.su += fate.su;
    }

    fn figures(mut self) -> Figures {
        let jobs = self.waits.len();
        let mut quantile = |percent: usize| {
            if jobs == 0 {
                Seconds::ZERO
            } else {
                *self.waits.select_nth_unstable((jobs - 1) * percent / 100).1
            }
        };
        let (median_wait_s, p95_wait_s) = (quantile(50), quantile(95));
        let mean = |sum: f64| tidy(sum / jobs.max(1) as f64);
        Figures {
            jobs: jobs as u64,
            mean_wait_s: mean(self.waits.iter().map(|wait| wait.0 as f64).sum()),
            median_wait_s,
            p95_wait_s,
            mean_slowdown: mean(self.slowdown),
            recorded_mean_wait_s: (self.recorded.1 > 0)
                .then(|| tidy(self.recorded.0 / self.recorded.1 as f64)),
            su: self.su,
        }
    }
}

/// The position of a job's class of size.
pub(crate) fn size_of(job: &Job) -> usize {
    protocol::SIZES
        .partition_point(|&fewest| fewest <= job.cores)
        .saturating_sub(1)
}

pub(crate) fn size_name(class: usize) -> String {
    match (protocol::SIZES[class], protocol::SIZES.get(class + 1)) {
        (1, _) => "1 core".to_owned(),
        (fewest, Some(next)) => format!("{fewest} to {} cores", next - 1),
        (fewest, None) => format!("{fewest} cores or more"),
    }
}

impl Summary {
    pub fn of(site: &Site, workload: &Workload, replay: &Replay) -> Summary {
        fn groups<'a, K: Ord>(
            done: impl Iterator<Item = (&'a Job, &'a Fate)>,
            key: impl Fn(&Job, &Fate) -> K,
            name: impl Fn(K) -> String,
        ) -> Vec<Group> {
            let mut sums = BTreeMap::<K, Sums>::new();
            done.for_each(|(job, fate)| sums.entry(key(job, fate)).or_default().add(job, fate));
            sums.into_iter()
                .map(|(key, sums)| Group {
                    name: name(key),
                    figures: sums.figures(),
                })
                .collect()
        }
        let done = || {
            workload
                .jobs
                .iter()
                .zip(&replay.fates)
                .filter(|(_, fate)| fate.partition.is_some())
        };
        let mut projects = groups(
            done(),
            |job, _| &workload.owners[job.owner as usize].project,
            ToString::to_string,
        );
        projects.sort_by_key(|group| std::cmp::Reverse(group.figures.su));

        let span = replay.until.since(replay.since).0.max(1) as f64;
        let mut counts = vec![0_u64; site.node_types.len()];
        site.nodes
            .iter()
            .for_each(|node| counts[node.node_type] += 1);
        let kinds = || {
            site.node_types.iter().zip(&counts).zip(&replay.core_s).map(
                |((kind, &nodes), &core_s)| {
                    (
                        kind,
                        nodes,
                        core_s as f64 / (span * (nodes * u64::from(kind.cores())).max(1) as f64),
                    )
                },
            )
        };
        let working = || kinds().filter(|(kind, ..)| kind.role == Role::Compute);
        let cores: u64 = working()
            .map(|(kind, nodes, _)| nodes * u64::from(kind.cores()))
            .sum();
        let kilowatts = kinds().map(|(kind, nodes, load)| {
            let busy = kind.physical.power?.kilowatts();
            let idle = kind.physical.idle_power.map_or(busy, Power::kilowatts);
            Some((idle + load * (busy - idle)) * nodes as f64)
        });
        let underused = |load: f64| load * 100.0 < protocol::UNDERUSED_PERCENT;
        Summary {
            site: site.name.to_string(),
            cores,
            policy: replay.policy,
            since: replay.since,
            until: replay.until,
            utilisation: tidy(
                replay
                    .core_s
                    .iter()
                    .map(|&core_s| core_s as f64)
                    .sum::<f64>()
                    / (span * cores as f64),
            ),
            all: Figures {
                su: replay.su,
                ..groups(done(), |_, _| (), |()| String::new())
                    .pop()
                    .map(|all| all.figures)
                    .unwrap_or_default()
            },
            node_types: working()
                .map(|(kind, nodes, load)| TypeUse {
                    name: kind.name.clone(),
                    nodes,
                    utilisation: tidy(load),
                    underused: underused(load),
                })
                .collect(),
            partitions: groups(
                done(),
                |_, fate| fate.partition,
                |id| {
                    id.map(|id| site.partition(id).name.to_string())
                        .unwrap_or_default()
                },
            ),
            sizes: groups(done(), |job, _| size_of(job), size_name),
            projects,
            preempted: replay.preempted,
            failed: replay.failed,
            energy_kwh: kilowatts.sum::<Option<f64>>().map(|kw| {
                ((kw + site.room.other_power.kilowatts()) * site.room.pue * span / 3600.0).round()
            }),
            oddities: replay.counts.clone(),
        }
    }
}

/// A wait in its two largest units.
pub fn duration(seconds: f64) -> String {
    report::duration(Seconds(seconds.abs().round() as u64))
}

impl Figures {
    pub const HEADINGS: [&str; 7] = [
        "Jobs",
        "Mean wait",
        "Recorded",
        "Median",
        "95%",
        "Slowdown",
        "SU",
    ];

    /// Under [`Figures::HEADINGS`].
    pub fn cells(&self) -> [String; 7] {
        [
            report::count(self.jobs),
            duration(self.mean_wait_s),
            self.recorded_mean_wait_s.map_or("-".to_owned(), duration),
            report::duration(self.median_wait_s),
            report::duration(self.p95_wait_s),
            format!("{:.1}", self.mean_slowdown),
            report::whole(self.su),
        ]
    }
}
