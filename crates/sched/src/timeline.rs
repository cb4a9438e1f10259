//! The machine's future during one pass: running jobs until their limits, and planned ones after.
//!
//! Nodes are always taken first-fit, in the site file's order. That keeps plans stable: a job
//! backfilled around a plan only removes choices that the plan did not make, so the next pass
//! makes the same plan again.

use std::cell::Cell;
use std::ops::Range;

use fixedbitset::FixedBitSet;
use site::{NodeId, PartitionId, Seconds, Time};

use crate::cluster::{Booking, Cluster, Pool, PoolId, Tenant};
use crate::profile::Profile;
use crate::shortage::{Foothold, Horizon};
use crate::{Demand, JobId, Layout, Resources, Shape, Totals};

/// Where and when a job could run.
#[derive(Clone, Debug)]
pub(crate) struct Placement {
    pub partition: PartitionId,
    pub window: Range<Time>,
    /// Each node with its tasks, and what they take of it.
    pub nodes: Vec<(NodeId, u32, Resources)>,
}

impl Placement {
    pub fn totals(&self) -> Totals {
        self.nodes
            .iter()
            .map(|&(_, _, resources)| resources)
            .collect()
    }

    pub fn time_limit(&self) -> Seconds {
        self.window.end.since(self.window.start)
    }
}

/// One job's demand on one partition.
#[derive(Clone, Copy)]
pub(crate) struct Search<'a> {
    pub cluster: &'a Cluster,
    pub demand: &'a Demand,
    pub partition: PartitionId,
    booking: Option<&'a Booking>,
    foothold: Foothold,
}

impl<'a> Search<'a> {
    /// `None` if the demand names a reservation that is gone.
    pub fn new(
        cluster: &'a Cluster,
        demand: &'a Demand,
        partition: PartitionId,
    ) -> Option<Search<'a>> {
        let booking = match &demand.reservation {
            Some(name) => Some(cluster.booking(name)?),
            None => None,
        };
        Some(Search {
            cluster,
            demand,
            partition,
            booking,
            foothold: Foothold::of(demand),
        })
    }

    fn shape(&self) -> &'a Shape {
        &self.demand.shape
    }

    fn whole_nodes(&self) -> bool {
        self.shape().exclusive || self.cluster.site.partition(self.partition).whole_nodes
    }

    /// The time that the job would have if it started at `start`. A reservation cuts it short.
    pub fn window(&self, start: Time) -> Option<Range<Time>> {
        let end = start + self.demand.time_limit;
        match self.booking.map(|booking| &booking.reservation) {
            Some(own) => (own.start..own.end)
                .contains(&start)
                .then(|| start..end.min(own.end)),
            None => Some(start..end),
        }
    }

    /// Whether the job may use `node` at all.
    pub fn allows(&self, node: NodeId) -> bool {
        self.shape().allows(&self.cluster.site, node)
            && self
                .booking
                .is_none_or(|booking| booking.nodes.contains(node.0 as usize))
    }

    /// Whether no reservation keeps the job off `node` during `window`.
    fn is_open(&self, node: NodeId, window: &Range<Time>) -> bool {
        self.booking.is_some()
            || self
                .cluster
                .bookings_of(node, window.clone())
                .next()
                .is_none()
    }

    /// The slots that `node` offers if it has `free`.
    pub fn slots(&self, node: NodeId, free: Resources) -> u32 {
        let total = self.cluster.pool(node.into()).total;
        let usable = (free == total || !self.whole_nodes()) && self.allows(node);
        if usable {
            self.shape().slots_in(free, total)
        } else {
            0
        }
    }

    /// The nodes that might offer a slot now.
    pub fn candidates(&self) -> impl Iterator<Item = NodeId> + use<'a> {
        self.candidates_for(self.shape().layout.tasks_per_slot())
    }

    fn candidates_for(&self, tasks: u32) -> impl Iterator<Item = NodeId> + use<'a> {
        self.cluster.nodes_with(
            self.partition,
            self.shape().need(tasks, Resources::default()),
        )
    }

    /// Places the job on the first nodes whose `slots` suffice, or says how many slots there are.
    pub fn place<I: Iterator<Item = NodeId>>(
        &self,
        window: Range<Time>,
        nodes: impl Fn(u32) -> I,
        slots: impl Fn(NodeId) -> u32,
    ) -> Result<Placement, u32> {
        let layout = self.shape().layout;
        let together = match layout {
            Layout::Packed { tasks } if tasks > 1 => nodes(tasks)
                .find(|&node| slots(node) >= tasks)
                .map(|node| vec![(node, tasks)]),
            _ => None,
        };
        let dealt = match together {
            Some(dealt) => dealt,
            None => layout.deal(nodes(layout.tasks_per_slot()).map(|node| (node, slots(node))))?,
        };
        let nodes = dealt.into_iter().map(|(node, tasks)| {
            let total = self.cluster.pool(node.into()).total;
            (
                node,
                tasks,
                if self.whole_nodes() {
                    total
                } else {
                    self.shape().need(tasks, total)
                },
            )
        });
        Ok(Placement {
            partition: self.partition,
            window,
            nodes: nodes.collect(),
        })
    }

    /// Where the job would go if `nodes` were all idle.
    pub fn on_idle<I: Iterator<Item = NodeId>>(&self, nodes: impl Fn() -> I) -> Option<Placement> {
        let slots = |node: NodeId| self.slots(node, self.cluster.pool(node.into()).total);
        // Looking for one node that holds a job too wide for any would read every node.
        let widest = self
            .cluster
            .site
            .node_types
            .iter()
            .map(|kind| kind.cores())
            .max();
        let nodes = |tasks| nodes().take(if Some(tasks) > widest { 0 } else { usize::MAX });
        self.place(Time(0)..Time(0) + self.demand.time_limit, nodes, slots)
            .ok()
    }

    /// Whether the job would fit now if reservations and plans did not count.
    pub fn fits_what_is_free(&self) -> bool {
        let slots = |node: NodeId| (node, self.slots(node, self.cluster.pool(node.into()).free));
        self.shape()
            .layout
            .deal(self.candidates().map(slots))
            .is_ok()
    }
}

pub(crate) struct Timeline {
    now: Time,
    /// Only pools that carry a plan need one: the others only gain as their tenants leave.
    profiles: Vec<Option<Profile>>,
    /// Every time at which a pool gains something, in order. Built for the first plan.
    releases: Option<Vec<(Time, PoolId)>>,
}

impl Timeline {
    pub fn new(now: Time) -> Timeline {
        Timeline {
            now,
            profiles: Vec::new(),
            releases: None,
        }
    }

    /// A tenant that is past its limit is being killed, and still has its resources.
    fn leaves(&self, tenant: &Tenant) -> Time {
        tenant.until.max(self.now + Seconds(1))
    }

    fn profile(&self, id: PoolId) -> Option<&Profile> {
        self.profiles.get(id.index())?.as_ref()
    }

    /// What a pool has free throughout `window` if the jobs that are `gone` leave at once.
    fn free(&self, id: PoolId, pool: &Pool, window: &Range<Time>, gone: &[JobId]) -> Resources {
        let sum = |base, counts: &dyn Fn(&Tenant) -> bool| {
            pool.tenants
                .iter()
                .filter(|tenant| counts(tenant))
                .fold(base, |sum: Resources, tenant| sum + tenant.resources)
        };
        let Some(profile) = self.profile(id) else {
            if window.start == self.now && gone.is_empty() {
                return pool.free;
            }
            return sum(pool.free, &|tenant| {
                self.leaves(tenant) <= window.start || gone.contains(&tenant.job)
            });
        };
        let steps = profile.during(window).map(|(time, free)| match gone {
            [] => free,
            _ => sum(free, &|tenant| {
                self.leaves(tenant) > time && gone.contains(&tenant.job)
            }),
        });
        steps.fold(pool.total, Resources::min)
    }

    /// The slots that `node` offers throughout `window` if the jobs that are `gone` leave at once.
    pub fn slots(&self, search: Search, node: NodeId, window: &Range<Time>, gone: &[JobId]) -> u32 {
        // Most nodes that a plan looks at have gone to earlier plans, and this tells soonest.
        let is_planned = |profile: &Profile| profile.runs_short(window, search.foothold.resources);
        if (gone.is_empty() && self.profile(node.into()).is_some_and(is_planned))
            || !search.is_open(node, window)
        {
            return 0;
        }
        search.slots(
            node,
            self.free(node.into(), search.cluster.pool(node.into()), window, gone),
        )
    }

    pub fn has_licences(&self, search: Search, window: &Range<Time>) -> bool {
        let mut licences = search.cluster.licences(&search.demand.licences);
        licences.all(|(id, seats)| {
            self.free(id, search.cluster.pool(id), window, &[])
                .covers(seats)
        })
    }

    /// Where the job can start now without touching a plan. Failing that, the slots that the
    /// nodes offer, if it was they that fell short.
    pub fn fit_now(&self, search: Search) -> Result<Placement, Option<u32>> {
        let window = search
            .window(self.now)
            .filter(|window| self.has_licences(search, window))
            .ok_or(None)?;
        let slots = |node| self.slots(search, node, &window, &[]);
        search
            .place(window.clone(), |tasks| search.candidates_for(tasks), slots)
            .map_err(Some)
    }

    /// The first time and place at which the job fits without touching a plan.
    ///
    /// A node's offer can only rise when something on it ends, so the search steps through those
    /// times and looks at those nodes alone. Offers can fall unseen, as the window slides into a
    /// plan, so they are checked again whenever they seem to suffice.
    pub fn earliest(&mut self, search: Search) -> Option<Placement> {
        self.gather_releases(search.cluster);
        let mut start = search
            .booking
            .map_or(self.now, |booking| booking.reservation.start.max(self.now));
        let mut changed: Vec<NodeId> = match start == self.now {
            true => search.candidates().collect(),
            false => search.cluster.nodes_up(search.partition).collect(),
        };
        let releases = self.releases.as_deref().unwrap_or_default();
        let later = &releases[releases.partition_point(|&(time, _)| time <= start)..];
        let mut later = later.chunk_by(|a, b| a.0 == b.0);
        let mut offers = Offers::new(search.cluster.site.nodes.len());
        let needed = u64::from(search.demand.shape.layout.slots());
        loop {
            let window = search.window(start)?;
            let slots = |node| self.slots(search, node, &window, &[]);
            changed
                .drain(..)
                .for_each(|node| offers.set(node, slots(node)));
            if offers.sum.get() >= needed && self.has_licences(search, &window) {
                let checked = |node| offers.revise(node, slots(node));
                if let Ok(placement) = search.place(window.clone(), |_| offers.nodes(), checked) {
                    return Some(placement);
                }
            }
            let group = later.next()?;
            start = group[0].0;
            changed.extend(
                group
                    .iter()
                    .filter_map(|&(_, pool)| search.cluster.usable_node(pool, search.partition)),
            );
        }
    }

    /// Sets a placement aside. For one that starts now, call this before the job moves in.
    pub fn claim(&mut self, cluster: &Cluster, demand: &Demand, placement: &Placement) {
        let nodes = placement
            .nodes
            .iter()
            .map(|&(node, _, resources)| (node.into(), resources));
        let mut ends = Vec::new();
        for (id, resources) in nodes.chain(cluster.licences(&demand.licences)) {
            if self.profiles.len() <= id.index() {
                self.profiles.resize_with(id.index() + 1, || None);
            }
            let mut profile = self.profiles[id.index()].take().unwrap_or_else(|| {
                let pool = cluster.pool(id);
                let releases = pool
                    .tenants
                    .iter()
                    .map(|tenant| (self.leaves(tenant), tenant.resources));
                Profile::new(self.now, pool.free, releases)
            });
            profile.claim(&placement.window, resources);
            self.profiles[id.index()] = Some(profile);
            ends.push((placement.window.end, id));
        }
        if let Some(releases) = &mut self.releases {
            let at = releases.partition_point(|&(time, _)| time <= placement.window.end);
            releases.splice(at..at, ends);
        }
    }

    /// What the nodes of a partition can lend from now on without touching a plan.
    pub fn horizon(&self, cluster: &Cluster, partition: PartitionId) -> Horizon {
        let mut horizon = Horizon::default();
        let ahead = self.now..Time(i64::MAX);
        for node in cluster.nodes_up(partition) {
            let mut resources = cluster.pool(node.into()).free;
            let profile = self.profile(node.into()).into_iter();
            for (until, free) in profile.flat_map(|profile| profile.during(&ahead)) {
                if !free.covers(resources) {
                    let time = until.since(self.now);
                    horizon.note(Foothold { resources, time });
                    resources = resources.min(free);
                }
            }
            let time = Seconds(u64::MAX);
            horizon.note(Foothold { resources, time });
        }
        horizon
    }

    /// Whether anything has been planned. Until then, jobs that start need no [`Timeline::claim`].
    pub fn has_plans(&self) -> bool {
        self.releases.is_some()
    }

    fn gather_releases(&mut self, cluster: &Cluster) {
        if self.releases.is_some() {
            return;
        }
        let mut releases = Vec::new();
        for (id, pool) in cluster.pools() {
            releases.extend(pool.tenants.iter().map(|tenant| (self.leaves(tenant), id)));
        }
        for booking in &cluster.bookings {
            releases.extend(
                booking
                    .nodes
                    .ones()
                    .map(|node| (booking.reservation.end, NodeId(node as u32).into())),
            );
        }
        releases.sort_unstable_by_key(|&(time, _)| time);
        self.releases = Some(releases);
    }
}

/// The slots that each node was last seen to offer, and how many they offer together.
struct Offers {
    slots: Vec<Cell<u32>>,
    /// The nodes that offer any, and perhaps some that no longer do.
    nodes: FixedBitSet,
    sum: Cell<u64>,
}

impl Offers {
    fn new(nodes: usize) -> Offers {
        Offers {
            slots: vec![Cell::new(0); nodes],
            nodes: FixedBitSet::with_capacity(nodes),
            sum: Cell::new(0),
        }
    }

    fn set(&mut self, node: NodeId, slots: u32) {
        self.nodes.set(node.0 as usize, slots > 0);
        self.revise(node, slots);
    }

    fn revise(&self, node: NodeId, slots: u32) -> u32 {
        let before = self.slots[node.0 as usize].replace(slots);
        self.sum
            .update(|sum| sum + u64::from(slots) - u64::from(before));
        slots
    }

    fn nodes(&self) -> impl Iterator<Item = NodeId> {
        let offering = self.nodes.ones().filter(|&node| self.slots[node].get() > 0);
        offering.map(|node| NodeId(node as u32))
    }
}
