//! What holds a project's jobs back besides its wallet: its end, and the caps on its members.

use std::collections::BTreeSet;

use protocol::{Refusal, RefusalKind, Stage};
use rustc_hash::FxHashMap;
use sched::Owner;
use site::{ProjectName, Su, Time};

use super::Centre;

/// Derived from the projects and the runs, in the form that a scheduling pass can ask quickly.
#[derive(Default)]
pub struct Bounds {
    /// From when each project that ends or is closed starts nothing.
    ends: FxHashMap<ProjectName, Time>,
    /// The projects that will close by themselves.
    temporary: BTreeSet<ProjectName>,
    /// Each capped member's cap, less what they have spent and what their runs hold.
    rooms: FxHashMap<Owner, Su>,
}

impl Bounds {
    pub fn has_ended(&self, project: &ProjectName, now: Time) -> bool {
        self.ends.get(project).is_some_and(|&end| end <= now)
    }

    pub fn temporary_and_over(&self, now: Time) -> Vec<ProjectName> {
        self.temporary
            .iter()
            .filter(|name| self.has_ended(name, now))
            .cloned()
            .collect()
    }

    pub fn room(&self, owner: &Owner) -> Option<Su> {
        self.rooms.get(owner).copied()
    }

    /// Notes that a member has spent or set aside `amount` more.
    pub fn take(&mut self, owner: &Owner, amount: Su) {
        if let Some(room) = self.rooms.get_mut(owner) {
            *room -= amount;
        }
    }
}

impl Centre {
    /// Works out one project's bounds afresh.
    pub(super) fn bound(&mut self, name: &ProjectName) -> store::Result<()> {
        let rooms = self.rooms_in(name)?;
        self.bounds.rooms.retain(|owner, _| owner.project != *name);
        self.bounds.rooms.extend(rooms);
        let profile = self.projects.get(name).map(|project| &project.profile);
        match profile.and_then(|profile| {
            profile
                .closed
                .as_ref()
                .map(|_| Time(i64::MIN))
                .or(profile.ends)
        }) {
            Some(end) => self.bounds.ends.insert(name.clone(), end),
            None => self.bounds.ends.remove(name),
        };
        match profile.is_some_and(|profile| profile.temporary && profile.closed.is_none()) {
            true => self.bounds.temporary.insert(name.clone()),
            false => self.bounds.temporary.remove(name),
        };
        Ok(())
    }

    /// What each capped member of a project may still hold, by the store.
    pub(super) fn rooms_in(&self, name: &ProjectName) -> store::Result<FxHashMap<Owner, Su>> {
        let mut rooms = FxHashMap::default();
        for member in self
            .projects
            .get(name)
            .iter()
            .flat_map(|project| &project.members)
        {
            if let Some(cap) = member.cap_su {
                let owner = Owner {
                    user: member.user.clone(),
                    project: name.clone(),
                };
                let room = cap - self.store.spent_by(&owner)?;
                rooms.insert(owner, room);
            }
        }
        if !rooms.is_empty() {
            for run in self.store.open_runs()? {
                rooms
                    .entry(run.owner)
                    .and_modify(|room| *room -= run.detail.hold.amount);
            }
        }
        Ok(rooms)
    }

    /// Refuses new work for a project that has ended or is closed.
    pub(super) fn check_active(&self, name: &ProjectName, now: Time) -> Result<(), Refusal> {
        let Some(profile) = self.projects.get(name).map(|project| &project.profile) else {
            return Ok(());
        };
        let last_day = || profile.ends.unwrap_or(now).last_day(&self.site().timezone);
        let (cause, remedy) = match profile.stage(now) {
            Stage::Active => return Ok(()),
            Stage::Expired => (
                format!("project {name} ended on {}", last_day()),
                format!(
                    "its lead can ask for more time, in the portal or with `hpcsite proposal renew {name}`"
                ),
            ),
            Stage::Closed => (
                format!("project {name} is closed"),
                "use another project, or propose a new one".to_owned(),
            ),
        };
        Err(Refusal::new(RefusalKind::Project, cause, remedy))
    }

    /// A member's cap and what they have not spent of it, counting what their runs hold.
    pub(super) fn share_of(&self, owner: &Owner) -> store::Result<Option<(Su, Su)>> {
        let member = self
            .projects
            .get(&owner.project)
            .and_then(|project| project.member(&owner.user));
        let cap = member.and_then(|member| member.cap_su);
        cap.map(|cap| Ok((cap, cap - self.store.spent_by(owner)?)))
            .transpose()
    }
}
