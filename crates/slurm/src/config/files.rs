//! Putting a configuration file in place, whole or not at all.

use std::fs::{self, File, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};
use std::path::Path;

use nix::unistd::{Uid, User};
use site::{SlurmFile, UserName};

/// slurmdbd refuses to start unless its file is private, and every command reads the others.
pub fn mode_of(file: SlurmFile) -> u32 {
    if file == SlurmFile::Slurmdbd {
        0o600
    } else {
        0o644
    }
}

/// Replaces or creates `path`. Through a symbolic link, it is the link's target that changes.
pub fn install(
    path: &Path,
    file: SlurmFile,
    contents: &[u8],
    slurm_user: &UserName,
) -> io::Result<()> {
    let path = path.canonicalize().unwrap_or_else(|_| path.to_owned());
    let folder = path
        .parent()
        .filter(|folder| !folder.as_os_str().is_empty())
        .unwrap_or(Path::new("."));
    let mut draft = tempfile::Builder::new()
        .prefix(".hpcsite")
        .tempfile_in(folder)?;
    draft.write_all(contents)?;
    if Uid::effective().is_root() {
        let slurms = User::from_name(slurm_user.as_str())
            .ok()
            .flatten()
            .filter(|_| file == SlurmFile::Slurmdbd);
        let former = fs::metadata(&path)
            .ok()
            .map(|former| (former.uid(), former.gid()));
        let owner = slurms
            .map(|user| (user.uid.as_raw(), user.gid.as_raw()))
            .or(former);
        fchown(
            draft.as_file(),
            owner.map(|(uid, _)| uid),
            owner.map(|(_, gid)| gid),
        )?;
    }
    draft
        .as_file()
        .set_permissions(Permissions::from_mode(mode_of(file)))?;
    draft.as_file().sync_all()?;
    draft.persist(&path)?;
    File::open(folder)?.sync_all()
}
