//! Driving a real Slurm through its own commands.

mod command;

pub use command::{Access, Slurm, SlurmError};
