//! What is said and done on a ticket.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use site::{Raw, Time};

/// Stored.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "TicketEntry")]
pub struct Entry {
    pub at: Time,
    pub kind: EntryKind,
    /// A user's name, or a sender's address.
    pub author: String,
    pub text: String,
    /// The history that a mail quoted.
    pub quoted: String,
    pub attachments: Vec<Attachment>,
    /// A mail as it arrived, for staff.
    pub original: Option<AttachmentId>,
    pub exhibits: Vec<Exhibit>,
}

/// Stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(rename = "TicketEntryKind")]
pub enum EntryKind {
    /// From outside the staff.
    Message,
    /// A mail that could not be parsed, as it came.
    Unreadable,
    Reply,
    Solution,
    Note,
    Evidence,
    /// A move, or other news of the ticket itself.
    Change,
}

/// One part of a job's evidence. Stored.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Exhibit {
    pub title: String,
    pub text: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct AttachmentId(pub u64);

/// Stored.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Attachment {
    pub id: AttachmentId,
    pub name: String,
    pub bytes: u64,
}

/// A file with its content.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Upload {
    pub name: String,
    pub content: Raw,
}

impl Entry {
    pub fn new(kind: EntryKind, author: impl ToString, text: impl Into<String>, at: Time) -> Entry {
        Entry {
            at,
            kind,
            author: author.to_string(),
            text: text.into(),
            quoted: String::new(),
            attachments: Vec::new(),
            original: None,
            exhibits: Vec::new(),
        }
    }
}

impl EntryKind {
    /// Whether only staff may read it.
    pub fn is_internal(self) -> bool {
        matches!(
            self,
            EntryKind::Note | EntryKind::Evidence | EntryKind::Change
        )
    }

    pub fn name(self) -> &'static str {
        [
            "message",
            "unreadable mail",
            "reply",
            "solution",
            "internal note",
            "evidence",
            "change",
        ][self as usize]
    }
}

impl Upload {
    /// Its name without folders, hidden starts or anything that acts on a screen.
    pub fn safe_name(&self) -> String {
        let base = self.name.rsplit(['/', '\\']).next().unwrap_or_default();
        let base = site::text::printable(base.trim_start_matches(['.', '-', ' ']));
        let extra = base.chars().count().saturating_sub(80);
        match base
            .chars()
            .skip(extra)
            .collect::<String>()
            .replace(['\\', '"'], "_")
        {
            none if none.is_empty() => "attachment".to_owned(),
            name => name,
        }
    }
}
