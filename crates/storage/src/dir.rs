//! An open folder. Nothing that is done through one follows a link or leaves its mount.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::path::Path;

use rustix::fs::{self, AtFlags, FileType, Gid, Mode, OFlags, RenameFlags, StatxFlags, Uid};
use rustix::io::{Errno, Result};
use site::Time;

use crate::path;

const FOLDER: OFlags = OFlags::DIRECTORY.union(OFlags::CLOEXEC);
const FILE: OFlags = (OFlags::NOFOLLOW.union(OFlags::CLOEXEC))
    .union(OFlags::NONBLOCK)
    .union(OFlags::NOCTTY);

/// What `stat` says.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Facts {
    pub kind: FileType,
    pub device: u64,
    pub inode: u64,
    pub links: u64,
    pub uid: u32,
    pub gid: u32,
    /// The permissions, with the set-id and sticky bits.
    pub mode: u32,
    pub size: u64,
    pub disk: u64,
    pub accessed: Time,
    pub modified: Time,
    pub changed: Time,
}

impl From<fs::Stat> for Facts {
    #[allow(clippy::unnecessary_cast, reason = "the widths differ by architecture")]
    fn from(stat: fs::Stat) -> Facts {
        Facts {
            kind: FileType::from_raw_mode(stat.st_mode),
            device: stat.st_dev as u64,
            inode: stat.st_ino as u64,
            links: stat.st_nlink as u64,
            uid: stat.st_uid,
            gid: stat.st_gid,
            mode: stat.st_mode & 0o7777,
            size: stat.st_size as u64,
            disk: (stat.st_blocks as u64).saturating_mul(512),
            accessed: Time(stat.st_atime as i64),
            modified: Time(stat.st_mtime as i64),
            changed: Time(stat.st_ctime as i64),
        }
    }
}

impl Facts {
    pub fn is_folder(&self) -> bool {
        self.kind == FileType::Directory
    }

    pub fn is_plain(&self) -> bool {
        self.kind == FileType::RegularFile
    }

    /// Unpacking an archive sets two of the times back, but never the third.
    pub fn last_used(&self) -> Time {
        self.accessed.max(self.modified).max(self.changed)
    }
}

pub struct Dir {
    fd: OwnedFd,
    /// As it was when opened.
    pub facts: Facts,
    /// Tells a bind mount from its own file system, since Linux 5.8.
    mount: Option<u64>,
}

impl AsFd for Dir {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.fd.as_fd()
    }
}

impl Dir {
    /// The only way in that follows links: the path is the caller's own choice.
    pub fn open(path: &Path) -> Result<Dir> {
        Dir::of(fs::open(path, FOLDER, Mode::empty())?)
    }

    fn of(fd: OwnedFd) -> Result<Dir> {
        let more = fs::statx(&fd, c"", AtFlags::EMPTY_PATH, StatxFlags::MNT_ID).ok();
        let more = more.filter(|more| more.stx_mask & StatxFlags::MNT_ID.bits() != 0);
        Ok(Dir {
            facts: fs::fstat(&fd)?.into(),
            mount: more.map(|more| more.stx_mnt_id),
            fd,
        })
    }

    /// A link is `NOTDIR`, and a mount is `XDEV`.
    pub fn child(&self, name: &[u8]) -> Result<Dir> {
        if name == b".." || name.contains(&b'/') {
            return Err(Errno::INVAL);
        }
        let flags = FOLDER | OFlags::NOFOLLOW;
        let child = Dir::of(fs::openat(self, name, flags, Mode::empty())?)?;
        match (child.facts.device, child.mount) == (self.facts.device, self.mount) {
            true => Ok(child),
            false => Err(Errno::XDEV),
        }
    }

    /// Goes down `path` one name at a time, by `step`.
    pub fn descend_by(
        &self,
        path: &[u8],
        mut step: impl FnMut(&Dir, &[u8]) -> Result<Dir>,
    ) -> Result<Dir> {
        let mut names = path::names(path);
        let first = match names.next() {
            Some(name) => step(self, name)?,
            None => self.child(b".")?,
        };
        names.try_fold(first, |dir, name| step(&dir, name))
    }

    pub fn descend(&self, path: &[u8]) -> Result<Dir> {
        self.descend_by(path, Dir::child)
    }

    /// The child, which is made if there is none, and whether it was. The umask or the default ACL
    /// applies to `mode`.
    pub fn child_made(&self, name: &[u8], mode: u32) -> Result<(Dir, bool)> {
        match self.child(name) {
            Err(Errno::NOENT) => {}
            found => return Ok((found?, false)),
        }
        let is_new = match fs::mkdirat(self, name, Mode::from_raw_mode(mode)) {
            Err(Errno::EXIST) => false,
            made => made.map(|()| true)?,
        };
        let child = self.child(name)?;
        // Another may have been put in its place since.
        let is_new = is_new && child.facts.uid == crate::own_uid();
        Ok((child, is_new))
    }

    pub fn facts_of(&self, name: &[u8]) -> Result<Facts> {
        let flags = AtFlags::SYMLINK_NOFOLLOW | AtFlags::NO_AUTOMOUNT;
        fs::statat(self, name, flags).map(Facts::from)
    }

    /// For folders that are known to be small.
    pub fn names(&self) -> Result<Vec<Vec<u8>>> {
        let mut names = self.entries()?.collect::<Result<Vec<_>>>()?;
        names.sort_unstable();
        Ok(names)
    }

    pub fn entries(&self) -> Result<impl Iterator<Item = Result<Vec<u8>>> + use<>> {
        let names =
            fs::Dir::read_from(self)?.map(|entry| Ok(entry?.file_name().to_bytes().to_vec()));
        Ok(names.filter(|name| !matches!(name.as_deref(), Ok(b"." | b".."))))
    }

    pub fn file(&self, name: &[u8], flags: OFlags, mode: u32) -> Result<File> {
        fs::openat(self, name, flags | FILE, Mode::from_raw_mode(mode)).map(File::from)
    }

    pub fn create(&self, name: &[u8], mode: u32) -> Result<File> {
        self.file(name, OFlags::RDWR | OFlags::CREATE | OFlags::EXCL, mode)
    }

    /// `None` if there is no such file.
    pub fn read_json<T: serde::de::DeserializeOwned>(&self, name: &str) -> io::Result<Option<T>> {
        let mut text = Vec::new();
        match self.file(name.as_bytes(), OFlags::RDONLY, 0) {
            Err(Errno::NOENT) => return Ok(None),
            file => file?.read_to_end(&mut text)?,
        };
        Ok(Some(serde_json::from_slice(&text)?))
    }

    /// Replaces the file at one stroke. Writers must take turns.
    pub fn write_json(&self, name: &str, data: &impl serde::Serialize) -> io::Result<()> {
        let (draft, flags) = (format!("{name}.new"), OFlags::CREATE | OFlags::TRUNC);
        let mut file = self.file(draft.as_bytes(), OFlags::WRONLY | flags, 0o644)?;
        fs::fchmod(&file, Mode::from_raw_mode(0o644))?;
        file.write_all(&serde_json::to_vec(data)?)?;
        file.sync_all()?;
        Ok(fs::renameat(self, draft, self, name)?)
    }

    /// Gives a file a second name, which must be free.
    pub fn link(&self, name: &[u8], into: &Dir) -> Result<()> {
        fs::linkat(self, name, into, name, AtFlags::empty())
    }

    /// Moves a file, unless its name is taken there.
    pub fn move_unless_taken(&self, name: &[u8], into: &Dir) -> Result<()> {
        self.rename_unless_taken(name, into, name)
    }

    fn rename_unless_taken(&self, old: &[u8], into: &Dir, new: &[u8]) -> Result<()> {
        match fs::renameat_with(self, old, into, new, RenameFlags::NOREPLACE) {
            // NFS and the parallel file systems do not know the flag.
            Err(Errno::INVAL | Errno::NOSYS) => {
                fs::linkat(self, old, into, new, AtFlags::empty()).and_then(|()| self.unlink(old))
            }
            moved => moved,
        }
    }

    /// Makes a file that gets its name, which must be free, only once `fill` has made it whole.
    pub fn create_whole(
        &self,
        name: &[u8],
        fill: impl FnOnce(&File) -> io::Result<()>,
    ) -> io::Result<()> {
        if self.facts_of(name).is_ok() {
            return Err(Errno::EXIST.into());
        }
        let draft = draft_name().into_bytes();
        let made = fill(&self.create(&draft, 0o600)?)
            .and_then(|()| Ok(self.rename_unless_taken(&draft, self, name)?));
        made.inspect_err(|_| _ = self.unlink(&draft))
    }

    pub fn unlink(&self, name: &[u8]) -> Result<()> {
        fs::unlinkat(self, name, AtFlags::empty())
    }

    pub fn set_mode(&self, mode: u32) -> Result<()> {
        fs::fchmod(self, Mode::from_raw_mode(mode))
    }

    /// Deletes a child folder and all in it. `before` hears of each file, by its path within that
    /// child, and can stop the work.
    pub fn remove_tree(
        &self,
        name: &[u8],
        mut before: impl FnMut(&[u8], &Facts) -> io::Result<()>,
    ) -> io::Result<()> {
        let enter = |parent: &Dir, name: &[u8]| {
            let dir = parent.child(name)?;
            if dir.facts.mode & 0o700 != 0o700 {
                dir.set_mode(0o700)?;
            }
            dir.entries().map(|entries| (dir, entries))
        };
        let (mut open, mut within) = (vec![enter(self, name)?], Vec::new());
        while let Some((dir, entries)) = open.last_mut() {
            let Some(next) = entries.next().transpose()? else {
                open.pop();
                let (above, last) = path::split(&within);
                let (parent, last) = open.last().map_or((self, name), |(dir, _)| (dir, last));
                fs::unlinkat(parent, last, AtFlags::REMOVEDIR)?;
                within.truncate(above.len());
                continue;
            };
            match dir.facts_of(&next) {
                Ok(facts) if facts.is_folder() => {
                    let below = enter(dir, &next)?;
                    open.push(below);
                    within = path::join(&within, &next);
                }
                Ok(facts) => {
                    before(&path::join(&within, &next), &facts)?;
                    dir.unlink(&next)?;
                }
                Err(Errno::NOENT) => {}
                Err(errno) => return Err(errno.into()),
            }
        }
        Ok(())
    }
}

/// A passing name. Several nodes may write into one folder, with the same process ids.
pub fn draft_name() -> String {
    let unique = std::hash::BuildHasher::hash_one(&std::hash::RandomState::new(), ());
    format!(".hpcsite-{unique:x}")
}

pub fn set_owner(file: impl AsFd, uid: u32, gid: Option<u32>) -> Result<()> {
    fs::fchown(file, Some(Uid::from_raw(uid)), gid.map(Gid::from_raw))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_has_its_name_only_when_it_is_whole() {
        let folder = tempfile::tempdir().unwrap();
        let (dir, path) = (Dir::open(folder.path()).unwrap(), folder.path().join("a"));
        let fill = |mut file: &File| {
            assert!(!path.exists(), "a kill now would leave half a file");
            file.write_all(b"whole")
        };
        dir.create_whole(b"a", fill).unwrap();
        assert_eq!(std::fs::read(&path).unwrap(), b"whole");

        let overtaken =
            dir.create_whole(b"b", |_| std::fs::write(folder.path().join("b"), "theirs"));
        assert_eq!(overtaken.unwrap_err().kind(), io::ErrorKind::AlreadyExists);
        assert_eq!(dir.names().unwrap(), [b"a", b"b"]);
    }
}
