//! Where `/proc`, `/sys` and `/etc` are looked for.

use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::str::FromStr;

/// This host's `/`, or a copy of another's. What cannot be read is `None`, or empty.
#[derive(Clone, Debug)]
pub struct Root(PathBuf);

impl Root {
    pub fn host() -> Root {
        Root::at("/")
    }

    pub fn at(path: impl Into<PathBuf>) -> Root {
        Root(path.into())
    }

    pub fn is_host(&self) -> bool {
        self.0 == Path::new("/")
    }

    pub fn path(&self, path: impl AsRef<Path>) -> PathBuf {
        let path = path.as_ref();
        self.0.join(path.strip_prefix("/").unwrap_or(path))
    }

    pub fn bytes(&self, path: &str) -> Option<Vec<u8>> {
        // The kernel's files have no size to ask for, and `take` keeps the standard library from it.
        let mut bytes = Vec::with_capacity(1024);
        let mut file = fs::File::open(self.path(path)).ok()?.take(64 << 20);
        file.read_to_end(&mut bytes).ok().map(|_| bytes)
    }

    pub fn text(&self, path: &str) -> Option<String> {
        let bytes = self.bytes(path)?;
        Some(String::from_utf8_lossy(&bytes).trim().to_owned())
    }

    /// The file's first word.
    pub fn value<T: FromStr>(&self, path: &str) -> Option<T> {
        self.text(path)?.split_whitespace().next()?.parse().ok()
    }

    /// The names in a folder, in order.
    pub fn list(&self, path: &str) -> Vec<String> {
        let entries = fs::read_dir(self.path(path)).into_iter().flatten();
        let names = entries.filter_map(|entry| entry.ok()?.file_name().into_string().ok());
        let mut names: Vec<_> = names.collect();
        names.sort_unstable();
        names
    }

    /// The numbers of the entries that are `prefix` and a number, in order.
    pub fn numbered(&self, path: &str, prefix: &str) -> Vec<u32> {
        let number = |name: &String| name.strip_prefix(prefix)?.parse().ok();
        let mut numbers: Vec<_> = self.list(path).iter().filter_map(number).collect();
        numbers.sort_unstable();
        numbers
    }
}

/// What follows `key:` on the first line that has it.
pub(crate) fn field<'a>(text: &'a str, key: &str) -> Option<&'a str> {
    let after = |line: &'a str| line.strip_prefix(key)?.strip_prefix(':');
    text.lines().find_map(after).map(str::trim)
}

/// The bytes in a line such as `MemTotal: 2048 kB`.
pub(crate) fn kib_field(text: &str, key: &str) -> Option<u64> {
    let kib: u64 = field(text, key)?.strip_suffix(" kB")?.parse().ok()?;
    Some(kib.saturating_mul(1024))
}
