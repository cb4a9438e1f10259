//! Finding a job's log, and reading it as text or through `darshan-parser`.

use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use site::{Seconds, Site, Time};

use super::{Profile, parse};
use crate::{Doing, Error, Result};

/// The largest log of a job, in the site's folder or in Darshan's `YEAR/MONTH/DAY` below it.
pub fn find(site: &Site, job: u64, (started, ended): (Time, Time)) -> Option<PathBuf> {
    let root = site.storage.darshan.as_ref()?;
    // Darshan goes by the node's own zone, which need not be the site's.
    let days = (started - Seconds::DAY).0..=(ended + Seconds::DAY).0;
    let days = days
        .step_by(Seconds::DAY.0 as usize)
        .filter_map(|at| Time(at).civil(&site.timezone));
    let folders =
        days.map(|day| root.join(format!("{}/{}/{}", day.year(), day.month(), day.day())));
    let entries = folders
        .chain([root.clone()])
        .flat_map(fs::read_dir)
        .flatten()
        .flatten();
    let marks = [format!("_id{job}_"), format!("_id{job}-")];
    let logs = entries.filter(|entry| {
        let name = entry.file_name().to_string_lossy().into_owned();
        marks.iter().any(|mark| name.contains(mark)) && !name.ends_with("_partial")
    });
    logs.max_by_key(|entry| entry.metadata().map_or(0, |it| it.len()))
        .map(|entry| entry.path())
}

/// `-` is standard input.
pub fn read(path: &Path) -> Result<Profile> {
    let in_file =
        |fault: Error| Error::new(format!("{}: {}", path.display(), fault.cause), fault.remedy);
    if path == Path::new("-") {
        return parse(std::io::stdin().lock());
    }
    let reading = || format!("read {}", path.display());
    let mut text = BufReader::new(File::open(path).doing(reading)?);
    // A binary log begins with its version, such as 3.41, and then NULs.
    if !matches!(
        text.fill_buf().doing(reading)?,
        [b'0'..=b'9', b'.', _, _, 0, ..]
    ) {
        return parse(text).map_err(in_file);
    }
    let mut parser = Command::new("darshan-parser");
    parser
        .arg("--show-incomplete")
        .arg(Path::new(".").join(path));
    let mut parser = parser
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .spawn()
        .map_err(|cause| {
            let cause = format!("it is a binary log, and darshan-parser cannot be run: {cause}");
            in_file(Error::new(
                cause,
                "load Darshan's module, or give that program's output",
            ))
        })?;
    let profile = parser.stdout.take().map(|text| parse(BufReader::new(text)));
    match (parser.wait().doing(reading)?.success(), profile) {
        (true, Some(profile)) => profile.map_err(in_file),
        _ => Err(in_file(Error::new(
            "darshan-parser cannot read it",
            "it may be cut short, or of a newer Darshan",
        ))),
    }
}
