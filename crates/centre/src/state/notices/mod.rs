//! The outbox. A mail is committed with the change that it tells of, and the daemon sends it.

mod jobs;
mod outreach;
mod projects;
mod tickets;

use desk::mail::one_line;
use protocol::{Alarm, MailRoom, RefusalKind, Secret, SendMail};
use site::{Address, Mail, Seconds, Site, Time, UserName};
use store::{Outgoing, Queued, Store};

pub use self::tickets::mailbox_of;
use super::life::check_prose;
use super::{Centre, Done, refuse};

/// The pause after a first failure. It doubles with each, up to the longest.
const FIRST_PAUSE: Seconds = Seconds(10);
const LONGEST_PAUSE: Seconds = Seconds::HOUR;
const GIVE_UP: Seconds = Seconds(5 * Seconds::DAY.0);

/// A way by which mail comes or goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Carrier {
    Smtp,
    Imap,
    Maildir,
}

impl Carrier {
    /// The mark that holds what is wrong with it.
    pub fn mark(self) -> &'static str {
        ["smtp fault", "imap fault", "maildir fault"][self as usize]
    }

    fn is_used(self, mail: &Mail) -> bool {
        [
            mail.smtp.is_some(),
            mail.imap.is_some(),
            mail.maildir.is_some(),
        ][self as usize]
    }
}

/// The site's mail, if it can send any.
fn sending(site: &Site) -> Option<&Mail> {
    site.mail.as_ref().filter(|mail| mail.smtp.is_some())
}

/// Of an address, or of a user's name.
fn address_for(mail: &Mail, to: &str) -> Option<Address> {
    let of_user = to.parse().ok().and_then(|user| mail.address_of(&user));
    of_user.or_else(|| to.parse().ok())
}

fn notice(mail: &Mail, to: Address, subject: &str, text: &str) -> Option<Outgoing> {
    let secret = Secret::new().ok()?;
    // Mail to the helpdesk itself would only come back.
    (!to.is(&mail.address)).then(|| Outgoing {
        to,
        subject: one_line(subject),
        text: format!("{}\n", text.trim_end()),
        message_id: format!("{:.32}@{}", secret.reveal(), mail.address.parts().1),
        in_reply_to: None,
        ticket: None,
        is_personal: false,
        attachments: Vec::new(),
    })
}

pub fn mail_room(store: &Store, site: &Site, now: Time) -> store::Result<MailRoom> {
    let carriers = [Carrier::Smtp, Carrier::Imap, Carrier::Maildir].into_iter();
    let used =
        carriers.filter(|carrier| site.mail.as_ref().is_some_and(|mail| carrier.is_used(mail)));
    let mut faults = used
        .map(|carrier| store.mark(carrier.mark()))
        .collect::<store::Result<Vec<_>>>()?;
    faults.retain(|fault| !fault.is_empty());
    let (waiting, failed) = store.count_unsent(now)?;
    Ok(MailRoom {
        sends: sending(site).is_some(),
        faults,
        waiting,
        failed,
        outbox: store.latest_unsent(now)?,
        set_aside: store.latest_set_aside()?,
    })
}

impl Centre {
    /// Queues a notice to a user. It goes once this change is committed, or never if the site sends
    /// no mail.
    pub fn notify(
        &mut self,
        user: &UserName,
        subject: &str,
        body: &str,
        now: Time,
    ) -> store::Result<()> {
        let mail = sending(self.site());
        let notice = mail.and_then(|mail| notice(mail, mail.address_of(user)?, subject, body));
        self.post(notice, now)
    }

    /// Records an alarm and mails it, unless its matter has been raised before.
    pub fn sound_alarm(&mut self, matter: String, text: String, now: Time) -> store::Result<()> {
        let alarm = Alarm {
            matter,
            at: now,
            text,
        };
        if !self.store.add_alarm(&alarm)? {
            return Ok(());
        }
        let site = self.site().clone();
        let mut to = site.duty.alarms.to.clone();
        if to.is_empty() {
            to.extend(self.staff_among(&[]).iter().map(UserName::to_string));
        }
        let subject = format!("Alarm on {}: {:.100}", site.name, alarm.text);
        for to in &to {
            let mail = sending(&site)
                .and_then(|mail| notice(mail, address_for(mail, to)?, &subject, &alarm.text));
            self.post(mail, now)?;
        }
        Ok(())
    }

    pub(super) fn can_mail(&self, user: &UserName) -> bool {
        sending(self.site()).is_some_and(|mail| mail.address_of(user).is_some())
    }

    fn post(&mut self, mail: Option<Outgoing>, now: Time) -> store::Result<()> {
        self.pending.has_mail |= mail.is_some();
        mail.iter()
            .try_for_each(|mail| self.store.queue_mail(mail, now, None))
    }

    /// A paragraph with the address of one of the portal's pages, if the site has said where that is.
    pub(super) fn link(&self, path: &str) -> String {
        let url = self.site().portal.url.as_ref();
        url.map_or(String::new(), |url| format!("\n\n{url}{path}"))
    }

    /// These users or, if there are none, the administrators.
    pub(super) fn staff_among(&self, users: &[UserName]) -> Vec<UserName> {
        let lists = [users, &self.site().admins];
        let first = lists.into_iter().find(|list| !list.is_empty());
        first.map_or_else(|| vec![self.host.owner.name.clone()], <[_]>::to_vec)
    }

    pub(super) fn send_mail(&mut self, send: &SendMail, now: Time) -> Done {
        check_prose("text", &send.text)?;
        let Some(mail) = sending(self.site()) else {
            return refuse(
                RefusalKind::Invalid,
                "this centre sends no mail",
                "add [mail] and [mail.smtp] to the site file",
            );
        };
        match address_for(mail, &send.to).and_then(|to| notice(mail, to, &send.subject, &send.text))
        {
            None => refuse(
                RefusalKind::Invalid,
                format!("mail cannot be sent to {}", site::text::quoted(&send.to)),
                "give a user's name, or an address other than the helpdesk's own",
            ),
            notice => Ok(self.post(notice, now)?),
        }
    }

    pub(super) fn retry_mail(&mut self, now: Time) -> Done<u64> {
        self.pending.has_mail = true;
        Ok(self.store.retry_mail(now)?)
    }

    /// Takes in that a mail could not be sent. `is_final` if its server refused it for good.
    pub fn put_off_mail(
        &self,
        queued: &Queued,
        cause: &str,
        is_final: bool,
        now: Time,
    ) -> store::Result<()> {
        let pause = Seconds(FIRST_PAUSE.0 << queued.attempts.min(16)).min(LONGEST_PAUSE);
        let next_try = (!is_final && now.since(queued.written) < GIVE_UP).then_some(now + pause);
        self.store.put_off_mail(queued.id, next_try, cause)?;
        let lost = queued.mail.ticket.filter(|_| next_try.is_none());
        match lost
            .map(|ticket| self.store.ticket(ticket))
            .transpose()?
            .flatten()
        {
            Some(ticket) => self.remark(
                &ticket,
                "mail",
                format!("could not be sent to {}: {cause}", queued.mail.to),
                now,
            ),
            None => Ok(()),
        }
    }
}
