//! How a ticket moves. People say what they did, and the card follows.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use site::{Seconds, Site, Time, UserName};

use crate::{Calendar, Column, Level, Milestone, Requester, Ticket, TicketId};

#[derive(Clone, Debug)]
pub enum Event {
    /// Someone outside the staff wrote, in their own words.
    Wrote,
    /// The requester chose one of the two answers that a solution offers.
    Said(Word),
    /// With `waits`, the next move is the user's.
    Replied {
        by: UserName,
        waits: bool,
    },
    Resolved {
        by: UserName,
    },
    /// Its level, field or expert has been set.
    Graded,
    Moved {
        by: UserName,
        to: Column,
    },
    Merged {
        into: TicketId,
    },
    /// The time in `closes` has come.
    Silence,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(rename = "TicketWord")]
pub enum Word {
    Solved,
    StillBroken,
}

impl Word {
    pub fn text(self) -> &'static str {
        match self {
            Word::Solved => "solved",
            Word::StillBroken => "still broken",
        }
    }

    /// Only if the reply is that and nothing else, a signature apart: "solved?" is a question.
    pub fn in_reply(text: &str) -> Option<Word> {
        let lines = text.lines().take_while(|line| line.trim_end() != "--");
        let said = lines
            .flat_map(str::split_whitespace)
            .collect::<Vec<_>>()
            .join(" ");
        let said = said.trim_matches(['"', '\'', '“', '”', '*', '.', '!']);
        [Word::Solved, Word::StillBroken]
            .into_iter()
            .find(|word| word.text().eq_ignore_ascii_case(said))
    }
}

impl Ticket {
    pub fn open(
        id: TicketId,
        subject: String,
        requester: Requester,
        key: String,
        site: &Site,
        now: Time,
    ) -> Ticket {
        let mut ticket = Ticket {
            id,
            subject,
            requester,
            key,
            column: Column::Issue,
            level: None,
            field: None,
            expert: None,
            jobs: Vec::new(),
            merged_into: None,
            opened: now,
            changed: now,
            unanswered: Some(now),
            worked_s: Seconds::ZERO,
            targets: None,
            responded: None,
            resolved: None,
            due: None,
            closes: None,
        };
        ticket.plan(site);
        ticket
    }

    pub fn apply(&mut self, event: Event, site: &Site, now: Time) {
        if self.is_timed() {
            self.worked_s = self.worked_s + Calendar::of(site).between(self.changed, now);
        }
        self.changed = self.changed.max(now);
        let to = self.follow(event, now);
        if to == Column::Escalated {
            self.level = Some(Level::L3);
        }
        if !to.is_with_staff() {
            self.unanswered = None;
        }
        // In Issue, a person has yet to say whether the solution stands.
        if !matches!(to, Column::Issue | Column::Resolved | Column::Closed) {
            self.resolved = None;
        }
        self.closes = self
            .closes
            .or(Some(now + site.desk.close_after))
            .filter(|_| to == Column::Resolved);
        self.column = to;
        self.plan(site);
    }

    /// Takes in an event, and says where the card goes.
    fn follow(&mut self, event: Event, now: Time) -> Column {
        use Column::*;
        let reached = Milestone {
            at: now,
            worked_s: self.worked_s,
        };
        let at_l3 = self.level == Some(Level::L3);
        match event {
            Event::Wrote => {
                self.unanswered.get_or_insert(now);
                match self.column {
                    WaitingForUsers if at_l3 => Escalated,
                    WaitingForUsers if self.expert.is_some() => InProgress,
                    WaitingForUsers | Resolved | Closed => Issue,
                    same => same,
                }
            }
            Event::Said(Word::Solved) => {
                self.resolved.get_or_insert(reached);
                Closed
            }
            Event::Said(Word::StillBroken) => {
                self.unanswered.get_or_insert(now);
                match self.column {
                    Resolved | Closed | WaitingForUsers => PendingAcknowledgement,
                    Issue if self.resolved.is_some() => PendingAcknowledgement,
                    same => same,
                }
            }
            Event::Replied { by, waits } => {
                self.responded.get_or_insert(reached);
                (self.unanswered, self.closes) = (None, None);
                let is_theirs = *self.expert.get_or_insert(by.clone()) == by;
                match self.column {
                    _ if waits => WaitingForUsers,
                    Issue if self.resolved.is_some() => Resolved,
                    Issue | PendingAcknowledgement if is_theirs => InProgress,
                    same => same,
                }
            }
            Event::Resolved { by } => {
                self.responded.get_or_insert(reached);
                self.expert.get_or_insert(by);
                (self.resolved, self.closes) = (Some(reached), None);
                Resolved
            }
            Event::Graded => match self.column {
                Issue | PendingAcknowledgement | InProgress if at_l3 => Escalated,
                Escalated if !at_l3 => PendingAcknowledgement,
                Issue if self.level.is_some() && self.expert.is_some() => PendingAcknowledgement,
                same => same,
            },
            Event::Moved { by, to } => {
                if to == InProgress {
                    self.expert.get_or_insert(by);
                }
                // Taken back from L3, it is the staff's work again, and has targets again.
                if self.column == Escalated && to != Escalated && to.is_with_staff() {
                    self.level = Some(Level::L2);
                }
                to
            }
            Event::Merged { into } => {
                self.merged_into = Some(into);
                Closed
            }
            Event::Silence => Closed,
        }
    }

    fn is_timed(&self) -> bool {
        self.column.is_with_staff() && self.resolved.is_none() && self.level != Some(Level::L3)
    }

    /// Works out its targets and when it is due, under the site's present policy.
    pub fn plan(&mut self, site: &Site) {
        let calendar = Calendar::of(site);
        self.targets = match self.level {
            None | Some(Level::L1) => Some(site.desk.l1),
            Some(Level::L2) => Some(site.desk.l2),
            Some(Level::L3) => None,
        };
        let before = self.due;
        self.due = self
            .targets
            .filter(|_| self.column.is_with_staff())
            .and_then(|targets| {
                let target = match (self.responded, self.resolved) {
                    // Someone has written after the solution, and is owed a reply.
                    (_, Some(_)) => {
                        return Some(calendar.after(self.unanswered?, targets.respond_s));
                    }
                    (None, None) => targets.respond_s.min(targets.resolve_s),
                    (Some(_), None) => targets.resolve_s,
                };
                Some(match target.0.checked_sub(self.worked_s.0) {
                    Some(left) => calendar.after(self.changed, Seconds(left)),
                    // What is late stays late from when it first was.
                    None => before.unwrap_or(Time::NEVER).min(self.changed - Seconds(1)),
                })
            });
    }
}
