//! Moves dependencies along as the jobs that they name start and end.

use std::collections::BTreeSet;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use site::{Time, UserName};

use crate::scheduler::Record;
use crate::{Condition, Dependency, Ended, Job, JobId, JobRef, Progress, Scheduler};

/// A job's name is its user's own.
type Name = (UserName, Arc<str>);

#[derive(Default)]
pub(crate) struct Watchers {
    /// The jobs that wait on each job or array.
    of: FxHashMap<JobId, BTreeSet<JobId>>,
    /// The live jobs, as (root, id), of each name that a `singleton` has asked about.
    namesakes: FxHashMap<Name, BTreeSet<(JobId, JobId)>>,
}

fn name_of(job: &Job) -> Name {
    (job.owner.user.clone(), job.name.clone())
}

impl Watchers {
    pub fn is_empty(&self) -> bool {
        self.of.is_empty() && self.namesakes.is_empty()
    }

    /// Registers `job`, which is about to join `jobs`.
    pub fn add(&mut self, job: &Job, jobs: &FxHashMap<JobId, Record>) {
        for condition in job.dependencies.open() {
            if let Some(target) = condition.target() {
                self.of.entry(target.id).or_default().insert(job.id);
                continue;
            }
            self.namesakes.entry(name_of(job)).or_insert_with(|| {
                let alike = jobs.values().map(|record| &record.job).filter(|other| {
                    (&other.owner.user, &other.name) == (&job.owner.user, &job.name)
                });
                alike.map(|other| (other.root(), other.id)).collect()
            });
        }
        if !self.namesakes.is_empty()
            && let Some(namesakes) = self.namesakes.get_mut(&name_of(job))
        {
            namesakes.insert((job.root(), job.id));
        }
    }

    /// Forgets `job` under its name, and returns the jobs that are now the oldest of that name.
    pub fn remove_name(&mut self, job: &Job) -> Vec<JobId> {
        let name = name_of(job);
        let Some(namesakes) = self.namesakes.get_mut(&name) else {
            return Vec::new();
        };
        namesakes.remove(&(job.root(), job.id));
        let Some(&(oldest, _)) = namesakes.first() else {
            self.namesakes.remove(&name);
            return Vec::new();
        };
        namesakes
            .iter()
            .take_while(|(root, _)| *root == oldest)
            .map(|&(_, id)| id)
            .collect()
    }
}

impl Scheduler {
    /// Tells the jobs that wait on `root` that part of it has started, or has `ended`.
    pub(crate) fn notify_watchers(&mut self, root: JobId, ended: Option<&Ended>, now: Time) {
        let Some(watchers) = self.watchers.of.remove(&root) else {
            return;
        };
        for id in watchers {
            for piece in ended.map_or(vec![id], |ended| self.observe(id, ended, now)) {
                self.conclude(piece, now);
                let on_root = |condition: Condition| {
                    condition.target().is_some_and(|target| target.id == root)
                };
                if self
                    .job(piece)
                    .is_some_and(|job| job.dependencies.open().any(on_root))
                {
                    self.watchers.of.entry(root).or_default().insert(piece);
                }
            }
        }
    }

    /// Applies an end to one waiting record. `aftercorr` may split it, so the pieces are returned.
    pub(crate) fn observe(&mut self, id: JobId, ended: &Ended, now: Time) -> Vec<JobId> {
        let Some(job) = self.job(id).cloned() else {
            return Vec::new();
        };
        let corresponds = |condition| matches!(condition, Condition::AfterCorr(target) if ended.is_part_of(target));
        let tasks = job.array.as_ref().zip(ended.tasks.as_ref());
        self.advance(id, now, |_, term| match term.condition {
            _ if ended.succeeded => term.progress,
            Condition::AfterOk(target) if ended.is_part_of(target) => Progress::Impossible,
            Condition::AfterNotOk(target) if ended.is_part_of(target) => Progress::OpenAfterFailure,
            // Unless both sides are arrays, `aftercorr` is `afterok`.
            condition if corresponds(condition) && tasks.is_none() => Progress::Impossible,
            _ => term.progress,
        });
        let matching = tasks
            .filter(|_| job.dependencies.open().any(corresponds))
            .and_then(|(_, tasks)| self.split(id, tasks, now));
        let Some(piece) = matching else {
            return vec![id];
        };
        let verdict = if ended.succeeded {
            Progress::Met
        } else {
            Progress::Impossible
        };
        self.advance(piece, now, |_, term| {
            if corresponds(term.condition) {
                verdict
            } else {
                term.progress
            }
        });
        if piece == id {
            vec![id]
        } else {
            vec![id, piece]
        }
    }

    /// Closes the terms of a record whose targets have nothing left to wait for.
    pub(crate) fn conclude(&mut self, id: JobId, now: Time) {
        self.advance(id, now, |scheduler, term| match term.condition {
            Condition::Singleton if scheduler.is_oldest_of_its_name(id) => Progress::Met,
            Condition::Singleton => term.progress,
            Condition::After(target, _) if scheduler.parts(target).all(|job| job.run.is_some()) => {
                Progress::Met
            }
            condition
                if condition
                    .target()
                    .is_some_and(|target| scheduler.is_live(target)) =>
            {
                term.progress
            }
            Condition::AfterNotOk(_) if term.progress == Progress::Open => Progress::Impossible,
            _ => Progress::Met,
        });
    }

    fn is_live(&self, target: JobRef) -> bool {
        self.parts(target).next().is_some()
    }

    fn is_oldest_of_its_name(&self, id: JobId) -> bool {
        self.job(id).is_some_and(|job| {
            let oldest = self
                .watchers
                .namesakes
                .get(&name_of(job))
                .and_then(BTreeSet::first);
            oldest.is_none_or(|&(root, _)| root == job.root())
        })
    }

    /// Gives each open term of a record the progress that `next` finds for it.
    fn advance(&mut self, id: JobId, now: Time, next: impl Fn(&Scheduler, Dependency) -> Progress) {
        let Some(job) = self.job(id) else { return };
        let open = job
            .dependencies
            .terms
            .iter()
            .enumerate()
            .filter(|(_, term)| term.is_open());
        let moved: Vec<(usize, Progress)> = open
            .filter_map(|(index, &term)| {
                Some((index, next(self, term))).filter(|&(_, progress)| progress != term.progress)
            })
            .collect();
        if moved.is_empty() {
            return;
        }
        let begin =
            moved.iter().filter_map(
                |&(index, _)| match job.dependencies.terms[index].condition {
                    Condition::After(target, delay) => {
                        let starts = self
                            .parts(target)
                            .filter_map(|job| Some(job.run.as_ref()?.started));
                        Some(starts.max().unwrap_or(now) + delay)
                    }
                    _ => None,
                },
            );
        let not_before = begin.fold(job.not_before, Time::max);
        self.edit(id, now, |job| {
            job.not_before = not_before;
            for (index, progress) in moved {
                job.dependencies.terms[index].progress = progress;
            }
        });
    }
}
