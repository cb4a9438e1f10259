//! The system calls that have no safe wrapper.
#![allow(unsafe_code)]

use std::ffi::CStr;
use std::fs;
use std::io::{self, IoSliceMut};
use std::os::fd::{AsRawFd, BorrowedFd, FromRawFd, OwnedFd, RawFd};
use std::os::unix::ffi::OsStrExt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;

use nix::errno::Errno;
use nix::sys::socket::{ControlMessageOwned, MsgFlags, recvmsg};
use nix::unistd::{ForkResult, Pid};

use crate::Ending;

/// Runs `child` in a copy of this process, which exits with the status it returns.
///
/// Only for the supervisor, which has a single thread.
pub fn fork(child: impl FnOnce() -> i32) -> io::Result<Pid> {
    // SAFETY: with one thread, the copy inherits no lock that another thread holds.
    match unsafe { nix::unistd::fork() }? {
        ForkResult::Parent { child } => Ok(child),
        ForkResult::Child => {
            let status = catch_unwind(AssertUnwindSafe(child)).unwrap_or(1);
            // SAFETY: ends the copy without running the destructors of the parent's state.
            unsafe { libc::_exit(status) }
        }
    }
}

/// Closes every descriptor above standard error but `keep`.
///
/// Only for a process that has just started or been forked, and will not touch them again.
pub fn close_descriptors(keep: Option<BorrowedFd<'_>>) {
    let keep = keep.map_or(2, |fd| fd.as_raw_fd());
    let close_range = |first: RawFd, last: RawFd| {
        // SAFETY: the caller neither uses nor drops the owners of these descriptors.
        first > last || unsafe { libc::syscall(libc::SYS_close_range, first, last, 0) } == 0
    };
    if close_range(3, keep - 1) && close_range(keep + 1, RawFd::MAX) {
        return;
    }
    // Linux before 5.9.
    let open: Vec<RawFd> = (fs::read_dir("/proc/self/fd").into_iter().flatten())
        .filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok())
        .collect();
    for fd in open.into_iter().filter(|&fd| fd > 2 && fd != keep) {
        // SAFETY: as above.
        unsafe { libc::close(fd) };
    }
}

/// Undoes an inherited "ignore", which would otherwise survive `exec`.
pub fn restore_default_action(signal: i32) {
    // SAFETY: the default action runs no code of ours.
    unsafe { libc::signal(signal, libc::SIG_DFL) };
}

/// Sends any signal, real-time ones too. A process that has already gone is no error.
pub fn kill(pid: Pid, signal: i32) {
    // SAFETY: takes two integers.
    unsafe { libc::kill(pid.as_raw(), signal) };
}

/// What a process and the children it waited for used.
#[derive(Clone, Copy, Debug, Default)]
pub struct Usage {
    pub user_us: u64,
    pub system_us: u64,
    pub peak_memory_bytes: u64,
}

impl Usage {
    pub fn add(&mut self, other: Self) {
        self.user_us += other.user_us;
        self.system_us += other.system_us;
        self.peak_memory_bytes = self.peak_memory_bytes.max(other.peak_memory_bytes);
    }
}

pub enum Reaped {
    Child(Pid, Ending, Usage),
    StillRunning,
    NoChildren,
}

/// Collects one child that has ended, without waiting.
pub fn reap() -> Reaped {
    let mut status = 0;
    // SAFETY: `rusage` is all integers, for which zero is a value.
    let mut usage: libc::rusage = unsafe { std::mem::zeroed() };
    // SAFETY: both pointers are to live locals.
    let pid = unsafe { libc::wait4(-1, &mut status, libc::WNOHANG | libc::__WALL, &mut usage) };
    let micros = |time: libc::timeval| time.tv_sec as u64 * 1_000_000 + time.tv_usec as u64;
    match pid {
        ..0 => Reaped::NoChildren,
        0 => Reaped::StillRunning,
        _ => Reaped::Child(
            Pid::from_raw(pid),
            if libc::WIFSIGNALED(status) {
                Ending::Signalled(libc::WTERMSIG(status))
            } else {
                Ending::Exited(libc::WEXITSTATUS(status))
            },
            Usage {
                user_us: micros(usage.ru_utime),
                system_us: micros(usage.ru_stime),
                peak_memory_bytes: usage.ru_maxrss as u64 * 1024,
            },
        ),
    }
}

/// Reads from a socket without waiting, and takes any descriptors sent along.
pub fn receive(
    socket: BorrowedFd<'_>,
    buffer: &mut [u8],
    descriptors: &mut impl Extend<OwnedFd>,
) -> nix::Result<usize> {
    let mut space = nix::cmsg_space!([RawFd; 4]);
    let mut buffers = [IoSliceMut::new(buffer)];
    let flags = MsgFlags::MSG_DONTWAIT | MsgFlags::MSG_CMSG_CLOEXEC;
    let message = recvmsg::<()>(socket.as_raw_fd(), &mut buffers, Some(&mut space), flags)?;
    for control in message.cmsgs()? {
        if let ControlMessageOwned::ScmRights(fds) = control {
            // SAFETY: the kernel has just made these descriptors, and nothing else holds them.
            descriptors.extend(
                fds.into_iter()
                    .map(|fd| unsafe { OwnedFd::from_raw_fd(fd) }),
            );
        }
    }
    Ok(message.bytes)
}

/// Makes the terminal on standard input the controlling one of this new session.
pub fn take_terminal() -> nix::Result<()> {
    // SAFETY: this request takes an integer.
    Errno::result(unsafe { libc::ioctl(0, libc::TIOCSCTTY, 0) }).map(drop)
}

/// Whether the extended attribute `name` of `path` is `1`.
pub fn attribute_is_set(path: &Path, name: &CStr) -> bool {
    let Ok(path) = std::ffi::CString::new(path.as_os_str().as_bytes()) else {
        return false;
    };
    let mut value = 0_u8;
    // SAFETY: both strings end in NUL, and `value` has room for the one byte asked for.
    let length =
        unsafe { libc::getxattr(path.as_ptr(), name.as_ptr(), (&raw mut value).cast(), 1) };
    length == 1 && value == b'1'
}

/// Gives the terminal `to` the size of `from`, if that is a terminal.
pub fn copy_window_size(from: BorrowedFd<'_>, to: BorrowedFd<'_>) {
    let mut size = std::mem::MaybeUninit::<libc::winsize>::uninit();
    // SAFETY: the first request fills `size` if it succeeds, and only then does the second read it.
    unsafe {
        if libc::ioctl(from.as_raw_fd(), libc::TIOCGWINSZ, size.as_mut_ptr()) == 0 {
            libc::ioctl(to.as_raw_fd(), libc::TIOCSWINSZ, size.as_ptr());
        }
    }
}

/// The C library's words for a signal, such as `Segmentation fault`.
pub fn describe_signal(signal: i32) -> String {
    // SAFETY: `strsignal` gives a string for any number, which is copied before the next call.
    let words = unsafe { CStr::from_ptr(libc::strsignal(signal)) };
    words.to_string_lossy().into_owned()
}
