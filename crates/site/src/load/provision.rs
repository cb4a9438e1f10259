//! `[networks]`, `[boot]`, `[images]`, `[overlays]` and `[power]`.

use std::net::Ipv4Addr;
use std::path::{Component, PathBuf};

use super::care::full_path;
use super::nodes::{Hardware, plain};
use super::portal::path;
use super::value::{Table, Value};
use crate::provision::*;
use crate::{ParseError, Seconds, suggest};

pub fn read(file: &Table, hardware: &Hardware) -> Provisioning {
    let entries = |key| file.get(key).and_then(Value::named).unwrap_or_default();
    let (table, mut networks) = (file.table("networks"), Vec::new());
    for kind in NetworkKind::ALL {
        networks.extend(network(&table.table(kind.name()), kind, &networks));
    }
    let service = networks
        .iter()
        .find(|network| network.kind == NetworkKind::Service);
    if let Some(value) = file.get("boot").filter(|_| table.lacks("service")) {
        value.error(
            "nodes boot over the service network, and there is none",
            "add [networks.service]",
        );
    }
    let mut images = Vec::new();
    for entry in entries("images") {
        images.extend(recipe(&entry, hardware, &images));
    }
    Provisioning {
        boot: boot(&file.table("boot"), service),
        networks,
        images,
        overlays: entries("overlays")
            .iter()
            .filter_map(|entry| overlay(entry, hardware))
            .collect(),
        power: power(&file.table("power")),
    }
}

fn text<T>(
    table: &Table,
    key: &str,
    read: impl FnOnce(&str) -> Result<T, ParseError>,
) -> Option<T> {
    table.get(key)?.read(read)
}

fn line(text: &str) -> Result<String, ParseError> {
    match text.is_empty() || text.contains(char::is_control) {
        true => Err(ParseError::about(
            text,
            "is not one line of text",
            "give one",
        )),
        false => Ok(text.to_owned()),
    }
}

/// Something that is passed to another program as an argument.
fn word(text: &str) -> Result<String, ParseError> {
    match text.starts_with('-') || text.contains([' ', ',']) {
        true => Err(ParseError::about(
            text,
            "is not one name",
            "give each in quotes of its own, with no - first",
        )),
        false => line(text),
    }
}

fn host(text: &str, subnet: Subnet) -> Result<Ipv4Addr, ParseError> {
    let address = text.parse().ok().filter(|&address| subnet.has(address));
    address.ok_or_else(|| {
        ParseError::about(
            text,
            format_args!("is not the address of a host in {subnet}"),
            "give one that is",
        )
    })
}

fn within(text: &str, subnet: Subnet) -> Result<Addresses, ParseError> {
    let range: Addresses = text.parse()?;
    match subnet.has(range.0) && subnet.has(range.1) {
        true => Ok(range),
        false => Err(ParseError::about(
            text,
            format_args!("is not within the hosts of {subnet}"),
            "change one of the two",
        )),
    }
}

fn network(table: &Table, kind: NetworkKind, earlier: &[Network]) -> Option<Network> {
    let subnet: Subnet = table.parse("subnet")?;
    let range = text(table, "range", |text| {
        let range = within(text, subnet)?;
        match earlier.iter().find(|other| other.range.meets(range)) {
            Some(other) => Err(ParseError::about(
                text,
                format_args!("overlaps the range of the {} network", other.kind.name()),
                "keep them apart",
            )),
            None => Ok(range),
        }
    });
    let suffix = text(table, "suffix", |text| {
        plain(&format!("n{text}"), "host").map(|_| text.to_owned())
    });
    Some(Network {
        kind,
        subnet,
        suffix: suffix.unwrap_or_else(|| ["", "-bmc", "-ib"][kind as usize].to_owned()),
        gateway: text(table, "gateway", |text| host(text, subnet)),
        range: range?,
    })
}

fn boot(table: &Table, service: Option<&Network>) -> Option<Boot> {
    let Network { subnet, range, .. } = *service?;
    let address = text(table, "address", |text| host(text, subnet));
    let discovery = text(table, "discovery", |text| match within(text, subnet)? {
        lent if lent.meets(range) || address.is_some_and(|own| lent.has(own)) => {
            Err(ParseError::about(
                text,
                "overlaps the nodes' range or the centre's address",
                "keep them apart",
            ))
        }
        lent => Ok(lent),
    });
    Some(Boot {
        port: table.count("port").unwrap_or(6822) as u16,
        interface: text(table, "interface", |text| plain(text, "interface")),
        discovery,
        domain: text(table, "domain", |text| plain(text, "domain")),
        kernel_arguments: text(table, "kernel_arguments", line).unwrap_or_default(),
        timeout: table
            .duration("timeout", Seconds(1))
            .unwrap_or(Seconds(900)),
        poll: table.duration("poll", Seconds(1)).unwrap_or(Seconds(10)),
        address: address?,
    })
}

fn node_type(text: &str, hardware: &Hardware) -> Result<String, ParseError> {
    let names = || hardware.types.iter().map(|kind| kind.name.as_str());
    if hardware.incomplete || names().any(|name| name == text) {
        return Ok(text.to_owned());
    }
    let remedy = match suggest::nearest(text, names()) {
        Some(meant) => format!("did you mean \"{meant}\"?"),
        None => format!("the types are {}", Vec::from_iter(names()).join(", ")),
    };
    Err(ParseError::about(text, "is not a type of node", remedy))
}

fn recipe(entry: &Value, hardware: &Hardware, earlier: &[Recipe]) -> Option<Recipe> {
    let (name, table) = (entry.read_key(|name| plain(name, "image")), entry.table()?);
    let types = match table.get("types") {
        Some(_) => table.read_each("types", |text| node_type(text, hardware)),
        None => Vec::from_iter(node_type(entry.key, hardware).ok()),
    };
    for kind in &types {
        if let Some(other) = earlier.iter().find(|other| other.types.contains(kind)) {
            entry.error(
                format!("nodes of type {kind} boot the image {} already", other.name),
                "give each type one image",
            );
        }
    }
    Some(Recipe {
        types,
        builder: match table.choice("builder") {
            Some("dnf") => Builder::Dnf,
            _ => Builder::Mmdebstrap,
        },
        release: text(&table, "release", word),
        mirrors: table.read_each("mirrors", line),
        keys: table.read_each("keys", full_path),
        packages: table.read_each("packages", word),
        scripts: table.read_each("scripts", full_path),
        name: name?,
    })
}

fn overlay(entry: &Value, hardware: &Hardware) -> Option<Overlay> {
    let (name, table) = (
        entry.read_key(|name| plain(name, "overlay")),
        entry.table()?,
    );
    let files = table
        .get("files")
        .and_then(Value::named)
        .unwrap_or_default();
    Some(Overlay {
        types: table.read_each("types", |text| node_type(text, hardware)),
        files: files.iter().filter_map(file).collect(),
        users: table.read_each("users", word),
        mounts: table.read_each("mounts", mount),
        slurm: table.flag("slurm").unwrap_or(false),
        reload: text(&table, "reload", line),
        name: name?,
    })
}

fn mount(text: &str) -> Result<String, ParseError> {
    let fields = Vec::from_iter(text.split_whitespace());
    match (4..=6).contains(&fields.len()) && fields[1].starts_with('/') {
        true => Ok(fields.join(" ")),
        false => Err(ParseError::about(
            text,
            "is not a line of an fstab",
            "write it like \"head:/home /home nfs defaults 0 0\"",
        )),
    }
}

fn target(text: &str) -> Result<PathBuf, ParseError> {
    let path = full_path(&line(text)?)?;
    match path.file_name().is_none()
        || text.ends_with('/')
        || path.components().any(|part| part == Component::ParentDir)
    {
        true => Err(ParseError::about(
            text,
            "is not the plain path of a file",
            "write it like \"/etc/motd\"",
        )),
        false => Ok(path),
    }
}

fn file(entry: &Value) -> Option<OverlayFile> {
    let (target, table) = (entry.read_key(target), entry.table()?);
    let secret = table.flag("secret").unwrap_or(false);
    let mode = text(&table, "mode", |text| {
        let mode = u32::from_str_radix(text, 8)
            .ok()
            .filter(|&mode| mode <= 0o7777);
        mode.ok_or_else(|| ParseError::about(text, "is not a mode", "write it like \"0644\""))
    });
    let owner = text(&table, "owner", word);
    let source = match (table.get("text"), table.get("from")) {
        (Some(value), None) if !secret => Source::Text(value.whole_text()?.to_owned()),
        (None, Some(_)) => Source::File(path(&table, "from")?),
        _ => {
            entry.error(
                "a file needs either text or from, and a secret needs from",
                "give one of the two",
            );
            return None;
        }
    };
    Some(OverlayFile {
        path: target?,
        source,
        mode: mode.unwrap_or(if secret { 0o400 } else { 0o644 }),
        owner: owner.unwrap_or_else(|| "root".to_owned()),
        secret,
    })
}

fn power(table: &Table) -> Option<PowerControl> {
    Some(PowerControl {
        protocol: match table.choice("protocol") {
            Some("redfish") => BmcProtocol::Redfish,
            _ => BmcProtocol::Ipmi,
        },
        password_file: path(table, "password_file"),
        ca_file: path(table, "ca_file"),
        verify: table.flag("verify").unwrap_or(true),
        cipher_suite: table.count("cipher_suite"),
        together: table.count("together").unwrap_or(8),
        stagger: table
            .duration("stagger", Seconds::ZERO)
            .unwrap_or(Seconds(1)),
        user: text(table, "user", line)?,
    })
}
