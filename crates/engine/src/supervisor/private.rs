//! A run's private folder, and the commands that stage its files.

use std::fs::{self, DirBuilder};
use std::hash::{BuildHasher, RandomState};
use std::io;
use std::os::unix::fs::{DirBuilderExt, lchown};
use std::path::{Path, PathBuf};

use super::job::Job;
use crate::{Launch, Private, Raw};

/// This names the supervisor's own image even after an upgrade has replaced the file.
const PROGRAM: &str = "/proc/self/exe";

/// Under a name that nobody can have taken beforehand.
pub fn make(launch: &Launch, parent: &Path) -> io::Result<PathBuf> {
    let unique = RandomState::new().hash_one(launch.run) as u32;
    let folder = parent.join(format!("hpcsite-{}-{unique:08x}", launch.run.job));
    DirBuilder::new().mode(0o700).create(&folder)?;
    if nix::unistd::geteuid().is_root() {
        lchown(&folder, Some(launch.user.uid), Some(launch.user.gid))?;
    }
    Ok(folder)
}

fn command(verb: &str, folder: &Path) -> Vec<Raw> {
    let words = [PROGRAM, Private::ARGUMENT, verb].map(Raw::from);
    words
        .into_iter()
        .chain([folder.to_owned().into()])
        .collect()
}

/// What goes before the script's own command.
pub fn prologue(job: &Job) -> Vec<Raw> {
    let Some(private) = job.launch.private.as_ref().filter(|it| it.is_staged) else {
        return Vec::new();
    };
    // With no folder, it says so in the job's output and fails.
    let mut words = command("in", job.private.as_deref().unwrap_or(Path::new("")));
    words.extend([
        private.shared.clone().unwrap_or_default(),
        job.slot.script().into(),
    ]);
    words
}

/// Most runs leave the folder empty, and then need no process to remove it.
pub fn epilogue(job: &Job) -> Option<Vec<Raw>> {
    let folder = job.private.as_ref()?;
    fs::remove_dir(folder)
        .is_err()
        .then(|| command("out", folder))
}
