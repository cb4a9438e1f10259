//! Where the scheduler meets the ledger: the price of what a job would be given.

use std::sync::Arc;

use ledger::{Allocation, Hold, Ledger, Tariff};
use protocol::{Quote, Refusal, RefusalKind};
use rustc_hash::FxHashMap;
use sched::{Admitted, Ask, Change, JobId, Offer, Owner, Totals};
use site::{PartitionId, Seconds, Site, Su, Time};

use super::bounds::Bounds;
use super::{Centre, Done, refuse};

/// Answers the scheduler's questions about money, and with `&mut Ledger` takes its holds.
pub struct Purse<'a, L> {
    pub ledger: L,
    pub site: &'a Site,
    pub bounds: &'a Bounds,
    pub now: Time,
    /// For the runs that the pass has started.
    pub holds: FxHashMap<JobId, Hold>,
    /// What those runs hold of each capped member's share.
    pub taken: FxHashMap<Owner, Su>,
}

pub fn allocation(
    Totals {
        nodes,
        cores,
        gpus,
        memory,
    }: Totals,
) -> Allocation {
    Allocation {
        nodes,
        cores,
        gpus,
        memory,
    }
}

pub fn tariff(site: &Site, partition: PartitionId, totals: Totals) -> Tariff {
    Tariff::new(&site.partition(partition).rate, allocation(totals))
}

impl<L: std::borrow::Borrow<Ledger>> sched::Credit for Purse<'_, L> {
    fn covers(&self, offer: Offer) -> bool {
        let worst_case = tariff(self.site, offer.partition, offer.totals).price(offer.time_limit);
        let owner = offer.owner;
        let within = |room| worst_case + self.taken.get(owner).copied().unwrap_or_default() <= room;
        let wallet = self.ledger.borrow().wallet(&owner.project);
        wallet.is_ok_and(|wallet| wallet.covers(worst_case, self.now))
            && !self.bounds.has_ended(&owner.project, self.now)
            && self.bounds.room(owner).is_none_or(within)
    }
}

impl sched::Purse for Purse<'_, &mut Ledger> {
    fn hold(&mut self, job: JobId, offer: Offer) -> f64 {
        let tariff = tariff(self.site, offer.partition, offer.totals);
        let hold = self.ledger.hold(
            &offer.owner.project,
            tariff.price(offer.time_limit),
            self.now,
        );
        if self.bounds.room(offer.owner).is_some() {
            *self.taken.entry(offer.owner.clone()).or_default() += hold.amount;
        }
        self.holds.insert(job, hold);
        tariff.weight(offer.totals.cores)
    }
}

/// Prices a request against a site file alone.
pub fn quote(site: Arc<Site>, ask: &Ask, jobs: u32) -> Result<Quote, Refusal> {
    Ok(first_quote(&site, &sched::admit(site.clone(), ask)?, jobs))
}

/// The quote for the partition that a job tries first.
pub fn first_quote(site: &Site, admitted: &Admitted, jobs: u32) -> Quote {
    let (id, totals) = admitted.allocations[0];
    let (partition, time_limit) = (site.partition(id), admitted.demand.time_limit);
    let su_each = tariff(site, id, totals).price(time_limit);
    Quote {
        partition: partition.name.clone(),
        rate: partition.rate.clone(),
        allocation: allocation(totals),
        time_limit,
        jobs,
        su_each,
        su: Su(su_each.0.saturating_mul(jobs.into())),
    }
}

/// The longest `--time` that `budget` pays for, in whole minutes unless it is less than one.
pub fn longest_time(tariff: Tariff, budget: Su) -> Option<Change> {
    let Seconds(seconds) = tariff
        .longest_within(budget)
        .filter(|&time| time > Seconds::ZERO)?;
    Some(Change::Time(Seconds(if seconds < 60 {
        seconds
    } else {
        seconds / 60 * 60
    })))
}

impl Centre {
    pub(super) fn credit(&self, now: Time) -> Purse<'_, &Ledger> {
        Purse {
            ledger: &self.ledger,
            site: self.site(),
            now,
            bounds: &self.bounds,
            holds: FxHashMap::default(),
            taken: FxHashMap::default(),
        }
    }

    /// The lowest price per second among the partitions that a job may run in.
    pub(super) fn cheapest(&self, allocations: &[(PartitionId, Totals)]) -> Option<Tariff> {
        allocations
            .iter()
            .map(|&(partition, totals)| tariff(self.site(), partition, totals))
            .min()
    }

    /// Refuses a job whose worst case the wallet could not hold even if nothing else were running.
    pub(super) fn check_affordable(&self, owner: &Owner, admitted: &Admitted, now: Time) -> Done {
        let project = &owner.project;
        self.check_active(project, now)?;
        let (wallet, Some(tariff)) = (
            self.ledger.wallet(project)?,
            self.cheapest(&admitted.allocations),
        ) else {
            return Ok(());
        };
        let demand = &admitted.demand;
        let reserved = self
            .sched
            .reservations()
            .find(|own| Some(&own.name) == demand.reservation.as_ref());
        let time = reserved.map_or(demand.time_limit, |own| {
            demand.time_limit.min(own.end.since(own.start.max(now)))
        });
        let worst_case = tariff.price(time);
        if let Some((cap, left)) = self.share_of(owner)?.filter(|&(_, left)| left < worst_case) {
            let cause = format!(
                "this job could cost {worst_case} SU in {time}, and {} has {} SU left of a share of {cap} SU in {project}",
                owner.user,
                left.max(Su::ZERO)
            );
            let shorter = longest_time(tariff, left)
                .map(|change| format!("the longest that fits is {change}; or "));
            return refuse(
                RefusalKind::Wallet,
                cause,
                shorter.unwrap_or_default() + "ask a lead of the project for a larger share",
            );
        }
        let has = if wallet.unlimited {
            site::limits::AMOUNT
        } else {
            wallet.most_available(now)
        };
        if worst_case <= has {
            return Ok(());
        }
        let missing = worst_case - has;
        let cause = format!(
            "this job could cost {worst_case} SU in {time}, and project {project} has {has} SU: {missing} SU short"
        );
        let top_up =
            format!("have an administrator run `hpcsite wallet grant {project} {missing}`");
        let remedy = match longest_time(tariff, has) {
            Some(change) => format!("the longest that fits is {change}; or {top_up}"),
            None => top_up,
        };
        refuse(RefusalKind::Wallet, cause, remedy)
    }
}
