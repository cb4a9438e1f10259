//! Where images are kept: pieces, each once, in files called packs.
//!
//! Each piece is a gzip member, and members in a row are one gzip stream. So what a node downloads
//! is a few stretches of packs as they lie on the disk, and no revision has a copy of its own.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::PathBuf;

use flate2::Compression;
use flate2::write::GzEncoder;
use nix::fcntl::{FallocateFlags, fallocate};
use serde::{Deserialize, Serialize};
use tempfile::NamedTempFile;

use super::tree::Stretch;
use crate::digest::{Digest, Hasher};
use crate::{Depot, Result, cannot};

const FOLDER: &str = "packs";
/// In an index: a piece's digest, its offset and its length.
const RECORD: usize = 48;

/// A pack's number, and an offset and a length in it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Extent(pub u32, pub u64, pub u64);

/// Something that a node downloads.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Blob {
    pub sha256: Digest,
    pub size: u64,
    pub extents: Vec<Extent>,
}

/// Adds blobs, whose new pieces go into one new pack. Its caller holds the lock on images.
pub struct Packer<'a> {
    depot: &'a Depot,
    known: HashMap<Digest, Extent>,
    packs: HashMap<u32, File>,
    number: u32,
    pack: NamedTempFile,
    length: u64,
    index: Vec<u8>,
    blob: Blob,
    hasher: Hasher,
}

pub fn pack_path(depot: &Depot, number: u32) -> PathBuf {
    depot.join(&format!("{FOLDER}/{number}.pack"))
}

fn index_name(number: u32) -> String {
    format!("{FOLDER}/{number}.index")
}

/// The pieces of each pack. One whose index was never written has none.
fn indexes(depot: &Depot) -> Result<BTreeMap<u32, Vec<(Digest, Extent)>>> {
    let names = depot.list(FOLDER)?;
    let numbers = names
        .iter()
        .filter_map(|name| name.strip_suffix(".pack")?.parse().ok());
    let pieces = |number| {
        let path = depot.join(&index_name(number));
        let bytes = if path.exists() {
            fs::read(&path).map_err(cannot("read", &path))?
        } else {
            Vec::new()
        };
        let piece = |record: &[u8; RECORD]| {
            let (digest, numbers) = (Digest(record.as_chunks().0[0]), record[32..].as_chunks().0);
            (
                digest,
                Extent(
                    number,
                    u64::from_le_bytes(numbers[0]),
                    u64::from_le_bytes(numbers[1]),
                ),
            )
        };
        Ok((number, bytes.as_chunks().0.iter().map(piece).collect()))
    };
    numbers.map(pieces).collect()
}

fn record((digest, Extent(_, offset, length)): (Digest, Extent)) -> Vec<u8> {
    [&digest.0[..], &offset.to_le_bytes(), &length.to_le_bytes()].concat()
}

impl<'a> Packer<'a> {
    pub fn new(depot: &'a Depot) -> Result<Packer<'a>> {
        let (folder, indexes) = (depot.folder(FOLDER)?, indexes(depot)?);
        // Whatever is half written here was left by a build that was killed.
        for entry in fs::read_dir(&folder)
            .map_err(cannot("read", &folder))?
            .flatten()
        {
            if entry.file_name().as_encoded_bytes().starts_with(b".") {
                let _ = fs::remove_file(entry.path());
            }
        }
        Ok(Packer {
            depot,
            number: indexes.keys().last().map_or(1, |last| last + 1),
            known: indexes.into_values().flatten().collect(),
            packs: HashMap::new(),
            pack: NamedTempFile::new_in(&folder).map_err(cannot("write in", &folder))?,
            length: 0,
            index: Vec::new(),
            blob: Blob::default(),
            hasher: Hasher::new(),
        })
    }

    /// Adds a piece to the blob that is being made, gzipped unless it is to stay `raw`.
    pub fn add(&mut self, piece: &[u8], raw: bool) -> io::Result<()> {
        let mut name = Hasher::new();
        [&[raw.into()], piece]
            .into_iter()
            .for_each(|bytes| name.add(bytes));
        let name = name.finish();
        let intact = self
            .known
            .get(&name)
            .copied()
            .and_then(|extent| self.stored(extent, piece, raw).zip(Some(extent)));
        let (stored, extent) = match intact {
            Some(found) => found,
            None => {
                let mut packer = GzEncoder::new(Vec::new(), Compression::new(3));
                let stored = if raw {
                    piece.to_vec()
                } else {
                    packer.write_all(piece).and_then(|()| packer.finish())?
                };
                let extent = Extent(self.number, self.length, stored.len() as u64);
                self.pack.write_all(&stored)?;
                self.length += extent.2;
                self.index.extend(record((name, extent)));
                self.known.insert(name, extent);
                (stored, extent)
            }
        };
        self.hasher.add(&stored);
        self.blob.size += extent.2;
        match self.blob.extents.last_mut() {
            Some(last) if (last.0, last.1 + last.2) == (extent.0, extent.1) => last.2 += extent.2,
            _ => self.blob.extents.push(extent),
        }
        Ok(())
    }

    /// What is stored of a piece, unless it has rotted, in which case it is stored anew.
    fn stored(
        &mut self,
        Extent(pack, offset, left): Extent,
        piece: &[u8],
        raw: bool,
    ) -> Option<Vec<u8>> {
        if pack != self.number && !self.packs.contains_key(&pack) {
            self.packs
                .insert(pack, File::open(pack_path(self.depot, pack)).ok()?);
        }
        let (file, mut stored, mut plain) = (
            self.packs.get(&pack).unwrap_or(self.pack.as_file()),
            Vec::new(),
            Vec::new(),
        );
        Stretch { file, offset, left }
            .read_to_end(&mut stored)
            .ok()?;
        if !raw {
            flate2::bufread::GzDecoder::new(&stored[..])
                .read_to_end(&mut plain)
                .ok()?;
        }
        (if raw { &stored } else { &plain } == piece).then_some(stored)
    }

    pub fn finish_blob(&mut self) -> Blob {
        let sha256 = std::mem::replace(&mut self.hasher, Hasher::new()).finish();
        Blob {
            sha256,
            ..std::mem::take(&mut self.blob)
        }
    }

    /// Makes the new pieces last. Returns how many bytes they take.
    pub fn commit(self) -> Result<u64> {
        if self.length > 0 {
            let path = pack_path(self.depot, self.number);
            let kept = self
                .pack
                .as_file()
                .sync_all()
                .and_then(|()| Ok(self.pack.persist(&path)?));
            kept.map_err(cannot("write", &path))?;
            self.depot
                .put(&index_name(self.number), &self.index, true)?;
        }
        Ok(self.length + self.index.len() as u64)
    }
}

impl Blob {
    /// Its packs, opened. They can then be read to the end, whatever is added meanwhile.
    pub fn open(&self, depot: &Depot) -> io::Result<HashMap<u32, File>> {
        let numbers = HashSet::<u32>::from_iter(self.extents.iter().map(|extent| extent.0));
        numbers
            .into_iter()
            .map(|number| Ok((number, File::open(pack_path(depot, number))?)))
            .collect()
    }

    pub fn reader<'a>(&'a self, packs: &'a HashMap<u32, File>) -> impl Read + 'a {
        let stretches = self
            .extents
            .iter()
            .map(|&Extent(pack, offset, left)| Stretch {
                file: &packs[&pack],
                offset,
                left,
            });
        Joined(stretches.peekable())
    }

    pub fn is_intact(&self, depot: &Depot) -> bool {
        let digest = || {
            let (packs, mut hasher, mut piece) =
                (self.open(depot)?, Hasher::new(), vec![0; 1 << 18]);
            let mut reader = self.reader(&packs);
            while let length @ 1.. = reader.read(&mut piece)? {
                hasher.add(&piece[..length]);
            }
            io::Result::Ok(hasher.finish())
        };
        digest().is_ok_and(|digest| digest == self.sha256)
    }
}

struct Joined<I: Iterator>(std::iter::Peekable<I>);

impl<'a, I: Iterator<Item = Stretch<'a>>> Read for Joined<I> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.0.next_if(|stretch| stretch.left == 0).is_some() {}
        self.0
            .peek_mut()
            .map_or(Ok(0), |stretch| stretch.read(buffer))
    }
}

/// Frees every piece that none of `blobs` has. Returns how many bytes those were.
pub fn sweep<'a>(depot: &Depot, blobs: impl Iterator<Item = &'a Blob>) -> Result<u64> {
    let mut used = HashMap::<u32, Vec<_>>::new();
    for &Extent(pack, offset, length) in blobs.flat_map(|blob| &blob.extents) {
        used.entry(pack).or_default().push(offset..offset + length);
    }
    let mut freed = 0;
    for (number, pieces) in indexes(depot)? {
        let Some(used) = used.get(&number) else {
            freed += pieces.iter().map(|(_, extent)| extent.2).sum::<u64>();
            depot.remove(&index_name(number))?;
            depot.remove(&format!("{FOLDER}/{number}.pack"))?;
            continue;
        };
        let is_used =
            |(_, extent): &(Digest, Extent)| used.iter().any(|range| range.contains(&extent.1));
        let (kept, dead): (Vec<_>, Vec<_>) = pieces.into_iter().partition(is_used);
        // The index forgets them first, so that no later revision counts on a hole.
        depot.put(
            &index_name(number),
            &Vec::from_iter(kept.into_iter().flat_map(record)),
            true,
        )?;
        let path = pack_path(depot, number);
        let pack = File::options()
            .write(true)
            .open(&path)
            .map_err(cannot("open", &path))?;
        let hole = FallocateFlags::FALLOC_FL_PUNCH_HOLE | FallocateFlags::FALLOC_FL_KEEP_SIZE;
        for run in dead.chunk_by(|(_, a), (_, b)| a.1 + a.2 == b.1) {
            let length: u64 = run.iter().map(|(_, extent)| extent.2).sum();
            let punched = fallocate(&pack, hole, run[0].1.1.cast_signed(), length.cast_signed());
            freed += punched.map_or(0, |()| length);
        }
    }
    Ok(freed)
}
