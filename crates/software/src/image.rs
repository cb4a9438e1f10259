//! Images: each becomes a SIF file that is named by its digest, and never changes.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::unix::fs::{FileExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::process::Command;

use protocol::{Offer, Payload};
use sha2::{Digest, Sha256};
use site::{Container, ImageDigest, software_path};

use crate::tree::make_folder;
use crate::{Error, Result, Tree, at, program};

const REGISTRIES: [&str; 3] = ["docker://", "oras://", "library://"];

/// Copies as it goes.
fn digest_of(mut from: impl Read, mut to: impl Write) -> io::Result<String> {
    let (mut sum, mut buffer) = (Sha256::new(), vec![0; 1 << 20]);
    loop {
        let length = from.read(&mut buffer)?;
        if length == 0 {
            return Ok(format!("sha256:{:x}", sum.finalize()));
        }
        sum.update(&buffer[..length]);
        to.write_all(&buffer[..length])?;
    }
}

pub fn digest(path: &Path) -> Result<String> {
    (File::open(path).and_then(|file| digest_of(file, io::sink()))).map_err(at(path))
}

/// What Apptainer calls a file of this kind, or `None` for a SIF.
fn transport(path: &Path) -> Result<Option<&'static str>> {
    const BLOCK: u64 = 512;
    let neither = || {
        Error::new(
            format!(
                "{} is neither a SIF file nor an OCI archive",
                path.display()
            ),
            "make one with `apptainer build`, or with `podman save --format oci-archive`",
        )
    };
    let facts = path.metadata().map_err(|error| Error {
        remedy: "give a file, or a registry's reference such as docker://debian:12".to_owned(),
        ..at(path)(error)
    })?;
    if !facts.is_file() {
        return Err(neither());
    }
    let (file, mut header) = (File::open(path).map_err(at(path))?, [0; BLOCK as usize]);
    let (mut offset, mut kind) = (0, None);
    while file.read_exact_at(&mut header, offset).is_ok() {
        if offset == 0 && header[32..].starts_with(b"SIF_MAGIC") {
            return Ok(None);
        } else if offset == 0 && header.starts_with(b"\x1f\x8b") {
            return Ok(Some("docker-archive"));
        }
        let field =
            |from, to| str::from_utf8(&header[from..to]).map(|f| f.trim_matches(['\0', ' ']));
        match field(0, 100).map(|name| name.trim_start_matches("./")) {
            Ok("oci-layout") => return Ok(Some("oci-archive")),
            Ok("manifest.json") => kind = Some("docker-archive"),
            _ => {}
        }
        match field(124, 136).map(|size| u64::from_str_radix(size, 8)) {
            Ok(Ok(size)) => offset += BLOCK + size.next_multiple_of(BLOCK),
            // A layer of over 8 GiB has its size in another form. Let Apptainer judge.
            _ if header[257..].starts_with(b"ustar") => return Ok(kind.or(Some("oci-archive"))),
            _ => break,
        }
    }
    kind.map(Some).ok_or_else(neither)
}

fn build(tree: &Tree, source: &str, draft: &Path) -> Result<String> {
    let words = program::required(&tree.apptainer, "apptainer")?;
    let mut command = Command::new(&words[0]);
    command.env("PATH", program::path_beside(&words[0]));
    command
        .args(&words[1..])
        .arg("build")
        .arg(draft)
        .arg(source);
    let what = format!("Apptainer cannot make an image of {source}");
    program::output(
        &mut command,
        &what,
        "check its name, and that this host can reach it",
    )?;
    digest(draft)
}

/// Puts the image into `folder`. Also returns its path if it was not there before.
pub fn fetch(
    tree: &Tree,
    container: &Container,
    about: &str,
    folder: &Path,
) -> Result<(Offer, Option<PathBuf>)> {
    let folder = std::path::absolute(folder).map_err(at(folder))?;
    let folder = software_path(&folder.to_string_lossy())?;
    make_folder(&folder)?;
    let scratch = tempfile::tempdir_in(&folder).map_err(at(&folder))?;
    let (source, draft) = (&container.image, scratch.path().join("image.sif"));
    let check = |found: &str| match &container.digest {
        Some(wanted) if wanted.as_str() != found => Err(Error::new(
            format!("{source} is {found}, and not {wanted}"),
            "fetch it again or, if it was meant to change, give its new digest",
        )),
        _ => Ok(()),
    };
    let found = if REGISTRIES.iter().any(|scheme| source.starts_with(scheme)) {
        match (&container.digest, source.split_once('@')) {
            (_, Some((_, named))) => check(named).and_then(|()| build(tree, source, &draft))?,
            (Some(wanted), None) => build(tree, &pinned(source, wanted), &draft)?,
            (None, None) => build(tree, source, &draft)?,
        }
    } else {
        let file = Path::new(source);
        match transport(file)? {
            None => {
                let copy = || digest_of(File::open(file)?, File::create(&draft)?);
                let found = copy().map_err(at(&folder))?;
                check(&found).map(|()| found)?
            }
            Some(kind) => {
                if container.digest.is_some() {
                    check(&digest(file)?)?;
                }
                // Apptainer would take what follows a colon in its name for a tag.
                let link = scratch.path().join("archive");
                let linked = file
                    .canonicalize()
                    .and_then(|to| std::os::unix::fs::symlink(to, &link));
                linked.map_err(at(file))?;
                build(tree, &format!("{kind}:{}", link.display()), &draft)?
            }
        }
    };
    let digest: ImageDigest = found.parse()?;
    let path = folder.join(found.replace(':', "-") + ".sif");
    let is_new = !path.exists();
    let settle = || {
        fs::set_permissions(&draft, fs::Permissions::from_mode(0o444))?;
        File::open(&draft)?.sync_all()?;
        fs::rename(&draft, &path)
    };
    settle().map_err(at(&path))?;
    let offer = Offer {
        about: about.to_owned(),
        commands: container.commands.clone(),
        payload: Payload::Image {
            path: path.clone(),
            digest,
        },
    };
    Ok((offer, is_new.then_some(path)))
}

/// The digest takes the place of any tag.
fn pinned(reference: &str, digest: &ImageDigest) -> String {
    let name = reference
        .rsplit_once(':')
        .filter(|(_, tag)| !tag.contains('/'));
    let name = name.map_or(reference, |(name, _)| name);
    match name.starts_with("library://") {
        // A library has no `@`, and takes a digest for a tag.
        true => format!("{name}:{}", digest.as_str().replace(':', ".")),
        false => format!("{name}@{digest}"),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_digest_replaces_a_tag_and_not_a_port() {
        let digest = "a".repeat(64).parse().unwrap();
        for (given, name) in [
            ("docker://debian:12", "docker://debian"),
            ("docker://debian", "docker://debian"),
            (
                "docker://localhost:5000/tool",
                "docker://localhost:5000/tool",
            ),
        ] {
            assert_eq!(super::pinned(given, &digest), format!("{name}@{digest}"));
        }
        assert_eq!(
            super::pinned("library://lab/tools/r:4", &digest),
            format!("library://lab/tools/r:sha256.{}", "a".repeat(64))
        );
    }
}
