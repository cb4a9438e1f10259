//! What each release of Slurm stops accepting, or starts doing differently.

use std::collections::BTreeSet;

use serde::Serialize;
use site::{SlurmFile, SlurmVersion, hostlist};

use super::document::{Document, Entry, Faults, Pair, Place};
use super::meaning::Meaning;

/// From here on, `AllowAccounts` and `DenyAccounts` cover the accounts below those they name.
pub const ACCOUNTS_NEST: SlurmVersion = SlurmVersion(23, 2);
/// From here on, reconfiguring starts the daemons afresh.
pub const RECONFIGURE_RESTARTS: SlurmVersion = SlurmVersion(23, 11);
const CORES_FILL_SOCKETS: SlurmVersion = SlurmVersion(24, 11);
/// From here on, a release can take over from three before it rather than two.
const LONGER_STEPS: SlurmVersion = SlurmVersion(24, 11);

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Concern {
    /// Slurm would refuse it or lose something, rather than complain or differ.
    pub breaks: bool,
    pub place: String,
    pub message: String,
}

#[derive(Clone, Copy, PartialEq)]
enum Effect {
    Breaks,
    /// It is no longer heeded.
    Idle,
    /// It is still right, so it matters only to an upgrade across this release.
    Differs,
}

/// A release; a file; `Key`, `Key=part of its value` or `!Key` for its absence; and what happens.
struct Rule(SlurmVersion, SlurmFile, &'static str, Effect, &'static str);

#[rustfmt::skip]
const RULES: &[Rule] = {
    use {Effect::*, SlurmFile::*, SlurmVersion as V};
    &[
        Rule(V(22, 5), Cgroup, "CgroupReleaseAgentDir", Breaks, "is refused; remove it"),
        Rule(V(22, 5), Slurm, "AccountingStorageLoc SallocDefaultCommand", Breaks, "is refused; remove it"),
        Rule(ACCOUNTS_NEST, Slurm, "AllowAccounts DenyAccounts", Differs, "also covers the accounts below those it names; check them"),
        Rule(V(23, 2), Slurm, "LaunchType", Idle, "has no plugin; remove it"),
        Rule(V(23, 11), Slurm, "SelectType=cons_res", Breaks, "is gone; use select/cons_tres"),
        Rule(V(23, 11), Slurm, "!SelectType", Differs, "defaults to select/cons_tres, so jobs share nodes; set select/linear to keep them whole"),
        Rule(V(23, 11), Slurm, "!PriorityType", Differs, "defaults to priority/multifactor; set priority/basic for first come, first served"),
        Rule(V(23, 11), Slurm, "RoutePlugin", Idle, "is replaced by TopologyParam=RouteTree"),
        Rule(V(23, 11), Slurm, "CommunicationParameters=NoAddrCache SlurmctldParameters=cloud_reg_addrs", Idle, "has an option that is gone; remove that"),
        Rule(V(23, 11), Slurm, "MpiDefault=pmix", Differs, "needs Slurm to be built --with-pmix, which is no longer the default"),
        Rule(V(23, 11), Cgroup, "CgroupAutomount AllowedKmemSpace ConstrainKmemSpace MaxKmemPercent MinKmemSpace", Idle, "is gone; remove it"),
        Rule(V(24, 5), Slurm, "SelectType=cray_aries SwitchType=cray_aries TaskPlugin=cray_aries ProctrackType=cray_aries JobSubmitPlugins=cray_aries", Breaks, "is gone with the support for Cray XC; choose another plugin"),
        Rule(V(24, 5), Slurm, "SelectType=linear", Differs, "no longer heeds topology/tree; use select/cons_tres for that"),
        Rule(V(24, 5), Topology, "BlockLevels", Breaks, "is replaced by BlockSizes"),
        // These went in 24.11 at the latest.
        Rule(V(24, 11), Slurm, "SlurmctldPlugstack", Breaks, "is refused; remove it"),
        Rule(V(24, 11), Slurm, "TopologyPlugin=hypercube NodeFeaturesPlugins=knl_cray", Breaks, "is gone; choose another plugin"),
        Rule(V(24, 11), Slurm, "CoreSpecPlugin ExtSensorsFreq ExtSensorsType PowerParameters PowerPlugin", Idle, "is gone; remove it"),
        Rule(V(25, 5), Slurm, "FrontendName", Breaks, "is gone with the support for front ends; run slurmd on the nodes"),
        Rule(V(25, 5), Slurm, "GetEnvTimeout", Idle, "is gone; remove it"),
        Rule(V(25, 5), Slurm, "TopologyPlugin", Differs, "gives way to topology.yaml, if there is one"),
        Rule(V(25, 11), Slurm, "AccountingStorageUser", Idle, "is defunct; remove it"),
        Rule(V(25, 11), Slurm, "JobContainerType", Differs, "is now NamespaceType, with namespace/tmpfs as its plugin"),
        Rule(V(25, 11), Slurm, "NodeFeaturesPlugins=knl_generic", Breaks, "is gone; remove it"),
        Rule(V(26, 5), Slurm, "TopologyPlugin=3d_torus", Breaks, "is gone; choose another plugin"),
        Rule(V(26, 5), Slurm, "ExclusiveUser ExclusiveTopo", Differs, "is now Exclusive=USER or Exclusive=TOPO"),
        Rule(V(26, 5), Slurm, "SchedulerParameters=enable_job_state_cache", Idle, "has an option that is gone; remove that"),
        Rule(V(26, 5), Slurm, "ProctrackType=cgroup", Differs, "no longer names cgroups job_ID; check the scripts and monitors that look for them, or set CgroupJobIdPaths=yes in cgroup.conf"),
    ]
};

/// What `target` makes of `files`, whose includes have been read, on a site that runs `current`.
pub fn concerns(
    files: &[(SlurmFile, Document)],
    current: SlurmVersion,
    target: SlurmVersion,
) -> Vec<Concern> {
    let document = |wanted| {
        files
            .iter()
            .find_map(|(file, document)| (*file == wanted).then_some(document))
    };
    let mut concerns = Vec::new();
    for &Rule(since, file, patterns, effect, consequence) in RULES {
        let applies = since <= target && (effect != Effect::Differs || current < since);
        let Some(document) = document(file).filter(|_| applies) else {
            continue;
        };
        for (place, what) in patterns
            .split(' ')
            .flat_map(|pattern| matches(document, file, pattern))
        {
            concerns.push(Concern {
                breaks: effect == Effect::Breaks,
                place: place.to_string(),
                message: format!("from {since}, {what} {consequence}"),
            });
        }
    }
    if let (Some(slurm), Some(gres)) = (document(SlurmFile::Slurm), document(SlurmFile::Gres)) {
        let meaning = Meaning::of(slurm, SlurmFile::Slurm, &mut Faults::default());
        concerns.extend(gres.records().filter_map(|(place, pairs)| {
            Some(Concern {
                breaks: true,
                place: place.to_string(),
                message: misplaced_cores(pairs, &meaning, target)?,
            })
        }));
    }
    concerns
}

fn matches(document: &Document, file: SlurmFile, pattern: &str) -> Vec<(Place, String)> {
    if let Some(key) = pattern.strip_prefix('!') {
        return document
            .get(key)
            .is_none()
            .then(|| (Place::whole(file), key.to_owned()))
            .into_iter()
            .collect();
    }
    let (key, part) = pattern.split_once('=').unwrap_or((pattern, ""));
    let pairs = document.entries.iter().flat_map(|(place, entry)| {
        let pairs = match entry {
            Entry::Setting(pair) => std::slice::from_ref(pair),
            Entry::Record(pairs) => pairs,
            _ => &[],
        };
        pairs.iter().map(move |pair| (place, pair))
    });
    let fits =
        |pair: &Pair| pair.is(key) && pair.value.to_lowercase().contains(&part.to_lowercase());
    pairs
        .filter(|(_, pair)| fits(pair))
        .map(|(place, pair)| (place.clone(), pair.to_string()))
        .collect()
}

/// `Cores` counts cores as Slurm does, socket by socket. It is often copied from `nvidia-smi`,
/// which shows the kernel's numbers for threads.
fn misplaced_cores(record: &[Pair], meaning: &Meaning, target: SlurmVersion) -> Option<String> {
    let value = |key| record.iter().find(|pair| pair.is(key));
    let cores = value("Cores")?;
    let numbers = hostlist::expand(&format!("[{}]", cores.value.trim_matches(['[', ']'])));
    let Some(indexes) = numbers.ok().and_then(|numbers| {
        numbers
            .iter()
            .map(|number| number.parse().ok())
            .collect::<Option<BTreeSet<u32>>>()
    }) else {
        return Some(format!(
            "{cores} is not a list of cores; write it like 0-19"
        ));
    };
    let names: Option<BTreeSet<_>> = value("NodeName")
        .and_then(|pair| hostlist::expand(&pair.value).ok())
        .map(BTreeSet::from_iter);
    let mut nodes = meaning.nodes.iter().filter(|node| {
        names
            .as_ref()
            .map_or(node.shared.get("Gres").is_some(), |names| {
                names.contains(&node.name)
            })
    });
    nodes.find_map(|node| {
        let count = |key| node.shared.get(key)?.parse::<u32>().ok();
        let (sockets, each) = (count("Sockets")?, count("CoresPerSocket")?);
        let touched: BTreeSet<_> = indexes.iter().map(|index| index / each).collect();
        if touched.last() >= Some(&sockets) {
            Some(format!("{cores} goes past the {} cores of {}; give Slurm's core indexes (Core L# in `lstopo -l`), not the kernel's thread ids", sockets.saturating_mul(each), node.name))
        } else if target >= CORES_FILL_SOCKETS && indexes.len() != touched.len() * each as usize {
            Some(format!("from {CORES_FILL_SOCKETS}, {cores} must cover whole sockets, and those of {} have {each} cores", node.name))
        } else {
            None
        }
    })
}

/// The releases to pass through on the way, each as late as it can be.
pub fn stops(current: SlurmVersion, target: SlurmVersion) -> Vec<SlurmVersion> {
    let known = SlurmVersion::KNOWN;
    let (mut at, mut stops) = (
        known.partition_point(|&version| version < current),
        Vec::new(),
    );
    loop {
        at += if known.get(at + 3) >= Some(&LONGER_STEPS) {
            3
        } else {
            2
        };
        match known.get(at) {
            Some(&stop) if stop < target => stops.push(stop),
            _ => return stops,
        }
    }
}
