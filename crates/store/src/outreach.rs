//! Surveys and courses.

use std::ops::Range;

use protocol::{Course, Survey};
use rusqlite::params;
use site::{Time, UserName};

use crate::column::{Columns, Json};
use crate::{Result, Store};

impl Store {
    pub fn put_survey(&self, survey: &Survey) -> Result<()> {
        self.write(
            "REPLACE INTO surveys VALUES (?1, ?2, ?3)",
            params![survey.name, survey.opened.0, Json(survey)],
        )
    }

    pub fn survey(&self, name: &str) -> Result<Option<Survey>> {
        Ok(self
            .all(
                "SELECT record FROM surveys WHERE name = ?1",
                [name],
                |row| row.json(0),
            )?
            .pop())
    }

    /// Those opened in a period, newest first.
    pub fn surveys(&self, opened: Range<Time>) -> Result<Vec<Survey>> {
        let sql =
            "SELECT record FROM surveys WHERE opened >= ?1 AND opened < ?2 ORDER BY opened DESC";
        self.all(sql, [opened.start.0, opened.end.0], |row| row.json(0))
    }

    pub fn put_invitation(&self, survey: &str, user: &UserName, answered: bool) -> Result<()> {
        self.write(
            "REPLACE INTO invitations VALUES (?1, ?2, ?3)",
            params![survey, user.as_str(), answered],
        )
    }

    /// Whether they have answered, if they are invited.
    pub fn invitation(&self, survey: &str, user: &UserName) -> Result<Option<bool>> {
        let sql = "SELECT answered FROM invitations WHERE survey = ?1 AND user = ?2";
        Ok(self
            .all(sql, [survey, user.as_str()], |row| row.get(0))?
            .pop())
    }

    pub fn invitations(&self, survey: &str) -> Result<u64> {
        self.one(
            "SELECT count(*) FROM invitations WHERE survey = ?1",
            [survey],
            |row| row.unsigned(0),
        )
    }

    pub fn put_course(&self, course: &Course) -> Result<()> {
        let plan = &course.plan;
        self.write(
            "REPLACE INTO courses VALUES (?1, ?2, ?3, ?4)",
            params![plan.name.as_str(), plan.starts.0, plan.ends.0, Json(course)],
        )
    }

    pub fn course(&self, name: &str) -> Result<Option<Course>> {
        Ok(self
            .all(
                "SELECT record FROM courses WHERE name = ?1",
                [name],
                |row| row.json(0),
            )?
            .pop())
    }

    /// Those that end after a time, by their start.
    pub fn courses(&self, after: Time) -> Result<Vec<Course>> {
        self.all(
            "SELECT record FROM courses WHERE ends > ?1 ORDER BY starts",
            [after.0],
            |row| row.json(0),
        )
    }
}
