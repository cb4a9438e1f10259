//! Running EasyBuild, Apptainer, Spack and smoke tests.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use crate::{Error, Result, Tree, gist};

/// Where `PATH` has it, so that a job or another user finds the same one.
pub fn located(program: &str) -> Option<PathBuf> {
    if program.contains('/') {
        return Some(PathBuf::from(program)).filter(|path| path.is_file());
    }
    let folders = std::env::var_os("PATH")?;
    let places = std::env::split_paths(&folders).map(|folder| folder.join(program));
    places
        .into_iter()
        .find(|at| at.is_absolute() && at.is_file())
}

/// The site file's command under `key`, with its program's full path.
pub fn required(words: &[String], key: &str) -> Result<Vec<String>> {
    let name = words.first().map_or(key, String::as_str);
    let path = located(name).ok_or_else(|| {
        let remedy = format!("install it, or give its path as {key} under [software]");
        Error::new(format!("there is no program {name}"), remedy)
    })?;
    let rest = words.iter().skip(1).cloned();
    Ok([path.display().to_string()]
        .into_iter()
        .chain(rest)
        .collect())
}

/// `PATH` with a program's own folder first, where EasyBuild finds its Python and Apptainer its tools.
pub fn path_beside(program: &str) -> String {
    let folder = Path::new(program).parent().unwrap_or(Path::new("/"));
    let path = std::env::var("PATH").unwrap_or_else(|_| "/usr/bin:/bin".to_owned());
    format!("{}:{path}", folder.display())
}

/// Runs a script, with its arguments still to come, in a shell that knows `module`. What that loads
/// is not recorded as anyone's use.
pub fn with_lmod(tree: &Tree, modulepath: &str, script: &str) -> Result<Command> {
    let mut command = Command::new("bash");
    command.args(["-c", &format!(". \"$0\"\n{script}")]);
    command.arg(tree.lmod()?.join("init/bash"));
    command.env("MODULEPATH", modulepath);
    command.env("LMOD_IGNORE_CACHE", "1").stdin(Stdio::null());
    command
        .env_remove("BASH_ENV")
        .env_remove("LMOD_PACKAGE_PATH");
    Ok(command)
}

/// What it prints. If it fails, the error is `what`, with the lines that say why.
pub fn output(command: &mut Command, what: &str, remedy: &str) -> Result<String> {
    let ran = command.stdin(Stdio::null()).output().map_err(|error| {
        let program = command.get_program().display();
        Error::new(format!("cannot run {program}: {error}"), "install it")
    })?;
    if ran.status.success() {
        return Ok(String::from_utf8_lossy(&ran.stdout).into_owned());
    }
    let said = [ran.stdout, ran.stderr].concat();
    let lines = gist::of(&said[..]).into_iter();
    let lines = String::from_iter(lines.map(|line| format!("\n  {}", line.text)));
    Err(Error::new(
        format!("{what} ({}){lines}", ran.status),
        remedy,
    ))
}
