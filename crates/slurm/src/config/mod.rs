//! Slurm's configuration files: reading them, writing them from a site, and changing a live one.

mod document;
mod files;
mod installed;
mod machine;
mod meaning;
mod render;
mod verbatim;
pub mod weights;

pub use self::document::{Document, Entry, Fault, Faults, Pair, Place};
pub use self::files::install;
pub use self::installed::{Target, conf_path, installed_version};
pub use self::render::{Rendered, render};
