//! Options from the command line, the environment and `#SBATCH` lines, read against one table.

mod getopt;
mod job;
mod reports;
mod table;

use std::ffi::OsString;
use std::fmt;

use site::{ParseError, text};

pub use self::job::{SALLOC, SBATCH, SRUN};
pub use self::reports::{
    SACCT, SACCTMGR, SBALANCE, SCANCEL, SCONTROL, SINFO, SPRIO, SQUEUE, SSHARE,
};
pub use self::table::{Command, Opt, Support, Takes};
use crate::script::Directive;

pub const COMMANDS: [&Command; 12] = [
    &SBATCH, &SRUN, &SALLOC, &SQUEUE, &SCANCEL, &SINFO, &SACCT, &SCONTROL, &SPRIO, &SSHARE,
    &SACCTMGR, &SBALANCE,
];

/// Where an option was given.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Origin {
    Directive {
        line: usize,
    },
    Variable(String),
    CommandLine,
    /// The fault is in the script as a whole, not in an option.
    Script,
}

/// A fault in an option, and where that option was given.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{origin}{fault}")]
pub struct OptionError {
    pub origin: Origin,
    pub fault: ParseError,
}

/// One use of an option.
#[derive(Clone, Debug)]
pub struct Given {
    pub option: &'static Opt,
    pub value: Option<String>,
    pub origin: Origin,
}

/// What a command was asked. Options go by their long names, and the last use of each counts.
#[derive(Clone, Debug)]
pub struct Options {
    command: &'static Command,
    /// From the weakest to the strongest: directives, then variables, then the command line.
    given: Vec<Given>,
    pub operands: Vec<OsString>,
}

impl Options {
    /// Reads the words after the command's name, and its variables in this process's environment.
    pub fn from_args(
        command: &'static Command,
        args: impl IntoIterator<Item = impl Into<OsString>>,
    ) -> Result<Self, OptionError> {
        Self::new(command, args, |name| std::env::var(name).ok())
    }

    pub fn new(
        command: &'static Command,
        args: impl IntoIterator<Item = impl Into<OsString>>,
        variable: impl Fn(&str) -> Option<String>,
    ) -> Result<Self, OptionError> {
        let mut given = Vec::new();
        for option in command.options() {
            let Some(suffix) = option.variable else {
                continue;
            };
            let name = format!("{}{suffix}", command.variable_prefix);
            let value = match (option.takes, variable(&name)) {
                (_, None) => continue,
                (Takes::Nothing, Some(off)) if matches!(&*off, "0" | "no" | "false") => continue,
                (Takes::Nothing, _) => None,
                (_, value) => value.filter(|value| !value.is_empty()),
            };
            if value.is_some() || !matches!(option.takes, Takes::Value(_)) {
                given.push(
                    Given {
                        option,
                        value,
                        origin: Origin::Variable(name),
                    }
                    .accepted()?,
                );
            }
        }
        let words = getopt::split(command, args.into_iter().map(Into::into))?;
        for (option, value) in words.options {
            given.push(
                Given {
                    option,
                    value,
                    origin: Origin::CommandLine,
                }
                .accepted()?,
            );
        }
        if let Some(stray) = words
            .operands
            .first()
            .filter(|_| command.operands.is_empty())
        {
            let remedy = format!("{} takes only options", command.name);
            return Err(
                ParseError::about(&stray.to_string_lossy(), "is not an option", remedy).into(),
            );
        }
        Ok(Self {
            command,
            given,
            operands: words.operands,
        })
    }

    /// Adds a script's `#SBATCH` lines, which yield to everything else.
    pub fn add_directives(&mut self, directives: &[Directive]) -> Result<(), OptionError> {
        let mut given = Vec::new();
        for Directive { line, words } in directives {
            let origin = Origin::Directive { line: *line };
            let here = |fault| OptionError {
                origin: origin.clone(),
                fault,
            };
            let words = getopt::split(self.command, words.iter().map(Into::into)).map_err(here)?;
            if let Some(stray) = words.operands.first() {
                return Err(here(stray_word(&stray.to_string_lossy())));
            }
            for (option, value) in words.options {
                given.push(
                    Given {
                        option,
                        value,
                        origin: origin.clone(),
                    }
                    .accepted()?,
                );
            }
        }
        self.given.splice(..0, given);
        Ok(())
    }

    pub fn command(&self) -> &'static Command {
        self.command
    }

    /// Every use of any of these options, from the weakest to the strongest.
    pub fn all_of(&self, names: &[&str]) -> impl DoubleEndedIterator<Item = &Given> {
        let known = |name: &&str| {
            COMMANDS
                .iter()
                .flat_map(|c| c.options())
                .any(|o| o.long == *name)
        };
        debug_assert!(names.iter().all(known), "{names:?} is in no table");
        self.given
            .iter()
            .filter(move |given| names.contains(&given.option.long))
    }

    /// The strongest of some options that override one another.
    pub fn last_of(&self, names: &[&str]) -> Option<&Given> {
        self.all_of(names).next_back()
    }

    pub fn get(&self, name: &str) -> Option<&Given> {
        self.last_of(&[name])
    }

    pub fn has(&self, name: &str) -> bool {
        self.get(name).is_some()
    }

    pub fn value(&self, name: &str) -> Option<&str> {
        self.get(name)?.value.as_deref()
    }

    /// The option's value as `parse` reads it. A fault names the option and where it was given.
    pub fn parse<T>(
        &self,
        name: &str,
        parse: impl FnOnce(&str) -> Result<T, ParseError>,
    ) -> Result<Option<T>, OptionError> {
        self.get(name)
            .filter(|given| given.value.is_some())
            .map(|g| g.parse(parse))
            .transpose()
    }

    /// The comma-separated items of every use of an option. The command line replaces a variable.
    pub fn list<T>(
        &self,
        name: &str,
        parse: impl Fn(&str) -> Result<T, ParseError>,
    ) -> Result<Vec<T>, OptionError> {
        let origin = self.get(name).map(|last| &last.origin);
        let mut items = Vec::new();
        for given in self
            .all_of(&[name])
            .filter(|given| Some(&given.origin) == origin)
        {
            for item in crate::syntax::items(given.text()) {
                items.push(given.parse(|_| parse(item))?);
            }
        }
        Ok(items)
    }

    /// One line for each option that was given and has no effect here.
    pub fn warnings(&self) -> Vec<String> {
        let mut warnings = Vec::new();
        for option in self.command.options() {
            if let Support::NoEffect(why) = option.support
                && let Some(given) = self.given.iter().rfind(|g| g.option.long == option.long)
            {
                warnings.push(format!(
                    "{}--{} has no effect here: {why}",
                    given.origin, option.long
                ));
            }
        }
        warnings
    }

    /// What to print instead of working, if help or the version was asked for.
    pub fn information(&self) -> Option<String> {
        let asked = self.last_of(&["help", "usage", "version"])?;
        Some(if asked.is("version") {
            crate::version() + "\n"
        } else {
            self.command.help()
        })
    }
}

fn stray_word(word: &str) -> ParseError {
    let remedy = match word {
        "hetjob" | "packjob" => "heterogeneous jobs are not supported: submit each part as a job",
        _ if word.starts_with(['–', '—', '−']) => "retype its dash as two plain hyphens",
        _ => "remove it, or quote the value that it belongs to",
    };
    ParseError::new(
        format!("stray word {} in #SBATCH", text::quoted(word)),
        remedy,
    )
}

impl Given {
    pub fn is(&self, name: &str) -> bool {
        self.option.long == name
    }

    /// The value, which is empty if there is none.
    pub fn text(&self) -> &str {
        self.value.as_deref().unwrap_or_default()
    }

    pub fn parse<T>(
        &self,
        parse: impl FnOnce(&str) -> Result<T, ParseError>,
    ) -> Result<T, OptionError> {
        parse(self.text()).map_err(|ParseError { cause, remedy }| {
            self.error(
                format!("Invalid --{} specification: {cause}", self.option.long),
                remedy,
            )
        })
    }

    pub fn error(&self, cause: impl Into<String>, remedy: impl Into<String>) -> OptionError {
        OptionError {
            origin: self.origin.clone(),
            fault: ParseError::new(cause, remedy),
        }
    }

    fn accepted(self) -> Result<Self, OptionError> {
        match self.option.support {
            Support::Refused(remedy) => {
                Err(self.error(format!("--{} is not supported", self.option.long), remedy))
            }
            _ => Ok(self),
        }
    }
}

impl OptionError {
    pub(crate) fn in_script(fault: ParseError) -> Self {
        Self {
            origin: Origin::Script,
            fault,
        }
    }
}

impl From<ParseError> for OptionError {
    fn from(fault: ParseError) -> Self {
        Self {
            origin: Origin::CommandLine,
            fault,
        }
    }
}

/// As the start of a message.
impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Directive { line } => write!(f, "line {line} of the script: "),
            Self::Variable(name) => write!(f, "{name}: "),
            Self::CommandLine | Self::Script => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    fn read(command: &'static Command, line: &str) -> Result<Options, String> {
        Options::new(command, line.split(' '), |_| None).map_err(|error| error.to_string())
    }

    #[test]
    fn reads_words_as_getopt_long_does() {
        let options = read(&SBATCH, "-HWn4 --part=gpu --time 5 --nice job.sh -n 9").unwrap();
        assert!(options.has("hold") && options.has("wait") && options.has("nice"));
        let values = ["ntasks", "partition", "time", "nice"].map(|name| options.value(name));
        assert_eq!(values, [Some("4"), Some("gpu"), Some("5"), None]);
        assert_eq!(options.operands, ["job.sh", "-n", "9"]);
        assert_eq!(
            read(&SCANCEL, "7 --signal TERM 8").unwrap().operands,
            ["7", "8"]
        );
    }

    #[test]
    fn bad_options_get_a_remedy() {
        for (line, expected) in [
            ("--partiton=a", "did you mean --partition?"),
            ("--gpus-per=1", "is ambiguous"),
            ("-t", "requires an argument"),
            ("--hold=yes", "doesn't allow an argument"),
            ("-z", "invalid option -- 'z'"),
            ("--uid=7", "--uid is not supported"),
        ] {
            let error = read(&SBATCH, line).unwrap_err();
            assert!(error.contains(expected), "{error}");
        }
    }

    #[test]
    fn a_later_releases_options_are_known_and_take_no_abbreviation_away() {
        let options = read(&SBATCH, "--res=a --spread --ext=1:2 --seg=4").unwrap();
        for name in ["reservation", "spread-job", "extra-node-info", "segment"] {
            assert!(options.has(name), "{name}");
        }
        assert!(read(&SQUEUE, "--noh").unwrap().has("noheader"));
        let refusal = read(&SRUN, "--tres-per-task=cpu=2").unwrap_err();
        assert!(refusal.contains("use --cpus-per-task"), "{refusal}");
    }

    #[test]
    fn options_without_effect_are_named_once() {
        let warnings = read(&SBATCH, "--qos=low --qos=high").unwrap().warnings();
        assert!(matches!(&warnings[..], [one] if one.starts_with("--qos has no effect")));
    }

    #[test]
    fn no_command_has_an_option_twice() {
        for command in COMMANDS {
            let mut seen = HashSet::new();
            for option in command.options() {
                for name in option
                    .names()
                    .map(str::to_owned)
                    .chain(option.short.map(String::from))
                {
                    assert!(
                        seen.insert(name.clone()),
                        "{} has {name} twice",
                        command.name
                    );
                }
            }
        }
    }
}
