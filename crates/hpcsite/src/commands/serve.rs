//! `serve`: the daemon itself.

use std::os::fd::RawFd;
use std::process::ExitCode;

use centre::Home;
use centre::daemon::{self, Lock, Options};

use super::{Global, link, up};
use crate::failure::{Failure, Outcome};

#[derive(clap::Args)]
pub struct Args {
    /// Leave the caller's session and descriptors behind, as `up` does
    #[arg(long, hide = true)]
    detach: bool,
}

pub fn main(global: &Global, args: Args) -> Outcome {
    if args.detach {
        detach()?;
    }
    let home = Home::find()?;
    let lock = Lock::take(&home).map_err(Failure::plain)?;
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
    daemon::serve(
        lock,
        Options {
            home,
            site_file,
            supervisor,
            portal: portal::start,
        },
    )
    .map_err(Failure::plain)?;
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
