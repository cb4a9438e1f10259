//! Turns what a submitter asks for into a demand, or says why it could never be met.

use std::sync::Arc;

use site::{PartitionId, PartitionName, ProjectName, Seconds, Site};

use crate::cluster::Cluster;
use crate::defaults::shape_of;
use crate::misfit::largest;
use crate::queue::{Choice, Traits};
use crate::search::Search;
use crate::{Ask, Change, Demand, Job, Misfit, Owner, Priority, Scheduler, Totals, change, limits};

/// A demand that the site can meet.
#[derive(Clone, Debug)]
pub struct Admitted {
    pub demand: Demand,
    /// What it would be given on an idle machine, in each of its partitions.
    pub allocations: Vec<(PartitionId, Totals)>,
    /// Why it cannot use the other partitions that it named.
    pub dropped: Vec<Misfit>,
}

/// Admits a request against the site file alone, as for a quote.
pub fn admit(site: Arc<Site>, ask: &Ask) -> Result<Admitted, Misfit> {
    admit_to(
        &Cluster::new(site),
        &Ask {
            reservation: None,
            ..ask.clone()
        },
        None,
    )
}

impl Scheduler {
    pub fn admit(&self, ask: &Ask, owner: &Owner) -> Result<Admitted, Misfit> {
        if let Some(name) = &ask.reservation
            && !self
                .cluster
                .booking(name)
                .is_some_and(|booking| booking.reservation.admits(owner))
        {
            return Err(Misfit::Reservation(name.clone()));
        }
        admit_to(&self.cluster, ask, Some(&owner.project))
    }

    /// What a pending job would be given on an idle machine, in each partition that can hold it.
    pub fn allocations(&self, job: &Job) -> Vec<(PartitionId, Totals)> {
        let pairs = |choices: &[Choice]| {
            choices
                .iter()
                .map(|choice| (choice.partition, choice.totals))
                .collect()
        };
        match self.class_of(job) {
            Some((_, class)) => pairs(&class.traits.choices),
            None => pairs(&traits(&self.cluster, &self.levels, job).choices),
        }
    }

    /// Why a stored job could not go on under this site, if it could not.
    pub(crate) fn strands(&self, job: &Job) -> Option<String> {
        if let Some(run) = &job.run {
            let gone = self.partition_of(run).is_none().then(|| {
                format!(
                    "it runs in partition {}, which would be gone",
                    run.partition
                )
            });
            return gone.or_else(|| self.cluster.cannot_host(job, run));
        }
        self.misfit(job).map(|misfit| misfit.to_string())
    }

    /// Why a job could never start again, now that the site may have changed.
    pub fn misfit(&self, job: &Job) -> Option<Misfit> {
        if self
            .class_of(job)
            .is_some_and(|(_, class)| !class.traits.choices.is_empty())
        {
            return None;
        }
        let mut first = None;
        for name in &job.demand.partitions {
            match allocation_by_name(&self.cluster, job, name) {
                Ok(_) => return None,
                Err(misfit) => first = first.or(Some(misfit)),
            }
        }
        first
    }
}

/// Works out what a class needs to be ranked and priced.
pub(crate) fn traits(cluster: &Cluster, levels: &[u32], job: &Job) -> Traits {
    let choices: Box<[Choice]> = job
        .demand
        .partitions
        .iter()
        .filter_map(|name| allocation_by_name(cluster, job, name).ok())
        .collect();
    let ranks = choices.iter().map(|choice| {
        let fraction = f64::from(choice.totals.cores) / cluster.total_cores as f64;
        (
            levels[choice.partition.0 as usize],
            Priority::fixed(&cluster.site, choice.partition, fraction, job.demand.nice),
        )
    });
    let (level, priority) = ranks
        .min_by_key(|&(level, priority)| (level, -priority.total()))
        .unwrap_or_default();
    Traits {
        choices,
        level,
        priority,
    }
}

fn allocation_by_name(
    cluster: &Cluster,
    job: &Job,
    name: &PartitionName,
) -> Result<Choice, Misfit> {
    let partition = partition_named(&cluster.site, name.as_str())?;
    check_licences(&cluster.site, &job.demand.licences)?;
    // A reservation may be deleted and made again, so its absence strands no job.
    let unreserved = job.demand.reservation.as_ref().map(|_| Demand {
        reservation: None,
        ..Demand::clone(&job.demand)
    });
    let totals = allocation(
        cluster,
        unreserved.as_ref().unwrap_or(&job.demand),
        partition,
        Some(&job.owner.project),
    )?;
    Ok(Choice { partition, totals })
}

pub fn partition_named(site: &Site, name: &str) -> Result<PartitionId, Misfit> {
    site.partition_named(name)
        .ok_or_else(|| Misfit::UnknownPartition {
            name: name.to_owned(),
            known: site
                .partitions
                .iter()
                .map(|partition| partition.name.to_string())
                .collect(),
        })
}

fn admit_to(
    cluster: &Cluster,
    ask: &Ask,
    project: Option<&ProjectName>,
) -> Result<Admitted, Misfit> {
    let site = &cluster.site;
    let mut partitions = Vec::new();
    for name in &ask.partitions {
        let partition = partition_named(site, name)?;
        if !partitions.contains(&partition) {
            partitions.push(partition);
        }
    }
    if partitions.is_empty() {
        partitions.push(site.default_partition());
    }
    check_names(cluster, ask)?;
    let licences = summed(&ask.licences);
    check_licences(site, &licences)?;

    let shortest = |time: fn(&site::Partition) -> Seconds| {
        partitions
            .iter()
            .map(|&id| time(site.partition(id)))
            .min()
            .unwrap_or(Seconds(1))
    };
    let mut demand = Demand {
        partitions: Vec::new(),
        shape: shape_of(site, ask, partitions[0])?,
        time_limit: match ask.time_limit {
            None => shortest(|partition| partition.default_time),
            Some(Seconds(0)) => shortest(|partition| partition.max_time),
            Some(limit) => limit,
        },
        licences,
        reservation: ask.reservation.clone(),
        nice: ask.nice,
    };
    let (mut allocations, mut dropped) = (Vec::new(), Vec::new());
    for partition in partitions {
        match allocation(cluster, &demand, partition, project) {
            Ok(totals) => allocations.push((partition, totals)),
            Err(misfit) => dropped.push(with_alternatives(
                misfit, cluster, &demand, partition, project,
            )),
        }
    }
    if allocations.is_empty() {
        return Err(dropped.swap_remove(0));
    }
    demand.partitions = allocations
        .iter()
        .map(|&(id, _)| site.partition(id).name.clone())
        .collect();
    Ok(Admitted {
        demand,
        allocations,
        dropped,
    })
}

/// What `demand` would be given if the partition were idle and whole.
pub(crate) fn allocation(
    cluster: &Cluster,
    demand: &Demand,
    id: PartitionId,
    project: Option<&ProjectName>,
) -> Result<Totals, Misfit> {
    let partition = cluster.site.partition(id);
    let name = || partition.name.clone();
    if let Some(project) = project
        .filter(|project| !partition.projects.is_empty() && !partition.projects.contains(project))
    {
        return Err(Misfit::Restricted {
            partition: name(),
            project: project.clone(),
        });
    }
    if demand.time_limit > partition.max_time {
        return Err(Misfit::TimeLimit {
            partition: name(),
            longest: partition.max_time,
        });
    }
    let placement = Search::new(cluster, demand, id)
        .and_then(|search| search.on_idle(|| partition.nodes.iter().copied()));
    let Some(placement) = placement else {
        return Err(Misfit::TooLarge {
            partition: name(),
            largest: largest(&cluster.site, id),
            fits: Vec::new(),
        });
    };
    match limits::ceiling_alone(&cluster.site.limits, &limits::of_run(placement.totals())) {
        Some(ceiling) => Err(Misfit::Limit(ceiling)),
        None => Ok(placement.totals()),
    }
}

fn with_alternatives(
    mut misfit: Misfit,
    cluster: &Cluster,
    demand: &Demand,
    asked: PartitionId,
    project: Option<&ProjectName>,
) -> Misfit {
    if let Misfit::TooLarge { fits, .. } = &mut misfit {
        *fits = change::reductions(demand, |smaller| {
            allocation(cluster, smaller, asked, project).is_ok()
        });
        let others = cluster
            .site
            .partition_ids()
            .filter(|&id| allocation(cluster, demand, id, project).is_ok());
        fits.extend(others.map(|id| Change::Partition(cluster.site.partition(id).name.clone())));
    }
    misfit
}

fn check_names(cluster: &Cluster, ask: &Ask) -> Result<(), Misfit> {
    let types = &cluster.site.node_types;
    let known = |names: &mut dyn Iterator<Item = &String>| {
        names
            .cloned()
            .collect::<std::collections::BTreeSet<_>>()
            .into_iter()
            .collect()
    };
    let features = || types.iter().flat_map(|kind| &kind.features);
    if let Some(name) = ask
        .constraint
        .alternatives
        .iter()
        .flatten()
        .find(|name| !features().any(|feature| feature == *name))
    {
        return Err(Misfit::UnknownFeature {
            name: name.clone(),
            known: known(&mut features()),
        });
    }
    let models = || {
        types
            .iter()
            .filter_map(|kind| Some(&kind.gpu.as_ref()?.model))
    };
    if let Some(name) = ask
        .gpu_model
        .as_ref()
        .filter(|name| !models().any(|model| model.eq_ignore_ascii_case(name)))
    {
        return Err(Misfit::UnknownGpu {
            name: name.clone(),
            known: known(&mut models()),
        });
    }
    match ask
        .only
        .iter()
        .chain(&ask.excluded)
        .find(|name| cluster.node_named(name).is_none())
    {
        Some(name) => Err(Misfit::UnknownNode(name.clone())),
        None => Ok(()),
    }
}

/// A licence named twice is wanted twice.
fn summed(licences: &[(String, u32)]) -> Vec<(String, u32)> {
    let mut sums = std::collections::BTreeMap::new();
    for (name, count) in licences {
        let sum: &mut u32 = sums.entry(name.clone()).or_default();
        *sum = sum.saturating_add(*count);
    }
    sums.into_iter().collect()
}

fn check_licences(site: &Site, wanted: &[(String, u32)]) -> Result<(), Misfit> {
    wanted.iter().try_for_each(|(name, wanted)| {
        match site.licences.iter().find(|licence| licence.name == *name) {
            None => Err(Misfit::UnknownLicence {
                name: name.clone(),
                known: site
                    .licences
                    .iter()
                    .map(|licence| licence.name.clone())
                    .collect(),
            }),
            Some(licence) if licence.count < *wanted => Err(Misfit::TooManyLicences {
                name: name.clone(),
                count: licence.count,
            }),
            Some(_) => Ok(()),
        }
    })
}
