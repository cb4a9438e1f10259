//! Reasons and forecasts. They are worked out when asked for, so passes pay nothing for them.

use std::cell::RefCell;
use std::ops::ControlFlow;

use rustc_hash::FxHashMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use site::{NodeName, PartitionId, PartitionName, Time};

use crate::pass::Depth;
use crate::queue::{Class, ClassId};
use crate::search::{Placement, Search};
use crate::timeline::Timeline;
use crate::walk::{Turn, Walk};
use crate::{
    Admitted, Change, Credit, Demand, Job, JobId, Offer, Priority, Progress, Reason, Scheduler,
    admit, change,
};

/// Where and when a pending job starts if every job before it runs to its limit.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Planned {
    pub start: Time,
    pub partition: PartitionName,
    pub nodes: Vec<NodeName>,
}

/// What lies between an eligible job and its start.
#[derive(Clone, Debug, Default)]
pub struct Outlook {
    /// The records in line before it for the same nodes, in order.
    pub ahead: Vec<JobId>,
    /// The running jobs that have the nodes, licences and links that it is waiting for.
    pub in_the_way: Vec<JobId>,
    pub planned: Option<Planned>,
    /// Whether backfill protects that start. If not, it is only the soonest that is possible.
    pub protected: bool,
    /// Changes that would each let it start now.
    pub sooner: Vec<Change>,
}

/// The queue at one moment, for asking about many jobs.
pub struct Survey<'a> {
    scheduler: &'a Scheduler,
    purse: &'a dyn Credit,
    now: Time,
    walk: Walk,
    /// The first job in line in each partition.
    first: Vec<Option<JobId>>,
    obstacles: RefCell<FxHashMap<ClassId, Option<Reason>>>,
}

impl Survey<'_> {
    /// Why a job waits, and its priority. One that runs has no reason, and only one that is
    /// eligible has a priority.
    pub fn standing(&self, job: &Job) -> (Option<Reason>, Priority) {
        let in_line = job.eligible.filter(|_| job.run.is_none());
        let Some((since, (id, class))) =
            in_line.and_then(|since| Some((since, self.scheduler.class_of(job)?)))
        else {
            let reason = match (job.hold, job.dependencies.progress()) {
                (Some(hold), _) => Reason::Held(hold),
                (_, Progress::Impossible) => Reason::DependencyNeverSatisfied,
                (_, Progress::Open | Progress::OpenAfterFailure) => Reason::Dependency,
                (_, Progress::Met) => Reason::BeginTime(job.not_before),
            };
            return (job.run.is_none().then_some(reason), Priority::default());
        };
        let obstacle = *self
            .obstacles
            .borrow_mut()
            .entry(id)
            .or_insert_with(|| self.obstacle(class));
        let in_turn = if self.first.contains(&Some(job.id)) {
            Reason::Resources
        } else {
            Reason::Priority
        };
        (
            obstacle.or(Some(in_turn)),
            self.walk.priority(self.scheduler.site(), class, since),
        )
    }

    /// What keeps a class out of all its partitions, other than the jobs before it.
    fn obstacle(&self, class: &Class) -> Option<Reason> {
        let Survey { scheduler, now, .. } = *self;
        let (cluster, demand) = (&scheduler.cluster, &class.key.demand);
        let reasons = class.traits.choices.iter().map(|&choice| {
            scheduler
                .obstacle(class, choice, 0, now, self.purse)
                .or_else(|| {
                    let search = Search::new(cluster, demand, choice.partition)?;
                    let present = Timeline::new(now);
                    let Some(window) = search.window(now) else {
                        return Some(Reason::ReservationNotStarted(
                            cluster
                                .booking(demand.reservation.as_ref()?)?
                                .reservation
                                .start,
                        ));
                    };
                    if !present.has_licences(&search, &window) {
                        return Some(Reason::Licences);
                    }
                    let reserved = !cluster.bookings.is_empty()
                        && search.fits_what_is_free()
                        && present.fit_now(&search).is_err();
                    reserved.then_some(Reason::NodesReserved)
                })
        });
        reasons.collect::<Option<Vec<_>>>()?.first().copied()
    }
}

impl Scheduler {
    pub fn survey<'a>(&'a self, now: Time, purse: &'a dyn Credit) -> Survey<'a> {
        let mut walk = Walk::new(self, now);
        let mut first = vec![None; self.site().partitions.len()];
        while let Some(turn) = walk.pop().filter(|_| first.contains(&None)) {
            let Some(class) = self.queue.class(turn.class) else {
                continue;
            };
            if class
                .traits
                .choices
                .iter()
                .any(|choice| first[choice.partition.0 as usize].is_none())
            {
                for partition in self.open_partitions(class, 0, now, purse) {
                    first[partition.0 as usize].get_or_insert(turn.job());
                }
            }
        }
        Survey {
            scheduler: self,
            purse,
            now,
            walk,
            first,
            obstacles: RefCell::default(),
        }
    }

    /// The planned start of each job that has one; of an array, its first task's.
    pub fn forecast(&self, now: Time, purse: &dyn Credit) -> FxHashMap<JobId, Planned> {
        let mut plans = FxHashMap::default();
        self.rehearse(
            now,
            purse,
            false,
            |turn, class, partitions, timeline, protected| {
                if let Some(placement) = protected
                    .then(|| timeline.plan(&self.cluster, &class.key.demand, partitions))
                    .flatten()
                {
                    plans
                        .entry(turn.job())
                        .or_insert_with(|| self.planned(&placement));
                }
                ControlFlow::Continue(())
            },
        );
        plans
    }

    /// When a new job could start if only the running jobs and the reservations were before it.
    pub fn soonest(&self, admitted: &Admitted, from: Time) -> Option<Planned> {
        let partitions: Vec<_> = admitted
            .allocations
            .iter()
            .map(|&(partition, _)| partition)
            .collect();
        let placement =
            Timeline::new(from).earliest_of(&self.cluster, &admitted.demand, &partitions)?;
        Some(self.planned(&placement))
    }

    /// `None` for a job that waits for something other than the machine.
    pub fn outlook(&self, job: &Job, now: Time, purse: &dyn Credit) -> Option<Outlook> {
        let (_, own) = self
            .class_of(job)
            .filter(|_| job.eligible.is_some() && job.run.is_none())?;
        let shares_nodes = |partition: PartitionId| {
            let nodes = &self.site().partition(partition).nodes;
            own.traits.choices.iter().any(|choice| {
                nodes.iter().any(|&node| {
                    self.cluster
                        .usable_node(node.into(), choice.partition)
                        .is_some()
                })
            })
        };
        let rivals: Vec<PartitionId> = self
            .site()
            .partition_ids()
            .filter(|&partition| shares_nodes(partition))
            .collect();
        let mut ahead = Vec::new();
        let mut outlook = None;
        self.rehearse(
            now,
            purse,
            true,
            |turn, class, partitions, timeline, protected| {
                if turn.job() == job.id {
                    let placement = timeline.earliest_of(&self.cluster, &job.demand, partitions);
                    let claims = placement
                        .iter()
                        .flat_map(|placement| placement.claims(&self.cluster, &job.demand));
                    let tenants = claims.flat_map(|(pool, _)| &self.cluster.pool(pool).tenants);
                    let mut in_the_way = Vec::from_iter(tenants.map(|tenant| tenant.job));
                    in_the_way.sort_unstable();
                    in_the_way.dedup();
                    outlook = Some(Outlook {
                        ahead: std::mem::take(&mut ahead),
                        in_the_way,
                        planned: placement.map(|placement| self.planned(&placement)),
                        protected,
                        sooner: self.ways_to_start_now(job, partitions, timeline, purse),
                    });
                    return ControlFlow::Break(());
                }
                if turn.earlier_tasks == 0
                    && partitions
                        .iter()
                        .any(|partition| rivals.contains(partition))
                {
                    ahead.push(turn.job());
                }
                if protected {
                    timeline.plan(&self.cluster, &class.key.demand, partitions);
                }
                ControlFlow::Continue(())
            },
        );
        outlook
    }

    /// Walks the queue as a pass does, but starts nothing. `visit` is told whether each job is
    /// within the depth that gets a plan; jobs beyond it are visited only if `thorough`.
    fn rehearse(
        &self,
        now: Time,
        purse: &dyn Credit,
        thorough: bool,
        mut visit: impl FnMut(Turn, &Class, &[PartitionId], &mut Timeline, bool) -> ControlFlow<()>,
    ) {
        let mut walk = Walk::new(self, now);
        let (mut timeline, mut depth) = (Timeline::new(now), Depth::new(&self.cluster));
        while let Some(turn) = walk.pop() {
            let Some(class) = self
                .queue
                .class(turn.class)
                .filter(|class| thorough || depth.has_room(class))
            else {
                continue;
            };
            let open = self.open_partitions(class, turn.earlier_tasks, now, purse);
            let partitions = Vec::from_iter(open);
            if partitions.is_empty() {
                continue;
            }
            let protected = depth.has_room(class);
            if visit(turn, class, &partitions, &mut timeline, protected).is_break() {
                return;
            }
            depth.spend(&partitions);
            match protected {
                true => self.pass_over(&mut walk, turn),
                false => walk.advance(&self.queue, self.site(), turn),
            }
        }
    }

    fn ways_to_start_now(
        &self,
        job: &Job,
        partitions: &[PartitionId],
        timeline: &Timeline,
        purse: &dyn Credit,
    ) -> Vec<Change> {
        let starts = |demand: &Demand, partition| {
            let placement = Search::new(&self.cluster, demand, partition)
                .and_then(|search| timeline.fit_now(&search).ok());
            placement.is_some_and(|placement| {
                purse.covers(Offer {
                    owner: &job.owner,
                    partition,
                    totals: placement.totals(),
                    time_limit: placement.time_limit(),
                })
            })
        };
        let mut changes = change::reductions(&job.demand, |smaller| {
            partitions
                .iter()
                .any(|&partition| starts(smaller, partition))
        });
        let others = self
            .site()
            .partition_ids()
            .filter(|partition| !partitions.contains(partition));
        let others = others.filter(|&other| {
            admit::allocation(&self.cluster, &job.demand, other, Some(&job.owner.project)).is_ok()
                && starts(&job.demand, other)
        });
        changes.extend(
            others.map(|other| Change::Partition(self.site().partition(other).name.clone())),
        );
        changes
    }

    fn planned(&self, placement: &Placement) -> Planned {
        Planned {
            start: placement.window.start,
            partition: self.site().partition(placement.partition).name.clone(),
            nodes: placement
                .nodes
                .iter()
                .map(|&(node, ..)| self.site().node(node).name.clone())
                .collect(),
        }
    }
}
