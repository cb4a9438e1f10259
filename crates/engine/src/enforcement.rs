//! How limits are enforced on this host, in words for `doctor`.

use std::fmt;

use nix::unistd::geteuid;
use serde::{Deserialize, Serialize};

use crate::cgroup::Delegation;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Mode {
    Cgroup,
    Polling,
}

impl fmt::Display for Mode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Cgroup => "cgroup v2",
            Self::Polling => "affinity, a subreaper and polling",
        })
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Enforcement {
    pub mode: Mode,
    /// Why this mode is in force and, for the weaker one, how to get the other.
    pub reason: String,
    /// One sentence for each thing that is not enforced.
    pub not_enforced: Vec<String>,
}

/// What a daemon started from this process would enforce. Changes nothing.
pub fn enforcement() -> Enforcement {
    Enforcement::under(&Delegation::find())
}

impl Enforcement {
    pub(crate) fn under(delegation: &Result<Delegation, String>) -> Self {
        let (mode, reason) = match delegation {
            Ok(found) => (
                Mode::Cgroup,
                format!("{} is delegated.", found.root.display()),
            ),
            Err(cause) => (
                Mode::Polling,
                format!(
                    "{cause}. For cgroup v2, run `hpcsite serve` in a systemd unit with \
                     Delegate=yes, or name an empty cgroup of its own in HPCSITE_CGROUP."
                ),
            ),
        };
        let gaps = [
            (
                !delegation.as_ref().is_ok_and(|found| found.cpuset),
                "A job starts pinned to its cores, but can change its own affinity.",
            ),
            (
                mode == Mode::Polling,
                "Memory is sampled about twice a second, so a short spike can pass the limit; \
                 swap and unmapped files in /dev/shm are not counted.",
            ),
            (
                true,
                "A job is told which GPUs are its own, but can open the others.",
            ),
            (
                !geteuid().is_root(),
                "Jobs run as the centre's own user, so they can signal it and change its files.",
            ),
        ];
        let not_enforced = gaps.into_iter().filter(|(applies, _)| *applies);
        Self {
            mode,
            reason,
            not_enforced: not_enforced.map(|(_, gap)| gap.to_owned()).collect(),
        }
    }
}
