//! Writing Lua and shell in which text stays text.

use std::fmt::Display;
use std::path::Path;

use site::text::{printable, shell_word};

/// Replaces each `@NAME@`, in one pass, so that no value is read again.
pub fn fill(template: &str, values: &[(&str, &str)]) -> String {
    let (mut rest, mut filled) = (template, String::new());
    while let Some((before, after)) = rest.split_once('@') {
        let known = |&(name, value)| Some((value, after.strip_prefix(name)?.strip_prefix('@')?));
        let (value, next) = values.iter().find_map(known).unwrap_or(("@", after));
        filled.extend([before, value]);
        rest = next;
    }
    filled + rest
}

/// A string of Lua's.
pub fn lua(text: impl Display) -> String {
    let escape = |c: char| match c {
        '"' | '\\' => format!("\\{c}"),
        c if c.is_ascii_control() => format!("\\{:03}", c as u32),
        c => c.to_string(),
    };
    format!(
        "\"{}\"",
        String::from_iter(text.to_string().chars().map(escape))
    )
}

pub fn shell_path(path: &Path) -> String {
    shell_word(&path.to_string_lossy())
}

pub fn shell_words(words: &[String]) -> String {
    Vec::from_iter(words.iter().map(|word| shell_word(word))).join(" ")
}

/// Fit for a terminal, with single spaces.
pub fn one_line(text: &str) -> String {
    printable(&Vec::from_iter(text.split_whitespace()).join(" ")).into_owned()
}

pub fn clipped(text: &str, most: usize) -> String {
    match text.char_indices().nth(most) {
        Some((end, _)) => format!("{}...", text[..end].trim_end()),
        None => text.to_owned(),
    }
}
