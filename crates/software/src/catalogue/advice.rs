//! What to tell someone whose script names a module, or a command, that is not there.

use site::ModuleName;
use site::text::quoted;

use super::index::Row;
use super::search::nearest;
use super::{Catalogue, Whose};
use crate::script;

const MOST_WARNINGS: usize = 10;
const MOST_PROVIDERS: usize = 3;

/// As Lmod has it: `a` loads `a/1.2`, and so does `a/1`.
fn answers_to(row: &Row, asked: &str) -> bool {
    let rest = row.name.strip_prefix(asked.trim_end_matches('/'));
    let is_gap = |c| c == '/' || asked.contains('/') && ".-_".contains(c);
    rest.is_some_and(|rest| rest.is_empty() || rest.starts_with(is_gap))
}

fn shared_start(a: &str, b: &str) -> usize {
    let pairs = a.chars().zip(b.chars());
    pairs.take_while(|(a, b)| a.eq_ignore_ascii_case(b)).count()
}

impl Catalogue {
    /// What counts before being the newest: it is not deprecated, and every type of node has it.
    fn merits(&self, row: &Row) -> [bool; 2] {
        let is_for_some = row.routes.split('/').next() == Some(ModuleName::TARGET);
        [self.deprecation(row.name).is_none(), !is_for_some]
    }

    /// Whether `module load` would find it, after whatever must come before.
    pub fn has(&self, module: &str, whose: Whose) -> bool {
        let asked = module.strip_suffix("/default").unwrap_or(module);
        let body = self.body();
        let mut rows = body.packages(whose).flat_map(|(_, rows)| rows);
        rows.any(|row| answers_to(row, asked.strip_suffix(".lua").unwrap_or(asked)))
    }

    /// The line that loads it, or else what was most likely meant by it.
    pub fn nearest_load(&self, module: &str, whose: Whose) -> Option<String> {
        let (body, lower) = (self.body(), module.to_lowercase());
        let names = || body.packages(whose).map(|(entry, _)| entry.name);
        let named = |name: &str| names().find(|other| other.eq_ignore_ascii_case(name));
        let name = lower.rsplit_once('/').map_or(&*lower, |(name, _)| name);
        // Such as python3, or gcc-12.
        let stem = name.trim_end_matches(|c: char| !c.is_alphabetic());
        let meant = (names().find(|&name| module.rsplit_once('/').map_or(module, |m| m.0) == name))
            .or_else(|| named(name))
            .or_else(|| nearest(name, names()))
            .or_else(|| named(stem))?;
        let version = module.rsplit_once('/').map_or("", |(_, version)| version);
        let likeness = |row: &&Row| {
            let own = row.name.get(meant.len() + 1..).unwrap_or("");
            (
                row.name == module,
                shared_start(own, version),
                self.merits(row),
            )
        };
        let packages = body
            .packages(whose)
            .filter(|(entry, _)| entry.name == meant);
        let rows = Vec::from_iter(packages.flat_map(|(_, rows)| rows).filter(|r| !r.is_hidden));
        rows.into_iter().rev().max_by_key(likeness)?.loads().next()
    }

    /// For the newest of each package that has this command, the line that loads it.
    pub fn providers(&self, command: &str, whose: Whose) -> Vec<String> {
        let has = |commands: &str| commands.split(' ').any(|one| one == command);
        let body = self.body();
        let mut packages = Vec::from_iter(body.packages(whose).filter(|(e, _)| has(e.commands)));
        packages.sort_by_key(|(entry, _)| usize::MAX - shared_start(entry.name, command));
        let newest = packages.into_iter().filter_map(|(_, rows)| {
            let rows = rows
                .iter()
                .filter(|r| !r.is_hidden && r.commands.is_none_or(has));
            rows.rev().max_by_key(|row| self.merits(row))
        });
        let lines = newest.filter_map(|row| row.loads().next());
        lines.take(MOST_PROVIDERS).collect()
    }

    /// Of the modules that a script loads and that do not exist, or are deprecated.
    pub fn warnings(&self, script: &str, whose: Whose) -> Vec<String> {
        if self.modules(&|_| true).is_empty() {
            return Vec::new();
        }
        let warning = |(line, module): (usize, &str)| {
            if self.has(module, whose) {
                let message = self.deprecation(module)?;
                return Some(format!("line {line}: {module} is deprecated: {message}"));
            }
            let advice = match self.nearest_load(module, whose) {
                Some(load) => format!("did you mean `{load}`?"),
                None => "`hpcsite software search` shows what there is".to_owned(),
            };
            let module = quoted(module);
            Some(format!(
                "line {line}: there is no module {module}; {advice}"
            ))
        };
        let warnings = script::modules_loaded(script)
            .into_iter()
            .filter_map(warning);
        warnings.take(MOST_WARNINGS).collect()
    }

    /// The fix for output in which a command or a module was not found, if the catalogue has one.
    pub fn fix_for_command(&self, seen: &str, whose: Whose) -> Option<String> {
        let command = script::missing_command(seen)?;
        let providers = self.providers(command, whose);
        let (first, others) = providers.split_first()?;
        let others = String::from_iter(others.iter().map(|line| format!(", or `{line}`")));
        Some(format!(
            "{command} is in a module. Put `{first}`{others} before it in the script."
        ))
    }

    pub fn fix_for_module(&self, seen: &str, whose: Whose) -> Option<String> {
        let module = script::missing_module(seen)?;
        let load = self.nearest_load(module, whose)?;
        Some(match self.has(module, whose) {
            true => format!("Load it with `{load}`."),
            false => format!(
                "There is no module {}. The nearest is `{load}`.",
                quoted(module)
            ),
        })
    }
}
