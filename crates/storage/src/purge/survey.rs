//! Counting what would go, with nothing changed.

use std::collections::BTreeMap;
use std::ops::ControlFlow;

use serde::Serialize;
use site::Time;

use super::Purge;
use super::fate::{Fate, Judge, LONG_AGO, arrival};
use crate::area::OWN;
use crate::scan::{Amount, SKEW};
use crate::walk::{Entry, Visitor};
use crate::{Doing, Missed, Result};

/// Every name counts as a file here, since each is moved.
#[derive(Debug, Default, Serialize)]
pub struct Survey {
    pub all: Amount,
    /// Due, and their owners were warned in time.
    pub going: Amount,
    /// Due soon, or due and waiting for a warning's time to pass.
    pub coming: Amount,
    pub exempt: Amount,
    /// Due, but in the working folder of a job.
    pub in_use: Amount,
    /// Files with a time in the future, which stay until that has passed.
    pub future: u64,
    /// Those with anything going or coming.
    pub owners: Vec<Owner>,
    pub missed: Missed,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct Owner {
    pub user: String,
    pub uid: u32,
    pub going: Amount,
    pub coming: Amount,
    /// When the first of those coming may go.
    pub from: Option<Time>,
    pub needs_warning: bool,
}

#[derive(Debug, Serialize)]
pub struct Doomed {
    pub path: String,
    pub uid: u32,
    pub bytes: u64,
    pub last_used: Time,
    pub goes: Time,
}

/// Hands down when the folders above a file last arrived, and leaves our own folder out.
pub fn mark_of(entry: &Entry<Time>) -> Option<Time> {
    let is_ours = entry.is_at_top() && entry.name == OWN.as_bytes();
    (!is_ours).then(|| {
        entry
            .folder
            .mark
            .max(arrival(&entry.facts, entry.is_at_top()))
    })
}

struct Surveyor<'a> {
    purge: &'a Purge<'a>,
    judge: &'a Judge<'a>,
    each: &'a (dyn Fn(Doomed) + Sync),
    survey: Survey,
    owners: BTreeMap<u32, Owner>,
}

impl Owner {
    fn add(&mut self, more: &Owner) {
        self.going += more.going;
        self.coming += more.coming;
        self.from = self.from.into_iter().chain(more.from).min();
        self.needs_warning |= more.needs_warning;
    }
}

impl Visitor for Surveyor<'_> {
    type Mark = Time;

    fn folder(&mut self, entry: &Entry<Time>) -> Option<Time> {
        mark_of(entry)
    }

    fn file(&mut self, entry: &Entry<Time>) -> ControlFlow<()> {
        let (facts, survey, now) = (&entry.facts, &mut self.survey, self.judge.now);
        let (amount, last_used) = (Amount::of(facts), facts.last_used().max(entry.folder.mark));
        survey.all += amount;
        let mut one = Owner::default();
        match self.judge.fate(|| entry.path(), facts.uid, last_used) {
            Fate::Young => survey.future += u64::from(last_used > now + SKEW),
            Fate::Exempt => survey.exempt += amount,
            Fate::InUse => survey.in_use += amount,
            Fate::Going => one.going = amount,
            Fate::Coming {
                from,
                needs_warning,
            } => (one.coming, one.from, one.needs_warning) = (amount, Some(from), needs_warning),
        }
        if one.going.files + one.coming.files > 0 {
            self.owners.entry(facts.uid).or_default().add(&one);
            (self.each)(Doomed {
                path: self.purge.area.show(&entry.path()),
                uid: facts.uid,
                bytes: facts.size,
                last_used,
                goes: one.from.unwrap_or(now),
            });
        }
        ControlFlow::Continue(())
    }
}

pub fn take(purge: &Purge, judge: &Judge, each: &(dyn Fn(Doomed) + Sync)) -> Result<Survey> {
    let root = (purge.area.root.descend(b"")).doing(|| format!("read {}", purge.area.show(b"")))?;
    let mut surveyors = purge.walk.visitors(|| Surveyor {
        purge,
        judge,
        each,
        survey: Survey::default(),
        owners: BTreeMap::new(),
    });
    let mut sum = Survey {
        missed: purge.walk.run(root, LONG_AGO, &mut surveyors),
        ..Survey::default()
    };
    let mut all_owners = BTreeMap::<u32, Owner>::new();
    for Surveyor { survey, owners, .. } in surveyors {
        sum.all += survey.all;
        sum.exempt += survey.exempt;
        sum.in_use += survey.in_use;
        sum.future += survey.future;
        for (uid, owner) in owners {
            sum.going += owner.going;
            sum.coming += owner.coming;
            all_owners.entry(uid).or_default().add(&owner);
        }
    }
    let named = |(uid, owner)| Owner {
        user: crate::user_name(uid),
        uid,
        ..owner
    };
    sum.owners = all_owners.into_iter().map(named).collect();
    Ok(sum)
}
