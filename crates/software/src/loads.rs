//! The records that Lmod's hook leaves. Each is a file of one line, so a load waits for no centre,
//! and the file's owner says whose it is.
//!
//! The line is `JOB MODULES IMAGES`, with `-` for none. The lists are as in `LOADEDMODULES`, and an
//! image is `MODULE@sha256-DIGITS`.

use std::fs::{self, File};
use std::io::Read;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use nix::fcntl::OFlag;
use protocol::JobModule;
use sched::JobRef;
use site::{ImageDigest, Seconds, Time};

const LONGEST: u64 = 64 << 10;
const MOST_MODULES: usize = 500;
/// A record that still has no end after this long never will.
const PATIENCE: Seconds = Seconds::HOUR;

#[derive(Debug, PartialEq, Eq)]
pub struct Record {
    pub uid: u32,
    pub at: Time,
    pub job: Option<JobRef>,
    pub modules: Vec<JobModule>,
}

fn modules(loaded: &str, images: &str) -> Vec<JobModule> {
    let digest = |module: &str| {
        let mut digests = images
            .split(':')
            .filter_map(|one| one.strip_prefix(module)?.strip_prefix("@sha256-"));
        Some(digests.next()?.parse::<ImageDigest>().ok()?.to_string())
    };
    let is_name = |name: &&str| {
        name.len() <= 256
            && name.starts_with(char::is_alphanumeric)
            && site::text::printable(name) == *name
    };
    let names = loaded.split(':').filter(is_name).take(MOST_MODULES);
    Vec::from_iter(names.map(|name| JobModule {
        module: name.to_owned(),
        digest: digest(name),
    }))
}

/// What a job is submitted with, from its `NAME=value` entries.
pub fn inherited(environment: &[u8]) -> Vec<JobModule> {
    let value = |start: &str| {
        let mut entries = environment.split(|&byte| byte == 0);
        str::from_utf8(entries.find_map(|entry| entry.strip_prefix(start.as_bytes()))?).ok()
    };
    value("LOADEDMODULES=").map_or(Vec::new(), |loaded| {
        modules(loaded, value("HPCSITE_IMAGES=").unwrap_or(""))
    })
}

/// The error is whether it may yet be finished.
fn read(path: &Path, now: Time) -> Result<Record, bool> {
    let mut options = File::options();
    let options = options
        .read(true)
        .custom_flags((OFlag::O_NOFOLLOW | OFlag::O_NONBLOCK).bits());
    let file = options.open(path).map_err(|_| false)?;
    let facts = file
        .metadata()
        .ok()
        .filter(|f| f.is_file() && f.nlink() == 1)
        .ok_or(false)?;
    // Unlike the time of modification, this cannot be set.
    let (at, mut text) = (Time(facts.ctime()).min(now), String::new());
    file.take(LONGEST)
        .read_to_string(&mut text)
        .map_err(|_| false)?;
    let line = text
        .strip_suffix('\n')
        .ok_or(facts.len() < LONGEST && now.since(at) < PATIENCE)?;
    let [job, loaded, images] = Vec::from_iter(line.split(' '))[..] else {
        return Err(false);
    };
    Ok(Record {
        uid: facts.uid(),
        at,
        job: job.parse().ok(),
        modules: modules(loaded, images),
    })
}

/// At most `most` records, and the files to remove once those are stored.
pub fn waiting(folder: &Path, most: usize, now: Time) -> (Vec<Record>, Vec<PathBuf>) {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let files = entries.filter(|entry| entry.file_type().is_ok_and(|kind| !kind.is_dir()));
    // The site file may name a folder that has more in it than records.
    let files = files.filter(|entry| entry.file_name().as_encoded_bytes().starts_with(b"load-"));
    let read = files.map(|entry| (read(&entry.path(), now), entry.path()));
    let (mut records, mut done) = (Vec::new(), Vec::new());
    for (record, path) in read.filter(|(record, _)| *record != Err(true)).take(most) {
        records.extend(record);
        done.push(path);
    }
    (records, done)
}
