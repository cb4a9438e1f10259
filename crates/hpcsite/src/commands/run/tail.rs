//! Following the files that a job writes.

use std::fs::File;
use std::io::{self, Seek, SeekFrom, Write};
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

/// The kernel stamps files by a clock that may lag this much.
const STAMP_LAG: Duration = Duration::from_millis(10);

/// The output files being followed.
pub struct Tails {
    /// A file last written before this is an earlier job's, about to be truncated.
    since: SystemTime,
    /// What files that will be appended to held before.
    skipped: Vec<(PathBuf, u64)>,
    /// With JSON on stdout, the job's output goes to stderr.
    all_to_stderr: bool,
    open: Vec<Tail>,
}

struct Tail {
    path: PathBuf,
    offset: u64,
    since: SystemTime,
    to_stderr: bool,
}

impl Tails {
    /// Call it just before the job is submitted.
    pub fn new(details: &protocol::Details, all_to_stderr: bool) -> Tails {
        let appended = [&details.stdout, &details.stderr]
            .into_iter()
            .flatten()
            .filter(|_| details.append == Some(true));
        let paths = appended.map(|pattern| details.work_dir.as_path().join(pattern.as_path()));
        let skipped = paths
            .filter_map(|path| Some((path.clone(), path.metadata().ok()?.len())))
            .collect();
        Tails {
            since: SystemTime::now() - STAMP_LAG,
            skipped,
            all_to_stderr,
            open: Vec::new(),
        }
    }

    /// Adds a job's standard output and error.
    pub fn watch(&mut self, files: &[Option<PathBuf>; 2]) {
        for (path, to_stderr) in files.iter().zip([self.all_to_stderr, true]) {
            if let Some(path) = path
                .clone()
                .filter(|path| self.open.iter().all(|tail| tail.path != *path))
            {
                let offset = self
                    .skipped
                    .iter()
                    .find(|(skipped, _)| *skipped == path)
                    .map_or(0, |&(_, length)| length);
                self.open.push(Tail {
                    path,
                    offset,
                    since: self.since,
                    to_stderr,
                });
            }
        }
    }

    pub fn copy(&mut self) -> io::Result<()> {
        self.open
            .iter_mut()
            .try_for_each(|tail| match tail.to_stderr {
                true => tail.copy(&mut io::stderr()),
                false => tail
                    .copy(&mut io::stdout())
                    .and_then(|()| io::stdout().flush()),
            })
    }
}

impl Tail {
    /// Copies what is new. A file that is not there yet, or is no plain file, has nothing new.
    fn copy(&mut self, out: &mut impl Write) -> io::Result<()> {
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
