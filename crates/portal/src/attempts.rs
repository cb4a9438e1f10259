//! Limits on tries at signing in.

use std::collections::HashMap;
use std::net::IpAddr;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use hyper::StatusCode;

use crate::reply::{Outcome, Problem};

const WINDOW: Duration = Duration::from_secs(600);
/// Beyond this many counters nobody new may try, rather than that any is forgotten.
const MOST_COUNTERS: usize = 100_000;

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Counted {
    /// Passwords tried for one name, from anywhere.
    Name(String),
    /// Passwords tried from one address, for any name.
    Passwords(IpAddr),
    /// Wrong links and tokens from one address.
    Keys(IpAddr),
}

impl Counted {
    fn most(&self) -> u32 {
        match self {
            Counted::Name(_) => 5,
            Counted::Passwords(_) => 50,
            Counted::Keys(_) => 20,
        }
    }
}

#[derive(Default)]
pub struct Attempts(Mutex<HashMap<Counted, (Instant, u32)>>);

impl Attempts {
    /// Counts a try before its outcome is known, so that many at once gain nothing.
    pub fn count(&self, what: Counted, now: Instant) -> Outcome<()> {
        let mut counters = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let is_over = |since: &Instant| now.duration_since(*since) >= WINDOW;
        if counters.len() >= MOST_COUNTERS {
            counters.retain(|_, (since, _)| !is_over(since));
        }
        if counters.len() < MOST_COUNTERS || counters.contains_key(&what) {
            let most = what.most();
            let counter = counters.entry(what).or_insert((now, 0));
            if is_over(&counter.0) {
                *counter = (now, 0);
            }
            if counter.1 < most {
                counter.1 += 1;
                return Ok(());
            }
        }
        Err(Problem::new(
            StatusCode::TOO_MANY_REQUESTS,
            "there have been too many tries at signing in",
            "wait ten minutes, or run `hpcsite login` for a link",
        ))
    }

    /// Takes back a try that succeeded.
    pub fn forgive(&self, what: &Counted) {
        if let Some((_, tries)) = self
            .0
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .get_mut(what)
        {
            *tries = tries.saturating_sub(1);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn five_wrong_passwords_bar_one_name_for_ten_minutes() {
        let (attempts, now) = (Attempts::default(), Instant::now());
        let tries = |name: &str, at| attempts.count(Counted::Name(name.to_owned()), at).is_ok();
        assert!((0..5).all(|_| tries("ann", now)));
        assert!(!tries("ann", now + WINDOW / 2) && tries("bob", now));
        attempts.forgive(&Counted::Name("ann".to_owned()));
        assert!(tries("ann", now) && !tries("ann", now));
        assert!(tries("ann", now + WINDOW));
    }
}
