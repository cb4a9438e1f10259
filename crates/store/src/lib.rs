//! The centre's durable state, in one SQLite file. It knows no policy.
//!
//! The daemon's one [`Store`] writes inside a transaction that [`Store::commit`] ends, and sees
//! its own writes meanwhile. Readers open their own, and never block it.

mod changes;
mod column;
mod copying;
mod duty;
mod following;
mod jobs;
mod keys;
mod listing;
mod machine;
mod money;
mod nodes;
mod open;
mod outreach;
mod projects;
mod proposals;
pub mod reports;
mod rows;
mod runs;
mod software;
mod storage;
mod tap;
mod tickets;

use std::path::PathBuf;

use rusqlite::{Connection, ErrorCode, Params, Row};

pub use duty::Roster;
pub use following::{Cursor, KnownAccount, KnownAccounts, Sweep};
pub use jobs::{Ending, JobRecord, SpecId, StoredSpec};
pub use keys::{Key, NewKey};
pub use open::FORMAT;
pub use projects::Project;
pub use runs::{RunDetail, RunRecord};
pub use tap::Pages;
pub use tickets::{Outgoing, Queued};

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(
        "{path} is on {kind}, where SQLite's locks cannot be trusted; set HPCSITE_HOME to a folder on a local disk"
    )]
    SharedFileSystem { path: PathBuf, kind: &'static str },
    #[error(
        "{path} has format {found}, and this hpcsite reads formats up to {FORMAT}; run the newer hpcsite that wrote it"
    )]
    Newer { path: PathBuf, found: usize },
    #[error("{0} is not a store of hpcsite; move it away, or set HPCSITE_HOME to another folder")]
    Foreign(PathBuf),
    #[error("cannot open {path}: {cause}")]
    Open {
        path: PathBuf,
        cause: std::io::Error,
    },
    #[error("{0}")]
    Damaged(String),
    #[error("the store failed: {0}")]
    Sqlite(#[from] rusqlite::Error),
}

impl Error {
    pub fn is_damage(&self) -> bool {
        let codes = [ErrorCode::DatabaseCorrupt, ErrorCode::NotADatabase].map(Some);
        match self {
            Error::Damaged(_) | Error::Foreign(_) => true,
            Error::Sqlite(error) => codes.contains(&error.sqlite_error_code()),
            _ => false,
        }
    }

    pub fn is_disk_full(&self) -> bool {
        matches!(self, Error::Sqlite(error) if error.sqlite_error_code() == Some(ErrorCode::DiskFull))
    }
}

pub struct Store {
    db: Connection,
    sums: reports::Sums,
    has_wide_cache: std::cell::Cell<bool>,
    commits: std::cell::Cell<u64>,
    tap: std::cell::RefCell<Option<tap::Tap>>,
}

impl Store {
    /// Makes everything written since the last commit durable.
    pub fn commit(&self) -> Result<()> {
        self.write_sums()?;
        if !self.db.is_autocommit() {
            self.db.prepare_cached("COMMIT")?.execute([])?;
            self.commits.update(|commits| commits + 1);
            self.tap_commit();
        }
        self.narrow_cache()
    }

    /// How many have had anything to commit, since it was opened.
    pub fn commits(&self) -> u64 {
        self.commits.get()
    }

    /// Forgets everything written since the last commit.
    pub fn roll_back(&self) -> Result<()> {
        self.sums.forget();
        if !self.db.is_autocommit() {
            self.db.execute_batch("ROLLBACK")?;
        }
        Ok(())
    }

    fn write(&self, sql: &str, params: impl Params) -> Result<()> {
        self.writer(sql)?.execute(params)?;
        Ok(())
    }

    /// A statement to execute many times, in the open transaction.
    fn writer(&self, sql: &str) -> Result<rusqlite::CachedStatement<'_>> {
        if self.db.is_autocommit() {
            self.db.prepare_cached("BEGIN IMMEDIATE")?.execute([])?;
        }
        Ok(self.db.prepare_cached(sql)?)
    }

    fn each(
        &self,
        sql: &str,
        params: impl Params,
        mut visit: impl FnMut(&Row) -> rusqlite::Result<()>,
    ) -> Result<()> {
        let mut statement = self.db.prepare_cached(sql)?;
        let mut rows = statement.query(params)?;
        while let Some(row) = rows.next()? {
            visit(row)?;
        }
        Ok(())
    }

    fn all<T>(
        &self,
        sql: &str,
        params: impl Params,
        read: impl FnMut(&Row) -> rusqlite::Result<T>,
    ) -> Result<Vec<T>> {
        Ok(self
            .db
            .prepare_cached(sql)?
            .query_map(params, read)?
            .collect::<rusqlite::Result<_>>()?)
    }

    fn one<T>(
        &self,
        sql: &str,
        params: impl Params,
        read: impl FnOnce(&Row) -> rusqlite::Result<T>,
    ) -> Result<T> {
        Ok(self.db.prepare_cached(sql)?.query_row(params, read)?)
    }
}

/// A condition that an index can serve, which `?1 IS NULL OR column = ?1` is not.
fn equal_if_given(column: &str, parameter: &str, given: bool) -> String {
    match given {
        true => format!("{column} = {parameter}"),
        false => format!("{parameter} IS NULL"),
    }
}
