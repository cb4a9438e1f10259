//! Running one of Slurm's commands: with a time limit, and never one that changes a read-only site.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::io::{self, BufRead, BufReader, Read};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Stdio};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;
use site::Seconds;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    ReadOnly,
    ReadWrite,
}

/// One cluster's commands.
#[derive(Clone, Debug)]
pub struct Slurm {
    /// Its slurm.conf. `None` leaves that to `SLURM_CONF` and Slurm's default.
    pub conf: Option<PathBuf>,
    pub access: Access,
    pub time_limit: Seconds,
}

#[derive(Debug, thiserror::Error)]
pub enum SlurmError {
    #[error("Slurm's {0} is not on PATH; install Slurm's client commands, or add their folder")]
    Missing(String),
    #[error(
        "`{0}` would change Slurm, and the site is read-only; set manage under [slurm] to allow it"
    )]
    ReadOnly(String),
    #[error("`{command}` did not finish in {limit}")]
    Hung { command: String, limit: Seconds },
    #[error("`{command}` failed: {said}")]
    Failed { command: String, said: String },
    #[error("cannot understand what `{command}` printed: {cause}")]
    Garbled { command: String, cause: String },
}

/// How a command ended.
struct Ended<T> {
    status: ExitStatus,
    value: Result<T, String>,
    /// The start of what it printed and nobody read.
    rest: String,
    /// Its standard error.
    said: Vec<u8>,
}

/// Of standard error. A large site's slurm.conf may earn a complaint for each of its lines.
const MOST_SAID: u64 = 16 << 20;
/// Of what an error quotes.
const MOST_QUOTED: u64 = 1000;

/// Whether a command line only looks. What is not known to be harmless is not.
fn only_reads(program: &str, args: &[impl AsRef<OsStr>]) -> bool {
    let verb = args
        .iter()
        .filter_map(|arg| arg.as_ref().to_str())
        .find(|arg| !arg.starts_with('-'));
    match program {
        "sacct" | "squeue" | "sinfo" | "sprio" | "sshare" => true,
        "scontrol" => matches!(verb, Some("show" | "ping" | "version")),
        "sacctmgr" => matches!(verb, Some("show" | "list")),
        _ => false,
    }
}

impl Slurm {
    pub fn new(conf: Option<&Path>, access: Access) -> Slurm {
        Slurm {
            conf: conf.map(Path::to_owned),
            access,
            time_limit: Seconds(60),
        }
    }

    /// Slurm's own program of this name, passing over links to hpcsite.
    pub fn program(name: &str) -> Result<PathBuf, SlurmError> {
        let ours = std::env::current_exe().ok();
        let is_theirs = |path: &PathBuf| {
            path.canonicalize().is_ok_and(|real| {
                real.is_file() && !real.ends_with("hpcsite") && Some(real) != ours
            })
        };
        let path = std::env::var_os("PATH").unwrap_or_default();
        let found = std::env::split_paths(&path)
            .map(|folder| folder.join(name))
            .find(is_theirs);
        found.ok_or_else(|| SlurmError::Missing(name.to_owned()))
    }

    /// A command to run for a person, in their own environment. Access is theirs to have or lack.
    pub fn as_user(&self, name: &str) -> Result<Command, SlurmError> {
        let mut command = Command::new(Slurm::program(name)?);
        command.envs(self.conf.iter().map(|conf| ("SLURM_CONF", conf)));
        Ok(command)
    }

    /// What a command prints, if it succeeds.
    pub fn output(&self, program: &str, args: &[impl AsRef<OsStr>]) -> Result<String, SlurmError> {
        self.stream(program, args, |out| {
            let mut bytes = Vec::new();
            out.read_to_end(&mut bytes)
                .map_err(|error| error.to_string())?;
            Ok(String::from_utf8_lossy(&bytes).into_owned())
        })
    }

    /// What `parse` makes of what a command prints.
    pub(super) fn parsed<T>(
        &self,
        program: &str,
        args: &[&str],
        parse: impl FnOnce(&str) -> Result<T, String>,
    ) -> Result<T, SlurmError> {
        let command = site::text::printable(&format!("{program} {}", args.join(" "))).into_owned();
        parse(&self.output(program, args)?).map_err(|cause| SlurmError::Garbled { command, cause })
    }

    /// Gives `read` what a command prints, with times as Unix seconds. Its result counts only if
    /// the command then succeeds and reports no error: some exit with 0 after losing their server.
    pub fn stream<T>(
        &self,
        program: &str,
        args: &[impl AsRef<OsStr>],
        read: impl FnOnce(&mut dyn BufRead) -> Result<T, String>,
    ) -> Result<T, SlurmError> {
        let words: Vec<_> = args
            .iter()
            .map(|arg| arg.as_ref().to_string_lossy())
            .collect();
        let command = site::text::printable(&format!("{program} {}", words.join(" "))).into_owned();
        if self.access == Access::ReadOnly && !only_reads(program, args) {
            return Err(SlurmError::ReadOnly(command));
        }
        let ended = self.run(&command, program, args, read)?;
        let mut said = String::from_utf8_lossy(&ended.said).into_owned();
        // The one line of a failure is its cause, and asking about forgotten jobs often has one.
        if ended.status.success() || said.lines().count() > 1 {
            said = self.news(program, &said);
        }
        if ended.status.success() && !said.contains("error:") {
            return (ended.value).map_err(|cause| SlurmError::Garbled { command, cause });
        }
        let said = [
            first_lines(said.as_bytes()),
            ended.rest,
            ended.status.to_string(),
        ];
        let said = (said.into_iter().find(|text| !text.is_empty())).unwrap_or_default();
        Err(SlurmError::Failed { command, said })
    }

    /// What `program` said, less what it says whatever it is asked. Every command reads slurm.conf
    /// first, even for `--version`, and calls it an error when it passes over a setting there.
    fn news(&self, program: &str, said: &str) -> String {
        let usual = (said.contains("error:"))
            .then(|| self.run(program, program, &["--version"], |_| Ok(())).ok())
            .flatten()
            .filter(|ended| ended.status.success())
            .map(|ended| String::from_utf8_lossy(&ended.said).into_owned());
        let usual = HashSet::<&str>::from_iter(usual.iter().flat_map(|usual| usual.lines()));
        Vec::from_iter(said.lines().filter(|line| !usual.contains(line))).join("\n")
    }

    /// `command` is what an error calls it.
    fn run<T>(
        &self,
        command: &str,
        program: &str,
        args: &[impl AsRef<OsStr>],
        read: impl FnOnce(&mut dyn BufRead) -> Result<T, String>,
    ) -> Result<Ended<T>, SlurmError> {
        let mut process = self.as_user(program)?;
        // Someone's own SQUEUE_STATES or SACCT_FORMAT must not narrow what the ledger sees.
        let personal = format!("{}_", program.to_uppercase());
        for (name, _) in std::env::vars_os().filter(|(name, _)| {
            name.as_encoded_bytes().starts_with(personal.as_bytes()) || name == "SLURM_CLUSTERS"
        }) {
            process.env_remove(name);
        }
        process
            .args(args)
            .env("TZ", "UTC")
            .env("SLURM_TIME_FORMAT", "%s")
            .env("LC_ALL", "C");
        process
            .process_group(0)
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        let failed = |said: String| SlurmError::Failed {
            command: command.to_owned(),
            said,
        };
        let mut child = process.spawn().map_err(|error| failed(error.to_string()))?;
        let (Some(stdout), Some(stderr)) = (child.stdout.take(), child.stderr.take()) else {
            return Err(failed("it has no output".to_owned()));
        };

        let group = Pid::from_raw(child.id() as i32);
        let (done, finished) = mpsc::channel::<()>();
        let limit = Duration::from(self.time_limit);
        let watchdog = thread::spawn(move || {
            finished.recv_timeout(limit) == Err(RecvTimeoutError::Timeout)
                && killpg(group, Signal::SIGKILL).is_ok()
        });
        let complaints = thread::spawn(move || start_of(stderr, MOST_SAID));
        let mut stdout = BufReader::with_capacity(1 << 16, stdout);
        let value = read(&mut stdout);
        let rest = first_lines(stdout);
        let said = complaints.join().unwrap_or_default();
        let status = child.wait().map_err(|error| failed(error.to_string()));
        drop(done);

        if watchdog.join().unwrap_or(false) {
            return Err(SlurmError::Hung {
                command: command.to_owned(),
                limit: self.time_limit,
            });
        }
        Ok(Ended {
            status: status?,
            value,
            rest,
            said,
        })
    }
}

/// Reads a stream to its end, and returns its first bytes.
fn start_of(mut stream: impl Read, most: u64) -> Vec<u8> {
    let mut start = Vec::new();
    let _ = stream
        .by_ref()
        .take(most)
        .read_to_end(&mut start)
        .and_then(|_| io::copy(&mut stream, &mut io::sink()));
    start
}

/// Reads a stream to its end, and returns how it began, on one line.
fn first_lines(stream: impl Read) -> String {
    String::from_utf8_lossy(&start_of(stream, MOST_QUOTED))
        .split_whitespace()
        .collect::<Vec<_>>()
        .join(" ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_command_that_hangs_fails_or_complains_gives_nothing() {
        let slurm = Slurm {
            time_limit: Seconds(1),
            ..Slurm::new(None, Access::ReadWrite)
        };
        let hung = slurm.output("sh", &["-c", "echo half; sleep 600 & wait"]);
        assert!(matches!(hung, Err(SlurmError::Hung { .. })), "{hung:?}");
        let slurm = Slurm::new(None, Access::ReadWrite);
        for (script, said) in [
            ("echo half; echo refused >&2; exit 1", "refused"),
            ("echo half; echo 'sacct: error: lost' >&2", "error: lost"),
        ] {
            assert!(
                slurm
                    .output("sh", &["-c", script])
                    .unwrap_err()
                    .to_string()
                    .ends_with(said)
            );
        }
    }

    #[test]
    fn a_complaint_about_slurm_conf_is_no_failure_and_hides_none() {
        let folder = tempfile::tempdir().unwrap();
        let sacct = folder.path().join("sacct");
        // Another process writes it, since a program that is open for writing cannot be run.
        let script = r#"#!/bin/sh
seq -f 'sacct: error: NodeNames=n%g CPUs=3 match no Sockets. Resetting CPUs.' 100 >&2
case $1 in
lose) echo 'sacct: error: Sending PersistInit msg: Connection refused' >&2 ;;
refuse) echo 'Invalid job id' >&2; exit 1 ;;
esac
echo rows"#;
        let mut write = Command::new("sh");
        write.args(["-c", r#"printf %s "$1" > "$0" && chmod +x "$0""#]);
        assert!(write.arg(&sacct).arg(script).status().unwrap().success());
        let slurm = Slurm::new(None, Access::ReadWrite);
        let ask = |what| match slurm.output(sacct.to_str().unwrap(), &[what]) {
            Err(SlurmError::Failed { said, .. }) => Err(said),
            other => Ok(other.unwrap()),
        };
        assert_eq!(ask("list").unwrap(), "rows\n");
        assert_eq!(
            ask("lose").unwrap_err(),
            "sacct: error: Sending PersistInit msg: Connection refused"
        );
        assert_eq!(ask("refuse").unwrap_err(), "Invalid job id");
    }

    #[test]
    fn a_read_only_site_runs_nothing_that_could_change_slurm() {
        let slurm = Slurm::new(None, Access::ReadOnly);
        for line in [
            "sacctmgr -i add account show",
            "sacctmgr --immediate modify qos x",
            "scontrol reconfigure",
            "scontrol",
            "scancel 1",
            "sbatch x",
        ] {
            let words: Vec<_> = line.split(' ').collect();
            assert!(
                matches!(
                    slurm.output(words[0], &words[1..]),
                    Err(SlurmError::ReadOnly(_))
                ),
                "{line}"
            );
        }
        assert!(
            only_reads("sacctmgr", &["-nP", "show", "qos"]) && only_reads("scontrol", &["ping"])
        );
    }
}
