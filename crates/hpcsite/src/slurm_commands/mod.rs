//! Slurm's commands, one file each. They keep Slurm's options, messages and exit statuses.

mod allocation;
mod salloc;
mod sinteract;
mod srun;

use std::ffi::OsString;
use std::process::ExitCode;

use crate::failure::Outcome;

pub struct Command {
    pub name: &'static str,
    /// One line for `hpcsite --help`.
    pub about: &'static str,
    /// Takes the arguments after the command's name.
    main: fn(Vec<OsString>) -> Outcome,
}

pub const COMMANDS: &[Command] = &[
    Command {
        name: "srun",
        about: "Run tasks in this job, or in a new one",
        main: srun::main,
    },
    Command {
        name: "salloc",
        about: "Get an allocation, and run a command or a shell in it",
        main: salloc::main,
    },
    Command {
        name: "sinteract",
        about: "Start a shell in a new job",
        main: sinteract::main,
    },
];

pub fn named(name: &str) -> Option<&'static Command> {
    COMMANDS.iter().find(|command| command.name == name)
}

impl Command {
    pub fn run(&self, args: Vec<OsString>) -> ExitCode {
        (self.main)(args).unwrap_or_else(|failure| failure.report(&format!("{}: ", self.name)))
    }
}
