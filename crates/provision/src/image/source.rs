//! Reading a root file system: a folder, a tar archive, or an OCI or Docker archive of layers.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::Path;

use rustix::fs::{lgetxattr, llistxattr, llistxattr_query};
use serde_json::Value;
use tar::EntryType;

use super::capabilities::{ATTRIBUTE, Capabilities, IN_ARCHIVES};
use super::tree::{Content, Entry, Kind, Tree, invalid, show};

const WHITEOUT: &[u8] = b".wh.";
const OPAQUE: &[u8] = b".wh..opq";
/// What a kernel fills, or a node empties, as it boots.
const MOUNT_POINTS: [&str; 5] = ["dev", "proc", "run", "sys", "tmp"];
/// Of the attributes that are left out.
const MOST_NAMED: usize = 10;

/// Returns it with a line for each thing that was left out.
pub fn read(path: &Path, scratch: &Path) -> io::Result<(Tree, Vec<String>)> {
    let mut reader = Reader {
        tree: Tree::new(scratch)?,
        devices: 0,
        attributes: BTreeSet::new(),
    };
    match path.is_dir() {
        true => reader.folder(path)?,
        false => reader.archive(File::open(path)?, false)?,
    }
    if let Some(layers) = layers(&reader.tree)? {
        let outer = std::mem::replace(&mut reader.tree, Tree::new(scratch)?);
        layers
            .into_iter()
            .try_for_each(|layer| reader.archive(outer.open(layer), true))?;
    }
    if reader.tree.entries.is_empty() {
        return Err(io::Error::other("it is empty"));
    }
    for folder in MOUNT_POINTS {
        reader.tree.remove_within(folder.as_bytes(), |_| true);
    }
    let mut notes = Vec::from_iter((reader.devices > 0).then(|| {
        let count = reader.devices;
        format!("{count} devices and sockets outside /dev are left out")
    }));
    let mut named = Vec::from_iter(reader.attributes);
    if named.len() > MOST_NAMED {
        let more = named.split_off(MOST_NAMED).len();
        named.push(format!("and {more} more"));
    }
    if !named.is_empty() {
        let named = named.join(", ");
        notes.push(format!("these extended attributes are left out: {named}"));
    }
    Ok((reader.tree, notes))
}

/// Reads back what [`super::pack`] wrote.
pub fn unpack(input: impl Read, scratch: &Path) -> io::Result<Tree> {
    let mut reader = Reader {
        tree: Tree::new(scratch)?,
        devices: 0,
        attributes: BTreeSet::new(),
    };
    reader.archive(input, false).map(|()| reader.tree)
}

struct Reader {
    tree: Tree,
    devices: usize,
    /// The extended attributes that were left out.
    attributes: BTreeSet<String>,
}

impl Reader {
    fn folder(&mut self, root: &Path) -> io::Result<()> {
        let (device, mut inodes) = (root.metadata()?.dev(), HashMap::new());
        let mut folders = vec![root.to_owned()];
        while let Some(folder) = folders.pop() {
            for child in fs::read_dir(&folder)? {
                let path = child?.path();
                let named = |error: io::Error| {
                    io::Error::new(error.kind(), format!("{}: {error}", path.display()))
                };
                let (found, name) = (
                    path.symlink_metadata().map_err(named)?,
                    path.strip_prefix(root).unwrap_or(&path),
                );
                let kind = if found.is_dir() {
                    let is_entered =
                        found.dev() == device && !MOUNT_POINTS.map(Path::new).contains(&name);
                    folders.extend(is_entered.then(|| path.clone()));
                    Kind::Folder
                } else if found.is_symlink() {
                    Kind::Link(path.read_link()?.as_os_str().as_bytes().to_vec())
                } else if found.file_type().is_fifo() {
                    Kind::Fifo
                } else if !found.is_file() {
                    self.devices += 1;
                    continue;
                } else if let Some(&content) = inodes.get(&(found.dev(), found.ino())) {
                    Kind::File(content)
                } else {
                    let content = File::open(&path)
                        .and_then(|file| self.tree.keep(file))
                        .map_err(named)?;
                    inodes.extend(
                        (found.nlink() > 1).then_some(((found.dev(), found.ino()), content)),
                    );
                    Kind::File(content)
                };
                let entry = Entry {
                    capabilities: self.attributes_at(&path, &kind),
                    kind,
                    mode: found.mode() & 0o7777,
                    uid: found.uid().into(),
                    gid: found.gid().into(),
                    modified: found.mtime().max(0).unsigned_abs(),
                };
                self.tree.insert(name.as_os_str().as_bytes(), entry)?;
            }
        }
        Ok(())
    }

    /// Returns an attribute that is a file's capabilities, and notes any other as left out.
    fn attribute(&mut self, key: &[u8], value: &[u8], is_file: bool) -> Option<Capabilities> {
        let kept = Capabilities::new(value).filter(|_| is_file && key == ATTRIBUTE.as_bytes());
        if kept.is_none() {
            let key = String::from_utf8_lossy(key);
            self.attributes.insert(site::text::quoted(&key));
        }
        kept
    }

    /// A file system that has no attributes refuses to list them.
    fn attributes_at(&mut self, path: &Path, kind: &Kind) -> Option<Capabilities> {
        let mut keys = vec![0; llistxattr_query(path).ok()?];
        let length = llistxattr(path, &mut keys[..]).ok()?;
        let keys = keys[..length].split(|&byte| byte == 0);
        keys.filter(|key| !key.is_empty()).fold(None, |found, key| {
            let mut value = [0; Capabilities::LONGEST];
            let length = lgetxattr(path, key, &mut value[..]).unwrap_or(0);
            let is_file = matches!(kind, Kind::File(_));
            self.attribute(key, &value[..length], is_file).or(found)
        })
    }

    fn archive(&mut self, input: impl Read, is_layer: bool) -> io::Result<()> {
        let mut input = BufReader::with_capacity(1 << 16, input);
        let input: Box<dyn Read> = match input.fill_buf()? {
            [0x1f, 0x8b, ..] => Box::new(flate2::bufread::MultiGzDecoder::new(input)),
            [0xfd, b'7', b'z', ..]
            | [b'B', b'Z', b'h', ..]
            | [0x28, 0xb5, 0x2f, 0xfd, ..]
            | [b'h', b's', b'q', b's', ..] => {
                return Err(io::Error::other(
                    "it is packed by xz, bzip2, zstd or squashfs, and only gzip is read",
                ));
            }
            _ => Box::new(input),
        };
        let (mut archive, mut own) = (tar::Archive::new(input), HashSet::new());
        for member in archive.entries()? {
            let mut member = member?;
            let name = self.tree.place(&member.path_bytes())?;
            let (folder, last) = name.split_at(
                name.iter()
                    .rposition(|&byte| byte == b'/')
                    .map_or(0, |slash| slash + 1),
            );
            match last.strip_prefix(WHITEOUT).filter(|_| is_layer) {
                // A layer hides only what is under it.
                Some(OPAQUE) => self
                    .tree
                    .remove_within(folder.strip_suffix(b"/").unwrap_or(folder), |name| {
                        !own.contains(name)
                    }),
                Some(b"") => return Err(invalid(&name, "hides nothing")),
                Some(hidden) => self.tree.remove(&[folder, hidden].concat()),
                None => {
                    if let Some(entry) = self.entry(&mut member, &name)? {
                        self.tree.insert(&name, entry)?;
                        let ends = name
                            .iter()
                            .enumerate()
                            .filter(|&(_, &byte)| is_layer && byte == b'/');
                        own.extend(
                            ends.map(|(end, _)| name[..end].to_vec())
                                .chain(is_layer.then(|| name.clone())),
                        );
                    }
                }
            }
        }
        // Only this finds a gzip stream that was cut short, or an archive that was.
        match io::copy(&mut archive.into_inner(), &mut io::sink())? {
            0 if !is_layer => Err(io::Error::other("it ends too soon for a tar archive")),
            _ => Ok(()),
        }
    }

    fn entry(
        &mut self,
        member: &mut tar::Entry<impl Read>,
        name: &[u8],
    ) -> io::Result<Option<Entry>> {
        let header = member.header().clone();
        if header.entry_type() == EntryType::XGlobalHeader {
            return Ok(None);
        }
        let mut capabilities = None;
        for record in member.pax_extensions()?.into_iter().flatten() {
            // The library cannot read a value that has a line feed among its bytes.
            let Ok(record) = record else {
                self.attributes.insert(format!("some of {}", show(name)));
                continue;
            };
            if let Some(key) = record.key_bytes().strip_prefix(IN_ARCHIVES.as_bytes()) {
                let found =
                    self.attribute(key, record.value_bytes(), !header.entry_type().is_dir());
                capabilities = found.or(capabilities);
            }
        }
        let target = member.link_name_bytes().unwrap_or_default().into_owned();
        let kind = match header.entry_type() {
            EntryType::Directory => Kind::Folder,
            EntryType::Symlink if !target.is_empty() => Kind::Link(target),
            EntryType::Fifo => Kind::Fifo,
            EntryType::Link => {
                let first = self
                    .tree
                    .entries
                    .get(&self.tree.place(&target)?)
                    .filter(|first| first.kind != Kind::Folder);
                return first
                    .cloned()
                    .map(Some)
                    .ok_or_else(|| invalid(name, "is a hard link to something outside the image"));
            }
            EntryType::Regular | EntryType::Continuous | EntryType::GNUSparse => {
                let (size, content) = (member.size(), self.tree.keep(&mut *member)?);
                Kind::File(
                    Some(content)
                        .filter(|content| content.size == size)
                        .ok_or_else(|| invalid(name, "is cut short"))?,
                )
            }
            _ => {
                self.devices += usize::from(!name.starts_with(b"dev/"));
                return Ok(None);
            }
        };
        let [uid, gid, modified] =
            [header.uid(), header.gid(), header.mtime()].map(Result::unwrap_or_default);
        Ok(Some(Entry {
            capabilities: capabilities.filter(|_| matches!(kind, Kind::File(_))),
            kind,
            mode: header.mode()? & 0o7777,
            uid,
            gid,
            modified,
        }))
    }
}

/// The layers, lowest first, if `tree` is a container's archive and not a root file system.
fn layers(tree: &Tree) -> io::Result<Option<Vec<Content>>> {
    let lacks = |name: &str| {
        invalid(
            name.as_bytes(),
            "is named in the archive, and is missing or damaged",
        )
    };
    let json = |name: &str| serde_json::from_slice::<Value>(&tree.bytes(name)?).ok();
    let list = |value: &Value| value.as_array().cloned().unwrap_or_default();
    let blob = |descriptor: &Value| {
        let digest = descriptor["digest"].as_str().unwrap_or_default();
        let name = format!("blobs/{}", digest.replace(':', "/"));
        let is_intact = |content: &Content| digest == format!("sha256:{}", content.digest);
        tree.file(&name)
            .filter(is_intact)
            .ok_or_else(|| lacks(digest))
    };
    let Some(mut index) = json("index.json").filter(|_| tree.file("oci-layout").is_some()) else {
        let docker = json("manifest.json")
            .map(|manifest| list(&manifest[0]["Layers"]))
            .filter(|layers| !layers.is_empty());
        let layer = |name: &Value| {
            name.as_str()
                .and_then(|name| tree.file(name))
                .ok_or_else(|| lacks(&name.to_string()))
        };
        return docker
            .map(|layers| layers.iter().map(layer).collect())
            .transpose();
    };
    let own = match std::env::consts::ARCH {
        "x86_64" => "amd64",
        "aarch64" => "arm64",
        other => other,
    };
    // An index may name further indexes. Each is named by its digest, so there is no loop.
    while index["layers"].is_null() {
        let mut manifests = list(&index["manifests"]);
        manifests.retain(|one| {
            one["platform"]["architecture"]
                .as_str()
                .is_none_or(|name| name == own)
        });
        let [manifest] = &manifests[..] else {
            return Err(io::Error::other(format!(
                "it has {} images for {own}, and must have one",
                manifests.len()
            )));
        };
        index = serde_json::from_reader(BufReader::new(tree.open(blob(manifest)?)))?;
    }
    list(&index["layers"])
        .iter()
        .map(blob)
        .collect::<io::Result<_>>()
        .map(Some)
}
