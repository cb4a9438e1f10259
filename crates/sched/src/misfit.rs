//! Why a request could never run, and what to ask for instead.

use std::fmt::Display;

use site::{
    Bytes, NodeName, PartitionId, PartitionName, ProjectName, ReservationName, Seconds, Site,
};

use crate::{Ceiling, Change, Resources};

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
            Misfit::TooLarge { fits, .. } if matches!(fits[0], Change::Partition(_)) => {
                format!("it fits with {}", either(fits))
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

pub(crate) fn largest(site: &Site, partition: PartitionId) -> Largest {
    let nodes = &site.partition(partition).nodes;
    let per_node = nodes.iter().map(|&node| Resources::of(site.type_of(node)));
    Largest {
        nodes: nodes.len(),
        per_node: per_node.fold(Resources::default(), Resources::max),
    }
}
