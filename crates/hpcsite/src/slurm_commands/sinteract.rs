//! `sinteract`: a shell in a new job, after asking which project pays.

use std::env;
use std::ffi::OsString;
use std::io::{self, Write};
use std::process::ExitCode;

use nix::unistd;
use protocol::{GetCluster, GetProjects, Member, ProjectView};
use site::text::printable;

use super::{common, srun};
use crate::client::Client;
use crate::failure::{Failure, Outcome};
use crate::{on_slurm, output};

const USUAL_PARTITION: &str = "devel";
const HELP: &str = "\
Start a shell in a new job.

Usage: sinteract [-A PROJECT] [-p PARTITION] [-v] [srun's options] [COMMAND]

  -A, --account=PROJECT      The project that pays; asked for if you have several
  -p, --partition=PARTITION  By default $SLURM_INTERACTIVE_PARTITION, else devel if there is one
  -v, --verbose              Print the srun command that does the same
  -V, --version              Print the version

The shell is $SLURM_INTERACTIVE_SHELL, or bash. It keeps DISPLAY, so X11 programs work.
";

pub fn main(args: Vec<OsString>) -> Outcome {
    let given = srun::read_options(args.clone())?;
    if given.has("help") || given.has("usage") {
        return output::print(|out| out.write_all(HELP.as_bytes()));
    }
    if given.has("version") {
        let version = env!("CARGO_PKG_VERSION");
        return output::print(|out| writeln!(out, "sinteract (hpcsite) {version}"));
    }
    if given.has("jobid") {
        return Err(Failure::new(
            "sinteract always starts a new job",
            "enter a running one with `srun --jobid=JOB --overlap --pty bash`",
        ));
    }

    let mut client = Client::connect()?;
    let mut words: Vec<OsString> = vec!["--pty".into(), "--job-name=interactive".into()];
    let real = on_slurm::find();
    if real.is_some() && setting("DISPLAY").is_some() && !given.has("x11") {
        words.push("--x11".into());
    }
    if !given.has("account") {
        let Some(project) = choose_project(&mut client)? else {
            return Ok(ExitCode::SUCCESS);
        };
        words.push(format!("--account={project}").into());
    }
    if !given.has("partition")
        && let Some(partition) = default_partition(&mut client)?
    {
        words.push(format!("--partition={partition}").into());
    }
    words.extend(args);
    if given.operands.is_empty() {
        words.push(
            setting("SLURM_INTERACTIVE_SHELL")
                .unwrap_or("bash".into())
                .into(),
        );
    }
    if given.has("verbose") {
        let quoted: Vec<_> = words
            .iter()
            .map(|word| quote(&word.to_string_lossy()))
            .collect();
        output::note(format_args!("sinteract: srun {}", quoted.join(" ")));
    }
    match real {
        Some(slurm) => on_slurm::hand_over(&slurm, "srun", words),
        None => srun::in_new_job(&srun::read_options(words)?),
    }
}

fn setting(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.is_empty())
}

fn default_partition(client: &mut Client) -> Outcome<Option<String>> {
    if let Some(partition) = setting("SLURM_INTERACTIVE_PARTITION") {
        return Ok(Some(partition));
    }
    let partitions = client.call(GetCluster)?.partitions;
    let exists = (partitions.iter()).any(|partition| partition.name.as_str() == USUAL_PARTITION);
    Ok(exists.then(|| USUAL_PARTITION.into()))
}

/// `None` if the user would rather quit.
fn choose_project(client: &mut Client) -> Outcome<Option<String>> {
    let me = common::user_name(unistd::geteuid());
    let is_me = |member: &Member| member.user.as_str() == me;
    let mut projects = client.call(GetProjects::default())?;
    projects.retain(|project| project.members.iter().any(is_me));
    let chosen = match &projects[..] {
        [] => {
            return Err(Failure::new(
                format!("{me} is in no project"),
                "ask a project's lead or an administrator to add you",
            ));
        }
        [only] => Some(only),
        several => ask_which(several)?,
    };
    Ok(chosen.map(|project| project.name.to_string()))
}

fn ask_which(projects: &[ProjectView]) -> Outcome<Option<&ProjectView>> {
    let rows = projects.iter().zip(1..).map(|(project, number)| {
        let left = match project.balance.unlimited {
            true => "unlimited".into(),
            false => project.balance.available_su.to_string(),
        };
        [
            format!("[{number}]"),
            project.name.to_string(),
            left,
            project.description.clone(),
        ]
    });
    output::table(
        &mut io::stderr(),
        ["", "Account", ">Available(SU)", "Description"],
        rows,
    )?;
    loop {
        write!(
            io::stderr(),
            "Which account pays? [1-{}, q to quit] ",
            projects.len()
        )?;
        let Some(answer) = read_line() else {
            output::note("");
            return Err(Failure::new("no account was chosen", "name one with -A"));
        };
        let answer = answer.trim();
        let by_number = answer
            .parse()
            .ok()
            .and_then(|number: usize| projects.get(number.checked_sub(1)?));
        let by_name = || {
            projects
                .iter()
                .find(|project| project.name.as_str() == answer)
        };
        match by_number.or_else(by_name) {
            Some(project) => return Ok(Some(project)),
            None if answer.eq_ignore_ascii_case("q") => return Ok(None),
            None => output::note(format_args!("'{}' is not on the list", printable(answer))),
        }
    }
}

/// Reads a byte at a time, so that what follows the line is left for the shell.
fn read_line() -> Option<String> {
    let mut line = Vec::new();
    let mut byte = [0];
    while line.last() != Some(&b'\n') && unistd::read(io::stdin(), &mut byte) == Ok(1) {
        line.extend(byte);
    }
    (!line.is_empty()).then(|| String::from_utf8_lossy(&line).into_owned())
}

/// As a shell would need the word.
fn quote(word: &str) -> String {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_=/.,:%@+".contains(c);
    if !word.is_empty() && word.chars().all(is_plain) {
        word.into()
    } else {
        format!("'{}'", printable(word).replace('\'', r"'\''"))
    }
}
