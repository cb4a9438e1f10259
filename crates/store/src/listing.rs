//! The newest runs of a user or a project, and what one member has spent.

use protocol::{JobRow, Page, Paging};
use rusqlite::params;
use site::{ProjectName, Seconds, Su, Time, UserName};

use crate::column::{Columns, Unsigned};
use crate::{Result, Store, equal_if_given};

impl Store {
    /// The runs that have ended, newest first.
    pub fn list_runs(
        &self,
        user: Option<&UserName>,
        project: Option<&ProjectName>,
        paging: Paging,
    ) -> Result<Page<JobRow>> {
        // No index has all runs by start, so those come in the order in which they were recorded.
        let (before, order) = match user.is_some() || project.is_some() {
            true => (
                "(started, runs.id) < (SELECT started, id FROM runs WHERE id = ?1)",
                "started DESC, runs.id DESC",
            ),
            false => ("runs.id < ?1", "runs.id DESC"),
        };
        let sql = format!(
            "{} AND {} AND {} AND {} ORDER BY {order} LIMIT ?4",
            include_str!("../sql/list_runs.sql"),
            if paging.after.is_some() {
                before
            } else {
                "?1 IS NULL"
            },
            equal_if_given("runs.user", "?2", user.is_some()),
            equal_if_given("runs.project", "?3", project.is_some()),
        );
        let values = params![
            paging.after.map(Unsigned),
            user.map(UserName::as_str),
            project.map(ProjectName::as_str),
            Unsigned(paging.size() as u64 + 1),
        ];
        let rows = self.all(&sql, values, |row| {
            let run = JobRow {
                job: row.get(1)?,
                tasks: 1,
                name: row.get(2)?,
                user: row.text(3)?,
                project: row.get(4)?,
                partition: row.get(5)?,
                state: row.word(6)?,
                reason: None,
                nodes: row.get(7)?,
                cores: row.get(8)?,
                submitted: Time(row.get(9)?),
                started: Some(Time(row.get(10)?)),
                ended: Some(Time(row.get(11)?)),
                time_limit_s: Some(Seconds(row.unsigned(12)?)),
                su: Some(Su(row.get(13)?)),
            };
            Ok((row.unsigned(0)?, run))
        })?;
        Ok(paging.by_key(rows))
    }
}
