//! As much HTTP as firmware, BusyBox and the agent speak: one request on each connection.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::TcpStream;

const LONGEST_HEAD: u64 = 16 << 10;

/// A request or a response.
pub struct Message {
    /// The words of its first line.
    pub words: Vec<String>,
    pub body: Vec<u8>,
}

impl Message {
    pub fn read(stream: impl Read, longest_body: u64) -> io::Result<Message> {
        let mut reader = BufReader::with_capacity(2048, stream.take(LONGEST_HEAD));
        let (mut first, mut line, mut length) = (String::new(), String::new(), 0);
        reader.read_line(&mut first)?;
        while reader.read_line(&mut line)? > 0 && !line.trim().is_empty() {
            if let Some((_, value)) = line
                .split_once(':')
                .filter(|(name, _)| name.eq_ignore_ascii_case("content-length"))
            {
                length = value
                    .trim()
                    .parse()
                    .ok()
                    .filter(|&length| length <= longest_body)
                    .ok_or(io::ErrorKind::InvalidData)?;
            }
            line.clear();
        }
        reader.get_mut().set_limit(length);
        let mut body = Vec::new();
        reader.take(length).read_to_end(&mut body)?;
        match body.len() as u64 == length && line.ends_with('\n') {
            true => Ok(Message {
                words: first.split_whitespace().map(str::to_owned).collect(),
                body,
            }),
            false => Err(io::ErrorKind::UnexpectedEof.into()),
        }
    }

    pub fn word(&self, place: usize) -> &str {
        self.words.get(place).map_or("", String::as_str)
    }
}

/// `length` bytes must follow in all, of which `body` is the first.
pub fn begin(mut stream: &TcpStream, first_line: &str, length: u64, body: &[u8]) -> io::Result<()> {
    let head = format!("{first_line}\r\nContent-Length: {length}\r\nConnection: close\r\n\r\n");
    stream.write_all(&[head.as_bytes(), body].concat())
}
