//! Slurm's configuration files: reading them, writing them from a site, and changing live ones.

mod adopt;
mod apply;
mod difference;
mod document;
mod files;
mod installed;
mod machine;
mod meaning;
mod plan;
mod render;
mod topology;
mod verbatim;
mod versions;
pub mod weights;

pub use self::adopt::{Adopted, Source, adopt, as_document, parents_in};
pub use self::apply::{Action, Applied, ApplyError, Controllers, Options, apply};
pub use self::difference::Change;
pub use self::document::{Document, Entry, Fault, Faults, Pair, Place};
pub use self::files::install;
pub use self::installed::{Target, conf_path, installed_version};
pub use self::plan::{FilePlan, Plan};
pub use self::render::{EPILOG, HEALTH_CHECK, Rendered, TASK_PROLOG, render};
pub use self::versions::{Concern, concerns};
