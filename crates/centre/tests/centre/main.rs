//! The centre's state, with a real store, in virtual time and with no processes.

mod access;
mod charging;
mod import;
mod life;
mod on_slurm;
mod outreach;
mod reports;
mod rig;
mod simulation;
