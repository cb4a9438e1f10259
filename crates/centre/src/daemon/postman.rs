//! The threads that send the outbox and fetch mail. Neither exists until the site has a use for it.

use std::sync::mpsc::{self, Receiver, SyncSender};
use std::time::Duration;

use post::imap::Cursor;
use post::{Envelope, Fetched, Sender, Undelivered};
use protocol::{IncomingMail, IngestMail, Person, Refusal};
use site::{Mail, MailServer, Seconds, Site, Time};
use store::{Queued, Store};

use super::door::Door;
use super::{log, spawn};
use crate::state::Carrier;

/// The longest sleep, and the pause after the store has failed.
const REST: Seconds = Seconds(30);
const CURSOR: &str = "imap cursor";

pub struct Postman {
    round: Round,
    sender: Option<SyncSender<()>>,
    is_fetching: bool,
}

#[derive(Clone)]
struct Round {
    door: Door,
    /// Mail is taken in on the authority of whoever started the centre.
    owner: Person,
}

impl Postman {
    pub fn new(door: Door, owner: Person) -> Postman {
        Postman {
            round: Round { door, owner },
            sender: None,
            is_fetching: false,
        }
    }

    /// After each commit.
    pub fn wake(&mut self, site: &Site, has_mail: bool) {
        let Some(mail) = &site.mail else { return };
        if mail.smtp.is_some() && self.sender.is_none() {
            let (round, (nudge, nudges)) = (self.round.clone(), mpsc::sync_channel(1));
            self.sender = spawn(move || round.keep_sending(&nudges))
                .ok()
                .map(|()| nudge);
        }
        if (mail.imap.is_some() || mail.maildir.is_some()) && !self.is_fetching {
            let round = self.round.clone();
            self.is_fetching = spawn(move || round.keep_fetching()).is_ok();
        }
        if let Some(sender) = self.sender.as_ref().filter(|_| has_mail) {
            let _ = sender.try_send(());
        }
    }
}

impl Round {
    /// Whether that changed it.
    fn mark(&self, name: &'static str, value: String) -> Result<bool, Refusal> {
        let differs = self.door.read(|store| store.mark(name))? != value;
        if differs {
            self.door
                .change(move |centre, _| Ok(centre.store().swap_mark(name, &value)?))?;
        }
        Ok(differs)
    }

    /// Keeps what is wrong with a carrier where staff see it, and logs it once.
    fn report(&self, carrier: Carrier, fault: Option<&post::Error>) {
        let text = fault.map(post::Error::to_string).unwrap_or_default();
        if self.mark(carrier.mark(), text).unwrap_or(true) {
            fault.into_iter().for_each(log);
        }
    }

    fn keep_sending(&self, nudges: &Receiver<()>) {
        while let Ok((site, _)) = self.door.identify(None) {
            let mail = site
                .mail
                .as_ref()
                .and_then(|mail| Some((mail, mail.smtp.as_ref()?)));
            let next = mail.and_then(|(mail, server)| {
                self.send_due(&site, mail, server)
                    .inspect_err(|refusal| log(refusal))
                    .ok()?
            });
            let _ = nudges.recv_timeout(
                next.map_or(REST, |next| next.since(Time::now()).min(REST))
                    .into(),
            );
        }
    }

    /// Returns when more is due. A mail leaves the outbox only after its server has taken it.
    fn send_due(
        &self,
        site: &Site,
        mail: &Mail,
        server: &MailServer,
    ) -> Result<Option<Time>, Refusal> {
        let mut line = None;
        for queued in self.door.read(|store| store.due_mail(Time::now()))? {
            let sender = line.get_or_insert_with(|| {
                let sender = Sender::connect(server, mail.address.parts().1);
                self.report(Carrier::Smtp, sender.as_ref().err());
                sender
            });
            let sent = match sender {
                Ok(sender) => sender
                    .send(self.envelope(site, mail, &queued)?)
                    .inspect_err(|_| line = None),
                Err(error) => Err(Undelivered {
                    cause: error.to_string(),
                    is_final: false,
                }),
            };
            self.door.change(move |centre, now| {
                Ok(match sent {
                    Ok(()) => centre.store().delete_mail(queued.id),
                    Err(Undelivered { cause, is_final }) => {
                        centre.put_off_mail(&queued, &cause, is_final, now)
                    }
                }?)
            })?;
        }
        self.door.read(Store::next_mail_due)
    }

    fn envelope<'a>(
        &self,
        site: &'a Site,
        from: &'a Mail,
        Queued { mail, written, .. }: &'a Queued,
    ) -> Result<Envelope<'a>, Refusal> {
        let mut attachments = Vec::new();
        for &id in &mail.attachments {
            attachments.extend(
                self.door
                    .read(|store| store.attachment(id))?
                    .map(|(file, ..)| file),
            );
        }
        Ok(Envelope {
            from: (site.name.as_str(), &from.address),
            to: &mail.to,
            message_id: &mail.message_id,
            in_reply_to: mail.in_reply_to.as_deref(),
            written: *written,
            is_personal: mail.is_personal,
            subject: &mail.subject,
            text: &mail.text,
            attachments,
        })
    }

    fn keep_fetching(&self) {
        while let Ok((site, _)) = self.door.identify(None) {
            if let Some(mail) = &site.mail {
                if let Some(folder) = &mail.maildir {
                    let fetched = post::maildir::collect(folder, &mut |batch| self.keep(batch));
                    self.report(Carrier::Maildir, fetched.err().as_ref());
                }
                if let Some(server) = &mail.imap {
                    self.report(
                        Carrier::Imap,
                        self.fetch(server, &mail.imap_folder).err().as_ref(),
                    );
                }
            }
            std::thread::sleep(Duration::from(
                site.mail.as_ref().map_or(REST, |mail| mail.poll),
            ));
        }
    }

    fn fetch(&self, server: &MailServer, folder: &str) -> Result<(), post::Error> {
        // A cursor means nothing in another mailbox.
        let user = server.login.as_ref().map_or("", |(user, _)| user);
        let mailbox = format!("{user}@{}/{folder} ", server.host);
        let stored = self.door.read(|store| store.mark(CURSOR)).map_err(unkept)?;
        let cursor = stored.strip_prefix(&mailbox).and_then(|numbers| {
            let (validity, next) = numbers.split_once(' ')?;
            Some(Cursor {
                validity: validity.parse().ok()?,
                next: next.parse().ok()?,
            })
        });
        let reached = post::imap::collect(server, folder, cursor, &mut |batch| self.keep(batch))?;
        let text = reached.map(|Cursor { validity, next }| format!("{mailbox}{validity} {next}"));
        self.mark(CURSOR, text.unwrap_or_default())
            .map(drop)
            .map_err(unkept)
    }

    fn keep(&self, batch: Vec<Fetched>) -> Result<(), post::Error> {
        let mails = batch
            .into_iter()
            .map(|Fetched { bytes, is_cut }| IncomingMail {
                bytes: bytes.into(),
                is_cut,
            });
        let ingest = IngestMail {
            mails: mails.collect(),
            anyway: false,
        };
        self.door
            .call(&self.owner, ingest)
            .map(drop)
            .map_err(unkept)
    }
}

fn unkept(refusal: Refusal) -> post::Error {
    post::Error(format!(
        "cannot store mail, so it stays in its mailbox: {refusal}"
    ))
}
