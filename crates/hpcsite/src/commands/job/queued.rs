//! Why a job in a real Slurm's queue waits: Slurm's reason in plain words, with the wallet's side.

use jiff::tz::TimeZone;
use protocol::{Explanation, GetProjects, Neighbour, State};
use sched::JobRef;
use site::Time;
use slurm::live::{Queued, Slurm};

use crate::client::Client;
use crate::commands::receipt;
use crate::failure::Outcome;

const LISTED: usize = 5;

/// By how Slurm's name for the reason begins: what it means, and what can be done.
const REASONS: [(&str, &str, &str); 14] = [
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

fn is_wallet(reason: &str) -> bool {
    reason.ends_with("GrpBillingMinutes")
}

fn meaning(reason: &str) -> (&'static str, &'static str) {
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

fn neighbour(job: &Queued) -> Option<Neighbour> {
    let waits = job.state == "PENDING";
    Some(Neighbour {
        job: job.job.clone(),
        user: job.user.parse().ok()?,
        project: job.account.parse().ok()?,
        cores: job.cores,
        priority: waits.then_some(job.priority),
        until: job.end.filter(|_| !waits),
    })
}

/// `None` if Slurm does not have the job as pending or running.
pub fn explain(
    slurm: &Slurm,
    client: &mut Client,
    job: JobRef,
    zone: &TimeZone,
) -> Outcome<Option<Explanation>> {
    let Some(queued) = slurm
        .queued_job(job)?
        .into_iter()
        .min_by_key(|part| part.state != "PENDING")
    else {
        return Ok(None);
    };
    if queued.state != "PENDING" {
        let mut why = Explanation::new(
            job,
            State::Running,
            format!("Job {job} is {}.", queued.state.to_lowercase()),
        );
        why.details.extend(queued.start.map(|start| {
            format!(
                "It started on {} at {}.",
                queued.node_list,
                start.show(zone)
            )
        }));
        why.details.extend(
            queued
                .end
                .map(|end| format!("It reaches its time limit at {}.", end.show(zone))),
        );
        return Ok(Some(why));
    }
    let (meaning, advice) = meaning(&queued.reason);
    let mut why = Explanation::new(
        job,
        State::Pending,
        format!("Job {job} is waiting: {meaning} ({}).", queued.reason),
    );
    why.advice
        .extend((!advice.is_empty()).then(|| advice.replace("{job}", &job.to_string())));
    if queued.reason.starts_with("Dependency") {
        why.details
            .push(format!("It depends on {}.", queued.dependency));
    } else if is_wallet(&queued.reason) {
        why.reason = Some(sched::Reason::Wallet);
        // Someone outside the project learns only what squeue would tell them.
        for project in client
            .call(GetProjects::named(&queued.account))
            .unwrap_or_default()
        {
            why.details.push(format!(
                "Its whole limit of {} must fit, and project {} has {}.",
                queued.time_limit,
                project.name,
                receipt::left(&project.balance)
            ));
            why.advice.push(format!(
                "Shorten it: scontrol update JobId={job} TimeLimit=MINUTES"
            ));
            why.advice.push(format!(
                "An administrator can top the wallet up: hpcsite wallet grant {} SU",
                project.name
            ));
        }
    } else if matches!(queued.reason.as_str(), "Resources" | "Priority") {
        let (mut ahead, mut running): (Vec<_>, Vec<_>) = slurm
            .queued_in(&queued.partitions)?
            .into_iter()
            .partition(|other| other.state == "PENDING");
        let rank = |job: &Queued| {
            (
                -job.priority,
                job.job
                    .split('_')
                    .next()
                    .and_then(|id| id.parse::<u64>().ok()),
            )
        };
        ahead.retain(|other| {
            rank(other) < rank(&queued) && matches!(other.reason.as_str(), "Resources" | "Priority")
        });
        ahead.sort_by_key(rank);
        running.sort_by_key(|other| other.end.unwrap_or(Time::NEVER));
        why.jobs_ahead = ahead.len() as u64;
        why.details.push(format!(
            "Its priority is {}, with {} ahead of it in its partition.",
            queued.priority,
            receipt::counted(why.jobs_ahead, "job")
        ));
        [why.ahead, why.in_the_way] =
            [ahead, running].map(|jobs| jobs.iter().filter_map(neighbour).take(LISTED).collect());
    }
    why.details.extend(
        queued
            .start
            .map(|start| format!("Slurm expects to start it at {}.", start.show(zone))),
    );
    Ok(Some(why))
}
