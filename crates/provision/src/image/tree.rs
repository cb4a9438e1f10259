//! A root file system as data. No path of it is ever opened on this host, so no archive can write
//! outside its image, however its links are laid.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read, Write};
use std::os::unix::fs::FileExt;
use std::path::Path;

use super::capabilities::Capabilities;
use crate::digest::{Digest, Hasher};

/// As Linux allows.
const MOST_LINKS: usize = 40;
/// Of a file that is read into memory.
pub const LARGEST_READ: u64 = 256 << 20;

/// From the root, with no `/` at either end.
pub type Name = Vec<u8>;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Kind {
    Folder,
    File(Content),
    Link(Name),
    Fifo,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Content {
    /// Alike in the names of one hard-linked file, and in no others.
    pub inode: u64,
    offset: u64,
    pub size: u64,
    pub digest: Digest,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    pub kind: Kind,
    pub mode: u32,
    pub uid: u64,
    pub gid: u64,
    pub modified: u64,
    pub capabilities: Option<Capabilities>,
}

pub struct Tree {
    /// Every parent of an entry is a folder among them.
    pub entries: BTreeMap<Name, Entry>,
    /// The contents of the files, in a file with no name.
    spool: File,
    length: u64,
    inodes: u64,
}

impl Entry {
    /// One of root's.
    pub fn new(kind: Kind, mode: u32) -> Entry {
        Entry {
            kind,
            mode,
            uid: 0,
            gid: 0,
            modified: 0,
            capabilities: None,
        }
    }
}

pub fn show(name: &[u8]) -> String {
    format!("/{}", site::text::printable(&String::from_utf8_lossy(name)))
}

pub fn invalid(name: &[u8], fault: &str) -> io::Error {
    let name = site::text::quoted(&String::from_utf8_lossy(name));
    io::Error::new(io::ErrorKind::InvalidData, format!("{name} {fault}"))
}

fn parts(name: &[u8]) -> impl DoubleEndedIterator<Item = &[u8]> {
    name.split(|&byte| byte == b'/')
        .filter(|part| !matches!(**part, [] | [b'.']))
}

impl Tree {
    pub fn new(scratch: &Path) -> io::Result<Tree> {
        Ok(Tree {
            entries: BTreeMap::new(),
            spool: tempfile::tempfile_in(scratch)?,
            length: 0,
            inodes: 0,
        })
    }

    /// Where `name` leads on a node that has booted this. The last link is followed only if asked.
    pub fn resolve(&self, name: &[u8], follow: bool) -> Option<Name> {
        let (mut ahead, mut found, mut links) =
            (Vec::from_iter(parts(name).rev()), Vec::<&[u8]>::new(), 0);
        while let Some(part) = ahead.pop() {
            if part == b".." {
                found.pop();
                continue;
            }
            found.push(part);
            if let Some(Entry {
                kind: Kind::Link(target),
                ..
            }) = self.entries.get(&found.join(&b'/'))
                && (follow || !ahead.is_empty())
            {
                links += 1;
                (links <= MOST_LINKS).then_some(())?;
                found.truncate(if target.starts_with(b"/") {
                    0
                } else {
                    found.len() - 1
                });
                ahead.extend(parts(target).rev());
            }
        }
        Some(found.join(&b'/'))
    }

    /// As [`Tree::resolve`], for a name that an archive gives.
    pub fn place(&self, name: &[u8]) -> io::Result<Name> {
        if parts(name).any(|part| part == b"..") || name.contains(&0) || name.len() > 4096 {
            return Err(invalid(
                name,
                "leads outside the image, or is no path at all",
            ));
        }
        self.resolve(name, false)
            .ok_or_else(|| invalid(name, "is behind a loop of links"))
    }

    pub fn insert(&mut self, name: &[u8], entry: Entry) -> io::Result<()> {
        let name = self.place(name)?;
        if name.is_empty() {
            return Ok(());
        }
        for (end, _) in name.iter().enumerate().filter(|&(_, &byte)| byte == b'/') {
            let parent = self
                .entries
                .entry(name[..end].to_vec())
                .or_insert(Entry::new(Kind::Folder, 0o755));
            if parent.kind != Kind::Folder {
                return Err(invalid(&name, "is inside something that is not a folder"));
            }
        }
        if entry.kind != Kind::Folder {
            self.remove_within(&name, |_| true);
        }
        self.entries.insert(name, entry);
        Ok(())
    }

    /// All that is in a folder, at any depth.
    pub fn within(&self, folder: &[u8]) -> impl Iterator<Item = (&Name, &Entry)> + use<'_> {
        let prefix = if folder.is_empty() {
            Vec::new()
        } else {
            [folder, b"/"].concat()
        };
        self.entries
            .range(prefix.clone()..)
            .take_while(move |(name, _)| name.starts_with(&prefix))
    }

    pub fn remove_within(&mut self, folder: &[u8], goes: impl Fn(&Name) -> bool) {
        let names = Vec::from_iter(
            self.within(folder)
                .map(|(name, _)| name)
                .filter(|name| goes(name))
                .cloned(),
        );
        names
            .iter()
            .for_each(|name| drop(self.entries.remove(name)));
    }

    pub fn remove(&mut self, name: &[u8]) {
        self.remove_within(name, |_| true);
        self.entries.remove(name);
    }

    /// Keeps the content of a new file.
    pub fn keep(&mut self, mut from: impl Read) -> io::Result<Content> {
        let (offset, mut hasher, mut piece) = (self.length, Hasher::new(), [0; 1 << 15]);
        while let length @ 1.. = from.read(&mut piece)? {
            hasher.add(&piece[..length]);
            self.spool.write_all(&piece[..length])?;
            self.length += length as u64;
        }
        self.inodes += 1;
        Ok(Content {
            inode: self.inodes,
            offset,
            size: self.length - offset,
            digest: hasher.finish(),
        })
    }

    pub fn add_file(&mut self, name: &str, from: impl Read, mode: u32) -> io::Result<()> {
        let content = self.keep(from)?;
        self.insert(name.as_bytes(), Entry::new(Kind::File(content), mode))
    }

    /// The file that `name` leads to.
    pub fn file(&self, name: &str) -> Option<Content> {
        match self
            .entries
            .get(&self.resolve(name.as_bytes(), true)?)?
            .kind
        {
            Kind::File(content) => Some(content),
            _ => None,
        }
    }

    pub fn open(&self, content: Content) -> impl Read + '_ {
        Stretch {
            file: &self.spool,
            offset: content.offset,
            left: content.size,
        }
    }

    pub fn bytes(&self, name: &str) -> Option<Vec<u8>> {
        let mut bytes = Vec::new();
        self.open(self.file(name)?)
            .take(LARGEST_READ)
            .read_to_end(&mut bytes)
            .ok()?;
        Some(bytes)
    }

    pub fn text(&self, name: &str) -> Option<String> {
        Some(String::from_utf8_lossy(&self.bytes(name)?).into_owned())
    }
}

/// A part of a file, read without moving its position.
pub struct Stretch<'a> {
    pub file: &'a File,
    pub offset: u64,
    pub left: u64,
}

impl Read for Stretch<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let wanted = self.left.min(buffer.len() as u64) as usize;
        self.file
            .read_exact_at(&mut buffer[..wanted], self.offset)?;
        (self.offset, self.left) = (self.offset + wanted as u64, self.left - wanted as u64);
        Ok(wanted)
    }
}
