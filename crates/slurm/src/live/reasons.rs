//! Slurm's reasons for a wait, in plain words.

/// By how Slurm's name for the reason begins: what it means, and what can be done.
const REASONS: [(&str, &str, &str); 15] = [
    (
        "Resources",
        "it is next in line, and what it needs is in use",
        "A shorter --time or fewer nodes may let it be backfilled.",
    ),
    (
        "Priority",
        "jobs of higher priority are in line before it",
        "A shorter --time or fewer nodes may let it be backfilled.",
    ),
    ("None", "the scheduler has not looked at it yet", ""),
    (
        "DependencyNeverSatisfied",
        "what it depends on can no longer happen",
        "Cancel it, or free it: scontrol update JobId={job} Dependency=",
    ),
    (
        "Dependency",
        "it waits for another job",
        "Let it start regardless: scontrol update JobId={job} Dependency=",
    ),
    (
        "JobHeldUser",
        "its owner has put it on hold",
        "Release it: scontrol release {job}",
    ),
    (
        "JobHeldAdmin",
        "an administrator has put it on hold",
        "Ask an administrator to release it.",
    ),
    (
        "BeginTime",
        "its begin time has not come",
        "Let it start at once: scontrol update JobId={job} StartTime=now",
    ),
    (
        "JobArrayTaskLimit",
        "as many tasks of its array are running as its %N allows",
        "",
    ),
    (
        "AssocMaxBillingMinutesPerJob",
        "its worst case is more than is left of its owner's cap in the project",
        "Shorten it with scontrol update JobId={job} TimeLimit=MINUTES, or ask a lead to raise the cap.",
    ),
    ("Licenses", "licences that it needs are in use", ""),
    ("Reservation", "its reservation has not begun", ""),
    (
        "ReqNodeNotAvail",
        "nodes that it needs are drained, down or reserved",
        "`sinfo -R` says why; a shorter --time may fit before a reservation.",
    ),
    (
        "Nodes required",
        "nodes that it needs are drained, down or kept for another partition",
        "`sinfo -R` says why.",
    ),
    (
        "Partition",
        "it is outside its partition's limits, or the partition is closed",
        "`scontrol show partition` has the limits.",
    ),
];

pub fn is_wallet(reason: &str) -> bool {
    reason.ends_with("GrpBillingMinutes")
}

/// What a reason means, and what can be done about it, with `{job}` for the job's id.
pub fn meaning(reason: &str) -> (&'static str, &'static str) {
    match REASONS.iter().find(|(start, ..)| reason.starts_with(start)) {
        Some(&(_, meaning, advice)) => (meaning, advice),
        None if is_wallet(reason) => ("its project's wallet cannot hold its worst case now", ""),
        None if reason.starts_with("QOS") || reason.starts_with("Assoc") => (
            "it would pass a limit on its user or project",
            "Wait for their running jobs to end, or ask for less.",
        ),
        None => (
            "Slurm holds it back",
            "`man squeue` explains Slurm's reasons.",
        ),
    }
}
