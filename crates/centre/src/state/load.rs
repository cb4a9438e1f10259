//! Building the state from the store: at the start, after a failed commit, and for a new site file.

use std::sync::Arc;

use ledger::Ledger;
use protocol::{Refusal, RefusalKind};
use rustc_hash::FxHashMap;
use sched::{Job, JobId, Scheduler};
use site::{EngineKind, Site, Time};
use store::Store;

use super::{Centre, Done, Fault, Host, Live, Running, Uncommitted, refuse};

/// How many stranded jobs a refusal names.
const MOST_NAMED: usize = 10;

impl Centre {
    /// Takes up a store under `site`, whose file reads `text`.
    ///
    /// If that would strand a job, the centre carries on under the last file that did not, and
    /// returns the refusal beside itself: an administrator needs a running centre to mend things.
    pub fn open(
        store: Store,
        site: Site,
        text: &str,
        host: Host,
        now: Time,
    ) -> Done<(Centre, Option<Refusal>)> {
        let site = Arc::new(site);
        let mut centre = Centre {
            sched: Scheduler::new(site.clone(), JobId(1)),
            ledger: Ledger::default(),
            projects: Default::default(),
            bounds: Default::default(),
            live: FxHashMap::default(),
            next_run: store.next_run_id()?,
            following: Default::default(),
            agenda: Default::default(),
            pending: Uncommitted::default(),
            store,
            host,
        };
        let stored = centre.store.site_text()?;
        match centre.load(site, now) {
            Ok(()) if stored.as_deref() == Some(text) => Ok((centre, None)),
            Ok(()) => {
                centre.store.put_site_text(text)?;
                centre.store.commit()?;
                Ok((centre, None))
            }
            Err(Fault::Refused(refusal)) => match stored.and_then(|text| Site::parse(&text).ok()) {
                Some(earlier) => centre
                    .load(Arc::new(earlier), now)
                    .map(|()| (centre, Some(refusal))),
                None => Err(refusal.into()),
            },
            Err(fault) => Err(fault),
        }
    }

    /// Forgets everything since the last commit.
    pub fn roll_back(&mut self, now: Time) -> Done {
        self.store.roll_back()?;
        self.agenda = Default::default();
        let site = self
            .store
            .site_text()?
            .and_then(|text| Site::parse(&text).ok());
        self.load(site.map_or_else(|| self.site().clone(), Arc::new), now)
    }

    /// Carries on under another site file, unless that would strand a job. Returns whether it
    /// differs from the one in force.
    pub fn reload(&mut self, site: Site, text: &str, now: Time) -> Done<bool> {
        if self.store.site_text()?.as_deref() == Some(text) {
            return Ok(false);
        }
        self.flush()?;
        self.sched = self.scheduler(Arc::new(site), self.sched.jobs().cloned().collect(), now)?;
        self.store.put_site_text(text)?;
        Ok(true)
    }

    fn load(&mut self, site: Arc<Site>, now: Time) -> Done {
        let mut wallets = self.store.wallets()?;
        let (mut jobs, mut live, mut runs) =
            (Vec::new(), FxHashMap::default(), FxHashMap::default());
        for run in self.store.open_runs()? {
            wallets
                .entry(run.owner.project.clone())
                .or_default()
                .pin(&run.detail.hold);
            runs.extend((!run.is_on_slurm()).then_some((run.job, run)));
        }
        for record in self.store.live_jobs()? {
            let run = runs.remove(&record.job.id).map(|run| {
                let step_socket = self
                    .running(run.job)
                    .and_then(|running| running.step_socket.clone());
                Box::new(Running {
                    record: run,
                    step_socket,
                })
            });
            live.insert(
                record.job.id,
                Live {
                    spec: record.spec,
                    run,
                },
            );
            jobs.push(record.job);
        }
        self.projects = self.store.projects()?;
        self.sched = self.scheduler(site, jobs, now)?;
        self.bounds = Default::default();
        for name in self.projects.keys().cloned().collect::<Vec<_>>() {
            self.bound(&name)?;
        }
        self.ledger = Ledger::new(wallets);
        self.live = live;
        self.next_run = self.store.next_run_id()?;
        self.pending = Uncommitted::default();
        Ok(())
    }

    fn scheduler(&self, site: Arc<Site>, jobs: Vec<Arc<Job>>, now: Time) -> Done<Scheduler> {
        let left_behind = match site.engine {
            EngineKind::Slurm => jobs.len(),
            EngineKind::Embedded => self
                .store
                .open_runs()?
                .iter()
                .filter(|run| run.is_on_slurm())
                .count(),
        };
        if left_behind > 0 {
            let cause = format!(
                "the site file changes the engine, which would strand the {left_behind} jobs that the other one has"
            );
            return refuse(
                RefusalKind::Invalid,
                cause,
                "wait for them to end or cancel them, and then run `hpcsite reload`",
            );
        }
        let wiring = match site.engine {
            EngineKind::Embedded => fabric::wiring(&site)?,
            EngineKind::Slurm => None,
        };
        let mut sched = Scheduler::new(site, self.store.next_job_id()?).on(wiring);
        for (name, project) in &self.projects {
            sched.set_shares(name.clone(), project.shares);
        }
        let stranded = sched.restore(jobs, self.store.fair_share()?, now);
        let mut faults: Vec<String> = stranded
            .iter()
            .map(|(job, cause)| format!("job {job}: {cause}"))
            .collect();
        faults.sort();
        for reservation in self
            .store
            .reservations()?
            .into_iter()
            .filter(|reservation| reservation.end > now)
        {
            let name = reservation.name.clone();
            faults.extend(
                sched
                    .reserve(reservation, true, now)
                    .err()
                    .map(|error| format!("reservation {name}: {error}")),
            );
        }
        if !faults.is_empty() {
            if faults.len() > MOST_NAMED {
                faults[MOST_NAMED] = format!("and {} more", faults.len() - MOST_NAMED);
                faults.truncate(MOST_NAMED + 1);
            }
            let cause = format!(
                "the site file would strand work that has been accepted:\n  {}",
                faults.join("\n  ")
            );
            return refuse(
                RefusalKind::Invalid,
                cause,
                "wait for these to end, or change or cancel them, and then run `hpcsite reload`",
            );
        }
        for (name, outage) in self.store.outages()? {
            if let Some(node) = sched.node_named(&name) {
                sched.set_outage(node, Some(outage));
            }
        }
        Ok(sched)
    }
}
