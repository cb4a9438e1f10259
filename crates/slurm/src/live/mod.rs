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

/// The readers of what those commands print, for the fuzzer, which runs none.
pub mod printed {
    pub use super::accounts::{Tables, counters, unenforced};
    pub use super::board::{Mark, job_row, node_use, unstarted_row};
    pub use super::duty::{reservation, rows, seat, sighting, tenant};
    pub use super::queue::{folders, queued};
    pub use super::steps::{running, used};
}
