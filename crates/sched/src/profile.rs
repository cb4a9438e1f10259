//! How much of one node is free at each time from now on.

use std::ops::Range;

use site::Time;

use crate::Resources;

/// A step function: each amount holds from its time until the next one's.
pub(crate) struct Profile {
    steps: Vec<(Time, Resources)>,
}

impl Profile {
    /// A node that has `free` now, and gets the rest back at the times given.
    pub fn new(
        now: Time,
        free: Resources,
        releases: impl Iterator<Item = (Time, Resources)>,
    ) -> Profile {
        let mut steps: Vec<_> = std::iter::once((now, free)).chain(releases).collect();
        steps.sort_unstable_by_key(|&(time, _)| time);
        steps.dedup_by(|later, earlier| {
            later.1 += earlier.1;
            let same_time = later.0 == earlier.0;
            if same_time {
                *earlier = *later;
            }
            same_time
        });
        Profile { steps }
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

    /// Whether less than `least` is free at some time in `window`.
    #[inline]
    pub fn runs_short(&self, window: &Range<Time>, least: Resources) -> bool {
        let mut is_short = false;
        for &(time, free) in &self.steps {
            if time > window.start && (is_short || time >= window.end) {
                break;
            }
            is_short = !free.covers(least);
        }
        is_short
    }

    pub fn claim(&mut self, window: &Range<Time>, resources: Resources) {
        let (first, end) = (self.step_at(window.start), self.step_at(window.end));
        for (_, free) in &mut self.steps[first..end] {
            *free -= resources;
        }
    }

    /// The index of the step that begins at `time`, made if there is none.
    fn step_at(&mut self, time: Time) -> usize {
        self.steps
            .binary_search_by_key(&time, |&(time, _)| time)
            .unwrap_or_else(|index| {
                self.steps
                    .insert(index, (time, self.steps[index.saturating_sub(1)].1));
                index
            })
    }
}
