//! Text as people save it, and as it may safely be shown.

use std::borrow::Cow;

use crate::ParseError;

/// Bytes that are neither UTF-8 nor UTF-16.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("line {line} is not UTF-8 or UTF-16 text; save the file as UTF-8")]
pub struct DecodeError {
    pub line: usize,
}

/// Decodes a file: UTF-8 or UTF-16, with or without a byte-order mark. Lines come out ending in LF.
pub fn decode(bytes: &[u8]) -> Result<String, DecodeError> {
    decode_owned(bytes.to_vec())
}

/// As [`decode`], and without a copy if the file is UTF-8 with lines that end in LF.
pub fn decode_owned(bytes: Vec<u8>) -> Result<String, DecodeError> {
    let mut text = match bytes[..] {
        [0xff, 0xfe, ..] | [1..=0x7f, 0, ..] => utf16(&bytes, u16::from_le_bytes)?,
        [0xfe, 0xff, ..] | [0, 1..=0x7f, ..] => utf16(&bytes, u16::from_be_bytes)?,
        _ => String::from_utf8(bytes)
            .map_err(|error| after(&error.as_bytes()[..error.utf8_error().valid_up_to()]))?,
    };
    text.drain(..text.len() - text.trim_start_matches('\u{feff}').len());
    Ok(if !text.contains('\r') {
        text
    } else if text.contains('\n') {
        text.replace("\r\n", "\n")
    } else {
        text.replace('\r', "\n")
    })
}

/// Without a terminal's colours, and with plain spaces for the no-break ones of a web page.
pub fn unstyled(text: &str) -> Cow<'_, str> {
    const NO_BREAK: [char; 3] = ['\u{a0}', '\u{2007}', '\u{202f}'];
    // A search for one character is many times quicker than one for any of several.
    if !text.contains('\x1b') && !NO_BREAK.iter().any(|&space| text.contains(space)) {
        return text.into();
    }
    let mut pieces = text.split('\x1b');
    let mut plain = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let is_parameter = |c| matches!(c, ' '..='?');
        let after = (piece.strip_prefix('['))
            .and_then(|code| {
                code.trim_start_matches(is_parameter)
                    .strip_prefix(|c| matches!(c, '@'..='~'))
            })
            // `tput sgr0` also chooses the usual characters again.
            .or_else(|| piece.strip_prefix("(B"));
        plain.extend(after.map_or(["\x1b", piece], |after| ["", after]));
    }
    plain.replace(NO_BREAK, " ").into()
}

fn after(decoded: &[u8]) -> DecodeError {
    DecodeError {
        line: decoded.split(|&byte| byte == b'\n').count(),
    }
}

fn utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> Result<String, DecodeError> {
    let (pairs, odd) = bytes.as_chunks();
    let mut text = String::with_capacity(pairs.len());
    for c in char::decode_utf16(pairs.iter().map(|&pair| unit(pair))) {
        text.push(c.map_err(|_| after(text.as_bytes()))?);
    }
    if odd.is_empty() {
        Ok(text)
    } else {
        Err(after(text.as_bytes()))
    }
}

/// Escapes whatever would move the cursor, change the terminal or reorder the line.
pub fn printable(text: &str) -> Cow<'_, str> {
    let acts =
        |c: char| c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    if !text.contains(acts) {
        return text.into();
    }
    let mut shown = String::with_capacity(text.len() + 8);
    for c in text.chars() {
        if acts(c) {
            shown.extend(c.escape_default())
        } else {
            shown.push(c)
        }
    }
    shown.into()
}

/// Input as a message quotes it: printable, and cut short if it is long.
pub fn quoted(text: &str) -> String {
    match text.char_indices().nth(80) {
        Some((end, _)) => format!("\"{}...\"", printable(&text[..end])),
        None => format!("\"{}\"", printable(text)),
    }
}

/// As one word of a shell's.
pub fn shell_word(text: &str) -> String {
    format!("'{}'", text.replace('\'', "'\\''"))
}

/// Users' text as one CSV cell, which a spreadsheet will not take for a formula.
pub fn csv_cell(text: &str) -> Cow<'_, str> {
    let mut cell = printable(text);
    if cell.trim_start().starts_with(['=', '+', '-', '@']) {
        cell = format!("'{cell}").into();
    }
    if cell.contains([',', ';', '"']) {
        cell = format!("\"{}\"", cell.replace('"', "\"\"")).into();
    }
    cell
}

/// Splits a directive as Slurm does: quotes group, a backslash escapes, and `#` outside quotes ends the line.
pub fn words(line: &str) -> Result<Vec<String>, ParseError> {
    let mut words = Vec::new();
    let mut word: Option<String> = None;
    let mut quote = None;
    let mut chars = line.chars();
    while let Some(c) = chars.next() {
        match (c, quote) {
            ('\\', _) => word.get_or_insert_default().extend(chars.next()),
            (_, Some(open)) if c == open => quote = None,
            ('"' | '\'', None) => {
                quote = Some(c);
                word.get_or_insert_default();
            }
            ('#', None) => break,
            (_, None) if c.is_whitespace() => words.extend(word.take()),
            _ => word.get_or_insert_default().push(c),
        }
    }
    if let Some(open) = quote {
        return Err(ParseError::new(
            format!("unmatched {open}"),
            "close the quote",
        ));
    }
    words.extend(word);
    Ok(words)
}

/// As someone would type it into a shell: in quotes only if it needs them.
pub fn as_typed(text: &str) -> String {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "/._-:=,+@".contains(c);
    match !text.is_empty() && text.chars().all(is_plain) {
        true => text.to_owned(),
        false => shell_word(text),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn decodes_files_as_editors_save_them() {
        let saved = "\u{feff}é = 1\r\nb = 2\r\n";
        let little: Vec<_> = saved.encode_utf16().flat_map(u16::to_le_bytes).collect();
        let big: Vec<_> = saved.encode_utf16().flat_map(u16::to_be_bytes).collect();
        for bytes in [saved.as_bytes(), &little, &big] {
            assert_eq!(decode(bytes).unwrap(), "é = 1\nb = 2\n");
        }
        assert_eq!(decode(b"a\nb\xe9\n"), Err(DecodeError { line: 2 }));
    }

    #[test]
    fn plain_text_is_decoded_where_it_lies() {
        let bytes = "é\n".as_bytes().to_vec();
        let place = bytes.as_ptr();
        let text = decode_owned(bytes).unwrap();
        assert_eq!(text.as_ptr(), place);
    }

    #[test]
    fn colours_and_no_break_spaces_are_taken_off() {
        let pasted = "\x1b[01;31m\x1b[Kmain\x1b(B\x1b[m\tin\u{a0}poll\x1b[";
        assert_eq!(unstyled(pasted), "main\tin poll\x1b[");
    }

    #[test]
    fn text_stays_text() {
        assert_eq!(printable("a\x1b[2J\nü"), "a\\u{1b}[2J\\nü");
        assert_eq!(csv_cell("=SUM(1,\"2\")"), "\"'=SUM(1,\"\"2\"\")\"");
        assert_eq!(csv_cell("plain"), "plain");
    }
}
