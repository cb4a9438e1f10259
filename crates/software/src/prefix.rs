//! Software that was installed by hand, or by Spack.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use protocol::{Offer, Payload};
use site::{CommandName, software_path};

use crate::{Error, Result, at, program};

/// The usual folders of an installation, and the search paths that each goes on.
#[rustfmt::skip]
pub(crate) const PARTS: [(&str, &[&str]); 9] = [
    ("bin", &["PATH"]),
    ("lib", &["LD_LIBRARY_PATH", "LIBRARY_PATH"]),
    ("lib64", &["LD_LIBRARY_PATH", "LIBRARY_PATH"]),
    ("include", &["CPATH"]),
    ("lib/pkgconfig", &["PKG_CONFIG_PATH"]),
    ("lib64/pkgconfig", &["PKG_CONFIG_PATH"]),
    ("share/pkgconfig", &["PKG_CONFIG_PATH"]),
    ("share/man", &["MANPATH"]),
    ("man", &["MANPATH"]),
];

/// The programs in a folder, in order.
pub(crate) fn commands_in(folder: &Path) -> Vec<CommandName> {
    let runs = |path: PathBuf| {
        path.metadata()
            .is_ok_and(|f| f.is_file() && f.mode() & 0o111 != 0)
    };
    let entries = folder.read_dir().into_iter().flatten().flatten();
    let programs = entries.filter(|entry| runs(entry.path()));
    let mut names = Vec::from_iter(programs.filter_map(|e| e.file_name().to_str()?.parse().ok()));
    names.sort();
    names
}

pub fn offer(folder: &Path, about: &str) -> Result<Offer> {
    let path = std::path::absolute(folder).map_err(at(folder))?;
    let path = software_path(&path.to_string_lossy())?;
    path.read_dir().map_err(at(&path))?;
    let parts = PARTS.iter().map(|(part, _)| (*part).to_owned());
    let parts = Vec::from_iter(parts.filter(|part| path.join(part).is_dir()));
    if parts.is_empty() {
        return Err(Error::new(
            format!("{} has no bin, lib or include", path.display()),
            "name the folder that has those, as --prefix did when it was installed",
        ));
    }
    Ok(Offer {
        about: about.to_owned(),
        commands: commands_in(&path.join("bin")),
        payload: Payload::Prefix { path, parts },
    })
}

/// Where Spack has installed a spec.
pub fn of_spack(spec: &str) -> Result<PathBuf> {
    let mut spack = Command::new("spack");
    spack.args(["location", "--install-dir", spec]);
    let remedy = "install it with Spack first, and name one installation alone";
    let printed = program::output(&mut spack, &format!("Spack has no {spec}"), remedy)?;
    Ok(printed.trim().into())
}
