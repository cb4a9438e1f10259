//! Where a backup is made or unpacked, until it is whole.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use super::archive::{self, Manifest};

const WORKSHOP: &str = ".hpcsite-backup-";
const FREE_EVERY: u64 = 4 << 20;

/// A folder that is removed with its value or, if its process is killed, by the next one made there.
pub struct Workshop {
    folder: TempDir,
    _held: File,
}

impl Workshop {
    pub fn within(parent: &Path) -> io::Result<Workshop> {
        for entry in fs::read_dir(parent)?.flatten() {
            let is_ours = entry
                .file_name()
                .as_encoded_bytes()
                .starts_with(WORKSHOP.as_bytes());
            let is_free = || {
                File::open(entry.path().join("held"))
                    .is_ok_and(|file| file.try_lock_shared().is_ok())
            };
            if is_ours && is_free() {
                let _ = fs::remove_dir_all(entry.path());
            }
        }
        let folder = TempDir::with_prefix_in(WORKSHOP, parent)?;
        let held = tempfile::NamedTempFile::new_in(&folder)?;
        // On a file system without locks, it is only never cleared away.
        let _ = held.as_file().lock();
        let _held = held.persist(folder.path().join("held"))?;
        Ok(Workshop { folder, _held })
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    pub fn join(&self, name: &str) -> PathBuf {
        self.path().join(name)
    }

    pub fn unpack(&self, file: &Path) -> io::Result<(PathBuf, Manifest)> {
        let home = self.join("home");
        fs::create_dir(&home)?;
        archive::read(file, Some(&home)).map(|manifest| (home, manifest))
    }
}

impl Drop for Workshop {
    fn drop(&mut self) {
        shrink(self.path());
    }
}

/// Frees large files a little at a time. All at once would hold up the centre's syncs.
fn shrink(folder: &Path) {
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        match entry.metadata() {
            Ok(found) if found.is_dir() => shrink(&entry.path()),
            Ok(found) if found.is_file() => {
                let _ = File::options()
                    .write(true)
                    .open(entry.path())
                    .and_then(|file| {
                        (1..found.len() / FREE_EVERY).rev().try_for_each(|step| {
                            file.set_len(step * FREE_EVERY)?;
                            file.sync_all()
                        })
                    });
            }
            _ => {}
        }
    }
}
