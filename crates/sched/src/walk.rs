//! The order in which the queue is considered.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use fixedbitset::FixedBitSet;
use rustc_hash::FxHashMap;
use site::{Site, Time};

use crate::owners::Row;
use crate::queue::{Class, ClassId, Member, Queue, ROOM_KEPT};
use crate::{JobId, Priority, Scheduler};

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
#[derive(Default)]
pub(crate) struct Walk {
    now: Time,
    heap: BinaryHeap<Turn>,
    /// The classes that have a turn in the heap.
    waiting: FixedBitSet,
    /// Each member's fair-share factor as the walk began, unless it has no weight.
    factors: FxHashMap<Row, f64>,
}

impl Walk {
    pub fn new(scheduler: &Scheduler, now: Time) -> Walk {
        let mut walk = Walk::default();
        walk.begin(scheduler, now);
        walk
    }

    pub fn begin(&mut self, scheduler: &Scheduler, now: Time) {
        let (site, fair_share) = (scheduler.site(), &scheduler.fair_share);
        let reading = (site.priority.weights.fair_share > 0).then(|| fair_share.reading(now));
        let mut turns = std::mem::take(&mut self.heap).into_vec();
        self.now = now;
        self.factors.clear();
        self.waiting.clear();
        self.waiting.grow(scheduler.queue.span());
        turns.clear();
        turns.shrink_to(2 * scheduler.queue.class_count().max(ROOM_KEPT));
        for (id, class) in scheduler.queue.classes() {
            if let Some(reading) = reading {
                let owner = class.key.owner;
                let standing = || fair_share.standing(owner.project, Some(owner.member), reading);
                let factor = self.factors.entry(owner.member);
                factor.or_insert_with(|| standing().factor);
            }
            self.waiting.insert(id.0 as usize);
            turns.push(self.turn(site, id, class, class.head));
        }
        self.heap = turns.into();
    }

    pub fn pop(&mut self) -> Option<Turn> {
        let turn = self.heap.pop()?;
        self.waiting.remove(turn.class.0 as usize);
        Some(turn)
    }

    pub fn has_turn(&self, class: ClassId) -> bool {
        self.waiting.contains(class.0 as usize)
    }

    /// Drops the classes that `keep` refuses.
    pub fn retain(&mut self, queue: &Queue, mut keep: impl FnMut(&Class) -> bool) {
        // Asking in the order that classes lie in memory avoids most cache misses.
        for (id, class) in queue.classes() {
            if self.has_turn(id) && !keep(class) {
                self.waiting.remove(id.0 as usize);
            }
        }
        self.heap
            .retain(|turn| self.waiting.contains(turn.class.0 as usize));
    }

    pub fn priority(&self, site: &Site, class: &Class, eligible: Time) -> Priority {
        let factor = self.factors.get(&class.key.owner.member).unwrap_or(&0.0);
        let waited = self.now.since(eligible);
        class.traits.priority.after(site, waited, *factor)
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
        self.waiting.insert(turn.class.0 as usize);
        self.heap.push(turn);
    }

    /// Gives the next record of the class a turn.
    pub fn advance(&mut self, queue: &Queue, site: &Site, turn: Turn) {
        let Some(class) = queue.class(turn.class) else {
            return;
        };
        if let Some(next) = class.member_after(turn.member.0) {
            self.repeat(self.turn(site, turn.class, class, next));
        }
    }
}
