//! The keys of `[networks]`, `[boot]`, `[images]`, `[overlays]` and `[power]`.

use super::Shape::{Choice, Flag, Named, Table, Text, Texts};
use super::{Key, count, optional, required};

#[rustfmt::skip]
pub const NETWORKS: &[Key] = &[
    optional("service", Table(NETWORK), "The one that nodes boot over"),
    optional("bmc", Table(NETWORK), "That of their management controllers"),
    optional("fabric", Table(NETWORK), "IP over the fast network"),
];

#[rustfmt::skip]
const NETWORK: &[Key] = &[
    required("subnet", Text("10.1.0.0/16"), "The whole network"),
    required("range", Text("10.1.1.1-10.1.4.254"), "The part of it from which nodes get their addresses"),
    optional("suffix", Text("-ib"), "Added to a node's name on this network; by default none, -bmc and -ib"),
    optional("gateway", Text("10.1.0.254"), "The router to other networks"),
];

#[rustfmt::skip]
pub const BOOT: &[Key] = &[
    required("address", Text("10.1.0.1"), "The centre's own address on the service network"),
    optional("port", count(1, 65_535), "Where it serves kernels and images; by default 6822"),
    optional("interface", Text("eth1"), "The only interface on which it runs dnsmasq; by default it runs none"),
    optional("discovery", Text("10.1.255.1-10.1.255.254"), "Addresses lent to unknown machines; by default they get none"),
    optional("domain", Text("cluster.example.org"), "The DNS domain of the nodes"),
    optional("kernel_arguments", Text("console=ttyS0,115200"), "Added to the kernel's command line"),
    optional("timeout", Text("15min"), "How long a rollout waits for a node to come back healthy; by default 15min"),
    optional("poll", Text("10s"), "How often a node asks whether its overlay has changed; by default 10s"),
];

#[rustfmt::skip]
pub const IMAGE: &[Key] = &[
    optional("types", Texts("compute"), "The types of node that boot it; by default the one of its own name"),
    optional("builder", Choice(&["mmdebstrap", "dnf"]), "What installs its packages; by default mmdebstrap"),
    optional("release", Text("bookworm"), "The suite or release to build; without it, it can only be imported"),
    optional("mirrors", Texts("http://mirror.example.org/debian"), "Where its packages come from; by default the builder's own choice"),
    optional("keys", Texts("/etc/pki/rpm-gpg/RPM-GPG-KEY-Rocky-9"), "Files of the public keys that those mirrors sign with; by default the host's"),
    optional("packages", Texts("slurmd"), "What to install, with a kernel and systemd among them"),
    optional("scripts", Texts("/etc/hpcsite/compute.sh"), "Run inside it, in order, after the packages"),
];

#[rustfmt::skip]
pub const OVERLAY: &[Key] = &[
    optional("types", Texts("compute"), "The types of node that get it; by default all"),
    optional("files", Named(&Table(FILE)), "Each under its full path on the node"),
    optional("users", Texts("1000-59999"), "Accounts of the centre's host, with their groups: names, or ranges of uids"),
    optional("mounts", Texts("head:/home /home nfs defaults 0 0"), "Lines for the fstab"),
    optional("slurm", Flag, "Whether it has Slurm's configuration, as rendered"),
    optional("reload", Text("systemctl reload sshd"), "Run on a node when any of this has changed there"),
];

#[rustfmt::skip]
const FILE: &[Key] = &[
    optional("text", Text("This is {{node}}."), "Its content, as a template"),
    optional("from", Text("/etc/munge/munge.key"), "Or a file on the centre's host that has it"),
    optional("mode", Text("0644"), "By default 0644, or 0400 for a secret"),
    optional("owner", Text("munge:munge"), "By default root"),
    optional("secret", Flag, "Whether it is copied as it is, and never shown"),
];

#[rustfmt::skip]
pub const POWER: &[Key] = &[
    optional("protocol", Choice(&["ipmi", "redfish"]), "By default ipmi"),
    required("user", Text("admin"), "The account on each BMC"),
    optional("password_file", Text("/etc/hpcsite/bmc.password"), "Its password, in a file of mode 0600"),
    optional("ca_file", Text("/etc/hpcsite/bmc-ca.pem"), "Whose certificates Redfish believes; by default the host's list"),
    optional("verify", Flag, "Whether Redfish checks a BMC's certificate at all; by default true"),
    optional("cipher_suite", count(1, 17), "Of IPMI; by default ipmitool asks each BMC, which an old one is slow to refuse"),
    optional("together", count(1, 100_000), "How many nodes are switched on at one moment; by default 8"),
    optional("stagger", Text("1s"), "The time until the next ones; by default 1s"),
];
