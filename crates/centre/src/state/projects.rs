//! Projects and their members.

use ledger::{Note, Period};
use protocol::{
    AddProject, GetProjects, Member, Person, Profile, ProjectView, Refusal, RefusalKind, ShareView,
};
use sched::Owner;
use site::{ProjectName, Su, Time, UserName};
use store::Project;

use super::access::Viewer;
use super::submit::check_text;
use super::{Centre, Done, refuse};

pub const FIRST_GRANT: &str = "first grant";

/// Everything about a project that a person types.
pub fn check_project(project: &Project) -> Done {
    check_text("description", project.description.len())?;
    check_text("field", project.profile.field.len())?;
    check_text("institution", project.profile.institution.len())?;
    match project.shares {
        0 => refuse(
            RefusalKind::Invalid,
            "a project needs at least one share",
            "give --shares 1 or more",
        ),
        _ => Ok(()),
    }
}

impl Centre {
    /// As in Slurm, the case of a project's name does not matter.
    pub(super) fn project_named(&self, name: &str) -> Option<&ProjectName> {
        let exact = self.projects.get_key_value(name).map(|(name, _)| name);
        exact.or_else(|| {
            self.projects
                .keys()
                .find(|known| known.as_str().eq_ignore_ascii_case(name))
        })
    }

    pub(super) fn known_project(&self, name: &str) -> Result<ProjectName, Refusal> {
        self.project_among(name, |_| true)
    }

    pub(super) fn project_among(
        &self,
        name: &str,
        visible: impl Fn(&ProjectName) -> bool,
    ) -> Result<ProjectName, Refusal> {
        self.project_named(name)
            .filter(|name| visible(name))
            .cloned()
            .ok_or_else(|| {
                let nearest = site::suggest::nearest(
                    name,
                    self.projects
                        .keys()
                        .filter(|name| visible(name))
                        .map(ProjectName::as_str),
                );
                let remedy = nearest
                    .map_or("`hpcsite project list` shows them".to_owned(), |nearest| {
                        format!("did you mean {nearest}?")
                    });
                Refusal::new(
                    RefusalKind::Project,
                    format!("there is no project named {name:?} that you can see"),
                    remedy,
                )
            })
    }

    pub(super) fn is_member(&self, owner: &Owner) -> bool {
        self.projects
            .get(&owner.project)
            .is_some_and(|project| project.member(&owner.user).is_some())
    }

    pub(super) fn add_starter_project(&mut self, caller: &Person, now: Time) -> Done<Su> {
        let grant = self.site().charging.starter_grant;
        let starter = AddProject {
            name: "starter"
                .parse()
                .map_err(|error| Refusal::new(RefusalKind::Invalid, error, ""))?,
            description: "made for the first job".to_owned(),
            members: Vec::new(),
            leads: vec![caller.name.clone()],
            shares: 1,
            unlimited: false,
            grant: (grant > Su::ZERO).then_some((grant, Period::ALWAYS)),
            profile: Profile::default(),
        };
        self.add_project(caller, starter, FIRST_GRANT, now)
            .map(|_| grant)
    }

    /// `reason` is that of its first grant.
    pub(super) fn add_project(
        &mut self,
        caller: &Person,
        new: AddProject,
        reason: &str,
        now: Time,
    ) -> Done<ProjectView> {
        let AddProject {
            name,
            description,
            members,
            leads,
            shares,
            unlimited,
            grant,
            profile,
        } = new;
        if let Some(existing) = self.project_named(name.as_str()) {
            let remedy = format!(
                "`hpcsite project member add {existing} USER` and `hpcsite wallet grant {existing} SU` add to it"
            );
            return refuse(
                RefusalKind::Project,
                format!("there is a project named {existing} already"),
                remedy,
            );
        }
        grant.map_or(Ok(()), |(amount, period)| {
            self.ledger.check_grant(&name, amount, period, now)
        })?;

        let mut project = Project {
            description,
            created: now,
            shares,
            profile: Profile {
                publications: Vec::new(),
                closed: None,
                ..profile
            },
            members: Vec::new(),
        };
        check_project(&project)?;
        self.enrol(&mut project, members, false);
        self.enrol(&mut project, leads, true);
        self.ledger.open(&name, unlimited);
        if let Some((amount, period)) = grant {
            self.ledger.grant(
                &name,
                amount,
                period,
                Note {
                    author: Some(caller.name.clone()),
                    reason: reason.to_owned(),
                    at: now,
                },
            )?;
        }
        self.save_project(&name, project)?;
        self.project_view(&name, now)
    }

    pub(super) fn default_of(&self, user: &UserName) -> Option<(&ProjectName, &Project)> {
        self.projects
            .iter()
            .find(|(_, project)| project.member(user).is_some_and(|member| member.default))
    }

    /// The project that pays for a user's jobs that name none.
    pub(super) fn default_project(&self, user: &UserName) -> Option<&ProjectName> {
        let own = self
            .projects
            .iter()
            .filter_map(|(name, project)| Some((name, project, project.member(user)?)));
        let best = own
            .min_by_key(|(_, project, member)| (project.profile.closed.is_some(), !member.default));
        best.map(|(name, ..)| name)
    }

    /// A user's first project becomes their default one.
    pub(super) fn enrol(&self, project: &mut Project, users: Vec<UserName>, lead: bool) {
        for user in users {
            match project
                .members
                .binary_search_by(|member| member.user.cmp(&user))
            {
                Ok(index) => project.members[index].lead = lead,
                Err(index) => {
                    let default = self
                        .projects
                        .values()
                        .all(|other| other.member(&user).is_none());
                    project.members.insert(
                        index,
                        Member {
                            user,
                            lead,
                            default,
                            cap_su: None,
                        },
                    );
                }
            }
        }
    }

    pub(super) fn save_project(&mut self, name: &ProjectName, project: Project) -> Done {
        self.store.put_project(name, &project)?;
        self.sched.set_shares(name.clone(), project.shares);
        self.projects.insert(name.clone(), project);
        Ok(self.bound(name)?)
    }

    pub(super) fn project_view(&self, name: &ProjectName, now: Time) -> Done<ProjectView> {
        let wallet = self.ledger.wallet(name)?;
        let Project {
            description,
            created,
            shares,
            members,
            profile,
        } = self.projects[name].clone();
        Ok(ProjectView {
            name: name.clone(),
            description,
            created,
            shares,
            members,
            balance: wallet.balance(now),
            grants: wallet.grants.clone(),
            stage: profile.stage(now),
            profile,
            warnings: self.warnings_of(name, &wallet.balance(now), now),
        })
    }

    pub(super) fn project_views(
        &self,
        viewer: &Viewer,
        get: &GetProjects,
        now: Time,
    ) -> Done<Vec<ProjectView>> {
        match &get.name {
            Some(name) => Ok(vec![self.project_view(
                &self.project_among(name, |name| viewer.sees(name))?,
                now,
            )?]),
            None => self
                .projects
                .iter()
                .filter(|(name, project)| {
                    viewer.sees(name)
                        && get
                            .member
                            .as_ref()
                            .is_none_or(|user| project.member(user).is_some())
                })
                .map(|(name, _)| self.project_view(name, now))
                .collect(),
        }
    }

    pub(super) fn shares(&self, viewer: &Viewer, now: Time) -> Vec<ShareView> {
        let projects = self.projects.iter().filter(|(name, _)| viewer.sees(name));
        let rows = projects.flat_map(|(name, project)| {
            let users = std::iter::once(None).chain(
                project
                    .members
                    .iter()
                    .map(|member| Some(member.user.clone())),
            );
            users.map(move |user| {
                let owner = user.clone().map(|user| Owner {
                    user,
                    project: name.clone(),
                });
                ShareView {
                    project: name.clone(),
                    user,
                    standing: self.sched.standing(name, owner.as_ref(), now),
                }
            })
        });
        rows.collect()
    }
}
