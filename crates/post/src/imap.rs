//! Reading a mailbox by IMAP. It takes seven commands, which is less than any client library's
//! runtime would cost.

use std::collections::BTreeSet;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::sync::Arc;

use base64::Engine;
use base64::alphabet::IMAP_MUTF7;
use base64::engine::general_purpose::{GeneralPurpose, NO_PAD};
use site::limits::MAIL_BYTES;
use site::{MailServer, Security};

use crate::{Error, Fetched, Keep, Mailbox, PATIENCE, cannot};

/// A list of a million unread mails fits.
const LONGEST_LINE: u64 = 16 << 20;

/// How far a mailbox has been read. With it, a mail that someone opens first is not missed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cursor {
    pub validity: u64,
    pub next: u64,
}

pub trait Stream: Read + Write {}
impl<T: Read + Write> Stream for T {}

struct Session {
    stream: BufReader<Box<dyn Stream>>,
    /// Once the connection has failed, no command waits on it again.
    is_broken: bool,
}

/// What a command gave: its lines in capitals, and the last string that came with a length.
#[derive(Default)]
struct Response {
    lines: Vec<String>,
    literal: Option<Vec<u8>>,
}

/// Hands over what is unread, and all that has come since `cursor`.
pub fn collect(
    server: &MailServer,
    folder: &str,
    cursor: Option<Cursor>,
    keep: Keep,
) -> Result<Option<Cursor>, Error> {
    let place = format!("{}:{}", server.host, server.port);
    let mut session = Session::open(server).map_err(cannot(format!("reach {place} by IMAP")))?;
    (session.check_capabilities(server.login.is_some())).map_err(cannot(format!("use {place}")))?;
    if let Some((user, file)) = &server.login {
        let login = format!(
            "LOGIN {} {}",
            string(user),
            string(&signin::read_secret(file)?)
        );
        session
            .command(&login)
            .map_err(cannot(format!("sign in to {place} as {user}")))?;
    }
    collect_over(session.stream, &place, folder, cursor, keep)
}

/// The same, on a connection to `place` that is already signed in.
pub fn collect_over(
    stream: BufReader<Box<dyn Stream>>,
    place: &str,
    folder: &str,
    cursor: Option<Cursor>,
    keep: Keep,
) -> Result<Option<Cursor>, Error> {
    let is_broken = false;
    let mut session = Session { stream, is_broken };
    let (uids, reached) = session
        .waiting(folder, cursor)
        .map_err(cannot(format!("open {folder} on {place}")))?;
    session.hand_over(uids, keep)?;
    let _ = session.command("LOGOUT");
    Ok(reached)
}

/// Quoted if it can be, and otherwise with its length.
fn string(text: &str) -> String {
    match text.chars().all(|c| (' '..='~').contains(&c)) {
        true => format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\"")),
        false => format!("{{{}}}\r\n{text}", text.len()),
    }
}

/// A folder's name in the modified UTF-7 of RFC 3501, unless it is written in that already.
fn mailbox(name: &str) -> String {
    let is_shift = |after: &str| {
        let is_base64 = |c: char| c.is_ascii_alphanumeric() || "+,".contains(c);
        // Sixteen bits take three digits, and more take six or eight.
        (after.split_once('-')).is_some_and(|(digits, _)| {
            digits.chars().all(is_base64) && [0, 3, 6].contains(&(digits.len() % 8))
        })
    };
    if name.is_ascii() && name.split('&').skip(1).all(is_shift) {
        return name.to_owned();
    }
    let units = Vec::from_iter(name.encode_utf16());
    let is_plain = |unit: &u16| (0x20..=0x7e).contains(unit);
    let spell = |run: &[u16]| match run.iter().all(is_plain) {
        true => String::from_utf16_lossy(run).replace('&', "&-"),
        false => {
            let bytes = Vec::from_iter(run.iter().flat_map(|unit| unit.to_be_bytes()));
            let digits = GeneralPurpose::new(&IMAP_MUTF7, NO_PAD).encode(bytes);
            format!("&{digits}-")
        }
    };
    let runs = units.chunk_by(|a, b| is_plain(a) == is_plain(b));
    runs.map(spell).collect()
}

fn connect(server: &MailServer) -> io::Result<TcpStream> {
    let socket = site::connect((server.host.as_str(), server.port), PATIENCE)?;
    socket.set_read_timeout(Some(PATIENCE))?;
    socket.set_write_timeout(Some(PATIENCE))?;
    Ok(socket)
}

fn encrypt(socket: TcpStream, server: &MailServer) -> io::Result<impl Stream + use<>> {
    let mut roots = rustls::RootCertStore::empty();
    roots.add_parsable_certificates(
        signin::authorities(server.ca_file.as_deref()).map_err(io::Error::other)?,
    );
    let config = rustls::ClientConfig::builder_with_provider(signin::cryptography())
        .with_safe_default_protocol_versions()
        .map_err(io::Error::other)?
        .with_root_certificates(roots)
        .with_no_client_auth();
    let name = server.host.clone().try_into().map_err(io::Error::other)?;
    let connection =
        rustls::ClientConnection::new(Arc::new(config), name).map_err(io::Error::other)?;
    Ok(rustls::StreamOwned::new(connection, socket))
}

impl Session {
    fn over(stream: impl Stream + 'static) -> Session {
        Session {
            stream: BufReader::new(Box::new(stream)),
            is_broken: false,
        }
    }

    fn open(server: &MailServer) -> io::Result<Session> {
        let socket = connect(server)?;
        let mut session = match server.security {
            Security::Tls => Session::over(encrypt(socket.try_clone()?, server)?),
            _ => Session::over(socket.try_clone()?),
        };
        let greeting = session.line()?;
        if !greeting.to_ascii_uppercase().starts_with("* OK") {
            return Err(io::Error::other(format!(
                "it said {}",
                site::text::quoted(&greeting)
            )));
        }
        if server.security == Security::StartTls {
            session.command("STARTTLS")?;
            // With a new buffer, so that nothing sent in the clear is taken as encrypted.
            session = Session::over(encrypt(socket, server)?);
        }
        Ok(session)
    }

    fn check_capabilities(&mut self, has_password: bool) -> io::Result<()> {
        let lines = self.command("CAPABILITY")?.lines;
        let has = |name| {
            lines
                .iter()
                .any(|line| line.split(' ').any(|word| word == name))
        };
        let fault = if !has("IMAP4REV1") {
            // IMAP4rev2 answers a search in another form, so the mailbox would seem empty.
            "it does not offer IMAP4rev1; turn that on, or have it deliver to a Maildir or a pipe"
        } else if has_password && has("LOGINDISABLED") {
            "it takes no password on this connection; set security to \"tls\" or \"starttls\", or have it deliver to a Maildir or a pipe"
        } else {
            return Ok(());
        };
        Err(io::Error::other(fault))
    }

    fn waiting(
        &mut self,
        folder: &str,
        cursor: Option<Cursor>,
    ) -> io::Result<(Vec<u64>, Option<Cursor>)> {
        let selected = self.command(&format!("SELECT {}", string(&mailbox(folder))))?;
        let code = |name: &str| {
            (selected.lines.iter())
                .find_map(|line| line.split_once(name)?.1.split_once(']')?.0.parse().ok())
        };
        let reached = code("[UIDVALIDITY ")
            .zip(code("[UIDNEXT "))
            .map(|(validity, next)| Cursor { validity, next });
        let mut uids = self.search("UNSEEN UNDELETED")?;
        if let Some((Cursor { next, .. }, _)) = cursor
            .zip(reached)
            .filter(|(old, new)| old.validity == new.validity)
        {
            // A range that ends in * always has the last mail, however old that is.
            uids.extend(
                self.search(&format!("UID {next}:* UNDELETED"))?
                    .split_off(&next),
            );
        }
        Ok((uids.into_iter().collect(), reached))
    }

    fn search(&mut self, criteria: &str) -> io::Result<BTreeSet<u64>> {
        let found = self.command(&format!("UID SEARCH {criteria}"))?.lines;
        let lists = found
            .iter()
            .filter_map(|line| line.strip_prefix("* SEARCH"));
        Ok(lists
            .flat_map(str::split_whitespace)
            .filter_map(|uid| uid.parse().ok())
            .collect())
    }

    fn command(&mut self, command: &str) -> io::Result<Response> {
        if self.is_broken {
            return Err(io::ErrorKind::NotConnected.into());
        }
        let (status, response) = self
            .exchange(command)
            .inspect_err(|_| self.is_broken = true)?;
        match status.to_ascii_uppercase().starts_with("OK") {
            true => Ok(response),
            false => Err(io::Error::other(format!(
                "it said {}",
                site::text::quoted(&status)
            ))),
        }
    }

    /// Commands go one at a time, so one tag does for all.
    fn exchange(&mut self, command: &str) -> io::Result<(String, Response)> {
        let command = format!("a {command}\r\n");
        // After a string's length, the server is to ask for the rest.
        let mut parts = command.split_inclusive("\r\n");
        self.send(parts.next())?;
        let mut response = Response::default();
        loop {
            let line = self.line()?;
            if line.starts_with('+') {
                self.send(parts.next())?;
                continue;
            }
            if let Some(status) = line.strip_prefix("a ") {
                return Ok((status.to_owned(), response));
            }
            let line = line.to_ascii_uppercase();
            // A status ends in free text, which may look like a string's length.
            let is_status = ["* OK ", "* NO ", "* BAD ", "* BYE "]
                .iter()
                .any(|start| line.starts_with(start));
            let length = line
                .strip_suffix('}')
                .filter(|_| !is_status)
                .and_then(|line| line.rsplit_once('{')?.1.parse().ok());
            if let Some(length) = length {
                if length > MAIL_BYTES + 1 {
                    return Err(io::Error::other("it sent more than was asked for"));
                }
                self.stream
                    .read_exact(response.literal.insert(vec![0; length]))?;
            }
            response.lines.push(line);
        }
    }

    fn send(&mut self, part: Option<&str>) -> io::Result<()> {
        let part = part.ok_or_else(|| io::Error::other("it asked for more than there is"))?;
        let stream = self.stream.get_mut();
        stream.write_all(part.as_bytes())?;
        stream.flush()
    }

    fn line(&mut self) -> io::Result<String> {
        let mut line = Vec::new();
        (&mut self.stream)
            .take(LONGEST_LINE)
            .read_until(b'\n', &mut line)?;
        match line.ends_with(b"\n") {
            true => Ok(String::from_utf8_lossy(line.trim_ascii_end()).into_owned()),
            false => Err(io::Error::other("it closed the connection")),
        }
    }
}

impl Mailbox for Session {
    type Name = u64;

    fn fetch(&mut self, uid: &u64) -> Result<Option<Fetched>, Error> {
        let fetched = self.command(&format!(
            "UID FETCH {uid} BODY.PEEK[]<0.{}>",
            MAIL_BYTES + 1
        ));
        Ok(fetched
            .map_err(cannot(format!("fetch mail {uid} by IMAP")))?
            .literal
            .map(Fetched::new))
    }

    fn mark_read(&mut self, uids: &[u64]) -> Result<(), Error> {
        let uids: Vec<_> = uids.iter().map(u64::to_string).collect();
        let marked = self.command(&format!(
            "UID STORE {} +FLAGS.SILENT (\\Seen)",
            uids.join(",")
        ));
        marked
            .map(drop)
            .map_err(cannot("mark mail as read by IMAP"))
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::net::UnixStream;

    use super::*;

    #[test]
    fn a_folders_name_is_sent_in_modified_utf_7() {
        for (name, sent) in [
            ("~peter/mail/台北/日本語", "~peter/mail/&U,BTFw-/&ZeVnLIqe-"),
            ("R&D-help", "R&-D-help"),
            ("Entw&APw-rfe", "Entw&APw-rfe"),
            ("INBOX", "INBOX"),
        ] {
            assert_eq!(mailbox(name), sent);
        }
    }

    /// With its server, which says `answers` and no more.
    fn session(answers: &str) -> (Session, UnixStream) {
        let (ours, mut server) = UnixStream::pair().unwrap();
        server.write_all(answers.as_bytes()).unwrap();
        server.shutdown(std::net::Shutdown::Write).unwrap();
        (Session::over(ours), server)
    }

    #[test]
    fn a_server_must_offer_the_first_revision_and_take_passwords() {
        for (offered, has_password, fault) in [
            ("IMAP4rev1 IMAP4rev2", true, None),
            ("imap4rev1 LOGINDISABLED", false, None),
            (
                "IMAP4rev1 LOGINDISABLED",
                true,
                Some("it takes no password"),
            ),
            ("IMAP4rev2", true, Some("it does not offer IMAP4rev1")),
        ] {
            let (mut session, _server) = session(&format!("* CAPABILITY {offered}\r\na OK\r\n"));
            let said = session.check_capabilities(has_password).err();
            match (said, fault) {
                (Some(said), Some(fault)) => assert!(said.to_string().starts_with(fault)),
                (said, fault) => assert!(said.is_none() && fault.is_none(), "{offered}"),
            }
        }
    }

    #[test]
    fn answers_are_read_in_any_case_and_a_status_has_no_string() {
        let (mut session, _server) = session(
            "* ok [uidvalidity 7] {9}\r\n* OK [UIDNEXT 5]\r\na ok\r\n* Search 2 4\r\na Ok\r\n",
        );
        let cursor = Cursor {
            validity: 7,
            next: 5,
        };
        assert_eq!(
            session.waiting("INBOX", None).unwrap(),
            (vec![2, 4], Some(cursor))
        );
    }

    #[test]
    fn a_string_with_a_length_waits_until_it_is_asked_for() {
        for (answers, heard) in [
            ("+ go on\r\na OK\r\n", "a LOGIN \"ann\" {3}\r\nné\r\n"),
            ("a NO\r\n", "a LOGIN \"ann\" {3}\r\n"),
        ] {
            let (ours, mut server) = UnixStream::pair().unwrap();
            server.write_all(answers.as_bytes()).unwrap();
            let login = format!("LOGIN {} {}", string("ann"), string("né"));
            let is_in = Session::over(ours).command(&login).is_ok();
            assert_eq!(is_in, answers.contains("OK"));
            assert_eq!(io::read_to_string(server).unwrap(), heard);
        }
    }
}
