//! What people do to a ticket.

use desk::{Column, Entry, EntryKind, Event, Ticket, TicketId};
use protocol::{
    MoveMoney, Moved, Movement, Person, RefundTicket, Refusal, RefusalKind, Reply, TicketWork,
    WorkTicket, Writing,
};
use site::Time;

use super::check_sizes;
use crate::state::{Centre, Done, misrouted, refuse};

fn entry_of(kind: EntryKind, caller: &Person, writing: &Writing, now: Time) -> Done<Entry> {
    check_sizes(&writing.text, &writing.attachments)?;
    if writing.text.trim().is_empty()
        && (writing.attachments.is_empty() || kind == EntryKind::Solution)
    {
        return refuse(
            RefusalKind::Invalid,
            format!("the {} is empty", kind.name()),
            "write something",
        );
    }
    Ok(Entry::new(kind, &caller.name, writing.text.trim_end(), now))
}

fn check_unmerged(ticket: &Ticket) -> Done {
    match ticket.merged_into {
        Some(into) => refuse(
            RefusalKind::Conflict,
            format!("ticket {} has been merged into {into}", ticket.id),
            format!("work on ticket {into}"),
        ),
        None => Ok(()),
    }
}

impl Centre {
    pub(super) fn work_ticket(
        &mut self,
        caller: &Person,
        WorkTicket { ticket: id, work }: WorkTicket,
        now: Time,
    ) -> Done<Ticket> {
        let (viewer, by) = (self.viewer(caller), caller.name.clone());
        let mut ticket = self.ticket_for(&viewer, id)?;
        match work {
            TicketWork::Write(_) | TicketWork::Say(_) => viewer.must_have_asked(&ticket)?,
            _ => check_unmerged(&ticket)?,
        }
        match work {
            TicketWork::Write(writing) => {
                let entry = entry_of(EntryKind::Message, caller, &writing, now)?;
                let entry = self.record(&ticket, entry, &writing.attachments, false)?;
                self.hear_out(&mut ticket, &entry, Event::Wrote, now)?;
            }
            TicketWork::Say(word) => {
                let entry = self.record(
                    &ticket,
                    Entry::new(EntryKind::Message, by, word.text(), now),
                    &[],
                    false,
                )?;
                self.hear_out(&mut ticket, &entry, Event::Said(word), now)?;
            }
            TicketWork::Reply { writing, waits } => {
                self.answer(
                    &ticket,
                    entry_of(EntryKind::Reply, caller, &writing, now)?,
                    &writing,
                )?;
                self.advance(
                    &mut ticket,
                    caller.name.as_str(),
                    Event::Replied { by, waits },
                    now,
                )?;
            }
            TicketWork::Resolve(writing) => {
                self.answer(
                    &ticket,
                    entry_of(EntryKind::Solution, caller, &writing, now)?,
                    &writing,
                )?;
                self.advance(
                    &mut ticket,
                    caller.name.as_str(),
                    Event::Resolved { by },
                    now,
                )?;
            }
            TicketWork::Note(writing) => {
                let entry = entry_of(EntryKind::Note, caller, &writing, now)?;
                self.record(&ticket, entry, &writing.attachments, false)?;
            }
            TicketWork::Move(Column::Resolved) if ticket.resolved.is_none() => {
                let remedy = format!("write one, as with `hpcsite desk resolve {id} TEXT`");
                return refuse(
                    RefusalKind::Conflict,
                    "a ticket is resolved only with a solution",
                    remedy,
                );
            }
            TicketWork::Move(to) => self.advance(
                &mut ticket,
                caller.name.as_str(),
                Event::Moved { by, to },
                now,
            )?,
            TicketWork::Set(grading) => self.grade(caller, &mut ticket, grading, now)?,
            TicketWork::Merge { into } => return self.merge(caller, ticket, into, now),
            TicketWork::Publish { question, answer } => {
                self.publish_answer(caller, &ticket, question, answer, now)?
            }
        }
        Ok(ticket)
    }

    /// Records and mails a reply. Each other requester whose ticket was merged into this gets a copy
    /// on their own, and so never sees what the rest have written.
    fn answer(&mut self, ticket: &Ticket, entry: Entry, writing: &Writing) -> Done {
        let mut audience = vec![ticket.clone()];
        for merged in self.store.merged_into(ticket.id)? {
            if !audience
                .iter()
                .any(|told| told.requester.is(&merged.requester))
            {
                audience.push(merged);
            }
        }
        for own in &audience {
            let entry = self.record(
                own,
                entry.clone(),
                &writing.attachments,
                own.id != ticket.id,
            )?;
            self.mail_reply(own, &entry)?;
        }
        Ok(())
    }

    /// Returns the ticket that remains.
    fn merge(
        &mut self,
        caller: &Person,
        mut ticket: Ticket,
        into: TicketId,
        now: Time,
    ) -> Done<Ticket> {
        let (mut kept, by) = (
            self.ticket_for(&self.viewer(caller), into)?,
            caller.name.as_str(),
        );
        check_unmerged(&kept)?;
        if kept.id == ticket.id {
            return refuse(
                RefusalKind::Invalid,
                "a ticket cannot be merged into itself",
                "name another",
            );
        }
        for mut earlier in self.store.merged_into(ticket.id)? {
            earlier.merged_into = Some(into);
            self.store.put_ticket(&earlier)?;
        }
        self.remark(
            &kept,
            by,
            format!("merged ticket {} into it", ticket.id),
            now,
        )?;
        // An open question must not vanish into a card that is done with.
        if ticket.column.is_with_staff() && !kept.column.is_with_staff() {
            self.advance(&mut kept, by, Event::Wrote, now)?;
        }
        ticket.apply(Event::Merged { into }, self.site(), now);
        self.store.put_ticket(&ticket)?;
        Ok(kept)
    }

    pub(super) fn refund_ticket(
        &mut self,
        caller: &Person,
        refund: &RefundTicket,
        now: Time,
    ) -> Done<Moved> {
        let ticket = self.ticket_for(&self.viewer(caller), refund.ticket)?;
        let named = refund.job.map(|job| job.to_string());
        let job = match (&named, &ticket.jobs[..]) {
            (None, [only]) => only,
            (Some(named), jobs) if jobs.contains(named) => named,
            (None, [_, ..]) => {
                return refuse(
                    RefusalKind::Invalid,
                    format!("ticket {} has several jobs", ticket.id),
                    format!("name one of {}", ticket.jobs.join(", ")),
                );
            }
            _ => {
                return refuse(
                    RefusalKind::Invalid,
                    format!("ticket {} has no such job attached", ticket.id),
                    format!("attach it with `hpcsite desk attach {} JOB`", ticket.id),
                );
            }
        };
        let money = MoveMoney {
            movement: Movement::Refund {
                job: job
                    .parse()
                    .map_err(|error| Refusal::new(RefusalKind::Invalid, error, ""))?,
                amount: refund.su,
            },
            reason: format!("ticket {}", ticket.id),
        };
        let Reply::MoveMoney(moved) = self.change(caller, money.into(), now)? else {
            return misrouted();
        };
        // Only for this requester, whoever else follows the ticket.
        let text = format!("Job {job} has been refunded {} SU.", moved.su);
        let entry = self.record(
            &ticket,
            Entry::new(EntryKind::Reply, &caller.name, text, now),
            &[],
            false,
        )?;
        self.mail_reply(&ticket, &entry)?;
        Ok(*moved)
    }
}
