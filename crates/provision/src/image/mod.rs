//! Images, and their revisions: numbered in order, never changed, and there whole or not at all.

mod blobs;
mod build;
mod capabilities;
mod check;
mod diff;
mod pack;
mod source;
mod tree;

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use site::{NodeName, Time};

use self::blobs::Packer;
pub use self::blobs::{Blob, Extent};
pub use self::build::build;
pub use self::capabilities::restore as restore_capabilities;
pub(crate) use self::check::loader;
pub use self::diff::{Diff, FileChange, PackageChange, diff};
pub(crate) use self::pack::Cpio;
use self::tree::{Kind, Tree};
use crate::intent::Intent;
use crate::{Depot, Fault, Result, cannot, status};

const FOLDER: &str = "images";

/// Written as `compute:3`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct RevisionId {
    pub image: String,
    pub number: u32,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Revision {
    pub id: RevisionId,
    pub made: Time,
    /// `build`, or what was imported.
    pub origin: String,
    /// The root file system. Its digest names the revision's content.
    pub root: Blob,
    pub files: usize,
    /// The memory that its files take on a node.
    pub unpacked: u64,
    pub kernel: Option<Kernel>,
    accounts: BTreeMap<String, u32>,
    #[serde(default)]
    enforces_selinux: bool,
    /// What is wrong with its files, whatever the site.
    pub faults: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Kernel {
    pub release: String,
    pub file: Blob,
    pub drivers: Blob,
}

/// What a build or an import came to.
#[derive(Debug)]
pub struct Outcome {
    pub revision: Revision,
    /// `None` if it is the same as the newest revision, so that none was made.
    pub added_bytes: Option<u64>,
    pub notes: Vec<String>,
}

impl RevisionId {
    fn file(&self) -> String {
        format!("{FOLDER}/{}/{}.json", self.image, self.number)
    }
}

impl fmt::Display for RevisionId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.image, self.number)
    }
}

impl From<RevisionId> for String {
    fn from(id: RevisionId) -> String {
        id.to_string()
    }
}

impl TryFrom<String> for RevisionId {
    type Error = Fault;

    fn try_from(text: String) -> Result<RevisionId> {
        let parts = text
            .split_once(':')
            .and_then(|(image, number)| Some((image, number.parse().ok()?)));
        let (image, number) = parts
            .ok_or_else(|| Fault::about(&text, "is not a revision", "write it like compute:3"))?;
        Ok(RevisionId {
            image: checked_name(image)?.to_owned(),
            number,
        })
    }
}

/// It goes into paths and a kernel's command line.
fn checked_name(name: &str) -> Result<&str> {
    let checked = name.parse::<NodeName>().map(|_| name);
    checked.map_err(|fault| Fault::about(name, "cannot name an image", fault.remedy))
}

/// For files that are gone when their process is.
fn scratch(depot: &Depot) -> Result<PathBuf> {
    depot.folder("scratch")
}

/// In order.
fn numbers(depot: &Depot, image: &str) -> Result<Vec<u32>> {
    let names = depot.list(&format!("{FOLDER}/{}", checked_name(image)?))?;
    let mut numbers = Vec::from_iter(
        names
            .iter()
            .filter_map(|name| name.strip_suffix(".json")?.parse().ok()),
    );
    numbers.sort_unstable();
    Ok(numbers)
}

impl Revision {
    pub fn load(depot: &Depot, id: &RevisionId) -> Result<Revision> {
        let missing = || {
            Fault::new(
                format!("there is no revision {id}"),
                "`hpcsite image list` shows those that there are",
            )
        };
        depot.read(&id.file())?.ok_or_else(missing)
    }

    /// `compute:3`, or `compute` for its newest.
    pub fn find(depot: &Depot, name: &str) -> Result<Revision> {
        let id = match name.contains(':') {
            true => name.to_owned().try_into()?,
            false => {
                let missing = || {
                    Fault::about(
                        name,
                        "is not an image that has a revision",
                        "build or import it; `hpcsite image list` shows the others",
                    )
                };
                RevisionId {
                    number: numbers(depot, name)?.pop().ok_or_else(missing)?,
                    image: name.to_owned(),
                }
            }
        };
        Revision::load(depot, &id)
    }

    /// By image, and then by number.
    pub fn all(depot: &Depot) -> Result<Vec<Revision>> {
        let mut all = Vec::new();
        for image in depot.list(FOLDER)? {
            for number in numbers(depot, &image)? {
                all.extend(
                    depot.read(
                        &RevisionId {
                            image: image.clone(),
                            number,
                        }
                        .file(),
                    )?,
                );
            }
        }
        Ok(all)
    }

    pub fn blobs(&self) -> impl Iterator<Item = &Blob> {
        let of_kernel = self
            .kernel
            .iter()
            .flat_map(|kernel| [&kernel.file, &kernel.drivers]);
        std::iter::once(&self.root).chain(of_kernel)
    }

    /// Writes its root file system as a tar.gz.
    pub fn export(&self, depot: &Depot, out: &mut dyn std::io::Write) -> std::io::Result<()> {
        std::io::copy(&mut self.root.reader(&self.root.open(depot)?), out).map(drop)
    }
}

/// Makes a revision of a folder or an archive, with `agent` in it if that is given.
pub fn import(depot: &Depot, image: &str, path: &Path, agent: Option<&Path>) -> Result<Outcome> {
    checked_name(image)?;
    let (mut tree, notes) = source::read(path, &scratch(depot)?).map_err(|error| {
        let cause = format!("cannot import {}: {}", path.display(), site::text::printable(&error.to_string()));
        Fault::new(cause, "give a folder, a tar archive or an OCI archive of a root file system; no revision was made")
    })?;
    if let Some(agent) = agent {
        build::add_agent(&mut tree, agent).map_err(cannot("add", agent))?;
    }
    store(
        depot,
        image,
        tree,
        path.file_name().unwrap_or_default().display().to_string(),
        notes,
    )
}

/// The revision's own file is written last, so it appears only once all that it names has.
fn store(
    depot: &Depot,
    image: &str,
    mut tree: Tree,
    origin: String,
    mut notes: Vec<String>,
) -> Result<Outcome> {
    let secrets = check::remove_secrets(&mut tree);
    notes.extend((!secrets.is_empty()).then(|| {
        format!(
            "secrets are left out, and belong in an overlay: {}",
            secrets.join(", ")
        )
    }));
    capabilities::list(&mut tree)
        .map_err(cannot("list the file capabilities of", Path::new(image)))?;
    let _lock = depot.lock(FOLDER)?;
    let mut packer = Packer::new(depot)?;
    let mut pack = || {
        let kernel =
            check::kernel(&tree).and_then(|(release, file)| Some((release, tree.file(&file)?)));
        let kernel = kernel.map(|(release, file)| {
            let (file, drivers) = (
                pack::kernel(&tree, file, &mut packer)?,
                pack::drivers(&tree, &release, &mut packer)?,
            );
            std::io::Result::Ok(Kernel {
                release,
                file,
                drivers,
            })
        });
        std::io::Result::Ok((kernel.transpose()?, pack::root(&tree, &mut packer)?))
    };
    let (kernel, root) = pack().map_err(cannot("write in", &depot.join("packs")))?;
    let number = numbers(depot, image)?.pop().unwrap_or(0);
    let newest: Option<Revision> = depot.read(
        &RevisionId {
            image: image.to_owned(),
            number,
        }
        .file(),
    )?;
    let drivers = |kernel: &Option<Kernel>| kernel.as_ref().map(|kernel| kernel.drivers.sha256);
    if let Some(revision) = newest.filter(|newest| {
        newest.root.sha256 == root.sha256
            && drivers(&newest.kernel) == drivers(&kernel)
            && newest.blobs().all(|blob| blob.is_intact(depot))
    }) {
        return Ok(Outcome {
            revision,
            added_bytes: None,
            notes,
        });
    }
    let pages = |entry: &tree::Entry| match entry.kind {
        Kind::File(content) => content.size.next_multiple_of(4096),
        _ => 0,
    };
    let revision = Revision {
        id: RevisionId {
            image: image.to_owned(),
            number: number + 1,
        },
        made: Time::now(),
        origin,
        root,
        files: tree.entries.len(),
        unpacked: tree.entries.values().map(pages).sum(),
        kernel,
        accounts: check::accounts(&tree),
        enforces_selinux: check::enforces_selinux(&tree),
        faults: check::faults(&tree),
    };
    let added = packer.commit()?;
    depot.write(&revision.id.file(), &revision)?;
    let own = depot
        .join(&revision.id.file())
        .metadata()
        .map_or(0, |file| file.len());
    Ok(Outcome {
        revision,
        added_bytes: Some(added + own),
        notes,
    })
}

/// The revisions that are not among the newest `keep` of their image, and that no node runs, is
/// meant to run, or would go back to.
pub fn unused(depot: &Depot, keep: usize) -> Result<Vec<RevisionId>> {
    let (intent, reports, all) = (
        Intent::load(depot)?,
        status::reports(depot)?,
        Revision::all(depot)?,
    );
    let running = reports
        .values()
        .filter_map(|heard| heard.report.image.as_ref());
    let used =
        std::collections::HashSet::<&RevisionId>::from_iter(intent.revisions().chain(running));
    // The newest always stays, so that no number is given twice.
    let older = all
        .chunk_by(|a, b| a.id.image == b.id.image)
        .flat_map(|own| &own[..own.len().saturating_sub(keep.max(1))]);
    Ok(older
        .map(|revision| revision.id.clone())
        .filter(|id| !used.contains(id))
        .collect())
}

/// Removes those of `doomed` that are still unused. Returns how many bytes that freed.
pub fn clean(depot: &Depot, keep: usize, doomed: &[RevisionId]) -> Result<u64> {
    let _locks = (depot.lock(FOLDER)?, Intent::lock(depot)?);
    let still = unused(depot, keep)?;
    still
        .iter()
        .filter(|id| doomed.contains(id))
        .try_for_each(|id| depot.remove(&id.file()))?;
    blobs::sweep(
        depot,
        Revision::all(depot)?.iter().flat_map(Revision::blobs),
    )
}
