//! Mail, and the server that it is fetched from.

use std::io::{self, BufReader, Read, Write};

use desk::mail::{Letter, Token, jobs_named};
use post::imap::{self, Cursor};

use crate::show;

pub fn letter(input: &[u8]) {
    let letter = Letter::read(input, Some(&"help@example.org".parse().unwrap()));
    Token::in_subject(&letter.subject);
    jobs_named(&letter.text);
    desk::search::terms(&letter.subject);
}

/// A server that says the input, whatever it is asked.
struct Recording(io::Cursor<Vec<u8>>);

impl Read for Recording {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer)
    }
}

impl Write for Recording {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

pub fn imap(input: &[u8]) {
    let server: Box<dyn imap::Stream> = Box::new(Recording(io::Cursor::new(input.to_vec())));
    let cursor = Some(Cursor {
        validity: 1,
        next: 2,
    });
    let (stream, keep) = (BufReader::new(server), &mut |_| Ok(()));
    show(imap::collect_over(stream, "here", "INBOX", cursor, keep));
}
