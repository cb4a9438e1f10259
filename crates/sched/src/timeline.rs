//! The machine's future during one pass: running jobs until their limits, and planned ones after.

use std::cell::Cell;
use std::ops::Range;

use fixedbitset::FixedBitSet;
use site::{NodeId, PartitionId, Seconds, Time};

use crate::cluster::{Cluster, Pool, PoolId, Tenant};
use crate::profile::Profile;
use crate::search::{Placement, Search};
use crate::shortage::{Foothold, Horizon};
use crate::tide::Tide;
use crate::{Demand, JobId, Resources};

#[derive(Default)]
pub(crate) struct Timeline {
    now: Time,
    /// Only pools that carry a plan need one: the others only gain as their tenants leave.
    profiles: Vec<Profile>,
    planned: Vec<PoolId>,
    /// When plans and reservations give each pool back, in order. Begun for the first plan.
    returns: Vec<(Time, PoolId)>,
    knows_reservations: bool,
    /// For each partition.
    tides: Vec<Tide>,
    offers: Offers,
}

impl Timeline {
    pub fn new(now: Time) -> Timeline {
        Timeline {
            now,
            ..Timeline::default()
        }
    }

    /// Forgets every plan, and keeps the memory.
    pub fn begin(&mut self, now: Time) {
        (self.now, self.knows_reservations) = (now, false);
        self.returns.clear();
        self.tides.iter_mut().for_each(Tide::clear);
        for pool in self.planned.drain(..) {
            self.profiles[pool.index()].clear();
        }
    }

    /// A tenant that is past its limit is being killed, and still has its resources.
    fn leaves(&self, until: Time) -> Time {
        until.max(self.now + Seconds(1))
    }

    fn profile(&self, id: PoolId) -> Option<&Profile> {
        self.profiles
            .get(id.index())
            .filter(|profile| !profile.is_empty())
    }

    /// What a pool has free throughout `window`.
    #[inline]
    fn free(&self, id: PoolId, pool: &Pool, window: &Range<Time>) -> Resources {
        match self.profile(id) {
            Some(profile) => profile.least(window),
            None if window.start == self.now => pool.free,
            None => pool.free_without(|tenant| tenant.until <= window.start),
        }
    }

    /// The slots that `node` offers throughout `window`.
    #[inline]
    fn slots(&self, search: &Search, node: NodeId, window: &Range<Time>) -> u32 {
        let free = self.free(node.into(), search.cluster.pool(node.into()), window);
        match free.cores > 0 && search.is_open(node, window) {
            true => search.slots(node, free),
            false => 0,
        }
    }

    /// The same from now on, if the jobs that are `gone` leave at once.
    pub fn slots_without(
        &self,
        search: &Search,
        node: NodeId,
        window: &Range<Time>,
        gone: &[JobId],
    ) -> u32 {
        let free = self.free_without(search.cluster, node.into(), window, gone);
        search.slots(node, free) * u32::from(search.is_open(node, window))
    }

    fn free_without(
        &self,
        cluster: &Cluster,
        id: PoolId,
        window: &Range<Time>,
        gone: &[JobId],
    ) -> Resources {
        let pool = cluster.pool(id);
        let given_back = |time| {
            let goes =
                |tenant: &Tenant| self.leaves(tenant.until) > time && gone.contains(&tenant.job);
            pool.free_without(goes) - pool.free
        };
        match self.profile(id) {
            Some(profile) => {
                let steps = profile
                    .during(window)
                    .map(|(time, free)| free + given_back(time));
                steps.fold(pool.total, Resources::min)
            }
            None => pool.free + given_back(self.now),
        }
    }

    fn has_link(&self, search: &Search, link: PoolId, window: &Range<Time>) -> bool {
        self.free(link, search.cluster.pool(link), window).cores > 0
    }

    /// Whether the job would have a place from now on, if the jobs that are `gone` left at once.
    pub fn fits_without(&self, search: &Search, window: &Range<Time>, gone: &[JobId]) -> bool {
        let slots = |node| self.slots_without(search, node, window, gone);
        let is_free = |link| self.free_without(search.cluster, link, window, gone).cores > 0;
        let nodes = |_| search.cluster.nodes_up(search.partition);
        search.place(window.clone(), nodes, slots, &is_free).is_ok()
    }

    pub fn has_licences(&self, search: &Search, window: &Range<Time>) -> bool {
        let mut licences = search.cluster.licences(&search.demand.licences);
        licences.all(|(id, seats)| self.free(id, search.cluster.pool(id), window).covers(seats))
    }

    /// Where the job can start now without touching a plan. Failing that, the slots that the
    /// nodes offer, if it was they that fell short.
    pub fn fit_now(&self, search: &Search) -> Result<Placement, Option<u32>> {
        let window = search
            .window(self.now)
            .filter(|window| self.has_licences(search, window))
            .ok_or(None)?;
        let slots = |node| self.slots(search, node, &window);
        search
            .place(
                window.clone(),
                |tasks| search.candidates_for(tasks),
                slots,
                &|link| self.has_link(search, link, &window),
            )
            .map_err(Some)
    }

    /// A time before which the job cannot start in `partition`, unless that is `deadline` or later.
    pub fn no_sooner_than(
        &mut self,
        cluster: &Cluster,
        demand: &Demand,
        partition: PartitionId,
        deadline: Time,
    ) -> Option<Time> {
        self.tides
            .resize_with(cluster.site.partitions.len(), Tide::default);
        let tide = &mut self.tides[partition.0 as usize];
        tide.ensure(cluster, partition, self.now);
        tide.first_with(demand.shape.cores(), demand.least_time(), deadline)
    }

    /// The first time and place at which the job fits without touching a plan.
    fn earliest(&mut self, search: &Search, deadline: Time) -> Option<Placement> {
        let soonest =
            self.no_sooner_than(search.cluster, search.demand, search.partition, deadline)?;
        self.note_reservations(search.cluster);
        let mut offers = std::mem::take(&mut self.offers);
        offers.begin(search.cluster.site.nodes.len());
        let placement =
            self.first_to_suffice(search, soonest.max(search.opens())..deadline, &mut offers);
        self.offers = offers;
        placement
    }

    /// A node's offer can only rise when something on it ends, so the search steps through those
    /// times and looks at those nodes alone. Offers can fall unseen, as the window slides into a
    /// plan, so they are checked again whenever they seem to suffice.
    fn first_to_suffice(
        &self,
        search: &Search,
        starts: Range<Time>,
        offers: &mut Offers,
    ) -> Option<Placement> {
        let (cluster, mut start) = (search.cluster, starts.start);
        let mut window = search.window(start).filter(|_| !starts.is_empty())?;
        let ask = |node| offers.set(node, start, self.slots(search, node, &window));
        match start == self.now {
            true => search.candidates().for_each(ask),
            false => cluster.nodes_up(search.partition).for_each(ask),
        }
        let leases = match start == self.now {
            true => cluster.leases_after(Time(i64::MIN)),
            false => cluster.leases_after(start),
        };
        let mut leases = leases
            .map(|(until, claims)| (self.leaves(until), claims))
            .peekable();
        let past = self.returns.partition_point(|&(time, _)| time <= start);
        let mut returns = self.returns[past..].iter().peekable();
        let needed = u64::from(search.demand.shape.layout.slots());
        loop {
            if offers.sum.get() >= needed && self.has_licences(search, &window) {
                let checked =
                    |node| offers.check(node, start, || self.slots(search, node, &window));
                if let Ok(placement) =
                    search.place(window.clone(), |_| offers.nodes(), checked, &|link| {
                        self.has_link(search, link, &window)
                    })
                {
                    return Some(placement);
                }
            }
            let next = [
                leases.peek().map(|lease| lease.0),
                returns.peek().map(|back| back.0),
            ];
            start = next
                .into_iter()
                .flatten()
                .min()
                .filter(|time| starts.contains(time))?;
            window = search.window(start)?;
            let mut ask = |pool| {
                if let Some(node) = cluster.usable_node(pool, search.partition) {
                    offers.set(node, start, self.slots(search, node, &window));
                }
            };
            while let Some((_, claims)) = leases.next_if(|&(time, _)| time == start) {
                claims.iter().for_each(|&(pool, _)| ask(pool));
            }
            while let Some(&(_, pool)) = returns.next_if(|&&(time, _)| time == start) {
                ask(pool);
            }
        }
    }

    /// The earliest place that any of `partitions` has for a job.
    pub fn earliest_of(
        &mut self,
        cluster: &Cluster,
        demand: &Demand,
        partitions: &[PartitionId],
    ) -> Option<Placement> {
        // A later partition is taken only for a sooner start.
        partitions
            .iter()
            .fold(None, |best: Option<Placement>, &partition| {
                let deadline = best.as_ref().map_or(Time::NEVER, |best| best.window.start);
                let search = Search::new(cluster, demand, partition);
                search
                    .and_then(|search| self.earliest(&search, deadline))
                    .or(best)
            })
    }

    /// Sets that place aside.
    pub fn plan(
        &mut self,
        cluster: &Cluster,
        demand: &Demand,
        partitions: &[PartitionId],
    ) -> Option<Placement> {
        let placement = self.earliest_of(cluster, demand, partitions)?;
        let claims = || placement.claims(cluster, demand);
        for (id, resources) in claims() {
            if self.profiles.len() <= id.index() {
                self.profiles.resize_with(id.index() + 1, Profile::default);
            }
            let mut profile = std::mem::take(&mut self.profiles[id.index()]);
            if profile.is_empty() {
                let pool = cluster.pool(id);
                let release = |tenant: &Tenant| (self.leaves(tenant.until), tenant.resources);
                profile.begin(self.now, pool.free, pool.tenants.iter().map(release));
                self.planned.push(id);
            }
            profile.claim(&placement.window, resources);
            self.profiles[id.index()] = profile;
        }
        let cores = placement.totals().cores.into();
        self.tides[placement.partition.0 as usize].claim(&placement.window, cores);
        let end = placement.window.end;
        let (at, count) = (
            self.returns.partition_point(|&(time, _)| time <= end),
            self.returns.len(),
        );
        self.returns.extend(claims().map(|(id, _)| (end, id)));
        self.returns[at..].rotate_left(count - at);
        Some(placement)
    }

    /// Notes a run that starts now. Pools with no plan learn of it from the cluster.
    pub fn note_start(&mut self, window: &Range<Time>, claims: &[(PoolId, Resources)]) {
        for &(id, resources) in claims {
            if self.profile(id).is_some() {
                self.profiles[id.index()].claim(window, resources);
            }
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

    fn note_reservations(&mut self, cluster: &Cluster) {
        if std::mem::replace(&mut self.knows_reservations, true) {
            return;
        }
        for booking in &cluster.bookings {
            let back = |node| (booking.reservation.end, NodeId(node as u32).into());
            self.returns.extend(booking.nodes.ones().map(back));
        }
        self.returns.sort_unstable_by_key(|&(time, _)| time);
    }
}

/// The slots that each node was last seen to offer and for which start, and how many they offer together.
#[derive(Default)]
struct Offers {
    slots: Vec<Cell<(u32, Time)>>,
    /// The nodes that offer any, and perhaps some that no longer do.
    nodes: FixedBitSet,
    sum: Cell<u64>,
}

impl Offers {
    fn begin(&mut self, nodes: usize) {
        self.slots.clear();
        self.slots.resize(nodes, Cell::default());
        self.nodes.clear();
        self.nodes.grow(nodes);
        self.sum.set(0);
    }

    fn set(&mut self, node: NodeId, start: Time, slots: u32) {
        self.nodes.set(node.0 as usize, slots > 0);
        self.revise(node, start, slots);
    }

    /// What `node` offers for `start`, asking only if it has not been seen for that.
    fn check(&self, node: NodeId, start: Time, ask: impl FnOnce() -> u32) -> u32 {
        match self.slots[node.0 as usize].get() {
            (slots, seen) if seen == start => slots,
            _ => self.revise(node, start, ask()),
        }
    }

    fn revise(&self, node: NodeId, start: Time, slots: u32) -> u32 {
        let (before, _) = self.slots[node.0 as usize].replace((slots, start));
        self.sum
            .update(|sum| sum + u64::from(slots) - u64::from(before));
        slots
    }

    fn nodes(&self) -> impl Iterator<Item = NodeId> {
        let offering = self
            .nodes
            .ones()
            .filter(|&node| self.slots[node].get().0 > 0);
        offering.map(|node| NodeId(node as u32))
    }
}
