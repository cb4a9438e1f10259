//! `completions` and `man`, made from the same definitions as the command line.

use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Arg, ArgAction, CommandFactory};
use clap_complete::Shell;
use slurm::options::{Support, Takes};

use crate::failure::{Failure, Outcome};
use crate::output;

#[derive(clap::Args)]
pub struct Completions {
    /// The shell that is to load them
    shell: Shell,
}

#[derive(clap::Args)]
pub struct Man {
    /// Such as /usr/local/share/man/man1
    #[arg(value_name = "DIR")]
    folder: PathBuf,
}

/// Every command with every option, Slurm's among them.
fn whole() -> clap::Command {
    let slurms = crate::slurm_commands::COMMANDS.iter().map(|command| {
        let table = slurm::options::COMMANDS
            .iter()
            .find(|table| table.name == command.name);
        let options = table.into_iter().flat_map(|table| table.options());
        let arguments = options
            .filter(|option| option.long != "json")
            .filter_map(|option| {
                let Support::Honoured(about) = option.support else {
                    return None;
                };
                let argument = Arg::new(option.long)
                    .long(option.long)
                    .short(option.short)
                    .help(about);
                Some(match option.takes {
                    Takes::Nothing => argument.action(ArgAction::SetTrue),
                    Takes::Value(name) => argument.value_name(name),
                    Takes::Optional(name) => argument
                        .value_name(name)
                        .num_args(0..=1)
                        .require_equals(true),
                })
            });
        clap::Command::new(command.name)
            .about(command.about)
            .disable_help_flag(true)
            .args(arguments)
    });
    super::Cli::command().subcommands(slurms)
}

pub fn completions(args: Completions) -> Outcome {
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut whole(), "hpcsite", &mut script);
    output::print(|out| out.write_all(&script))
}

pub fn man(Man { folder }: Man) -> Outcome {
    let written =
        std::fs::create_dir_all(&folder).and_then(|()| clap_mangen::generate_to(whole(), &folder));
    written.map_err(|error| {
        Failure::new(
            format!("cannot write into {}: {error}", folder.display()),
            "choose a folder that you can write",
        )
    })?;
    output::note(format_args!(
        "Wrote the man pages into {}.",
        folder.display()
    ));
    Ok(ExitCode::SUCCESS)
}
