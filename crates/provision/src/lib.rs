//! From bare metal to a node that takes jobs: what machines there are, what they boot, the files
//! that they get on top, and their power.
//!
//! All of it is kept in a [`Depot`] of plain files, so each part also works with no centre.

pub mod boot;
mod depot;
mod digest;
pub mod image;
pub mod intent;
pub mod inventory;
pub mod overlay;
pub mod power;
pub mod rollout;
pub mod status;

use std::fmt::Display;

pub use depot::Depot;
pub use digest::Digest;
use site::ParseError as Fault;

pub type Result<T> = std::result::Result<T, Fault>;

/// For `map_err`: what went wrong while trying to do something to a file.
fn cannot<E: Display>(doing: &str, path: &std::path::Path) -> impl FnOnce(E) -> Fault {
    move |error| {
        let cause = format!("cannot {doing} {}: {error}", path.display());
        Fault::new(
            cause,
            "see to its path, its permissions and the space on its disk, and try again",
        )
    }
}
