//! Opening the file, and bringing its format up to date.

use std::fs::File;
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::Path;
use std::time::Duration;

use rusqlite::config::DbConfig;
use rusqlite::{Connection, ErrorCode, OpenFlags};

use crate::{Error, Result, Store};

/// Migration `n` takes a store from format `n` to `n + 1`. A released one is never edited.
const MIGRATIONS: [&str; 3] = [
    concat!(
        include_str!("../migrations/1/centre.sql"),
        include_str!("../migrations/1/people.sql"),
        include_str!("../migrations/1/reports.sql"),
        include_str!("../migrations/1/desk.sql"),
    ),
    concat!(
        include_str!("../migrations/2/duty.sql"),
        include_str!("../migrations/2/nodes.sql"),
        include_str!("../migrations/2/software.sql"),
        include_str!("../migrations/2/storage.sql"),
    ),
    include_str!("../migrations/3/spending.sql"),
];

/// The format that this build writes.
pub const FORMAT: usize = MIGRATIONS.len();

/// "hpcs", in SQLite's header.
const APPLICATION_ID: i32 = 0x6870_6373;

const USER_VERSION_AT: u64 = 60;

const CACHE_KIB: i32 = 16 << 10;
/// Many runs change a page of an index for each user and project. Pages that the cache cannot hold
/// until the commit are written, read back and written again.
const WIDE_CACHE_KIB: i32 = 128 << 10;

/// By their magic numbers in `statfs`.
const SHARED_FILE_SYSTEMS: [(u32, &str); 7] = [
    (0x6969, "NFS"),
    (0x0BD0_0BD0, "Lustre"),
    (0x4750_4653, "GPFS"),
    (0x1983_0326, "BeeGFS"),
    (0x00C3_6400, "CephFS"),
    (0xFF53_4D42, "CIFS"),
    (0xFE53_4D42, "SMB"),
];

/// SQLite gives its other files the mode of this one. Scripts and environments are private.
pub(crate) fn create_private(path: &Path) -> Result<()> {
    let created = File::options()
        .append(true)
        .create(true)
        .mode(0o600)
        .open(path);
    created.map(drop).map_err(|cause| Error::Open {
        path: path.to_owned(),
        cause,
    })
}

impl Store {
    /// Opens the store for writing, making or migrating it if need be.
    pub fn open(path: &Path) -> Result<Store> {
        Store::check_place(path.parent().unwrap_or(path))?;
        create_private(path)?;
        let store = Store::from(Connection::open(path)?)?;
        let found = store.format(path)?;
        store
            .db
            .execute_batch("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;")?;
        store.db.pragma_update(None, "cache_size", -CACHE_KIB)?;
        // Once one statement's journal has spilt into a file, the rest of its transaction's do too.
        store.db.pragma_update(None, "temp_store", "MEMORY")?;
        store.migrate(found)?;
        Ok(store)
    }

    /// A view of the store as it was when this first reads.
    pub fn open_to_read(path: &Path) -> Result<Store> {
        let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        let store = Store::from(Connection::open_with_flags(path, flags)?)?;
        store.db.execute_batch("BEGIN")?;
        Ok(store)
    }

    /// Ends a reader's view, so that its next read begins a new one.
    pub fn let_go(&self) -> Result<()> {
        self.sums.forget();
        Ok(self.db.execute_batch("COMMIT; BEGIN")?)
    }

    /// A store that lasts as long as the value, for simulations.
    pub fn in_memory() -> Result<Store> {
        let store = Store::from(Connection::open_in_memory()?)?;
        store.migrate(0)?;
        Ok(store)
    }

    /// Copies what has been committed into a new file.
    pub fn save_as(&self, path: &Path) -> Result<()> {
        create_private(path)?;
        let name = path.as_os_str().as_encoded_bytes();
        self.db.execute("VACUUM INTO cast(?1 AS TEXT)", [name])?;
        Ok(())
    }

    /// Lets the cache grow until the next commit.
    pub fn expect_many_runs(&self) -> Result<()> {
        self.has_wide_cache.set(true);
        Ok(self.db.pragma_update(None, "cache_size", -WIDE_CACHE_KIB)?)
    }

    pub(crate) fn narrow_cache(&self) -> Result<()> {
        if self.has_wide_cache.take() {
            self.db.pragma_update(None, "cache_size", -CACHE_KIB)?;
        }
        Ok(())
    }

    /// Refuses a folder on a shared file system.
    pub fn check_place(folder: &Path) -> Result<()> {
        let path = || folder.to_owned();
        let found = nix::sys::statfs::statfs(folder).map_err(|errno| Error::Open {
            path: path(),
            cause: errno.into(),
        })?;
        match SHARED_FILE_SYSTEMS
            .iter()
            .find(|(magic, _)| *magic == found.filesystem_type().0 as u32)
        {
            Some(&(_, kind)) => Err(Error::SharedFileSystem { path: path(), kind }),
            None => Ok(()),
        }
    }

    /// Refuses a newer format by the header alone, for a file that is being written without SQLite.
    pub fn check_header(path: &Path) -> Result<()> {
        let mut format = [0; 4];
        let _ = File::open(path).and_then(|file| file.read_exact_at(&mut format, USER_VERSION_AT));
        match u32::from_be_bytes(format) as usize {
            ..=FORMAT => Ok(()),
            found => Err(Error::Newer {
                path: path.to_owned(),
                found,
            }),
        }
    }

    pub(crate) fn from(db: Connection) -> Result<Store> {
        db.busy_timeout(Duration::from_secs(5))?;
        db.set_prepared_statement_cache_capacity(104);
        // Otherwise SQLite plans a statement again whenever its parameters change.
        db.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_QPSG, true)?;
        Ok(Store {
            db,
            sums: Default::default(),
            has_wide_cache: false.into(),
            commits: 0.into(),
            tap: Default::default(),
        })
    }

    pub(crate) fn format(&self, path: &Path) -> Result<usize> {
        let header = "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_schema) FROM pragma_application_id, pragma_user_version";
        let header = self
            .db
            .query_row(header, [], |row| <(i32, u32, u32)>::try_from(row));
        match header {
            Ok((0, 0, 0)) => Ok(0),
            Ok((APPLICATION_ID, found, _)) if found as usize <= FORMAT => Ok(found as usize),
            Ok((APPLICATION_ID, found, _)) => Err(Error::Newer {
                path: path.to_owned(),
                found: found as usize,
            }),
            Err(error) if error.sqlite_error_code() != Some(ErrorCode::NotADatabase) => {
                Err(error.into())
            }
            _ => Err(Error::Foreign(path.to_owned())),
        }
    }

    /// Each step is one transaction, so an interrupted migration leaves a whole earlier format.
    pub(crate) fn migrate(&self, from: usize) -> Result<()> {
        for (format, migration) in (1..).zip(MIGRATIONS).skip(from) {
            let transaction = self.db.unchecked_transaction()?;
            transaction.execute_batch(migration)?;
            transaction.pragma_update(None, "application_id", APPLICATION_ID)?;
            transaction.pragma_update(None, "user_version", format)?;
            transaction.commit()?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::PermissionsExt;

    use super::*;

    #[test]
    fn only_commits_survive_and_the_file_is_private() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("store.db");
        let store = Store::open(&path).unwrap();
        store.put_site_text("kept").unwrap();
        store.commit().unwrap();
        store.put_site_text("lost").unwrap();
        let seen = Store::open_to_read(&path).unwrap().site_text().unwrap();
        assert_eq!(seen.as_deref(), Some("kept"));
        drop(store);
        assert_eq!(
            Store::open(&path).unwrap().site_text().unwrap().as_deref(),
            Some("kept")
        );
        assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    }

    #[test]
    fn a_newer_or_foreign_file_is_refused_and_left_alone() {
        let folder = tempfile::tempdir().unwrap();
        let [newer, foreign, junk] =
            ["newer", "foreign", "junk"].map(|name| folder.path().join(name));
        Store::open(&newer)
            .unwrap()
            .db
            .pragma_update(None, "user_version", 99)
            .unwrap();
        Connection::open(&foreign)
            .unwrap()
            .execute_batch("CREATE TABLE t (x)")
            .unwrap();
        std::fs::write(
            &junk,
            "not a database at all, though long enough to have a header".repeat(9),
        )
        .unwrap();
        for (path, message) in [
            (newer, "has format 99"),
            (foreign, "not a store"),
            (junk, "not a store"),
        ] {
            let before = std::fs::read(&path).unwrap();
            let error = Store::open(&path).err().unwrap().to_string();
            assert!(error.contains(message), "{error}");
            assert_eq!(std::fs::read(&path).unwrap(), before);
        }
    }
}
