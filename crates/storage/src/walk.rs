//! Visiting a tree on several threads, in memory that does not grow with it.
//!
//! A task reads one batch of a folder's entries. The rest of the folder goes back on the stack for
//! any thread to take, and its subfolders go on top of that, so one huge folder is shared out and
//! only a batch for each level is ever pending.

use std::mem::MaybeUninit;
use std::ops::{ControlFlow, Range};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use rustix::fs::RawDir;
use rustix::io::Errno;
use serde::Serialize;

use crate::dir::{Dir, Facts};
use crate::path;

const BATCH_BYTES: usize = 32 << 10;
const MOST_NAMED: usize = 20;
/// All of a walk, in the units of [`Progress`].
const WHOLE: u64 = 1 << 62;

#[derive(Clone, Copy)]
pub struct Walk<'a> {
    pub threads: usize,
    /// The most entries a second.
    pub rate: Option<u32>,
    pub progress: Option<&'a Progress>,
}

impl Default for Walk<'_> {
    fn default() -> Self {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        Walk {
            threads: cores.clamp(2, 16),
            rate: None,
            progress: None,
        }
    }
}

#[derive(Default)]
pub struct Progress {
    entries: AtomicU64,
    done: AtomicU64,
}

impl Progress {
    pub fn entries(&self) -> u64 {
        self.entries.load(Relaxed)
    }

    /// A guess from 0 to 1, which takes the subfolders of a folder to be of one size.
    pub fn share(&self) -> f64 {
        self.done.load(Relaxed) as f64 / WHOLE as f64
    }
}

/// What a walk did not see.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Missed {
    /// Removed or replaced while it went on.
    pub vanished: u64,
    pub mounts: u64,
    pub failed: u64,
    /// The first few failures.
    pub failures: Vec<String>,
}

impl Missed {
    pub(crate) fn note(&mut self, path: &[u8], errno: Errno) {
        match errno {
            Errno::NOENT | Errno::NOTDIR | Errno::LOOP | Errno::STALE => self.vanished += 1,
            Errno::XDEV => self.mounts += 1,
            _ => self.fail(path, std::io::Error::from(errno)),
        }
    }

    pub(crate) fn merge(&mut self, other: Missed) {
        self.vanished += other.vanished;
        self.mounts += other.mounts;
        self.failed += other.failed;
        self.failures.extend(other.failures);
        self.failures.truncate(MOST_NAMED);
    }

    pub(crate) fn fail(&mut self, path: &[u8], cause: impl std::fmt::Display) {
        self.failed += 1;
        if self.failures.len() < MOST_NAMED {
            (self.failures).push(format!("{}: {cause}", path::escape(path)));
        }
    }
}

pub(crate) struct Folder<M> {
    pub dir: Dir,
    /// From the root, whose own is empty.
    pub path: Vec<u8>,
    pub mark: M,
}

pub(crate) struct Entry<'a, M> {
    pub folder: &'a Folder<M>,
    pub name: &'a [u8],
    pub facts: Facts,
}

impl<M> Entry<'_, M> {
    pub fn path(&self) -> Vec<u8> {
        path::join(&self.folder.path, self.name)
    }

    pub fn is_at_top(&self) -> bool {
        self.folder.path.is_empty()
    }
}

pub(crate) trait Visitor: Send {
    /// What a folder hands down to its entries.
    type Mark: Send + Sync;

    /// `None` leaves it out.
    fn folder(&mut self, entry: &Entry<Self::Mark>) -> Option<Self::Mark>;

    /// Anything but a folder. A break ends the whole walk.
    fn file(&mut self, entry: &Entry<Self::Mark>) -> ControlFlow<()>;
}

/// Each has its share of [`WHOLE`].
enum Task<M> {
    Enter {
        parent: Arc<Folder<M>>,
        name: Vec<u8>,
        inode: u64,
        mark: M,
        share: u64,
    },
    Read {
        folder: Arc<Folder<M>>,
        batches_read: u64,
        share: u64,
    },
}

struct Stack<M> {
    tasks: Vec<Task<M>>,
    busy: usize,
    idle: usize,
    is_stopped: bool,
}

struct Shared<'a, M> {
    walk: Walk<'a>,
    stack: Mutex<Stack<M>>,
    wake: Condvar,
    /// When the rate allows the next entry.
    turn: Mutex<Instant>,
    missed: Mutex<Missed>,
}

pub(crate) fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Walk<'_> {
    /// Each visitor gets a thread. With one, a folder is met before all that is in it.
    pub(crate) fn run<V: Visitor>(&self, root: Dir, mark: V::Mark, visitors: &mut [V]) -> Missed {
        self.progress
            .iter()
            .for_each(|it| it.done.store(0, Relaxed));
        let root = Folder {
            dir: root,
            path: Vec::new(),
            mark,
        };
        let shared = Shared {
            walk: *self,
            stack: Mutex::new(Stack {
                tasks: vec![Task::Read {
                    folder: root.into(),
                    batches_read: 0,
                    share: WHOLE,
                }],
                busy: 0,
                idle: 0,
                is_stopped: false,
            }),
            wake: Condvar::new(),
            turn: Instant::now().into(),
            missed: Mutex::default(),
        };
        if let Some((first, others)) = visitors.split_first_mut() {
            std::thread::scope(|scope| {
                for visitor in others {
                    // Fewer threads only make it slower.
                    let _ =
                        std::thread::Builder::new().spawn_scoped(scope, || shared.work(visitor));
                }
                shared.work(first);
            });
        }
        std::mem::take(&mut locked(&shared.missed))
    }

    pub(crate) fn visitors<V>(&self, make: impl FnMut() -> V) -> Vec<V> {
        std::iter::repeat_with(make)
            .take(self.threads.max(1))
            .collect()
    }
}

/// One thread's buffers.
struct Batch {
    raw: Vec<MaybeUninit<u8>>,
    names: Vec<u8>,
    /// Each entry's inode, and its place in `names`.
    entries: Vec<(u64, Range<usize>)>,
}

impl Batch {
    /// Reads on in a folder, and says whether it may have more.
    fn fill(&mut self, dir: &Dir) -> Result<bool, Errno> {
        self.names.clear();
        self.entries.clear();
        let mut reader = RawDir::new(dir, &mut self.raw);
        while let Some(entry) = reader.next().transpose()? {
            let (name, start) = (entry.file_name().to_bytes(), self.names.len());
            if !matches!(name, b"." | b"..") {
                self.names.extend(name);
                self.entries.push((entry.ino(), start..self.names.len()));
            }
            if reader.is_buffer_empty() && self.entries.len() >= 100 {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

impl<M> Shared<'_, M> {
    fn work(&self, visitor: &mut impl Visitor<Mark = M>) {
        let mut batch = Batch {
            raw: vec![MaybeUninit::uninit(); BATCH_BYTES],
            names: Vec::new(),
            entries: Vec::new(),
        };
        let (mut found, mut stack) = (Vec::new(), locked(&self.stack));
        while !stack.is_stopped {
            if let Some(task) = stack.tasks.pop() {
                stack.busy += 1;
                drop(stack);
                let flow = self.perform(task, visitor, &mut batch, &mut found);
                stack = locked(&self.stack);
                stack.busy -= 1;
                stack.tasks.append(&mut found);
                stack.is_stopped |= flow.is_break() || stack.busy + stack.tasks.len() == 0;
                if stack.idle > 0 && (stack.is_stopped || stack.tasks.len() > 1) {
                    self.wake.notify_all();
                }
            } else {
                stack.idle += 1;
                stack = self
                    .wake
                    .wait(stack)
                    .unwrap_or_else(PoisonError::into_inner);
                stack.idle -= 1;
            }
        }
    }

    fn perform(
        &self,
        task: Task<M>,
        visitor: &mut impl Visitor<Mark = M>,
        batch: &mut Batch,
        found: &mut Vec<Task<M>>,
    ) -> ControlFlow<()> {
        let (folder, batches_read, mut share) = match task {
            Task::Read {
                folder,
                batches_read,
                share,
            } => (folder, batches_read, share),
            Task::Enter {
                parent,
                name,
                inode,
                mark,
                share,
            } => {
                let path = path::join(&parent.path, &name);
                match parent.dir.child(&name) {
                    Ok(dir) if dir.facts.inode == inode => {
                        (Folder { dir, path, mark }.into(), 0, share)
                    }
                    other => {
                        locked(&self.missed).note(&path, other.err().unwrap_or(Errno::NOENT));
                        self.advance(0, share);
                        return ControlFlow::Continue(());
                    }
                }
            }
        };
        match batch.fill(&folder.dir) {
            Ok(true) => {
                // A folder's size is about that of its entries.
                let batches = folder.dir.facts.size / BATCH_BYTES as u64;
                let rest = share - share / batches.saturating_sub(batches_read).max(4);
                share -= rest;
                locked(&self.stack).tasks.push(Task::Read {
                    folder: folder.clone(),
                    batches_read: batches_read + 1,
                    share: rest,
                });
                self.wake.notify_one();
            }
            Ok(false) => {}
            Err(errno) => locked(&self.missed).note(&folder.path, errno),
        }
        // A disk reads inodes soonest in their own order.
        batch.entries.sort_unstable_by_key(|entry| entry.0);
        let each = share / batch.entries.len().max(1) as u64;
        for (_, place) in &batch.entries {
            self.keep_pace();
            let name = &batch.names[place.clone()];
            let miss = |errno| locked(&self.missed).note(&path::join(&folder.path, name), errno);
            let Ok(facts) = folder.dir.facts_of(name).map_err(miss) else {
                continue;
            };
            let entry = Entry {
                folder: &*folder,
                name,
                facts,
            };
            if !facts.is_folder() {
                visitor.file(&entry)?;
            } else if facts.device != folder.dir.facts.device {
                miss(Errno::XDEV);
            } else if let Some(mark) = visitor.folder(&entry) {
                share -= each;
                found.push(Task::Enter {
                    parent: folder.clone(),
                    name: name.into(),
                    inode: facts.inode,
                    share: each,
                    mark,
                });
            }
        }
        self.advance(batch.entries.len(), share);
        ControlFlow::Continue(())
    }

    fn advance(&self, entries: usize, share: u64) {
        if let Some(progress) = self.walk.progress {
            progress.entries.fetch_add(entries as u64, Relaxed);
            progress.done.fetch_add(share, Relaxed);
        }
    }

    fn keep_pace(&self) {
        /// How far a walk that was held up may catch up at full speed.
        const BURST: Duration = Duration::from_millis(20);
        let Some(rate) = self.walk.rate else { return };
        let (now, mut turn) = (Instant::now(), locked(&self.turn));
        *turn = (*turn).max(now - BURST) + Duration::from_secs(1) / rate.max(1);
        let pause = turn.saturating_duration_since(now);
        drop(turn);
        std::thread::sleep(pause);
    }
}
