//! The loads of modules.

use std::collections::BTreeMap;

use protocol::{JobModule, ModuleUse, ModuleUser};
use rusqlite::params;
use sched::JobRef;
use site::{Time, UserName};

use crate::column::{Columns, Unsigned};
use crate::{Result, Store};

impl Store {
    /// The same load again changes nothing.
    pub fn add_load(
        &self,
        user: &UserName,
        job: Option<JobRef>,
        JobModule { module, digest }: &JobModule,
        at: Time,
    ) -> Result<()> {
        let (user, mut is_new_job) = (user.as_str(), false);
        if let Some(JobRef { id, task }) = job {
            let sql = "SELECT NOT EXISTS (SELECT 1 FROM job_modules WHERE job = ?1 AND user = ?2 AND module = ?3)";
            is_new_job = self.one(sql, params![Unsigned(id.0), user, module], |row| row.get(0))?;
            let (task, digest) = (task.map_or(-1, i64::from), digest.as_deref().unwrap_or(""));
            self.write(
                "REPLACE INTO job_modules VALUES (?1, ?2, ?3, ?4, ?5, ?6)",
                params![Unsigned(id.0), user, task, module, digest, at.0],
            )?;
        }
        let sql = include_str!("../sql/add_module_week.sql");
        self.write(sql, params![module, user, at.0, is_new_job])
    }

    /// Only what its owner has recorded counts, and nothing from before `since`, since ids wrap.
    pub fn job_modules(&self, job: JobRef, user: &UserName, since: Time) -> Result<Vec<JobModule>> {
        let values = params![Unsigned(job.id.0), user.as_str(), job.task, since.0];
        self.all(include_str!("../sql/job_modules.sql"), values, |row| {
            let (module, digest) = row.try_into()?;
            Ok(JobModule { module, digest })
        })
    }

    /// Of every module, or of one and its versions. Jobs are counted by whole weeks.
    pub fn module_uses(&self, module: Option<&str>, since: Time) -> Result<Vec<ModuleUse>> {
        let mut uses: Vec<ModuleUse> = Vec::new();
        let sql = include_str!("../sql/module_users.sql");
        self.each(sql, params![since.0, module], |row| {
            let (module, jobs, last) = (row.get(0)?, row.unsigned(2)?, Time(row.get(3)?));
            let user = row.text(1)?;
            let user = ModuleUser { user, jobs, last };
            match uses.last_mut().filter(|used| used.module == module) {
                Some(used) => {
                    used.jobs += jobs;
                    used.users.push(user);
                }
                None => uses.push(ModuleUse {
                    module,
                    jobs,
                    last,
                    users: vec![user],
                }),
            }
            Ok(())
        })?;
        Ok(uses)
    }

    /// The first and the last load of each module that has had one.
    pub fn module_spans(&self) -> Result<BTreeMap<String, (Time, Time)>> {
        let sql = "SELECT module, min(first), max(last) FROM module_weeks GROUP BY module";
        let spans = self.all(sql, [], |row| {
            Ok((row.get(0)?, (Time(row.get(1)?), Time(row.get(2)?))))
        })?;
        Ok(spans.into_iter().collect())
    }
}
