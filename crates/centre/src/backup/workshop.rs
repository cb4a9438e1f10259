//! Where a backup is made or unpacked, until it is whole.

use std::fs::{self, File};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use super::archive::{self, Manifest};

const WORKSHOP: &str = ".hpcsite-backup-";
const FREE_EVERY: u64 = 4 << 20;

/// A folder that is removed with its value or, if its process is killed, by the next one made there.
pub struct Workshop {
    folder: TempDir,
    /// The same folder, whatever the owner of its parent does with its name.
    opened: File,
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
        let flags = nix::libc::O_DIRECTORY | nix::libc::O_NOFOLLOW;
        let opened = (File::options().read(true).custom_flags(flags)).open(&folder)?;
        let held = tempfile::NamedTempFile::new_in(&folder)?;
        // On a file system without locks, it is only never cleared away.
        let _ = held.as_file().lock();
        let _held = held.persist(folder.path().join("held"))?;
        Ok(Workshop {
            folder,
            opened,
            _held,
        })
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
        shrink(&Path::new("/proc/self/fd").join(self.opened.as_raw_fd().to_string()));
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

#[test]
fn only_its_own_files_are_freed_though_its_name_leads_elsewhere() {
    let parent = tempfile::tempdir().unwrap();
    let [moved, other] = ["moved", "other"].map(|name| parent.path().join(name));
    let workshop = Workshop::within(parent.path()).unwrap();
    fs::rename(workshop.path(), &moved).unwrap();
    fs::create_dir(&other).unwrap();
    std::os::unix::fs::symlink(&other, workshop.path()).unwrap();
    let files = [moved, other].map(|folder| File::create(folder.join("large")).unwrap());
    for file in &files {
        file.set_len(3 * FREE_EVERY).unwrap();
    }
    drop(workshop);
    let steps = files.map(|file| file.metadata().unwrap().len() / FREE_EVERY);
    assert_eq!(steps, [1, 3]);
}
