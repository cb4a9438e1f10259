//! Tickets, their entries and attachments, and known answers.

mod finding;
mod mail;

use desk::{Attachment, AttachmentId, Entry, Ticket, TicketId, Upload, search};
use protocol::KnownAnswer;
use rusqlite::params;
use site::{Raw, Time, UserName};

pub use self::mail::{Outgoing, Queued};
use crate::column::{Columns, Json, Unsigned, Word};
use crate::{Result, Store};

/// Of one entry, in characters.
const MOST_INDEXED: usize = 50_000;

impl Store {
    pub fn next_ticket_id(&self) -> Result<TicketId> {
        self.one("SELECT ifnull(max(id), 0) + 1 FROM tickets", [], |row| {
            row.unsigned(0).map(TicketId)
        })
    }

    pub fn put_ticket(&self, ticket: &Ticket) -> Result<()> {
        let position = ticket.due.map_or(-ticket.changed.0, |due| due.0);
        self.write(
            "REPLACE INTO tickets VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11)",
            params![
                Unsigned(ticket.id.0),
                Word(ticket.column),
                position,
                ticket.requester.user.as_ref().map(UserName::as_str),
                ticket.requester.to_string(),
                ticket.expert.as_ref().map(UserName::as_str),
                ticket.opened.0,
                ticket.due.map(|due| due.0),
                ticket.closes.map(|closes| closes.0),
                ticket.merged_into.map(|into| Unsigned(into.0)),
                Json(ticket),
            ],
        )
    }

    pub fn ticket(&self, id: TicketId) -> Result<Option<Ticket>> {
        Ok(self.tickets_where("id = ?1", [Unsigned(id.0)])?.pop())
    }

    /// Adds an entry, and makes it searchable. The first brings its ticket's subject with it.
    pub fn add_ticket_entry(&self, ticket: &Ticket, entry: &Entry, is_copy: bool) -> Result<()> {
        let id = Unsigned(ticket.id.0);
        self.write(
            "INSERT INTO ticket_entries VALUES (NULL, ?1, ?2, ?3)",
            params![id, is_copy, Json(entry)],
        )?;
        let exhibits = entry.exhibits.iter().map(|exhibit| &exhibit.text);
        let names = entry.attachments.iter().map(|attachment| &attachment.name);
        let pieces = [&entry.text].into_iter().chain(names).chain(exhibits);
        let text: String = pieces
            .flat_map(|piece| piece.chars().chain(['\n']))
            .take(MOST_INDEXED)
            .collect();
        let text = search::normal(&text);
        let (public, internal) = if entry.kind.is_internal() {
            ("", &*text)
        } else {
            (&*text, "")
        };
        if self.one(
            "SELECT count(*) FROM ticket_text WHERE rowid = ?1",
            [&id],
            |row| row.get(0),
        )? {
            return self.write(
                include_str!("../../sql/desk/add_text.sql"),
                params![id, public, internal],
            );
        }
        let heading = search::normal(&format!("{}\n{}\n", ticket.subject, ticket.requester));
        self.write(
            "INSERT INTO ticket_text (rowid, public, internal) VALUES (?1, ?2, ?3)",
            params![id, heading + public, internal],
        )
    }

    /// Oldest first, with those of the tickets merged into it, and whose each is.
    pub fn ticket_entries(&self, id: TicketId) -> Result<Vec<(TicketId, Entry)>> {
        self.all(
            include_str!("../../sql/desk/entries.sql"),
            [Unsigned(id.0)],
            |row| Ok((TicketId(row.unsigned(0)?), row.json(1)?)),
        )
    }

    pub fn add_attachment(
        &self,
        ticket: TicketId,
        is_internal: bool,
        file: &Upload,
    ) -> Result<Attachment> {
        let name = file.safe_name();
        self.write(
            "INSERT INTO attachments VALUES (NULL, ?1, ?2, ?3, ?4)",
            params![Unsigned(ticket.0), is_internal, name, file.content.0],
        )?;
        Ok(Attachment {
            id: AttachmentId(self.db.last_insert_rowid().unsigned_abs()),
            name,
            bytes: file.content.0.len() as u64,
        })
    }

    /// With its ticket, and whether it is internal.
    pub fn attachment(&self, id: AttachmentId) -> Result<Option<(Upload, TicketId, bool)>> {
        let sql = "SELECT name, content, ticket, is_internal FROM attachments WHERE id = ?1";
        let found = self.all(sql, [Unsigned(id.0)], |row| {
            let file = Upload {
                name: row.get(0)?,
                content: Raw(row.get(1)?),
            };
            Ok((file, TicketId(row.unsigned(2)?), row.get(3)?))
        });
        Ok(found?.pop())
    }

    pub fn put_known_answer(&self, answer: &KnownAnswer) -> Result<()> {
        self.write(
            "REPLACE INTO known_answers VALUES (?1, ?2)",
            params![Unsigned(answer.id.0), Json(answer)],
        )
    }

    /// Whether there was one.
    pub fn delete_known_answer(&self, id: TicketId) -> Result<bool> {
        Ok(self
            .writer("DELETE FROM known_answers WHERE id = ?1")?
            .execute([Unsigned(id.0)])?
            > 0)
    }

    /// Newest first.
    pub fn known_answers(&self) -> Result<Vec<KnownAnswer>> {
        self.all(
            "SELECT answer FROM known_answers ORDER BY id DESC",
            [],
            |row| row.json(0),
        )
    }

    pub fn add_node_event(
        &self,
        node: &str,
        outage: Option<&sched::Outage>,
        at: Time,
    ) -> Result<()> {
        let what = outage.map_or("resumed".to_owned(), |outage| {
            let state = if outage.down { "down" } else { "drained" };
            format!("{state}: {}", outage.reason)
        });
        self.write(
            "INSERT INTO node_events VALUES (?1, ?2, ?3)",
            params![node, at.0, what],
        )
    }

    /// What happened to a node in a period, after the last thing before it.
    pub fn node_events(&self, node: &str, from: Time, to: Time) -> Result<Vec<(Time, String)>> {
        self.all(
            include_str!("../../sql/desk/node_events.sql"),
            params![node, from.0, to.0],
            |row| Ok((Time(row.get(0)?), row.get(1)?)),
        )
    }
}
