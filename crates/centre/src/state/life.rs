//! A project's life once it exists: its settings, members and publications, warnings and closing.

use ledger::{Balance, Note};
use protocol::{
    Closing, EditProject, Member, Person, ProjectEdit, ProjectView, Publication, RefusalKind,
    Settings, Stage,
};
use sched::Job;
use site::{ProjectName, Su, Time, UserName};
use store::Project;

use super::projects::check_project;
use super::submit::check_text;
use super::{Centre, Done, refuse};

const MOST_PUBLICATIONS: usize = 200;
/// Of a final report, or the case for a proposal.
const LONGEST_PROSE: usize = 32 << 10;

pub fn check_prose(what: &str, text: &str) -> Done {
    match text.len() > LONGEST_PROSE {
        true => refuse(
            RefusalKind::Invalid,
            format!("the {what} is longer than {} KiB", LONGEST_PROSE >> 10),
            "shorten it",
        ),
        false => Ok(()),
    }
}

fn member_of<'a>(
    project: &'a mut Project,
    name: &ProjectName,
    user: &UserName,
) -> Done<&'a mut Member> {
    match project
        .members
        .iter_mut()
        .find(|member| member.user == *user)
    {
        Some(member) => Ok(member),
        None => refuse(
            RefusalKind::Project,
            format!("{user} is not a member of {name}"),
            format!("`hpcsite project show {name}` lists its members"),
        ),
    }
}

fn publish(project: &mut Project, citation: &str, now: Time) -> Done {
    let (citation, list) = (
        citation.trim().to_owned(),
        &mut project.profile.publications,
    );
    check_text("citation", citation.len())?;
    if citation.is_empty() {
        return refuse(
            RefusalKind::Invalid,
            "the citation is empty",
            "give its authors, title and year, or its DOI",
        );
    }
    if list.iter().all(|known| known.citation != citation) {
        if list.len() >= MOST_PUBLICATIONS {
            return refuse(
                RefusalKind::Limit,
                format!("a project lists at most {MOST_PUBLICATIONS} publications"),
                "remove some",
            );
        }
        list.push(Publication {
            citation,
            added: now,
        });
    }
    Ok(())
}

impl Centre {
    pub(super) fn edit_project(
        &mut self,
        caller: &Person,
        edit: EditProject,
        now: Time,
    ) -> Done<ProjectView> {
        let viewer = self.viewer(caller);
        let name = self.project_among(&edit.name, |name| viewer.sees(name))?;
        let mut project = self.projects[&name].clone();
        match edit.edit {
            ProjectEdit::Set(settings) => self.set(&name, &mut project, settings)?,
            ProjectEdit::Add { users, lead } => {
                self.check_open(&name)?;
                self.enrol(&mut project, users, lead);
                self.keep_a_lead(caller, &name, &project)?;
            }
            ProjectEdit::Remove { users } => {
                users
                    .iter()
                    .try_for_each(|user| member_of(&mut project, &name, user).map(drop))?;
                project
                    .members
                    .retain(|member| !users.contains(&member.user));
                self.keep_a_lead(caller, &name, &project)?;
                self.cancel_pending(caller, now, |job| {
                    job.owner.project == name && users.contains(&job.owner.user)
                })?;
            }
            ProjectEdit::Default { user } => {
                let user = user.unwrap_or_else(|| caller.name.clone());
                member_of(&mut project, &name, &user)?.default = true;
                if let Some((old, former)) = self.default_of(&user) {
                    let (old, mut former) = (old.clone(), former.clone());
                    member_of(&mut former, &old, &user)?.default = false;
                    self.save_project(&old, former)?;
                }
            }
            ProjectEdit::Cap { su: Some(su), .. } if su < Su::ZERO => {
                return refuse(
                    RefusalKind::Invalid,
                    "a cap cannot be negative",
                    "give 0 to let them spend nothing",
                );
            }
            ProjectEdit::Cap { user, su } => member_of(&mut project, &name, &user)?.cap_su = su,
            ProjectEdit::Publish { citation } => publish(&mut project, &citation, now)?,
            ProjectEdit::Unpublish { number } => {
                let list = &mut project.profile.publications;
                if !(1..=list.len()).contains(&(number as usize)) {
                    return refuse(
                        RefusalKind::Missing,
                        format!("{name} has no publication {number}"),
                        format!("`hpcsite project show {name}` numbers them"),
                    );
                }
                list.remove(number as usize - 1);
            }
            ProjectEdit::Close { report } => {
                project.profile.closed = Some(self.close(caller, &name, report, now)?)
            }
            ProjectEdit::Reopen => {
                (project.profile.closed, project.profile.temporary) = (None, false)
            }
        }
        self.save_project(&name, project)?;
        self.project_view(&name, now)
    }

    fn set(&mut self, name: &ProjectName, project: &mut Project, settings: Settings) -> Done {
        fn update<T>(setting: &mut T, value: Option<T>) {
            value.into_iter().for_each(|value| *setting = value);
        }
        update(&mut project.description, settings.description);
        update(&mut project.shares, settings.shares);
        update(&mut project.profile.field, settings.field);
        update(&mut project.profile.institution, settings.institution);
        update(&mut project.profile.storage_bytes, settings.storage);
        update(&mut project.profile.ends, settings.ends);
        check_project(project)?;
        if let Some(unlimited) = settings.unlimited {
            self.ledger.open(name, unlimited);
        }
        Ok(())
    }

    /// Leads cannot leave a project with nobody to run it.
    fn keep_a_lead(&self, caller: &Person, name: &ProjectName, project: &Project) -> Done {
        match self.is_administrator(caller) || project.members.iter().any(|member| member.lead) {
            true => Ok(()),
            false => refuse(
                RefusalKind::Conflict,
                format!("that would leave {name} with no lead"),
                "make someone else a lead first",
            ),
        }
    }

    pub(super) fn check_open(&self, name: &ProjectName) -> Done {
        match self
            .projects
            .get(name)
            .is_some_and(|project| project.profile.closed.is_some())
        {
            true => refuse(
                RefusalKind::Conflict,
                format!("project {name} is closed"),
                format!("an administrator can run `hpcsite project reopen {name}`"),
            ),
            false => Ok(()),
        }
    }

    pub(super) fn cancel_pending(
        &mut self,
        caller: &Person,
        now: Time,
        unwanted: impl Fn(&Job) -> bool,
    ) -> Done {
        let jobs = self
            .sched
            .jobs()
            .filter(|job| job.run.is_none() && unwanted(job));
        for id in jobs.map(|job| job.id).collect::<Vec<_>>() {
            self.cancel(id, caller, now)?;
            self.apply_effects(now)?;
        }
        Ok(())
    }

    pub(super) fn close(
        &mut self,
        caller: &Person,
        name: &ProjectName,
        report: String,
        now: Time,
    ) -> Done<Closing> {
        self.check_open(name)?;
        check_prose("report", &report)?;
        if let Some(run) = self
            .store
            .open_runs()?
            .iter()
            .find(|run| run.owner.project == *name)
        {
            let cause = format!(
                "job {} of {name} is still running, so its statement would not be final",
                run.label
            );
            return refuse(
                RefusalKind::Conflict,
                cause,
                "wait for its running jobs to end, or cancel them",
            );
        }
        let balance = self.ledger.wallet(name)?.balance(now);
        let returned_su = balance.available_su + balance.upcoming_su;
        if returned_su > Su::ZERO {
            let note = Note {
                author: Some(caller.name.clone()),
                reason: "the project was closed".to_owned(),
                at: now,
            };
            self.ledger.revoke(name, returned_su, note)?;
        }
        self.cancel_pending(caller, now, |job| job.owner.project == *name)?;
        self.withdraw_proposals(caller, "the project was closed", now, |proposal| {
            proposal.asked.project == *name
        })?;
        Ok(Closing {
            at: now,
            by: caller.name.clone(),
            report,
            returned_su,
        })
    }

    /// What its members should know before it stops them.
    pub(super) fn warnings_of(
        &self,
        name: &ProjectName,
        balance: &Balance,
        now: Time,
    ) -> Vec<String> {
        let Some(profile) = self.projects.get(name).map(|project| &project.profile) else {
            return Vec::new();
        };
        let (policy, zone) = (&self.site().projects, &self.site().timezone);
        let last_day = profile.ends.unwrap_or(now).last_day(zone);
        match profile.stage(now) {
            Stage::Closed => return Vec::new(),
            Stage::Expired => {
                return vec![format!(
                    "project {name} ended on {last_day}, and runs no more jobs"
                )];
            }
            // A course's is meant to be short.
            Stage::Active if profile.temporary => return Vec::new(),
            Stage::Active => {}
        }
        let left = balance.remaining_su;
        // Against the grants that can still be spent, so that years of history do not make it low.
        let grants = self
            .ledger
            .wallet(name)
            .into_iter()
            .flat_map(|wallet| &wallet.grants);
        let granted: Su = grants
            .filter(|grant| grant.period.contains(now) && grant.remaining > Su::ZERO)
            .map(|grant| grant.amount)
            .sum();
        let is_low =
            i128::from(left.0) * 100 < i128::from(granted.0) * i128::from(policy.low_percent);
        let money = match left {
            _ if balance.unlimited => None,
            _ if left < Su::ZERO => Some(format!("project {name} is {} SU in debt", -left)),
            Su::ZERO => Some(format!("project {name} has no SU to spend")),
            _ => is_low.then(|| {
                format!(
                    "project {name} is low: less than {}% of its SU are left",
                    policy.low_percent
                )
            }),
        };
        let near = profile.ends.filter(|ends| ends.since(now) <= policy.notice);
        money
            .into_iter()
            .chain(near.map(|_| format!("project {name} ends on {last_day}")))
            .collect()
    }
}
