//! The fields of `sacct`.

use protocol::{Cause, State};
use site::{Bytes, Seconds, Time};

use super::{JobRow, states};
use crate::format::{Cell, Field};
use crate::syntax::Elapsed;

pub const DEFAULT: &str = "JobID,JobName,Partition,Account,AllocCPUS,State,ExitCode";
pub const BRIEF: &str = "JobID,State,ExitCode";
pub const LONG: &str = "JobID,JobIDRaw,JobName,Partition,MaxRSS,AveCPU,NTasks,AllocCPUS,Elapsed,\
                        State,ExitCode,ReqMem,ReqTRES,AllocTRES";

#[rustfmt::skip]
pub const FIELDS: &[Field<JobRow>] = &[
    Field::ruled("JobID", -12, JobRow::id_cell),
    Field::ruled("JobIDRaw", -12, |r| r.raw_id().into()),
    Field::ruled("JobName", 10, |r| r.name().into()),
    Field::ruled("Account", 10, |r| r.job.owner.project.as_str().into()),
    Field::ruled("User", 9, |r| of_job(r, r.job.owner.user.as_str())),
    Field::ruled("UID", 6, |r| of_job(r, r.spec.submitter.uid)),
    Field::ruled("Group", 9, |r| of_job(r, r.group())),
    Field::ruled("GID", 6, |r| of_job(r, r.spec.submitter.gid)),
    Field::ruled("Partition", 10, |r| of_job(r, r.partition())),
    Field::ruled("QOS", 10, |r| of_job(r, "normal")),
    Field::ruled("Priority", 10, |r| of_job(r, r.slurm_priority())),
    Field::ruled("State", 10, state),
    Field::ruled("ExitCode", 8, JobRow::exit_code),
    Field::ruled("DerivedExitCode", 15, |r| of_job(r, derived_exit_code(r))),
    Field::ruled("Reason", 22, |r| of_job(r, states::reason(r))),
    Field::ruled("Restarts", 8, |r| of_job(r, r.run.as_ref().map_or(r.job.restarts, |run| run.attempt))),
    Field::ruled("Submit", 19, |r| r.step_name().and(r.started()).unwrap_or(r.job.submitted).into()),
    Field::ruled("Eligible", 19, |r| Cell::or(r.step_name().and(r.started()).or(r.job.eligible), "Unknown")),
    Field::ruled("Start", 19, |r| Cell::or(r.started(), if r.state.is_live() { "Unknown" } else { "None" })),
    Field::ruled("End", 19, |r| Cell::or(r.finished(), "Unknown")),
    Field::ruled("Elapsed", 10, |r| Cell::Elapsed(r.elapsed())),
    Field::ruled("ElapsedRaw", 10, |r| r.elapsed().0.into()),
    Field::ruled("Reserved", 10, |r| of_job(r, Cell::Elapsed(waited(r)))),
    Field::ruled("Planned", 10, |r| of_job(r, Cell::Elapsed(waited(r)))),
    Field::ruled("Suspended", 10, |_| Cell::Elapsed(Seconds::ZERO)),
    Field::ruled("Timelimit", 10, |r| of_job(r, Cell::Elapsed(r.time_limit()))),
    Field::ruled("TimelimitRaw", 12, |r| of_job(r, r.time_limit().0.div_ceil(60))),
    Field::ruled("AllocCPUS", 10, |r| r.resources().cores.into()),
    Field::ruled("NCPUS", 10, |r| r.resources().cores.into()),
    Field::ruled("ReqCPUS", 8, |r| r.resources().cores.into()),
    Field::ruled("NNodes", 8, |r| r.resources().nodes.into()),
    Field::ruled("AllocNodes", 10, |r| r.run.as_ref().map_or(0, |_| r.resources().nodes).into()),
    Field::ruled("ReqNodes", 8, |r| r.resources().nodes.into()),
    Field::ruled("NTasks", 8, |r| Cell::or(r.step_name().map(|_| r.task_count()), "")),
    Field::ruled("NodeList", 15, |r| r.nodes("None assigned")),
    Field::ruled("ReqMem", 10, |r| of_job(r, Bytes::from_mib(r.allocation.memory.mib()))),
    Field::ruled("AllocTRES", 10, |r| Cell::or(r.run.as_ref().map(|_| r.tres()), "")),
    Field::ruled("ReqTRES", 10, |r| of_job(r, r.tres())),
    Field::ruled("Constraints", 19, |r| of_job(r, r.features())),
    Field::ruled("Reservation", 20, |r| of_job(r, r.reservation())),
    Field::ruled("CPUTime", 10, |r| Cell::Elapsed(core_time(r))),
    Field::ruled("CPUTimeRAW", 10, |r| core_time(r).0.into()),
    Field::ruled("TotalCPU", 10, |r| cpu_time(cpu_ms(r))),
    Field::ruled("UserCPU", 10, |r| cpu_time(r.usage().cpu_user_ms)),
    Field::ruled("SystemCPU", 10, |r| cpu_time(r.usage().cpu_system_ms)),
    Field::ruled("AveCPU", 10, |r| of_ended_step(r, Cell::Elapsed(Seconds(cpu_ms(r) / 1000 / u64::from(r.task_count().max(1)))))),
    Field::ruled("MaxRSS", 10, |r| of_ended_step(r, Cell::Measured(r.usage().peak_memory))),
    Field::ruled("WorkDir", 20, |r| of_job(r, Cell::Text(r.details().work_dir.lossy()))),
    Field::ruled("StdIn", 20, |r| of_job(r, r.stdin())),
    Field::ruled("StdOut", 20, |r| of_job(r, r.stdout())),
    Field::ruled("StdErr", 20, |r| of_job(r, r.stderr())),
    Field::ruled("SubmitLine", 20, |r| of_job(r, r.details().submit_line.as_str())),
    Field::ruled("Comment", 14, |r| of_job(r, r.details().comment.as_str())),
    Field::ruled("WCKey", 10, |r| of_job(r, r.details().wckey.as_str())),
    Field::ruled("Cluster", 10, |_| Cell::Cluster),
    Field::ruled("SU", 12, |r| of_job(r, Cell::or(r.run.as_ref().and_then(|run| run.charge).map(|su| su.to_string()), ""))),
    Field::unrecorded("MaxVMSize"), Field::unrecorded("AveVMSize"), Field::unrecorded("AveRSS"),
    Field::unrecorded("MaxRSSNode"), Field::unrecorded("MaxRSSTask"), Field::unrecorded("MinCPU"),
    Field::unrecorded("MaxPages"), Field::unrecorded("AvePages"), Field::unrecorded("AveCPUFreq"),
    Field::unrecorded("MaxDiskRead"), Field::unrecorded("AveDiskRead"),
    Field::unrecorded("MaxDiskWrite"), Field::unrecorded("AveDiskWrite"),
    Field::unrecorded("ConsumedEnergy"), Field::unrecorded("ConsumedEnergyRaw"),
    Field::unrecorded("TRESUsageInAve"), Field::unrecorded("TRESUsageInMax"),
    Field::unrecorded("TRESUsageInTot"), Field::unrecorded("AdminComment"), Field::unrecorded("Flags"),
];

/// What Slurm leaves blank on a step's line.
fn of_job<'r>(row: &JobRow, value: impl Into<Cell<'r>>) -> Cell<'r> {
    if row.step_name().is_none() {
        value.into()
    } else {
        Cell::EMPTY
    }
}

fn of_ended_step<'r>(row: &JobRow, value: Cell<'r>) -> Cell<'r> {
    if row.step_name().is_some() && row.finished().is_some() {
        value
    } else {
        Cell::EMPTY
    }
}

fn state(row: &JobRow) -> Cell<'_> {
    match (row.own_state(), row.cause.as_deref()) {
        // Slurm's accounting has no such state, and clients take one they do not know for an end.
        (State::Completing, _) => State::Running.name().into(),
        (State::Cancelled, Some(Cause::Cancelled { by })) if row.step_name().is_none() => {
            format!("CANCELLED by {}", by.uid).into()
        }
        (state, _) => state.name().into(),
    }
}

fn derived_exit_code(row: &JobRow) -> String {
    let steps = row.run.iter().flat_map(|run| &run.steps);
    let (code, signal) = steps
        .map(|step| (step.exit.code, step.exit.signal))
        .max()
        .unwrap_or_default();
    format!("{code}:{signal}")
}

fn waited(row: &JobRow) -> Seconds {
    let until = row.started().or(row.ended).unwrap_or_else(Time::now);
    row.job
        .eligible
        .map_or(Seconds::ZERO, |eligible| until.since(eligible))
}

fn core_time(row: &JobRow) -> Seconds {
    Seconds(row.elapsed().0.saturating_mul(row.resources().cores.into()))
}

fn cpu_ms(row: &JobRow) -> u64 {
    let usage = row.usage();
    usage.cpu_user_ms.saturating_add(usage.cpu_system_ms)
}

/// Under an hour, Slurm shows milliseconds.
fn cpu_time(ms: u64) -> Cell<'static> {
    match ms {
        1..3_600_000 => format!("{:02}:{:02}.{:03}", ms / 60_000, ms / 1000 % 60, ms % 1000).into(),
        _ => Elapsed(Seconds(ms / 1000)).to_string().into(),
    }
}
