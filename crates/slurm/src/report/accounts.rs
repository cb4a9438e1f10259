//! Projects and their members as `sacctmgr` lists accounts, users and associations.

use std::rc::Rc;

use protocol::{Member, ProjectView};
use site::{Limit, Limits, ProjectName};

use crate::format::{Cell, Field};

pub const ACCOUNTS: &str = "Account,Descr,Org";
pub const USERS: &str = "User,DefaultAccount";
pub const ASSOCIATIONS: &str = "Cluster,Account,User,Partition,Share,GrpJobs,GrpTRES,GrpSubmit,GrpTRESMins,MaxJobs,MaxSubmit,QOS";
pub const QOS: &str = "Name,Priority,MaxWall,MaxTRESPU,MaxJobsPU,MaxSubmitPU";
pub const CLUSTERS: &str = "Cluster,Share,QOS,DefaultQOS";
/// What `withassoc` adds to a listing of accounts, and to one of users.
pub const WITH_USERS: &str = "Cluster,User,Share,QOS";
pub const WITH_ACCOUNTS: &str = "Cluster,Account,Partition,Share,MaxJobs,MaxSubmit,QOS";

/// A project, one user in a project, or with neither the cluster and its one QoS.
#[derive(Clone, Default)]
pub struct Association {
    pub project: Option<Rc<ProjectView>>,
    pub member: Option<Member>,
    pub default_project: Option<ProjectName>,
    pub limits: Limits,
}

impl Association {
    /// Each project, followed by its members.
    pub fn all(projects: Vec<ProjectView>, limits: Limits) -> Vec<Self> {
        let mut defaults = std::collections::HashMap::new();
        for project in &projects {
            let members = project.members.iter().filter(|member| member.default);
            defaults.extend(members.map(|member| (member.user.clone(), project.name.clone())));
        }
        let mut rows = Vec::new();
        for project in projects.into_iter().map(Rc::new) {
            let whole = Self {
                project: Some(project.clone()),
                limits,
                ..Self::default()
            };
            rows.push(whole.clone());
            rows.extend(project.members.iter().map(|member| Self {
                member: Some(member.clone()),
                default_project: defaults.get(&member.user).cloned(),
                ..whole.clone()
            }));
        }
        rows
    }

    pub fn account(&self) -> &str {
        self.project
            .as_ref()
            .map_or("", |project| project.name.as_str())
    }

    pub fn user(&self) -> &str {
        self.member
            .as_ref()
            .map_or("", |member| member.user.as_str())
    }

    /// The project, on the line that is its own.
    fn whole(&self) -> Option<&ProjectView> {
        self.project.as_deref().filter(|_| self.member.is_none())
    }

    fn group_limit(&self) -> Limit {
        self.whole()
            .map(|_| self.limits.project)
            .unwrap_or_default()
    }

    fn user_limit(&self) -> Limit {
        if self.whole().is_none() {
            self.limits.user
        } else {
            Limit::default()
        }
    }

    /// One unit of billing for one minute is one SU.
    fn budget(&self) -> Cell<'_> {
        let balance = self
            .whole()
            .map(|project| &project.balance)
            .filter(|b| !b.unlimited);
        Cell::or(
            balance.map(|balance| format!("billing={}", balance.allocation_su)),
            "",
        )
    }
}

fn tres(limit: Limit) -> Cell<'static> {
    let parts = [
        limit.cores.map(|n| format!("cpu={n}")),
        limit.gpus.map(|n| format!("gres/gpu={n}")),
    ];
    super::joined(parts.into_iter().flatten(), "")
}

#[rustfmt::skip]
pub const FIELDS: &[Field<Association>] = &[
    Field::<Association>::ruled("Account", 10, |r| r.account().into()).named("Account Acct"),
    Field::<Association>::ruled("Descr", 20, |r| r.project.as_ref().map_or("", |p| &p.description).into()).named("Description"),
    Field::<Association>::ruled("Org", 20, |r| r.account().into()).named("Organization"),
    Field::ruled("User", 10, |r| r.user().into()),
    Field::<Association>::ruled("Def Acct", 10, |r| super::joined(&r.default_project, "")).named("DefaultAccount"),
    Field::<Association>::ruled("Share", 9, |r| r.whole().map_or(1, |project| project.shares).into()).named("Shares FairShare"),
    Field::ruled("GrpJobs", 7, |r| Cell::or(r.group_limit().running_jobs, "")),
    Field::ruled("GrpTRES", 13, |r| tres(r.group_limit())),
    Field::<Association>::ruled("GrpSubmit", 9, |r| Cell::or(r.group_limit().submitted_jobs, "")).named("GrpSubmitJobs"),
    Field::ruled("GrpTRESMins", 13, Association::budget),
    Field::<Association>::ruled("MaxJobs", 7, |r| Cell::or(r.user_limit().running_jobs, "")).named("MaxJobs MaxJobsPU MaxJobsPerUser"),
    Field::<Association>::ruled("MaxSubmit", 9, |r| Cell::or(r.user_limit().submitted_jobs, "")).named("MaxSubmitJobs MaxSubmitPU"),
    Field::<Association>::ruled("MaxTRESPU", 13, |r| tres(r.user_limit())).named("MaxTRESPU MaxTRESPerUser"),
    Field::ruled("Cluster", 10, |_| Cell::Cluster),
    Field::ruled("QOS", 20, |_| "normal".into()),
    Field::<Association>::ruled("Def QOS", 9, |_| "normal".into()).named("DefaultQOS"),
    Field::ruled("Name", 10, |_| "normal".into()),
    Field::ruled("Priority", 10, |_| 0.into()),
    // Limits that are never set here.
    Field::ruled("Partition", 10, |_| Cell::EMPTY),
    Field::ruled("MaxTRES", 13, |_| Cell::EMPTY),
    Field::ruled("MaxWall", 11, |_| Cell::EMPTY),
    Field::ruled("GrpWall", 11, |_| Cell::EMPTY),
    Field::unrecorded("AdminLevel"),
];
