//! Mail that no person sent. Answering it would start a loop.

use mail_parser::{Message, MimeHeaders};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use site::Address;

/// On all the centre's mail, so that it is known even after a list has rewritten its sender.
pub const OWN_HEADER: &str = "X-Hpcsite-Loop";

/// Stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Automatic {
    Reply,
    Bounce,
    Own,
}

/// How the subjects of automatic replies begin, from programs that set no header.
#[rustfmt::skip]
const SUBJECTS: [&str; 11] = [
    "auto:", "autoreply", "auto-reply", "auto reply", "automatic reply", "out of office:", "out of office autoreply",
    "automatische antwort", "réponse automatique", "การตอบกลับอัตโนมัติ", "ตอบกลับอัตโนมัติ",
];

impl Automatic {
    pub fn name(self) -> &'static str {
        match self {
            Automatic::Reply => "an automatic reply",
            Automatic::Bounce => "a bounce",
            Automatic::Own => "the centre's own mail",
        }
    }
}

fn header(message: &Message, name: &str) -> Option<String> {
    let (_, value) = message
        .headers_raw()
        .find(|(known, _)| known.eq_ignore_ascii_case(name))?;
    Some(value.trim().to_lowercase())
}

pub fn is_bounce(message: &Message) -> bool {
    let from = header(message, "From").unwrap_or_default();
    let mut names = from
        .split(['<', '>', ' ', '"'])
        .filter_map(|word| word.split('@').next());
    let report = message
        .content_type()
        .and_then(|kind| kind.attribute("report-type"));
    names.any(|name| name == "mailer-daemon")
        || from == "<>"
        || report.is_some_and(|kind| kind.eq_ignore_ascii_case("delivery-status"))
        || header(message, "X-Failed-Recipients").is_some()
}

pub fn of(message: &Message, own: Option<&Address>) -> Option<Automatic> {
    let header = |name| header(message, name);
    let subject = message.subject().unwrap_or_default().trim().to_lowercase();
    let is_from = |own: &Address| {
        message
            .from()
            .is_some_and(|from| from.contains(own.as_str()))
    };
    // "Precedence: list" is left alone: a helpdesk's address is often a list itself.
    let is_reply = header("Auto-Submitted").is_some_and(|value| !value.starts_with("no"))
        || header("Precedence")
            .is_some_and(|value| ["bulk", "junk", "auto_reply"].contains(&value.as_str()))
        || header("X-Autoreply").or(header("X-Autorespond")).is_some()
        || header("Return-Path").is_some_and(|path| path == "<>")
        || message.is_content_type("multipart", "report")
        || subject == "out of office"
        || SUBJECTS.iter().any(|start| subject.starts_with(start));
    if is_bounce(message) {
        Some(Automatic::Bounce)
    } else if header(OWN_HEADER).is_some() || own.is_some_and(is_from) {
        Some(Automatic::Own)
    } else {
        is_reply.then_some(Automatic::Reply)
    }
}
