//! The daemon's connections to its supervisors, and which run each one has.

use std::collections::{HashMap, VecDeque};
use std::ffi::OsString;
use std::io;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::Arc;
use std::time::{Duration, Instant};

use nix::sys::epoll::{Epoll, EpollEvent, EpollFlags};

use super::recovery::autopsy;
use crate::channel::Channel;
use crate::slot::Slot;
use crate::wire::{Order, Report, Setup};
use crate::{Event, Launch, RunId, socket};

/// How long a supervisor without a run is kept for the next one.
const IDLE_LIFE: Duration = Duration::from_secs(2);
const TIDY_EVERY: Duration = Duration::from_secs(1);

type Key = u64;

struct Link {
    slot: Slot,
    channel: Channel,
    /// `None` for a supervisor of an earlier daemon. It may be an older release, so it gets no
    /// further run.
    child: Option<Child>,
    state: State,
    awaiting_room: bool,
}

#[derive(Clone, Copy)]
enum State {
    Idle,
    Running(RunId),
    Ended { run: RunId, reusable: bool },
}

pub struct Links {
    spool: PathBuf,
    command: Vec<OsString>,
    setup: Setup,
    epoll: Arc<Epoll>,
    last_key: Key,
    links: HashMap<Key, Link>,
    by_run: HashMap<RunId, Key>,
    /// Longest idle first.
    idle: VecDeque<(Key, Instant)>,
    /// Slots of dead supervisors, whose journals are evidence until their runs are forgotten.
    remains: HashMap<RunId, Slot>,
    /// Supervisors that have been let go, and are yet to be reaped.
    leaving: Vec<Child>,
}

impl Links {
    pub fn new(spool: PathBuf, command: Vec<OsString>, setup: Setup, epoll: Arc<Epoll>) -> Self {
        Self {
            spool,
            command,
            setup,
            epoll,
            last_key: super::QUIT,
            links: HashMap::new(),
            by_run: HashMap::new(),
            idle: VecDeque::new(),
            remains: HashMap::new(),
            leaving: Vec::new(),
        }
    }

    pub fn spool(&self) -> &Path {
        &self.spool
    }

    pub fn launch(&mut self, launch: Launch) -> io::Result<()> {
        let run = launch.run;
        if self.by_run.contains_key(&run) {
            return Ok(());
        }
        let key = match self.idle.pop_back() {
            Some((key, _)) => key,
            None => self.spawn()?,
        };
        self.assign(key, run);
        self.order(run, &Order::Launch(Box::new(launch)));
        Ok(())
    }

    /// Connects before the supervisor exists, so that this daemon is always its first caller.
    fn spawn(&mut self) -> io::Result<Key> {
        let (slot, listeners) = Slot::create(&self.spool)?;
        let started = socket::connect(slot.control_socket()).and_then(|stream| {
            let (program, args) = self.command.split_first().ok_or(io::ErrorKind::NotFound)?;
            let child = Command::new(program)
                .args(args)
                .arg(&slot.0)
                .stdin(OwnedFd::from(listeners.control))
                .stdout(OwnedFd::from(listeners.steps))
                .stderr(Stdio::null())
                .spawn()?;
            Ok((Channel::new(stream), child))
        });
        let (mut channel, child) = started.inspect_err(|_| slot.remove())?;
        channel.queue(&Order::Setup(self.setup.clone()));
        self.insert(slot, channel, Some(child))
    }

    /// Takes over the supervisor of an earlier daemon.
    pub fn adopt(&mut self, run: RunId, slot: Slot, channel: Channel) -> io::Result<()> {
        let key = self.insert(slot, channel, None)?;
        self.assign(key, run);
        Ok(())
    }

    pub fn keep_remains(&mut self, run: RunId, slot: Slot) {
        self.remains.insert(run, slot);
    }

    fn insert(&mut self, slot: Slot, channel: Channel, child: Option<Child>) -> io::Result<Key> {
        self.last_key += 1;
        let interest = EpollEvent::new(EpollFlags::EPOLLIN, self.last_key);
        self.epoll.add(&channel, interest)?;
        let link = Link {
            slot,
            channel,
            child,
            state: State::Idle,
            awaiting_room: false,
        };
        self.links.insert(self.last_key, link);
        Ok(self.last_key)
    }

    fn assign(&mut self, key: Key, run: RunId) {
        if let Some(link) = self.links.get_mut(&key) {
            link.state = State::Running(run);
            self.by_run.insert(run, key);
        }
    }

    pub fn order(&mut self, run: RunId, order: &Order) {
        if let Some(&key) = self.by_run.get(&run)
            && let Some(link) = self.links.get_mut(&key)
        {
            link.channel.send(order);
            link.watch(&self.epoll, key);
        }
    }

    pub fn forget(&mut self, run: RunId) {
        if let Some(slot) = self.remains.remove(&run) {
            slot.remove();
        }
        self.order(run, &Order::Forget);
        let Some(key) = self.by_run.remove(&run) else {
            return;
        };
        match self.links.get_mut(&key) {
            Some(Link {
                child: Some(_),
                state: state @ State::Ended { reusable: true, .. },
                ..
            }) => {
                *state = State::Idle;
                self.idle.push_back((key, Instant::now()));
            }
            _ => drop(self.release(key)),
        }
    }

    pub fn step_socket(&self, run: RunId) -> Option<PathBuf> {
        let link = self.links.get(self.by_run.get(&run)?)?;
        Some(link.slot.step_socket())
    }

    /// Reads what one supervisor has said, or notices that it has died.
    pub fn hear(&mut self, key: Key, events: &mut Vec<Event>) {
        let Some(link) = self.links.get_mut(&key) else {
            return;
        };
        link.channel.exchange();
        link.watch(&self.epoll, key);
        while let Some(report) = link.channel.take() {
            match report {
                Ok(Report::Step(run, step)) => events.push(Event::Step(run, step)),
                Ok(Report::Ended {
                    run,
                    outcome,
                    reusable,
                }) => {
                    link.state = State::Ended { run, reusable };
                    events.push(Event::Ended(run, outcome));
                }
                Ok(Report::Hello) | Err(_) => {}
            }
        }
        if link.channel.is_closed() {
            self.bury(key, events);
        }
    }

    fn bury(&mut self, key: Key, events: &mut Vec<Event>) {
        let Some((slot, state)) = self.release(key) else {
            return;
        };
        let run = match state {
            State::Idle => {
                self.idle.retain(|&(idle, _)| idle != key);
                return slot.remove();
            }
            State::Running(run) => {
                events.push(Event::Ended(run, autopsy(&slot, run)));
                run
            }
            State::Ended { run, .. } => run,
        };
        self.by_run.remove(&run);
        self.keep_remains(run, slot);
    }

    /// Hangs up. A supervisor with neither a run nor a daemon removes its slot and exits.
    fn release(&mut self, key: Key) -> Option<(Slot, State)> {
        let link = self.links.remove(&key)?;
        let _ = self.epoll.delete(&link.channel);
        self.leaving.extend(link.child);
        Some((link.slot, link.state))
    }

    /// Lets go of supervisors that have been idle for long, and says when to look again.
    pub fn tidy(&mut self) -> Option<Instant> {
        let now = Instant::now();
        while let Some((key, _)) = self
            .idle
            .pop_front_if(|(_, since)| now > *since + IDLE_LIFE)
        {
            self.release(key);
        }
        (self.leaving).retain_mut(|child| matches!(child.try_wait(), Ok(None)));
        (!self.links.is_empty() || !self.leaving.is_empty()).then(|| now + TIDY_EVERY)
    }
}

impl Link {
    /// Asks to hear of room in the socket only while something waits to be written.
    fn watch(&mut self, epoll: &Epoll, key: Key) {
        let unsent = self.channel.has_unsent();
        if unsent != self.awaiting_room {
            let mut flags = EpollFlags::EPOLLIN;
            flags.set(EpollFlags::EPOLLOUT, unsent);
            if (epoll.modify(&self.channel, &mut EpollEvent::new(flags, key))).is_ok() {
                self.awaiting_room = unsent;
            }
        }
    }
}
