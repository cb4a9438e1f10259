//! What the helpdesk does as time passes.

use std::sync::{Arc, Weak};

use desk::{Calendar, Event, Ticket, TicketId};
use protocol::Digest;
use protocol::words::counted;
use site::{Seconds, Site, Time};

use crate::state::Centre;

const LONGEST_DIGEST: u32 = 50;
/// How long mail that was set aside, or could not be sent, is kept.
const MAIL_KEPT: Seconds = Seconds(90 * Seconds::DAY.0);

/// Keeps a scheduling pass from reading the store when the helpdesk has nothing to do.
#[derive(Default)]
pub struct Agenda {
    /// The site that it was last tended under.
    site: Weak<Site>,
    pub next: Option<Time>,
}

impl Agenda {
    pub fn wake_by(&mut self, time: Option<Time>) {
        self.next = self.next.into_iter().chain(time).min();
    }
}

impl Centre {
    pub(in crate::state) fn tend_desk(&mut self, now: Time) -> store::Result<()> {
        let site = self.site().clone();
        if !self.agenda.site.ptr_eq(&Arc::downgrade(&site)) {
            self.replan(&site)?;
        } else if self.agenda.next.is_none_or(|next| now < next) {
            return Ok(());
        }
        let closes = self.close_silent(now)?;
        self.agenda = Agenda {
            site: Arc::downgrade(&site),
            next: closes,
        };
        if site.mail.is_some() {
            self.send_digest(&site, now)?;
            self.warn_projects(now)?;
            self.agenda.wake_by(Some(now + Seconds::MINUTE));
        }
        Ok(())
    }

    /// A new holiday or target changes when the open tickets are due.
    fn replan(&self, site: &Site) -> store::Result<()> {
        let policy = format!("{:?} {:?}", site.desk, site.timezone.iana_name());
        let policy = Digest::of(&[policy.as_bytes()]).to_string();
        if self.store.swap_mark("desk policy", &policy)? == policy {
            return Ok(());
        }
        let mut tickets = self.store.timed_tickets(TicketId(0))?;
        while let Some(last) = tickets.last().map(|last| last.id) {
            for mut ticket in tickets {
                ticket.plan(site);
                self.store.put_ticket(&ticket)?;
            }
            tickets = self.store.timed_tickets(last)?;
        }
        Ok(())
    }

    /// Returns when the next one closes.
    fn close_silent(&mut self, now: Time) -> store::Result<Option<Time>> {
        while let Some(mut ticket) = self.store.next_to_close()? {
            match ticket.closes {
                Some(closes) if closes <= now => {
                    self.advance(&mut ticket, "silence", Event::Silence, closes)?
                }
                later => return Ok(later),
            }
        }
        Ok(None)
    }

    /// Once on each working day, as work begins.
    fn send_digest(&mut self, site: &Site, now: Time) -> store::Result<()> {
        let today = now.day(&site.timezone);
        if !Calendar::of(site).has_day_begun(now)
            || self.store.swap_mark("digest", &today)? == today
        {
            return Ok(());
        }
        self.store.forget_mail_before(now - MAIL_KEPT)?;
        let (count, tickets) = self.store.overdue_tickets(now, LONGEST_DIGEST)?;
        if count == 0 {
            return Ok(());
        }
        let line = |ticket: &Ticket| {
            let expert = ticket
                .expert
                .as_ref()
                .map_or("nobody", |expert| expert.as_str());
            let due = ticket.due.unwrap_or(now).show(&site.timezone);
            format!(
                "{}: {}\n    {}, with {expert}; it was due {due}\n",
                ticket.id,
                ticket.subject,
                ticket.column.title()
            )
        };
        let lines: String = tickets.iter().map(line).collect();
        let text = format!(
            "{lines}\n`hpcsite desk list --overdue` lists them all.{}",
            self.link("/desk")
        );
        let subject = format!("Overdue on {today}: {}", counted(count, "ticket"));
        self.staff_among(&site.support)
            .iter()
            .try_for_each(|user| self.notify(user, &subject, &text, now))
    }
}
