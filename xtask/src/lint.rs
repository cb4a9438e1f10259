//! Linters for what is not Rust, and the licences of dependencies.

use std::process::Command;

use anyhow::Result;

use crate::shell::tool;
use crate::{install, workspace};

pub fn run() -> Result<()> {
    crate::licences::check()?;
    install::debian(&["shellcheck"])?;
    let python = install::python()?;
    let mut script = Command::new(workspace::file("lint.sh"));
    let biome = install::node()?.join(".bin/biome");
    tool(script.arg(python).arg(biome).current_dir(workspace::root()))
}
