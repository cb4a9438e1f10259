//! What becomes of a wallet that goes on spending at one pace.

use ledger::{Grant, Wallet};
use protocol::{Level, Outlook};
use site::{Seconds, Su, Time};

const YEAR: Seconds = Seconds(365 * Seconds::DAY.0);
const HORIZON: Seconds = Seconds(10 * YEAR.0);

/// `ends` is the project's end. The levels reach at most a year ahead.
pub fn forecast(
    wallet: &Wallet,
    per_day: Su,
    ends: Option<Time>,
    now: Time,
) -> (Outlook, Vec<Level>) {
    if wallet.unlimited {
        return (Outlook::Unlimited, Vec::new());
    }
    if ends.is_some_and(|ends| ends <= now) {
        return (Outlook::Over, Vec::new());
    }
    let mut future = Future {
        grants: wallet.grants.clone(),
        debt: wallet.debt,
        per_day,
        at: now,
        levels: Vec::new(),
    };
    let outlook = future.play(ends);
    let mut levels = future.levels;
    levels.retain(|level| level.at <= now + YEAR && outlook != Outlook::Empty);
    levels.dedup();
    if outlook == Outlook::Lasts && per_day == Su::ZERO {
        levels.clear();
    }
    (outlook, levels)
}

struct Future {
    /// In the order in which they are spent.
    grants: Vec<Grant>,
    debt: Su,
    per_day: Su,
    at: Time,
    levels: Vec<Level>,
}

impl Future {
    fn play(&mut self, ends: Option<Time>) -> Outlook {
        let now = self.at;
        let last = ends.unwrap_or(Time::NEVER).min(now + HORIZON);
        let periods = self.grants.iter().map(|grant| grant.period);
        let mut turns: Vec<Time> = periods
            .flat_map(|period| [period.starts, period.ends])
            .flatten()
            .chain([now + YEAR, last])
            .filter(|&turn| now < turn && turn <= last)
            .collect();
        turns.sort_unstable();
        turns.dedup();

        // A wallet that waits for its first grant to start has not run dry.
        let is_waiting = self.per_day == Su::ZERO && self.balance() > Su::ZERO;
        if self.spendable() <= Su::ZERO && !is_waiting {
            return Outlook::Empty;
        }
        self.mark();
        for turn in turns {
            let (has, needs) = (self.spendable(), self.spent_in(turn.since(self.at)));
            if needs > has.max(Su::ZERO) {
                self.spend(has, self.at + self.time_for(has));
                return Outlook::RunsDry { at: self.at };
            }
            self.spend(needs, turn);
            let unspent = self.balance();
            self.grants.retain(|grant| !grant.period.is_over(turn));
            if Some(turn) == ends || (self.balance() <= Su::ZERO && unspent > Su::ZERO) {
                return Outlook::Unspent {
                    at: turn,
                    su: unspent,
                };
            }
            self.mark();
        }
        Outlook::Lasts
    }

    fn balance(&self) -> Su {
        self.grants.iter().map(|grant| grant.remaining).sum::<Su>() + self.debt
    }

    fn spendable(&self) -> Su {
        let current = self
            .grants
            .iter()
            .filter(|grant| grant.period.contains(self.at));
        current.map(|grant| grant.remaining).sum::<Su>() + self.debt
    }

    fn spent_in(&self, time: Seconds) -> Su {
        let su = i128::from(self.per_day.0) * i128::from(time.0) / i128::from(Seconds::DAY.0);
        Su(su.try_into().unwrap_or(i64::MAX))
    }

    /// Only asked of a wallet that spends.
    fn time_for(&self, su: Su) -> Seconds {
        let seconds = i128::from(su.0) * i128::from(Seconds::DAY.0) / i128::from(self.per_day.0);
        Seconds(seconds.try_into().unwrap_or(0))
    }

    fn spend(&mut self, mut su: Su, until: Time) {
        for grant in self
            .grants
            .iter_mut()
            .filter(|grant| grant.period.contains(self.at))
        {
            let part = grant.remaining.min(su).max(Su::ZERO);
            grant.remaining -= part;
            su -= part;
        }
        self.at = until;
        self.mark();
    }

    fn mark(&mut self) {
        self.levels.push(Level {
            at: self.at,
            su: self.balance(),
        });
    }
}

#[cfg(test)]
mod tests {
    use ledger::{GrantId, Period};

    use super::*;

    fn day(number: i64) -> Time {
        Time(number * 86_400)
    }

    #[test]
    fn grants_are_spent_in_order_and_only_in_their_time() {
        let dry = |on| Outlook::RunsDry { at: day(on) };
        let unspent = |on, su| Outlook::Unspent {
            at: day(on),
            su: Su::whole(su),
        };
        let always = (100, None, None);
        // The grants as (SU, starts, ends), SU a day, and the project's end.
        let cases = [
            (vec![always], 10, None, dry(10)),
            (vec![always], 0, None, Outlook::Lasts),
            (vec![(1_000_000, None, None)], 1, None, Outlook::Lasts),
            (vec![always], 10, Some(4), unspent(4, 60)),
            (vec![always], 10, Some(0), Outlook::Over),
            (vec![(100, None, Some(3))], 10, None, unspent(3, 70)),
            (vec![(100, None, Some(3)), always], 10, None, dry(13)),
            (vec![always, (100, Some(10), None)], 10, None, dry(20)),
            (vec![always, (100, Some(11), None)], 10, None, dry(10)),
            (vec![(100, Some(5), Some(9))], 0, None, unspent(9, 100)),
            (vec![(100, Some(5), None)], 10, None, Outlook::Empty),
            (vec![], 0, None, Outlook::Empty),
        ];
        for (grants, per_day, ends, expected) in cases {
            let mut wallet = Wallet::default();
            for (id, &(su, starts, ends)) in (1..).zip(&grants) {
                wallet.add_grant(Grant {
                    id: GrantId(id),
                    amount: Su::whole(su),
                    period: Period {
                        starts: starts.map(day),
                        ends: ends.map(day),
                    },
                    remaining: Su::whole(su),
                    held: Su::ZERO,
                });
            }
            let (outlook, _) = forecast(&wallet, Su::whole(per_day), ends.map(day), day(0));
            assert_eq!(outlook, expected, "{grants:?} at {per_day}");
        }
    }
}
