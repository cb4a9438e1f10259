//! Slurm's commands, one file each. They keep Slurm's options, messages and exit statuses.

mod allocation;
mod common;
mod sacct;
mod sacctmgr;
mod salloc;
mod sbalance;
mod sbatch;
mod scancel;
mod scontrol;
mod sinfo;
mod sinteract;
mod sprio;
mod squeue;
mod srun;
mod sshare;

use std::ffi::OsString;
use std::process::ExitCode;

use crate::failure::Outcome;
use crate::on_slurm;

pub struct Command {
    pub name: &'static str,
    /// One line for `hpcsite --help`.
    pub about: &'static str,
    /// Takes the arguments after the command's name.
    main: fn(Vec<OsString>) -> Outcome,
}

pub const COMMANDS: &[Command] = &[
    Command {
        name: "sbatch",
        about: "Submit a batch script",
        main: sbatch::main,
    },
    Command {
        name: "squeue",
        about: "Show the jobs that wait and run",
        main: squeue::main,
    },
    Command {
        name: "scancel",
        about: "Cancel or signal jobs",
        main: scancel::main,
    },
    Command {
        name: "sinfo",
        about: "Show partitions and nodes",
        main: sinfo::main,
    },
    Command {
        name: "sacct",
        about: "Show jobs past and present",
        main: sacct::main,
    },
    Command {
        name: "scontrol",
        about: "Show and change jobs, nodes and reservations",
        main: scontrol::main,
    },
    Command {
        name: "sprio",
        about: "Show the factors of pending jobs' priorities",
        main: sprio::main,
    },
    Command {
        name: "sshare",
        about: "Show fair share",
        main: sshare::main,
    },
    Command {
        name: "sacctmgr",
        about: "List projects as Slurm's accounts",
        main: sacctmgr::main,
    },
    Command {
        name: "sbalance",
        about: "Show what is left in your wallets",
        main: sbalance::main,
    },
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
        let outcome = match self.is_slurms().then(on_slurm::find).flatten() {
            Some(slurm) => {
                if self.name == "sbatch" {
                    for warning in crate::modules::warnings_for_sbatch(&args) {
                        crate::output::note(format_args!("sbatch: warning: {warning}"));
                    }
                }
                on_slurm::hand_over(&slurm, self.name, args)
            }
            None => (self.main)(args),
        };
        outcome.unwrap_or_else(|failure| failure.report(&format!("{}: ", self.name)))
    }

    /// Whether a real Slurm has a command of this name.
    pub fn is_slurms(&self) -> bool {
        !matches!(self.name, "sbalance" | "sinteract")
    }
}
