//! Telling whether a tree has changed, which is most of the time that a search takes.

use std::os::fd::{AsFd, OwnedFd};
use std::path::Path;

use nix::fcntl::{AT_FDCWD, AtFlags, OFlag, open};
use nix::sys::stat::{Mode, fstatat};

/// Several at once also hide a file server's delay.
const THREADS: usize = 4;
const LEAST_SHARE: usize = 500;

/// When a file or a folder last changed, in nanoseconds, or 0 if it is not there.
pub fn stamp(path: &Path) -> i64 {
    stamp_in(AT_FDCWD, path)
}

fn stamp_in(folder: impl AsFd, path: &Path) -> i64 {
    fstatat(folder, path, AtFlags::empty()).map_or(0, |facts| {
        let whole = facts.st_ctime.saturating_mul(1_000_000_000);
        whole.saturating_add(facts.st_ctime_nsec)
    })
}

/// Neighbours share a folder, so the path to that is walked once.
fn hold_in_turn(watched: &[(&str, i64)]) -> bool {
    let mut last: (&str, Option<OwnedFd>) = ("", None);
    watched.iter().all(|&(path, then)| {
        let (above, name) = path.rsplit_once('/').unwrap_or(("", path));
        if last.0 != above {
            let flags = OFlag::O_PATH | OFlag::O_DIRECTORY | OFlag::O_CLOEXEC;
            last = (above, open(above, flags, Mode::empty()).ok());
        }
        match last.1.as_ref().filter(|_| !name.is_empty()) {
            Some(folder) => stamp_in(folder, Path::new(name)) == then,
            None => stamp(Path::new(path)) == then,
        }
    })
}

/// Whether each path still has its stamp.
pub fn hold(watched: Vec<(&str, i64)>) -> bool {
    let mut shares = watched.chunks(watched.len().div_ceil(THREADS).max(LEAST_SHARE));
    let own = shares.next().unwrap_or_default();
    std::thread::scope(|scope| {
        let start =
            |share| std::thread::Builder::new().spawn_scoped(scope, move || hold_in_turn(share));
        let others = Vec::from_iter(shares.map(start));
        hold_in_turn(own)
            && (others.into_iter()).all(|other| other.is_ok_and(|o| o.join().unwrap_or(false)))
    })
}
