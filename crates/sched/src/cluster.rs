//! The machine as it is now: what each running job has, and which nodes take new ones.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::Arc;

use fixedbitset::FixedBitSet;
use rustc_hash::FxHashMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use site::{
    Bytes, NodeId, NodeName, PartitionId, ReservationName, Role, Site, Time, UserName, Wiring,
};

use crate::network::Network;
use crate::{Demand, Job, JobId, Reservation, Resources, Run, Share};

/// Why a node takes no new jobs.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Outage {
    /// Down rather than drained: its jobs were ended, not left to finish.
    pub down: bool,
    pub reason: String,
    pub author: UserName,
    pub since: Time,
}

/// A node, a licence or a link. The last two are planned like nodes whose cores are their seats.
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

/// What a run takes of each pool: first its nodes, in the order of its shares.
pub(crate) type Claims = Vec<(PoolId, Resources)>;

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
    /// Unless any nodes will do.
    pub network: Option<Network>,
    /// The nodes, then the licences, then the links.
    pools: Vec<Pool>,
    taken: Vec<Taken>,
    /// What the running jobs have, by when they must leave.
    leases: BTreeMap<(Time, JobId), Claims>,
    /// For each node, the partitions that it is in.
    homes: Vec<Vec<PartitionId>>,
    /// For each partition, itself and those that may share a node or a link with it.
    rivals: Vec<Vec<PartitionId>>,
    /// For each partition, the most cores that one of its nodes has.
    widest: Vec<u32>,
    /// For each partition, how often what its nodes offer has changed.
    versions: Vec<u64>,
    /// For each partition, counting nodes that take no jobs.
    free_cores: Vec<u64>,
    blocks: Vec<Block>,
    /// For each partition, a mask of its nodes in each block.
    members: Vec<Vec<u64>>,
    by_name: FxHashMap<NodeName, NodeId>,
    outages: FxHashMap<NodeId, Outage>,
}

impl Pool {
    fn new(total: Resources) -> Pool {
        Pool {
            total,
            free: total,
            tenants: Vec::new(),
        }
    }

    /// What would be free without some of its tenants.
    pub fn free_without(&self, goes: impl Fn(&Tenant) -> bool) -> Resources {
        let leaving = self.tenants.iter().filter(|tenant| goes(tenant));
        leaving.fold(self.free, |free, tenant| free + tenant.resources)
    }
}

impl PoolId {
    pub fn at(index: usize) -> PoolId {
        PoolId(index as u32)
    }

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
        let mut homes = vec![Vec::new(); site.nodes.len()];
        let mut free_cores = vec![0; site.partitions.len()];
        for partition in site.partition_ids() {
            for &node in &site.partition(partition).nodes {
                homes[node.0 as usize].push(partition);
                free_cores[partition.0 as usize] += u64::from(site.type_of(node).cores());
            }
        }
        let mut rivals = vec![BTreeSet::<PartitionId>::new(); site.partitions.len()];
        for together in BTreeSet::from_iter(&homes) {
            for partition in together {
                rivals[partition.0 as usize].extend(together);
            }
        }
        let widest = |partition: &site::Partition| {
            let cores = partition
                .nodes
                .iter()
                .map(|&node| site.type_of(node).cores());
            cores.max().unwrap_or(0)
        };
        let mut cluster = Cluster {
            leases: BTreeMap::new(),
            rivals: rivals.into_iter().map(Vec::from_iter).collect(),
            widest: site.partitions.iter().map(widest).collect(),
            versions: vec![0; site.partitions.len()],
            homes,
            free_cores,
            bookings: Vec::new(),
            total_cores: compute()
                .map(|id| u64::from(site.type_of(id).cores()))
                .sum(),
            busy_cores: 0,
            network: None,
            pools: pools.map(Pool::new).collect(),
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

    /// Has jobs placed as the site file says, before any has moved in.
    pub fn connect(&mut self, wiring: Wiring) {
        let network = Network::new(self.site.fabric.placement, wiring, self.pools.len());
        self.pools
            .extend((0..network.link_count()).map(|_| Pool::new(seats(1))));
        if network.isolates() {
            self.rivals.fill(self.site.partition_ids().collect());
        }
        self.network = Some(network);
    }

    pub fn isolates(&self) -> bool {
        self.network.as_ref().is_some_and(Network::isolates)
    }

    /// The pools of the links that a job on `nodes` has to itself, each with its one seat.
    pub fn links(
        &self,
        nodes: impl Iterator<Item = NodeId>,
    ) -> impl Iterator<Item = (PoolId, Resources)> {
        let links = self.network.as_ref().map(|network| network.links(nodes));
        links.into_iter().flatten().map(|link| (link, seats(1)))
    }

    pub fn pool(&self, id: PoolId) -> &Pool {
        &self.pools[id.0 as usize]
    }

    /// When each running job leaves at the latest, in order, and what it frees.
    pub fn leases(&self) -> impl Iterator<Item = (Time, &[(PoolId, Resources)])> {
        self.leases_after(Time(i64::MIN))
    }

    pub fn leases_after(&self, time: Time) -> impl Iterator<Item = (Time, &[(PoolId, Resources)])> {
        let leases = self.leases.range((time, JobId(u64::MAX))..);
        leases.map(|(&(until, _), claims)| (until, claims.as_slice()))
    }

    /// Whether `pool` is a node of `partition`.
    pub fn has(&self, partition: PartitionId, pool: PoolId) -> bool {
        let mask = self.members[partition.0 as usize].get(pool.index() / BLOCK);
        mask.is_some_and(|mask| mask >> (pool.index() % BLOCK) & 1 == 1)
    }

    pub fn rivals(&self, partition: PartitionId) -> &[PartitionId] {
        &self.rivals[partition.0 as usize]
    }

    pub fn widest(&self, partition: PartitionId) -> u32 {
        self.widest[partition.0 as usize]
    }

    pub fn versions(&self) -> &[u64] {
        &self.versions
    }

    /// Notes a change that may bear on any partition.
    pub fn touch(&mut self) {
        self.versions.iter_mut().for_each(|version| *version += 1);
    }

    /// For each partition, at least as many cores as a job could be given now.
    pub fn free_cores(&self) -> &[u64] {
        &self.free_cores
    }

    /// The node that `pool` is, if it is one of `partition` that takes jobs.
    pub fn usable_node(&self, pool: PoolId, partition: PartitionId) -> Option<NodeId> {
        let is_up = || self.blocks[pool.index() / BLOCK].up >> (pool.index() % BLOCK) & 1 == 1;
        (self.has(partition, pool) && is_up()).then_some(NodeId(pool.0))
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
        self.touch();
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
            let mut indexes = Vec::with_capacity(count as usize);
            indexes.extend(set.zeroes().take(count as usize).map(|index| index as u32));
            indexes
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

    /// What a run that this site can host takes.
    pub fn claims_of(&self, demand: &Demand, run: &Run) -> Claims {
        let claim = |share: &Share| (self.by_name[&share.node].into(), share.resources());
        let nodes = run.shares.iter().map(claim);
        let links = self.links(run.shares.iter().map(|share| self.by_name[&share.node]));
        // Runs that began before jobs were kept apart may want the same link.
        let links = links.filter(|&(link, seat)| self.pool(link).free.covers(seat));
        nodes
            .chain(self.licences(&demand.licences))
            .chain(links)
            .collect()
    }

    pub fn move_in(&mut self, job: JobId, run: &Run, claims: Claims) {
        let until = run.until();
        for &(id, resources) in &claims {
            let pool = &mut self.pools[id.index()];
            pool.free -= resources;
            pool.tenants.push(Tenant {
                job,
                until,
                resources,
            });
        }
        self.mark(run, &claims, true);
        let block_of = |(id, _): &(PoolId, Resources)| id.index() / BLOCK;
        for neighbours in claims[..run.shares.len()].chunk_by(|a, b| block_of(a) == block_of(b)) {
            self.summarise(block_of(&neighbours[0]));
        }
        self.leases.insert((until, job), claims);
    }

    pub fn move_out(&mut self, job: JobId, run: &Run) {
        let claims = self.leases.remove(&(run.until(), job)).unwrap_or_default();
        for (place, &(id, resources)) in claims.iter().enumerate() {
            let pool = &mut self.pools[id.index()];
            pool.free += resources;
            if let Some(at) = pool.tenants.iter().position(|tenant| tenant.job == job) {
                pool.tenants.swap_remove(at);
            }
            if place < run.shares.len() {
                let most = &mut self.blocks[id.index() / BLOCK].most_free;
                *most = most.max(pool.free);
            }
        }
        self.mark(run, &claims, false);
        if self.isolates() {
            self.touch();
        }
    }

    /// Takes or frees a run's own cores and GPUs.
    fn mark(&mut self, run: &Run, claims: &Claims, taken: bool) {
        let shift = |count: u64, by: u64, up| if up { count + by } else { count - by };
        for (share, &(node, _)) in run.shares.iter().zip(claims) {
            let Taken { cores, gpus } = &mut self.taken[node.index()];
            for (set, indexes) in [(cores, &share.cores), (gpus, &share.gpus)] {
                indexes
                    .iter()
                    .for_each(|&index| set.set(index as usize, taken));
            }
            let cores = share.cores.len() as u64;
            self.busy_cores = shift(self.busy_cores, cores, taken);
            for partition in &self.homes[node.index()] {
                self.versions[partition.0 as usize] += 1;
                let free = &mut self.free_cores[partition.0 as usize];
                *free = shift(*free, cores, !taken);
            }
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
