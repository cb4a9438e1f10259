//! Keeping the sums of runs. A run that is written again is taken out as it was, and put in as it is.

use protocol::UsageRow;
use rusqlite::params;
use rustc_hash::FxHashMap;
use sched::Owner;
use site::{PartitionName, ProjectName, Su, UserName};

use super::ended::Ended;
use super::hardware::Part;
use super::load::Step;
use super::{Day, in_order};
use crate::column::Unsigned;
use crate::{Result, RunRecord, Store};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Usage {
    pub runs: i64,
    pub core_s: i64,
    pub gpu_s: i64,
    /// Less refunds.
    pub su: Su,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct WaitClass {
    pub partition: PartitionName,
    /// Positions in [`protocol::SIZES`] and [`protocol::WAITS`].
    pub size: u8,
    pub band: u8,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Wait {
    pub jobs: i64,
    pub wait_s: i64,
}

#[derive(Default)]
pub(super) struct Tally {
    spending: FxHashMap<Owner, Su>,
    usage: FxHashMap<(Day, ProjectName, UserName), Usage>,
    waits: FxHashMap<(Day, WaitClass), Wait>,
    load: FxHashMap<(i64, String), Step>,
}

impl Usage {
    pub fn add(&mut self, other: Usage, sign: i64) {
        self.runs += sign * other.runs;
        self.core_s = self.core_s.saturating_add(sign * other.core_s);
        self.gpu_s = self.gpu_s.saturating_add(sign * other.gpu_s);
        self.su += Su(sign * other.su.0);
    }
}

impl Wait {
    pub fn add(&mut self, other: Wait, sign: i64) {
        self.jobs += sign * other.jobs;
        self.wait_s = self.wait_s.saturating_add(sign * other.wait_s);
    }
}

impl Store {
    /// Charges less refunds, with those that have yet to be committed.
    pub fn spent_by(&self, owner: &Owner) -> Result<Su> {
        let sql = "SELECT ifnull(sum(su), 0) FROM spending WHERE project = ?1 AND user = ?2";
        let names = [owner.project.as_str(), owner.user.as_str()];
        let stored = self.one(sql, names, |row| row.get(0).map(Su))?;
        let tally = self.sums.runs.borrow();
        Ok(stored + tally.spending.get(owner).copied().unwrap_or_default())
    }

    /// Call it before `run` replaces what is stored, which has spent `before`. Returns the placement
    /// to store with it.
    pub(crate) fn tally(&self, run: &RunRecord, before: Option<UsageRow>) -> Result<Vec<Part>> {
        const STORED: &str = concat!(
            include_str!("../../sql/reports/select_ended.sql"),
            "WHERE id = ?1 AND ended IS NOT NULL"
        );
        let old = before
            .is_some()
            .then(|| self.all(STORED, [Unsigned(run.id.0)], Ended::read));
        let old = old.transpose()?.and_then(|mut rows| rows.pop());
        let new = match run.ended {
            Some(at) => Some(Ended::of(run, at, self.placement(run)?)),
            None => None,
        };
        let tally = &mut *self.sums.runs.borrow_mut();
        if let Some(UsageRow { project, user, su }) = before.filter(|row| row.su != Su::ZERO) {
            *tally.spending.entry(Owner { project, user }).or_default() -= su;
        }
        if run.charge != Su::ZERO {
            *tally.spending.entry(run.owner.clone()).or_default() += run.charge - run.refunded;
        }
        for (run, sign) in [(&old, -1), (&new, 1)] {
            run.iter().for_each(|run| tally.add(run, sign));
        }
        Ok(new.map(|run| run.placement).unwrap_or_default())
    }
}

impl Tally {
    fn add(&mut self, run: &Ended, sign: i64) {
        let (day, owner) = (Day::of(run.at), run.owner.clone());
        let usage = self.usage.entry((day, owner.project, owner.user));
        usage.or_default().add(run.usage(), sign);
        if let Some((class, wait)) = run.wait() {
            self.waits.entry((day, class)).or_default().add(wait, sign);
        }
        for part in &run.placement {
            for (at, sign) in [(run.started, sign), (run.started + run.length(), -sign)] {
                let step = self.load.entry((Step::quarter_of(at), part.0.clone()));
                step.or_default().add(part, at, sign);
            }
        }
    }

    pub(super) fn write(self, store: &Store) -> Result<()> {
        for (owner, su) in self.spending {
            store.write(
                "INSERT INTO spending VALUES (?1, ?2, ?3) ON CONFLICT DO UPDATE SET su = su + ?3",
                params![owner.project.as_str(), owner.user.as_str(), su.0],
            )?;
        }
        if self.usage.is_empty() {
            return Ok(());
        }
        let sql = include_str!("../../sql/reports/add_use_day.sql");
        let usage = in_order(self.usage, |(key, _)| key.clone());
        store.insert_all(sql, &usage, |((day, project, user), used), put| {
            put(params![
                day.0,
                project.as_str(),
                user.as_str(),
                used.runs,
                used.core_s,
                used.gpu_s,
                used.su.0
            ])
        })?;
        let mut add = store.writer(include_str!("../../sql/reports/add_wait_day.sql"))?;
        for ((day, class), Wait { jobs, wait_s }) in self.waits {
            add.execute(params![
                day.0,
                class.partition.as_str(),
                class.size,
                class.band,
                jobs,
                wait_s
            ])?;
        }
        let mut add = store.writer(include_str!("../../sql/reports/add_load_step.sql"))?;
        for ((quarter, node_type), step) in in_order(self.load, |(key, _)| key.0) {
            add.execute(params![
                quarter,
                node_type,
                step.cores,
                step.gpus,
                step.core_lag,
                step.gpu_lag
            ])?;
        }
        Ok(())
    }
}
