//! Prices saved `sacct` output with a site's rates.

mod price;
mod report;
mod seen;

use std::collections::BTreeMap;
use std::io::Read;

use rustc_hash::FxHashMap;
use site::text::quoted;
use site::{ParseError, Rate, Site, suggest};

use self::price::Prices;
pub use self::report::{Bill, Group, Runaway, Sum};
use self::seen::{Recall, Seen};
use crate::accounting::{Calendar, Column, DUMP_COMMAND, Reader, Row};

/// How many faults are listed. The rest are counted.
const MOST_LISTED: usize = 100;
/// Between the labels of a group's key. It sorts before anything printable.
const SEPARATOR: char = '\0';

/// What a bill can be broken down by.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum By {
    Project,
    User,
    Partition,
    Month,
    Cluster,
}

impl By {
    pub fn name(self) -> &'static str {
        match self {
            Self::Project => "project",
            Self::User => "user",
            Self::Partition => "partition",
            Self::Month => "month",
            Self::Cluster => "cluster",
        }
    }
}

impl std::str::FromStr for By {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        let word = text
            .trim()
            .to_ascii_lowercase()
            .replace("account", "project");
        let all = [
            Self::Project,
            Self::User,
            Self::Partition,
            Self::Month,
            Self::Cluster,
        ];
        all.into_iter()
            .find(|by| by.name() == word.trim_end_matches('s'))
            .ok_or_else(|| {
                ParseError::about(
                    text,
                    "is not a way to break down a bill",
                    format!("use {}", all.map(Self::name).join(", ")),
                )
            })
    }
}

/// Why dumps cannot be priced: one line for each cause.
#[derive(Debug, thiserror::Error)]
#[error("{}", .0.join("\n"))]
pub struct Unpriced(pub Vec<String>);

/// A bill in the making. Only what tells one run from another is kept for each.
pub struct Tally<'a> {
    prices: Prices<'a>,
    by: Vec<By>,
    /// Positions in `sums`, by the project and then the labels.
    groups: FxHashMap<String, usize>,
    sums: Vec<Sum>,
    key: String,
    seen: Seen,
    bill: Bill,
    /// Runs without a rate and where the first is, by cluster and partition.
    unknown: BTreeMap<(String, String), (u64, String)>,
    faults: Vec<String>,
    unlisted_faults: u64,
}

impl<'a> Tally<'a> {
    /// `rates` come before the site's, for partitions that it no longer has.
    pub fn new(site: &'a Site, rates: &'a [(String, Rate)], by: &[By]) -> Self {
        Self {
            prices: Prices { site, rates },
            by: by.to_vec(),
            groups: FxHashMap::default(),
            sums: Vec::new(),
            key: String::new(),
            seen: Seen::default(),
            bill: Bill::default(),
            unknown: BTreeMap::new(),
            faults: Vec::new(),
            unlisted_faults: 0,
        }
    }

    /// Adds a dump. Its faults are kept for [`Tally::finish`].
    pub fn read(&mut self, file: &str, input: std::io::Result<impl Read>, calendar: Calendar) {
        let mut reader = match input.and_then(|input| Reader::saved(input, calendar)) {
            Ok(reader) => reader,
            Err(error) => return self.fault(format!("cannot read {file}: {error}")),
        };
        let mut checked = false;
        let (mut steps, mut jobs) = (false, false);
        loop {
            let (line, error) = match reader.next_row() {
                Ok(None) => break,
                Ok(Some(row)) => {
                    if !std::mem::replace(&mut checked, true) {
                        self.warn_of_columns(file, &row);
                    }
                    if let Some(missing) = self.missing_columns(&row) {
                        return self.fault(format!(
                            "{file} has no {missing} column; make the dump with: {DUMP_COMMAND}"
                        ));
                    }
                    (steps, jobs) = (steps || row.is_step, jobs || !row.is_step);
                    match self.add(file, &row) {
                        Ok(()) => continue,
                        Err(error) => (row.line, error),
                    }
                }
                Err(fault) => (fault.line, fault.error),
            };
            self.fault(format!("{file}:{line}: {error}"));
        }
        if steps && !jobs {
            self.fault(format!("{file} has only steps, and it is jobs that are charged; make the dump with: {DUMP_COMMAND}"));
        }
        if !checked {
            self.bill.warnings.push(format!(
                "{file} has no rows; without -a and -S, sacct lists only your own jobs of today"
            ));
        }
        if let Some(other) = reader.passed_over() {
            self.bill.warnings.push(format!(
                "{file}:{}: {} is not a row, and is left out ({} such in all)",
                other.first_line, other.first_text, other.count
            ));
        }
    }

    fn fault(&mut self, fault: String) {
        if self.faults.len() < MOST_LISTED {
            self.faults.push(fault);
        } else {
            self.unlisted_faults += 1;
        }
    }

    fn missing_columns(&self, row: &Row) -> Option<String> {
        let has_any = |columns: &[Column]| columns.iter().any(|&column| row.has(column));
        let needs = [
            ("Account", row.has(Column::Account)),
            ("Partition", row.has(Column::Partition)),
            ("Elapsed", row.has(Column::Elapsed)),
            (
                "AllocTRES",
                has_any(&[Column::AllocTres, Column::AllocCpus, Column::AllocNodes]),
            ),
            (
                "User",
                row.has(Column::User) || !self.by.contains(&By::User),
            ),
            (
                "End",
                has_any(&[Column::End, Column::Start]) || !self.by.contains(&By::Month),
            ),
        ];
        let missing: Vec<_> = needs
            .iter()
            .filter(|(_, met)| !met)
            .map(|&(name, _)| name)
            .collect();
        (!missing.is_empty()).then(|| missing.join(" or "))
    }

    fn warn_of_columns(&mut self, file: &str, row: &Row) {
        let is_dated = [Column::Submit, Column::Start, Column::End]
            .into_iter()
            .any(|column| row.has(column));
        for (has, column, consequence) in [
            (
                row.has(Column::State),
                "State",
                "a run that a node failure ended is charged like any other",
            ),
            (
                row.has(Column::Timelimit),
                "Timelimit",
                "a run that went past its limit is charged for all its time",
            ),
            (
                is_dated,
                "Submit",
                "two runs with one id and one length count as one",
            ),
        ] {
            if !has {
                self.bill
                    .warnings
                    .push(format!("{file} has no {column} column, so {consequence}"));
            }
        }
    }

    fn add(&mut self, file: &str, row: &Row) -> Result<(), ParseError> {
        if row.is_step {
            return Ok(());
        }
        if row.never_ran {
            self.bill.never_ran += row.jobs();
            return Ok(());
        }
        let cluster = match row.uncut(Column::Cluster, row.cluster)? {
            "" => self.prices.site.name.as_str(),
            named => named,
        };
        let Some((partition, rate)) = self.prices.rate(cluster, row)? else {
            let first = || (0, format!("{file}:{}", row.line));
            self.unknown
                .entry((cluster.to_owned(), row.partition.to_owned()))
                .or_insert_with(first)
                .0 += 1;
            return Ok(());
        };
        let charge = self.prices.charge(cluster, partition, rate, row)?;
        let group = self.group(cluster, partition, row)?;
        match self.seen.note(cluster, row, group, charge) {
            Recall::New => self.bill.count(&mut self.sums[group], charge),
            Recall::Unfinished => {}
            Recall::Repeat => self.bill.repeats += 1,
            Recall::Changed => {
                self.bill.repeats += 1;
                if self.bill.warnings.len() < MOST_LISTED {
                    self.bill.warnings.push(format!("{file}:{}: job {} was read before with another charge or project, and the first is counted", row.line, row.job_id));
                }
            }
        }
        Ok(())
    }

    fn group(&mut self, cluster: &str, partition: &str, row: &Row) -> Result<usize, ParseError> {
        use std::fmt::Write;
        let key = &mut self.key;
        let project = row.uncut(Column::Account, row.account)?;
        if project.contains(SEPARATOR) || row.user.contains(SEPARATOR) {
            return Err(ParseError::new(
                "the row is not text",
                "make the dump again",
            ));
        }
        key.clear();
        key.push_str(project);
        // Slurm keeps accounts in lower case, whatever a spreadsheet has done to them since.
        key.make_ascii_lowercase();
        for by in &self.by {
            key.push(SEPARATOR);
            match by {
                By::Project => key.extend_from_within(..project.len()),
                By::User => key.push_str(row.uncut(Column::User, row.user)?),
                By::Partition => key.push_str(partition),
                By::Cluster => key.push_str(cluster),
                By::Month => {
                    let end = row.end.or(row.start.map(|start| start + row.elapsed));
                    let end = end
                        .and_then(|end| end.civil(&self.prices.site.timezone))
                        .ok_or_else(|| {
                            ParseError::new(
                                "the run has no Start or End, and so no month",
                                "fill one in",
                            )
                        })?;
                    let _ = write!(key, "{}-{:02}", end.year(), end.month());
                }
            }
        }
        if let Some(&group) = self.groups.get(key.as_str()) {
            return Ok(group);
        }
        self.groups.insert(key.clone(), self.sums.len());
        self.sums.push(Sum::default());
        Ok(self.sums.len() - 1)
    }

    pub fn finish(mut self) -> Result<Bill, Unpriced> {
        let site = self.prices.site;
        let mut faults = std::mem::take(&mut self.faults);
        faults.extend(
            (self.unlisted_faults > 0).then(|| format!("and {} more", self.unlisted_faults)),
        );
        faults.extend(self.unknown.iter().take(MOST_LISTED).map(|((cluster, partition), (runs, place))| {
            let remedy = match suggest::nearest(partition, site.partitions.iter().map(|known| known.name.as_str())) {
                _ if site.billing_scale_of(cluster).is_none() => format!("this site is {}; add the other under [slurm.clusters]", site.name),
                Some(near) => format!("the site file has {near}; add this one too"),
                None => "add it to the site file".to_owned(),
            };
            let option = quoted(&format!("{partition}=1 SU/core-min"));
            format!("{place}: partition {} of cluster {} has no rate (runs: {runs}); {remedy}, or give --rate {option}", quoted(partition), quoted(cluster))
        }));
        if !faults.is_empty() {
            return Err(Unpriced(faults));
        }

        let mut bill = self.bill;
        for run in self.seen.into_unfinished() {
            bill.count(&mut self.sums[run.group], run.charge);
            bill.unfinished += 1;
            bill.runaways.extend(run.runaway);
        }
        bill.runaways.sort();
        let mut groups = BTreeMap::<Vec<String>, Sum>::new();
        for (key, sum) in self
            .groups
            .iter()
            .map(|(key, &group)| (key, self.sums[group]))
            .filter(|(_, sum)| sum.runs > 0)
        {
            let mut labels = key.split(SEPARATOR).map(str::to_owned);
            *bill
                .accounts
                .entry(labels.next().unwrap_or_default())
                .or_default() += sum.su;
            *groups.entry(labels.collect()).or_default() += sum;
        }
        let group = |(labels, sum): (Vec<String>, _)| Group {
            labels: self.by.iter().copied().zip(labels).collect(),
            sum,
        };
        bill.groups = groups.into_iter().map(group).collect();
        if bill.total.su == site::Su(i64::MAX) {
            return Err(Unpriced(vec!["the total is too large to be true; check the rates, and the Elapsed and AllocTRES columns".into()]));
        }
        Ok(bill)
    }
}

#[cfg(test)]
mod tests;
