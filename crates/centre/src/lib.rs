//! The daemon: each operation once, and who may call it.

mod home;

pub use home::Home;
