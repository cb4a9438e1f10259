//! Values as pages show them.

use protocol::{JobRow, NodeState, ProposalState, Stage, State};
use site::{Bytes, Seconds, Su, Time};

use crate::visit::Visit;

pub trait Shown {
    fn shown(&self) -> String;
}

/// Receipts and statements have every decimal. Elsewhere those of a large amount are only noise.
impl Shown for Su {
    fn shown(&self) -> String {
        let is_large = self.0.unsigned_abs() >= Su::whole(10_000).0.unsigned_abs();
        report::amount(if is_large {
            Su::whole(self.0 / Su::whole(1).0)
        } else {
            *self
        })
    }
}

impl Shown for u64 {
    fn shown(&self) -> String {
        report::amount(Su::whole(i64::try_from(*self).unwrap_or(i64::MAX)))
    }
}

impl Shown for u32 {
    fn shown(&self) -> String {
        u64::from(*self).shown()
    }
}

impl Shown for Bytes {
    fn shown(&self) -> String {
        if self.0 == 0 {
            "none".to_owned()
        } else {
            self.to_string()
        }
    }
}

/// In its two largest units.
impl Shown for Seconds {
    fn shown(&self) -> String {
        self.to_string()
            .split(' ')
            .take(4)
            .collect::<Vec<_>>()
            .join(" ")
    }
}

impl<T: Shown> Shown for Option<T> {
    fn shown(&self) -> String {
        self.as_ref().map_or("–".to_owned(), T::shown)
    }
}

pub trait Dated {
    /// To the minute, in the site's zone.
    fn when(&self, visit: &Visit) -> String;
}

impl Dated for Time {
    fn when(&self, visit: &Visit) -> String {
        self.civil(visit.zone()).map_or("never".to_owned(), |at| {
            at.strftime("%Y-%m-%d %H:%M").to_string()
        })
    }
}

pub trait Sentence {
    /// The centre's phrases begin in lower case and have no stop.
    fn sentence(&self) -> String;
}

impl Sentence for str {
    fn sentence(&self) -> String {
        let (first, rest) = self.split_once(' ').unwrap_or((self, ""));
        // A name keeps its spelling.
        let is_word = first.chars().all(|c| c.is_ascii_lowercase());
        let (initial, tail) = first.split_at(usize::from(is_word && !first.is_empty()));
        let stop = if self.is_empty() || self.ends_with(['.', '?', '!']) {
            ""
        } else {
            "."
        };
        format!("{}{tail} {rest}", initial.to_uppercase())
            .trim_end()
            .to_owned()
            + stop
    }
}

/// A state as a coloured word.
pub trait Badge {
    /// The class that colours it, and the word.
    fn looks(&self) -> (&'static str, &'static str);

    fn badge(&self) -> askama::filters::Safe<String> {
        let (tone, word) = self.looks();
        askama::filters::Safe(format!("<span class=\"badge {tone}\">{word}</span>"))
    }
}

impl Badge for State {
    fn looks(&self) -> (&'static str, &'static str) {
        match self {
            State::Pending => ("warn", "waiting"),
            State::Running => ("live", "running"),
            State::Completing => ("live", "stopping"),
            State::Completed => ("good", "completed"),
            State::Failed => ("bad", "failed"),
            State::Cancelled => ("", "cancelled"),
            State::Timeout => ("bad", "out of time"),
            State::OutOfMemory => ("bad", "out of memory"),
            State::NodeFail => ("bad", "node failed"),
            State::Preempted => ("", "preempted"),
            State::Requeued => ("", "requeued"),
        }
    }
}

impl Badge for Stage {
    fn looks(&self) -> (&'static str, &'static str) {
        (["good", "warn", ""][*self as usize], self.name())
    }
}

impl Badge for ProposalState {
    fn looks(&self) -> (&'static str, &'static str) {
        (
            ["warn", "good", "good", "bad", ""][*self as usize],
            self.name(),
        )
    }
}

impl Badge for protocol::CheckState {
    fn looks(&self) -> (&'static str, &'static str) {
        (["good", "warn", "bad"][*self as usize], self.name())
    }
}

impl Badge for protocol::AgentState {
    fn looks(&self) -> (&'static str, &'static str) {
        (["good", "warn", ""][*self as usize], self.name())
    }
}

impl Badge for NodeState {
    fn looks(&self) -> (&'static str, &'static str) {
        (if self.is_out() { "bad" } else { "" }, self.name())
    }
}

pub trait Row {
    /// How long it has run.
    fn ran(&self) -> Option<Seconds>;
}

impl Row for JobRow {
    fn ran(&self) -> Option<Seconds> {
        Some(self.ended.unwrap_or_else(Time::now).since(self.started?))
    }
}

/// Anyone may give a job a long name, and a list has many.
pub trait Clipped {
    fn clipped(&self, most: usize) -> String;
}

impl Clipped for str {
    fn clipped(&self, most: usize) -> String {
        match self.char_indices().nth(most) {
            Some((end, _)) => format!("{}…", &self[..end]),
            None => self.to_owned(),
        }
    }
}
