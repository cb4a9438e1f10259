//! An engine in a temporary home.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{Receiver, channel};
use std::time::{Duration, Instant};

use hpcsite_engine::{
    Batch, Config, Engine, Event, Launch, Node, Outcome, RunId, User, Work, boot_id,
};
use nix::sys::signal::{Signal, kill};
use nix::unistd::{Pid, getegid, geteuid};
use tempfile::TempDir;

/// Only bounds a hang; no test depends on how long anything takes.
const PATIENCE: Duration = Duration::from_secs(60);

pub struct Host {
    pub engine: Engine,
    events: Receiver<Event>,
    pub home: TempDir,
}

pub fn run(job: u64) -> RunId {
    RunId { job, attempt: 0 }
}

impl Host {
    pub fn new() -> Self {
        let home = tempfile::tempdir().unwrap();
        fs::set_permissions(&home, Permissions::from_mode(0o1777)).unwrap();
        Self::open(home)
    }

    fn open(home: TempDir) -> Self {
        let (sender, events) = channel();
        let config = Config {
            spool: spool(home.path()),
            supervisor: vec![env!("CARGO_BIN_EXE_engine-supervisor").into()],
            bin_dir: home.path().join("bin"),
            home: home.path().into(),
        };
        let engine = Engine::open(config, move |event| drop(sender.send(event))).unwrap();
        Self {
            engine,
            events,
            home,
        }
    }

    /// Drops the engine with no goodbye, does something, and opens another.
    pub fn restart_after(self, meanwhile: impl FnOnce(&Path)) -> Self {
        drop(self.engine);
        meanwhile(self.home.path());
        Self::open(self.home)
    }

    pub fn recover(&mut self, jobs: impl IntoIterator<Item = u64>) -> Vec<RunId> {
        let running: Vec<_> = jobs.into_iter().map(|job| (run(job), boot_id())).collect();
        self.engine.recover(&running).unwrap()
    }

    /// A `/bin/sh` script, unless it names its own interpreter.
    pub fn job(&self, job: u64, script: &str) -> Launch {
        Launch {
            run: run(job),
            name: "test".into(),
            user: User {
                name: "tester".into(),
                uid: geteuid().as_raw(),
                gid: getegid().as_raw(),
            },
            umask: 0o022,
            work_dir: self.home.path().to_owned().into(),
            environment: vec!["PATH=/usr/bin:/bin".into()],
            work: Work::Batch(Batch {
                script: script.into(),
                ..Batch::default()
            }),
            nodes: vec![Node {
                name: "n1".into(),
                tasks: 1,
                cores: vec![0],
                ..Node::default()
            }],
            kill_wait_s: 30,
            ..Launch::default()
        }
    }

    pub fn start(&mut self, job: u64, script: &str) {
        let launch = self.job(job, script);
        self.engine.launch(launch);
    }

    pub fn ended(&self) -> (RunId, Outcome) {
        loop {
            if let Event::Ended(run, outcome) = self.events.recv_timeout(PATIENCE).unwrap() {
                return (run, outcome);
            }
        }
    }

    pub fn complete(&mut self, launch: Launch) -> Outcome {
        self.engine.launch(launch);
        let (run, outcome) = self.ended();
        self.engine.forget(run);
        outcome
    }

    pub fn read(&self, file: &str) -> String {
        fs::read_to_string(self.home.path().join(file)).unwrap_or_default()
    }

    /// Waits for the job to write a line to `file`.
    pub fn line_of(&self, file: &str) -> String {
        until(file, || self.read(file).ends_with('\n'));
        self.read(file).trim().to_owned()
    }

    pub fn slots(&self) -> usize {
        fs::read_dir(spool(self.home.path())).unwrap().count()
    }
}

/// Too long for a socket address.
fn spool(home: &Path) -> PathBuf {
    home.join("s".repeat(120))
}

pub fn batch(launch: &mut Launch) -> &mut Batch {
    match &mut launch.work {
        Work::Batch(batch) => batch,
        Work::Allocation => panic!("not a batch job"),
    }
}

pub fn until(what: &str, mut holds: impl FnMut() -> bool) {
    let deadline = Instant::now() + PATIENCE;
    while !holds() {
        assert!(Instant::now() < deadline, "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

/// A zombie is dead: whether anything reaps it depends on the host's init.
pub fn is_alive(pid: &str) -> bool {
    fs::read_to_string(format!("/proc/{pid}/stat")).is_ok_and(|stat| !stat.contains(") Z "))
}

pub fn signal(pid: &str, signal: Signal) {
    kill(Pid::from_raw(pid.parse().unwrap()), signal).unwrap();
}
