//! The licences of the crates that go into the binary.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use crate::workspace;

/// None asks more of whoever ships the binary than to pass its notice on.
const ALLOWED: [&str; 11] = [
    "0BSD",
    "Apache-2.0",
    "Apache-2.0 WITH LLVM-exception",
    "BSD-2-Clause",
    "BSD-3-Clause",
    "CDLA-Permissive-2.0",
    "ISC",
    "MIT",
    "Unicode-3.0",
    "Unlicense",
    "Zlib",
];

fn cargo(args: &str) -> Result<Vec<u8>> {
    let mut cargo = Command::new(env!("CARGO"));
    let ran = cargo
        .args(args.split(' '))
        .current_dir(workspace::root())
        .output()?;
    ensure!(
        ran.status.success(),
        "{}",
        String::from_utf8_lossy(&ran.stderr)
    );
    Ok(ran.stdout)
}

/// Other people's, by name and version.
fn linked() -> Result<BTreeMap<String, Value>> {
    let tree = String::from_utf8(cargo(
        "tree --locked -p hpcsite --edges normal --prefix none",
    )?)?;
    let names = BTreeSet::from_iter(tree.lines().filter_map(|line| line.split(" (").next()));
    let metadata: Value = serde_json::from_slice(&cargo(
        "metadata --locked --format-version 1 --filter-platform host-tuple",
    )?)?;
    let packages = metadata["packages"]
        .as_array()
        .context("no packages")?
        .iter();
    let named = |one: &Value| {
        Some((
            format!("{} v{}", one["name"].as_str()?, one["version"].as_str()?),
            one.clone(),
        ))
    };
    let theirs = packages
        .filter(|one| !one["source"].is_null())
        .filter_map(named);
    let linked = BTreeMap::from_iter(theirs.filter(|(name, _)| names.contains(name.as_str())));
    ensure!(!linked.is_empty(), "cargo lists no dependencies");
    Ok(linked)
}

/// Of an SPDX expression, in which AND binds tighter than OR.
fn is_allowed(expression: &str) -> bool {
    let innermost = expression
        .split_once(')')
        .and_then(|(before, after)| Some((before.rsplit_once('(')?, after)));
    if let Some(((before, inner), after)) = innermost {
        let stand_in = if is_allowed(inner) {
            ALLOWED[0]
        } else {
            "refused"
        };
        return is_allowed(&format!("{before}{stand_in}{after}"));
    }
    let all_allowed = |choice: &str| {
        choice
            .split(" AND ")
            .all(|name| ALLOWED.contains(&name.trim()))
    };
    expression
        .replace('/', " OR ")
        .split(" OR ")
        .any(all_allowed)
}

pub fn check() -> Result<()> {
    let mut refused = linked()?;
    refused.retain(|_, one| !one["license"].as_str().is_some_and(is_allowed));
    let listed = refused
        .iter()
        .map(|(name, one)| format!("\n  {name}: {}", one["license"]));
    ensure!(
        refused.is_empty(),
        "these licences are not allowed:{}",
        String::from_iter(listed)
    );
    Ok(())
}

/// Each crate's licence, and the texts that it ships, of which each is given once.
pub fn notices() -> Result<String> {
    let (mut list, mut texts) = (String::new(), BTreeMap::<_, Vec<_>>::new());
    for (name, one) in linked()? {
        list += &format!("{name}: {}\n", one["license"].as_str().unwrap_or_default());
        let manifest = Path::new(one["manifest_path"].as_str().context("no manifest")?);
        for entry in manifest.with_file_name("").read_dir()?.flatten() {
            let file = entry.file_name().display().to_string().to_uppercase();
            if ["LICEN", "COPY", "NOTICE"]
                .iter()
                .any(|start| file.starts_with(start))
                && let Ok(text) = std::fs::read_to_string(entry.path())
            {
                texts.entry(text).or_default().push(name.clone());
            }
        }
    }
    let texts = texts
        .iter()
        .map(|(text, names)| format!("\n---- {}\n\n{text}", names.join(", ")));
    Ok(format!(
        "hpcsite is built with these crates.\n\n{list}{}",
        String::from_iter(texts)
    ))
}

#[test]
fn an_expression_is_allowed_if_some_choice_of_it_is() {
    for (expression, expected) in [
        ("MIT/Apache-2.0", true),
        ("GPL-3.0 OR MIT", true),
        ("(MIT OR GPL-3.0) AND Unicode-3.0", true),
        ("(MIT OR Apache-2.0) AND GPL-3.0", false),
        ("AGPL-3.0", false),
    ] {
        assert_eq!(is_allowed(expression), expected, "{expression}");
    }
}
