//! Reading an archive.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use rustix::fs::{AtFlags, Gid, OFlags, Uid};
use serde::Serialize;

use super::{Data, FORMAT, Heading, INDEX, Item, Kind, SUMS, volume_name};
use crate::copy::{pour, set_like};
use crate::dir::{Dir, set_owner};
use crate::scan::Amount;
use crate::{Doing, Error, Missed, Result, own_uid, path};

pub struct Archive {
    folder: PathBuf,
    /// Each file's sum and name.
    sums: Vec<(String, String)>,
}

#[derive(Debug, Default, Serialize)]
pub struct Recalled {
    #[serde(flatten)]
    pub amount: Amount,
    /// Files that were there already, with the same bytes.
    pub already: u64,
    pub left: Missed,
}

fn damaged(what: impl std::fmt::Display) -> Error {
    Error::new(
        format!("{what} is damaged"),
        "use another copy; `tar -x` reads each volume by itself",
    )
}

impl Archive {
    /// Checks the index against its sum.
    pub fn open(folder: &Path) -> Result<Archive> {
        if !folder.join(INDEX).exists() {
            let cause = format!(
                "{} is not a finished archive: it has no {INDEX}",
                folder.display()
            );
            return Err(Error::new(
                cause,
                "name the folder that `storage archive` made",
            ));
        }
        let path = folder.join(SUMS);
        let text = std::fs::read_to_string(&path).doing(|| format!("read {}", path.display()))?;
        let lines = text.lines().filter_map(|line| line.split_once("  "));
        let archive = Archive {
            folder: folder.to_owned(),
            sums: lines
                .map(|(sum, name)| (sum.to_owned(), name.to_owned()))
                .collect(),
        };
        archive.check(INDEX).map(|()| archive)
    }

    fn check(&self, name: &str) -> Result {
        let path = self.folder.join(name);
        let read = File::open(&path).and_then(|file| pour(file, io::sink()));
        let (_, sum) = read.doing(|| format!("read {}", path.display()))?;
        match self.sums.contains(&(sum, name.to_owned())) {
            true => Ok(()),
            false => Err(damaged(path.display())),
        }
    }

    /// Reads every volume, and says how many there are.
    pub fn verify(&self) -> Result<usize> {
        self.sums
            .iter()
            .try_for_each(|(_, name)| self.check(name))?;
        Ok(self.sums.len() - 1)
    }

    /// The items at or below `wanted`, or all if that is empty, and the folders above them.
    pub fn each(
        &self,
        wanted: &[PathBuf],
        mut visit: impl FnMut(&[u8], &Item) -> Result,
    ) -> Result {
        let tidy = |path: &PathBuf| {
            path::names(path::bytes(path))
                .filter(|name| name != b".")
                .collect::<Vec<_>>()
                .join(&b'/')
        };
        let mut wanted: Vec<_> = wanted.iter().map(|path| (tidy(path), false)).collect();
        let index = self.folder.join(INDEX);
        let mut lines = BufReader::new(File::open(&index).doing(|| "read the index")?).lines();
        let heading = lines
            .next()
            .and_then(|line| serde_json::from_str::<Heading>(&line.ok()?).ok());
        if heading.ok_or_else(|| damaged(index.display()))?.format > FORMAT {
            return Err(Error::new(
                "a newer hpcsite made this archive",
                "upgrade hpcsite",
            ));
        }
        for line in lines {
            let item = serde_json::from_str::<Item>(&line.doing(|| "read the index")?).ok();
            let found = item.and_then(|item| Some((path::unescape(&item.path)?, item)));
            let (path, item) = found.ok_or_else(|| damaged(index.display()))?;
            let mut is_wanted = wanted.is_empty();
            for (prefix, is_found) in &mut wanted {
                *is_found |= path::is_within(&path, prefix);
                is_wanted |= path::is_within(&path, prefix) || path::is_within(prefix, &path);
            }
            if is_wanted {
                visit(&path, &item)?;
            }
        }
        match wanted.iter().find(|(_, is_found)| !is_found) {
            Some((path, _)) => Err(Error::new(
                format!("the archive has no {}", path::escape(path)),
                "--list shows its paths",
            )),
            None => Ok(()),
        }
    }

    /// Overwrites nothing, so it can be repeated after an interruption.
    pub fn recall(&self, wanted: &[PathBuf], to: &Path) -> Result<Recalled> {
        self.each(wanted, |_, _| Ok(()))?;
        let made = std::os::unix::fs::DirBuilderExt::mode(
            std::fs::DirBuilder::new().recursive(true),
            0o700,
        )
        .create(to);
        let root = made
            .and_then(|()| Ok(Dir::open(to)?))
            .doing(|| format!("make {}", to.display()))?;
        let (mut done, mut folders) = (Recalled::default(), Vec::new());
        self.each(wanted, |path, item| {
            match self.bring(&root, path, item) {
                Ok(true) if item.kind == Kind::Folder => {
                    folders.push((path.to_vec(), item.clone()))
                }
                Ok(true) => item.data.iter().for_each(|data| {
                    done.amount += Amount {
                        files: 1,
                        bytes: data.bytes,
                    }
                }),
                Ok(false) => done.already += u64::from(item.kind == Kind::File),
                Err(cause) if cause.kind() == io::ErrorKind::AlreadyExists => {
                    done.left.fail(path, "another file has its name")
                }
                Err(cause) => done.left.fail(path, cause),
            }
            Ok(())
        })?;
        // Last, since a folder may be read-only, and filling it changes its time.
        for (path, item) in folders.iter().rev() {
            let (folder, name) = path::split(path);
            let opened = root
                .descend(folder)
                .and_then(|dir| dir.file(name, OFlags::DIRECTORY, 0));
            if let Err(cause) = opened
                .map_err(io::Error::from)
                .and_then(|it| settle(&it, item))
            {
                done.left.fail(path, cause);
            }
        }
        Ok(done)
    }

    /// Whether it was made now.
    fn bring(&self, root: &Dir, path: &[u8], item: &Item) -> io::Result<bool> {
        let (folder, name) = path::split(path);
        let dir = root.descend(folder)?;
        let target = item.target.as_deref().and_then(path::unescape);
        match (item.kind, &item.data, target) {
            (Kind::Folder, ..) => Ok(dir.child_made(name, 0o700)?.1),
            (Kind::Symlink, _, Some(target)) => {
                if rustix::fs::readlinkat(&dir, name, Vec::new())
                    .is_ok_and(|it| it.as_bytes() == target)
                {
                    return Ok(false);
                }
                rustix::fs::symlinkat(target, &dir, name)?;
                if own_uid() == 0 && dir.facts_of(name)?.uid == 0 {
                    let (uid, gid) = (Uid::from_raw(item.uid), Gid::from_raw(item.gid));
                    rustix::fs::chownat(
                        &dir,
                        name,
                        Some(uid),
                        Some(gid),
                        AtFlags::SYMLINK_NOFOLLOW,
                    )?;
                }
                Ok(true)
            }
            (Kind::File, Some(data), _) if has(&dir, name, data) => Ok(false),
            (Kind::File, Some(data), first) => {
                let link = |first: Vec<u8>| {
                    let (folder, first) = path::split(&first);
                    let there = root.descend(folder).ok()?;
                    let is_it = there.facts_of(first).ok()?.uid == item.uid || own_uid() != 0;
                    (is_it && has(&there, first, data)).then_some(())?;
                    rustix::fs::linkat(&there, first, &dir, name, AtFlags::empty()).ok()
                };
                if first.and_then(link).is_none() {
                    dir.create_whole(name, |file| self.fill(file, data, item))?;
                }
                Ok(true)
            }
            _ => Err(io::Error::other("its line of the index is incomplete")),
        }
    }

    fn fill(&self, file: &File, data: &Data, item: &Item) -> io::Result<()> {
        let name = volume_name(data.volume);
        let in_volume = |cause: io::Error| io::Error::other(format!("{name}: {cause}"));
        let mut volume = File::open(self.folder.join(&name)).map_err(in_volume)?;
        volume.seek(SeekFrom::Start(data.offset))?;
        if pour(volume.take(data.bytes), file)?.1 != data.sha256 {
            return Err(io::Error::other(format!("its bytes in {name} are damaged")));
        }
        settle(file, item)
    }
}

fn has(dir: &Dir, name: &[u8], data: &Data) -> bool {
    let sum = || {
        pour(
            dir.file(name, OFlags::RDONLY, 0)?.take(data.bytes),
            io::sink(),
        )
    };
    dir.facts_of(name)
        .is_ok_and(|it| it.is_plain() && it.size == data.bytes)
        && sum().is_ok_and(|(_, sum)| sum == data.sha256)
}

/// No file comes back set-id, since an archive is only as trustworthy as its folder.
fn settle(file: &File, item: &Item) -> io::Result<()> {
    let is_ours = rustix::fs::fstat(file)?.st_uid == own_uid();
    if own_uid() == 0 && is_ours {
        set_owner(file, item.uid, Some(item.gid))?;
    }
    let kept = if item.kind == Kind::Folder {
        0o3777
    } else {
        0o777
    };
    if is_ours {
        set_like(file, item.mode & kept, item.modified)
    } else {
        Ok(())
    }
}
