//! What `scontrol show` prints.

use protocol::{ClusterView, LicenceView, NodeView, PartitionView, Work};
use sched::{GpuAsk, MemoryAsk, Reservation, Resources};
use site::{Bytes, limits};

use super::nodes::{self, NodeState};
use super::{JobRow, folded, joined, states};
use crate::format::{Cell, Style, Tres};

const NULL: &str = "(null)";

/// Lines of `Key=value` pairs.
#[derive(Default)]
pub struct Record<'a> {
    lines: Vec<Vec<(&'static str, Cell<'a>)>>,
}

/// Adds one line to a record.
macro_rules! add {
    ($record:ident: $($key:literal = $value:expr),+) => {
        $record.lines.push(vec![$(($key, Cell::from($value))),+])
    };
}

impl Record<'_> {
    pub fn text(&self, one_line: bool, style: &Style) -> String {
        let pair = |(key, value): &(&str, Cell)| format!("{key}={}", value.text(style));
        let lines = self
            .lines
            .iter()
            .map(|line| line.iter().map(pair).collect::<Vec<_>>().join(" "));
        let (between, after) = if one_line {
            (" ", "\n")
        } else {
            ("\n   ", "\n\n")
        };
        lines.collect::<Vec<_>>().join(between) + after
    }
}

#[rustfmt::skip]
pub fn job(row: &JobRow, detailed: bool) -> Record<'_> {
    let (job, details, shape) = (&row.job, row.details(), &row.job.demand.shape);
    let (submitter, given) = (&row.spec.submitter, row.allocation);
    let mut record = Record::default();
    let mut first = vec![("JobId", job.id.0.into())];
    if let (Some(array), Some(tasks)) = (&job.array, row.task_list()) {
        first.extend([("ArrayJobId", array.parent.0.into()), ("ArrayTaskId", tasks.into())]);
        first.extend(array.throttle.map(|most| ("ArrayTaskThrottle", most.into())));
    }
    first.push(("JobName", row.name().into()));
    record.lines.push(first);
    add!(record: "UserId" = format!("{}({})", submitter.name, submitter.uid), "GroupId" = format!("{}({})", row.group(), submitter.gid));
    add!(record: "Priority" = row.slurm_priority(), "Nice" = job.demand.nice, "Account" = job.owner.project.as_str(), "QOS" = "normal");
    add!(record: "JobState" = row.state.name(), "Reason" = states::reason(row), "Dependency" = row.dependency());
    add!(record: "Requeue" = details.requeue.unwrap_or(true), "Restarts" = job.restarts, "BatchFlag" = details.work == Work::Batch, "Reboot" = 0, "ExitCode" = row.exit_code());
    add!(record: "RunTime" = Cell::Elapsed(row.elapsed()), "TimeLimit" = Cell::Elapsed(row.time_limit()), "TimeMin" = "N/A");
    add!(record: "SubmitTime" = job.submitted, "EligibleTime" = Cell::or(job.eligible, "Unknown"));
    add!(record: "StartTime" = Cell::or(row.start(), "Unknown"), "EndTime" = Cell::or(row.end(), "Unknown"), "Deadline" = "N/A");
    add!(record: "Partition" = row.partition(), "AllocNode:Sid" = format!("{}:0", details.submit_host));
    add!(record: "ReqNodeList" = folded(&shape.only, NULL), "ExcNodeList" = folded(&shape.excluded, NULL));
    add!(record: "NodeList" = row.nodes(""));
    if let Some(node) = row.first_node() {
        add!(record: "BatchHost" = node);
    }
    add!(record: "NumNodes" = given.nodes, "NumCPUs" = given.cores, "NumTasks" = row.task_count(), "CPUs/Task" = shape.cores_per_task);
    add!(record: "TRES" = row.tres());
    for share in row.run.iter().flat_map(|run| &run.shares).filter(|_| detailed) {
        let indexes = |of: &[u32]| of.iter().copied().collect::<sched::TaskSet>().to_string();
        let gpus = (!share.gpus.is_empty()).then(|| format!("gpu:{}(IDX:{})", share.gpus.len(), indexes(&share.gpus)));
        add!(record: "  Nodes" = share.node.as_str(), "CPU_IDs" = indexes(&share.cores), "Mem" = share.memory.mib(), "GRES" = Cell::or(gpus, ""));
    }
    match shape.memory {
        MemoryAsk::PerCore(size) => add!(record: "MinCPUsNode" = shape.cores_per_task, "MinMemoryCPU" = size),
        _ => add!(record: "MinCPUsNode" = shape.cores_per_task, "MinMemoryNode" = row.least_memory()),
    }
    add!(record: "Features" = row.features().or_if_empty(NULL));
    if !row.reservation().is_empty() {
        add!(record: "Reservation" = row.reservation());
    }
    add!(record: "OverSubscribe" = if shape.exclusive { "NO" } else { "OK" }, "Contiguous" = 0, "Licenses" = row.licences());
    add!(record: "Command" = Cell::Text(details.command.lossy()).or_if_empty(NULL));
    add!(record: "WorkDir" = Cell::Text(details.work_dir.lossy()));
    if !details.comment.is_empty() {
        add!(record: "Comment" = details.comment.as_str());
    }
    if details.work == Work::Batch {
        add!(record: "StdErr" = row.stderr());
        add!(record: "StdIn" = row.stdin());
        add!(record: "StdOut" = row.stdout());
    }
    match details.ask.gpus {
        Some(GpuAsk::Total(_)) => add!(record: "TresPerJob" = row.gres(GpuAsk::Total)),
        Some(GpuAsk::PerNode(_)) => add!(record: "TresPerNode" = row.gres(GpuAsk::PerNode)),
        Some(GpuAsk::PerTask(_)) => add!(record: "TresPerTask" = row.gres(GpuAsk::PerTask)),
        None => {}
    }
    record
}

#[rustfmt::skip]
pub fn step(row: &JobRow) -> Record<'_> {
    let given = row.resources();
    let mut record = Record::default();
    add!(record: "StepId" = row.id(), "UserId" = row.spec.submitter.uid, "StartTime" = Cell::or(row.started(), "Unknown"));
    add!(record: "State" = row.own_state().name(), "Partition" = row.partition(), "NodeList" = row.nodes(""));
    add!(record: "Nodes" = given.nodes, "CPUs" = given.cores, "Tasks" = row.task_count(), "Name" = row.name());
    record
}

fn tres<'a>(resources: impl IntoIterator<Item = &'a Resources>, nodes: usize) -> Tres {
    let none = Tres {
        cores: 0,
        gpus: 0,
        memory: Bytes::ZERO,
        nodes: nodes as u32,
    };
    resources.into_iter().fold(none, |sum, more| Tres {
        cores: sum.cores + u64::from(more.cores),
        gpus: sum.gpus + u64::from(more.gpus),
        memory: Bytes(sum.memory.0.saturating_add(more.memory)),
        ..sum
    })
}

/// The node at `index` in the cluster.
#[rustfmt::skip]
pub fn node(cluster: &ClusterView, index: usize) -> Record<'_> {
    let node @ NodeView { total, allocated, .. } = &cluster.nodes[index];
    let partitions = cluster.partitions.iter().filter(|p| p.nodes.binary_search(&(index as u32)).is_ok());
    let state = match NodeState::of(node, cluster) {
        NodeState::Down => "DOWN",
        NodeState::Draining if allocated.cores < total.cores => "MIXED+DRAIN",
        NodeState::Draining => "ALLOCATED+DRAIN",
        NodeState::Drained => "IDLE+DRAIN",
        NodeState::Maintenance => "IDLE+MAINTENANCE+RESERVED",
        NodeState::Reserved => "IDLE+RESERVED",
        NodeState::Mixed => "MIXED",
        NodeState::Allocated => "ALLOCATED",
        NodeState::Idle => "IDLE",
    };
    let mut record = Record::default();
    add!(record: "NodeName" = node.name.as_str(), "CoresPerSocket" = node.cores_per_socket);
    add!(record: "CPUAlloc" = allocated.cores, "CPUEfctv" = total.cores, "CPUTot" = total.cores, "CPULoad" = "N/A");
    add!(record: "AvailableFeatures" = joined(&node.features, NULL));
    add!(record: "ActiveFeatures" = joined(&node.features, NULL));
    add!(record: "Gres" = nodes::gres(node, total.gpus));
    add!(record: "NodeAddr" = node.name.as_str(), "NodeHostName" = node.name.as_str(), "Version" = crate::DIALECT);
    add!(record: "RealMemory" = Bytes(total.memory).mib(), "AllocMem" = Bytes(allocated.memory).mib(), "FreeMem" = nodes::free_memory(node).mib(), "Sockets" = node.sockets, "Boards" = 1);
    add!(record: "State" = state, "ThreadsPerCore" = node.threads_per_core, "TmpDisk" = 0, "Weight" = 1);
    add!(record: "Partitions" = joined(partitions.map(|partition| &partition.name), ""));
    add!(record: "CfgTRES" = Cell::Tres(tres([total], 0)));
    add!(record: "AllocTRES" = Cell::Tres(tres([allocated], 0)));
    if let Some(outage) = &node.outage {
        let since = Style::from_environment().time(outage.since);
        add!(record: "Reason" = format!("{} [{}@{since}]", outage.reason, outage.author));
    }
    record
}

#[rustfmt::skip]
pub fn partition<'a>(cluster: &'a ClusterView, partition: &'a PartitionView) -> Record<'a> {
    let members = || partition.nodes.iter().map(|&index| &cluster.nodes[index as usize]);
    let total = tres(members().map(|node| &node.total), partition.nodes.len());
    let mut record = Record::default();
    add!(record: "PartitionName" = partition.name.as_str());
    add!(record: "AllowGroups" = "ALL", "AllowAccounts" = joined(&partition.projects, "ALL"), "AllowQos" = "ALL");
    add!(record: "AllocNodes" = "ALL", "Default" = if partition.default { "YES" } else { "NO" }, "QoS" = "N/A");
    add!(record: "DefaultTime" = Cell::Elapsed(partition.default_time), "DisableRootJobs" = "NO", "ExclusiveUser" = "NO", "GraceTime" = partition.grace_time.0, "Hidden" = "NO");
    add!(record: "MaxNodes" = "UNLIMITED", "MaxTime" = Cell::Elapsed(partition.max_time), "MinNodes" = 0, "LLN" = "NO", "MaxCPUsPerNode" = "UNLIMITED");
    add!(record: "Nodes" = folded(members().map(|node| &node.name), NULL));
    add!(record: "PriorityJobFactor" = partition.priority, "PriorityTier" = 1, "RootOnly" = "NO", "ReqResv" = "NO", "OverSubscribe" = nodes::sharing(partition));
    add!(record: "OverTimeLimit" = "NONE", "PreemptMode" = nodes::preempt_mode(partition));
    add!(record: "State" = "UP", "TotalCPUs" = total.cores, "TotalNodes" = total.nodes);
    add!(record: "DefMemPerNode" = "UNLIMITED", "MaxMemPerNode" = "UNLIMITED");
    add!(record: "TRES" = Cell::Tres(total));
    // Without spaces, since clients split a record at them.
    add!(record: "Rate" = partition.rate.to_string().replace(' ', ""), "PreemptedBy" = joined(&partition.preempted_by, NULL));
    record
}

#[rustfmt::skip]
pub fn reservation(reservation: &Reservation) -> Record<'_> {
    let Reservation { name, start, end, nodes, users, projects, maintenance } = reservation;
    let mut record = Record::default();
    add!(record: "ReservationName" = name.as_str(), "StartTime" = *start, "EndTime" = *end, "Duration" = Cell::Elapsed(end.since(*start)));
    add!(record: "Nodes" = folded(nodes, NULL), "NodeCnt" = nodes.len() as u64, "Flags" = if *maintenance { "MAINT" } else { "" });
    add!(record: "Users" = joined(users, NULL), "Accounts" = joined(projects, NULL), "State" = nodes::reservation_state(reservation));
    record
}

#[rustfmt::skip]
pub fn licence(LicenceView { name, total, used }: &LicenceView) -> Record<'_> {
    let mut record = Record::default();
    add!(record: "LicenseName" = name.as_str());
    add!(record: "Total" = *total, "Used" = *used, "Free" = total.saturating_sub(*used), "Reserved" = 0, "Remote" = "no");
    record
}

/// The settings of `slurm.conf` that would make Slurm behave as this centre does.
pub fn config(cluster: &ClusterView) -> Vec<(&'static str, Cell<'_>)> {
    let licences = cluster
        .licences
        .iter()
        .map(|l| format!("{}:{}", l.name, l.total));
    vec![
        (
            "AccountingStorageEnforce",
            "associations,limits,qos,safe".into(),
        ),
        ("AccountingStoreFlags", "job_comment,job_script".into()),
        ("BOOT_TIME", cluster.started.into()),
        ("ClusterName", cluster.name.as_str().into()),
        ("GresTypes", "gpu".into()),
        ("KillWait", format!("{} sec", cluster.kill_wait.0).into()),
        ("Licenses", joined(licences, NULL)),
        ("MaxArraySize", limits::ARRAY_TASKS.into()),
        ("MinJobAge", "300 sec".into()),
        ("PriorityDecayHalfLife", Cell::Elapsed(cluster.half_life)),
        (
            "PriorityFavorSmall",
            if cluster.favour_small { "Yes" } else { "No" }.into(),
        ),
        ("PriorityMaxAge", Cell::Elapsed(cluster.max_age)),
        ("PriorityType", "priority/multifactor".into()),
        ("PriorityWeightAge", cluster.weights.age.into()),
        ("PriorityWeightFairShare", cluster.weights.fair_share.into()),
        ("PriorityWeightJobSize", cluster.weights.size.into()),
        ("PriorityWeightPartition", cluster.weights.partition.into()),
        ("SchedulerType", "sched/backfill".into()),
        ("SelectType", "select/cons_tres".into()),
        ("SelectTypeParameters", "CR_CORE_MEMORY".into()),
        ("SLURM_VERSION", crate::DIALECT.into()),
    ]
}
