//! `cargo xtask`: hpcsite against real components, and beside its peers.

mod bench;
mod browser;
mod centre;
mod infiniband;
mod install;
mod lab;
mod lint;
mod part;
mod scratch;
mod shell;
mod slurm;
mod workspace;

use std::process::ExitCode;

use anyhow::{Result, bail, ensure};

fn main() -> ExitCode {
    let args: Vec<String> = std::env::args().skip(1).collect();
    let args: Vec<&str> = args.iter().map(String::as_str).collect();
    match dispatch(&args) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("{error:#}");
            ExitCode::FAILURE
        }
    }
}

fn dispatch(args: &[&str]) -> Result<()> {
    match args {
        _ if args.contains(&"--help") => {
            println!("{}", usage());
            Ok(())
        }
        ["lab", "up", "slurm"] => as_root().and_then(|()| lab::up()),
        ["lab", "down"] => lab::down(),
        ["lab", parts @ ..] => as_root().and_then(|()| lab::run(parts)),
        ["bench", parts @ ..] => as_root().and_then(|()| bench::run(parts)),
        ["lint"] => lint::run(),
        _ => bail!(usage()),
    }
}

fn as_root() -> Result<()> {
    ensure!(
        nix::unistd::geteuid().is_root(),
        "this needs root, to install packages and to run jobs as several users; \
         use a container or a virtual machine with Debian 12"
    );
    Ok(())
}

fn usage() -> String {
    format!(
        "cargo xtask lab [PART…]    test against real components\n{}\
         cargo xtask lab up slurm   leave a private Slurm running\n\
         cargo xtask lab down       stop whatever the lab left running\n\
         cargo xtask bench [PART…]  measure hpcsite beside its peers\n{}\
         cargo xtask lint           check the Python, JavaScript and shell scripts",
        part::list(lab::PARTS),
        part::list(bench::PARTS),
    )
}
