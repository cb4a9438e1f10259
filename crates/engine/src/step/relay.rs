//! Copies bytes between this process's streams and the tasks'.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::AsFd;
use std::rc::Rc;
use std::thread;
use std::time::Duration;

use nix::poll::{PollFd, PollFlags, PollTimeout, poll};

/// Also the longest line that is kept whole.
const CHUNK: usize = 64 * 1024;
/// More than a pipe can hold, so that only a writer that is still at work is cut short.
const CHUNKS_PER_DRAIN: usize = 32;
const FAREWELL_PAUSE: Duration = Duration::from_millis(200);

/// Carries one stream of one task.
pub struct Relay {
    source: File,
    sink: Rc<File>,
    /// `None` passes bytes on as they come; otherwise only whole lines are, each after this.
    prefix: Option<String>,
    pending: Vec<u8>,
}

impl Relay {
    pub fn verbatim(source: File, sink: Rc<File>) -> Self {
        Self {
            source,
            sink,
            prefix: None,
            pending: Vec::new(),
        }
    }

    pub fn by_line(source: File, sink: Rc<File>, prefix: String) -> Self {
        Self {
            prefix: Some(prefix),
            ..Self::verbatim(source, sink)
        }
    }

    pub fn poll_fd(&self) -> PollFd<'_> {
        PollFd::new(self.source.as_fd(), PollFlags::POLLIN)
    }

    /// Reads once. False when either end has closed; dropping the relay then tells the task.
    pub fn pump(&mut self) -> bool {
        let mut buffer = [0; CHUNK];
        let Ok(length @ 1..) = self.source.read(&mut buffer) else {
            self.flush();
            return false;
        };
        self.pending.extend(&buffer[..length]);
        let whole = match self.pending.iter().rposition(|&byte| byte == b'\n') {
            _ if self.prefix.is_none() => self.pending.len(),
            Some(end) => end + 1,
            None if self.pending.len() >= CHUNK => self.pending.len(),
            None => 0,
        };
        self.write(whole).is_ok()
    }

    /// Pumps for as long as that needs no waiting.
    pub fn drain(&mut self) -> bool {
        for _ in 0..CHUNKS_PER_DRAIN {
            if poll(&mut [self.poll_fd()], PollTimeout::ZERO) != Ok(1) {
                break;
            }
            if !self.pump() {
                return false;
            }
        }
        true
    }

    /// Writes a last line that has no end.
    pub fn flush(&mut self) {
        let _ = self.write(self.pending.len());
    }

    fn write(&mut self, length: usize) -> io::Result<()> {
        let mut text: Vec<u8> = self.pending.drain(..length).collect();
        if let Some(label) = self.prefix.as_ref().filter(|prefix| !prefix.is_empty()) {
            let lines = text.split_inclusive(|&byte| byte == b'\n');
            let bare = lines.map(|line| line.strip_suffix(b"\n").unwrap_or(line));
            text = bare
                .flat_map(|line| [label.as_bytes(), line, b"\n"].concat())
                .collect();
        }
        (&*self.sink).write_all(&text)
    }
}

/// Copies `input` to every listener, and then `farewell` again and again, from a thread that is
/// never joined: nothing can interrupt its read.
pub fn broadcast(
    mut input: File,
    mut listeners: Vec<File>,
    farewell: &'static [u8],
) -> io::Result<()> {
    let copy = move || {
        let mut buffer = [0; CHUNK];
        while !listeners.is_empty()
            && let Ok(length @ 1..) = input.read(&mut buffer)
        {
            listeners.retain_mut(|listener| listener.write_all(&buffer[..length]).is_ok());
        }
        // A terminal's end of file serves one read, and is lost if a shell changes its mode first.
        while !farewell.is_empty() && !listeners.is_empty() {
            listeners.retain_mut(|listener| listener.write_all(farewell).is_ok());
            thread::sleep(FAREWELL_PAUSE);
        }
    };
    thread::Builder::new().spawn(copy).map(drop)
}
