//! The arithmetic of a charge: rate × allocation × whole seconds, in integers, rounded once.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use site::{Bytes, Charging, Combine, Rate, Seconds, Su, Term, Unit};

/// What a run was given, over all its nodes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub struct Allocation {
    pub nodes: u32,
    pub cores: u32,
    pub gpus: u32,
    pub memory: Bytes,
}

/// How a run ended, as far as its price depends on it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fate {
    Ordinary,
    Preempted,
    NodeFailure,
}

impl Fate {
    pub fn is_free(self, policy: &Charging) -> bool {
        match self {
            Fate::Ordinary => false,
            Fate::Preempted => !policy.preempted,
            Fate::NodeFailure => !policy.node_failure,
        }
    }
}

/// The seconds that a run pays for. `elapsed` leaves out any time that it was suspended.
pub fn billable(elapsed: Seconds, limit: Seconds, free: bool) -> Seconds {
    if free {
        Seconds::ZERO
    } else {
        elapsed.min(limit)
    }
}

/// A rate applied to an allocation: the exact price of one second.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Tariff(u128);

/// A tariff counts in this fraction of a millionth of an SU, so that a price per day or per GiB
/// is a whole number for every second and every byte.
const SCALE: u128 = Seconds::DAY.0 as u128 * Bytes::GIB.0 as u128;

impl Tariff {
    /// What each second of a run counts in fair share. That follows what is charged and, where
    /// nothing is, its cores.
    pub fn weight(self, cores: u32) -> f64 {
        match self.price(Seconds::MINUTE) {
            Su::ZERO => cores.into(),
            per_minute => per_minute.0 as f64 / Su::whole(1).0 as f64,
        }
    }

    pub fn new(rate: &Rate, allocation: Allocation) -> Tariff {
        let terms = rate
            .terms
            .iter()
            .map(|term| Tariff::of_term(term, allocation).0);
        Tariff(match rate.combine {
            Combine::Sum => terms.fold(0, u128::saturating_add),
            Combine::Max => terms.max().unwrap_or(0),
        })
    }

    pub fn of_term(term: &Term, allocation: Allocation) -> Tariff {
        let whole = |count: u32| u128::from(count) * u128::from(Bytes::GIB.0);
        let quantity = match term.unit {
            Unit::Core => whole(allocation.cores),
            Unit::Node => whole(allocation.nodes),
            Unit::Gpu => whole(allocation.gpus),
            Unit::Gib => allocation.memory.0.into(),
        };
        let per_day = u128::from(term.price.0.unsigned_abs())
            * u128::from(Seconds::DAY.0 / term.per.seconds());
        Tariff(per_day.saturating_mul(quantity))
    }

    /// The price of `time`, to the nearest millionth, with halves rounded up.
    pub fn price(self, time: Seconds) -> Su {
        let millionths = self
            .0
            .saturating_mul(time.0.into())
            .saturating_add(SCALE / 2)
            / SCALE;
        Su(i64::try_from(millionths).unwrap_or(i64::MAX))
    }

    /// The longest time whose price is within `budget`; `None` if time costs nothing.
    pub fn longest_within(self, budget: Su) -> Option<Seconds> {
        let most = u128::try_from(budget.0).map_or(0, |budget| budget * SCALE + (SCALE / 2 - 1));
        Some(Seconds(
            u64::try_from(most.checked_div(self.0)?).unwrap_or(u64::MAX),
        ))
    }
}
