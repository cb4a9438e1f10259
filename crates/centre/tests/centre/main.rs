//! The centre's state, with a real store, in virtual time and with no processes.

mod access;
mod charging;
mod formats;
mod helpdesk;
mod import;
mod life;
mod notices;
mod on_slurm;
mod outreach;
mod reports;
mod rig;
mod simulation;
