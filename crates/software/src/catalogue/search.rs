//! Finding packages by name, command and description, through slips.

use std::cmp::Reverse;

use protocol::{Package, PackageVersion, Paging, SoftwareFound};
use site::ModuleName;

use super::index::{Body, Entry, Row};
use super::{Catalogue, Whose};

const MOST_WORDS: usize = 12;
const COMMANDS_SHOWN: usize = 8;

/// How a word of the query fits a package, the worst first.
#[derive(Clone, Copy, PartialEq)]
enum Fit {
    InProse = 2,
    Version = 5,
    ProseStart = 10,
    CommandStart = 15,
    ProseWord = 20,
    InName = 30,
    NameStart = 50,
    Command = 70,
    Name = 100,
}

/// Whether `word` starts a word of `text`, and whether it is all of one.
fn starts_and_is(text: &str, word: &str, is_gap: fn(char) -> bool) -> (bool, bool) {
    let starts = text.match_indices(word).map(|(at, _)| at);
    let starts = starts.filter(|&at| at == 0 || text[..at].ends_with(is_gap));
    starts.fold((false, false), |(_, is_whole), at| {
        let after = &text[at + word.len()..];
        (
            true,
            is_whole || after.is_empty() || after.starts_with(is_gap),
        )
    })
}

fn fit(entry: &Entry, word: &str) -> Option<Fit> {
    let mut parts = entry.text.contains(word).then(|| entry.text.split('\t'))?;
    let [name, commands, versions, prose] = [(); 4].map(|()| parts.next().unwrap_or(""));
    let is_gap = |c: char| !c.is_alphanumeric();
    let name_has = starts_and_is(name, word, |c| c == '/');
    let commands_have = starts_and_is(commands, word, |c| c == ' ');
    let prose_has = starts_and_is(prose, word, is_gap);
    // A letter or two are inside everything.
    let is_long = word.len() > 2 || !word.is_ascii();
    let fits = [
        (name_has.1, Fit::Name),
        (commands_have.1, Fit::Command),
        (name_has.0, Fit::NameStart),
        (is_long && name.contains(word), Fit::InName),
        (starts_and_is(versions, word, is_gap).0, Fit::Version),
        (prose_has.1, Fit::ProseWord),
        (is_long && commands_have.0, Fit::CommandStart),
        (is_long && prose_has.0, Fit::ProseStart),
        (word.len() > 3 && prose.contains(word), Fit::InProse),
    ];
    fits.into_iter()
        .find_map(|(holds, fit)| holds.then_some(fit))
}

/// The first of `known` that is nearest to `word`, within a slip or, for a long word, two.
pub fn nearest<'a>(word: &str, known: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    let most = match word.chars().count() {
        3..=5 => 1,
        6..=64 => 2,
        _ => return None,
    };
    let letters = |text: &str| text.bytes().fold(0_u32, |set, byte| set | 1 << (byte % 32));
    let own = letters(word);
    // Each slip adds a letter and drops one at the most, which rules out nearly all at no cost.
    let could_be = |other: &&str| {
        other.len().abs_diff(word.len()) <= most
            && (letters(other) ^ own).count_ones() as usize <= 2 * most
    };
    let distance = |other: &'a str| (strsim::osa_distance(word, &other.to_lowercase()), other);
    let near = known.filter(could_be).map(distance);
    let best = near
        .filter(|&(slips, _)| slips <= most)
        .min_by_key(|&(slips, _)| slips);
    best.map(|(_, other)| other)
}

type Hit<'a, 'b> = (&'b Entry<'a>, &'b [Row<'a>]);

fn ranked<'a, 'b>(body: &'b Body<'a>, words: &[&str], whose: Whose) -> Vec<Hit<'a, 'b>> {
    let is_listed = |(entry, rows): &Hit| {
        entry.name != ModuleName::PROJECT && rows.iter().any(|row| !row.is_hidden)
    };
    let scored = body.packages(whose).filter_map(|hit| {
        let fits = words.iter().map(|word| fit(hit.0, word).map(|f| f as u32));
        Some((fits.sum::<Option<u32>>()?, hit)).filter(|_| is_listed(&hit))
    });
    let mut scored = Vec::from_iter(scored);
    scored.sort_by_key(|&(score, (entry, _))| {
        (Reverse(score), score > 0 && !entry.project.is_empty())
    });
    scored.into_iter().map(|(_, hit)| hit).collect()
}

impl Catalogue {
    /// Every word must fit. If one fits nothing, the nearest that does takes its place.
    pub fn search(&self, query: &str, paging: Paging, whose: Whose) -> SoftwareFound {
        let (body, query) = (self.body(), query.to_lowercase());
        let words = query.split(|c: char| c.is_whitespace() || "/,".contains(c));
        let mut words = Vec::from_iter(words.filter(|word| !word.is_empty()).take(MOST_WORDS));
        let (mut hits, mut corrected) = (ranked(&body, &words, whose), None);
        if hits.is_empty() {
            for word in &mut words {
                if body
                    .packages(whose)
                    .all(|(entry, _)| fit(entry, word).is_none())
                {
                    *word = nearest(word, body.words.lines()).unwrap_or(word);
                }
            }
            hits = ranked(&body, &words, whose);
            corrected = (!hits.is_empty()).then(|| words.join(" "));
        }
        let (total, page) = (hits.len() as u64, paging.of(hits));
        SoftwareFound {
            corrected,
            total,
            next: page.next,
            items: Vec::from_iter(page.items.into_iter().map(|hit| self.package(hit, &words))),
            broken: self.broken().len() as u64,
        }
    }

    fn package(&self, (entry, rows): Hit, words: &[&str]) -> Package {
        let fitting = |wanted| {
            let is_so = move |word: &&&str| fit(entry, word) == Some(wanted);
            Vec::from_iter(words.iter().filter(is_so).copied())
        };
        let (numbers, commands) = (fitting(Fit::Version), fitting(Fit::Command));
        let is_wanted = |row: &&Row| {
            let (name, own) = (row.name.to_lowercase(), row.commands.map(str::to_lowercase));
            let has = |word: &&str| own.iter().all(|own| own.split(' ').any(|c| c == *word));
            numbers.iter().all(|number| name.contains(number)) && commands.iter().all(has)
        };
        let listed = rows.iter().filter(|row| !row.is_hidden);
        let mut rows = Vec::from_iter(listed.clone().filter(is_wanted));
        if rows.is_empty() {
            rows.extend(listed);
        }
        let version = |alike: &[&Row]| PackageVersion {
            module: alike[0].name.to_owned(),
            load: alike
                .iter()
                .flat_map(|row| row.loads())
                .fold(Vec::new(), |mut all, line| {
                    all.extend((!all.contains(&line)).then_some(line));
                    all
                }),
            deprecated: self.deprecation(alike[0].name).map(str::to_owned),
            digest: alike[0].digest.map(str::to_owned),
        };
        let mut commands = Vec::from_iter(entry.commands.split_whitespace());
        commands.sort_by_cached_key(|command| {
            let command = command.to_lowercase();
            let starts = words.iter().any(|word| command.starts_with(word));
            (!words.contains(&&*command), !starts)
        });
        Package {
            name: entry.name.to_owned(),
            about: entry.about.to_owned(),
            project: Some(entry.project.to_owned()).filter(|project| !project.is_empty()),
            commands: (commands.iter().take(COMMANDS_SHOWN).map(|&c| c.to_owned())).collect(),
            versions: rows
                .chunk_by(|a, b| a.name == b.name)
                .map(version)
                .collect(),
        }
    }

    /// Of that version, or of all its package.
    pub fn deprecation(&self, module: &str) -> Option<&str> {
        let package = || self.deprecations.get(module.rsplit_once('/')?.0);
        self.deprecations.get(module).or_else(package).map(|m| &**m)
    }
}
