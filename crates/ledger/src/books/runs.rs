//! The money of a run: its hold, its charge, and any correction or refund.

use std::collections::BTreeMap;

use site::{ProjectName, Su, Time};

use super::{Ledger, Note, positive, posting, take};
use crate::wallet::draw;
use crate::{Account, EntryKind, GrantId, Hold, MoneyError, Period, Posting, RunId};

/// What has been paid for one run.
#[derive(Clone, Copy, Debug, Default)]
pub struct Paid<'a> {
    /// What each account gave for it, or was given back by a correction, in order.
    pub from: &'a [(Account, Su)],
    pub refunded: Su,
}

impl Paid<'_> {
    fn outstanding(self) -> Su {
        self.from.iter().map(|&(_, part)| part).sum::<Su>() - self.refunded
    }
}

impl Ledger {
    /// Sets a run's worst case aside, or as much of it as there is. The embedded engine asks
    /// first whether the wallet covers it; Slurm has started the run already.
    pub fn hold(&mut self, project: &ProjectName, amount: Su, now: Time) -> Hold {
        let wallet = self.wallet_mut(project);
        let free = wallet
            .current(now)
            .filter(|_| !wallet.unlimited)
            .map(|grant| (grant.id, grant.free()));
        let hold = Hold {
            amount,
            grants: draw(amount, free).0,
            unlimited: wallet.unlimited,
        };
        wallet.pin(&hold);
        hold
    }

    /// Makes a hold larger or smaller, because its run's time limit has changed.
    pub fn resize(
        &mut self,
        project: &ProjectName,
        hold: &mut Hold,
        amount: Su,
        now: Time,
    ) -> Result<(), MoneyError> {
        let mut grants: BTreeMap<GrantId, Su> = draw(amount, hold.grants.iter().copied())
            .0
            .into_iter()
            .collect();
        if amount > hold.amount && !hold.unlimited {
            for ((id, _), part) in take(
                project,
                amount - hold.amount,
                self.wallet(project)?.current(now),
            )? {
                *grants.entry(id).or_default() += part;
            }
        }
        let wallet = self.wallet_mut(project);
        wallet.unpin(hold);
        (hold.amount, hold.grants) = (amount, grants.into_iter().collect());
        wallet.pin(hold);
        Ok(())
    }

    /// Charges a run and frees the rest of its hold.
    pub fn settle(&mut self, project: &ProjectName, run: RunId, hold: Hold, charge: Su, now: Time) {
        self.wallet_mut(project).unpin(&hold);
        let postings = self.spend(project, &hold, charge, Account::Spent, now);
        self.post(EntryKind::Charge, Some(run), postings, Note::automatic(now));
        self.tidy(project, now);
    }

    /// Charges more, or with a negative amount less, than was charged before.
    pub fn correct(
        &mut self,
        project: &ProjectName,
        run: Option<(RunId, Paid)>,
        amount: Su,
        note: Note,
    ) {
        let now = note.at;
        let postings = match amount < Su::ZERO {
            true => self.give_back(
                project,
                run.map(|(_, paid)| paid).unwrap_or_default(),
                -amount,
                now,
            ),
            false => self.spend(project, &self.no_hold(project), amount, Account::Spent, now),
        };
        self.post(
            EntryKind::Correction,
            run.map(|(run, _)| run),
            postings,
            note,
        );
        self.tidy(project, now);
    }

    /// Gives back part of a charge.
    pub fn refund(
        &mut self,
        project: &ProjectName,
        run: RunId,
        paid: Paid,
        amount: Su,
        note: Note,
    ) -> Result<(), MoneyError> {
        positive(amount)?;
        self.wallet(project)?;
        if amount > paid.outstanding() {
            return Err(MoneyError::ExceedsCharge(paid.outstanding()));
        }
        let (postings, now) = (self.give_back(project, paid, amount, note.at), note.at);
        self.post(EntryKind::Refund, Some(run), postings, note);
        self.tidy(project, now);
        Ok(())
    }

    /// What a run has that was over before the ledger heard of it.
    pub fn no_hold(&self, project: &ProjectName) -> Hold {
        Hold {
            unlimited: self
                .wallets
                .get(project)
                .is_some_and(|wallet| wallet.unlimited),
            ..Hold::default()
        }
    }

    /// The postings that undo `amount` of what was `paid`, the last SU spent first. They return
    /// to the grant they came from, or to a new one if that has expired or is not known.
    fn give_back(
        &mut self,
        project: &ProjectName,
        paid: Paid,
        amount: Su,
        now: Time,
    ) -> Vec<Posting> {
        let (owed, _) = draw(paid.outstanding(), paid.from.iter().copied());
        let (mut parts, mut homeless) = draw(amount, owed.into_iter().rev());
        let wallet = self.wallet_mut(project);
        parts.retain(|&(account, part)| {
            let takes_it = match account {
                Account::Grant(id) => wallet
                    .grant(id)
                    .is_some_and(|grant| !grant.period.is_over(now)),
                other => other == Account::Site,
            };
            homeless += if takes_it { Su::ZERO } else { part };
            takes_it
        });
        let forgiven = homeless.min(-wallet.debt);
        parts.extend([(Account::Debt, forgiven), (Account::Spent, -amount)]);
        let mut postings: Vec<_> = parts
            .into_iter()
            .map(|(account, part)| posting(project, account, part))
            .collect();
        if homeless > forgiven {
            postings.push(self.new_grant(project, homeless - forgiven, Period::ALWAYS));
        }
        postings
    }
}
