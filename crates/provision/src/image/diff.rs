//! What differs between two revisions.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::process::Command;

use serde::Serialize;

use super::tree::{Entry, Kind, Tree, show};
use super::{Revision, scratch, source};
use crate::{Depot, Result, cannot};

#[derive(Debug, Default, Serialize)]
pub struct Diff {
    pub packages: Vec<PackageChange>,
    pub files: Vec<FileChange>,
    /// Why packages could not be compared, if they could not.
    pub notes: Vec<String>,
}

/// A version is null where the package is not installed.
#[derive(Debug, PartialEq, Eq, Serialize)]
pub struct PackageChange {
    pub name: String,
    pub from: Option<String>,
    pub to: Option<String>,
}

#[derive(Debug, PartialEq, Eq, Serialize)]
pub struct FileChange {
    pub path: String,
    /// `added`, `removed`, `changed`, or `permissions` if only its mode, owner or capabilities have.
    pub change: &'static str,
}

pub fn diff(depot: &Depot, revisions: [&Revision; 2]) -> Result<Diff> {
    let (scratch, mut diff) = (scratch(depot)?, Diff::default());
    let [from, to] = revisions.map(|revision| {
        let tree = revision
            .root
            .open(depot)
            .and_then(|packs| source::unpack(revision.root.reader(&packs), &scratch));
        tree.map_err(cannot(
            &format!("read {} from", revision.id),
            &depot.join("packs"),
        ))
    });
    let (from, to) = (from?, to?);
    match [&from, &to].map(|tree| packages(tree, &scratch)) {
        [Some(from), Some(to)] => {
            for name in BTreeSet::from_iter(from.keys().chain(to.keys())) {
                let (from, to) = (from.get(name).cloned(), to.get(name).cloned());
                diff.packages.extend((from != to).then(|| PackageChange {
                    name: name.clone(),
                    from,
                    to,
                }));
            }
        }
        _ => diff.notes.push(
            "the packages of an RPM system are compared only where rpm is installed".to_owned(),
        ),
    }
    for name in BTreeSet::from_iter(from.entries.keys().chain(to.entries.keys())) {
        let change = change(from.entries.get(name), to.entries.get(name));
        diff.files.extend(change.map(|change| FileChange {
            path: show(name),
            change,
        }));
    }
    Ok(diff)
}

/// A file's time alone is no change.
fn change(from: Option<&Entry>, to: Option<&Entry>) -> Option<&'static str> {
    let (Some(from), Some(to)) = (from, to) else {
        return Some(if from.is_none() { "added" } else { "removed" });
    };
    let is_same = match (&from.kind, &to.kind) {
        (Kind::File(from), Kind::File(to)) => from.digest == to.digest,
        (from, to) => from == to,
    };
    match is_same {
        false => Some("changed"),
        true => {
            let [from, to] = [from, to].map(|it| (it.mode, it.uid, it.gid, &it.capabilities));
            (from != to).then_some("permissions")
        }
    }
}

/// The version of each. Several kernels have one name, so their versions are listed together.
fn packages(tree: &Tree, scratch: &Path) -> Option<BTreeMap<String, String>> {
    let mut packages = BTreeMap::<String, String>::new();
    for paragraph in tree
        .text("var/lib/dpkg/status")
        .unwrap_or_default()
        .split("\n\n")
    {
        let field = |name| {
            paragraph
                .lines()
                .find_map(|line| line.strip_prefix(name))
                .map(str::to_owned)
        };
        let is_installed = field("Status: ").is_none_or(|status| status.ends_with(" installed"));
        packages.extend(
            field("Package: ")
                .zip(field("Version: "))
                .filter(|_| is_installed),
        );
    }
    let folders = ["var/lib/rpm", "usr/lib/sysimage/rpm"].into_iter();
    let mut databases =
        folders.flat_map(|folder| ["rpmdb.sqlite", "Packages"].map(|file| (folder, file)));
    if let Some((bytes, file)) =
        databases.find_map(|(folder, file)| Some((tree.bytes(&format!("{folder}/{file}"))?, file)))
    {
        let copy = tempfile::tempdir_in(scratch).ok()?;
        std::fs::write(copy.path().join(file), bytes).ok()?;
        let listed = Command::new("rpm")
            .arg("--dbpath")
            .arg(copy.path())
            .args(["-qa", "--qf", "%{NAME} %{EVR}\n"])
            .output();
        let listed =
            String::from_utf8(listed.ok().filter(|ran| ran.status.success())?.stdout).ok()?;
        for (name, version) in
            BTreeSet::from_iter(listed.lines().filter_map(|line| line.split_once(' ')))
        {
            let versions = packages.entry(name.to_owned()).or_default();
            *versions = format!("{versions} {version}").trim().to_owned();
        }
    }
    Some(packages)
}
