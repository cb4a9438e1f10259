//! The centre's views as Slurm's commands show them: rows, and the fields of each command.

pub mod accounts;
pub mod history;
mod job;
pub mod nodes;
pub mod priority;
pub mod queue;
pub mod records;
pub mod states;

pub use self::job::{JobRow, Part};
use crate::format::Cell;

/// Items joined by commas, or `absent` if there are none.
fn joined(items: impl IntoIterator<Item = impl AsRef<str>>, absent: &'static str) -> Cell<'static> {
    let items: Vec<_> = items.into_iter().collect();
    let items: Vec<_> = items.iter().map(AsRef::as_ref).collect();
    if items.is_empty() {
        absent.into()
    } else {
        items.join(",").into()
    }
}

/// Names as a host list, or `absent` if there are none.
fn folded(names: impl IntoIterator<Item = impl AsRef<str>>, absent: &'static str) -> Cell<'static> {
    Cell::from(site::hostlist::fold(names)).or_if_empty(absent)
}
