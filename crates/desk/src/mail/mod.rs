//! What a mail says: who wrote, in reply to what, and whether it was a person at all.

mod automatic;
mod charset;
mod html;
mod nesting;
mod quotes;
mod subject;

use mail_parser::{HeaderValue, Message, MessageParser, MessagePart, MimeHeaders, PartType};
use sha2::{Digest, Sha256};
use site::{Address, Raw};

pub use automatic::{Automatic, OWN_HEADER};
pub use subject::{Token, jobs_named, one_line};

use crate::Upload;

/// Of a mail's text. The rest is in its original.
const MOST_TEXT: usize = 256 << 10;
/// Of its attachments, and of the ids that it refers to.
const MOST_PARTS: usize = 100;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Letter {
    /// The same for the same message, whatever way it came.
    pub fingerprint: [u8; 32],
    pub message_id: Option<String>,
    /// The messages that it answers, the nearest first.
    pub answers: Vec<String>,
    /// Never its Reply-To, with which a forger would have the answers sent to themselves.
    pub from: Option<Address>,
    pub subject: String,
    pub text: String,
    pub quoted: String,
    pub attachments: Vec<Upload>,
    pub automatic: Option<Automatic>,
    /// It could not be parsed, and `text` is the mail as it came.
    pub unreadable: bool,
}

impl Letter {
    /// Any bytes give a letter. `own` is the helpdesk's address.
    pub fn read(bytes: &[u8], own: Option<&Address>) -> Letter {
        let tidied = nesting::flatten(charset::tidy(bytes));
        let Some(message) = MessageParser::new().parse(&tidied[..]) else {
            return Letter::default().kept_raw(bytes);
        };
        let sender = message
            .from()
            .or(message.sender())
            .and_then(|from| from.first()?.address());
        let mut letter = Letter {
            message_id: message.message_id().and_then(message_id),
            answers: answered(&message),
            from: sender.and_then(|address| address.parse().ok()),
            subject: one_line(message.subject().unwrap_or_default()),
            automatic: automatic::of(&message, own),
            ..Letter::default()
        };
        let mut bodies: Vec<_> = message
            .text_bodies()
            .filter_map(|part| text_of(part, &tidied))
            .collect();
        // Some programs send an empty plain part beside the real one.
        if bodies.iter().all(|body| body.trim().is_empty()) {
            bodies = message
                .html_bodies()
                .filter_map(|part| text_of(part, &tidied))
                .collect();
        }
        let is_broken = |part: &MessagePart| {
            part.is_encoding_problem
                || !part.is_multipart()
                    && part
                        .content_type()
                        .is_some_and(|kind| kind.ctype() == "multipart")
        };
        if sender.is_none() || bodies.is_empty() && message.parts.iter().any(is_broken) {
            return letter.kept_raw(bytes);
        }
        (letter.text, letter.quoted) = quotes::fold(&clipped(bodies.join("\n")), &letter.subject);
        letter.attachments = message
            .attachments()
            .take(MOST_PARTS)
            .map(|part| upload(part, &tidied))
            .collect();
        letter.fingerprint = letter.digest(message.header_raw("Date").unwrap_or_default());
        letter
    }

    fn kept_raw(self, bytes: &[u8]) -> Letter {
        Letter {
            fingerprint: Sha256::digest(bytes).into(),
            text: clipped(charset::guess(&bytes[..bytes.len().min(MOST_TEXT + 4)]).into_owned()),
            unreadable: true,
            ..self
        }
    }

    /// The content counts as well as the id, since some programs give every mail the same id.
    fn digest(&self, date: &str) -> [u8; 32] {
        let from = self.from.as_ref().map_or("", Address::as_str);
        let id = self.message_id.as_deref().unwrap_or(date.trim());
        let texts = [id, from, &self.subject, &self.text, &self.quoted].map(str::as_bytes);
        let files = self.attachments.iter().map(|file| &file.content.0[..]);
        let add = |digest: Sha256, part: &[u8]| {
            digest
                .chain_update((part.len() as u64).to_le_bytes())
                .chain_update(part)
        };
        texts
            .into_iter()
            .chain(files)
            .fold(Sha256::new(), add)
            .finalize()
            .into()
    }
}

/// An id that can go back out in a header.
fn message_id(text: &str) -> Option<String> {
    let is_plain = text
        .chars()
        .all(|c| c.is_ascii_graphic() && !"<>".contains(c));
    (is_plain && (1..=250).contains(&text.len())).then(|| text.to_owned())
}

fn answered(message: &Message) -> Vec<String> {
    let ids = |header: &HeaderValue| -> Vec<_> {
        let ids = header.as_text_list().unwrap_or_default().iter().rev();
        ids.filter_map(|id| message_id(id))
            .take(MOST_PARTS)
            .collect()
    };
    let mut all = [ids(message.in_reply_to()), ids(message.references())].concat();
    // A bounce names what it is about in the mail that it returns.
    if automatic::is_bounce(message) {
        let returned = |part: &MessagePart| {
            message_id(
                MessageParser::new()
                    .parse_headers(part.contents())?
                    .message_id()?,
            )
        };
        all.extend(message.attachments().take(MOST_PARTS).filter_map(returned));
    }
    all
}

fn text_of(part: &MessagePart, mail: &[u8]) -> Option<String> {
    let decoded =
        |text: &str| charset::mend(text, || charset::content(part, mail)).replace("\r\n", "\n");
    match &part.body {
        PartType::Text(text) => Some(decoded(text)),
        PartType::Html(markup) => Some(html::to_text(&decoded(markup))),
        _ => None,
    }
}

fn upload(part: &MessagePart, mail: &[u8]) -> Upload {
    let unnamed = if part
        .content_type()
        .is_some_and(|kind| kind.ctype() == "message")
    {
        "message.eml"
    } else {
        "attachment"
    };
    // The parser turns text into UTF-8, but a script or a log must stay the bytes that it was.
    let exact = part
        .is_text()
        .then(|| charset::content(part, mail))
        .flatten();
    Upload {
        name: part.attachment_name().unwrap_or(unnamed).to_owned(),
        content: Raw(exact.unwrap_or_else(|| part.contents().to_vec())),
    }
}

fn clipped(mut text: String) -> String {
    if text.len() > MOST_TEXT {
        text.truncate(text.floor_char_boundary(MOST_TEXT));
        text.push_str("\n[The rest is in the original mail.]");
    }
    text.replace('\0', "\u{fffd}")
}
