//! Running commands as a user would type them.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

/// Only turns a hang into a failure.
const PATIENCE: Duration = Duration::from_secs(300);

/// A working folder, a user and a whole environment. Nothing is inherited, so no command can find
/// the host's own Slurm or centre.
#[derive(Clone)]
pub struct Shell {
    folder: PathBuf,
    variables: BTreeMap<&'static str, OsString>,
    user: Option<&'static str>,
}

/// What a command line did.
pub struct Ran {
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Shell {
    pub fn new(folder: &Path) -> Shell {
        let shell = Shell {
            folder: folder.to_owned(),
            variables: BTreeMap::new(),
            user: None,
        };
        shell
            .with("PATH", "/usr/sbin:/usr/bin:/sbin:/bin")
            .with("HOME", folder)
            .with("LANG", "C.UTF-8")
            .with("TZ", "UTC")
    }

    pub fn with(&self, name: &'static str, value: impl AsRef<OsStr>) -> Shell {
        let mut shell = self.clone();
        shell.variables.insert(name, value.as_ref().to_owned());
        shell
    }

    /// With `folder` first on `PATH`.
    pub fn with_programs(&self, folder: &Path) -> Shell {
        let mut path = folder.as_os_str().to_owned();
        path.push(":");
        path.push(&self.variables["PATH"]);
        self.with("PATH", path)
    }

    /// For a command that fetches packages, as the caller's own would.
    pub fn with_proxies(&self) -> Shell {
        let names = ["http_proxy", "https_proxy", "no_proxy"].into_iter();
        let set = names.filter_map(|name| Some((name, std::env::var_os(name)?)));
        set.fold(self.clone(), |shell, (name, value)| shell.with(name, value))
    }

    pub fn as_user(&self, user: &'static str) -> Shell {
        Shell {
            user: Some(user),
            ..self.clone()
        }
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// The lines that give a person's shell these variables.
    pub fn exports(&self, names: &[&str]) -> String {
        let variables = self.variables.iter();
        variables
            .filter(|(name, _)| names.contains(name))
            .map(|(name, value)| format!("export {name}='{}'\n", value.display()))
            .collect()
    }

    /// Writes a file in the working folder. A script becomes executable.
    pub fn write(&self, name: &str, content: &str) -> Result<()> {
        let path = self.folder.join(name);
        fs::write(&path, content).with_context(|| path.display().to_string())?;
        if content.starts_with("#!") {
            fs::set_permissions(path, fs::Permissions::from_mode(0o755))?;
        }
        Ok(())
    }

    pub fn read(&self, name: &str) -> Result<String> {
        let path = self.folder.join(name);
        fs::read_to_string(&path).with_context(|| path.display().to_string())
    }

    /// A program with no shell between, for daemons and for what is timed.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = match self.user {
            None => Command::new(program),
            Some(user) => {
                let mut command = Command::new("runuser");
                command.args(["--preserve-environment", "-u", user, "--"]);
                command.arg(program);
                command
            }
        };
        command.current_dir(&self.folder).stdin(Stdio::null());
        command.env_clear().envs(&self.variables);
        command
    }

    pub fn run(&self, line: &str) -> Result<Ran> {
        let mut command = self.command("timeout");
        command.args(["--kill-after=5", &PATIENCE.as_secs().to_string()]);
        let output = command
            .args(["bash", "-o", "pipefail", "-c", line])
            .output()?;
        Ok(Ran {
            status: output.status.code().unwrap_or(-1),
            stdout: String::from_utf8_lossy(&output.stdout).into_owned(),
            stderr: String::from_utf8_lossy(&output.stderr).into_owned(),
        })
    }

    /// Runs a line that must succeed, and returns its stdout, trimmed.
    pub fn ok(&self, line: &str) -> Result<String> {
        let Ran {
            status,
            stdout,
            stderr,
        } = self.run(line)?;
        ensure!(status == 0, "`{line}` exited {status}\n{stdout}{stderr}");
        Ok(stdout.trim().to_owned())
    }

    /// Runs a line that must fail, and say `why` on stderr.
    pub fn refused(&self, line: &str, why: &str) -> Result<()> {
        let Ran { status, stderr, .. } = self.run(line)?;
        ensure!(
            status != 0 && stderr.contains(why),
            "`{line}` should fail with {why:?}, but exited {status}\n{stderr}"
        );
        Ok(())
    }

    pub fn json(&self, line: &str) -> Result<Value> {
        serde_json::from_str(&self.ok(&format!("{line} --json"))?).context(line.to_owned())
    }

    /// Runs a line that must print exactly `expected`.
    pub fn prints(&self, line: &str, expected: &str) -> Result<()> {
        let printed = self.ok(line)?;
        ensure!(
            printed == expected,
            "`{line}` printed\n{printed}\nin place of\n{expected}"
        );
        Ok(())
    }

    /// Repeats a line until it prints exactly `expected`.
    pub fn awaits(&self, line: &str, expected: &str) -> Result<()> {
        eventually(|| self.prints(line, expected))
    }
}

/// Repeats an attempt until it succeeds, or gives its last error.
pub fn eventually<T>(mut attempt: impl FnMut() -> Result<T>) -> Result<T> {
    let deadline = Instant::now() + PATIENCE / 4;
    loop {
        match attempt() {
            Err(_) if Instant::now() < deadline => std::thread::sleep(Duration::from_millis(100)),
            outcome => return outcome,
        }
    }
}

/// Runs a tool in the caller's own environment, with its output on the terminal.
pub fn tool(command: &mut Command) -> Result<()> {
    let status = command.status().with_context(|| format!("{command:?}"))?;
    ensure!(status.success(), "{command:?} ended with {status}");
    Ok(())
}

/// Replaces each `{name}` in a template.
pub fn fill(template: &str, values: &[(&str, &dyn std::fmt::Display)]) -> String {
    values
        .iter()
        .fold(template.to_owned(), |text, (name, value)| {
            text.replace(&format!("{{{name}}}"), &value.to_string())
        })
}
