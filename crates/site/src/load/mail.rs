//! `[mail]`.

use std::net::IpAddr;

use super::desk::entries;
use super::portal::{pair, path};
use super::value::{Table, Value};
use crate::{Address, Mail, MailServer, ParseError, Seconds, Security};

/// With TLS, with STARTTLS, and with neither.
const SMTP_PORTS: [u16; 3] = [465, 587, 25];
const IMAP_PORTS: [u16; 3] = [993, 143, 143];

pub fn read(table: &Table) -> Option<Mail> {
    let address: Option<Address> = table.parse("address");
    let domain = table.get("domain").and_then(|value| value.read(host));
    let user = |entry: &Value| {
        let addresses = entry
            .items()
            .iter()
            .filter_map(|item| item.read(str::parse))
            .collect();
        Some((entry.read_key(str::parse)?, addresses))
    };
    let imap = table.table("imap");
    if let Some(value) = imap
        .get("host")
        .filter(|_| imap.lacks("user") && imap.lacks("password_file"))
    {
        value.error(
            "a mailbox is read only after signing in",
            "add user and password_file",
        );
    }
    Some(Mail {
        users: entries(table, "users").iter().filter_map(user).collect(),
        smtp: server(&table.table("smtp"), SMTP_PORTS),
        imap: server(&imap, IMAP_PORTS),
        imap_folder: ascii(table, "imap_folder").unwrap_or("INBOX".into()),
        maildir: path(table, "maildir"),
        poll: table
            .duration("poll", Seconds(1))
            .unwrap_or(Seconds::MINUTE),
        domain: domain.or(address.as_ref().map(|own| own.parts().1.to_owned()))?,
        address: address?,
    })
}

fn server(table: &Table, ports: [u16; 3]) -> Option<MailServer> {
    let host = table.get("host").and_then(|value| value.read(host));
    let is_local = host.as_deref().is_some_and(|host| {
        host == "localhost" || host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
    });
    let port = table.count("port").and_then(|port| port.try_into().ok());
    let security = match table.choice("security") {
        Some("tls") => Security::Tls,
        Some("starttls") => Security::StartTls,
        Some(_) => Security::None,
        None if port == Some(ports[0]) => Security::Tls,
        None if is_local => Security::None,
        None if port.is_some_and(|port| ports.contains(&port)) => Security::StartTls,
        None => Security::Tls,
    };
    if let Some(value) = table
        .get("password_file")
        .filter(|_| security == Security::None && !is_local)
    {
        value.error(
            "the password would cross the network in the clear",
            "set security to \"tls\" or \"starttls\"",
        );
    }
    let login = (ascii(table, "user"), path(table, "password_file"));
    Some(MailServer {
        port: port.unwrap_or(ports[security as usize]),
        security,
        login: pair(table, "user", "password_file").and(login.0.zip(login.1)),
        ca_file: path(table, "ca_file"),
        host: host?,
    })
}

fn host(text: &str) -> Result<String, ParseError> {
    match text.parse::<IpAddr>().is_ok() || format!("a@{text}").parse::<Address>().is_ok() {
        true => Ok(text.to_lowercase()),
        false => Err(ParseError::about(
            text,
            "is not a host's name",
            "write it like \"example.org\", with no scheme, @ or port",
        )),
    }
}

fn ascii(table: &Table, key: &str) -> Option<String> {
    table.get(key)?.read(|text| {
        match !text.is_empty() && text.chars().all(|c| (' '..='~').contains(&c)) {
            true => Ok(text.to_owned()),
            false => Err(ParseError::about(
                text,
                "cannot be sent to a mail server",
                "write it in ASCII",
            )),
        }
    })
}
