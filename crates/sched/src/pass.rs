//! One scheduling pass: start what can start, in order of priority, and backfill around the rest.
//!
//! Planning is lazy. A job that must wait is only noted; its start is planned when a later job
//! could start and must be kept out of its way. On a full machine a pass therefore plans nothing.

use std::sync::Arc;

use site::{PartitionId, Seconds, Time};

use crate::cluster::Cluster;
use crate::queue::{Choice, Class, ClassId, Queue, Turn, Walk};
use crate::shortage::Shortages;
use crate::timeline::{Placement, Search, Timeline};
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
struct Pass {
    now: Time,
    walk: Walk,
    timeline: Timeline,
    /// Jobs that wait and are owed a plan, in order.
    unplanned: Vec<(Arc<Demand>, Vec<PartitionId>)>,
    depth: Depth,
    shortages: Vec<Shortages>,
    /// Classes for which preemption was tried and would not help.
    beyond_help: Vec<ClassId>,
    /// How many classes have had their turn and got neither a start nor a plan.
    skipped: usize,
    /// The count at which to sweep out the rest. It doubles, so that vain sweeps cost little.
    sweep_at: usize,
}

/// How many more waiting jobs of each partition get a plan.
pub(crate) struct Depth(Vec<u32>);

impl Depth {
    pub fn new(cluster: &Cluster) -> Depth {
        Depth(vec![
            cluster.site.scheduling.plan_depth;
            cluster.site.partitions.len()
        ])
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

impl Pass {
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
            .fit_now(Search::new(cluster, demand, partition)?)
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

    /// Makes the plans that are owed. Returns whether there were any.
    fn catch_up(&mut self, cluster: &Cluster) -> bool {
        let owed = !self.unplanned.is_empty();
        for (demand, partitions) in self.unplanned.drain(..) {
            plan(&mut self.timeline, cluster, &demand, &partitions);
        }
        owed
    }
}

/// Sets aside the earliest place that any of `partitions` has for a job.
pub(crate) fn plan(
    timeline: &mut Timeline,
    cluster: &Cluster,
    demand: &Demand,
    partitions: &[PartitionId],
) -> Option<Placement> {
    let placement = earliest(timeline, cluster, demand, partitions)?;
    timeline.claim(cluster, demand, &placement);
    Some(placement)
}

pub(crate) fn earliest(
    timeline: &mut Timeline,
    cluster: &Cluster,
    demand: &Demand,
    partitions: &[PartitionId],
) -> Option<Placement> {
    let places = partitions
        .iter()
        .filter_map(|&partition| timeline.earliest(Search::new(cluster, demand, partition)?));
    places.min_by_key(|placement| placement.window.start)
}

impl Scheduler {
    /// Starts every job that can start now, and preempts where that lets one start.
    pub fn schedule(&mut self, now: Time, purse: &mut dyn Purse) {
        self.wake(now);
        // Preemption changes when running jobs end, and so every plan: begin again.
        while self.is_worth_a_pass() && self.pass(now, purse).is_break() {}
    }

    fn is_worth_a_pass(&self) -> bool {
        !self.queue.is_empty()
            && (self.cluster.busy_cores < self.cluster.total_cores || !self.preemptible.is_empty())
    }

    fn pass(&mut self, now: Time, purse: &mut dyn Purse) -> std::ops::ControlFlow<()> {
        let site = self.cluster.site.clone();
        let mut pass = Pass {
            now,
            walk: Walk::new(&self.queue, &site, &self.fair_share, now),
            timeline: Timeline::new(now),
            unplanned: Vec::new(),
            depth: Depth::new(&self.cluster),
            shortages: vec![Shortages::default(); site.partitions.len()],
            beyond_help: Vec::new(),
            skipped: 0,
            sweep_at: 512 + self.queue.class_count() / 16,
        };
        while let Some(turn) = pass.walk.pop().filter(|_| self.is_worth_a_pass()) {
            let Some(class) = self.queue.class(turn.class) else {
                continue;
            };
            if !self.backfills && !pass.depth.has_room(class) {
                match pass.depth.0.iter().all(|&left| left == 0) {
                    true => break,
                    false => continue,
                }
            }
            if let Some(placement) = self.room_now(&mut pass, class, purse) {
                if pass.timeline.has_plans() {
                    pass.timeline
                        .claim(&self.cluster, &class.key.demand, &placement);
                }
                match self.start(turn.job(), &placement, purse) == turn.job() {
                    true => pass.walk.advance(&self.queue, &site, turn),
                    false => pass.walk.repeat(turn),
                }
                continue;
            }
            if !pass.depth.has_room(class) {
                pass.skip(&self.queue, &self.cluster);
                continue;
            }
            let partitions = self.open_partitions(class, turn.earlier_tasks, now, purse);
            if partitions.is_empty() {
                continue;
            }
            if let Some(victims) = self.victims(&mut pass, turn.class, class, &partitions) {
                self.preempt(&victims, turn.job(), now);
                return std::ops::ControlFlow::Break(());
            }
            pass.depth.spend(&partitions);
            pass.unplanned.push((class.key.demand.clone(), partitions));
            self.pass_over(&mut pass.walk, turn);
        }
        std::ops::ControlFlow::Continue(())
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
        let demand = &class.key.demand;
        class.traits.choices.iter().find_map(|choice| {
            let allowed = |placement: &Placement| {
                let actual = Choice {
                    partition: placement.partition,
                    totals: placement.totals(),
                };
                self.policy_obstacle(class, actual, placement.time_limit(), 0, purse)
                    .is_none()
            };
            let placement = pass
                .fit_now(&self.cluster, demand, choice.partition)
                .filter(allowed)?;
            match pass.catch_up(&self.cluster) {
                true => pass
                    .fit_now(&self.cluster, demand, choice.partition)
                    .filter(allowed),
                false => Some(placement),
            }
        })
    }

    /// The partitions in which only other jobs keep `class` waiting. A job that waits for
    /// anything else gets no plan, since nodes kept for it would stand idle.
    pub(crate) fn open_partitions(
        &self,
        class: &Class,
        earlier_tasks: u32,
        now: Time,
        purse: &dyn Credit,
    ) -> Vec<PartitionId> {
        let open = |choice: &&Choice| {
            self.obstacle(class, **choice, earlier_tasks, now, purse)
                .is_none()
        };
        class
            .traits
            .choices
            .iter()
            .filter(open)
            .map(|choice| choice.partition)
            .collect()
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
                let search = Search::new(&self.cluster, demand, choice.partition)?;
                let unavailable = self.cluster.has_outages()
                    && search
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
        let owner = &class.key.owner;
        if let Some((array, throttle)) = class.key.throttle
            && self.running_tasks(array) + earlier_tasks >= throttle
        {
            return Some(Reason::ArrayThrottle(throttle));
        }
        if let Some(ceiling) =
            self.tallies
                .ceiling(&self.site().limits, owner, &limits::of_run(choice.totals))
        {
            return Some(Reason::Limit(ceiling));
        }
        let offer = Offer {
            owner,
            partition: choice.partition,
            totals: choice.totals,
            time_limit,
        };
        (!purse.covers(offer)).then_some(Reason::Wallet)
    }

    /// The jobs to displace so that the head of `class` can start, if there is any such need.
    fn victims(
        &self,
        pass: &mut Pass,
        id: ClassId,
        class: &Class,
        partitions: &[PartitionId],
    ) -> Option<Vec<JobId>> {
        if self.preemptible.is_empty() || pass.beyond_help.contains(&id) {
            return None;
        }
        let mut searches = partitions
            .iter()
            .filter_map(|&partition| Search::new(&self.cluster, &class.key.demand, partition));
        let victims = searches.find_map(|search| {
            preempt::Case::new(self, &pass.timeline, search, pass.now)?;
            pass.catch_up(&self.cluster);
            Some(preempt::Case::new(self, &pass.timeline, search, pass.now)?.victims())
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
    fn start(&mut self, id: JobId, placement: &Placement, purse: &mut dyn Purse) -> JobId {
        let now = placement.window.start;
        let id = self.split_first(id, now);
        let Some(job) = self.job(id) else { return id };
        let (owner, root) = (job.owner.clone(), job.root());
        let time_limit = placement.time_limit();
        let offer = Offer {
            owner: &owner,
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
        self.fair_share.change_flow(&owner, run.weight, now);
        self.edit(id, now, |job| job.run = Some(run));
        self.effects.push(Effect::Start(id));
        self.started_roots.push(root);
        id
    }
}
