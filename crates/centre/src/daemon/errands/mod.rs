//! Operations that take other programs, or several operations: what the portal and the API show
//! and do, in one shape on both engines.
//!
//! An errand runs on its caller's thread, after the state has checked that they may ask. It reaches
//! the state only as that caller, and a user's files only through the [`super::deputy`].

mod attention;
mod evidence;
mod health;
mod help;
mod launch;
mod nodes;
mod output;
mod queued;
mod report;
mod sheet;
mod software;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use protocol::{
    JobRow, ListQueue, Machine, NodeState, Operation, Person, QueuePage, Refusal, RefusalKind,
    Reply, Request, State, SyncSlurm,
};
use sched::JobRef;
use site::{EngineKind, Site, UserName};
use slurm::live::{Access, NodeUse, Slurm, SlurmError};

pub use self::evidence::node_events;
pub use self::health::rule_alone;
pub use self::launch::options_of;
use super::door::Door;
use super::production;
use crate::state::{Load, Viewer, machine};

type Done<T> = Result<T, Refusal>;

/// However many people look, the controller is asked for its queue and its nodes only this often.
const FRESH: Duration = Duration::from_secs(2);
const PATIENCE: site::Seconds = site::Seconds(10);

pub struct Errand<'a> {
    pub door: &'a Door,
    pub caller: &'a Person,
    pub viewer: Viewer,
    pub site: Arc<Site>,
}

/// What Slurm said last.
#[derive(Default)]
pub struct Recent {
    queue: Cached<Vec<JobRow>>,
    nodes: Cached<Vec<NodeUse>>,
    /// What some runs that have ended used, by their names and their ends. `None` if Slurm has purged one.
    used: Mutex<BTreeMap<(JobRef, site::Time), Option<slurm::live::Used>>>,
    /// Held while a node is drained, so that two at once cannot pass the cap.
    ruling: Mutex<()>,
    /// Held while the tree of modules is written to.
    publishing: Mutex<()>,
}

#[derive(Default)]
struct Cached<T>(Mutex<Option<(Instant, Done<Arc<T>>)>>);

impl<T> Cached<T> {
    /// Those who come while Slurm is being asked wait for that one answer.
    fn get(&self, ask: impl FnOnce() -> Result<T, SlurmError>) -> Done<Arc<T>> {
        self.get_within(FRESH, ask)
    }

    fn get_within(
        &self,
        age: Duration,
        ask: impl FnOnce() -> Result<T, SlurmError>,
    ) -> Done<Arc<T>> {
        let mut slot = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        slot.take_if(|(at, _)| at.elapsed() > age);
        let (_, answer) = slot.get_or_insert_with(|| {
            let answer = ask().map(Arc::new).map_err(unavailable);
            (Instant::now(), answer)
        });
        answer.clone()
    }

    fn forget(&self) {
        *self.0.lock().unwrap_or_else(PoisonError::into_inner) = None;
    }
}

fn unavailable(error: SlurmError) -> Refusal {
    Refusal::new(
        RefusalKind::Unavailable,
        error,
        "try again; `scontrol ping` says whether Slurm is up",
    )
}

impl Errand<'_> {
    pub fn run(&self, request: Request) -> Done<Reply> {
        Ok(match (request, self.slurm()) {
            (Request::ListQueue(list), Some(slurm)) => {
                Reply::ListQueue(self.slurm_queue(&slurm, &list)?.into())
            }
            (Request::GetMachine(_), Some(slurm)) => {
                Reply::GetMachine(self.slurm_machine(&slurm)?.into())
            }
            (Request::GetAttention(_), _) => Reply::GetAttention(self.attention()?.into()),
            (Request::Explain(ask), _) => Reply::Explain(self.diagnose(ask.job)?.into()),
            (Request::GetJob(get), _) => Reply::GetJob(self.sheet(get.job)?.into()),
            (Request::ReadOutput(read), _) => Reply::ReadOutput(self.output(&read)?.into()),
            (Request::SubmitScript(job), _) => Reply::SubmitScript(self.submit(*job)?.into()),
            (Request::Resubmit(again), _) => Reply::Resubmit(self.resubmit(&again)?.into()),
            (Request::CancelJob(cancel), _) => Reply::CancelJob(self.cancel(cancel.job)?.into()),
            (Request::GetProduction(get), _) => {
                Reply::GetProduction(production::report(self.door, &self.site, get.since)?.into())
            }
            (Request::Steer(steer), _) => {
                Reply::Steer(production::steer(self.door, &self.site, self.caller, *steer)?.into())
            }
            (request, _) => self.run_for_nodes(request)?,
        })
    }

    fn call<O: Operation>(&self, operation: O) -> Done<O::Reply> {
        self.door.call(self.caller, operation)
    }

    /// If the site's jobs run on one.
    fn slurm(&self) -> Option<Slurm> {
        let slurm = || Slurm {
            time_limit: PATIENCE,
            ..Slurm::new(self.site.slurm.conf.as_deref(), Access::ReadOnly)
        };
        (self.site.engine == EngineKind::Slurm).then(slurm)
    }

    /// Has the ledger read what Slurm has done since its last cycle, if it can.
    fn catch_up(&self) {
        let _ = self.call(SyncSlurm {
            runs_only: true,
            ..SyncSlurm::default()
        });
    }

    /// The account of someone whom Slurm names.
    fn account(&self, user: &UserName) -> Done<Person> {
        let person = self.door.person_named(user.clone());
        match person.is_guest() {
            true => Err(Refusal::new(
                RefusalKind::Denied,
                format!("this centre cannot act as {user}"),
                "it needs to run as root, on a host that knows that account",
            )),
            false => Ok(person),
        }
    }

    fn slurm_jobs(&self, slurm: &Slurm) -> Done<Arc<Vec<JobRow>>> {
        self.door.recent.queue.get(|| {
            let mut rows = slurm.job_rows(None)?;
            rows.sort_by_cached_key(|row| {
                (row.state == State::Pending, row.job.parse::<JobRef>().ok())
            });
            Ok(rows)
        })
    }

    fn slurm_queue(&self, slurm: &Slurm, list: &ListQueue) -> Done<QueuePage> {
        let all = self.slurm_jobs(slurm)?;
        let rows = || {
            all.iter()
                .filter(|row| list.whose.has(&row.user, &row.project))
        };
        let count = |waits| {
            rows()
                .filter(|row| (row.state == State::Pending) == waits)
                .map(|row| u64::from(row.tasks))
                .sum()
        };
        Ok(QueuePage {
            page: list.paging.of(rows()).map(JobRow::clone),
            running: count(false),
            waiting: count(true),
        })
    }

    fn slurm_machine(&self, slurm: &Slurm) -> Done<Machine> {
        let (jobs, nodes) = (
            self.slurm_jobs(slurm)?,
            self.door.recent.nodes.get(|| slurm.node_uses())?,
        );
        let mut waiting = BTreeMap::new();
        for job in jobs.iter().filter(|job| job.state == State::Pending) {
            for partition in job.partition.split(',') {
                *waiting.entry(partition).or_default() += u64::from(job.tasks);
            }
        }
        let nodes: BTreeMap<_, _> = nodes.iter().map(|node| (&node.name, node)).collect();
        let load = |id| match nodes.get(&self.site.node(id).name) {
            Some(node) => Load {
                closed: node.closed.map(|state| (state, node.reason.clone())),
                cores: node
                    .cpus_used
                    .saturating_mul(self.site.type_of(id).cores())
                    .div_ceil(node.cpus.max(1)),
                gpus: node.gpus_used,
            },
            None => Load {
                closed: Some((NodeState::Unknown, "Slurm does not list it".to_owned())),
                ..Load::default()
            },
        };
        Ok(machine(&self.site, load, &waiting))
    }
}
