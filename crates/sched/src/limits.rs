//! Ceilings on what one user or one project has at a time.

use std::fmt;

use rustc_hash::FxHashMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use site::{Limit, Limits, ProjectName, UserName};

use crate::{Owner, Totals};

/// A limit that a job would pass.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Ceiling {
    pub scope: Scope,
    pub kind: LimitKind,
    pub limit: u32,
    pub used: u64,
    pub wanted: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Scope {
    Project,
    User,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum LimitKind {
    Cores,
    Gpus,
    RunningJobs,
    SubmittedJobs,
}

/// Amounts of each [`LimitKind`].
pub(crate) type Amounts<const N: usize> = [(LimitKind, u32); N];

pub(crate) fn of_run(totals: Totals) -> Amounts<3> {
    [
        (LimitKind::Cores, totals.cores),
        (LimitKind::Gpus, totals.gpus),
        (LimitKind::RunningJobs, 1),
    ]
}

pub(crate) fn of_submission(jobs: u32) -> Amounts<1> {
    [(LimitKind::SubmittedJobs, jobs)]
}

/// Indexed by [`LimitKind`].
type Tally = [u64; 4];

/// What each user and project has now.
#[derive(Default)]
pub(crate) struct Tallies {
    projects: FxHashMap<ProjectName, Tally>,
    users: FxHashMap<UserName, Tally>,
}

impl Tallies {
    pub fn add(&mut self, owner: &Owner, amounts: &[(LimitKind, u32)]) {
        self.adjust(owner, amounts, u64::saturating_add);
    }

    pub fn remove(&mut self, owner: &Owner, amounts: &[(LimitKind, u32)]) {
        self.adjust(owner, amounts, u64::saturating_sub);
    }

    fn adjust(&mut self, owner: &Owner, amounts: &[(LimitKind, u32)], f: fn(u64, u64) -> u64) {
        let project = self.projects.entry(owner.project.clone()).or_default();
        let user = self.users.entry(owner.user.clone()).or_default();
        for tally in [project, user] {
            for &(kind, amount) in amounts {
                tally[kind as usize] = f(tally[kind as usize], amount.into());
            }
        }
    }

    /// The first limit that `owner` would pass with `amounts` more.
    pub fn ceiling(
        &self,
        limits: &Limits,
        owner: &Owner,
        amounts: &[(LimitKind, u32)],
    ) -> Option<Ceiling> {
        let project = (
            Scope::Project,
            limits.project,
            self.projects.get(&owner.project),
        );
        let user = (Scope::User, limits.user, self.users.get(&owner.user));
        [project, user]
            .into_iter()
            .find_map(|(scope, limit, tally)| {
                first_passed(scope, limit, tally.copied().unwrap_or_default(), amounts)
            })
    }
}

/// The first limit that `amounts` would pass even alone.
pub(crate) fn ceiling_alone(limits: &Limits, amounts: &[(LimitKind, u32)]) -> Option<Ceiling> {
    [(Scope::Project, limits.project), (Scope::User, limits.user)]
        .into_iter()
        .find_map(|(scope, limit)| first_passed(scope, limit, Tally::default(), amounts))
}

fn first_passed(
    scope: Scope,
    limit: Limit,
    tally: Tally,
    amounts: &[(LimitKind, u32)],
) -> Option<Ceiling> {
    amounts.iter().find_map(|&(kind, wanted)| {
        let limit = match kind {
            LimitKind::Cores => limit.cores,
            LimitKind::Gpus => limit.gpus,
            LimitKind::RunningJobs => limit.running_jobs,
            LimitKind::SubmittedJobs => limit.submitted_jobs,
        }?;
        let used = tally[kind as usize];
        let passed = wanted > 0 && used + u64::from(wanted) > u64::from(limit);
        passed.then_some(Ceiling {
            scope,
            kind,
            limit,
            used,
            wanted,
        })
    })
}

impl fmt::Display for Ceiling {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Ceiling {
            limit,
            used,
            wanted,
            ..
        } = self;
        let who = match self.scope {
            Scope::Project => "project",
            Scope::User => "user",
        };
        let what = match self.kind {
            LimitKind::Cores => "cores",
            LimitKind::Gpus => "GPUs",
            LimitKind::RunningJobs => "running jobs",
            LimitKind::SubmittedJobs => "jobs in the queue",
        };
        write!(f, "the limit on {what} for one {who} is {limit}, and ")?;
        match used {
            0 => write!(f, "this asks for {wanted}"),
            _ => write!(f, "this would add {wanted} to the {who}'s {used}"),
        }
    }
}
