//! Reports, statements in sums, and burn-downs. Access has been checked.

mod burn;
mod forecast;

use protocol::{GetReport, GetSummary};
use site::Time;

use super::{Answer, Centre, Done, misrouted};

impl Centre {
    pub(super) fn report(&self, _get: &GetReport, _now: Time) -> Done<Answer> {
        misrouted()
    }

    pub(super) fn summary(&self, _get: &GetSummary, _now: Time) -> Done<Answer> {
        misrouted()
    }
}
