//! Headless Chromium, for Python scripts that import `files/browser/browser.py`.

use anyhow::Result;

use crate::shell::{Shell, tool};
use crate::{install, workspace};

pub const PACKAGES: &[&str] = &["chromium", "python3-venv"];

/// Runs a script under `xtask/files`, which reaches the centre of `shell` and prints its own checks.
pub fn play(shell: &Shell, script: &str) -> Result<()> {
    let shell = shell
        .with("PYTHONPATH", workspace::file("browser"))
        .with("PYTHONDONTWRITEBYTECODE", "1")
        .with("TMPDIR", shell.folder())
        .with("AXE", install::node()?.join("axe-core/axe.min.js"));
    let mut python = shell.command(install::python()?.join("python"));
    tool(python.arg("-u").arg(workspace::file(script)))
}
