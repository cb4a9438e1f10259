//! The one rule by which a file stays or goes.

use std::path::Path;

use rustc_hash::FxHashMap;
use site::{PurgeRule, Time};

use super::Spared;
use super::memory::Memory;
use crate::dir::Facts;
use crate::path;

pub const LONG_AGO: Time = Time(i64::MIN);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fate {
    Young,
    Exempt,
    /// It would go, but a job works there.
    InUse,
    /// It may go from this time on.
    Coming {
        from: Time,
        needs_warning: bool,
    },
    Going,
}

/// By path within the area: when an exemption ends, and whether a job works there.
pub struct Shield(FxHashMap<Vec<u8>, (Time, bool)>);

impl Shield {
    pub fn new(root: &Path, rule: &PurgeRule, spared: &[Spared]) -> Shield {
        let always = (rule.spare.iter()).map(|path| Spared::Until(root.join(path), Time::NEVER));
        let mut places = FxHashMap::<_, (Time, bool)>::default();
        for spared in always.chain(spared.iter().cloned()) {
            let (path, until, is_in_use) = match spared {
                Spared::Job(path) => (path, LONG_AGO, true),
                Spared::Until(path, until) => (path, until, false),
            };
            // Both as it was named, and where its links lead.
            for path in [path::resolve(&path), path.components().collect()] {
                if let Ok(within) = path.strip_prefix(root) {
                    let place = places.entry(path::bytes(within).to_vec());
                    let place = place.or_insert((until, is_in_use));
                    *place = (place.0.max(until), place.1 || is_in_use);
                }
            }
        }
        Shield(places)
    }

    fn over(&self, path: &[u8]) -> (Time, bool) {
        let ends =
            (0..=path.len()).filter(|&at| at == 0 || path.get(at).is_none_or(|&b| b == b'/'));
        let found = ends.filter_map(|end| self.0.get(&path[..end]));
        found.fold((LONG_AGO, false), |a, b| (a.0.max(b.0), a.1 || b.1))
    }
}

/// When a folder was last renamed, as far as can be told. Moving a tree into the area changes no
/// time of its files, and only the ctime of its top.
pub fn arrival(folder: &Facts, is_at_top: bool) -> Time {
    // Our own folders get new ACLs whenever their members change.
    let is_ours = is_at_top && folder.uid == 0;
    match folder.changed > folder.modified && !is_ours {
        true => folder.changed,
        false => LONG_AGO,
    }
}

pub struct Judge<'a> {
    pub rule: &'a PurgeRule,
    pub now: Time,
    pub memory: &'a Memory,
    pub shield: Shield,
}

impl Judge<'_> {
    pub fn fate(&self, path: impl FnOnce() -> Vec<u8>, uid: u32, last_used: Time) -> Fate {
        let (soon, horizon) = (
            self.now + self.rule.warn,
            Memory::horizon(self.rule, self.now),
        );
        let stale = last_used + self.rule.after;
        if stale > horizon {
            return Fate::Young;
        }
        let (exempt_until, is_in_use) = self.shield.over(&path());
        let due = stale.max(exempt_until);
        let warned = self.memory.warning_ripens(uid, due);
        match due.max(warned.unwrap_or(soon)) {
            _ if due > horizon => Fate::Exempt,
            from if from > self.now => Fate::Coming {
                from,
                needs_warning: warned.is_none() && due <= soon,
            },
            _ if is_in_use => Fate::InUse,
            _ => Fate::Going,
        }
    }
}
