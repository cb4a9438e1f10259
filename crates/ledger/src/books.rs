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

    /// Takes SU away even if they have been spent, as when a budget is lowered in Slurm.
    pub fn withdraw(&mut self, project: &ProjectName, amount: Su, note: Note) {
        let postings = self.spend(project, &Hold::default(), amount, Account::Site, note.at);
        self.post(EntryKind::Revocation, None, postings, note);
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

    /// Lets time pass: grants that are over are written off, and those that begin pay off debts.
    pub fn expire(&mut self, now: Time) {
        let due = |wallet: &Wallet| {
            wallet.debt < Su::ZERO || wallet.grants.iter().any(|grant| grant.has_lapsed(now))
        };
        let projects: Vec<_> = self
            .wallets
            .iter()
            .filter(|(_, wallet)| due(wallet))
            .map(|(project, _)| project.clone())
            .collect();
        projects.iter().for_each(|project| self.tidy(project, now));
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
