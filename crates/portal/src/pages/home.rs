//! The first page: someone's wallets and jobs.

use askama::Template;
use protocol::{
    Burn, GetBurn, GetProjects, GetProposals, JobRow, ListQueue, ListRuns, Me, Paging, ProjectView,
    Proposal, Stage, Whose,
};

use super::shown::{Badge, Clipped, Dated, Row, Sentence, Shown};
use crate::reply::Outcome;
use crate::visit::Visit;

const MOST_WALLETS: usize = 6;

#[derive(Template)]
#[template(path = "home.html")]
struct Home<'a> {
    v: &'a Visit<'a>,
    me: &'a Me,
    wallets: Vec<(ProjectView, Burn)>,
    /// Or why the engine cannot say.
    queue: Result<Vec<JobRow>, String>,
    runs: Vec<JobRow>,
    proposals: Vec<Proposal>,
    surveys: Vec<protocol::SurveyView>,
}

pub fn page(v: &Visit) -> Outcome {
    let me = v.me()?;
    let mut projects = v.call(GetProjects {
        name: None,
        member: Some(me.user.clone()),
    })?;
    projects.retain(|project| project.stage != Stage::Closed);
    projects.sort_by_key(|project| {
        (
            project.stage != Stage::Active,
            Some(&project.name) != me.default_project.as_ref(),
        )
    });
    projects.truncate(MOST_WALLETS);
    let burns = v.call(GetBurn {
        projects: projects
            .iter()
            .map(|project| project.name.to_string())
            .collect(),
    })?;
    let (whose, paging) = (
        Whose {
            user: Some(me.user.clone()),
            project: None,
        },
        Paging::first(6),
    );
    let queue = v.call(ListQueue {
        whose: whose.clone(),
        paging,
    });
    let home = Home {
        v,
        me,
        surveys: v.call(protocol::GetSurveys::default())?,
        wallets: projects.into_iter().zip(burns).collect(),
        queue: queue
            .map(|queue| queue.page.items)
            .map_err(|problem| problem.refusal.cause),
        runs: v.call(ListRuns { whose, paging })?.items,
        proposals: v
            .call(GetProposals {
                pending_only: true,
                project: None,
                paging,
            })?
            .items,
    };
    v.page("Home", &home)
}
