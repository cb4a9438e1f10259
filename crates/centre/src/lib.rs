//! The daemon: each operation once, and who may call it.
//!
//! [`Centre`] is the state and its rules. It is synchronous, takes the time as an argument and
//! touches nothing but its store, so a simulation can drive it. [`daemon`] gives it a socket, a
//! clock and an engine.

pub mod daemon;
mod home;
mod state;

pub use home::Home;
pub use state::{Answer, Arrival, Centre, Evidence, Fault, Host, Order, is_read, quote};

/// Whether a centre could keep its store in `folder`.
pub fn check_place(folder: &std::path::Path) -> Result<(), impl std::error::Error + use<>> {
    store::Store::check_place(folder)
}
