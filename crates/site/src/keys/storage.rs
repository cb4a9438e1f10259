//! The keys of `[storage]`.

use super::Shape::{Choice, Named, Table, Text, Texts};
use super::{BILLION, Key, count, optional, required};
use crate::AreaKind;

#[rustfmt::skip]
pub const STORAGE: &[Key] = &[
    optional("areas", Named(&Table(AREA)), "The parts of the file systems, each under its name"),
    optional("temporary", Text("/tmp"), "Where each node keeps jobs' private folders; by default /tmp, and on Slurm nowhere"),
    optional("shared", Text("/burst"), "Fast storage that all nodes share, for staging"),
    optional("archive", Text("/tape"), "Where `storage archive` writes by default"),
    optional("darshan", Text("/var/log/darshan"), "Where Darshan keeps its logs"),
    optional("groups", Text("hpc-{project}"), "The name of each project's POSIX group; by default projects have none"),
    optional("first_id", count(1, 2 * BILLION), "The lowest project id for quotas on Lustre and XFS; by default 100000"),
    optional("measure", Text("1d"), "How often the centre measures each area; by default 1d"),
    optional("scan_rate", count(1, BILLION), "The most entries a second that measuring and purging read; by default no limit"),
    optional("system", Table(SYSTEM), "The parallel file system's hardware, for `hpcsite plan`"),
];

#[rustfmt::skip]
const AREA: &[Key] = &[
    required("path", Text("/scratch"), "Its folder, which must exist"),
    optional("kind", Choice(&AreaKind::NAMES), "What it is for; by default its name"),
    optional("file_system", Choice(&["posix", "lustre", "gpfs", "beegfs", "xfs"]), "Whose tools set its quotas; by default posix, where they are only measured"),
    optional("device", Text("gpfs0"), "On GPFS, its device, or DEVICE:FILESET if quotas are by fileset"),
    optional("capacity", Text("80 TB"), "How much it may hold; by default what its file system has"),
    optional("quota", Text("200 GB"), "For each user's or project's folder"),
    optional("files", count(1, 4 * BILLION), "The most files in each such folder"),
    optional("quotas", Named(&Text("1 TB")), "Another quota, under a user's or a project's name"),
    optional("projects", Texts("genomics"), "Who has a folder in a group area"),
    optional("purge", Table(PURGE), "When files leave a scratch area"),
];

#[rustfmt::skip]
const PURGE: &[Key] = &[
    required("after", Text("60d"), "How long a file may go unused"),
    optional("warn", Text("7d"), "The least time from a warning to the move; by default 7d"),
    optional("grace", Text("14d"), "How long a file is held before it is deleted; by default 14d"),
    optional("most", count(1, 100), "A run stops if more than this percentage of the area would go; by default 20"),
    optional("spare", Texts("datasets"), "Paths within the area that always stay"),
    optional("log", Text("/var/log/hpcsite-purge.log"), "The log of every action; by default .hpcsite/purge.log in the area"),
];

#[rustfmt::skip]
const SYSTEM: &[Key] = &[
    required("servers", Table(TIER), "The object servers"),
    required("targets", Table(TARGETS), "Their targets, counted over all of them"),
    optional("routers", Table(TIER), "The routers between the fabric and the servers"),
    optional("burst_buffer", Table(BUFFER), "What takes a checkpoint first"),
    optional("client_bandwidth", Text("3 GB/s"), "What one compute node can write"),
    optional("checkpoint", count(1, 100), "The percentage of all memory in a checkpoint; by default 50"),
];

#[rustfmt::skip]
const TIER: &[Key] = &[
    required("count", count(1, 1_000_000), "How many there are"),
    required("bandwidth", Text("5 GB/s"), "What each can write"),
];

#[rustfmt::skip]
const TARGETS: &[Key] = &[
    required("count", count(1, 1_000_000), "How many there are"),
    required("bandwidth", Text("2 GB/s"), "What each can write"),
    optional("capacity", Text("100 TB"), "What each holds"),
];

#[rustfmt::skip]
const BUFFER: &[Key] = &[
    optional("count", count(1, 1_000_000), "How many shared servers; by default there is a disk in each compute node"),
    required("bandwidth", Text("2 GB/s"), "What each can write"),
    required("capacity", Text("2 TB"), "What each holds"),
];
