//! Bringing held files back. Nothing is ever overwritten.
//!
//! Whoever runs the purge moves them. An owner cannot write in the holding area, and so gives each
//! a second name with their own rights; the held one goes at the end of its grace period.

use std::fs::File;
use std::io;
use std::ops::ControlFlow;
use std::path::Path;

use rustix::fs::{FileType, OFlags};
use rustix::io::Errno;
use serde::Serialize;
use site::{Area, Storage, Time};

use super::holding::{batches, numbered};
use super::log::Log;
use crate::area::Opened;
use crate::dir::{Dir, Facts, set_owner};
use crate::scan::Amount;
use crate::walk::{Entry, Visitor};
use crate::{Doing, Missed, Result, Walk, own_uid, path};

pub struct Restore<'a> {
    area: Opened<'a>,
    /// What is asked for, within the area.
    wanted: Vec<u8>,
    /// Only this owner's files.
    uid: Option<u32>,
}

#[derive(Debug, Serialize)]
pub struct Held {
    pub path: String,
    pub uid: u32,
    pub bytes: u64,
    pub held: Time,
    pub deleted_from: Time,
}

#[derive(Debug, Default, Serialize)]
pub struct Restored {
    #[serde(flatten)]
    pub amount: Amount,
    /// Those that were back in their places already.
    pub already: u64,
    pub left: Missed,
}

/// One held file: when it was moved, its folder in the holding area, and its old path.
type Each<'a> = dyn FnMut(Time, &Dir, &[u8], &Facts) -> Result + Send + 'a;

struct Finder<'a, 'b> {
    held: Time,
    folder: &'a [u8],
    each: &'a mut Each<'b>,
    outcome: Result,
}

impl Visitor for Finder<'_, '_> {
    type Mark = ();

    fn folder(&mut self, _: &Entry<()>) -> Option<()> {
        Some(())
    }

    fn file(&mut self, entry: &Entry<()>) -> ControlFlow<()> {
        let path = path::join(self.folder, &entry.path());
        self.outcome = (self.each)(self.held, &entry.folder.dir, &path, &entry.facts);
        match self.outcome {
            Ok(()) => ControlFlow::Continue(()),
            Err(_) => ControlFlow::Break(()),
        }
    }
}

impl<'a> Restore<'a> {
    /// For what was at `path` or below it.
    pub fn new(storage: &'a Storage, path: &Path, uid: Option<u32>) -> Result<Restore<'a>> {
        let (area, within) = path::in_scratch(storage, path)?;
        Ok(Restore {
            area: Opened::new(area)?,
            wanted: path::bytes(&within).to_vec(),
            uid,
        })
    }

    pub fn area(&self) -> &Area {
        self.area.area
    }

    /// The newest first, so that of several files that had one path, that one comes back.
    fn each(&self, each: &mut Each) -> Result<Missed> {
        let mut missed = Missed::default();
        let Some((held, times)) = batches(&self.area)? else {
            return Ok(missed);
        };
        let (folder, name) = path::split(&self.wanted);
        for time in times {
            let Ok(batch) = held.child(time.0.to_string().as_bytes()) else {
                continue;
            };
            let owners: Vec<u32> = numbered(&batch).doing(|| "read the holding area")?;
            for uid in owners
                .into_iter()
                .filter(|&uid| self.uid.is_none_or(|only| only == uid))
            {
                let gate = batch.child(uid.to_string().as_bytes());
                let found = gate
                    .and_then(|gate| gate.descend(folder))
                    .and_then(|parent| {
                        let facts = parent.facts_of(if name.is_empty() { b"." } else { name })?;
                        let below = facts
                            .is_folder()
                            .then(|| parent.descend(name))
                            .transpose()?;
                        Ok((parent, facts, below))
                    });
                match found {
                    Ok((parent, facts, None)) => each(time, &parent, &self.wanted, &facts)?,
                    Ok((.., Some(below))) => {
                        let mut finders = [Finder {
                            held: time,
                            folder: &self.wanted,
                            each,
                            outcome: Ok(()),
                        }];
                        missed.merge(Walk::default().run(below, (), &mut finders));
                        let [finder] = finders;
                        finder.outcome?;
                    }
                    Err(Errno::NOENT | Errno::NOTDIR) => {}
                    Err(errno) => missed.note(b"the holding area", errno),
                }
            }
        }
        Ok(missed)
    }

    /// What is held and is not back in its place.
    pub fn list(&self, mut each: impl FnMut(Held) + Send) -> Result<Missed> {
        let grace = self.area.area.purge.as_ref().map(|rule| rule.grace);
        self.each(&mut |held, _, path, facts| {
            let (folder, name) = path::split(path);
            let there = || self.area.root.descend(folder)?.facts_of(name);
            if facts.links == 1 || there().map(|there| there.inode) != Ok(facts.inode) {
                each(Held {
                    path: self.area.show(path),
                    uid: facts.uid,
                    bytes: facts.size,
                    held,
                    deleted_from: grace.map_or(Time::NEVER, |grace| held + grace),
                });
            }
            Ok(())
        })
    }

    /// To their old places, or under their old names into the folder `to`.
    pub fn run(&self, to: Option<&Path>) -> Result<Restored> {
        let is_keeper = self
            .area
            .own()?
            .is_some_and(|own| own.facts.uid == own_uid());
        let locked = is_keeper
            .then(|| self.area.lock("purge", false))
            .transpose()?;
        let mut log = (locked.as_ref().map(|(own, _)| Log::open(&self.area, own))).transpose()?;
        let elsewhere = to.map(|to| Dir::open(to).doing(|| format!("open {}", to.display())));
        let elsewhere = elsewhere.transpose()?;
        let (root, skipped) = match &elsewhere {
            Some(to) => (to, path::split(&self.wanted).0.len()),
            None => (&self.area.root, 0),
        };
        let mut done = Restored::default();
        let missed = self.each(&mut |_, held, path, facts| {
            log.iter_mut()
                .try_for_each(|log| log.file("restore", path, facts))?;
            let (folder, name) = path::split(&path[skipped..]);
            let target = root.descend_by(folder, |dir, name| folder_for(dir, name, facts));
            let brought =
                target
                    .map_err(io::Error::from)
                    .and_then(|target| match target.facts_of(name) {
                        Ok(there) if (there.device, there.inode) == (facts.device, facts.inode) => {
                            Ok(false)
                        }
                        _ => bring(held, name, facts, &target, is_keeper).map(|()| true),
                    });
            match brought {
                Ok(true) => done.amount += Amount::of(facts),
                Ok(false) => done.already += 1,
                Err(cause) => {
                    let why = match cause.kind() {
                        io::ErrorKind::AlreadyExists => "another file has its name".to_owned(),
                        io::ErrorKind::NotADirectory => {
                            "a file or a link has its folder's name".to_owned()
                        }
                        _ => cause.to_string(),
                    };
                    done.left.fail(path, &why);
                    log.iter_mut().try_for_each(|log| log.left(path, &why))?;
                }
            }
            Ok(())
        })?;
        done.left.merge(missed);
        log.iter_mut().try_for_each(Log::sync)?;
        Ok(done)
    }
}

/// A folder that has been removed since is made again for the file's owner, and shared only if it
/// is in a shared one.
fn folder_for(parent: &Dir, name: &[u8], file: &Facts) -> Result<Dir, Errno> {
    let is_shared = parent.facts.mode & 0o2000 != 0;
    let (dir, is_new) = parent.child_made(name, if is_shared { 0o770 } else { 0o700 })?;
    if is_new && own_uid() == 0 {
        set_owner(&dir, file.uid, Some(file.gid))?;
    }
    Ok(dir)
}

fn bring(held: &Dir, name: &[u8], facts: &Facts, target: &Dir, may_move: bool) -> io::Result<()> {
    let brought = match may_move {
        true => held.move_unless_taken(name, target),
        false => held.link(name, target),
    };
    match (brought, facts.kind) {
        // Another file system or quota, or one that has no links between folders.
        (Err(Errno::XDEV | Errno::PERM | Errno::NOTSUP), FileType::RegularFile) => {
            let source = held.file(name, OFlags::RDONLY, 0)?;
            target.create_whole(name, |copy| fill(source, copy, facts))
        }
        (Err(Errno::XDEV | Errno::PERM | Errno::NOTSUP), FileType::Symlink) => {
            let points_to = rustix::fs::readlinkat(held, name, Vec::new())?;
            Ok(rustix::fs::symlinkat(points_to, target, name)?)
        }
        (brought, _) => Ok(brought?),
    }
}

fn fill(mut source: File, mut copy: &File, facts: &Facts) -> io::Result<()> {
    io::copy(&mut source, &mut copy)?;
    if own_uid() == 0 {
        set_owner(copy, facts.uid, Some(facts.gid))?;
    }
    crate::copy::set_like(copy, facts.mode, facts.modified)?;
    copy.sync_all()
}
