//! `[storage]`.

use std::path::{Component, Path, PathBuf};

use super::care::full_path;
use super::nodes::plain;
use super::portal::path;
use super::value::{Table, Value};
use crate::{
    Area, AreaKind, Bytes, FileSystem, ParseError, PurgeRule, Seconds, Storage, StorageSystem,
    Tier, is_system_folder, limits,
};

pub fn read(table: &Table) -> Storage {
    let mut areas: Vec<Area> = Vec::new();
    for value in table
        .get("areas")
        .and_then(Value::named)
        .unwrap_or_default()
    {
        let Some(new) = area(&value) else { continue };
        let overlaps =
            |old: &&Area| old.path.starts_with(&new.path) || new.path.starts_with(&old.path);
        if let Some(old) = areas.iter().find(overlaps) {
            let cause = format!("the areas {} and {} overlap", old.name, new.name);
            value.error(cause, "give each a folder of its own, outside the others");
        }
        areas.push(new);
    }
    Storage {
        areas,
        temporary: path(table, "temporary"),
        shared: path(table, "shared"),
        archive: path(table, "archive"),
        darshan: path(table, "darshan"),
        groups: table
            .get("groups")
            .and_then(|value| value.read(group_pattern)),
        first_id: table.count("first_id").unwrap_or(100_000),
        measure: table
            .duration("measure", Seconds::MINUTE)
            .unwrap_or(Seconds::DAY),
        scan_rate: table.count("scan_rate"),
        system: system(&table.table("system")),
    }
}

fn area(value: &Value) -> Option<Area> {
    let (name, table) = (value.read_key(|name| plain(name, "area")), value.table()?);
    let kind = AreaKind::named(table.choice("kind").unwrap_or(value.key));
    if kind.is_none() && table.lacks("kind") {
        let remedy = format!("add kind, one of {}", AreaKind::NAMES.join(", "));
        value.error("this area's name does not say what it is for", remedy);
    }
    let file_system = match table.choice("file_system") {
        Some("lustre") => FileSystem::Lustre,
        Some("gpfs") => FileSystem::Gpfs,
        Some("beegfs") => FileSystem::Beegfs,
        Some("xfs") => FileSystem::Xfs,
        _ => FileSystem::Posix,
    };
    let is = |wanted| kind.is_none_or(|kind| kind == wanted);
    for (key, fits, only, is_needed) in [
        ("purge", is(AreaKind::Scratch), "a scratch area", false),
        (
            "projects",
            is(AreaKind::Group),
            "a group area",
            kind.is_some(),
        ),
        (
            "device",
            file_system == FileSystem::Gpfs,
            "an area on GPFS",
            true,
        ),
    ] {
        match table.get(key) {
            Some(given) if !fits => given.error(format!("only {only} has {key}"), "remove it"),
            None if fits && is_needed && table.lacks(key) => {
                value.error(format!("{only} needs {key}"), "add it")
            }
            _ => {}
        }
    }
    let own_quota = |entry: &Value| Some((entry.key.to_owned(), entry.read(size)?));
    let quotas = table
        .get("quotas")
        .and_then(Value::named)
        .unwrap_or_default();
    let path = table.get("path").and_then(|value| value.read(area_path));
    Some(Area {
        file_system,
        device: table.get("device").and_then(|value| value.read(device)),
        capacity: table.get("capacity").and_then(|value| value.read(size)),
        quota: table.get("quota").and_then(|value| value.read(size)),
        files: table.count("files"),
        quotas: quotas.iter().filter_map(own_quota).collect(),
        projects: table.parse_each("projects"),
        purge: purge(&table.table("purge")),
        name: name?,
        kind: kind?,
        path: path?,
    })
}

fn purge(table: &Table) -> Option<PurgeRule> {
    let period = |key| {
        let period = table.duration(key, Seconds(1))?;
        if period < Seconds::DAY {
            let cause = format!("{key} is only {period}");
            table.get(key)?.warn(cause, "days are written like 60d");
        }
        Some(period)
    };
    let days = |count: u64| Seconds(count * Seconds::DAY.0);
    Some(PurgeRule {
        warn: period("warn").unwrap_or(days(7)),
        grace: period("grace").unwrap_or(days(14)),
        most_percent: table.count("most").unwrap_or(20),
        spare: (table.items("spare").iter())
            .filter_map(|item| item.read(path_within))
            .collect(),
        log: path(table, "log"),
        after: period("after")?,
    })
}

fn system(table: &Table) -> Option<StorageSystem> {
    let tier = |key| {
        let table = table.table(key);
        Some(Tier {
            count: table.count("count"),
            capacity: table.get("capacity").and_then(|value| value.read(size)),
            bandwidth: table.parse("bandwidth")?,
        })
    };
    let [servers, targets, routers, burst_buffer] =
        ["servers", "targets", "routers", "burst_buffer"].map(tier);
    Some(StorageSystem {
        client_bandwidth: table.parse("client_bandwidth"),
        checkpoint_percent: table.count("checkpoint").unwrap_or(50),
        servers: servers?,
        targets: targets?,
        routers,
        burst_buffer,
    })
}

fn size(text: &str) -> Result<Bytes, ParseError> {
    match text.parse()? {
        size if (Bytes(1)..=limits::STORAGE).contains(&size) => Ok(size),
        _ => {
            let remedy = format!(
                "give up to {}, or leave it out for no limit",
                limits::STORAGE
            );
            Err(ParseError::about(text, "is out of range", remedy))
        }
    }
}

fn area_path(text: &str) -> Result<PathBuf, ParseError> {
    let path: PathBuf = full_path(text)?.components().collect();
    match path.components().any(|part| part == Component::ParentDir) {
        true => Err(ParseError::about(
            text,
            "has .. in it",
            "write the path out",
        )),
        false if is_system_folder(&path) => Err(ParseError::about(
            text,
            "is the system's",
            "give the area a folder of its own",
        )),
        false => Ok(path),
    }
}

fn path_within(text: &str) -> Result<PathBuf, ParseError> {
    let is_name = |part| matches!(part, Component::Normal(_));
    match !text.is_empty() && !text.contains('*') && Path::new(text).components().all(is_name) {
        true => Ok(text.into()),
        false => Err(ParseError::about(
            text,
            "is not a path within the area",
            "write it like rice/genomes, with no / before it and no *",
        )),
    }
}

fn device(text: &str) -> Result<String, ParseError> {
    let name = text.strip_prefix("/dev/").unwrap_or(text);
    name.splitn(2, ':')
        .try_for_each(|part| plain(part, "device").map(drop))?;
    Ok(name.to_owned())
}

fn group_pattern(text: &str) -> Result<String, ParseError> {
    match text.contains("{project}") {
        true => Ok(text.to_owned()),
        false => Err(ParseError::about(
            text,
            "would be every project's group",
            "put {project} in it",
        )),
    }
}
