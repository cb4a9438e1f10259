//! Ceilings on input. They sit above real use and are checked before anything is expanded.

use crate::{Bytes, Seconds, Su};

pub const SCRIPT_BYTES: usize = 4 << 20;
pub const SITE_FILE_BYTES: usize = 16 << 20;
pub const SHEET_BYTES: usize = 4 << 20;
pub const MAIL_BYTES: usize = 25 << 20;
pub const ARRAY_TASKS: u32 = 4_000_000;
/// Names in one host list, and nodes in one site.
pub const HOSTLIST_NAMES: usize = 1_000_000;
/// Characters in the name of a cluster, node, partition, project or reservation.
pub const NAME_LENGTH: usize = 64;
/// Any time limit or interval: ten years.
pub const DURATION: Seconds = Seconds(3650 * 86_400);
/// A target of the helpdesk, in working time.
pub const TARGET: Seconds = Seconds(2000 * 3600);
/// Any one amount of money.
pub const AMOUNT: Su = Su::whole(1_000_000_000_000);
/// The price in one term of a rate.
pub const PRICE: Su = Su::whole(1_000_000_000);
/// What a project may be awarded at once.
pub const STORAGE: Bytes = Bytes(1 << 60);
pub const RATE_TERMS: usize = 8;
/// Small enough that the cores of the largest site can be counted in a `u32`.
pub const CORES_PER_NODE: u32 = 4096;
pub const GPUS_PER_NODE: u32 = 64;
pub const MEMORY_PER_NODE: Bytes = Bytes(1 << 50);
/// Of a node's `memory`, what it must have. The kernel and the firmware keep some of what is fitted;
/// a lost module is more.
pub const LEAST_MEMORY_PERCENT: u64 = 95;
/// Cores, and so tasks, in a whole site.
pub const SITE_CORES: u32 = 1_000_000_000;
pub const PARTITIONS: usize = 1000;
/// Links between the switches of one fabric.
pub const FABRIC_LINKS: usize = 4_000_000;
/// Switches in a fabric that is read from a file.
pub const FABRIC_SWITCHES: usize = 30_000;
/// Flows in one simulation of a fabric, and entries in one traffic matrix.
pub const FLOWS: usize = 20_000_000;
