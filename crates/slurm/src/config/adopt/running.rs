//! What a running Slurm says of itself, for a host that has none of its files.

use std::collections::BTreeMap;
use std::path::Path;

use site::ParseError;

use crate::config::document::{Document, Faults, Pair, Place};
use crate::live::{Slurm, SlurmError};

const CLUSTER: &str = "ClusterName SlurmctldHost SlurmctldPort SlurmdPort SlurmUser AuthInfo \
    AccountingStorageType AccountingStorageHost AccountingStoragePort KillWait Licenses MpiDefault \
    PreemptMode PreemptType PriorityDecayHalfLife PriorityFavorSmall PriorityFlags PriorityMaxAge \
    PriorityType PriorityWeightAge PriorityWeightFairShare PriorityWeightJobSize \
    PriorityWeightPartition ProctrackType SelectType StateSaveLocation SlurmdSpoolDir";

/// What `scontrol` shows, and after a colon what slurm.conf calls it, if that differs.
const NODE: &str = "NodeName CPUTot:CPUs Sockets CoresPerSocket ThreadsPerCore RealMemory Gres AvailableFeatures:Feature";
const PARTITION: &str = "PartitionName Nodes Default MaxTime DefaultTime OverSubscribe Exclusive \
    AllowAccounts PriorityJobFactor PriorityTier PreemptMode GraceTime TRESBillingWeights";

/// The slurm.conf that would give what the site file models.
pub fn describe(slurm: &Slurm, sought: &Path) -> Result<Document, Faults> {
    let show = |what: &str| {
        slurm
            .output("scontrol", &["--oneliner", "--all", "show", what])
            .map_err(|error: SlurmError| {
                let cause = format!("there is no such file, and {error}");
                Place::whole(sought.display()).fault(ParseError::new(
                    cause,
                    "or give the path of slurm.conf after --from-slurm",
                ))
            })
    };
    as_document(&show("config")?, &show("nodes")?, &show("partitions")?)
}

/// From what `scontrol show` prints of each.
pub fn as_document(config: &str, nodes: &str, partitions: &str) -> Result<Document, Faults> {
    let mut lines: Vec<_> = config.lines().filter_map(setting).collect();
    lines.extend(nodes.lines().map(|line| record(line, NODE)));
    lines.extend(partitions.lines().map(|line| record(line, PARTITION)));
    let mut faults = Faults::default();
    let document = Document::parse(
        &lines.join("\n"),
        &Place::whole("scontrol show"),
        &mut faults,
    );
    faults.or(document)
}

fn is_set(value: &&str) -> bool {
    !matches!(*value, "" | "(null)" | "NONE" | "N/A")
}

/// From `KillWait = 30 sec`, `SlurmUser = slurm(64030)` or `SlurmctldHost[0] = head`.
fn setting(line: &str) -> Option<String> {
    let (key, value) = line.split_once('=')?;
    let key = key
        .trim()
        .split('[')
        .next()
        .filter(|key| CLUSTER.split_whitespace().any(|wanted| wanted == *key))?;
    let value = value.split_whitespace().next().filter(is_set)?;
    Some(
        Pair::new(
            key,
            if key == "SlurmUser" {
                value.split('(').next()?
            } else {
                value
            },
        )
        .to_string(),
    )
}

fn record(line: &str, wanted: &str) -> String {
    let shown = |key: &str| {
        line.split(' ')
            .find_map(|word| word.strip_prefix(key)?.strip_prefix('='))
            .filter(is_set)
    };
    let pair = |keys: &str| {
        let (theirs, ours) = keys.split_once(':').unwrap_or((keys, keys));
        // A node's GRES are followed by their sockets, as in gpu:4(S:0-1).
        let value: String = shown(theirs)?.split(['(', ')']).step_by(2).collect();
        Some(Pair::new(ours, value).to_string())
    };
    wanted
        .split_whitespace()
        .filter_map(pair)
        .collect::<Vec<_>>()
        .join(" ")
}

/// Each account's parent.
pub fn parents(slurm: &Slurm) -> Option<BTreeMap<String, String>> {
    let said = slurm
        .output(
            "sacctmgr",
            &["-nP", "show", "associations", "format=Account,ParentName"],
        )
        .ok()?;
    Some(parents_in(&said))
}

pub fn parents_in(said: &str) -> BTreeMap<String, String> {
    said.lines()
        .filter_map(|line| line.split_once('|'))
        .filter(|(_, parent)| !parent.is_empty())
        .map(|(account, parent)| (account.to_owned(), parent.to_owned()))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_scontrol_shows_becomes_configuration() {
        let config = "Configuration data as of 2021-05-01T00:00:00\nKillWait   = 45 sec\nLicenses   = (null)\n\
                      SlurmUser  = slurm(64030)\nSlurmctldHost[0] = head\n";
        let node =
            "NodeName=g1 CPUTot=8 AvailableFeatures=(null) Gres=gpu:t4:2(S:0,1) OS=Linux 6.1 #1";
        let partition = "PartitionName=main AllocNodes=ALL DefaultTime=NONE Nodes=g1 Exclusive=NODE TRESBillingWeights=GRES/gpu=5";
        assert_eq!(
            as_document(config, node, partition).unwrap().to_string(),
            "KillWait=45\nSlurmUser=slurm\nSlurmctldHost=head\nNodeName=g1 CPUs=8 Gres=gpu:t4:2\n\
             PartitionName=main Nodes=g1 Exclusive=NODE TRESBillingWeights=GRES/gpu=5\n"
        );
    }
}
