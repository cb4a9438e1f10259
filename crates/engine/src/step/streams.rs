//! Chooses each task's three streams.
//!
//! A task gets a file, or this process's own stream, directly where it can. Only labels, shared
//! streams and terminals need a relay.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, IsTerminal, Seek, SeekFrom, Write};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::fs::{FileTypeExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use nix::poll::PollFd;

use super::relay::{self, Relay};
use super::terminal::{Terminal, in_foreground};
use super::wire::Placed;
use super::{Error, Options, Request};
use crate::{PatternFacts, Raw, output_path};

const NULL: &str = "/dev/null";

pub struct Streams<'a> {
    job: u64,
    request: &'a Request,
    options: &'a Options,
    placed: &'a Placed,
    /// Each output file is opened, and so emptied, only once.
    files: HashMap<PathBuf, Rc<File>>,
    relays: Vec<Relay>,
    /// Where this process's input is to be copied.
    listeners: Vec<File>,
    terminal: Option<Terminal>,
}

impl<'a> Streams<'a> {
    pub fn new(job: u64, request: &'a Request, options: &'a Options, placed: &'a Placed) -> Self {
        Self {
            job,
            request,
            options,
            placed,
            files: HashMap::new(),
            relays: Vec::new(),
            listeners: Vec::new(),
            terminal: None,
        }
    }

    pub fn for_task(&mut self, rank: u32) -> Result<[OwnedFd; 3], Error> {
        if self.request.terminal {
            return self.for_terminal(rank);
        }
        let Options { output, error, .. } = self.options;
        Ok([
            self.input(rank)?,
            self.output(rank, output.as_ref(), io::stdout().as_fd())?,
            self.output(
                rank,
                error.as_ref().or(output.as_ref()),
                io::stderr().as_fd(),
            )?,
        ])
    }

    fn for_terminal(&mut self, rank: u32) -> Result<[OwnedFd; 3], Error> {
        let stream = if rank == 0 {
            let (terminal, slave) = Terminal::open()?;
            let screen = Rc::new(duplicate(io::stdout().as_fd())?);
            self.relays
                .push(Relay::verbatim(terminal.master()?, screen));
            self.listeners.push(terminal.master()?);
            self.terminal = Some(terminal);
            slave
        } else {
            File::options().read(true).write(true).open(NULL)?.into()
        };
        let error = match self.request.interactive && !io::stderr().is_terminal() {
            true => io::stderr().as_fd().try_clone_to_owned()?,
            false => stream.try_clone()?,
        };
        Ok([stream.try_clone()?, stream, error])
    }

    fn input(&mut self, rank: u32) -> Result<OwnedFd, Error> {
        let choice = self
            .options
            .input
            .as_ref()
            .map_or(&b"all"[..], |input| &input.0);
        let only_rank = str::from_utf8(choice)
            .ok()
            .and_then(|text| text.parse::<u32>().ok());
        let file = match (choice, only_rank) {
            (b"all", _) => self.own_input(self.placed.task_nodes.len() > 1)?,
            (_, Some(only)) if only == rank => self.own_input(false)?,
            (b"none", _) | (_, Some(_)) => File::open(NULL)?,
            (pattern, None) => {
                let path = self.expand(pattern, rank);
                File::open(&path).map_err(cannot_open(&path))?
            }
        };
        Ok(file.into())
    }

    fn own_input(&mut self, shared: bool) -> io::Result<File> {
        let mut own = duplicate(io::stdin().as_fd())?;
        let kind = own.metadata()?.file_type();
        if own.is_terminal() {
            if !in_foreground() {
                return File::open(NULL);
            }
        } else if !shared || kind.is_char_device() {
            return Ok(own);
        } else if kind.is_file()
            // Each task reads at its own pace, so one that never reads holds up no other.
            && let Ok(mut again) = File::open("/proc/self/fd/0")
        {
            again.seek(SeekFrom::Start(own.stream_position()?))?;
            return Ok(again);
        }
        let (reader, writer) = io::pipe()?;
        self.listeners.push(OwnedFd::from(writer).into());
        Ok(OwnedFd::from(reader).into())
    }

    fn output(
        &mut self,
        rank: u32,
        pattern: Option<&Raw>,
        own: BorrowedFd<'_>,
    ) -> Result<OwnedFd, Error> {
        let tasks = self.placed.task_nodes.len();
        let (sink, shared) = match pattern.map(|pattern| &pattern.0[..]) {
            None | Some(b"all") => (Rc::new(duplicate(own)?), tasks > 1),
            Some(b"none") => (self.open(NULL.into())?, false),
            Some(pattern) => (self.open(self.expand(pattern, rank))?, false),
        };
        let Options {
            label, unbuffered, ..
        } = *self.options;
        if !label && (!shared || unbuffered) {
            return Ok(sink.try_clone()?.into());
        }
        let width = (tasks - 1).to_string().len();
        let prefix = label.then(|| format!("{rank:width$}: "));
        let (reader, writer) = io::pipe()?;
        let source = OwnedFd::from(reader).into();
        (self.relays).push(Relay::by_line(source, sink, prefix.unwrap_or_default()));
        Ok(writer.into())
    }

    fn open(&mut self, path: PathBuf) -> Result<Rc<File>, Error> {
        if let Some(file) = self.files.get(&path) {
            return Ok(file.clone());
        }
        let truncate = if self.options.append {
            0
        } else {
            libc::O_TRUNC
        };
        let mut options = File::options();
        options.append(true).create(true).custom_flags(truncate);
        let file = Rc::new(options.open(&path).map_err(cannot_open(&path))?);
        self.files.insert(path, file.clone());
        Ok(file)
    }

    fn expand(&self, pattern: &[u8], rank: u32) -> PathBuf {
        let placed = self.placed;
        let node = placed.task_nodes[rank as usize];
        let facts = PatternFacts {
            job: self.job,
            array: placed.array,
            name: &placed.job_name,
            user: &placed.user,
            node: placed.nodes.get(node).map_or("", String::as_str),
            node_index: node as u32,
            task: rank,
            step: Some(placed.step),
        };
        (self.request.work_dir.as_path()).join(output_path(pattern, &facts))
    }

    pub fn start_input(&mut self) -> io::Result<()> {
        if self.listeners.is_empty() {
            return Ok(());
        }
        let farewell = self
            .terminal
            .as_ref()
            .map_or(&[][..], |_| Terminal::END_OF_FILE);
        let input = duplicate(io::stdin().as_fd())?;
        relay::broadcast(input, std::mem::take(&mut self.listeners), farewell)
    }

    pub fn fds(&self) -> impl Iterator<Item = PollFd<'_>> {
        self.relays.iter().map(Relay::poll_fd)
    }

    /// `ready` is in the order of [`Self::fds`].
    pub fn relay(&mut self, ready: &[bool]) {
        let mut ready = ready.iter();
        (self.relays).retain_mut(|relay| ready.next() != Some(&true) || relay.pump());
    }

    pub fn resize(&self) {
        self.terminal.iter().for_each(Terminal::resize);
    }

    /// Writes a line of our own, after what the tasks have written so far.
    pub fn say(&mut self, line: &str) {
        self.relays.retain_mut(Relay::drain);
        let raw = self.terminal.as_ref().is_some_and(Terminal::is_raw);
        let end = if raw { "\r\n" } else { "\n" };
        let _ = io::stderr().write_all(format!("{line}{end}").as_bytes());
    }

    /// Passes on what is left, without waiting for a stray process to close its end.
    pub fn finish(mut self) {
        self.relays.retain_mut(Relay::drain);
        self.relays.iter_mut().for_each(Relay::flush);
    }
}

fn duplicate(fd: BorrowedFd<'_>) -> io::Result<File> {
    fd.try_clone_to_owned().map(File::from)
}

fn cannot_open(path: &Path) -> impl FnOnce(io::Error) -> Error {
    let path = path.display().to_string();
    |cause| Error::File { path, cause }
}
