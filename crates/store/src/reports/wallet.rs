//! Reading one wallet's past: its lines, its days and its sums.

use std::collections::BTreeMap;
use std::ops::{AddAssign, Sub};

use ledger::EntryKind;
use rusqlite::{Row, params};
use site::{PartitionName, ProjectName, Seconds, Su, Time, UserName};

use super::span::WEEK;
use super::{Day, Span};
use crate::column::{Columns, Unsigned};
use crate::{Result, Store};

/// What some entries did to a wallet.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Flow {
    /// To its grants and its debt together.
    pub to_grants: Su,
    pub to_spent: Su,
}

/// What entries are summed under. Only a run's have a user and a partition.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Heading {
    pub kind: EntryKind,
    pub user: Option<UserName>,
    pub partition: Option<PartitionName>,
}

/// Where an entry stands on a statement.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place {
    pub dated: Time,
    pub entry: u64,
}

/// What one entry did to one wallet.
#[derive(Clone, Debug)]
pub struct Movement {
    pub place: Place,
    pub posted: Time,
    pub kind: EntryKind,
    pub author: Option<UserName>,
    pub reason: String,
    /// The job and its user, for a charge or a refund.
    pub job: Option<String>,
    pub user: Option<UserName>,
    pub flow: Flow,
}

impl Flow {
    fn read(row: &Row, index: usize) -> rusqlite::Result<Flow> {
        Ok(Flow {
            to_grants: Su(row.get(index)?),
            to_spent: Su(row.get(index + 1)?),
        })
    }
}

impl AddAssign for Flow {
    fn add_assign(&mut self, other: Flow) {
        self.to_grants += other.to_grants;
        self.to_spent += other.to_spent;
    }
}

impl Sub for Flow {
    type Output = Flow;

    fn sub(self, other: Flow) -> Flow {
        Flow {
            to_grants: self.to_grants - other.to_grants,
            to_spent: self.to_spent - other.to_spent,
        }
    }
}

impl Place {
    /// Ahead of every entry that counts from `time`.
    pub fn before(time: Time) -> Place {
        Place {
            dated: time,
            entry: 0,
        }
    }
}

impl Store {
    pub fn place_of(&self, entry: u64) -> Result<Option<Place>> {
        let sql = "SELECT dated FROM entries WHERE id = ?1";
        let dated = self.all(sql, [Unsigned(entry)], |row| row.get(0))?.pop();
        Ok(dated.map(|dated| Place {
            dated: Time(dated),
            entry,
        }))
    }

    /// All that has ever moved in a wallet.
    pub fn standing(&self, project: &ProjectName) -> Result<Flow> {
        let sql = include_str!("../../sql/reports/standing.sql");
        self.one(sql, [project.as_str()], |row| Flow::read(row, 0))
    }

    /// All that moved up to and with the entry at `place`. It is worked back from the present,
    /// since that is where most questions are.
    pub fn standing_at(&self, project: &ProjectName, place: Place) -> Result<Flow> {
        let day = Day::of(place.dated);
        let mut later = self.one(
            include_str!("../../sql/reports/flow_after.sql"),
            params![
                day.0,
                project.as_str(),
                place.dated.0,
                Unsigned(place.entry)
            ],
            |row| Flow::read(row, 0),
        )?;
        for (_, flow) in self.wallet_days(project, Span::new(Some(Day(day.0 + 1).start()), None))? {
            later += flow;
        }
        Ok(self.standing(project)? - later)
    }

    /// Each whole day that `span` touches and on which anything moved, in order.
    pub fn wallet_days(&self, project: &ProjectName, span: Span) -> Result<Vec<(Day, Flow)>> {
        if span.length() == Seconds::ZERO {
            return Ok(Vec::new());
        }
        let (first, last) = (Day::of(span.since), Day::of(span.until - Seconds(1)));
        self.all(
            include_str!("../../sql/reports/wallet_days.sql"),
            params![project.as_str(), first.0, last.0],
            |row| Ok((Day(row.get(0)?), Flow::read(row, 1)?)),
        )
    }

    /// What moved in exactly `span`.
    pub fn wallet_sums(
        &self,
        project: &ProjectName,
        span: Span,
    ) -> Result<BTreeMap<Heading, Flow>> {
        let mut sums = BTreeMap::<Heading, Flow>::new();
        let mut add = |row: &Row| {
            let heading = Heading {
                kind: row.word(0)?,
                user: row.text_or_null(1)?,
                partition: row.text_or_null(2)?,
            };
            *sums.entry(heading).or_default() += Flow::read(row, 3)?;
            Ok(())
        };
        let (weeks, ends) = span.split(WEEK);
        self.each(
            include_str!("../../sql/reports/wallet_weeks.sql"),
            params![project.as_str(), weeks.start, weeks.end],
            &mut add,
        )?;
        for end in ends {
            for (day, _) in self.wallet_days(project, end)? {
                self.each(
                    include_str!("../../sql/reports/day_of_movements.sql"),
                    params![day.0, project.as_str(), end.since.0, end.until.0],
                    &mut add,
                )?;
            }
        }
        Ok(sums)
    }

    /// Up to `limit` of a wallet's entries that follow `after` and count before `until`.
    pub fn movements(
        &self,
        project: &ProjectName,
        after: Place,
        until: Time,
        limit: usize,
    ) -> Result<Vec<Movement>> {
        let mut movements = Vec::new();
        for (day, _) in self.wallet_days(
            project,
            Span {
                since: after.dated,
                until,
            },
        )? {
            let room = Unsigned((limit - movements.len()) as u64);
            movements.extend(self.all(
                include_str!("../../sql/reports/statement.sql"),
                params![
                    day.0,
                    project.as_str(),
                    after.dated.0,
                    Unsigned(after.entry),
                    until.0,
                    room
                ],
                Movement::read,
            )?);
            if movements.len() == limit {
                break;
            }
        }
        Ok(movements)
    }
}

impl Movement {
    fn read(row: &Row) -> rusqlite::Result<Movement> {
        Ok(Movement {
            place: Place {
                entry: row.unsigned(0)?,
                dated: Time(row.get(1)?),
            },
            posted: Time(row.get(2)?),
            kind: row.word(3)?,
            author: row.text_or_null(4)?,
            reason: row.get(5)?,
            job: row.get(6)?,
            user: row.text_or_null(7)?,
            flow: Flow::read(row, 8)?,
        })
    }
}
