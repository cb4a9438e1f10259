//! Reading the journal: statements, use by user, and the audit.

use std::collections::BTreeMap;

use ledger::{Audit, EntryKind};
use protocol::{AuditReport, GetStatement, Reply, Statement, StatementLine, UsageRow};
use site::{Su, Time};

use super::access::Viewer;
use super::on_slurm::Reconciler;
use super::{Answer, Centre, Done};

impl Centre {
    pub(super) fn statement(&self, get: &GetStatement) -> Done<Answer> {
        let project = self.known_project(&get.project)?;
        let unlimited = self.ledger.wallet(&project)?.unlimited;
        let (since, until) = (get.since, get.until.unwrap_or(Time::NEVER));
        Ok(Answer::Deferred(Box::new(move |store| {
            let (mut opening, mut balance) = (Su::ZERO, Su::ZERO);
            let (mut lines, mut users) = (Vec::new(), BTreeMap::<_, Su>::new());
            store.each_movement(&project, until, |movement| {
                balance += movement.to_grants;
                if Some(movement.at) < since {
                    opening += movement.to_grants;
                    return;
                }
                if let Some(user) = &movement.user {
                    *users.entry(user.clone()).or_default() += movement.to_spent;
                }
                let store::Movement {
                    entry,
                    at,
                    kind,
                    author,
                    reason,
                    job,
                    user,
                    to_grants,
                    to_spent,
                } = movement;
                // An unlimited wallet's charges touch no grant, and are shown all the same.
                let su = if matches!(
                    kind,
                    EntryKind::Charge | EntryKind::Refund | EntryKind::Correction
                ) {
                    -to_spent
                } else {
                    to_grants
                };
                lines.push(StatementLine {
                    entry,
                    at,
                    kind,
                    job,
                    user,
                    author,
                    reason,
                    su,
                    balance_su: balance,
                });
            })?;
            let users = users
                .into_iter()
                .map(|(user, su)| UsageRow {
                    project: project.clone(),
                    user,
                    su,
                })
                .collect();
            Ok(Reply::GetStatement(
                Statement {
                    project,
                    unlimited,
                    opening_su: opening,
                    closing_su: balance,
                    lines,
                    users,
                }
                .into(),
            ))
        })))
    }
}

pub fn usage(viewer: Viewer, since: Option<Time>) -> Answer {
    Answer::Deferred(Box::new(move |store| {
        let mut rows = store.spending(since)?;
        rows.retain(|row| viewer.sees(&row.project));
        Ok(Reply::GetUsage(rows.into()))
    }))
}

pub fn audit(mut reconciler: Reconciler) -> Answer {
    Answer::Deferred(Box::new(|store| {
        let mut runaways = Vec::new();
        let mut audit = Audit::default();
        let mut wallets = store.wallets()?;
        let (mut entries, mut runs) = (0, 0);
        store.each_entry(|number, entry| {
            entries += 1;
            audit.entry(number, entry);
        })?;
        store.each_run(|run| {
            runs += 1;
            reconciler.run(&run);
            runaways.extend(run.runaway.then(|| run.label.clone()));
            let project = &run.owner.project;
            if run.ended.is_some() {
                audit.settled(project, run.id, &run.label, run.price());
            } else {
                audit.running(project, run.tariff().price(run.time_limit));
                wallets
                    .entry(project.clone())
                    .or_default()
                    .pin(&run.detail.hold);
            }
        })?;
        Ok(Reply::RunAudit(
            AuditReport {
                wallets: wallets.len(),
                entries,
                runs,
                differences: audit.finish(&wallets),
                slurm: reconciler.finish(),
                runaways,
            }
            .into(),
        ))
    }))
}
