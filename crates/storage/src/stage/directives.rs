//! The `#HPCSITE` lines of a job script.

use std::path::{Component, Path, PathBuf};

use serde::{Deserialize, Serialize};
use site::{EngineKind, Site, suggest, text};

use crate::{Error, Result};

const MARK: &str = "#HPCSITE";
const VERBS: [&str; 4] = ["stage-in", "stage-out", "checkpoint", "stage-on"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Way {
    In,
    Out,
    /// In if it exists, and out in any case.
    Checkpoint,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Transfer {
    pub way: Way,
    pub what: PathBuf,
    /// The folder at the other end.
    pub folder: PathBuf,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Directives {
    pub transfers: Vec<Transfer>,
    /// To the site's shared fast storage, rather than to each node's own.
    pub is_shared: bool,
    #[serde(skip)]
    pub warnings: Vec<String>,
}

/// Quick enough to ask of every script.
pub fn is_mentioned(script: &[u8]) -> bool {
    (script.split(|&byte| byte == b'\n'))
        .any(|line| line.trim_ascii_start().starts_with(MARK.as_bytes()))
}

/// `$NAME`, `${NAME}` and a leading `~`.
fn expand(word: &str, variable: &dyn Fn(&str) -> Option<String>) -> Result<PathBuf> {
    let word = match word
        .strip_prefix('~')
        .filter(|rest| rest.is_empty() || rest.starts_with('/'))
    {
        Some(rest) => format!("${{HOME}}{rest}"),
        None => word.to_owned(),
    };
    let (mut path, mut rest) = (String::new(), &*word);
    while let Some((plain, after)) = rest.split_once('$') {
        let end = after.find(|c: char| !c.is_ascii_alphanumeric() && c != '_');
        let braced = after
            .strip_prefix('{')
            .and_then(|inner| inner.split_once('}'));
        let (name, later) = braced.unwrap_or(after.split_at(end.unwrap_or(after.len())));
        if name.is_empty() {
            return Err(Error::about(
                &word,
                "has a $ with no name after it",
                "write it like ${SLURM_JOB_ID}",
            ));
        }
        let value = variable(name)
            .filter(|value| !value.is_empty())
            .ok_or_else(|| {
                Error::new(
                    format!("${name} is not set"),
                    "export it before you submit the job",
                )
            })?;
        path.extend([plain, &value]);
        rest = later;
    }
    Ok(PathBuf::from(path + rest).components().collect())
}

fn inside(path: &Path) -> Result {
    match path
        .components()
        .all(|part| matches!(part, Component::Normal(_) | Component::CurDir))
    {
        true => Ok(()),
        false => Err(Error::about(
            &path.to_string_lossy(),
            "is not inside the staging folder",
            "give it relative to $HPCSITE_STAGE, with no ..",
        )),
    }
}

impl Directives {
    /// As `#SBATCH` lines are, they are read up to the first command.
    pub fn parse(script: &[u8], variable: &dyn Fn(&str) -> Option<String>) -> Result<Directives> {
        let (mut found, mut faults, mut has_begun) = (Directives::default(), Vec::new(), false);
        for (number, line) in (1..).zip(String::from_utf8_lossy(script).lines()) {
            let line = line.trim();
            match line
                .strip_prefix(MARK)
                .filter(|rest| rest.starts_with(char::is_whitespace))
            {
                Some(_) if has_begun => (found.warnings).push(format!(
                    "line {number} is not read: it is {MARK} after the first command"
                )),
                Some(rest) => faults.extend(found.add(rest, variable).err().map(|it| (number, it))),
                None => has_begun |= !line.is_empty() && !line.starts_with('#'),
            }
        }
        let causes = faults
            .iter()
            .map(|(number, fault)| format!("line {number}: {}", fault.cause));
        let causes = causes.collect::<Vec<_>>().join("\n");
        (faults.into_iter().next()).map_or(Ok(found), |(_, first)| {
            Err(Error::new(causes, first.remedy))
        })
    }

    /// Checks a script at its submission, when the job's own variables are not yet known.
    pub fn check(script: &[u8], site: &Site) -> Result<Vec<String>> {
        if !is_mentioned(script) {
            return Ok(Vec::new());
        }
        let found = Directives::parse(script, &|_| Some("x".to_owned()))?;
        let has_hooks = site.slurm.hooks.is_some() && site.storage.temporary.is_some();
        if site.engine == EngineKind::Slurm && !has_hooks && !found.transfers.is_empty() {
            return Err(Error::new(
                "the script stages files, and this site's Slurm is not set up for that",
                "an administrator can add temporary to [storage], and hooks to [slurm]",
            ));
        }
        match found.is_shared && site.storage.shared.is_none() {
            true => Err(no_shared_storage()),
            false => Ok(found.warnings),
        }
    }

    fn add(&mut self, line: &str, variable: &dyn Fn(&str) -> Option<String>) -> Result {
        let words = text::words(line)?;
        let words: Vec<_> = words.iter().map(String::as_str).collect();
        let verb = words
            .first()
            .unwrap_or(&"")
            .trim_start_matches('-')
            .to_lowercase()
            .replace('_', "-");
        let usage = |form: &str| {
            Error::new(
                format!("{verb} has the wrong words after it"),
                format!("write {MARK} {verb} {form}"),
            )
        };
        let (way, form) = match (&*verb, words.get(1..).unwrap_or_default()) {
            ("stage-in", _) => (Way::In, "SOURCE [FOLDER]"),
            ("stage-out", _) => (Way::Out, "NAME [FOLDER]"),
            ("checkpoint", _) => (Way::Checkpoint, "NAME [FOLDER]"),
            ("stage-on", [place]) if ["local", "shared"].contains(&&*place.to_lowercase()) => {
                self.is_shared = place.eq_ignore_ascii_case("shared");
                return Ok(());
            }
            ("stage-on", _) => return Err(usage("local, or shared")),
            _ => {
                let meant =
                    suggest::nearest(&verb, VERBS).map(|meant| format!("did you mean {meant}?"));
                let remedy = meant.unwrap_or(format!("use one of {}", VERBS.join(", ")));
                return Err(Error::about(&verb, "is not a directive", remedy));
            }
        };
        let (what, folder) = match words[1..] {
            [what] if !what.is_empty() => (expand(what, variable)?, PathBuf::new()),
            [what, folder] if !what.is_empty() => {
                (expand(what, variable)?, expand(folder, variable)?)
            }
            _ => return Err(usage(form)),
        };
        inside(if way == Way::In { &folder } else { &what })?;
        let starred = if way == Way::Checkpoint {
            Some(&*what)
        } else {
            what.parent()
        };
        if what.file_name().is_none()
            || starred.is_some_and(|it| it.to_string_lossy().contains('*'))
        {
            let remedy =
                "name a file or a folder; its last name may have a *, but not a checkpoint's";
            return Err(Error::about(words[1], "cannot be staged", remedy));
        }
        self.transfers.push(Transfer { way, what, folder });
        Ok(())
    }
}

pub fn no_shared_storage() -> Error {
    Error::new(
        "the script stages on shared storage, and this site has none",
        "leave out stage-on, to use each node's own",
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(lines: &str) -> Result<Directives> {
        let variable = |name: &str| ["HOME", "ID"].contains(&name).then(|| format!("/{name}"));
        Directives::parse(format!("#!/bin/sh\n{lines}").as_bytes(), &variable)
    }

    #[test]
    fn directives_are_read_up_to_the_first_command() {
        let found = parse("#HPCSITE Stage_In '~/a b/' in # why\r\n #HPCSITE stage-out *.h5 r${ID}x$ID\nrun\n#HPCSITE stage-on shared").unwrap();
        let ends: Vec<_> = (found.transfers.iter())
            .map(|it| {
                (
                    it.way,
                    it.what.to_str().unwrap(),
                    it.folder.to_str().unwrap(),
                )
            })
            .collect();
        assert_eq!(
            ends,
            [(Way::In, "/HOME/a b", "in"), (Way::Out, "*.h5", "r/IDx/ID")]
        );
        assert!(!found.is_shared && found.warnings[0].starts_with("line 5 is not read"));
    }

    #[test]
    fn each_fault_has_its_line() {
        let wrong = [
            "stagein a",
            "stage-in",
            "stage-in a /b",
            "stage-out ../a",
            "stage-in $NONE",
            "stage-in a$",
            "checkpoint c*",
            "stage-in /",
            "stage-on tape",
            "stage-in 'a",
            "# only",
        ];
        let fault = parse(&wrong.map(|line| format!("#HPCSITE {line}\n")).concat()).unwrap_err();
        assert_eq!(fault.cause.lines().count(), wrong.len(), "{fault}");
        assert!(fault.cause.starts_with("line 2: ") && fault.remedy == "did you mean stage-in?");
    }
}
