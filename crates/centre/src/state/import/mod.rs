//! Importing projects and members. It only adds, so the same file twice changes nothing.

mod roster;

use ledger::{Note, Period};
use protocol::{
    ImportPlan, ImportProjects, ImportedProject, Person, Profile, RefusalKind, Settings,
};
use site::{ProjectName, Su, Time};
use store::Project;

use self::roster::{Listed, Roster};
use super::projects::check_project;
use super::{Centre, Done, Fault, refuse};

/// A project as the file would leave it.
struct Planned {
    shown: ImportedProject,
    project: Project,
    grant: Option<(Su, Period)>,
}

impl Centre {
    pub(super) fn import_projects(
        &mut self,
        caller: &Person,
        import: ImportProjects,
        now: Time,
    ) -> Done<ImportPlan> {
        let Roster {
            projects,
            mut notes,
            mut faults,
        } = Roster::read(&import.file.0, &self.site().timezone)?;
        let mut plans = Vec::new();
        for (name, listed) in projects {
            let line = listed.line;
            match self.plan_import(name, listed, &mut notes, now) {
                Ok(plan) => plans.push(plan),
                Err(Fault::Refused(refusal)) => faults.push(format!(
                    "line {line}: {}; {}",
                    refusal.cause, refusal.remedy
                )),
                Err(fault) => return Err(fault),
            }
        }
        site::sheet::faults(faults)?;
        if plans.is_empty() {
            return refuse(
                RefusalKind::Invalid,
                "the file has headings and no projects",
                "add a row for each project or member",
            );
        }
        let projects = plans.iter().map(|plan| plan.shown.clone()).collect();
        for plan in plans
            .into_iter()
            .filter(|plan| import.apply && !plan.shown.changes.is_empty())
        {
            self.apply_import(caller, plan, now)?;
        }
        Ok(ImportPlan {
            applied: import.apply,
            projects,
            notes,
        })
    }

    fn plan_import(
        &self,
        name: ProjectName,
        listed: Listed,
        notes: &mut Vec<String>,
        now: Time,
    ) -> Done<Planned> {
        let name = self.project_named(name.as_str()).cloned().unwrap_or(name);
        let existing = self.projects.get(&name);
        let blank = || Project {
            description: String::new(),
            created: now,
            shares: 1,
            profile: Profile::default(),
            members: Vec::new(),
        };
        let mut project = existing.cloned().unwrap_or_else(blank);
        let grant = listed.su.filter(|&su| su > Su::ZERO).map(|su| {
            (
                su,
                Period {
                    starts: None,
                    ends: listed.ends,
                },
            )
        });
        let mut changes = Vec::new();
        match (existing, grant) {
            (None, Some((su, period))) => {
                self.ledger.check_grant(&name, su, period, now)?;
                changes.push(format!("add the project, with {su} SU"));
            }
            (None, None) => changes.push("add the project, with no SU".to_owned()),
            (Some(_), Some(_)) => notes.push(format!(
                "{name} exists, so its SU are not granted; `hpcsite wallet grant` adds to a wallet"
            )),
            (Some(_), None) => {}
        }

        /// The value, if it is new.
        fn update<T: Clone + PartialEq>(setting: &mut T, value: Option<T>) -> Option<T> {
            value
                .filter(|value| value != setting)
                .inspect(|value| *setting = value.clone())
        }
        let settings = Settings {
            description: update(&mut project.description, listed.description),
            field: update(&mut project.profile.field, listed.field),
            institution: update(&mut project.profile.institution, listed.institution),
            storage: update(&mut project.profile.storage_bytes, listed.storage),
            ends: update(&mut project.profile.ends, listed.ends.map(Some)),
            ..Settings::default()
        };
        changes.extend(
            self.settings_in_words(&settings)
                .iter()
                .map(|words| format!("set {words}")),
        );
        for (user, seat) in listed.members {
            let was_lead = project.member(&user).map(|member| member.lead);
            if was_lead.is_none_or(|was_lead| seat.lead && !was_lead) {
                changes.push(format!(
                    "add {user} as {}",
                    if seat.lead { "lead" } else { "member" }
                ));
                self.enrol(&mut project, vec![user.clone()], seat.lead);
            }
            let member = project
                .members
                .iter_mut()
                .find(|member| member.user == user);
            let cap = member
                .and_then(|member| update(&mut member.cap_su, seat.cap.map(Some)))
                .flatten();
            changes.extend(cap.map(|cap| format!("cap {user} at {cap} SU")));
        }
        check_project(&project)?;
        if !changes.is_empty() {
            self.check_open(&name)?;
        }
        let new = existing.is_none();
        Ok(Planned {
            shown: ImportedProject {
                project: name,
                new,
                changes,
            },
            project,
            grant: grant.filter(|_| new),
        })
    }

    fn apply_import(&mut self, caller: &Person, mut plan: Planned, now: Time) -> Done {
        let name = &plan.shown.project;
        // Someone new to several projects of the file was planned with each as their default.
        for member in plan
            .project
            .members
            .iter_mut()
            .filter(|member| member.default)
        {
            member.default = self
                .default_of(&member.user)
                .is_none_or(|(default, _)| default == name);
        }
        if plan.shown.new {
            self.ledger.open(name, false);
        }
        if let Some((su, period)) = plan.grant {
            let note = Note {
                author: Some(caller.name.clone()),
                reason: "imported".to_owned(),
                at: now,
            };
            self.ledger.grant(name, su, period, note)?;
        }
        self.save_project(name, plan.project)
    }
}
