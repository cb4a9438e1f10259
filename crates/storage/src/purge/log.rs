//! A line of JSON for every action. A file's line is written before it is touched.

use std::fs::File;
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;

use rustix::fs::OFlags;
use serde_json::{Value, json};
use site::{PurgeRule, Time};

use super::{Owner, Report};
use crate::area::Opened;
use crate::dir::{Dir, Facts};
use crate::{Doing, Error, Result, path};

pub struct Log {
    file: File,
    root: PathBuf,
}

impl Log {
    pub fn open(area: &Opened, own: &Dir) -> Result<Log> {
        let flags = OFlags::WRONLY | OFlags::APPEND | OFlags::CREATE;
        let file = match area.area.purge.as_ref().and_then(|rule| rule.log.as_ref()) {
            Some(path) => (File::options()
                .append(true)
                .create(true)
                .mode(0o600)
                .open(path))
            .doing(|| format!("open the purge's log, {}", path.display()))?,
            None => (own.file(b"purge.log", flags, 0o600)).doing(|| "open the purge's log")?,
        };
        Ok(Log {
            file,
            root: area.path.clone(),
        })
    }

    fn put(&mut self, action: &str, facts: Value) -> Result {
        let (at, facts) = (Time::now().0, facts.to_string());
        let line = format!("{{\"at\":{at},\"action\":\"{action}\",{}\n", &facts[1..]);
        self.file.write_all(line.as_bytes()).map_err(|cause| {
            Error::new(
                format!("cannot write the purge's log: {cause}"),
                "nothing is done unlogged; purge.log in the site file can put it on another disk",
            )
        })
    }

    pub fn begin(&mut self, rule: &PurgeRule, allowed: u64) -> Result {
        let (by, area) = (
            crate::user_name(crate::own_uid()),
            path::show(&self.root, b""),
        );
        let facts = json!({"area": area, "by": by, "after_s": rule.after, "allowed": allowed});
        self.put("begin", facts)
    }

    pub fn file(&mut self, action: &str, path: &[u8], facts: &Facts) -> Result {
        let facts = json!({
            "path": path::show(&self.root, path),
            "uid": facts.uid,
            "bytes": facts.size,
            "links": facts.links,
            "last_used": facts.last_used(),
        });
        self.put(action, facts)
    }

    /// Takes back the line before.
    pub fn left(&mut self, path: &[u8], why: &str) -> Result {
        self.put(
            "left",
            json!({"path": path::show(&self.root, path), "why": why}),
        )
    }

    pub fn warned(&mut self, owner: &Owner) -> Result {
        self.put(
            "warn",
            json!({"uid": owner.uid, "coming": owner.coming, "from": owner.from}),
        )
    }

    pub fn stopped(&mut self, why: &str) -> Result {
        self.put("stop", json!({ "why": why }))?;
        self.sync()
    }

    pub fn end(&mut self, report: &Report) -> Result {
        if let Some(why) = &report.brake {
            return self.stopped(why);
        }
        self.put(
            "end",
            json!({"moved": report.moved, "deleted": report.deleted}),
        )?;
        self.sync()
    }

    pub fn sync(&mut self) -> Result {
        self.file.sync_data().doing(|| "write the purge's log")
    }
}
