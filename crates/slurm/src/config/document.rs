//! The syntax of Slurm's configuration files: read as Slurm reads it, and written back.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fmt, fs, io};

use site::text::printable;
use site::{ParseError, limits};

/// Keys that start a line which describes one thing, rather than the cluster.
const HEADS: [&str; 11] = [
    "NodeName",
    "PartitionName",
    "NodeSet",
    "DownNodes",
    "FrontendName",
    "PowerAction",
    "Name",
    "SwitchName",
    "BlockName",
    "RingName",
    "TorusName",
];
const SECRETS: [&str; 2] = ["StoragePass", "JobCompPass"];
const MOST_NESTED: usize = 16;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Pair {
    pub key: String,
    pub value: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Entry {
    /// A comment, or a blank line.
    Remark(String),
    Include(String),
    Setting(Pair),
    /// A node, a partition, a switch or the like. Never empty.
    Record(Vec<Pair>),
}

/// Where something was written.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place {
    pub file: Arc<str>,
    /// From 1, or 0 for the file as a whole.
    pub line: usize,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{place}: {error}")]
pub struct Fault {
    pub place: Place,
    pub error: ParseError,
}

/// Everything that is wrong, one fault to a line.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Faults(pub Vec<Fault>);

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Document {
    pub entries: Vec<(Place, Entry)>,
}

impl Pair {
    pub fn new(key: &str, value: impl fmt::Display) -> Self {
        Self {
            key: key.to_owned(),
            value: value.to_string(),
        }
    }

    pub fn is(&self, key: &str) -> bool {
        self.key.eq_ignore_ascii_case(key)
    }

    pub fn is_secret(&self) -> bool {
        // This one is meant for MUNGE's socket, but its name draws the database's password.
        let is_misplaced = self.is("AccountingStoragePass")
            && !self.value.is_empty()
            && !self.value.trim_start_matches("socket=").starts_with('/');
        is_misplaced || SECRETS.iter().any(|key| self.is(key))
    }
}

impl Place {
    pub fn whole(file: impl fmt::Display) -> Self {
        Self {
            file: printable(&file.to_string()).into(),
            line: 0,
        }
    }

    pub fn fault(&self, error: ParseError) -> Fault {
        Fault {
            place: self.clone(),
            error,
        }
    }
}

impl Faults {
    /// The value, or `None` with its fault noted.
    pub fn note<T>(&mut self, place: &Place, result: Result<T, ParseError>) -> Option<T> {
        result.map_err(|error| self.0.push(place.fault(error))).ok()
    }

    pub fn or<T>(self, value: T) -> Result<T, Faults> {
        if self.0.is_empty() {
            Ok(value)
        } else {
            Err(self)
        }
    }
}

impl Document {
    /// Reads a file and those it includes. `None` if there is no such file.
    pub fn read(path: &Path) -> Result<Option<Self>, Faults> {
        let place = Place::whole(path.display());
        let mut faults = Faults::default();
        let text = faults.note(&place, read_text(path)).flatten();
        let document = text.map(|text| Self::parse(&text, &place, &mut faults));
        let document = document
            .map(|document| document.with_includes(path.parent().unwrap_or(path), &mut faults));
        faults.or(document)
    }

    /// Reads text, leaving each `Include` as it is.
    pub fn parse(text: &str, file: &Place, faults: &mut Faults) -> Self {
        let mut entries = Vec::new();
        let mut lines = text.lines().zip(1..);
        while let Some((first, line)) = lines.next() {
            let place = Place {
                line,
                ..file.clone()
            };
            let mut whole = String::new();
            let mut continues = unescape(first, &mut whole);
            while continues && let Some((next, _)) = lines.next() {
                continues = unescape(next, &mut whole);
            }
            let found = match whole.trim() {
                "" => Ok(Entry::Remark(first.trim().to_owned())),
                whole => entry_of(whole),
            };
            entries.extend(
                faults
                    .note(&place, found)
                    .map(|entry| (place.clone(), entry)),
            );
        }
        Self { entries }
    }

    /// Puts each included file in place of the line that names it. Slurm looks for them in
    /// `folder`, that of slurm.conf.
    pub fn with_includes(self, folder: &Path, faults: &mut Faults) -> Self {
        let mut whole = Self::default();
        whole.absorb(self, folder, &mut Vec::new(), faults);
        whole
    }

    fn absorb(&mut self, other: Self, folder: &Path, open: &mut Vec<PathBuf>, faults: &mut Faults) {
        for (place, entry) in other.entries {
            let Entry::Include(name) = &entry else {
                self.entries.push((place, entry));
                continue;
            };
            let path = folder.join(name.replace(
                "%c",
                &self.get("ClusterName").unwrap_or("%c").to_lowercase(),
            ));
            let text = if open.contains(&path) || open.len() == MOST_NESTED {
                Err(ParseError::about(
                    name,
                    "includes itself",
                    "remove this line",
                ))
            } else {
                let missing = || {
                    ParseError::about(
                        &path.to_string_lossy(),
                        "does not exist",
                        "correct the name, or remove this line",
                    )
                };
                read_text(&path).and_then(|text| text.ok_or_else(missing))
            };
            if let Some(text) = faults.note(&place, text) {
                let included = Self::parse(&text, &Place::whole(path.display()), faults);
                open.push(path);
                self.absorb(included, folder, open, faults);
                open.pop();
            }
        }
    }

    pub fn settings(&self) -> impl Iterator<Item = (&Place, &Pair)> {
        self.entries
            .iter()
            .filter_map(|(place, entry)| match entry {
                Entry::Setting(pair) => Some((place, pair)),
                _ => None,
            })
    }

    pub fn records(&self) -> impl Iterator<Item = (&Place, &[Pair])> {
        self.entries
            .iter()
            .filter_map(|(place, entry)| match entry {
                Entry::Record(pairs) => Some((place, pairs.as_slice())),
                _ => None,
            })
    }

    /// A setting's value. Of several, Slurm takes the last.
    pub fn get(&self, key: &str) -> Option<&str> {
        self.settings()
            .filter(|(_, pair)| pair.is(key))
            .last()
            .map(|(_, pair)| pair.value.as_str())
    }
}

/// The text of a file, or `None` if there is none.
pub(super) fn read_text(path: &Path) -> Result<Option<String>, ParseError> {
    let mut bytes = Vec::new();
    let most = limits::SITE_FILE_BYTES;
    let read = fs::File::open(path).and_then(|file| {
        io::Read::read_to_end(&mut io::Read::take(file, most as u64 + 1), &mut bytes)
    });
    match read {
        Ok(length) if length > most => Err(ParseError::new(
            format!("the file is over {} MiB", most >> 20),
            "name Slurm's configuration",
        )),
        // Slurm does not mind what encoding a comment is in.
        Ok(_) => {
            Ok(Some(site::text::decode(&bytes).unwrap_or_else(|_| {
                String::from_utf8_lossy(&bytes).into_owned()
            })))
        }
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        Err(error) => Err(ParseError::new(
            format!("cannot read {}: {error}", path.display()),
            "run this as a user who can",
        )),
    }
}

/// Appends a line without its comment and escapes, and says whether the next line continues it.
fn unescape(line: &str, whole: &mut String) -> bool {
    let mut rest = line.chars();
    while let Some(c) = rest.next() {
        match c {
            '#' => break,
            '\\' if rest.as_str().trim().is_empty() => return true,
            '\\' if rest.as_str().starts_with(char::is_whitespace)
                && rest.as_str().trim_start().starts_with('#') =>
            {
                return true;
            }
            '\\' => whole.extend(rest.next()),
            _ => whole.push(c),
        }
    }
    false
}

fn entry_of(line: &str) -> Result<Entry, ParseError> {
    if let Some((word, name)) = line.split_once(char::is_whitespace)
        && word.eq_ignore_ascii_case("include")
    {
        return Ok(Entry::Include(name.trim().to_owned()));
    }
    // What follows a password with a space in it is the rest of the password.
    let hide = |error: ParseError| match SECRETS
        .iter()
        .find(|key| line.to_lowercase().contains(&key.to_lowercase()))
    {
        Some(key) => ParseError::new(format!("the line with {key} cannot be read"), error.remedy),
        None => error,
    };
    match &pairs(line).map_err(hide)?[..] {
        [first, rest @ ..] if rest.iter().any(|pair| pair.is(&first.key)) => {
            Err(hide(ParseError::about(
                line,
                format_args!("has {} twice", first.key),
                "put each on a line of its own",
            )))
        }
        record @ [first, ..] if HEADS.iter().any(|head| first.is(head)) => {
            Ok(Entry::Record(record.to_vec()))
        }
        [setting] => Ok(Entry::Setting(setting.clone())),
        _ => Err(hide(ParseError::about(
            line,
            "is several settings",
            "put each on a line of its own",
        ))),
    }
}

/// Reads `Key=value Other = "two words"`.
fn pairs(line: &str) -> Result<Vec<Pair>, ParseError> {
    let mut pairs = Vec::new();
    let mut rest = line.trim();
    while !rest.is_empty() {
        let junk = || {
            ParseError::about(
                rest,
                "is not a setting",
                "write Key=value, with quotes around a value that has spaces",
            )
        };
        let (key, after) = rest.split_once('=').ok_or_else(junk)?;
        let (key, after) = (key.trim_end(), after.trim_start());
        if key.is_empty()
            || !key
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || matches!(c, '_' | '.'))
        {
            return Err(junk());
        }
        let quoted = after
            .strip_prefix('"')
            .and_then(|inside| inside.split_once('"'));
        let quoted =
            quoted.filter(|(_, after)| after.is_empty() || after.starts_with(char::is_whitespace));
        let (value, after) = quoted
            .or_else(|| after.split_once(char::is_whitespace))
            .unwrap_or((after, ""));
        pairs.push(Pair::new(key, value));
        rest = after.trim_start();
    }
    Ok(pairs)
}

impl fmt::Display for Pair {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let value = self.value.replace('\\', "\\\\").replace('#', "\\#");
        let needs_quotes =
            value.is_empty() || value.contains(char::is_whitespace) || value.ends_with('\\');
        let quote = if needs_quotes { "\"" } else { "" };
        write!(f, "{}={quote}{value}{quote}", self.key)
    }
}

impl fmt::Display for Entry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Remark(text) => f.write_str(text),
            Self::Include(name) => write!(f, "Include {name}"),
            Self::Setting(pair) => pair.fmt(f),
            Self::Record(pairs) => f.write_str(
                &pairs
                    .iter()
                    .map(Pair::to_string)
                    .collect::<Vec<_>>()
                    .join(" "),
            ),
        }
    }
}

impl fmt::Display for Document {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.entries
            .iter()
            .try_for_each(|(_, entry)| writeln!(f, "{entry}"))
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.line {
            0 => f.write_str(&self.file),
            line => write!(f, "{}:{line}", self.file),
        }
    }
}

impl fmt::Display for Faults {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(
            &self
                .0
                .iter()
                .map(Fault::to_string)
                .collect::<Vec<_>>()
                .join("\n"),
        )
    }
}

impl From<Fault> for Faults {
    fn from(fault: Fault) -> Self {
        Self(vec![fault])
    }
}

impl std::error::Error for Faults {}
