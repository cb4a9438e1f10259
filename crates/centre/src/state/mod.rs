//! The centre's state, and the one door through which every operation comes.
//!
//! Changes are written to the store as they are made, but take effect outside only after
//! [`Centre::commit`], which hands over the orders for the engine. If anything fails in between,
//! [`Centre::roll_back`] rebuilds the state from what was last committed.

mod access;
mod board;
mod bounds;
mod control;
mod courses;
mod duty;
mod helpdesk;
mod history;
mod import;
mod keys;
mod launch;
mod leaving;
mod life;
mod load;
mod log;
mod machine;
mod money;
mod notices;
mod on_slurm;
mod projects;
mod proposals;
mod purse;
mod receipt;
mod reports;
mod runs;
mod statement;
mod storage;
mod submit;
mod surveys;
mod update;
mod views;
mod why;

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;

use ledger::{Ledger, MoneyError, RunId};
use protocol::{Person, Refusal, RefusalKind, Reply, Request};
use rustc_hash::FxHashMap;
use sched::{JobId, Misfit, Owner, Scheduler};
use site::{ProjectName, Site, Time, UserName};
use store::{Project, RunRecord, Store, StoredSpec};

pub use access::Viewer;
pub use board::{Load, machine, row_of};
pub use helpdesk::{Arrival, Evidence, NodeMatter};
pub use history::no_such_job;
pub use launch::Order;
pub use notices::Carrier;
pub use on_slurm::{Cluster, clusters};
pub use purse::quote;
pub use statement::audit_store;

/// The facts of the process that a centre lives in.
#[derive(Clone, Debug)]
pub struct Host {
    /// Who started it.
    pub owner: Person,
    pub boot: engine::BootId,
    pub started: Time,
}

impl Host {
    /// Someone whom the portal has been told of: their account if the centre can run jobs under
    /// it, and otherwise a guest.
    pub fn person_named(&self, name: UserName) -> Person {
        let account = nix::unistd::User::from_name(name.as_str()).ok().flatten();
        match account.filter(|account| [0, account.uid.as_raw()].contains(&self.owner.uid)) {
            // A directory may match names in any letter case; the account's spelling counts.
            Some(account) => Person {
                name: account.name.parse().unwrap_or(name),
                uid: account.uid.as_raw(),
                gid: account.gid.as_raw(),
            },
            None => Person::guest(name),
        }
    }
}

pub struct Centre {
    store: Store,
    host: Host,
    sched: Scheduler,
    ledger: Ledger,
    projects: BTreeMap<ProjectName, Project>,
    bounds: bounds::Bounds,
    /// What the scheduler does not keep of each pending or running record.
    live: FxHashMap<JobId, Live>,
    next_run: RunId,
    following: on_slurm::Following,
    agenda: helpdesk::Agenda,
    /// Since the last commit.
    pending: Uncommitted,
}

struct Live {
    spec: StoredSpec,
    run: Option<Box<Running>>,
}

struct Running {
    record: RunRecord,
    step_socket: Option<PathBuf>,
}

#[derive(Default)]
struct Uncommitted {
    /// Live records are written once, however often they change.
    jobs: BTreeSet<JobId>,
    usage: BTreeSet<Owner>,
    orders: Vec<Order>,
    /// The jobs and arrays of which something has started or ended.
    news: BTreeSet<JobId>,
    has_mail: bool,
    is_amended: bool,
}

/// What a commit lets the daemon do.
#[derive(Debug)]
pub struct Committed {
    pub orders: Vec<Order>,
    /// The jobs and arrays whose waiters should look again.
    pub news: BTreeSet<JobId>,
    /// Whether the outbox has something new.
    pub has_mail: bool,
    /// Whether someone has changed more than their own jobs, and so perhaps a project.
    pub is_amended: bool,
}

/// Why an operation did not succeed.
#[derive(Debug, thiserror::Error)]
pub enum Fault {
    /// Nothing was changed.
    #[error(transparent)]
    Refused(#[from] Refusal),
    /// Something may have been half changed, so the centre must roll back.
    #[error(transparent)]
    Store(#[from] store::Error),
}

type Done<T = ()> = Result<T, Fault>;

/// The rest of a read, to be done off the state's thread with a store of its own.
pub type Deferred = Box<dyn FnOnce(&Store) -> Done<Reply> + Send>;

pub enum Answer {
    Now(Reply),
    Deferred(Deferred),
    /// Ask again when this job or array is in the news.
    NotYet(JobId),
    /// The caller may ask for this, and it takes other programs, which the daemon runs.
    Errand(Viewer, Arc<Site>),
}

impl From<Misfit> for Fault {
    fn from(misfit: Misfit) -> Fault {
        Fault::Refused(misfit.into())
    }
}

impl From<site::ParseError> for Fault {
    fn from(error: site::ParseError) -> Fault {
        Fault::Refused(error.into())
    }
}

impl From<MoneyError> for Fault {
    fn from(error: MoneyError) -> Fault {
        Fault::Refused(error.into())
    }
}

impl From<Fault> for Refusal {
    fn from(fault: Fault) -> Refusal {
        match fault {
            Fault::Refused(refusal) => refusal,
            Fault::Store(error) => Refusal::new(
                RefusalKind::Unavailable,
                error,
                "nothing was changed; `hpcsite doctor` checks the centre's disk",
            ),
        }
    }
}

fn refuse<T>(kind: RefusalKind, cause: impl ToString, remedy: impl Into<String>) -> Done<T> {
    Err(Refusal::new(kind, cause, remedy).into())
}

/// Whether a request goes to [`Centre::read`] rather than to [`Centre::change`].
pub fn is_read(request: &Request) -> bool {
    use Request::*;
    match request {
        Reload(_) | SetNodes(_) | Reserve(_) | Unreserve(_) | Submission(_) | Control(_)
        | AddProject(_) | EditProject(_) | MoveMoney(_) | ImportRuns(_) | Propose(_)
        | Decide(_) | ImportProjects(_) | RemovePerson(_) | AddLink(_) | AddToken(_)
        | RevokeToken(_) | Once(_) => false,
        GetStatus(_) | GetCluster(_) | Await(_) | GetQueue(_) | GetHistory(_) | GetScript(_)
        | GetShares(_) | Why(_) | GetReceipt(_) | GetProjects(_) | GetUsage(_)
        | GetStatement(_) | RunAudit(_) | SyncSlurm(_) | GetReport(_) | GetSummary(_)
        | GetBurn(_) | GetProposals(_) | GetProposal(_) | GetChanges(_) | WhoAmI(_)
        | GetTokens(_) | ListRuns(_) | GetDraft(_) | ListQueue(_) | GetMachine(_) => true,
        EditSurvey(_) | AnswerSurvey(_) | AddCourse(_) | EditCourse(_) => false,
        Measurement(_) | AnnouncePurge(_) | NoteRestore(_) | AskExemption(_)
        | DecideExemption(_) => false,
        GetStorage(_) | GetSpared(_) | RecordIo(_) => true,
        GetSurveys(_) | GetCourses(_) => true,
        WorkTicket(_) | RefundTicket(_) | DropAnswer(_) | RetryMail(_) | SendMail(_) => false,
        GetBoard(_) | ListTickets(_) | GetTicket(_) | GetAttachment(_) | GetAnswers(_)
        | GetTicketFigures(_) | GetMail(_) | GetSetAside(_) | GetHelp(_) | OpenTicket(_)
        | AttachJob(_) | IngestMail(_) => true,
        ReportCheckup(_) | ReportBench(_) | GetNodeStatus(_) | GetNodeSheet(_) | GetHeatMap(_)
        | GetNodeMetrics(_) | GetJobReport(_) => true,
        SearchSoftware(_) | RequestSoftware(_) | GetSoftwareUse(_) | DeprecateModule(_)
        | PublishModule(_) => true,
        GetProduction(_) | Steer(_) => true,
        // Errands change things only through the operations that they call.
        GetAttention(_) | Explain(_) | GetJob(_) | ReadOutput(_) | SubmitScript(_)
        | Resubmit(_) | CancelJob(_) => true,
    }
}

/// Whether [`Centre::read`] may answer with [`Answer::Errand`].
pub fn is_errand(request: &Request) -> bool {
    use Request::*;
    matches!(
        request,
        ListQueue(_)
            | GetMachine(_)
            | GetAttention(_)
            | Explain(_)
            | GetJob(_)
            | ReadOutput(_)
            | SubmitScript(_)
            | Resubmit(_)
            | CancelJob(_)
            | GetHelp(_)
            | OpenTicket(_)
            | AttachJob(_)
            | IngestMail(_)
            | SearchSoftware(_)
            | RequestSoftware(_)
            | GetSoftwareUse(_)
            | DeprecateModule(_)
            | PublishModule(_)
            | ReportCheckup(_)
            | ReportBench(_)
            | GetNodeStatus(_)
            | GetNodeSheet(_)
            | GetHeatMap(_)
            | GetNodeMetrics(_)
            | GetJobReport(_)
            | GetProduction(_)
            | Steer(_)
            | RecordIo(_)
    )
}

fn misrouted<T>() -> Done<T> {
    refuse(
        RefusalKind::Invalid,
        "that operation is not served here",
        "",
    )
}

impl Centre {
    pub fn change(&mut self, caller: &Person, request: Request, now: Time) -> Done<Reply> {
        self.authorise(caller, &request)?;
        self.check_engine(&request)?;
        let logged = self.is_logged(caller, &request).then(|| request.clone());
        let reply = self.perform(caller, request, now)?;
        if let Some(request) = logged {
            self.log_change(caller, &request, &reply, now)?;
            self.announce(&request, &reply, now)?;
            self.pending.is_amended = true;
        }
        Ok(reply)
    }

    fn perform(&mut self, caller: &Person, request: Request, now: Time) -> Done<Reply> {
        use Request::*;
        Ok(match request {
            Submission(job) => Reply::Submission(self.submit(caller, *job, now)?.into()),
            Control(control) => Reply::Control(self.control(caller, *control, now)?.into()),
            ImportRuns(runs) => Reply::ImportRuns(self.import_runs(*runs, now)?.into()),
            SetNodes(set) => Reply::SetNodes(self.set_nodes(caller, *set, now)?.into()),
            Reserve(reserve) => Reply::Reserve(self.reserve(*reserve, now)?.into()),
            Unreserve(gone) => Reply::Unreserve(self.unreserve(&gone.name)?.into()),
            AddProject(new) => Reply::AddProject(
                self.add_project(caller, *new, projects::FIRST_GRANT, now)?
                    .into(),
            ),
            EditProject(edit) => Reply::EditProject(self.edit_project(caller, *edit, now)?.into()),
            MoveMoney(money) => Reply::MoveMoney(self.move_money(caller, *money, now)?.into()),
            Propose(ask) => Reply::Propose(self.propose(caller, *ask, now)?.into()),
            Decide(decide) => Reply::Decide(self.decide(caller, *decide, now)?.into()),
            ImportProjects(file) => {
                Reply::ImportProjects(self.import_projects(caller, *file, now)?.into())
            }
            RemovePerson(who) => Reply::RemovePerson(self.remove_person(caller, *who, now)?.into()),
            AddLink(link) => Reply::AddLink(self.add_link(caller, *link, now)?.into()),
            AddToken(token) => Reply::AddToken(self.add_token(caller, *token, now)?.into()),
            RevokeToken(token) => {
                Reply::RevokeToken(self.revoke_token(caller, token.id, now)?.into())
            }
            EditSurvey(edit) => Reply::EditSurvey(self.edit_survey(caller, *edit, now)?.into()),
            AnswerSurvey(answer) => {
                Reply::AnswerSurvey(self.answer_survey(caller, *answer, now)?.into())
            }
            AddCourse(plan) => Reply::AddCourse(self.add_course(caller, *plan, now)?.into()),
            EditCourse(edit) => Reply::EditCourse(self.edit_course(caller, *edit, now)?.into()),
            WorkTicket(_) | RefundTicket(_) | DropAnswer(_) | RetryMail(_) | SendMail(_) => {
                self.change_desk(caller, request, now)?
            }
            Measurement(_) | AnnouncePurge(_) | NoteRestore(_) | AskExemption(_)
            | DecideExemption(_) => self.change_storage(caller, request, now)?,
            Once(once) => Reply::Once(self.once(caller, *once, now)?.into()),
            _ => return misrouted(),
        })
    }

    /// Call it only after a commit, so that nobody sees what might yet be rolled back.
    pub fn read(&self, caller: &Person, request: &Request, now: Time) -> Done<Answer> {
        self.authorise(caller, request)?;
        self.check_engine(request)?;
        let viewer = self.viewer(caller);
        Ok(match request {
            Request::GetStatus(_) => Answer::Now(Reply::GetStatus(self.status(now)?.into())),
            Request::GetCluster(_) => Answer::Now(Reply::GetCluster(self.cluster(now).into())),
            Request::GetShares(_) => {
                Answer::Now(Reply::GetShares(self.shares(&viewer, now).into()))
            }
            Request::GetProjects(get) => Answer::Now(Reply::GetProjects(
                self.project_views(&viewer, get, now)?.into(),
            )),
            Request::GetScript(get) => {
                Answer::Now(Reply::GetScript(self.script(&viewer, get.job)?.into()))
            }
            Request::Why(why) => self.why(viewer, why.job, now)?,
            Request::Await(wait) => self.awaited(viewer, wait, now)?,
            Request::GetQueue(get) => self.queue(viewer, (**get).clone(), now),
            Request::GetHistory(get) => self.history(viewer, (**get).clone(), now),
            Request::GetReceipt(get) => self.receipt(viewer, get.job, now)?,
            Request::GetUsage(get) => statement::usage(viewer, get.since),
            Request::GetStatement(get) => self.statement(get)?,
            Request::GetReport(get) => self.report(get, now)?,
            Request::GetSummary(get) => self.summary(get, now)?,
            Request::GetBurn(get) => self.burn(get, now)?,
            Request::RunAudit(_) => statement::audit(self.reconciler(now)),
            Request::WhoAmI(_) => Answer::Now(Reply::WhoAmI(self.me(caller).into())),
            Request::GetTokens(_) => {
                Answer::Now(Reply::GetTokens(self.tokens(caller, now)?.into()))
            }
            Request::GetChanges(get) => Answer::Now(Reply::GetChanges(self.changes(get)?.into())),
            Request::GetProposals(get) => {
                Answer::Now(Reply::GetProposals(self.proposals(&viewer, get)?.into()))
            }
            Request::GetProposal(get) => Answer::Now(Reply::GetProposal(
                self.proposal(&viewer, get.proposal)?.into(),
            )),
            Request::GetSurveys(get) => Answer::Now(Reply::GetSurveys(
                self.surveys(caller, get.name.as_deref(), now)?.into(),
            )),
            Request::GetCourses(get) => Answer::Now(Reply::GetCourses(
                self.courses(caller, get.name.as_deref(), now)?.into(),
            )),
            Request::ListRuns(list) => self.list_runs(&viewer, list)?,
            Request::GetStorage(_) => self.storage(viewer, caller.name.clone(), now),
            Request::GetSpared(_) => self.spared(),
            Request::GetDraft(get) => self.draft(caller, get.job)?,
            Request::ListQueue(list) if !self.is_on_slurm() => {
                Answer::Now(Reply::ListQueue(self.list_queue(list, now).into()))
            }
            Request::GetMachine(_) if !self.is_on_slurm() => {
                Answer::Now(Reply::GetMachine(self.machine(now).into()))
            }
            _ if helpdesk::is_read(request) => self.read_desk(viewer, request.clone(), now),
            _ if is_errand(request) => Answer::Errand(viewer, self.site().clone()),
            _ => return misrouted(),
        })
    }

    /// On Slurm, the queue and the nodes are Slurm's.
    pub fn check_engine(&self, request: &Request) -> Result<(), Refusal> {
        use Request::*;
        let (cause, remedy) = match request {
            Submission(_) | Control(_) | Await(_) | GetQueue(_) | GetHistory(_) | GetScript(_)
            | GetShares(_) | GetDraft(_) | SetNodes(_) | Reserve(_) | Unreserve(_)
                if self.is_on_slurm() =>
            {
                ("this centre's jobs run on Slurm", "use Slurm's own command")
            }
            SyncSlurm(_) if !self.is_on_slurm() => (
                "this centre runs on the embedded engine",
                "set engine = \"slurm\" in the site file, and reload",
            ),
            _ => return Ok(()),
        };
        Err(Refusal::new(RefusalKind::Invalid, cause, remedy))
    }

    pub fn commit(&mut self) -> store::Result<Committed> {
        self.flush()?;
        self.store.commit()?;
        let Uncommitted {
            orders,
            news,
            has_mail,
            is_amended,
            ..
        } = std::mem::take(&mut self.pending);
        Ok(Committed {
            orders,
            news,
            has_mail,
            is_amended,
        })
    }

    /// When [`Centre::schedule`] is next due even if nothing happens.
    pub fn next_wake(&self, now: Time) -> Option<Time> {
        self.sched
            .next_wake(now)
            .into_iter()
            .chain(self.ledger.next_change(now))
            .chain(self.agenda.next)
            .min()
    }

    pub fn site(&self) -> &Arc<Site> {
        self.sched.site()
    }

    pub fn host(&self) -> &Host {
        &self.host
    }

    pub fn store(&self) -> &Store {
        &self.store
    }

    pub fn into_store(self) -> Store {
        self.store
    }

    /// Writes what is only in memory so far, so that the store can be read.
    pub(crate) fn flush(&mut self) -> store::Result<()> {
        for id in std::mem::take(&mut self.pending.jobs) {
            if let (Some(job), Some(live)) = (self.sched.job(id), self.live.get(&id)) {
                self.store.put_job(job, live.spec.id, None)?;
            }
        }
        for owner in std::mem::take(&mut self.pending.usage) {
            self.store
                .put_fair_share(&owner, self.sched.usage(&owner))?;
        }
        let changes = self.ledger.take_changes();
        self.following.movements += changes
            .entries
            .iter()
            .filter(|entry| entry.kind != ledger::EntryKind::Charge)
            .count() as u64;
        self.store.add_entries(&changes.entries)?;
        let wallets = changes
            .wallets
            .iter()
            .filter_map(|project| self.ledger.wallets().get_key_value(project));
        wallets
            .into_iter()
            .try_for_each(|(project, wallet)| self.store.put_wallet(project, wallet))
    }

    fn running(&self, id: JobId) -> Option<&Running> {
        self.live.get(&id)?.run.as_deref()
    }

    fn running_mut(&mut self, id: JobId) -> Option<&mut Running> {
        self.live.get_mut(&id)?.run.as_deref_mut()
    }
}
