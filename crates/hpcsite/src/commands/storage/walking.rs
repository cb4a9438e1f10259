//! What every command that walks a tree has: its options, its progress and what it missed.

use std::io::{self, IsTerminal, Write};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use nix::sys::resource::{Resource, getrlimit, setrlimit};
use protocol::words::counted;
use storage::{Missed, Progress, Walk};

use crate::output;

const REDRAW: Duration = Duration::from_millis(200);
const WIDTH: usize = 30;

#[derive(clap::Args)]
pub struct Walking {
    /// Read at most this many entries a second, to spare the metadata server
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    rate: Option<u32>,
    /// How many folders to read at once [default: one for each core, from 2 to 16]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=256))]
    threads: Option<u16>,
}

/// A walk may hold a folder open on each level.
pub fn allow_deep_trees() {
    let resource = Resource::RLIMIT_NOFILE;
    let _ = getrlimit(resource).and_then(|(_, most)| setrlimit(resource, most, most));
}

impl Walking {
    /// Does `work`, with a bar of its progress if someone is watching.
    pub fn run<T>(
        &self,
        usual_rate: Option<u32>,
        has_bar: bool,
        work: impl FnOnce(Walk) -> T,
    ) -> T {
        let progress = &Progress::default();
        let walk = Walk {
            threads: self.threads.map_or(Walk::default().threads, usize::from),
            rate: self.rate.or(usual_rate),
            progress: Some(progress),
        };
        if !has_bar || !io::stderr().is_terminal() {
            return work(walk);
        }
        std::thread::scope(|scope| {
            let (_working, done) = mpsc::channel::<()>();
            scope.spawn(move || {
                while done.recv_timeout(REDRAW) == Err(RecvTimeoutError::Timeout) {
                    let (bar, entries) = (
                        "#".repeat((progress.share() * WIDTH as f64) as usize),
                        progress.entries(),
                    );
                    let _ = write!(io::stderr(), "\r[{bar:<WIDTH$}] {entries} entries\r");
                }
                let _ = write!(io::stderr(), "\x1b[K");
            });
            work(walk)
        })
    }
}

/// Warns of what failed, and says whether anything did.
pub fn tell(missed: &Missed) -> bool {
    missed.failures.iter().for_each(output::warn);
    let unnamed = missed.failed - missed.failures.len() as u64;
    if unnamed > 0 {
        output::warn(format_args!("and {unnamed} more"));
    }
    if missed.mounts > 0 {
        output::note(format_args!(
            "note: left out {} inside it",
            counted(missed.mounts, "mount")
        ));
    }
    missed.failed > 0
}
