//! Modules and containers: one catalogue to search, and a stack that Lmod, EasyBuild and Apptainer
//! make from the site file.

mod catalogue;
mod draft;
mod easybuild;
pub mod gist;
pub mod image;
pub mod loads;
pub mod modulefile;
pub mod ondemand;
mod order;
mod plan;
pub mod prefix;
mod program;
mod render;
mod script;
pub mod setup;
mod shelf;
mod tree;

use std::fmt::Display;
use std::path::Path;

pub use catalogue::{Broken, Catalogue, Image, Sources, Whose};
pub use draft::Draft;
pub use easybuild::read_dry_run;
pub use order::Order;
pub use plan::{Plan, Step};
pub use script::loads_modules;
pub use shelf::{Mark, Shelf};
pub use tree::Tree;

#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize, thiserror::Error)]
#[error("{cause}; {remedy}")]
pub struct Error {
    pub cause: String,
    pub remedy: String,
}

pub type Result<T> = std::result::Result<T, Error>;

impl Error {
    pub fn new(cause: impl Display, remedy: impl Display) -> Error {
        Error {
            cause: cause.to_string(),
            remedy: remedy.to_string(),
        }
    }
}

impl From<site::ParseError> for Error {
    fn from(error: site::ParseError) -> Error {
        Error::new(error.cause, error.remedy)
    }
}

impl From<Error> for protocol::Refusal {
    fn from(error: Error) -> protocol::Refusal {
        protocol::Refusal::new(protocol::RefusalKind::Invalid, error.cause, error.remedy)
    }
}

/// For `map_err`: says at which path reading or writing failed.
fn at(path: &Path) -> impl Fn(std::io::Error) -> Error {
    move |error| {
        let remedy = match error.kind() {
            std::io::ErrorKind::PermissionDenied => "run this as the account that owns it",
            std::io::ErrorKind::NotFound => "check the path",
            _ => "check its file system",
        };
        let (path, error) = (path.display().to_string(), error.to_string());
        match error.contains(&path) {
            true => Error::new(error, remedy),
            false => Error::new(format!("{path}: {error}"), remedy),
        }
    }
}

/// Tells one text from another in a file's name.
fn fingerprint(text: &str) -> String {
    format!(
        "{:.16}",
        protocol::Digest::of(&[text.as_bytes()]).to_string()
    )
}
