//! The purge of a scratch area, which can be undone.
//!
//! A run counts first and acts afterwards. A file goes by one rename into a mirror of its folders
//! in the holding area, so wherever a run is killed, each file is in one place or the other and
//! there is no journal to repair.

mod fate;
mod guard;
mod holding;
mod log;
mod lustre;
mod memory;
mod mover;
mod restore;
mod survey;

use std::path::PathBuf;

use serde::Serialize;
use site::{Area, PurgeRule, Storage, Time};

use self::fate::{Judge, Shield};
pub use self::guard::area_named;
use self::log::Log;
use self::memory::{MEMORY, Memory};
pub use self::restore::{Held, Restore, Restored};
pub use self::survey::{Doomed, Owner, Survey};
use crate::area::Opened;
use crate::scan::Amount;
use crate::{Missed, Result, Walk};

/// A file or a folder that must stay.
#[derive(Clone, Debug)]
pub enum Spared {
    /// The working folder of a job.
    Job(PathBuf),
    /// An exemption, even one that has ended: its files are due only from then.
    Until(PathBuf, Time),
}

/// What a purge needs of the centre around it. Any error stops it.
pub trait Surroundings: Send {
    /// Asked again every few seconds while files move.
    fn spared(&mut self) -> Result<Vec<Spared>>;

    /// These count as warned once it returns.
    fn warn(&mut self, owners: &[&Owner]) -> Result;
}

pub struct Purge<'a> {
    area: Opened<'a>,
    rule: &'a PurgeRule,
    walk: Walk<'a>,
    now: Time,
}

#[derive(Debug, Serialize)]
pub struct Report {
    pub area: String,
    pub dry_run: bool,
    #[serde(flatten)]
    pub survey: Survey,
    /// Why nothing is done, if far more would go than usual.
    pub brake: Option<String>,
    /// Into the holding area, by owner's number. In a dry run this is empty.
    #[serde(skip)]
    pub moved_of: Vec<(u32, Amount)>,
    pub moved: Amount,
    /// Held for the whole grace period, and so deleted, or to be.
    pub deleted: Amount,
    /// What was due, but had changed or could not be moved.
    pub left: Missed,
}

impl<'a> Purge<'a> {
    /// Refuses an area that is not scratch, or that has in it what no purge may touch.
    pub fn new(storage: &Storage, area: &'a Area, walk: Walk<'a>, now: Time) -> Result<Purge<'a>> {
        let rule = guard::rule_of(area)?;
        let area = Opened::new(area)?;
        guard::check_place(storage, &area)?;
        Ok(Purge {
            area,
            rule,
            walk,
            now,
        })
    }

    /// Whether reading a file leaves no trace here, so that only changing it keeps it.
    pub fn ignores_reads(&self) -> bool {
        use rustix::fs::{StatVfsMountFlags, fstatvfs};
        fstatvfs(&self.area.root).is_ok_and(|it| it.f_flag.contains(StatVfsMountFlags::NOATIME))
    }

    fn judge<'m>(&'m self, memory: &'m Memory, around: &mut dyn Surroundings) -> Result<Judge<'m>> {
        Ok(Judge {
            rule: self.rule,
            now: self.now,
            memory,
            shield: Shield::new(&self.area.path, self.rule, &around.spared()?),
        })
    }

    /// Tells `each` of every file that would go now, or that a warning would cover.
    pub fn list(&self, around: &mut dyn Surroundings, each: &(dyn Fn(Doomed) + Sync)) -> Result {
        let memory = Memory::recall(&self.area, self.rule)?;
        survey::take(self, &self.judge(&memory, around)?, each).map(drop)
    }

    /// Changes nothing.
    pub fn dry_run(&self, around: &mut dyn Surroundings) -> Result<Report> {
        let memory = Memory::recall(&self.area, self.rule)?;
        let mut report = self.report(&self.judge(&memory, around)?)?;
        report.deleted = holding::expired_amount(self)?;
        Ok(report)
    }

    fn report(&self, judge: &Judge) -> Result<Report> {
        let survey = survey::take(self, judge, &|_| ())?;
        guard::check_homes(&self.area, &survey)?;
        Ok(Report {
            area: self.area.area.name.clone(),
            dry_run: true,
            brake: judge.memory.brake(self.rule, survey.going, survey.all),
            survey,
            moved_of: Vec::new(),
            moved: Amount::default(),
            deleted: Amount::default(),
            left: Missed::default(),
        })
    }

    /// Up to `allowed` files may go even if that is far more than usual.
    pub fn apply(&self, around: &mut dyn Surroundings, allowed: u64) -> Result<Report> {
        let (own, _lock) = self.area.lock("purge", false)?;
        let mut log = Log::open(&self.area, &own)?;
        let outcome = self.act(&own, &mut log, around, allowed);
        let closed = match &outcome {
            Ok(report) => log.end(report),
            Err(error) => log.stopped(&error.cause),
        };
        outcome.and_then(|report| closed.map(|()| report))
    }

    fn act(
        &self,
        own: &crate::dir::Dir,
        log: &mut Log,
        around: &mut dyn Surroundings,
        allowed: u64,
    ) -> Result<Report> {
        let began = std::time::Instant::now();
        log.begin(self.rule, allowed)?;
        let mut memory = Memory::recall(&self.area, self.rule)?;
        let judge = self.judge(&memory, around)?;
        let mut report = self.report(&judge)?;
        report.dry_run = false;
        report
            .brake
            .take_if(|_| report.survey.going.files <= allowed);
        if report.brake.is_some() {
            return Ok(report);
        }
        // First, since a full file system has no room for the holding area's folders.
        report.deleted = holding::delete_expired(self, log)?;
        if report.survey.going.files > 0 {
            mover::run(self, own, judge, around, log, &mut report)?;
            memory.note_run(report.moved);
            self.area.keep(own, MEMORY, &memory)?;
        }
        let owners = report.survey.owners.iter();
        let unwarned: Vec<_> = owners.filter(|owner| owner.needs_warning).collect();
        if !unwarned.is_empty() {
            around.warn(&unwarned)?;
            let taken = site::Seconds(began.elapsed().as_secs());
            for owner in unwarned {
                log.warned(owner)?;
                memory.note_warning(owner.uid, self.rule, self.now, taken);
            }
            self.area.keep(own, MEMORY, &memory)?;
        }
        Ok(report)
    }
}
