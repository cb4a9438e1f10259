//! The scheduler through its public interface, in virtual time.

mod admission;
mod arrays;
mod backfill;
mod dependencies;
mod placement;
mod policy;
mod preemption;
mod rig;
