//! A pseudo-terminal for a task, and this process's own terminal while it stands in front of it.

use std::fs::File;
use std::io;
use std::os::fd::{AsFd, OwnedFd};

use nix::pty::openpty;
use nix::sys::termios::{SetArg, Termios, cfmakeraw, tcgetattr, tcsetattr};
use nix::unistd::{getpgrp, tcgetpgrp};

use crate::sys;

/// Whether standard input is a terminal that this process may read without being stopped.
pub fn in_foreground() -> bool {
    tcgetpgrp(io::stdin()) == Ok(getpgrp())
}

pub struct Terminal {
    master: File,
    /// Our own terminal's settings, to be put back.
    original: Option<Termios>,
}

impl Terminal {
    /// Ctrl-D.
    pub const END_OF_FILE: &[u8] = b"\x04";

    /// Makes a terminal like our own, and makes ours raw so that every key reaches the task.
    pub fn open() -> io::Result<(Self, OwnedFd)> {
        let original = tcgetattr(io::stdin()).ok();
        let pair = openpty(None, original.as_ref())?;
        if let Some(mut raw) = original.clone() {
            cfmakeraw(&mut raw);
            tcsetattr(io::stdin(), SetArg::TCSADRAIN, &raw)?;
        }
        let terminal = Self {
            master: pair.master.into(),
            original,
        };
        terminal.resize();
        Ok((terminal, pair.slave))
    }

    pub fn master(&self) -> io::Result<File> {
        self.master.try_clone()
    }

    pub fn is_raw(&self) -> bool {
        self.original.is_some()
    }

    pub fn resize(&self) {
        sys::copy_window_size(io::stdin().as_fd(), self.master.as_fd());
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        if let Some(original) = &self.original {
            let _ = tcsetattr(io::stdin(), SetArg::TCSADRAIN, original);
        }
    }
}
