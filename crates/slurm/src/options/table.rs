//! The shape of an option table.

/// One of Slurm's commands.
#[derive(Debug)]
pub struct Command {
    pub name: &'static str,
    /// What follows the options in the usage line.
    pub operands: &'static str,
    pub about: &'static str,
    /// What the names of its environment variables start with.
    pub variable_prefix: &'static str,
    /// The first operand is a program, and what follows it is that program's business.
    pub runs_operand: bool,
    pub tables: &'static [&'static [Opt]],
}

#[derive(Debug)]
pub struct Opt {
    pub long: &'static str,
    pub short: Option<char>,
    pub alias: Option<&'static str>,
    pub takes: Takes,
    /// The environment variable that also sets it, less the command's prefix.
    pub variable: Option<&'static str>,
    pub support: Support,
    /// Slurm added it after the release that hpcsite follows.
    pub is_later: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Takes {
    Nothing,
    Value(&'static str),
    /// Only when attached, as in `--nice=5` or `-K1`.
    Optional(&'static str),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Support {
    /// With what it does.
    Honoured(&'static str),
    /// Accepted with a warning, which says why.
    NoEffect(&'static str),
    /// With what to do instead.
    Refused(&'static str),
}

pub(super) const fn honoured(long: &'static str, about: &'static str) -> Opt {
    Opt::new(long, Support::Honoured(about))
}

pub(super) const fn no_effect(long: &'static str, why: &'static str) -> Opt {
    Opt::new(long, Support::NoEffect(why))
}

pub(super) const fn refused(long: &'static str, remedy: &'static str) -> Opt {
    Opt::new(long, Support::Refused(remedy))
}

impl Opt {
    const fn new(long: &'static str, support: Support) -> Self {
        Self {
            long,
            short: None,
            alias: None,
            takes: Takes::Nothing,
            variable: None,
            support,
            is_later: false,
        }
    }

    pub(super) const fn short(self, letter: char) -> Self {
        Self {
            short: Some(letter),
            ..self
        }
    }

    pub(super) const fn alias(self, name: &'static str) -> Self {
        Self {
            alias: Some(name),
            ..self
        }
    }

    pub(super) const fn value(self, name: &'static str) -> Self {
        Self {
            takes: Takes::Value(name),
            ..self
        }
    }

    pub(super) const fn optional(self, name: &'static str) -> Self {
        Self {
            takes: Takes::Optional(name),
            ..self
        }
    }

    pub(super) const fn env(self, suffix: &'static str) -> Self {
        Self {
            variable: Some(suffix),
            ..self
        }
    }

    pub(super) const fn later(self) -> Self {
        Self {
            is_later: true,
            ..self
        }
    }

    pub(super) fn names(&self) -> impl Iterator<Item = &'static str> {
        std::iter::once(self.long).chain(self.alias)
    }

    /// As a manual writes it: `-t, --time=TIME`.
    pub fn spelling(&self) -> String {
        let short = self
            .short
            .map(|letter| format!("-{letter}, "))
            .unwrap_or_default();
        let alias = self
            .alias
            .map(|alias| format!("--{alias}, "))
            .unwrap_or_default();
        let value = match self.takes {
            Takes::Nothing => String::new(),
            Takes::Value(name) => format!("={name}"),
            Takes::Optional(name) => format!("[={name}]"),
        };
        format!("{short}{alias}--{}{value}", self.long)
    }
}

impl Command {
    pub fn options(&self) -> impl Iterator<Item = &'static Opt> + Clone + use<> {
        self.tables.iter().copied().flatten()
    }

    /// What `--help` prints.
    pub fn help(&self) -> String {
        let usage = format!("Usage: {} [OPTIONS] {}", self.name, self.operands);
        let mut help = format!("{}\n\n{}\n\n", self.about, usage.trim_end());
        for option in self.options() {
            if let Support::Honoured(about) = option.support {
                let indent = if option.short.is_some() { "" } else { "    " };
                help += &format!(
                    "  {:<35} {about}\n",
                    format!("{indent}{}", option.spelling())
                );
            }
        }
        help + "\nSlurm's other options draw a warning or are refused: see docs/slurm-options.md.\n"
    }
}
