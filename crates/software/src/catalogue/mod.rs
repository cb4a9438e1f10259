//! Every module of some trees, kept in an index that is read without being taken apart.

mod advice;
mod index;
mod scan;
mod search;
mod stamps;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use site::{Seconds, Time};

use self::index::{Body, Head};
pub use self::scan::Image;
use crate::{Tree, fingerprint};

/// In a large tree only folders are watched, so a file that is edited in place is seen this late.
const TRUSTED_FOR: Seconds = Seconds::DAY;
/// A folder that has changed this lately could change again within one tick of its clock.
const SETTLED: Seconds = Seconds(2);

/// Which projects' own modules someone is shown.
pub type Whose<'a> = &'a dyn Fn(&str) -> bool;

/// Where modules are, and where an index of them may be kept.
#[derive(Clone, Debug, Default)]
pub struct Sources {
    pub tree: Option<Tree>,
    pub roots: Vec<PathBuf>,
    /// Each is read in turn, and the first that can be is written.
    pub indexes: Vec<PathBuf>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Broken {
    pub file: String,
    /// 0 if it cannot be read at all.
    pub line: usize,
    pub cause: String,
}

pub struct Catalogue {
    head: Head,
    /// The index, and where its body starts.
    bytes: Vec<u8>,
    start: usize,
    deprecations: BTreeMap<String, String>,
}

impl Sources {
    /// hpcsite's own tree, and the site file's others or else those of `modulepath`.
    pub fn new(tree: Option<Tree>, modulepath: &str) -> Sources {
        let is_set_up = |tree: &&Tree| tree.modules(None).is_dir();
        let own = tree
            .as_ref()
            .filter(is_set_up)
            .map(|tree| tree.modules(None));
        let others = tree.iter().flat_map(|tree| tree.others.clone());
        let sources = Sources {
            roots: own.into_iter().chain(others).collect(),
            indexes: tree.iter().filter(is_set_up).map(Tree::index).collect(),
            tree,
        };
        match sources.tree.as_ref().is_none_or(|t| t.others.is_empty()) {
            true => sources.and(modulepath),
            false => sources,
        }
    }

    /// With the trees of a user's own `MODULEPATH` too.
    pub fn and(mut self, modulepath: &str) -> Sources {
        let is_ours = |root: &Path| self.tree.iter().any(|tree| root.starts_with(&tree.root));
        for root in modulepath.split(':').filter(|root| !root.is_empty()) {
            let root = std::path::absolute(root).unwrap_or_default();
            if !is_ours(&root) && !self.roots.contains(&root) {
                self.roots.push(root);
            }
        }
        self
    }

    /// Also keeps an index in a user's own folder, where there are never more than sixteen.
    pub fn cached_in(mut self, folder: &Path) -> Sources {
        let slot = fingerprint(&format!("{:?}", self.roots));
        self.indexes.push(folder.join(format!("modules-{slot:.1}")));
        self
    }
}

impl Catalogue {
    /// From an index that is still true, or else from the trees.
    pub fn open(sources: &Sources) -> Catalogue {
        let kept = sources
            .indexes
            .iter()
            .filter_map(|path| std::fs::read(path).ok());
        let mut kept = kept.filter_map(|bytes| Catalogue::from_bytes(bytes, sources));
        kept.find(|kept| kept.is_fresh(sources))
            .unwrap_or_else(|| Catalogue::scan(sources).0)
    }

    /// Reads every file, and keeps the index. Also returns the images that modules run.
    pub fn scan(sources: &Sources) -> (Catalogue, Vec<Image>) {
        let mut found = scan::trees(sources);
        let images = std::mem::take(&mut found.images);
        let (head, bytes, start) = index::write(found, &sources.roots);
        // One user's own trees would spoil the index that all share.
        let is_shared = |path: &Path| sources.tree.as_ref().filter(|tree| tree.index() == path);
        let suits = |path: &&PathBuf| {
            is_shared(path).is_none_or(|t| Sources::new(Some(t.clone()), "").roots == sources.roots)
        };
        if head.is_settled && !sources.roots.is_empty() {
            let mut paths = sources.indexes.iter().filter(suits);
            paths.any(|path| site::replace_file(path, &bytes, 0o644).is_ok());
        }
        (Catalogue::new(head, bytes, start, sources), images)
    }

    fn new(head: Head, bytes: Vec<u8>, start: usize, sources: &Sources) -> Catalogue {
        let deprecations = sources.tree.iter().flat_map(Tree::deprecations).collect();
        Catalogue {
            head,
            bytes,
            start,
            deprecations,
        }
    }

    /// From an index, whether or not it is still true.
    pub fn from_bytes(bytes: Vec<u8>, sources: &Sources) -> Option<Catalogue> {
        let (head, start) = Head::read(&bytes)?;
        Some(Catalogue::new(head, bytes, start, sources))
    }

    /// Whether the trees are still as it has them.
    pub fn is_fresh(&self, sources: &Sources) -> bool {
        let head = &self.head;
        head.is_settled
            && head.roots == sources.roots
            && Time::now().since(head.made) < TRUSTED_FOR
            && stamps::hold(
                head.watched
                    .split('\0')
                    .zip(head.stamps.iter().copied())
                    .collect(),
            )
    }

    pub fn broken(&self) -> &[Broken] {
        &self.head.broken
    }

    /// Each of the site's modules that Lmod lists, and when its file was written.
    pub fn modules(&self, whose: Whose) -> Vec<(&str, Time)> {
        let body = self.body();
        let rows = body.packages(whose).flat_map(|(_, rows)| rows);
        let listed = rows.filter(|row| !row.is_hidden);
        listed.map(|row| (row.name, row.changed)).collect()
    }

    fn body(&self) -> Body<'_> {
        postcard::from_bytes(&self.bytes[self.start..]).unwrap_or_default()
    }
}
