//! The options of the commands that show and change what has been submitted.

use super::table::{Command, Opt, honoured, no_effect, refused};

const fn command(
    name: &'static str,
    variable_prefix: &'static str,
    operands: &'static str,
    about: &'static str,
    tables: &'static [&'static [Opt]],
) -> Command {
    Command {
        name,
        operands,
        about,
        variable_prefix,
        runs_operand: false,
        tables,
    }
}

pub(super) const INFORMATION: &[Opt] = &[HELP.short('h'), USAGE, VERSION];
/// For the commands in which `-h` leaves out the header.
const LONG_INFORMATION: &[Opt] = &[HELP, USAGE, VERSION];

const HELP: Opt = honoured("help", "Show this help");
const USAGE: Opt = honoured("usage", "Show this help");
const VERSION: Opt = honoured("version", "Show the version").short('V');
const CLUSTERS: Opt = honoured("clusters", "Refuse unless this cluster is named")
    .short('M')
    .alias("cluster")
    .value("NAMES");
const VERBOSE: Opt = no_effect("verbose", "there is nothing more to tell").short('v');
const NO_HEADER: Opt = honoured("noheader", "Leave out the header");
const NO_CONVERT: Opt = honoured("noconvert", "Keep sizes in one unit");
const ITERATE: Opt = honoured("iterate", "Report again at this interval")
    .short('i')
    .value("SEC");
const SORT: Opt = honoured("sort", "Sort by fields; - reverses one")
    .short('S')
    .value("FIELDS")
    .env("SORT");
const LETTERS: Opt = honoured("format", "Columns by letter")
    .short('o')
    .value("%[.][WIDTH]X...")
    .env("FORMAT");
const NAMES: Opt = honoured("Format", "Columns by name")
    .short('O')
    .value("NAME[:[.]WIDTH],...")
    .env("FORMAT2");
const COLUMNS: Opt = honoured("format", "Columns by name")
    .short('o')
    .alias("fields")
    .value("NAME[%WIDTH],...")
    .env("FORMAT");
const HELP_FORMAT: Opt = honoured("helpformat", "List the fields").short('e');
const LONG: Opt = honoured("long", "Show more columns").short('l');
const ALL: Opt = honoured("all", "Include every partition, as always").short('a');
const HIDE: Opt = no_effect("hide", "no partition is hidden");
const EXPAND_PATTERNS: Opt = no_effect(
    "expand-patterns",
    "a job's files have their real names once it has started",
)
.later();
const JSON: Opt = honoured("json", "Print JSON, in hpcsite's own schema");

#[rustfmt::skip]
const REPORT: &[Opt] = &[
    JSON,
    CLUSTERS,
    honoured("local", "Show this cluster only, as always"),
    no_effect("federation", "there is one cluster"),
    no_effect("sibling", "there is one cluster"),
    refused("yaml", "use --json"),
];

const PARSABLE: &[Opt] = &[
    NO_HEADER.short('n'),
    honoured("parsable", "End each field with |").short('p'),
    honoured("parsable2", "Put | between fields").short('P'),
];

#[rustfmt::skip]
pub static SQUEUE: Command = command("squeue", "SQUEUE_", "[JOBS]", "Show the jobs that wait and run.", &[&[
    honoured("jobs", "Only these jobs").short('j').optional("JOBS"),
    honoured("user", "Only these users' jobs").short('u').alias("users").value("USERS").env("USERS"),
    honoured("me", "Only your own jobs"),
    honoured("account", "Only these projects' jobs").short('A').alias("accounts").value("PROJECTS").env("ACCOUNT"),
    honoured("partition", "Only jobs in these partitions").short('p').alias("partitions").value("NAMES").env("PARTITION"),
    honoured("name", "Only jobs with these names").short('n').value("NAMES").env("NAMES"),
    honoured("states", "Only these states; `all` adds jobs that just ended").short('t').value("STATES").env("STATES"),
    honoured("nodelist", "Only jobs on these nodes").short('w').alias("nodes").value("HOSTS"),
    honoured("licenses", "Only jobs that need these licences").short('L').value("NAMES").env("LICENSES"),
    honoured("reservation", "Only jobs in these reservations").short('R').value("NAMES"),
    honoured("array", "One line for each task of an array").short('r').env("ARRAY"),
    honoured("steps", "Show running steps").short('s').optional("JOBS"),
    honoured("start", "Show when pending jobs should start"),
    LONG, LETTERS, NAMES, SORT, NO_HEADER.short('h'), NO_CONVERT, ITERATE, ALL, HIDE, VERBOSE,
    no_effect("qos", "every job has the QoS `normal`").short('q').value("NAMES").env("QOS"),
    no_effect("priority", "a job is listed once, with all its partitions").short('P'),
    no_effect("array-unique", "pending tasks are grouped as they are stored"),
    honoured("notme", "Only other people's jobs").later(),
    honoured("running-over", "Only jobs that have run for longer than this").value("TIME").later(),
    honoured("running-under", "Only jobs that have run for less than this").value("TIME").later(),
    no_effect("only-job-state", "every field is as quick to get").later(),
    EXPAND_PATTERNS,
], REPORT, LONG_INFORMATION]);

#[rustfmt::skip]
pub static SCANCEL: Command = command("scancel", "SCANCEL_", "[JOB[_TASKS][.STEP]...]", "Cancel or signal jobs.", &[&[
    honoured("signal", "Send this signal, and do not cancel").short('s').value("SIG"),
    honoured("batch", "Signal only the batch script").short('b').env("BATCH"),
    honoured("full", "Signal the batch script and every step").short('f').env("FULL"),
    honoured("user", "Only this user's jobs").short('u').value("USER").env("USER"),
    honoured("me", "Only your own jobs"),
    honoured("account", "Only this project's jobs").short('A').value("PROJECT").env("ACCOUNT"),
    honoured("partition", "Only jobs in this partition").short('p').value("NAME").env("PARTITION"),
    honoured("name", "Only jobs with this name").short('n').alias("jobname").value("NAME").env("NAME"),
    honoured("state", "Only jobs in this state").short('t').value("STATE").env("STATE"),
    honoured("nodelist", "Only jobs on these nodes").short('w').value("HOSTS"),
    honoured("reservation", "Only jobs in this reservation").short('R').value("NAME"),
    honoured("wckey", "Only jobs with this label").value("TEXT").env("WCKEY"),
    honoured("interactive", "Ask about each job").short('i').env("INTERACTIVE"),
    honoured("quiet", "Say nothing of jobs that have ended").short('Q'),
    honoured("verbose", "Name each job, and those that have ended").short('v').env("VERBOSE"),
    CLUSTERS,
    no_effect("ctld", "every request goes to the centre"),
    no_effect("hurry", "there are no burst buffers").short('H'),
    refused("qos", "choose jobs by --account or --partition").short('q').value("NAME").env("QOS"),
    refused("sibling", "there is one cluster").value("NAME"),
    no_effect("cron", "there is no scrontab").short('c').later(),
    no_effect("admin-comment", "only who cancelled a job is recorded").value("TEXT").later(),
], INFORMATION]);

#[rustfmt::skip]
pub static SINFO: Command = command("sinfo", "SINFO_", "", "Show partitions and nodes.", &[&[
    honoured("partition", "Only these partitions").short('p').value("NAMES").env("PARTITION"),
    honoured("nodes", "Only these nodes").short('n').value("HOSTS"),
    honoured("states", "Only nodes in these states").short('t').value("STATES"),
    honoured("dead", "Only nodes that are down").short('d'),
    honoured("responding", "Only nodes that are not down").short('r'),
    honoured("Node", "One line for each node in each partition").short('N'),
    honoured("summarize", "One line for each partition").short('s'),
    honoured("list-reasons", "Show why nodes are drained or down").short('R'),
    honoured("reservation", "Show reservations").short('T'),
    honoured("exact", "Group only nodes that are alike, as always").short('e'),
    no_effect("future", "there are no future nodes").short('F').later(),
    LONG, LETTERS, NAMES, SORT, NO_HEADER.short('h'), NO_CONVERT, ITERATE, ALL, HIDE, VERBOSE,
], REPORT, LONG_INFORMATION]);

#[rustfmt::skip]
pub static SACCT: Command = command("sacct", "SACCT_", "", "Show jobs past and present, with their steps.", &[&[
    honoured("jobs", "Only these jobs or steps, from any time").short('j').value("JOB[.STEP],..."),
    honoured("user", "These users' jobs").short('u').alias("uid").value("USERS"),
    honoured("allusers", "Everyone's jobs that you may read").short('a'),
    honoured("accounts", "Only these projects' jobs").short('A').value("PROJECTS"),
    honoured("partition", "Only jobs in these partitions").short('r').value("NAMES"),
    honoured("name", "Only jobs with these names").value("NAMES"),
    honoured("state", "Only jobs that are now in these states").short('s').value("STATES"),
    honoured("nodelist", "Only jobs that ran on these nodes").short('N').value("HOSTS"),
    honoured("wckeys", "Only jobs with these labels").short('W').value("TEXTS"),
    honoured("nnodes", "Only jobs with this many nodes").short('i').value("MIN[-MAX]"),
    honoured("ncpus", "Only jobs with this many cores").short('I').value("MIN[-MAX]"),
    honoured("starttime", "From this time; midnight if not given").short('S').value("WHEN"),
    honoured("endtime", "Until this time").short('E').value("WHEN"),
    honoured("allocations", "Leave out steps").short('X'),
    honoured("duplicates", "Show every run of a requeued job").short('D'),
    honoured("batch-script", "Print the scripts of the jobs given with -j").short('B'),
    honoured("brief", "Show only the id, state and exit code").short('b'),
    honoured("delimiter", "Use this in place of |").value("TEXT"),
    honoured("units", "Show sizes in this unit").value("K|M|G|T|P"),
    honoured("allclusters", "Include every cluster, as always").short('L'),
    LONG, COLUMNS, HELP_FORMAT, NO_CONVERT, VERBOSE,
    no_effect("qos", "every job has the QoS `normal`").short('q').value("NAMES"),
    no_effect("completion", "there is one record of jobs").short('c'),
    no_effect("use-local-uid", "users are recorded by name"),
    no_effect("whole-hetjob", "there are no heterogeneous jobs").optional("yes|no"),
    honoured("array", "One line for each waiting task of an array").later(),
    EXPAND_PATTERNS,
    refused("truncate", "`hpcsite wallet statement` gives the use in a period").short('T'),
    refused("env-vars", "print the environment in the job's script"),
    refused("file", "`hpcsite` reads only its own records").short('f').value("FILE"),
    refused("group", "choose jobs by --accounts").short('g').alias("gid").value("GROUPS"),
    refused("associations", "choose jobs by --accounts and --user").short('x').value("IDS"),
    refused("constraints", "show the Constraints field, and filter that").short('C').value("FEATURES"),
    refused("reason", "show the Reason field, and filter that").short('R').value("REASONS"),
    refused("flags", "how a job was scheduled is not recorded").short('F').value("FLAGS"),
    refused("timelimit-min", "show the Timelimit field, and filter that").short('k').value("TIME"),
    refused("timelimit-max", "show the Timelimit field, and filter that").short('K').value("TIME"),
], PARSABLE, REPORT, INFORMATION]);

#[rustfmt::skip]
pub static SCONTROL: Command = command("scontrol", "SCONTROL_", "COMMAND", "\
Show and change jobs, nodes and reservations. COMMAND is one of:

    show job|step|node|partition|reservation|licenses|config [NAME]
    show hostnames|hostlist|hostlistsorted [HOSTS]
    hold|uhold|release|requeue|requeuehold JOBS
    update JobId=JOB KEY=VALUE...
    update NodeName=HOSTS State=DRAIN|DOWN|RESUME [Reason=TEXT]
    create reservation StartTime=WHEN Duration=TIME Nodes=HOSTS Users=USERS [KEY=VALUE...]
    delete ReservationName=NAME
    write batch_script JOB [FILE]
    ping
    reconfigure", &[&[
    honoured("oneliner", "One line for each record").short('o'),
    honoured("details", "Show which cores and GPUs a job has").short('d'),
    honoured("quiet", "Say nothing when there is nothing to show").short('Q'),
    ALL, HIDE, VERBOSE,
    no_effect("future", "there are no future nodes").short('F'),
    refused("uid", "run the command as that user").short('u').value("USER"),
], REPORT, INFORMATION]);

#[rustfmt::skip]
pub static SPRIO: Command = command("sprio", "SPRIO_", "[JOBS]", "Show the factors of pending jobs' priorities.", &[&[
    honoured("jobs", "Only these jobs").short('j').optional("JOBS"),
    honoured("user", "Only these users' jobs").short('u').alias("users").value("USERS"),
    honoured("partition", "Only jobs in these partitions").short('p').value("NAMES"),
    honoured("norm", "Show each factor from 0 to 1").short('n'),
    honoured("weights", "Show each factor's weight").short('w'),
    LONG, LETTERS, SORT, NO_HEADER.short('h'), VERBOSE,
], REPORT, LONG_INFORMATION]);

#[rustfmt::skip]
pub static SSHARE: Command = command("sshare", "SSHARE_", "", "Show each project's shares, use and fair-share factor.", &[&[
    honoured("accounts", "Only these projects").short('A').value("PROJECTS"),
    honoured("users", "Show these users under their projects").short('u').value("USERS"),
    honoured("all", "Show every user").short('a'),
    honoured("Users", "Show only the users' lines").short('U'),
    LONG, COLUMNS, HELP_FORMAT, VERBOSE,
    no_effect("partition", "shares are the same in every partition").short('m'),
], PARSABLE, REPORT, INFORMATION]);

#[rustfmt::skip]
pub static SACCTMGR: Command = command("sacctmgr", "SACCTMGR_", "COMMAND", "\
List projects as Slurm's accounts. `hpcsite project` changes them. COMMAND is:

    list|show account|user|association|qos|cluster [NAMES] [KEY=VALUE...] [withassoc] [format=FIELDS]", &[&[
    honoured("associations", "The same as withassoc").short('s'),
    honoured("readonly", "Change nothing, as always").short('r'),
    no_effect("immediate", "nothing is changed, so nothing is asked").short('i'),
    no_effect("quiet", "only the listing is printed").short('Q'),
    refused("yaml", "use --json").later(),
    JSON, VERBOSE,
], PARSABLE, INFORMATION]);

#[rustfmt::skip]
pub static SBALANCE: Command = command("sbalance", "SBALANCE_", "", "Show what is left in your projects' wallets.", &[&[
    honoured("detail", "Show each user's use").short('d'),
    honoured("start", "Count use from this date").short('S').value("DATE"),
    honoured("account", "Only these projects").short('A').value("PROJECTS"),
    honoured("output", "Write to a file").short('o').value("FILE"),
    honoured("format", "How to write it").value("table|csv|json"),
    honoured("table", "Write a table").short('t'),
    honoured("csv", "Write CSV").short('c'),
    honoured("json", "Write JSON").short('j'),
    honoured("kilo", "Count in thousands of SU").short('k'),
    honoured("million", "Count in millions of SU").short('m'),
    honoured("verbose", "Also show what running jobs hold").short('v'),
], INFORMATION]);
