//! Taking over Slurm's accounts, members and budgets.

use ledger::{Note, Period};
use site::{Manage, ProjectName, Su, Time};
use slurm::live::Adoptable;
use store::{KnownAccount, Project};

use crate::state::{Centre, Done};

/// Slurm's billing minutes as SU.
pub fn su_of(minutes: u64, scale: u32) -> Su {
    let millionths = u128::from(minutes) * Su::whole(1).0 as u128 / u128::from(scale.max(1));
    Su(i64::try_from(millionths).unwrap_or(i64::MAX)).min(site::limits::AMOUNT)
}

pub fn note(reason: &str, now: Time) -> Note {
    Note {
        author: None,
        reason: reason.to_owned(),
        at: now,
    }
}

impl Centre {
    /// Accounts are adopted once. While hpcsite may change nothing in Slurm, it is Slurm that
    /// knows best, and its changes are followed too.
    pub fn adopts_accounts(&self) -> store::Result<bool> {
        Ok(self.site().slurm.manage == Manage::Nothing || self.store.known_accounts()?.is_none())
    }

    pub fn adopt(&mut self, accounts: &[Adoptable], now: Time) -> Done {
        let mirror = self.site().slurm.manage == Manage::Nothing;
        let mut known = self.store.known_accounts()?.unwrap_or_default();
        for account in accounts {
            if mirror || self.project_named(account.name.as_str()).is_none() {
                let name = self.project_for_account(account.name.clone(), now)?;
                let before = known.entry(name.clone()).or_default();
                self.follow_members(&name, account, before)?;
                self.follow_budget(&name, account, before, now)?;
            }
        }
        Ok(self.store.put_known_accounts(&known)?)
    }

    /// Use is never dropped: an account that is no project becomes one, with no limit.
    pub(super) fn project_for_account(
        &mut self,
        account: ProjectName,
        now: Time,
    ) -> Done<ProjectName> {
        if let Some(project) = self.project_named(account.as_str()) {
            return Ok(project.clone());
        }
        self.ledger.open(&account, true);
        self.save_project(
            &account,
            Project {
                profile: Default::default(),
                description: String::new(),
                created: now,
                shares: 1,
                members: Vec::new(),
            },
        )?;
        Ok(account)
    }

    fn follow_members(
        &mut self,
        name: &ProjectName,
        account: &Adoptable,
        before: &mut KnownAccount,
    ) -> Done {
        let mut project = self.projects[name].clone();
        project.members.retain(|member| {
            account.members.contains(&member.user) || !before.members.contains(&member.user)
        });
        let new = account
            .members
            .iter()
            .filter(|user| project.member(user).is_none())
            .cloned()
            .collect();
        self.enrol(&mut project, new, false);
        for member in project
            .members
            .iter_mut()
            .filter(|member| account.members.contains(&member.user))
        {
            member.default = account.default_of.contains(&member.user);
        }
        project.shares = account.shares;
        if project.description.is_empty() {
            project.description = account.description.clone();
        }
        before.members = account.members.clone();
        if project != self.projects[name] {
            self.save_project(name, project)?;
        }
        Ok(())
    }

    fn follow_budget(
        &mut self,
        name: &ProjectName,
        account: &Adoptable,
        before: &mut KnownAccount,
        now: Time,
    ) -> Done {
        let su = |minutes| su_of(minutes, self.site().slurm.billing_scale);
        let wallet = self.ledger.wallet(name)?;
        let change = match (before.budget, account.budget) {
            (Some(old), Some(new)) => su(new) - su(old),
            (None, Some(new)) if wallet.unlimited => {
                before.unsquared = true;
                su(new) - wallet.available(now)
            }
            // Without a budget before, a limited wallet is hpcsite's own, and Slurm's limit is its echo.
            _ => Su::ZERO,
        };
        if before.budget.is_some() != account.budget.is_some() {
            self.ledger.open(name, account.budget.is_none());
        }
        (before.budget, before.qos) = (account.budget, account.qos.clone());
        let note = note("its budget in Slurm", now);
        if change > Su::ZERO {
            self.ledger.grant(name, change, Period::ALWAYS, note).ok();
        } else {
            self.ledger.withdraw(name, -change, note);
        }
        Ok(())
    }
}
