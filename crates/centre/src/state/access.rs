//! Who may do and see what. Every rule of access is in this file.

use std::collections::BTreeSet;
use std::sync::Arc;

use protocol::{
    Details, JobView, Movement, Person, ProjectEdit, Refusal, RefusalKind, Request, Spec,
};
use sched::{Job, JobRef, Owner};
use site::{ProjectName, UserName};

use super::Centre;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Role {
    Member,
    /// Reads everything, and refunds jobs.
    Support,
    Administrator,
}

/// What one caller may read. It can leave the state's thread.
#[derive(Clone, Debug)]
pub struct Viewer {
    user: UserName,
    role: Role,
    projects: BTreeSet<ProjectName>,
}

fn denied(cause: impl ToString, remedy: &str) -> Refusal {
    Refusal::new(RefusalKind::Denied, cause, remedy)
}

impl Centre {
    fn role(&self, caller: &Person) -> Role {
        if caller.uid == 0
            || caller.uid == self.host.owner.uid
            || self.site().admins.contains(&caller.name)
        {
            Role::Administrator
        } else if self.site().support.contains(&caller.name) {
            Role::Support
        } else {
            Role::Member
        }
    }

    pub(super) fn is_administrator(&self, caller: &Person) -> bool {
        self.role(caller) == Role::Administrator
    }

    fn leads(&self, caller: &Person, project: &str) -> bool {
        let member = self
            .projects
            .get(project)
            .and_then(|project| project.member(&caller.name));
        member.is_some_and(|member| member.lead)
    }

    /// The rule for each operation. Those on jobs are then checked job by job.
    pub fn authorise(&self, caller: &Person, request: &Request) -> Result<(), Refusal> {
        let owner = &self.host.owner;
        if owner.uid != 0 && caller.uid != owner.uid {
            let cause = format!(
                "this centre was started by {}, and serves nobody else",
                owner.name
            );
            return Err(denied(
                cause,
                "start one of your own with another HPCSITE_HOME, or have root start one for everyone",
            ));
        }
        let needed = match request {
            Request::Reload(_)
            | Request::SetNodes(_)
            | Request::Reserve(_)
            | Request::Unreserve(_)
            | Request::AddProject(_)
            | Request::ImportRuns(_) => Role::Administrator,
            Request::SyncSlurm(sync) if !sync.runs_only || sync.full || sync.dry_run => {
                Role::Administrator
            }
            Request::MoveMoney(money) => match money.movement {
                Movement::Refund { .. } => Role::Support,
                Movement::Grant { .. } | Movement::Revoke { .. } | Movement::Transfer { .. } => {
                    Role::Administrator
                }
            },
            Request::EditProject(edit) => match &edit.edit {
                ProjectEdit::Default { user }
                    if user.as_ref().is_none_or(|user| *user == caller.name) =>
                {
                    Role::Member
                }
                ProjectEdit::Add { .. } | ProjectEdit::Remove { .. }
                    if self.leads(caller, &edit.name) =>
                {
                    Role::Member
                }
                _ => Role::Administrator,
            },
            Request::RunAudit(_) => Role::Support,
            Request::GetStatement(get)
                if self.viewer(caller).projects.contains(get.project.as_str()) =>
            {
                Role::Member
            }
            Request::GetStatement(_)
            | Request::GetReport(_)
            | Request::GetSummary(_)
            | Request::GetBurn(_) => Role::Support,
            Request::GetStatus(_)
            | Request::GetCluster(_)
            | Request::Submission(_)
            | Request::Control(_)
            | Request::Await(_)
            | Request::GetQueue(_)
            | Request::GetHistory(_)
            | Request::GetScript(_)
            | Request::GetShares(_)
            | Request::Why(_)
            | Request::GetReceipt(_)
            | Request::GetProjects(_)
            | Request::GetUsage(_)
            | Request::SyncSlurm(_) => Role::Member,
        };
        match needed {
            _ if self.role(caller) >= needed => Ok(()),
            Role::Support => Err(denied(
                "only staff may do that",
                "ask an administrator; `hpcsite project list` shows the projects that are yours",
            )),
            _ => Err(denied(
                "only an administrator may do that",
                "ask root, or someone in the site file's admins",
            )),
        }
    }

    /// A job is cancelled, held or signalled by its owner, its project's leads or an administrator.
    pub(super) fn may_control(&self, caller: &Person, job: &Job) -> Result<(), Refusal> {
        match self.leads(caller, job.owner.project.as_str()) {
            true => Ok(()),
            false => self.may_alter(caller, job),
        }
    }

    /// Only its owner or an administrator may change a job, or make it run again as its owner.
    pub(super) fn may_alter(&self, caller: &Person, job: &Job) -> Result<(), Refusal> {
        match job.owner.user == caller.name || self.is_administrator(caller) {
            true => Ok(()),
            false => Err(denied(
                format!("job {} is {}'s", job.reference(), job.owner.user),
                "ask its owner or an administrator",
            )),
        }
    }

    /// For what favours one job over others: `what` completes "only an administrator may".
    pub(super) fn may_favour(&self, caller: &Person, what: &str) -> Result<(), Refusal> {
        match self.is_administrator(caller) {
            true => Ok(()),
            false => Err(denied(
                format!("only an administrator may {what}"),
                "ask one",
            )),
        }
    }

    pub(super) fn viewer(&self, caller: &Person) -> Viewer {
        let own = self
            .projects
            .iter()
            .filter(|(_, project)| project.member(&caller.name).is_some());
        Viewer {
            user: caller.name.clone(),
            role: self.role(caller),
            projects: own.map(|(name, _)| name.clone()).collect(),
        }
    }
}

impl Viewer {
    /// Whether they see a project's members and money.
    pub fn sees(&self, project: &ProjectName) -> bool {
        self.role >= Role::Support || self.projects.contains(project)
    }

    /// Whether they see more of a job than the queue shows.
    pub fn reads(&self, owner: &Owner) -> bool {
        self.user == owner.user || self.sees(&owner.project)
    }

    pub fn must_read(&self, job: JobRef, owner: &Owner) -> Result<(), Refusal> {
        match self.reads(owner) {
            true => Ok(()),
            false => Err(denied(
                format!("job {job} belongs to another project"),
                "ask its owner or the centre's staff",
            )),
        }
    }

    /// Removes from a view what is not theirs to see.
    pub fn redact(&self, view: &mut JobView) {
        if let Some(run) = view
            .run
            .as_mut()
            .filter(|_| self.user != view.job.owner.user && self.role < Role::Administrator)
        {
            run.step_socket = None;
        }
        if self.reads(&view.job.owner) {
            return;
        }
        let Spec {
            submitter,
            array,
            details,
        } = &*view.spec;
        let details = Details {
            ask: details.ask.clone(),
            work: details.work,
            requeue: details.requeue,
            ..Details::default()
        };
        view.spec = Arc::new(Spec {
            submitter: submitter.clone(),
            array: *array,
            details,
        });
        view.cause = None;
        if let Some(run) = &mut view.run {
            (run.charge, run.stdout, run.stderr) = (None, None, None);
            run.steps.clear();
        }
    }
}
