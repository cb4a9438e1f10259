//! Reading the sums of the runs that ended in a period.

use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};
use site::{Seconds, Su};

use super::ended::Ended;
use super::{Span, Usage, Wait, WaitClass};
use crate::column::Columns;
use crate::{Result, Store};

/// Names are plain text here: there may be millions of rows, and few of them bring a new one.
#[derive(Debug, Default)]
pub struct Review {
    /// What each project used, and who used it.
    pub projects: FxHashMap<String, (Usage, FxHashSet<String>)>,
    pub waits: BTreeMap<WaitClass, Wait>,
}

impl Review {
    fn add(&mut self, project: &str, user: &str, usage: Usage) {
        let (sum, users) = match self.projects.get_mut(project) {
            Some(known) => known,
            None => self.projects.entry(project.to_owned()).or_default(),
        };
        sum.add(usage, 1);
        if !users.contains(user) {
            users.insert(user.to_owned());
        }
    }
}

impl Store {
    pub fn review(&self, span: Span) -> Result<Review> {
        const RUNS: &str = concat!(
            include_str!("../../sql/reports/select_ended.sql"),
            "WHERE ended >= ?1 AND ended < ?2"
        );
        let mut review = Review::default();
        let (days, ends) = span.split(Seconds::DAY);
        let days = [days.start, days.end];
        self.each(
            include_str!("../../sql/reports/use_days.sql"),
            days,
            |row| {
                let usage = Usage {
                    runs: row.get(2)?,
                    core_s: row.get(3)?,
                    gpu_s: row.get(4)?,
                    su: Su(row.get(5)?),
                };
                review.add(row.get_ref(0)?.as_str()?, row.get_ref(1)?.as_str()?, usage);
                Ok(())
            },
        )?;
        self.each(
            include_str!("../../sql/reports/wait_days.sql"),
            days,
            |row| {
                let class = WaitClass {
                    partition: row.text(0)?,
                    size: row.get(1)?,
                    band: row.get(2)?,
                };
                let wait = Wait {
                    jobs: row.get(3)?,
                    wait_s: row.get(4)?,
                };
                review.waits.entry(class).or_default().add(wait, 1);
                Ok(())
            },
        )?;
        for end in ends {
            self.each(RUNS, [end.since.0, end.until.0], |row| {
                let run = Ended::read(row)?;
                review.add(
                    run.owner.project.as_str(),
                    run.owner.user.as_str(),
                    run.usage(),
                );
                if let Some((class, wait)) = run.wait() {
                    review.waits.entry(class).or_default().add(wait, 1);
                }
                Ok(())
            })?;
        }
        Ok(review)
    }
}
