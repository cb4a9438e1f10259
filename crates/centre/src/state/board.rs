//! The queue, the runs and the nodes in the shape that both engines share.

use std::collections::BTreeMap;

use protocol::{
    ArrayAsk, JobRow, JobView, ListQueue, ListRuns, Machine, NodeRow, NodeState, Person, QueuePage,
    RefusalKind, Reply, Submission, Vacancy, Work,
};
use sched::{JobRef, TaskSet};
use site::{NodeId, Role, Site, Time};

use super::access::Viewer;
use super::history::{no_such_job, records_of};
use super::{Answer, Centre, Done, refuse};

/// What an engine knows of a node.
#[derive(Clone, Debug, Default)]
pub struct Load {
    /// Unless it is open to jobs: its state, and why.
    pub closed: Option<(NodeState, String)>,
    pub cores: u32,
    pub gpus: u32,
}

pub fn row_of(view: &JobView) -> JobRow {
    let (job, run) = (&view.job, view.run.as_deref());
    let partitions: Vec<_> = job
        .demand
        .partitions
        .iter()
        .map(|name| name.as_str())
        .collect();
    JobRow {
        job: job.reference().to_string(),
        tasks: job.count(),
        name: job.name.to_string(),
        user: job.owner.user.clone(),
        project: job.owner.project.to_string(),
        partition: run.map_or_else(|| partitions.join(","), |run| run.partition.to_string()),
        state: view.state,
        reason: view.reason.map(|reason| reason.to_string()),
        nodes: view.allocation.nodes,
        cores: view.allocation.cores,
        submitted: job.submitted,
        started: run.map(|run| run.started),
        ended: view.ended,
        time_limit_s: Some(run.map_or(job.demand.time_limit, |run| run.time_limit)),
        su: run.and_then(|run| run.charge),
    }
}

/// `waiting` has the jobs that wait in each partition.
pub fn machine(
    site: &Site,
    load: impl Fn(NodeId) -> Load,
    waiting: &BTreeMap<&str, u64>,
) -> Machine {
    let row = |id| {
        let (
            kind,
            Load {
                closed,
                cores,
                gpus,
            },
        ) = (site.type_of(id), load(id));
        let open = match cores {
            0 => NodeState::Idle,
            _ if cores < kind.cores() => NodeState::Mixed,
            _ => NodeState::Full,
        };
        let (state, reason) = closed.unwrap_or((open, String::new()));
        NodeRow {
            name: site.node(id).name.clone(),
            node_type: kind.name.clone(),
            state,
            reason,
            cores: kind.cores(),
            cores_used: cores.min(kind.cores()),
            gpus: kind.gpus(),
            gpus_used: gpus.min(kind.gpus()),
        }
    };
    let ids = (0..site.nodes.len() as u32).map(NodeId);
    let rows: Vec<_> = ids
        .map(|id| (site.type_of(id).role == Role::Compute).then(|| row(id)))
        .collect();
    let vacancy = |partition: &site::Partition| {
        let all = || {
            partition
                .nodes
                .iter()
                .filter_map(|id| rows[id.0 as usize].as_ref())
        };
        let open = || {
            all().filter(|node| {
                node.state == NodeState::Idle || node.state.is_open() && !partition.whole_nodes
            })
        };
        let free_cores = || open().map(|node| node.cores - node.cores_used);
        Vacancy {
            partition: partition.name.clone(),
            nodes: all().count() as u64,
            idle_nodes: all().filter(|node| node.state == NodeState::Idle).count() as u64,
            cores: all().map(|node| u64::from(node.cores)).sum(),
            free_cores: free_cores().map(u64::from).sum(),
            free_cores_together: free_cores().max().unwrap_or(0),
            gpus: all().map(|node| u64::from(node.gpus)).sum(),
            // A GPU is of no use without a core.
            free_gpus: open()
                .filter(|node| node.state != NodeState::Full)
                .map(|node| u64::from(node.gpus - node.gpus_used))
                .sum(),
            jobs_waiting: waiting.get(partition.name.as_str()).copied().unwrap_or(0),
        }
    };
    Machine {
        partitions: site.partitions.iter().map(vacancy).collect(),
        nodes: rows.into_iter().flatten().collect(),
    }
}

impl Centre {
    pub(super) fn list_queue(&self, list: &ListQueue, now: Time) -> QueuePage {
        let mut jobs: Vec<_> = self
            .sched
            .jobs()
            .filter(|job| list.whose.has(&job.owner.user, job.owner.project.as_str()))
            .collect();
        jobs.sort_by_cached_key(|job| (job.run.is_none(), job.id));
        let running = jobs.partition_point(|job| job.run.is_some());
        let waiting = jobs[running..]
            .iter()
            .map(|job| u64::from(job.count()))
            .sum();
        let (page, credit) = (list.paging.of(jobs), self.credit(now));
        let survey = page
            .items
            .iter()
            .any(|job| job.run.is_none())
            .then(|| self.sched.survey(now, &credit));
        let views = page
            .items
            .iter()
            .filter_map(|job| self.live_view(job, survey.as_ref(), false, now));
        let items = views.map(|view| row_of(&view)).collect();
        QueuePage {
            page: protocol::Page {
                items,
                next: page.next,
            },
            running: running as u64,
            waiting,
        }
    }

    pub(super) fn list_runs(&self, viewer: &Viewer, list: &ListRuns) -> Done<Answer> {
        let project = list
            .whose
            .project
            .as_deref()
            .map(|name| self.project_among(name, |name| viewer.sees(name)))
            .transpose()?;
        let (user, paging) = (
            viewer.whose_runs(list.whose.user.clone(), project.as_ref())?,
            list.paging,
        );
        Ok(Answer::Deferred(Box::new(move |store| {
            Ok(Reply::ListRuns(
                store
                    .list_runs(user.as_ref(), project.as_ref(), paging)?
                    .into(),
            ))
        })))
    }

    pub(super) fn machine(&self, now: Time) -> Machine {
        let mut waiting = BTreeMap::new();
        for job in self.sched.jobs().filter(|job| job.run.is_none()) {
            for partition in &job.demand.partitions {
                *waiting.entry(partition.as_str()).or_default() += u64::from(job.count());
            }
        }
        let load = |id| {
            let (name, used) = (&self.site().node(id).name, self.sched.allocated(id));
            let outage = self.sched.outage(id).map(|outage| {
                (
                    if outage.down {
                        NodeState::Down
                    } else {
                        NodeState::Drained
                    },
                    outage.reason.clone(),
                )
            });
            let reserved = || {
                self.sched
                    .reservations()
                    .find(|own| (own.start..own.end).contains(&now) && own.nodes.contains(name))
            };
            Load {
                closed: outage
                    .or_else(|| Some((NodeState::Reserved, reserved()?.name.to_string()))),
                cores: used.cores,
                gpus: used.gpus,
            }
        };
        machine(self.site(), load, &waiting)
    }

    /// The job as it was submitted, less what it waited for.
    pub(super) fn draft(&self, caller: &Person, job: JobRef) -> Done<Answer> {
        let (target, viewer) = (self.canonical(job)?, self.viewer(caller));
        Ok(Answer::Deferred(Box::new(move |store| {
            let records = records_of(store, target)?;
            let first = records.first().ok_or_else(|| no_such_job(target))?;
            viewer.must_own(target, &first.job.owner.user)?;
            let details = first.spec.spec.details.clone();
            if details.work != Work::Batch {
                return refuse(
                    RefusalKind::JobState,
                    format!("job {target} was interactive, and has no script"),
                    "run it again from a terminal",
                );
            }
            let parts = || {
                records
                    .iter()
                    .filter_map(|record| record.job.array.as_ref())
            };
            let tasks = || {
                target.task.map_or_else(
                    || parts().flat_map(|part| part.tasks.iter()).collect(),
                    TaskSet::one,
                )
            };
            let (script, environment) = store.script_and_environment(first.spec.id)?;
            Ok(Reply::GetDraft(Box::new(Submission {
                name: first.job.name.to_string(),
                project: Some(first.job.owner.project.to_string()),
                array: parts().next().map(|part| ArrayAsk {
                    tasks: tasks(),
                    throttle: part.throttle,
                }),
                details,
                script,
                environment,
                ..Submission::default()
            })))
        })))
    }
}
