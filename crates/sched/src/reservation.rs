//! Nodes set aside for a time.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use site::{NodeId, NodeName, PartitionId, ProjectName, ReservationName, Time, UserName};

use crate::cluster::Booking;
use crate::{JobRef, Owner, Scheduler};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Reservation {
    pub name: ReservationName,
    pub start: Time,
    pub end: Time,
    pub nodes: BTreeSet<NodeName>,
    /// These users, and the members of these projects, may submit jobs into it.
    pub users: Vec<UserName>,
    pub projects: Vec<ProjectName>,
    pub maintenance: bool,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum ReservationError {
    #[error("a reservation named {0} exists; delete it or choose another name")]
    Exists(ReservationName),
    #[error("the reservation would be over already; give it an end after its start, and after now")]
    Over,
    #[error("no node named {0} runs jobs here; sinfo -N lists those that do")]
    UnknownNode(NodeName),
    #[error("{node} is reserved by {by} during that time; choose other nodes or another time")]
    Overlaps { node: NodeName, by: ReservationName },
    #[error(
        "job {job} may still be running on {node} by then; start later, or add Flags=IGNORE_JOBS"
    )]
    Busy { node: NodeName, job: JobRef },
    #[error("only {0} nodes are free for that whole time; ask for fewer, or start later")]
    TooFew(usize),
}

impl Reservation {
    pub fn admits(&self, owner: &Owner) -> bool {
        self.users.contains(&owner.user) || self.projects.contains(&owner.project)
    }
}

impl Scheduler {
    pub fn reservations(&self) -> impl Iterator<Item = &Reservation> {
        self.cluster
            .bookings
            .iter()
            .map(|booking| &booking.reservation)
    }

    /// Adds a reservation. With `ignore_jobs`, running jobs may reach into it.
    pub fn reserve(
        &mut self,
        reservation: Reservation,
        ignore_jobs: bool,
        now: Time,
    ) -> Result<(), ReservationError> {
        if self.cluster.booking(&reservation.name).is_some() {
            return Err(ReservationError::Exists(reservation.name));
        }
        if reservation.end <= reservation.start.max(now) {
            return Err(ReservationError::Over);
        }
        let mut nodes = fixedbitset::FixedBitSet::with_capacity(self.site().nodes.len());
        for name in &reservation.nodes {
            let node = self
                .cluster
                .node_named(name)
                .ok_or_else(|| ReservationError::UnknownNode(name.clone()))?;
            self.check_free(node, &reservation, ignore_jobs)?;
            nodes.insert(node.0 as usize);
        }
        self.cluster.touch();
        self.cluster.bookings.push(Booking { reservation, nodes });
        Ok(())
    }

    /// Chooses `count` nodes of a partition that nothing claims during `reservation`.
    pub fn nodes_to_reserve(
        &self,
        reservation: &Reservation,
        partition: PartitionId,
        count: usize,
        ignore_jobs: bool,
    ) -> Result<BTreeSet<NodeName>, ReservationError> {
        let free = self
            .cluster
            .nodes_up(partition)
            .filter(|&node| self.check_free(node, reservation, ignore_jobs).is_ok());
        let nodes: BTreeSet<_> = free
            .take(count)
            .map(|node| self.site().node(node).name.clone())
            .collect();
        if nodes.len() < count {
            Err(ReservationError::TooFew(nodes.len()))
        } else {
            Ok(nodes)
        }
    }

    pub fn unreserve(&mut self, name: &ReservationName) -> Option<Reservation> {
        let index = self
            .reservations()
            .position(|reservation| reservation.name == *name)?;
        self.cluster.touch();
        Some(self.cluster.bookings.remove(index).reservation)
    }

    fn check_free(
        &self,
        node: NodeId,
        reservation: &Reservation,
        ignore_jobs: bool,
    ) -> Result<(), ReservationError> {
        let name = || self.site().node(node).name.clone();
        if let Some(other) = self
            .cluster
            .bookings_of(node, reservation.start..reservation.end)
            .next()
        {
            return Err(ReservationError::Overlaps {
                node: name(),
                by: other.name.clone(),
            });
        }
        let tenants = &self.cluster.pool(node.into()).tenants;
        let late = tenants
            .iter()
            .find(|tenant| !ignore_jobs && tenant.until > reservation.start);
        match late.and_then(|tenant| self.job(tenant.job)) {
            Some(job) => Err(ReservationError::Busy {
                node: name(),
                job: job.reference(),
            }),
            None => Ok(()),
        }
    }
}
