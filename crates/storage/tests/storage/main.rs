//! Real files in temporary folders. No ctime can be set back, so these tests set the clock forward.

mod archive;
mod darshan;
mod layout;
mod purge;
mod scan;
mod stage;

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs::{self, File, FileTimes};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use rustix::fs::{Mode, OFlags, mkdirat, openat};
use site::Site;

const DAY: u64 = 86_400;

fn site(storage: &str) -> Site {
    let machine = "site.name = 't'\nnodes.n = { names = 'n', memory = '1 GiB', cpu = { sockets = 1, cores = 1 } }\npartitions.p = { nodes = 'n', rate = '1 SU/core-min', max_time = '1h' }";
    Site::parse(&format!("{machine}\n{storage}")).unwrap()
}

fn write(path: impl AsRef<Path>, text: impl AsRef<[u8]>) {
    fs::create_dir_all(path.as_ref().parent().unwrap()).unwrap();
    fs::write(path, text).unwrap();
}

fn in_days(days: u64) -> SystemTime {
    SystemTime::now() + Duration::from_secs(days * DAY)
}

fn set_times(path: impl AsRef<Path>, times: FileTimes) {
    File::open(path).unwrap().set_times(times).unwrap();
}

fn odd_name() -> &'static Path {
    Path::new(OsStr::from_bytes(b"new\nline \xff\\ -rf"))
}

/// Every file's size, and what every link says, with no file read and our own folder left out.
fn listing(root: &Path) -> BTreeMap<PathBuf, String> {
    let (mut found, mut folders) = (BTreeMap::new(), vec![root.to_owned()]);
    while let Some(folder) = folders.pop() {
        for entry in fs::read_dir(folder).unwrap().map(Result::unwrap) {
            let (path, facts) = (entry.path(), entry.metadata().unwrap());
            let what = match fs::read_link(&path) {
                Ok(target) => target.display().to_string(),
                Err(_) if facts.is_dir() => {
                    folders.extend((path != root.join(".hpcsite")).then_some(path));
                    continue;
                }
                Err(_) => facts.len().to_string(),
            };
            found.insert(path.strip_prefix(root).unwrap().to_owned(), what);
        }
    }
    found
}

/// Opens a file at the end of a path of 6,000 bytes, and makes that path if need be.
fn deep_file(root: &Path, flags: OFlags) -> Option<File> {
    let (mut folder, name) = (File::open(root).unwrap(), "d".repeat(199));
    for _ in 0..30 {
        let _ = mkdirat(&folder, &name, Mode::RWXU);
        folder = openat(&folder, &name, OFlags::DIRECTORY, Mode::empty())
            .unwrap()
            .into();
    }
    openat(&folder, "deep", flags, Mode::RWXU)
        .ok()
        .map(File::from)
}
