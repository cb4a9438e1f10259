//! A backup's file: a tar archive whose last member lists the digests of the others.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufReader, Read, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use ring::digest::{Context, SHA256};
use serde::{Deserialize, Serialize};
use site::Time;

use crate::belongings;

/// The newest that this version reads.
const FORMAT: u32 = 1;
const MANIFEST: &str = "manifest.json";
pub const STORE: &str = "store.db";
pub const SITE_FILE: &str = "site.toml";
const HEADER: usize = size_of::<tar::Header>();
const PIECE: usize = 1 << 20;
/// A long sync would hold up the centre's own.
const SYNC_EVERY: usize = 4 << 20;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Manifest {
    pub format: u32,
    pub taken: Time,
    /// Of the hpcsite that took it.
    pub version: String,
    /// The SHA-256 of each member.
    pub files: BTreeMap<String, String>,
}

/// Takes the digest of what is read through it.
struct Hashed<R>(R, Context);

impl<R: Read> Read for Hashed<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.0.read(buffer)?;
        self.1.update(&buffer[..length]);
        Ok(length)
    }
}

/// Returns the digest of what `use_it` has read.
fn hashing(
    from: impl Read,
    use_it: impl FnOnce(&mut dyn Read) -> io::Result<()>,
) -> io::Result<String> {
    let mut reader = BufReader::with_capacity(PIECE, Hashed(from, Context::new(&SHA256)));
    use_it(&mut reader)?;
    let digest = reader.into_inner().1.finish();
    Ok(protocol::Digest(digest.as_ref().as_chunks().0[0]).to_string())
}

/// A file that is synced a little at a time.
struct Paced<'a>(&'a File, usize);

impl Write for Paced<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.1 >= SYNC_EVERY {
            self.flush()?;
        }
        self.0.write(bytes).inspect(|length| self.1 += length)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.1 = 0;
        self.0.sync_data()
    }
}

fn paced(file: &File) -> io::BufWriter<Paced<'_>> {
    io::BufWriter::with_capacity(PIECE, Paced(file, 0))
}

/// Keeps a header's length ahead of what it has given out, so that the header and those bytes can
/// be written over what it reads.
struct Ahead<R>(R, Vec<u8>);

impl<R: Read> Read for Ahead<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let lacking = (buffer.len() + HEADER).saturating_sub(self.1.len());
        (&mut self.0)
            .take(lacking as u64)
            .read_to_end(&mut self.1)?;
        let length = self.1.as_slice().read(buffer)?;
        self.1.drain(..length);
        Ok(length)
    }
}

pub struct Writer<'a> {
    tar: tar::Builder<io::BufWriter<Paced<'a>>>,
    manifest: Manifest,
}

impl<'a> Writer<'a> {
    /// Turns a copy of the store into the first member, where it lies. A second file would double
    /// the room that a backup needs, and freeing that would hold up the centre's syncs.
    pub fn around(store: &Path, file: &'a File, taken: Time) -> io::Result<Writer<'a>> {
        let size = file.metadata()?.len();
        let mut content = Ahead(File::open(store)?.take(size), Vec::new());
        content.read(&mut []).map(drop)?;
        let mut writer = Writer {
            tar: tar::Builder::new(paced(file)),
            manifest: Manifest {
                format: FORMAT,
                taken,
                version: env!("CARGO_PKG_VERSION").to_owned(),
                files: BTreeMap::new(),
            },
        };
        writer.add(STORE, size, content).map(|()| writer)
    }

    pub fn add(&mut self, name: &str, size: u64, content: impl Read) -> io::Result<()> {
        let mut header = tar::Header::new_gnu();
        header.set_size(size);
        header.set_mode(0o600);
        header.set_uid(0);
        header.set_gid(0);
        header.set_mtime(self.manifest.taken.0.unsigned_abs());
        let append = |content: &mut dyn Read| self.tar.append_data(&mut header, name, content);
        let digest = hashing(content.take(size), append)?;
        self.manifest.files.insert(name.to_owned(), digest);
        Ok(())
    }

    pub fn add_file(&mut self, name: &str, path: &Path) -> io::Result<()> {
        let file = File::open(path)?;
        self.add(name, file.metadata()?.len(), file)
    }

    pub fn finish(mut self) -> io::Result<()> {
        let manifest = serde_json::to_vec_pretty(&self.manifest)?;
        self.add(MANIFEST, manifest.len() as u64, &manifest[..])?;
        self.tar.into_inner()?.flush()
    }
}

fn place(folder: &Path, name: &str) -> io::Result<PathBuf> {
    match name {
        STORE | SITE_FILE => Ok(folder.join(name)),
        _ => belongings::place(folder, name),
    }
}

/// Checks every member of a backup, gzipped or not, and unpacks them if it is given a folder.
pub fn read(path: &Path, into: Option<&Path>) -> io::Result<Manifest> {
    let mut file = BufReader::new(File::open(path)?);
    let input: Box<dyn Read> = match io::BufRead::fill_buf(&mut file)? {
        [0x1f, 0x8b, ..] => Box::new(flate2::bufread::MultiGzDecoder::new(file)),
        _ => Box::new(file),
    };
    let broken = |_| io::Error::other("it is cut short, or is no backup of hpcsite's");
    let (mut archive, mut found, mut listed) = (tar::Archive::new(input), BTreeMap::new(), None);
    for member in archive.entries()? {
        let member = member.map_err(broken)?;
        let name = String::from_utf8_lossy(&member.path_bytes()).into_owned();
        if name == MANIFEST {
            listed = serde_json::from_reader::<_, Manifest>(BufReader::new(member)).ok();
            continue;
        }
        let digest = hashing(member, |content| {
            let Some(folder) = into else {
                return io::copy(content, &mut io::sink()).map(drop);
            };
            let mut options = File::options();
            let file =
                (options.write(true).create_new(true).mode(0o600)).open(place(folder, &name)?)?;
            let mut out = paced(&file);
            io::copy(content, &mut out).and_then(|_| out.flush())
        })?;
        found.insert(name, digest);
    }
    let manifest = listed.filter(|listed| listed.files.contains_key(STORE));
    let manifest = manifest.ok_or_else(|| broken(io::ErrorKind::NotFound.into()))?;
    if manifest.format > FORMAT {
        return Err(io::Error::other("a newer hpcsite took it"));
    }
    let mut names = manifest.files.keys().chain(found.keys());
    match names.find(|&name| manifest.files.get(name) != found.get(name)) {
        Some(name) => Err(io::Error::other(format!(
            "{} in it is not as it was written",
            site::text::quoted(name)
        ))),
        None => Ok(manifest),
    }
}

#[test]
fn a_store_of_any_length_is_archived_where_it_lies() {
    for length in [0, 1, HEADER, PIECE - 1, PIECE, 3 * PIECE + HEADER + 7] {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("backup");
        let store = Vec::from_iter((0..length).map(|index| (index % 251) as u8));
        std::fs::write(&path, &store).unwrap();
        let file = File::options().write(true).open(&path).unwrap();
        let archive = Writer::around(&path, &file, Time(0)).unwrap();
        archive.finish().unwrap();
        read(&path, Some(folder.path())).unwrap();
        assert!(
            std::fs::read(folder.path().join(STORE)).unwrap() == store,
            "{length}"
        );
    }
}
