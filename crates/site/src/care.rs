//! How nodes are looked after: what is checked on them, and what their agents report.

use std::cmp::Ordering;
use std::path::PathBuf;
use std::{fmt, str::FromStr};

use crate::{Bytes, ParseError, Seconds};

/// The checks that hpcsite brings, by the names that `skip` and a drain's reason use.
pub const CHECKS: [&str; 15] = [
    "cores",
    "memory",
    "ecc",
    "mounts",
    "space",
    "clock",
    "daemons",
    "kernel",
    "leftovers",
    "links",
    "link-errors",
    "pcie",
    "gpus",
    "xid",
    "throttling",
];

/// What a type of node should have, besides its processors, memory and GPUs.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Fittings {
    /// An hwloc XML file of one such node.
    pub topology: Option<PathBuf>,
    /// Of each fabric port, in bits a second.
    pub fabric_rate: Option<u64>,
    pub mounts: Vec<PathBuf>,
    pub daemons: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Health {
    /// Whether the site file has a `[health]` table, and so wants the checks run unasked.
    pub scheduled: bool,
    pub interval: Seconds,
    /// For each check.
    pub timeout: Seconds,
    /// Without it, a failure only opens a ticket.
    pub drain: bool,
    /// For each type of node. See [`Health::cap`].
    pub max_out: Option<u32>,
    pub mounts: Vec<PathBuf>,
    pub daemons: Vec<String>,
    /// The least free space in each of these folders.
    pub free: Vec<(PathBuf, Bytes)>,
    pub deny_kernels: Vec<Kernels>,
    /// The site's own checks, by name.
    pub scripts: Vec<(String, PathBuf)>,
    pub skip: Vec<String>,
    /// How often an idle node runs `node bench`.
    pub bench_interval: Option<Seconds>,
}

impl Default for Health {
    fn default() -> Health {
        Health {
            scheduled: false,
            interval: Seconds(300),
            timeout: Seconds(5),
            drain: true,
            max_out: None,
            mounts: Vec::new(),
            daemons: Vec::new(),
            free: Vec::new(),
            deny_kernels: Vec::new(),
            scripts: Vec::new(),
            skip: Vec::new(),
            bench_interval: None,
        }
    }
}

impl Health {
    /// With this many out of a type that has `nodes`, a failed check drains no more.
    pub fn cap(&self, nodes: usize) -> usize {
        self.max_out
            .map_or((nodes / 10).max(1), |most| most as usize)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Monitoring {
    /// The `host:port` on which the centre hears agents.
    pub listen: String,
    pub interval: Seconds,
    /// Where a node keeps its key.
    pub key_file: PathBuf,
    /// How long a job's samples are kept.
    pub keep: Seconds,
}

impl Monitoring {
    pub const USUAL_INTERVAL: Seconds = Seconds(10);
}

/// One release of the kernel, or a range of them, such as `2.6.32-504 to 2.6.32-504.12.2`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Kernels {
    first: String,
    last: Option<String>,
}

/// The numbers that a release begins with: `5.14.0-70.13.1.el9_0.x86_64` has six.
fn numbers(release: &str) -> Vec<u64> {
    let parts = release.split(['.', '-', '+', '_']);
    parts.map_while(|part| part.parse().ok()).collect()
}

impl Kernels {
    /// A bound stands for every release that begins with its numbers.
    pub fn contains(&self, release: &str) -> bool {
        let release = numbers(release);
        let beside = |bound: &str| {
            let bound = numbers(bound);
            release[..bound.len().min(release.len())].cmp(&bound)
        };
        beside(&self.first) != Ordering::Less
            && beside(self.last.as_ref().unwrap_or(&self.first)) != Ordering::Greater
    }
}

impl FromStr for Kernels {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Kernels, ParseError> {
        let words: Vec<_> = text.split_whitespace().collect();
        let kernels = match words[..] {
            [only] => Some((only, None)),
            [first, to, last] if to.eq_ignore_ascii_case("to") => Some((first, Some(last))),
            _ => None,
        };
        let kernels = kernels.map(|(first, last)| Kernels {
            first: first.to_owned(),
            last: last.map(str::to_owned),
        });
        let is_release = |word: &&str| numbers(word).len() >= 2 && !word.contains("..");
        match kernels {
            Some(kernels)
                if words.iter().step_by(2).all(is_release) && kernels.contains(&kernels.first) =>
            {
                Ok(kernels)
            }
            _ => Err(ParseError::about(
                text,
                "is not a kernel's release, or a rising range of them",
                "write it like \"5.14.0-70\" or \"2.6.32-504 to 2.6.32-504.12.2\"",
            )),
        }
    }
}

impl fmt::Display for Kernels {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.first)?;
        self.last
            .iter()
            .try_for_each(|last| write!(f, " to {last}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_range_of_kernels_is_compared_by_number() {
        let futex_bug: Kernels = "2.6.32-504 to 2.6.32-504.12.2".parse().unwrap();
        for (release, denied) in [
            ("2.6.32-431.29.2.el6.x86_64", false),
            ("2.6.32-504.el6.x86_64", true),
            ("2.6.32-504.8.1.el6.x86_64", true),
            ("2.6.32-504.12.2.el6.x86_64", true),
            ("2.6.32-504.16.2.el6.x86_64", false),
            ("6.1.0-18-amd64", false),
            ("", false),
        ] {
            assert_eq!(futex_bug.contains(release), denied, "{release}");
        }
        let one: Kernels = "6.1".parse().unwrap();
        assert!(one.contains("6.1.0-18-amd64") && !one.contains("6.10.0"));
        for wrong in ["", "el6", "6.2 to 6.1", "6.1 - 6.2", "6.1..6.2"] {
            assert!(wrong.parse::<Kernels>().is_err(), "{wrong}");
        }
    }
}
