//! The wallets, the one place where their balances change, and the life of a grant.

mod runs;

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::{FxHashMap, FxHashSet};
use site::{ProjectName, Su, Time, UserName};

pub use self::runs::Paid;
use crate::wallet::draw;
use crate::{
    Account, Entry, EntryKind, Grant, GrantId, Hold, MoneyError, Period, Posting, RunId, Wallet,
};

/// Who moves money, why and when.
#[derive(Clone, Debug)]
pub struct Note {
    pub author: Option<UserName>,
    pub reason: String,
    pub at: Time,
}

/// What has happened since the caller last asked, for it to store.
#[derive(Debug, Default)]
pub struct Changes {
    pub entries: Vec<Entry>,
    pub wallets: BTreeSet<ProjectName>,
}

/// All wallets. A call that fails changes nothing.
#[derive(Default)]
pub struct Ledger {
    wallets: FxHashMap<ProjectName, Wallet>,
    last_grant: u64,
    entries: Vec<Entry>,
    changed: FxHashSet<ProjectName>,
}

impl Note {
    fn automatic(at: Time) -> Note {
        Note {
            author: None,
            reason: String::new(),
            at,
        }
    }
}

fn posting(project: &ProjectName, account: Account, amount: Su) -> Posting {
    Posting {
        project: project.clone(),
        account,
        amount,
    }
}

fn positive(amount: Su) -> Result<(), MoneyError> {
    if amount > Su::ZERO {
        Ok(())
    } else {
        Err(MoneyError::NotPositive)
    }
}

impl Ledger {
    /// Takes up stored wallets, with the holds of running jobs pinned.
    pub fn new(wallets: BTreeMap<ProjectName, Wallet>) -> Ledger {
        let ids = wallets
            .values()
            .flat_map(|wallet| &wallet.grants)
            .map(|grant| grant.id.0);
        Ledger {
            last_grant: ids.max().unwrap_or(0),
            wallets: wallets.into_iter().collect(),
            ..Ledger::default()
        }
    }

    pub fn take_changes(&mut self) -> Changes {
        Changes {
            entries: std::mem::take(&mut self.entries),
            wallets: self.changed.drain().collect(),
        }
    }

    /// In no order.
    pub fn wallets(&self) -> &FxHashMap<ProjectName, Wallet> {
        &self.wallets
    }

    pub fn wallet(&self, project: &ProjectName) -> Result<&Wallet, MoneyError> {
        self.wallets
            .get(project)
            .ok_or_else(|| MoneyError::NoWallet(project.clone()))
    }

    /// Opens a project's wallet if it has none, and says whether it has a limit.
    pub fn open(&mut self, project: &ProjectName, unlimited: bool) {
        self.wallet_mut(project).unlimited = unlimited;
        self.changed.insert(project.clone());
    }

    /// Whether [`Ledger::grant`] would take this, were the wallet open.
    pub fn check_grant(
        &self,
        project: &ProjectName,
        amount: Su,
        period: Period,
        now: Time,
    ) -> Result<(), MoneyError> {
        positive(amount)?;
        if period.is_over(now.max(period.starts.unwrap_or(now))) {
            return Err(MoneyError::EmptyPeriod);
        }
        let has: Su = self
            .wallets
            .get(project)
            .iter()
            .flat_map(|wallet| &wallet.grants)
            .map(|grant| grant.remaining)
            .sum();
        match has
            .checked_add(amount)
            .filter(|&sum| sum <= site::limits::AMOUNT)
        {
            Some(_) => Ok(()),
            None => Err(MoneyError::TooMuch {
                project: project.clone(),
            }),
        }
    }

    pub fn grant(
        &mut self,
        project: &ProjectName,
        amount: Su,
        period: Period,
        note: Note,
    ) -> Result<(), MoneyError> {
        self.wallet(project)?;
        self.check_grant(project, amount, period, note.at)?;
        let postings = vec![
            posting(project, Account::Site, -amount),
            self.new_grant(project, amount, period),
        ];
        let now = note.at;
        self.post(EntryKind::Grant, None, postings, note);
        self.tidy(project, now);
        Ok(())
    }

    /// Takes back what was granted by mistake, from the newest grants first.
    pub fn revoke(
        &mut self,
        project: &ProjectName,
        amount: Su,
        note: Note,
    ) -> Result<(), MoneyError> {
        let mut grants: Vec<&Grant> = self
            .wallet(project)?
            .grants
            .iter()
            .filter(|grant| !grant.period.is_over(note.at))
            .collect();
        grants.sort_by_key(|grant| std::cmp::Reverse(grant.id));
        let parts = take(project, amount, grants.into_iter())?;
        let mut postings: Vec<_> = parts
            .iter()
            .map(|&((id, _), part)| posting(project, Account::Grant(id), -part))
            .collect();
        postings.push(posting(project, Account::Site, amount));
        self.post(EntryKind::Revocation, None, postings, note);
        Ok(())
    }

    /// Moves SU between projects. What would have expired still does, on the same day.
    pub fn transfer(
        &mut self,
        from: &ProjectName,
        to: &ProjectName,
        amount: Su,
        note: Note,
    ) -> Result<(), MoneyError> {
        if from == to {
            return Err(MoneyError::SameWallet);
        }
        self.wallet(to)?;
        self.check_grant(to, amount, Period::ALWAYS, note.at)?;
        let current = self.wallet(from)?.current(note.at);
        let mut postings = Vec::new();
        for ((id, period), part) in take(from, amount, current)? {
            postings.push(posting(from, Account::Grant(id), -part));
            postings.push(self.new_grant(
                to,
                part,
                Period {
                    starts: None,
                    ..period
                },
            ));
        }
        let now = note.at;
        self.post(EntryKind::Transfer, None, postings, note);
        self.tidy(to, now);
        Ok(())
    }

    /// Takes SU away even if they have been spent, as when a budget is lowered in Slurm.
    pub fn withdraw(&mut self, project: &ProjectName, amount: Su, note: Note) {
        let postings = self.spend(project, &Hold::default(), amount, Account::Site, note.at);
        self.post(EntryKind::Revocation, None, postings, note);
    }

    /// Lets time pass: grants that are over are written off, and those that begin pay off debts.
    pub fn expire(&mut self, now: Time) {
        let due = |wallet: &Wallet| {
            wallet.debt < Su::ZERO || wallet.grants.iter().any(|grant| grant.has_lapsed(now))
        };
        let projects: BTreeSet<_> = self
            .wallets
            .iter()
            .filter(|(_, wallet)| due(wallet))
            .map(|(project, _)| project.clone())
            .collect();
        projects.iter().for_each(|project| self.tidy(project, now));
    }

    /// When a grant next starts or ends.
    pub fn next_change(&self, now: Time) -> Option<Time> {
        let periods = self
            .wallets
            .values()
            .flat_map(|wallet| &wallet.grants)
            .map(|grant| grant.period);
        periods
            .flat_map(|period| [period.starts, period.ends])
            .flatten()
            .filter(|&time| time > now)
            .min()
    }

    /// The postings that move `amount` to the account `to`: from the grants that are current or
    /// that `hold` had, and beyond those from debt.
    fn spend(
        &mut self,
        project: &ProjectName,
        hold: &Hold,
        amount: Su,
        to: Account,
        now: Time,
    ) -> Vec<Posting> {
        // Another run may have freed a grant that expires sooner than those that this one held.
        let grants = self
            .wallet_mut(project)
            .grants
            .iter()
            .filter(|_| !hold.unlimited)
            .map(|grant| {
                let own = hold
                    .grants
                    .iter()
                    .find(|(id, _)| *id == grant.id)
                    .map_or(Su::ZERO, |&(_, own)| own);
                (
                    Account::Grant(grant.id),
                    if grant.period.contains(now) {
                        grant.free()
                    } else {
                        own
                    },
                )
            });
        let last_resort = if hold.unlimited {
            Account::Site
        } else {
            Account::Debt
        };
        let (parts, _) = draw(amount, grants.chain([(last_resort, amount)]));
        let from = parts
            .into_iter()
            .map(|(account, part)| posting(project, account, -part));
        from.chain([posting(project, to, amount)]).collect()
    }

    /// Writes off what is left of grants that are over, except what running jobs hold, and pays
    /// off debt with what is free.
    fn tidy(&mut self, project: &ProjectName, now: Time) {
        let wallet = self.wallet_mut(project);
        let repaid = wallet.available(now).min(-wallet.debt);
        let over = wallet.grants.iter().filter(|grant| grant.has_lapsed(now));
        for (id, left) in over
            .map(|grant| (grant.id, grant.free()))
            .collect::<Vec<_>>()
        {
            let postings = vec![
                posting(project, Account::Grant(id), -left),
                posting(project, Account::Expired, left),
            ];
            self.post(
                EntryKind::Expiry,
                None,
                postings,
                Note {
                    reason: format!("grant {} ended", id.0),
                    ..Note::automatic(now)
                },
            );
        }
        if repaid > Su::ZERO {
            let postings = self.spend(project, &Hold::default(), repaid, Account::Debt, now);
            self.post(
                EntryKind::Repayment,
                None,
                postings,
                Note {
                    reason: format!("{repaid} SU of debt"),
                    ..Note::automatic(now)
                },
            );
        }
    }

    /// Opens an empty grant, and returns the posting that fills it.
    fn new_grant(&mut self, project: &ProjectName, amount: Su, period: Period) -> Posting {
        self.last_grant += 1;
        let id = GrantId(self.last_grant);
        self.wallet_mut(project).add_grant(Grant {
            id,
            amount,
            period,
            remaining: Su::ZERO,
            held: Su::ZERO,
        });
        posting(project, Account::Grant(id), amount)
    }

    /// The only place where a balance changes.
    fn post(
        &mut self,
        kind: EntryKind,
        run: Option<RunId>,
        mut postings: Vec<Posting>,
        note: Note,
    ) {
        postings.retain(|posting| posting.amount != Su::ZERO);
        if postings.is_empty() {
            return;
        }
        debug_assert_eq!(
            postings.iter().map(|posting| posting.amount).sum::<Su>(),
            Su::ZERO
        );
        for postings in postings.chunk_by(|a, b| a.project == b.project) {
            let project = &postings[0].project;
            let wallet = self.wallet_mut(project);
            postings
                .iter()
                .for_each(|posting| wallet.post(posting.account, posting.amount));
            self.changed.insert(project.clone());
        }
        self.entries.push(Entry {
            at: note.at,
            kind,
            author: note.author,
            reason: note.reason,
            run,
            postings,
        });
    }

    fn wallet_mut(&mut self, project: &ProjectName) -> &mut Wallet {
        self.wallets.entry(project.clone()).or_default()
    }
}

type Part = ((GrantId, Period), Su);

/// All of `amount` from what is free in `grants`, or an error.
fn take<'a>(
    project: &ProjectName,
    amount: Su,
    grants: impl Iterator<Item = &'a Grant>,
) -> Result<Vec<Part>, MoneyError> {
    positive(amount)?;
    match draw(
        amount,
        grants.map(|grant| ((grant.id, grant.period), grant.free())),
    ) {
        (parts, Su::ZERO) => Ok(parts),
        (_, missing) => Err(MoneyError::Insufficient {
            project: project.clone(),
            free: amount - missing,
        }),
    }
}
