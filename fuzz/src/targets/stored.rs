//! Logs, archives, images and backups.

use std::fs;

use provision::Digest;

use crate::{saved, show};

pub fn darshan(input: &[u8]) {
    show(storage::darshan::parse(input)).map(|profile| profile.report(Some(4)));
}

pub fn archive_index(input: &[u8]) {
    let (folder, _) = saved("index.jsonl", input);
    let sums = format!("{}  index.jsonl\n", Digest::of(input));
    fs::write(folder.path().join("SHA256SUMS"), sums).unwrap();
    let archive = storage::archive::Archive::open(folder.path()).unwrap();
    show(archive.each(&["data".into()], |path, _| {
        storage::path::escape(path);
        Ok(())
    }));
}

fn tar(members: &[(&str, &[u8])]) -> Vec<u8> {
    let mut builder = tar::Builder::new(Vec::new());
    for &(name, content) in members {
        let mut header = tar::Header::new_gnu();
        header.set_mode(0o755);
        header.set_size(0);
        let added = match content.strip_prefix(b"-> ") {
            Some(target) => {
                header.set_entry_type(tar::EntryType::Symlink);
                builder.append_link(&mut header, name, &*crate::text(target))
            }
            None => {
                header.set_size(content.len() as u64);
                builder.append_data(&mut header, name, content)
            }
        };
        added.unwrap();
    }
    builder.into_inner().unwrap()
}

/// Gives each header its right checksum, without which no change to one would be read.
fn with_checksums(input: &[u8]) -> Vec<u8> {
    let mut archive = input.to_vec();
    for block in archive.as_chunks_mut::<512>().0 {
        if block[257..].starts_with(b"ustar") {
            let mut header = tar::Header::from_byte_slice(block).clone();
            header.set_cksum();
            *block = *header.as_bytes();
        }
    }
    archive
}

pub fn image(input: &[u8]) {
    let (folder, file) = saved("image.tar", &with_checksums(input));
    let depot = provision::Depot::in_home(folder.path());
    if let Some(outcome) = show(provision::image::import(&depot, "i", &file, None)) {
        outcome.revision.export(&depot, &mut Vec::new()).unwrap();
    }
}

pub fn images() -> Vec<Vec<u8>> {
    let mut program = b"\x7fELF\x02\x01".to_vec();
    program.resize(80, 0);
    [program[32], program[54], program[56]] = [64, 56, 1];
    [program[64], program[72]] = [3, 80];
    program.extend(b"/lib/libc.so.6\0GLIBC_2.34\0");
    let root = tar(&[
        ("lib", b"-> usr/lib"),
        (
            "usr/lib/modules/6.1/modules.dep",
            b"kernel/net/a.ko: b.ko\n",
        ),
        ("boot/vmlinuz-6.1", b"kernel"),
        ("etc/passwd", b"munge:x:101:101::/:/bin/false\n"),
        ("usr/local/bin/hpcsite", &program),
    ]);
    let layered = tar(&[
        ("manifest.json", br#"[{"Layers":["1","2"]}]"#),
        ("1", &tar(&[("a/b", b"b"), ("c", b"-> ../a")])),
        ("2", &tar(&[("a/.wh..wh..opq", b""), (".wh.c", b"")])),
    ]);
    vec![root, layered]
}

pub fn backup(input: &[u8]) {
    let (folder, file) = saved("backup.tar", &with_checksums(input));
    show(centre::backup::prove(&file, folder.path()));
}

pub fn backups() -> Vec<Vec<u8>> {
    let sum = Digest::of(b"");
    let manifest = serde_json::json!({
        "format": 1,
        "taken": 0,
        "version": "0",
        "files": {"store.db": sum, "site.toml": sum, "provision/a": sum},
    });
    let small = tar(&[
        ("store.db", b""),
        ("site.toml", b""),
        ("provision/a", b""),
        ("manifest.json", manifest.to_string().as_bytes()),
    ]);
    let real = include_bytes!("../../../crates/hpcsite/tests/formats/backup-1.tar.gz");
    vec![small, real.to_vec()]
}
