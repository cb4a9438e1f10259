//! The folders that an area should have, and bringing it to that.

mod access;
mod quota;
mod shares;

use std::collections::BTreeMap;
use std::path::Path;

use rustix::io::Errno;
use serde::{Deserialize, Serialize};
use site::{Area, AreaKind, Site};

pub use self::access::Access;
pub use self::quota::Call;
pub use self::shares::{Holder, Limit, Share, Tenant, shares};
use crate::area::{KEEPER, OWN, Opened};
use crate::dir::Dir;
use crate::{Doing, Result, own_uid};

const RECORDS: &str = "folders.json";

/// A folder that hpcsite made or was given. Stored.
#[derive(Clone, Copy, Serialize, Deserialize)]
struct Record {
    /// Its project id, on Lustre and XFS.
    id: u32,
    /// The quota that was last set. `None` until the folder is complete.
    limit: Option<Limit>,
}

type Records = BTreeMap<String, Record>;

#[derive(Clone, Copy, Default)]
pub struct Options {
    /// Take over folders that others made.
    pub adopt: bool,
    /// Set quotas that should be in force already.
    pub again: bool,
}

#[derive(Debug, Default, Serialize)]
pub struct Plan {
    pub areas: Vec<AreaPlan>,
    /// What is left undone, and why.
    pub notes: Vec<String>,
    /// Areas that cannot be read.
    pub faults: Vec<String>,
}

#[derive(Debug, Serialize)]
pub struct AreaPlan {
    pub area: String,
    pub changes: Vec<Change>,
}

/// What is to be done to one folder, in this order.
#[derive(Debug, Serialize)]
pub struct Change {
    pub path: String,
    pub make: bool,
    pub commands: Vec<Call>,
    pub access: Option<Access>,
    pub limit: Limit,
    #[serde(skip)]
    name: String,
    #[serde(skip)]
    id: u32,
}

struct Planner<'a> {
    site: &'a Site,
    options: Options,
    next_id: u32,
    notes: Vec<String>,
}

/// Plans the areas that `wanted` picks.
pub fn plan(
    site: &Site,
    tenants: &[Tenant],
    options: Options,
    wanted: impl Fn(&Area) -> bool,
) -> Plan {
    let mut plan = Plan::default();
    let mut found = Vec::new();
    for area in &site.storage.areas {
        match Opened::new(area).and_then(|it| Ok((it.recall::<Records>(RECORDS)?, it))) {
            Ok(opened) => found.push(opened),
            Err(fault) => plan.faults.extend(wanted(area).then(|| fault.to_string())),
        }
    }
    // Areas may share a file system, and so its ids.
    let ids = found.iter().flat_map(|(records, _)| records.values());
    let mut planner = Planner {
        site,
        options,
        next_id: ids
            .map(|it| it.id.saturating_add(1))
            .fold(site.storage.first_id, u32::max),
        notes: Vec::new(),
    };
    for (records, area) in found.iter().filter(|(_, it)| wanted(it.area)) {
        let shares = shares(&site.storage, area.area, tenants);
        let change = |share: &Share| planner.change(area, share, records.get(&share.name).copied());
        plan.areas.push(AreaPlan {
            area: area.area.name.clone(),
            changes: shares.iter().filter_map(change).collect(),
        });
    }
    plan.notes = planner.notes;
    plan.notes.sort();
    plan.notes.dedup();
    plan
}

fn is_unused(dir: &Dir) -> bool {
    let is_ours = |name: Result<Vec<u8>, Errno>| name.is_ok_and(|name| name == OWN.as_bytes());
    dir.facts.uid == own_uid() && dir.entries().is_ok_and(|mut names| names.all(is_ours))
}

impl Planner<'_> {
    fn change(&mut self, area: &Opened, share: &Share, record: Option<Record>) -> Option<Change> {
        let path = area.show(share.name.as_bytes());
        let dir = match area.root.descend(share.name.as_bytes()) {
            Ok(dir) if record.is_some() || self.options.adopt || is_unused(&dir) => Ok(Some(dir)),
            Ok(_) => Err("hpcsite did not make it; --adopt takes it over".to_owned()),
            Err(Errno::NOENT) => Ok(None),
            Err(Errno::NOTDIR | Errno::XDEV) => Err("it is a link, a file or a mount".to_owned()),
            Err(errno) => Err(std::io::Error::from(errno).to_string()),
        };
        if !share.is_open && (record.is_none() || matches!(dir, Ok(None))) {
            return None;
        }
        let dir = dir.map_err(|why| self.notes.push(format!("{path} is left as it is: {why}")));
        let dir = dir.ok()?;
        let access = Access::of(self.site, &share.holder, &mut self.notes)?;
        let id = record.map_or(self.next_id, |record| record.id);
        self.next_id = self.next_id.max(id.saturating_add(1));
        let set = record
            .and_then(|record| record.limit)
            .filter(|_| dir.is_some());
        let commands = quota::Quota {
            area,
            share,
            access: &access,
            id,
            is_made: dir.is_some(),
            set,
        }
        .calls(self.options.again);
        let limit = if commands.is_ok() {
            share.limit
        } else {
            set.unwrap_or_default()
        };
        let commands = commands.unwrap_or_else(|why| {
            self.notes
                .push(format!("the quota of {path} is only measured: {why}"));
            Vec::new()
        });
        // What people do with their own home's permissions is their affair.
        let is_settled =
            |dir: &Dir| set.is_some() && area.area.kind == AreaKind::Home || access.holds(dir);
        let access = Some(access.clone()).filter(|_| !dir.as_ref().is_some_and(is_settled));
        (access.is_some() || !commands.is_empty() || set != Some(limit)).then(|| Change {
            make: dir.is_none(),
            name: share.name.clone(),
            path,
            commands,
            access,
            limit,
            id,
        })
    }
}

impl std::fmt::Display for Change {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let parts = [
            self.make.then(|| "new".to_owned()),
            self.access.as_ref().map(Access::to_string),
            self.limit
                .bytes
                .map(|bytes| format!("a quota of {}", site::Bytes(bytes))),
            self.limit
                .files
                .map(|files| format!("at most {files} files")),
            (self.limit == Limit::default()).then(|| "no quota".to_owned()),
        ];
        f.write_str(&parts.into_iter().flatten().collect::<Vec<_>>().join("; "))
    }
}

impl Change {
    /// A new folder is handed over last, so nobody writes in it before its quota holds. One that is
    /// in use gets its ACL first, so a quota that fails lets nobody stay who has left.
    fn apply(&self, area: &Opened, is_in_use: bool) -> Result {
        let name = self.name.as_bytes();
        let hand_over = || {
            let set = |access: &Access| access.set(&area.root.descend(name)?);
            let set = self.access.iter().try_for_each(set);
            set.doing(|| format!("set the owner and the ACL of {}", self.path))
        };
        let set_quota = || self.commands.iter().try_for_each(Call::run);
        if self.make && !self.commands.iter().any(|call| call.makes_folder) {
            (area.root.child_made(name, 0o700)).doing(|| format!("make {}", self.path))?;
        }
        match is_in_use {
            true => hand_over().and_then(|()| set_quota()),
            false => set_quota().and_then(|()| hand_over()),
        }
    }
}

/// Plans and applies under each area's lock, and adds what failed to the plan's `faults`. A folder
/// that fails does not hold up the others, and is tried again next time. The centre in the home
/// `keeper` looks after these areas from now on.
pub fn apply(
    site: &Site,
    tenants: &[Tenant],
    options: Options,
    keeper: &Path,
    wanted: impl Fn(&Area) -> bool,
) -> Plan {
    let (mut locked, mut faults) = (Vec::new(), Vec::new());
    for area in site.storage.areas.iter().filter(|area| wanted(area)) {
        match Opened::new(area).and_then(|area| Ok((area.lock("layout", true)?, area))) {
            Ok(it) => locked.push(it),
            Err(fault) => faults.push(fault),
        }
    }
    let is_locked = |area: &Area| locked.iter().any(|(_, it)| it.area.name == area.name);
    let mut plan = plan(site, tenants, options, is_locked);
    for planned in &plan.areas {
        for ((own, _), area) in locked.iter().filter(|(_, it)| it.area.name == planned.area) {
            let outcome = apply_to(area, own, &planned.changes, &mut faults);
            faults.extend(outcome.err());
            if crate::keeper(area.area).as_deref() != Some(keeper) {
                faults.extend(area.keep(own, KEEPER, &keeper).err());
            }
        }
    }
    plan.faults.extend(faults.iter().map(ToString::to_string));
    plan
}

fn apply_to(
    area: &Opened,
    own: &Dir,
    changes: &[Change],
    faults: &mut Vec<crate::Error>,
) -> Result {
    if changes.is_empty() {
        return Ok(());
    }
    let mut records: Records = area.recall(RECORDS)?;
    for change in changes {
        let (id, limit) = (change.id, None);
        let record = records
            .entry(change.name.clone())
            .or_insert(Record { id, limit });
        record.limit.take_if(|_| change.make);
    }
    // So that a folder which is half made is known as ours.
    area.keep(own, RECORDS, &records)?;
    for change in changes {
        let (id, limit) = (change.id, Some(change.limit));
        match change.apply(area, records[&change.name].limit.is_some()) {
            Ok(()) => drop(records.insert(change.name.clone(), Record { id, limit })),
            Err(fault) => faults.push(fault),
        }
    }
    area.keep(own, RECORDS, &records)
}
