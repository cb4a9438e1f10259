//! The index: a head that says whether it is still true, and a body of borrowed strings.

use std::cmp::Ordering;
use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use site::Time;
use site::text::printable;

use super::scan::{Branch, Found, Module};
use super::{Broken, SETTLED, Whose};
use crate::render::{clipped, one_line};

/// Raise it with any change here. An index of another version is made again.
const VERSION: u8 = 1;
const LONGEST_ABOUT: usize = 400;

#[derive(Default, Serialize, Deserialize)]
pub struct Head {
    pub roots: Vec<PathBuf>,
    pub made: Time,
    pub is_settled: bool,
    /// Paths with a NUL between them, and when each last changed.
    pub watched: String,
    pub stamps: Vec<i64>,
    pub broken: Vec<Broken>,
    body_length: usize,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Body<'a> {
    #[serde(borrow)]
    entries: Vec<Entry<'a>>,
    rows: Vec<Row<'a>>,
    /// In lower case, one on each line: names first, then commands, then the rest.
    pub words: &'a str,
}

/// A package.
#[derive(Serialize, Deserialize)]
pub struct Entry<'a> {
    pub name: &'a str,
    /// Empty for the site's.
    pub project: &'a str,
    pub about: &'a str,
    /// Of all its versions, with spaces between them.
    pub commands: &'a str,
    /// In lower case, with tabs between them: its name, commands, versions and prose.
    pub text: &'a str,
    rows: usize,
}

/// One module file. Those of a package come together, the newest first.
#[derive(Serialize, Deserialize)]
pub struct Row<'a> {
    pub name: &'a str,
    /// What to load before it: one way on each line, with a space after each module.
    pub routes: &'a str,
    /// `None` if it has all its package's.
    pub commands: Option<&'a str>,
    pub digest: Option<&'a str>,
    pub changed: Time,
    pub is_hidden: bool,
}

impl Head {
    /// With where the body starts.
    pub fn read(bytes: &[u8]) -> Option<(Head, usize)> {
        let (head, body): (Head, _) =
            postcard::take_from_bytes(bytes.strip_prefix(&[VERSION])?).ok()?;
        (head.body_length == body.len()).then_some((head, bytes.len() - body.len()))
    }
}

impl<'a> Body<'a> {
    pub fn packages(&self, whose: Whose) -> impl Iterator<Item = (&Entry<'a>, &[Row<'a>])> {
        let mut rest = &self.rows[..];
        let all = (self.entries.iter()).map_while(move |e| Some((e, rest.split_off(..e.rows)?)));
        all.filter(move |(entry, _)| entry.project.is_empty() || whose(entry.project))
    }
}

impl Row<'_> {
    /// Any one of these lines loads it.
    pub fn loads(&self) -> impl Iterator<Item = String> {
        let is_plain = |c: char| c.is_alphanumeric() || "/-_.+@,:=".contains(c);
        let name = match self.name.chars().all(is_plain) {
            true => self.name.to_owned(),
            false => site::text::shell_word(&printable(self.name)),
        };
        (self.routes.split('\n')).map(move |route| format!("module load {route}{name}"))
    }
}

/// Compares runs of digits as numbers, so that 1.10 comes after 1.9.
fn by_version(a: &str, b: &str) -> Ordering {
    fn pieces(text: &str) -> impl Iterator<Item = (usize, &[u8])> {
        let runs = (text.as_bytes()).chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit());
        runs.map(|run| (run.iter().filter(|c| c.is_ascii_digit()).count(), run))
    }
    pieces(a).cmp(pieces(b))
}

type Versions<'a> = Vec<(&'a Module, &'a Branch)>;

/// What an [`Entry`] and its rows borrow.
struct Owned {
    about: String,
    commands: String,
    text: String,
    /// The routes and the commands of each.
    rows: Vec<(String, String)>,
}

fn spaced<'a>(words: impl IntoIterator<Item = &'a str>) -> String {
    Vec::from_iter(words).join(" ")
}

fn describe(name: &str, versions: &Versions) -> Owned {
    let listed = || versions.iter().map(|(m, _)| m).filter(|m| !m.is_hidden);
    let mut abouts = listed().map(|module| one_line(module.facts.about()));
    let about = abouts.find(|about| !about.is_empty()).unwrap_or_default();
    let commands = listed().flat_map(|module| module.commands.iter().map(String::as_str));
    let commands = spaced(BTreeSet::from_iter(commands));
    let numbers = listed().map(|module| module.name.get(name.len() + 1..).unwrap_or(""));
    let tags = listed().flat_map(|Module { facts, .. }| {
        let labelled = ["keywords", "category", "extensions"].map(|label| facts.labelled(label));
        let tags = (labelled.into_iter().flatten()).chain(facts.extensions.iter().map(|e| &**e));
        tags.flat_map(|list| list.split([',', ' ']))
    });
    let prose = one_line(&format!("{about} {}", spaced(BTreeSet::from_iter(tags))));
    let row = |(module, branch): &(&Module, &Branch)| {
        let way = |route: &Vec<String>| {
            let needs = module.facts.needs.iter().filter(|n| !route.contains(n));
            String::from_iter(route.iter().chain(needs).map(|one| one_line(one) + " "))
        };
        let routes = Vec::from_iter(branch.routes.iter().map(way)).join("\n");
        (routes, spaced(module.commands.iter().map(String::as_str)))
    };
    Owned {
        text: format!(
            "{}\t{commands}\t{}\t{prose}",
            one_line(name),
            spaced(numbers)
        )
        .to_lowercase(),
        about: clipped(&about, LONGEST_ABOUT),
        rows: versions.iter().map(row).collect(),
        commands,
    }
}

/// What a slip could have meant.
fn vocabulary(all: &[Owned]) -> String {
    let part = |at| {
        all.iter()
            .filter_map(move |one| one.text.split('\t').nth(at))
    };
    let names = part(0).flat_map(|name| name.split('/'));
    let commands = part(1).flat_map(|commands| commands.split(' '));
    let prose = part(3).flat_map(|prose| prose.split(|c: char| !c.is_alphanumeric()));
    let mut seen = HashSet::new();
    let words = names
        .chain(commands)
        .chain(prose.filter(|word| word.len() > 3));
    Vec::from_iter(words.filter(|word| seen.insert(*word))).join("\n")
}

/// The head, the whole index, and where its body starts.
pub fn write(found: Found, roots: &[PathBuf]) -> (Head, Vec<u8>, usize) {
    let mut packages = BTreeMap::<_, Versions>::new();
    for branch in &found.branches {
        for module in &branch.modules {
            let name = module
                .name
                .rsplit_once('/')
                .map_or(&*module.name, |(n, _)| n);
            let key = (
                name.to_lowercase(),
                name,
                branch.project.as_deref().unwrap_or(""),
            );
            packages.entry(key).or_default().push((module, branch));
        }
    }
    for versions in packages.values_mut() {
        versions.sort_by(|a, b| by_version(&b.0.name, &a.0.name));
    }
    let owned = Vec::from_iter(packages.iter().map(|(key, all)| describe(key.1, all)));
    let words = vocabulary(&owned);
    let mut body = Body {
        words: &words,
        ..Body::default()
    };
    for ((&(_, name, project), versions), owned) in packages.iter().zip(&owned) {
        body.entries.push(Entry {
            name,
            project,
            about: &owned.about,
            commands: &owned.commands,
            text: &owned.text,
            rows: versions.len(),
        });
        for ((module, _), (routes, commands)) in versions.iter().zip(&owned.rows) {
            body.rows.push(Row {
                name: &module.name,
                routes,
                commands: (*commands != owned.commands).then_some(commands),
                digest: module.facts.labelled("digest"),
                changed: module.changed,
                is_hidden: module.is_hidden,
            });
        }
    }
    let body = postcard::to_stdvec(&body).unwrap_or_default();
    let (made, watched) = (Time::now(), found.watched.iter());
    let stamps = Vec::from_iter(watched.clone().map(|&(_, stamp)| stamp));
    let head = Head {
        roots: roots.to_vec(),
        made,
        is_settled: (stamps.iter()).all(|ns| made.0.abs_diff(ns / 1_000_000_000) >= SETTLED.0),
        watched: Vec::from_iter(watched.map(|(path, _)| path.to_string_lossy())).join("\0"),
        stamps,
        broken: found.broken,
        body_length: body.len(),
    };
    let front = postcard::to_extend(&head, vec![VERSION]).unwrap_or_default();
    let start = front.len();
    (head, [front, body].concat(), start)
}
