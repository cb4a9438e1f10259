//! Mail whose encoding is not what it says, or that says none.

use std::borrow::Cow;

use encoding_rs::{WINDOWS_874, WINDOWS_1252};
use mail_parser::decoders::{base64, quoted_printable};
use mail_parser::{Encoding, MessagePart};

/// UTF-8 if it can be, and otherwise Thai or Western. Thai has whole words of bytes above 127,
/// where Western languages have one here and there.
pub fn guess(bytes: &[u8]) -> Cow<'_, str> {
    if let Ok(text) = str::from_utf8(bytes) {
        return text.into();
    }
    let lossy = String::from_utf8_lossy(bytes);
    let high = bytes.iter().filter(|byte| !byte.is_ascii()).count();
    if lossy.matches('\u{fffd}').count() * 4 < high {
        return lossy;
    }
    let pairs = bytes
        .windows(2)
        .filter(|pair| pair.iter().all(|byte| !byte.is_ascii()));
    let encoding = if pairs.count() * 2 >= high {
        WINDOWS_874
    } else {
        WINDOWS_1252
    };
    encoding.decode_without_bom_handling(bytes).0
}

/// What the parser made of a text or, if it could not decode that, a guess from its bytes.
pub fn mend(text: &str, bytes: impl FnOnce() -> Option<Vec<u8>>) -> String {
    match text.contains('\u{fffd}').then(bytes).flatten() {
        Some(bytes) => guess(&bytes).into_owned(),
        None => text.to_owned(),
    }
}

/// A part's bytes, with only their transfer encoding undone.
pub fn content(part: &MessagePart, mail: &[u8]) -> Option<Vec<u8>> {
    let bytes = mail.get(part.offset_body as usize..part.offset_end as usize)?;
    match part.encoding {
        Encoding::None => Some(bytes.to_vec()),
        Encoding::Base64 => base64::base64_decode(bytes),
        Encoding::QuotedPrintable => quoted_printable::quoted_printable_decode(bytes),
    }
}

/// Undoes what saving a mail does to it, and puts headers that have raw bytes into UTF-8.
pub fn tidy(bytes: &[u8]) -> Cow<'_, [u8]> {
    let is_utf16 = matches!(
        bytes,
        [0xff, 0xfe, ..] | [0xfe, 0xff, ..] | [1..=0x7f, 0, ..] | [0, 1..=0x7f, ..]
    );
    if (is_utf16 || !bytes.contains(&b'\n'))
        && let Ok(text) = site::text::decode(bytes)
    {
        return text.trim_start().as_bytes().to_vec().into();
    }
    let mut mail = bytes
        .strip_prefix("\u{feff}".as_bytes())
        .unwrap_or(bytes)
        .trim_ascii_start();
    // A delivery to a pipe begins as a mailbox file does.
    if let Some(rest) = mail
        .strip_prefix(b"From ")
        .filter(|rest| !rest.starts_with(b":"))
    {
        mail = rest.splitn(2, |&byte| byte == b'\n').nth(1).unwrap_or(mail);
    }
    let lines = mail.split_inclusive(|&byte| byte == b'\n');
    let length = lines
        .take_while(|line| !matches!(line, [b'\n'] | [b'\r', b'\n']))
        .map(<[u8]>::len)
        .sum();
    let (head, body) = mail.split_at(length);
    match guess(head) {
        Cow::Borrowed(_) => mail.into(),
        Cow::Owned(head) => [head.as_bytes(), body].concat().into(),
    }
}
