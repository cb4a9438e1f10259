//! `salloc`: an allocation, and a command or a shell inside its limits.

use std::ffi::OsString;
use std::io::{self, IsTerminal};
use std::process::ExitCode;

use engine::step;
use slurm::Submitter;
use slurm::options::{Options, SALLOC};

use super::allocation::{Allocation, Voice, step_request};
use crate::failure::{Failure, Outcome};
use crate::output;

pub fn main(args: Vec<OsString>) -> Outcome {
    let options = Options::from_args(&SALLOC, args)?;
    if let Some(text) = options.information() {
        return output::print(|out| out.write_all(text.as_bytes()));
    }
    if options.has("no-shell") && !options.operands.is_empty() {
        return Err(Failure::new(
            "--no-shell runs no command",
            "leave out one or the other",
        ));
    }
    let voice = Voice(&options);
    voice.warn(options.warnings());

    let submitter = Submitter::current()?;
    let shell = [std::env::var_os("SHELL").unwrap_or_else(|| "/bin/sh".into())];
    let command = match &options.operands[..] {
        [] => &shell,
        operands => operands,
    };
    let request = step::Request {
        interactive: true,
        terminal: step::in_foreground() && io::stdout().is_terminal(),
        ..step_request(&options, &submitter, command)?
    };

    let allocation = Allocation::obtain(&options, slurm::allocation(&options, &submitter)?)?;
    let job = allocation.target.job;
    voice.say(format_args!("Granted job allocation {job}"));
    if options.has("no-shell") {
        allocation.detach();
        return Ok(ExitCode::SUCCESS);
    }
    let streams = step::Options {
        interrupt_at_once: true,
        ..step::Options::default()
    };
    let ran = allocation.target.run(&request, &streams);
    voice.say(format_args!("Relinquishing job allocation {job}"));
    allocation.release(ran)
}
