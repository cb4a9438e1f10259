//! The thread that talks to Slurm. Each cycle reads accounts and runs, and then sends wallets.
//!
//! Whatever a command prints is used whole or not at all, and a run that is missing from it means
//! nothing. So a command that hangs, fails or stops halfway only makes the ledger stale.

mod barred;
mod bookings;
mod runs;
mod wallets;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use protocol::{Reply, SyncSlurm, Synced};
use site::{ClusterName, Manage, ProjectName, Seconds, Site, Time};
use slurm::live::{Access, Accounts, Counters, Slurm, SlurmError};

use super::{Answerer, Door, log};
use crate::state::{Cluster, clusters};
use crate::{Answer, Centre, Fault};

/// Anyone may ask for a cycle, so they are kept this far apart.
const LEAST_PAUSE: Duration = Duration::from_millis(250);

/// Why the follower is woken early.
pub enum Nudge {
    /// Projects, money or the site file have changed.
    Changed,
    Sync(Asker),
}

/// A client that waits for a cycle.
pub struct Asker {
    pub sync: SyncSlurm,
    pub answer: Answerer,
}

fn answer(askers: Vec<Asker>, report: &Synced) {
    for asker in askers {
        // Anyone may ask for runs, and is told nothing of other people's accounts.
        let report = if asker.sync.runs_only {
            Synced::default()
        } else {
            report.clone()
        };
        let _ = asker
            .answer
            .send(Ok(Answer::Now(Reply::SyncSlurm(report.into()))));
    }
}

#[derive(Debug, thiserror::Error)]
enum Trouble {
    #[error(transparent)]
    Slurm(#[from] SlurmError),
    #[error("the centre could not record it: {0}")]
    Centre(String),
}

pub struct Follower {
    door: Door,
    /// The ledger's count of movements when every limit was last set exactly.
    movements_sent: Option<u64>,
    /// The closed projects whose waiting jobs have been cancelled.
    emptied: BTreeMap<ClusterName, BTreeSet<ProjectName>>,
    /// The accounts that were last adopted.
    adopted: Option<Accounts>,
    untimed: BTreeMap<ClusterName, wallets::Untimed>,
    has_cycled: bool,
    /// The faults of the cycle before, which are not logged again.
    logged: Vec<String>,
    /// Of the cycle under way.
    report: Synced,
    notes: BTreeSet<String>,
}

/// One cluster, as this cycle has read it.
struct Reading {
    cluster: Cluster,
    slurm: Slurm,
    accounts: Accounts,
    counters: Counters,
}

fn connect(site: &Site, cluster: &Cluster) -> Slurm {
    let access = if site.slurm.manage == Manage::Nothing {
        Access::ReadOnly
    } else {
        Access::ReadWrite
    };
    Slurm::new(cluster.conf.as_deref(), access)
}

impl Follower {
    pub fn new(door: Door) -> Follower {
        Follower {
            door,
            movements_sent: None,
            emptied: BTreeMap::new(),
            adopted: None,
            untimed: BTreeMap::new(),
            has_cycled: false,
            logged: Vec::new(),
            report: Synced::default(),
            notes: BTreeSet::new(),
        }
    }

    pub fn run(mut self, nudges: &Receiver<Nudge>) {
        let mut askers: Vec<Asker> = Vec::new();
        let mut due = Instant::now();
        loop {
            let Ok(site) = self.with(|centre, _| Ok(centre.site().clone())) else {
                std::thread::sleep(Duration::from_secs(1));
                continue;
            };
            // Whoever asks for a whole cycle may just have followed its advice.
            if askers.iter().any(|asker| !asker.sync.runs_only) {
                self.untimed.values_mut().for_each(|it| it.asked = None);
            }
            let (dry, real): (Vec<_>, Vec<_>) =
                askers.drain(..).partition(|asker| asker.sync.dry_run);
            if !dry.is_empty() {
                answer(
                    dry,
                    &self.cycle(
                        &site,
                        SyncSlurm {
                            dry_run: true,
                            ..SyncSlurm::default()
                        },
                    ),
                );
            }
            let runs_only = Instant::now() < due && real.iter().all(|asker| asker.sync.runs_only);
            if !runs_only || !real.is_empty() {
                let full = real.iter().any(|asker| asker.sync.full);
                answer(
                    real,
                    &self.cycle(
                        &site,
                        SyncSlurm {
                            full,
                            runs_only,
                            dry_run: false,
                        },
                    ),
                );
            }
            let ended = Instant::now();
            if !runs_only {
                due = ended
                    + if clusters(&site).is_empty() {
                        Seconds::DAY
                    } else {
                        site.slurm.poll
                    }
                    .into();
            }
            let first = match nudges.recv_timeout(due.saturating_duration_since(ended)) {
                Err(RecvTimeoutError::Disconnected) => return,
                first => first.ok(),
            };
            std::thread::sleep(LEAST_PAUSE.saturating_sub(ended.elapsed()));
            for nudge in first.into_iter().chain(nudges.try_iter()) {
                match nudge {
                    Nudge::Changed => due = Instant::now(),
                    Nudge::Sync(asker) => askers.push(asker),
                }
            }
        }
    }

    /// Does something on the state's thread, and returns its result once that is committed.
    fn with<T: Send + 'static>(
        &self,
        task: impl FnOnce(&mut Centre, Time) -> Result<T, Fault> + Send + 'static,
    ) -> Result<T, Trouble> {
        self.door
            .change(task)
            .map_err(|refusal| Trouble::Centre(refusal.cause))
    }

    fn cycle(&mut self, site: &Arc<Site>, sync: SyncSlurm) -> Synced {
        let (clusters, mut readings) = (clusters(site), Vec::new());
        if sync.runs_only {
            // Until the first whole cycle is over, runs could come before their accounts.
            for cluster in clusters
                .iter()
                .filter(|_| self.has_cycled)
                .cloned()
                .collect::<Vec<_>>()
            {
                let _ = self.read_recent(&connect(site, &cluster), &cluster);
            }
            return std::mem::take(&mut self.report);
        }
        for cluster in clusters.iter().cloned() {
            let name = cluster.name.clone();
            match self.read(site, cluster, sync.full) {
                Ok(reading) => readings.push(reading),
                Err(trouble) => self.report.faults.push(format!("{name}: {trouble}")),
            }
        }
        if let Err(trouble) = self.write(
            site,
            &readings,
            sync.dry_run,
            readings.len() == clusters.len(),
        ) {
            self.report.faults.push(trouble.to_string());
        }
        if let Err(trouble) = self.book(site, &readings, sync.dry_run) {
            self.report.faults.push(trouble.to_string());
        }
        self.has_cycled |= readings.len() == clusters.len() && !readings.is_empty();
        self.report
            .faults
            .iter()
            .filter(|fault| !self.logged.contains(fault))
            .for_each(log);
        self.logged = self.report.faults.clone();
        self.report.warnings = std::mem::take(&mut self.notes)
            .into_iter()
            .take(20)
            .collect();
        let warnings = [&self.report.faults[..], &self.report.warnings].concat();
        let _ = self.with(|centre, _| {
            centre.following().faults = warnings;
            Ok(())
        });
        std::mem::take(&mut self.report)
    }

    fn read(&mut self, site: &Arc<Site>, cluster: Cluster, full: bool) -> Result<Reading, Trouble> {
        let slurm = connect(site, &cluster);
        let accounts = slurm.accounts(&cluster.name)?;
        if cluster.is_first {
            self.adopt(site, &slurm, &cluster, &accounts)?;
        } else if self.with(|centre, _| Ok(centre.store().known_accounts()?.is_none()))? {
            return Err(Trouble::Centre(format!(
                "the accounts of {} must be read first",
                site.name
            )));
        }
        self.sweep(site, &slurm, &cluster, full)?;
        // Before the runs: a job that ends in between then makes a limit too low, never too high.
        let counters = slurm.qos_counters();
        self.read_recent(&slurm, &cluster)?;
        Ok(Reading {
            counters: counters?,
            cluster,
            slurm,
            accounts,
        })
    }

    fn adopt(
        &mut self,
        site: &Site,
        slurm: &Slurm,
        cluster: &Cluster,
        accounts: &Accounts,
    ) -> Result<(), Trouble> {
        if !self.with(|centre, _| Ok(centre.adopts_accounts()?))? {
            return Ok(());
        }
        let by_the_core = |rate: &site::Rate| rate.to_string() == "1 SU/core-min";
        let (adoptable, left) = accounts.adoptable(
            site.slurm.billing_scale == 1
                && site
                    .partitions
                    .iter()
                    .all(|partition| by_the_core(&partition.rate)),
        );
        self.notes.extend(left);
        if self.adopted.as_ref() == Some(accounts) {
            return Ok(());
        }
        // A list that stops at the end of a line looks whole. Twice the same, it is.
        if slurm.accounts(&cluster.name)? != *accounts {
            return Err(SlurmError::Garbled {
                command: "sacctmgr show".to_owned(),
                cause: "it changed between two readings".to_owned(),
            }
            .into());
        }
        self.with(move |centre, now| centre.adopt(&adoptable, now))?;
        self.adopted = Some(accounts.clone());
        Ok(())
    }
}
