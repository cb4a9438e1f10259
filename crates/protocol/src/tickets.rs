//! The helpdesk: asking, working on tickets, and the answers that come of them.

pub use desk::{
    Attachment, AttachmentId, Column, Entry as TicketEntry, EntryKind as TicketEntryKind, Exhibit,
    Figures as TicketFigures, Fix, Level as TicketLevel, Ticket, TicketId, Upload, Word,
};
use sched::JobRef;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use site::{Su, Time, UserName};

use crate::Paging;

/// What is known already about a question, before it becomes a ticket.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct GetHelp {
    pub question: String,
    pub job: Option<JobRef>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Help {
    /// What happened to the job, or what it waits for.
    pub summary: Option<String>,
    pub fixes: Vec<Fix>,
    pub answers: Vec<KnownAnswer>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct OpenTicket {
    /// With a job it may be empty.
    pub subject: String,
    pub text: String,
    /// One of the caller's own, whose evidence is attached for staff.
    pub job: Option<JobRef>,
    pub attachments: Vec<Upload>,
}

/// Attaches the evidence of a job that is the requester's.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct AttachJob {
    pub ticket: TicketId,
    pub job: JobRef,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct WorkTicket {
    pub ticket: TicketId,
    pub work: TicketWork,
}

/// The first two are the requester's, and the rest are for staff.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum TicketWork {
    Write(Writing),
    Say(Word),
    /// With `waits`, the targets stop until the user answers.
    Reply {
        writing: Writing,
        waits: bool,
    },
    Resolve(Writing),
    Note(Writing),
    Set(Grading),
    Move(Column),
    Merge {
        into: TicketId,
    },
    /// Makes a known answer, by default from its subject and its solution.
    Publish {
        question: Option<String>,
        answer: Option<String>,
    },
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Writing {
    pub text: String,
    #[serde(default)]
    pub attachments: Vec<Upload>,
}

/// What is left out stays as it is.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Grading {
    pub level: Option<TicketLevel>,
    /// Unless an expert is named, it goes to the least busy of this field's.
    pub field: Option<String>,
    pub expert: Option<UserName>,
    /// Whose ticket it is, for a mail from an address that the site does not know.
    pub user: Option<UserName>,
    pub subject: Option<String>,
}

/// Refunds a job whose evidence is attached, and tells the user.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RefundTicket {
    pub ticket: TicketId,
    /// Needed only if it has several.
    pub job: Option<JobRef>,
    /// `None` is all that it was charged.
    pub su: Option<Su>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct GetBoard {
    pub expert: Option<UserName>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct TicketBoard {
    pub columns: Vec<BoardColumn>,
    /// Whoever's they are.
    pub overdue: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct BoardColumn {
    pub column: Column,
    pub count: u64,
    /// The first few: the soonest due or, where nothing is due, the latest changed.
    pub tickets: Vec<Ticket>,
}

/// The tickets that the caller may read, newest first.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ListTickets {
    /// Words that must all be in it.
    pub search: String,
    pub column: Option<Column>,
    pub expert: Option<UserName>,
    pub overdue: bool,
    /// Even for staff, only those that they asked themselves.
    pub own: bool,
    pub paging: Paging,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct GetTicket {
    pub ticket: TicketId,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct TicketSheet {
    pub ticket: Ticket,
    /// Oldest first. Only staff get notes, evidence and changes.
    pub entries: Vec<TicketEntry>,
    /// The tickets that were merged into it.
    pub merged: Vec<TicketId>,
    /// Whether replies reach the requester by mail.
    pub is_mailed: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct GetAttachment {
    pub attachment: AttachmentId,
}

/// What every user may read. Stored.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct KnownAnswer {
    /// That of the ticket that it came from.
    pub id: TicketId,
    pub question: String,
    pub answer: String,
    pub published: Time,
}

/// The nearest first or, with nothing to search for, the newest.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct GetAnswers {
    pub search: String,
    pub paging: Paging,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct DropAnswer {
    pub answer: TicketId,
}

/// Of the tickets opened from `since`, and before `until`.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct GetTicketFigures {
    pub since: Option<Time>,
    pub until: Option<Time>,
}
