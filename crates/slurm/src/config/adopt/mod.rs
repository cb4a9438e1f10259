//! From Slurm's configuration to a site file that means the same.
//!
//! What the site file can model goes into a draft. The draft is rendered, and wherever that
//! differs from the original, the original's words are kept under `[slurm.verbatim]`.

mod draft;
mod running;
mod toml;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use site::{ParseError, Site, SlurmFile, SlurmVersion};

use self::draft::Draft;
pub use self::running::{as_document, parents_in};
use self::toml::Toml;
use super::difference::changes;
use super::document::{Document, Entry, Faults, Pair, Place};
use super::machine::in_order;
use super::meaning::{Meaning, Node, Settings};
use super::plan::path_of;
use super::versions::ACCOUNTS_NEST;
use super::{Target, conf_path, installed_version, render};
use crate::live::{Access, Slurm};

pub struct Adopted {
    /// A site file.
    pub text: String,
    /// What a person should check.
    pub notes: Vec<String>,
}

/// What is known of the Slurm being adopted.
pub struct Source {
    conf: Option<PathBuf>,
    files: BTreeMap<SlurmFile, Document>,
    version: SlurmVersion,
    /// Each account's parent, if accounting could be asked.
    parents: Option<BTreeMap<String, String>>,
    notes: Vec<String>,
}

impl Source {
    /// Reads slurm.conf, or a folder's, and the files beside it.
    pub fn from_files(path: &Path, version: SlurmVersion) -> Result<Self, Faults> {
        let conf = conf_path(Some(&if path.is_dir() {
            path.join(SlurmFile::Slurm.name())
        } else {
            path.to_owned()
        }));
        let mut source = Self {
            conf: Some(conf.clone()),
            files: BTreeMap::new(),
            version,
            parents: None,
            notes: Vec::new(),
        };
        let mut faults = Faults::default();
        for file in SlurmFile::ALL {
            let path = path_of(file, &conf);
            if file == SlurmFile::Slurmdbd && std::fs::File::open(&path).is_err() {
                source.notes.push(format!(
                    "{} could not be read here, so [slurm] has the default database",
                    path.display()
                ));
                continue;
            }
            match Document::read(&path) {
                Ok(None) if file == SlurmFile::Slurm => {
                    let error =
                        ParseError::new("there is no such file", "name slurm.conf, or its folder");
                    return Err(Place::whole(path.display()).fault(error).into());
                }
                Ok(document) => drop(source.files.insert(file, document.unwrap_or_default())),
                Err(more) => faults.0.extend(more.0),
            }
        }
        faults.or(source)
    }

    /// Finds the Slurm that this host's commands reach. It only asks, and changes nothing.
    pub fn find(named: Option<&Path>) -> Result<Self, Faults> {
        let version = installed_version().unwrap_or(SlurmVersion::OLDEST);
        if let Some(path) = named {
            return Self::from_files(path, version);
        }
        let conf = conf_path(None);
        let has_files =
            conf.exists() || std::env::var_os("SLURM_CONF").is_some_and(|named| !named.is_empty());
        // Pointed at no file, Slurm's commands fetch the configuration from the controller.
        let slurm = Slurm::new(has_files.then_some(&*conf), Access::ReadOnly);
        let mut source = if has_files {
            Self::from_files(&conf, version)?
        } else {
            let note = "slurm.conf is not on this host, so only what the site file models was taken; adopt its files before you let hpcsite manage them";
            let files = BTreeMap::from([(SlurmFile::Slurm, running::describe(&slurm, &conf)?)]);
            Self {
                conf: None,
                files,
                version,
                parents: None,
                notes: vec![note.to_owned()],
            }
        };
        let records = source.files[&SlurmFile::Slurm].records();
        let restricts = records
            .flat_map(|(_, pairs)| pairs)
            .any(|pair| pair.is("AllowAccounts"));
        if version >= ACCOUNTS_NEST && restricts {
            source.parents = running::parents(&slurm);
        }
        Ok(source)
    }

    /// For a Slurm that cannot be asked: each account's parent.
    pub fn with_parents(self, parents: BTreeMap<String, String>) -> Self {
        Self {
            parents: Some(parents),
            ..self
        }
    }
}

pub fn adopt(source: Source) -> Result<Adopted, Faults> {
    let mut faults = Faults::default();
    let theirs = meanings(&source.files, &mut faults);
    faults.or(())?;
    let Draft {
        mut toml,
        types,
        mut notes,
    } = Draft::of(&source, &theirs)?;

    let whole = Place::whole(
        source
            .conf
            .as_deref()
            .unwrap_or(Path::new("Slurm"))
            .display(),
    );
    let parse = |toml: &Toml| {
        let fault = |found: &site::Diagnostic| {
            let line = toml.text().lines().nth(found.line - 1).unwrap_or_default();
            whole.fault(ParseError::new(
                format!("a site file cannot say `{line}`: {}", found.message),
                &found.remedy,
            ))
        };
        Site::parse(toml.text()).map_err(|found| {
            Faults(
                found
                    .iter()
                    .filter(|found| found.severity == site::Severity::Error)
                    .map(fault)
                    .collect(),
            )
        })
    };
    let site = parse(&toml)?;
    let target = Target {
        version: source.version,
        pmix: site.slurm.pmix == Some(true),
        password: None,
        gres: Default::default(),
    };
    let meanings_of = |site: &Site| {
        let mut faults = Faults::default();
        let meanings = meanings(
            &render(site, &target)?.files.into_iter().collect(),
            &mut faults,
        );
        faults.or(meanings)
    };
    let ours = meanings_of(&site)?;

    toml.remark(
        "Slurm's own words, for what the tables above do not model. `Key=` leaves a setting out.",
    );
    toml.table("slurm.verbatim");
    for (&file, their) in &theirs {
        let lines = file_lines(file, &source.files[&file], their, &ours[&file], &mut notes);
        if !lines.is_empty() || their.records.keys().ne(ours[&file].records.keys()) {
            toml.list(file.key(), &lines);
        }
    }
    let (their, our) = (&theirs[&SlurmFile::Slurm], &ours[&SlurmFile::Slurm]);
    toml.table("slurm.verbatim.nodes");
    for (name, nodes) in &types {
        let rendered = our.nodes.iter().find(|node| node.name == nodes[0].name);
        let mut lines = rendered
            .map(|rendered| overrides(&rendered.shared, &nodes[0].shared))
            .unwrap_or_default();
        lines.extend(lists_for_each(nodes));
        toml.list_if_any(name, &lines);
    }
    toml.table("slurm.verbatim.partitions");
    for rendered in &our.partitions {
        let original = their
            .partitions
            .iter()
            .find(|partition| partition.name == rendered.name);
        toml.list_if_any(
            &rendered.name,
            &original
                .map(|original| overrides(&rendered.settings, &original.settings))
                .unwrap_or_default(),
        );
    }
    notes.extend(losses(
        &theirs,
        &meanings_of(&parse(&toml)?)?,
        source.version,
    ));
    Ok(Adopted {
        text: toml.text().to_owned(),
        notes: [source.notes, notes].concat(),
    })
}

fn meanings(
    files: &BTreeMap<SlurmFile, Document>,
    faults: &mut Faults,
) -> BTreeMap<SlurmFile, Meaning> {
    files
        .iter()
        .map(|(&file, document)| (file, Meaning::of(document, file, faults)))
        .collect()
}

/// Whatever the finished site file would still change, if it were applied.
fn losses(
    theirs: &BTreeMap<SlurmFile, Meaning>,
    ours: &BTreeMap<SlurmFile, Meaning>,
    version: SlurmVersion,
) -> Vec<String> {
    let of_file = |(&file, their): (&SlurmFile, &Meaning)| {
        let mut their = their.clone();
        their
            .cluster
            .0
            .retain(|_, setting| !setting.pair().is_secret());
        changes(file, &their, &ours[&file], version)
            .into_iter()
            .map(move |change| {
                format!("the site file does not quite say what {file} does: {change}")
            })
    };
    theirs.iter().flat_map(of_file).collect()
}

/// The verbatim lines that turn `ours` into `theirs`, but for passwords.
fn overrides(ours: &Settings, theirs: &Settings) -> Vec<String> {
    let lines = ours
        .differences(theirs)
        .flat_map(|(_, ours, theirs)| match theirs {
            Some(theirs) => theirs
                .pairs
                .iter()
                .filter(|pair| !pair.is_secret())
                .map(Pair::to_string)
                .collect(),
            None => Vec::from_iter(ours.map(|ours| format!("{}=", ours.pair().key))),
        });
    let mut lines: Vec<_> = lines.collect();
    lines.sort_by_key(|line| line.ends_with('='));
    lines
}

fn file_lines(
    file: SlurmFile,
    document: &Document,
    theirs: &Meaning,
    ours: &Meaning,
    notes: &mut Vec<String>,
) -> Vec<String> {
    for (place, pair) in document.settings().filter(|(_, pair)| pair.is_secret()) {
        notes.push(format!(
            "{place}: {} is a password, so it stays where it is; `slurm apply` keeps it",
            pair.key
        ));
    }
    let mut lines = overrides(&ours.cluster, &theirs.cluster);
    let as_line = |pairs: &[Pair]| Entry::Record(pairs.to_vec()).to_string();
    // In the file's order, which in gres.conf numbers the devices.
    let records = document.records().map(|(_, pairs)| pairs);
    if file != SlurmFile::Slurm {
        // Any line for these files replaces all of hpcsite's records.
        if !lines.is_empty() || theirs.records.keys().ne(ours.records.keys()) {
            lines.extend(records.map(as_line));
        }
        return lines;
    }
    lines.extend(
        records
            .filter(|pairs| !pairs[0].is("NodeName") && !pairs[0].is("PartitionName"))
            .map(as_line),
    );
    for partition in theirs.partitions.iter().filter(|partition| {
        ours.partitions
            .iter()
            .all(|ours| ours.name != partition.name)
    }) {
        let settings = partition
            .settings
            .0
            .values()
            .map(|setting| setting.pair().clone());
        lines.push(as_line(
            &[Pair::new("PartitionName", &partition.name)]
                .into_iter()
                .chain(settings)
                .collect::<Vec<_>>(),
        ));
    }
    lines
}

/// `NodeAddr=` and the like for a type of node, with an item for each.
fn lists_for_each(nodes: &[&Node]) -> impl Iterator<Item = String> {
    nodes[0].own.0.iter().map(|(key, setting)| {
        let mut items: Vec<_> = nodes.iter().filter_map(|node| node.own.get(key)).collect();
        if items.iter().all(|&item| item == items[0]) {
            items.truncate(1);
        }
        Pair::new(&setting.pair().key, in_order(&items)).to_string()
    })
}
