//! The daemon's side: a pool of supervisors, and a thread that listens to them.

mod links;
mod recovery;

use std::ffi::OsString;
use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{self, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::{self, JoinHandle};

use nix::sys::epoll::{Epoll, EpollCreateFlags, EpollEvent, EpollFlags};
use nix::sys::eventfd::{EfdFlags, EventFd};
use nix::sys::resource::{Resource, getrlimit, setrlimit};

use self::links::Links;
use crate::cgroup::Delegation;
use crate::wire::{Order, Setup};
use crate::{
    BootId, Enforcement, Event, Launch, Outcome, RunId, SignalTarget, StopCause, channel, host,
    slot,
};

/// The epoll key of the descriptor that ends the listening thread. Links count from 1.
const QUIT: u64 = 0;

#[derive(Clone, Debug)]
pub struct Config {
    /// Holds a folder for each supervisor.
    pub spool: PathBuf,
    /// A command that reaches [`crate::supervise`] with the one argument added to it.
    pub supervisor: Vec<OsString>,
    /// Holds `srun` and its siblings. Comes first on each job's `PATH`.
    pub bin_dir: PathBuf,
    /// Exported to jobs as `HPCSITE_HOME`.
    pub home: PathBuf,
}

/// Starts and stops runs. Only [`Engine::recover`] ever waits for a supervisor.
///
/// Dropping the engine leaves its runs running, for the next one to recover.
pub struct Engine {
    shared: Arc<Shared>,
    enforcement: Enforcement,
    listener: Option<JoinHandle<()>>,
}

struct Shared {
    links: Mutex<Links>,
    quit: EventFd,
    emit: Box<dyn Fn(Event) + Send + Sync>,
}

impl Engine {
    /// `events` is called from the engine's thread, and from within `launch` and `recover`, so it
    /// must not wait for the caller of those.
    pub fn open(
        config: Config,
        events: impl Fn(Event) + Send + Sync + 'static,
    ) -> io::Result<Self> {
        let spool = path::absolute(&config.spool)?;
        fs::create_dir_all(&spool)?;
        fs::set_permissions(&spool, Permissions::from_mode(slot::FOLDER_MODE))?;

        // Each run costs the daemon a descriptor. Jobs get the original limit back.
        let open_files @ (_, most) = getrlimit(Resource::RLIMIT_NOFILE)?;
        let _ = setrlimit(Resource::RLIMIT_NOFILE, most, most);

        let delegation = Delegation::find().and_then(Delegation::claim);
        let enforcement = Enforcement::under(&delegation);
        let setup = Setup {
            home: path::absolute(&config.home)?.into(),
            bin_dir: path::absolute(&config.bin_dir)?.into(),
            core_threads: host::core_threads(),
            cgroup: delegation.ok().map(|found| found.root.into()),
            open_files,
        };

        let epoll = Arc::new(Epoll::new(EpollCreateFlags::EPOLL_CLOEXEC)?);
        let quit = EventFd::from_flags(EfdFlags::EFD_CLOEXEC)?;
        epoll.add(&quit, EpollEvent::new(EpollFlags::EPOLLIN, QUIT))?;
        let shared = Arc::new(Shared {
            links: Mutex::new(Links::new(spool, config.supervisor, setup, epoll.clone())),
            quit,
            emit: Box::new(events),
        });
        let listener = thread::Builder::new().name("engine".into()).spawn({
            let shared = shared.clone();
            move || shared.listen(&epoll)
        })?;
        Ok(Self {
            shared,
            enforcement,
            listener: Some(listener),
        })
    }

    /// Call once, before any launch, with the runs that the store believes are running and the
    /// boot each was started under.
    ///
    /// Reattaches to the live ones, emits [`Event::Ended`] for the finished and the lost, kills
    /// and forgets any that are not listed, and returns those that provably never began.
    pub fn recover(&mut self, running: &[(RunId, BootId)]) -> io::Result<Vec<RunId>> {
        let recovered = recovery::recover(&mut self.shared.links(), running)?;
        recovered.events.into_iter().for_each(&self.shared.emit);
        Ok(recovered.never_began)
    }

    /// A failure comes back as [`Event::Ended`].
    pub fn launch(&mut self, launch: Launch) {
        let run = launch.run;
        let launched = self.shared.links().launch(launch);
        if let Err(error) = launched {
            let outcome = Outcome::lost(format!("no supervisor could be started: {error}"));
            (self.shared.emit)(Event::Ended(run, outcome));
        }
    }

    /// Sends TERM now and KILL after `grace_s`. Asking again can only bring the KILL nearer.
    pub fn stop(&mut self, run: RunId, cause: StopCause, grace_s: u64) {
        self.order(run, &Order::Stop { cause, grace_s });
    }

    pub fn signal(&mut self, run: RunId, signal: i32, target: SignalTarget) {
        self.order(run, &Order::Signal { signal, target });
    }

    /// `seconds` count from the start of the run.
    pub fn set_time_limit(&mut self, run: RunId, seconds: u64) {
        self.order(run, &Order::SetTimeLimit { seconds });
    }

    /// Lets go of the outcome, once it is committed. Until then it survives the daemon's death.
    pub fn forget(&mut self, run: RunId) {
        self.shared.links().forget(run);
    }

    /// Where `srun` and `salloc` reach the run's supervisor.
    pub fn step_socket(&self, run: RunId) -> Option<PathBuf> {
        self.shared.links().step_socket(run)
    }

    pub fn enforcement(&self) -> Enforcement {
        self.enforcement.clone()
    }

    fn order(&self, run: RunId, order: &Order) {
        self.shared.links().order(run, order);
    }
}

impl Drop for Engine {
    fn drop(&mut self) {
        if let (Ok(_), Some(listener)) = (self.shared.quit.write(1), self.listener.take()) {
            let _ = listener.join();
        }
    }
}

impl Shared {
    fn links(&self) -> MutexGuard<'_, Links> {
        self.links.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn listen(&self, epoll: &Epoll) {
        let mut ready = [EpollEvent::empty(); 64];
        let mut events = Vec::new();
        let mut next_tidy = None;
        loop {
            let count = (epoll.wait(&mut ready, channel::timeout(next_tidy))).unwrap_or(0);
            let mut links = self.links();
            for key in ready[..count].iter().map(EpollEvent::data) {
                if key == QUIT {
                    return;
                }
                links.hear(key, &mut events);
            }
            next_tidy = links.tidy();
            drop(links);
            events.drain(..).for_each(&self.emit);
        }
    }
}
