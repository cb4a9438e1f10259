//! Gathering all that is known of how a job ran: from the ledger, the engine and the agents.

use std::sync::PoisonError;

use node::monitor::Track;
use node::report::{Accounted, Facts, report};
use protocol::{
    GetReceipt, IoReport, JobProblem, JobProblemKind, JobReport, ReceiptRun, RecordIo, Refusal,
    RefusalKind,
};
use sched::{JobRef, Owner};
use site::text::printable;
use site::{Seconds, Su, Time};
use slurm::live::{Slurm, Used};

use super::{Done, Errand};

/// Slurm samples memory twice a minute, so it may have missed a shorter run's.
const SAMPLED_BY_SLURM: Seconds = Seconds::MINUTE;
/// For pages that are loaded again and again.
const MOST_REMEMBERED: usize = 256;
const MOST_FINDINGS: usize = 10;
const LONGEST_FINDING: usize = 1000;

/// The id and the user that a run's processes have, and what its engine has counted.
type Counted = Option<(u64, u32, Accounted)>;

/// Its cost is not estimated again: the cores that waited for it are counted as idle.
fn add_io(report: &mut JobReport, io: IoReport) {
    if io.is_slight() {
        return;
    }
    if report.problems.is_empty() && !io.findings.is_empty() {
        report.summary += " Darshan found trouble in its I/O.";
    }
    report
        .problems
        .extend(io.findings.into_iter().map(|found| JobProblem {
            kind: JobProblemKind::SlowIo,
            text: found.text,
            advice: found.advice,
            wasted_su: Su::ZERO,
        }));
}

impl Errand<'_> {
    /// Whose job it is, and its costliest last run, if the caller may look into it.
    fn inspected(&self, job: JobRef) -> Done<(Owner, ReceiptRun)> {
        let receipt = self.call(GetReceipt { job })?;
        let owner = Owner {
            user: receipt.user,
            project: receipt.project,
        };
        self.viewer.must_inspect(job, &owner)?;
        let last_runs = (receipt.runs.chunk_by(|a, b| a.job == b.job)).filter_map(<[_]>::last);
        let run = last_runs
            .max_by_key(|run| (run.su, run.elapsed_s))
            .ok_or_else(|| {
                let remedy = format!("`hpcsite job why {job}` says why");
                Refusal::new(
                    RefusalKind::JobState,
                    format!("job {job} has not run"),
                    remedy,
                )
            })?;
        Ok((owner, run.clone()))
    }

    pub(super) fn record_io(&self, RecordIo { job, mut report }: RecordIo) -> Done<()> {
        let (_, run) = self.inspected(job)?;
        report.findings.truncate(MOST_FINDINGS);
        let texts = (report.findings.iter_mut()).flat_map(|it| [&mut it.text, &mut it.advice]);
        for text in texts.chain(&mut report.setstripe) {
            *text = printable(text).chars().take(LONGEST_FINDING).collect();
        }
        (self.door).change(move |centre, _| {
            Ok(centre.store().put_job_io(&run.job, run.started, &report)?)
        })
    }

    pub(super) fn job_report(&self, job: JobRef) -> Done<JobReport> {
        let (owner, run) = self.inspected(job)?;
        let run = &run;
        let task = run.job.parse().unwrap_or(job);
        let counted = match self.slurm() {
            Some(slurm) => self.counted_by_slurm(&slurm, task, run),
            None => self.counted_here(task, run)?,
        };
        // While accounting does not answer, the agents' samples may still be found.
        let unaided = || {
            (
                task.id.0,
                self.door.person_named(owner.user).uid,
                Accounted::default(),
            )
        };
        let (id, uid, accounted) = counted.unwrap_or_else(unaided);
        let partition = self.site.partition_named(run.partition.as_str());
        let partition = partition.map(|id| self.site.partition(id));
        let mut report = report(&Facts {
            whole_nodes: partition.is_some_and(|partition| partition.whole_nodes),
            most: partition.and_then(|partition| {
                let memories = partition.nodes.iter().map(|&n| self.site.type_of(n).memory);
                Some((partition.max_time, memories.max()?))
            }),
            track: self.track(id, uid, run)?,
            accounted,
            run,
        });
        if let Some(io) = self
            .door
            .read(|store| store.job_io(&run.job, run.started))?
        {
            add_io(&mut report, io);
        }
        Ok(report)
    }

    fn counted_here(&self, task: JobRef, run: &ReceiptRun) -> Done<Counted> {
        let (views, usage) = (self.views(task)?, run.usage);
        let has_ended = run.ended.is_some();
        Ok(views.first().map(|view| {
            let shares = view.run.iter().flat_map(|run| &run.shares);
            let accounted = Accounted {
                cpu_s: has_ended.then(|| (usage.cpu_user_ms + usage.cpu_system_ms) as f64 / 1000.0),
                peak_memory: Some(usage.peak_memory).filter(|peak| has_ended && peak.0 > 0),
                tasks: shares.map(|share| share.tasks).sum(),
                task_cpu_s: None,
            };
            (view.job.id.0, view.spec.submitter.uid, accounted)
        }))
    }

    fn counted_by_slurm(&self, slurm: &Slurm, task: JobRef, run: &ReceiptRun) -> Counted {
        let remembered = || (self.door.recent.used.lock()).unwrap_or_else(PoisonError::into_inner);
        // Its steps' records come a moment after its own.
        let key = (run.ended)
            .filter(|&ended| Time::now().since(ended) > Seconds::MINUTE)
            .map(|ended| (task, ended));
        let known = key.and_then(|key| remembered().get(&key).cloned());
        let used: Option<Used> = known.or_else(|| slurm.used(task).ok())?;
        if let Some(key) = key {
            let mut remembered = remembered();
            remembered.insert(key, used.clone());
            if remembered.len() > MOST_REMEMBERED {
                remembered.pop_first();
            }
        }
        let (used, has_ended) = (used?, run.ended.is_some());
        let accounted = Accounted {
            cpu_s: used.cpu_s.filter(|_| has_ended),
            peak_memory: (used.peak_memory)
                .filter(|_| has_ended && run.elapsed_s >= SAMPLED_BY_SLURM),
            tasks: used.tasks,
            task_cpu_s: used.task_cpu_s.filter(|_| has_ended),
        };
        Some((used.id, used.uid, accounted))
    }

    /// An earlier run, or an older job of the same id, ended before this one started.
    fn track(&self, job: u64, uid: u32, run: &ReceiptRun) -> Done<Option<Track>> {
        let live = self.door.monitor().live_track(job, uid);
        let stored = self
            .door
            .read(|store| store.track_pieces(job, uid, run.started))?;
        let is_older = |piece: i64| live.as_ref().is_some_and(|(newer, _)| *newer == piece);
        let stored = stored.iter().filter(|(piece, _)| !is_older(*piece));
        let stored: Vec<_> = stored
            .filter_map(|(_, packed)| Track::unpack(packed))
            .collect();
        let is_of_run = |track: &Track| {
            let ended = run.ended.unwrap_or(Time::NEVER);
            track
                .span()
                .is_some_and(|(from, to)| to > run.started && from <= ended)
        };
        let pieces = stored.into_iter().chain(live.map(|(_, track)| track));
        Ok(pieces.filter(is_of_run).reduce(Track::join))
    }
}
