//! The three patterns of parallel I/O, and the rates of metadata, from this host.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Instant;

use protocol::IoPattern;
use serde::Serialize;
use site::Bytes;

use crate::copy::evict;
use crate::{Doing, Error, Result};

#[derive(Clone, Copy, Debug, Serialize)]
pub struct Bench {
    pub tasks: u64,
    /// Of each pattern, over all tasks.
    pub bytes: Bytes,
    /// Of each read and write.
    pub block: Bytes,
    pub files: u64,
}

#[derive(Debug, Serialize)]
pub struct Rates {
    #[serde(flatten)]
    pub bench: Bench,
    pub patterns: Vec<Throughput>,
    pub creates_per_s: f64,
    pub stats_per_s: f64,
    pub removes_per_s: f64,
}

#[derive(Debug, Serialize)]
pub struct Throughput {
    pub pattern: IoPattern,
    pub write_bytes_per_s: f64,
    pub read_bytes_per_s: f64,
}

struct Run<'a> {
    bench: Bench,
    folder: PathBuf,
    stop: &'a AtomicBool,
}

/// The seconds until the last of `tasks` has done its work.
fn together(tasks: u64, work: impl Fn(u64) -> io::Result<()> + Sync) -> io::Result<f64> {
    let (began, work) = (Instant::now(), &work);
    std::thread::scope(|scope| {
        let start = |task| std::thread::Builder::new().spawn_scoped(scope, move || work(task));
        let threads = (0..tasks).map(start).collect::<io::Result<Vec<_>>>()?;
        let broken = |_| Err(io::Error::other("a task broke down"));
        threads
            .into_iter()
            .try_for_each(|thread| thread.join().unwrap_or_else(broken))
    })?;
    Ok(began.elapsed().as_secs_f64())
}

/// Bytes that no file system can compress.
fn noise(length: usize) -> Vec<u8> {
    let next = |state: &u64| {
        Some(
            state
                .wrapping_mul(6_364_136_223_846_793_005)
                .wrapping_add(1),
        )
    };
    let states = std::iter::successors(Some(1), next);
    states
        .flat_map(|state| ((state >> 32) as u32).to_le_bytes())
        .take(length)
        .collect()
}

impl Run<'_> {
    fn go_on(&self) -> io::Result<()> {
        match self.stop.load(Relaxed) {
            true => Err(io::ErrorKind::Interrupted.into()),
            false => Ok(()),
        }
    }

    fn pattern(&self, pattern: IoPattern) -> io::Result<Throughput> {
        let Bench { bytes, block, .. } = self.bench;
        let tasks = if pattern == IoPattern::OneWriter {
            1
        } else {
            self.bench.tasks
        };
        let (blocks, is_shared) = (bytes.0 / block.0 / tasks, pattern == IoPattern::SharedFile);
        let path = |task| {
            self.folder
                .join(format!("data.{}", if is_shared { 0 } else { task }))
        };
        let open = |task| {
            File::options()
                .read(true)
                .write(true)
                .create(true)
                .truncate(false)
                .open(path(task))
        };
        // In a shared file the tasks' blocks alternate, as the slices of an array do.
        let offsets = |task| {
            (0..blocks).map(move |nth| block.0 * if is_shared { nth * tasks + task } else { nth })
        };
        let noise = noise(block.0 as usize);
        let writing = together(tasks, |task| {
            let (file, mut data) = (open(task)?, noise.clone());
            for offset in offsets(task) {
                self.go_on()?;
                data[..8].copy_from_slice(&(offset + task).to_le_bytes());
                file.write_all_at(&data, offset)?;
            }
            file.sync_all()
        })?;
        (0..tasks).try_for_each(|task| evict(&open(task)?))?;
        let reading = together(tasks, |task| {
            let (file, mut data) = (open(task)?, vec![0; noise.len()]);
            for offset in offsets(task) {
                self.go_on()?;
                file.read_exact_at(&mut data, offset)?;
                if data[..8] != (offset + task).to_le_bytes() {
                    return Err(io::Error::other("a block reads back differently"));
                }
            }
            Ok(())
        })?;
        (0..if is_shared { 1 } else { tasks }).try_for_each(|task| fs::remove_file(path(task)))?;
        let moved = (blocks * tasks * block.0) as f64;
        Ok(Throughput {
            pattern,
            write_bytes_per_s: (moved / writing).round(),
            read_bytes_per_s: (moved / reading).round(),
        })
    }

    /// All tasks work in one folder, which is what strains a metadata server.
    fn each_file(&self, work: impl Fn(PathBuf) -> io::Result<()> + Sync) -> io::Result<f64> {
        let Bench { tasks, files, .. } = self.bench;
        let seconds = together(tasks, |task| {
            let mut own = (task..files).step_by(tasks as usize);
            own.try_for_each(|nth| {
                self.go_on()
                    .and_then(|()| work(self.folder.join(nth.to_string())))
            })
        })?;
        Ok((files as f64 / seconds).round())
    }

    fn all(&self) -> io::Result<Rates> {
        let patterns = [
            IoPattern::OneWriter,
            IoPattern::SharedFile,
            IoPattern::FilePerProcess,
        ];
        Ok(Rates {
            bench: self.bench,
            patterns: (patterns.into_iter().map(|it| self.pattern(it)))
                .collect::<io::Result<_>>()?,
            creates_per_s: self.each_file(|path| File::create_new(path).map(drop))?,
            stats_per_s: self.each_file(|path| fs::symlink_metadata(path).map(drop))?,
            removes_per_s: self.each_file(fs::remove_file)?,
        })
    }
}

impl Bench {
    /// Works in a new folder inside `folder`, and removes it. `stop` ends it early.
    pub fn run(self, folder: &Path, stop: &AtomicBool) -> Result<Rates> {
        let buffers = self.block.0.saturating_mul(self.tasks);
        if self.block.0 < 8 || self.tasks == 0 || buffers > self.bytes.0.min(Bytes::GIB.0 * 4) {
            return Err(Error::new(
                format!(
                    "{} cannot be moved by {} tasks in blocks of {}",
                    self.bytes, self.tasks, self.block
                ),
                "give each task at least one block of 8 B or more, and all their blocks at most 4 GiB",
            ));
        }
        let testing = || format!("test {}", folder.display());
        let disk = rustix::fs::statvfs(folder).doing(testing)?;
        let free = Bytes(disk.f_bavail.saturating_mul(disk.f_frsize));
        if self.bytes.0 > free.0 / 2 {
            let cause = format!(
                "{} is over half of the {free} that are free there",
                self.bytes
            );
            return Err(Error::new(cause, "give a smaller --size"));
        }
        let run = Run {
            bench: self,
            folder: folder.join(format!("hpcsite-bench-{}", std::process::id())),
            stop,
        };
        fs::create_dir(&run.folder).doing(testing)?;
        let rates = run.all();
        let removed = fs::remove_dir_all(&run.folder);
        rates
            .and_then(|rates| removed.map(|()| rates))
            .doing(testing)
    }
}
