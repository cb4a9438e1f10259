//! The keys of `[backup]`, `[standby]`, `[alarms]`, `[suites]`, `[production]` and `[maintenance]`.

use super::Shape::{Flag, Table, Text, Texts};
use super::{Key, count, optional, required};

#[rustfmt::skip]
pub const BACKUP: &[Key] = &[
    optional("folder", Text("/backup/hpcsite"), "Where they go; by default backups in the home"),
    optional("every", Text("1d"), "How often one is taken; by default 1d"),
    optional("keep", Table(KEEP), "Which are kept"),
];

#[rustfmt::skip]
const KEEP: &[Key] = &[
    optional("last", count(1, 100_000), "The newest; by default 3"),
    optional("daily", count(0, 100_000), "The newest of each of so many days; by default 7"),
    optional("weekly", count(0, 100_000), "The newest of each of so many weeks; by default 4"),
    optional("monthly", count(0, 100_000), "The newest of each of so many months; by default 12"),
];

#[rustfmt::skip]
pub const STANDBY: &[Key] = &[
    required("hosts", Texts("head1:6823"), "The two management hosts, each with the port on which it hears the other"),
    optional("key_file", Text("/etc/hpcsite/standby.key"), "The key that they share; by default /etc/hpcsite/standby.key"),
    optional("lossless", Flag, "Whether each change waits until the standby has it; by default false"),
    optional("fence", Texts("/etc/hpcsite/fence"), "A program and its arguments, which switch off the host that is named after them"),
];

#[rustfmt::skip]
pub const ALARMS: &[Key] = &[
    optional("to", Texts("duty@example.org"), "The users or addresses that are mailed; by default the administrators"),
    optional("webhook_file", Text("/etc/hpcsite/webhook"), "A file of mode 0600 with a URL to post each alarm to"),
];

#[rustfmt::skip]
pub const SUITE: &[Key] = &[
    required("times", Texts("06:00"), "The times of day at which it is due"),
    required("command", Text("/opt/model/forecast.sh"), "The line of shell that each job runs"),
    required("project", Text("forecast"), "Who pays for it"),
    required("partition", Text("forecast"), "Where it runs"),
    required("nodes", count(1, 1_000_000), "How many whole nodes it takes"),
    required("time", Text("45min"), "Its time limit"),
    required("deadline", Text("1h"), "How long after it is due it must have ended"),
    optional("user", Text("ops"), "Who runs it; by default whoever started the centre"),
    optional("folder", Text("/scratch/forecast"), "Where it runs and writes its output; by default that user's home"),
    optional("options", Texts("--ntasks-per-node=16"), "Further options for sbatch"),
];

#[rustfmt::skip]
pub const PRODUCTION: &[Key] = &[
    optional("standby", Text("escha"), "The cluster of [slurm.clusters] that can take the suites over"),
    optional("shift_after", Text("2min"), "How long a cluster may be unfit before they leave it; by default 2min"),
    optional("ahead", Text("2d"), "How far ahead nodes are reserved; by default the longest max_time, from 1d to 14d"),
    optional("clear", Text("2min"), "How long before a cycle other jobs are taken off its nodes; by default 2min"),
];

#[rustfmt::skip]
pub const WINDOW: &[Key] = &[
    required("starts", Text("2027-03-01 08:00"), "When it begins, in the site's time zone"),
    required("lasts", Text("8h"), "How long it lasts"),
    required("about", Text("The file system is upgraded."), "What users are told"),
    optional("nodes", Texts("node[01-16]"), "Its nodes; by default all"),
    optional("cluster", Text("escha"), "One of [slurm.clusters]; by default the site's own"),
    optional("notice", Text("7d"), "How long before it users are told; by default 7d"),
];
