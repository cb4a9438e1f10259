//! The embedded engine's jobs, with their scripts and environments.

use std::sync::Arc;

use ledger::Allocation;
use protocol::{Cause, Raw, Spec, State};
use rusqlite::{Row, params};
use sched::{Job, JobId, TaskSet};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use site::Time;

use crate::column::{Columns, Json, Unsigned, Word};
use crate::{Result, Store};

const SELECT: &str = include_str!("../sql/select_jobs.sql");

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SpecId(i64);

#[derive(Clone, Debug)]
pub struct StoredSpec {
    pub id: SpecId,
    pub spec: Arc<Spec>,
}

#[derive(Clone, Debug)]
pub struct JobRecord {
    pub job: Arc<Job>,
    pub spec: StoredSpec,
    /// `None` while it is pending or running.
    pub ending: Option<Ending>,
}

#[derive(Clone, Debug)]
pub struct Ending {
    pub at: Time,
    pub state: State,
    pub cause: Option<Cause>,
    /// What it had, or would have had if it ended while pending.
    pub allocation: Allocation,
}

#[derive(Serialize, Deserialize)]
struct EndingDetail {
    cause: Option<Cause>,
    allocation: Allocation,
}

/// Reads records, sharing one spec among neighbours that have the same.
fn reader() -> impl FnMut(&Row) -> rusqlite::Result<JobRecord> {
    let mut last: Option<StoredSpec> = None;
    move |row| {
        let id = SpecId(row.get(0)?);
        let spec = match last.take().filter(|last| last.id == id) {
            Some(same) => same,
            None => StoredSpec {
                id,
                spec: row.json(1)?,
            },
        };
        let ending = row.get::<_, Option<i64>>(3)?.map(|at| {
            let EndingDetail { cause, allocation } = row.json(5)?;
            row.word(4).map(|state| Ending {
                at: Time(at),
                state,
                cause,
                allocation,
            })
        });
        Ok(JobRecord {
            job: row.json(2)?,
            spec: last.insert(spec).clone(),
            ending: ending.transpose()?,
        })
    }
}

impl Store {
    pub fn add_spec(&self, spec: Spec, script: &Raw, environment: &Raw) -> Result<StoredSpec> {
        let values = params![
            self.put_blob(script)?,
            self.put_blob(environment)?,
            Json(&spec)
        ];
        self.write(
            "INSERT INTO specs (script, environment, spec) VALUES (?1, ?2, ?3)",
            values,
        )?;
        Ok(StoredSpec {
            id: SpecId(self.db.last_insert_rowid()),
            spec: Arc::new(spec),
        })
    }

    /// A spec of its own for a record that has been updated, with the script that it had.
    pub fn revise_spec(&self, old: SpecId, spec: Spec) -> Result<StoredSpec> {
        let sql = "INSERT INTO specs (script, environment, spec) SELECT script, environment, ?2 FROM specs WHERE id = ?1";
        self.write(sql, params![old.0, Json(&spec)])?;
        Ok(StoredSpec {
            id: SpecId(self.db.last_insert_rowid()),
            spec: Arc::new(spec),
        })
    }

    pub fn script_and_environment(&self, spec: SpecId) -> Result<(Raw, Raw)> {
        let sql = "SELECT s.content, e.content FROM specs JOIN blobs s ON s.id = script JOIN blobs e ON e.id = environment WHERE specs.id = ?1";
        self.one(sql, [spec.0], |row| {
            Ok((Raw(row.get(0)?), Raw(row.get(1)?)))
        })
    }

    fn put_blob(&self, content: &Raw) -> Result<i64> {
        let hash = Sha256::digest(&content.0);
        if let Some(id) = self
            .all(
                "SELECT id FROM blobs WHERE sha256 = ?1",
                [&hash[..]],
                |row| row.get(0),
            )?
            .pop()
        {
            return Ok(id);
        }
        self.write(
            "INSERT INTO blobs (sha256, content) VALUES (?1, ?2)",
            [&hash[..], &content.0],
        )?;
        Ok(self.db.last_insert_rowid())
    }

    pub fn put_job(&self, job: &Job, spec: SpecId, ending: Option<&Ending>) -> Result<()> {
        let array = job.array.as_ref();
        self.write(
            include_str!("../sql/put_job.sql"),
            params![
                Unsigned(job.id.0),
                array.map(|array| Unsigned(array.parent.0)),
                array.map(|array| array.tasks.to_string()),
                job.owner.user.as_str(),
                job.owner.project.as_str(),
                spec.0,
                Json(job),
                ending.map(|ending| ending.at.0),
                ending.map(|ending| Word(ending.state)),
                ending.map(|ending| Json(EndingDetail {
                    cause: ending.cause.clone(),
                    allocation: ending.allocation
                })),
            ],
        )
    }

    pub fn next_job_id(&self) -> Result<JobId> {
        self.one("SELECT ifnull(max(id), 0) + 1 FROM jobs", [], |row| {
            row.unsigned(0).map(JobId)
        })
    }

    /// The pending and running records, by id.
    pub fn live_jobs(&self) -> Result<Vec<JobRecord>> {
        self.all(
            &format!("{SELECT} WHERE ended IS NULL ORDER BY jobs.id"),
            [],
            reader(),
        )
    }

    /// The record with this id and, if it is an array's, all the array's records, by id.
    pub fn job_family(&self, id: JobId) -> Result<Vec<JobRecord>> {
        self.all(
            &format!("{SELECT} WHERE jobs.id = ?1 OR array = ?1 ORDER BY jobs.id"),
            [Unsigned(id.0)],
            reader(),
        )
    }

    pub fn job(&self, id: JobId) -> Result<Option<JobRecord>> {
        Ok(self
            .all(
                &format!("{SELECT} WHERE jobs.id = ?1"),
                [Unsigned(id.0)],
                reader(),
            )?
            .pop())
    }

    /// Up to `limit` records that ended from `since` on and come after `after`, by id.
    pub fn ended_jobs(
        &self,
        since: Time,
        users: &[String],
        after: JobId,
        limit: u32,
    ) -> Result<Vec<JobRecord>> {
        let users = (!users.is_empty()).then_some(Json(users));
        let sql = format!("{SELECT}{}", include_str!("../sql/ended_jobs.sql"));
        self.all(
            &sql,
            params![since.0, Unsigned(after.0), users, limit],
            reader(),
        )
    }

    /// How the ended parts of a job or an array ended, each with its tasks if it has any.
    pub fn endings(&self, root: JobId) -> Result<Vec<(Option<TaskSet>, State)>> {
        let sql =
            "SELECT tasks, state FROM jobs WHERE (id = ?1 OR array = ?1) AND state IS NOT NULL";
        self.all(sql, [Unsigned(root.0)], |row| {
            Ok((row.text_or_null(0)?, row.word(1)?))
        })
    }
}
