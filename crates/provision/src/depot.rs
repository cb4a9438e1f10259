//! The folder in which provisioning keeps what it knows. Each file is replaced whole, or not at all.

use std::fs::{self, DirBuilder, File};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::{Fault, Result, cannot};

/// The newest format of its files that this version reads.
const FORMAT: u32 = 1;

#[derive(Clone, Debug)]
pub struct Depot {
    path: PathBuf,
}

/// While it lives, no other process changes the same thing.
pub struct Lock(#[expect(dead_code, reason = "kept open, never read")] File);

#[derive(Serialize, Deserialize)]
struct Stored<T> {
    format: u32,
    content: T,
}

/// Tells one version of a file from the next.
pub(crate) type Version = Option<(u64, i64, i64)>;

impl Depot {
    pub fn in_home(home: &Path) -> Depot {
        Depot {
            path: home.join("provision"),
        }
    }

    pub(crate) fn join(&self, name: &str) -> PathBuf {
        self.path.join(name)
    }

    /// Something else in the same home.
    pub(crate) fn beside(&self, name: &str) -> PathBuf {
        self.path.with_file_name(name)
    }

    /// A folder of it, made if need be. Only the owner can enter, since it holds secrets.
    pub(crate) fn folder(&self, name: &str) -> Result<PathBuf> {
        let (home, path) = (self.path.parent().unwrap_or(&self.path), self.join(name));
        let made = fs::create_dir_all(home)
            .and_then(|()| DirBuilder::new().recursive(true).mode(0o700).create(&path));
        made.map_err(cannot("make", &path))?;
        Ok(path)
    }

    /// Waits for whoever has the lock of this name.
    pub(crate) fn lock(&self, name: &str) -> Result<Lock> {
        let path = self.folder("locks")?.join(name);
        let file = File::create(&path).and_then(|file| file.lock().map(|()| file));
        file.map(Lock).map_err(cannot("lock", &path))
    }

    /// Keeps revisions from being added or removed, for as long as the result lives.
    pub fn hold_still(&self) -> Result<Option<Lock>> {
        self.path.exists().then(|| self.lock("images")).transpose()
    }

    /// The names in a folder, without those that are still being written.
    pub(crate) fn list(&self, folder: &str) -> Result<Vec<String>> {
        let path = self.join(folder);
        let entries = match fs::read_dir(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
            entries => entries.map_err(cannot("read", &path))?,
        };
        let names = entries
            .flatten()
            .filter_map(|entry| entry.file_name().into_string().ok());
        let mut names = Vec::from_iter(names.filter(|name| !name.starts_with('.')));
        names.sort();
        Ok(names)
    }

    pub(crate) fn version(&self, name: &str) -> Version {
        let found = self.join(name).metadata().ok()?;
        Some((found.ino(), found.mtime(), found.mtime_nsec()))
    }

    /// `None` if there is no such file.
    pub(crate) fn read<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>> {
        let path = self.join(name);
        let bytes = match fs::read(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            bytes => bytes.map_err(cannot("read", &path))?,
        };
        let damaged = |error| {
            Fault::new(
                format!("{} is damaged: {error}", path.display()),
                "restore it from a backup",
            )
        };
        let stored: Stored<&serde_json::value::RawValue> =
            serde_json::from_slice(&bytes).map_err(damaged)?;
        if stored.format > FORMAT {
            return Err(Fault::new(
                format!("{} was written by a newer hpcsite", path.display()),
                "upgrade this one",
            ));
        }
        serde_json::from_str(stored.content.get())
            .map(Some)
            .map_err(damaged)
    }

    pub(crate) fn write<T: Serialize>(&self, name: &str, content: &T) -> Result<()> {
        self.put(name, &encode(content), true)
    }

    /// For what is only news, and need not outlast a crash.
    pub(crate) fn note<T: Serialize>(&self, name: &str, content: &T) -> Result<()> {
        self.put(name, &encode(content), false)
    }

    pub(crate) fn put(&self, name: &str, bytes: &[u8], durably: bool) -> Result<()> {
        let (folder, path) = (
            self.folder(name.rsplit_once('/').map_or("", |(folder, _)| folder))?,
            self.join(name),
        );
        let sync = |file: &File| if durably { file.sync_all() } else { Ok(()) };
        let replace = || {
            let mut file = tempfile::NamedTempFile::new_in(&folder)?;
            file.write_all(bytes)?;
            sync(file.as_file())?;
            file.persist(&path)?;
            sync(&File::open(&folder)?)
        };
        replace().map_err(cannot("write", &path))
    }

    pub(crate) fn remove(&self, name: &str) -> Result<()> {
        let path = self.join(name);
        match fs::remove_file(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
            removed => removed.map_err(cannot("remove", &path)),
        }
    }
}

fn encode<T: Serialize>(content: &T) -> Vec<u8> {
    let stored = Stored {
        format: FORMAT,
        content,
    };
    serde_json::to_vec(&stored).expect("these types have only text for keys")
}
