//! An area on disk, and the folder in it that is hpcsite's own.

use std::fs::{File, TryLockError};
use std::path::PathBuf;

use rustix::fs::OFlags;
use rustix::io::Errno;
use serde::Serialize;
use serde::de::DeserializeOwned;
use site::Area;

use crate::dir::Dir;
use crate::{Doing, Error, Result, acl, own_uid, path};

pub const OWN: &str = ".hpcsite";

/// Holds the home of the centre that `storage apply` last spoke to.
pub const KEEPER: &str = "keeper.json";

/// The home of the centre that keeps an area's folders, if any does and the area is mounted.
pub fn keeper(area: &Area) -> Option<PathBuf> {
    Opened::new(area).ok()?.recall(KEEPER).ok()?
}

pub struct Opened<'a> {
    pub area: &'a Area,
    /// With no links in it.
    pub path: PathBuf,
    pub root: Dir,
}

/// Makes a folder that everyone may enter and only we may change, whatever its parent hands down.
pub fn own_child(parent: &Dir, name: &[u8]) -> rustix::io::Result<Dir> {
    let (dir, _) = parent.child_made(name, 0o700)?;
    if dir.facts.uid != own_uid() || dir.facts.mode & 0o022 != 0 {
        return Err(Errno::PERM);
    }
    if dir.facts.mode != 0o755 {
        acl::write(&dir, acl::DEFAULT, None)?;
        acl::write(&dir, acl::ACCESS, None)?;
        dir.set_mode(0o755)?;
    }
    Ok(dir)
}

impl Opened<'_> {
    /// An area is never made: one that is missing is most likely not mounted.
    pub fn new(area: &Area) -> Result<Opened<'_>> {
        let what = || format!("open the area {}, at {}", area.name, area.path.display());
        let path = area.path.canonicalize().doing(what)?;
        if site::is_system_folder(&path) {
            return Err(Error::new(
                format!(
                    "the area {} leads to {}, which is the system's",
                    area.name,
                    path.display()
                ),
                "give it a folder of its own",
            ));
        }
        let root = Dir::open(&path).doing(what)?;
        Ok(Opened { area, path, root })
    }

    pub fn show(&self, below: &[u8]) -> String {
        path::show(&self.path, below)
    }

    fn own_path(&self, name: &str) -> String {
        self.show(&path::join(OWN.as_bytes(), name.as_bytes()))
    }

    /// Our folder, if there is one yet. One that a user could have written is refused.
    pub fn own(&self) -> Result<Option<Dir>> {
        let is_ours = |dir: &Dir| {
            let owners = [0, own_uid(), self.root.facts.uid];
            owners.contains(&dir.facts.uid) && dir.facts.mode & 0o022 == 0
        };
        match self.root.child(OWN.as_bytes()) {
            Err(Errno::NOENT) => Ok(None),
            Ok(dir) if is_ours(&dir) => Ok(Some(dir)),
            Ok(_) | Err(Errno::NOTDIR | Errno::XDEV) => Err(Error::new(
                format!(
                    "{} is not a folder that only its administrator can write",
                    self.own_path("")
                ),
                "look at who made it, and move it away",
            )),
            Err(errno) => Err(errno).doing(|| format!("open {}", self.own_path(""))),
        }
    }

    /// Our folder, made if need be, and a lock on one kind of work in this area.
    pub fn lock(&self, work: &str, wait: bool) -> Result<(Dir, File)> {
        self.own()?;
        let what = || format!("write in {}", self.own_path(""));
        let own = own_child(&self.root, OWN.as_bytes()).doing(what);
        let own = own.map_err(|error| Error::new(error.cause, "run this as root"))?;
        let name = format!("{work}.lock");
        let lock = own
            .file(name.as_bytes(), OFlags::RDWR | OFlags::CREATE, 0o600)
            .doing(what)?;
        let taken = match wait {
            true => lock.lock().map_err(TryLockError::Error),
            false => lock.try_lock(),
        };
        match taken {
            Ok(()) => Ok((own, lock)),
            Err(TryLockError::WouldBlock) => Err(Error::new(
                format!("a {work} of {} is under way", self.area.name),
                "wait for it to end",
            )),
            Err(TryLockError::Error(cause)) => Err(Error::new(
                format!("cannot lock {}: {cause}", self.own_path(&name)),
                "Lustre needs to be mounted with flock or localflock",
            )),
        }
    }

    /// One of our files, or its default if there is none.
    pub fn recall<T: DeserializeOwned + Default>(&self, name: &str) -> Result<T> {
        let found = self.own()?.map(|own| own.read_json(name)).transpose();
        let found = found.doing(|| format!("read {}", self.own_path(name)))?;
        Ok(found.flatten().unwrap_or_default())
    }

    pub fn keep(&self, own: &Dir, name: &str, data: &impl Serialize) -> Result {
        (own.write_json(name, data)).doing(|| format!("write {}", self.own_path(name)))
    }
}
