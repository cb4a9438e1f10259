//! `[portal]` and `[templates]`.

use std::net::{Ipv4Addr, SocketAddr};
use std::path::PathBuf;

use super::nodes::plain;
use super::value::{Table, Value};
use crate::{Ldap, Oidc, ParseError, Portal, PublicUrl, Seconds, Template, Tls};

pub fn read(table: &Table) -> Portal {
    let listen = table.get("listen").and_then(|value| value.read(address));
    let url: Option<PublicUrl> = table.parse("url");
    let tls = pair(table, "certificate", "key").and_then(|()| {
        Some(Tls {
            certificate: path(table, "certificate")?,
            key: path(table, "key")?,
        })
    });
    if let Some((value, listen)) = table.get("listen").zip(listen) {
        if listen.ip().is_unspecified() && table.lacks("url") {
            value.error(
                "the portal listens on every address, and does not know its own name",
                "add url, such as \"https://hpc.example.org\"",
            );
        }
        if !listen.ip().is_loopback()
            && tls.is_none()
            && !url.as_ref().is_some_and(|url| url.secure)
        {
            value.warn(
                "sign-ins and passwords would cross the network in the clear",
                "add certificate and key, or put a proxy in front and give its https address as url",
            );
        }
    }
    for (key, why) in [("url", "a proxy"), ("oidc", "the provider")] {
        if let Some(value) = table.get(key).filter(|_| table.lacks("listen")) {
            value.error(
                format!("{why} needs the portal at a fixed address"),
                "add listen under [portal], such as \"127.0.0.1:8080\"",
            );
        }
    }
    Portal {
        enabled: table.flag("enabled").unwrap_or(true),
        listen,
        url,
        tls,
        session: table
            .duration("session", Seconds(1))
            .unwrap_or(Seconds(12 * Seconds::HOUR.0)),
        oidc: oidc(&table.table("oidc")),
        ldap: ldap(&table.table("ldap")),
    }
}

fn oidc(table: &Table) -> Option<Oidc> {
    let issuer = table.get("issuer").and_then(|value| {
        value.read(|text| match text.parse::<PublicUrl>()? {
            url if url.secure || url.is_loopback() => Ok(text.to_owned()),
            _ => Err(ParseError::about(
                text,
                "is not encrypted",
                "give the provider's https address",
            )),
        })
    });
    Some(Oidc {
        label: text(table, "label").unwrap_or("your institution".into()),
        secret_file: path(table, "secret_file"),
        claim: text(table, "claim").unwrap_or("preferred_username".into()),
        suffix: text(table, "suffix").unwrap_or_default(),
        ca_file: path(table, "ca_file"),
        client_id: text(table, "client_id")?,
        issuer: issuer?,
    })
}

fn ldap(table: &Table) -> Option<Ldap> {
    let start_tls = table.flag("start_tls").unwrap_or(false);
    let url = table.get("url").and_then(|value| {
        let (url, like_web) = value.read(|text| {
            let like_web = text
                .strip_prefix("ldap")
                .and_then(|rest| format!("http{rest}").parse::<PublicUrl>().ok());
            let fault = || {
                ParseError::about(
                    text,
                    "is not a directory's address",
                    "write it like \"ldaps://ldap.example.org\"",
                )
            };
            Ok((text.to_owned(), like_web.ok_or_else(fault)?))
        })?;
        if !(like_web.secure || start_tls || like_web.is_loopback()) {
            value.error(
                "passwords would cross the network in the clear",
                "use ldaps://, or set start_tls = true",
            );
        }
        Some(url)
    });
    let filter = table.get("filter").and_then(|value| {
        value.read(|text| match text.starts_with('(') && text.ends_with(')') {
            true => Ok(text.to_owned()),
            false => Err(ParseError::about(
                text,
                "is not a filter",
                "put it in brackets: \"(objectClass=posixAccount)\"",
            )),
        })
    });
    let attribute = table
        .get("attribute")
        .and_then(|value| value.read(|name| plain(name, "attribute")));
    Some(Ldap {
        attribute: attribute.unwrap_or("uid".into()),
        filter: filter.unwrap_or("(objectClass=*)".into()),
        searcher: pair(table, "bind_dn", "password_file")
            .and_then(|()| text(table, "bind_dn").zip(path(table, "password_file"))),
        start_tls,
        ca_file: path(table, "ca_file"),
        base: text(table, "base")?,
        url: url?,
    })
}

pub fn templates(file: &Table) -> Vec<Template> {
    let template = |entry: &Value| {
        let (name, table) = (
            entry.read_key(|name| plain(name, "template")),
            entry.table()?,
        );
        let script = table
            .get("script")?
            .read(|script| match script.starts_with("#!") {
                true => Ok(format!("{script}\n")),
                false => Err(ParseError::new(
                    "this script does not name its shell",
                    "start it with #!/bin/bash",
                )),
            });
        Some(Template {
            about: text(&table, "about").unwrap_or_default(),
            name: name?,
            script: script?,
        })
    };
    let entries = file.get("templates").and_then(Value::named);
    entries.iter().flatten().filter_map(template).collect()
}

/// Checks two keys of which neither is of use alone. `Some` if both are there.
pub fn pair(table: &Table, one: &str, other: &str) -> Option<()> {
    for (has, needs) in [(one, other), (other, one)] {
        if let Some(value) = table.get(has).filter(|_| table.lacks(needs)) {
            value.error(
                format!("{has} is of no use without {needs}"),
                "give both, or neither",
            );
        }
    }
    table.get(one).and(table.get(other)).map(drop)
}

fn text(table: &Table, key: &str) -> Option<String> {
    table.get(key)?.read(|text| Ok(text.to_owned()))
}

pub fn path(table: &Table, key: &str) -> Option<PathBuf> {
    table.get(key)?.read(super::care::full_path)
}

fn address(text: &str) -> Result<SocketAddr, ParseError> {
    let port = text.strip_prefix("localhost:").unwrap_or(text);
    let on_loopback = port.parse().map(|port| (Ipv4Addr::LOCALHOST, port).into());
    on_loopback.or_else(|_| text.parse()).map_err(|_| {
        ParseError::about(
            text,
            "is not an IP address and a port",
            "write it like \"127.0.0.1:8080\" or \"[::]:443\"",
        )
    })
}
