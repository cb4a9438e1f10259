//! `link`: makes Slurm's commands callable by their own names.

use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use serde::Serialize;

use super::Global;
use crate::failure::{Failure, Outcome};
use crate::output;
use crate::slurm_commands::COMMANDS;

#[derive(clap::Args)]
pub struct Args {
    /// A folder on PATH, such as ~/.local/bin
    #[arg(value_name = "DIR")]
    folder: PathBuf,
}

#[derive(Default, Serialize)]
struct Report {
    linked: Vec<&'static str>,
    /// Each with the file that it would have replaced or hidden.
    skipped: Vec<(&'static str, PathBuf)>,
}

pub fn main(global: &Global, Args { folder }: Args) -> Outcome {
    let program = std::env::current_exe()?;
    let failed = |error| {
        Failure::new(
            format!("cannot link into {}: {error}", folder.display()),
            "choose a folder that you can write",
        )
    };
    fs::create_dir_all(&folder).map_err(failed)?;
    let mut report = Report::default();
    let on_slurm = crate::on_slurm::find().is_some();
    for command in COMMANDS
        .iter()
        .filter(|command| !(on_slurm && command.is_slurms()))
    {
        let name = command.name;
        let link = folder.join(name);
        let taken =
            Some(link.clone()).filter(|link| link.symlink_metadata().is_ok() && !is_ours(link));
        match taken.or_else(|| real_slurm_command(name)) {
            Some(other) => report.skipped.push((name, other)),
            None => {
                point(&link, &program).map_err(failed)?;
                report.linked.push(name);
            }
        }
    }
    if !on_path().any(|entry| entry.canonicalize().ok() == folder.canonicalize().ok()) {
        output::note(format_args!(
            "hint: {} is not on PATH; add it to use these by name",
            folder.display()
        ));
    }
    output::report(global.json, &report, |out, report| {
        report.skipped.iter().try_for_each(|(name, other)| {
            writeln!(
                out,
                "Left {name} to {}; `hpcsite {name}` is ours.",
                other.display()
            )
        })?;
        writeln!(
            out,
            "Linked into {}: {}",
            folder.display(),
            if report.linked.is_empty() {
                "nothing".to_owned()
            } else {
                report.linked.join(" ")
            }
        )
    })
}

/// Fills the folder that comes first on each job's `PATH`.
pub fn for_jobs(folder: &Path, program: &Path) -> io::Result<()> {
    fs::create_dir_all(folder)?;
    fs::set_permissions(folder, Permissions::from_mode(0o755))?;
    let mut names = COMMANDS
        .iter()
        .map(|command| command.name)
        .chain(["hpcsite"]);
    names.try_for_each(|name| point(&folder.join(name), program))
}

/// Running jobs may be calling the link, so it is replaced in one step.
fn point(link: &Path, program: &Path) -> io::Result<()> {
    if link.read_link().is_ok_and(|target| target == program) {
        return Ok(());
    }
    let draft = link.with_extension(format!("new{}", std::process::id()));
    symlink(program, &draft)?;
    fs::rename(draft, link)
}

fn on_path() -> impl Iterator<Item = PathBuf> {
    std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default())
        .collect::<Vec<_>>()
        .into_iter()
}

fn is_ours(path: &Path) -> bool {
    path.read_link().is_ok_and(|target| {
        target.file_name() == Some("hpcsite".as_ref())
            || std::env::current_exe().is_ok_and(|program| program == target)
    })
}

/// The first program of this name on `PATH`, and whether it is hpcsite.
pub fn first_on_path(name: &str) -> Option<(PathBuf, bool)> {
    on_path()
        .map(|folder| folder.join(name))
        .find(|path| path.is_file())
        .map(|path| (path.clone(), is_ours(&path)))
}

/// Slurm's own command, if it is installed and has a cluster to talk to.
fn real_slurm_command(name: &str) -> Option<PathBuf> {
    let usual = [
        "/etc/slurm/slurm.conf",
        "/etc/slurm-llnl/slurm.conf",
        "/run/slurm/conf/slurm.conf",
        "/usr/local/etc/slurm.conf",
    ];
    let configured = std::env::var_os("SLURM_CONF").is_some()
        || usual.iter().any(|path| Path::new(path).exists());
    on_path()
        .map(|folder| folder.join(name))
        .find(|path| configured && path.is_file() && !is_ours(path))
}
