//! Laying `[slurm.verbatim]` over what hpcsite would write.

use std::collections::BTreeMap;

use site::{ParseError, Site, SlurmFile};

use super::document::{Document, Entry, Faults, Pair, Place};
use super::meaning::key_of;

/// The key in `Key=`, which asks for that setting to be left out.
fn left_out(line: &str) -> Option<&str> {
    line.strip_suffix('=')
        .filter(|key| key.chars().all(|c| c.is_ascii_alphanumeric()))
}

pub fn add_lines(document: &mut Document, file: SlurmFile, site: &Site, faults: &mut Faults) {
    let Some(lines) = site.slurm.verbatim.files.get(&file) else {
        return;
    };
    // Blank in place of each, so that a fault's line is its position in the list.
    let text: Vec<_> = lines
        .iter()
        .map(|line| if left_out(line).is_some() { "" } else { line })
        .collect();
    let place = Place::whole(format_args!("slurm.verbatim.{}", file.key()));
    let mut added = Document::parse(&text.join("\n"), &place, faults);
    added
        .entries
        .retain(|(_, entry)| *entry != Entry::Remark(String::new()));
    let replaced: Vec<_> = added
        .settings()
        .map(|(_, pair)| pair.key.as_str())
        .chain(lines.iter().filter_map(|line| left_out(line)))
        .map(key_of)
        .collect();
    document.entries.retain(|(_, entry)| match entry {
        Entry::Setting(pair) => !replaced.contains(&key_of(&pair.key)),
        // gres.conf and topology.conf cannot be merged line by line.
        Entry::Record(_) => file == SlurmFile::Slurm,
        _ => true,
    });
    if !added.entries.is_empty() {
        let remarks = [String::new(), format!("# From {}", place.file)];
        document
            .entries
            .extend(remarks.map(|text| (place.clone(), Entry::Remark(text))));
        document.entries.extend(added.entries);
    }
}

/// Adds to a record the lines that `table`, which is `slurm.verbatim.KIND`, has for `name`.
pub fn add_pairs(
    record: &mut Vec<Pair>,
    kind: &str,
    table: &BTreeMap<String, Vec<String>>,
    name: &str,
    faults: &mut Faults,
) {
    let file = Place::whole(format_args!("slurm.verbatim.{kind}.{name}"));
    let head = record[0].key.clone();
    for (text, line) in table.get(name).into_iter().flatten().zip(1..) {
        // Behind a head, so that the whole line is read as one record.
        let whole = format!(
            "{head}=this {}",
            if left_out(text).is_some() { "" } else { text }
        );
        let mut found = Faults::default();
        let parsed = Document::parse(&whole, &file, &mut found);
        let place = Place {
            line,
            ..file.clone()
        };
        faults
            .0
            .extend(found.0.into_iter().map(|fault| place.fault(fault.error)));
        let added: Vec<_> = parsed
            .records()
            .flat_map(|(_, pairs)| &pairs[1..])
            .cloned()
            .collect();
        let replaced: Vec<_> = added
            .iter()
            .map(|pair| pair.key.as_str())
            .chain(left_out(text))
            .map(key_of)
            .collect();
        if replaced.contains(&key_of(&head)) {
            faults.0.push(place.fault(ParseError::new(
                format!("{head} comes from the site file"),
                "leave it out here",
            )));
            continue;
        }
        record.retain(|pair| !replaced.contains(&key_of(&pair.key)));
        record.extend(added);
    }
}
