//! How two configurations differ, and whether a running Slurm can take the change.

use std::collections::{BTreeMap, HashMap};
use std::fmt;

use serde::Serialize;
use site::{SlurmFile, SlurmVersion, hostlist};

use super::document::{Entry, Pair};
use super::meaning::{Meaning, Node, Setting, Settings};
use super::versions::RECONFIGURE_RESTARTS;

/// Settings that decide how the daemons are reached, which no reconfiguring can change.
const ALWAYS_RESTART: &str = "clustername slurmctldhost controlmachine controladdr slurmctldport \
    slurmdport slurmuser slurmduser authtype authinfo credtype statesavelocation slurmdspooldir \
    communicationparameters";

/// Those that the manual of 22.05 marks as needing a restart, and the choices of plugin.
const ONCE_RESTART: &str = "accountingstorageenforce accountingstoragetype accountingstoragehost \
    accountingstorageport accountingstoragepass accountingstoragetres corespecplugin grestypes \
    jobacctgathertype jobcontainertype maxjobcount maxnodecount plugindir powerplugin preempttype \
    prioritytype proctracktype schedulertype selecttype selecttypeparameters slurmctldparameters \
    slurmdparameters switchtype taskplugin topologyparam topologyplugin";

/// What can change about a node without a restart, before [`RECONFIGURE_RESTARTS`].
const NODE_LABELS: &str = "feature weight state reason";

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Change {
    /// `partition gpu` or `nodes c[1-4]`, or empty for the file as a whole.
    pub subject: String,
    pub from: Option<String>,
    pub to: Option<String>,
    pub restart: bool,
    /// What it would cost the jobs that Slurm has.
    pub harm: Option<&'static str>,
}

fn among(list: &str, key: &str) -> bool {
    list.split_whitespace().any(|word| word == key)
}

fn shown<'a>(pairs: impl IntoIterator<Item = &'a Pair>) -> String {
    let safe = |pair: &Pair| {
        if pair.is_secret() {
            Pair::new(&pair.key, "(hidden)")
        } else {
            pair.clone()
        }
    };
    Entry::Record(pairs.into_iter().map(safe).collect()).to_string()
}

fn all_of<'a>(settings: impl IntoIterator<Item = &'a Settings>) -> String {
    shown(
        settings
            .into_iter()
            .flat_map(|settings| settings.0.values())
            .flat_map(|setting| &setting.pairs),
    )
}

impl Change {
    fn new(from: Option<String>, to: Option<String>, restart: bool) -> Self {
        Self {
            subject: String::new(),
            from,
            to,
            restart,
            harm: None,
        }
    }

    fn of(from: Option<&Setting>, to: Option<&Setting>, restart: bool) -> Self {
        let shown = |setting: &Setting| shown(&setting.pairs);
        Self::new(from.map(shown), to.map(shown), restart)
    }
}

pub fn changes(
    file: SlurmFile,
    old: &Meaning,
    new: &Meaning,
    version: SlurmVersion,
) -> Vec<Change> {
    let is_old = version < RECONFIGURE_RESTARTS;
    let restarts = |key: &str| match file {
        SlurmFile::Slurm => among(ALWAYS_RESTART, key) || (is_old && among(ONCE_RESTART, key)),
        SlurmFile::Slurmdbd => true,
        SlurmFile::Gres | SlurmFile::Cgroup => is_old,
        SlurmFile::Topology => false,
    };
    let setting = |(key, from, to): (&str, Option<&Setting>, _)| {
        let harm = match key {
            "clustername" if from.is_some() => {
                Some("slurmctld will refuse its saved state, and accounting will see a new cluster")
            }
            "selecttype" if !old.nodes.is_empty() => {
                Some("Slurm loses its running and waiting jobs when this changes")
            }
            "statesavelocation" if from.is_some() => {
                Some("jobs are lost unless the saved state is copied there first")
            }
            _ => None,
        };
        Change {
            harm,
            ..Change::of(from, to, restarts(key))
        }
    };
    let mut changes: Vec<_> = old.cluster.differences(&new.cluster).map(setting).collect();
    changes.extend(node_changes(&old.nodes, &new.nodes, is_old));

    let named = |meaning: &'_ Meaning, name: &str| {
        meaning
            .partitions
            .iter()
            .position(|partition| partition.name == name)
    };
    let about = |name: &str, change| Change {
        subject: format!("partition {name}"),
        ..change
    };
    for gone in old
        .partitions
        .iter()
        .filter(|partition| named(new, &partition.name).is_none())
    {
        let change = Change::new(Some(all_of([&gone.settings])), None, false);
        changes.push(about(
            &gone.name,
            Change {
                harm: Some("its jobs are cancelled"),
                ..change
            },
        ));
    }
    for partition in &new.partitions {
        let found = match named(old, &partition.name) {
            Some(index) => old.partitions[index]
                .settings
                .differences(&partition.settings)
                .map(|(_, from, to)| Change::of(from, to, false))
                .collect(),
            None => vec![Change::new(
                None,
                Some(all_of([&partition.settings])),
                false,
            )],
        };
        changes.extend(
            found
                .into_iter()
                .map(|change| about(&partition.name, change)),
        );
    }

    let only_in = |this: &Meaning, other: &Meaning| -> Vec<_> {
        this.records
            .iter()
            .filter(|(normal, _)| !other.records.contains_key(*normal))
            .map(|(_, pairs)| Some(shown(pairs)))
            .collect()
    };
    changes.extend(
        only_in(old, new)
            .into_iter()
            .map(|record| Change::new(record, None, restarts(""))),
    );
    changes.extend(
        only_in(new, old)
            .into_iter()
            .map(|record| Change::new(None, record, restarts(""))),
    );
    changes
}

/// One change for all the nodes that share it.
fn node_changes(old: &[Node], new: &[Node], is_old: bool) -> Vec<Change> {
    let mut former: HashMap<_, _> = old.iter().map(|node| (&node.name, node)).collect();
    let mut grouped = BTreeMap::<Change, Vec<&str>>::new();
    for node in new {
        let changes = match former.remove(&node.name) {
            Some(was) => {
                let shared = was.shared.differences(&node.shared).map(|(key, from, to)| {
                    Change::of(from, to, is_old && !among(NODE_LABELS, key))
                });
                shared
                    .chain(
                        was.own
                            .differences(&node.own)
                            .map(|(key, from, to)| Change::of(from, to, is_old || key == "port")),
                    )
                    .collect()
            }
            None => vec![Change::new(None, Some(all_of([&*node.shared])), is_old)],
        };
        changes
            .into_iter()
            .for_each(|change| grouped.entry(change).or_default().push(&node.name));
    }
    for node in old.iter().filter(|node| former.contains_key(&node.name)) {
        let change = Change::new(Some(all_of([&*node.shared])), None, is_old);
        grouped
            .entry(Change {
                harm: Some("jobs running there are lost"),
                ..change
            })
            .or_default()
            .push(&node.name);
    }
    grouped
        .into_iter()
        .map(|(change, names)| Change {
            subject: format!("nodes {}", hostlist::fold(names)),
            ..change
        })
        .collect()
}

impl fmt::Display for Change {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let subject = if self.subject.is_empty() {
            String::new()
        } else {
            format!("{}: ", self.subject)
        };
        match (&self.from, &self.to) {
            (Some(from), Some(to)) => write!(f, "~ {subject}{from} -> {to}")?,
            (Some(from), None) => write!(f, "- {subject}{from}")?,
            (None, to) => write!(f, "+ {subject}{}", to.as_deref().unwrap_or_default())?,
        }
        if self.restart {
            f.write_str("  (restart)")?;
        }
        self.harm
            .map_or(Ok(()), |harm| write!(f, "  (careful: {harm})"))
    }
}
