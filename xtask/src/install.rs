//! Getting the real components, from Debian 12, PyPI, npm and conda-forge.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::OnceLock;

use anyhow::{Context, Result};

use crate::shell::tool;
use crate::workspace;

/// For what the lab's users must be able to run, since the repository may be closed to them.
pub const SHARED: &str = "/var/cache/hpcsite-lab";

/// Installs those of `packages` that are missing, and starts no service.
pub fn debian(packages: &[&str]) -> Result<()> {
    let missing: Vec<_> = packages.iter().filter(|name| !has(name)).collect();
    if missing.is_empty() {
        return Ok(());
    }
    // A package's scripts start its service through these two, unless they do nothing.
    let stubs = tempfile::tempdir()?;
    for name in ["invoke-rc.d", "deb-systemd-invoke"] {
        let stub = stubs.path().join(name);
        fs::write(&stub, "#!/bin/sh\n")?;
        fs::set_permissions(stub, fs::Permissions::from_mode(0o755))?;
    }
    let stubs = stubs.path().display();
    let path = format!("DPkg::Path={stubs}:/usr/sbin:/usr/bin:/sbin:/bin");
    let install = ["install", "--no-install-recommends", "-o", &path];
    tool(apt()?.args(install).args(missing))
}

/// `apt-get`, with its lists fresh.
pub fn apt() -> Result<Command> {
    static UPDATED: OnceLock<()> = OnceLock::new();
    let apt = || {
        let mut command = Command::new("apt-get");
        command.env("DEBIAN_FRONTEND", "noninteractive");
        command.args(["-qq", "--yes", "-o", "DPkg::Lock::Timeout=300"]);
        command.stdout(Stdio::null());
        command
    };
    if UPDATED.set(()).is_ok() {
        tool(apt().arg("update"))?;
    }
    Ok(apt())
}

fn has(package: &str) -> bool {
    Command::new("dpkg-query")
        .args(["--show", "--showformat=${db:Status-Status}", package])
        .output()
        .is_ok_and(|output| output.stdout == b"installed")
}

/// The `bin` folder of a virtual environment that holds `requirements.txt`.
pub fn python() -> Result<PathBuf> {
    virtual_environment(
        workspace::cache().join("venv"),
        workspace::file("requirements.txt"),
    )
}

/// The same with EasyBuild and JupyterLab.
pub fn python_for_users() -> Result<PathBuf> {
    virtual_environment(
        Path::new(SHARED).join("venv"),
        workspace::file("software/requirements.txt"),
    )
}

/// The `bin` folder of an environment that holds one of conda-forge's packages.
pub fn conda(package: &str) -> Result<PathBuf> {
    let folder = Path::new(SHARED).join(package.replace('=', "-"));
    if !folder.join("installed").exists() {
        let mut create = Command::new("micromamba");
        create.args([
            "create",
            "--yes",
            "--quiet",
            "--override-channels",
            "--channel=conda-forge",
            package,
        ]);
        tool(create.arg("--prefix").arg(&folder)).context("this part needs micromamba on PATH")?;
        fs::write(folder.join("installed"), "")?;
    }
    Ok(folder.join("bin"))
}

fn virtual_environment(venv: PathBuf, requirements: PathBuf) -> Result<PathBuf> {
    let installed = venv.join("requirements.txt");
    if fs::read(&installed).ok() != Some(fs::read(&requirements)?) {
        debian(&["python3-venv"])?;
        let create = ["-m", "venv", "--clear"];
        tool(Command::new("/usr/bin/python3").args(create).arg(&venv))?;
        let install = ["install", "--quiet", "--no-compile", "--requirement"];
        let mut pip = Command::new(venv.join("bin/pip"));
        tool(pip.args(install).arg(&requirements))?;
        fs::copy(requirements, installed)?;
    }
    Ok(venv.join("bin"))
}

/// A `node_modules` folder that holds what `node/package-lock.json` names.
pub fn node() -> Result<PathBuf> {
    let folder = workspace::cache().join("node");
    let lock = workspace::file("node/package-lock.json");
    let installed = folder.join("installed.json");
    if fs::read(&installed).ok() != Some(fs::read(&lock)?) {
        // Debian's npm conflicts with a Node.js from elsewhere, which brings its own.
        if Command::new("npm").arg("--version").output().is_err() {
            debian(&["npm"])?;
        }
        fs::create_dir_all(&folder)?;
        for name in ["package.json", "package-lock.json"] {
            fs::copy(lock.with_file_name(name), folder.join(name))?;
        }
        let install = ["ci", "--loglevel=error", "--ignore-scripts", "--no-audit"];
        tool(Command::new("npm").args(install).current_dir(&folder))?;
        fs::copy(lock, installed)?;
    }
    Ok(folder.join("node_modules"))
}
