//! Writing files.

use std::path::Path;
use std::{fs, io, process};

/// Puts a file in place whole or not at all, with this mode.
pub fn replace_file(path: &Path, contents: &[u8], mode: u32) -> io::Result<()> {
    use std::io::Write;
    use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
    let draft = path.with_added_extension(format!("{}.new", process::id()));
    let write = || {
        path.parent().map_or(Ok(()), fs::create_dir_all)?;
        let mut options = fs::File::options();
        let mut file = (options.write(true).create_new(true).mode(mode)).open(&draft)?;
        file.write_all(contents)?;
        file.set_permissions(fs::Permissions::from_mode(mode))?;
        fs::rename(&draft, path)
    };
    let _ = fs::remove_file(&draft);
    write().map_err(|error| {
        let _ = fs::remove_file(&draft);
        let cause = format!("cannot write {}: {error}", path.display());
        io::Error::new(error.kind(), cause)
    })
}
