//! The machine as it is now: what each running job has, and which nodes take new ones.

use std::ops::Range;
use std::sync::Arc;

use fixedbitset::FixedBitSet;
use rustc_hash::FxHashMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use site::{Bytes, NodeId, NodeName, PartitionId, ReservationName, Role, Site, Time, UserName};

use crate::{Job, JobId, Reservation, Resources, Run, Share};

/// Why a node takes no new jobs.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Outage {
    /// Down rather than drained: its jobs were ended, not left to finish.
    pub down: bool,
    pub reason: String,
    pub author: UserName,
    pub since: Time,
}

/// A node or a licence. A licence is planned like a node whose cores are its seats.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct PoolId(u32);

pub(crate) struct Pool {
    pub total: Resources,
    pub free: Resources,
    pub tenants: Vec<Tenant>,
}

#[derive(Clone, Copy)]
pub(crate) struct Tenant {
    pub job: JobId,
    pub until: Time,
    pub resources: Resources,
}

pub(crate) struct Booking {
    pub reservation: Reservation,
    pub nodes: FixedBitSet,
}

/// Nodes are searched in blocks, so that a busy block costs one comparison.
const BLOCK: usize = u64::BITS as usize;

#[derive(Clone, Copy, Default)]
struct Block {
    up: u64,
    /// The most of each resource that any node of the block has free.
    most_free: Resources,
}

/// Which cores and GPUs of a node are taken.
struct Taken {
    cores: FixedBitSet,
    gpus: FixedBitSet,
}

pub(crate) struct Cluster {
    pub site: Arc<Site>,
    pub bookings: Vec<Booking>,
    pub total_cores: u64,
    pub busy_cores: u64,
    /// The nodes, then the licences.
    pools: Vec<Pool>,
    taken: Vec<Taken>,
    blocks: Vec<Block>,
    /// For each partition, a mask of its nodes in each block.
    members: Vec<Vec<u64>>,
    by_name: FxHashMap<NodeName, NodeId>,
    outages: FxHashMap<NodeId, Outage>,
}

impl PoolId {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

impl From<NodeId> for PoolId {
    fn from(node: NodeId) -> PoolId {
        PoolId(node.0)
    }
}

fn seats(count: u32) -> Resources {
    Resources {
        cores: count,
        ..Resources::default()
    }
}

impl Cluster {
    pub fn new(site: Arc<Site>) -> Cluster {
        let ids = || (0..site.nodes.len() as u32).map(NodeId);
        let compute = || ids().filter(|&id| site.type_of(id).role == Role::Compute);
        let block_count = site.nodes.len().div_ceil(BLOCK);
        let totals = ids().map(|id| Resources::of(site.type_of(id)));
        let taken = totals.clone().map(|total| Taken {
            cores: FixedBitSet::with_capacity(total.cores as usize),
            gpus: FixedBitSet::with_capacity(total.gpus as usize),
        });
        let pools = totals.chain(site.licences.iter().map(|licence| seats(licence.count)));
        let members = site.partitions.iter().map(|partition| {
            let mut masks = vec![0; block_count];
            for node in &partition.nodes {
                masks[node.0 as usize / BLOCK] |= 1 << (node.0 as usize % BLOCK);
            }
            masks
        });
        let mut cluster = Cluster {
            bookings: Vec::new(),
            total_cores: compute()
                .map(|id| u64::from(site.type_of(id).cores()))
                .sum(),
            busy_cores: 0,
            pools: pools
                .map(|total| Pool {
                    total,
                    free: total,
                    tenants: Vec::new(),
                })
                .collect(),
            taken: taken.collect(),
            blocks: vec![
                Block {
                    up: u64::MAX,
                    ..Block::default()
                };
                block_count
            ],
            members: members.collect(),
            by_name: compute()
                .map(|id| (site.node(id).name.clone(), id))
                .collect(),
            outages: FxHashMap::default(),
            site: site.clone(),
        };
        (0..block_count).for_each(|block| cluster.summarise(block));
        cluster
    }

    pub fn pool(&self, id: PoolId) -> &Pool {
        &self.pools[id.0 as usize]
    }

    pub fn pools(&self) -> impl Iterator<Item = (PoolId, &Pool)> {
        (0..).map(PoolId).zip(&self.pools)
    }

    /// The node that `pool` is, if it is one of `partition` that takes jobs.
    pub fn usable_node(&self, pool: PoolId, partition: PartitionId) -> Option<NodeId> {
        let (block, bit) = (pool.0 as usize / BLOCK, pool.0 as usize % BLOCK);
        let mask = self.members[partition.0 as usize].get(block)? & self.blocks[block].up;
        (mask >> bit & 1 == 1).then_some(NodeId(pool.0))
    }

    /// The node of this name, if it is one that runs jobs.
    pub fn node_named(&self, name: &NodeName) -> Option<NodeId> {
        self.by_name.get(name).copied()
    }

    /// The pools of the licences named, each with the seats wanted of it.
    pub fn licences<'a>(
        &'a self,
        wanted: &'a [(String, u32)],
    ) -> impl Iterator<Item = (PoolId, Resources)> + 'a {
        wanted.iter().filter_map(|(name, count)| {
            let index = self
                .site
                .licences
                .iter()
                .position(|licence| licence.name == *name)?;
            Some((
                PoolId((self.site.nodes.len() + index) as u32),
                seats(*count),
            ))
        })
    }

    pub fn nodes_up(&self, partition: PartitionId) -> impl Iterator<Item = NodeId> + '_ {
        self.nodes_with(partition, Resources::default())
    }

    /// In order, the nodes of `partition` that take jobs and have `least` free now.
    pub fn nodes_with(
        &self,
        partition: PartitionId,
        least: Resources,
    ) -> impl Iterator<Item = NodeId> + '_ {
        let blocks = self
            .blocks
            .iter()
            .zip(&self.members[partition.0 as usize])
            .enumerate();
        blocks
            .filter(move |(_, (block, _))| block.most_free.covers(least))
            .flat_map(|(index, (block, members))| {
                let masks = std::iter::successors(Some(block.up & members), |mask| {
                    Some(mask & mask.wrapping_sub(1))
                });
                masks
                    .take_while(|&mask| mask != 0)
                    .map(move |mask| NodeId((index * BLOCK) as u32 + mask.trailing_zeros()))
            })
            .filter(move |&node| self.pool(node.into()).free.covers(least))
    }

    pub fn booking(&self, name: &ReservationName) -> Option<&Booking> {
        self.bookings
            .iter()
            .find(|booking| booking.reservation.name == *name)
    }

    /// The reservations that have `node` at some time in `window`.
    pub fn bookings_of(
        &self,
        node: NodeId,
        window: Range<Time>,
    ) -> impl Iterator<Item = &Reservation> {
        let on_node = self
            .bookings
            .iter()
            .filter(move |booking| booking.nodes.contains(node.0 as usize));
        on_node
            .map(|booking| &booking.reservation)
            .filter(move |reservation| {
                reservation.start < window.end && window.start < reservation.end
            })
    }

    pub fn outage(&self, node: NodeId) -> Option<&Outage> {
        self.outages.get(&node)
    }

    pub fn has_outages(&self) -> bool {
        !self.outages.is_empty()
    }

    pub fn set_outage(&mut self, node: NodeId, outage: Option<Outage>) {
        let (up, bit) = (
            &mut self.blocks[node.0 as usize / BLOCK].up,
            1 << (node.0 as usize % BLOCK),
        );
        if let Some(outage) = outage {
            *up &= !bit;
            self.outages.insert(node, outage);
        } else {
            *up |= bit;
            self.outages.remove(&node);
        }
    }

    /// Picks the lowest free cores and GPUs of a node for a run.
    pub fn carve(&self, node: NodeId, tasks: u32, resources: Resources) -> Share {
        let taken = &self.taken[node.0 as usize];
        let lowest = |set: &FixedBitSet, count: u32| {
            set.zeroes()
                .take(count as usize)
                .map(|index| index as u32)
                .collect()
        };
        Share {
            node: self.site.node(node).name.clone(),
            tasks,
            cores: lowest(&taken.cores, resources.cores),
            gpus: lowest(&taken.gpus, resources.gpus),
            memory: Bytes(resources.memory),
        }
    }

    /// What, if anything, keeps a run that was started under another site file from going on.
    pub fn cannot_host(&self, job: &Job, run: &Run) -> Option<String> {
        let on_nodes = run.shares.iter().find_map(|share| {
            let Some(node) = self.node_named(&share.node) else {
                return Some(format!("it runs on {}, which would be gone", share.node));
            };
            let pool = self.pool(node.into());
            let within = |indexes: &[u32], count| indexes.iter().all(|&index| index < count);
            let fits = pool.free.covers(share.resources())
                && within(&share.cores, pool.total.cores)
                && within(&share.gpus, pool.total.gpus);
            (!fits).then(|| {
                format!(
                    "it uses cores, memory or GPUs that {} would no longer have",
                    share.node
                )
            })
        });
        on_nodes.or_else(|| {
            let short = self
                .licences(&job.demand.licences)
                .any(|(pool, seats)| !self.pool(pool).free.covers(seats));
            short.then(|| "it uses licences that would be gone".to_owned())
        })
    }

    pub fn move_in(&mut self, job: &Job, run: &Run) {
        self.occupy(job, run, true);
    }

    pub fn move_out(&mut self, job: &Job, run: &Run) {
        self.occupy(job, run, false);
    }

    fn occupy(&mut self, job: &Job, run: &Run, moving_in: bool) {
        let change = |pool: &mut Pool, resources| {
            if moving_in {
                pool.free -= resources;
                pool.tenants.push(Tenant {
                    job: job.id,
                    until: run.until(),
                    resources,
                });
            } else {
                pool.free += resources;
                pool.tenants.retain(|tenant| tenant.job != job.id);
            }
        };
        for share in &run.shares {
            let node = self.by_name[&share.node].0 as usize;
            change(&mut self.pools[node], share.resources());
            let taken = &mut self.taken[node];
            share
                .cores
                .iter()
                .for_each(|&core| taken.cores.set(core as usize, moving_in));
            share
                .gpus
                .iter()
                .for_each(|&gpu| taken.gpus.set(gpu as usize, moving_in));
            let cores = share.cores.len() as u64;
            self.busy_cores = if moving_in {
                self.busy_cores + cores
            } else {
                self.busy_cores - cores
            };
            self.summarise(node / BLOCK);
        }
        for (pool, seats) in self.licences(&job.demand.licences).collect::<Vec<_>>() {
            change(&mut self.pools[pool.0 as usize], seats);
        }
    }

    fn summarise(&mut self, block: usize) {
        let nodes = self.pools[..self.site.nodes.len()]
            .iter()
            .skip(block * BLOCK)
            .take(BLOCK);
        self.blocks[block].most_free =
            nodes.fold(Resources::default(), |most, pool| most.max(pool.free));
    }
}
