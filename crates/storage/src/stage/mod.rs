//! A job's private folder, and copying its files into fast storage and back.
//!
//! Both halves run as the job's user and outside the job's script, so no signal that ends the job
//! keeps its results from coming back. The first leaves a manifest in the private folder, which is
//! all that the second needs.

mod directives;

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

pub use self::directives::{Directives, is_mentioned};
use self::directives::{Transfer, Way};
use crate::copy::copy_tree;
use crate::dir::Dir;
use crate::scan::Amount;
use crate::{Doing, Error, Result, own_uid, path};

const MANIFEST: &str = ".staged.json";
/// The checkpoint before the last, in case the job was killed as it wrote that.
const PREVIOUS: &str = "previous";

/// What one node has staged in, and must stage out.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Manifest {
    pub job: String,
    pub work_dir: PathBuf,
    /// `$HPCSITE_STAGE`.
    pub folder: PathBuf,
    pub directives: Directives,
    /// Only the node that runs the script must have every result, and only it has the checkpoints.
    pub is_first: bool,
}

/// Makes a folder for this user alone, in a place where anyone might have got there first.
pub fn make_private(folder: &Path) -> Result {
    let name = path::bytes(Path::new(folder.file_name().unwrap_or_default()));
    let made =
        Dir::open(folder.parent().unwrap_or(folder)).and_then(|it| it.child_made(name, 0o700));
    let (dir, _) = made.doing(|| format!("make {}", folder.display()))?;
    match dir.facts.uid == own_uid() {
        true => dir
            .set_mode(0o700)
            .doing(|| format!("make {}", folder.display())),
        false => Err(Error::new(
            format!("{} is someone else's", folder.display()),
            "tell an administrator",
        )),
    }
}

fn remove(target: &Path) -> Result {
    let (Some(parent), Some(name)) = (target.parent(), target.file_name()) else {
        return Ok(());
    };
    let removed = match fs::symlink_metadata(target) {
        Ok(facts) if facts.is_dir() => {
            // A script may have locked itself out.
            let _ =
                fs::set_permissions(target, std::os::unix::fs::PermissionsExt::from_mode(0o700));
            Dir::open(parent)
                .map_err(Into::into)
                .and_then(|dir| dir.remove_tree(name.as_encoded_bytes(), |_, _| Ok(())))
        }
        Ok(_) => fs::remove_file(target),
        Err(_) => Ok(()),
    };
    removed.doing(|| format!("remove {}", target.display()))
}

/// As a shell would, but with `*` alone.
fn fits(pattern: &[u8], name: &[u8]) -> bool {
    let mut pieces = pattern.split(|&byte| byte == b'*');
    let (first, last) = (
        pieces.next().unwrap_or_default(),
        pieces.next_back().unwrap_or_default(),
    );
    let middle = name
        .strip_prefix(first)
        .and_then(|rest| rest.strip_suffix(last));
    let after =
        |rest: &'_ [u8], piece: &[u8]| (0..=rest.len()).find(|&at| rest[at..].starts_with(piece));
    let found = middle.and_then(|middle| {
        pieces.try_fold(middle, |rest, piece| {
            Some(&rest[after(rest, piece)? + piece.len()..])
        })
    });
    found.is_some() && (!first.is_empty() || !name.starts_with(b"."))
}

/// `None` only if it is not there. What merely cannot be read must not pass for missing, since it
/// would then be deleted or replaced.
fn present<T>(path: &Path, found: io::Result<T>) -> Result<Option<T>> {
    match found {
        Err(cause) if [ErrorKind::NotFound, ErrorKind::NotADirectory].contains(&cause.kind()) => {
            Ok(None)
        }
        found => found.map(Some).doing(|| format!("read {}", path.display())),
    }
}

fn exists(path: &Path) -> Result<bool> {
    Ok(present(path, path.metadata())?.is_some())
}

fn matching(pattern: &Path) -> Result<Vec<PathBuf>> {
    let name = name_of(pattern).as_encoded_bytes();
    let Some(folder) = pattern.parent().filter(|_| name.contains(&b'*')) else {
        return Ok(Vec::from_iter(exists(pattern)?.then(|| pattern.into())));
    };
    let entries = fs::read_dir(folder).and_then(Iterator::collect::<io::Result<Vec<_>>>);
    let entries = present(folder, entries)?.into_iter().flatten();
    let found = entries.filter(|entry| fits(name, entry.file_name().as_encoded_bytes()));
    Ok(found.map(|entry| entry.path()).collect())
}

fn make_folder(folder: &Path) -> Result {
    fs::create_dir_all(folder).doing(|| format!("make {}", folder.display()))
}

fn name_of(path: &Path) -> &OsStr {
    path.file_name().unwrap_or_default()
}

fn copy_into(sources: &[PathBuf], folder: &Path, amount: &mut Amount) -> Result {
    for source in sources {
        make_folder(folder)?;
        *amount += copy_tree(source, &folder.join(name_of(source)))?;
    }
    Ok(())
}

/// Held while one process works on a private folder. On stand-ins, all nodes have the same.
fn lock(private: &Path) -> Option<File> {
    File::open(private)
        .ok()
        .filter(|folder| folder.lock().is_ok())
}

impl Manifest {
    /// For a script that is about to start in this working folder.
    pub fn new(
        job: String,
        directives: Directives,
        private: &Path,
        shared: Option<&Path>,
    ) -> Result<Manifest> {
        let folder = match (directives.is_shared, shared) {
            (false, _) => private.join("stage"),
            (true, Some(shared)) => shared.join(name_of(private)).with_added_extension("stage"),
            (true, None) => return Err(directives::no_shared_storage()),
        };
        Ok(Manifest {
            work_dir: std::env::current_dir().doing(|| "find the working folder")?,
            is_first: true,
            job,
            folder,
            directives,
        })
    }

    /// Where a checkpoint is kept between runs.
    fn home_of(&self, checkpoint: &Transfer) -> PathBuf {
        self.work_dir
            .join(&checkpoint.folder)
            .join(name_of(&checkpoint.what))
    }

    /// `None` if this node has done it already.
    pub fn stage_in(&self, private: &Path) -> Result<Option<Amount>> {
        let _lock = lock(private);
        if private.join(MANIFEST).exists() {
            return Ok(None);
        }
        let save = |manifest: &Manifest| {
            let saved = Dir::open(private)
                .map_err(Into::into)
                .and_then(|dir| dir.write_json(MANIFEST, manifest));
            saved.doing(|| format!("write in {}", private.display()))
        };
        // Until all is in, there is only a folder to clean up: half a checkpoint must not go back.
        save(&Manifest {
            directives: Directives::default(),
            ..self.clone()
        })?;
        make_private(&self.folder)?;
        let mut amount = Amount::default();
        for transfer in &self.directives.transfers {
            match transfer.way {
                Way::In => {
                    let source = self.work_dir.join(&transfer.what);
                    let sources = matching(&source)?;
                    if sources.is_empty() {
                        let cause = format!("there is no {} to stage in", source.display());
                        return Err(Error::new(cause, "mend the script's #HPCSITE line"));
                    }
                    copy_into(&sources, &self.folder.join(&transfer.folder), &mut amount)?;
                }
                Way::Checkpoint => {
                    let (home, staged) = (self.home_of(transfer), self.folder.join(&transfer.what));
                    staged.parent().map_or(Ok(()), make_folder)?;
                    for kept in [&home, &home.with_added_extension(PREVIOUS)] {
                        if exists(kept)? {
                            amount += copy_tree(kept, &staged)?;
                            break;
                        }
                    }
                }
                Way::Out => {}
            }
        }
        save(self).map(|()| Some(amount))
    }

    fn stage_out(&self, transfer: &Transfer, ended: &mut Ended) -> Result {
        let sources = matching(&self.folder.join(&transfer.what))?;
        match (transfer.way, &sources[..]) {
            (Way::Out, []) if self.is_first => ended.missing.push(transfer.what.clone()),
            (Way::Out, _) => copy_into(
                &sources,
                &self.work_dir.join(&transfer.folder),
                &mut ended.amount,
            )?,
            (Way::Checkpoint, [source]) if self.is_first => {
                let home = self.home_of(transfer);
                let [new, previous] =
                    ["new-stage", PREVIOUS].map(|it| home.with_added_extension(it));
                home.parent().map_or(Ok(()), make_folder)?;
                remove(&new)?;
                ended.amount += copy_tree(source, &new)?;
                let rename = |from: &Path, to: &Path| {
                    fs::rename(from, to).doing(|| format!("rename {}", from.display()))
                };
                if exists(&home)? {
                    remove(&previous)?;
                    rename(&home, &previous)?;
                }
                rename(&new, &home)?;
            }
            _ => {}
        }
        Ok(())
    }
}

#[derive(Debug, Default)]
pub struct Ended {
    pub manifest: Option<Manifest>,
    pub amount: Amount,
    /// Results that the job never wrote.
    pub missing: Vec<PathBuf>,
    pub faults: Vec<Error>,
    /// Where the staged files still are, because some could not be copied back.
    pub kept: Option<PathBuf>,
}

/// Copies back what a job's private folder says to, and removes what then is no longer needed.
pub fn end(private: &Path) -> Ended {
    let mut ended = Ended::default();
    let _lock = lock(private);
    let read = Dir::open(private).map(|dir| dir.read_json::<Manifest>(MANIFEST));
    match read {
        Err(rustix::io::Errno::NOENT) => return ended,
        Ok(Ok(manifest)) => ended.manifest = manifest,
        Ok(Err(cause)) => ended
            .faults
            .extend(Err::<(), _>(cause).doing(|| "read what was staged").err()),
        Err(_) => {}
    }
    let manifest = ended.manifest.clone();
    let folder = manifest
        .as_ref()
        .map_or(private.join("stage"), |it| it.folder.clone());
    for (manifest, transfer) in manifest
        .iter()
        .flat_map(|it| std::iter::repeat(it).zip(&it.directives.transfers))
    {
        let outcome = manifest.stage_out(transfer, &mut ended);
        ended.faults.extend(outcome.err());
    }
    if !ended.faults.is_empty() {
        // Under another name, since a requeued job comes back to this one.
        let place = if folder.starts_with(private) {
            private
        } else {
            &folder
        };
        let kept = place.with_added_extension(format!("kept-{}", site::Time::now().0));
        if fs::rename(&folder, &kept).is_err() {
            ended.kept = Some(folder);
            return ended;
        }
        ended.kept = Some(kept);
    }
    ended.faults.extend(
        [remove(&folder), remove(private)]
            .into_iter()
            .filter_map(Result::err),
    );
    ended
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_star_stands_for_anything_but_a_leading_dot() {
        for (pattern, name, fits) in [
            ("*.h5", "a.h5", true),
            ("*", ".hidden", false),
            ("a*a", "a", false),
            ("r*-*.dat", "run-7.dat", true),
            ("r*-*.dat", "run.dat", false),
        ] {
            assert_eq!(
                super::fits(pattern.as_bytes(), name.as_bytes()),
                fits,
                "{pattern} {name}"
            );
        }
    }
}
