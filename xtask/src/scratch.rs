//! A temporary folder and the daemons that live in it.
//!
//! Each folder is linked from `target/lab/running` and lists its daemons in a file, so that
//! `lab down` can stop what `lab up` or an interrupted run left behind.

use std::fs::{self, File};
use std::io::Write;
use std::net::TcpListener;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Context, Error, Result, anyhow};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use crate::shell::Shell;
use crate::workspace;

/// Dropping it stops its daemons, the latest first, and removes it.
pub struct Scratch {
    path: PathBuf,
}

/// A pid and its start time, which together name a process even after the pid is used again.
#[derive(Clone, Copy, PartialEq)]
struct Process {
    pid: i32,
    started: u64,
}

impl Scratch {
    /// Outside the workspace, where a second user can reach it and a socket's path stays short.
    pub fn new() -> Result<Scratch> {
        let folder = tempfile::Builder::new().prefix("hpcsite-lab-").tempdir()?;
        let scratch = Scratch {
            path: folder.keep(),
        };
        fs::create_dir_all(registry())?;
        symlink(&scratch.path, scratch.registration())?;
        fs::set_permissions(&scratch.path, fs::Permissions::from_mode(0o755))?;
        for folder in ["bin", "log", "work"] {
            fs::create_dir(scratch.join(folder))?;
        }
        fs::set_permissions(scratch.join("work"), fs::Permissions::from_mode(0o1777))?;
        Ok(scratch)
    }

    /// Those that earlier commands left running.
    pub fn left_behind() -> Result<Vec<Scratch>> {
        fs::create_dir_all(registry())?;
        let links = fs::read_dir(registry())?;
        links
            .map(|link| {
                let path = fs::read_link(link?.path())?;
                Ok(Scratch { path })
            })
            .collect()
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn join(&self, name: impl AsRef<Path>) -> PathBuf {
        self.path.join(name)
    }

    /// In a working folder that every user may write to.
    pub fn shell(&self) -> Shell {
        Shell::new(&self.join("work")).with_programs(&self.join("bin"))
    }

    /// Starts a daemon that stays in the foreground, with its output in `log/NAME`.
    pub fn start(&self, name: &str, command: &mut Command) -> Result<()> {
        let log = append_to(&self.join("log").join(name))?;
        command.stdout(log.try_clone()?).stderr(log);
        let mut child = command.process_group(0).spawn().context(name.to_owned())?;
        self.adopt(name, child.id() as i32)?;
        std::thread::spawn(move || child.wait());
        Ok(())
    }

    /// Answers for a daemon that put itself in the background.
    pub fn adopt(&self, name: &str, pid: i32) -> Result<()> {
        let process = Process::living(pid).with_context(|| format!("{name} ended at once"))?;
        let mut list = append_to(&self.join("daemons"))?;
        Ok(writeln!(list, "{name} {pid} {}", process.started)?)
    }

    pub fn stop(&self, name: &str) {
        let daemons = self.daemons().into_iter();
        daemons
            .filter(|(known, _)| known == name)
            .for_each(|(_, process)| process.stop());
    }

    /// The daemons that still run.
    pub fn pids(&self) -> Vec<i32> {
        let daemons = self.daemons().into_iter();
        daemons.map(|(_, process)| process.pid).collect()
    }

    /// Adds the end of each daemon's log to a failure, since the folder is about to go.
    pub fn with_logs(&self, error: Error) -> Error {
        let tails = "cd .. && tail -n 3 $(find log -type f ! -name '*.log') home/*.log";
        let tails = self.shell().run(tails).map(|ran| ran.stdout);
        anyhow!("{error:#}\n\n{}", tails.unwrap_or_default())
    }

    fn daemons(&self) -> Vec<(String, Process)> {
        let list = fs::read_to_string(self.join("daemons")).unwrap_or_default();
        let living = |line: &str| {
            let mut words = line.split(' ');
            let name = words.next()?.to_owned();
            let process = Process::living(words.next()?.parse().ok()?)?;
            (words.next()?.parse() == Ok(process.started)).then_some((name, process))
        };
        list.lines().filter_map(living).collect()
    }

    fn registration(&self) -> PathBuf {
        registry().join(self.path.file_name().unwrap_or_default())
    }

    /// Jobs outlive the daemons of both engines, so they have to be cancelled first.
    pub fn before_stopping(&self, line: &str) -> Result<()> {
        Ok(writeln!(append_to(&self.join("farewell"))?, "{line}")?)
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        let _ = self.shell().run("tac ../farewell | timeout 60 bash");
        for (_, process) in self.daemons().into_iter().rev() {
            process.stop();
        }
        let _ = fs::remove_dir_all(&self.path);
        let _ = fs::remove_file(self.registration());
    }
}

impl Process {
    fn living(pid: i32) -> Option<Process> {
        let stat = fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
        let mut fields = stat.rsplit_once(") ")?.1.split(' ');
        fields.next().filter(|&state| state != "Z")?;
        let started = fields.nth(18)?.parse().ok()?;
        Some(Process { pid, started })
    }

    fn stop(self) {
        let lives = || Process::living(self.pid) == Some(self);
        for signal in [Signal::SIGTERM, Signal::SIGKILL] {
            if lives() {
                let _ = kill(Pid::from_raw(self.pid), signal);
            }
            let deadline = Instant::now() + Duration::from_secs(10);
            while lives() && Instant::now() < deadline {
                std::thread::sleep(Duration::from_millis(10));
            }
        }
    }
}

/// Set to 1 for the second of two lanes, which has ports of its own.
pub const LANE: &str = "HPCSITE_LAB_LANE";

/// Loopback ports that are free, below the range that outgoing connections draw from.
pub fn free_ports(count: u16) -> Result<std::ops::Range<u16>> {
    let is_free = |port| TcpListener::bind(("127.0.0.1", port)).is_ok();
    let is_second = std::env::var_os(LANE).is_some_and(|lane| lane == "1");
    let lowest = if is_second { 26_000 } else { 20_000 };
    (0..100)
        .map(|_| fastrand::u16(lowest..lowest + 5000))
        .map(|first| first..first + count)
        .find(|ports| ports.clone().all(is_free))
        .context("no free ports on loopback")
}

fn registry() -> PathBuf {
    workspace::cache().join("running")
}

fn append_to(path: &Path) -> std::io::Result<File> {
    File::options().create(true).append(true).open(path)
}
