//! What mail has come, and the outbox.

use desk::mail::{Automatic, Letter};
use desk::{AttachmentId, TicketId};
use protocol::{SetAsideMail, UnsentMail};
use rusqlite::{Row, params};
use sched::JobId;
use serde::{Deserialize, Serialize};
use site::{Address, Raw, Time};

use crate::column::{Columns, Json, Unsigned, Word};
use crate::{Result, Store};

/// Stored.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Outgoing {
    pub to: Address,
    pub subject: String,
    pub text: String,
    /// The same at every attempt, so that a mail that goes twice is seen to be one.
    pub message_id: String,
    pub in_reply_to: Option<String>,
    pub ticket: Option<TicketId>,
    /// Whether a person wrote it.
    pub is_personal: bool,
    pub attachments: Vec<AttachmentId>,
}

#[derive(Clone, Debug)]
pub struct Queued {
    pub id: u64,
    pub written: Time,
    pub attempts: u32,
    pub mail: Outgoing,
}

fn ticket_id(row: &Row) -> rusqlite::Result<TicketId> {
    row.unsigned(0).map(TicketId)
}

impl Store {
    /// The ticket that has this mail already.
    pub fn ticket_of_mail(&self, letter: &Letter) -> Result<Option<TicketId>> {
        Ok(self
            .all(
                "SELECT ticket FROM mail_seen WHERE fingerprint = ?1",
                [letter.fingerprint],
                ticket_id,
            )?
            .pop())
    }

    pub fn add_mail_seen(&self, letter: &Letter, ticket: TicketId) -> Result<()> {
        self.write(
            "INSERT INTO mail_seen VALUES (?1, ?2)",
            params![letter.fingerprint, Unsigned(ticket.0)],
        )?;
        letter
            .message_id
            .iter()
            .try_for_each(|id| self.add_to_thread(id, ticket, true))
    }

    fn add_to_thread(&self, message_id: &str, ticket: TicketId, is_incoming: bool) -> Result<()> {
        self.write(
            "INSERT OR IGNORE INTO mail_threads VALUES (?1, ?2, ?3)",
            params![message_id, Unsigned(ticket.0), is_incoming],
        )
    }

    pub fn ticket_of_thread(&self, message_id: &str) -> Result<Option<TicketId>> {
        Ok(self
            .all(
                "SELECT ticket FROM mail_threads WHERE message_id = ?1",
                [message_id],
                ticket_id,
            )?
            .pop())
    }

    /// The id of the last mail that came in for a ticket.
    pub fn last_of_thread(&self, ticket: TicketId) -> Result<Option<String>> {
        let sql = "SELECT message_id FROM mail_threads WHERE ticket = ?1 AND is_incoming ORDER BY rowid DESC LIMIT 1";
        Ok(self.all(sql, [Unsigned(ticket.0)], |row| row.get(0))?.pop())
    }

    /// Whether it is new.
    pub fn set_aside(
        &self,
        letter: &Letter,
        kind: Automatic,
        bytes: &Raw,
        at: Time,
    ) -> Result<bool> {
        let mut insert = self
            .writer("INSERT OR IGNORE INTO mail_set_aside VALUES (NULL, ?1, ?2, ?3, ?4, ?5, ?6)")?;
        let from = letter.from.as_ref().map(Address::as_str);
        Ok(insert.execute(params![
            letter.fingerprint,
            at.0,
            Word(kind),
            from,
            letter.subject,
            bytes.0
        ])? > 0)
    }

    pub fn latest_set_aside(&self) -> Result<Vec<SetAsideMail>> {
        self.all(
            "SELECT id, at, kind, sender, subject FROM mail_set_aside ORDER BY id DESC LIMIT 100",
            [],
            |row| {
                Ok(SetAsideMail {
                    id: row.unsigned(0)?,
                    at: Time(row.get(1)?),
                    kind: row.word(2)?,
                    from: row.text_or_null(3)?,
                    subject: row.get(4)?,
                })
            },
        )
    }

    pub fn set_aside_mail(&self, id: u64) -> Result<Option<Raw>> {
        Ok(self
            .all(
                "SELECT content FROM mail_set_aside WHERE id = ?1",
                [Unsigned(id)],
                |row| row.get(0).map(Raw),
            )?
            .pop())
    }

    /// To be sent from `at`, unless [`Store::take_back_mail`] is called for `job` before then.
    pub fn queue_mail(&self, mail: &Outgoing, at: Time, job: Option<JobId>) -> Result<()> {
        let sql = "INSERT INTO outbox (written, next_try, job, mail) VALUES (?1, ?1, ?2, ?3)";
        self.write(
            sql,
            params![at.0, job.map(|job| Unsigned(job.0)), Json(mail)],
        )?;
        mail.ticket
            .into_iter()
            .try_for_each(|ticket| self.add_to_thread(&mail.message_id, ticket, false))
    }

    pub fn take_back_mail(&self, job: JobId, after: Time) -> Result<()> {
        self.write(
            "DELETE FROM outbox WHERE job = ?1 AND written > ?2",
            params![Unsigned(job.0), after.0],
        )
    }

    /// The first hundred of the mails whose turn has come.
    pub fn due_mail(&self, now: Time) -> Result<Vec<Queued>> {
        let sql = "SELECT id, written, attempts, mail FROM outbox WHERE next_try <= ?1 ORDER BY next_try, id LIMIT 100";
        self.all(sql, [now.0], |row| {
            Ok(Queued {
                id: row.unsigned(0)?,
                written: Time(row.get(1)?),
                attempts: row.get(2)?,
                mail: row.json(3)?,
            })
        })
    }

    pub fn next_mail_due(&self) -> Result<Option<Time>> {
        self.one("SELECT min(next_try) FROM outbox", [], |row| {
            Ok(row.get::<_, Option<i64>>(0)?.map(Time))
        })
    }

    pub fn delete_mail(&self, id: u64) -> Result<()> {
        self.write("DELETE FROM outbox WHERE id = ?1", [Unsigned(id)])
    }

    pub fn put_off_mail(&self, id: u64, next_try: Option<Time>, error: &str) -> Result<()> {
        let sql =
            "UPDATE outbox SET next_try = ?2, error = ?3, attempts = attempts + 1 WHERE id = ?1";
        self.write(
            sql,
            params![Unsigned(id), next_try.map(|next| next.0), error],
        )
    }

    /// How many there were.
    pub fn retry_mail(&self, now: Time) -> Result<u64> {
        Ok(self
            .writer("UPDATE outbox SET next_try = ?1 WHERE written <= ?1")?
            .execute([now.0])? as u64)
    }

    /// How many wait, and how many have failed for good.
    pub fn count_unsent(&self, now: Time) -> Result<(u64, u64)> {
        let sql =
            "SELECT count(next_try), count(*) - count(next_try) FROM outbox WHERE written <= ?1";
        self.one(sql, [now.0], |row| Ok((row.unsigned(0)?, row.unsigned(1)?)))
    }

    pub fn latest_unsent(&self, now: Time) -> Result<Vec<UnsentMail>> {
        let sql = "SELECT mail, written, attempts, next_try, error FROM outbox WHERE written <= ?1 ORDER BY id DESC LIMIT 100";
        self.all(sql, [now.0], |row| {
            let Outgoing { to, subject, .. } = row.json(0)?;
            Ok(UnsentMail {
                to,
                subject,
                written: Time(row.get(1)?),
                attempts: row.get(2)?,
                next_try: row.get::<_, Option<i64>>(3)?.map(Time),
                error: row.get(4)?,
            })
        })
    }

    /// Of what was set aside, and of what could not be sent.
    pub fn forget_mail_before(&self, time: Time) -> Result<()> {
        self.write("DELETE FROM mail_set_aside WHERE at < ?1", [time.0])?;
        self.write(
            "DELETE FROM outbox WHERE next_try IS NULL AND written < ?1",
            [time.0],
        )
    }

    /// Empty if there is none.
    pub fn mark(&self, name: &str) -> Result<String> {
        Ok(self
            .all("SELECT value FROM marks WHERE name = ?1", [name], |row| {
                row.get(0)
            })?
            .pop()
            .unwrap_or_default())
    }

    /// Returns what it was before. An empty value removes it.
    pub fn swap_mark(&self, name: &str, value: &str) -> Result<String> {
        let before = self.mark(name)?;
        match value {
            _ if before == value => {}
            "" => self.write("DELETE FROM marks WHERE name = ?1", [name])?,
            _ => self.write("REPLACE INTO marks VALUES (?1, ?2)", [name, value])?,
        }
        Ok(before)
    }
}
