//! Money moved by people: grants, revocations, transfers and refunds.

use ledger::{MoneyError, Note, Paid};
use protocol::{MoveMoney, Moved, Movement, Person, RefusalKind};
use sched::JobRef;
use site::{ProjectName, Su, Time};

use super::submit::check_text;
use super::{Centre, Done, refuse};

impl Centre {
    pub(super) fn move_money(
        &mut self,
        caller: &Person,
        money: MoveMoney,
        now: Time,
    ) -> Done<Moved> {
        check_text("reason", money.reason.len())?;
        let mut note = Note {
            author: Some(caller.name.clone()),
            reason: money.reason,
            at: now,
        };
        let (su, projects) = match money.movement {
            Movement::Grant {
                project,
                amount,
                period,
            } => {
                let project = self.known_project(&project)?;
                self.check_open(&project)?;
                self.ledger.grant(&project, amount, period, note)?;
                (amount, vec![project])
            }
            Movement::Revoke { project, amount } => {
                let project = self.known_project(&project)?;
                self.ledger.revoke(&project, amount, note)?;
                (amount, vec![project])
            }
            Movement::Transfer { from, to, amount } => {
                let (from, to) = (self.known_project(&from)?, self.known_project(&to)?);
                self.check_open(&to)?;
                note.reason = format!("from {from} to {to}: {}", note.reason)
                    .trim_end_matches([':', ' '])
                    .to_owned();
                self.ledger.transfer(&from, &to, amount, note)?;
                (amount, vec![from, to])
            }
            Movement::Refund { job, amount } => self.refund(job, amount, &note)?,
        };
        let wallets = projects.into_iter().map(|project| {
            self.ledger
                .wallet(&project)
                .map(|wallet| (project, wallet.balance(now)))
        });
        Ok(Moved {
            su,
            wallets: wallets.collect::<Result<_, _>>()?,
        })
    }

    /// Refunds a job's latest runs first.
    fn refund(
        &mut self,
        job: JobRef,
        amount: Option<Su>,
        note: &Note,
    ) -> Done<(Su, Vec<ProjectName>)> {
        self.flush()?;
        let runs = self.runs_named(job)?;
        let outstanding: Su = runs.iter().map(|run| run.charge - run.refunded).sum();
        let total = match amount {
            None if outstanding == Su::ZERO => {
                return refuse(
                    RefusalKind::Wallet,
                    format!("job {job} has no charge left to refund"),
                    format!("`hpcsite job receipt {job}` shows its charges"),
                );
            }
            Some(amount) if amount <= Su::ZERO => return Err(MoneyError::NotPositive.into()),
            Some(amount) if amount > outstanding => {
                return Err(MoneyError::ExceedsCharge(outstanding).into());
            }
            _ => amount.unwrap_or(outstanding),
        };
        let (mut left, mut projects) = (total, Vec::new());
        for mut run in runs.into_iter().rev() {
            let part = left.min(run.charge - run.refunded);
            if part > Su::ZERO {
                let paid = self.store.paid_for(run.id, &run.owner.project)?;
                self.ledger.refund(
                    &run.owner.project,
                    run.id,
                    Paid {
                        from: &paid,
                        refunded: run.refunded,
                    },
                    part,
                    note.clone(),
                )?;
                run.refunded += part;
                left -= part;
                self.store.put_run(&run)?;
                self.bounds.take(&run.owner, -part);
                projects.push(run.owner.project);
            }
        }
        projects.sort();
        projects.dedup();
        Ok((total, projects))
    }
}
