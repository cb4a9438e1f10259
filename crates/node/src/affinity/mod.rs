//! Gives each task of a node its cores, its GPU and its network card.
//!
//! Every task works out the whole node's plan for itself, from what all of them know alike, and
//! takes its own line. So they agree without talking.

mod task;
mod variables;

use std::cmp::Reverse;

use serde::Serialize;

pub use self::task::Task;
pub use self::variables::{G2g, Variable};
use crate::Ids;
use crate::topology::{Distance, Slot, Topology};

/// What a step has of one node.
#[derive(Clone, Debug)]
pub struct Given {
    pub tasks: usize,
    pub cpus: Cpus,
    pub gpus: Vec<Granted>,
    /// Each task was given GPUs of its own, so `gpus` are only this one's.
    pub gpus_are_own: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Cpus {
    /// To be shared out, at most so many cores to a task if that was asked for.
    Pool(Ids, Option<usize>),
    /// The launcher has bound each task, and that stands. Never empty.
    Bound(Vec<Ids>),
}

/// One of the job's GPUs.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Granted {
    /// Its position in the topology, unless the topology lacks it.
    pub gpu: Option<usize>,
    /// What the job's runtime calls it. Inside a cgroup that is not its index on the node.
    pub label: String,
}

/// One task's part of the node.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Seat {
    pub cpus: Ids,
    /// The NUMA domains of those.
    pub memory: Ids,
    /// A position in [`Given::gpus`].
    #[serde(skip)]
    pub gpu: Option<usize>,
    pub gpu_distance: Option<Distance>,
    /// A position in [`Topology::cards`].
    #[serde(skip)]
    pub card: Option<usize>,
}

pub struct Plan<'a> {
    pub topology: &'a Topology,
    pub given: &'a Given,
    /// By local rank.
    pub seats: Vec<Seat>,
}

impl<'a> Plan<'a> {
    pub fn new(topology: &'a Topology, given: &'a Given) -> Plan<'a> {
        let mut plan = Plan {
            topology,
            given,
            seats: Vec::new(),
        };
        let tasks = given.tasks.max(1);
        let cpus = match &given.cpus {
            Cpus::Bound(masks) => masks.iter().cycle().take(tasks).cloned().collect(),
            Cpus::Pool(pool, width) => plan.share_out(pool, *width, tasks),
        };
        let gpus = plan.match_gpus(&cpus);
        let mut loads = vec![0; topology.cards.len()];
        for (cpus, gpu) in cpus.into_iter().zip(gpus) {
            let slot = gpu.and_then(|gpu| plan.slot(gpu));
            plan.seats.push(Seat {
                memory: topology.domains_of(&cpus),
                gpu_distance: (slot.filter(|_| !cpus.is_empty()))
                    .map(|slot| topology.distance(&cpus, slot)),
                card: plan.nearest_card(&cpus, slot, &mut loads),
                cpus,
                gpu,
            });
        }
        plan
    }

    fn slot(&self, granted: usize) -> Option<&'a Slot> {
        Some(&self.topology.gpus.get(self.given.gpus[granted].gpu?)?.slot)
    }

    /// A GPU whose place is unknown is no worse than any other.
    fn distance(&self, cpus: &Ids, granted: usize) -> Distance {
        (self.slot(granted)).map_or(Distance::Near, |slot| self.topology.distance(cpus, slot))
    }

    /// Equal shares of `pool`, each beside the GPU that its task should get.
    fn share_out(&self, pool: &Ids, width: Option<usize>, tasks: usize) -> Vec<Ids> {
        let cores = self.topology.cores.iter();
        let mut cores: Vec<_> = cores.map(|core| core.threads.within(pool)).collect();
        cores.retain(|threads| !threads.is_empty());
        let count = cores.len();
        if count == 0 {
            return vec![pool.clone(); tasks];
        }
        let most = (count / tasks).max(1);
        let gpus = self.spread(pool, tasks).filter(|_| tasks <= count);
        let Some(gpus) = gpus else {
            let width = width.map_or(most, |width| width.clamp(1, most));
            let share = |task| cores[task * count / tasks..][..width].iter();
            return (0..tasks)
                .map(|task| share(task).flat_map(Ids::iter).collect())
                .collect();
        };
        let distances = |gpu| Vec::from_iter(cores.iter().map(|core| self.distance(core, gpu)));
        let distances: Vec<_> = (0..self.given.gpus.len()).map(distances).collect();
        // Unless it was asked for, a share is as wide as lets every task be near its GPU.
        let fitting = gpus.iter().map(|&gpu| {
            let near = distances[gpu].iter().filter(|&&far| far == Distance::Near);
            let rivals = gpus
                .iter()
                .filter(|&&other| distances[other] == distances[gpu]);
            near.count() / rivals.count()
        });
        let width = width.or(fitting.filter(|&width| width > 0).min());
        let width = width.map_or(most, |width| width.clamp(1, most));
        let (mut shares, mut taken) = (vec![Vec::new(); tasks], vec![false; count]);
        for level in Distance::ALL {
            for (share, &gpu) in shares.iter_mut().zip(&gpus) {
                for core in (0..count).filter(|&core| distances[gpu][core] == level) {
                    if share.len() < width && !std::mem::replace(&mut taken[core], true) {
                        share.push(&cores[core]);
                    }
                }
            }
        }
        let threads = |share: Vec<&Ids>| share.into_iter().flat_map(Ids::iter).collect();
        shares.into_iter().map(threads).collect()
    }

    /// A GPU for each task, evenly over those that `pool` is nearest to, or over all if there are
    /// tasks enough. `None` if the GPUs can say nothing about where tasks should be.
    fn spread(&self, pool: &Ids, tasks: usize) -> Option<Vec<usize>> {
        let mut gpus: Vec<_> = (0..self.given.gpus.len()).collect();
        if self.given.gpus_are_own || gpus.iter().all(|&gpu| self.slot(gpu).is_none()) {
            return None;
        }
        gpus.sort_by_key(|&gpu| self.distance(pool, gpu));
        let furthest = self.distance(pool, gpus[tasks.min(gpus.len()) - 1]);
        let (sure, rest): (Vec<_>, Vec<_>) = (gpus.iter())
            .filter(|&&gpu| self.distance(pool, gpu) <= furthest)
            .partition(|&&gpu| self.distance(pool, gpu) < furthest);
        let mut chosen = match tasks.checked_sub(sure.len()).filter(|_| tasks < gpus.len()) {
            Some(more) => [sure, evenly(&rest, more)].concat(),
            None => evenly(&gpus, tasks),
        };
        chosen.sort_by_key(|&gpu| (self.slot(gpu).map(|slot| slot.cpus.first()), gpu));
        Some(chosen)
    }

    /// The nearest GPU for each task, such that no GPU has two tasks more than another.
    fn match_gpus(&self, cpus: &[Ids]) -> Vec<Option<usize>> {
        let count = self.given.gpus.len();
        let distances = |cpus| Vec::from_iter((0..count).map(|gpu| self.distance(cpus, gpu)));
        let distances: Vec<_> = cpus.iter().map(distances).collect();
        if self.given.gpus_are_own || count == 0 {
            let nearest = |row: &Vec<_>| (0..count).min_by_key(|&gpu| row[gpu]);
            return distances.iter().map(nearest).collect();
        }
        let (mut chosen, mut loads) = (vec![None; cpus.len()], vec![0; count]);
        // The tasks of one GPU, or of one switch, share its link.
        let crowding = |gpu, loads: &[usize]| -> usize {
            let shared = |other| Some(self.slot(gpu)?.shared_with(self.slot(other)?));
            let busy = (0..count).filter(|&other| loads[other] > 0);
            busy.map(|other| loads[other] * shared(other).unwrap_or(0))
                .sum()
        };
        let is_full = cpus.len().is_multiple_of(count);
        // Distances form a tree, so serving the nearest pairs first is the best that can be done.
        for most in [cpus.len() / count, cpus.len().div_ceil(count)] {
            for level in Distance::ALL {
                for (task, choice) in chosen.iter_mut().enumerate() {
                    if choice.is_some() {
                        continue;
                    }
                    let open = (0..count).filter(|&gpu| loads[gpu] < most);
                    *choice =
                        (open.filter(|&gpu| distances[task][gpu] == level)).min_by_key(|&gpu| {
                            match is_full || most * count < cpus.len() {
                                true => 0,
                                false => crowding(gpu, &loads),
                            }
                        });
                    choice.iter().for_each(|&gpu| loads[gpu] += 1);
                }
            }
        }
        chosen
    }

    /// The card nearest to a task's GPU, or else to its cores. Among equals, the least used.
    fn nearest_card(&self, cpus: &Ids, gpu: Option<&Slot>, loads: &mut [usize]) -> Option<usize> {
        let card = (0..loads.len()).min_by_key(|&card| {
            let slot = &self.topology.cards[card].slot;
            let from = gpu.map_or(cpus, |gpu| &gpu.cpus);
            let shared = gpu.map(|gpu| gpu.shared_with(slot));
            (
                self.topology.distance(from, slot),
                Reverse(shared),
                loads[card],
            )
        })?;
        loads[card] += 1;
        Some(card)
    }

    /// What a task's user should know of its seat.
    pub fn warning(&self, task: usize) -> Option<String> {
        let seat = self.seats.get(task)?;
        let label = &self.given.gpus[seat.gpu?].label;
        (seat.gpu_distance? == Distance::OtherSocket).then(|| {
            format!(
                "local task {task} runs on CPUs {}, and the nearest GPU left for it, {label}, is on another socket; it will work, but copy more slowly",
                seat.cpus
            )
        })
    }
}

/// `count` of `all`, at even steps. They repeat if there are too few.
fn evenly(all: &[usize], count: usize) -> Vec<usize> {
    (0..count).map(|at| all[at * all.len() / count]).collect()
}
