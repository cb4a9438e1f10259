//! One project's grants and balances.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use site::{Su, Time};

use crate::{Account, GrantId};

/// When a grant may be spent: from `starts`, and until but not at `ends`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Period {
    pub starts: Option<Time>,
    pub ends: Option<Time>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Grant {
    pub id: GrantId,
    pub amount: Su,
    pub period: Period,
    pub remaining: Su,
    /// The part of `remaining` that running jobs have set aside.
    pub held: Su,
}

/// The worst case of a run, set aside from its start until it is settled.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Hold {
    pub amount: Su,
    /// Where it is set aside, so that a grant cannot expire from under a run. A run that Slurm
    /// started may find less than its amount.
    pub grants: Vec<(GrantId, Su)>,
    /// The wallet was unlimited, so the site pays.
    pub unlimited: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Wallet {
    pub unlimited: bool,
    /// In the order in which they are spent: the first to expire comes first.
    pub grants: Vec<Grant>,
    /// The balances of the accounts of these names.
    pub site: Su,
    pub debt: Su,
    pub spent: Su,
    pub expired: Su,
    pub held: Su,
}

/// A wallet at one moment, as people read it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Balance {
    pub unlimited: bool,
    /// What is remaining and what was used, together.
    pub allocation_su: Su,
    pub used_su: Su,
    /// What is left, counting what running jobs hold. On Slurm it can fall below zero.
    pub remaining_su: Su,
    pub held_su: Su,
    /// What a new run could hold.
    pub available_su: Su,
    /// In grants that have yet to start.
    pub upcoming_su: Su,
    pub expired_su: Su,
}

impl Period {
    pub const ALWAYS: Period = Period {
        starts: None,
        ends: None,
    };

    pub fn has_begun(self, now: Time) -> bool {
        self.starts.is_none_or(|starts| starts <= now)
    }

    pub fn is_over(self, now: Time) -> bool {
        self.ends.is_some_and(|ends| ends <= now)
    }

    pub fn contains(self, now: Time) -> bool {
        self.has_begun(now) && !self.is_over(now)
    }
}

impl Grant {
    pub fn free(&self) -> Su {
        self.remaining - self.held
    }

    /// Whether it is over, and has something left to write off.
    pub(crate) fn has_lapsed(&self, now: Time) -> bool {
        self.period.is_over(now) && self.free() > Su::ZERO
    }
}

impl Wallet {
    pub fn add_grant(&mut self, grant: Grant) {
        let order = |grant: &Grant| (grant.period.ends.unwrap_or(Time::NEVER), grant.id);
        let at = self
            .grants
            .partition_point(|other| order(other) < order(&grant));
        self.grants.insert(at, grant);
    }

    /// The grants that can be spent now, in order.
    pub(crate) fn current(&self, now: Time) -> impl Iterator<Item = &Grant> {
        self.grants
            .iter()
            .filter(move |grant| grant.period.contains(now))
    }

    pub fn available(&self, now: Time) -> Su {
        self.current(now).map(Grant::free).sum()
    }

    pub fn covers(&self, amount: Su, now: Time) -> bool {
        self.unlimited || amount <= self.available(now)
    }

    /// The most that could be held at once if nothing were running, now or when a grant starts.
    pub fn most_available(&self, now: Time) -> Su {
        let starts = self
            .grants
            .iter()
            .filter_map(|grant| grant.period.starts)
            .filter(|&starts| starts > now);
        let at = |time| self.current(time).map(|grant| grant.remaining).sum();
        starts.map(at).fold(at(now), Su::max)
    }

    pub fn balance(&self, now: Time) -> Balance {
        let sum = |part: &dyn Fn(&Grant) -> Su| self.grants.iter().map(part).sum::<Su>();
        let only = |counts: bool, amount: Su| if counts { amount } else { Su::ZERO };
        let available = self.available(now);
        let remaining = available + sum(&|grant| grant.held) + self.debt;
        Balance {
            unlimited: self.unlimited,
            allocation_su: remaining + self.spent,
            used_su: self.spent,
            remaining_su: remaining,
            held_su: self.held,
            available_su: available,
            upcoming_su: sum(&|grant| only(!grant.period.has_begun(now), grant.free())),
            expired_su: self.expired + sum(&|grant| only(grant.period.is_over(now), grant.free())),
        }
    }

    /// Every account with its balance.
    pub fn accounts(&self) -> impl Iterator<Item = (Account, Su)> + '_ {
        let fixed = [
            (Account::Site, self.site),
            (Account::Debt, self.debt),
            (Account::Spent, self.spent),
            (Account::Expired, self.expired),
        ];
        fixed.into_iter().chain(
            self.grants
                .iter()
                .map(|grant| (Account::Grant(grant.id), grant.remaining)),
        )
    }

    /// Adds to an account. A grant that is not this wallet's is left to the audit to find.
    pub fn post(&mut self, account: Account, amount: Su) {
        let balance = match account {
            Account::Site => Some(&mut self.site),
            Account::Debt => Some(&mut self.debt),
            Account::Spent => Some(&mut self.spent),
            Account::Expired => Some(&mut self.expired),
            Account::Grant(id) => self.grant_mut(id).map(|grant| &mut grant.remaining),
        };
        balance.into_iter().for_each(|balance| *balance += amount);
    }

    /// Sets a hold aside: a new one, or a stored one again.
    pub fn pin(&mut self, hold: &Hold) {
        self.shift_held(hold, |amount| amount);
    }

    pub(crate) fn unpin(&mut self, hold: &Hold) {
        self.shift_held(hold, |amount| -amount);
    }

    fn shift_held(&mut self, hold: &Hold, signed: fn(Su) -> Su) {
        self.held += signed(hold.amount);
        for &(id, amount) in &hold.grants {
            self.grant_mut(id)
                .into_iter()
                .for_each(|grant| grant.held += signed(amount));
        }
    }

    pub(crate) fn grant(&self, id: GrantId) -> Option<&Grant> {
        self.grants.iter().find(|grant| grant.id == id)
    }

    fn grant_mut(&mut self, id: GrantId) -> Option<&mut Grant> {
        self.grants.iter_mut().find(|grant| grant.id == id)
    }
}

/// Takes `amount` from `sources` in order. Returns the parts taken, and what could not be found.
pub(crate) fn draw<K>(
    mut amount: Su,
    sources: impl Iterator<Item = (K, Su)>,
) -> (Vec<(K, Su)>, Su) {
    let mut parts = Vec::new();
    for (source, has) in sources {
        let part = has.min(amount);
        if part > Su::ZERO {
            parts.push((source, part));
            amount -= part;
        }
    }
    (parts, amount)
}
