//! Which runs have been counted, so that dumps may overlap.

use std::collections::hash_map::Entry;
use std::hash::BuildHasher;

use rustc_hash::{FxBuildHasher, FxHashMap};
use site::Time;

use super::Runaway;
use super::price::Charge;
use crate::accounting::{JobNumber, Row};

/// A run within its cluster. Ids wrap and jobs requeue, so the times are part of it.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct RunKey {
    job: u32,
    /// One more than the index of a task or the offset of a part, or else 0.
    member: u32,
    submit: u32,
    start: u32,
}

#[derive(Default)]
pub struct Seen {
    clusters: Vec<Cluster>,
}

#[derive(Default)]
struct Cluster {
    name: String,
    /// With a digest of what each was charged, and to whom. A dump is roughly in order of job id,
    /// so with a table for each [`RunKey::block`] the one in use stays in the processor's cache.
    finished: FxHashMap<u32, FxHashMap<RunKey, u32>>,
    /// Held back, since a later row may have the same run further on, or finished.
    unfinished: FxHashMap<RunKey, Unfinished>,
}

pub struct Unfinished {
    pub group: usize,
    pub charge: Charge,
    pub runaway: Option<Runaway>,
}

pub enum Recall {
    New,
    /// Kept for [`Seen::into_unfinished`].
    Unfinished,
    Repeat,
    /// A repeat that says something else than the first.
    Changed,
}

impl RunKey {
    /// As many consecutive ids as fill a table of 4,096 places without making it grow.
    fn block(self) -> u32 {
        self.job / 3584
    }

    fn of(row: &Row) -> Self {
        let (job, member) = match row.number {
            JobNumber::Plain(job) | JobNumber::Tasks { parent: job } => (job, 0),
            JobNumber::Task {
                parent: job,
                task: index,
            }
            | JobNumber::Part {
                leader: job,
                offset: index,
            } => (job, index.wrapping_add(1)),
        };
        // The low 32 bits repeat only after 136 years.
        let short = |time: Option<Time>| time.map(|time| time.0 as u32);
        let submit = short(row.submit);
        let otherwise = || short(row.end).unwrap_or(row.elapsed.0 as u32);
        let start = short(row.start).or(submit).unwrap_or_else(otherwise);
        Self {
            job,
            member,
            submit: submit.unwrap_or(0),
            start,
        }
    }
}

impl Seen {
    pub fn note(&mut self, cluster: &str, row: &Row, group: usize, charge: Charge) -> Recall {
        let known = self
            .clusters
            .iter()
            .position(|known| known.name.eq_ignore_ascii_case(cluster));
        let index = known.unwrap_or_else(|| {
            self.clusters.push(Cluster {
                name: cluster.to_owned(),
                ..Cluster::default()
            });
            self.clusters.len() - 1
        });
        let (cluster, key) = (&mut self.clusters[index], RunKey::of(row));
        if row.state.is_live() {
            return cluster.note_unfinished(key, row, group, charge);
        }
        let digest = FxBuildHasher.hash_one((group, charge.su)) as u32;
        match cluster.finished.entry(key.block()).or_default().entry(key) {
            Entry::Occupied(first) if *first.get() == digest => Recall::Repeat,
            Entry::Occupied(_) => Recall::Changed,
            Entry::Vacant(place) => {
                place.insert(digest);
                Recall::New
            }
        }
    }

    /// The runs that no row shows as finished, each as far as it had got.
    pub fn into_unfinished(self) -> impl Iterator<Item = Unfinished> {
        self.clusters.into_iter().flat_map(
            |Cluster {
                 finished,
                 unfinished,
                 ..
             }| {
                let has_finished = move |key: RunKey| {
                    let block = finished.get(&key.block());
                    block.is_some_and(|block| block.contains_key(&key))
                };
                unfinished
                    .into_iter()
                    .filter_map(move |(key, run)| (!has_finished(key)).then_some(run))
            },
        )
    }
}

impl Cluster {
    fn note_unfinished(&mut self, key: RunKey, row: &Row, group: usize, charge: Charge) -> Recall {
        let earlier = self.unfinished.get(&key).map(|run| run.charge.seconds);
        if earlier <= Some(charge.seconds) {
            let runaway = charge.outlived.map(|limit| Runaway {
                job: row.job_id.to_owned(),
                project: row.account.to_owned(),
                elapsed: row.elapsed,
                limit,
            });
            self.unfinished.insert(
                key,
                Unfinished {
                    group,
                    charge,
                    runaway,
                },
            );
        }
        if earlier.is_some() {
            Recall::Repeat
        } else {
            Recall::Unfinished
        }
    }
}
