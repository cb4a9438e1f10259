//! The jobs that are ready to run, and the order in which they are considered.
//!
//! Jobs of one owner with one demand form a *class*, within which the oldest always has the
//! highest priority. A pass ranks only the head of each class, and one verdict serves the whole
//! class, so a sweep of a million alike jobs costs a pass no more than one job does.

use std::cmp::Reverse;
use std::collections::{BTreeSet, BinaryHeap};
use std::ops::Bound::{Excluded, Unbounded};
use std::sync::Arc;

use rustc_hash::FxHashMap;
use site::{PartitionId, Site, Time};

use crate::fair_share::FairShare;
use crate::shortage::Foothold;
use crate::{Demand, Job, JobId, Owner, Priority, Totals};

#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct ClassKey {
    pub owner: Owner,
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
    pub traits: Traits,
    /// These two repeat what lies behind pointers, so that ruling a class out reads nothing else.
    pub foothold: Foothold,
    first_partition: Option<PartitionId>,
    /// A position in [`Queue::owners`].
    owner: usize,
    /// Kept beside the rest, so that ranking a class reads nothing else.
    head: Member,
    rest: BTreeSet<Member>,
}

/// Ordered as jobs of one class run: oldest first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Member {
    eligible: Time,
    root: JobId,
    pub id: JobId,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct ClassId(u32);

#[derive(Default)]
pub(crate) struct Queue {
    classes: Vec<Option<Class>>,
    vacant: Vec<ClassId>,
    by_key: FxHashMap<ClassKey, ClassId>,
    owners: FxHashMap<Owner, usize>,
}

impl ClassKey {
    fn of(job: &Job) -> ClassKey {
        let throttle = job
            .array
            .as_ref()
            .and_then(|array| Some((array.parent, array.throttle?)));
        ClassKey {
            owner: job.owner.clone(),
            demand: job.demand.clone(),
            throttle,
        }
    }
}

impl Class {
    pub fn partitions(&self) -> impl Iterator<Item = PartitionId> {
        let others = self.traits.choices.iter().skip(1);
        self.first_partition
            .into_iter()
            .chain(others.map(|choice| choice.partition))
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

    pub fn class_of(&self, job: &Job) -> Option<(ClassId, &Class)> {
        let id = *self.by_key.get(&ClassKey::of(job))?;
        Some((id, self.class(id)?))
    }

    /// Adds an eligible job, and returns its class's demand for it to share.
    pub fn insert(&mut self, job: &Job, traits: impl FnOnce() -> Traits) -> Option<Arc<Demand>> {
        let (member, key) = (Member::of(job)?, ClassKey::of(job));
        if let Some(id) = self.by_key.get(&key) {
            let class = self.classes[id.0 as usize].as_mut()?;
            class.rest.insert(member.max(class.head));
            class.head = member.min(class.head);
            return Some(class.key.demand.clone());
        }
        let id = self.vacant.pop().unwrap_or_else(|| {
            self.classes.push(None);
            ClassId(self.classes.len() as u32 - 1)
        });
        let next_owner = self.owners.len();
        let owner = *self.owners.entry(job.owner.clone()).or_insert(next_owner);
        self.by_key.insert(key.clone(), id);
        let traits = traits();
        self.classes[id.0 as usize] = Some(Class {
            first_partition: traits.choices.first().map(|choice| choice.partition),
            foothold: Foothold::of(&key.demand),
            key,
            traits,
            owner,
            head: member,
            rest: BTreeSet::new(),
        });
        None
    }

    pub fn remove(&mut self, job: &Job) -> Option<()> {
        let (member, key) = (Member::of(job)?, ClassKey::of(job));
        let id = *self.by_key.get(&key)?;
        let class = self.classes[id.0 as usize].as_mut()?;
        if class.head != member {
            class.rest.remove(&member);
        } else if let Some(next) = class.rest.pop_first() {
            class.head = next;
        } else {
            self.classes[id.0 as usize] = None;
            self.by_key.remove(&key);
            self.vacant.push(id);
            if self.by_key.is_empty() {
                *self = Queue::default();
            }
        }
        Some(())
    }
}

/// A job's turn in a pass. Greater comes first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Turn {
    level: Reverse<u32>,
    points: i64,
    member: Reverse<Member>,
    pub class: ClassId,
    /// How many tasks of the same record have had their turn and still wait.
    pub earlier_tasks: u32,
}

impl Turn {
    pub fn job(&self) -> JobId {
        self.member.0.id
    }
}

/// Visits the queue in order of priority. A class is dropped after its turn unless the caller
/// asks to go on with it.
pub(crate) struct Walk {
    now: Time,
    heap: BinaryHeap<Turn>,
    /// Each owner's fair-share factor as the walk began.
    factors: Vec<f64>,
}

impl Walk {
    pub fn new(queue: &Queue, site: &Site, fair_share: &FairShare, now: Time) -> Walk {
        let mut walk = Walk {
            now,
            heap: BinaryHeap::new(),
            factors: vec![f64::NAN; queue.owners.len()],
        };
        let mut turns = Vec::with_capacity(queue.by_key.len());
        for (id, class) in (0..).map(ClassId).zip(&queue.classes) {
            let Some(class) = class else { continue };
            if walk.factors[class.owner].is_nan() {
                let owner = &class.key.owner;
                walk.factors[class.owner] =
                    fair_share.standing(&owner.project, Some(owner), now).factor;
            }
            turns.push(walk.turn(site, id, class, class.head));
        }
        walk.heap = turns.into();
        walk
    }

    pub fn pop(&mut self) -> Option<Turn> {
        self.heap.pop()
    }

    /// Drops the classes that `keep` refuses.
    pub fn retain(&mut self, queue: &Queue, mut keep: impl FnMut(&Class) -> bool) {
        // Asking in the order that classes lie in memory avoids most cache misses.
        let mut kept = vec![false; queue.classes.len()];
        let place = |turn: &Turn| turn.class.0 as usize;
        self.heap.iter().for_each(|turn| kept[place(turn)] = true);
        for (kept, class) in kept.iter_mut().zip(&queue.classes) {
            *kept = *kept && class.as_ref().is_some_and(&mut keep);
        }
        self.heap.retain(|turn| kept[place(turn)]);
    }

    pub fn priority(&self, site: &Site, class: &Class, eligible: Time) -> Priority {
        class
            .traits
            .priority
            .after(site, self.now.since(eligible), self.factors[class.owner])
    }

    fn turn(&self, site: &Site, id: ClassId, class: &Class, member: Member) -> Turn {
        Turn {
            level: Reverse(class.traits.level),
            points: self.priority(site, class, member.eligible).total(),
            member: Reverse(member),
            class: id,
            earlier_tasks: 0,
        }
    }

    /// Gives the next task of the same record a turn.
    pub fn repeat(&mut self, turn: Turn) {
        self.heap.push(turn);
    }

    /// Gives the next record of the class a turn.
    pub fn advance(&mut self, queue: &Queue, site: &Site, turn: Turn) {
        let Some(class) = queue.class(turn.class) else {
            return;
        };
        let after = turn.member.0;
        let next = Some(&class.head).filter(|&&head| head > after);
        if let Some(&next) = next.or_else(|| class.rest.range((Excluded(after), Unbounded)).next())
        {
            self.heap.push(self.turn(site, turn.class, class, next));
        }
    }
}
