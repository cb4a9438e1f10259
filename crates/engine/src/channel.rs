//! Messages over a socket that never blocks, one line of versioned JSON each.

use std::io::{self, IoSlice};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::time::Instant;

use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::socket::{ControlMessage, MsgFlags, send, sendmsg};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::sys;

/// Supervisors outlive upgrades. Raise this only for a change that an older reader would
/// misunderstand: a new optional field or a new kind of message is not one.
const VERSION: u32 = 1;
/// Above the largest script and environment, fully escaped.
const LONGEST_MESSAGE: usize = 64 << 20;
/// Those of one task.
pub const MOST_DESCRIPTORS: usize = 4;

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    version: u32,
    body: T,
}

/// Appends `body` to `buffer` as one line.
pub fn encode(body: &impl Serialize, buffer: &mut Vec<u8>) {
    let message = Versioned {
        version: VERSION,
        body,
    };
    serde_json::to_writer(&mut *buffer, &message).expect("messages are plain data");
    buffer.push(b'\n');
}

pub fn decode<T: DeserializeOwned>(line: &[u8]) -> io::Result<T> {
    match serde_json::from_slice(line)? {
        Versioned {
            version: VERSION,
            body,
        } => Ok(body),
        Versioned { version, .. } => Err(io::Error::other(format!(
            "message format {version} is not {VERSION}: the two sides are different releases"
        ))),
    }
}

pub struct Channel {
    stream: UnixStream,
    inbox: Vec<u8>,
    /// How much of the inbox is known to hold no end of line.
    searched: usize,
    outbox: Vec<u8>,
    descriptors: Vec<OwnedFd>,
    closed: bool,
}

impl Channel {
    pub fn new(stream: UnixStream) -> Self {
        Self {
            stream,
            inbox: Vec::new(),
            searched: 0,
            outbox: Vec::new(),
            descriptors: Vec::new(),
            closed: false,
        }
    }

    /// Queues a message and writes as much as the socket takes.
    pub fn send(&mut self, message: &impl Serialize) {
        self.queue(message);
        self.flush();
    }

    /// Blocks until a short message has been sent, with up to four descriptors.
    pub fn send_with(&mut self, message: &impl Serialize, fds: &[OwnedFd]) -> io::Result<()> {
        let mut line = Vec::new();
        encode(message, &mut line);
        let fds: Vec<_> = fds.iter().map(AsRawFd::as_raw_fd).collect();
        let (data, rights) = ([IoSlice::new(&line)], [ControlMessage::ScmRights(&fds)]);
        sendmsg::<()>(
            self.stream.as_raw_fd(),
            &data,
            &rights,
            MsgFlags::MSG_NOSIGNAL,
            None,
        )?;
        Ok(())
    }

    pub fn queue(&mut self, message: &impl Serialize) {
        encode(message, &mut self.outbox);
    }

    /// A peer that has gone is noticed by reading, after its last messages.
    pub fn flush(&mut self) {
        let flags = MsgFlags::MSG_DONTWAIT | MsgFlags::MSG_NOSIGNAL;
        while self.has_unsent() {
            match send(self.stream.as_raw_fd(), &self.outbox, flags) {
                Ok(sent) if sent < self.outbox.len() => drop(self.outbox.drain(..sent)),
                Err(Errno::EINTR) => {}
                Err(Errno::EAGAIN) => return,
                Ok(_) | Err(_) => self.outbox = Vec::new(),
            }
        }
    }

    pub fn has_unsent(&self) -> bool {
        !self.outbox.is_empty()
    }

    /// Writes what is queued and reads up to about the end of a message, so that a peer that never
    /// pauses cannot keep the caller from its other duties.
    pub fn exchange(&mut self) {
        self.flush();
        let mut buffer = [0; 8192];
        while !self.closed {
            match sys::receive(self.stream.as_fd(), &mut buffer, &mut self.descriptors) {
                Err(Errno::EINTR) => {}
                Err(Errno::EAGAIN) => return,
                Ok(0) | Err(_) => self.closed = true,
                Ok(length) => {
                    self.inbox.extend(&buffer[..length]);
                    self.closed = self.inbox.len() > LONGEST_MESSAGE
                        || self.descriptors.len() > MOST_DESCRIPTORS;
                    if buffer[..length].contains(&b'\n') {
                        return;
                    }
                }
            }
        }
    }

    /// The next whole message that has been read.
    pub fn take<T: DeserializeOwned>(&mut self) -> Option<io::Result<T>> {
        let unsearched = &self.inbox[self.searched..];
        let Some(end) = unsearched.iter().position(|&byte| byte == b'\n') else {
            self.searched = self.inbox.len();
            return None;
        };
        let rest = self.inbox.split_off(self.searched + end + 1);
        self.searched = 0;
        Some(decode(&std::mem::replace(&mut self.inbox, rest)))
    }

    /// Those that came with the last read, which the kernel never lets span two sendings of them.
    pub fn take_descriptors(&mut self) -> Vec<OwnedFd> {
        std::mem::take(&mut self.descriptors)
    }

    /// Blocks for the next message. `None` means that the peer has gone.
    pub fn wait<T: DeserializeOwned>(&mut self, until: Option<Instant>) -> io::Result<Option<T>> {
        loop {
            if let Some(message) = self.take() {
                return message.map(Some);
            }
            if self.closed {
                return Ok(None);
            }
            if poll(&mut [self.poll_fd()], timeout(until)) == Ok(0) {
                return Err(io::ErrorKind::TimedOut.into());
            }
            self.exchange();
        }
    }

    /// Whether the peer has gone. Messages may remain to be taken.
    pub fn is_closed(&self) -> bool {
        self.closed
    }

    pub fn poll_fd(&self) -> PollFd<'_> {
        let mut events = PollFlags::POLLIN;
        events.set(PollFlags::POLLOUT, self.has_unsent());
        PollFd::new(self.as_fd(), events)
    }
}

impl AsFd for Channel {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.stream.as_fd()
    }
}

/// Rounded up, so that the deadline has passed when the wait ends.
pub fn timeout(until: Option<Instant>) -> PollTimeout {
    until.map_or(PollTimeout::NONE, |until| {
        let left = until.saturating_duration_since(Instant::now());
        PollTimeout::try_from(left.as_nanos().div_ceil(1_000_000)).unwrap_or(PollTimeout::MAX)
    })
}
