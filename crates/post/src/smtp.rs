//! Sending by SMTP.

use std::time::{Duration, UNIX_EPOCH};

use desk::Upload;
use desk::mail::{OWN_HEADER, one_line};
use lettre::message::header::{ContentType, HeaderName, HeaderValue};
use lettre::message::{Attachment, Mailbox, MultiPart, SinglePart};
use lettre::transport::smtp::authentication::{Credentials, DEFAULT_MECHANISMS};
use lettre::transport::smtp::client::{
    Certificate, CertificateStore, SmtpConnection, TlsParameters,
};
use lettre::transport::smtp::extension::ClientId;
use site::{Address, MailServer, Security, Time};

use crate::{Error, PATIENCE, cannot};

/// As RFC 5321 asks: a server that is slow to confirm a mail may have taken it, and would get it twice.
const PATIENCE_FOR_DELIVERY: Duration = Duration::from_secs(600);
/// A header is folded only at spaces, and no line of a mail may be over 998 bytes.
const LONGEST_WORD: usize = 900;

/// One mail to one recipient. No text in it can become a header.
pub struct Envelope<'a> {
    /// The sender's name, and address.
    pub from: (&'a str, &'a Address),
    pub to: &'a Address,
    pub message_id: &'a str,
    pub in_reply_to: Option<&'a str>,
    pub written: Time,
    /// Whether a person wrote it. Vacation programs answer no other.
    pub is_personal: bool,
    pub subject: &'a str,
    pub text: &'a str,
    pub attachments: Vec<Upload>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Undelivered {
    pub cause: String,
    /// Trying again would not help.
    pub is_final: bool,
}

pub struct Sender(SmtpConnection);

fn tls(server: &MailServer) -> Result<TlsParameters, Error> {
    let mut builder =
        TlsParameters::builder(server.host.clone()).certificate_store(CertificateStore::None);
    for authority in signin::authorities(server.ca_file.as_deref())? {
        let certificate = Certificate::from_der(authority.to_vec());
        builder = builder.add_root_certificate(certificate.map_err(cannot("read an authority"))?);
    }
    builder.build_rustls().map_err(cannot("set up TLS"))
}

impl Sender {
    /// `domain` is what the centre calls itself.
    pub fn connect(server: &MailServer, domain: &str) -> Result<Sender, Error> {
        let (place, name) = (
            format!("{}:{}", server.host, server.port),
            ClientId::Domain(domain.to_owned()),
        );
        let unreachable = || cannot(format!("reach {place} by SMTP"));
        let wrapper = (server.security == Security::Tls)
            .then(|| tls(server))
            .transpose()?;
        let address = (server.host.as_str(), server.port);
        let mut connection =
            SmtpConnection::connect(address, Some(PATIENCE), &name, wrapper.as_ref(), None)
                .map_err(unreachable())?;
        if server.security == Security::StartTls {
            connection
                .starttls(&tls(server)?, &name)
                .map_err(unreachable())?;
        }
        if let Some((user, file)) = &server.login {
            let credentials = Credentials::new(user.clone(), signin::read_secret(file)?);
            connection
                .auth(DEFAULT_MECHANISMS, &credentials)
                .map_err(cannot(format!("sign in to {place} as {user}")))?;
        }
        (connection.set_timeout(Some(PATIENCE_FOR_DELIVERY)))
            .map_err(cannot(format!("wait for {place}")))?;
        Ok(Sender(connection))
    }

    /// After a failure the connection is of no more use.
    pub fn send(&mut self, envelope: Envelope) -> Result<(), Undelivered> {
        let message = compose(envelope).map_err(|error| Undelivered {
            cause: error.to_string(),
            is_final: true,
        })?;
        match self.0.send(message.envelope(), &message.formatted()) {
            Ok(_) => Ok(()),
            Err(error) => Err(Undelivered {
                is_final: error.is_permanent() || error.is_client(),
                cause: error.to_string(),
            }),
        }
    }
}

impl Drop for Sender {
    fn drop(&mut self) {
        self.0.abort();
    }
}

fn foldable(subject: &str) -> String {
    let subject = one_line(subject);
    let words = subject.split(' ');
    Vec::from_iter(words.map(|word| &word[..word.floor_char_boundary(LONGEST_WORD)])).join(" ")
}

fn compose(envelope: Envelope) -> Result<lettre::Message, Box<dyn std::error::Error>> {
    let (name, from) = envelope.from;
    let header = |name, value: &str| {
        HeaderValue::new(HeaderName::new_from_ascii_str(name), value.to_owned())
    };
    let mut builder = lettre::Message::builder()
        .from(Mailbox::new(Some(name.to_owned()), from.as_str().parse()?))
        .to(Mailbox::new(None, envelope.to.as_str().parse()?))
        .subject(foldable(envelope.subject))
        .date(UNIX_EPOCH + Duration::from_secs(envelope.written.0.max(0).unsigned_abs()))
        .message_id(Some(format!("<{}>", envelope.message_id)))
        .raw_header(header(OWN_HEADER, from.as_str()))
        .raw_header(header("X-Auto-Response-Suppress", "All"));
    if !envelope.is_personal {
        let kind = match envelope.in_reply_to {
            Some(_) => "auto-replied",
            None => "auto-generated",
        };
        builder = builder.raw_header(header("Auto-Submitted", kind));
    }
    if let Some(id) = envelope.in_reply_to {
        builder = builder
            .in_reply_to(format!("<{id}>"))
            .references(format!("<{id}>"));
    }
    // A bare carriage return means different things to different servers.
    let text = SinglePart::plain(envelope.text.replace("\r\n", "\n").replace('\r', "\n"));
    if envelope.attachments.is_empty() {
        return Ok(builder.singlepart(text)?);
    }
    let mut parts = MultiPart::mixed().singlepart(text);
    for file in envelope.attachments {
        let kind = ContentType::parse("application/octet-stream")?;
        let body = lettre::message::Body::new_with_encoding(
            file.content.0.clone(),
            lettre::message::header::ContentTransferEncoding::Base64,
        );
        let body = body.map_err(|_| "an attachment cannot be encoded")?;
        parts = parts.singlepart(Attachment::new(file.safe_name()).body(body, kind));
    }
    Ok(builder.multipart(parts)?)
}

#[cfg(test)]
mod tests {
    use desk::mail::{Automatic, Letter};

    use super::*;

    fn notice(subject: &str, in_reply_to: Option<&str>) -> String {
        let address = "help@example.org".parse().unwrap();
        let message = compose(Envelope {
            from: ("tara", &address),
            to: &address,
            message_id: "1@example.org",
            in_reply_to,
            written: Time(0),
            is_personal: false,
            subject,
            text: subject,
            attachments: Vec::new(),
        });
        String::from_utf8(message.unwrap().formatted()).unwrap()
    }

    #[test]
    fn an_automatic_mail_says_whether_it_is_a_reply() {
        assert!(notice("a", None).contains("\nAuto-Submitted: auto-generated\r"));
        assert!(notice("a", Some("0@b")).contains("\nAuto-Submitted: auto-replied\r"));
    }

    #[test]
    fn no_line_is_longer_than_a_server_must_take() {
        for word in ["a", "ง"] {
            let mail = notice(&format!("Re: {} [end]", word.repeat(2000)), None);
            assert!(mail.lines().all(|line| line.len() <= 998), "{mail}");
            assert!(
                Letter::read(mail.as_bytes(), None)
                    .subject
                    .starts_with("Re: ")
            );
        }
    }

    #[test]
    fn text_stays_text_and_our_own_mail_is_known_again() {
        let (from, to) = (
            "help@example.org".parse().unwrap(),
            "ann@example.org".parse().unwrap(),
        );
        let file = Upload {
            name: "a\r\nBcc: bob@example.org".to_owned(),
            content: vec![0, 255, 10].into(),
        };
        let message = compose(Envelope {
            from: ("tara", &from),
            to: &to,
            message_id: "1@example.org",
            in_reply_to: Some("0@example.org"),
            written: Time(0),
            is_personal: true,
            subject: "งาน\r\nBcc: bob@example.org",
            text: "ลองใหม่\r.\rBcc: bob@example.org",
            attachments: vec![file.clone()],
        })
        .unwrap();
        assert_eq!(message.envelope().to().len(), 1);
        assert!(
            !String::from_utf8(message.formatted())
                .unwrap()
                .contains("\nBcc:")
        );
        let letter = Letter::read(&message.formatted(), None);
        assert_eq!(letter.subject, "งาน Bcc: bob@example.org");
        assert_eq!(letter.answers[0], "0@example.org");
        assert_eq!(letter.attachments[0].content, file.content);
        assert_eq!(letter.automatic, Some(Automatic::Own));
    }
}
