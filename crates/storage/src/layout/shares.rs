//! Who has a folder in an area, and how much it may hold.

use std::collections::BTreeMap;

use protocol::{ProjectView, Stage};
use serde::{Deserialize, Serialize};
use site::{Area, AreaKind, Bytes, ProjectName, Storage, UserName};

/// A project, as far as storage cares.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Tenant {
    pub name: ProjectName,
    pub members: Vec<UserName>,
    pub awarded: Bytes,
    /// A closed project keeps its folders, but gets no new ones.
    pub is_open: bool,
}

impl From<&ProjectView> for Tenant {
    fn from(project: &ProjectView) -> Tenant {
        Tenant {
            name: project.name.clone(),
            members: project.members.iter().map(|it| it.user.clone()).collect(),
            awarded: project.profile.storage_bytes,
            is_open: project.stage != Stage::Closed,
        }
    }
}

/// Stored.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Limit {
    pub bytes: Option<u64>,
    pub files: Option<u64>,
}

#[derive(Clone, Copy, Debug)]
pub enum Holder<'a> {
    User(&'a UserName),
    Project(&'a Tenant),
    Administrators,
}

#[derive(Clone, Debug)]
pub struct Share<'a> {
    /// Of its folder. Empty for the area's own.
    pub name: String,
    pub holder: Holder<'a>,
    pub limit: Limit,
    pub is_open: bool,
}

pub fn shares<'a>(storage: &Storage, area: &Area, tenants: &'a [Tenant]) -> Vec<Share<'a>> {
    let share = |name: &str, holder, more: Bytes, is_open| {
        let own = area.quotas.iter().find(|(other, _)| other == name);
        let base = own.map(|(_, quota)| *quota).or(area.quota);
        let bytes = base.or(Some(more).filter(|more| more.0 > 0).map(|_| Bytes::ZERO));
        Share {
            name: name.to_owned(),
            limit: Limit {
                bytes: bytes.map(|bytes| bytes.0.saturating_add(more.0)),
                files: area.files.map(u64::from),
            },
            holder,
            is_open,
        }
    };
    let first = (storage.areas.iter()).find(|area| area.kind == AreaKind::Project);
    let takes_awards = first.is_some_and(|first| first.name == area.name);
    let of_project = |it: &'a Tenant| {
        let more = if takes_awards {
            it.awarded
        } else {
            Bytes::ZERO
        };
        share(it.name.as_str(), Holder::Project(it), more, it.is_open)
    };
    match area.kind {
        AreaKind::Software => vec![share("", Holder::Administrators, Bytes::ZERO, true)],
        AreaKind::Project | AreaKind::Scratch => tenants.iter().map(of_project).collect(),
        AreaKind::Group => (tenants.iter())
            .filter(|it| area.projects.contains(&it.name))
            .map(of_project)
            .collect(),
        AreaKind::Home => {
            let mut users = BTreeMap::new();
            for tenant in tenants {
                for user in &tenant.members {
                    *users.entry(user).or_default() |= tenant.is_open;
                }
            }
            let of_user = |(user, is_open): (&'a UserName, _)| {
                share(user.as_str(), Holder::User(user), Bytes::ZERO, is_open)
            };
            users.into_iter().map(of_user).collect()
        }
    }
}
