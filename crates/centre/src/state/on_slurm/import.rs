//! Taking Slurm's runs into the ledger. Reading a run again changes nothing, and reading a
//! changed one posts the difference.

use ledger::{Note, Paid};
use protocol::{ImportRuns, Imported, RefusalKind, SlurmRun, State};
use sched::Owner;
use site::{ClusterName, Rate, Seconds, Su, Time};
use store::{RunDetail, RunRecord};

use super::clusters;
use crate::state::{Centre, Done, refuse};

/// Slurm lets a job overrun a little. One that it still has running this long past its limit is
/// a record that nobody closed.
const RUNAWAY: Seconds = Seconds::HOUR;
const MANY: usize = 1000;

impl Centre {
    pub fn import_runs(&mut self, import: ImportRuns, now: Time) -> Done<Imported> {
        let site = self.site().clone();
        let known = clusters(&site).into_iter().find(|cluster| {
            cluster
                .name
                .as_str()
                .eq_ignore_ascii_case(import.cluster.as_str())
        });
        let Some(cluster) = known.map(|cluster| cluster.name) else {
            let remedy = format!(
                "set engine = \"slurm\", and if it is not this site's own add [slurm.clusters.{}]",
                import.cluster
            );
            return refuse(
                RefusalKind::Invalid,
                format!("{} is not a Slurm cluster of this site", import.cluster),
                remedy,
            );
        };
        if import.runs.len() > MANY {
            self.store.expect_many_runs()?;
        }
        let mut imported = Imported::default();
        for run in import.runs {
            let old = self.store.slurm_run(&cluster, run.job, run.submitted)?;
            // A rate is fixed when its run is first seen.
            let kept = old
                .as_ref()
                .filter(|old| old.partition.as_str() == run.partition)
                .map(|old| &old.rate);
            let rate = kept
                .or_else(|| site.rate_of(cluster.as_str(), &run.partition))
                .cloned();
            let partition = run.partition.clone();
            let Some(new) = rate
                .map(|rate| self.record_of(&cluster, run, rate, old.as_ref(), now))
                .transpose()?
                .flatten()
            else {
                imported.unpriced.insert(partition);
                continue;
            };
            let count = match &old {
                None => &mut imported.new,
                Some(old) if *old != new => &mut imported.changed,
                Some(_) => {
                    imported.unchanged += 1;
                    continue;
                }
            };
            *count += 1;
            self.post_run(old, new, now)?;
        }
        if !imported.unpriced.is_empty() {
            let mut cursor = self.store.cursor(&cluster)?;
            cursor.unpriced.extend(imported.unpriced.iter().cloned());
            self.store.put_cursor(&cluster, &cursor)?;
        }
        Ok(imported)
    }

    /// The run's record with the money that `old` had, so that the two are equal if Slurm's facts are.
    fn record_of(
        &mut self,
        cluster: &ClusterName,
        run: SlurmRun,
        rate: Rate,
        old: Option<&RunRecord>,
        now: Time,
    ) -> Done<Option<RunRecord>> {
        let Ok(partition) = run.partition.parse() else {
            return Ok(None);
        };
        let project = self.project_for_account(run.account, now)?;
        let site = self.site();
        let longest = site
            .partition_named(&run.partition)
            .filter(|_| *cluster == site.name)
            .map(|id| site.partition(id).max_time);
        let time_limit = run.time_limit.unwrap_or_else(|| {
            run.elapsed
                .max(longest.filter(|_| run.ended.is_none()).unwrap_or_default())
        });
        let runaway = run.ended.is_none() && run.elapsed > time_limit + RUNAWAY;
        let (state, ended, elapsed) = match run.ended {
            Some(_) => (run.state, run.ended, run.elapsed),
            None if runaway => (State::Timeout, Some(run.started + time_limit), time_limit),
            None => (State::Running, None, Seconds::ZERO),
        };
        Ok(Some(RunRecord {
            id: old.map_or(self.next_run, |old| old.id),
            cluster: cluster.clone(),
            job: run.job,
            submitted: run.submitted,
            attempt: RunRecord::SLURM_ATTEMPT,
            label: run.label,
            owner: Owner {
                user: run.user,
                project,
            },
            partition,
            state,
            started: run.started,
            ended,
            elapsed,
            time_limit,
            allocation: run.allocation,
            rate,
            free: old
                .filter(|old| old.state == state)
                .map_or(state.fate().is_free(&site.charging), |old| old.free),
            charge: old.map_or(Su::ZERO, |old| old.charge),
            refunded: old.map_or(Su::ZERO, |old| old.refunded),
            detail: RunDetail {
                hold: old.map(|old| old.detail.hold.clone()).unwrap_or_default(),
                exit: run.exit,
                name: run.name,
                node_list: run.node_list,
                ..RunDetail::default()
            },
            array: run.array,
            billing: Some(run.billing),
            runaway,
        }))
    }

    fn post_run(&mut self, old: Option<RunRecord>, mut run: RunRecord, now: Time) -> Done {
        let project = run.owner.project.clone();
        let mut hold = std::mem::take(&mut run.detail.hold);
        match old {
            None => self.next_run.0 += 1,
            Some(mut old) if old.owner.project != project => {
                self.ledger.settle(
                    &old.owner.project,
                    old.id,
                    std::mem::take(&mut hold),
                    Su::ZERO,
                    now,
                );
                let refunded = old.refunded;
                self.restate(&mut old, refunded, now)?;
                // A project that it comes back to still has its refund, and as much of its charge.
                let kept = self
                    .store
                    .paid_for(run.id, &project)?
                    .into_iter()
                    .map(|(_, su)| su)
                    .sum();
                (run.charge, run.refunded) = (kept, kept);
            }
            Some(_) => {}
        }
        if hold.amount == Su::ZERO {
            hold = self.ledger.no_hold(&project);
        }
        let due = if run.ended.is_some() {
            run.price()
        } else {
            run.refunded
        };
        if run.charge == Su::ZERO {
            self.ledger.settle(&project, run.id, hold, due, now);
            run.charge = due;
        } else {
            self.ledger.settle(&project, run.id, hold, Su::ZERO, now);
            self.restate(&mut run, due, now)?;
        }
        if run.ended.is_none() {
            run.detail.hold = self
                .ledger
                .hold(&project, run.tariff().price(run.time_limit), now);
        }
        Ok(self.store.put_run(&run)?)
    }

    /// Posts the difference between what a run was charged and what is `due`.
    fn restate(&mut self, run: &mut RunRecord, due: Su, now: Time) -> Done {
        self.flush()?;
        let from = self.store.paid_for(run.id, &run.owner.project)?;
        let note = Note {
            author: None,
            reason: "Slurm's record of the run has changed".to_owned(),
            at: now,
        };
        self.ledger.correct(
            &run.owner.project,
            Some((
                run.id,
                Paid {
                    from: &from,
                    refunded: run.refunded,
                },
            )),
            due - run.charge,
            note,
        );
        run.charge = due;
        Ok(())
    }
}
