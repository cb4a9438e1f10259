//! What it would take to make the live files say what the site file says.

use std::collections::HashSet;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::{fs, io};

use serde::Serialize;
use site::{Site, SlurmFile, SlurmVersion};

use super::difference::{Change, changes};
use super::document::{Document, Entry, Faults};
use super::installed::objection_to;
use super::meaning::Meaning;
use super::versions::{self, Concern};
use super::{Rendered, Target, files, render};

/// Holds no secret that it would show.
#[derive(Serialize)]
pub struct Plan {
    pub conf: PathBuf,
    /// Only those that would change.
    pub files: Vec<FilePlan>,
    pub restart: bool,
    /// An earlier apply wrote files and was stopped before Slurm had taken them.
    pub interrupted: bool,
    /// Files that this user may not read, and so cannot compare.
    pub unread: Vec<PathBuf>,
    pub concerns: Vec<Concern>,
    pub warnings: Vec<String>,
    /// The wanted slurm.conf, with its includes and without its passwords.
    #[serde(skip)]
    candidate: String,
}

#[derive(Serialize)]
pub struct FilePlan {
    #[serde(skip)]
    pub file: SlurmFile,
    pub path: PathBuf,
    pub is_new: bool,
    /// Empty if only its layout, its comments or its mode would change.
    pub changes: Vec<Change>,
    #[serde(skip)]
    pub(super) before: Option<Vec<u8>>,
    #[serde(skip)]
    pub(super) after: String,
}

/// Where a file lies, given where slurm.conf does.
pub(super) fn path_of(file: SlurmFile, conf: &Path) -> PathBuf {
    if file == SlurmFile::Slurm {
        conf.to_owned()
    } else {
        conf.with_file_name(file.name())
    }
}

impl Plan {
    /// Compares `site` with the files beside `conf`, which release `current` is reading.
    pub fn make(
        site: &Site,
        target: &Target,
        conf: &Path,
        current: SlurmVersion,
    ) -> Result<Self, Faults> {
        let Rendered { files, warnings } = render(site, target)?;
        let mut plan = Self {
            conf: conf.to_owned(),
            files: Vec::new(),
            restart: false,
            interrupted: super::apply::unfinished(conf).exists(),
            unread: Vec::new(),
            concerns: Vec::new(),
            warnings,
            candidate: String::new(),
        };
        let mut faults = Faults::default();
        let (mut wanted, mut live) = (Vec::new(), Vec::new());
        for (file, mut document) in files {
            let path = path_of(file, conf);
            let before = fs::read(&path);
            if before
                .as_ref()
                .is_err_and(|error| error.kind() == io::ErrorKind::PermissionDenied)
            {
                plan.unread.push(path);
                continue;
            }
            let found = Document::read(&path)
                .map_err(|more| faults.0.extend(more.0))
                .ok()
                .flatten();
            let mut whole = document
                .clone()
                .with_includes(conf.parent().unwrap_or(conf), &mut faults);
            // A password stays in the live file unless the site file says where another is.
            for (place, pair) in found.iter().flat_map(Document::settings) {
                if pair.is_secret() && whole.get(&pair.key).is_none() {
                    for document in [&mut document, &mut whole] {
                        document
                            .entries
                            .push((place.clone(), Entry::Setting(pair.clone())));
                    }
                }
            }
            let mut meaning = |document| Meaning::of(document, file, &mut faults);
            let changes = changes(
                file,
                &found.as_ref().map(&mut meaning).unwrap_or_default(),
                &meaning(&whole),
                current,
            );
            let (before, after) = (before.ok(), document.to_string());
            let is_exposed = fs::metadata(&path)
                .is_ok_and(|found| found.permissions().mode() & 0o777 != files::mode_of(file));
            let differs = match &before {
                Some(before) => {
                    before != after.as_bytes() || (file == SlurmFile::Slurmdbd && is_exposed)
                }
                // slurmdbd may live on another host, and then its file does too.
                None if file == SlurmFile::Slurmdbd => {
                    !conf.exists() || site.slurm.database.password_file.is_some()
                }
                None => !changes.is_empty(),
            };
            if differs {
                plan.restart |= changes.iter().any(|change| change.restart);
                plan.files.push(FilePlan {
                    file,
                    path,
                    is_new: before.is_none(),
                    changes,
                    before,
                    after,
                });
            }
            if file == SlurmFile::Slurm {
                let mut candidate = whole.clone();
                candidate.entries.retain(
                    |(_, entry)| !matches!(entry, Entry::Setting(pair) if pair.is_secret()),
                );
                plan.candidate = candidate.to_string();
            }
            wanted.push((file, whole));
            live.extend(found.map(|found| (file, found)));
        }

        plan.concerns = versions::concerns(&wanted, current, target.version);
        if target.version > current {
            // Until a plan is applied, it is the live files that the new release will find.
            let known: HashSet<_> = plan
                .concerns
                .iter()
                .map(|concern| concern.message.clone())
                .collect();
            plan.concerns.extend(
                versions::concerns(&live, current, target.version)
                    .into_iter()
                    .filter(|concern| !known.contains(&concern.message)),
            );
        }
        let stops: Vec<_> = versions::stops(current, target.version)
            .iter()
            .map(SlurmVersion::to_string)
            .collect();
        if !stops.is_empty() {
            let message = format!(
                "{} cannot read the jobs or the database of {current}; go by way of {}, slurmdbd first each time",
                target.version,
                stops.join(" and then ")
            );
            plan.concerns.insert(
                0,
                Concern {
                    breaks: true,
                    place: "the upgrade".into(),
                    message,
                },
            );
        }
        faults.or(plan)
    }

    /// Has the installed Slurm read the wanted slurm.conf. Only it knows all its keys, and while
    /// the live file has one that it does not, every command on the cluster fails.
    pub fn consult_installed_slurm(&mut self) {
        self.concerns
            .extend(objection_to(&self.candidate).map(|said| Concern {
                breaks: true,
                place: SlurmFile::Slurm.to_string(),
                message: format!("the installed Slurm refuses it: {said}"),
            }));
    }

    pub fn is_empty(&self) -> bool {
        self.files.is_empty() && !self.interrupted
    }
}
