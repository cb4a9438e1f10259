//! The jobs that are ready to run.
//!
//! Jobs of one owner with one demand form a *class*, within which the oldest always has the
//! highest priority. A pass ranks only the head of each class, and one verdict serves the whole
//! class, so a sweep of a million alike jobs costs a pass no more than one job does.

use std::cell::Cell;
use std::collections::BTreeSet;
use std::collections::hash_map::Entry;
use std::hash::{BuildHasher, Hash, Hasher};
use std::ops::Bound::{Excluded, Unbounded};
use std::sync::Arc;

use rustc_hash::{FxBuildHasher, FxHashMap};
use site::{PartitionId, Time};

use crate::owners::OwnerId;
use crate::shortage::Foothold;
use crate::stamps::Stamp;
use crate::{Demand, Job, JobId, Owner, Priority, Totals};

/// An empty queue gives back the memory of all but this many classes.
pub(crate) const ROOM_KEPT: usize = 256;

#[derive(Clone, PartialEq, Eq)]
pub(crate) struct ClassKey {
    /// Of the rest, which is slow to hash.
    pub hash: u64,
    pub owner: OwnerId,
    pub demand: Arc<Demand>,
    /// A throttled array, with its `%N`, is a class of its own.
    pub throttle: Option<(JobId, u32)>,
}

/// A partition that a class may run in.
#[derive(Clone, Copy)]
pub(crate) struct Choice {
    pub partition: PartitionId,
    /// What it would be given there on an idle machine.
    pub totals: Totals,
}

/// What is worked out once for a class.
pub(crate) struct Traits {
    pub choices: Box<[Choice]>,
    /// The level and fixed priority that the best of its partitions gives it.
    pub level: u32,
    pub priority: Priority,
}

pub(crate) struct Class {
    pub key: ClassKey,
    pub owner: Owner,
    pub traits: Traits,
    /// These repeat what lies behind pointers, so that ruling a class out reads nothing else.
    pub foothold: Foothold,
    pub cores: u64,
    first_partition: Option<PartitionId>,
    /// When there was last no room for it.
    pub refused: Cell<Option<Stamp>>,
    /// Kept beside the rest, so that ranking a class reads nothing else.
    pub head: Member,
    rest: BTreeSet<Member>,
}

/// Ordered as jobs of one class run: oldest first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Member {
    pub eligible: Time,
    root: JobId,
    pub id: JobId,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct ClassId(pub u32);

#[derive(Default)]
pub(crate) struct Queue {
    classes: Vec<Option<Class>>,
    vacant: Vec<ClassId>,
    by_key: FxHashMap<ClassKey, ClassId>,
}

impl ClassKey {
    fn of(job: &Job, owner: OwnerId) -> ClassKey {
        let throttle = job
            .array
            .as_ref()
            .and_then(|array| Some((array.parent, array.throttle?)));
        ClassKey {
            hash: FxBuildHasher.hash_one((owner.member, &job.demand, throttle)),
            owner,
            demand: job.demand.clone(),
            throttle,
        }
    }
}

impl Hash for ClassKey {
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u64(self.hash);
    }
}

impl Class {
    pub fn partitions(&self) -> impl Iterator<Item = PartitionId> {
        let others = self.traits.choices.iter().skip(1);
        self.first_partition
            .into_iter()
            .chain(others.map(|choice| choice.partition))
    }

    pub fn member_after(&self, after: Member) -> Option<Member> {
        let head = Some(&self.head).filter(|&&head| head > after);
        let later = || self.rest.range((Excluded(after), Unbounded)).next();
        head.or_else(later).copied()
    }
}

impl Member {
    fn of(job: &Job) -> Option<Member> {
        Some(Member {
            eligible: job.eligible?,
            root: job.root(),
            id: job.id,
        })
    }
}

impl Queue {
    pub fn is_empty(&self) -> bool {
        self.by_key.is_empty()
    }

    pub fn class_count(&self) -> usize {
        self.by_key.len()
    }

    pub fn class(&self, id: ClassId) -> Option<&Class> {
        self.classes.get(id.0 as usize)?.as_ref()
    }

    /// One more than the highest id that a class may have.
    pub fn span(&self) -> usize {
        self.classes.len()
    }

    /// In the order in which they lie in memory.
    pub fn classes(&self) -> impl Iterator<Item = (ClassId, &Class)> {
        let slots = (0..).map(ClassId).zip(&self.classes);
        slots.filter_map(|(id, class)| Some((id, class.as_ref()?)))
    }

    /// Adds a job if it is eligible.
    pub fn insert(
        &mut self,
        job: &Job,
        owner: OwnerId,
        traits: impl FnOnce() -> Traits,
    ) -> Option<ClassId> {
        let member = Member::of(job)?;
        let place = match self.by_key.entry(ClassKey::of(job, owner)) {
            Entry::Vacant(place) => place,
            Entry::Occupied(known) => {
                let class = self.classes[known.get().0 as usize].as_mut()?;
                class.rest.insert(member.max(class.head));
                class.head = member.min(class.head);
                return Some(*known.get());
            }
        };
        let id = self.vacant.pop().unwrap_or_else(|| {
            self.classes.push(None);
            ClassId(self.classes.len() as u32 - 1)
        });
        let traits = traits();
        self.classes[id.0 as usize] = Some(Class {
            first_partition: traits.choices.first().map(|choice| choice.partition),
            foothold: Foothold::of(&job.demand),
            cores: job.demand.shape.cores(),
            key: place.key().clone(),
            owner: job.owner.clone(),
            refused: Cell::new(None),
            traits,
            head: member,
            rest: BTreeSet::new(),
        });
        Some(*place.insert(id))
    }

    pub fn remove(&mut self, job: &Job, id: ClassId) -> Option<()> {
        let (member, class) = (Member::of(job)?, self.classes[id.0 as usize].as_mut()?);
        if class.head != member {
            class.rest.remove(&member);
        } else if let Some(next) = class.rest.pop_first() {
            class.head = next;
        } else {
            self.by_key.remove(&class.key);
            self.classes[id.0 as usize] = None;
            self.vacant.push(id);
            if self.by_key.is_empty() {
                self.classes.clear();
                self.vacant.clear();
                self.classes.shrink_to(ROOM_KEPT);
                self.vacant.shrink_to(ROOM_KEPT);
                self.by_key.shrink_to(ROOM_KEPT);
            }
        }
        Some(())
    }
}
