//! Filing an entry under its date, its wallets, and its run's user and partition.

use std::collections::{BTreeMap, BTreeSet};

use ledger::{Account, Entry, EntryKind};
use rusqlite::params;
use site::{PartitionName, ProjectName, Su, Time, UserName};

use super::{Day, Flow, Heading};
use crate::column::{Columns, Unsigned, Word};
use crate::{Result, Store};

/// The date of what a wallet had before any history that is known: the budget with which it was
/// adopted from Slurm, and the correction that squared it with Slurm's counter.
pub const BROUGHT_FORWARD: Time = Time(0);

pub(crate) struct Filing {
    pub dated: Time,
    heading: Heading,
}

/// In the order of their tables' keys.
#[derive(Default)]
pub(super) struct Sums {
    days: BTreeMap<(i64, ProjectName, Day), Flow>,
    weeks: BTreeMap<(i64, ProjectName, Heading), Flow>,
}

impl Store {
    /// A charge counts when its run ended, however much later it is heard of.
    pub(crate) fn filing(&self, entry: &Entry) -> Result<Filing> {
        let run = match entry.run {
            Some(run) => self.all(
                "SELECT ended, user, partition FROM runs WHERE id = ?1",
                [Unsigned(run.0)],
                |row| Ok((row.get::<_, Option<i64>>(0)?, row.text(1)?, row.text(2)?)),
            )?,
            None => Vec::new(),
        };
        let (ended, user, partition) = match run.into_iter().next() {
            Some((ended, user, partition)) => (ended.map(Time), Some(user), Some(partition)),
            None => (None, None, None),
        };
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
        grant.map_or(Ok(false), |grant| self.one(sql, grant, |row| row.get(0)))
    }

    pub(crate) fn file(&self, number: i64, entry: &Entry, filing: &Filing) -> Result<()> {
        let mut flows = BTreeMap::<&ProjectName, Flow>::new();
        for posting in &entry.postings {
            let flow = flows.entry(&posting.project).or_default();
            match posting.account {
                Account::Grant(_) | Account::Debt => flow.to_grants += posting.amount,
                Account::Spent => flow.to_spent += posting.amount,
                Account::Site | Account::Expired => {}
            }
        }
        let (Filing { dated, heading }, day) = (filing, Day::of(filing.dated));
        let sums = &mut *self.sums.money.borrow_mut();
        for (project, flow) in flows {
            self.write(
                "INSERT INTO movements VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9)",
                params![
                    day.0,
                    project.as_str(),
                    dated.0,
                    number,
                    Word(heading.kind),
                    heading.user.as_ref().map(UserName::as_str),
                    heading.partition.as_ref().map(PartitionName::as_str),
                    flow.to_grants.0,
                    flow.to_spent.0,
                ],
            )?;
            let week = day.week();
            *sums.days.entry((week, project.clone(), day)).or_default() += flow;
            *sums
                .weeks
                .entry((week, project.clone(), heading.clone()))
                .or_default() += flow;
        }
        Ok(())
    }
}

impl Sums {
    pub(super) fn write(self, store: &Store) -> Result<()> {
        let weeks: BTreeSet<i64> = self.days.keys().map(|&(week, ..)| week).collect();
        for week in weeks {
            store.write("INSERT OR IGNORE INTO weeks VALUES (?1)", [week])?;
        }
        for ((week, project, day), flow) in self.days {
            let Flow {
                to_grants: Su(to_grants),
                to_spent: Su(to_spent),
            } = flow;
            store.write(
                include_str!("../../sql/reports/add_wallet_day.sql"),
                params![week, project.as_str(), day.0, to_grants, to_spent],
            )?;
        }
        for ((week, project, heading), flow) in self.weeks {
            store.write(
                include_str!("../../sql/reports/add_wallet_week.sql"),
                params![
                    week,
                    project.as_str(),
                    Word(heading.kind),
                    heading.user.as_ref().map(UserName::as_str),
                    heading.partition.as_ref().map(PartitionName::as_str),
                    flow.to_grants.0,
                    flow.to_spent.0,
                ],
            )?;
        }
        Ok(())
    }
}
