//! A centre that lasts as long as one command: the demonstration's, and the lesson's.

use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};

use centre::Home;
use tempfile::TempDir;

use super::{Global, up};
use crate::client::Client;
use crate::failure::{Failure, Outcome};

/// Whatever site file the caller has named is some other centre's.
const OWN: Global = Global {
    site: None,
    json: false,
};

pub struct Throwaway {
    pub home: Home,
    folder: TempDir,
}

impl Throwaway {
    /// An empty home that only the caller can enter.
    pub fn new(purpose: &str) -> Outcome<Throwaway> {
        let private = std::fs::Permissions::from_mode(0o700);
        let folder = tempfile::Builder::new()
            .prefix(&format!("hpcsite-{purpose}-"))
            .permissions(private)
            .tempdir();
        let folder = folder.map_err(|error| {
            Failure::new(
                format!("cannot make a temporary folder: {error}"),
                "set TMPDIR to a folder on a local disk",
            )
        })?;
        Ok(Throwaway {
            home: Home::at(folder.path())?,
            folder,
        })
    }

    pub fn start(&self) -> Outcome<Client> {
        up::ensure(&OWN, &self.home).map(|(client, _)| client)
    }

    /// Cancels its jobs, stops it and removes everything.
    pub fn remove(self) -> Outcome<()> {
        // Someone may have taken the centre down, and its jobs would outlive it.
        self.start()?;
        let status = Command::new(std::env::current_exe()?)
            .args(["down", "--cancel-jobs"])
            .env("HPCSITE_HOME", self.home.path())
            .stdout(Stdio::null())
            // Out of reach of a second Ctrl-C.
            .process_group(0)
            .status()?;
        match status.success() {
            true => Ok(self.folder.close()?),
            false => Err(Failure::plain(format!(
                "the centre in {} did not stop",
                self.folder.keep().display()
            ))),
        }
    }
}
