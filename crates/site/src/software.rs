//! The software that a centre declares: packages, containers and programming environments.

use std::path::PathBuf;
use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};

use crate::{ParseError, ProjectName};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Software {
    /// The folder that hpcsite publishes into. Without it, one in the centre's home.
    pub root: Option<PathBuf>,
    /// Module trees that hpcsite searches and leaves alone.
    pub modulepath: Vec<PathBuf>,
    /// Where Lmod's hook leaves its records.
    pub loads: Option<PathBuf>,
    /// Pays for builds.
    pub project: Option<ProjectName>,
    /// sbatch's options for a build.
    pub build: Vec<String>,
    /// Lmod's own folder, which has `init` and `libexec`.
    pub lmod: Option<PathBuf>,
    /// Each is a program and its first arguments.
    pub easybuild: Vec<String>,
    pub apptainer: Vec<String>,
    pub easyconfigs: Vec<PathBuf>,
    /// What containers see besides the storage areas.
    pub binds: Vec<PathBuf>,
    /// The modules that give a job JupyterLab.
    pub notebook: Vec<ModuleName>,
    pub defaults: Vec<ModuleName>,
    pub targets: Vec<Target>,
    pub declared: Vec<Declared>,
}

/// What differs on one type of node.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Target {
    pub node_type: String,
    /// As compilers name its processor.
    pub arch: Option<String>,
    pub defaults: Vec<ModuleName>,
}

/// One module of the stack.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Declared {
    pub module: ModuleName,
    pub about: String,
    /// A shell command that must succeed with the module loaded.
    pub test: Option<String>,
    /// The types of node that each get their own. Empty means one for all.
    pub types: Vec<String>,
    pub origin: Origin,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Origin {
    Easyconfig(String),
    /// It was installed by hand.
    Prefix(PathBuf),
    /// A spec that Spack has installed.
    Spack(String),
    Container(Container),
    Toolchain(Toolchain),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Container {
    /// A file, or a registry's reference.
    pub image: String,
    /// What that must be.
    pub digest: Option<ImageDigest>,
    /// With none, the module's own name runs the image.
    pub commands: Vec<CommandName>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Toolchain {
    pub modules: Vec<ModuleName>,
    /// What `cc`, `CC` and `ftn` run. It lacks one that is empty.
    pub compilers: [Vec<String>; 3],
    /// What goes before the name of a processor, such as `-march=`.
    pub arch_flag: String,
    /// Added when linking.
    pub libraries: Vec<String>,
    pub environment: Vec<(String, String)>,
}

impl Toolchain {
    pub const WRAPPERS: [&str; 3] = ["cc", "CC", "ftn"];
}

/// A path that can stand in `PATH`, in a bind and in what Lmod gives a shell.
pub fn software_path(text: &str) -> Result<PathBuf, ParseError> {
    let is_odd = |c: char| c.is_control() || ":,$`\"\\".contains(c);
    match text.starts_with('/') {
        true if !text.contains(is_odd) => Ok(std::path::Path::new(text).components().collect()),
        true => Err(ParseError::about(
            text,
            "cannot be part of a search path",
            "choose a folder without : , $ ` \" or \\ in its name",
        )),
        false => Err(ParseError::about(
            text,
            "is not a full path",
            "start it with /",
        )),
    }
}

fn is_word(text: &str) -> bool {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_.+".contains(c);
    text.len() <= 128
        && text.starts_with(|c: char| c.is_ascii_alphanumeric())
        && text.chars().all(is_plain)
}

fn check_module(text: &str) -> Result<String, ParseError> {
    let is_part = |part| is_word(part) && part != "default" && !part.ends_with(".lua");
    match text.split('/').count() <= 4 && text.split('/').all(is_part) {
        true => Ok(text.to_owned()),
        false => Err(ParseError::about(
            text,
            "is not a module's name",
            "write it like GROMACS/2024.1, in letters, digits, '-', '_', '.' and '+'",
        )),
    }
}

fn check_command(text: &str) -> Result<String, ParseError> {
    let remedy = "give its name without a folder, in letters, digits, '-', '_', '.' and '+'";
    let fault = || ParseError::about(text, "is not a command's name", remedy);
    is_word(text).then(|| text.to_owned()).ok_or_else(fault)
}

fn check_digest(text: &str) -> Result<String, ParseError> {
    let lower = text.to_ascii_lowercase();
    let hex = lower.strip_prefix("sha256:").unwrap_or(&lower);
    match hex.len() == 64 && hex.chars().all(|c| c.is_ascii_hexdigit()) {
        true => Ok(format!("sha256:{hex}")),
        false => Err(ParseError::about(
            text,
            "is not a digest",
            "write sha256: and the 64 digits that `sha256sum` prints",
        )),
    }
}

macro_rules! checked {
    ($(#[$doc:meta])* $name:ident, $check:ident) => {
        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        #[serde(try_from = "String")]
        pub struct $name(String);

        impl $name {
            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl FromStr for $name {
            type Err = ParseError;

            fn from_str(text: &str) -> Result<Self, ParseError> {
                $check(text).map(Self)
            }
        }

        impl TryFrom<String> for $name {
            type Error = ParseError;

            fn try_from(text: String) -> Result<Self, ParseError> {
                text.parse()
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(&self.0)
            }
        }
    };
}

checked!(
    /// Such as `GROMACS/2024.1`. It is safe as a path, in Lua and in a shell.
    ModuleName,
    check_module
);
checked!(CommandName, check_command);
checked!(
    /// `sha256:` and 64 digits.
    ImageDigest,
    check_digest
);

impl ModuleName {
    /// hpcsite's own modules, which each open a further tree.
    pub const TARGET: &str = "target";
    pub const PROJECT: &str = "project";

    /// Without its version.
    pub fn package(&self) -> &str {
        self.0.rsplit_once('/').map_or(&self.0, |(name, _)| name)
    }

    /// Refuses what no new module may be called.
    pub fn for_publishing(self) -> Result<ModuleName, ParseError> {
        match self.0.split_once('/') {
            Some((Self::TARGET | Self::PROJECT, _)) => Err(ParseError::about(
                &self.0,
                "is among hpcsite's own modules",
                "choose another name",
            )),
            Some(_) => Ok(self),
            None => Err(ParseError::about(
                &self.0,
                "has no version",
                format!("write it like {self}/1.0"),
            )),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_modules_name_can_carry_no_syntax_and_leave_no_folder() {
        for text in ["GROMACS/2024.1-foss-2023b", "gtk+/3.24", "bio/bwa/0.7", "R"] {
            assert_eq!(text.parse::<ModuleName>().unwrap().as_str(), text);
        }
        for text in ["", "a/", "/a", "a/../b", "a b", "a/$(b)", "a\"", "a/1.lua"] {
            assert!(text.parse::<ModuleName>().is_err(), "{text}");
        }
        assert!(serde_json::from_str::<ModuleName>("\"../x\"").is_err());
    }
}
