//! Catching a rank as it crashes, and holding it there while the whole job is looked at.
//!
//! A *watcher* is a process beside the rank that traces it, and so hears of a fatal signal before
//! that is delivered. A process has only one tracer, so it lets go for a while when it is asked to.

use std::time::{Duration, Instant};
use std::{io, thread};

use nix::errno::Errno;
use nix::sys::signal::{SigSet, Signal, kill};
use nix::unistd::Pid;

use crate::processes::{Process, Table};
use crate::root::field;
use crate::sys::{self, Trace};
use crate::{Ids, Root};

/// What a watcher is called in `/proc`.
const NAME: &str = "hpcsite-watch";
/// Signals that nothing sends to a whole job.
const LET_GO: Signal = Signal::SIGURG;
const GO_ON: Signal = Signal::SIGPWR;
const FATAL: [Signal; 5] = [
    Signal::SIGSEGV,
    Signal::SIGBUS,
    Signal::SIGFPE,
    Signal::SIGILL,
    Signal::SIGABRT,
];
/// In case whoever asked a watcher to let go has died.
const LONGEST_RELEASE: Duration = Duration::from_secs(900);
const GLANCE: Duration = Duration::from_millis(10);

fn pid(number: u32) -> Pid {
    Pid::from_raw(number.cast_signed())
}

fn status(root: &Root, thread: u32, key: &str) -> Option<String> {
    field(&root.text(&format!("proc/{thread}/status"))?, key).map(str::to_owned)
}

/// The watcher that traces a process, if one does.
fn watcher_of(root: &Root, process: u32) -> Option<u32> {
    let tracer = status(root, process, "TracerPid")?.parse().ok()?;
    let watcher = status(root, tracer, "Tgid")?.parse().ok()?;
    (Process::read(root, watcher)?.name == NAME).then_some(watcher)
}

/// While it lasts, the watchers of some processes have let go of them.
pub(super) struct Released(Ids);

impl Released {
    pub fn of(root: &Root, processes: impl Iterator<Item = u32> + Clone) -> Released {
        let watchers: Ids = processes
            .clone()
            .filter_map(|one| watcher_of(root, one))
            .collect();
        watchers
            .iter()
            .for_each(|watcher| _ = kill(pid(watcher), LET_GO));
        let deadline = Instant::now() + Duration::from_secs(5);
        while processes.clone().any(|one| watcher_of(root, one).is_some())
            && Instant::now() < deadline
        {
            thread::sleep(GLANCE);
        }
        Released(watchers)
    }
}

impl Drop for Released {
    /// Waits until they trace again, so that whoever comes next finds them.
    fn drop(&mut self) {
        self.0
            .iter()
            .for_each(|watcher| _ = kill(pid(watcher), GO_ON));
        if !self.0.is_empty() {
            thread::sleep(20 * GLANCE);
        }
    }
}

/// The thread that a watcher holds, and the signal that it crashed with. Such a watcher says so in
/// its name: the signal itself cannot wait in the kernel, where attaching would deliver it.
pub(super) fn held_by(watcher: &Process) -> Option<(u32, Signal)> {
    let (signal, thread) = watcher.name.split_once(' ')?;
    thread.parse().ok().zip(signal.parse().ok())
}

pub(super) fn is_watcher(process: &Process) -> bool {
    process.name == NAME || held_by(process).is_some()
}

fn rename(name: &str) -> io::Result<()> {
    Ok(nix::sys::prctl::set_name(&std::ffi::CString::new(name)?)?)
}

fn has(mask: u64, signal: Signal) -> bool {
    mask >> (signal as i32 - 1) & 1 == 1
}

/// Call in the process that is to be watched, before it starts its watcher.
pub fn consent() {
    sys::allow_tracers();
}

/// A process that is stopped where it crashed. Dropping this lets it die of its signal.
pub struct Crash {
    process: u32,
    thread: u32,
    signal: Signal,
}

impl Drop for Crash {
    fn drop(&mut self) {
        let _ = sys::signal_thread(self.process, self.thread, self.signal);
        let _ = kill(pid(self.process), Signal::SIGCONT);
    }
}

enum Watched {
    Ended,
    Asked,
    Crashed(Crash),
}

/// Watches a process and all that it starts, until it ends or one of them crashes. `ready` is
/// called once nothing can be missed. It must be called before this process has other threads.
pub fn watch(process: u32, ready: impl FnOnce() + Send) -> io::Result<Option<Crash>> {
    rename(NAME)?;
    // What is sent to the whole job is not meant for this, which ends when its rank does.
    SigSet::all().thread_block()?;
    let (root, mut ready) = (&Root::host(), Some(ready));
    let started = Process::read(root, process).map(|process| process.started);
    let lives = || {
        Process::read(root, process)
            .is_some_and(|now| Some(now.started) == started && now.state != b'Z')
    };
    while lives() {
        // Whatever a thread traces is let go when that thread ends, without being stopped for it.
        let watched =
            thread::scope(|scope| scope.spawn(|| follow(root, process, ready.take())).join());
        match watched.unwrap_or_else(|panic| std::panic::resume_unwind(panic))? {
            Watched::Ended => break,
            Watched::Crashed(crash) => {
                rename(&format!("{} {}", crash.signal, crash.thread))?;
                // What it starts now inherits these.
                SigSet::from_iter([GO_ON, Signal::SIGUSR1, Signal::SIGUSR2]).thread_set_mask()?;
                return Ok(Some(crash));
            }
            Watched::Asked => {
                let asked = Instant::now();
                while lives()
                    && asked.elapsed() < LONGEST_RELEASE
                    && !sys::await_signal(GO_ON, 100 * GLANCE)
                {}
            }
        }
    }
    Ok(None)
}

fn follow(root: &Root, process: u32, ready: Option<impl FnOnce()>) -> io::Result<Watched> {
    sys::trace(pid(process), Trace::Seize)?;
    match ready {
        Some(ready) => ready(),
        None => {
            let table = Table::read(root);
            let family = table
                .iter()
                .filter(|one| table.lineage(one.pid).any(|above| above.pid == process));
            for thread in
                family.flat_map(|one| root.numbered(&format!("proc/{}/task", one.pid), ""))
            {
                let _ = sys::trace(pid(thread), Trace::Seize);
            }
        }
    }
    loop {
        let (thread, state) = match sys::next_traced() {
            Ok(Some(news)) => news,
            Ok(None) if SigSet::from_iter([Signal::SIGCHLD, LET_GO]).wait()? == LET_GO => {
                return Ok(Watched::Asked);
            }
            Ok(None) | Err(Errno::EINTR) => continue,
            Err(_) => return Ok(Watched::Ended),
        };
        if !libc::WIFSTOPPED(state) {
            if thread == pid(process) {
                return Ok(Watched::Ended);
            }
            continue;
        }
        let (number, event, id) = (
            libc::WSTOPSIG(state),
            state >> 16,
            thread.as_raw().cast_unsigned(),
        );
        let fatal = FATAL
            .into_iter()
            .find(|&signal| event == 0 && signal as i32 == number);
        // A program may catch the signal and go on, as Java does. MPI libraries raise it again.
        let is_caught = |signal| {
            let caught =
                status(root, id, "SigCgt").and_then(|mask| u64::from_str_radix(&mask, 16).ok());
            caught.is_some_and(|caught| has(caught, signal))
        };
        if let Some(signal) = fatal.filter(|&signal| !is_caught(signal)) {
            return Ok(Watched::Crashed(hold(root, id, signal)?));
        }
        let request = match event {
            0 => Trace::Continue(number),
            libc::PTRACE_EVENT_STOP if number != libc::SIGTRAP => Trace::Listen,
            _ => Trace::Continue(0),
        };
        let _ = sys::trace(thread, request);
    }
}

/// Stops the thread's process in place of delivering the signal.
fn hold(root: &Root, thread: u32, signal: Signal) -> io::Result<Crash> {
    let process = status(root, thread, "Tgid")
        .and_then(|id| id.parse().ok())
        .unwrap_or(thread);
    let crash = Crash {
        process,
        thread,
        signal,
    };
    sys::trace(pid(thread), Trace::Detach(libc::SIGSTOP))?;
    let deadline = Instant::now() + Duration::from_secs(5);
    while status(root, thread, "State").is_some_and(|state| !state.starts_with('T'))
        && Instant::now() < deadline
    {
        thread::sleep(GLANCE);
    }
    Ok(crash)
}
