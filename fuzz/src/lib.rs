//! A fuzz target for each parser that hpcsite has of its own. See docs/testing.md.
//!
//! A target reads its input, uses what it has read, and fails by panicking. It touches only memory
//! and a temporary folder of its own, and starts no program.

use std::borrow::Cow;
use std::fmt::{Debug, Display};
use std::str::FromStr;
use std::sync::{Arc, LazyLock};

use site::{Site, Time};

mod targets;

pub use targets::targets;

#[derive(Clone, Copy)]
pub struct Target {
    pub name: &'static str,
    pub run: fn(&[u8]),
    pub seeds: fn() -> Vec<Vec<u8>>,
}

const NOW: Time = Time(1_560_000_000);
const SITE_FILE: &str = include_str!("../seeds/site.toml");

/// Its names are single letters, which the fuzzer soon hits upon.
static SITE: LazyLock<Arc<Site>> = LazyLock::new(|| Site::parse(SITE_FILE).unwrap().into());

fn text(input: &[u8]) -> Cow<'_, str> {
    String::from_utf8_lossy(input)
}

/// Prints a value or an error, as the product would.
fn show<T, E: Display>(result: Result<T, E>) -> Option<T> {
    result.map_err(|error| error.to_string()).ok()
}

fn parse<T: FromStr<Err: Display>>(text: &str) -> Option<T> {
    show(text.parse())
}

#[track_caller]
fn round_trip<T: FromStr<Err: Display> + Display + PartialEq + Debug>(text: &str) -> Option<T> {
    let value: T = parse(text)?;
    let printed = value.to_string();
    assert_eq!(parse(&printed).as_ref(), Some(&value), "as {printed:?}");
    Some(value)
}

/// The input as the one file of a temporary folder.
fn saved(name: &str, input: &[u8]) -> (tempfile::TempDir, std::path::PathBuf) {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join(name);
    std::fs::write(&file, input).unwrap();
    (folder, file)
}

#[test]
fn every_target_has_seeds_and_passes_them() {
    for target in targets() {
        let seeds = (target.seeds)();
        assert!(!seeds.is_empty(), "{} has no seeds", target.name);
        seeds.iter().for_each(|seed| (target.run)(seed));
    }
}
