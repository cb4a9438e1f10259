//! Wallets and the journal.

use std::collections::BTreeMap;

use ledger::{Account, Entry, Grant, GrantId, Period, Posting, RunId, Wallet};
use rusqlite::{Row, params};
use site::{ProjectName, Su, Time, UserName};

use crate::column::{Columns, Unsigned, Word};
use crate::reports::Clerk;
use crate::{Result, Store};

/// An account takes two columns, starting at `index`: its kind, and a grant's id.
fn read_account(row: &Row, index: usize) -> rusqlite::Result<Account> {
    match row.get_ref(index)?.as_str()? {
        "grant" => Ok(Account::Grant(GrantId(row.unsigned(index + 1)?))),
        _ => row.word(index),
    }
}

impl Store {
    pub fn put_wallet(&self, project: &ProjectName, wallet: &Wallet) -> Result<()> {
        let values = params![
            project.as_str(),
            wallet.unlimited,
            wallet.site.0,
            wallet.debt.0,
            wallet.spent.0,
            wallet.expired.0
        ];
        self.write(
            "REPLACE INTO wallets VALUES (?1, ?2, ?3, ?4, ?5, ?6)",
            values,
        )?;
        wallet.grants.iter().try_for_each(|grant| {
            let [starts, ends] = [grant.period.starts, grant.period.ends].map(|time| time.map(|time| time.0));
            self.write(
                "INSERT INTO grants VALUES (?1, ?2, ?3, ?4, ?5, ?6) ON CONFLICT DO UPDATE SET remaining = ?6 WHERE remaining != ?6",
                params![Unsigned(grant.id.0), project.as_str(), grant.amount.0, starts, ends, grant.remaining.0],
            )
        })
    }

    /// Without holds, which are kept with their runs.
    pub fn wallets(&self) -> Result<BTreeMap<ProjectName, Wallet>> {
        let mut wallets = BTreeMap::new();
        self.each(
            "SELECT project, unlimited, site, debt, spent, expired FROM wallets",
            [],
            |row| {
                let [site, debt, spent, expired] =
                    [row.get(2)?, row.get(3)?, row.get(4)?, row.get(5)?].map(Su);
                wallets.insert(
                    row.text(0)?,
                    Wallet {
                        unlimited: row.get(1)?,
                        site,
                        debt,
                        spent,
                        expired,
                        ..Wallet::default()
                    },
                );
                Ok(())
            },
        )?;
        self.each(
            "SELECT id, project, amount, starts, ends, remaining FROM grants",
            [],
            |row| {
                let [starts, ends] =
                    [row.get(3)?, row.get(4)?].map(|time: Option<i64>| time.map(Time));
                wallets.entry(row.text(1)?).or_default().add_grant(Grant {
                    id: GrantId(row.unsigned(0)?),
                    amount: Su(row.get(2)?),
                    period: Period { starts, ends },
                    remaining: Su(row.get(5)?),
                    held: Su::ZERO,
                });
                Ok(())
            },
        )?;
        Ok(wallets)
    }

    /// The runs that they charge must have been put.
    pub fn add_entries(&self, entries: &[Entry]) -> Result<()> {
        if entries.is_empty() {
            return Ok(());
        }
        let last = "SELECT ifnull(max(id), 0) FROM entries";
        let last: i64 = self.one(last, [], |row| row.get(0))?;
        let mut clerk = Clerk::new(self)?;
        let (mut dated, mut postings) = (Vec::new(), Vec::new());
        for (number, entry) in (last + 1..).zip(entries) {
            let filing = clerk.filing(entry)?;
            clerk.file(number, entry, &filing);
            dated.push((number, entry, filing.dated));
            postings.extend((0_u32..).zip(&entry.postings).map(|line| (number, line)));
        }
        let sql = "INSERT OR FAIL INTO entries VALUES (?, ?, ?, ?, ?, ?, ?)";
        self.insert_all(sql, &dated, |(number, entry, dated), put| {
            put(params![
                number,
                entry.at.0,
                dated.0,
                Word(entry.kind),
                entry.author.as_ref().map(UserName::as_str),
                entry.reason,
                entry.run.map(|run| Unsigned(run.0))
            ])
        })?;
        let sql = "INSERT OR FAIL INTO postings VALUES (?, ?, ?, ?, ?, ?)";
        self.insert_all(sql, &postings, |(number, (line, posting)), put| {
            let (kind, grant): (&dyn rusqlite::ToSql, _) = match posting.account {
                Account::Grant(id) => (&"grant", Some(Unsigned(id.0))),
                other => (&Word(other), None),
            };
            let (project, amount) = (posting.project.as_str(), posting.amount.0);
            put(params![number, line, project, kind, grant, amount])
        })?;
        clerk.finish()
    }

    /// Visits every entry in order, with its number.
    pub fn each_entry(&self, mut visit: impl FnMut(u64, &Entry)) -> Result<()> {
        let mut current: Option<(u64, Entry)> = None;
        self.each(include_str!("../sql/journal.sql"), [], |row| {
            let number = row.unsigned(0)?;
            if let Some((done, entry)) = current.take_if(|(open, _)| *open != number) {
                visit(done, &entry);
            }
            let posting = Posting {
                project: row.text(6)?,
                account: read_account(row, 7)?,
                amount: Su(row.get(9)?),
            };
            if let Some((_, entry)) = &mut current {
                entry.postings.push(posting);
                return Ok(());
            }
            let run = row.unsigned_or_null(5)?.map(RunId);
            let entry = Entry {
                at: Time(row.get(1)?),
                kind: row.word(2)?,
                author: row.text_or_null(3)?,
                reason: row.get(4)?,
                run,
                postings: vec![posting],
            };
            current = Some((number, entry));
            Ok(())
        })?;
        current
            .into_iter()
            .for_each(|(number, entry)| visit(number, &entry));
        Ok(())
    }

    /// What each account gave for a run, in the order in which it was spent.
    pub fn paid_for(&self, run: RunId, project: &ProjectName) -> Result<Vec<(Account, Su)>> {
        self.all(
            include_str!("../sql/paid.sql"),
            params![Unsigned(run.0), project.as_str()],
            |row| Ok((read_account(row, 0)?, Su(row.get(2)?))),
        )
    }
}
