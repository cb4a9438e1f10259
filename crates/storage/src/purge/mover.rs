//! Moving what is due into the holding area, one file at a time.

use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use rustix::io::Errno;
use site::Time;

use super::fate::{Fate, Judge, LONG_AGO, Shield, arrival};
use super::holding::Batch;
use super::log::Log;
use super::survey::mark_of;
use super::{Purge, Report, Surroundings, lustre};
use crate::dir::{Dir, Facts};
use crate::scan::{Amount, Inodes};
use crate::walk::{Entry, Visitor};
use crate::{Doing, Missed, Result, path};

/// How old the list of jobs and exemptions may be when a file is moved.
const FRESH: Duration = Duration::from_secs(5);

struct Mover<'a> {
    purge: &'a Purge<'a>,
    judge: Judge<'a>,
    around: &'a mut dyn Surroundings,
    asked: Option<Instant>,
    log: &'a mut Log,
    batch: Batch,
    is_lustre: bool,
    /// No more go than were counted.
    room: u64,
    /// Moving one name of these gave them a new ctime, which is no sign of use.
    linked: Inodes,
    moved: BTreeMap<u32, Amount>,
    left: Missed,
    outcome: Result,
}

impl Visitor for Mover<'_> {
    type Mark = Time;

    fn folder(&mut self, entry: &Entry<Time>) -> Option<Time> {
        mark_of(entry)
    }

    fn file(&mut self, entry: &Entry<Time>) -> ControlFlow<()> {
        if self.goes(|| entry.path(), &entry.facts, entry.folder.mark) {
            self.outcome = self.take(&entry.path(), entry.facts.inode);
        }
        match self.outcome.is_ok() && self.room > 0 {
            true => ControlFlow::Continue(()),
            false => ControlFlow::Break(()),
        }
    }
}

impl Mover<'_> {
    fn goes(&self, path: impl FnOnce() -> Vec<u8>, facts: &Facts, arrived: Time) -> bool {
        let last_used = match self.linked.contains(facts.inode) && facts.links > 1 {
            true => facts.accessed.max(facts.modified),
            false => facts.last_used(),
        };
        self.judge.fate(path, facts.uid, last_used.max(arrived)) == Fate::Going
    }

    /// Finds the file afresh from the root, since its folder may have been moved out of the area
    /// while the walk held it open, and judges it again.
    fn find(&self, path: &[u8], inode: u64) -> Result<(Dir, Facts), Errno> {
        let (folder, name) = path::split(path);
        let (mut arrived, mut is_at_top) = (LONG_AGO, true);
        let dir = self.purge.area.root.descend_by(folder, |dir, name| {
            let child = dir.child(name)?;
            arrived = arrived.max(arrival(&child.facts, std::mem::take(&mut is_at_top)));
            Ok(child)
        })?;
        let facts = dir.facts_of(name)?;
        match facts.inode == inode
            && !facts.is_folder()
            && self.goes(|| path.into(), &facts, arrived)
        {
            true => Ok((dir, facts)),
            false => Err(Errno::NOENT),
        }
    }

    fn take(&mut self, path: &[u8], inode: u64) -> Result {
        if self.asked.is_none_or(|asked| asked.elapsed() > FRESH) {
            let spared = self.around.spared()?;
            self.judge.shield = Shield::new(&self.purge.area.path, self.purge.rule, &spared);
            self.asked = Some(Instant::now());
        }
        let Ok((dir, facts)) =
            (self.find(path, inode)).map_err(|errno| self.left.note(path, errno))
        else {
            return Ok(());
        };
        let (folder, name) = path::split(path);
        let mirror =
            (self.batch.mirror(facts.uid, folder)).doing(|| "write in the holding area")?;
        if self.is_lustre {
            // It fails where there are no projects. If it mattered, the move says so.
            let _ = lustre::share_project(&dir, mirror);
        }
        self.log.file("move", path, &facts)?;
        match shift(&dir, name, &facts, mirror) {
            Ok(None) => {
                self.room -= 1;
                *self.moved.entry(facts.uid).or_default() += Amount::of(&facts);
                if facts.links > 1 {
                    self.linked.insert(inode);
                }
                Ok(())
            }
            Ok(Some(why)) => {
                self.left.vanished += 1;
                self.log.left(path, why)
            }
            Err(cause) => {
                self.left.fail(path, &cause);
                self.log.left(path, &cause)
            }
        }
    }
}

/// Moves a file if it is still as it was judged, or says why it stays. No call does both at once,
/// so it is looked at just before, and put back if what arrives is any different.
fn shift(
    dir: &Dir,
    name: &[u8],
    judged: &Facts,
    mirror: &Dir,
) -> Result<Option<&'static str>, String> {
    let describe = |errno| std::io::Error::from(errno).to_string();
    if dir.facts_of(name) != Ok(*judged) {
        return Ok(Some("it has changed"));
    }
    // Only we write in the mirror, so a name that is free there stays free.
    if mirror.facts_of(name) != Err(Errno::NOENT) {
        return Err("a file of that name was held in this run".to_owned());
    }
    match rustix::fs::renameat(dir, name, mirror, name) {
        Err(Errno::NOENT) => return Ok(Some("it has gone")),
        Err(Errno::XDEV) => {
            return Err("it is in another fileset or project than the holding area".to_owned());
        }
        moved => moved.map_err(describe)?,
    }
    let arrived = mirror.facts_of(name).map_err(describe)?;
    let essence = |it: &Facts| (it.inode, it.kind, it.uid, it.size, it.accessed, it.modified);
    if essence(&arrived) == essence(judged) {
        return Ok(None);
    }
    match mirror.move_unless_taken(name, dir) {
        Ok(()) => Ok(Some("it changed as it was moved, and was put back")),
        Err(errno) => Err(format!(
            "it changed as it was moved, and is held: {}",
            describe(errno)
        )),
    }
}

pub fn run<'a>(
    purge: &'a Purge,
    own: &Dir,
    judge: Judge<'a>,
    around: &'a mut dyn Surroundings,
    log: &'a mut Log,
    report: &mut Report,
) -> Result {
    let root = (purge.area.root.descend(b"")).doing(|| format!("read {}", purge.area.show(b"")))?;
    let mut movers = [Mover {
        purge,
        judge,
        around,
        asked: None,
        log,
        batch: Batch::begin(own, purge.now).doing(|| "make the holding area")?,
        is_lustre: lustre::has(own),
        room: report.survey.going.files,
        linked: Inodes::default(),
        moved: BTreeMap::new(),
        left: Missed::default(),
        outcome: Ok(()),
    }];
    purge.walk.run(root, LONG_AGO, &mut movers);
    let [mover] = movers;
    mover
        .moved
        .values()
        .for_each(|&amount| report.moved += amount);
    (report.moved_of, report.left) = (mover.moved.into_iter().collect(), mover.left);
    mover.outcome
}
