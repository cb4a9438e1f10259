//! Writing an archive.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, BufWriter, Read, Write};
use std::ops::ControlFlow;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use rustc_hash::FxHashMap;
use rustix::fs::{FileType, OFlags};
use serde::Serialize;
use site::{Bytes, Time};
use tar::{Builder, EntryType, Header};

use super::{Data, FORMAT, Heading, INDEX, Item, Kind, SUMS, volume_name};
use crate::copy::{BUFFER, Summed, read_back};
use crate::dir::{Dir, Facts};
use crate::scan::Amount;
use crate::walk::{Entry, Visitor};
use crate::{Doing, Error, Result, Walk, path};

const BLOCK: u64 = 512;
const UNFINISHED: &str = "index.unfinished";

#[derive(Debug, Default, Serialize)]
pub struct Packed {
    pub archive: String,
    #[serde(flatten)]
    pub amount: Amount,
    pub volumes: u32,
    /// Sockets, pipes and devices, which have no data.
    pub left_out: u64,
}

type Output = Summed<BufWriter<File>>;

struct Packer<'a> {
    folder: &'a Dir,
    volume_size: Bytes,
    volume: Option<Builder<Output>>,
    index: Output,
    sums: String,
    /// The first name of each file that has several.
    linked: FxHashMap<u64, (Vec<u8>, Data)>,
    packed: Packed,
    outcome: Result,
}

fn create(folder: &Dir, name: &str) -> io::Result<Output> {
    Ok(Summed::new(BufWriter::with_capacity(
        BUFFER,
        folder.create(name.as_bytes(), 0o600)?,
    )))
}

/// Reads it back, and gives its line of the sums.
fn close(mut output: Output, name: &str) -> io::Result<String> {
    output.flush()?;
    read_back(output.inner.get_ref(), &output.sum())?;
    Ok(format!("{}  {name}\n", output.sum()))
}

fn add_line(index: &mut Output, line: &impl Serialize) -> io::Result<()> {
    serde_json::to_writer(&mut *index, line)?;
    index.write_all(b"\n")
}

impl Packer<'_> {
    fn close_volume(&mut self) -> io::Result<()> {
        if let Some(volume) = self.volume.take() {
            self.sums += &close(volume.into_inner()?, &volume_name(self.packed.volumes))?;
        }
        Ok(())
    }

    /// A volume with room for `bytes`. A file is never split.
    fn volume_for(&mut self, bytes: u64) -> io::Result<&mut Builder<Output>> {
        if (self.volume.as_ref()).is_some_and(|it| it.get_ref().length + bytes > self.volume_size.0)
        {
            self.close_volume()?;
        }
        let volume = match self.volume.take() {
            Some(volume) => volume,
            None => {
                self.packed.volumes += 1;
                Builder::new(create(self.folder, &volume_name(self.packed.volumes))?)
            }
        };
        Ok(self.volume.insert(volume))
    }

    fn add(&mut self, entry: &Entry<()>) -> io::Result<()> {
        let (facts, path, dir) = (&entry.facts, entry.path(), &entry.folder.dir);
        let name = Path::new(OsStr::from_bytes(&path));
        let mut header = Header::new_gnu();
        header.set_mode(facts.mode);
        header.set_uid(facts.uid.into());
        header.set_gid(facts.gid.into());
        header.set_mtime(facts.modified.0.max(0) as u64);
        header.set_size(0);
        let first = self
            .linked
            .get(&facts.inode)
            .filter(|_| facts.links > 1)
            .cloned();
        let (kind, tar_kind, target, mut data) = match (facts.kind, first) {
            (FileType::Directory, _) => (Kind::Folder, EntryType::Directory, None, None),
            (FileType::RegularFile, None) => (Kind::File, EntryType::Regular, None, None),
            (FileType::RegularFile, Some((first, data))) => {
                (Kind::File, EntryType::Link, Some(first), Some(data))
            }
            (FileType::Symlink, _) => {
                let target = rustix::fs::readlinkat(dir, entry.name, Vec::new())?.into_bytes();
                (Kind::Symlink, EntryType::Symlink, Some(target), None)
            }
            _ => {
                self.packed.left_out += 1;
                return Ok(());
            }
        };
        header.set_entry_type(tar_kind);
        match (&target, kind) {
            (Some(target), _) => {
                self.volume_for(0)?
                    .append_link(&mut header, name, OsStr::from_bytes(target))?
            }
            (None, Kind::File) => {
                let file = dir.file(entry.name, OFlags::RDONLY, 0)?;
                let stored = data.insert(self.add_file(&file, facts, header, name)?);
                if facts.links > 1 {
                    self.linked
                        .insert(facts.inode, (path.clone(), stored.clone()));
                }
            }
            (None, _) => self
                .volume_for(0)?
                .append_data(&mut header, name, io::empty())?,
        }
        let item = Item {
            path: path::escape(&path),
            mode: facts.mode,
            uid: facts.uid,
            gid: facts.gid,
            modified: facts.modified,
            target: target.as_deref().map(path::escape),
            kind,
            data,
        };
        add_line(&mut self.index, &item)
    }

    fn add_file(
        &mut self,
        file: &File,
        facts: &Facts,
        mut header: Header,
        name: &Path,
    ) -> io::Result<Data> {
        let is_same = || {
            let essence = |it: &Facts| (it.kind, it.inode, it.size, it.modified);
            match essence(&rustix::fs::fstat(file)?.into()) == essence(facts) {
                true => Ok(()),
                false => Err(io::Error::other("it changed while it was read")),
            }
        };
        is_same()?;
        header.set_size(facts.size);
        let mut reader = io::BufReader::with_capacity(BUFFER, Summed::new(file.take(facts.size)));
        let volume = self.volume_for(facts.size)?;
        volume.append_data(&mut header, name, &mut reader)?;
        let end = volume.get_ref().length;
        is_same()?;
        if reader.get_ref().length != facts.size {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        self.packed.amount += Amount::of(facts);
        Ok(Data {
            volume: self.packed.volumes,
            offset: end - facts.size.next_multiple_of(BLOCK),
            bytes: facts.size,
            sha256: reader.get_ref().sum(),
        })
    }

    fn finish(mut self) -> io::Result<Packed> {
        self.close_volume()?;
        self.sums += &close(self.index, INDEX)?;
        let mut sums = self.folder.create(SUMS.as_bytes(), 0o600)?;
        sums.write_all(self.sums.as_bytes())?;
        sums.sync_all()?;
        rustix::fs::renameat(self.folder, UNFINISHED, self.folder, INDEX)?;
        rustix::fs::fsync(self.folder)?;
        Ok(self.packed)
    }
}

impl Visitor for Packer<'_> {
    type Mark = ();

    fn folder(&mut self, entry: &Entry<()>) -> Option<()> {
        self.file(entry).continue_value()
    }

    fn file(&mut self, entry: &Entry<()>) -> ControlFlow<()> {
        if self.outcome.is_ok() {
            self.outcome = self
                .add(entry)
                .doing(|| format!("archive {}", path::escape(&entry.path())));
        }
        match self.outcome {
            Ok(()) => ControlFlow::Continue(()),
            Err(_) => ControlFlow::Break(()),
        }
    }
}

/// Packs all of `source` into the new folder `archive`, or fails and leaves nothing.
pub fn pack(source: &Path, archive: &Path, volume_size: Bytes, walk: &Walk) -> Result<Packed> {
    let root = Dir::open(source).doing(|| format!("read {}", source.display()))?;
    let (source, archive) = (path::resolve(source), path::resolve(archive));
    let (parent, name) = (archive.parent().zip(archive.file_name()))
        .filter(|_| !archive.starts_with(&source))
        .ok_or_else(|| {
            Error::new(
                "the archive would be inside what it holds",
                "put it elsewhere",
            )
        })?;
    let parent = Dir::open(parent).doing(|| format!("open {}", parent.display()))?;
    let made = parent.child_made(name.as_bytes(), 0o700);
    let (folder, is_new) = made.doing(|| format!("make {}", archive.display()))?;
    if !is_new {
        let cause = format!("{} exists", archive.display());
        let remedy = match folder.facts_of(UNFINISHED.as_bytes()) {
            Ok(_) => "it is unfinished: remove it, unless it is still being written",
            Err(_) => "name a new folder",
        };
        return Err(Error::new(cause, remedy));
    }
    let writing = || format!("write in {}", archive.display());
    let write = || {
        let heading = Heading {
            format: FORMAT,
            source: path::show(&source, b""),
            packed: Time::now(),
        };
        let mut index = create(&folder, UNFINISHED).doing(writing)?;
        add_line(&mut index, &heading).doing(writing)?;
        let mut packers = [Packer {
            folder: &folder,
            volume_size,
            volume: None,
            index,
            sums: String::new(),
            linked: FxHashMap::default(),
            packed: Packed {
                archive: path::show(&archive, b""),
                ..Packed::default()
            },
            outcome: Ok(()),
        }];
        let missed = walk.run(root, (), &mut packers);
        let [packer] = packers;
        packer.outcome.clone()?;
        let cause = match missed.failures.first() {
            Some(failure) => format!("cannot read {failure}"),
            None if missed.mounts > 0 => "another file system is mounted inside it".to_owned(),
            None if missed.vanished > 0 => "files were removed while it was read".to_owned(),
            None => return packer.finish().doing(writing),
        };
        Err(Error::new(
            cause,
            "an archive holds all of a folder that is at rest, or is not made",
        ))
    };
    write().inspect_err(|_| drop(parent.remove_tree(name.as_bytes(), |_, _| Ok(()))))
}
