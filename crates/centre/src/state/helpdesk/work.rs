//! What people do to a ticket.

use desk::mail::one_line;
use desk::{Column, Entry, EntryKind, Event, Ticket, TicketId};
use protocol::{
    Grading, KnownAnswer, MoveMoney, Moved, Movement, Person, RefundTicket, Refusal, RefusalKind,
    Reply, TicketWork, WorkTicket, Writing,
};
use site::text::quoted;
use site::{Time, UserName};

use super::check_sizes;
use crate::state::life::check_prose;
use crate::state::submit::check_text;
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

    fn grade(&mut self, caller: &Person, ticket: &mut Ticket, grading: Grading, now: Time) -> Done {
        let before = ticket.clone();
        if let Some(name) = grading.field {
            let experts = &self.site().desk.experts;
            let Some((field, _)) = self.site().desk.field(&name) else {
                let known: Vec<_> = experts.iter().map(|(field, _)| field.as_str()).collect();
                let remedy = match known.is_empty() {
                    true => "name fields and their experts under [desk.experts] in the site file"
                        .to_owned(),
                    false => format!("choose from {}", known.join(", ")),
                };
                return refuse(
                    RefusalKind::Invalid,
                    format!("{} is not a field of this site", quoted(&name)),
                    remedy,
                );
            };
            ticket.field = Some(field.clone());
        }
        if let Some(expert) = grading
            .expert
            .as_ref()
            .filter(|expert| !self.is_staff(expert))
        {
            return refuse(
                RefusalKind::Invalid,
                format!("{expert} is not staff, and could not open the ticket"),
                "add them to support under [site]",
            );
        }
        if grading.user.is_some()
            && ticket.requester.address.is_none()
            && grading.user != ticket.requester.user
        {
            return refuse(
                RefusalKind::Conflict,
                format!("{} asked this while signed in", ticket.requester),
                "only a ticket that came by mail can be given to another user",
            );
        }
        let needs_one = ticket.expert.is_none() || ticket.field != before.field;
        let chosen = match grading.expert {
            None if needs_one => self.least_busy(ticket.field.as_deref())?,
            named => named,
        };
        ticket.expert = chosen.or(ticket.expert.take());
        ticket.level = grading.level.or(ticket.level);
        ticket.requester.user = grading.user.or(ticket.requester.user.take());
        if let Some(subject) = grading
            .subject
            .as_deref()
            .map(one_line)
            .filter(|subject| !subject.is_empty())
        {
            ticket.subject = subject;
        }
        let described = |ticket: &Ticket| {
            [
                ticket.level.map(|level| format!("level {level}")),
                ticket.field.as_ref().map(|field| format!("field {field}")),
                ticket
                    .expert
                    .as_ref()
                    .map(|expert| format!("expert {expert}")),
                ticket
                    .requester
                    .user
                    .as_ref()
                    .map(|user| format!("user {user}")),
                Some(format!("subject \"{}\"", ticket.subject)),
            ]
        };
        let pairs = described(ticket).into_iter().zip(described(&before));
        let changes: Vec<_> = pairs
            .filter(|(new, old)| new != old)
            .filter_map(|(new, _)| new)
            .collect();
        if changes.is_empty() {
            return Ok(());
        }
        self.remark(
            ticket,
            caller.name.as_str(),
            format!("set {}", changes.join(", ")),
            now,
        )?;
        self.advance(ticket, caller.name.as_str(), Event::Graded, now)?;
        if ticket.expert != before.expert && ticket.expert.as_ref() != Some(&caller.name) {
            let entry = Entry::new(EntryKind::Change, &caller.name, "It is yours now.", now);
            self.tell_expert(ticket, &entry, now)?;
        }
        Ok(())
    }

    fn least_busy(&self, field: Option<&str>) -> store::Result<Option<UserName>> {
        let experts = field
            .and_then(|field| self.site().desk.field(field))
            .into_iter()
            .flat_map(|(_, experts)| experts);
        let loads = experts
            .filter(|expert| self.is_staff(expert))
            .map(|expert| Ok((self.store.load_of(expert)?, expert)));
        let loads = loads.collect::<store::Result<Vec<_>>>()?;
        Ok(loads
            .into_iter()
            .min_by_key(|(load, _)| *load)
            .map(|(_, expert)| expert.clone()))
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

    fn publish_answer(
        &self,
        caller: &Person,
        ticket: &Ticket,
        question: Option<String>,
        answer: Option<String>,
        now: Time,
    ) -> Done {
        let mut entries = self.store.ticket_entries(ticket.id)?.into_iter();
        let Some((_, solution)) =
            entries.rfind(|(of, entry)| *of == ticket.id && entry.kind == EntryKind::Solution)
        else {
            return refuse(
                RefusalKind::Conflict,
                format!("ticket {} has no solution to publish", ticket.id),
                "resolve it first",
            );
        };
        let given = |text: Option<String>| text.filter(|text| !text.trim().is_empty());
        let (question, answer) = (
            given(question).unwrap_or_else(|| ticket.subject.clone()),
            given(answer).unwrap_or(solution.text),
        );
        check_text("question", question.len())?;
        check_prose("answer", &answer)?;
        self.store.put_known_answer(&KnownAnswer {
            id: ticket.id,
            question: one_line(&question),
            answer,
            published: now,
        })?;
        Ok(self.remark(
            ticket,
            caller.name.as_str(),
            "published it as an answer".to_owned(),
            now,
        )?)
    }

    pub(super) fn drop_answer(&self, caller: &Person, id: TicketId, now: Time) -> Done {
        match self.store.delete_known_answer(id)? {
            true => Ok(self.log(caller, None, format!("withdrew answer {id}"), now)?),
            false => refuse(
                RefusalKind::Missing,
                format!("there is no answer {id}"),
                "`hpcsite desk answers` lists them",
            ),
        }
    }
}
