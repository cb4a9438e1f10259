//! The repository, and what is built from it.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

pub fn root() -> &'static Path {
    let xtask = Path::new(env!("CARGO_MANIFEST_DIR"));
    xtask.parent().expect("xtask is inside the workspace")
}

/// A script or a template under `xtask/files`.
pub fn file(name: &str) -> PathBuf {
    root().join("xtask/files").join(name)
}

/// For what is downloaded once and kept between runs.
pub fn cache() -> PathBuf {
    root().join("target/lab")
}

/// The binary under test: the one that `HPCSITE_BINARY` names, or else one built in `profile`.
pub fn hpcsite(profile: &str) -> Result<PathBuf> {
    match std::env::var_os("HPCSITE_BINARY") {
        Some(path) => Ok(std::path::absolute(path)?),
        None => build(&["build", "--profile", profile], "hpcsite"),
    }
}

/// Runs a cargo command that builds, and returns the executable of the target `name`.
pub fn build(args: &[&str], name: &str) -> Result<PathBuf> {
    let output = Command::new(env!("CARGO"))
        .current_dir(root())
        .args(args)
        .args(["--quiet", "--message-format=json-render-diagnostics"])
        .stderr(Stdio::inherit())
        .output()?;
    ensure!(output.status.success(), "cargo {} failed", args.join(" "));
    serde_json::Deserializer::from_slice(&output.stdout)
        .into_iter::<Value>()
        .flatten()
        .filter(|message| message["target"]["name"] == name)
        .find_map(|message| message["executable"].as_str().map(PathBuf::from))
        .with_context(|| format!("cargo built no {name}"))
}
