//! Keeping the parser out of a mail's attached mails.
//!
//! It would follow them to any depth, and a mail with thousands, one inside the other, would
//! overflow the stack each time that it was fetched. Under a type that it does not know, each is
//! only an attachment.

use std::borrow::Cow;

use mail_parser::{HeaderName, MessageParser, MimeHeaders};

const NESTING: [&[u8; 6]; 3] = [b"rfc822", b"global", b"digest"];
/// The same, with their first letter struck out.
const STRUCK: [&str; 3] = ["xfc822", "xlobal", "xigest"];

pub fn flatten(mail: Cow<'_, [u8]>) -> Cow<'_, [u8]> {
    let is_nesting = |word: &[u8]| {
        NESTING
            .iter()
            .any(|known| word.eq_ignore_ascii_case(*known))
    };
    let places: Vec<_> = (0..)
        .zip(mail.windows(6))
        .filter(|(_, word)| is_nesting(word))
        .map(|(at, _)| at)
        .collect();
    if places.is_empty() {
        return mail;
    }
    // With the words struck out everywhere, it is safe to ask which of them are types.
    let (mut probe, mut flat) = (mail.to_vec(), mail.into_owned());
    places.iter().for_each(|&at| probe[at] = b'x');
    for part in MessageParser::new()
        .parse(&probe)
        .map(|probe| probe.parts)
        .unwrap_or_default()
    {
        let subtype = part.content_type().and_then(|kind| kind.subtype());
        let headers = part
            .headers
            .iter()
            .filter(|header| header.name == HeaderName::ContentType);
        for header in headers.filter(|_| subtype.is_some_and(|subtype| STRUCK.contains(&subtype))) {
            let first = places.get(places.partition_point(|&at| at < header.offset_start as usize));
            if let Some(&at) = first.filter(|&&at| at < header.offset_end as usize) {
                flat[at] = b'x';
            }
        }
    }
    flat.into()
}
