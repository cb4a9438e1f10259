//! The supervisor: a process with one thread that serves one run at a time.
//!
//! It listens to one daemon at a time, and to the next only after the last has hung up and all of
//! its orders have been obeyed. With neither a run nor a daemon, it exits.

mod child;
mod clients;
mod environment;
mod job;
mod memory;
mod notice;
mod placement;
mod private;
mod run;
mod step;

use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::os::fd::AsFd;
use std::os::unix::net::UnixListener;
use std::process::ExitCode;
use std::rc::Rc;
use std::time::{Duration, Instant};

use nix::poll::{PollFd, PollFlags, poll};
use nix::sys::prctl;
use nix::sys::signal::{SigSet, Signal};
use nix::sys::signalfd::{SfdFlags, SignalFd};
use nix::unistd;

pub(crate) use self::environment::marker;
use self::job::Job;
use self::run::Run;
use crate::channel::{self, Channel};
use crate::slot::{Entry, Journal, Listeners, Slot};
use crate::wire::{Order, Report, Setup};
use crate::{Launch, Outcome, RunId, StopCause, StoppedBy, Work, sys};

const CHECK_SPOOL_EVERY: Duration = Duration::from_secs(5);

/// The whole life of a supervisor process. Call it before any thread is started, with the
/// arguments that follow [`crate::Config::supervisor`].
pub fn supervise(args: impl IntoIterator<Item = impl Into<OsString>>) -> ExitCode {
    let slot = args.into_iter().last().map(|path| Slot(path.into().into()));
    let slot = slot.ok_or_else(|| io::Error::other("only the daemon starts supervisors"));
    match slot.and_then(Supervisor::start).and_then(Supervisor::serve) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("supervisor: {error}");
            ExitCode::FAILURE
        }
    }
}

enum State {
    Idle,
    Live(Box<Run>),
    Ended(RunId, Outcome),
}

struct Supervisor {
    slot: Slot,
    journal: Journal,
    listeners: Listeners,
    child_exits: SignalFd,
    daemon: Option<Channel>,
    setup: Rc<Setup>,
    state: State,
    /// The daemon has forgotten the live run, so its outcome is of no interest.
    forgotten: bool,
    reusable: bool,
    last_user: Option<u32>,
}

impl Supervisor {
    fn start(slot: Slot) -> io::Result<Self> {
        sys::close_descriptors(None);
        unistd::setsid()?;
        prctl::set_child_subreaper(true)?;
        for signal in (1..=libc::SIGRTMAX()).filter(|&signal| signal != libc::SIGPIPE) {
            sys::restore_default_action(signal);
        }
        let blocked = SigSet::from(Signal::SIGCHLD);
        blocked.thread_set_mask()?;

        let listeners = Listeners {
            control: io::stdin().as_fd().try_clone_to_owned()?.into(),
            steps: io::stdout().as_fd().try_clone_to_owned()?.into(),
        };
        let null = File::options().read(true).write(true).open("/dev/null")?;
        unistd::dup2_stdin(&null)?;
        unistd::dup2_stdout(&null)?;
        unistd::chdir("/")?;

        let flags = SfdFlags::SFD_CLOEXEC | SfdFlags::SFD_NONBLOCK;
        let mut supervisor = Self {
            journal: slot.open_journal()?,
            slot,
            listeners,
            child_exits: SignalFd::with_flags(&blocked, flags)?,
            daemon: None,
            setup: Rc::default(),
            state: State::Idle,
            forgotten: false,
            reusable: true,
            last_user: None,
        };
        supervisor.greet();
        Ok(supervisor)
    }

    fn serve(mut self) -> io::Result<()> {
        while self.daemon.is_some() || !matches!(self.state, State::Idle) {
            let ready = self.wait();
            if ready.child_exit {
                self.child_exits.read_signal()?;
            }
            if ready.daemon {
                self.hear_daemon();
            }
            if ready.new_client
                && let Ok((client, _)) = self.listeners.steps.accept()
                && let State::Live(run) = &mut self.state
            {
                run.admit(client);
            }
            self.advance(&ready.clients);
            // With the spool deleted, no daemon can ever come for the outcome.
            if self.awaits_collection() && self.journal.is_deleted() {
                self.forget();
            }
        }
        self.slot.remove();
        Ok(())
    }

    fn awaits_collection(&self) -> bool {
        self.daemon.is_none() && matches!(self.state, State::Ended(..))
    }

    fn wait(&self) -> Ready {
        fn callers(listener: &UnixListener, wanted: bool) -> PollFd<'_> {
            let mut events = PollFlags::empty();
            events.set(PollFlags::POLLIN, wanted);
            PollFd::new(listener.as_fd(), events)
        }
        let run = match &self.state {
            State::Live(run) => Some(run),
            _ => None,
        };
        // Between runs a client may be early for a launch that is still on its way.
        let takes_clients = run.is_some() || self.daemon.is_none();
        let mut fds = vec![
            PollFd::new(self.child_exits.as_fd(), PollFlags::POLLIN),
            (self.daemon.as_ref()).map_or(callers(&self.listeners.control, true), Channel::poll_fd),
            callers(&self.listeners.steps, takes_clients),
        ];
        fds.extend(run.iter().flat_map(|run| run.client_fds()));
        let spool_check = self
            .awaits_collection()
            .then(|| Instant::now() + CHECK_SPOOL_EVERY);
        let until = run.map(|run| run.next_deadline()).or(spool_check);
        let _ = poll(&mut fds, channel::timeout(until));
        let is_ready = |fd: &PollFd<'_>| fd.any().unwrap_or(true);
        Ready {
            child_exit: is_ready(&fds[0]),
            daemon: is_ready(&fds[1]),
            new_client: is_ready(&fds[2]),
            clients: fds[3..].iter().map(is_ready).collect(),
        }
    }

    /// Accepts the next daemon and tells it all there is to know.
    fn greet(&mut self) {
        let Ok((stream, _)) = self.listeners.control.accept() else {
            return;
        };
        let daemon = self.daemon.insert(Channel::new(stream));
        daemon.queue(&Report::Hello);
        match &self.state {
            State::Idle => {}
            State::Live(run) => {
                for step in run.steps() {
                    daemon.queue(&Report::Step(run.id(), step.clone()));
                }
            }
            State::Ended(run, outcome) => daemon.queue(&Report::Ended {
                run: *run,
                outcome: outcome.clone(),
                reusable: self.reusable,
            }),
        }
        daemon.flush();
    }

    fn hear_daemon(&mut self) {
        let Some(daemon) = &mut self.daemon else {
            return self.greet();
        };
        daemon.exchange();
        while let Some(order) = self.daemon.as_mut().and_then(Channel::take) {
            // An order from a newer release is skipped: the run matters more.
            if let Ok(order) = order {
                self.obey(order);
            }
        }
        self.daemon.take_if(|daemon| daemon.is_closed());
    }

    fn obey(&mut self, order: Order) {
        match (order, &mut self.state) {
            (Order::Setup(setup), _) => self.setup = Rc::new(setup),
            (Order::Launch(launch), State::Idle) => self.launch(*launch),
            (Order::Stop { cause, grace_s }, State::Live(run)) => {
                run.stop(StoppedBy::Request(cause), grace_s);
            }
            (Order::Signal { signal, target }, State::Live(run)) => run.signal(signal, target),
            (Order::SetTimeLimit { seconds }, State::Live(run)) => run.set_time_limit(seconds),
            (Order::Forget, State::Live(run)) => {
                run.stop(StoppedBy::Request(StopCause::Cancelled), 0);
                self.forgotten = true;
            }
            (Order::Forget, State::Ended(..)) => self.forget(),
            // The run ended while the order was on its way.
            _ => {}
        }
    }

    fn launch(&mut self, launch: Launch) {
        let id = launch.run;
        let job = Job::new(launch, self.setup.clone(), self.slot.clone());
        let entry = Entry {
            run: id,
            started_at: job.started_at,
            cgroup: job.cgroup.as_ref().map(|cgroup| cgroup.0.clone().into()),
            outcome: None,
        };
        let started = (self.journal.write(&entry))
            .and_then(|()| self.write_script(&job.launch))
            .and_then(|()| Run::start(job));
        match started {
            Ok(run) => self.state = State::Live(Box::new(run)),
            Err(error) => {
                let cause = format!("the host could not start the run: {error}");
                self.end(id, Outcome::lost(cause));
            }
        }
    }

    fn write_script(&mut self, launch: &Launch) -> io::Result<()> {
        if let Work::Batch(batch) = &launch.work {
            let uid = launch.user.uid;
            let same_user = self.last_user.take() == Some(uid);
            (self.slot).write_script(&batch.script.0, &launch.user, same_user)?;
            self.last_user = Some(uid);
        }
        Ok(())
    }

    fn advance(&mut self, ready_clients: &[bool]) {
        let State::Live(run) = &mut self.state else {
            return;
        };
        let (id, ended) = (run.id(), run.advance(ready_clients));
        for step in run.take_step_news() {
            if let Some(daemon) = &mut self.daemon {
                daemon.send(&Report::Step(id, step));
            }
        }
        if let Some(outcome) = ended {
            self.reusable = run.left_nothing();
            self.end(id, outcome);
        }
    }

    fn end(&mut self, run: RunId, outcome: Outcome) {
        if self.forgotten {
            return self.forget();
        }
        let mut entry = Entry {
            run,
            started_at: outcome.started_at,
            cgroup: None,
            outcome: Some(outcome.clone()),
        };
        if self.journal.write(&entry).is_err() {
            // On a full disk only the space set aside is left, and the steps do not fit in it.
            entry.outcome.iter_mut().for_each(|kept| kept.steps.clear());
            let _ = self.journal.write(&entry);
        }
        if let Some(daemon) = &mut self.daemon {
            daemon.send(&Report::Ended {
                run,
                outcome: outcome.clone(),
                reusable: self.reusable,
            });
        }
        self.state = State::Ended(run, outcome);
    }

    fn forget(&mut self) {
        let _ = self.journal.clear();
        self.forgotten = false;
        self.state = State::Idle;
    }
}

struct Ready {
    child_exit: bool,
    daemon: bool,
    new_client: bool,
    /// In the order of [`Run::client_fds`].
    clients: Vec<bool>,
}
