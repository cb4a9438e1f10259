//! A tree as the three things that a node downloads, cut so that a change touches few pieces.

use std::collections::{BTreeSet, HashMap};
use std::io::{self, Read};

use tar::{EntryType, Header};

use super::blobs::{Blob, Packer};
use super::tree::{Content, Kind, LARGEST_READ, Tree};
use crate::Digest;

/// A file of this size has pieces of its own, which serve any path and any image that has it.
const OWN_PIECE: u64 = 64 << 10;
const LONGEST_PIECE: u64 = 1 << 20;
/// Small files share a piece, which ends after one in so many, chosen by its name alone.
const FILES_A_PIECE: u8 = 16;
/// What a kernel may need to reach the network, under `kernel/drivers` of its modules.
const DRIVERS: [&str; 7] = [
    "net/ethernet/",
    "net/phy/",
    "net/virtio_net.",
    "net/hyperv/",
    "net/vmxnet3/",
    "net/xen-netfront.",
    "virtio/",
];

/// A tar.gz. Only files keep their times, which Python's caches depend on.
pub fn root(tree: &Tree, packer: &mut Packer) -> io::Result<Blob> {
    let (mut piece, mut first_names) = (Vec::new(), HashMap::new());
    for (name, entry) in &tree.entries {
        let (kind, target, content) = match &entry.kind {
            Kind::Folder => (EntryType::Directory, None, None),
            Kind::Fifo => (EntryType::Fifo, None, None),
            Kind::Link(target) => (EntryType::Symlink, Some(target), None),
            Kind::File(content) => match *first_names.entry(content.inode).or_insert(name) {
                first if first == name => (EntryType::Regular, None, Some(*content)),
                first => (EntryType::Link, Some(first), None),
            },
        };
        if let Some(capabilities) = entry.capabilities.as_ref().filter(|_| content.is_some()) {
            put_extension(&mut piece, &capabilities.record());
        }
        let mut header = header(kind, content.map_or(0, |content| content.size));
        header.set_mode(entry.mode);
        header.set_uid(entry.uid);
        header.set_gid(entry.gid);
        header.set_mtime(if matches!(entry.kind, Kind::File(_)) {
            entry.modified
        } else {
            0
        });
        put_name(
            &mut piece,
            &mut header.as_old_mut().linkname,
            EntryType::GNULongLink,
            target.map_or(&[], |target| target),
        );
        put_name(
            &mut piece,
            &mut header.as_old_mut().name,
            EntryType::GNULongName,
            name,
        );
        header.set_cksum();
        piece.extend(header.as_bytes());
        match content {
            Some(content) if content.size >= OWN_PIECE => {
                packer.add(&std::mem::take(&mut piece), false)?;
                pieces(tree, content, &mut |mut part| {
                    pad(&mut part, 512);
                    packer.add(&part, false)
                })?;
            }
            Some(content) => drop(tree.open(content).read_to_end(&mut piece)?),
            None => {}
        }
        pad(&mut piece, 512);
        if !piece.is_empty() && Digest::of(name).0[0].is_multiple_of(FILES_A_PIECE) {
            packer.add(&std::mem::take(&mut piece), false)?;
        }
    }
    piece.extend([0; 1024]);
    packer.add(&piece, false)?;
    Ok(packer.finish_blob())
}

fn header(kind: EntryType, size: u64) -> Header {
    let mut header = Header::new_gnu();
    header.set_entry_type(kind);
    header.set_size(size);
    header.set_mode(0);
    header.set_uid(0);
    header.set_gid(0);
    header
}

/// A pax header, which is about the member after it.
fn put_extension(piece: &mut Vec<u8>, record: &[u8]) {
    let mut pax = Header::new_ustar();
    pax.set_entry_type(EntryType::XHeader);
    pax.set_size(record.len() as u64);
    pax.set_mode(0);
    pax.set_uid(0);
    pax.set_gid(0);
    pax.as_old_mut().name[..14].copy_from_slice(b"././@PaxHeader");
    pax.set_cksum();
    piece.extend([&pax.as_bytes()[..], record].concat());
    pad(piece, 512);
}

/// A name that is too long for its field goes before its header, as GNU tar has it.
fn put_name(piece: &mut Vec<u8>, field: &mut [u8; 100], kind: EntryType, name: &[u8]) {
    let fitting = name.len().min(field.len());
    field[..fitting].copy_from_slice(&name[..fitting]);
    if name.len() >= field.len() {
        let mut long = header(kind, name.len() as u64 + 1);
        long.as_old_mut().name[..13].copy_from_slice(b"././@LongLink");
        long.set_cksum();
        piece.extend([&long.as_bytes()[..], name, &[0]].concat());
        pad(piece, 512);
    }
}

fn pad(bytes: &mut Vec<u8>, block: usize) {
    bytes.resize(bytes.len().next_multiple_of(block), 0);
}

fn pieces(
    tree: &Tree,
    content: Content,
    take: &mut dyn FnMut(Vec<u8>) -> io::Result<()>,
) -> io::Result<()> {
    let mut file = tree.open(content);
    (0..content.size.div_ceil(LONGEST_PIECE)).try_for_each(|_| {
        let mut piece = Vec::new();
        file.by_ref().take(LONGEST_PIECE).read_to_end(&mut piece)?;
        take(piece)
    })
}

/// A file as it is, for a firmware that cannot unpack it.
pub fn kernel(tree: &Tree, content: Content, packer: &mut Packer) -> io::Result<Blob> {
    pieces(tree, content, &mut |piece| packer.add(&piece, true))?;
    Ok(packer.finish_blob())
}

/// A cpio.gz of the network drivers of kernel `release`, with what they depend on.
pub fn drivers(tree: &Tree, release: &str, packer: &mut Packer) -> io::Result<Blob> {
    let folder = format!("lib/modules/{release}");
    let listed = tree
        .text(&format!("{folder}/modules.dep"))
        .unwrap_or_default();
    let is_driver = |line: &&str| {
        let driver = line
            .strip_prefix("kernel/drivers/")
            .is_some_and(|rest| DRIVERS.iter().any(|kind| rest.starts_with(kind)));
        // A vendor's own drivers, such as those of MLNX_OFED, lie elsewhere.
        driver || !line.starts_with("kernel/") && (line.contains("/net/") || line.contains("mlx"))
    };
    let modules = listed
        .lines()
        .filter(is_driver)
        .flat_map(|line| line.split([':', ' ']));
    let names =
        BTreeSet::from_iter(modules.chain(["modules.dep", "modules.alias", "modules.builtin"]));
    let mut cpio = Cpio::default();
    for name in names.into_iter().map(|name| format!("{folder}/{name}")) {
        if let Some(bytes) = tree.bytes(&name) {
            cpio.file(&name, &without_zstd(&bytes).unwrap_or(bytes), 0o644);
            packer.add(&std::mem::take(&mut cpio.bytes), false)?;
        }
    }
    packer.add(&cpio.finish(), false)?;
    Ok(packer.finish_blob())
}

/// BusyBox unpacks a module of gzip or xz, and none of zstd. It goes by the content, not the name.
fn without_zstd(module: &[u8]) -> Option<Vec<u8>> {
    let mut plain = Vec::new();
    let unpacker = ruzstd::decoding::StreamingDecoder::new(module).ok()?;
    unpacker.take(LARGEST_READ).read_to_end(&mut plain).ok()?;
    Some(plain)
}

/// An archive in the form that a kernel unpacks as it starts.
#[derive(Default)]
pub struct Cpio {
    bytes: Vec<u8>,
    folders: BTreeSet<String>,
}

impl Cpio {
    pub fn file(&mut self, name: &str, content: &[u8], mode: u32) {
        for (end, _) in name.match_indices('/') {
            if self.folders.insert(name[..end].to_owned()) {
                self.member(&name[..end], &[], 0o040_755);
            }
        }
        self.member(name, content, 0o100_000 | mode);
    }

    fn member(&mut self, name: &str, content: &[u8], mode: u32) {
        let fields = [
            0,
            mode as usize,
            0,
            0,
            1,
            0,
            content.len(),
            0,
            0,
            0,
            0,
            name.len() + 1,
            0,
        ];
        let header = String::from_iter(fields.map(|field| format!("{field:08x}")));
        for part in [format!("070701{header}{name}\0").as_bytes(), content] {
            self.bytes.extend(part);
            pad(&mut self.bytes, 4);
        }
    }

    pub fn finish(mut self) -> Vec<u8> {
        self.member("TRAILER!!!", &[], 0);
        self.bytes
    }
}
