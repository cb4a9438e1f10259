//! File capabilities, which let `ping` and `newuidmap` work without being setuid.
//!
//! An image's archive has them as GNU tar does. BusyBox passes over those, so the image also has a
//! list of them, from which a node's agent sets them as it boots.

use std::ffi::OsStr;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};
use rustix::fs::{XattrFlags, lsetxattr};

use super::tree::{Tree, show};

pub const ATTRIBUTE: &str = "security.capability";
/// What comes before an attribute's name in an archive.
pub const IN_ARCHIVES: &str = "SCHILY.xattr.";
/// For each file: its attribute in base64, a space, its name and a NUL.
const LIST: &str = "usr/local/share/hpcsite/capabilities";

/// The attribute's value, as the kernel keeps it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Capabilities(Vec<u8>);

impl Capabilities {
    pub const LONGEST: usize = 24;

    /// `None` unless it has the length of one of the kernel's three revisions.
    pub fn new(value: &[u8]) -> Option<Capabilities> {
        matches!(value.len(), 12 | 20 | Self::LONGEST).then(|| Capabilities(value.to_vec()))
    }

    /// As a record of a pax header, which begins with its own length: here, two digits.
    pub fn record(&self) -> Vec<u8> {
        let key = format!(" {IN_ARCHIVES}{ATTRIBUTE}=");
        let rest = [key.as_bytes(), &self.0, b"\n"].concat();
        [(rest.len() + 2).to_string().as_bytes(), &rest].concat()
    }
}

/// Makes the list anew: one that came with an import may name files that have changed since.
pub fn list(tree: &mut Tree) -> io::Result<()> {
    let mut list = Vec::new();
    for (name, entry) in &tree.entries {
        if let Some(Capabilities(value)) = &entry.capabilities {
            list.extend([BASE64_STANDARD.encode(value).as_bytes(), b" ", name, b"\0"].concat());
        }
    }
    if !list.is_empty() {
        return tree.add_file(LIST, &list[..], 0o644);
    }
    if let Some(name) = tree.resolve(LIST.as_bytes(), false) {
        tree.remove(&name);
    }
    Ok(())
}

/// Gives the files of the image that was unpacked at `root` their capabilities. Returns a line for
/// each that could not have them.
pub fn restore(root: &Path) -> Vec<String> {
    let list = std::fs::read(root.join(LIST)).unwrap_or_default();
    let fault = |record: &[u8]| {
        let mut fields = record.splitn(2, |&byte| byte == b' ');
        let (value, name) = (BASE64_STANDARD.decode(fields.next()?).ok()?, fields.next()?);
        let path = root.join(OsStr::from_bytes(name));
        let error = lsetxattr(path, ATTRIBUTE, &value, XattrFlags::empty()).err()?;
        Some(format!("{} lacks its capabilities: {error}", show(name)))
    };
    list.split(|&byte| byte == 0).filter_map(fault).collect()
}
