//! What needs an administrator's attention today.

use std::collections::BTreeMap;

use protocol::{
    ExemptionState, GetMachine, GetProjects, GetProposals, GetStatus, GetStorage, ListQueue,
    Matter, Paging, Stage, Subject,
};
use site::{Seconds, Time, hostlist};

use super::{Done, Errand};
use crate::daemon::storekeeper::STORAGE_FAULT;

/// Of each kind. The rest are only counted.
const MOST: usize = 12;
const LONG_WAIT: Seconds = Seconds(2 * Seconds::DAY.0);
/// A proposal becomes urgent after this long.
const OVERDUE: Seconds = Seconds(7 * Seconds::DAY.0);
const SOON_FULL: Seconds = Seconds(30 * Seconds::DAY.0);
/// The ledger is stale after this many cycles without news from Slurm.
const STALE_CYCLES: u64 = 10;

fn matter(urgent: bool, about: Subject, text: String) -> Matter {
    Matter {
        urgent,
        about,
        text,
    }
}

fn some(kind: &str, all: impl IntoIterator<Item = Matter>) -> Vec<Matter> {
    let mut all: Vec<_> = all.into_iter().collect();
    all.sort_by_key(|matter| !matter.urgent);
    if all.len() > MOST {
        let rest = matter(
            false,
            Subject::Centre,
            format!("there are {} more {kind}", all.len() - MOST),
        );
        all.splice(MOST.., [rest]);
    }
    all
}

impl Errand<'_> {
    pub(super) fn attention(&self) -> Done<Vec<Matter>> {
        let (now, status) = (Time::now(), self.call(GetStatus)?);
        let of_centre = |text| matter(true, Subject::Centre, text);
        let mut matters: Vec<_> = status.warnings.into_iter().map(of_centre).collect();
        for cluster in status.slurm {
            let stale = cluster
                .stale_s
                .filter(|stale| stale.0 > STALE_CYCLES * self.site.slurm.poll.0);
            matters.extend(stale.map(|stale| {
                of_centre(format!(
                    "the ledger last heard from {} {stale} ago",
                    cluster.cluster
                ))
            }));
        }
        // A Slurm that does not answer is itself the news.
        match self
            .nodes_out()
            .and_then(|nodes| Ok([nodes, self.long_waits(now)?].concat()))
        {
            Ok(more) => matters.extend(more),
            Err(refusal) => matters.push(of_centre(refusal.cause)),
        }

        matters.extend(some("matters of nodes", self.node_matters(now)));

        let pending = GetProposals {
            pending_only: true,
            project: None,
            paging: Paging::first(Paging::LARGEST),
        };
        let proposals = self.call(pending)?.items.into_iter().rev().map(|proposal| {
            let (ask, filed) = (&proposal.asked, proposal.filed.day(&self.site.timezone));
            let text = format!(
                "{} has waited since {filed} for a decision on a {}: {}",
                proposal.applicant,
                ask.kind.name(),
                ask.project
            );
            matter(
                now.since(proposal.filed) > OVERDUE,
                Subject::Proposal(proposal.id),
                text,
            )
        });
        matters.extend(some("proposals", proposals));
        matters.extend(self.desk_matters(now)?);
        matters.extend(some("matters of storage", self.storage_matters(now)?));

        let projects = self
            .call(GetProjects::default())?
            .into_iter()
            .flat_map(|project| {
                let next = if project.stage == Stage::Expired {
                    "; renew it or close it"
                } else {
                    ""
                };
                let in_debt = project.balance.remaining_su.0 < 0;
                project.warnings.into_iter().map(move |text| {
                    matter(in_debt, Subject::Project(project.name.clone()), text + next)
                })
            });
        matters.extend(some("warnings on projects", projects));
        matters.sort_by_key(|matter| !matter.urgent);
        Ok(matters)
    }

    fn storage_matters(&self, now: Time) -> Done<Vec<Matter>> {
        if self.site.storage.areas.is_empty() {
            return Ok(Vec::new());
        }
        let (view, zone) = (self.call(GetStorage)?, &self.site.timezone);
        let filling = view.areas.iter().filter_map(|area| {
            let full = area.whole.full.filter(|&full| full < now + SOON_FULL)?;
            let text = format!("the area {} is full by {}", area.whole.name, full.day(zone));
            Some(matter(full < now + OVERDUE, Subject::Storage, text))
        });
        let waiting = (view.exemptions.iter())
            .filter(|it| it.state == ExemptionState::Pending && now < it.until);
        let waiting = waiting.map(|it| {
            let text = format!("{} asks that {} outlast the purge", it.user, it.path);
            matter(false, Subject::Storage, text)
        });
        let fault = self.door.read(|store| store.mark(STORAGE_FAULT))?;
        let fault = (!fault.is_empty()).then(|| matter(true, Subject::Storage, fault));
        Ok(filling.chain(waiting).chain(fault).collect())
    }

    fn nodes_out(&self) -> Done<Vec<Matter>> {
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        for node in self
            .call(GetMachine)?
            .nodes
            .into_iter()
            .filter(|node| node.state.is_out())
        {
            groups
                .entry((node.state, node.reason))
                .or_default()
                .push(node.name);
        }
        let groups = groups.into_iter().map(|((state, reason), nodes)| {
            let text = format!("{} {}: {reason}", hostlist::fold(&nodes), state.name());
            matter(state != protocol::NodeState::Drained, Subject::Nodes, text)
        });
        Ok(some("groups of nodes that are out", groups))
    }

    /// The queue lists the waiting jobs after the running ones, and the oldest first.
    fn long_waits(&self, now: Time) -> Done<Vec<Matter>> {
        let list = |after, limit| {
            self.call(ListQueue {
                paging: Paging { after, limit },
                ..ListQueue::default()
            })
        };
        let oldest = list(Some(list(None, 1)?.running), MOST as u32)?.page.items;
        let late = oldest
            .into_iter()
            .filter(|job| now.since(job.submitted) > LONG_WAIT)
            .filter_map(|job| {
                let days = now.since(job.submitted).0 / Seconds::DAY.0;
                let text = format!(
                    "job {} of {} has waited {days} days: {}",
                    job.job, job.user, job.reason?
                );
                Some(matter(false, Subject::Job(job.job), text))
            });
        Ok(late.collect())
    }
}
