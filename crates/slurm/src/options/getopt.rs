//! Splits words into options and operands, as GNU `getopt_long` does for Slurm.

use std::ffi::OsString;

use site::{ParseError, suggest};

use super::{Command, Opt, Takes};

#[derive(Default)]
pub struct Words {
    pub options: Vec<(&'static Opt, Option<String>)>,
    pub operands: Vec<OsString>,
}

pub fn split(
    command: &Command,
    words: impl IntoIterator<Item = OsString>,
) -> Result<Words, ParseError> {
    let mut words = words.into_iter();
    let mut found = Words::default();
    while let Some(word) = words.next() {
        if word == "--" {
            break;
        }
        if word == "-" || !word.as_encoded_bytes().starts_with(b"-") {
            found.operands.push(word);
            if command.runs_operand {
                break;
            }
            continue;
        }
        let word = text(word)?;
        if let Some(long) = word.strip_prefix("--") {
            let (name, attached) = long
                .split_once('=')
                .map_or((long, None), |(n, v)| (n, Some(v)));
            let option = by_name(command, name)?;
            found
                .options
                .push((option, value(option, attached, &mut words)?));
            continue;
        }
        let mut letters = word[1..].chars();
        while let Some(letter) = letters.next() {
            let option = by_letter(command, letter)?;
            if option.takes == Takes::Nothing {
                found.options.push((option, None));
                continue;
            }
            let attached = Some(letters.as_str()).filter(|rest| !rest.is_empty());
            found
                .options
                .push((option, value(option, attached, &mut words)?));
            break;
        }
    }
    found.operands.extend(words);
    Ok(found)
}

fn text(word: OsString) -> Result<String, ParseError> {
    word.into_string().map_err(|word| {
        ParseError::about(
            &word.to_string_lossy(),
            "is not UTF-8",
            "give options as UTF-8 text",
        )
    })
}

fn value(
    option: &Opt,
    attached: Option<&str>,
    following: &mut impl Iterator<Item = OsString>,
) -> Result<Option<String>, ParseError> {
    let error = |fault| {
        let cause = format!("option '--{}' {fault}", option.long);
        ParseError::new(cause, format!("write it as {}", option.spelling()))
    };
    match (option.takes, attached) {
        (Takes::Nothing, Some(_)) => Err(error("doesn't allow an argument")),
        (Takes::Value(_), None) => text(
            following
                .next()
                .ok_or_else(|| error("requires an argument"))?,
        )
        .map(Some),
        (_, attached) => Ok(attached.map(str::to_owned)),
    }
}

fn by_letter(command: &Command, letter: char) -> Result<&'static Opt, ParseError> {
    command
        .options()
        .find(|option| option.short == Some(letter))
        .ok_or_else(|| {
            ParseError::new(
                format!("invalid option -- '{}'", letter.escape_default()),
                see_help(command),
            )
        })
}

/// The option with this name, or the only one whose name starts so.
fn by_name(command: &Command, name: &str) -> Result<&'static Opt, ParseError> {
    if let Some(exact) = command
        .options()
        .find(|option| option.names().any(|n| n == name))
    {
        return Ok(exact);
    }
    let starts_so = |option: &&Opt| !name.is_empty() && option.names().any(|n| n.starts_with(name));
    let shown = site::text::printable(name);
    let mut fitting = Vec::from_iter(command.options().filter(starts_so));
    // A later release's option takes no abbreviation away from a script.
    if fitting.iter().any(|option| !option.is_later) {
        fitting.retain(|option| !option.is_later);
    }
    match fitting[..] {
        [only] => Ok(only),
        [] => {
            let remedy = match suggest::nearest(name, command.options().map(|option| option.long)) {
                Some(meant) => format!("did you mean --{meant}?"),
                None => see_help(command),
            };
            Err(ParseError::new(
                format!("unrecognized option '--{shown}'"),
                remedy,
            ))
        }
        ref several => {
            let names: Vec<_> = several.iter().map(|option| option.long).collect();
            let remedy = format!("choose among --{}", names.join(", --"));
            Err(ParseError::new(
                format!("option '--{shown}' is ambiguous"),
                remedy,
            ))
        }
    }
}

fn see_help(command: &Command) -> String {
    format!("`{} --help` lists the options", command.name)
}
