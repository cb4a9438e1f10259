//! A site's file systems: folders and quotas, scans, the purge, staging, archives and I/O.
//!
//! Whatever may run as root among users' files goes through [`dir::Dir`], which works by file
//! descriptor, follows no link and crosses no mount.

mod acl;
pub mod archive;
mod area;
pub mod bench;
mod copy;
pub mod darshan;
mod dir;
pub mod growth;
pub mod layout;
pub mod path;
pub mod purge;
pub mod scan;
pub mod stage;
mod walk;

use std::fmt::Display;

pub use area::keeper;
pub use walk::{Missed, Progress, Walk};

/// A cause and its remedy.
pub type Error = site::ParseError;
pub type Result<T = (), E = Error> = std::result::Result<T, E>;

/// Says what was being done when the system refused.
trait Doing<T> {
    fn doing<D: Display>(self, what: impl FnOnce() -> D) -> Result<T>;
}

impl<T, E: Into<std::io::Error>> Doing<T> for Result<T, E> {
    fn doing<D: Display>(self, what: impl FnOnce() -> D) -> Result<T> {
        use std::io::ErrorKind::*;
        self.map_err(|error| {
            let error = error.into();
            let remedy = match error.kind() {
                NotFound => "check the path, and that its file system is mounted",
                PermissionDenied => "check its owner and its permissions",
                StorageFull | QuotaExceeded => "free some space, and try again",
                AlreadyExists => "move what is there out of the way",
                NotADirectory => "name a folder",
                _ => "mend that, and try again",
            };
            Error::new(format!("cannot {}: {error}", what()), remedy)
        })
    }
}

/// An account's name, or its number if it has none.
pub fn user_name(uid: u32) -> String {
    account(uid).map_or_else(|| uid.to_string(), |user| user.name)
}

fn account(uid: u32) -> Option<nix::unistd::User> {
    nix::unistd::User::from_uid(uid.into()).ok().flatten()
}

fn own_uid() -> u32 {
    nix::unistd::geteuid().as_raw()
}
