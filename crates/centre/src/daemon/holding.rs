//! What follows from a commit, until the commit is safe. That is at once, unless the site wants its
//! standby to have it first.

use std::collections::{BTreeSet, VecDeque};
use std::sync::Arc;
use std::sync::mpsc::Sender;
use std::time::Duration;

use protocol::{Refusal, RefusalKind, Reply, StandbyStatus};
use sched::JobId;
use site::Site;

use super::{Answerer, Verdict};
use crate::pair::feed::{Feed, Mark};
use crate::{Centre, Order};

/// How long the state's thread waits for the standby, before it goes on with reads.
const PATIENCE: Duration = Duration::from_secs(2);
/// How long changes are taken, to wait for a standby that is away, before they are refused.
const GRACE: Duration = Duration::from_secs(5);

#[derive(Default)]
pub struct Held {
    pub orders: Vec<Order>,
    pub news: BTreeSet<JobId>,
    pub replies: Vec<(Answerer, Reply)>,
    pub tasks: Vec<(Sender<Verdict>, Verdict)>,
}

#[derive(Default)]
pub struct Holding {
    pub feed: Option<Arc<Feed>>,
    queue: VecDeque<(Mark, Held)>,
}

fn is_lossless(site: &Site) -> bool {
    site.duty.standby.as_ref().is_some_and(|own| own.lossless)
}

impl Holding {
    fn awaited(&self, site: &Site) -> Option<&Feed> {
        self.feed
            .as_deref()
            .filter(|feed| is_lossless(site) && feed.is_followed())
    }

    /// After each commit or rollback.
    pub fn add(&mut self, centre: &Centre, held: Held) {
        let mark = self.feed.as_ref().map(|feed| feed.publish(centre.store()));
        let mark = mark.unwrap_or_default();
        if held.orders.len() + held.news.len() + held.replies.len() + held.tasks.len() == 0 {
            return;
        }
        if let Some(feed) = self
            .awaited(centre.site())
            .filter(|_| self.queue.is_empty())
        {
            feed.has(mark, PATIENCE);
        }
        self.queue.push_back((mark, held));
    }

    /// The oldest, if it is safe.
    pub fn next(&mut self, site: &Site) -> Option<Held> {
        let &(mark, _) = self.queue.front()?;
        let is_safe = self
            .awaited(site)
            .is_none_or(|feed| feed.has(mark, Duration::ZERO));
        self.queue.pop_front_if(|_| is_safe).map(|(_, held)| held)
    }

    /// How soon to ask again, if anything is held.
    pub fn look_again(&self) -> Option<Duration> {
        self.queue.front().map(|_| Duration::from_millis(50))
    }

    /// Why nothing may be changed, if nothing may.
    pub fn refusal(&self, site: &Site) -> Option<Refusal> {
        let feed = self
            .awaited(site)
            .filter(|feed| feed.held_up_for() > GRACE)?;
        Some(Refusal::new(
            RefusalKind::Unavailable,
            format!(
                "every change must reach the standby, and {} is not following",
                feed.pair.other()
            ),
            "start it, or set lossless = false under [standby] and reload",
        ))
    }

    /// So that a planned change of hosts loses nothing in either mode.
    pub fn flush(&self, centre: &Centre) {
        if let Some(feed) = &self.feed
            && feed.has(feed.publish(centre.store()), GRACE)
        {
            feed.hand_over();
        }
    }

    pub fn status(&self, site: &Site) -> Option<StandbyStatus> {
        Some(self.feed.as_ref()?.status(is_lossless(site)))
    }
}
