//! The named parts of the lab and of the benchmarks.

use anyhow::{Context, Result};

pub struct Part<Run> {
    pub name: &'static str,
    pub about: &'static str,
    /// Lists of Debian's packages.
    pub packages: &'static [&'static [&'static str]],
    pub run: Run,
}

/// The parts with these names, or all if there are none, with their packages installed.
pub fn choose<'a, Run>(parts: &'a [Part<Run>], names: &[&str]) -> Result<Vec<&'a Part<Run>>> {
    let named = |name: &&str| {
        let part = parts.iter().find(|part| part.name == *name);
        part.with_context(|| format!("there is no part {name}; choose from\n{}", list(parts)))
    };
    let chosen: Vec<_> = match names {
        [] => parts.iter().collect(),
        names => names.iter().map(named).collect::<Result<_>>()?,
    };
    let packages: Vec<_> = chosen
        .iter()
        .flat_map(|part| part.packages.concat())
        .collect();
    crate::install::debian(&packages)?;
    Ok(chosen)
}

pub fn list<Run>(parts: &[Part<Run>]) -> String {
    parts
        .iter()
        .map(|Part { name, about, .. }| format!("    {name:<10}{about}\n"))
        .collect()
}
