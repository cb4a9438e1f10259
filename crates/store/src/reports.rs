//! Sums that are kept as entries and runs are written, so that a report reads few of either.
//!
//! They are gathered in memory, and written by the commit that they belong to.

mod ended;
mod filing;
mod hardware;
mod load;
mod review;
mod span;
mod tally;
mod wallet;

use std::cell::RefCell;

pub use filing::BROUGHT_FORWARD;
pub(crate) use filing::Clerk;
pub use load::{Load, QUARTER};
pub use review::Review;
pub use span::{Day, Span};
pub use tally::{Usage, Wait, WaitClass};
pub use wallet::{Flow, Heading, Movement, Place};

use crate::{Result, Store};

#[derive(Default)]
pub(crate) struct Sums {
    /// What has yet to be added to the stored sums.
    money: RefCell<filing::Sums>,
    runs: RefCell<tally::Tally>,
    /// Read from the stored site file when it is first needed.
    hardware: RefCell<Option<hardware::Hardware>>,
}

impl Sums {
    pub(crate) fn forget(&self) {
        self.money.take();
        self.runs.take();
        self.forget_site();
    }

    pub(crate) fn forget_site(&self) {
        self.hardware.take();
    }
}

/// In the order of a table's key, each row lands beside the one before, which is much quicker.
fn in_order<T, K: Ord>(rows: impl IntoIterator<Item = T>, key: impl Fn(&T) -> K) -> Vec<T> {
    let mut rows = Vec::from_iter(rows);
    rows.sort_by_cached_key(key);
    rows
}

impl Store {
    pub(crate) fn write_sums(&self) -> Result<()> {
        self.sums.money.take().write(self)?;
        self.sums.runs.take().write(self)
    }
}
