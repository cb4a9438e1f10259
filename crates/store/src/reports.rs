//! Sums that are kept as entries and runs are written, so that a report reads few of either.
//!
//! They are gathered in memory, and written by the commit that they belong to.

mod filing;
mod span;
mod wallet;

use std::cell::RefCell;

pub use filing::BROUGHT_FORWARD;
pub use span::{Day, Span};
pub use wallet::{Flow, Heading, Movement, Place};

use crate::{Result, Store};

/// What has yet to be added to the stored sums.
#[derive(Default)]
pub(crate) struct Unwritten {
    money: RefCell<filing::Sums>,
}

impl Unwritten {
    pub(crate) fn forget(&self) {
        self.money.take();
    }
}

impl Store {
    pub(crate) fn write_sums(&self) -> Result<()> {
        self.sums.money.take().write(self)
    }
}
