//! The `[slurm]` table once it has been checked: how to reach a Slurm, and how much of it to run.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::{fmt, str::FromStr};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{ClusterName, ParseError, PartitionName, Rate, Seconds, Site, Su, Term, UserName};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SlurmSettings {
    pub manage: Manage,
    /// slurm.conf. Without it, `SLURM_CONF` or Slurm's own default.
    pub conf: Option<PathBuf>,
    /// Slurm's billing units to 1 SU a minute.
    pub billing_scale: u32,
    /// How often accounting is read.
    pub poll: Seconds,
    /// The `host:port` on which the centre serves login nodes.
    pub listen: Option<String>,
    pub munge_socket: Option<PathBuf>,
    /// Other clusters that spend from the same wallets.
    pub clusters: Vec<OtherCluster>,
    /// The folder on each node that `node hooks` fills. Without it, Slurm runs nothing of ours.
    pub hooks: Option<PathBuf>,
    /// The `G2G` of a job that sets none.
    pub g2g: u32,
    /// The release to write files for. Without it, the one that is installed.
    pub version: Option<SlurmVersion>,
    /// The account that slurmctld and slurmdbd run as.
    pub user: UserName,
    /// Without it, a host is chosen from the site's nodes.
    pub controller: Option<String>,
    pub backup_controller: Option<String>,
    /// Where slurmdbd runs. Without it, beside the controller.
    pub accounting_host: Option<String>,
    pub ports: Ports,
    pub database: Database,
    pub folders: Folders,
    pub cgroups: bool,
    /// Whether `srun` speaks PMIx by default. Without it, only if the plugin can load on this host.
    pub pmix: Option<bool>,
    /// A program and its arguments that restart Slurm's daemons. Empty if there is none.
    pub restart: Vec<String>,
    pub verbatim: Verbatim,
}

/// How much of Slurm hpcsite may change. Each level includes the one before.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum Manage {
    Nothing,
    /// Accounts, associations and QoS.
    Wallets,
    /// Configuration files too.
    Everything,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct OtherCluster {
    pub name: ClusterName,
    pub conf: Option<PathBuf>,
    pub billing_scale: u32,
    pub rates: Vec<(PartitionName, Rate)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Ports {
    pub controller: u16,
    pub accounting: u16,
    /// slurmd's. Stand-ins count up from it, one port for each compute node.
    pub node: u16,
}

/// The MariaDB or MySQL database behind slurmdbd.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Database {
    pub host: String,
    pub port: u16,
    pub name: String,
    pub user: String,
    pub password_file: Option<PathBuf>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Folders {
    pub state: PathBuf,
    pub spool: PathBuf,
    pub log: PathBuf,
    pub run: PathBuf,
}

/// Slurm's own words, for what the site file does not model. None holds a line break.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Verbatim {
    pub files: BTreeMap<SlurmFile, Vec<String>>,
    /// Settings for a partition's line, by its name.
    pub partitions: BTreeMap<String, Vec<String>>,
    /// Settings for the lines of a type of node, by its name.
    pub nodes: BTreeMap<String, Vec<String>>,
}

/// A configuration file that hpcsite can write.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum SlurmFile {
    Slurm,
    Slurmdbd,
    Gres,
    Cgroup,
    Topology,
}

impl SlurmFile {
    pub const ALL: [Self; 5] = [
        Self::Slurm,
        Self::Slurmdbd,
        Self::Gres,
        Self::Cgroup,
        Self::Topology,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Slurm => "slurm.conf",
            Self::Slurmdbd => "slurmdbd.conf",
            Self::Gres => "gres.conf",
            Self::Cgroup => "cgroup.conf",
            Self::Topology => "topology.conf",
        }
    }

    /// Its key in `[slurm.verbatim]`.
    pub fn key(self) -> &'static str {
        self.name().trim_end_matches(".conf")
    }
}

impl fmt::Display for SlurmFile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// A major release of Slurm: a year and a month.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct SlurmVersion(pub u8, pub u8);

impl SlurmVersion {
    pub const KNOWN: [Self; 8] = [
        Self(22, 5),
        Self(23, 2),
        Self(23, 11),
        Self(24, 5),
        Self(24, 11),
        Self(25, 5),
        Self(25, 11),
        Self(26, 5),
    ];
    pub const OLDEST: Self = Self::KNOWN[0];
    pub const NEWEST: Self = Self::KNOWN[Self::KNOWN.len() - 1];

    /// The release of a version such as `22.05.8`, whether or not it is a known one.
    pub fn of(version: &str) -> Option<Self> {
        let mut numbers = version.trim().split('.').map(str::parse);
        Some(Self(numbers.next()?.ok()?, numbers.next()?.ok()?))
    }
}

impl FromStr for SlurmVersion {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        Self::of(text)
            .filter(|version| Self::KNOWN.contains(version))
            .ok_or_else(|| {
                let known = Self::KNOWN.map(|version| version.to_string()).join(", ");
                ParseError::about(
                    text,
                    "is not a release of Slurm that hpcsite knows",
                    format!("use one of {known}"),
                )
            })
    }
}

impl fmt::Display for SlurmVersion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{:02}", self.0, self.1)
    }
}

impl Site {
    /// The rate of a partition of this cluster, or of one that shares its wallets. Slurm's
    /// accounting folds the names of clusters to lower case.
    pub fn rate_of(&self, cluster: &str, partition: &str) -> Option<&Rate> {
        if self.name.as_str().eq_ignore_ascii_case(cluster) {
            return Some(&self.partition(self.partition_named(partition)?).rate);
        }
        let mut rates = self.slurm.cluster(cluster)?.rates.iter();
        rates.find_map(|(name, rate)| (name.as_str() == partition).then_some(rate))
    }

    /// The billing scale of this cluster, or of one that shares its wallets.
    pub fn billing_scale_of(&self, cluster: &str) -> Option<u32> {
        if self.name.as_str().eq_ignore_ascii_case(cluster) {
            return Some(self.slurm.billing_scale);
        }
        Some(self.slurm.cluster(cluster)?.billing_scale)
    }
}

impl SlurmSettings {
    fn cluster(&self, name: &str) -> Option<&OtherCluster> {
        self.clusters
            .iter()
            .find(|other| other.name.as_str().eq_ignore_ascii_case(name))
    }
}

/// The least scale at which Slurm's weight for `term` is a whole number.
pub(crate) fn least_scale(term: &Term) -> u64 {
    let denominator = Su::whole(1).0.unsigned_abs() * term.per.seconds();
    denominator / gcd(term.price.0.unsigned_abs() * Seconds::MINUTE.0, denominator)
}

/// Slurm cuts billing to an integer, so the weights must be whole. A power of ten keeps them
/// readable, but none makes a sixtieth whole: prices by the hour need a multiple of three.
pub(crate) fn usual_scale<'a>(rates: impl Iterator<Item = &'a Rate>) -> u32 {
    let terms = rates.flat_map(|rate| &rate.terms);
    let least = terms.map(least_scale).fold(100, |a, b| a / gcd(a, b) * b);
    let power_of_ten = (2..=9)
        .map(|power| 10u64.pow(power))
        .find(|scale| scale.is_multiple_of(least));
    // `least` divides a million times the minutes in a day.
    power_of_ten.unwrap_or(least) as u32
}

fn gcd(a: u64, b: u64) -> u64 {
    if b == 0 { a } else { gcd(b, a % b) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_usual_scale_makes_every_weight_whole() {
        for (rate, scale) in [
            ("0 SU/core-min", 100),
            ("1.25 SU/core-min + 130 SU/node-min", 100),
            ("0.125 SU/core-min", 1000),
            ("1 SU/core-hour", 300),
            ("6 SU/core-hour", 100),
            ("0.000001 SU/core-day", 1_440_000_000),
        ] {
            assert_eq!(usual_scale([rate.parse().unwrap()].iter()), scale, "{rate}");
        }
    }

    #[test]
    fn versions_are_known_releases() {
        assert_eq!("22.05.8".parse(), Ok(SlurmVersion(22, 5)));
        assert_eq!(SlurmVersion::NEWEST.to_string(), "26.05");
        assert!("21.08".parse::<SlurmVersion>().is_err());
    }
}
