//! Unix sockets at paths of any length.
//!
//! A socket address holds only 107 bytes, so a longer path is reached through a descriptor of its
//! folder.

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::OpenOptionsExt;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::Path;

use nix::sys::socket::{getsockopt, sockopt};

const LONGEST_ADDRESS: usize = 107;

/// Fails if `path` exists: whether an old socket is stale is for the caller to know.
pub fn bind(path: impl AsRef<Path>) -> io::Result<UnixListener> {
    with_short_path(path.as_ref(), |path| UnixListener::bind(path))
}

pub fn connect(path: impl AsRef<Path>) -> io::Result<UnixStream> {
    with_short_path(path.as_ref(), |path| UnixStream::connect(path))
}

/// The user at the other end, as the kernel saw it when the connection was made.
pub fn peer_uid(stream: &UnixStream) -> io::Result<u32> {
    Ok(getsockopt(stream, sockopt::PeerCredentials)?.uid())
}

fn with_short_path<T>(path: &Path, action: impl FnOnce(&Path) -> io::Result<T>) -> io::Result<T> {
    match (path.parent(), path.file_name()) {
        (Some(folder), Some(name)) if path.as_os_str().len() > LONGEST_ADDRESS => {
            let folder = File::options()
                .read(true)
                .custom_flags(libc::O_PATH | libc::O_DIRECTORY)
                .open(folder)?;
            action(&Path::new(&format!("/proc/self/fd/{}", folder.as_raw_fd())).join(name))
        }
        _ => action(path),
    }
}
