//! The client's side of a step and of an allocation. Its messages are `srun`'s.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::os::fd::AsFd;
use std::path::Path;
use std::time::{Duration, Instant};

use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use nix::sys::signal::{SigSet, Signal};
use nix::sys::signalfd::{SfdFlags, SignalFd};

use super::streams::Streams;
use super::wire::{Answer, Call, Placed};
use super::{Request, pmi};
use crate::channel::Channel;
use crate::{Ending, Raw, StepEnd, StoppedBy, socket, sys};

const HANDLED: [Signal; 8] = [
    Signal::SIGHUP,
    Signal::SIGINT,
    Signal::SIGQUIT,
    Signal::SIGTERM,
    Signal::SIGUSR1,
    Signal::SIGUSR2,
    Signal::SIGALRM,
    Signal::SIGWINCH,
];

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    Refused(String),
    #[error("Requested nodes are busy")]
    Busy,
    #[error("the job's supervisor has gone: the job has ended, or its node has failed")]
    Gone,
    #[error("cannot open {path}: {cause}")]
    File { path: String, cause: io::Error },
    #[error(transparent)]
    Io(#[from] io::Error),
}

impl From<nix::Error> for Error {
    fn from(error: nix::Error) -> Self {
        Self::Io(error.into())
    }
}

/// What `srun` does on its own side of a step.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// `all` (the default), `none`, the one rank that gets this process's input, or a pattern.
    pub input: Option<Raw>,
    /// `all` (the default), `none`, or a pattern.
    pub output: Option<Raw>,
    /// Likewise. By default it follows `output`.
    pub error: Option<Raw>,
    pub append: bool,
    /// Start each line with its task's rank.
    pub label: bool,
    /// Pass output on as it comes instead of line by line.
    pub unbuffered: bool,
    pub quiet: bool,
    /// Pass on the first Ctrl-C, instead of asking for a second.
    pub interrupt_at_once: bool,
    /// How long to wait for busy cores. `None` is for as long as it takes.
    pub patience: Option<Duration>,
}

/// Keeps an allocation alive. Dropping it, or dying, ends the allocation.
pub struct Allocation(Channel);

impl Allocation {
    pub fn attach(socket: &Path, job: u64) -> Result<Self, Error> {
        let mut channel = call(socket, &Call::Own { job })?;
        match channel.wait(None)? {
            Some(Answer::Owned) => Ok(Self(channel)),
            Some(Answer::Refused(cause)) => Err(Error::Refused(cause)),
            _ => Err(Error::Gone),
        }
    }

    /// Leaves the allocation running until it is cancelled or its time is up.
    pub fn detach(mut self) {
        self.0.send(&Call::Detach);
    }

    /// Ends the allocation with an exit code, unless something has ended it already.
    pub fn release(mut self, exit_code: i32) -> Option<StoppedBy> {
        self.0.send(&Call::Release { exit_code });
        self.0.exchange();
        match self.0.take() {
            Some(Ok(Answer::Revoked(by))) => Some(by),
            _ => None,
        }
    }
}

/// Runs a step to its end, relaying its streams and this process's signals.
///
/// Those signals stay blocked afterwards, so that a late one cannot cost the exit code.
pub fn run(
    socket: &Path,
    job: u64,
    request: &Request,
    options: &Options,
) -> Result<StepEnd, Error> {
    let step = Call::Step {
        job,
        request: Box::new(request.clone()),
    };
    let mut channel = call(socket, &step)?;
    let placed = await_placement(&mut channel, job, options)?;

    // Each task may cost three pipes.
    let (_, most) = getrlimit(Resource::RLIMIT_NOFILE)?;
    let _ = setrlimit(Resource::RLIMIT_NOFILE, most, most);
    let handled = SigSet::from_iter(HANDLED);
    handled.thread_block()?;
    let signals = SignalFd::with_flags(&handled, SfdFlags::SFD_CLOEXEC | SfdFlags::SFD_NONBLOCK)?;

    let mut streams = Streams::new(job, request, options, &placed);
    let mut pmi = (placed.pmi).then(|| pmi::Server::new(job, placed.step, placed.task_nodes.len()));
    for rank in 0..placed.task_nodes.len() as u32 {
        let mut fds = Vec::from(streams.for_task(rank)?);
        fds.extend(pmi.as_mut().map(pmi::Server::connect).transpose()?);
        channel.send_with(&Call::Task, &fds)?;
    }
    streams.start_input()?;
    let session = Session {
        channel,
        streams,
        pmi,
        placed: &placed,
        name: format!("StepId={job}.{}", placed.step),
        interactive: request.interactive,
        interrupts: if options.interrupt_at_once {
            Interrupts::Direct
        } else {
            Interrupts::None
        },
    };
    session.follow(&signals)
}

fn call(socket: &Path, first: &Call) -> Result<Channel, Error> {
    let stream = socket::connect(socket).map_err(|error| match error.kind() {
        io::ErrorKind::NotFound | io::ErrorKind::ConnectionRefused => Error::Gone,
        _ => error.into(),
    })?;
    let mut channel = Channel::new(stream);
    channel.send(first);
    Ok(channel)
}

fn await_placement(channel: &mut Channel, job: u64, options: &Options) -> Result<Placed, Error> {
    let (mut until, mut told) = (None, false);
    loop {
        match channel.wait(until) {
            Ok(Some(Answer::Placed(placed))) => {
                if told {
                    say(&format!("srun: Step created for job {job}"));
                }
                return Ok(placed);
            }
            Ok(Some(Answer::Busy)) => {
                until = (options.patience).and_then(|wait| Instant::now().checked_add(wait));
                told = until.is_none() && !options.quiet;
                if told {
                    say(&format!(
                        "srun: Job {job} step creation temporarily disabled, retrying \
                         (Requested nodes are busy); --exact or --overlap lets steps run together"
                    ));
                }
            }
            Ok(Some(Answer::Refused(cause))) => return Err(Error::Refused(cause)),
            Ok(_) => return Err(Error::Gone),
            Err(error) if error.kind() == io::ErrorKind::TimedOut => return Err(Error::Busy),
            Err(error) => return Err(error.into()),
        }
    }
}

/// How far Ctrl-C has got: the first warns, a second soon after interrupts, any further kills.
enum Interrupts {
    /// Each is simply passed on.
    Direct,
    None,
    Warned(Instant),
    Forwarded,
}

struct Session<'a> {
    channel: Channel,
    streams: Streams<'a>,
    pmi: Option<pmi::Server>,
    placed: &'a Placed,
    name: String,
    interactive: bool,
    interrupts: Interrupts,
}

impl Session<'_> {
    fn follow(mut self, signals: &SignalFd) -> Result<StepEnd, Error> {
        loop {
            if let Some(end) = self.hear() {
                self.streams.finish();
                return Ok(end);
            }
            if self.channel.is_closed() {
                self.streams.finish();
                return Err(Error::Gone);
            }
            let signalled = PollFd::new(signals.as_fd(), PollFlags::POLLIN);
            let mut fds = vec![self.channel.poll_fd(), signalled];
            fds.extend(self.streams.fds());
            let relays = fds.len() - 2;
            fds.extend(self.pmi.iter().flat_map(pmi::Server::fds));
            let _ = poll(&mut fds, PollTimeout::NONE);
            let ready: Vec<_> = fds[2..].iter().map(|fd| fd.any() != Some(false)).collect();

            self.streams.relay(&ready[..relays]);
            self.serve_pmi(&ready[relays..]);
            while let Some(signal) = signals.read_signal()? {
                self.pass_on(signal.ssi_signo as i32);
            }
            self.channel.exchange();
        }
    }

    fn hear(&mut self) -> Option<StepEnd> {
        let mut failures = BTreeMap::<_, Vec<_>>::new();
        let mut end = None;
        while let Some(answer) = self.channel.take() {
            match answer {
                Ok(Answer::Notice(line)) => self.streams.say(&line),
                Ok(Answer::Ended(step)) => end = Some(step),
                Ok(Answer::TaskEnded { rank, ending }) if !self.interactive => {
                    let how = match ending {
                        Ending::Exited(0) | Ending::Signalled(libc::SIGPIPE) => continue,
                        Ending::Signalled(signal) => sys::describe_signal(signal),
                        ending => format!("Exited with exit code {}", ending.exit_code()),
                    };
                    let node = self.placed.task_nodes.get(rank as usize);
                    let node = node.and_then(|&node| self.placed.nodes.get(node));
                    failures.entry((node, how)).or_default().push(rank);
                }
                _ => {}
            }
        }
        for ((node, how), ranks) in failures {
            let node = node.map_or("", String::as_str);
            (self.streams).say(&format!("srun: error: {node}: {}: {how}", tasks(ranks)));
        }
        end
    }

    fn serve_pmi(&mut self, ready: &[bool]) {
        if let Some(Err(pmi::Abort { rank })) = self.pmi.as_mut().map(|pmi| pmi.serve(ready)) {
            self.pmi = None;
            let line = format!(
                "srun: error: task {rank} left MPI without MPI_Finalize; ending {}",
                self.name
            );
            self.streams.say(&line);
            self.channel.send(&Call::Cancel);
        }
    }

    fn pass_on(&mut self, signal: i32) {
        match signal {
            libc::SIGWINCH => self.streams.resize(),
            libc::SIGINT => self.interrupt(),
            signal => self.channel.send(&Call::Signal(signal)),
        }
    }

    fn interrupt(&mut self) {
        let line = match self.interrupts {
            Interrupts::Direct => return self.channel.send(&Call::Signal(libc::SIGINT)),
            Interrupts::Forwarded => {
                self.channel.send(&Call::Cancel);
                "forcing job termination".to_owned()
            }
            Interrupts::Warned(at) if at.elapsed() <= Duration::from_secs(1) => {
                self.channel.send(&Call::Signal(libc::SIGINT));
                self.interrupts = Interrupts::Forwarded;
                format!("sending Ctrl-C to {}", self.name)
            }
            Interrupts::None | Interrupts::Warned(_) => {
                self.interrupts = Interrupts::Warned(Instant::now());
                "interrupt (one more within 1 sec to abort)".to_owned()
            }
        };
        self.streams.say(&format!("srun: {line}"));
    }
}

fn say(line: &str) {
    let _ = io::stderr().write_all(format!("{line}\n").as_bytes());
}

/// `task 3`, or `tasks 0-2,5`.
fn tasks(mut ranks: Vec<u32>) -> String {
    ranks.sort_unstable();
    let spans = ranks.chunk_by(|a, b| a + 1 == *b).map(|span| match span {
        [first, .., last] => format!("{first}-{last}"),
        _ => span[0].to_string(),
    });
    let plural = if ranks.len() > 1 { "s" } else { "" };
    format!("task{plural} {}", spans.collect::<Vec<_>>().join(","))
}
