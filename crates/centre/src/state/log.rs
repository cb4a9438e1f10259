//! The log of who changed what. A line is committed with its change.

use protocol::{
    Action, ChangeLine, CourseEdit, GetChanges, Movement, NodeChange, Page, Person, ProjectEdit,
    Reply, Request, Settings, SurveyEdit,
};
use site::{ProjectName, Su, Time, UserName, hostlist};

use super::{Centre, Done};

/// The project that a change concerns, if any, and what was done.
type Line = (Option<ProjectName>, String);

/// How many jobs one line names.
const MOST_JOBS: usize = 20;

fn list(items: &[impl ToString]) -> String {
    items
        .iter()
        .map(ToString::to_string)
        .collect::<Vec<_>>()
        .join(", ")
}

fn because(what: String, reason: &str) -> String {
    if reason.is_empty() {
        what
    } else {
        format!("{what}: {reason}")
    }
}

impl Centre {
    pub fn log(
        &self,
        caller: &Person,
        project: Option<ProjectName>,
        what: String,
        now: Time,
    ) -> store::Result<()> {
        self.store.add_change(&ChangeLine {
            at: now,
            user: caller.name.clone(),
            project,
            what,
        })
    }

    /// Jobs and runs have records of their own, so only acting on someone else's job is logged.
    pub(super) fn is_logged(&self, caller: &Person, request: &Request) -> bool {
        match request {
            Request::Submission(_) | Request::ImportRuns(_) | Request::Once(_) => false,
            // An answer is anonymous.
            Request::AnswerSurvey(_) => false,
            // Those that are worth a line write their own.
            Request::Measurement(_) | Request::AnnouncePurge(_) => false,
            // A ticket has its own history.
            Request::WorkTicket(_) => false,
            Request::Control(control) => {
                let mut jobs = control.jobs.iter().flat_map(|job| {
                    self.sched
                        .parts(job.id.into())
                        .take(1)
                        .chain(self.sched.job(job.id))
                });
                jobs.any(|job| job.owner.user != caller.name)
            }
            _ => true,
        }
    }

    pub(super) fn log_change(
        &self,
        caller: &Person,
        request: &Request,
        reply: &Reply,
        now: Time,
    ) -> store::Result<()> {
        self.lines(request, reply)
            .into_iter()
            .try_for_each(|(project, what)| self.log(caller, project, what, now))
    }

    fn lines(&self, request: &Request, reply: &Reply) -> Vec<Line> {
        let plain = |what| vec![(None, what)];
        let of = |project: &ProjectName, what| vec![(Some(project.clone()), what)];
        match (request, reply) {
            (Request::Control(control), Reply::Control(results)) => {
                let done = control
                    .jobs
                    .iter()
                    .zip(results.iter())
                    .filter(|(_, result)| result.is_ok());
                let mut ids: Vec<_> = done.map(|(job, _)| job.id.to_string()).collect();
                if ids.len() > MOST_JOBS {
                    ids.splice(MOST_JOBS.., [format!("and {} more", ids.len() - MOST_JOBS)]);
                }
                let verb = match control.action {
                    Action::Cancel => "cancelled",
                    Action::Signal { .. } => "signalled",
                    Action::Hold { .. } => "held",
                    Action::Release => "released",
                    Action::Requeue { .. } => "requeued",
                    Action::Update(_) => "changed",
                };
                if ids.is_empty() {
                    Vec::new()
                } else {
                    plain(format!("{verb} job {}", list(&ids)))
                }
            }
            (Request::SetNodes(set), _) => {
                let nodes = hostlist::fold(&set.nodes);
                plain(match &set.state {
                    NodeChange::Drain { reason } => because(format!("drained {nodes}"), reason),
                    NodeChange::Down { reason } => because(format!("took down {nodes}"), reason),
                    NodeChange::Resume => format!("resumed {nodes}"),
                })
            }
            (_, Reply::Reserve(made)) => plain(format!(
                "reserved {} as {}",
                hostlist::fold(&made.nodes),
                made.name
            )),
            (Request::Unreserve(gone), _) => plain(format!("deleted reservation {}", gone.name)),
            (Request::AddProject(new), _) => {
                let su = new.grant.map_or(Su::ZERO, |(su, _)| su);
                let members = [&new.leads[..], &new.members].concat();
                of(
                    &new.name,
                    because(format!("added the project, with {su} SU"), &list(&members)),
                )
            }
            (Request::EditProject(edit), Reply::EditProject(project)) => {
                of(&project.name, self.edit_in_words(&edit.edit))
            }
            (Request::MoveMoney(money), Reply::MoveMoney(moved)) => {
                let what = match &money.movement {
                    Movement::Grant { .. } => format!("granted {} SU", moved.su),
                    Movement::Revoke { .. } => format!("revoked {} SU", moved.su),
                    Movement::Transfer { from, to, .. } => {
                        format!("moved {} SU from {from} to {to}", moved.su)
                    }
                    Movement::Refund { job, .. } => {
                        format!("refunded {} SU for job {job}", moved.su)
                    }
                };
                moved
                    .wallets
                    .iter()
                    .flat_map(|(project, _)| of(project, because(what.clone(), &money.reason)))
                    .collect()
            }
            (_, Reply::Propose(proposal) | Reply::Decide(proposal)) => {
                let verb = proposal
                    .decision
                    .as_ref()
                    .map_or("filed", |_| proposal.state.name());
                let award = proposal
                    .decision
                    .as_ref()
                    .and_then(|decision| decision.award);
                let (ask, su) = (
                    &proposal.asked,
                    award.map_or(proposal.asked.su, |award| award.su),
                );
                let project = self.project_named(ask.project.as_str()).cloned();
                vec![(
                    project,
                    format!(
                        "{verb} proposal {}: {} {}, {su} SU",
                        proposal.id,
                        ask.kind.name(),
                        ask.project
                    ),
                )]
            }
            (_, Reply::ImportProjects(plan)) if plan.applied => {
                let changed = plan.projects.iter().filter(|one| !one.changes.is_empty());
                changed
                    .flat_map(|one| {
                        of(
                            &one.project,
                            because("imported".to_owned(), &one.changes.join("; ")),
                        )
                    })
                    .collect()
            }
            (_, Reply::RemovePerson(left)) if left.applied => {
                let projects = left.projects.iter().flat_map(|project| {
                    of(project, format!("removed {}, who has left", left.user))
                });
                projects
                    .chain(plain(format!("took {} out of everything", left.user)))
                    .collect()
            }
            (Request::AddLink(link), _) => link
                .user
                .iter()
                .flat_map(|user| plain(format!("made a sign-in link for {user}")))
                .collect(),
            (_, Reply::AddToken(token)) => {
                let scopes: Vec<_> = token.scopes.iter().map(|scope| scope.name()).collect();
                plain(format!(
                    "made token {} ({}) for {}",
                    token.id,
                    token.name,
                    list(&scopes)
                ))
            }
            (Request::EditSurvey(survey), _) => {
                let verb = match survey.edit {
                    SurveyEdit::Open { .. } => "opened",
                    SurveyEdit::Invite { .. } => "invited more people to",
                    SurveyEdit::Close => "closed",
                    SurveyEdit::Import { .. } => "imported answers to",
                };
                plain(format!("{verb} survey {}", survey.name))
            }
            (Request::AddCourse(plan), _) => vec![(
                self.project_named(plan.name.as_str()).cloned(),
                format!("added course {}, with {} SU", plan.name, plan.su),
            )],
            (Request::EditCourse(course), _) => {
                let whom = |user: &Option<UserName>| {
                    user.as_ref()
                        .map_or("themselves".to_owned(), UserName::to_string)
                };
                let what = match &course.edit {
                    CourseEdit::Join { user } => format!("signed {} up for", whom(user)),
                    CourseEdit::Leave { user } => format!("took {} off", whom(user)),
                    CourseEdit::Attend { .. } => "took attendance at".to_owned(),
                    CourseEdit::Cancel => "cancelled".to_owned(),
                };
                plain(format!("{what} course {}", course.name))
            }
            (Request::RevokeToken(token), _) => plain(format!("revoked token {}", token.id)),
            _ => Vec::new(),
        }
    }

    fn edit_in_words(&self, edit: &ProjectEdit) -> String {
        match edit {
            ProjectEdit::Set(settings) => {
                format!("set {}", self.settings_in_words(settings).join(", "))
            }
            ProjectEdit::Add { users, lead: true } => format!("made {} lead", list(users)),
            ProjectEdit::Add { users, lead: false } => format!("made {} a member", list(users)),
            ProjectEdit::Remove { users } => format!("removed {}", list(users)),
            ProjectEdit::Default { user: Some(user) } => format!("made it {user}'s default"),
            ProjectEdit::Default { user: None } => "made it their default".to_owned(),
            ProjectEdit::Cap { user, su: Some(su) } => format!("capped {user} at {su} SU"),
            ProjectEdit::Cap { user, su: None } => format!("lifted the cap on {user}"),
            ProjectEdit::Publish { citation } => {
                because("added a publication".to_owned(), citation)
            }
            ProjectEdit::Unpublish { number } => format!("removed publication {number}"),
            ProjectEdit::Close { .. } => "closed the project".to_owned(),
            ProjectEdit::Reopen => "reopened the project".to_owned(),
        }
    }

    pub(super) fn settings_in_words(&self, settings: &Settings) -> Vec<String> {
        let Settings {
            description,
            shares,
            unlimited,
            field,
            institution,
            storage,
            ends,
        } = settings;
        let last_day = |ends: Option<Time>| {
            ends.map_or("none".to_owned(), |ends| {
                ends.last_day(&self.site().timezone)
            })
        };
        let values = [
            ("description", description.clone()),
            ("shares", shares.map(|shares| shares.to_string())),
            ("unlimited", unlimited.map(|flag| flag.to_string())),
            ("field", field.clone()),
            ("institution", institution.clone()),
            ("storage", storage.map(|storage| storage.to_string())),
            ("last day", ends.map(last_day)),
        ];
        values
            .into_iter()
            .filter_map(|(name, value)| Some(format!("{name} to {}", value?)))
            .collect()
    }

    pub(super) fn changes(&self, get: &GetChanges) -> Done<Page<ChangeLine>> {
        let project = get
            .project
            .as_deref()
            .map(|name| self.known_project(name))
            .transpose()?;
        Ok(self
            .store
            .changes(project.as_ref(), get.user.as_ref(), get.paging)?)
    }
}
