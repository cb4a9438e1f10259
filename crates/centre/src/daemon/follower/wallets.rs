//! Sending wallets, and reading back the counters that Slurm keeps for them.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use site::{ClusterName, Manage, ProjectName, Site};
use slurm::live::{Accounts, Counters, Slurm, SlurmError};

use super::{Follower, Reading, Trouble};
use crate::state::Cluster;

const ADVICE_LASTS: Duration = Duration::from_secs(600);

/// A cluster's partitions that have no `DefaultTime`.
#[derive(Default)]
pub(super) struct Untimed {
    /// `None` makes the next cycle ask.
    pub asked: Option<Instant>,
    partitions: Vec<String>,
}

impl Follower {
    /// Sends wallets to the clusters that were read. `all_read` says whether those are all.
    pub(super) fn write(
        &mut self,
        site: &Site,
        readings: &[Reading],
        dry_run: bool,
        all_read: bool,
    ) -> Result<(), Trouble> {
        let movements = self.with(|centre, _| Ok(centre.following().movements))?;
        let exact = self.movements_sent != Some(movements);
        let enforces = site.slurm.manage >= Manage::Wallets && !dry_run;
        let (mut sent, mut unfinished) = (Vec::new(), BTreeSet::<ProjectName>::new());
        for Reading {
            cluster,
            slurm,
            accounts,
            counters,
        } in readings
        {
            let wallets = |follower: &Follower| {
                let name = cluster.name.clone();
                follower.with(move |centre, now| centre.wallets_for(&name, exact, now))
            };
            self.note_counters(slurm, cluster, &wallets(self)?, accounts, counters)?;
            if !enforces && !dry_run {
                continue;
            }
            if let words @ [_, ..] = &slurm.unenforced()?[..] {
                self.notes.insert(format!(
                    "{} does not stop an empty wallet: add {} to its AccountingStorageEnforce",
                    cluster.name,
                    words.join(",")
                ));
            }
            self.note_untimed(slurm, &cluster.name);
            sent = wallets(self)?;
            if enforces && let Err(error) = self.cancel_barred(slurm, &cluster.name, &sent) {
                self.report
                    .faults
                    .push(format!("{}: {error}", cluster.name));
            }
            let mut blocked = BTreeSet::new();
            let steps = slurm::live::plan(
                &sent,
                &site.limits,
                (&cluster.name, cluster.is_first),
                accounts,
                counters,
            );
            for step in steps.iter().filter(|_| enforces) {
                match (!blocked.contains(&step.project)).then(|| step.run(slurm)) {
                    Some(Ok(())) => self.report.changes.push(step.to_string()),
                    Some(Err(hung @ SlurmError::Hung { .. })) => return Err(hung.into()),
                    Some(Err(error)) => {
                        self.report
                            .faults
                            .push(format!("{}: {error}", cluster.name));
                        blocked.extend((!step.optional).then(|| step.project.clone()));
                        unfinished.insert(step.project.clone());
                    }
                    None => {}
                }
            }
            if dry_run {
                self.report
                    .changes
                    .extend(steps.iter().map(ToString::to_string));
            } else if !steps.is_empty() {
                let accounts = slurm.accounts(&cluster.name)?;
                self.note_counters(slurm, cluster, &sent, &accounts, &slurm.qos_counters()?)?;
            }
        }
        if enforces && !readings.is_empty() {
            self.movements_sent = (all_read && unfinished.is_empty())
                .then_some(movements)
                .or(self.movements_sent);
            self.with(move |centre, _| {
                centre.note_enforced(sent, |project| all_read && !unfinished.contains(project))
            })?;
        }
        Ok(())
    }

    /// This is only advice, so what was last heard stands if `sinfo` fails.
    fn note_untimed(&mut self, slurm: &Slurm, cluster: &ClusterName) {
        let untimed = self.untimed.entry(cluster.clone()).or_default();
        if untimed
            .asked
            .is_none_or(|then| then.elapsed() >= ADVICE_LASTS)
        {
            untimed.asked = Some(Instant::now());
            if let Ok(partitions) = slurm.without_default_time() {
                untimed.partitions = partitions;
            }
        }
        if !untimed.partitions.is_empty() {
            self.notes.insert(format!(
                "{cluster} may hold jobs that name no --time, whatever their wallets have: give a DefaultTime to {}",
                untimed.partitions.join(", ")
            ));
        }
    }

    /// Tells the centre each project's counter: its QoS's, or else its account's.
    fn note_counters(
        &self,
        slurm: &Slurm,
        cluster: &Cluster,
        wallets: &[slurm::live::Wallet],
        accounts: &Accounts,
        counters: &Counters,
    ) -> Result<(), Trouble> {
        let mut by_account = None;
        let mut found = BTreeMap::new();
        for wallet in wallets {
            let mut counter = counters
                .get(&wallet.qos(accounts, (!cluster.is_first).then_some(&cluster.name)))
                .copied();
            if counter.is_none() && wallet.allowance.is_some() {
                let all: &Counters = match &by_account {
                    Some(all) => all,
                    None => by_account.insert(slurm.account_counters()?),
                };
                counter = all.get(&wallet.project.as_str().to_lowercase()).copied();
            }
            found.extend(
                counter.map(|counter| ((cluster.name.clone(), wallet.project.clone()), counter)),
            );
        }
        let is_first = cluster.is_first;
        self.with(move |centre, now| {
            centre.following().counters.extend(found);
            if is_first { centre.square(now) } else { Ok(()) }
        })
    }
}
