//! A bar of progress, for a terminal only.

use std::io::{self, IsTerminal, Write};
use std::sync::atomic::{AtomicUsize, Ordering};

const WIDTH: usize = 40;

pub struct Progress {
    /// The percentage that is on the screen.
    shown: AtomicUsize,
    is_seen: bool,
}

impl Progress {
    pub fn new() -> Progress {
        Progress {
            shown: usize::MAX.into(),
            is_seen: io::stderr().is_terminal(),
        }
    }

    pub fn show(&self, done: usize, all: usize) {
        let percent = done * 100 / all.max(1);
        if self.is_seen && self.shown.swap(percent, Ordering::Relaxed) != percent {
            let _ = write!(
                io::stderr(),
                "\r[{:<WIDTH$}] {percent:3}%",
                "#".repeat(percent * WIDTH / 100)
            );
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        if self.is_seen {
            let _ = write!(io::stderr(), "\r\x1b[K");
        }
    }
}
