//! Other programs' files.

pub mod ibnetdiscover;
pub mod topology_conf;

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use site::{ParseError, text};

use crate::Fabric;

/// Above the tables of the largest subnet that fits in memory twice.
const MOST_BYTES: u64 = 4 << 30;
/// Beyond this many, a file's faults are only counted.
const MOST_FAULTS: usize = 20;

/// A file as people save it, or standard input for `-`.
pub fn read_text(path: &Path) -> Result<String, ParseError> {
    let mut bytes = Vec::new();
    let read = match path.to_str() {
        Some("-") => io::stdin().take(MOST_BYTES).read_to_end(&mut bytes),
        _ => File::open(path).and_then(|file| {
            bytes.reserve(file.metadata()?.len().min(MOST_BYTES) as usize);
            file.take(MOST_BYTES).read_to_end(&mut bytes)
        }),
    };
    let fault = match read {
        Err(error) => ParseError::new(format!("cannot be read: {error}"), "check the name"),
        Ok(length) if length as u64 == MOST_BYTES => {
            ParseError::new("is over 4 GiB", "check the name")
        }
        Ok(_) => match text::decode(&bytes) {
            Ok(text) => return Ok(text),
            Err(error) => ParseError::new(
                format!("line {} is not text", error.line),
                "save it as UTF-8, uncompressed",
            ),
        },
    };
    Err(in_file(path, fault))
}

pub(crate) fn in_file(path: &Path, fault: ParseError) -> ParseError {
    ParseError::new(format!("{}: {}", path.display(), fault.cause), fault.remedy)
}

/// Everything that is wrong with one file.
#[derive(Default)]
pub(crate) struct Faults {
    first: Vec<(usize, ParseError)>,
    more: usize,
}

impl Faults {
    pub fn add(&mut self, line: usize, fault: ParseError) {
        match self.first.len() {
            MOST_FAULTS => self.more += 1,
            _ => self.first.push((line, fault)),
        }
    }

    /// The value, or `None` with its fault noted.
    pub fn note<T>(&mut self, line: usize, result: Result<T, ParseError>) -> Option<T> {
        result.map_err(|fault| self.add(line, fault)).ok()
    }

    pub fn or<T>(mut self, value: T) -> Result<T, ParseError> {
        self.first.sort_by_key(|(line, _)| *line);
        let mut remedies: Vec<&str> = Vec::new();
        let mut causes = Vec::new();
        for (line, fault) in &self.first {
            causes.push(format!("line {line}: {}", fault.cause));
            remedies
                .extend(Some(fault.remedy.as_str()).filter(|remedy| !remedies.contains(remedy)));
        }
        causes.extend((self.more > 0).then(|| format!("and {} more", self.more)));
        match causes.is_empty() {
            true => Ok(value),
            false => Err(ParseError::new(causes.join("\n  "), remedies.join("\n  "))),
        }
    }
}

impl Fabric {
    /// From the output of `ibnetdiscover`, or a topology.conf.
    pub fn read(path: &Path) -> Result<Fabric, ParseError> {
        Fabric::parse(&read_text(path)?, path.display().to_string())
            .map_err(|fault| in_file(path, fault))
    }

    pub fn parse(text: &str, title: String) -> Result<Fabric, ParseError> {
        let names_a_switch = |line: &str| {
            line.trim_start()
                .get(..10)
                .is_some_and(|key| key.eq_ignore_ascii_case("SwitchName"))
        };
        match text.lines().any(names_a_switch) {
            true => topology_conf::parse(text, title),
            false => ibnetdiscover::parse(text, title),
        }
    }
}
