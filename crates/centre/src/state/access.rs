//! Who may do and see what. Every rule of access is in this file.

use std::collections::BTreeSet;
use std::sync::Arc;

use protocol::{
    Course, CourseEdit, Details, JobView, Me, Movement, Person, ProjectEdit, Proposal,
    ProposalKind, ProposalState, Refusal, RefusalKind, Request, Spec, Ticket, TicketEntry,
    TicketWork, Verdict,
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
    /// They decide proposals, and so read every project's money, but not its jobs.
    reviews: bool,
    projects: BTreeSet<ProjectName>,
    leads: BTreeSet<ProjectName>,
}

/// Who may ask for an operation.
enum Needs {
    Anyone,
    /// Someone with an account on the host.
    Account,
    /// Support, an administrator or a reviewer.
    Overseer,
    Staff,
    Administrator,
    /// Whoever started the centre, and so could act as anyone anyway.
    Owner,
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

    /// Whether someone who is only named could work on tickets.
    pub(super) fn is_staff(&self, user: &UserName) -> bool {
        let site = self.site();
        [self.host.owner.name.as_str(), "root"].contains(&user.as_str())
            || site.admins.contains(user)
            || site.support.contains(user)
    }

    fn membership(&self, caller: &Person, project: &str) -> Option<&protocol::Member> {
        self.projects
            .get(self.project_named(project)?)?
            .member(&caller.name)
    }

    fn leads(&self, caller: &Person, project: &str) -> bool {
        self.membership(caller, project)
            .is_some_and(|member| member.lead)
    }

    fn reviews(&self, caller: &Person) -> bool {
        self.is_administrator(caller) || self.site().reviewers.contains(&caller.name)
    }

    /// The rule for each operation. Those on jobs, proposals and tokens are then checked one by one.
    fn needs(&self, caller: &Person, request: &Request) -> Needs {
        use Request::*;
        let unless = |allowed: bool, needs| if allowed { Needs::Anyone } else { needs };
        let is_in = |project: &str| self.membership(caller, project).is_some();
        let is_self =
            |user: &Option<UserName>| user.as_ref().is_none_or(|user| *user == caller.name);
        match request {
            Reload(_) | SetNodes(_) | Reserve(_) | Unreserve(_) | AddProject(_) | ImportRuns(_)
            | ImportProjects(_) | RemovePerson(_) => Needs::Administrator,
            SyncSlurm(sync) => unless(
                sync.runs_only && !sync.full && !sync.dry_run,
                Needs::Administrator,
            ),
            MoveMoney(money) => match money.movement {
                Movement::Refund { .. } => Needs::Staff,
                Movement::Grant { .. } | Movement::Revoke { .. } | Movement::Transfer { .. } => {
                    Needs::Administrator
                }
            },
            EditProject(edit) => {
                use ProjectEdit::*;
                let allowed = match &edit.edit {
                    Default { user } => is_self(user),
                    Publish { .. } => is_in(&edit.name),
                    Add { .. } | Remove { .. } | Cap { .. } | Unpublish { .. } | Close { .. } => {
                        self.leads(caller, &edit.name)
                    }
                    Set(_) | Reopen => false,
                };
                unless(allowed, Needs::Administrator)
            }
            Propose(ask) => unless(
                ask.kind == ProposalKind::Project || self.leads(caller, ask.project.as_str()),
                Needs::Administrator,
            ),
            AddLink(link) => unless(is_self(&link.user), Needs::Owner),
            EditSurvey(_) => Needs::Staff,
            AddCourse(plan) if plan.su == site::Su::ZERO => Needs::Staff,
            AddCourse(_) => Needs::Administrator,
            GetSurveys(_) | AnswerSurvey(_) | GetCourses(_) | EditCourse(_) => Needs::Anyone,
            RunAudit(_) | GetAttention(_) => Needs::Staff,
            GetChanges(get) => unless(get.project.as_deref().is_some_and(is_in), Needs::Staff),
            GetReport(_) => Needs::Overseer,
            GetStatement(get) => unless(is_in(&get.project), Needs::Overseer),
            GetSummary(get) => unless(is_in(&get.project), Needs::Overseer),
            GetBurn(get) => unless(
                get.projects.iter().all(|project| is_in(project)),
                Needs::Overseer,
            ),
            Submission(_) | SubmitScript(_) | Resubmit(_) | GetDraft(_) => Needs::Account,
            WorkTicket(work) => unless(
                matches!(work.work, TicketWork::Write(_) | TicketWork::Say(_)),
                Needs::Staff,
            ),
            AttachJob(_) | RefundTicket(_) | GetBoard(_) | DropAnswer(_) | IngestMail(_)
            | GetMail(_) | GetSetAside(_) | RetryMail(_) | SendMail(_) => Needs::Staff,
            // An agent comes by its own link, which proves its node.
            ReportCheckup(_) | ReportBench(_) => Needs::Administrator,
            GetNodeStatus(_) | GetNodeSheet(_) | GetHeatMap(_) | GetNodeMetrics(_) => Needs::Staff,
            SearchSoftware(_) | RequestSoftware(_) => Needs::Anyone,
            GetSoftwareUse(_) => Needs::Staff,
            DeprecateModule(_) => Needs::Administrator,
            PublishModule(publish) => unless(
                self.leads(caller, publish.project.as_str()),
                Needs::Administrator,
            ),
            GetProduction(_) => Needs::Staff,
            Steer(_) => Needs::Administrator,
            GetJobReport(_) | RecordIo(_) | GetStorage(_) => Needs::Anyone,
            AskExemption(_) | NoteRestore(_) | GetSpared(_) => Needs::Account,
            Measurement(_) | AnnouncePurge(_) | DecideExemption(_) => Needs::Administrator,
            GetTicketFigures(_) => Needs::Overseer,
            GetHelp(_) | OpenTicket(_) | ListTickets(_) | GetTicket(_) | GetAttachment(_)
            | GetAnswers(_) => Needs::Anyone,
            // What it carries is checked in its turn.
            Once(_) => Needs::Anyone,
            GetStatus(_) | GetCluster(_) | GetMachine(_) | Control(_) | CancelJob(_) | Await(_)
            | GetQueue(_) | ListQueue(_) | GetHistory(_) | ListRuns(_) | GetScript(_)
            | GetShares(_) | Why(_) | Explain(_) | GetJob(_) | ReadOutput(_) | GetReceipt(_)
            | GetProjects(_) | GetUsage(_) | Decide(_) | GetProposals(_) | GetProposal(_)
            | WhoAmI(_) | AddToken(_) | GetTokens(_) | RevokeToken(_) => Needs::Anyone,
        }
    }

    pub fn authorise(&self, caller: &Person, request: &Request) -> Result<(), Refusal> {
        let (owner, role) = (&self.host.owner, self.role(caller));
        // A guest comes only through the portal, on the owner's word.
        if owner.uid != 0 && caller.uid != owner.uid && !caller.is_guest() {
            let cause = format!(
                "this centre was started by {}, and serves nobody else",
                owner.name
            );
            return Err(denied(
                cause,
                "start one of your own with another HPCSITE_HOME, or have root start one for everyone",
            ));
        }
        match self.needs(caller, request) {
            Needs::Account if caller.is_guest() => Err(denied(
                format!(
                    "{} has no account that this centre can run jobs under",
                    caller.name
                ),
                "ask an administrator for one, and sign in again",
            )),
            Needs::Overseer if self.reviews(caller) => Ok(()),
            Needs::Overseer | Needs::Staff if role < Role::Support => Err(denied(
                "only staff may do that",
                "ask an administrator; `hpcsite project list` shows the projects that are yours",
            )),
            Needs::Administrator if role < Role::Administrator => Err(denied(
                "only an administrator may do that",
                "ask root, or someone in the site file's admins",
            )),
            Needs::Owner if caller.uid != owner.uid => Err(denied(
                format!("only {} may sign someone else in", owner.name),
                "they can run `hpcsite login` themselves",
            )),
            _ => Ok(()),
        }
    }

    /// Applicants withdraw. Reviewers decide, but not what they would gain from.
    pub(super) fn may_decide(
        &self,
        caller: &Person,
        proposal: &Proposal,
        verdict: Verdict,
    ) -> Result<(), Refusal> {
        let (own, ask) = (proposal.applicant == caller.name, &proposal.asked);
        let gains = own
            || ask.members.contains(&caller.name)
            || self.membership(caller, ask.project.as_str()).is_some();
        match verdict {
            _ if self.is_administrator(caller) => Ok(()),
            Verdict::Withdraw if own => Ok(()),
            Verdict::Withdraw => Err(denied(
                "only its applicant may withdraw a proposal",
                "a reviewer can decline it",
            )),
            _ if !self.reviews(caller) => Err(denied(
                "only a reviewer may decide a proposal",
                "wait for one",
            )),
            _ if gains => Err(denied(
                "a reviewer may not decide for a project of their own",
                "leave it to another reviewer, or an administrator",
            )),
            _ => Ok(()),
        }
    }

    /// Whether they read the reports, and the results of surveys.
    pub(super) fn oversees(&self, caller: &Person) -> bool {
        self.role(caller) >= Role::Support || self.reviews(caller)
    }

    /// Whether they see who is on a course, and act for them.
    pub(super) fn teaches(&self, caller: &Person, course: &Course) -> bool {
        self.role(caller) >= Role::Support || course.plan.teachers.contains(&caller.name)
    }

    pub(super) fn may_edit_course(
        &self,
        caller: &Person,
        course: &Course,
        edit: &CourseEdit,
    ) -> Result<(), Refusal> {
        match edit {
            CourseEdit::Join { user } | CourseEdit::Leave { user }
                if user.as_ref().is_none_or(|user| *user == caller.name) =>
            {
                Ok(())
            }
            _ if self.teaches(caller, course) => Ok(()),
            _ => Err(denied(
                "only a course's teachers and the staff may do that",
                "ask one of them",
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
        let own: Vec<_> = self
            .projects
            .iter()
            .filter_map(|(name, project)| Some((name, project.member(&caller.name)?.lead)))
            .collect();
        Viewer {
            user: caller.name.clone(),
            role: self.role(caller),
            reviews: self.reviews(caller),
            projects: own.iter().map(|&(name, _)| name.clone()).collect(),
            leads: own
                .iter()
                .filter(|(_, leads)| *leads)
                .map(|&(name, _)| name.clone())
                .collect(),
        }
    }

    pub fn me(&self, caller: &Person) -> Me {
        let Viewer {
            user,
            role,
            reviews,
            projects,
            leads,
        } = self.viewer(caller);
        Me {
            default_project: self.default_project(&user).cloned(),
            user,
            administrator: role == Role::Administrator,
            staff: role >= Role::Support,
            reviewer: reviews,
            runs_jobs: !caller.is_guest(),
            projects: projects.into_iter().collect(),
            leads: leads.into_iter().collect(),
        }
    }
}

impl Viewer {
    /// Whether they see a project's members and money.
    pub fn sees(&self, project: &ProjectName) -> bool {
        self.reviews || self.sees_jobs_of(project)
    }

    fn sees_jobs_of(&self, project: &ProjectName) -> bool {
        self.role >= Role::Support || self.projects.contains(project)
    }

    pub fn sees_modules_of(&self, project: &str) -> bool {
        self.role >= Role::Support || self.projects.contains(project)
    }

    /// Whether they see more of a job than the queue shows.
    pub fn reads(&self, owner: &Owner) -> bool {
        self.user == owner.user || self.sees_jobs_of(&owner.project)
    }

    /// [`Centre::may_control`], for a job that Slurm has.
    pub fn controls(&self, owner: &Owner) -> bool {
        self.user == owner.user
            || self.role == Role::Administrator
            || self.leads.contains(&owner.project)
    }

    /// A job's environment may hold its owner's secrets, so nobody else may run it again.
    pub fn must_own(&self, job: JobRef, user: &UserName) -> Result<(), Refusal> {
        match self.user == *user {
            true => Ok(()),
            false => Err(denied(
                format!("job {job} is {user}'s"),
                "only its owner can submit it again",
            )),
        }
    }

    /// The user to whom a listing of runs is narrowed, given whom it asks for.
    pub fn whose_runs(
        &self,
        user: Option<UserName>,
        project: Option<&ProjectName>,
    ) -> Result<Option<UserName>, Refusal> {
        match user {
            _ if self.role >= Role::Support
                || project.is_some_and(|project| self.sees_jobs_of(project)) =>
            {
                Ok(user)
            }
            Some(other) if other != self.user => Err(denied(
                format!("{other}'s jobs are not yours to list"),
                "name a project that you share",
            )),
            _ => Ok(Some(self.user.clone())),
        }
    }

    /// `None` if they read every proposal. Otherwise their own, and those of these projects.
    pub fn own_only(&self) -> Option<(&UserName, Vec<&ProjectName>)> {
        (self.role < Role::Support && !self.reviews)
            .then(|| (&self.user, self.projects.iter().collect()))
    }

    pub fn reads_proposal(&self, proposal: &Proposal) -> bool {
        let is_the_projects = proposal.asked.kind != ProposalKind::Project
            || matches!(
                proposal.state,
                ProposalState::Approved | ProposalState::Trimmed
            );
        self.own_only().is_none_or(|(user, projects)| {
            proposal.applicant == *user
                || is_the_projects && projects.contains(&&proposal.asked.project)
        })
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

    /// How a job ran is for its owner, their project's leads and the staff.
    pub fn must_inspect(&self, job: JobRef, owner: &Owner) -> Result<(), Refusal> {
        match self.is_staff() || self.controls(owner) {
            true => Ok(()),
            false => Err(denied(
                format!("job {job} is {}'s", owner.user),
                "ask its owner, a lead of its project or the centre's staff",
            )),
        }
    }

    pub fn is_staff(&self) -> bool {
        self.role >= Role::Support
    }

    /// Whether they see how full someone's home is, and what exemptions that person asked for.
    pub fn sees_files_of(&self, user: &UserName) -> bool {
        self.is_staff() || self.user == *user
    }

    pub fn reads_ticket(&self, ticket: &Ticket) -> bool {
        self.is_staff() || ticket.requester.user.as_ref() == Some(&self.user)
    }

    /// `None` if they list everyone's.
    pub fn whose_tickets(&self, own: bool) -> Option<&UserName> {
        (own || !self.is_staff()).then_some(&self.user)
    }

    /// Notes, evidence and the originals of mail are for staff.
    pub fn view_of_entry(&self, mut entry: TicketEntry) -> Option<TicketEntry> {
        entry.original.take_if(|_| !self.is_staff());
        (self.is_staff() || !entry.kind.is_internal()).then_some(entry)
    }

    /// Not even staff speak for a ticket's requester.
    pub fn must_have_asked(&self, ticket: &Ticket) -> Result<(), Refusal> {
        match ticket.requester.user.as_ref() == Some(&self.user) {
            true => Ok(()),
            false => Err(denied(
                format!("ticket {} is from {}", ticket.id, ticket.requester),
                "staff can reply to it, or move it",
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
