//! The lab inside the root folder of a later Debian, and so against that one's Slurm.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};

use super::storage;
use crate::shell::tool;
use crate::{install, workspace};

const SUITES: &[&str] = &["trixie", "sid"];
/// Those that put Slurm itself to the test.
const PARTS: &[&str] = &[
    "slurm", "adopt", "compare", "spare", "duty", "nodes", "storage", "fabric",
];
/// What the lab takes for granted on a host. Each part installs the rest.
const BASE: &str = "--include=ca-certificates,gcc,hostname,libc6-dev,mount,procps,python3,tzdata";
const MIRROR: &str = "http://deb.debian.org/debian";
/// How this host's apt reaches its mirror, which may be a proxy or a snapshot.
const APT_SETTINGS: [&str; 3] = [
    "Acquire::http::Proxy",
    "Acquire::Check-Date",
    "Acquire::Check-Valid-Until",
];

pub fn run(suite: &str, parts: &[&str]) -> Result<()> {
    ensure!(
        SUITES.contains(&suite),
        "there is no suite {suite}; choose from {}",
        SUITES.join(", ")
    );
    let parts = if parts.is_empty() { PARTS } else { parts };
    // Others would fill the workspace's caches with what only that Debian can run.
    if let Some(other) = parts.iter().find(|part| !PARTS.contains(part)) {
        bail!(
            "{other} does not run on {suite}; choose from {}",
            PARTS.join(", ")
        );
    }
    let root = root_folder(suite)?;
    if parts.contains(&"storage") {
        // Only this host's pip is set up to reach its index.
        install::debian(storage::PACKAGES)?;
        storage::darshan::fetch()?;
    }
    let mut inside = Command::new("unshare");
    inside.arg("--mount").arg(workspace::file("suite/enter.sh"));
    inside.arg(&root).arg(workspace::root());
    // Either program may lie outside the workspace, or be built again meanwhile.
    let programs = tempfile::tempdir_in("/tmp")?;
    let [xtask, hpcsite] = ["xtask", "hpcsite"].map(|name| programs.path().join(name));
    fs::copy(workspace::hpcsite("dev")?, &hpcsite)?;
    fs::copy("/proc/self/exe", &xtask)?;
    inside.env("HPCSITE_BINARY", hpcsite).env_remove("TMPDIR");
    inside.arg(xtask).arg("lab");
    let status = inside.args(parts).status()?;
    ensure!(status.success(), "the lab failed on {suite}");
    Ok(())
}

/// Made once. Its packages stay as they were until it is removed.
fn root_folder(suite: &str) -> Result<PathBuf> {
    let root = Path::new(install::SHARED).join(suite);
    if root.exists() {
        return Ok(root);
    }
    install::debian(&["debian-archive-keyring", "mmdebstrap"])?;
    let unfinished = root.with_extension("unfinished");
    if unfinished.exists() {
        fs::remove_dir_all(&unfinished)?;
    }
    fs::create_dir_all(&unfinished)?;
    let mut bootstrap = Command::new("unshare");
    bootstrap.args(["--mount", "mmdebstrap", "--variant=apt", BASE]);
    bootstrap.arg("--keyring=/usr/share/keyrings/debian-archive-keyring.gpg");
    let mut dump = Command::new("apt-config");
    let settings = dump.arg("dump").args(APT_SETTINGS).output()?.stdout;
    for setting in String::from_utf8(settings)?.lines() {
        bootstrap.arg(format!("--aptopt={setting}"));
    }
    bootstrap.arg(suite).arg(&unfinished);
    tool(bootstrap.arg(format!("deb {MIRROR} {suite} main")))
        .context("if a key is missing, upgrade debian-archive-keyring")?;
    let no_services = unfinished.join("usr/sbin/policy-rc.d");
    fs::write(&no_services, "#!/bin/sh\nexit 101\n")?;
    fs::set_permissions(no_services, fs::Permissions::from_mode(0o755))?;
    fs::rename(unfinished, &root)?;
    Ok(root)
}
