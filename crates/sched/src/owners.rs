//! Owners by number, so that a name is looked up once for each job and never in a pass.

use std::hash::Hash;

use rustc_hash::FxHashMap;
use site::{ProjectName, UserName};

use crate::Owner;

/// A position in a [`Table`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Row(u32);

/// The rows of a user, of a project, and of that user in that project.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct OwnerId {
    pub member: Row,
    pub user: Row,
    pub project: Row,
}

#[derive(Default)]
pub(crate) struct Owners {
    members: FxHashMap<Owner, OwnerId>,
    users: FxHashMap<UserName, Row>,
    projects: FxHashMap<ProjectName, Row>,
}

/// Something for each user, project or member. A row that was never written has the default.
#[derive(Default)]
pub(crate) struct Table<T>(Vec<T>);

impl Row {
    /// The row of a name that has not been seen. It is only read.
    pub const NOBODY: Row = Row(u32::MAX);
}

fn row_of<K: Clone + Eq + Hash>(rows: &mut FxHashMap<K, Row>, name: &K) -> Row {
    let next = Row(rows.len() as u32);
    *rows.entry(name.clone()).or_insert(next)
}

impl Owners {
    pub fn enrol(&mut self, owner: &Owner) -> OwnerId {
        if let Some(&id) = self.members.get(owner) {
            return id;
        }
        let id = OwnerId {
            member: Row(self.members.len() as u32),
            user: row_of(&mut self.users, &owner.user),
            project: self.enrol_project(&owner.project),
        };
        self.members.insert(owner.clone(), id);
        id
    }

    pub fn enrol_project(&mut self, project: &ProjectName) -> Row {
        row_of(&mut self.projects, project)
    }

    pub fn find(&self, owner: &Owner) -> OwnerId {
        self.members.get(owner).copied().unwrap_or_else(|| OwnerId {
            member: Row::NOBODY,
            user: *self.users.get(&owner.user).unwrap_or(&Row::NOBODY),
            project: self.find_project(&owner.project),
        })
    }

    pub fn find_project(&self, project: &ProjectName) -> Row {
        *self.projects.get(project).unwrap_or(&Row::NOBODY)
    }
}

impl<T: Copy + Default> Table<T> {
    pub fn get(&self, row: Row) -> T {
        self.0.get(row.0 as usize).copied().unwrap_or_default()
    }

    pub fn get_mut(&mut self, row: Row) -> &mut T {
        let index = row.0 as usize;
        if self.0.len() <= index {
            self.0.resize(index + 1, T::default());
        }
        &mut self.0[index]
    }
}
