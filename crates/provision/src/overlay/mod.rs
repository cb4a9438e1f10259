//! Files that nodes get on top of their image. Nodes see only what has been published, so editing
//! the site file or a template changes nothing until its diff has been accepted.

pub mod accounts;
mod apply;
mod gather;
pub mod template;

use base64::Engine;
use base64::prelude::BASE64_STANDARD as BASE64;
use serde::{Deserialize, Serialize};
use site::{NodeId, Site};

pub use self::apply::Applied;
pub use self::gather::Extras;
use self::template::Values;
use crate::inventory::Machine;
use crate::{Depot, Digest, Result};

pub(crate) const FILE: &str = "overlays.json";

/// A file for a node. Agents outlive upgrades, so fields are only ever added.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct File {
    pub path: String,
    pub content: Content,
    pub mode: u32,
    pub owner: String,
    pub reload: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Content {
    Text(String),
    /// Its `{{names}}` are filled in before a node gets it.
    Template(String),
    /// In base 64.
    Bytes(String),
    Secret(String),
    /// Merged with the lines that the image has there.
    Lines(Vec<String>),
}

/// All that one node is to have.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Bundle {
    pub digest: Digest,
    pub files: Vec<File>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct Layer {
    /// Empty for all.
    types: Vec<String>,
    files: Vec<File>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Published {
    /// Counts publications. Each has nodes apply it all again, which mends what has drifted.
    generation: u64,
    layers: Vec<Layer>,
}

/// How one file would change, for these types of node.
#[derive(Debug, PartialEq, Eq, Serialize)]
pub struct Change {
    pub path: String,
    pub types: Vec<String>,
    pub diff: String,
    pub reload: Option<String>,
}

impl File {
    /// One of root's that anyone may read.
    pub fn plain(path: &str, content: Content) -> File {
        File {
            path: path.to_owned(),
            content,
            mode: 0o644,
            owner: "root".to_owned(),
            reload: None,
        }
    }

    pub fn secret(path: &str, bytes: &[u8]) -> File {
        File {
            mode: 0o400,
            ..File::plain(path, Content::Secret(BASE64.encode(bytes)))
        }
    }

    /// What a person may see of it.
    fn shown(&self) -> String {
        let body = match &self.content {
            Content::Text(text) | Content::Template(text) => text.clone(),
            Content::Lines(lines) => {
                String::from_iter(lines.iter().map(|line| format!("{line}\n")))
            }
            Content::Bytes(bytes) => {
                format!("(binary, {})\n", Digest::of(bytes.as_bytes()).short())
            }
            Content::Secret(_) => "(a secret)\n".to_owned(),
        };
        format!("(mode {:04o}, owner {})\n{body}", self.mode, self.owner)
    }
}

impl Published {
    pub fn load(depot: &Depot) -> Result<Published> {
        Ok(depot.read(FILE)?.unwrap_or_default())
    }

    pub fn publish(mut self, depot: &Depot) -> Result<()> {
        let _lock = depot.lock("overlays")?;
        self.generation = Published::load(depot)?.generation + 1;
        depot.write(FILE, &self)
    }

    /// A later file replaces an earlier one at its path, and lines add up.
    fn files_of(&self, kind: &str) -> Vec<File> {
        let layers = self
            .layers
            .iter()
            .filter(|layer| layer.types.is_empty() || layer.types.iter().any(|own| own == kind));
        merged(layers.flat_map(|layer| &layer.files).cloned())
    }

    /// It changes with all that [`Published::bundle_for`] reads, and is much quicker to work out.
    pub(crate) fn digest_for(&self, site: &Site, id: NodeId, machine: &Machine) -> Digest {
        let key_file = site
            .monitoring
            .as_ref()
            .map(|monitoring| &monitoring.key_file);
        Digest::of(
            format!(
                "{} {:?} {key_file:?}",
                self.generation,
                Values::of(site, id, machine)
            )
            .as_bytes(),
        )
    }

    /// With the node's own name, its way to the centre, and its `key` for monitoring.
    pub fn bundle_for(
        &self,
        site: &Site,
        id: NodeId,
        machine: &Machine,
        key: Option<String>,
    ) -> Bundle {
        let values = Values::of(site, id, machine);
        let mut own = values.identity();
        let key_file = site
            .monitoring
            .as_ref()
            .map(|monitoring| monitoring.key_file.display().to_string());
        own.extend(
            key_file
                .zip(key)
                .map(|(path, key)| File::secret(&path, key.as_bytes())),
        );
        let mut files = merged(own.into_iter().chain(self.files_of(&site.type_of(id).name)));
        for file in &mut files {
            if let Content::Template(text) = &file.content {
                file.content = Content::Text(values.fill(text));
            }
        }
        Bundle {
            digest: self.digest_for(site, id, machine),
            files,
        }
    }

    /// From this to `new`.
    pub fn changes(&self, new: &Published, site: &Site) -> Vec<Change> {
        let mut changes = Vec::<Change>::new();
        for kind in &site.node_types {
            let [from, to] = [self, new].map(|published| published.files_of(&kind.name));
            let paths = std::collections::BTreeSet::from_iter(
                from.iter().chain(&to).map(|file| &file.path),
            );
            for path in paths {
                let [from, to] =
                    [&from, &to].map(|files| files.iter().find(|file| file.path == *path));
                if from == to {
                    continue;
                }
                let [before, after] =
                    [from, to].map(|file| file.map(File::shown).unwrap_or_default());
                let diff = match before == after {
                    true => "its secret or its reload changes\n".to_owned(),
                    false => similar::TextDiff::from_lines(&before, &after)
                        .unified_diff()
                        .context_radius(1)
                        .to_string(),
                };
                match changes
                    .iter_mut()
                    .find(|known| (&known.path, &known.diff) == (path, &diff))
                {
                    Some(known) => known.types.push(kind.name.clone()),
                    None => changes.push(Change {
                        path: path.clone(),
                        types: vec![kind.name.clone()],
                        diff,
                        reload: to.or(from).and_then(|file| file.reload.clone()),
                    }),
                }
            }
        }
        changes
    }
}

fn merged(files: impl Iterator<Item = File>) -> Vec<File> {
    let mut merged = Vec::<File>::new();
    for file in files {
        let Some(earlier) = merged.iter_mut().find(|earlier| earlier.path == file.path) else {
            merged.push(file);
            continue;
        };
        match (&mut earlier.content, &file.content) {
            (Content::Lines(lines), Content::Lines(more)) => {
                let known = std::collections::HashSet::<String>::from_iter(lines.clone());
                lines.extend(more.iter().filter(|line| !known.contains(*line)).cloned());
            }
            _ => *earlier = file,
        }
    }
    merged
}
