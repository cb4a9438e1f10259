//! Running another program that may never return.

use std::io::{self, Read};
use std::os::fd::AsFd;
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use nix::poll::{PollFd, PollFlags, poll};
use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;

const MOST_OUTPUT: usize = 16 << 20;
/// How soon it is noticed that a program has ended while a child of its holds its output open.
const GLANCE_MS: u8 = 20;

/// How it ended, and its output and errors together. At `limit` it is killed with its children,
/// and the error is `TimedOut`.
pub fn run(mut command: Command, limit: Duration) -> io::Result<(ExitStatus, String)> {
    let deadline = Instant::now() + limit;
    let (mut reader, writer) = io::pipe()?;
    command.stdout(writer.try_clone()?).stderr(writer);
    let mut child = command.stdin(Stdio::null()).process_group(0).spawn()?;
    drop(command);
    let (mut said, mut piece) = (Vec::new(), [0; 4096]);
    while Instant::now() < deadline {
        let ended = child.try_wait()?;
        let mut output = [PollFd::new(reader.as_fd(), PollFlags::POLLIN)];
        let length = match poll(&mut output, ended.map_or(GLANCE_MS, |_| 0)) {
            Ok(1) => reader.read(&mut piece)?,
            _ => 0,
        };
        said.extend(&piece[..length.min(MOST_OUTPUT - said.len())]);
        match (length, ended) {
            (0, Some(status)) => return Ok((status, String::from_utf8_lossy(&said).into_owned())),
            (0, None) => std::thread::sleep(Duration::from_micros(200)),
            _ => {}
        }
    }
    let _ = killpg(Pid::from_raw(child.id().cast_signed()), Signal::SIGKILL);
    // Not even that ends a process which a dead mount holds, so nobody here waits for it.
    let _ = std::thread::Builder::new().spawn(move || child.wait());
    Err(io::ErrorKind::TimedOut.into())
}
