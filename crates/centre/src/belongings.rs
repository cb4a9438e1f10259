//! The files of a home that a backup and a standby need besides the store. The site file is not
//! among them, since the store has the one that is in force.

use std::fs::{self, DirBuilder, File, Metadata};
use std::io::{self, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use site::Time;

use crate::Home;

const KEPT: [&str; 3] = ["nodes.secret", "portal.port", "provision"];
/// Of use only to the process that made them.
const LEFT: [&str; 2] = ["provision/locks", "provision/scratch"];

/// Whether a name that has come from elsewhere is one of them.
fn is_belonging(name: &str) -> bool {
    let is_in = |folder: &&str| Path::new(name).starts_with(folder);
    let is_plain = |part: &str| !part.is_empty() && !part.starts_with('.');
    KEPT.iter().any(is_in) && !LEFT.iter().any(is_in) && name.split('/').all(is_plain)
}

/// The oldest first, so that none comes before what it refers to.
pub fn list(home: &Path) -> io::Result<Vec<(String, Metadata)>> {
    let (mut ahead, mut files) = (Vec::from(KEPT.map(str::to_owned)), Vec::new());
    while let Some(name) = ahead.pop() {
        match home.join(&name).metadata() {
            Ok(found) if found.is_dir() => {
                for entry in fs::read_dir(home.join(&name))? {
                    let inner = format!("{name}/{}", entry?.file_name().display());
                    ahead.extend(is_belonging(&inner).then_some(inner));
                }
            }
            Ok(found) => files.extend(found.is_file().then_some((name, found))),
            Err(error) if error.kind() == io::ErrorKind::NotFound => {}
            Err(error) => return Err(error),
        }
    }
    files.sort_by_key(|(_, found)| found.modified().ok());
    Ok(files)
}

/// Where one of them goes, with its folders made.
pub fn place(home: &Path, name: &str) -> io::Result<PathBuf> {
    if !is_belonging(name) {
        let name = site::text::quoted(name);
        return Err(io::Error::other(format!("{name} is no file of a centre")));
    }
    let path = home.join(name);
    let folder = path.parent().unwrap_or(home);
    DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(folder)?;
    Ok(path)
}

/// Puts a small file in place, whole and for good.
pub fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let folder = path.parent().unwrap_or(path);
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(bytes)?;
    file.as_file().sync_all()?;
    file.persist(path)?;
    File::open(folder)?.sync_all()
}

/// As `20261225T153000Z`, for the names of files.
pub fn stamp(at: Time) -> String {
    let utc = at.civil(&jiff::tz::TimeZone::UTC).unwrap_or_default();
    utc.strftime("%Y%m%dT%H%M%SZ").to_string()
}

impl Home {
    /// The store, and the two files that SQLite keeps beside it.
    pub(crate) fn store_files(&self) -> [PathBuf; 3] {
        ["db", "db-wal", "db-shm"].map(|ending| self.store().with_extension(ending))
    }

    /// Moves those of `paths` that exist into a new folder of the home, and returns it.
    pub(crate) fn set_aside(&self, paths: &[PathBuf]) -> io::Result<Option<PathBuf>> {
        let mut present = paths
            .iter()
            .filter(|path| path.symlink_metadata().is_ok())
            .peekable();
        if present.peek().is_none() {
            return Ok(None);
        }
        let name = format!("set-aside-{}-", stamp(Time::now()));
        let folder = tempfile::TempDir::with_prefix_in(name, self.path())?.keep();
        for path in present {
            fs::rename(path, folder.join(path.file_name().unwrap_or_default()))?;
        }
        Ok(Some(folder))
    }

    /// Makes `text` the site file, and sets aside one that differs.
    pub(crate) fn take_site_file(&self, text: &str) -> io::Result<Option<PathBuf>> {
        let path = self.site_file();
        if site::Site::load(&path).is_ok_and(|loaded| loaded.text == text) {
            return Ok(None);
        }
        let aside = self.set_aside(std::slice::from_ref(&path))?;
        replace(&path, text.as_bytes())?;
        fs::set_permissions(path, std::os::unix::fs::PermissionsExt::from_mode(0o644))?;
        Ok(aside)
    }
}
