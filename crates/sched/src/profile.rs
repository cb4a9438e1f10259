//! How much of one node is free at each time from now on.

use std::ops::Range;

use site::Time;

use crate::Resources;

/// A step function: each amount holds from its time until the next one's.
#[derive(Default)]
pub(crate) struct Profile {
    steps: Vec<(Time, Resources)>,
}

impl Profile {
    /// A node that has `free` now, and gets the rest back at the times given.
    pub fn begin(
        &mut self,
        now: Time,
        free: Resources,
        releases: impl Iterator<Item = (Time, Resources)>,
    ) {
        let steps = &mut self.steps;
        steps.extend(std::iter::once((now, free)).chain(releases));
        steps.sort_unstable_by_key(|&(time, _)| time);
        steps.dedup_by(|later, earlier| {
            later.1 += earlier.1;
            let same_time = later.0 == earlier.0;
            if same_time {
                *earlier = *later;
            }
            same_time
        });
    }

    /// Until it is begun.
    pub fn is_empty(&self) -> bool {
        self.steps.is_empty()
    }

    pub fn clear(&mut self) {
        self.steps.clear();
    }

    /// The steps that hold at some time in `window`.
    pub fn during(&self, window: &Range<Time>) -> impl Iterator<Item = (Time, Resources)> {
        let first = self
            .steps
            .partition_point(|&(time, _)| time <= window.start)
            .saturating_sub(1);
        self.steps[first..]
            .iter()
            .copied()
            .take_while(|&(time, _)| time < window.end)
    }

    /// What is free throughout `window`.
    #[inline]
    pub fn least(&self, window: &Range<Time>) -> Resources {
        let mut least = Resources::default();
        for &(time, free) in &self.steps {
            if time <= window.start {
                least = free;
            } else if time < window.end && least.cores > 0 {
                least = least.min(free);
            } else {
                break;
            }
        }
        least
    }

    pub fn claim(&mut self, window: &Range<Time>, resources: Resources) {
        let [first, end] = [window.start, window.end].map(|time| step_at(&mut self.steps, time));
        for (_, free) in &mut self.steps[first..end] {
            *free -= resources;
        }
    }
}

/// The index of the step that begins at `time`, made if there is none.
pub(crate) fn step_at<T: Copy>(steps: &mut Vec<(Time, T)>, time: Time) -> usize {
    let found = steps.binary_search_by_key(&time, |&(time, _)| time);
    found.unwrap_or_else(|index| {
        steps.insert(index, (time, steps[index.saturating_sub(1)].1));
        index
    })
}
