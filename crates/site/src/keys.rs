//! Every key of the site file. The loader checks files against these tables, and the JSON Schema
//! is drawn from them.

mod care;
mod desk;
mod duty;
mod provision;
mod software;
mod storage;

use crate::limits;

/// The newest `format` that this version reads.
pub const FORMAT: u32 = 1;

pub struct Key {
    pub name: &'static str,
    pub shape: Shape,
    pub required: bool,
    pub about: &'static str,
}

pub enum Shape {
    Flag,
    Count {
        min: u32,
        max: u32,
    },
    /// A string like the example.
    Text(&'static str),
    /// A list of strings like the example, or one alone.
    Texts(&'static str),
    Choice(&'static [&'static str]),
    /// Service units, as a number or a string.
    Amount,
    Table(&'static [Key]),
    /// Values of one shape, under names of the site's choosing.
    Named(&'static Shape),
}

use Shape::{Amount, Choice, Flag, Named, Table, Text, Texts};

const fn count(min: u32, max: u32) -> Shape {
    Shape::Count { min, max }
}

const fn optional(name: &'static str, shape: Shape, about: &'static str) -> Key {
    Key {
        name,
        shape,
        required: false,
        about,
    }
}

const fn required(name: &'static str, shape: Shape, about: &'static str) -> Key {
    Key {
        name,
        shape,
        required: true,
        about,
    }
}

const BILLION: u32 = 1_000_000_000;

#[rustfmt::skip]
pub const FILE: Shape = Table(&[
    optional("format", count(1, FORMAT), "The version of this file's format"),
    required("site", Table(SITE), "The centre as a whole"),
    required("nodes", Named(&Table(NODES)), "The types of node, each under its name"),
    required("partitions", Named(&Table(PARTITION)), "The queues, each under its name"),
    optional("fabric", Table(FABRIC), "The fast network, and how jobs are placed on it"),
    optional("room", Table(ROOM), "What the machine room can feed, cool and hold"),
    optional("twin", Table(TWIN), "What happens in a rehearsal; a real centre does not read it"),
    optional("licences", Named(&count(1, BILLION)), "How many there are of each software licence"),
    optional("priority", Table(PRIORITY), "The order in which waiting jobs start"),
    optional("limits", Table(LIMITS), "Ceilings on what is used at one time"),
    optional("scheduling", Table(SCHEDULING), "How jobs are planned and stopped"),
    optional("charging", Table(CHARGING), "Which runs are paid for"),
    optional("projects", Table(PROJECTS), "How long projects last, and when they are warned"),
    optional("portal", Table(PORTAL), "Where the portal listens, and how people sign in"),
    optional("templates", Named(&Table(TEMPLATE)), "Job scripts that the portal offers, each under its name"),
    optional("desk", Table(desk::DESK), "The helpdesk's hours, targets, experts and known fixes"),
    optional("mail", Table(desk::MAIL), "The centre's mail: its address and its servers"),
    optional("health", Table(care::HEALTH), "What is checked on the nodes, and how many a failure may drain"),
    optional("monitoring", Table(care::MONITORING), "How the nodes' agents report"),
    optional("software", Table(software::SOFTWARE), "The modules and containers to publish, and those to search"),
    optional("networks", Table(provision::NETWORKS), "The addresses that nodes are given"),
    optional("boot", Table(provision::BOOT), "How the centre boots nodes over the service network"),
    optional("images", Named(&Table(provision::IMAGE)), "What nodes boot, each under its name"),
    optional("overlays", Named(&Table(provision::OVERLAY)), "Files that nodes get on top of their image, each set under its name"),
    optional("power", Table(provision::POWER), "How the nodes' BMCs are reached"),
    optional("backup", Table(duty::BACKUP), "How often the centre backs itself up, and what it keeps"),
    optional("standby", Table(duty::STANDBY), "A second management host, which follows the first"),
    optional("alarms", Table(duty::ALARMS), "Who hears of a late run, a failed backup or a lost standby"),
    optional("suites", Named(&Table(duty::SUITE)), "Runs that recur with a deadline, each under its name"),
    optional("production", Table(duty::PRODUCTION), "How the suites get their nodes, and where they go if those fail"),
    optional("maintenance", Named(&Table(duty::WINDOW)), "Windows in which nodes run nothing, each under a name"),
    optional("storage", Table(storage::STORAGE), "The file systems' areas, quotas and purges, and where jobs stage their files"),
    optional("slurm", Table(SLURM), "How to reach a real Slurm, and how much of it to run"),
]);

#[rustfmt::skip]
const SITE: &[Key] = &[
    required("name", Text("tara"), "The cluster's name"),
    optional("timezone", Text("Asia/Bangkok"), "The zone of dates and times; by default the host's"),
    optional("engine", Choice(&["embedded", "slurm"]), "What runs the jobs; by default embedded"),
    optional("stand_ins", Flag, "Whether this host plays every node; by default false"),
    optional("admins", Texts("ann"), "Administrators besides root and whoever started the centre"),
    optional("support", Texts("bob"), "Staff who may read every project and refund a job"),
    optional("reviewers", Texts("cho"), "Who decides proposals and reads the reports, besides administrators"),
];

#[rustfmt::skip]
const NODES: &[Key] = &[
    required("names", Texts("node[01-16]"), "The nodes of this type, as a host list"),
    optional("role", Choice(&["compute", "login", "management"]), "Only compute nodes, the default, run jobs"),
    optional("cpu", Table(CPU), "Each node's processors; compute nodes need it"),
    optional("memory", Text("192 GiB"), "What jobs may use on each node; compute nodes need it"),
    optional("gpu", Table(GPU), "Each node's GPUs"),
    optional("features", Texts("avx512"), "What --constraint can ask for, besides the type's name"),
    optional("fabric_ports", count(0, 64), "Each node's links to the fast network; by default 1"),
    optional("fabric_rate", Text("100 Gb/s"), "The rate that each of those links must have"),
    optional("topology", Text("/etc/hpcsite/gpu-node.xml"), "One such node as hwloc XML, for gres.conf"),
    optional("mounts", Texts("/scratch"), "What must be mounted on these nodes"),
    optional("daemons", Texts("nvidia-persistenced"), "What must run on these nodes"),
    optional("power", Text("450 W"), "What each node draws at full load"),
    optional("idle_power", Text("150 W"), "What each draws when idle; by default the same"),
    optional("height", count(1, 100), "The rack units of one enclosure"),
    optional("nodes_per_enclosure", count(1, 1000), "How many nodes share one; by default 1"),
    optional("price", Amount, "What each node costs, in the room's currency"),
    optional("efficiency", count(1, 1000), "How fast parallel jobs run here in a rehearsal, in percent; by default 100"),
];

#[rustfmt::skip]
const FABRIC: &[Key] = &[
    optional("topology", Text("fat-tree:radix=36,levels=2"), "Its shape; the nodes take its ports in the order of this file"),
    optional("file", Text("/etc/hpcsite/fabric.topo"), "How it is really cabled: the output of ibnetdiscover, or a topology.conf"),
    optional("placement", Choice(&["any", "isolated", "compact", "spread"]), "Which nodes a job of several gets; by default any"),
];

#[rustfmt::skip]
const TWIN: &[Key] = &[
    optional("failures", Table(FAILURES), "Nodes fail at random"),
    optional("maintenance", Named(&Table(MAINTENANCE)), "Windows in which nodes run nothing, each under a name"),
    optional("overflow", Named(&Texts("memory-preempt")), "The other partitions that each one's jobs are content with"),
];

#[rustfmt::skip]
const FAILURES: &[Key] = &[
    required("every", Text("200d"), "The mean time between two failures of one node"),
    required("repair", Text("8h"), "How long a failed node is out"),
];

#[rustfmt::skip]
const MAINTENANCE: &[Key] = &[
    required("after", Text("30d"), "When it begins, from the workload's first submission"),
    required("lasts", Text("8h"), "How long it lasts"),
    optional("nodes", Texts("node[01-16]"), "Its nodes; by default all"),
];

#[rustfmt::skip]
const ROOM: &[Key] = &[
    optional("power", Text("120 kW"), "What it can feed to the machine"),
    optional("cooling", Text("146 kW"), "The heat that it can take away"),
    optional("racks", count(1, 1_000_000), "How many racks it has room for"),
    optional("rack_power", Text("10 kW"), "What one rack can be fed"),
    optional("rack_height", count(1, 100), "The units of one rack; by default 42"),
    optional("other_power", Text("8 kW"), "What the switches and the storage draw"),
    optional("pue", Amount, "The building's energy over the machine's; by default 1"),
    optional("currency", Text("THB"), "The currency of the prices of nodes and energy"),
    optional("price_per_kwh", Amount, "What a kilowatt-hour costs"),
];

#[rustfmt::skip]
const CPU: &[Key] = &[
    optional("model", Text("Xeon Gold 6148"), "The processor's name"),
    optional("sockets", count(1, 256), "Processors in each node; by default 1"),
    required("cores", count(1, limits::CORES_PER_NODE), "Cores in each socket"),
    optional("threads", count(1, 16), "Hardware threads of each core; by default 1"),
    optional("clock", Text("2.4 GHz"), "The base frequency"),
    optional("flops_per_cycle", count(1, 65_536), "Double-precision operations of one core in one cycle"),
];

#[rustfmt::skip]
const GPU: &[Key] = &[
    required("model", Text("v100"), "The name that --gres=gpu:MODEL:N asks for"),
    required("count", count(1, limits::GPUS_PER_NODE), "GPUs in each node"),
    optional("memory", Text("32 GiB"), "Each GPU's memory"),
    optional("peak", Text("7.8 TFlop/s"), "Each GPU's peak speed in double precision"),
];

#[rustfmt::skip]
const PARTITION: &[Key] = &[
    required("nodes", Texts("node[01-16]"), "Its nodes, as a host list; partitions may overlap"),
    optional("default", Flag, "Whether jobs that name no partition come here; by default the first"),
    required("max_time", Text("5d"), "The longest time limit a job may ask for"),
    optional("default_time", Text("1h"), "The time limit of a job that asks for none; by default max_time"),
    optional("whole_nodes", Flag, "Whether each job gets its nodes to itself; by default false"),
    required("rate", Text("1 SU/core-min"), "What a run costs"),
    optional("preempted_by", Texts("urgent"), "Partitions whose jobs may displace this one's"),
    optional("grace_time", Text("30s"), "A displaced job's time between TERM and KILL; by default 30s"),
    optional("projects", Texts("proj2032"), "The projects that may use it; by default all"),
    optional("priority", count(0, 100), "Its factor of priority; by default 0 if preemptible, else 100"),
];

#[rustfmt::skip]
const PRIORITY: &[Key] = &[
    optional("weights", Table(WEIGHTS), "The most that each factor adds to a job's priority"),
    optional("max_age", Text("7d"), "The wait at which age stops counting; by default 7d"),
    optional("half_life", Text("7d"), "How soon past use counts half; by default 7d"),
    optional("favour", Choice(&["large", "small"]), "Which jobs the size factor favours; by default large"),
];

/// Four at their most still add up to a `u32`.
const WEIGHT: Shape = count(0, BILLION);

#[rustfmt::skip]
const WEIGHTS: &[Key] = &[
    optional("fair_share", WEIGHT, "For projects that have used little; by default 10000"),
    optional("age", WEIGHT, "For time spent waiting; by default 1000"),
    optional("size", WEIGHT, "For the size of the job; by default 1000"),
    optional("partition", WEIGHT, "For the partition's priority; by default 1000"),
];

const LIMITS: &[Key] = &[
    optional("project", Table(LIMIT), "For each project"),
    optional("user", Table(LIMIT), "For each user"),
];

#[rustfmt::skip]
const LIMIT: &[Key] = &[
    optional("cores", count(1, BILLION), "Cores in use"),
    optional("gpus", count(0, BILLION), "GPUs in use"),
    optional("running_jobs", count(1, BILLION), "Jobs running"),
    optional("submitted_jobs", count(1, BILLION), "Jobs waiting or running, counting each task of an array"),
];

#[rustfmt::skip]
const SCHEDULING: &[Key] = &[
    optional("plan_depth", count(1, 100_000), "Waiting jobs in each partition that get a planned start; by default 64"),
    optional("kill_wait", Text("30s"), "The time between TERM and KILL; by default 30s"),
    optional("max_requeues", count(0, 1000), "Restarts of a job after node failures; by default 5"),
];

#[rustfmt::skip]
const CHARGING: &[Key] = &[
    optional("node_failure", Flag, "Whether a run ended by a node failure pays; by default false"),
    optional("preempted", Flag, "Whether a preempted run pays for its time; by default true"),
    optional("starter_grant", Amount, "SU for the first project of a new centre; by default 1000000"),
    optional("currency", Text("THB"), "The currency that statements are priced in; by default none"),
    optional("price_per_su", Amount, "What one SU costs in that currency"),
];

#[rustfmt::skip]
const PROJECTS: &[Key] = &[
    optional("term", Text("1y"), "How long an approved project lasts; by default 1y"),
    optional("low_percent", count(0, 100), "A wallet with less than this much left is low; by default 10"),
    optional("notice", Text("30d"), "How long before its end a project is warned; by default 30d"),
];

#[rustfmt::skip]
const PORTAL: &[Key] = &[
    optional("enabled", Flag, "Whether the portal and the API are served; by default true"),
    optional("listen", Text("127.0.0.1:8080"), "Its IP address and port; by default a free port on loopback"),
    optional("url", Text("https://hpc.example.org/portal"), "Where browsers find it, if by a name or through a proxy"),
    optional("certificate", Text("/etc/hpcsite/portal.crt"), "Its TLS certificate and chain, in PEM"),
    optional("key", Text("/etc/hpcsite/portal.key"), "That certificate's key, in PEM"),
    optional("session", Text("12h"), "How long a sign-in lasts; by default 12h"),
    optional("oidc", Table(OIDC), "Sign-in through an OpenID Connect provider"),
    optional("ldap", Table(LDAP), "Sign-in with a directory's password"),
];

#[rustfmt::skip]
const OIDC: &[Key] = &[
    required("issuer", Text("https://id.example.org"), "The provider, exactly as its tokens name it"),
    required("client_id", Text("hpcsite"), "The portal's name at the provider"),
    optional("secret_file", Text("/etc/hpcsite/oidc.secret"), "A file of mode 0600 that holds the client's secret"),
    optional("claim", Text("email"), "The claim that holds the login name; by default preferred_username"),
    optional("suffix", Text("@example.org"), "What that claim must end in; it is taken off"),
    optional("label", Text("University sign-in"), "What the button calls the provider"),
    optional("ca_file", Text("/etc/hpcsite/ca.crt"), "The authorities to trust, in PEM; by default the host's"),
];

#[rustfmt::skip]
const LDAP: &[Key] = &[
    required("url", Text("ldaps://ldap.example.org"), "The directory"),
    required("base", Text("ou=people,dc=example,dc=org"), "Where its people are"),
    optional("attribute", Text("sAMAccountName"), "The attribute that holds the login name; by default uid"),
    optional("filter", Text("(objectClass=posixAccount)"), "What an entry must also match"),
    optional("bind_dn", Text("cn=hpcsite,dc=example,dc=org"), "Whom to search as; by default nobody"),
    optional("password_file", Text("/etc/hpcsite/ldap.password"), "A file of mode 0600 that holds that password"),
    optional("start_tls", Flag, "Whether to encrypt an ldap:// connection; by default false"),
    optional("ca_file", Text("/etc/hpcsite/ca.crt"), "The authorities to trust, in PEM; by default the host's"),
];

#[rustfmt::skip]
const TEMPLATE: &[Key] = &[
    required("script", Text("#!/bin/bash"), "The whole script, with its #SBATCH lines"),
    optional("about", Text("GROMACS on one GPU"), "What it is for"),
];

const PORT: Shape = count(1, 65_535);
const SCALE: Shape = count(1, 2 * BILLION);

#[rustfmt::skip]
const SLURM: &[Key] = &[
    optional("manage", Choice(&["nothing", "wallets", "everything"]), "What hpcsite may change in Slurm; by default everything"),
    optional("conf", Text("/etc/slurm/slurm.conf"), "Slurm's main file; by default SLURM_CONF, or Slurm's own default"),
    optional("billing_scale", SCALE, "Slurm's billing units to 1 SU a minute; by default what makes every weight whole"),
    optional("poll", Text("15s"), "How often accounting is read; by default 15s"),
    optional("listen", Text("head:6820"), "Where the centre serves login nodes, over MUNGE; by default nowhere"),
    optional("munge_socket", Text("/run/munge/munge.socket.2"), "MUNGE's socket; by default MUNGE's own"),
    optional("clusters", Named(&Table(CLUSTER)), "Other clusters that share the wallets, each under its name"),
    optional("version", Text("24.11"), "The release to write files for; by default the one installed"),
    optional("user", Text("slurm"), "The account that slurmctld and slurmdbd run as; by default slurm"),
    optional("controller", Text("head"), "The host of slurmctld; by default the first management node"),
    optional("backup_controller", Text("head2"), "The host of a second slurmctld"),
    optional("accounting_host", Text("head"), "The host of slurmdbd; by default the controller"),
    optional("ports", Table(PORTS), "Where Slurm's daemons listen"),
    optional("database", Table(DATABASE), "The MariaDB or MySQL database behind slurmdbd"),
    optional("folders", Table(FOLDERS), "Where Slurm's daemons write"),
    optional("cgroups", Flag, "Whether cgroups confine jobs; by default true, except on stand-ins"),
    optional("pmix", Flag, "Whether srun speaks PMIx by default; by default if the plugin loads on this host"),
    optional("restart", Texts("/usr/local/sbin/restart-slurm"), "A program, and then its arguments, that restarts Slurm's daemons"),
    optional("hooks", Text("/etc/hpcsite/hooks"), "The folder on each node for the task prolog and the health check; by default Slurm runs neither"),
    optional("g2g", count(0, 2), "The G2G of a job that sets none; by default 0, which leaves its tasks alone"),
    optional("verbatim", Table(VERBATIM), "Slurm's own words, for what this file does not model"),
];

#[rustfmt::skip]
const CLUSTER: &[Key] = &[
    optional("conf", Text("/etc/slurm/other.conf"), "Its slurm.conf, if it has a slurmdbd of its own"),
    optional("billing_scale", SCALE, "Its billing units to 1 SU a minute"),
    required("rates", Named(&Text("1 SU/core-min")), "What a run costs in each of its partitions"),
];

#[rustfmt::skip]
const PORTS: &[Key] = &[
    optional("controller", PORT, "slurmctld's; by default 6817"),
    optional("accounting", PORT, "slurmdbd's; by default 6819"),
    optional("node", PORT, "slurmd's, by default 6818; stand-ins count up from it, by default from 16818"),
];

#[rustfmt::skip]
const DATABASE: &[Key] = &[
    optional("host", Text("localhost"), "Its host; by default localhost"),
    optional("port", PORT, "Its port; by default 3306"),
    optional("name", Text("slurm_acct_db"), "Its name; by default slurm_acct_db"),
    optional("user", Text("slurm"), "The user that slurmdbd signs in as; by default slurm"),
    optional("password_file", Text("/etc/slurm/database.password"), "A file of mode 0600 that holds the password"),
];

#[rustfmt::skip]
const FOLDERS: &[Key] = &[
    optional("state", Text("/var/spool/slurmctld"), "The controller's saved state; by default /var/spool/slurmctld"),
    optional("spool", Text("/var/spool/slurmd"), "Each node's spool; by default /var/spool/slurmd"),
    optional("log", Text("/var/log/slurm"), "Logs; by default /var/log/slurm"),
    optional("run", Text("/run"), "Pid files; by default /run"),
];

#[rustfmt::skip]
const VERBATIM: &[Key] = &[
    optional("slurm", Texts("MaxJobCount=50000"), "Lines of slurm.conf"),
    optional("slurmdbd", Texts("PurgeStepAfter=12months"), "Lines of slurmdbd.conf"),
    optional("gres", Texts("AutoDetect=nvml"), "Lines of gres.conf"),
    optional("cgroup", Texts("ConstrainSwapSpace=yes"), "Lines of cgroup.conf"),
    optional("topology", Texts("SwitchName=leaf1 Nodes=node[01-16]"), "Lines of topology.conf"),
    optional("partitions", Named(&Texts("MaxNodes=4")), "Settings for a partition's line, under its name"),
    optional("nodes", Named(&Texts("Weight=10")), "Settings for a type of node, under its name"),
];

impl Shape {
    /// What a value of this shape looks like, to complete "should be".
    pub fn describe(&self) -> String {
        match self {
            Flag => "true or false".into(),
            Self::Count { min, max } => format!("a whole number from {min} to {max}"),
            Text(example) => format!("a string such as \"{example}\""),
            Texts(example) => format!("a string such as \"{example}\", or a list of them"),
            Choice(words) => format!("one of \"{}\"", words.join("\", \"")),
            Amount => "an amount such as 1000 or 0.5".into(),
            Table(keys) => {
                let names: Vec<_> = keys.iter().map(|key| key.name).collect();
                format!("a table with keys among {}", names.join(", "))
            }
            Named(shape) => format!("a table of names, each {}", shape.describe()),
        }
    }

    /// The path of a table, at or below this one, that has a key called `name`.
    pub fn home_of(&self, name: &str) -> Option<Vec<&'static str>> {
        let below = |step, shape: &Self| Some([vec![step], shape.home_of(name)?].concat());
        match self {
            Table(keys) if keys.iter().any(|key| key.name == name) => Some(Vec::new()),
            Table(keys) => keys.iter().find_map(|key| below(key.name, &key.shape)),
            Named(shape) => below("NAME", shape),
            _ => None,
        }
    }
}
