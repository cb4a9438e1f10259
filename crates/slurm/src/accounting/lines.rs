//! Lines of text from a stream, however it is packed, encoded and broken.

use std::io::{self, BufRead, BufReader, Read};

use encoding_rs::{UTF_16BE, UTF_16LE};
use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::read::MultiGzDecoder;

/// The longest line. A node list or a submit line can be long, but not this long.
pub const LONGEST: usize = 16 << 20;

type Input<'a> = Box<dyn Read + 'a>;

pub struct Lines<'a> {
    input: BufReader<Input<'a>>,
    /// A line that does not lie whole in the input's buffer, or is not valid UTF-8.
    gathered: Vec<u8>,
    number: u64,
    /// What ended the last line.
    terminator: Option<u8>,
}

/// A saved file as UTF-8, if it is gzipped or in UTF-16.
pub fn unpack<'a>(input: impl Read + 'a) -> io::Result<Box<dyn Read + 'a>> {
    let (mut start, mut input) = peek(Box::new(input))?;
    if start.starts_with(&[0x1f, 0x8b]) {
        (start, input) = peek(Box::new(MultiGzDecoder::new(input)))?;
    }
    let refuse = |what: &str| Err(io::Error::new(io::ErrorKind::InvalidData, what));
    let encoding = match start[..] {
        [b'P', b'K', 3, 4] | [0xd0, 0xcf, 0x11, 0xe0] => {
            return refuse(
                "it is a workbook or a zip archive; save the sheet as CSV, or unpack it",
            );
        }
        [0xfd, b'7', b'z', b'X'] | [b'B', b'Z', b'h', _] | [0x28, 0xb5, 0x2f, 0xfd] => {
            return refuse(
                "it is not packed by gzip; unpack it into a pipe, and give - as the file",
            );
        }
        [0xff, 0xfe, ..] | [1..=0x7f, 0, ..] => UTF_16LE,
        [0xfe, 0xff, ..] | [0, 1..=0x7f, ..] => UTF_16BE,
        _ => return Ok(input),
    };
    Ok(Box::new(
        DecodeReaderBytesBuilder::new()
            .encoding(Some(encoding))
            .build(input),
    ))
}

impl<'a> Lines<'a> {
    pub fn new(input: Input<'a>) -> Self {
        Self {
            input: BufReader::with_capacity(1 << 16, input),
            gathered: Vec::new(),
            number: 0,
            terminator: None,
        }
    }

    /// How many lines have been read.
    pub fn number(&self) -> u64 {
        self.number
    }

    pub fn was_terminated(&self) -> bool {
        self.terminator.is_some()
    }

    /// Appends the next line, which ends at LF, CRLF or CR. False at the end of the input.
    pub fn append_to(&mut self, text: &mut String) -> io::Result<bool> {
        if self.terminator.take() == Some(b'\r') && self.input.fill_buf()?.starts_with(b"\n") {
            self.input.consume(1);
        }
        self.gathered.clear();
        while self.terminator.is_none() {
            let buffer = self.input.fill_buf()?;
            if buffer.is_empty() {
                if self.gathered.is_empty() {
                    return Ok(false);
                }
                break;
            }
            let end = memchr::memchr2(b'\n', b'\r', buffer);
            self.terminator = end.map(|end| buffer[end]);
            let part = &buffer[..end.unwrap_or(buffer.len())];
            self.gathered.extend_from_slice(part);
            let used = part.len() + usize::from(end.is_some());
            self.input.consume(used);
            if self.gathered.len() > LONGEST {
                return Err(io::Error::other("the line is over 16 MiB long"));
            }
        }
        self.number += 1;
        let line = self
            .gathered
            .strip_prefix("\u{feff}".as_bytes())
            .unwrap_or(&self.gathered);
        match str::from_utf8(line) {
            Ok(line) => text.push_str(line),
            // Names come in any encoding. Byte for byte, so that fixed widths still hold.
            Err(_) => line.utf8_chunks().for_each(|chunk| {
                text.push_str(chunk.valid());
                text.extend(chunk.invalid().iter().map(|_| '?'));
            }),
        }
        Ok(true)
    }
}

/// The first four bytes of a stream, and the stream as it was.
fn peek(mut input: Input<'_>) -> io::Result<(Vec<u8>, Input<'_>)> {
    let mut start = Vec::new();
    input.by_ref().take(4).read_to_end(&mut start)?;
    Ok((start.clone(), Box::new(io::Cursor::new(start).chain(input))))
}
