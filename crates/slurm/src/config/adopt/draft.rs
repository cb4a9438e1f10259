//! The part of a Slurm's configuration that the site file models.
//!
//! A value that the site file could not take is passed over here, and so ends up verbatim.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use site::{Combine, NodeName, ParseError, Seconds, SlurmFile, hostlist, limits};

use super::Source;
use super::toml::{self, Toml};
use crate::config::document::{Faults, Place};
use crate::config::machine::in_order;
use crate::config::meaning::{Meaning, Node, Partition, Settings};
use crate::config::versions::ACCOUNTS_NEST;
use crate::config::weights;
use crate::syntax;

/// What Slurm itself assumes of a job that has no time limit.
const UNLIMITED: Seconds = Seconds(365 * Seconds::DAY.0);

pub struct Draft<'a> {
    pub toml: Toml,
    /// Each type of node, by the name it was given.
    pub types: Vec<(String, Vec<&'a Node>)>,
    pub notes: Vec<String>,
}

/// Whether the site file takes `text` as the name of anything.
fn is_plain(text: &&str) -> bool {
    text.parse::<NodeName>().is_ok()
}

fn is_path(text: &&str) -> bool {
    text.starts_with('/') && !text.contains(['"', '#', '\\'])
}

fn number(settings: &Settings, key: &str) -> Option<u32> {
    settings.get(key)?.parse().ok()
}

fn time(settings: &Settings, key: &str) -> Option<Seconds> {
    syntax::duration(settings.get(key)?)
        .ok()
        .flatten()
        .filter(|&time| time > Seconds::ZERO)
}

/// The models in `gpu:a100:4(S:0-1),nic:1`, and how many GPUs there are in all.
fn gpus(node: &Settings) -> (BTreeSet<&str>, u32) {
    let (mut models, mut total) = (BTreeSet::new(), 0u32);
    for item in node.get("Gres").unwrap_or_default().split(',') {
        let mut parts = item.split('(').next().unwrap_or(item).split(':');
        if parts.next() == Some("gpu") {
            let (counts, words): (Vec<_>, Vec<_>) =
                parts.partition(|part| part.parse::<u32>().is_ok());
            models.insert(words.into_iter().find(is_plain).unwrap_or("gpu"));
            total = total.saturating_add(
                counts
                    .last()
                    .and_then(|count| count.parse().ok())
                    .unwrap_or(1),
            );
        }
    }
    (models, total)
}

impl<'a> Draft<'a> {
    pub fn of(source: &Source, files: &'a BTreeMap<SlurmFile, Meaning>) -> Result<Self, Faults> {
        let slurm = &files[&SlurmFile::Slurm];
        let mut draft = Self {
            toml: Toml::default(),
            types: node_types(slurm),
            notes: Vec::new(),
        };
        let mut faults = Faults::default();
        let origin = source
            .conf
            .as_deref()
            .unwrap_or(Path::new("a running Slurm"))
            .display();
        let lacks = |what: &str| {
            Place::whole(&origin).fault(ParseError::new(
                format!("there is no {what}"),
                "name the slurm.conf that the controller reads",
            ))
        };
        let name = slurm.cluster.get("ClusterName");
        faults
            .0
            .extend(name.is_none().then(|| lacks("ClusterName")));

        draft.toml.remark(&format!("Adopted from {origin}."));
        draft.toml.raw("format", 1);
        draft.toml.table("site");
        draft.toml.string("name", name.map(str::to_lowercase));
        draft.toml.string("engine", Some("slurm"));
        draft.nodes();
        let mut modelled = Vec::new();
        for partition in &slurm.partitions {
            if partition.nodes.is_empty() || !is_plain(&partition.name.as_str()) {
                draft.notes.push(format!("{}: partition {} has no nodes, or an unusual name, so it is only kept verbatim and has no rate", partition.place, partition.name));
            } else {
                modelled.push(partition);
            }
        }
        faults
            .0
            .extend(modelled.is_empty().then(|| lacks("partition with nodes")));
        for partition in &modelled {
            let written = draft.partition(partition, &modelled, slurm, source);
            faults.note(&partition.place, written);
        }
        draft.policy(&slurm.cluster);
        draft.slurm(
            source,
            &slurm.cluster,
            files.get(&SlurmFile::Slurmdbd).map(|file| &file.cluster),
        );
        faults.or(draft)
    }

    fn nodes(&mut self) {
        for (name, nodes) in &self.types {
            let settings = &nodes[0].shared;
            let [cpus, sockets, cores, threads, memory] = [
                "CPUs",
                "Sockets",
                "CoresPerSocket",
                "ThreadsPerCore",
                "RealMemory",
            ]
            .map(|key| number(settings, key).unwrap_or(1));
            let names = in_order(&nodes.iter().map(|node| &node.name).collect::<Vec<_>>());
            // Rates are for what Slurm calls a CPU, so that is what a core must be here.
            let counts_cores = Some(cpus) == sockets.checked_mul(cores);
            if !counts_cores {
                self.notes.push(format!("Slurm's CPUs on {names} are not cores, so the site file's cores and rates count those CPUs"));
            }
            let is_spelt_out =
                cpus.is_multiple_of(sockets) && sockets <= 256 && (cores > 1 || sockets <= 8);
            let sockets = if is_spelt_out { sockets } else { 1 };
            let threads = if counts_cores && (2..=16).contains(&threads) {
                format!(", threads = {threads}")
            } else {
                String::new()
            };
            self.toml.table(&format!("nodes.{}", toml::key(name)));
            self.toml.string("names", Some(names));
            self.toml.raw(
                "cpu",
                format_args!(
                    "{{ sockets = {sockets}, cores = {}{threads} }}",
                    cpus / sockets
                ),
            );
            self.toml.string(
                "memory",
                Some(if memory.is_multiple_of(1024) {
                    format!("{} GiB", memory / 1024)
                } else {
                    format!("{memory} MiB")
                }),
            );
            if let (models, count @ 1..) = gpus(settings) {
                let model = toml::string(models.first().unwrap_or(&"gpu"));
                self.toml.raw(
                    "gpu",
                    format_args!(
                        "{{ model = {model}, count = {} }}",
                        count.min(limits::GPUS_PER_NODE)
                    ),
                );
            }
            let features: Vec<_> = features(settings)
                .filter(|feature| feature != name)
                .collect();
            self.toml.list_if_any("features", &features);
        }
    }

    fn partition(
        &mut self,
        partition: &Partition,
        all: &[&Partition],
        slurm: &Meaning,
        source: &Source,
    ) -> Result<(), ParseError> {
        let Partition {
            name,
            settings,
            nodes,
            ..
        } = partition;
        for key in ["MaxTime", "DefaultTime"] {
            settings
                .get(key)
                .filter(|time| !time.eq_ignore_ascii_case("none"))
                .map(syntax::duration)
                .transpose()?;
        }
        let max_time = time(settings, "MaxTime").unwrap_or_else(|| {
            self.notes.push(format!(
                "partition {name} has no time limit, so a job without one holds a year's charge"
            ));
            UNLIMITED
        });
        let members = slurm.nodes.iter().filter(|node| nodes.contains(&node.name));
        let models: BTreeSet<_> = members.flat_map(|node| gpus(&node.shared).0).collect();
        let takes_largest = slurm.cluster.lists("PriorityFlags", "MAX_TRES")
            || slurm.cluster.lists("PriorityFlags", "MAX_TRES_GRES");
        let weights = settings.get("TRESBillingWeights").unwrap_or_default();
        let adopted = weights::to_rate(
            weights,
            if takes_largest {
                Combine::Max
            } else {
                Combine::Sum
            },
            models.first().copied().filter(|_| models.len() == 1),
        )?;
        if !adopted.inexact.is_empty() {
            self.notes.push(format!(
                "partition {name} is rated at {}, which does not say exactly what Slurm's {} does",
                adopted.rate,
                adopted.inexact.join(",")
            ));
        }
        if slurm.cluster.lists("PriorityFlags", "MAX_TRES_GRES")
            && weights.to_lowercase().contains("gres")
        {
            self.notes.push(format!("partition {name}: Slurm adds GPUs to the largest of the other weights, which a rate cannot; check its rate"));
        }

        let tier = |partition: &Partition| number(&partition.settings, "PriorityTier").unwrap_or(1);
        let mode = settings
            .get("PreemptMode")
            .or(slurm.cluster.get("PreemptMode"))
            .unwrap_or("off");
        let gives_way = slurm.cluster.lists("PreemptType", "preempt/partition_prio")
            && !mode.eq_ignore_ascii_case("off");
        let winners = all.iter().filter(|other| {
            gives_way && tier(other) > tier(partition) && !other.nodes.is_disjoint(nodes)
        });
        let winners: Vec<_> = winners.map(|other| &other.name).collect();
        let default = all
            .iter()
            .rfind(|other| other.settings.get("Default").is_some());
        let projects = self.projects(partition, source);

        let toml = &mut self.toml;
        toml.table(&format!("partitions.{}", toml::key(name)));
        toml.string("nodes", Some(hostlist::fold(nodes)));
        toml.number(
            "default",
            default
                .is_some_and(|default| default.name == *name)
                .then_some(true),
        );
        toml.string("max_time", Some(max_time));
        toml.string(
            "default_time",
            time(settings, "DefaultTime").filter(|&time| time < max_time),
        );
        toml.number(
            "whole_nodes",
            (settings.lists("OverSubscribe", "EXCLUSIVE")
                || settings.lists("Exclusive", "NODE")
                || settings.lists("Exclusive", "TOPO")
                || slurm.cluster.lists("SelectType", "select/linear"))
            .then_some(true),
        );
        toml.string("rate", Some(adopted.rate));
        toml.list_if_any("projects", &projects);
        toml.list_if_any("preempted_by", &winners);
        let grace =
            Seconds(number(settings, "GraceTime").unwrap_or(0).into()).min(limits::DURATION);
        toml.string("grace_time", (!winners.is_empty()).then_some(grace));
        // Slurm divides each factor by the largest.
        let factor = |partition: &Partition| {
            u64::from(number(&partition.settings, "PriorityJobFactor").unwrap_or(1))
        };
        let largest = all.iter().map(|other| factor(other)).fold(100, u64::max);
        toml.raw("priority", factor(partition) * 100 / largest);
        Ok(())
    }

    /// The accounts that `AllowAccounts` lets in, by the rule of the running release.
    fn projects(&mut self, partition: &Partition, source: &Source) -> Vec<String> {
        let listed = partition
            .settings
            .get("AllowAccounts")
            .unwrap_or_default()
            .to_lowercase();
        let mut allowed: Vec<_> = listed
            .split(',')
            .filter(is_plain)
            .map(str::to_owned)
            .collect();
        if allowed.is_empty() || source.version < ACCOUNTS_NEST {
            return allowed;
        }
        let Some(parents) = &source.parents else {
            self.notes.push(format!("Slurm {} also lets the accounts below {listed} into partition {}; add them to its projects", source.version, partition.name));
            return allowed;
        };
        let mut next = 0;
        while let Some(parent) = allowed.get(next).cloned() {
            let children: Vec<_> = parents
                .iter()
                .filter(|&(child, above)| {
                    *above == parent && is_plain(&child.as_str()) && !allowed.contains(child)
                })
                .collect();
            allowed.extend(children.into_iter().map(|(child, _)| child.clone()));
            next += 1;
        }
        allowed
    }

    fn policy(&mut self, cluster: &Settings) {
        let toml = &mut self.toml;
        toml.table("licences");
        let licences = cluster
            .get("Licenses")
            .unwrap_or_default()
            .split(',')
            .filter_map(|item| syntax::licence(item).ok());
        for (name, count) in licences
            .filter(|(name, count)| is_plain(&name.as_str()) && (1..=1_000_000_000).contains(count))
            .collect::<BTreeMap<_, _>>()
        {
            toml.raw(&name, count);
        }
        toml.table("priority");
        let [fair_share, age, size, partition] =
            ["Fairshare", "Age", "JobSize", "Partition"].map(|factor| {
                number(cluster, &format!("PriorityWeight{factor}"))
                    .unwrap_or(0)
                    .min(1_000_000_000)
            });
        toml.raw("weights", format_args!("{{ fair_share = {fair_share}, age = {age}, size = {size}, partition = {partition} }}"));
        toml.string("max_age", time(cluster, "PriorityMaxAge"));
        toml.string("half_life", time(cluster, "PriorityDecayHalfLife"));
        toml.string("favour", cluster.get("PriorityFavorSmall").map(|_| "small"));
        toml.table("scheduling");
        toml.string(
            "kill_wait",
            number(cluster, "KillWait").map(|wait| Seconds(wait.into()).min(limits::DURATION)),
        );
        toml.number(
            "max_requeues",
            number(cluster, "MaxBatchRequeue").filter(|&count| count <= 1000),
        );
    }

    fn slurm(&mut self, source: &Source, cluster: &Settings, database: Option<&Settings>) {
        let toml = &mut self.toml;
        let port = |settings: &Settings, key| {
            number(settings, key).filter(|port| (1..=65_535).contains(port))
        };
        let folder_of = |key| {
            cluster
                .get(key)?
                .rsplit_once('/')
                .map(|(folder, _)| folder)
                .filter(is_path)
        };
        let controllers = cluster
            .0
            .get("slurmctldhost")
            .or(cluster.0.get("controlmachine"));
        let mut controllers = controllers
            .iter()
            .flat_map(|setting| &setting.pairs)
            .filter_map(|pair| pair.value.split('(').next())
            .filter(is_plain);
        let socket = cluster.get("AuthInfo").and_then(|options| {
            options
                .split(',')
                .find_map(|option| option.strip_prefix("socket="))
        });

        toml.table("slurm");
        toml.raw(
            "manage",
            r#""nothing" # only read; "wallets" and "everything" let hpcsite change Slurm"#,
        );
        toml.string(
            "conf",
            source
                .conf
                .as_deref()
                .and_then(Path::to_str)
                .filter(is_path),
        );
        toml.raw("billing_scale", 1);
        toml.string("munge_socket", socket.filter(is_path));
        toml.string(
            "user",
            Some(cluster.get("SlurmUser").filter(is_plain).unwrap_or("root")),
        );
        toml.string("controller", controllers.next());
        toml.string("backup_controller", controllers.next());
        toml.string(
            "accounting_host",
            cluster.get("AccountingStorageHost").filter(is_plain),
        );
        toml.raw(
            "cgroups",
            cluster.lists("ProctrackType", "proctrack/cgroup"),
        );
        toml.raw(
            "pmix",
            cluster
                .get("MpiDefault")
                .is_some_and(|mpi| mpi.starts_with("pmix")),
        );
        toml.table("slurm.ports");
        toml.number("controller", port(cluster, "SlurmctldPort"));
        toml.number("accounting", port(cluster, "AccountingStoragePort"));
        toml.number("node", port(cluster, "SlurmdPort"));
        toml.table("slurm.folders");
        toml.string("state", cluster.get("StateSaveLocation").filter(is_path));
        toml.string("spool", cluster.get("SlurmdSpoolDir").filter(is_path));
        toml.string("log", folder_of("SlurmctldLogFile"));
        toml.string("run", folder_of("SlurmctldPidFile"));
        toml.table("slurm.database");
        if let Some(database) = database {
            toml.string("host", database.get("StorageHost").filter(is_plain));
            toml.number("port", port(database, "StoragePort"));
            toml.string("name", database.get("StorageLoc").filter(is_plain));
            toml.string("user", database.get("StorageUser").filter(is_plain));
        }
        if !cluster.lists("AccountingStorageType", "accounting_storage/slurmdbd") {
            self.notes.push("this Slurm keeps no accounts in slurmdbd, so there are no runs for wallets to follow".into());
        }
    }
}

fn features(node: &Settings) -> impl Iterator<Item = &str> {
    node.get("Feature")
        .unwrap_or_default()
        .split(',')
        .filter(is_plain)
}

/// Nodes that are alike, named for a feature that only they have, or else for their hosts.
fn node_types(slurm: &Meaning) -> Vec<(String, Vec<&Node>)> {
    let (mut groups, mut positions) = (Vec::<Vec<&Node>>::new(), BTreeMap::new());
    for node in &slurm.nodes {
        let position = *positions
            .entry((&*node.shared, Vec::from_iter(node.own.0.keys())))
            .or_insert(groups.len());
        groups.resize_with(groups.len().max(position + 1), Vec::new);
        groups[position].push(node);
    }
    let mut holders = BTreeMap::<&str, usize>::new();
    groups
        .iter()
        .flat_map(|nodes| features(&nodes[0].shared))
        .for_each(|feature| *holders.entry(feature).or_default() += 1);
    let mut taken = BTreeSet::new();
    let named = |nodes: Vec<&'_ Node>| {
        let prefix = nodes[0]
            .name
            .trim_end_matches(|c: char| !c.is_ascii_alphabetic());
        let stem = features(&nodes[0].shared)
            .find(|feature| holders[feature] == 1)
            .or(Some(prefix).filter(is_plain))
            .unwrap_or("nodes");
        let mut names = [stem.to_owned()]
            .into_iter()
            .chain((2..).map(|count| format!("{stem}-{count}")));
        names
            .find(|name| taken.insert(name.clone()))
            .unwrap_or_default()
    };
    let names: Vec<_> = groups.iter().cloned().map(named).collect();
    names.into_iter().zip(groups).collect()
}
