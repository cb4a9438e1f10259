//! The modules that a shell script loads, and what a shell or Lmod says when one is missing.

/// Of the distinct modules in one script.
const MOST_MODULES: usize = 200;
/// What `ml` takes for something other than a module.
#[rustfmt::skip]
const VERBS: [&str; 34] = [
    "av", "avail", "category", "del", "delete", "describe", "disable", "display", "help", "is-avail", "is-loaded", "key", "keyword",
    "li", "list", "overview", "purge", "r", "refresh", "reload", "reset", "restore", "rm", "s", "save", "savelist", "show", "spider",
    "try-add", "try-load", "unload", "unuse", "update", "whatis",
];

/// A quick look, which spares most scripts the catalogue.
pub fn loads_modules(script: &[u8]) -> bool {
    !modules_loaded(&String::from_utf8_lossy(script)).is_empty()
}

/// Each with its line. It stops where the script may have changed `MODULEPATH`, and passes over
/// names that the shell has yet to work out, and loads whose failure the script provides for.
pub fn modules_loaded(script: &str) -> Vec<(usize, &str)> {
    let (mut found, mut goes_on) = (Vec::<(usize, &str)>::new(), false);
    for (line, number) in script.lines().zip(1..) {
        let line = line.trim_start();
        let code = line.split(" #").next().filter(|_| !line.starts_with('#'));
        let code = code.unwrap_or_default().trim_end();
        if code.contains("MODULEPATH=") || code.contains("/cvmfs/") {
            break;
        }
        let mut is_loading = std::mem::take(&mut goes_on);
        for command in code.split([';', '&']) {
            let words = command.split_whitespace();
            let is_opening = |word: &&str| ["then", "else", "do", "{"].contains(word);
            let words = Vec::from_iter(words.skip_while(is_opening));
            let names = match words[..] {
                _ if std::mem::take(&mut is_loading) => &words[..],
                ["module" | "ml", ..] if words.contains(&"use") => return found,
                ["module" | "ml", ref rest @ ..] if !command.contains("||") => {
                    let verb = rest.iter().position(|word| !word.starts_with('-'));
                    match verb.map(|at| (rest[at], &rest[at + 1..])) {
                        Some(("load" | "add", names)) => names,
                        Some(("swap" | "switch" | "sw", [.., new])) => std::slice::from_ref(new),
                        Some((verb, _)) if words[0] == "ml" && !VERBS.contains(&verb) => rest,
                        _ => continue,
                    }
                }
                _ => continue,
            };
            goes_on = names.last() == Some(&"\\");
            for name in names
                .iter()
                .take_while(|name| !name.contains(['>', '<', '|', '(', '`']))
            {
                let name = name.trim_matches(['"', '\'']);
                let is_plain = |c: char| c.is_alphanumeric() || "/-_.+".contains(c);
                let is_name = name.starts_with(char::is_alphanumeric) && name.chars().all(is_plain);
                if is_name && found.len() < MOST_MODULES && found.iter().all(|old| old.1 != name) {
                    found.push((number, name));
                }
            }
        }
    }
    found
}

/// In what bash, dash, zsh, csh or `srun` says.
pub fn missing_command(line: &str) -> Option<&str> {
    let parts = Vec::from_iter(line.split(": ").map(str::trim));
    let is_complaint = |part: &&str| {
        let part = part.to_lowercase();
        ["command not found", "not found", "no such file"]
            .iter()
            .any(|s| part.starts_with(s))
    };
    match parts.iter().position(is_complaint)? {
        at if parts[at] == "command not found" && at + 1 < parts.len() => Some(parts[at + 1]),
        at => Some(parts[at.checked_sub(1)?]),
    }
}

/// In what Lmod or Environment Modules says.
pub fn missing_module(line: &str) -> Option<&str> {
    line.split(['"', '\'']).nth(1)
}
