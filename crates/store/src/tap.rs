//! The pages that each commit has changed, read back from SQLite's write-ahead log.
//!
//! SQLite starts that log afresh only when it next writes. This connection is the one writer, and
//! looks after each commit, so it misses nothing.

use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::Path;

use crate::Store;
use crate::column::Columns;

/// Of the log, and of each frame in it. See "The WAL File Format" in SQLite's manual.
const HEADER: u64 = 32;
const FRAME_HEADER: usize = 24;

/// What turns the store's file, as it was at one commit, into what it is at a later one.
#[derive(Debug, Default)]
pub struct Pages {
    /// By their offsets.
    pub pages: BTreeMap<u64, Vec<u8>>,
    /// The file's length afterwards.
    pub length: u64,
}

pub(crate) struct Tap {
    log: File,
    page_size: u64,
    /// It changes when the log starts afresh.
    salt: [u8; 8],
    frames_read: u64,
    written: Pages,
}

impl Tap {
    fn read(&mut self, store: &Store) -> io::Result<()> {
        let frames = store.one("PRAGMA wal_checkpoint(NOOP)", [], |row| row.unsigned(1));
        let (frames, mut salt) = (frames.map_err(io::Error::other)?, [0; 8]);
        if frames > 0 {
            self.log.read_exact_at(&mut salt, 16)?;
        }
        let first = if salt == self.salt {
            self.frames_read
        } else {
            0
        };
        let mut frame = vec![0; FRAME_HEADER + self.page_size as usize];
        for index in first..frames {
            let offset = HEADER + index * frame.len() as u64;
            self.log.read_exact_at(&mut frame, offset)?;
            let number = |place: usize| u64::from(u32::from_be_bytes(frame.as_chunks().0[place]));
            let offset = number(0).saturating_sub(1) * self.page_size;
            (self.written.pages).insert(offset, frame[FRAME_HEADER..].to_vec());
            // Only the last frame of a commit has the count of pages.
            if number(1) > 0 {
                self.written.length = number(1) * self.page_size;
            }
        }
        (self.salt, self.frames_read) = (salt, frames);
        Ok(())
    }
}

impl Store {
    /// From now on, [`Store::take_pages`] gives all that the file at `path` may lack. Call it
    /// between a commit and the next write.
    pub fn start_tap(&self, path: &Path) -> io::Result<()> {
        let sql = "SELECT page_size, page_count FROM pragma_page_size, pragma_page_count";
        let sizes = self.one(sql, [], |row| Ok((row.unsigned(0)?, row.unsigned(1)?)));
        let (page_size, pages) = sizes.map_err(io::Error::other)?;
        let mut log = path.as_os_str().to_owned();
        log.push("-wal");
        let mut tap = Tap {
            log: File::open(log)?,
            page_size,
            salt: [0; 8],
            frames_read: 0,
            written: Pages {
                pages: BTreeMap::new(),
                length: page_size * pages,
            },
        };
        tap.read(self)?;
        self.tap.replace(Some(tap));
        Ok(())
    }

    pub fn stop_tap(&self) {
        self.tap.take();
    }

    /// Those of the commits since the last call. `None` if there is no tap, or it has failed.
    pub fn take_pages(&self) -> Option<Pages> {
        let mut tap = self.tap.borrow_mut();
        let written = &mut tap.as_mut()?.written;
        Some(Pages {
            pages: std::mem::take(&mut written.pages),
            length: written.length,
        })
    }

    pub(crate) fn tap_commit(&self) {
        (self.tap.borrow_mut()).take_if(|tap| tap.read(self).is_err());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_pages_rebuild_the_store_through_checkpoints_and_rollbacks() {
        let folder = tempfile::tempdir().unwrap();
        let [path, replica, probe] = ["a", "b", "c"].map(|name| folder.path().join(name));
        let store = Store::open(&path).unwrap();
        store.start_tap(&path).unwrap();
        let copied = std::process::Command::new("cp")
            .args([&path, &replica])
            .status();
        assert!(copied.unwrap().success());
        let file = File::options().write(true).open(&replica).unwrap();
        for round in 0..40_usize {
            let text = format!("{round} ").repeat(round * round % 7 * 100_000);
            store.put_site_text(&text).unwrap();
            store.commit().unwrap();
            store
                .put_site_text(&"lost".repeat(round % 13 / 12 * 6_000_000))
                .unwrap();
            store.roll_back().unwrap();
            if round % 3 > 0 {
                continue;
            }
            let Pages { pages, length } = store.take_pages().unwrap();
            for (offset, page) in pages {
                file.write_all_at(&page, offset).unwrap();
            }
            file.set_len(length).unwrap();
            std::fs::copy(&replica, &probe).unwrap();
            let rebuilt = Store::open_copy(&probe).unwrap();
            rebuilt.check().unwrap();
            assert!(rebuilt.site_text().unwrap() == Some(text), "round {round}");
        }
    }
}
