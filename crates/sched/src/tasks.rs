//! The indexes of an array's tasks, kept as ranges so that millions cost no more than one.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

/// The highest index, and so the most tasks, that an array may have.
const MAX_INDEX: u32 = site::limits::ARRAY_TASKS;

/// A set of task indexes, written as Slurm writes them: `0-15:4,20,30-39`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct TaskSet {
    /// Ascending, and each ends before the next begins.
    spans: Vec<Span>,
}

/// `last` is a member, and `step` is at least 1.
#[derive(Clone, Copy, Debug)]
struct Span {
    first: u32,
    last: u32,
    step: u32,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum TaskSetError {
    #[error("{0:?} is not a task or a range of tasks; write it like 0-15, 1,3,5 or 0-15:4")]
    Syntax(String),
    #[error("the range {0} runs backwards; put the smaller index first")]
    Backwards(String),
    #[error("an array has at most {MAX_INDEX} tasks, with indexes up to {MAX_INDEX}; split it")]
    TooLarge,
}

impl Span {
    fn one(task: u32) -> Span {
        Span {
            first: task,
            last: task,
            step: 1,
        }
    }

    fn len(self) -> u32 {
        (self.last - self.first) / self.step + 1
    }

    fn iter(self) -> impl Iterator<Item = u32> {
        (self.first..=self.last).step_by(self.step as usize)
    }

    fn parse(text: &str) -> Result<Span, TaskSetError> {
        let number = |digits: &str| {
            if digits.is_empty() || !digits.bytes().all(|b| b.is_ascii_digit()) {
                return Err(TaskSetError::Syntax(text.to_owned()));
            }
            let value = digits.parse().ok().filter(|&n| n <= MAX_INDEX);
            value.ok_or(TaskSetError::TooLarge)
        };
        let (range, step) = text.split_once(':').unwrap_or((text, "1"));
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        let (first, last, step): (u32, u32, u32) = (number(first)?, number(last)?, number(step)?);
        if step == 0 {
            return Err(TaskSetError::Syntax(text.to_owned()));
        }
        let width = last.checked_sub(first);
        let width = width.ok_or_else(|| TaskSetError::Backwards(text.to_owned()))?;
        Ok(Span {
            first,
            last: last - width % step,
            step,
        })
    }
}

impl TaskSet {
    pub fn one(task: u32) -> TaskSet {
        TaskSet {
            spans: vec![Span::one(task)],
        }
    }

    pub fn len(&self) -> u32 {
        self.spans.iter().map(|span| span.len()).sum()
    }

    pub fn is_empty(&self) -> bool {
        self.spans.is_empty()
    }

    pub fn first(&self) -> Option<u32> {
        self.spans.first().map(|span| span.first)
    }

    pub fn last(&self) -> Option<u32> {
        self.spans.last().map(|span| span.last)
    }

    /// The only task, if there is exactly one.
    pub fn single(&self) -> Option<u32> {
        self.first().filter(|_| self.first() == self.last())
    }

    /// The distance between tasks if it is even throughout, and otherwise 1.
    pub fn step(&self) -> u32 {
        match self.spans[..] {
            [span] if span.len() > 1 => span.step,
            _ => 1,
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = u32> + '_ {
        self.spans.iter().flat_map(|span| span.iter())
    }

    pub fn contains(&self, task: u32) -> bool {
        self.span_of(task).is_some()
    }

    pub fn intersection(&self, other: &TaskSet) -> TaskSet {
        let (small, large) = if self.len() <= other.len() {
            (self, other)
        } else {
            (other, self)
        };
        TaskSet::from_ascending(small.iter().filter(|&task| large.contains(task)))
    }

    pub fn remove(&mut self, tasks: &TaskSet) {
        let Some(task) = tasks.single() else {
            *self = TaskSet::from_ascending(self.iter().filter(|&task| !tasks.contains(task)));
            return;
        };
        if let Some(index) = self.span_of(task) {
            let span = self.spans[index];
            let before = (task > span.first).then(|| Span {
                last: task - span.step,
                ..span
            });
            let after = (task < span.last).then(|| Span {
                first: task + span.step,
                ..span
            });
            self.spans
                .splice(index..=index, before.into_iter().chain(after));
        }
    }

    fn span_of(&self, task: u32) -> Option<usize> {
        let index = self.spans.partition_point(|span| span.last < task);
        let span = self.spans.get(index)?;
        task.checked_sub(span.first)?
            .is_multiple_of(span.step)
            .then_some(index)
    }

    fn from_ascending(tasks: impl Iterator<Item = u32>) -> TaskSet {
        let mut spans: Vec<Span> = Vec::new();
        for task in tasks {
            match spans.last_mut() {
                Some(span) if span.len() == 1 => (span.last, span.step) = (task, task - span.first),
                Some(span) if task - span.last == span.step => span.last = task,
                // Two distant tasks are no pattern; the second may begin one.
                Some(span) if span.len() == 2 && span.step > 1 => {
                    let next = Span {
                        first: span.last,
                        last: task,
                        step: task - span.last,
                    };
                    *span = Span::one(span.first);
                    spans.push(next);
                }
                _ => spans.push(Span::one(task)),
            }
        }
        TaskSet { spans }
    }
}

impl PartialEq for TaskSet {
    fn eq(&self, other: &TaskSet) -> bool {
        self.iter().eq(other.iter())
    }
}

impl Eq for TaskSet {}

impl FromIterator<u32> for TaskSet {
    fn from_iter<I: IntoIterator<Item = u32>>(tasks: I) -> TaskSet {
        let mut tasks: Vec<u32> = tasks.into_iter().collect();
        tasks.sort_unstable();
        tasks.dedup();
        TaskSet::from_ascending(tasks.into_iter())
    }
}

impl FromStr for TaskSet {
    type Err = TaskSetError;

    fn from_str(text: &str) -> Result<TaskSet, TaskSetError> {
        let spans = text.split(',').map(|part| Span::parse(part.trim()));
        let spans = spans.collect::<Result<Vec<_>, _>>()?;
        if spans.iter().map(|span| u64::from(span.len())).sum::<u64>() > u64::from(MAX_INDEX) {
            return Err(TaskSetError::TooLarge);
        }
        if spans.is_sorted_by(|a, b| a.last < b.first) {
            return Ok(TaskSet { spans });
        }
        Ok(spans.into_iter().flat_map(Span::iter).collect())
    }
}

impl fmt::Display for TaskSet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, span @ &Span { first, last, step }) in self.spans.iter().enumerate() {
            if index > 0 {
                f.write_str(",")?;
            }
            match (span.len(), step) {
                (1, _) => write!(f, "{first}")?,
                (_, 1) => write!(f, "{first}-{last}")?,
                (2, _) => write!(f, "{first},{last}")?,
                _ => write!(f, "{first}-{last}:{step}")?,
            }
        }
        Ok(())
    }
}

impl TryFrom<String> for TaskSet {
    type Error = TaskSetError;

    fn try_from(text: String) -> Result<TaskSet, TaskSetError> {
        if text.is_empty() {
            Ok(TaskSet::default())
        } else {
            text.parse()
        }
    }
}

impl From<TaskSet> for String {
    fn from(tasks: TaskSet) -> String {
        tasks.to_string()
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use proptest::prelude::*;

    use super::*;

    #[test]
    fn reads_and_writes_slurms_notation() {
        for (text, len, written) in [
            ("60-89,91-94,96-98", 37, "60-89,91-94,96-98"),
            ("0-15:4", 4, "0-12:4"),
            ("7,1-3,2", 4, "1-3,7"),
            ("1-4000000", 4_000_000, "1-4000000"),
        ] {
            let tasks: TaskSet = text.parse().unwrap();
            assert_eq!((tasks.len(), tasks.to_string().as_str()), (len, written));
        }
    }

    #[test]
    fn refuses_what_is_not_an_array() {
        let error = |text: &str| text.parse::<TaskSet>().unwrap_err();
        assert_eq!(error("0-99999999999999"), TaskSetError::TooLarge);
        assert_eq!(error("0-3000000,1-3000000"), TaskSetError::TooLarge);
        assert_eq!(error("5-1"), TaskSetError::Backwards("5-1".into()));
        for text in ["", "a", "1-", "-1", "1-5:0", "1,,2", "+1"] {
            assert!(matches!(error(text), TaskSetError::Syntax(_)), "{text}");
        }
    }

    proptest! {
        #[test]
        fn behaves_as_a_set(
            a in prop::collection::btree_set(0..60u32, 1..40),
            b in prop::collection::btree_set(0..60u32, 1..4),
        ) {
            let mut ours: TaskSet = a.iter().copied().collect();
            let other: TaskSet = b.iter().copied().collect();
            prop_assert_eq!(&ours.to_string().parse::<TaskSet>().unwrap(), &ours);
            prop_assert_eq!(ours.intersection(&other).iter().collect::<BTreeSet<_>>(), &a & &b);
            ours.remove(&other);
            prop_assert_eq!(ours.iter().collect::<BTreeSet<_>>(), &a - &b);
        }
    }
}
