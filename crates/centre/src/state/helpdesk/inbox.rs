//! Taking mail in.

use desk::mail::{Automatic, Letter, Token};
use desk::{Column, Entry, EntryKind, Event, Requester, Ticket, Upload, Word};
use protocol::{IncomingMail, Ingested, Intake};
use site::{Time, limits};

use super::{Evidence, check_owner};
use crate::state::{Centre, Done};

/// A mail that has been read, with the evidence of the jobs that it names.
pub struct Arrival {
    pub mail: IncomingMail,
    pub letter: Letter,
    pub evidence: Vec<Evidence>,
}

impl Centre {
    /// The rest of [`protocol::IngestMail`], for one mail.
    pub fn take_mail(
        &mut self,
        Arrival {
            mail,
            letter,
            evidence,
        }: Arrival,
        now: Time,
    ) -> Done<Ingested> {
        let told = |outcome, ticket| Ingested {
            outcome,
            ticket,
            automatic: letter.automatic,
        };
        if let Some(ticket) = self.store.ticket_of_mail(&letter)? {
            return Ok(told(Intake::Duplicate, Some(ticket)));
        }
        let known = self.site().mail.as_ref().zip(letter.from.as_ref());
        let sender = Requester {
            user: known.and_then(|(mail, from)| mail.user_at(from)),
            address: letter.from.clone(),
        };
        let thread = self.thread_of(&letter, &sender)?;
        if let Some(kind) = letter.automatic {
            let is_new = self.store.set_aside(&letter, kind, &mail.bytes, now)?;
            if let Some(ticket) = thread.filter(|_| is_new && kind == Automatic::Bounce) {
                self.remark(
                    &ticket,
                    "mail",
                    format!("came back undelivered: {}", letter.subject),
                    now,
                )?;
            }
            return Ok(told(Intake::SetAside, None));
        }

        let (mut ticket, outcome) = match thread {
            Some(ticket) => (ticket, Intake::Added),
            None => (
                self.new_ticket(subject_of(&letter), sender.clone(), now)?,
                Intake::Opened,
            ),
        };
        let entry = self.record_mail(&ticket, &sender, &letter, mail, now)?;
        let is_requesters = ticket.requester.is(&sender);
        for evidence in evidence.into_iter().filter(|_| is_requesters) {
            match check_owner(&ticket.requester, &evidence) {
                Ok(()) if ticket.jobs.contains(&evidence.job) => {}
                Ok(()) => self.add_evidence(&mut ticket, evidence, now)?,
                Err(refusal) => self.remark(
                    &ticket,
                    "hpcsite",
                    format!("attached nothing: {refusal}"),
                    now,
                )?,
            }
        }
        if outcome == Intake::Opened {
            self.store.put_ticket(&ticket)?;
            self.acknowledge(&ticket, now)?;
        } else {
            let was_offered = ticket.resolved.is_some() || ticket.column == Column::Closed;
            let word = Word::in_reply(&letter.text).filter(|_| is_requesters && was_offered);
            self.hear_out(
                &mut ticket,
                &entry,
                word.map_or(Event::Wrote, Event::Said),
                now,
            )?;
        }
        Ok(told(outcome, Some(ticket.id)))
    }

    /// By message ids, and then by a token that has the ticket's key or comes from its requester.
    fn thread_of(&self, letter: &Letter, sender: &Requester) -> store::Result<Option<Ticket>> {
        for id in &letter.answers {
            if let Some(ticket) = self.store.ticket_of_thread(id)? {
                return self.store.ticket(ticket);
            }
        }
        let Some(token) = Token::in_subject(&letter.subject) else {
            return Ok(None);
        };
        let has_key = |ticket: &Ticket| {
            token
                .key
                .is_some_and(|key| key.eq_ignore_ascii_case(&ticket.key))
        };
        Ok(self
            .store
            .ticket(token.ticket)?
            .filter(|ticket| has_key(ticket) || ticket.requester.is(sender)))
    }

    fn record_mail(
        &self,
        ticket: &Ticket,
        sender: &Requester,
        letter: &Letter,
        mail: IncomingMail,
        now: Time,
    ) -> store::Result<Entry> {
        let kind = if letter.unreadable {
            EntryKind::Unreadable
        } else {
            EntryKind::Message
        };
        let original = Upload {
            name: "original.eml".to_owned(),
            content: mail.bytes,
        };
        let entry = Entry {
            quoted: letter.quoted.clone(),
            original: Some(self.store.add_attachment(ticket.id, true, &original)?.id),
            ..Entry::new(kind, sender, &letter.text, now)
        };
        let entry = self.record(
            ticket,
            entry,
            if mail.is_cut {
                &[]
            } else {
                &letter.attachments
            },
            false,
        )?;
        self.store.add_mail_seen(letter, ticket.id)?;
        if mail.is_cut {
            let what = format!(
                "took only the start of a mail of over {} MiB; the whole is still in the mailbox",
                limits::MAIL_BYTES >> 20
            );
            self.remark(ticket, "hpcsite", what, now)?;
        }
        Ok(entry)
    }
}

fn subject_of(letter: &Letter) -> String {
    match (letter.subject.as_str(), letter.unreadable) {
        ("", true) => "(a mail that could not be read)",
        ("", false) => "(no subject)",
        (subject, _) => subject,
    }
    .to_owned()
}
