//! One scheduling pass: start what can start, in order of priority, and backfill around the rest.
//!
//! Planning is lazy. A job that must wait is only noted; its start is planned when a later job
//! could start and must be kept out of its way. On a full machine a pass therefore plans nothing.

use std::ops::ControlFlow;
use std::sync::Arc;

use site::{PartitionId, Seconds, Site, Time};

use crate::cluster::Cluster;
use crate::owed::Owed;
use crate::queue::{Choice, Class, ClassId, Queue};
use crate::search::{Placement, Search};
use crate::shortage::Shortages;
use crate::stamps::Stamps;
use crate::timeline::Timeline;
use crate::walk::{Turn, Walk};
use crate::{Demand, Effect, JobId, Owner, Reason, Run, Scheduler, Totals, limits, preempt};

/// What a run would be given, for pricing.
#[derive(Clone, Copy, Debug)]
pub struct Offer<'a> {
    pub owner: &'a Owner,
    pub partition: PartitionId,
    pub totals: Totals,
    pub time_limit: Seconds,
}

/// Whoever pays for runs. The scheduler starts nothing that they have not agreed to.
pub trait Credit {
    /// Whether the worst case of such a run could be held now.
    fn covers(&self, offer: Offer) -> bool;
}

/// Credit that can be drawn on.
pub trait Purse: Credit {
    /// Holds the worst case of a run that it covers and that starts now. Returns the weight of
    /// each of its seconds in fair share.
    fn hold(&mut self, job: JobId, offer: Offer) -> f64;
}

/// The state of a pass.
#[derive(Default)]
pub(crate) struct Pass {
    now: Time,
    walk: Walk,
    /// Classes that might start. The pass is over once none of them has a turn left.
    hopeful: Vec<ClassId>,
    timeline: Timeline,
    owed: Owed,
    stamps: Stamps,
    depth: Depth,
    shortages: Vec<Shortages>,
    /// Classes for which preemption was tried and would not help.
    beyond_help: Vec<ClassId>,
    /// The partitions that are open to the class whose turn it is.
    open: Vec<PartitionId>,
    /// How many classes have had their turn and got neither a start nor a plan.
    skipped: usize,
    /// The count at which to sweep out the rest. It doubles, so that vain sweeps cost little.
    sweep_at: usize,
}

/// How many more waiting jobs of each partition get a plan.
#[derive(Default)]
pub(crate) struct Depth(Vec<u32>);

impl Depth {
    pub fn new(cluster: &Cluster) -> Depth {
        let mut depth = Depth::default();
        depth.begin(&cluster.site);
        depth
    }

    fn begin(&mut self, site: &Site) {
        self.0.clear();
        self.0
            .resize(site.partitions.len(), site.scheduling.plan_depth);
    }

    pub fn has_room(&self, class: &Class) -> bool {
        class
            .partitions()
            .any(|partition| self.0[partition.0 as usize] > 0)
    }

    pub fn spend(&mut self, partitions: &[PartitionId]) {
        for partition in partitions {
            let left = &mut self.0[partition.0 as usize];
            *left = left.saturating_sub(1);
        }
    }
}

/// Whether there are as many cores free as a class needs, which is quick to tell.
fn has_cores(cluster: &Cluster, class: &Class, partition: PartitionId) -> bool {
    class.cores <= cluster.free_cores()[partition.0 as usize]
}

impl Pass {
    fn begin(&mut self, scheduler: &Scheduler, now: Time) {
        let site = scheduler.site();
        (self.now, self.skipped, self.sweep_at) =
            (now, 0, 512 + scheduler.queue.class_count() / 16);
        self.walk.begin(scheduler, now);
        self.timeline.begin(now);
        self.owed.clear();
        self.stamps.begin(&scheduler.cluster, now);
        self.depth.begin(site);
        self.shortages
            .resize_with(site.partitions.len(), Shortages::default);
        self.shortages.iter_mut().for_each(Shortages::clear);
        self.beyond_help.clear();
    }

    fn next_turn(&mut self, scheduler: &Scheduler) -> Option<Turn> {
        loop {
            let last = *self.hopeful.last()?;
            let class = scheduler
                .queue
                .class(last)
                .filter(|_| self.walk.has_turn(last));
            if class.is_some_and(|class| scheduler.has_hope(class)) {
                return self.walk.pop();
            }
            self.hopeful.pop();
        }
    }

    fn fit_now(
        &mut self,
        cluster: &Cluster,
        demand: &Arc<Demand>,
        partition: PartitionId,
    ) -> Option<Placement> {
        if self.shortages[partition.0 as usize].rule_out(demand) {
            return None;
        }
        match self
            .timeline
            .fit_now(&Search::new(cluster, demand, partition)?)
        {
            Ok(placement) => Some(placement),
            Err(slots) => {
                self.shortages[partition.0 as usize].note(demand, slots?);
                None
            }
        }
    }

    /// Notes a turn that came to nothing. Now and then, drops all the classes that are bound to
    /// fare the same, which is several times quicker than giving each its turn in order.
    fn skip(&mut self, queue: &Queue, cluster: &Cluster) {
        self.skipped += 1;
        if self.skipped == 1 {
            self.walk.retain(queue, |class| {
                let might_fit = |partition| has_cores(cluster, class, partition);
                self.depth.has_room(class) || class.partitions().any(might_fit)
            });
        }
        if self.skipped < self.sweep_at {
            return;
        }
        self.sweep_at *= 2;
        let partitions = cluster.site.partition_ids();
        let horizons: Vec<_> = partitions
            .map(|id| self.timeline.horizon(cluster, id))
            .collect();
        self.walk.retain(queue, |class| {
            let might_fit = |partition: PartitionId| {
                let partition = partition.0 as usize;
                horizons[partition].admits(class.foothold)
                    && !self.shortages[partition].rule_out(&class.key.demand)
            };
            self.depth.has_room(class) || class.partitions().any(might_fit)
        });
    }
}

impl Scheduler {
    /// Starts every job that can start now, and preempts where that lets one start.
    pub fn schedule(&mut self, now: Time, purse: &mut dyn Purse) {
        self.wake(now);
        let mut pass = self.spare_pass.take().unwrap_or_default();
        // Preemption changes when running jobs end, and so every plan: begin again.
        while self.pass(&mut pass, now, purse).is_break() {}
        self.spare_pass = Some(pass);
    }

    /// Whether the head of `class` could start now, or displace a job, for all that is quick to tell.
    fn has_hope(&self, class: &Class) -> bool {
        class.partitions().any(|partition| {
            has_cores(&self.cluster, class, partition) || self.may_preempt(partition)
        })
    }

    fn may_preempt(&self, partition: PartitionId) -> bool {
        let is_below = |other: &site::Partition| other.preempted_by.contains(&partition);
        !self.preemptible.is_empty() && self.site().partitions.iter().any(is_below)
    }

    fn pass(&mut self, pass: &mut Pass, now: Time, purse: &mut dyn Purse) -> ControlFlow<()> {
        let hopeful = self
            .queue
            .classes()
            .filter(|(_, class)| self.has_hope(class));
        pass.hopeful.clear();
        pass.hopeful.extend(hopeful.map(|(id, _)| id));
        if pass.hopeful.is_empty() {
            return ControlFlow::Continue(());
        }
        pass.begin(self, now);
        while let Some(turn) = pass.next_turn(self) {
            let Some(class) = self.queue.class(turn.class) else {
                continue;
            };
            if !self.backfills && !pass.depth.has_room(class) {
                match pass.depth.0.iter().all(|&left| left == 0) {
                    true => break,
                    false => continue,
                }
            }
            if let Some(placement) = self.room_now(pass, class, purse) {
                pass.stamps
                    .note(&self.cluster, class, &[placement.partition]);
                match self.start(turn.job(), &placement, &mut pass.timeline, purse) == turn.job() {
                    true => pass.walk.advance(&self.queue, self.site(), turn),
                    false => pass.walk.repeat(turn),
                }
                continue;
            }
            if !pass.depth.has_room(class) {
                pass.skip(&self.queue, &self.cluster);
                continue;
            }
            pass.open.clear();
            pass.open
                .extend(self.open_partitions(class, turn.earlier_tasks, now, purse));
            if pass.open.is_empty() {
                continue;
            }
            if let Some(victims) = self.victims(pass, turn.class, class) {
                self.preempt(&victims, turn.job(), now);
                return ControlFlow::Break(());
            }
            pass.depth.spend(&pass.open);
            pass.stamps.note(&self.cluster, class, &pass.open);
            pass.owed.add(&self.cluster, &class.key.demand, &pass.open);
            self.pass_over(&mut pass.walk, turn);
        }
        ControlFlow::Continue(())
    }

    /// Moves on from a job that waits to whatever follows it in its class.
    pub(crate) fn pass_over(&self, walk: &mut Walk, mut turn: Turn) {
        turn.earlier_tasks += 1;
        match self
            .job(turn.job())
            .is_some_and(|job| turn.earlier_tasks < job.count())
        {
            true => walk.repeat(turn),
            false => walk.advance(&self.queue, self.site(), turn),
        }
    }

    /// A place where the head of `class` may start now, leaving every higher job's plan alone.
    fn room_now(&self, pass: &mut Pass, class: &Class, purse: &dyn Credit) -> Option<Placement> {
        let (cluster, demand) = (&self.cluster, &class.key.demand);
        let hopeful = |&partition: &PartitionId| has_cores(cluster, class, partition);
        let mut partitions = class.partitions().filter(hopeful).peekable();
        partitions.peek()?;
        let stamp = pass.stamps.of(class);
        if class.refused.get() == Some(stamp) {
            return None;
        }
        let mut lacks_room = true;
        let found = partitions.find_map(|partition| {
            let mut allowed = |placement: &Placement| {
                let actual = Choice {
                    partition: placement.partition,
                    totals: placement.totals(),
                };
                let obstacle =
                    self.policy_obstacle(class, actual, placement.time_limit(), 0, purse);
                lacks_room &= obstacle.is_none();
                obstacle.is_none()
            };
            let mut placement = pass
                .fit_now(cluster, demand, partition)
                .filter(&mut allowed)?;
            let end = placement.window.end;
            // The first plans usually take the room, and then the rest need not be made.
            while let Some(plan) =
                pass.owed
                    .pay_next(&mut pass.timeline, cluster, demand, partition, end)
            {
                if cluster.network.is_some()
                    || !demand.licences.is_empty()
                    || plan.meets(&placement)
                {
                    placement = pass
                        .fit_now(cluster, demand, partition)
                        .filter(&mut allowed)?;
                }
            }
            Some(placement)
        });
        class
            .refused
            .set(Some(stamp).filter(|_| lacks_room && found.is_none()));
        found
    }

    /// The partitions in which only other jobs keep `class` waiting. A job that waits for
    /// anything else gets no plan, since nodes kept for it would stand idle.
    pub(crate) fn open_partitions(
        &self,
        class: &Class,
        earlier_tasks: u32,
        now: Time,
        purse: &dyn Credit,
    ) -> impl Iterator<Item = PartitionId> {
        let open = move |choice: &&Choice| {
            self.obstacle(class, **choice, earlier_tasks, now, purse)
                .is_none()
        };
        let choices = class.traits.choices.iter();
        choices.filter(open).map(|choice| choice.partition)
    }

    /// What would keep `class` out of a partition even if no other job were in its way.
    pub(crate) fn obstacle(
        &self,
        class: &Class,
        choice: Choice,
        earlier_tasks: u32,
        now: Time,
        purse: &dyn Credit,
    ) -> Option<Reason> {
        let demand = &class.key.demand;
        let mut time_limit = demand.time_limit;
        if let Some(name) = &demand.reservation {
            match self
                .cluster
                .booking(name)
                .map(|booking| &booking.reservation)
            {
                Some(own) if now < own.end => {
                    time_limit = time_limit.min(own.end.since(own.start.max(now)))
                }
                _ => return Some(Reason::ReservationOver),
            }
        }
        self.policy_obstacle(class, choice, time_limit, earlier_tasks, purse)
            .or_else(|| {
                let search = self
                    .cluster
                    .has_outages()
                    .then(|| Search::new(&self.cluster, demand, choice.partition))??;
                let unavailable = search
                    .on_idle(|| self.cluster.nodes_up(choice.partition))
                    .is_none();
                unavailable.then_some(Reason::NodesUnavailable)
            })
    }

    fn policy_obstacle(
        &self,
        class: &Class,
        choice: Choice,
        time_limit: Seconds,
        earlier_tasks: u32,
        purse: &dyn Credit,
    ) -> Option<Reason> {
        if let Some((array, throttle)) = class.key.throttle
            && self.running_tasks(array) + earlier_tasks >= throttle
        {
            return Some(Reason::ArrayThrottle(throttle));
        }
        if let Some(ceiling) = self.tallies.ceiling(
            &self.site().limits,
            class.key.owner,
            &limits::of_run(choice.totals),
        ) {
            return Some(Reason::Limit(ceiling));
        }
        let offer = Offer {
            owner: &class.owner,
            partition: choice.partition,
            totals: choice.totals,
            time_limit,
        };
        (!purse.covers(offer)).then_some(Reason::Wallet)
    }

    /// The jobs to displace so that the head of `class` can start, if there is any such need.
    fn victims(&self, pass: &mut Pass, id: ClassId, class: &Class) -> Option<Vec<JobId>> {
        if self.preemptible.is_empty() || pass.beyond_help.contains(&id) {
            return None;
        }
        let mut searches = pass
            .open
            .iter()
            .filter(|&&partition| self.may_preempt(partition))
            .filter_map(|&partition| Search::new(&self.cluster, &class.key.demand, partition));
        let victims = searches.find_map(|search| {
            preempt::Case::new(self, &pass.timeline, &search, pass.now)?;
            let end = pass.now + search.demand.time_limit;
            while pass
                .owed
                .pay_next(
                    &mut pass.timeline,
                    &self.cluster,
                    search.demand,
                    search.partition,
                    end,
                )
                .is_some()
            {}
            Some(preempt::Case::new(self, &pass.timeline, &search, pass.now)?.victims())
        });
        if victims.is_none() {
            pass.beyond_help.push(id);
        }
        // None are needed while those displaced earlier are still leaving.
        victims.filter(|victims| !victims.is_empty())
    }

    fn preempt(&mut self, victims: &[JobId], by: JobId, now: Time) {
        for &victim in victims {
            let partition = self
                .job(victim)
                .and_then(|job| self.partition_of(job.run.as_ref()?));
            let grace = partition.map_or(Seconds(0), |partition| {
                self.site().partition(partition).grace_time
            });
            self.expect_to_leave(victim, now + grace, now);
            self.effects.push(Effect::Preempt { victim, by, grace });
        }
    }

    /// Starts a job, or the first task of an array. Returns the id of what started.
    fn start(
        &mut self,
        id: JobId,
        placement: &Placement,
        timeline: &mut Timeline,
        purse: &mut dyn Purse,
    ) -> JobId {
        let now = placement.window.start;
        let id = self.split_first(id, now);
        let Some(job) = self.job(id) else { return id };
        let time_limit = placement.time_limit();
        let offer = Offer {
            owner: &job.owner,
            partition: placement.partition,
            totals: placement.totals(),
            time_limit,
        };
        let shares = placement
            .nodes
            .iter()
            .map(|&(node, tasks, resources)| self.cluster.carve(node, tasks, resources));
        let run = Run {
            partition: self.site().partition(placement.partition).name.clone(),
            started: now,
            time_limit,
            shares: shares.collect(),
            weight: purse.hold(id, offer),
            leaving: None,
        };
        let claims = Vec::from_iter(placement.claims(&self.cluster, &job.demand));
        timeline.note_start(&placement.window, &claims);
        self.begin_run(id, run, claims, placement.partition);
        id
    }
}
