//! The process around a [`Centre`]: its lock, its socket, its signals and its engine.

mod agents;
mod boot;
mod connection;
pub mod deputy;
mod disk;
mod door;
mod errands;
mod follower;
mod holding;
mod loads;
mod opening;
mod postman;
mod production;
mod readers;
mod remote;
mod stewards;
mod storekeeper;
mod turn;
mod unattended;

use std::ffi::OsString;
use std::fs::{self, File, Permissions, TryLockError};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::sync::mpsc::{self, Sender};
use std::thread;
use std::time::Duration;

use engine::Engine;
use nix::sys::signal::{SigSet, Signal};
use nix::unistd::{getegid, geteuid};
use protocol::{Person, Refusal, Request};
use sched::JobRef;
use site::{Site, Time};

use crate::pair::feed::Feed;
use crate::pair::{self, Pair};
use crate::{Answer, Centre, Fault, Home, Host};

pub use connection::person;
pub use door::{Bearer, Door};
pub use errands::{node_events, options_of, rule_alone};
pub use unattended::unattended;

pub struct Options {
    pub home: Home,
    pub site_file: PathBuf,
    /// A command that reaches [`engine::supervise`].
    pub supervisor: Vec<OsString>,
    /// Starts the portal on threads of its own, and says where it is.
    pub portal: fn(Door, &Site, &Home) -> Result<String, String>,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("a centre is running in {} already{}; two cannot share a home", home.display(), pid.map_or(String::new(), |pid| format!(", as process {pid}")))]
    Taken { home: PathBuf, pid: Option<i32> },
    #[error("cannot use {}: {cause}", path.display())]
    File { path: PathBuf, cause: io::Error },
    #[error("cannot listen on {address}: {cause}; change listen under [{table}]")]
    Listen {
        address: String,
        cause: io::Error,
        table: &'static str,
    },
    #[error(
        "cannot boot nodes from {address}: {cause}; give this host that address, or change it under [boot]"
    )]
    Boot { address: String, cause: io::Error },
    #[error("cannot start the portal: {0}")]
    Portal(String),
    #[error("cannot start the engine: {0}")]
    Engine(io::Error),
    #[error(transparent)]
    Site(#[from] site::LoadError),
    #[error(transparent)]
    Fault(#[from] site::ParseError),
    #[error(transparent)]
    Store(#[from] store::Error),
    #[error("{}; {}", .0.cause, .0.remedy)]
    Refused(Refusal),
}

impl From<Fault> for Error {
    fn from(fault: Fault) -> Error {
        match fault {
            Fault::Refused(refusal) => Error::Refused(refusal),
            Fault::Store(error) => Error::Store(error),
        }
    }
}

fn at(path: PathBuf) -> impl FnOnce(io::Error) -> Error {
    |cause| Error::File { path, cause }
}

/// What wakes the state's thread.
enum Input {
    Call(Call),
    /// A caller stopped waiting for a job.
    HungUp(Person, JobRef),
    Engine(engine::Event),
    /// Work for the follower, and where to say that it is committed.
    Task(Task, Sender<Verdict>),
    /// A read of what has been committed.
    Look(Look),
    Reload,
    Stop,
    /// It must write no more.
    Halt(Error),
}

struct Call {
    caller: Person,
    request: Request,
    answer: Answerer,
}

type Task = Box<dyn FnOnce(&mut Centre, Time) -> Result<(), Fault> + Send>;
type Look = Box<dyn FnOnce(&Centre, Time) + Send>;
type Verdict = Result<(), Refusal>;
type Answerer = Sender<Result<Answer, Refusal>>;

pub(crate) fn log(line: impl std::fmt::Display) {
    let _ = writeln!(io::stderr(), "{:.0} {line}", jiff::Timestamp::now());
}

/// Holds the home for this process until the lock is dropped or the process dies.
pub struct Lock(#[expect(dead_code, reason = "kept open, never read")] File);

impl Lock {
    pub fn take(home: &Home) -> Result<Lock, Error> {
        home.create().map_err(at(home.path().to_owned()))?;
        let mut file = File::options()
            .write(true)
            .create(true)
            .truncate(false)
            .open(home.lock())
            .map_err(at(home.lock()))?;
        // A client that looks whether the home is held has the lock for an instant.
        for _ in 0..20 {
            match file.try_lock() {
                Ok(()) => {
                    // Overwritten rather than truncated, which needs no new block of a full disk.
                    file.write_all(format!("{:<10}\n", std::process::id()).as_bytes())
                        .map_err(at(home.lock()))?;
                    return Ok(Lock(file));
                }
                Err(TryLockError::WouldBlock) => thread::sleep(Duration::from_millis(10)),
                Err(TryLockError::Error(cause)) => return Err(at(home.lock())(cause)),
            }
        }
        Err(Error::Taken {
            home: home.path().to_owned(),
            pid: home.holder().ok().flatten(),
        })
    }
}

impl Options {
    fn engine(&self) -> engine::Config {
        engine::Config {
            spool: self.home.spool(),
            supervisor: self.supervisor.clone(),
            bin_dir: self.home.bin(),
            home: self.home.path().to_owned(),
        }
    }
}

/// Follows the primary until this host is promoted. See [`pair::follow`].
pub fn stand_by(lock: &Lock, options: &Options) -> Result<(), Error> {
    let site = Site::load(&options.site_file)?.site;
    pair::follow(lock, &options.home, &site, || {
        // Jobs that this host ran as the primary have been given up by the other.
        if options.home.spool().exists() {
            let ended = Engine::open(options.engine(), drop).and_then(|mut old| old.recover(&[]));
            ended.err().into_iter().for_each(log);
        }
    })?;
    Ok(())
}

/// Runs a centre until it is told to stop. Its jobs go on without it.
pub fn serve(_lock: Lock, options: Options) -> Result<(), Error> {
    let loaded = Site::load(&options.site_file)?;
    let (home, site) = (options.home.clone(), loaded.site.clone());
    run(options, loaded).map_err(|error| opening::explain(error, &home, &site))
}

fn run(options: Options, loaded: site::Loaded) -> Result<(), Error> {
    let config = options.engine();
    let Options {
        home,
        site_file,
        portal,
        ..
    } = options;
    let (inputs, inbox) = mpsc::channel();
    hear_signals(inputs.clone()).map_err(Error::Engine)?;

    let standby = loaded.site.duty.standby.as_ref();
    let pair = (standby.map(|settings| Pair::listen(&home, settings, false))).transpose()?;
    if let Some((pair, _)) = pair.as_ref().filter(|_| !home.promotion_mark().exists()) {
        pair.may_lead()?;
    }
    let now = Time::now();
    let owner = person(geteuid().as_raw(), getegid().as_raw()).map_err(Error::Refused)?;
    let host = Host {
        owner,
        boot: engine::boot_id(),
        started: now,
    };
    let door = Door::new(inputs.clone(), home.store(), host.clone());
    let store = opening::open_store(&home, &loaded.site)?;
    let (mut centre, stranding) = Centre::open(store, loaded.site, &loaded.text, host, now)?;
    opening::settle_in(&mut centre, &home, now)?;
    opening::check_in_background(&home, &door)?;
    let feed = (pair.map(|(pair, listener)| Feed::start(pair, listener, &door))).transpose()?;
    let here = |address| match &feed {
        Some(feed) => feed.pair.here(address),
        None => address,
    };

    let events = inputs.clone();
    let engine = Engine::open(config, move |event| drop(events.send(Input::Engine(event))))
        .map_err(Error::Engine)?;
    let site = centre.site().clone();
    let (nudge, nudges) = mpsc::channel();
    let mut daemon = turn::Daemon::new(centre, engine, nudge, &door, &home, site_file, stranding);
    daemon.holding.feed.clone_from(&feed);
    daemon.recover()?;

    daemon.portal = match site
        .portal
        .enabled
        .then(|| portal(door.clone(), &site, &home))
    {
        // A host with no loopback can still run jobs. An address that the site chose must work.
        Some(Err(cause)) if site.portal.listen.is_some() => return Err(Error::Portal(cause)),
        started => started,
    };
    loads::start(&door)?;
    agents::start(&door, &site, &home, agents::address(&site).map(here))?;
    boot::start(&door, &site, &home)?;
    if let Some(address) = remote::address(&site).map(here) {
        let listener = std::net::TcpListener::bind(&address).map_err(|cause| Error::Listen {
            address,
            cause,
            table: "slurm",
        })?;
        let door = door.clone();
        spawn(move || remote::accept(&listener, &door, site.slurm.munge_socket.as_deref()))?;
    }
    let follower = follower::Follower::new(door.clone());
    spawn(move || follower.run(&nudges))?;

    // The lock proves that any socket here is a dead daemon's.
    let _ = fs::remove_file(home.socket());
    let listener = engine::socket::bind(home.socket()).map_err(at(home.socket()))?;
    // Anyone may connect; the centre then asks the kernel who they are.
    fs::set_permissions(home.socket(), Permissions::from_mode(0o666)).map_err(at(home.socket()))?;
    let clients = door.clone();
    spawn(move || connection::accept(&listener, &clients))?;

    log(format_args!(
        "serving {} as process {}",
        home.path().display(),
        std::process::id()
    ));
    let served = daemon.run(&inbox);
    let _ = fs::remove_file(home.socket());
    match &served {
        Ok(()) => daemon
            .finish(door.monitor().unsaved(Time::now(), None))
            .unwrap_or_else(log),
        Err(_) => daemon.abandon(),
    }
    log("stopped");
    served
}

fn spawn(work: impl FnOnce() + Send + 'static) -> Result<(), Error> {
    thread::Builder::new()
        .spawn(work)
        .map(drop)
        .map_err(Error::Engine)
}

/// Call before any other thread starts, so that all of them leave these signals to this one.
fn hear_signals(inputs: Sender<Input>) -> io::Result<()> {
    let signals = SigSet::from_iter([Signal::SIGTERM, Signal::SIGINT, Signal::SIGHUP]);
    // A limit on file size must fail the write, as a full disk does, rather than kill the daemon.
    (signals | Signal::SIGXFSZ).thread_block()?;
    thread::Builder::new().spawn(move || {
        while let Ok(signal) = signals.wait() {
            let _ = inputs.send(if signal == Signal::SIGHUP {
                Input::Reload
            } else {
                Input::Stop
            });
        }
    })?;
    Ok(())
}
