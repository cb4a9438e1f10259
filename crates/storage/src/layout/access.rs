//! A folder's owner, group and ACL.

use std::collections::BTreeSet;
use std::fmt;

use nix::unistd::{Group, User, getegid};
use serde::Serialize;
use site::{Site, UserName};

use super::Holder;
use crate::dir::{Dir, set_owner};
use crate::{acl, own_uid, user_name};

/// Whoever proposes a project chooses its name, which must not get them a group of the system's.
const FIRST_PEOPLES_GID: u32 = 1000;
const SET_GID: u32 = 0o2000;

#[derive(Clone, Debug, Serialize)]
pub struct Access {
    pub uid: u32,
    pub gid: u32,
    pub mode: u32,
    /// Those who have the group's rights by ACL, here and on all that is made here.
    pub users: BTreeSet<u32>,
    /// Whether the group is a project's own.
    #[serde(skip)]
    pub(super) has_group: bool,
}

impl Access {
    /// `None` for someone who has no account.
    pub(super) fn of(site: &Site, holder: &Holder, notes: &mut Vec<String>) -> Option<Access> {
        let group = |project| {
            let name = site.storage.groups.as_ref()?.replace("{project}", project);
            let group = Group::from_name(&name).ok().flatten();
            let group = group.filter(|group| group.gid.as_raw() >= FIRST_PEOPLES_GID);
            if group.is_none() {
                notes.push(format!(
                    "{name} is no group of people, so {project} has only an ACL"
                ));
            }
            group
        };
        let (names, group, mode) = match holder {
            Holder::User(user) => (std::slice::from_ref(*user), None, 0o700),
            Holder::Administrators => (&site.admins[..], None, SET_GID | 0o775),
            Holder::Project(it) => (
                &it.members[..],
                Some(it.name.as_str()).and_then(group),
                SET_GID | 0o770,
            ),
        };
        let account = |name: &UserName| {
            let found = User::from_name(name.as_str()).ok().flatten();
            if found.is_none() {
                notes.push(format!(
                    "{name} has no account on this host, and so gets no access"
                ));
            }
            found
        };
        let accounts: Vec<_> = names.iter().filter_map(account).collect();
        let mut access = Access {
            uid: own_uid(),
            gid: group.as_ref().map_or(getegid(), |group| group.gid).as_raw(),
            mode,
            users: BTreeSet::new(),
            has_group: group.is_some(),
        };
        if let Holder::User(_) = holder {
            let user = accounts.first()?;
            (access.uid, access.gid) = (user.uid.as_raw(), user.gid.as_raw());
        } else {
            let is_in = |user: &User, group: &Group| {
                user.gid == group.gid || group.mem.contains(&user.name)
            };
            let outside =
                (accounts.iter()).filter(|user| !group.iter().any(|group| is_in(user, group)));
            access.users = outside.map(|user| user.uid.as_raw()).collect();
            access.users.remove(&access.uid);
        }
        Some(access)
    }

    fn lists(&self) -> [(&'static str, Option<Vec<u8>>); 2] {
        let list = (self.mode & SET_GID != 0).then(|| acl::encode(self.mode, &self.users));
        [(acl::ACCESS, list.clone()), (acl::DEFAULT, list)]
    }

    pub(super) fn holds(&self, dir: &Dir) -> bool {
        let has = |(which, list): &(&str, Option<Vec<u8>>)| match acl::read(dir, which) {
            Err(rustix::io::Errno::NOTSUP) => self.users.is_empty(),
            found => found.as_ref() == Ok(list),
        };
        let facts = &dir.facts;
        (facts.uid, facts.gid, facts.mode) == (self.uid, self.gid, self.mode)
            && self.lists().iter().all(has)
    }

    pub(super) fn set(&self, dir: &Dir) -> rustix::io::Result<()> {
        set_owner(dir, self.uid, Some(self.gid))?;
        for (which, list) in self.lists() {
            match acl::write(dir, which, list.as_deref()) {
                // A group that has all the members does without.
                Err(rustix::io::Errno::NOTSUP) if self.users.is_empty() => {}
                written => written?,
            }
        }
        dir.set_mode(self.mode)
    }
}

impl fmt::Display for Access {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let group = Group::from_gid(self.gid.into()).ok().flatten();
        let group = group.map_or(self.gid.to_string(), |group| group.name);
        write!(f, "{}:{group}, mode {:o}", user_name(self.uid), self.mode)?;
        let users: Vec<_> = self.users.iter().map(|&uid| user_name(uid)).collect();
        match users.is_empty() {
            true => Ok(()),
            false => write!(f, ", and an ACL for {}", users.join(", ")),
        }
    }
}
