//! Why a job in a real Slurm's queue waits: Slurm's reason in plain words, with the wallet's side.

use protocol::words::{counted, left};
use protocol::{Explanation, GetProjects, Neighbour, Stage, State};
use sched::{JobRef, Planned};
use site::Time;
use slurm::live::{Queued, Slurm, SlurmError, is_wallet, meaning};

use super::Errand;

const LISTED: usize = 5;

fn neighbour(job: &Queued) -> Option<Neighbour> {
    let waits = job.waits();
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
    errand: &Errand,
    slurm: &Slurm,
    job: JobRef,
) -> Result<Option<Explanation>, SlurmError> {
    let zone = &errand.site.timezone;
    let Some(queued) = slurm
        .queued_job(job)?
        .into_iter()
        .min_by_key(|part| !part.waits())
    else {
        return Ok(None);
    };
    if !queued.waits() {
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
        for project in errand
            .call(GetProjects::named(&queued.account))
            .unwrap_or_default()
        {
            if project.stage != Stage::Active {
                let (name, stage) = (project.name, project.stage.name());
                why.details
                    .push(format!("Project {name} is {stage}, and starts no jobs."));
                why.advice =
                    vec!["Cancel it, or have the project's lead ask for a renewal.".to_owned()];
                continue;
            }
            why.details.push(format!(
                "Its whole limit of {} must fit, and project {} has {}.",
                queued.time_limit,
                project.name,
                left(&project.balance)
            ));
            // Only a hint, so the rest is told without it.
            let untimed = slurm.without_default_time().unwrap_or_default();
            if untimed
                .iter()
                .any(|name| queued.partitions.split(',').any(|own| own == name))
            {
                why.details.push(
                    "Its partition has no DefaultTime. If it named no --time, it may be held until it is given one, whatever the wallet has.".to_owned(),
                );
            }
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
            .partition(|other| other.waits());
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
            counted(why.jobs_ahead, "job")
        ));
        [why.ahead, why.in_the_way] =
            [ahead, running].map(|jobs| jobs.iter().filter_map(neighbour).take(LISTED).collect());
    }
    why.details.extend(
        queued
            .start
            .map(|start| format!("Slurm expects to start it at {}.", start.show(zone))),
    );
    let partition = queued
        .partitions
        .split(',')
        .next()
        .and_then(|name| name.parse().ok());
    why.planned = queued
        .start
        .zip(partition)
        .map(|(start, partition)| Planned {
            start,
            partition,
            nodes: Vec::new(),
        });
    Ok(Some(why))
}
