//! Following a file that a job writes.

use std::fs::File;
use std::io::{self, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

/// The kernel stamps files by a clock that may lag this much.
const STAMP_LAG: Duration = Duration::from_millis(10);

pub struct Tail {
    path: PathBuf,
    offset: u64,
    /// A file last written before this is an earlier job's, about to be truncated.
    since: SystemTime,
}

impl Tail {
    pub fn new(path: &Path, offset: u64, since: SystemTime) -> Tail {
        Tail {
            path: path.to_owned(),
            offset,
            since: since - STAMP_LAG,
        }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Copies what is new. A file that is not there yet, or is no plain file, has nothing new.
    pub fn copy(&mut self, out: &mut impl Write) -> io::Result<()> {
        let current = self.path.metadata().ok().filter(|file| {
            file.is_file() && file.modified().is_ok_and(|written| written >= self.since)
        });
        let Some((length, mut file)) =
            current.and_then(|found| Some((found.len(), File::open(&self.path).ok()?)))
        else {
            return Ok(());
        };
        if length < self.offset {
            self.offset = 0;
        }
        file.seek(SeekFrom::Start(self.offset))?;
        self.offset += io::copy(&mut file, out)?;
        Ok(())
    }
}
