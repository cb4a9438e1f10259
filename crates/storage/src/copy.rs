//! Copies that are read back before they count.

use std::fs::{self, File};
use std::io::{self, Read, Seek, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, UNIX_EPOCH};

use ring::digest::{Context, SHA256};
use site::Time;

use crate::scan::Amount;
use crate::{Doing, Error, Result};

pub const BUFFER: usize = 1 << 20;

/// A reader or a writer that takes the SHA-256 of what passes.
pub struct Summed<T> {
    pub inner: T,
    pub length: u64,
    context: Context,
}

impl<T> Summed<T> {
    pub fn new(inner: T) -> Summed<T> {
        Summed {
            inner,
            length: 0,
            context: Context::new(&SHA256),
        }
    }

    fn take_in(&mut self, bytes: &[u8]) -> usize {
        self.context.update(bytes);
        self.length += bytes.len() as u64;
        bytes.len()
    }

    pub fn sum(&self) -> String {
        let digest = self.context.clone().finish();
        digest
            .as_ref()
            .iter()
            .map(|byte| format!("{byte:02x}"))
            .collect()
    }
}

impl<T: Read> Read for Summed<T> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.inner.read(buffer)?;
        Ok(self.take_in(&buffer[..length]))
    }
}

impl<T: Write> Write for Summed<T> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let length = self.inner.write(bytes)?;
        Ok(self.take_in(&bytes[..length]))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.inner.flush()
    }
}

/// Copies in large pieces, and gives the length and the sum.
pub fn pour(from: impl Read, mut into: impl Write) -> io::Result<(u64, String)> {
    let mut reader = io::BufReader::with_capacity(BUFFER, Summed::new(from));
    io::copy(&mut reader, &mut into)?;
    Ok((reader.get_ref().length, reader.get_ref().sum()))
}

/// So that the next read is of the disk, not of this host's memory.
pub fn evict(file: &File) -> io::Result<()> {
    file.sync_all()?;
    let _ = rustix::fs::fadvise(file, 0, None, rustix::fs::Advice::DontNeed);
    Ok(())
}

/// Fails unless what the disk now has for this file has that sum.
pub fn read_back(mut file: &File, sum: &str) -> io::Result<()> {
    evict(file)?;
    file.rewind()?;
    match pour(file, io::sink())?.1 == sum {
        true => Ok(()),
        false => Err(io::Error::other("it reads back differently")),
    }
}

pub fn set_like(file: &File, mode: u32, modified: Time) -> io::Result<()> {
    let span = Duration::from_secs(modified.0.unsigned_abs());
    let time = if modified.0 < 0 {
        UNIX_EPOCH.checked_sub(span)
    } else {
        UNIX_EPOCH.checked_add(span)
    };
    file.set_permissions(fs::Permissions::from_mode(mode))?;
    time.map_or(Ok(()), |time| file.set_modified(time))
}

/// Makes something under a passing name, and gives it `path` only if all goes well.
fn replace(path: &Path, make: impl FnOnce(&Path) -> io::Result<()>) -> io::Result<()> {
    let draft = path.with_file_name(crate::dir::draft_name());
    let made = make(&draft).and_then(|()| fs::rename(&draft, path));
    made.inspect_err(|_| drop(fs::remove_file(&draft)))
}

fn copy_file(from: &Path, to: &Path) -> io::Result<u64> {
    let source = File::open(from)?;
    let before = source.metadata()?;
    replace(to, |draft| {
        let copy = (File::options()
            .read(true)
            .write(true)
            .create_new(true)
            .mode(0o600))
        .open(draft)?;
        let (length, sum) = pour(&source, &copy)?;
        if length != before.len() || source.metadata()?.modified()? != before.modified()? {
            return Err(io::Error::other("it changed while it was read"));
        }
        set_like(&copy, before.mode() & 0o777, Time(before.mtime()))?;
        read_back(&copy, &sum)
    })?;
    Ok(before.len())
}

/// Copies a file, or merges a folder, to `to`, with the caller's own rights. Links inside it are
/// copied as links, and sockets and the like are left out.
pub fn copy_tree(from: &Path, to: &Path) -> Result<Amount> {
    let kind = fs::metadata(from)
        .doing(|| format!("read {}", from.display()))?
        .file_type();
    if crate::path::resolve(to).starts_with(crate::path::resolve(from)) {
        let cause = format!("{} would be copied into itself", from.display());
        return Err(Error::new(cause, "name only what is needed"));
    }
    let mut pending: Vec<(PathBuf, PathBuf, _)> = vec![(from.into(), to.into(), kind)];
    let (mut amount, mut folders) = (Amount::default(), Vec::new());
    while let Some((from, to, kind)) = pending.pop() {
        let mut copy = || {
            if kind.is_dir() {
                let mode = fs::metadata(&from)?.mode() & 0o777 | 0o700;
                std::os::unix::fs::DirBuilderExt::mode(fs::DirBuilder::new().recursive(true), mode)
                    .create(&to)?;
                folders.push(to.clone());
                for entry in fs::read_dir(&from)? {
                    let entry = entry?;
                    pending.push((entry.path(), to.join(entry.file_name()), entry.file_type()?));
                }
            } else if kind.is_symlink() {
                replace(&to, |draft| {
                    std::os::unix::fs::symlink(fs::read_link(&from)?, draft)
                })?;
            } else if kind.is_file() {
                let bytes = copy_file(&from, &to)?;
                amount += Amount { files: 1, bytes };
            }
            io::Result::Ok(())
        };
        copy().doing(|| format!("copy {} to {}", from.display(), to.display()))?;
    }
    // The new names must outlive a crash too, since the originals are about to be deleted.
    let folders = folders.iter().map(PathBuf::as_path).chain(to.parent());
    let mut folders = folders.filter_map(|folder| File::open(folder).ok());
    (folders.try_for_each(|folder| folder.sync_all()))
        .doing(|| format!("write {}", to.display()))?;
    Ok(amount)
}
