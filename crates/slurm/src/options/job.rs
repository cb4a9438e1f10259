//! The options of `sbatch`, `srun` and `salloc`.

use super::reports::INFORMATION;
use super::table::{Command, Opt, honoured, no_effect, refused};

pub static SBATCH: Command = Command {
    name: "sbatch",
    operands: "[SCRIPT [ARGUMENTS]]",
    about: "Submit a batch script. The command line overrides SBATCH_* variables, which override #SBATCH lines.",
    variable_prefix: "SBATCH_",
    runs_operand: true,
    tables: &[JOB, BATCH, INFORMATION],
};

pub static SRUN: Command = Command {
    name: "srun",
    operands: "COMMAND [ARGUMENTS]",
    about: "Run tasks as a step of this job, or of a new one.",
    variable_prefix: "SLURM_",
    runs_operand: true,
    tables: &[JOB, INTERACTIVE, STEP, INFORMATION],
};

pub static SALLOC: Command = Command {
    name: "salloc",
    operands: "[COMMAND [ARGUMENTS]]",
    about: "Get an allocation, and run a command or a shell in it.",
    variable_prefix: "SALLOC_",
    runs_operand: true,
    tables: &[JOB, INTERACTIVE, ALLOCATION, INFORMATION],
};

const WHOLE_CORES: &str = "a CPU is a whole core, with all its threads";
const NO_SOCKETS: &str = "cores are chosen without regard to sockets";
const NO_NETWORK: &str = "nodes are chosen without regard to the network";
const NO_CLOCKS: &str = "clock speeds and power are left to the host";
const NO_BOOTING: &str = "nodes are never rebooted for a job";
const NO_STAGING: &str = "stage files in the job's script";
const AS_YOURSELF: &str = "a job runs as whoever submits it";
const NO_COPYING: &str = "every node sees the same files";

#[rustfmt::skip]
const JOB: &[Opt] = &[
    honoured("account", "The project that pays").short('A').value("PROJECT").env("ACCOUNT"),
    honoured("partition", "Where to run; of several, the first with room").short('p').value("NAMES").env("PARTITION"),
    honoured("time", "The time limit, to the second: MIN, H:MIN:SEC or D-H").short('t').value("TIME").env("TIMELIMIT"),
    honoured("job-name", "The job's name").short('J').value("NAME").env("JOB_NAME"),
    honoured("nodes", "How many nodes; of a range, the fewest that fit").short('N').value("MIN[-MAX]"),
    honoured("ntasks", "How many tasks").short('n').alias("tasks").value("N"),
    honoured("ntasks-per-node", "Tasks on each node").alias("tasks-per-node").value("N"),
    honoured("ntasks-per-gpu", "Tasks for each GPU").value("N"),
    honoured("cpus-per-task", "Cores for each task").short('c').value("N"),
    honoured("cpus-per-gpu", "Cores for each GPU").value("N").env("CPUS_PER_GPU"),
    honoured("mem", "Memory on each node; 0 is all of it").value("SIZE").env("MEM_PER_NODE"),
    honoured("mem-per-cpu", "Memory for each core").value("SIZE").env("MEM_PER_CPU"),
    honoured("mem-per-gpu", "Memory for each GPU").value("SIZE").env("MEM_PER_GPU"),
    honoured("gpus", "GPUs in all").short('G').value("[MODEL:]N").env("GPUS"),
    honoured("gpus-per-node", "GPUs on each node").value("[MODEL:]N").env("GPUS_PER_NODE"),
    honoured("gpus-per-task", "GPUs for each task").value("[MODEL:]N").env("GPUS_PER_TASK"),
    honoured("gres", "GPUs on each node").value("gpu[:MODEL][:N]").env("GRES"),
    honoured("exclusive", "Whole nodes, charged in full").optional("node").env("EXCLUSIVE"),
    honoured("constraint", "Node features, joined by & and |").short('C').value("FEATURES").env("CONSTRAINT"),
    honoured("nodelist", "Run on these nodes").short('w').value("HOSTS"),
    honoured("nodefile", "Run on the nodes listed in a file").short('F').value("FILE"),
    honoured("exclude", "Keep off these nodes").short('x').value("HOSTS"),
    honoured("licenses", "Licences to hold while running").short('L').value("NAME[:N],..."),
    honoured("reservation", "Run inside a reservation").value("NAME").env("RESERVATION"),
    honoured("dependency", "Wait for jobs: after, afterany, afterok, afternotok, aftercorr, singleton").short('d').value("TYPE:JOB"),
    honoured("begin", "Start no sooner than this").short('b').value("WHEN"),
    honoured("hold", "Wait for `scontrol release`").short('H'),
    honoured("nice", "Take this off the priority; 100 if not given").optional("N"),
    honoured("signal", "Warn this long before the time limit").value("[B:]SIG[@SEC]").env("SIGNAL"),
    honoured("chdir", "The working directory").short('D').alias("workdir").value("DIR"),
    honoured("comment", "Free text kept with the job").value("TEXT"),
    honoured("wckey", "A label kept with the job").value("TEXT").env("WCKEY"),
    honoured("mail-type", "When to send mail: BEGIN, END, FAIL, REQUEUE, ALL, TIME_LIMIT, ARRAY_TASKS and the rest").value("EVENTS"),
    honoured("mail-user", "Where to send it; by default to the job's owner").value("ADDRESS"),
    honoured("quiet", "Print errors only").short('Q'),
    no_effect("qos", "projects and partitions set the limits and prices").short('q').value("NAME").env("QOS"),
    no_effect("hint", WHOLE_CORES).value("TYPE").env("HINT"),
    no_effect("threads-per-core", WHOLE_CORES).value("N"),
    no_effect("ntasks-per-core", WHOLE_CORES).value("N"),
    no_effect("ntasks-per-socket", NO_SOCKETS).value("N"),
    no_effect("sockets-per-node", NO_SOCKETS).value("N"),
    no_effect("cores-per-socket", NO_SOCKETS).value("N"),
    no_effect("extra-node-info", NO_SOCKETS).short('B').value("S:C:T"),
    no_effect("gres-flags", NO_SOCKETS).value("FLAGS").env("GRES_FLAGS"),
    no_effect("spread-job", "--nodes says how far a job spreads").env("SPREAD_JOB"),
    no_effect("use-min-nodes", "a job always gets the fewest nodes that fit").env("USE_MIN_NODES"),
    no_effect("prefer", "features are required, with --constraint, or not considered").value("FEATURES"),
    no_effect("mem-bind", "the kernel places memory").value("TYPE").env("MEM_BIND"),
    no_effect("gpu-bind", "--gpus-per-task gives each task its own GPUs").value("TYPE").env("GPU_BIND"),
    no_effect("oversubscribe", "a core is never given to two jobs").short('s'),
    no_effect("core-spec", "no cores are set aside for the system").short('S').value("N").env("CORE_SPEC"),
    no_effect("thread-spec", "no threads are set aside for the system").value("N").env("THREAD_SPEC"),
    no_effect("time-min", "a job gets its whole --time").value("TIME"),
    no_effect("tmp", "disk space is not scheduled").value("SIZE"),
    no_effect("no-kill", "a job ends when one of its nodes fails").short('k').optional("off").env("NO_KILL"),
    no_effect("contiguous", NO_NETWORK),
    no_effect("switches", NO_NETWORK).value("N").env("REQ_SWITCH"),
    no_effect("network", NO_NETWORK).value("TYPE").env("NETWORK"),
    no_effect("cpu-freq", NO_CLOCKS).value("FREQUENCY"),
    no_effect("gpu-freq", NO_CLOCKS).value("FREQUENCY").env("GPU_FREQ"),
    no_effect("power", NO_CLOCKS).value("FLAGS").env("POWER"),
    no_effect("delay-boot", NO_BOOTING).value("MIN").env("DELAY_BOOT"),
    no_effect("acctg-freq", "CPU time and peak memory are always recorded").value("INTERVALS").env("ACCTG_FREQ"),
    no_effect("profile", "CPU time and peak memory are all that is recorded").value("TYPES").env("PROFILE"),
    no_effect("wait-all-nodes", "a job's nodes are always ready together").value("0|1").env("WAIT_ALL_NODES"),
    no_effect("cluster-constraint", "there is one cluster").value("FEATURES"),
    no_effect("mcs-label", "nodes are not divided by label").value("LABEL"),
    refused("mincpus", "use --cpus-per-task or --ntasks-per-node").value("N"),
    refused("gpus-per-socket", "use --gpus-per-node").value("N"),
    refused("deadline", "use --time, and `hpcsite job why` for the expected start").value("WHEN"),
    refused("priority", "use --nice").value("N"),
    refused("reboot", NO_BOOTING),
    refused("container", "start the container in the job, as with `apptainer exec`").value("BUNDLE").env("CONTAINER"),
    refused("bb", NO_STAGING).value("SPEC"),
    refused("bbf", NO_STAGING).value("FILE"),
    refused("uid", AS_YOURSELF).value("USER"),
    refused("gid", AS_YOURSELF).value("GROUP"),
];

#[rustfmt::skip]
const BATCH: &[Opt] = &[
    honoured("array", "One job for each index, at most N at a time").short('a').value("INDEXES[%N]").env("ARRAY_INX"),
    honoured("output", "Where output goes; slurm-%j.out if not given").short('o').value("PATTERN").env("OUTPUT"),
    honoured("error", "Where errors go; with the output if not given").short('e').value("PATTERN").env("ERROR"),
    honoured("input", "What the script reads").short('i').value("PATTERN").env("INPUT"),
    honoured("open-mode", "Whether to keep what the files hold").value("append|truncate").env("OPEN_MODE"),
    honoured("export", "The job's environment: ALL, NONE, or variables").value("LIST").env("EXPORT"),
    honoured("wrap", "Run this shell command, with no script").value("COMMAND"),
    honoured("requeue", "Start again after a node failure too").env("REQUEUE"),
    honoured("no-requeue", "Never start again, even after preemption").env("NO_REQUEUE"),
    honoured("kill-on-invalid-dep", "Cancel the job if its dependency cannot be met").value("yes|no"),
    honoured("parsable", "Print only the job's id"),
    honoured("wait", "Wait for the job to end, and exit as it did").short('W').env("WAIT"),
    honoured("test-only", "Say when it would start and what it could cost"),
    honoured("clusters", "Refuse unless this cluster is named").short('M').alias("cluster").value("NAMES").env("CLUSTERS"),
    honoured("ignore-pbs", "Say nothing of #PBS and #BSUB lines, which are never read").env("IGNORE_PBS"),
    honoured("verbose", "Also say what the job could cost").short('v').env("DEBUG"),
    no_effect("distribution", "give it to srun").short('m').value("METHOD"),
    no_effect("batch", "the script runs on the job's first node").value("FEATURES").env("BATCH"),
    no_effect("get-user-env", "start the script with `#!/bin/bash -l` for a login environment").optional("MODE").env("GET_USER_ENV"),
    no_effect("propagate", "jobs have the centre's resource limits").optional("LIMITS"),
    refused("export-file", "use --export, or source the file in the script").value("FILE"),
    refused("overcommit", "ask for fewer tasks, and start more processes in the script").short('O').env("OVERCOMMIT"),
];

#[rustfmt::skip]
const INTERACTIVE: &[Opt] = &[
    honoured("immediate", "Give up unless it starts within this long").short('I').optional("SEC").env("IMMEDIATE"),
    honoured("x11", "Keep DISPLAY, which works since jobs run on this host").optional("WHICH"),
    no_effect("clusters", "there is one cluster").short('M').alias("cluster").value("NAMES"),
    honoured("verbose", "Also say which job it runs in").short('v'),
];

#[rustfmt::skip]
const ALLOCATION: &[Opt] = &[
    honoured("no-shell", "Print the job's id and leave it running"),
    no_effect("distribution", "give it to srun").short('m').value("METHOD"),
    no_effect("kill-command", "the command always ends with its job").short('K').optional("SIG").env("KILL_CMD"),
    no_effect("bell", "no bell is rung").env("BELL"),
    no_effect("no-bell", "no bell is rung"),
    no_effect("get-user-env", "the command gets this environment").optional("MODE"),
    refused("overcommit", "ask for fewer tasks").short('O').env("OVERCOMMIT"),
];

#[rustfmt::skip]
const STEP: &[Opt] = &[
    honoured("jobid", "Run inside this job").value("JOB"),
    honoured("output", "Where the tasks' output goes").short('o').value("PATTERN"),
    honoured("error", "Where the tasks' errors go").short('e').value("PATTERN"),
    honoured("input", "What the tasks read").short('i').value("PATTERN"),
    honoured("open-mode", "Whether to keep what the files hold").value("append|truncate").env("OPEN_MODE"),
    honoured("export", "The tasks' environment: ALL, NONE, or variables").value("LIST").env("EXPORT_ENV"),
    honoured("pty", "Give the first task a terminal"),
    honoured("label", "Start each line with its task's number").short('l').env("LABELIO"),
    honoured("unbuffered", "Pass output on as it comes").short('u').env("UNBUFFEREDIO"),
    honoured("kill-on-bad-exit", "End every task when one fails").short('K').optional("0|1").env("KILL_BAD_EXIT"),
    honoured("overlap", "Share cores with the job's other steps").env("OVERLAP"),
    honoured("exact", "Take only the cores that the tasks ask for").env("EXACT"),
    honoured("distribution", "Fill each node in turn, or deal tasks round them").short('m').value("block|cyclic"),
    honoured("mpi", "How MPI ranks find each other").value("TYPE").env("MPI_TYPE"),
    honoured("cpu-bind", "Whether each task is pinned to its own cores").alias("cpu_bind").value("TYPE"),
    honoured("overcommit", "Allow more tasks than cores").short('O').env("OVERCOMMIT"),
    no_effect("wait", "a step lasts until its last task ends").short('W').value("SEC"),
    no_effect("preserve-env", "a step's variables describe the step").short('E'),
    honoured("disable-status", "Pass on the first Ctrl-C, without waiting for a second").short('X'),
    honoured("quit-on-interrupt", "The same as --disable-status"),
    no_effect("accel-bind", "--gpus-per-task gives each task its own GPUs").value("FLAGS"),
    no_effect("propagate", "tasks have the centre's resource limits").optional("LIMITS"),
    no_effect("bcast", NO_COPYING).optional("PATH"),
    no_effect("bcast-exclude", NO_COPYING).value("PATHS"),
    no_effect("compress", NO_COPYING).optional("TYPE"),
    no_effect("send-libs", NO_COPYING).optional("yes|no"),
    no_effect("resv-ports", "ports are not scheduled").optional("N"),
    no_effect("msg-timeout", "there are no node daemons").value("SEC"),
    no_effect("slurmd-debug", "there are no node daemons").value("LEVEL"),
    no_effect("threads", "there are no node daemons").short('T').value("N"),
    refused("test-only", "use `sbatch --test-only`"),
    refused("relative", "name the nodes with --nodelist").short('r').value("N"),
    refused("multi-prog", "run a script that chooses by $SLURM_PROCID"),
    refused("het-group", "submit each part as a job").value("GROUPS"),
    refused("no-allocate", "every task runs inside a job").short('Z'),
    refused("prolog", "run it before srun").value("PROGRAM"),
    refused("epilog", "run it after srun").value("PROGRAM"),
    refused("task-prolog", "wrap the command in a script").value("PROGRAM"),
    refused("task-epilog", "wrap the command in a script").value("PROGRAM"),
];
