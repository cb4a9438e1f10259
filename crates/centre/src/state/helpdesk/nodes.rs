//! The tickets that the centre opens on its own machine: one for each matter, until that is closed.

use desk::mail::one_line;
use desk::{Column, Entry, EntryKind, Event, Requester, Ticket, TicketId};
use site::{NodeName, Time};

use crate::state::{Centre, Done};

pub const AUTHOR: &str = "hpcsite";

pub enum NodeMatter {
    Health(NodeName),
    Speed(NodeName),
    /// More nodes of this type fail than may be drained.
    Alarm(String),
}

impl NodeMatter {
    /// Stored.
    fn key(&self) -> String {
        match self {
            NodeMatter::Health(node) => format!("health {node}"),
            NodeMatter::Speed(node) => format!("speed {node}"),
            NodeMatter::Alarm(kind) => format!("alarm {kind}"),
        }
    }
}

impl Centre {
    fn open_ticket_on(&self, matter: &NodeMatter) -> Done<Option<Ticket>> {
        let latest = self.store.ticket_on(&matter.key())?;
        let ticket = latest
            .map(|id| self.store.ticket(id))
            .transpose()?
            .flatten();
        Ok(ticket.filter(|ticket| ticket.column != Column::Closed))
    }

    /// Adds to the matter's ticket, or opens one and mails the administrators.
    pub fn raise(
        &mut self,
        matter: &NodeMatter,
        subject: &str,
        text: &str,
        now: Time,
    ) -> Done<TicketId> {
        let entry = Entry::new(EntryKind::Message, AUTHOR, text, now);
        if let Some(mut ticket) = self.open_ticket_on(matter)? {
            self.hear_out(&mut ticket, &entry, Event::Wrote, now)?;
            self.record(&ticket, entry, &[], false)?;
            return Ok(ticket.id);
        }
        let requester = Requester {
            user: Some(self.host.owner.name.clone()),
            address: None,
        };
        let ticket = self.new_ticket(one_line(subject), requester, now)?;
        self.record(&ticket, entry, &[], false)?;
        self.store.put_ticket(&ticket)?;
        self.store.put_ticket_on(&matter.key(), ticket.id)?;
        let subject = format!("Ticket {}: {}", ticket.id, ticket.subject);
        let text = format!("{text}{}", self.link(&format!("/tickets/{}", ticket.id)));
        for admin in self.staff_among(&[]) {
            self.notify(&admin, &subject, &text, now)?;
        }
        Ok(ticket.id)
    }

    /// Says on the matter's ticket, if it has one, that all is well again. A person closes it.
    pub fn ease(&mut self, matter: &NodeMatter, text: &str, now: Time) -> Done<Option<TicketId>> {
        let Some(ticket) = self.open_ticket_on(matter)? else {
            return Ok(None);
        };
        self.record(
            &ticket,
            Entry::new(EntryKind::Note, AUTHOR, text, now),
            &[],
            false,
        )?;
        Ok(Some(ticket.id))
    }
}
