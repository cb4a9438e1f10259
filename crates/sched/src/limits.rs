//! Ceilings on what one user or one project has at a time.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use site::{Limit, Limits};

use crate::Totals;
use crate::owners::{OwnerId, Table};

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
    projects: Table<Tally>,
    users: Table<Tally>,
}

impl Tallies {
    pub fn add<const N: usize>(&mut self, owner: OwnerId, amounts: &Amounts<N>) {
        self.adjust(owner, amounts, u64::saturating_add);
    }

    pub fn remove<const N: usize>(&mut self, owner: OwnerId, amounts: &Amounts<N>) {
        self.adjust(owner, amounts, u64::saturating_sub);
    }

    fn adjust<const N: usize>(
        &mut self,
        owner: OwnerId,
        amounts: &Amounts<N>,
        f: impl Fn(u64, u64) -> u64,
    ) {
        let project = self.projects.get_mut(owner.project);
        let user = self.users.get_mut(owner.user);
        for tally in [project, user] {
            for &(kind, amount) in amounts {
                tally[kind as usize] = f(tally[kind as usize], amount.into());
            }
        }
    }

    /// The first limit that `owner` would pass with `amounts` more.
    pub fn ceiling<const N: usize>(
        &self,
        limits: &Limits,
        owner: OwnerId,
        amounts: &Amounts<N>,
    ) -> Option<Ceiling> {
        let (project, user) = (self.projects.get(owner.project), self.users.get(owner.user));
        first_passed(Scope::Project, limits.project, project, amounts)
            .or_else(|| first_passed(Scope::User, limits.user, user, amounts))
    }
}

/// The first limit that `amounts` would pass even alone.
pub(crate) fn ceiling_alone<const N: usize>(
    limits: &Limits,
    amounts: &Amounts<N>,
) -> Option<Ceiling> {
    [(Scope::Project, limits.project), (Scope::User, limits.user)]
        .into_iter()
        .find_map(|(scope, limit)| first_passed(scope, limit, Tally::default(), amounts))
}

#[inline(always)]
fn first_passed<const N: usize>(
    scope: Scope,
    limit: Limit,
    tally: Tally,
    amounts: &Amounts<N>,
) -> Option<Ceiling> {
    for &(kind, wanted) in amounts {
        let limit = match kind {
            LimitKind::Cores => limit.cores,
            LimitKind::Gpus => limit.gpus,
            LimitKind::RunningJobs => limit.running_jobs,
            LimitKind::SubmittedJobs => limit.submitted_jobs,
        };
        let used = tally[kind as usize];
        let is_passed = |&limit: &u32| wanted > 0 && used + u64::from(wanted) > limit.into();
        if let Some(limit) = limit.filter(is_passed) {
            return Some(Ceiling {
                scope,
                kind,
                limit,
                used,
                wanted,
            });
        }
    }
    None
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
