//! A release: a tarball, a .deb and an .rpm.

use std::path::Path;
use std::process::Command;

use anyhow::Result;

use crate::shell::tool;
use crate::{install, licences, workspace};

pub const PACKAGES: &[&str] = &["binutils", "rpm"];

pub fn run() -> Result<()> {
    install::debian(PACKAGES)?;
    let folder = workspace::root().join("target/packages");
    build(&workspace::hpcsite("release")?, &folder)?;
    println!("They are in {}.", folder.display());
    Ok(())
}

pub fn build(binary: &Path, folder: &Path) -> Result<()> {
    let notices = tempfile::NamedTempFile::new()?;
    std::fs::write(&notices, licences::notices()?)?;
    std::fs::set_permissions(
        &notices,
        std::os::unix::fs::PermissionsExt::from_mode(0o644),
    )?;
    let mut script = Command::new(workspace::file("package/build.sh"));
    script.args([binary, folder]).env("NOTICES", notices.path());
    tool(script.current_dir(workspace::root()))
}
