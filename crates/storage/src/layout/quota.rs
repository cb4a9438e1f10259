//! Each file system's own commands for quotas.

use std::fmt;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::process::{Command, Stdio};

use serde::Serialize;
use site::{AreaKind, FileSystem};

use super::{Access, Holder, Limit, Share};
use crate::area::Opened;
use crate::{Error, Result};

/// Where these tools are when cron's `PATH` lacks them.
const USUAL_FOLDERS: &str = "/usr/sbin:/sbin:/usr/bin:/usr/lpp/mmfs/bin";

#[derive(Clone, Debug, Default, Serialize)]
pub struct Call {
    pub words: Vec<String>,
    /// It is left out if this succeeds.
    pub unless: Vec<String>,
    #[serde(skip)]
    pub(super) makes_folder: bool,
}

fn call(words: &[&str]) -> Call {
    Call {
        words: words.iter().map(|&word| word.to_owned()).collect(),
        ..Call::default()
    }
}

fn line(words: &[String]) -> String {
    let words = words.iter().map(|word| site::text::as_typed(word));
    words.collect::<Vec<_>>().join(" ")
}

impl fmt::Display for Call {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.unless.is_empty() {
            true => f.write_str(&line(&self.words)),
            false => write!(f, "{} || {}", line(&self.unless), line(&self.words)),
        }
    }
}

fn search_path() -> String {
    std::env::var("PATH").map_or(USUAL_FOLDERS.into(), |own| format!("{own}:{USUAL_FOLDERS}"))
}

fn is_installed(program: &str) -> bool {
    std::env::split_paths(&search_path()).any(|folder| folder.join(program).is_file())
}

/// For the default storage pool. From BeeGFS 8 on, `beegfs` replaces `beegfs-ctl`.
fn beegfs(has_new_tool: bool, [kind, id]: [&str; 2], limit: Limit, mount: &str) -> Call {
    let (start, [bytes, files], end): (&[&str], _, &[&str]) = match has_new_tool {
        true => (
            &["beegfs", "quota", "set-limits"],
            ["space", "inode"],
            &["1"],
        ),
        false => (
            &["beegfs-ctl", "--setquota"],
            ["sizelimit", "inodelimit"],
            &[],
        ),
    };
    let [bytes, files] = [(bytes, limit.bytes), (files, limit.files)].map(|(name, most)| {
        format!(
            "--{name}={}",
            most.map_or("unlimited".to_owned(), |most| most.to_string())
        )
    });
    call(
        &[
            start,
            &[kind, id, &bytes, &files, &format!("--mount={mount}")],
            end,
        ]
        .concat(),
    )
}

fn execute(words: &[String]) -> Result {
    let Some((program, args)) = words.split_first() else {
        return Err(Error::new("there is no command", ""));
    };
    let mut command = Command::new(program);
    let output = command
        .args(args)
        .env("PATH", search_path())
        .stdin(Stdio::null())
        .output();
    let output = output.map_err(|cause| {
        let remedy = "run this where the file system's tools are, or leave out file_system";
        Error::new(format!("cannot run {program}: {cause}"), remedy)
    })?;
    // xfs_quota complains, and exits with 0.
    if output.status.success() && (program != "xfs_quota" || output.stderr.is_empty()) {
        return Ok(());
    }
    let said = if output.stderr.is_empty() {
        output.stdout
    } else {
        output.stderr
    };
    Err(Error::new(
        format!(
            "`{}` failed: {}",
            line(words),
            String::from_utf8_lossy(&said).trim()
        ),
        "see that quotas are turned on for that file system",
    ))
}

impl Call {
    pub(super) fn run(&self) -> Result {
        execute(&self.unless).or_else(|_| execute(&self.words))
    }
}

fn mount_of(path: &Path) -> &Path {
    let device = |path: &Path| path.metadata().ok().map(|it| it.dev());
    let on_it = path
        .ancestors()
        .take_while(|above| device(above) == device(path));
    on_it.last().unwrap_or(path)
}

pub struct Quota<'a> {
    pub area: &'a Opened<'a>,
    pub share: &'a Share<'a>,
    pub access: &'a Access,
    pub id: u32,
    pub is_made: bool,
    /// What was last set.
    pub set: Option<Limit>,
}

impl Quota<'_> {
    /// Or why this file system cannot hold the folder to its quota.
    pub fn calls(&self, again: bool) -> Result<Vec<Call>, &'static str> {
        let (area, limit) = (self.area.area, self.share.limit);
        let set = self.set.unwrap_or_default();
        if limit == set && !(again && limit != Limit::default()) {
            return Ok(Vec::new());
        }
        let is_first = set == Limit::default();
        let path = self.area.path.join(&self.share.name);
        let (path, mount) = (
            path.to_string_lossy(),
            mount_of(&self.area.path).to_string_lossy(),
        );
        let (path, mount, id) = (path.trim_end_matches('/'), &*mount, &*self.id.to_string());
        // To each of them, 0 is no limit.
        let kib = limit.bytes.map_or(0, |bytes| bytes.div_ceil(1024).max(1));
        let files = limit.files.unwrap_or(0);
        let (mut calls, last) = match area.file_system {
            FileSystem::Posix => return Ok(Vec::new()),
            FileSystem::Lustre => {
                let (kib, files) = (&*format!("{kib}k"), &*files.to_string());
                (
                    vec![call(&["lfs", "project", "-p", id, "-s", "-r", path])],
                    call(&[
                        "lfs", "setquota", "-p", id, "-b", "0", "-B", kib, "-i", "0", "-I", files,
                        mount,
                    ]),
                )
            }
            FileSystem::Xfs if path.contains([' ', '\t', '"', '\'']) => {
                return Err("xfs_quota takes no path with spaces or quotes");
            }
            FileSystem::Xfs => {
                let xfs = |command: String| call(&["xfs_quota", "-x", "-c", &command, mount]);
                (
                    vec![xfs(format!("project -s -p {path} {id}"))],
                    xfs(format!("limit -p bhard={kib}k ihard={files} {id}")),
                )
            }
            FileSystem::Gpfs => {
                self.gpfs(path, &format!("{kib}K:{kib}K"), &format!("{files}:{files}"))?
            }
            FileSystem::Beegfs => {
                let (kind, id) = self.by_account(["--uid", "--gid"])?;
                (
                    Vec::new(),
                    beegfs(is_installed("beegfs"), [kind, &id], limit, mount),
                )
            }
        };
        calls.retain(|_| is_first);
        calls.push(last);
        Ok(calls)
    }

    /// One of `flags`, for a user or for a group, and their number.
    fn by_account(&self, flags: [&'static str; 2]) -> Result<(&'static str, String), &'static str> {
        match self.share.holder {
            Holder::User(_) => Ok((flags[0], self.access.uid.to_string())),
            _ if self.access.has_group => Ok((flags[1], self.access.gid.to_string())),
            _ => Err("it goes by group here, and there is none; see groups in [storage]"),
        }
    }

    /// A project's folder is a fileset, but not in scratch: no rename leads out of a fileset, and
    /// so none into the holding area.
    fn gpfs(
        &self,
        path: &str,
        blocks: &str,
        files: &str,
    ) -> Result<(Vec<Call>, Call), &'static str> {
        let area = self.area.area;
        let scope = area.device.as_deref().unwrap_or_default();
        let set = |target: &[&str]| {
            call(
                &[
                    &["mmsetquota"],
                    target,
                    &["--block", blocks, "--files", files],
                ]
                .concat(),
            )
        };
        if !matches!(area.kind, AreaKind::Project | AreaKind::Group) {
            let (kind, id) = self.by_account(["--user", "--group"])?;
            return Ok((Vec::new(), set(&[scope, kind, &id])));
        }
        let device = scope.split(':').next().unwrap_or_default();
        let fileset = &*format!("{}-{}", area.name, self.share.name);
        let mut making = vec![
            Call {
                unless: call(&["mmlsfileset", device, fileset]).words,
                ..call(&["mmcrfileset", device, fileset])
            },
            Call {
                makes_folder: true,
                ..call(&["mmlinkfileset", device, fileset, "-J", path])
            },
        ];
        making.retain(|_| !self.is_made);
        Ok((making, set(&[&format!("{device}:{fileset}")])))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn beegfs_8_has_a_tool_of_its_own() {
        let limit = Limit {
            bytes: Some(4096),
            files: None,
        };
        assert_eq!(
            beegfs(true, ["--gid", "2000"], limit, "/mnt").to_string(),
            "beegfs quota set-limits --gid 2000 --space=4096 --inode=unlimited --mount=/mnt 1"
        );
    }
}
