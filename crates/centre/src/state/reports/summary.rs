//! One project's statement, in sums.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use ledger::EntryKind;
use protocol::{GetSummary, Pricing, Reply, Spending, Summary};
use site::{Currency, Su, Time};
use store::reports::{Flow, Heading, Place};

use crate::state::statement::{period, shown};
use crate::state::{Answer, Centre, Done};

impl Centre {
    pub(in crate::state) fn summary(&self, get: &GetSummary, now: Time) -> Done<Answer> {
        let project = self.known_project(&get.project)?;
        let (since, until, span) = (get.since, get.until, period(get.since, get.until)?);
        let known = &self.projects[&project];
        let (description, profile) = (known.description.clone(), known.profile.clone());
        let (unlimited, site) = (self.ledger.wallet(&project)?.unlimited, self.site().clone());
        Ok(Answer::Deferred(Box::new(move |store| {
            let opening_su = store
                .standing_at(&project, Place::before(span.since))?
                .to_grants;
            let sums = store.wallet_sums(&project, span)?;
            let of = |kind| {
                let own = sums.iter().filter(|(heading, _)| heading.kind == kind);
                own.map(|(_, &flow)| shown(kind, flow)).sum()
            };
            let paid_by_site = sums
                .iter()
                .map(|(heading, &flow)| flow.to_grants - shown(heading.kind, flow));
            let currency = site.charging.currency.as_ref();
            let used = sums.values().map(|flow| flow.to_spent).sum();
            let summary = Summary {
                origin: super::origin(&site, now),
                project,
                description,
                profile,
                unlimited,
                since,
                until,
                opening_su,
                granted_su: of(EntryKind::Grant),
                revoked_su: of(EntryKind::Revocation),
                transferred_su: of(EntryKind::Transfer),
                charged_su: of(EntryKind::Charge),
                refunded_su: of(EntryKind::Refund),
                corrected_su: of(EntryKind::Correction),
                expired_su: of(EntryKind::Expiry),
                paid_by_site_su: paid_by_site.sum(),
                closing_su: opening_su + sums.values().map(|flow| flow.to_grants).sum(),
                used: spending("", used, currency),
                users: by(&sums, currency, |heading| heading.user.as_ref()),
                partitions: by(&sums, currency, |heading| heading.partition.as_ref()),
                currency: currency.map(|currency| Pricing {
                    code: currency.code.clone(),
                    millionths_per_su: currency.millionths_per_su,
                }),
            };
            Ok(Reply::GetSummary(summary.into()))
        })))
    }
}

fn by<N: AsRef<str>>(
    sums: &BTreeMap<Heading, Flow>,
    currency: Option<&Currency>,
    name: fn(&Heading) -> Option<&N>,
) -> Vec<Spending> {
    let mut spent = BTreeMap::<&str, Su>::new();
    for (heading, flow) in sums.iter().filter(|(_, flow)| flow.to_spent != Su::ZERO) {
        *spent
            .entry(name(heading).map_or("", N::as_ref))
            .or_default() += flow.to_spent;
    }
    let rows = spent
        .into_iter()
        .map(|(name, su)| spending(name, su, currency));
    let mut rows: Vec<_> = rows.collect();
    rows.sort_by_key(|row| Reverse(row.su));
    rows
}

fn spending(name: &str, su: Su, currency: Option<&Currency>) -> Spending {
    Spending {
        name: name.to_owned(),
        su,
        price_hundredths: currency.map(|currency| hundredths(su, currency.millionths_per_su)),
    }
}

/// Halves are rounded away from zero, so that a refund's price undoes its charge's.
fn hundredths(su: Su, millionths_per_su: u64) -> i64 {
    // Millionths of an SU times millionths of the currency.
    const HUNDREDTH: u128 = 10_000_000_000;
    let exact = u128::from(su.0.unsigned_abs()) * u128::from(millionths_per_su);
    su.0.signum() * i64::try_from((exact + HUNDREDTH / 2) / HUNDREDTH).unwrap_or(i64::MAX)
}
