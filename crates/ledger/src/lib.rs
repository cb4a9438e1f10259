//! Money: what a run costs, what each project has, and the entries that say why.
//!
//! The ledger reads no clock and stores nothing. Each call takes the time, and leaves what must
//! be recorded in [`Ledger::take_changes`].

mod audit;
mod books;
mod entry;
mod error;
mod price;
mod wallet;

pub use audit::{Audit, Difference};
pub use books::{Changes, Ledger, Note, Paid};
pub use entry::{Account, Entry, EntryKind, GrantId, Posting, RunId};
pub use error::MoneyError;
pub use price::{Allocation, Fate, Tariff, billable};
pub use wallet::{Balance, Grant, Hold, Period, Wallet};
