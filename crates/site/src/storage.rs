//! A site's file systems: its areas, where jobs keep their passing files, and the hardware.

use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Bandwidth, Bytes, ProjectName, Seconds};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Storage {
    pub areas: Vec<Area>,
    /// Where each node has jobs' private folders. Slurm makes them only if the site names one.
    pub temporary: Option<PathBuf>,
    /// Fast storage that all nodes share, for staging.
    pub shared: Option<PathBuf>,
    pub archive: Option<PathBuf>,
    pub darshan: Option<PathBuf>,
    /// The name of a project's POSIX group, with `{project}` in it.
    pub groups: Option<String>,
    /// The lowest project id that quotas on Lustre and XFS may take.
    pub first_id: u32,
    pub measure: Seconds,
    /// The most entries a second that a walk of an area reads.
    pub scan_rate: Option<u32>,
    pub system: Option<StorageSystem>,
}

impl Storage {
    pub fn temporary(&self) -> &Path {
        self.temporary.as_deref().unwrap_or(Path::new("/tmp"))
    }

    pub fn area(&self, name: &str) -> Option<&Area> {
        self.areas.iter().find(|area| area.name == name)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Area {
    pub name: String,
    pub kind: AreaKind,
    pub path: PathBuf,
    pub file_system: FileSystem,
    /// On GPFS: `DEVICE`, or `DEVICE:FILESET` if quotas are by fileset.
    pub device: Option<String>,
    pub capacity: Option<Bytes>,
    /// For each folder.
    pub quota: Option<Bytes>,
    pub files: Option<u32>,
    /// For the folders that get another.
    pub quotas: Vec<(String, Bytes)>,
    /// Who has a folder in a group area.
    pub projects: Vec<ProjectName>,
    pub purge: Option<PurgeRule>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum AreaKind {
    Home,
    Project,
    Scratch,
    Group,
    Software,
}

impl AreaKind {
    pub const NAMES: [&str; 5] = ["home", "project", "scratch", "group", "software"];

    pub fn name(self) -> &'static str {
        AreaKind::NAMES[self as usize]
    }

    pub(crate) fn named(name: &str) -> Option<AreaKind> {
        use AreaKind::*;
        ([Home, Project, Scratch, Group, Software].into_iter()).find(|kind| kind.name() == name)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileSystem {
    /// Quotas are only measured.
    Posix,
    Lustre,
    Gpfs,
    Beegfs,
    Xfs,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PurgeRule {
    /// A file is due when it has been unused for so long.
    pub after: Seconds,
    /// The least time from a warning to the move.
    pub warn: Seconds,
    /// From the move to the deletion.
    pub grace: Seconds,
    /// A run stops if more than this share of the area would go.
    pub most_percent: u32,
    /// Paths within the area that always stay.
    pub spare: Vec<PathBuf>,
    pub log: Option<PathBuf>,
}

/// Like devices, and what each can write.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Tier {
    /// `None` is one in each compute node.
    pub count: Option<u32>,
    pub bandwidth: Bandwidth,
    pub capacity: Option<Bytes>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct StorageSystem {
    pub servers: Tier,
    pub targets: Tier,
    pub routers: Option<Tier>,
    /// What one compute node can write.
    pub client_bandwidth: Option<Bandwidth>,
    pub burst_buffer: Option<Tier>,
    /// Of the compute nodes' memory.
    pub checkpoint_percent: u32,
}

/// Whether a full path, with no `..` in it, is one that no area may be.
pub fn is_system_folder(path: &Path) -> bool {
    const ALONE: [&str; 8] = [
        "/",
        "/usr",
        "/var",
        "/var/lib",
        "/var/log",
        "/var/spool",
        "/run",
        "/dev",
    ];
    const WHOLE: [&str; 10] = [
        "/bin", "/boot", "/etc", "/lib", "/lib64", "/proc", "/sbin", "/sys", "/usr/bin", "/usr/lib",
    ];
    ALONE.iter().any(|folder| path == Path::new(folder))
        || WHOLE.iter().any(|folder| path.starts_with(folder))
}
