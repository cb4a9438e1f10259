//! Where a job's owner would send it.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;

use ledger::{Allocation, Tariff};
use rustc_hash::FxHashMap;
use sched::{Admitted, Ask, Demand, GpuAsk, MemoryAsk, Owner, Scheduler, Totals};
use site::{Bytes, PartitionId, Seconds, Site};

use crate::workload::{Job, Workload};

/// A job with no partition of its own goes wherever it costs at most this many times the least.
const TOLERANCE: f64 = 1.5;

/// The same for all jobs of one shape, partition and project, whatever their time limits.
pub struct Route {
    /// Its time limit is yet to be set.
    demand: Demand,
    /// By time limit, so that alike jobs share one.
    demands: RefCell<FxHashMap<Seconds, Arc<Demand>>>,
    /// The longest that all its partitions allow.
    pub longest: Seconds,
    /// Its workload names a partition, and it is not going there.
    pub moved: bool,
    /// How many times as long it runs in each partition of the site, and at worst.
    pub slowness: Vec<f64>,
    pub slowest: f64,
}

impl Route {
    pub fn demand(&self, time_limit: Seconds) -> Arc<Demand> {
        let mut known = self.demands.borrow_mut();
        // A log with no limits of its own has as many as it has run times.
        if known.len() > 64 {
            known.clear();
        }
        let new = || {
            Arc::new(Demand {
                time_limit,
                ..self.demand.clone()
            })
        };
        known.entry(time_limit).or_insert_with(new).clone()
    }
}

/// Cores, nodes, GPUs, memory, partition, owner if that matters, and the first limit that it is under.
type Key = (u32, u32, u32, u32, Option<u32>, u32, usize);

pub struct Router {
    known: FxHashMap<Key, Option<Rc<Route>>>,
    /// Of the slowest type of node in each partition.
    efficiency: Vec<f64>,
    /// Every partition's longest time, in order.
    limits: Vec<Seconds>,
    has_private_partitions: bool,
}

pub fn tariff(
    site: &Site,
    partition: PartitionId,
    Totals {
        nodes,
        cores,
        gpus,
        memory,
    }: Totals,
) -> Tariff {
    Tariff::new(
        &site.partition(partition).rate,
        Allocation {
            nodes,
            cores,
            gpus,
            memory,
        },
    )
}

/// As it was recorded if it fits so, and otherwise on any nodes.
fn admit(
    sched: &Scheduler,
    job: &Job,
    owner: &Owner,
    partitions: &[PartitionId],
) -> Option<Admitted> {
    let names = partitions
        .iter()
        .map(|&id| sched.site().partition(id).name.to_string());
    let memory = match job.memory_per_core {
        0 => MemoryAsk::Share,
        mib => MemoryAsk::PerCore(Bytes::from_mib(mib.into())),
    };
    let gpus = (job.gpus > 0).then_some(GpuAsk::Total(job.gpus));
    let ask = Ask {
        partitions: names.collect(),
        time_limit: Some(Seconds(1)),
        tasks: Some(job.cores),
        memory,
        gpus,
        ..Ask::default()
    };
    let spread = (job.nodes > 0).then(|| Ask {
        nodes: Some(job.nodes),
        ..ask.clone()
    });
    spread
        .into_iter()
        .chain([ask])
        .find_map(|ask| sched.admit(&ask, owner).ok())
}

impl Router {
    pub fn new(site: &Site) -> Router {
        let slowest = |partition: &site::Partition| {
            partition
                .nodes
                .iter()
                .map(|&node| site.type_of(node).physical.efficiency)
                .fold(f64::MAX, f64::min)
        };
        let mut limits: Vec<_> = site
            .partitions
            .iter()
            .map(|partition| partition.max_time)
            .collect();
        limits.sort();
        Router {
            known: FxHashMap::default(),
            efficiency: site.partitions.iter().map(slowest).collect(),
            limits,
            has_private_partitions: site
                .partitions
                .iter()
                .any(|partition| !partition.projects.is_empty()),
        }
    }

    /// `None` if nothing here could ever run it.
    pub fn route(
        &mut self,
        sched: &Scheduler,
        workload: &Workload,
        job: &Job,
    ) -> Option<Rc<Route>> {
        let owner = if self.has_private_partitions {
            job.owner
        } else {
            0
        };
        let key = (
            job.cores,
            job.nodes,
            job.gpus,
            job.memory_per_core,
            job.partition,
            owner,
            self.limits.partition_point(|&limit| limit < job.limit),
        );
        if let Some(known) = self.known.get(&key) {
            return known.clone();
        }
        let route = self.find(sched, workload, job).map(Rc::new);
        self.known.entry(key).or_insert(route).clone()
    }

    fn find(&self, sched: &Scheduler, workload: &Workload, job: &Job) -> Option<Route> {
        let (site, owner) = (sched.site(), &workload.owners[job.owner as usize]);
        let named = job
            .partition
            .and_then(|place| site.partition_named(&workload.partitions[place as usize]));
        let own = named.filter(|&own| admit(sched, job, owner, &[own]).is_some());
        // A time that was recorded in its own partition has that partition's efficiency in it.
        let pace = |id: PartitionId| {
            if job.cores > 1 {
                self.efficiency[id.0 as usize]
            } else {
                1.0
            }
        };
        let slowness: Vec<_> = site
            .partition_ids()
            .map(|id| own.map_or(1.0, pace) / pace(id))
            .collect();
        let mut choices = own.map_or_else(|| choose(sched, job, owner, &slowness), |own| vec![own]);
        let first = *choices.first()?;
        for &(_, other) in site
            .twin
            .overflow
            .iter()
            .filter(|&&(from, _)| from == first)
        {
            choices.extend(Some(other).filter(|other| !choices.contains(other)));
        }
        let admitted = admit(sched, job, owner, &choices)?;
        let ids = || admitted.allocations.iter().map(|&(id, _)| id);
        Some(Route {
            longest: ids().map(|id| site.partition(id).max_time).min()?,
            moved: job.partition.is_some() && own.is_none() && site.partitions.len() > 1,
            slowest: ids().map(|id| slowness[id.0 as usize]).fold(0.0, f64::max),
            slowness,
            demand: admitted.demand,
            demands: RefCell::default(),
        })
    }
}

/// The partitions that hold it and are near the cheapest. It avoids, if it can, one that would
/// preempt it, and then one whose time limit would split it.
fn choose(sched: &Scheduler, job: &Job, owner: &Owner, slowness: &[f64]) -> Vec<PartitionId> {
    let site = sched.site();
    let offer = |id: PartitionId| {
        let (partition, totals) = (
            site.partition(id),
            admit(sched, job, owner, &[id])?.allocations.first()?.1,
        );
        let drawbacks = (
            !partition.preempted_by.is_empty(),
            partition.max_time < job.limit,
        );
        Some((
            drawbacks,
            tariff(site, id, totals).price(Seconds::HOUR).0 as f64 * slowness[id.0 as usize],
            !partition.default,
            id,
        ))
    };
    let mut offers: Vec<_> = site.partition_ids().filter_map(offer).collect();
    offers.sort_by(|a, b| a.0.cmp(&b.0).then(a.1.total_cmp(&b.1)).then(a.2.cmp(&b.2)));
    let best = offers.first().copied();
    offers.retain(|offer| {
        best.is_some_and(|best| offer.0 == best.0 && offer.1 <= best.1 * TOLERANCE)
    });
    offers.into_iter().map(|(.., id)| id).collect()
}
