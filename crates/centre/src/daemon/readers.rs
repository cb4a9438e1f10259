//! Read-only connections to the store, kept for a while: opening one costs more than most reads.

use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use store::Store;

const MOST_KEPT: usize = 4;
const KEPT_FOR: Duration = Duration::from_secs(10);

/// Each with the time of its last use, the latest last. `None` once no more are to be kept.
type Idle = Option<Vec<(Store, Instant)>>;

pub struct Readers {
    pub path: PathBuf,
    idle: Mutex<Idle>,
}

impl Readers {
    pub fn new(path: PathBuf) -> Readers {
        Readers {
            path,
            idle: Mutex::new(Some(Vec::new())),
        }
    }

    fn idle(&self) -> MutexGuard<'_, Idle> {
        self.idle.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// `read` sees one moment of the store, which is no earlier than this call.
    pub fn with<T, E: From<store::Error>>(
        &self,
        read: impl FnOnce(&Store) -> Result<T, E>,
    ) -> Result<T, E> {
        let kept = self.idle().as_mut().and_then(Vec::pop);
        let store = kept.map_or_else(|| Store::open_to_read(&self.path), |(store, _)| Ok(store))?;
        let value = read(&store)?;
        if store.let_go().is_ok()
            && let Some(idle) = self.idle().as_mut().filter(|idle| idle.len() < MOST_KEPT)
        {
            idle.push((store, Instant::now()));
        }
        Ok(value)
    }

    /// Gives back the memory of those that nobody has wanted of late.
    pub fn trim(&self) {
        if let Some(idle) = &mut *self.idle() {
            idle.retain(|(_, used)| used.elapsed() < KEPT_FOR);
        }
    }

    /// The writer must be the last to close, for only it can fold SQLite's log into the file.
    pub fn close(&self) {
        self.idle().take();
    }
}

#[test]
fn a_kept_reader_sees_later_commits_and_none_outlives_the_writer() {
    let folder = tempfile::tempdir().unwrap();
    let readers = Readers::new(folder.path().join("store.db"));
    let writer = Store::open(&readers.path).unwrap();
    for text in ["first", "second"] {
        writer.put_site_text(text).unwrap();
        writer.commit().unwrap();
        assert_eq!(
            readers.with(Store::site_text).unwrap().as_deref(),
            Some(text)
        );
        assert_eq!(readers.idle().as_ref().map(Vec::len), Some(1));
    }
    readers.close();
    readers.with(Store::site_text).unwrap();
    drop(writer);
    assert!(!folder.path().join("store.db-wal").exists());
}
