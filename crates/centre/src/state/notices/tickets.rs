//! Mail about tickets. Only replies and solutions go to a requester, so no note can.

use desk::{Entry, EntryKind, Requester, Ticket};
use site::{Address, Seconds, Site, Time};
use store::Outgoing;

use super::{notice, sending};
use crate::state::Centre;

/// To one sender in an hour. It ends a loop with a robot that no header gives away.
const MOST_ACKNOWLEDGEMENTS: u32 = 5;

/// Where a requester's mail goes, if any is sent.
pub fn mailbox_of(site: &Site, requester: &Requester) -> Option<Address> {
    let mail = sending(site)?;
    requester
        .address
        .clone()
        .or_else(|| mail.address_of(requester.user.as_ref()?))
}

impl Centre {
    fn to_requester(&self, ticket: &Ticket, text: &str) -> store::Result<Option<Outgoing>> {
        let Some((mail, to)) = sending(self.site()).zip(mailbox_of(self.site(), &ticket.requester))
        else {
            return Ok(None);
        };
        let link = ticket
            .requester
            .user
            .as_ref()
            .map(|_| self.link(&format!("/tickets/{}", ticket.id)));
        let text = format!("{}{}", text.trim_end(), link.unwrap_or_default());
        let in_reply_to = self.store.last_of_thread(ticket.id)?;
        let notice = notice(mail, to, &ticket.mail_subject(), &text);
        Ok(notice.map(|notice| Outgoing {
            ticket: Some(ticket.id),
            in_reply_to,
            ..notice
        }))
    }

    pub(in crate::state) fn acknowledge(
        &mut self,
        ticket: &Ticket,
        now: Time,
    ) -> store::Result<()> {
        let lately = self.store.opened_by(
            &ticket.requester,
            now - Seconds::HOUR,
            MOST_ACKNOWLEDGEMENTS + 1,
        )?;
        let text = include_str!("../../../templates/received.txt")
            .replace("{ticket}", &ticket.id.to_string());
        let mail = self.to_requester(ticket, &text)?;
        self.post(mail.filter(|_| lately <= MOST_ACKNOWLEDGEMENTS.into()), now)
    }

    pub(in crate::state) fn mail_reply(
        &mut self,
        ticket: &Ticket,
        entry: &Entry,
    ) -> store::Result<()> {
        let offer = match entry.kind {
            EntryKind::Reply => String::new(),
            EntryKind::Solution => include_str!("../../../templates/solution.txt")
                .replace("{silence}", &self.site().desk.close_after.to_string()),
            _ => return Ok(()),
        };
        let text = format!(
            "{}\n\n{}, for the {} helpdesk\n\n{offer}",
            entry.text,
            entry.author,
            self.site().name
        );
        let mail = self.to_requester(ticket, &text)?.map(|mail| Outgoing {
            is_personal: true,
            attachments: entry.attachments.iter().map(|file| file.id).collect(),
            ..mail
        });
        self.post(mail, entry.at)
    }

    /// It has no token: an address proves nothing, so staff cannot answer a ticket by mail.
    pub(in crate::state) fn tell_expert(
        &mut self,
        ticket: &Ticket,
        entry: &Entry,
        now: Time,
    ) -> store::Result<()> {
        let Some(expert) = &ticket.expert else {
            return Ok(());
        };
        let (id, link) = (ticket.id, self.link(&format!("/tickets/{}", ticket.id)));
        let text = format!(
            "From {}:\n\n{}\n\nAnswer in the portal, or with `hpcsite desk reply {id}`.{link}",
            entry.author, entry.text
        );
        self.notify(
            expert,
            &format!("Ticket {id}: {}", ticket.subject),
            &text,
            now,
        )
    }
}
