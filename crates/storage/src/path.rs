//! Paths below some folder, as bytes: they need not be text, and may be longer than `PATH_MAX`.

use std::fmt::Write;
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};

use site::{Area, AreaKind, Storage};

use crate::{Error, Result};

pub(crate) fn join(folder: &[u8], name: &[u8]) -> Vec<u8> {
    match folder.is_empty() || name.is_empty() {
        true => [folder, name].concat(),
        false => [folder, b"/", name].concat(),
    }
}

/// Its folder and its name.
pub(crate) fn split(path: &[u8]) -> (&[u8], &[u8]) {
    match path.iter().rposition(|&byte| byte == b'/') {
        Some(at) => (&path[..at], &path[at + 1..]),
        None => (b"", path),
    }
}

pub(crate) fn names(path: &[u8]) -> impl Iterator<Item = &[u8]> {
    (path.split(|&byte| byte == b'/')).filter(|name| !name.is_empty())
}

/// Whether `path` is `folder` or lies below it.
pub(crate) fn is_within(path: &[u8], folder: &[u8]) -> bool {
    let rest = path.strip_prefix(folder);
    folder.is_empty() || rest.is_some_and(|rest| rest.is_empty() || rest[0] == b'/')
}

pub(crate) fn bytes(path: &Path) -> &[u8] {
    path.as_os_str().as_bytes()
}

/// The full path, with the links resolved in as much of it as exists.
pub fn resolve(path: &Path) -> PathBuf {
    let path = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
    let known = |part| {
        Some((
            std::fs::canonicalize(part).ok()?,
            path.strip_prefix(part).ok()?,
        ))
    };
    let Some((mut full, rest)) = path.ancestors().find_map(known) else {
        return path;
    };
    for part in rest.components() {
        match part {
            Component::ParentDir => drop(full.pop()),
            name => full.push(name),
        }
    }
    full
}

/// The scratch area that a path leads into, and the path within it.
pub fn in_scratch<'a>(storage: &'a Storage, path: &Path) -> Result<(&'a Area, PathBuf)> {
    let full = resolve(path);
    let holds = |area: &'a Area| Some((area, full.strip_prefix(resolve(&area.path)).ok()?.into()));
    let mut areas = storage
        .areas
        .iter()
        .filter(|area| area.kind == AreaKind::Scratch);
    areas.find_map(holds).ok_or_else(|| {
        let cause = format!("{} is in no scratch area", full.display());
        Error::new(cause, "`hpcsite storage quota` lists the areas")
    })
}

/// One line of text that is safe for a terminal. A backslash is `\\`, and a byte that is not
/// printable text is like `\x0a`, as `printf %b` reads them.
pub fn escape(path: &[u8]) -> String {
    let mut text = String::with_capacity(path.len());
    let hex = |text: &mut String, bytes: &[u8]| {
        for byte in bytes {
            let _ = write!(text, "\\x{byte:02x}");
        }
    };
    for chunk in path.utf8_chunks() {
        for c in chunk.valid().chars() {
            let mut room = [0; 4];
            match &*c.encode_utf8(&mut room) {
                "\\" => text.push_str("\\\\"),
                one if site::text::printable(one) == one => text.push(c),
                one => hex(&mut text, one.as_bytes()),
            }
        }
        hex(&mut text, chunk.invalid());
    }
    text
}

/// Undoes [`escape`].
pub(crate) fn unescape(text: &str) -> Option<Vec<u8>> {
    let (mut path, mut rest) = (Vec::new(), text);
    while let Some((plain, code)) = rest.split_once('\\') {
        path.extend(plain.bytes());
        let (byte, length) = match code.strip_prefix('x') {
            Some(digits) => (u8::from_str_radix(digits.get(..2)?, 16).ok()?, 3),
            None => (code.starts_with('\\').then_some(b'\\')?, 1),
        };
        path.push(byte);
        rest = &code[length..];
    }
    path.extend(rest.bytes());
    Some(path)
}

/// `path` below `root`, escaped.
pub(crate) fn show(root: &Path, path: &[u8]) -> String {
    let root = bytes(root);
    match root.ends_with(b"/") {
        true => escape(&[root, path].concat()),
        false => escape(&join(root, path)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_name_is_one_line_and_comes_back() {
        let name = b"a\nb\\x41\xff\x1b[2J\xc3\xa9\xe2\x80\xae";
        assert_eq!(escape(name), r"a\x0ab\\x41\xff\x1b[2Jé\xe2\x80\xae");
        assert_eq!(unescape(&escape(name)).unwrap(), name);
        assert_eq!([r"a\", r"\xé", r"\n"].map(unescape), [None, None, None]);
    }
}
