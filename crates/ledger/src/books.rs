//! Every way in which money moves.

use std::collections::{BTreeMap, BTreeSet};

use site::{ProjectName, Su, Time, UserName};

use crate::wallet::draw;
use crate::{Account, Entry, EntryKind, Grant, GrantId, Hold, Period, Posting, RunId, Wallet};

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

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum MoneyError {
    #[error("there is no project named {0}")]
    NoWallet(ProjectName),
    #[error("the amount must be more than 0 SU")]
    NotPositive,
    #[error(
        "{project} would have had more than the {} SU that one wallet can",
        site::limits::AMOUNT
    )]
    TooMuch { project: ProjectName },
    #[error("the grant would be over before it could be spent")]
    EmptyPeriod,
    #[error("{project} has only {free} SU that is not spent, expired or held by running jobs")]
    Insufficient { project: ProjectName, free: Su },
    #[error("only {0} SU of that charge has not been refunded")]
    ExceedsCharge(Su),
    #[error("a transfer needs two different projects")]
    SameWallet,
}

impl MoneyError {
    pub fn remedy(&self) -> &'static str {
        match self {
            MoneyError::NoWallet(_) => "hpcsite project list shows the projects",
            MoneyError::NotPositive => "to take SU back, use hpcsite wallet revoke",
            MoneyError::TooMuch { .. } => {
                "make the wallet unlimited instead, with hpcsite project set --unlimited"
            }
            MoneyError::EmptyPeriod => "give it an end after its start, and after now",
            MoneyError::Insufficient { .. } | MoneyError::ExceedsCharge(_) => {
                "give that amount or less"
            }
            MoneyError::SameWallet => "name the project that gives, and then the one that receives",
        }
    }
}

/// All wallets. A call that fails changes nothing.
#[derive(Default)]
pub struct Ledger {
    wallets: BTreeMap<ProjectName, Wallet>,
    last_grant: u64,
    changes: Changes,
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
            wallets,
            changes: Changes::default(),
        }
    }

    pub fn take_changes(&mut self) -> Changes {
        std::mem::take(&mut self.changes)
    }

    pub fn wallets(&self) -> &BTreeMap<ProjectName, Wallet> {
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
        self.changes.wallets.insert(project.clone());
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
        self.post(EntryKind::Grant, None, postings, note);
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
        let current = self
            .wallet(from)?
            .grants
            .iter()
            .filter(|grant| grant.period.contains(note.at));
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
        self.post(EntryKind::Transfer, None, postings, note);
        Ok(())
    }

    /// Sets a run's worst case aside.
    pub fn hold(
        &mut self,
        project: &ProjectName,
        amount: Su,
        now: Time,
    ) -> Result<Hold, MoneyError> {
        let wallet = self.wallet(project)?;
        let mut hold = Hold {
            amount,
            grants: Vec::new(),
        };
        if !wallet.unlimited && amount > Su::ZERO {
            let current = wallet
                .grants
                .iter()
                .filter(|grant| grant.period.contains(now));
            hold.grants = take(project, amount, current)?
                .into_iter()
                .map(|((id, _), part)| (id, part))
                .collect();
        }
        self.wallet_mut(project).pin(&hold);
        Ok(hold)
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
        // A run that began on an unlimited wallet stays on the site's account.
        if amount > hold.amount
            && (!hold.grants.is_empty()
                || hold.amount == Su::ZERO && !self.wallet(project)?.unlimited)
        {
            let current = self
                .wallet(project)?
                .grants
                .iter()
                .filter(|grant| grant.period.contains(now));
            for ((id, _), part) in take(project, amount - hold.amount, current)? {
                *grants.entry(id).or_default() += part;
            }
        }
        let wallet = self.wallet_mut(project);
        wallet.unpin(hold);
        *hold = Hold {
            amount,
            grants: grants.into_iter().collect(),
        };
        wallet.pin(hold);
        Ok(())
    }

    /// Charges a run and frees the rest of its hold. The charge never exceeds the hold.
    pub fn settle(
        &mut self,
        project: &ProjectName,
        run: RunId,
        hold: Hold,
        charge: Su,
        now: Time,
    ) -> Su {
        let charge = charge.min(hold.amount);
        let wallet = self.wallet_mut(project);
        wallet.unpin(&hold);
        // Another run may have freed a grant that expires sooner than those that this one held.
        let spendable = wallet
            .grants
            .iter()
            .filter(|_| !hold.grants.is_empty())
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
        let (parts, _) = draw(charge, spendable.chain([(Account::Site, charge)]));
        if !parts.is_empty() {
            let mut postings: Vec<_> = parts
                .into_iter()
                .map(|(account, part)| posting(project, account, -part))
                .collect();
            postings.push(posting(project, Account::Spent, charge));
            self.post(EntryKind::Charge, Some(run), postings, Note::automatic(now));
        }
        self.expire_wallet(project, now);
        charge
    }

    /// Gives back part of a charge. `paid` is what each account gave for the run, in order, and
    /// `refunded` how much of that has gone back already. The last SU spent return first, to the
    /// grant they came from, or to a new one if that has expired.
    pub fn refund(
        &mut self,
        project: &ProjectName,
        run: RunId,
        (paid, refunded): (&[(Account, Su)], Su),
        amount: Su,
        note: Note,
    ) -> Result<(), MoneyError> {
        positive(amount)?;
        self.wallet(project)?;
        let outstanding = paid.iter().map(|&(_, part)| part).sum::<Su>() - refunded;
        if amount > outstanding {
            return Err(MoneyError::ExceedsCharge(outstanding));
        }
        let (owed, _) = draw(outstanding, paid.iter().copied());
        let mut postings = vec![posting(project, Account::Spent, -amount)];
        for (account, part) in draw(amount, owed.into_iter().rev()).0 {
            let expired = |id| {
                self.wallets[project]
                    .grant(id)
                    .is_some_and(|grant| grant.period.is_over(note.at))
            };
            postings.push(match account {
                Account::Grant(id) if expired(id) => self.new_grant(project, part, Period::ALWAYS),
                _ => posting(project, account, part),
            });
        }
        self.post(EntryKind::Refund, Some(run), postings, note);
        Ok(())
    }

    /// Writes off what is left of grants that are over, except what running jobs hold.
    pub fn expire(&mut self, now: Time) {
        let due = |wallet: &Wallet| {
            wallet
                .grants
                .iter()
                .any(|grant| grant.period.is_over(now) && grant.free() > Su::ZERO)
        };
        let projects: Vec<_> = self
            .wallets
            .iter()
            .filter(|(_, wallet)| due(wallet))
            .map(|(project, _)| project.clone())
            .collect();
        projects
            .iter()
            .for_each(|project| self.expire_wallet(project, now));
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

    fn expire_wallet(&mut self, project: &ProjectName, now: Time) {
        let over = self
            .wallet_mut(project)
            .grants
            .iter()
            .filter(|grant| grant.period.is_over(now) && grant.free() > Su::ZERO);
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
    fn post(&mut self, kind: EntryKind, run: Option<RunId>, postings: Vec<Posting>, note: Note) {
        debug_assert_eq!(
            postings.iter().map(|posting| posting.amount).sum::<Su>(),
            Su::ZERO
        );
        for posting in &postings {
            self.wallet_mut(&posting.project)
                .post(posting.account, posting.amount);
            self.changes.wallets.insert(posting.project.clone());
        }
        self.changes.entries.push(Entry {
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
