//! Running one of Slurm's commands: with a time limit, and never one that changes a read-only site.

use std::ffi::OsStr;
use std::io::{self, BufRead, BufReader, Read};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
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
            command: command.clone(),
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
        let complaints = thread::spawn(move || first_lines(stderr));
        let mut stdout = BufReader::with_capacity(1 << 16, stdout);
        let value = read(&mut stdout);
        let rest = first_lines(stdout);
        let said = complaints.join().unwrap_or_default();
        let status = child.wait().map_err(|error| failed(error.to_string()));
        drop(done);

        if watchdog.join().unwrap_or(false) {
            return Err(SlurmError::Hung {
                command,
                limit: self.time_limit,
            });
        }
        match (status?, value) {
            (status, _) if !status.success() || said.contains("error:") => Err(failed(
                [said, rest, status.to_string()]
                    .into_iter()
                    .find(|text| !text.is_empty())
                    .unwrap_or_default(),
            )),
            (_, Err(cause)) => Err(SlurmError::Garbled { command, cause }),
            (_, Ok(value)) => Ok(value),
        }
    }
}

/// Reads a stream to its end, and returns how it began, on one line.
fn first_lines(mut stream: impl Read) -> String {
    let mut start = Vec::new();
    let _ = stream
        .by_ref()
        .take(1000)
        .read_to_end(&mut start)
        .and_then(|_| io::copy(&mut stream, &mut io::sink()));
    String::from_utf8_lossy(&start)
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
