//! `cargo xtask`: hpcsite against real components, and beside its peers.

mod bench;
mod browser;
mod centre;
mod fuzz;
mod infiniband;
mod install;
mod lab;
mod licences;
mod lint;
mod package;
mod part;
mod scratch;
mod shell;
mod slurm;
mod soak;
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
        ["lab", "on", suite, parts @ ..] => as_root().and_then(|()| lab::suite::run(suite, parts)),
        ["lab", "down"] => lab::down(),
        ["lab", parts @ ..] => as_root().and_then(|()| lab::run(parts)),
        ["bench", parts @ ..] => as_root().and_then(|()| bench::run(parts)),
        ["fuzz", words @ ..] => fuzz::run(words),
        ["lint"] => lint::run(),
        ["package"] => package::run(),
        ["soak"] => as_root().and_then(|()| soak::whole(100_000)),
        ["soak", jobs] => as_root().and_then(|()| soak::whole(jobs.parse()?)),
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
         cargo xtask lab on trixie|sid [PART…]  the parts on Slurm, with a later Debian's\n\
         cargo xtask lab up slurm   leave a private Slurm running\n\
         cargo xtask lab down       stop whatever the lab left running\n\
         cargo xtask bench [PART…]  measure hpcsite beside its peers\n{}\
         cargo xtask soak [JOBS]    100,000 jobs through kills, full disks, clock jumps and failovers\n\
         cargo xtask fuzz [SECONDS] [TARGET…]  fuzz the parsers, each for that long\n\
         cargo xtask lint           check the scripts, and the licences of dependencies\n\
         cargo xtask package        build a tarball, a .deb and an .rpm",
        part::list(lab::PARTS),
        part::list(bench::PARTS),
    )
}
