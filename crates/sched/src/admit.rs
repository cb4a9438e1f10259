//! Turns what a submitter asks for into a demand, or says why it could never be met.

use std::fmt::Display;
use std::sync::Arc;

use site::{
    Bytes, NodeName, PartitionId, PartitionName, ProjectName, ReservationName, Seconds, Site,
};

use crate::cluster::Cluster;
use crate::queue::{Choice, Traits};
use crate::timeline::Search;
use crate::{
    Ask, Ceiling, Change, Demand, GpuAsk, Gpus, Job, Layout, Owner, Priority, Resources, Scheduler,
    Shape, Totals, change, limits,
};

/// A demand that the site can meet.
#[derive(Clone, Debug)]
pub struct Admitted {
    pub demand: Demand,
    /// What it would be given on an idle machine, in each of its partitions.
    pub allocations: Vec<(PartitionId, Totals)>,
    /// Why it cannot use the other partitions that it named.
    pub dropped: Vec<Misfit>,
}

/// The most that a partition has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Largest {
    pub nodes: usize,
    pub per_node: Resources,
}

/// Why a request could never run. Each names its cause, and [`Misfit::remedy`] the way out.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Misfit {
    #[error("there is no partition named {name:?}")]
    UnknownPartition { name: String, known: Vec<String> },
    #[error("partition {partition} is not open to project {project}")]
    Restricted {
        partition: PartitionName,
        project: ProjectName,
    },
    #[error("partition {partition} allows {longest} at most")]
    TimeLimit {
        partition: PartitionName,
        longest: Seconds,
    },
    #[error("no node has the feature {name:?}")]
    UnknownFeature { name: String, known: Vec<String> },
    #[error("no node has a GPU of the model {name:?}")]
    UnknownGpu { name: String, known: Vec<String> },
    #[error("no node named {0} runs jobs here")]
    UnknownNode(NodeName),
    #[error("there is no licence named {name:?}")]
    UnknownLicence { name: String, known: Vec<String> },
    #[error("there are only {count} of the licence {name}")]
    TooManyLicences { name: String, count: u32 },
    #[error("there is no reservation named {0} that this user or project may use")]
    Reservation(ReservationName),
    #[error("{0}")]
    Contradiction(String),
    #[error("partition {partition} could never hold this job: it has {largest}")]
    TooLarge {
        partition: PartitionName,
        largest: Largest,
        fits: Vec<Change>,
    },
    #[error("this job could never start: {0}")]
    Limit(Ceiling),
}

impl Misfit {
    pub fn remedy(&self) -> String {
        match self {
            Misfit::UnknownPartition { name, known }
            | Misfit::UnknownFeature { name, known }
            | Misfit::UnknownGpu { name, known }
            | Misfit::UnknownLicence { name, known } => {
                match site::suggest::nearest(name, known.iter().map(String::as_str)) {
                    Some(nearest) => format!("did you mean {nearest}?"),
                    None if known.is_empty() => "this site has none, so leave it out".to_owned(),
                    None => format!("choose from {}", known.join(", ")),
                }
            }
            Misfit::Restricted { .. } => {
                "choose another --partition or --account; sinfo lists the partitions".to_owned()
            }
            Misfit::TimeLimit { longest, .. } => {
                format!("ask for {} or less", Change::Time(*longest))
            }
            Misfit::UnknownNode(_) => "sinfo -N lists the nodes".to_owned(),
            Misfit::TooManyLicences { name, count } => {
                format!("ask for --licenses={name}:{count} or fewer")
            }
            Misfit::Reservation(_) => {
                "scontrol show reservation lists them, and who may use each".to_owned()
            }
            Misfit::Contradiction(_) => "change or leave out one of these options".to_owned(),
            Misfit::TooLarge { fits, .. } if fits.is_empty() => {
                "ask for no more than that, and check --constraint, --nodelist and --exclude"
                    .to_owned()
            }
            Misfit::TooLarge { fits, .. } => {
                format!("the largest request that fits has {}", either(fits))
            }
            Misfit::Limit(_) => {
                "ask for less, or ask an administrator to raise the limit".to_owned()
            }
        }
    }
}

fn either(options: &[impl Display]) -> String {
    options
        .iter()
        .map(ToString::to_string)
        .collect::<Vec<_>>()
        .join(", or ")
}

impl Display for Largest {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Resources {
            cores,
            gpus,
            memory,
        } = self.per_node;
        match self.nodes {
            1 => write!(f, "1 node, with ")?,
            nodes => write!(f, "{nodes} nodes, each with at most ")?,
        }
        write!(
            f,
            "{cores} cores, {} of memory and {gpus} GPUs",
            Bytes(memory)
        )
    }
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
        match self.queue.class_of(job) {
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
            .queue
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

fn largest(site: &Site, partition: PartitionId) -> Largest {
    let nodes = &site.partition(partition).nodes;
    let per_node = nodes.iter().map(|&node| Resources::of(site.type_of(node)));
    Largest {
        nodes: nodes.len(),
        per_node: per_node.fold(Resources::default(), Resources::max),
    }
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

/// Applies Slurm's defaults to the counts that were left out.
fn shape_of(site: &Site, ask: &Ask, partition: PartitionId) -> Result<Shape, Misfit> {
    let contradiction = |text: String| Err(Misfit::Contradiction(text));
    let given = |count: Option<u32>| count.filter(|&count| count > 0);
    let (tasks, per_node) = (given(ask.tasks), given(ask.tasks_per_node));
    let mut cores_per_task = given(ask.cores_per_task).unwrap_or(1);

    let listed = given(Some(ask.only.len() as u32));
    let max_nodes = given(ask.max_nodes);
    let mut nodes = given(ask.nodes).or(listed);
    if let (Some(nodes), Some(listed)) = (nodes, listed)
        && nodes > listed
    {
        return contradiction(format!(
            "--nodes={nodes} is more than the {listed} that --nodelist names"
        ));
    }
    if let (Some(tasks), Some(per_node)) = (tasks, per_node) {
        let needed = tasks.div_ceil(per_node);
        if let Some(most) = max_nodes.max(nodes).filter(|&most| most < needed) {
            return contradiction(format!(
                "--ntasks={tasks} does not go into --nodes={most} with --ntasks-per-node={per_node}"
            ));
        }
        nodes = nodes.max(Some(needed));
    }
    let total_gpus = if let Some(GpuAsk::Total(gpus)) = ask.gpus {
        given(Some(gpus))
    } else {
        None
    };
    if max_nodes > nodes || (total_gpus.is_some() && nodes.is_none()) {
        // The fewest nodes that hold the tasks and share the GPUs equally.
        let most = largest(site, partition).per_node;
        let by_cores = tasks
            .unwrap_or(1)
            .div_ceil((most.cores / cores_per_task).max(1));
        let by_gpus = total_gpus.map_or(1, |gpus| gpus.div_ceil(most.gpus.max(1)));
        let fewest = by_cores
            .max(by_gpus)
            .max(nodes.unwrap_or(1))
            .min(max_nodes.max(nodes).unwrap_or(u32::MAX));
        let mut counts = fewest..=site.nodes.len() as u32;
        nodes = counts
            .find(|&count| total_gpus.is_none_or(|gpus| gpus.is_multiple_of(count)))
            .or(Some(fewest));
    }

    let layout = match (nodes.or(per_node.map(|_| 1)), tasks) {
        (None, tasks) => Layout::Packed {
            tasks: tasks.unwrap_or(1),
        },
        (Some(nodes), None) => Layout::Spread {
            nodes,
            tasks: nodes.saturating_mul(per_node.unwrap_or(1)),
        },
        (Some(nodes), Some(tasks)) if tasks < nodes && total_gpus.is_some() => Layout::Spread {
            nodes,
            tasks: nodes,
        },
        (Some(nodes), Some(tasks)) => Layout::Spread {
            nodes: nodes.min(tasks),
            tasks,
        },
    };
    let gpus = match ask.gpus {
        None => Gpus::PerNode(0),
        Some(GpuAsk::PerNode(gpus)) => Gpus::PerNode(gpus),
        Some(GpuAsk::PerTask(gpus)) => Gpus::PerTask(gpus),
        Some(GpuAsk::Total(gpus)) if gpus.is_multiple_of(layout.slots()) => {
            Gpus::PerNode(gpus / layout.slots())
        }
        Some(GpuAsk::Total(gpus)) => {
            return contradiction(format!(
                "--gpus={gpus} cannot be shared equally by the {} nodes that the job needs",
                layout.slots()
            ));
        }
    };
    if let Some(cores) = given(ask.cores_per_gpu) {
        cores_per_task = cores_per_task.max(match gpus {
            Gpus::PerNode(gpus) => cores.saturating_mul(gpus).div_ceil(layout.tasks_per_slot()),
            Gpus::PerTask(gpus) => cores.saturating_mul(gpus),
        });
    }
    Ok(Shape {
        layout,
        cores_per_task,
        memory: ask.memory,
        gpus,
        gpu_model: ask.gpu_model.clone(),
        exclusive: ask.exclusive,
        constraint: ask.constraint.clone(),
        only: ask.only.clone(),
        excluded: ask.excluded.clone(),
    })
}
