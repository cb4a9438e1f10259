//! The keys of `[health]` and `[monitoring]`.

use super::Shape::{Flag, Named, Text, Texts};
use super::{Key, count, optional};

#[rustfmt::skip]
pub const HEALTH: &[Key] = &[
    optional("interval", Text("5min"), "How often each node is checked; by default 5min"),
    optional("timeout", Text("5s"), "The time limit of each check; by default 5s"),
    optional("drain", Flag, "Whether a failure drains its node; by default true, unless hpcsite manages only part of a Slurm"),
    optional("max_out", count(0, 1_000_000), "With this many nodes of a type out, no more are drained; by default a tenth, and at least 1"),
    optional("mounts", Texts("/home"), "What must be mounted on every node, besides what its fstab lists"),
    optional("daemons", Texts("sssd"), "What must run on every node, besides Slurm's own"),
    optional("free", Named(&Text("5 GiB")), "The least free space, under each folder's path"),
    optional("deny_kernels", Texts("2.6.32-504 to 2.6.32-504.12.2"), "Releases of the kernel that no node may run"),
    optional("scripts", Named(&Text("/etc/hpcsite/check-licence.sh")), "The site's own checks, each under its name"),
    optional("skip", Texts("ecc"), "Checks to leave out"),
    optional("bench_interval", Text("7d"), "How often an idle node runs its regression tests; by default never"),
];

#[rustfmt::skip]
pub const MONITORING: &[Key] = &[
    optional("listen", Text("head:6821"), "Where the centre hears the nodes' agents; by default 127.0.0.1:6821"),
    optional("interval", Text("10s"), "The time between two samples; by default 10s"),
    optional("key_file", Text("/etc/hpcsite/node.key"), "Where each node keeps its own key; by default /etc/hpcsite/node.key"),
    optional("keep", Text("90d"), "How long a job's samples are kept; by default 90d"),
];
