//! The log of who changed what.

use protocol::{ChangeLine, Page, Paging};
use rusqlite::params;
use site::{ProjectName, Time, UserName};

use crate::column::{Columns, Unsigned};
use crate::{Result, Store};

impl Store {
    pub fn add_change(&self, line: &ChangeLine) -> Result<()> {
        self.write(
            "INSERT INTO changes (at, user, project, what) VALUES (?1, ?2, ?3, ?4)",
            params![
                line.at.0,
                line.user.as_str(),
                line.project.as_ref().map(ProjectName::as_str),
                line.what
            ],
        )
    }

    /// Newest first.
    pub fn changes(
        &self,
        project: Option<&ProjectName>,
        user: Option<&UserName>,
        paging: Paging,
    ) -> Result<Page<ChangeLine>> {
        let sql = format!(
            "SELECT id, at, user, project, what FROM changes WHERE id < ?1 AND {} AND {} ORDER BY id DESC LIMIT ?4",
            crate::equal_if_given("project", "?2", project.is_some()),
            crate::equal_if_given("user", "?3", user.is_some()),
        );
        let values = params![
            Unsigned(paging.after.unwrap_or(u64::MAX)),
            project.map(ProjectName::as_str),
            user.map(UserName::as_str),
            Unsigned(paging.size() as u64 + 1),
        ];
        let rows = self.all(&sql, values, |row| {
            let line = ChangeLine {
                at: Time(row.get(1)?),
                user: row.text(2)?,
                project: row.text_or_null(3)?,
                what: row.get(4)?,
            };
            Ok((row.unsigned(0)?, line))
        })?;
        Ok(paging.by_key(rows))
    }
}
