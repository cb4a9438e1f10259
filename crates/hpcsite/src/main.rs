//! The one binary. It is also each of Slurm's commands, when called by that name.

mod client;
mod commands;
mod failure;
mod modules;
mod on_slurm;
mod output;
mod slurm_commands;

use std::ffi::OsString;
use std::path::Path;
use std::process::ExitCode;

/// The first argument with which the daemon starts a supervisor.
const SUPERVISE: &str = "__supervise";

fn main() -> ExitCode {
    let mut args: Vec<OsString> = std::env::args_os().collect();
    let word = |index: usize| {
        args.get(index)
            .and_then(|arg| Path::new(arg).file_name()?.to_str())
    };
    if word(1) == Some(SUPERVISE) {
        return engine::supervise(args.split_off(2));
    }
    if word(1) == Some(centre::daemon::deputy::ARGUMENT) {
        return centre::daemon::deputy::main();
    }
    if word(1) == Some(commands::crash::ARGUMENT) {
        return commands::crash::main(&args[2..]);
    }
    if word(1) == Some(engine::Private::ARGUMENT) {
        return commands::storage::stage::main(&args[2..]);
    }
    // These parse their own options, and scripts call them by the thousand, so they come before
    // the cost of building the full command line.
    for index in [0, 1] {
        if let Some(command) = word(index).and_then(slurm_commands::named) {
            return command.run(args.split_off(index + 1));
        }
    }
    commands::main(args)
}
