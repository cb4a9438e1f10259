//! When the scheduler makes its next pass.

use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use site::Time;

use crate::Centre;

/// How long to wait before trying again after the store has failed, or on a full disk.
const RETRY: Duration = Duration::from_secs(1);
/// The longest sleep, in case the clock is set while a job waits for a time of day.
const LONGEST_SLEEP: Duration = Duration::from_secs(30);
/// After a pass, the next waits this many times as long as it took, so that a huge queue cannot
/// starve submissions. Passes quicker than [`QUICK_PASS`] follow at once.
const REST_FACTOR: u32 = 3;
const QUICK_PASS: Duration = Duration::from_millis(2);

pub struct Passes {
    /// Something has changed since the last one.
    pub wanted: bool,
    not_before: Instant,
    /// When time alone calls for one.
    due: Option<Time>,
    pub last: Duration,
    pub longest: Duration,
}

impl Passes {
    pub fn new() -> Passes {
        Passes {
            wanted: true,
            not_before: Instant::now(),
            due: None,
            last: Duration::ZERO,
            longest: Duration::ZERO,
        }
    }

    /// How long the state's thread may sleep, if nothing arrives.
    pub fn sleep(&self) -> Duration {
        if self.wanted {
            return self.not_before.saturating_duration_since(Instant::now());
        }
        let now = SystemTime::now()
            .duration_since(UNIX_EPOCH)
            .unwrap_or_default();
        let until =
            |due: Time| Duration::from_secs(due.0.max(0).unsigned_abs()).saturating_sub(now);
        self.due.map_or(LONGEST_SLEEP, until).min(LONGEST_SLEEP)
    }

    pub fn is_due(&mut self, now: Time) -> bool {
        self.wanted |= self.due.is_some_and(|due| due <= now);
        self.wanted && self.not_before <= Instant::now()
    }

    /// For when a pass cannot be committed.
    pub fn put_off(&mut self) {
        (self.wanted, self.not_before) = (true, Instant::now() + RETRY);
    }

    pub fn make(&mut self, centre: &mut Centre, now: Time) -> store::Result<()> {
        let began = Instant::now();
        centre.schedule(now)?;
        self.last = began.elapsed();
        self.longest = self.longest.max(self.last);
        if self.last >= QUICK_PASS {
            self.not_before = Instant::now() + (self.last * REST_FACTOR).min(RETRY);
        }
        (self.wanted, self.due) = (false, centre.next_wake(now));
        Ok(())
    }
}
