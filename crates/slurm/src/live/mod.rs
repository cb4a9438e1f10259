//! Driving a real Slurm through its own commands.

mod accounts;
mod board;
mod bookings;
mod command;
mod duty;
pub mod munge;
mod queue;
mod reasons;
mod runs;
mod steps;
mod wallets;

pub use accounts::{Accounts, Adoptable, Counter, Counters};
pub use board::{NodeUse, Origin};
pub use bookings::Booking;
pub use command::{Access, Slurm, SlurmError};
pub use duty::{Seat, Sighting, Tenant};
pub use queue::Queued;
pub use reasons::{is_wallet, meaning};
pub use runs::{Period, check_columns, slurm_run};
pub use steps::{Running, STACKS_STEP, Used};
pub use wallets::{Allowance, Step, Wallet, plan};
