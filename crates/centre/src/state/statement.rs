//! Reading the journal: statements, use by user, and the audit.

use std::collections::BTreeMap;

use ledger::{Audit, Difference, EntryKind};
use protocol::{AuditReport, GetStatement, RefusalKind, Reply, Statement, StatementLine, UsageRow};
use sched::Owner;
use site::{Su, Time};
use store::Store;
use store::reports::{BROUGHT_FORWARD, Flow, Movement, Place, Span};

use super::access::Viewer;
use super::on_slurm::Reconciler;
use super::{Answer, Centre, Done, refuse};

impl Centre {
    pub(super) fn statement(&self, get: &GetStatement) -> Done<Answer> {
        let project = self.known_project(&get.project)?;
        let unlimited = self.ledger.wallet(&project)?.unlimited;
        let (span, after) = (period(get.since, get.until)?, get.after);
        let limit = get.limit.map_or(usize::MAX, |limit| limit.max(1) as usize);
        Ok(Answer::Deferred(Box::new(move |store| {
            let start = Place::before(span.since);
            let opening = store.standing_at(&project, start)?.to_grants;
            let (mut closing, mut users) = (opening, BTreeMap::<_, Su>::new());
            for (heading, flow) in store.wallet_sums(&project, span)? {
                closing += flow.to_grants;
                if let Some(user) = heading.user {
                    *users.entry(user).or_default() += flow.to_spent;
                }
            }
            let (from, mut balance) = match after {
                None => (start, opening),
                Some(entry) => {
                    let from = place_of(store, entry)?.max(start);
                    (from, store.standing_at(&project, from)?.to_grants)
                }
            };
            let mut movements =
                store.movements(&project, from, span.until, limit.saturating_add(1))?;
            let has_more = movements.len() > limit;
            movements.truncate(limit);
            let next = movements
                .last()
                .filter(|_| has_more)
                .map(|last| last.place.entry);
            let lines = movements.into_iter().map(|movement| {
                balance += movement.flow.to_grants;
                line(movement, balance)
            });
            let users = users.into_iter().map(|(user, su)| UsageRow {
                project: project.clone(),
                user,
                su,
            });
            let statement = Statement {
                unlimited,
                opening_su: opening,
                closing_su: closing,
                lines: lines.collect(),
                users: users.collect(),
                next,
                project,
            };
            Ok(Reply::GetStatement(statement.into()))
        })))
    }
}

pub fn period(since: Option<Time>, until: Option<Time>) -> Done<Span> {
    match Span::new(since, until) {
        span if span.since < span.until => Ok(span),
        _ => refuse(
            RefusalKind::Invalid,
            "the period ends before it begins",
            "give the earlier date first",
        ),
    }
}

fn place_of(store: &Store, entry: u64) -> Done<Place> {
    match store.place_of(entry)? {
        Some(place) => Ok(place),
        None => refuse(
            RefusalKind::Invalid,
            format!("there is no entry {entry}"),
            "give the `next` of the page before",
        ),
    }
}

/// What a statement shows for an entry. An unlimited wallet's charges touch no grant, and are
/// shown all the same.
pub fn shown(kind: EntryKind, flow: Flow) -> Su {
    match kind {
        EntryKind::Charge | EntryKind::Refund | EntryKind::Correction => -flow.to_spent,
        _ => flow.to_grants,
    }
}

fn line(movement: Movement, balance_su: Su) -> StatementLine {
    StatementLine {
        entry: movement.place.entry,
        at: match movement.place.dated {
            BROUGHT_FORWARD => movement.posted,
            dated => dated,
        },
        kind: movement.kind,
        job: movement.job,
        user: movement.user,
        author: movement.author,
        reason: movement.reason,
        su: shown(movement.kind, movement.flow),
        balance_su,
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
        let mut report = audit_store(store, |run| reconciler.run(run))?;
        report.slurm = reconciler.finish();
        Ok(Reply::RunAudit(report.into()))
    }))
}

/// Derives every balance again from the runs, each of which it shows to `visit`, and the entries.
pub fn audit_store(
    store: &Store,
    mut visit: impl FnMut(&store::RunRecord),
) -> store::Result<AuditReport> {
    let mut runaways = Vec::new();
    let mut audit = Audit::default();
    let mut wallets = store.wallets()?;
    let (mut entries, mut runs) = (0, 0);
    // What each has spent: as it is stored, and by their runs.
    let mut members = BTreeMap::new();
    for UsageRow { project, user, su } in store.spending(None)? {
        members.insert(Owner { project, user }, (su, Su::ZERO));
    }
    store.each_entry(|number, entry| {
        entries += 1;
        audit.entry(number, entry);
    })?;
    store.each_run(|run| {
        runs += 1;
        visit(&run);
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
        members.entry(run.owner).or_default().1 += run.charge - run.refunded;
    })?;
    let mut differences = audit.finish(&wallets);
    for (Owner { project, user }, (stored, derived)) in members {
        if stored != derived {
            differences.push(Difference::Member {
                project,
                user,
                stored,
                derived,
            });
        }
    }
    Ok(AuditReport {
        wallets: wallets.len(),
        entries,
        runs,
        differences,
        slurm: Vec::new(),
        runaways,
    })
}
