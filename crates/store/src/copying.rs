//! Copying the store while it is in use, and looking for damage.

use std::fs::File;
use std::path::Path;

use rusqlite::Connection;
use rusqlite::backup::{Backup, StepResult};
use rusqlite::config::DbConfig;

use crate::open::create_private;
use crate::{Error, Result, Store};

/// Between two syncs of a copy. A long sync would hold up the centre's own.
const PAGES_A_STEP: i32 = 512;

impl Store {
    /// Its format, or the damage that it has. `wholly` reads every page. It writes nothing.
    pub fn examine(path: &Path, wholly: bool) -> Result<usize> {
        let store = Store::open_to_read(path)?;
        let format = store.format(path)?;
        if wholly { store.check() } else { Ok(()) }.map(|()| format)
    }

    /// Reads every page, and fails at the first that is not as SQLite left it.
    pub fn check(&self) -> Result<()> {
        match self.one("PRAGMA quick_check(1)", [], |row| row.get::<_, String>(0))? {
            verdict if verdict == "ok" => Ok(()),
            fault => Err(Error::Damaged(
                fault.lines().last().unwrap_or("").to_owned(),
            )),
        }
    }

    /// Keeps SQLite from writing to the file as it closes.
    pub fn leave_as_it_is(&self) {
        let _ = (self.db).set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true);
    }

    /// Copies what a store that was opened to read sees into an empty file, page by page.
    pub fn copy_to(&self, path: &Path) -> Result<()> {
        let failed = |cause| Error::Open {
            path: path.to_owned(),
            cause,
        };
        self.format(path)?;
        create_private(path)?;
        let (file, mut copy) = (File::open(path).map_err(failed)?, alone(path)?);
        copy.execute_batch("PRAGMA journal_mode = OFF")?;
        let backup = Backup::new(&self.db, &mut copy)?;
        loop {
            match backup.step(PAGES_A_STEP)? {
                StepResult::Done => return Ok(()),
                StepResult::More => file.sync_data().map_err(failed)?,
                _ => return Err(failed(std::io::ErrorKind::ResourceBusy.into())),
            }
        }
    }

    /// Opens and migrates a copy that will be thrown away, on any file system.
    pub fn open_copy(path: &Path) -> Result<Store> {
        let store = Store::from(alone(path)?)?;
        store.migrate(store.format(path)?)?;
        Ok(store)
    }
}

/// Nothing else has the file open, so it needs no shared memory.
fn alone(path: &Path) -> Result<Connection> {
    let db = Connection::open(path)?;
    db.execute_batch("PRAGMA locking_mode = EXCLUSIVE; PRAGMA synchronous = OFF")?;
    Ok(db)
}
