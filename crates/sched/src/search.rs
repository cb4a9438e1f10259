//! One job's demand on one partition, and the choice of its nodes.
//!
//! Unless the site places jobs by its fabric, nodes are taken first-fit, in the site file's order.
//! That keeps plans stable: a job backfilled around a plan only removes choices that the plan did
//! not make, so the next pass makes the same plan again.

use std::ops::Range;

use site::{NodeId, PartitionId, Seconds, Time};

use crate::cluster::{Booking, Cluster, PoolId};
use crate::shape::Gauge;
use crate::{Demand, Layout, Resources, Shape, Totals};

/// Where and when a job could run.
#[derive(Clone, Debug)]
pub(crate) struct Placement {
    pub partition: PartitionId,
    pub window: Range<Time>,
    /// In order, each node with its tasks, and what they take of it.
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

    /// Whether the two may want the same thing.
    pub fn meets(&self, other: &Placement) -> bool {
        let has = |node| other.nodes.binary_search_by_key(&node, |own| own.0).is_ok();
        self.nodes.iter().any(|&(node, ..)| has(node))
    }

    /// What it takes of each pool: first its nodes, in order.
    pub fn claims<'a>(
        &'a self,
        cluster: &'a Cluster,
        demand: &'a Demand,
    ) -> impl Iterator<Item = (PoolId, Resources)> + 'a {
        let nodes = self
            .nodes
            .iter()
            .map(|&(node, _, resources)| (node.into(), resources));
        let links = cluster.links(self.nodes.iter().map(|&(node, ..)| node));
        nodes.chain(cluster.licences(&demand.licences)).chain(links)
    }
}

/// One job's demand on one partition.
pub(crate) struct Search<'a> {
    pub cluster: &'a Cluster,
    pub demand: &'a Demand,
    pub partition: PartitionId,
    booking: Option<&'a Booking>,
    /// For the partition's first node, which most of its nodes are like.
    gauge: Gauge,
    is_choosy: bool,
    whole_nodes: bool,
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
        let first = cluster.site.partition(partition).nodes.first();
        Some(Search {
            cluster,
            demand,
            partition,
            booking,
            gauge: demand.shape.gauge(
                first.map_or_else(Resources::default, |&node| cluster.pool(node.into()).total),
            ),
            is_choosy: booking.is_some() || demand.shape.is_choosy(),
            whole_nodes: demand.shape.exclusive || cluster.site.partition(partition).whole_nodes,
        })
    }

    fn shape(&self) -> &'a Shape {
        &self.demand.shape
    }

    /// When its reservation begins, if it has one.
    pub fn opens(&self) -> Time {
        self.booking
            .map_or(Time(i64::MIN), |booking| booking.reservation.start)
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
    #[inline]
    pub fn allows(&self, node: NodeId) -> bool {
        !self.is_choosy
            || self.shape().allows(&self.cluster.site, node)
                && self
                    .booking
                    .is_none_or(|booking| booking.nodes.contains(node.0 as usize))
    }

    /// Whether no reservation keeps the job off `node` during `window`.
    pub fn is_open(&self, node: NodeId, window: &Range<Time>) -> bool {
        self.booking.is_some()
            || self
                .cluster
                .bookings_of(node, window.clone())
                .next()
                .is_none()
    }

    /// The slots that `node` offers if it has `free`.
    #[inline]
    pub fn slots(&self, node: NodeId, free: Resources) -> u32 {
        let total = self.cluster.pool(node.into()).total;
        let usable = (free == total || !self.whole_nodes) && self.allows(node);
        match usable {
            true if total == self.gauge.total => self.gauge.slots_in(free),
            true => self.shape().gauge(total).slots_in(free),
            false => 0,
        }
    }

    /// The nodes that might offer a slot now.
    pub fn candidates(&self) -> impl Iterator<Item = NodeId> + use<'a> {
        self.candidates_for(self.shape().layout.tasks_per_slot())
    }

    pub fn candidates_for(&self, tasks: u32) -> impl Iterator<Item = NodeId> + use<'a> {
        self.cluster.nodes_with(
            self.partition,
            self.shape().need(tasks, Resources::default()),
        )
    }

    /// Places the job where `slots` and the links that are free suffice, or says how many slots
    /// there are. `nodes` are those that might hold so many tasks.
    pub fn place<I: Iterator<Item = NodeId>>(
        &self,
        window: Range<Time>,
        nodes: impl Fn(u32) -> I,
        slots: impl Fn(NodeId) -> u32,
        is_free: &dyn Fn(PoolId) -> bool,
    ) -> Result<Placement, u32> {
        let (Some(network), layout) = (&self.cluster.network, self.shape().layout) else {
            return self.first_fit(window, nodes, slots);
        };
        let offers = nodes(layout.tasks_per_slot()).map(|node| (node, slots(node)));
        let chosen = network.choose(offers, layout.slots(), is_free)?;
        Ok(Placement {
            partition: self.partition,
            window,
            nodes: layout.deal(chosen.into_iter(), |node, tasks| self.given(node, tasks))?,
        })
    }

    fn given(&self, node: NodeId, tasks: u32) -> (NodeId, u32, Resources) {
        let total = self.cluster.pool(node.into()).total;
        match self.whole_nodes {
            true => (node, tasks, total),
            false => (node, tasks, self.shape().need(tasks, total)),
        }
    }

    fn first_fit<I: Iterator<Item = NodeId>>(
        &self,
        window: Range<Time>,
        nodes: impl Fn(u32) -> I,
        slots: impl Fn(NodeId) -> u32,
    ) -> Result<Placement, u32> {
        let layout = self.shape().layout;
        // Looking for one node that holds a job too wide for any would read every node.
        let fits_a_node = self.shape().cores() <= self.cluster.widest(self.partition).into();
        let together = match layout {
            Layout::Packed { tasks } if tasks > 1 && fits_a_node => {
                nodes(tasks).find(|&node| slots(node) >= tasks)
            }
            _ => None,
        };
        let nodes = match together {
            Some(node) => vec![self.given(node, layout.tasks())],
            None => {
                let offers = nodes(layout.tasks_per_slot()).map(|node| (node, slots(node)));
                layout.deal(offers, |node, tasks| self.given(node, tasks))?
            }
        };
        Ok(Placement {
            partition: self.partition,
            window,
            nodes,
        })
    }

    /// A place that the job would have if `nodes` were all idle.
    pub fn on_idle<I: Iterator<Item = NodeId>>(&self, nodes: impl Fn() -> I) -> Option<Placement> {
        let slots = |node: NodeId| self.slots(node, self.cluster.pool(node.into()).total);
        self.first_fit(
            Time(0)..Time(0) + self.demand.time_limit,
            |_| nodes(),
            slots,
        )
        .ok()
    }

    /// Whether the job would fit now if reservations and plans did not count.
    pub fn fits_what_is_free(&self) -> bool {
        let free = |pool| self.cluster.pool(pool).free;
        let slots = |node: NodeId| self.slots(node, free(node.into()));
        let nodes = |tasks| self.candidates_for(tasks);
        self.place(Time(0)..Time(0), nodes, slots, &|link| free(link).cores > 0)
            .is_ok()
    }
}
