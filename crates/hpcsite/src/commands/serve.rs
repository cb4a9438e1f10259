//! `serve`: the daemon itself.

use std::os::fd::RawFd;
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitCode};

use centre::daemon::{self, Lock, Options};
use centre::{Home, pair};

use super::{Global, link, up};
use crate::failure::{Failure, Outcome};

#[derive(clap::Args)]
pub struct Args {
    /// Leave the caller's session and descriptors behind, as `up` does
    #[arg(long, hide = true)]
    detach: bool,
    /// As `standby` does
    #[arg(long, hide = true)]
    standby: bool,
}

pub fn main(global: &Global, args: Args) -> Outcome {
    if args.detach {
        detach()?;
    }
    run(global, args.standby)
}

/// A home that is a standby's is served as one, until it is promoted.
pub fn run(global: &Global, become_standby: bool) -> Outcome {
    let home = Home::find()?;
    let lock = Lock::take(&home).map_err(Failure::plain)?;
    if !become_standby {
        pair::take_over(&home)?;
    }
    let site_file = up::prepare(global, &home)?;
    // A home that has no site file of its own remembers the one that it was first started with.
    if !home.site_file().exists() {
        let _ = std::fs::remove_file(home.site_file());
        let _ = std::os::unix::fs::symlink(&site_file, home.site_file());
    }
    let program = std::env::current_exe()?;
    link::for_jobs(&home.bin(), &program).map_err(|error| {
        Failure::plain(format!("cannot fill {}: {error}", home.bin().display()))
    })?;
    let supervisor = vec![program.into(), crate::SUPERVISE.into()];
    let options = Options {
        home: home.clone(),
        site_file,
        supervisor,
        portal: portal::start,
    };
    if become_standby || pair::is_standby(&home)? {
        daemon::stand_by(&lock, &options).map_err(Failure::plain)?;
        // By the name that it was started under, so that an upgrade of the file counts.
        let mut centre = Command::new(&options.supervisor[0]);
        return Err(centre.arg("serve").env_remove("HPCSITE_SITE").exec().into());
    }
    daemon::serve(lock, options).map_err(Failure::plain)?;
    Ok(ExitCode::SUCCESS)
}

/// A pipe kept open by a daemon would keep whoever reads it waiting for ever.
fn detach() -> std::io::Result<()> {
    nix::unistd::setsid()?;
    let open = std::fs::read_dir("/proc/self/fd")?
        .filter_map(|entry| entry.ok()?.file_name().to_str()?.parse::<RawFd>().ok());
    for descriptor in open
        .filter(|&descriptor| descriptor > 2)
        .collect::<Vec<_>>()
    {
        let _ = nix::unistd::close(descriptor);
    }
    Ok(())
}
