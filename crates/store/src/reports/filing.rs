//! Filing an entry under its date, its wallets, and its run's user and partition.

use std::collections::{BTreeMap, BTreeSet};

use ledger::{Account, Entry, EntryKind};
use rusqlite::{CachedStatement, OptionalExtension, Row, params};
use rustc_hash::FxHashMap;
use site::{PartitionName, ProjectName, Time, UserName};

use super::{Day, Flow, Heading, in_order};
use crate::column::{Columns, Unsigned, Word};
use crate::{Result, Store};

/// The date of what a wallet had before any history that is known: the budget with which it was
/// adopted from Slurm, and the correction that squared it with Slurm's counter.
pub const BROUGHT_FORWARD: Time = Time(0);

#[derive(Clone)]
pub(crate) struct Filing {
    pub dated: Time,
    heading: Heading,
}

#[derive(Default)]
pub(super) struct Sums {
    days: FxHashMap<(Day, ProjectName), Flow>,
    weeks: FxHashMap<(i64, ProjectName, Heading), Flow>,
}

/// Files one batch of entries.
pub(crate) struct Clerk<'a> {
    store: &'a Store,
    find_run: CachedStatement<'a>,
    /// Each with the number of its entry.
    movements: Vec<(&'a ProjectName, i64, Filing, Flow)>,
}

impl<'a> Clerk<'a> {
    pub fn new(store: &'a Store) -> Result<Clerk<'a>> {
        Ok(Clerk {
            store,
            find_run: store.writer("SELECT ended, user, partition FROM runs WHERE id = ?1")?,
            movements: Vec::new(),
        })
    }

    /// A charge counts when its run ended, however much later it is heard of.
    pub fn filing(&mut self, entry: &Entry) -> Result<Filing> {
        let read = |row: &Row| {
            let ended = row.get::<_, Option<i64>>(0)?.map(Time);
            Ok((ended, Some(row.text(1)?), Some(row.text(2)?)))
        };
        let run = self
            .find_run
            .query_row([entry.run.map(|run| Unsigned(run.0))], read);
        let (ended, user, partition) = run.optional()?.unwrap_or_default();
        let is_automatic = entry.author.is_none() && entry.run.is_none();
        let dated = match entry.kind {
            EntryKind::Charge => ended.map_or(entry.at, |ended| ended.min(entry.at)),
            EntryKind::Correction if is_automatic => BROUGHT_FORWARD,
            EntryKind::Grant if is_automatic && self.is_first_grant(entry)? => BROUGHT_FORWARD,
            _ => entry.at,
        };
        let heading = Heading {
            kind: entry.kind,
            user,
            partition,
        };
        Ok(Filing { dated, heading })
    }

    fn is_first_grant(&self, entry: &Entry) -> Result<bool> {
        let grant = entry
            .postings
            .iter()
            .find_map(|posting| match posting.account {
                Account::Grant(id) => Some((posting.project.as_str(), Unsigned(id.0))),
                _ => None,
            });
        let sql = "SELECT count(*) = 0 FROM grants WHERE project = ?1 AND id < ?2";
        grant.map_or(Ok(false), |grant| {
            self.store.one(sql, grant, |row| row.get(0))
        })
    }

    pub fn file(&mut self, number: i64, entry: &'a Entry, filing: &Filing) {
        let mut flows = BTreeMap::<&ProjectName, Flow>::new();
        for posting in &entry.postings {
            let flow = flows.entry(&posting.project).or_default();
            match posting.account {
                Account::Grant(_) | Account::Debt => flow.to_grants += posting.amount,
                Account::Spent => flow.to_spent += posting.amount,
                Account::Site | Account::Expired => {}
            }
        }
        let filed = flows
            .into_iter()
            .map(|(project, flow)| (project, number, filing.clone(), flow));
        self.movements.extend(filed);
    }

    /// Writes what was filed.
    pub fn finish(self) -> Result<()> {
        let movements = in_order(self.movements, |(project, _, filing, _)| {
            (Day::of(filing.dated), *project, filing.dated)
        });
        let sql = "INSERT OR FAIL INTO movements VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)";
        (self.store).insert_all(sql, &movements, |(project, number, filing, flow), put| {
            let Filing { dated, heading } = filing;
            put(params![
                Day::of(*dated).0,
                project.as_str(),
                dated.0,
                number,
                Word(heading.kind),
                heading.user.as_ref().map(UserName::as_str),
                heading.partition.as_ref().map(PartitionName::as_str),
                flow.to_grants.0,
                flow.to_spent.0,
            ])
        })?;
        let sums = &mut *self.store.sums.money.borrow_mut();
        for (project, _, Filing { dated, heading }, flow) in movements {
            let day = Day::of(dated);
            *sums.days.entry((day, project.clone())).or_default() += flow;
            *sums
                .weeks
                .entry((day.week(), project.clone(), heading))
                .or_default() += flow;
        }
        Ok(())
    }
}

impl Sums {
    pub(super) fn write(self, store: &Store) -> Result<()> {
        if self.days.is_empty() {
            return Ok(());
        }
        let weeks: BTreeSet<i64> = self.days.keys().map(|(day, _)| day.week()).collect();
        for week in weeks {
            store.write("INSERT OR IGNORE INTO weeks VALUES (?1)", [week])?;
        }
        let mut add = store.writer(include_str!("../../sql/reports/add_wallet_day.sql"))?;
        for (
            (day, project),
            Flow {
                to_grants,
                to_spent,
            },
        ) in in_order(self.days, |((day, project), _)| {
            (day.week(), project.clone(), *day)
        }) {
            add.execute(params![
                day.week(),
                project.as_str(),
                day.0,
                to_grants.0,
                to_spent.0
            ])?;
        }
        let sql = include_str!("../../sql/reports/add_wallet_week.sql");
        let weeks = in_order(self.weeks, |((week, project, _), _)| {
            (*week, project.clone())
        });
        store.insert_all(sql, &weeks, |((week, project, heading), flow), put| {
            put(params![
                week,
                project.as_str(),
                Word(heading.kind),
                heading.user.as_ref().map_or("", UserName::as_str),
                heading.partition.as_ref().map_or("", PartitionName::as_str),
                flow.to_grants.0,
                flow.to_spent.0,
            ])
        })
    }
}
