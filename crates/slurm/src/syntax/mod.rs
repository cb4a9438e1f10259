//! The small languages of Slurm's option values.

mod jobs;
mod mail;
mod resources;
mod time;

use site::ParseError;

pub use self::jobs::{
    JobSelector, StepName, array, dependencies, job, job_selector, signal, warning,
};
pub use self::mail::{add_mail_types, mail_users};
pub use self::resources::{GpuCount, constraint, gpus, gres, hosts, licence, memory, range};
pub use self::time::{Clock, Elapsed, Tense, duration, moment};

/// The items of a comma-separated list. Commas in brackets, as in `7_[1,3]`, do not separate.
pub fn items(list: &str) -> impl Iterator<Item = &str> {
    let mut in_brackets = false;
    let items = list.split(move |c| {
        in_brackets = c == '[' || (in_brackets && c != ']');
        c == ',' && !in_brackets
    });
    items.map(str::trim).filter(|item| !item.is_empty())
}

/// Any text, for where a parser is wanted.
pub fn text(text: &str) -> Result<String, ParseError> {
    Ok(text.to_owned())
}

/// A whole number from 0 to a billion. A `k` or an `m` after it multiplies by 1,024 or its square.
pub fn number(text: &str) -> Result<u32, ParseError> {
    let (digits, scale) = match (text.strip_suffix(['k', 'K']), text.strip_suffix(['m', 'M'])) {
        (Some(digits), _) => (digits, 1 << 10),
        (_, Some(digits)) => (digits, 1 << 20),
        _ => (text, 1),
    };
    let number = digits
        .trim()
        .parse::<u32>()
        .ok()
        .and_then(|number| number.checked_mul(scale));
    number
        .filter(|&number| number <= site::limits::SITE_CORES)
        .ok_or_else(|| {
            ParseError::about(
                text,
                "is not a count",
                "give a whole number, of at most a billion",
            )
        })
}

/// A [`number`] that is not zero.
pub fn count(text: &str) -> Result<u32, ParseError> {
    match number(text)? {
        0 => Err(ParseError::about(text, "asks for none", "give at least 1")),
        count => Ok(count),
    }
}

pub fn nice(text: &str) -> Result<i32, ParseError> {
    let nice = text
        .parse::<i32>()
        .ok()
        .filter(|nice| nice.unsigned_abs() <= 2_147_483_645);
    nice.ok_or_else(|| ParseError::about(text, "is not a nice value", "give a number such as 100"))
}

pub fn yes_or_no(text: &str) -> Result<bool, ParseError> {
    match text.to_ascii_lowercase().as_str() {
        "yes" | "y" | "true" | "1" => Ok(true),
        "no" | "n" | "false" | "0" => Ok(false),
        _ => Err(ParseError::about(
            text,
            "is neither yes nor no",
            "give one of them",
        )),
    }
}

/// Whether `--open-mode` says to append. As in Slurm, the start of either word will do.
pub fn appends(text: &str) -> Result<bool, ParseError> {
    match text.to_ascii_lowercase() {
        mode if !mode.is_empty() && "append".starts_with(&mode) => Ok(true),
        mode if !mode.is_empty() && "truncate".starts_with(&mode) => Ok(false),
        _ => Err(ParseError::about(
            text,
            "is not a mode",
            "give append or truncate",
        )),
    }
}
