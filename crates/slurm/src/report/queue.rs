//! The fields of `squeue`.

use protocol::{State, Work};
use sched::GpuAsk;
use site::Seconds;

use super::{JobRow, folded, states};
use crate::format::{Cell, Field};

pub const SHORT: &str = "%.18i %.9P %.8j %.8u %.2t %.10M %.6D %R";
pub const LONG: &str = "%.18i %.9P %.8j %.8u %.8T %.10M %.9l %.6D %R";
pub const START: &str = "%.18i %.9P %.8j %.8u %.2t %.19S %.6D %20Y %R";
pub const STEPS: &str = "%.15i %.8j %.9P %.8u %.9M %N";

/// The fields that need the scheduler to make a forecast.
pub const FORECAST: [&str; 3] = ["START_TIME", "END_TIME", "SCHEDNODES"];

const NULL: &str = "(null)";

#[rustfmt::skip]
pub const FIELDS: &[Field<JobRow>] = &[
    Field::listed('a', "Account", "ACCOUNT", |r| r.job.owner.project.as_str().into()),
    Field::listed('A', "JobID", "JOBID", |r| r.job.id.0.into()),
    Field::listed('i', "JobArrayID StepID", "JOBID", JobRow::id_cell),
    Field::listed('F', "ArrayJobID", "ARRAY_JOB_ID", |r| r.job.root().0.into()),
    Field::listed('K', "ArrayTaskID", "ARRAY_TASK_ID", |r| Cell::or(r.task_list(), "N/A")),
    Field::listed('j', "Name StepName", "NAME", |r| r.name().into()),
    Field::listed('u', "UserName", "USER", |r| r.job.owner.user.as_str().into()),
    Field::listed('U', "UserID", "UID", |r| r.spec.submitter.uid.into()),
    Field::listed('g', "GroupName", "GROUP", |r| r.group().into()),
    Field::listed('G', "GroupID", "GROUP", |r| r.spec.submitter.gid.into()),
    Field::listed('P', "Partition", "PARTITION", JobRow::partition),
    Field::listed('T', "State StepState", "STATE", |r| r.own_state().name().into()),
    Field::listed('t', "StateCompact", "ST", |r| states::code(r.own_state()).into()),
    Field::listed('r', "Reason", "REASON", |r| states::reason(r).into()),
    Field::listed('R', "ReasonList", "NODELIST(REASON)", nodes_or_reason),
    Field::listed('Q', "PriorityLong", "PRIORITY", |r| r.slurm_priority().into()),
    Field::listed('p', "Priority", "PRIORITY", |r| Cell::Fraction(r.slurm_priority() as f64 / f64::from(u32::MAX), 14)),
    Field::listed('y', "Nice", "NICE", |r| r.job.demand.nice.into()),
    Field::listed('E', "Dependency", "DEPENDENCY", JobRow::dependency),
    Field::listed('V', "SubmitTime", "SUBMIT_TIME", |r| r.job.submitted.into()),
    Field::listed(' ', "EligibleTime AccrueTime", "ELIGIBLE_TIME", |r| Cell::or(r.job.eligible, "N/A")),
    Field::listed('S', "StartTime", "START_TIME", |r| Cell::or(r.start(), "N/A")),
    Field::listed('e', "EndTime", "END_TIME", |r| Cell::or(r.end(), "N/A")),
    Field::listed('M', "TimeUsed", "TIME", |r| Cell::Clock(r.elapsed())),
    Field::listed('l', "TimeLimit", "TIME_LIMIT", |r| Cell::Clock(r.time_limit())),
    Field::listed('L', "TimeLeft", "TIME_LEFT", |r| Cell::Clock(Seconds(r.time_limit().0.saturating_sub(r.elapsed().0)))),
    Field::listed(' ', "PendingTime", "PENDING_TIME", |r| r.started().or(r.ended).unwrap_or_else(site::Time::now).since(r.job.submitted).0.into()),
    Field::listed('D', "NumNodes", "NODES", |r| r.resources().nodes.into()),
    Field::listed('C', "NumCPUs", "CPUS", |r| r.resources().cores.into()),
    Field::listed(' ', "NumTasks", "TASKS", |r| r.task_count().into()),
    Field::listed(' ', "cpus-per-task", "CPUS_PER_TASK", |r| r.job.demand.shape.cores_per_task.into()),
    Field::listed(' ', "NTPerNode", "NTASKS_PER_NODE", |r| r.details().ask.tasks_per_node.unwrap_or(0).into()),
    Field::listed('c', "MinCpus", "MIN_CPUS", |r| r.job.demand.shape.cores_per_task.into()),
    Field::listed('m', "MinMemory", "MIN_MEMORY", |r| r.least_memory().into()),
    Field::listed('b', "tres-per-node Gres", "TRES_PER_NODE", |r| r.gres(GpuAsk::PerNode)),
    Field::listed(' ', "tres-per-job", "TRES_PER_JOB", |r| r.gres(GpuAsk::Total)),
    Field::listed(' ', "tres-per-task", "TRES_PER_TASK", |r| r.gres(GpuAsk::PerTask)),
    Field::listed(' ', "tres-alloc tres", "TRES_ALLOC", JobRow::tres),
    Field::listed('f', "Feature", "FEATURES", |r| r.features().or_if_empty(NULL)),
    Field::listed('W', "Licenses", "LICENSES", JobRow::licences),
    Field::listed('v', "Reservation", "RESERVATION", |r| Cell::from(r.reservation()).or_if_empty(NULL)),
    Field::listed('h', "OverSubscribe", "OVER_SUBSCRIBE", |r| if r.job.demand.shape.exclusive { "NO" } else { "OK" }.into()),
    Field::listed('N', "NodeList Nodes", "NODELIST", |r| r.nodes("")),
    Field::listed('B', "BatchHost", "EXEC_HOST", |r| Cell::or(r.first_node(), "n/a")),
    Field::listed('Y', "SchedNodes", "SCHEDNODES", |r| folded(r.planned.iter().flat_map(|plan| &plan.nodes), NULL)),
    Field::listed('n', "ReqNodes", "REQ_NODES", |r| folded(&r.job.demand.shape.only, "")),
    Field::listed('x', "ExcNodes", "EXC_NODES", |r| folded(&r.job.demand.shape.excluded, "")),
    Field::listed('o', "Command", "COMMAND", |r| Cell::Text(r.details().command.lossy()).or_if_empty(NULL)),
    Field::listed('Z', "WorkDir", "WORK_DIR", |r| Cell::Text(r.details().work_dir.lossy())),
    Field::listed(' ', "STDIN", "STDIN", JobRow::stdin),
    Field::listed(' ', "STDOUT", "STDOUT", JobRow::stdout),
    Field::listed(' ', "STDERR", "STDERR", JobRow::stderr),
    Field::listed('k', "Comment", "COMMENT", |r| Cell::from(&*r.details().comment).or_if_empty(NULL)),
    Field::listed('w', "WCKey", "WCKEY", |r| Cell::from(&*r.details().wckey).or_if_empty(NULL)),
    Field::listed(' ', "AllocNodes", "ALLOC_NODES", |r| r.details().submit_host.as_str().into()),
    Field::listed(' ', "BatchFlag", "BATCH_FLAG", |r| (r.details().work == Work::Batch).into()),
    Field::listed(' ', "Requeue", "REQUEUE", |r| r.details().requeue.unwrap_or(true).into()),
    Field::listed(' ', "RestartCnt", "RESTART_COUNT", |r| r.job.restarts.into()),
    Field::listed(' ', "exit_code", "EXIT_CODE", |r| r.run.as_ref().map_or(0, |run| u32::from(run.exit.code) << 8 | u32::from(run.exit.signal)).into()),
    // What clients ask for, and is the same for every job here.
    Field::listed('q', "QOS", "QOS", |_| "normal".into()),
    Field::listed('d', "MinTmpDisk", "MIN_TMP_DISK", |_| 0.into()),
    Field::listed('O', "Contiguous", "CONTIGUOUS", |_| 0.into()),
    Field::listed('X', "CoreSpec", "CORE_SPEC", |_| "N/A".into()),
    Field::listed('H', "Sockets", "SOCKETS_PER_NODE", |_| "*".into()),
    Field::listed('I', "Cores", "CORES_PER_SOCKET", |_| "*".into()),
    Field::listed('J', "Threads", "THREADS_PER_CORE", |_| "*".into()),
    Field::listed('z', "SCT", "S:C:T", |_| "*:*:*".into()),
];

/// [`FIELDS`] as `squeue --steps` heads them.
pub fn step_fields() -> Vec<Field<JobRow>> {
    let head = |field: &Field<JobRow>| {
        if field.letter == Some('i') {
            "STEPID"
        } else {
            field.header
        }
    };
    FIELDS
        .iter()
        .map(|field| Field {
            header: head(field),
            ..*field
        })
        .collect()
}

fn nodes_or_reason(row: &JobRow) -> Cell<'_> {
    match row.state {
        State::Pending | State::Failed | State::Timeout => {
            format!("({})", states::reason(row)).into()
        }
        _ => row.nodes(""),
    }
}
