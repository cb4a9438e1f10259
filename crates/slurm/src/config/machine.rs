//! The records that describe the machine: nodes, partitions and GPUs.

use site::{NodeId, NodeType, Partition, Role, Site, hostlist};

use super::document::{Faults, Pair};
use super::{Target, verbatim, weights};
use crate::syntax::Elapsed;

/// The largest value of a 16-bit setting. Slurm keeps those above it for "none" and "unlimited".
pub const MOST_U16: u64 = 65_533;

/// A host list in the order given, since lists of addresses and ports follow it.
pub fn in_order<T: AsRef<str>>(names: &[T]) -> String {
    let folded = hostlist::fold(names);
    let names = || names.iter().map(T::as_ref);
    match hostlist::expand(&folded) {
        Ok(again) if again.iter().eq(names()) => folded,
        _ => names().collect::<Vec<_>>().join(","),
    }
}

/// Each type of node that runs jobs, with its nodes' names.
fn compute_types(site: &Site) -> impl Iterator<Item = (&NodeType, Vec<&str>)> {
    let runs = site.nodes.chunk_by(|a, b| a.node_type == b.node_type);
    let types = runs.map(|nodes| {
        (
            &site.node_types[nodes[0].node_type],
            nodes.iter().map(|node| node.name.as_str()).collect(),
        )
    });
    types.filter(|(kind, _)| kind.role == Role::Compute)
}

pub fn nodes(site: &Site, faults: &mut Faults) -> Vec<Vec<Pair>> {
    let mut next_port = usize::from(site.slurm.ports.node);
    let record = |(kind, names): (&NodeType, Vec<&str>)| {
        let mut pairs = vec![Pair::new("NodeName", in_order(&names))];
        if let Some(cpu) = &kind.cpu {
            pairs.extend([
                // Counting cores rather than threads makes Slurm give, and bill, whole cores.
                Pair::new("CPUs", kind.cores()),
                Pair::new("Sockets", cpu.sockets),
                Pair::new("CoresPerSocket", cpu.cores_per_socket),
                Pair::new("ThreadsPerCore", cpu.threads_per_core),
            ]);
        }
        pairs.push(Pair::new("RealMemory", kind.memory.mib()));
        pairs.extend(
            kind.gpu
                .iter()
                .map(|gpu| Pair::new("Gres", format_args!("gpu:{}:{}", gpu.model, gpu.count))),
        );
        pairs.push(Pair::new("Feature", kind.features.join(",")));
        if site.stand_ins {
            let ports = match names.len() {
                1 => next_port.to_string(),
                count => format!("[{next_port}-{}]", next_port + count - 1),
            };
            next_port += names.len();
            pairs.extend([
                Pair::new("NodeHostname", "localhost"),
                Pair::new("NodeAddr", "127.0.0.1"),
                Pair::new("Port", ports),
            ]);
        }
        verbatim::add_pairs(
            &mut pairs,
            "nodes",
            &site.slurm.verbatim.nodes,
            &kind.name,
            faults,
        );
        pairs
    };
    compute_types(site).map(record).collect()
}

pub fn partitions(site: &Site, faults: &mut Faults) -> Vec<Vec<Pair>> {
    let preempts = site
        .partitions
        .iter()
        .any(|partition| !partition.preempted_by.is_empty());
    let record = |(partition, tier): (&Partition, u32)| {
        let share = |&id: &NodeId| {
            site.type_of(id).memory.mib() / u64::from(site.type_of(id).cores().max(1))
        };
        let projects: Vec<_> = partition
            .projects
            .iter()
            .map(|name| name.as_str())
            .collect();
        let gives_way = !partition.preempted_by.is_empty();
        let pairs = [
            (true, Pair::new("PartitionName", &partition.name)),
            (
                true,
                Pair::new(
                    "Nodes",
                    hostlist::fold(partition.nodes.iter().map(|&id| &site.node(id).name)),
                ),
            ),
            (partition.default, Pair::new("Default", "YES")),
            (true, Pair::new("MaxTime", Elapsed(partition.max_time))),
            // Even if it is the maximum. Without it, Slurm holds a job that has no --time against its
            // wallet as if it ran for ever, which is a year.
            (
                partition.default_time
                    < partition
                        .max_time
                        .max(site::Seconds(365 * site::Seconds::DAY.0)),
                Pair::new("DefaultTime", Elapsed(partition.default_time)),
            ),
            // Otherwise a job that does not ask for memory takes all of its node's.
            (
                true,
                Pair::new(
                    "DefMemPerCPU",
                    partition.nodes.iter().map(share).min().unwrap_or(0).max(1),
                ),
            ),
            (
                partition.whole_nodes,
                Pair::new("OverSubscribe", "EXCLUSIVE"),
            ),
            (
                !projects.is_empty(),
                Pair::new("AllowAccounts", projects.join(",")),
            ),
            (true, Pair::new("PriorityJobFactor", partition.priority)),
            (preempts, Pair::new("PriorityTier", tier)),
            (
                preempts,
                Pair::new("PreemptMode", if gives_way { "REQUEUE" } else { "OFF" }),
            ),
            (gives_way, Pair::new("GraceTime", partition.grace_time.0)),
            (
                true,
                Pair::new(
                    "TRESBillingWeights",
                    weights::of_rate(&partition.rate, site.slurm.billing_scale),
                ),
            ),
        ];
        let mut pairs = pairs
            .into_iter()
            .filter_map(|(wanted, pair)| wanted.then_some(pair))
            .collect();
        verbatim::add_pairs(
            &mut pairs,
            "partitions",
            &site.slurm.verbatim.partitions,
            partition.name.as_str(),
            faults,
        );
        pairs
    };
    site.partitions
        .iter()
        .zip(tiers(site))
        .map(record)
        .collect()
}

/// The lowest tiers that put each partition above those that it preempts.
fn tiers(site: &Site) -> Vec<u32> {
    let mut tiers = vec![1; site.partitions.len()];
    let mut raised: Vec<_> = (0..tiers.len()).collect();
    while let Some(victim) = raised.pop() {
        for winner in site.partitions[victim]
            .preempted_by
            .iter()
            .map(|id| id.0 as usize)
        {
            if tiers[winner] <= tiers[victim] {
                tiers[winner] = tiers[victim] + 1;
                raised.push(winner);
            }
        }
    }
    tiers
}

/// Slurm lets any partition of a higher tier preempt, where the site file names each.
pub fn unwanted_preemption(site: &Site) -> Vec<String> {
    let tiers = tiers(site);
    let mut warnings = Vec::new();
    for (victim, tier) in site
        .partitions
        .iter()
        .zip(&tiers)
        .filter(|(victim, _)| !victim.preempted_by.is_empty())
    {
        let higher = site
            .partition_ids()
            .filter(|id| tiers[id.0 as usize] > *tier && !victim.preempted_by.contains(id));
        let overlaps = |other: &&Partition| {
            other
                .nodes
                .iter()
                .any(|node| victim.nodes.binary_search(node).is_ok())
        };
        warnings.extend(higher.map(|id| site.partition(id)).filter(overlaps).map(|other| {
            format!("Slurm preempts by tiers, so {} will also preempt {}; add it to preempted_by, or keep their nodes apart", other.name, victim.name)
        }));
    }
    warnings
}

pub fn gres(site: &Site, target: &Target) -> Vec<Vec<Pair>> {
    let mut records = Vec::new();
    for (kind, names) in compute_types(site) {
        let Some(gpu) = &kind.gpu else {
            continue;
        };
        let file = |files: &str| Pair::new("File", files);
        let placed = |[files, cores]: &[String; 2]| vec![file(files), Pair::new("Cores", cores)];
        let lines = match (target.gres.get(&kind.name), gpu.count) {
            (_, count) if site.stand_ins => vec![vec![file(&pretended_devices(count))]],
            (Some(lines), _) => lines.iter().map(placed).collect(),
            (None, 1) => vec![vec![file("/dev/nvidia0")]],
            (None, count) => vec![vec![file(&format!("/dev/nvidia[0-{}]", count - 1))]],
        };
        let head = vec![
            Pair::new("NodeName", in_order(&names)),
            Pair::new("Name", "gpu"),
            Pair::new("Type", &gpu.model),
        ];
        records.extend(lines.into_iter().map(|line| [head.clone(), line].concat()));
    }
    records
}

/// Slurm counts a GPU only if it has a device file, under a name that no other has.
fn pretended_devices(count: u32) -> String {
    let spelling = |index| format!("/dev/{}null", "./".repeat(index));
    (0..count as usize)
        .map(spelling)
        .collect::<Vec<_>>()
        .join(",")
}
