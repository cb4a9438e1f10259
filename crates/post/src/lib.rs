//! Carrying mail: reading it by IMAP or from a Maildir, and sending it by SMTP.
//!
//! A mailbox hands over a batch, and marks it as read only once the caller has kept it. So a kill
//! in between delivers it again, and loses nothing.

pub mod imap;
pub mod maildir;
mod smtp;

use std::fmt::Display;
use std::time::Duration;

pub use smtp::{Envelope, Sender, Undelivered};

/// How long a server may be silent.
const PATIENCE: Duration = Duration::from_secs(60);
/// A batch ends at this many mails, or once it has this many bytes.
const BATCH_MAILS: usize = 200;
const BATCH_BYTES: usize = 8 << 20;
/// How much is read of a mail that is over the limit.
const EXCERPT_BYTES: usize = 64 << 10;

/// Says what could not be done, and why.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Error(pub String);

/// For `map_err`: a fault met while `doing` something.
fn cannot<E: Display>(doing: impl Display) -> impl FnOnce(E) -> Error {
    move |error| Error(format!("cannot {doing}: {error}"))
}

impl From<signin::Error> for Error {
    fn from(error: signin::Error) -> Error {
        Error(error.to_string())
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fetched {
    pub bytes: Vec<u8>,
    /// It is over the limit, and these are its first bytes. The whole stays in the mailbox.
    pub is_cut: bool,
}

impl Fetched {
    fn new(mut bytes: Vec<u8>) -> Fetched {
        let is_cut = bytes.len() > site::limits::MAIL_BYTES;
        if is_cut {
            bytes.truncate(EXCERPT_BYTES);
        }
        Fetched { bytes, is_cut }
    }
}

/// Makes a batch durable.
pub type Keep<'a> = &'a mut dyn FnMut(Vec<Fetched>) -> Result<(), Error>;

trait Mailbox {
    type Name;

    /// `None` if it has gone meanwhile.
    fn fetch(&mut self, name: &Self::Name) -> Result<Option<Fetched>, Error>;
    fn mark_read(&mut self, names: &[Self::Name]) -> Result<(), Error>;

    /// A mail that cannot be fetched stays unread, and holds up no other.
    fn hand_over(&mut self, names: Vec<Self::Name>, keep: Keep) -> Result<(), Error> {
        let (mut names, mut outcome) = (names.into_iter().peekable(), Ok(()));
        while names.peek().is_some() {
            let (mut taken, mut batch, mut bytes) = (Vec::new(), Vec::new(), 0);
            while let Some(name) =
                names.next_if(|_| batch.len() < BATCH_MAILS && bytes < BATCH_BYTES)
            {
                match self.fetch(&name) {
                    Ok(Some(mail)) => {
                        bytes += mail.bytes.len();
                        batch.push(mail);
                        taken.push(name);
                    }
                    Ok(None) => {}
                    Err(error) => outcome = outcome.and(Err(error)),
                }
            }
            if !batch.is_empty() {
                keep(batch)?;
                self.mark_read(&taken)?;
            }
        }
        outcome
    }
}
