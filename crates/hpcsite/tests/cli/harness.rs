//! A throwaway centre for one test.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::time::{Duration, Instant};

use serde_json::Value;

pub const BINARY: &str = env!("CARGO_BIN_EXE_hpcsite");

/// Two stand-in nodes of four cores, at 1 SU a core-second so that charges are easy to check.
pub const SMALL_SITE: &str = r#"
format = 1
[site]
name = "test"
timezone = "UTC"
stand_ins = true
[nodes.small]
names = "n[1-2]"
cpu = { sockets = 1, cores = 4 }
memory = "4 GiB"
[partitions.main]
nodes = "n[1-2]"
max_time = "1h"
default_time = "5min"
rate = "60 SU/core-min"
"#;

/// A home, and a working folder in which commands run. Dropping it cancels its jobs and stops it.
pub struct Centre {
    folder: tempfile::TempDir,
}

/// What a command did.
#[derive(Debug)]
pub struct Ran {
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

impl From<Output> for Ran {
    fn from(output: Output) -> Ran {
        Ran {
            status: output.status.code().unwrap_or(-1),
            stdout: String::from_utf8_lossy(&output.stdout).into_owned(),
            stderr: String::from_utf8_lossy(&output.stderr).into_owned(),
        }
    }
}

impl Centre {
    /// No site file, and no daemon.
    pub fn empty() -> Centre {
        let centre = Centre {
            folder: tempfile::tempdir().unwrap(),
        };
        for (path, mode) in [
            (centre.folder.path().to_owned(), 0o755),
            (centre.home(), 0o755),
            (centre.work(), 0o777),
        ] {
            fs::create_dir_all(&path).unwrap();
            fs::set_permissions(&path, fs::Permissions::from_mode(mode)).unwrap();
        }
        centre
    }

    /// Running [`SMALL_SITE`], with the caller in project `p1`, which has a million SU.
    pub fn start() -> Centre {
        Centre::with_site(SMALL_SITE)
    }

    /// As [`Centre::start`], with another site file.
    pub fn with_site(site: &str) -> Centre {
        let centre = Centre::empty();
        fs::write(centre.home().join("site.toml"), site).unwrap();
        centre.ok(&["up"]);
        centre.ok(&[
            "project",
            "add",
            "p1",
            "--member",
            &me(),
            "--grant",
            "1000000",
        ]);
        centre
    }

    pub fn home(&self) -> PathBuf {
        self.folder.path().join("home")
    }

    pub fn work(&self) -> PathBuf {
        self.folder.path().join("work")
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::write(self.work().join(name), content).unwrap();
    }

    /// Empty if there is no such file.
    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.work().join(name)).unwrap_or_default()
    }

    pub fn command(&self, args: &[&str]) -> Command {
        self.command_of(Path::new(BINARY), args)
    }

    pub fn command_of(&self, program: &Path, args: &[&str]) -> Command {
        let mut command = Command::new(program);
        command
            .args(args)
            .current_dir(self.work())
            .stdin(Stdio::null())
            .env_clear();
        command
            .env("PATH", "/usr/bin:/bin")
            .env("TZ", "UTC")
            .env("HPCSITE_HOME", self.home());
        command
    }

    pub fn run(&self, args: &[&str]) -> Ran {
        self.command(args).output().unwrap().into()
    }

    /// Runs a command that must succeed, and returns its stdout.
    #[track_caller]
    pub fn ok(&self, args: &[&str]) -> String {
        let ran = self.run(args);
        assert_eq!(ran.status, 0, "{args:?}: {ran:#?}");
        ran.stdout
    }

    /// Runs a command that must exit with 1, and returns its stderr.
    #[track_caller]
    pub fn refused(&self, args: &[&str]) -> String {
        let ran = self.run(args);
        assert_eq!(ran.status, 1, "{args:?}: {ran:#?}");
        ran.stderr
    }

    #[track_caller]
    pub fn json(&self, args: &[&str]) -> Value {
        serde_json::from_str(&self.ok(&[args, &["--json"]].concat())).unwrap()
    }

    /// Submits a shell command as a batch job, and returns its id.
    #[track_caller]
    pub fn submit(&self, options: &[&str], command: &str) -> String {
        self.ok(&[&["sbatch", "--parsable"], options, &["--wrap", command]].concat())
            .trim()
            .to_owned()
    }

    /// Kills the daemon as a crash would, and waits for it to be gone.
    pub fn kill_daemon(&self) {
        let pid = self.json(&["status"])["pid"].as_u64().unwrap();
        signal(pid as u32, nix::sys::signal::Signal::SIGKILL);
        let home = centre::Home::at(&self.home()).unwrap();
        eventually("the daemon is dead", || !home.is_held().unwrap());
    }

    /// Waits until a job is in `state`, as Slurm spells it.
    #[track_caller]
    pub fn await_state(&self, job: &str, state: &str) {
        eventually(&format!("job {job} is {state}"), || {
            self.json(&["job", "why", job])["state"] == state
        });
    }
}

impl Drop for Centre {
    fn drop(&mut self) {
        if self.home().join("store.db").exists() {
            self.run(&["up"]);
            self.run(&["down", "--cancel-jobs"]);
        }
        // A standby, or a centre on Slurm, has no jobs of its own to cancel.
        self.run(&["down"]);
    }
}

pub fn me() -> String {
    let uid = nix::unistd::geteuid();
    nix::unistd::User::from_uid(uid)
        .unwrap()
        .map_or(uid.to_string(), |user| user.name)
}

/// Waits for something that must come true. The deadline only turns a hang into a failure.
#[track_caller]
pub fn eventually(what: &str, mut is_true: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(120);
    while !is_true() {
        assert!(Instant::now() < deadline, "never came true: {what}");
        std::thread::sleep(Duration::from_millis(25));
    }
}

#[track_caller]
pub fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is not in:\n{text}");
}

pub fn signal(pid: u32, signal: nix::sys::signal::Signal) {
    nix::sys::signal::kill(nix::unistd::Pid::from_raw(pid as i32), signal).unwrap();
}

pub fn words(line: &str) -> Vec<&str> {
    line.split(' ').collect()
}
