//! What a module file says of itself. It is read and never run, so no file can harm a search or
//! hold it up. Every branch counts, and what depends on more than strings is unknown.

mod lua;
mod tcl;

use std::cell::Cell;
use std::collections::HashMap;
use std::path::Path;

/// Of blocks and brackets.
const DEEPEST: usize = 100;
/// Of one string, which a few lines could otherwise double without end.
const LONGEST: usize = 64 << 10;
/// Of all that one file takes from variables or joins, since it may use a long string many times.
const MOST_COPIED: usize = 4 << 20;
/// Of a module or a variable.
const LONGEST_NAME: usize = 256;

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Facts {
    pub whatis: Vec<String>,
    pub help: String,
    /// What it adds to `PATH`.
    pub programs: Vec<String>,
    /// What it adds to `MODULEPATH`.
    pub opens: Vec<String>,
    /// What must be loaded before it.
    pub needs: Vec<String>,
    pub extensions: Vec<String>,
    /// In a `.modulerc`: further names for modules.
    pub aliases: Vec<String>,
    environment: HashMap<String, String>,
    copied: Cell<usize>,
}

#[derive(Debug, PartialEq, Eq)]
pub struct Fault {
    pub line: usize,
    pub cause: String,
}

/// The module that is being read.
#[derive(Clone, Copy)]
pub struct Own<'a> {
    pub name: &'a str,
    pub file: &'a Path,
}

impl Own<'_> {
    fn parts(&self) -> (&str, &str) {
        self.name.rsplit_once('/').unwrap_or((self.name, ""))
    }
}

pub fn read(own: Own, bytes: &[u8]) -> Result<Facts, Fault> {
    let at_the_top = |cause: &str| Fault {
        line: 1,
        cause: cause.to_owned(),
    };
    if bytes.starts_with(b"\xef\xbb\xbf") || bytes.contains(&0) {
        return Err(at_the_top(
            "Lmod reads neither UTF-16 nor a byte-order mark; save it as plain UTF-8",
        ));
    }
    // Lua and Tcl both take CR, alone or before LF, for the end of a line.
    let mut text = String::from_utf8_lossy(bytes);
    if text.contains('\r') {
        text = text.replace("\r\n", "\n").replace('\r', "\n").into();
    }
    match own.file.extension().is_some_and(|end| end == "lua") {
        true => lua::read(own, &text),
        false if is_tcl(bytes) => tcl::read(own, &text),
        false => Err(at_the_top(
            "it neither starts with #%Module nor has a name that ends in .lua",
        )),
    }
}

pub fn is_tcl(bytes: &[u8]) -> bool {
    bytes.starts_with(b"#%Module")
}

impl Facts {
    /// Takes in one of Lmod's calls, by its name in Lua.
    fn note(&mut self, call: &str, arguments: &[Option<String>]) {
        let known = || arguments.iter().flatten().cloned();
        let first = arguments.first().and_then(Option::as_deref);
        let rest = || arguments.iter().skip(1).flatten();
        let folders = || {
            let folders = rest().flat_map(|list| list.split(':'));
            folders.filter(|one| !one.is_empty()).map(str::to_owned)
        };
        match (call, first) {
            ("whatis", _) => self.whatis.extend(known()),
            ("help", _) => self.help.extend(known().map(|text| text + "\n")),
            ("prereq", _) => self.needs.extend(known()),
            ("extensions", _) => self.extensions.extend(known()),
            ("prepend_path" | "append_path", Some("PATH")) => self.programs.extend(folders()),
            ("prepend_path" | "append_path", Some("MODULEPATH")) => self.opens.extend(folders()),
            ("setenv" | "pushenv", Some(name)) => {
                let value = rest().next().cloned();
                self.environment.extend(value.map(|v| (name.to_owned(), v)));
            }
            ("module_alias", Some(alias)) => self.aliases.push(alias.to_owned()),
            ("module_version", Some(module)) if module.len() <= LONGEST_NAME => {
                let name = module.rsplit_once('/').map_or(module, |(name, _)| name);
                let aliases = rest().map(|version| format!("{name}/{version}"));
                self.aliases.extend(aliases);
            }
            _ => {}
        }
    }

    fn variable(&self, name: &str) -> Option<String> {
        match self.environment.get(name) {
            Some(own) => self.copy(own),
            None => self.copy(&std::env::var(name).ok()?),
        }
    }

    /// Whether there is room for a new string of this length. Without it, the string is unknown.
    fn affords(&self, length: usize) -> bool {
        let fits = length <= LONGEST && self.copied.get() + length <= MOST_COPIED;
        self.copied
            .update(|sum| sum + if fits { length } else { 0 });
        fits
    }

    fn copy(&self, text: &str) -> Option<String> {
        self.affords(text.len()).then(|| text.to_owned())
    }

    fn joined<'a>(
        &self,
        parts: impl IntoIterator<Item = &'a Option<String>>,
        by: &str,
    ) -> Option<String> {
        let parts: Option<Vec<_>> = parts.into_iter().map(Option::as_deref).collect();
        let length = |parts: &[&str]| parts.iter().map(|part| part.len() + by.len()).sum();
        Some(parts.filter(|parts| self.affords(length(parts)))?.join(by))
    }

    /// The text of a `whatis` such as `Description: ...`.
    pub fn labelled(&self, label: &str) -> Option<&str> {
        let pairs = self.whatis.iter().filter_map(|line| line.split_once(':'));
        let mut found = pairs.filter(|(key, _)| key.trim().eq_ignore_ascii_case(label));
        found.next().map(|(_, text)| text.trim())
    }

    pub fn about(&self) -> &str {
        const LABELS: [&str; 10] = [
            "name",
            "version",
            "category",
            "keywords",
            "url",
            "homepage",
            "target",
            "commands",
            "digest",
            "extensions",
        ];
        let is_prose = |line: &&String| {
            let label = line.split_once(':').map(|(label, _)| label.trim());
            label.is_none_or(|label| !LABELS.iter().any(|one| one.eq_ignore_ascii_case(label)))
        };
        (self.labelled("description"))
            .or(self.labelled("short description"))
            .or(self.whatis.iter().find(is_prose).map(String::as_str))
            .unwrap_or(&self.help)
    }
}

/// Takes a number of one to `most` digits from the start of `text`.
fn take_number(text: &mut &str, radix: u32, most: usize) -> Option<u32> {
    let digits = text.chars().take(most).take_while(|c| c.is_digit(radix));
    let (digits, rest) = text.split_at(digits.count());
    let number = u32::from_str_radix(digits, radix).ok()?;
    *text = rest;
    Some(number)
}

fn take_char(text: &mut &str) -> Option<char> {
    let c = text.chars().next()?;
    *text = &text[c.len_utf8()..];
    Some(c)
}
