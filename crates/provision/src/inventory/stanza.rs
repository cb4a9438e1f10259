//! xCAT's stanza files, as `lsdef -z` writes them and `mkdef -z` reads them.

use std::collections::{BTreeMap, HashMap};
use std::fmt::Write;

use site::text::quoted;

use super::Machine;
use crate::Result;

/// xCAT knows the format by this line.
const MARK: &str = "# <xCAT data object stanza file>";

fn is_blank(line: &str) -> bool {
    line.is_empty() || line.starts_with('#') || line.starts_with("```")
}

fn heading(line: &str) -> Option<&str> {
    line.strip_suffix(':')
        .filter(|name| !name.contains('='))
        .map(str::trim)
}

pub fn recognises(text: &str) -> bool {
    let lines = Vec::from_iter(
        text.lines()
            .map(str::trim)
            .filter(|line| !is_blank(line))
            .take(20),
    );
    text.contains(MARK)
        || lines
            .windows(2)
            .any(|pair| heading(pair[0]).is_some() && pair[1].contains('='))
}

pub fn read(text: &str, notes: &mut Vec<String>) -> Result<Vec<Machine>> {
    let (mut machines, mut faults) = (Vec::<(u64, Machine)>::new(), Vec::new());
    for (number, line) in (1..).zip(text.lines().map(str::trim)) {
        if is_blank(line) {
            if line.starts_with('#') && line != MARK && notes.is_empty() {
                notes.push(format!("comments, as on line {number}, are not kept"));
            }
        } else if let Some(name) = heading(line) {
            machines.push((number, Machine::named(name)));
        } else if let Some(((name, value), (_, machine))) =
            line.split_once('=').zip(machines.last_mut())
        {
            let value = value.trim();
            let value = value
                .strip_prefix('"')
                .and_then(|rest| rest.strip_suffix('"'))
                .unwrap_or(value);
            let before = machine
                .attributes
                .insert(name.trim().to_owned(), value.to_owned());
            if before.is_some_and(|before| before != value) {
                faults.push(format!(
                    "line {number}: {} has another value above; give it once",
                    quoted(name.trim())
                ));
            }
        } else {
            faults.push(format!(
                "line {number}: {} is neither `name:` nor, under one, `attribute=value`",
                quoted(line)
            ));
        }
    }
    // A stanza such as `default-node:` gives its attributes to those of that type after it.
    let mut defaults = HashMap::<String, BTreeMap<_, _>>::new();
    machines.retain_mut(|(_, machine)| {
        if let Some(kind) = machine.name.strip_prefix("default-") {
            defaults
                .entry(kind.to_owned())
                .or_default()
                .append(&mut machine.attributes);
            return false;
        }
        for (name, value) in defaults.get(machine.kind()).into_iter().flatten() {
            machine
                .attributes
                .entry(name.clone())
                .or_insert_with(|| value.clone());
        }
        true
    });
    super::accept(machines, faults)
}

pub fn write(machines: &[Machine]) -> String {
    let mut text = format!("{MARK}\n");
    for machine in machines {
        let _ = writeln!(text, "\n{}:\n    objtype={}", machine.name, machine.kind());
        for (name, value) in machine
            .attributes
            .iter()
            .filter(|(name, _)| *name != "objtype")
        {
            // To xCAT, a line that ends in a colon is a heading.
            let needs_quotes = value.trim() != value
                || value.ends_with(':')
                || value.starts_with('"') && value.ends_with('"');
            let quote = if needs_quotes { "\"" } else { "" };
            let _ = writeln!(text, "    {name}={quote}{value}{quote}");
        }
    }
    text
}
