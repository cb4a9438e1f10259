//! The list of projects, and one project's page.

use askama::Template;
use protocol::{
    Burn, ChangeLine, GetBurn, GetChanges, GetProjects, GetProposals, GetSummary, Me, Paging,
    ProjectView, Proposal, Stage, Summary,
};
use site::{Su, Time, UserName};

use super::shown::{Badge, Clipped, Dated, Sentence, Shown};
use crate::reply::Outcome;
use crate::visit::Visit;

pub const TABS: [(&str, &str); 3] = [
    ("/projects", "Projects"),
    ("/proposals", "Proposals"),
    ("/storage", "Storage"),
];
/// A page shows this many of each; `hpcsite project show` has them all.
const MOST_MEMBERS: usize = 200;
const MOST_GRANTS: usize = 20;

#[derive(Template)]
#[template(path = "projects.html")]
struct List<'a> {
    v: &'a Visit<'a>,
    me: &'a Me,
    projects: Vec<ProjectView>,
    next: Option<String>,
}

#[derive(Template)]
#[template(path = "project.html")]
struct Project<'a> {
    v: &'a Visit<'a>,
    me: &'a Me,
    project: ProjectView,
    burn: Option<Burn>,
    life: Summary,
    proposals: Vec<Proposal>,
    changes: Vec<ChangeLine>,
    is_member: bool,
    /// A lead, or an administrator.
    manages: bool,
    is_open: bool,
}

impl Project<'_> {
    fn spent_by(&self, user: &UserName) -> Su {
        self.life
            .users
            .iter()
            .find(|one| one.name == user.as_str())
            .map_or(Su::ZERO, |one| one.su)
    }

    fn last_day(&self) -> String {
        self.project
            .profile
            .ends
            .map(|ends| ends.last_day(self.v.zone()))
            .unwrap_or_default()
    }

    fn member_names(&self) -> impl Iterator<Item = &UserName> {
        self.project
            .members
            .iter()
            .map(|member| &member.user)
            .take(5 * MOST_MEMBERS)
    }

    fn newest_grants(&self) -> Vec<&ledger::Grant> {
        let mut grants: Vec<_> = self.project.grants.iter().collect();
        grants.sort_by_key(|grant| std::cmp::Reverse(grant.id));
        grants.truncate(MOST_GRANTS);
        grants
    }

    /// The last twelve, from the present one back.
    fn months(&self) -> Vec<String> {
        let this = Time::now()
            .civil(self.v.zone())
            .map(|now| now.date().first_of_month());
        let firsts =
            std::iter::successors(this, |first| Some(first.yesterday().ok()?.first_of_month()));
        firsts
            .take(12)
            .map(|first| first.strftime("%Y-%m").to_string())
            .collect()
    }
}

pub fn list(v: &Visit) -> Outcome {
    let (me, wanted) = (v.me()?, v.query.text("search").to_lowercase());
    let mut projects = v.call(GetProjects::default())?;
    projects.retain(
        |ProjectView {
             name,
             description,
             profile,
             members,
             ..
         }| {
            let texts = [
                name.as_str(),
                description,
                &profile.field,
                &profile.institution,
            ];
            texts
                .iter()
                .any(|text| text.to_lowercase().contains(&wanted))
                || members.iter().any(|member| member.user.as_str() == wanted)
        },
    );
    projects.sort_by_key(|project| {
        (
            !me.projects.contains(&project.name),
            project.stage == Stage::Closed,
        )
    });
    let page = v.paging()?.of(projects);
    v.page(
        "Projects",
        &List {
            v,
            me,
            next: v.onward(page.next),
            projects: page.items,
        },
    )
}

pub fn page(v: &Visit) -> Outcome {
    let (me, project) = (v.me()?, v.project()?);
    let (name, is_member) = (
        project.name.to_string(),
        me.projects.contains(&project.name),
    );
    let changes = (is_member || me.staff).then(|| {
        v.call(GetChanges {
            project: Some(name.clone()),
            user: None,
            paging: Paging::first(8),
        })
    });
    let page = Project {
        v,
        me,
        burn: v
            .call(GetBurn {
                projects: vec![name.clone()],
            })?
            .pop(),
        life: v.call(GetSummary {
            project: name.clone(),
            since: None,
            until: None,
        })?,
        proposals: v
            .call(GetProposals {
                pending_only: false,
                project: Some(name.clone()),
                paging: Paging::first(8),
            })?
            .items,
        changes: changes
            .transpose()?
            .map(|page| page.items)
            .unwrap_or_default(),
        is_member,
        manages: me.administrator || me.leads.contains(&project.name),
        is_open: project.stage != Stage::Closed,
        project,
    };
    v.page(&format!("Project {name}"), &page)
}
