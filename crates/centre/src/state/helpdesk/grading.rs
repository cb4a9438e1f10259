//! A ticket's level, field and expert.

use desk::mail::one_line;
use desk::{Entry, EntryKind, Event, Ticket};
use protocol::{Grading, Person, RefusalKind};
use site::text::quoted;
use site::{Time, UserName};

use crate::state::{Centre, Done, refuse};

impl Centre {
    pub(super) fn grade(
        &mut self,
        caller: &Person,
        ticket: &mut Ticket,
        grading: Grading,
        now: Time,
    ) -> Done {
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
}
