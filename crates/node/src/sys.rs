//! The system calls that have no safe wrapper.
#![allow(unsafe_code)]

use std::ffi::CString;
use std::io::{self, Read};
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::time::Duration;

use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::signal::{Signal, kill};
use nix::sys::wait::{WaitPidFlag, waitpid};
use nix::unistd::{ForkResult, Pid};

use crate::Ids;

const WORD: u32 = libc::c_ulong::BITS;
/// As many CPUs as any kernel is built for.
const MOST_CPUS: u32 = 8192;

fn bits(ids: &Ids) -> Vec<libc::c_ulong> {
    let mut words = vec![0; (MOST_CPUS / WORD) as usize];
    for id in ids.iter().filter(|&id| id < MOST_CPUS) {
        words[(id / WORD) as usize] |= 1 << (id % WORD);
    }
    words
}

/// The CPUs that a process may run on. Pid 0 is the calling thread.
pub fn affinity(pid: i32) -> io::Result<Ids> {
    let mut words = bits(&Ids::default());
    let size = size_of_val(&words[..]);
    // SAFETY: the kernel writes at most `size` bytes, which `words` has.
    Errno::result(unsafe { libc::sched_getaffinity(pid, size, words.as_mut_ptr().cast()) })?;
    let is_set = |&id: &u32| words[(id / WORD) as usize] >> (id % WORD) & 1 == 1;
    Ok((0..MOST_CPUS).filter(is_set).collect())
}

pub fn set_affinity(pid: i32, cpus: &Ids) -> io::Result<()> {
    let words = bits(cpus);
    let size = size_of_val(&words[..]);
    // SAFETY: the kernel reads at most `size` bytes, which `words` has.
    Errno::result(unsafe { libc::sched_setaffinity(pid, size, words.as_ptr().cast()) })?;
    Ok(())
}

/// Has this thread take memory from one NUMA domain while that has any. It survives `exec`.
pub fn prefer_memory(domain: u32) -> io::Result<()> {
    const MPOL_PREFERRED: libc::c_long = 1;
    let words = bits(&Ids::from_iter([domain]));
    let count = libc::c_ulong::from(domain.min(MOST_CPUS - 2) + 2);
    // SAFETY: the kernel reads fewer than `count` bits, which `words` has.
    let result = unsafe {
        libc::syscall(
            libc::SYS_set_mempolicy,
            MPOL_PREFERRED,
            words.as_ptr(),
            count,
        )
    };
    Ok(Errno::result(result).map(drop)?)
}

/// How far off the clock may be, if anything keeps it.
pub fn clock_error() -> Option<Duration> {
    // SAFETY: `timex` is all integers, for which zero is a value.
    let mut clock: libc::timex = unsafe { std::mem::zeroed() };
    // SAFETY: with no mode set, the call only fills in `clock`.
    let state = unsafe { libc::adjtimex(&mut clock) };
    (state >= 0 && state != libc::TIME_ERROR)
        .then(|| Duration::from_micros(clock.maxerror.unsigned_abs()))
}

pub struct Space {
    pub free: u64,
    pub total: u64,
    pub out_of_inodes: bool,
}

/// Asks a file system for its space, from a process of its own: a thread that a dead mount holds
/// could keep this one from ever exiting.
pub fn space(path: &Path, limit: Duration) -> io::Result<Space> {
    let path = CString::new(path.as_os_str().as_bytes())?;
    let (mut reader, writer) = io::pipe()?;
    // SAFETY: the copy takes no lock and allocates nothing. It makes system calls on what it was
    // given and on its own locals, of which `statvfs` is all integers, and then exits.
    let child = unsafe {
        match nix::unistd::fork()? {
            ForkResult::Parent { child } => child,
            ForkResult::Child => {
                // Whoever reads our output must not be left waiting for this copy.
                libc::dup2(writer.as_raw_fd(), 0);
                if libc::syscall(libc::SYS_close_range, 1, u32::MAX, 0) != 0 {
                    (1..1024).for_each(|fd| _ = libc::close(fd));
                }
                let mut facts: libc::statvfs = std::mem::zeroed();
                let failed = libc::statvfs(path.as_ptr(), &mut facts) != 0;
                let answer: [u64; 4] = [
                    if failed { Errno::last_raw() as u64 } else { 0 },
                    facts.f_bavail.saturating_mul(facts.f_frsize),
                    facts.f_blocks.saturating_mul(facts.f_frsize),
                    (facts.f_files > 0 && facts.f_favail == 0).into(),
                ];
                libc::write(0, answer.as_ptr().cast(), size_of_val(&answer));
                libc::_exit(0)
            }
        }
    };
    drop(writer);
    let limit = PollTimeout::try_from(limit).unwrap_or(PollTimeout::MAX);
    if poll(&mut [PollFd::new(reader.as_fd(), PollFlags::POLLIN)], limit) != Ok(1) {
        let _ = kill(child, Signal::SIGKILL);
        let _ = waitpid(child, Some(WaitPidFlag::WNOHANG));
        return Err(io::ErrorKind::TimedOut.into());
    }
    let mut answer = [[0; 8]; 4];
    let read = reader.read_exact(answer.as_flattened_mut());
    let _ = waitpid(child, None);
    read?;
    match answer.map(u64::from_ne_bytes) {
        [0, free, total, out_of_inodes] => Ok(Space {
            free,
            total,
            out_of_inodes: out_of_inodes != 0,
        }),
        [errno, ..] => Err(io::Error::from_raw_os_error(errno as i32)),
    }
}

/// Lets the user's other processes attach to this one, where Yama allows only its ancestors.
pub fn allow_tracers() {
    // SAFETY: takes integers. Without Yama it fails, and there is nothing to allow.
    unsafe { libc::prctl(libc::PR_SET_PTRACER, libc::PR_SET_PTRACER_ANY, 0, 0, 0) };
}

/// What a tracer can ask with one integer. `nix` has these too, but not for real-time signals.
#[derive(Clone, Copy)]
pub enum Trace {
    /// And all that it starts.
    Seize,
    /// With this signal, or with none for 0.
    Continue(i32),
    Detach(i32),
    Listen,
}

pub fn trace(thread: Pid, request: Trace) -> nix::Result<()> {
    let follow = libc::PTRACE_O_TRACECLONE | libc::PTRACE_O_TRACEFORK | libc::PTRACE_O_TRACEVFORK;
    let (request, data) = match request {
        Trace::Seize => (libc::PTRACE_SEIZE, follow),
        Trace::Continue(signal) => (libc::PTRACE_CONT, signal),
        Trace::Detach(signal) => (libc::PTRACE_DETACH, signal),
        Trace::Listen => (libc::PTRACE_LISTEN, 0),
    };
    // SAFETY: none of these requests touches this process's memory.
    let result = unsafe { libc::ptrace(request, thread.as_raw(), 0_usize, data as usize) };
    Errno::result(result).map(drop)
}

/// The next thread that has news for this tracer, and its raw status. `None` if none has yet.
pub fn next_traced() -> nix::Result<Option<(Pid, i32)>> {
    let mut status = 0;
    // SAFETY: the pointer is to a live local.
    let thread = unsafe { libc::waitpid(-1, &mut status, libc::WNOHANG | libc::__WALL) };
    Ok((Errno::result(thread)? > 0).then(|| (Pid::from_raw(thread), status)))
}

pub fn signal_thread(process: u32, thread: u32, signal: Signal) -> nix::Result<()> {
    // SAFETY: takes three integers.
    Errno::result(unsafe { libc::syscall(libc::SYS_tgkill, process, thread, signal as i32) })
        .map(drop)
}

/// Whether a blocked signal comes within `limit`.
pub fn await_signal(signal: Signal, limit: Duration) -> bool {
    let signals = nix::sys::signal::SigSet::from(signal);
    let limit = nix::sys::time::TimeSpec::from_duration(limit);
    // SAFETY: both pointers are to live locals, and the call may be given none for its details.
    unsafe { libc::sigtimedwait(signals.as_ref(), std::ptr::null_mut(), limit.as_ref()) > 0 }
}
