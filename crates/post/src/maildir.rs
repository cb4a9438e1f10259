//! Reading a Maildir: what is in `new` is taken, and moved to `cur`.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::Path;

use crate::{Error, Fetched, Keep, Mailbox, cannot};

struct Maildir<'a>(&'a Path);

pub fn collect(folder: &Path, keep: Keep) -> Result<(), Error> {
    let new = folder.join("new");
    let names = waiting(&new).map_err(cannot(format!("read {}", new.display())))?;
    Maildir(folder).hand_over(names, keep)
}

/// The oldest first, so that a reply comes after what it answers. Links are never followed.
fn waiting(new: &Path) -> io::Result<Vec<OsString>> {
    let mut mails = Vec::new();
    for entry in fs::read_dir(new)? {
        let entry = entry?;
        let (name, Ok(file)) = (entry.file_name(), entry.metadata()) else {
            continue;
        };
        if file.is_file() && !name.as_encoded_bytes().starts_with(b".") {
            mails.push((file.modified()?, name));
        }
    }
    mails.sort();
    Ok(mails.into_iter().map(|(_, name)| name).collect())
}

impl Mailbox for Maildir<'_> {
    type Name = OsString;

    fn fetch(&mut self, name: &OsString) -> Result<Option<Fetched>, Error> {
        let (path, mut bytes) = (self.0.join("new").join(name), Vec::new());
        let most = site::limits::MAIL_BYTES as u64 + 1;
        match File::open(&path).and_then(|file| file.take(most).read_to_end(&mut bytes)) {
            Ok(_) => Ok(Some(Fetched::new(bytes))),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            Err(error) => Err(cannot(format!("read {}", path.display()))(error)),
        }
    }

    fn mark_read(&mut self, names: &[OsString]) -> Result<(), Error> {
        let (new, cur) = (self.0.join("new"), self.0.join("cur"));
        let move_all = || {
            fs::create_dir_all(&cur)?;
            names.iter().try_for_each(|name| {
                let mut seen = name.clone();
                seen.push(":2,S");
                fs::rename(new.join(name), cur.join(seen))
            })
        };
        move_all().map_err(cannot(format!("move mail to {}", cur.display())))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mail_stays_new_until_it_has_been_kept() {
        let folder = tempfile::tempdir().unwrap();
        let new = folder.path().join("new");
        fs::create_dir(&new).unwrap();
        fs::write(new.join("1"), "one").unwrap();
        fs::write(folder.path().join("private"), "not mail").unwrap();
        std::os::unix::fs::symlink("../private", new.join("2")).unwrap();

        let full = Error("the disk is full".to_owned());
        assert_eq!(
            collect(folder.path(), &mut |_| Err(full.clone())),
            Err(full)
        );
        let mut kept = Vec::new();
        for _ in 0..2 {
            collect(folder.path(), &mut |batch| {
                kept.extend(batch);
                Ok(())
            })
            .unwrap();
        }
        assert_eq!(kept, [Fetched::new(b"one".to_vec())]);
        assert!(folder.path().join("cur/1:2,S").exists());
    }
}
