//! The whole lab, in two lanes: the parts that mostly wait run beside those that mostly work.

use std::io::Write;
use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};

use crate::scratch::LANE;
use crate::{install, part, workspace};

/// None of them starts a guest, or installs anything that is not installed beforehand.
const WAITING: &[&str] = &[
    "adopt", "compare", "desk", "duty", "fabric", "nodes", "power", "slurm", "spare", "storage",
];

/// What they test must hold on a busy machine too, so their first failure stands.
const NEVER_AGAIN: &[&str] = &["disk", "soak"];

pub fn run(names: &[&str]) -> Result<()> {
    part::choose(super::PARTS, names)?;
    install::python().and(install::node())?;
    let binary = workspace::hpcsite("dev")?;
    let (waiting, working): (Vec<_>, Vec<_>) =
        names.iter().partition(|name| WAITING.contains(name));
    let failed = std::thread::scope(|scope| {
        let other = scope.spawn(|| lane("1", waiting, &binary));
        let own = lane("0", working, &binary);
        [
            own,
            other
                .join()
                .unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
        ]
        .concat()
    });
    // Real daemons have time limits of their own, which two lanes on two cores can exceed.
    let (mut failed, mut crowded): (Vec<_>, Vec<_>) = failed
        .into_iter()
        .partition(|name| NEVER_AGAIN.contains(name));
    if !crowded.is_empty() {
        println!("Running again, alone: {}", crowded.join(", "));
        failed.extend(lane("0", crowded.clone(), &binary));
        crowded.retain(|name| !failed.contains(name));
    }
    for name in crowded {
        println!("WARNING: {name} passed only when it ran alone. Find the cause above.");
    }
    ensure!(failed.is_empty(), "failed: {}", failed.join(", "));
    Ok(())
}

/// Each part is a process, so that its lines can be printed together. Returns those that failed.
fn lane<'a>(number: &str, mut names: Vec<&'a str>, binary: &Path) -> Vec<&'a str> {
    let passes = |name: &str| -> Result<bool> {
        // A file, since a pipe would be kept open by any daemon that outlives its part.
        let (said, mut part) = (
            tempfile::NamedTempFile::new()?,
            Command::new("/proc/self/exe"),
        );
        part.args(["lab", name])
            .env("HPCSITE_BINARY", binary)
            .env(LANE, number);
        let status = part
            .stdout(said.as_file().try_clone()?)
            .stderr(said.as_file().try_clone()?)
            .status()?;
        std::io::stdout().write_all(&std::fs::read(&said)?)?;
        Ok(status.success())
    };
    names.retain(|name| {
        !passes(name)
            .inspect_err(|error| eprintln!("{name}: {error:#}"))
            .unwrap_or(false)
    });
    names
}
