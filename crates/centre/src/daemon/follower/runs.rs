//! Reading runs: the recent ones in every cycle, and all history once a day.

use std::collections::BTreeSet;
use std::sync::{Arc, mpsc};

use protocol::ImportRuns;
use sched::JobId;
use site::{Seconds, Site, Time};
use slurm::live::{Period, Slurm};
use store::{Cursor, Sweep};

use super::{Follower, Trouble};
use crate::state::Cluster;

/// How long a record may take to reach slurmdbd, once that answers again.
const LATENESS: Seconds = Seconds(600);
/// All history is read again this often, for records that were edited long after they ended.
const SWEEP_EVERY: Seconds = Seconds::DAY;
/// No Slurm kept accounts before 2005.
const DAWN: Time = Time(1_104_537_600);
/// A sweep's stride grows and shrinks to read about this many runs at a time.
const RUNS_PER_STRIDE: usize = 50_000;
/// Runs in one commit, and ids in one command line.
const BATCH: usize = 5000;

impl Follower {
    /// Returns the keys of the runs that were read.
    fn import(
        &mut self,
        slurm: &Slurm,
        cluster: &Cluster,
        period: Period,
    ) -> Result<Vec<(JobId, Time)>, Trouble> {
        let (mut runs, unusable) = slurm.runs(&cluster.name, period)?;
        self.notes.extend(unusable);
        let keys = runs.iter().map(|run| (run.job, run.submitted)).collect();
        while !runs.is_empty() {
            let import = ImportRuns {
                cluster: cluster.name.clone(),
                runs: runs.drain(..runs.len().min(BATCH)).collect(),
            };
            self.report.runs += self.with(|centre, now| centre.import_runs(import, now))?;
        }
        Ok(keys)
    }

    /// Changes a cluster's cursor, and returns it.
    fn cursor(
        &self,
        cluster: &Cluster,
        change: impl FnOnce(&mut Cursor, Time) + Send + 'static,
    ) -> Result<Cursor, Trouble> {
        let name = cluster.name.clone();
        self.with(move |centre, now| {
            let mut cursor = centre.store().cursor(&name)?;
            change(&mut cursor, now);
            centre.store().put_cursor(&name, &cursor)?;
            Ok(cursor)
        })
    }

    pub(super) fn read_recent(&mut self, slurm: &Slurm, cluster: &Cluster) -> Result<(), Trouble> {
        let began = Time::now();
        let from = self
            .cursor(cluster, |_, _| ())?
            .settled
            .unwrap_or(began)
            .min(began);
        // The controller's clock may be ahead of this one.
        let seen: BTreeSet<_> = self
            .import(
                slurm,
                cluster,
                Period::Between(from - LATENESS, began + Seconds::DAY),
            )?
            .into_iter()
            .collect();

        // A runaway that was closed by hand ends in the past, outside any recent period.
        let name = cluster.name.clone();
        let open = self.with(move |centre, _| Ok(centre.store().unsettled_on_slurm(&name)?))?;
        let unseen: Vec<JobId> = open
            .into_iter()
            .filter(|key| !seen.contains(key))
            .map(|(job, _)| job)
            .collect();
        unseen
            .chunks(BATCH)
            .try_for_each(|jobs| self.import(slurm, cluster, Period::Of(jobs)).map(drop))?;

        self.cursor(cluster, move |cursor, _| {
            cursor.read = Some(began);
            if cursor
                .next_settled
                .is_none_or(|next| began.since(next) >= LATENESS || next > began)
            {
                cursor.settled = cursor.next_settled.replace(began).or(cursor.settled);
            }
        })
        .map(drop)
    }

    /// Walks back through history. The first walk, and one that is asked for, go to their end at
    /// once; the daily one takes a step in each cycle.
    pub(super) fn sweep(
        &mut self,
        site: &Arc<Site>,
        slurm: &Slurm,
        cluster: &Cluster,
        full: bool,
    ) -> Result<(), Trouble> {
        let (site, name) = (site.clone(), cluster.name.clone());
        let (hurry, hurried) = mpsc::channel();
        let mut cursor = self.cursor(cluster, move |cursor, now| {
            let priced = cursor
                .unpriced
                .extract_if(.., |partition| {
                    site.rate_of(name.as_str(), partition).is_some()
                })
                .count()
                > 0;
            let due = cursor.sweep.is_none()
                && cursor
                    .swept
                    .is_none_or(|swept| now.since(swept) >= SWEEP_EVERY);
            if full || priced || due {
                cursor.sweep = Some(Sweep {
                    reached: now,
                    stride: Seconds::DAY,
                });
            }
            cursor.settled.get_or_insert(now);
            let _ = hurry.send(full || priced || cursor.swept.is_none());
        })?;
        let hurry = hurried.recv().unwrap_or(false);
        while let Some(Sweep { reached, stride }) = cursor.sweep {
            let from = (reached - stride).max(DAWN);
            let read = self.import(slurm, cluster, Period::Between(from, reached));
            let shorter = Seconds(stride.0 / 2).max(Seconds::HOUR);
            let next = match read.as_ref().map(Vec::len) {
                Err(_) => Sweep {
                    reached,
                    stride: shorter,
                },
                Ok(runs) if runs > 2 * RUNS_PER_STRIDE => Sweep {
                    reached: from,
                    stride: shorter,
                },
                Ok(runs) if runs < RUNS_PER_STRIDE / 8 => Sweep {
                    reached: from,
                    stride: Seconds(stride.0 * 4),
                },
                Ok(runs) if runs < RUNS_PER_STRIDE => Sweep {
                    reached: from,
                    stride: stride + stride,
                },
                Ok(_) => Sweep {
                    reached: from,
                    stride,
                },
            };
            cursor = self.cursor(cluster, move |cursor, now| {
                cursor.sweep = Some(next).filter(|next| next.reached > DAWN);
                cursor.swept = if cursor.sweep.is_none() {
                    Some(now)
                } else {
                    cursor.swept
                };
            })?;
            match read {
                Err(trouble) if hurry => return Err(trouble),
                Err(trouble) => {
                    self.report
                        .faults
                        .push(format!("{}: {trouble}", cluster.name));
                    break;
                }
                Ok(_) if hurry => {}
                Ok(_) => break,
            }
        }
        Ok(())
    }
}
