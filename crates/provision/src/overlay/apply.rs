//! An overlay on its node: writing it, taking back what it no longer has, and noticing drift.

use std::collections::{BTreeMap, HashSet};
use std::fs;
use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use base64::Engine;
use serde::{Deserialize, Serialize};

use super::{BASE64, Bundle, Content, File};
use crate::{Depot, Digest, Result, cannot};

const STATE: &str = "applied.json";

/// What a node remembers of its overlay.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Applied {
    pub digest: Option<Digest>,
    pub trouble: Option<String>,
    files: BTreeMap<String, Placed>,
}

#[derive(Debug, Serialize, Deserialize)]
struct Placed {
    /// The file as the image had it, if it had one.
    original: Option<Image>,
    written: Digest,
    /// Of a merged file, the lines that are ours. The others may change.
    lines: Option<Vec<String>>,
    reload: Option<String>,
}

/// A file as it is on the disk.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Image {
    /// In base 64.
    bytes: String,
    mode: u32,
    uid: u32,
    gid: u32,
}

fn under(root: &Path, path: &str) -> PathBuf {
    root.join(path.trim_start_matches('/'))
}

fn depot(root: &Path) -> Depot {
    Depot::in_home(&root.join("var/lib/hpcsite-agent"))
}

impl Image {
    fn of(path: &Path) -> Option<Image> {
        let found = path.metadata().ok()?;
        Some(Image {
            bytes: BASE64.encode(fs::read(path).ok()?),
            mode: found.mode() & 0o7777,
            uid: found.uid(),
            gid: found.gid(),
        })
    }

    fn digest(&self) -> Digest {
        Digest::of(format!("{self:?}").as_bytes())
    }

    fn text(&self) -> String {
        String::from_utf8_lossy(&BASE64.decode(&self.bytes).unwrap_or_default()).into_owned()
    }

    /// Nobody sees it half written, or with another owner or mode.
    fn put(&self, path: &Path) -> io::Result<()> {
        let folder = path.parent().unwrap_or(path);
        fs::create_dir_all(folder)?;
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        file.write_all(&BASE64.decode(&self.bytes).map_err(io::Error::other)?)?;
        std::os::unix::fs::fchown(&file, Some(self.uid), Some(self.gid))?;
        file.as_file()
            .set_permissions(fs::Permissions::from_mode(self.mode))?;
        Ok(file.persist(path).map(drop)?)
    }
}

/// A line replaces the one that has the same name or, in an fstab, the same mount point.
fn key<'a>(path: &str, line: &'a str) -> &'a str {
    match path {
        "/etc/fstab" => line.split_whitespace().nth(1).unwrap_or(line),
        "/etc/passwd" | "/etc/group" => line.split(':').next().unwrap_or(line),
        _ => line,
    }
}

/// `present` without the lines that were ours, with those of the image that they had replaced, and
/// with `lines`.
fn merge(path: &str, present: &str, before: Option<&Placed>, lines: &[String]) -> String {
    let keys = |lines: &[String]| {
        HashSet::<String>::from_iter(lines.iter().map(|line| key(path, line).to_owned()))
    };
    let (old, new) = (
        keys(
            before
                .and_then(|before| before.lines.as_deref())
                .unwrap_or_default(),
        ),
        keys(lines),
    );
    let original = before
        .and_then(|before| before.original.as_ref())
        .map(Image::text)
        .unwrap_or_default();
    let kept = present
        .lines()
        .filter(|line| !old.contains(key(path, line)));
    let restored = original
        .lines()
        .filter(|line| old.contains(key(path, line)));
    let others = kept
        .chain(restored)
        .filter(|line| !new.contains(key(path, line)));
    others
        .chain(lines.iter().map(String::as_str))
        .flat_map(|line| [line, "\n"])
        .collect()
}

/// By the node's own files, since it may not have booted yet. A user alone brings their own group.
fn ids(root: &Path, owner: &str) -> io::Result<(u32, u32)> {
    let field = |file: &str, name: &str, field: usize| {
        let listed = fs::read_to_string(root.join(file)).unwrap_or_default();
        let mut rows = listed.lines().map(|line| Vec::from_iter(line.split(':')));
        let number = name
            .parse()
            .ok()
            .or_else(|| rows.find(|row| row[0] == name)?.get(field)?.parse().ok());
        number.ok_or_else(|| io::Error::other(format!("this node has no {name} in /{file}")))
    };
    match owner.split_once(':') {
        Some((user, group)) => Ok((field("etc/passwd", user, 2)?, field("etc/group", group, 2)?)),
        None => Ok((
            field("etc/passwd", owner, 2)?,
            field("etc/passwd", owner, 3)?,
        )),
    }
}

impl Applied {
    pub fn load(root: &Path) -> Result<Applied> {
        Ok(depot(root).read(STATE)?.unwrap_or_default())
    }

    /// Makes the node as `bundle` says. Each reload that a change calls for is given to `reload`
    /// once. A file that cannot be written holds up no other, and is told of in `trouble`.
    pub fn apply(
        &mut self,
        root: &Path,
        mut bundle: Bundle,
        reload: &mut dyn FnMut(&str) -> std::result::Result<(), String>,
    ) -> Result<()> {
        // Accounts first, since other files may be theirs.
        bundle
            .files
            .sort_by_key(|file| !matches!(file.content, Content::Lines(_)));
        let (mut troubles, mut reloads) = (Vec::new(), Vec::new());
        let gone = self.files.extract_if(.., |path, _| {
            !bundle.files.iter().any(|file| file.path == *path)
        });
        for (path, placed) in Vec::from_iter(gone) {
            let taken_back =
                take_back(root, &path, &placed).map_err(cannot("restore", Path::new(&path)));
            troubles.extend(taken_back.err().map(|fault| fault.cause));
            reloads.extend(placed.reload);
        }
        for file in bundle.files {
            match self
                .place(root, &file)
                .map_err(cannot("write", Path::new(&file.path)))
            {
                Ok(has_changed) => reloads.extend(file.reload.filter(|_| has_changed)),
                Err(fault) => troubles.push(fault.cause),
            }
        }
        // Stored before the reloads as well, since one of them may restart the agent.
        (self.digest, self.trouble) = (Some(bundle.digest), None);
        depot(root).note(STATE, self)?;
        let mut done = HashSet::new();
        troubles.extend(
            reloads
                .iter()
                .filter(|&command| done.insert(command))
                .filter_map(|command| reload(command).err()),
        );
        self.trouble = (!troubles.is_empty()).then(|| troubles.join("; "));
        depot(root).note(STATE, self)
    }

    /// Returns whether that changed it.
    fn place(&mut self, root: &Path, file: &File) -> io::Result<bool> {
        let (path, before) = (under(root, &file.path), self.files.get(&file.path));
        let (present, mut own_lines) = (Image::of(&path), None);
        let bytes = match &file.content {
            Content::Text(text) | Content::Template(text) => BASE64.encode(text),
            Content::Bytes(bytes) | Content::Secret(bytes) => bytes.clone(),
            Content::Lines(lines) => {
                own_lines = Some(lines.clone());
                let mut mount_points = lines
                    .iter()
                    .filter(|_| file.path == "/etc/fstab")
                    .map(|line| key(&file.path, line));
                mount_points.try_for_each(|folder| fs::create_dir_all(under(root, folder)))?;
                BASE64.encode(merge(
                    &file.path,
                    &present.as_ref().map(Image::text).unwrap_or_default(),
                    before,
                    lines,
                ))
            }
        };
        let (uid, gid) = ids(root, &file.owner)?;
        let wanted = Image {
            bytes,
            mode: file.mode,
            uid,
            gid,
        };
        let has_changed = present.as_ref() != Some(&wanted);
        if has_changed {
            wanted.put(&path)?;
        }
        let original = before.map_or(present, |before| before.original.clone());
        self.files.insert(
            file.path.clone(),
            Placed {
                original,
                written: wanted.digest(),
                lines: own_lines,
                reload: file.reload.clone(),
            },
        );
        Ok(has_changed)
    }

    /// The files that are no longer as they were written.
    pub fn drifted(&self, root: &Path) -> Vec<String> {
        let is_intact =
            |path: &str, placed: &Placed| match (Image::of(&under(root, path)), &placed.lines) {
                (None, _) => false,
                (Some(present), None) => present.digest() == placed.written,
                (Some(present), Some(lines)) => {
                    let text = present.text();
                    let present = HashSet::<&str>::from_iter(text.lines());
                    lines.iter().all(|line| present.contains(line.as_str()))
                }
            };
        self.files
            .iter()
            .filter(|(path, placed)| !is_intact(path, placed))
            .map(|(path, _)| path.clone())
            .collect()
    }
}

fn take_back(root: &Path, name: &str, placed: &Placed) -> io::Result<()> {
    let path = under(root, name);
    match (Image::of(&path), &placed.original) {
        (Some(present), _) if placed.lines.is_some() => Image {
            bytes: BASE64.encode(merge(name, &present.text(), Some(placed), &[])),
            ..present
        }
        .put(&path),
        (_, Some(original)) => original.put(&path),
        (Some(_), None) => fs::remove_file(path),
        (None, None) => Ok(()),
    }
}
