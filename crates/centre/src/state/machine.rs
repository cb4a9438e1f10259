//! Nodes and reservations: changing them, and showing them.

use std::collections::BTreeSet;

use protocol::{
    Cause, ClusterView, LicenceView, NodeChange, NodeChoice, NodeView, PartitionView, Person,
    Refusal, RefusalKind, Reserve, SetNodes, Status,
};
use rustc_hash::FxHashMap;
use sched::{Misfit, Outage, Reservation, ReservationError, Resources};
use site::{Favour, NodeId, PartitionId, ReservationName, Role, Seconds, Time};

use super::submit::check_text;
use super::{Centre, Done, refuse};

fn refused(error: ReservationError) -> Refusal {
    Refusal::new(RefusalKind::Reservation, error, "")
}

impl Centre {
    fn compute_nodes(&self) -> impl Iterator<Item = NodeId> + '_ {
        let site = self.site();
        (0..site.nodes.len() as u32)
            .map(NodeId)
            .filter(|&node| site.type_of(node).role == Role::Compute)
    }

    pub(super) fn set_nodes(&mut self, caller: &Person, change: SetNodes, now: Time) -> Done {
        let ids = change.nodes.iter().map(|name| {
            self.sched
                .node_named(name)
                .ok_or_else(|| Misfit::UnknownNode(name.clone()))
        });
        let ids = ids.collect::<Result<Vec<_>, _>>()?;
        let outage = match change.state {
            NodeChange::Resume => None,
            NodeChange::Drain { reason } => Some((false, reason)),
            NodeChange::Down { reason } => Some((true, reason)),
        };
        let outage = outage.map(|(down, reason)| Outage {
            down,
            reason,
            author: caller.name.clone(),
            since: now,
        });
        if let Some(outage) = &outage {
            check_text("reason", outage.reason.len())?;
            if outage.reason.trim().is_empty() {
                return refuse(
                    RefusalKind::Invalid,
                    "a node is taken out only with a reason",
                    "add Reason=\"...\"",
                );
            }
        }
        for (name, id) in change.nodes.iter().zip(ids) {
            self.store.put_outage(name, outage.as_ref())?;
            self.store
                .add_node_event(name.as_str(), outage.as_ref(), now)?;
            self.sched.set_outage(id, outage.clone());
            if let Some(Outage { reason, .. }) = outage.as_ref().filter(|outage| outage.down) {
                for job in self.sched.jobs_on(id).collect::<Vec<_>>() {
                    self.stop(
                        job,
                        Cause::NodeDown {
                            reason: format!("{name}: {reason}"),
                        },
                        Seconds::ZERO,
                        now,
                    )?;
                }
            }
        }
        Ok(self.apply_effects(now)?)
    }

    /// The nodes that are drained or down.
    pub fn outages(&self) -> impl Iterator<Item = (NodeId, &Outage)> {
        (self.compute_nodes()).filter_map(|node| Some((node, self.sched.outage(node)?)))
    }

    pub(super) fn reserve(&mut self, reserve: Reserve, now: Time) -> Done<Reservation> {
        let Reserve {
            name,
            start,
            end,
            nodes,
            users,
            projects,
            maintenance,
            ignore_jobs,
        } = reserve;
        for project in &projects {
            self.known_project(project.as_str())?;
        }
        let holder = users
            .first()
            .map(|user| user.as_str())
            .or(projects.first().map(|project| project.as_str()));
        let name = match name {
            Some(name) => name,
            None => self.unused_name(holder.unwrap_or_default())?,
        };
        let mut reservation = Reservation {
            name,
            start,
            end,
            nodes: BTreeSet::new(),
            users,
            projects,
            maintenance,
        };
        let names = |ids: &mut dyn Iterator<Item = NodeId>| {
            ids.map(|id| self.site().node(id).name.clone()).collect()
        };
        reservation.nodes = match nodes {
            NodeChoice::Named(nodes) => nodes.into_iter().collect(),
            NodeChoice::All(None) => names(&mut self.compute_nodes()),
            NodeChoice::All(partition) => names(
                &mut self
                    .site()
                    .partition(self.partition_or_default(partition)?)
                    .nodes
                    .iter()
                    .copied(),
            ),
            NodeChoice::Count(count, partition) => {
                let partition = self.partition_or_default(partition)?;
                self.sched
                    .nodes_to_reserve(&reservation, partition, count as usize, ignore_jobs)
                    .map_err(refused)?
            }
        };
        if reservation.nodes.is_empty() {
            return refuse(
                RefusalKind::Reservation,
                "a reservation needs at least one node",
                "give Nodes= or NodeCnt=",
            );
        }
        self.sched
            .reserve(reservation.clone(), ignore_jobs, now)
            .map_err(refused)?;
        self.store.put_reservation(&reservation)?;
        Ok(reservation)
    }

    pub(super) fn partition_or_default(&self, name: Option<String>) -> Result<PartitionId, Misfit> {
        name.map_or(Ok(self.site().default_partition()), |name| {
            sched::partition_named(self.site(), &name)
        })
    }

    fn unused_name(&self, holder: &str) -> Done<ReservationName> {
        let candidates = [holder, "reservation"].into_iter().flat_map(|stem| {
            (1..10_000).map_while(move |number| format!("{stem}_{number}").parse().ok())
        });
        let mut unused =
            candidates.filter(|name| self.sched.reservations().all(|other| other.name != *name));
        unused.next().map_or_else(
            || {
                refuse(
                    RefusalKind::Reservation,
                    "the reservation needs a name",
                    "give ReservationName=",
                )
            },
            Ok,
        )
    }

    pub(super) fn unreserve(&mut self, name: &ReservationName) -> Done {
        if let Some(job) = self
            .sched
            .jobs()
            .find(|job| job.demand.reservation.as_ref() == Some(name))
            .filter(|_| self.sched.reservations().any(|own| own.name == *name))
        {
            return refuse(
                RefusalKind::Reservation,
                format!("job {} uses reservation {name}", job.reference()),
                "cancel its jobs first, or wait for them",
            );
        }
        match self.sched.unreserve(name) {
            Some(_) => Ok(self.store.delete_reservation(name)?),
            None => refuse(
                RefusalKind::Reservation,
                format!("there is no reservation named {name}"),
                "scontrol show reservation lists them",
            ),
        }
    }

    /// The daemon fills in what only it knows.
    pub(super) fn status(&self, now: Time) -> Done<Status> {
        let site = self.site();
        let (slurm, warnings) = self.freshness(now)?;
        let (running_jobs, cores_in_use) = match self.is_on_slurm() {
            true => self.store.open_totals(&site.name)?,
            false => self
                .live
                .values()
                .filter_map(|live| live.run.as_ref())
                .fold((0, 0), |(jobs, cores), run| {
                    (jobs + 1, cores + u64::from(run.record.allocation.cores))
                }),
        };
        let pending = self.sched.jobs().filter(|job| job.run.is_none());
        Ok(Status {
            name: site.name.clone(),
            version: env!("CARGO_PKG_VERSION").to_owned(),
            pid: std::process::id(),
            started: self.host.started,
            engine: site.engine,
            manage: self.is_on_slurm().then_some(site.slurm.manage),
            site_file: Default::default(),
            timezone: site.timezone.iana_name().unwrap_or("UTC").to_owned(),
            serves_only: Some(&self.host.owner)
                .filter(|owner| owner.uid != 0)
                .map(|owner| owner.name.clone()),
            nodes: self.compute_nodes().count(),
            nodes_out: self
                .compute_nodes()
                .filter(|&node| self.sched.outage(node).is_some())
                .count(),
            cores: self
                .compute_nodes()
                .map(|node| u64::from(site.type_of(node).cores()))
                .sum(),
            cores_in_use,
            pending_jobs: pending.map(|job| u64::from(job.count())).sum(),
            running_jobs,
            projects: self.projects.len(),
            portal: None,
            last_pass_us: 0,
            longest_pass_us: 0,
            enforcement: String::new(),
            not_enforced: Vec::new(),
            slurm,
            standby: None,
            backed_up: None,
            warnings,
        })
    }

    pub(super) fn cluster(&self, now: Time) -> ClusterView {
        let site = self.site();
        let positions: FxHashMap<NodeId, u32> = self.compute_nodes().zip(0..).collect();
        let partitions = site.partitions.iter().map(|partition| PartitionView {
            name: partition.name.clone(),
            nodes: partition
                .nodes
                .iter()
                .filter_map(|node| positions.get(node).copied())
                .collect(),
            default: partition.default,
            max_time: partition.max_time,
            default_time: partition.default_time,
            whole_nodes: partition.whole_nodes,
            rate: partition.rate.clone(),
            preempted_by: partition
                .preempted_by
                .iter()
                .map(|&id| site.partition(id).name.clone())
                .collect(),
            grace_time: partition.grace_time,
            projects: partition.projects.clone(),
            priority: partition.priority,
        });
        let licences = site.licences.iter().map(|licence| LicenceView {
            name: licence.name.clone(),
            total: licence.count,
            used: self.sched.licences_in_use(&licence.name),
        });
        ClusterView {
            name: site.name.clone(),
            started: self.host.started,
            nodes: self
                .compute_nodes()
                .map(|node| self.node_view(node, now))
                .collect(),
            partitions: partitions.collect(),
            reservations: self.sched.reservations().cloned().collect(),
            licences: licences.collect(),
            weights: site.priority.weights,
            max_age: site.priority.max_age,
            half_life: site.priority.half_life,
            favour_small: site.priority.favour == Favour::Small,
            limits: site.limits,
            kill_wait: site.scheduling.kill_wait,
        }
    }

    fn node_view(&self, node: NodeId, now: Time) -> NodeView {
        let (name, kind) = (&self.site().node(node).name, self.site().type_of(node));
        let (sockets, cores_per_socket, threads_per_core) =
            kind.cpu.as_ref().map_or((1, 1, 1), |cpu| {
                (cpu.sockets, cpu.cores_per_socket, cpu.threads_per_core)
            });
        let reserved = self
            .sched
            .reservations()
            .find(|own| (own.start..own.end).contains(&now) && own.nodes.contains(name));
        NodeView {
            name: name.clone(),
            sockets,
            cores_per_socket,
            threads_per_core,
            total: Resources::of(kind),
            allocated: self.sched.allocated(node),
            gpu_model: kind.gpu.as_ref().map(|gpu| gpu.model.clone()),
            features: kind.features.clone(),
            outage: self.sched.outage(node).cloned(),
            reservation: reserved.map(|own| own.name.clone()),
        }
    }
}
