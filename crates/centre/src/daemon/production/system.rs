//! A cluster as the suites use it, on either engine.

use std::collections::{BTreeMap, BTreeSet};

use protocol::{Cycle, CycleState, Person, Refusal, RefusalKind, Reply, SubmitScript};
use sched::{JobId, Reservation};
use site::duty::Suite;
use site::{ClusterName, Manage, NodeName, ReservationName, Seconds, Site, UserName, hostlist};
use slurm::live::{Access, Sighting, Slurm, SlurmError, Tenant};

use super::{Done, job_name, reservation_name};
use crate::Centre;
use crate::daemon::{Door, deputy};
use crate::state::clusters;

/// A cluster that does not answer holds the other one's suites up for as long.
const PATIENCE: Seconds = Seconds(15);

pub struct System<'a> {
    pub name: ClusterName,
    door: &'a Door,
    /// `None` for the embedded engine.
    slurm: Option<Slurm>,
}

/// A cluster at one moment.
#[derive(Clone, Debug, Default)]
pub struct Survey {
    pub nodes: BTreeMap<NodeName, Node>,
    pub reservations: Vec<Reservation>,
    pub tenants: Vec<Tenant>,
}

#[derive(Clone, Debug, Default)]
pub struct Node {
    pub kind: String,
    pub partitions: BTreeSet<String>,
    pub is_out: bool,
}

fn unanswered(error: SlurmError) -> Refusal {
    Refusal::new(RefusalKind::Unavailable, error, "")
}

impl Survey {
    fn of_centre(centre: &Centre) -> store::Result<Survey> {
        let (site, mut survey) = (centre.site(), Survey::default());
        let out = BTreeSet::from_iter(centre.outages().map(|(id, _)| id));
        for partition in &site.partitions {
            for id in &partition.nodes {
                let node = survey.nodes.entry(site.node(*id).name.clone()).or_default();
                (node.kind, node.is_out) = (site.type_of(*id).name.clone(), out.contains(id));
                node.partitions.insert(partition.name.to_string());
            }
        }
        let staying = centre
            .running_jobs()
            .filter(|(_, run)| run.leaving.is_none());
        survey.tenants.extend(staying.map(|(job, run)| Tenant {
            job: job.id,
            user: job.owner.user.clone(),
            nodes: run.shares.iter().map(|share| share.node.clone()).collect(),
            until: run.started + run.time_limit,
            reservation: job.demand.reservation.clone(),
        }));
        survey.reservations = centre.store().reservations()?;
        Ok(survey)
    }

    /// A node of another cluster is of the type that it has as a feature.
    fn of_slurm(slurm: &Slurm, site: &Site) -> Result<Survey, SlurmError> {
        let mut nodes = BTreeMap::<_, Node>::new();
        for seat in slurm.seats()? {
            let mut kinds = site.node_types.iter().map(|kind| &kind.name);
            let kind = kinds.find(|kind| seat.features.contains(kind));
            let node = nodes.entry(seat.node).or_default();
            node.kind = kind.map_or("unknown", String::as_str).to_owned();
            node.partitions.insert(seat.partition);
        }
        for used in slurm.node_uses()? {
            let is_out = used.closed.is_some_and(protocol::NodeState::is_out);
            nodes
                .entry(used.name)
                .and_modify(|node| node.is_out = is_out);
        }
        Ok(Survey {
            nodes,
            reservations: slurm.reservations()?,
            tenants: slurm.tenants()?,
        })
    }

    /// Why it is not fit for duty.
    pub fn faults(&self, site: &Site) -> Vec<String> {
        let mut faults = Vec::new();
        let mut kinds = BTreeMap::<_, Vec<_>>::new();
        for (name, node) in &self.nodes {
            kinds
                .entry(&node.kind)
                .or_default()
                .push(node.is_out.then_some(name));
        }
        for (kind, nodes) in kinds {
            let (out, cap) = (
                Vec::from_iter(nodes.iter().flatten()),
                site.health.cap(nodes.len()).max(1),
            );
            if out.len() > cap {
                faults.push(format!(
                    "{} are out, and type {kind} can spare {cap}",
                    hostlist::fold(out)
                ));
            }
        }
        for Suite {
            name,
            partition,
            nodes,
            ..
        } in &site.duty.suites
        {
            let is_usable =
                |node: &&Node| !node.is_out && node.partitions.contains(partition.as_str());
            let up = self.nodes.values().filter(is_usable).count();
            if up < *nodes as usize {
                faults.push(format!(
                    "{name} needs {nodes} nodes of {partition}, which has {up} in service"
                ));
            }
        }
        faults
    }
}

impl<'a> System<'a> {
    /// The site's own comes first.
    pub fn all(door: &'a Door, site: &Site) -> Vec<System<'a>> {
        let access = match site.slurm.manage {
            Manage::Nothing => Access::ReadOnly,
            _ => Access::ReadWrite,
        };
        let on_slurm = clusters(site).into_iter().map(|cluster| System {
            slurm: Some(Slurm {
                time_limit: PATIENCE,
                ..Slurm::new(cluster.conf.as_deref(), access)
            }),
            name: cluster.name,
            door,
        });
        let mut all = Vec::from_iter(on_slurm);
        if all.is_empty() {
            let (name, slurm) = (site.name.clone(), None);
            all.push(System { name, door, slurm });
        }
        all
    }

    pub fn survey(&self, site: &Site) -> Done<Survey> {
        match &self.slurm {
            Some(slurm) => Survey::of_slurm(slurm, site).map_err(unanswered),
            None => Ok(self
                .door
                .look(|centre, _| Survey::of_centre(centre).map_err(crate::Fault::from))??),
        }
    }

    pub fn impose(&self, wanted: Reservation, exists: bool) -> Done {
        match &self.slurm {
            Some(slurm) => slurm.impose(&wanted, exists).map_err(unanswered),
            None => self
                .door
                .change(move |centre, now| centre.impose(wanted, now)),
        }
    }

    pub fn lift(&self, name: ReservationName) -> Done {
        match &self.slurm {
            Some(slurm) => slurm.lift(&name).map_err(unanswered),
            None => self.door.change(move |centre, _| Ok(centre.lift(&name)?)),
        }
    }

    pub fn displace(&self, job: JobId) -> Done {
        match &self.slurm {
            Some(slurm) => slurm.displace(job).map_err(unanswered),
            None => self
                .door
                .change(move |centre, now| Ok(centre.displace(job, now)?)),
        }
    }

    pub fn withdraw(&self, job: JobId) -> Done {
        match &self.slurm {
            Some(slurm) => slurm.withdraw(job).map_err(unanswered),
            None => self
                .door
                .change(move |centre, now| Ok(centre.withdraw(job, now)?)),
        }
    }

    /// `None` only if it surely has no job for this cycle. For one that `is_new`, the controller's
    /// word is enough, so that no forecast waits for accounting.
    pub fn find(&self, cycle: &Cycle, user: &UserName, is_new: bool) -> Done<Option<Sighting>> {
        let Some(slurm) = &self.slurm else {
            return cycle
                .job
                .map_or(Ok(None), |job| self.door.read(|store| sighting(store, job)));
        };
        let name = job_name(&cycle.suite, cycle.due);
        match slurm.remembered(user, &name).map_err(unanswered)? {
            None => match slurm.recorded(user, &name, cycle.due - Seconds::HOUR) {
                Err(_) if is_new => Ok(None),
                recorded => recorded.map_err(unanswered),
            },
            found => Ok(found),
        }
    }

    /// On the embedded engine, the job and the cycle's note of it are one commit.
    pub fn submit(&self, suite: &Suite, user: Person, cycle: &Cycle) -> Done<JobId> {
        // Two clusters give out the same job ids, and may share a folder.
        let mut options = vec!["--output=%x.out".to_owned()];
        options.extend(suite.options.clone());
        options.extend([
            format!("--job-name={}", job_name(&suite.name, cycle.due)),
            format!("--account={}", suite.project),
            format!("--partition={}", suite.partition),
            format!("--nodes={}", suite.nodes),
            format!("--time={}", suite.time.0 / 60),
            "--exclusive".to_owned(),
            "--no-requeue".to_owned(),
            format!("--reservation={}", reservation_name(&suite.name, cycle.due)),
        ]);
        let stamp = crate::belongings::stamp(cycle.due);
        let job = SubmitScript {
            script: format!(
                "#!/bin/sh\nexport HPCSITE_CYCLE={stamp}\n{}\n",
                suite.command
            ),
            folder: suite
                .folder
                .as_ref()
                .map(|folder| folder.display().to_string()),
            test_only: false,
            options,
        };
        let ((submission, _), mut cycle) = (deputy::parse(&user, &job)?, cycle.clone());
        let unnumbered =
            || Refusal::new(RefusalKind::Unavailable, "the job was given no number", "");
        let Some(slurm) = &self.slurm else {
            return self.door.change(move |centre, now| {
                let Reply::Submission(job) = centre.change(&user, submission.into(), now)? else {
                    return Err(unnumbered().into());
                };
                (cycle.job, cycle.state) = (Some(job.id), CycleState::Queued);
                centre.store().put_cycle(&cycle)?;
                Ok(job.id)
            });
        };
        let args = [vec!["--parsable".to_owned()], job.options].concat();
        let input = (
            submission.script.0,
            submission.details.submit_dir.lossy().into_owned(),
        );
        deputy::run_slurm(slurm, &user, "sbatch", args, Some(input))?
            .job()
            .ok_or_else(unnumbered)
    }
}

fn sighting(store: &store::Store, job: JobId) -> store::Result<Option<Sighting>> {
    let Some(record) = store.job(job)? else {
        return Ok(None);
    };
    Ok(Some(Sighting {
        job,
        started: store.runs_of(&record.job)?.first().map(|run| run.started),
        ended: record
            .ending
            .map(|end| (end.at, end.state.name().to_owned())),
    }))
}
