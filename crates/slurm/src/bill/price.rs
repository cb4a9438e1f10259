//! What one row costs, and what Slurm made of the same run.

use ledger::{Tariff, billable};
use site::text::quoted;
use site::{ParseError, Rate, Seconds, Site, Su};

use crate::accounting::{Column, DUMP_COMMAND, Row};

pub struct Prices<'a> {
    pub site: &'a Site,
    pub rates: &'a [(String, Rate)],
}

#[derive(Clone, Copy, Debug)]
pub struct Charge {
    pub su: Su,
    pub seconds: Seconds,
    /// What Slurm dropped by cutting this run's billing to an integer.
    pub lost: Su,
    /// Slurm's billing is not the rate, even cut to an integer.
    pub disagrees: bool,
    pub is_free: bool,
    /// The limit that it has outlived, while said to be still running.
    pub outlived: Option<Seconds>,
}

/// How far past its limit a run may be while Slurm is still ending it.
const SLOW_TO_END: Seconds = Seconds(600);

impl<'a> Prices<'a> {
    /// The row's partition as the site spells it, and its rate.
    pub fn rate(
        &self,
        cluster: &str,
        row: &Row,
    ) -> Result<Option<(&'a str, &'a Rate)>, ParseError> {
        let site = self.site;
        let given = self.rates.iter().map(|(name, rate)| (name.as_str(), rate));
        let is_ours = site.name.as_str().eq_ignore_ascii_case(cluster);
        let ours = site
            .partitions
            .iter()
            .filter(|_| is_ours)
            .map(|partition| (partition.name.as_str(), &partition.rate));
        let others = site
            .slurm
            .clusters
            .iter()
            .filter(|other| other.name.as_str().eq_ignore_ascii_case(cluster));
        let known = given.chain(ours).chain(
            others
                .flat_map(|other| &other.rates)
                .map(|(name, rate)| (name.as_str(), rate)),
        );
        if let Some(found) = known.clone().find(|(name, _)| *name == row.partition) {
            return Ok(Some(found));
        }
        let start = row.partition.strip_suffix('+').filter(|_| row.fixed_width);
        let mut alike = known.filter(|(name, _)| match start {
            Some(start) => name.starts_with(start) && name.len() > row.partition.len(),
            None => name.eq_ignore_ascii_case(row.partition),
        });
        let first = alike.next();
        if first.is_some_and(|(first, _)| alike.all(|(name, _)| name == first)) {
            return Ok(first);
        }
        row.uncut(Column::Partition, row.partition).map(|_| None)
    }

    pub fn charge(
        &self,
        cluster: &str,
        partition: &str,
        rate: &Rate,
        row: &Row,
    ) -> Result<Charge, ParseError> {
        let site = self.site;
        if let Some(term) = rate
            .terms
            .iter()
            .find(|term| !row.measured.includes(term.unit))
        {
            let cause = format!(
                "{} charges by the {}, and the row does not say how many the run had",
                quoted(partition),
                term.unit
            );
            return Err(ParseError::new(
                cause,
                format!("make the dump with: {DUMP_COMMAND}"),
            ));
        }
        // A partition's limit may have changed since a run ended, so it caps only those that have not.
        let partitions_limit = || {
            let id = site
                .partition_named(partition)
                .filter(|_| site.name.as_str().eq_ignore_ascii_case(cluster))?;
            Some(site.partition(id).max_time)
        };
        let limit = row
            .time_limit
            .or_else(|| row.state.is_live().then(partitions_limit).flatten());
        let is_free = row.fate().is_free(&site.charging);
        let seconds = billable(row.elapsed, limit.unwrap_or(row.elapsed), is_free);
        let tariff = Tariff::new(rate, row.allocation);
        let su = tariff.price(seconds);

        // A dump may come from before hpcsite scaled the weights, or from after.
        let billing_at = |scale: u32| {
            tariff
                .price(Seconds(Seconds::MINUTE.0 * u64::from(scale)))
                .0
                .unsigned_abs()
                / Su::whole(1).0.unsigned_abs()
        };
        let scales = [1, site.billing_scale_of(cluster).unwrap_or(1)];
        let counted = row.billing.map(|billing| {
            let scale = scales
                .into_iter()
                .find(|&scale| billing_at(scale) == billing)?;
            let (part, whole) = (
                u128::from(billing) * u128::from(seconds.0),
                u128::from(scale) * u128::from(Seconds::MINUTE.0),
            );
            i64::try_from((part.checked_mul(Su::whole(1).0 as u128)? + whole / 2) / whole)
                .ok()
                .map(Su)
        });
        Ok(Charge {
            su,
            seconds,
            lost: counted.flatten().map_or(Su::ZERO, |counted| su - counted),
            disagrees: counted == Some(None),
            is_free,
            outlived: limit
                .filter(|&limit| row.state.is_live() && row.elapsed > limit + SLOW_TO_END),
        })
    }
}
