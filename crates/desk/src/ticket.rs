//! A ticket, and its place on the board.

use std::fmt;
use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use site::{Address, ParseError, Seconds, Targets, Time, UserName};

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(transparent)]
pub struct TicketId(pub u64);

/// Stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Column {
    Issue,
    PendingAcknowledgement,
    InProgress,
    Resolved,
    WaitingForUsers,
    Escalated,
    Closed,
}

/// Stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "TicketLevel")]
pub enum Level {
    /// Routine.
    L1,
    /// More than a working week, or development or reconfiguration.
    L2,
    /// A matter of policy, with no promise of time.
    L3,
}

/// Stored.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Requester {
    pub user: Option<UserName>,
    /// Where their mail came from. Replies go there.
    pub address: Option<Address>,
}

/// The first reply, or the solution. Stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Milestone {
    pub at: Time,
    /// The working time until then, less that spent waiting for the user.
    pub worked_s: Seconds,
}

/// Stored.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Ticket {
    pub id: TicketId,
    pub subject: String,
    pub requester: Requester,
    /// Part of the token in its mail's subjects, which keeps strangers from guessing that.
    pub key: String,
    pub column: Column,
    pub level: Option<Level>,
    pub field: Option<String>,
    pub expert: Option<UserName>,
    /// The jobs whose evidence is attached.
    pub jobs: Vec<String>,
    pub merged_into: Option<TicketId>,
    pub opened: Time,
    pub changed: Time,
    /// Since when a message has waited for a person.
    pub unanswered: Option<Time>,
    /// The working time that counts against its targets, up to `changed`.
    pub worked_s: Seconds,
    /// Null at L3.
    pub targets: Option<Targets>,
    pub responded: Option<Milestone>,
    pub resolved: Option<Milestone>,
    /// When it misses its next target. Null while no target is running.
    pub due: Option<Time>,
    /// When silence closes it.
    pub closes: Option<Time>,
}

impl Ticket {
    pub fn is_overdue(&self, now: Time) -> bool {
        self.due.is_some_and(|due| due < now)
    }
}

impl Requester {
    pub fn is(&self, other: &Requester) -> bool {
        let addresses = self.address.as_ref().zip(other.address.as_ref());
        addresses.is_some_and(|(own, other)| own.is(other))
            || self.user.is_some() && self.user == other.user
    }
}

impl fmt::Display for Requester {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (address, user) = (self.address.as_ref(), self.user.as_ref());
        f.pad(
            address
                .map(Address::as_str)
                .or(user.map(UserName::as_str))
                .unwrap_or("an unknown sender"),
        )
    }
}

impl Column {
    pub const ALL: [Column; 7] = {
        use Column::*;
        [
            Issue,
            PendingAcknowledgement,
            InProgress,
            Resolved,
            WaitingForUsers,
            Escalated,
            Closed,
        ]
    };

    pub fn title(self) -> &'static str {
        [
            "Issue",
            "Pending Acknowledgement",
            "In Progress",
            "Resolved",
            "Waiting for Users",
            "Escalated to L3",
            "Closed",
        ][self as usize]
    }

    /// What people type for it.
    pub fn word(self) -> &'static str {
        [
            "issue",
            "pending",
            "progress",
            "resolved",
            "waiting",
            "escalated",
            "closed",
        ][self as usize]
    }

    /// Whether the next move is the staff's.
    pub fn is_with_staff(self) -> bool {
        !matches!(
            self,
            Column::Resolved | Column::WaitingForUsers | Column::Closed
        )
    }
}

impl FromStr for Column {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Column, ParseError> {
        let letters = |text: &str| text.replace([' ', '_', '-'], "").to_lowercase();
        let is_meant = |column: &Column| {
            [column.word(), column.title()]
                .map(letters)
                .contains(&letters(text))
        };
        Column::ALL.into_iter().find(is_meant).ok_or_else(|| {
            let words = Column::ALL.map(Column::word).join(", ");
            ParseError::about(text, "is not a column", format!("choose from {words}"))
        })
    }
}

impl Level {
    pub const ALL: [Level; 3] = [Level::L1, Level::L2, Level::L3];
}

impl fmt::Display for Level {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "L{}", *self as u8 + 1)
    }
}

impl FromStr for Level {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Level, ParseError> {
        match text.trim().trim_start_matches(['L', 'l']) {
            "1" => Ok(Level::L1),
            "2" => Ok(Level::L2),
            "3" => Ok(Level::L3),
            _ => Err(ParseError::about(
                text,
                "is not a level",
                "choose from L1, L2, L3",
            )),
        }
    }
}

impl fmt::Display for TicketId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl FromStr for TicketId {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<TicketId, ParseError> {
        let number = text.trim().trim_start_matches('#').parse();
        number
            .map(TicketId)
            .map_err(|_| ParseError::about(text, "is not a ticket's number", "write it like 12"))
    }
}
