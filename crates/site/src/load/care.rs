//! `[health]`, `[monitoring]`, and what `[nodes.NAME]` says for them.

use std::path::PathBuf;

use super::nodes::{metric, plain};
use super::portal::path;
use super::slurm::address;
use super::value::{Table, Value};
use crate::{CHECKS, Fittings, Health, Monitoring, ParseError, Seconds, suggest};

/// Slurm kills a health check that takes a minute, and counts its interval in 16 bits.
const LONGEST_TIMEOUT: Seconds = Seconds(45);
const LONGEST_INTERVAL: Seconds = Seconds(18 * 3600);
const LONGEST_SAMPLE: Seconds = Seconds::HOUR;

pub fn fittings(table: &Table) -> Fittings {
    let rate = |text: &str| {
        metric(text, &["bit/s", "b/s", "bps", "b/sec"])
            .map_err(|fault| fault.error(text, "a link's rate", "\"100 Gb/s\""))
    };
    Fittings {
        topology: path(table, "topology"),
        fabric_rate: table.get("fabric_rate").and_then(|value| value.read(rate)),
        mounts: table.read_each("mounts", full_path),
        daemons: table.read_each("daemons", daemon),
    }
}

/// `may_drain` is the default of `drain`.
pub fn health(file: &Table, may_drain: bool) -> Health {
    let (table, usual) = (file.table("health"), Health::default());
    let entries = |key| table.get(key).and_then(Value::named).unwrap_or_default();
    let free = |entry: &Value| entry.read_key(full_path).zip(entry.read(str::parse));
    let script = |entry: &Value| entry.read_key(script_name).zip(entry.read(full_path));
    Health {
        scheduled: file.get("health").is_some(),
        interval: up_to(&table, "interval", LONGEST_INTERVAL).unwrap_or(usual.interval),
        timeout: up_to(&table, "timeout", LONGEST_TIMEOUT).unwrap_or(usual.timeout),
        drain: table.flag("drain").unwrap_or(may_drain),
        max_out: table.count("max_out"),
        mounts: table.read_each("mounts", full_path),
        daemons: table.read_each("daemons", daemon),
        free: entries("free").iter().filter_map(free).collect(),
        deny_kernels: table.parse_each("deny_kernels"),
        scripts: entries("scripts").iter().filter_map(script).collect(),
        skip: table.read_each("skip", check),
        bench_interval: table.duration("bench_interval", Seconds::MINUTE),
    }
}

pub fn monitoring(file: &Table) -> Option<Monitoring> {
    let table = file.get("monitoring")?.table()?;
    let listen = table.get("listen").and_then(|value| value.read(address));
    Some(Monitoring {
        listen: listen.unwrap_or_else(|| "127.0.0.1:6821".to_owned()),
        interval: up_to(&table, "interval", LONGEST_SAMPLE).unwrap_or(Monitoring::USUAL_INTERVAL),
        key_file: path(&table, "key_file").unwrap_or_else(|| "/etc/hpcsite/node.key".into()),
        keep: table
            .duration("keep", Seconds::DAY)
            .unwrap_or(Seconds(90 * Seconds::DAY.0)),
    })
}

fn up_to(table: &Table, key: &str, longest: Seconds) -> Option<Seconds> {
    table.get(key)?.read(|text| match text.parse()? {
        length if (Seconds(1)..=longest).contains(&length) => Ok(length),
        _ => {
            let remedy = format!("give from 1 s to {longest}");
            Err(ParseError::about(text, "is out of range", remedy))
        }
    })
}

pub fn full_path(text: &str) -> Result<PathBuf, ParseError> {
    match text.starts_with('/') {
        true => Ok(text.into()),
        false => Err(ParseError::about(
            text,
            "is not a full path",
            "start it with /",
        )),
    }
}

fn daemon(text: &str) -> Result<String, ParseError> {
    plain(text, "program")
}

fn script_name(text: &str) -> Result<String, ParseError> {
    match CHECKS.contains(&text) {
        true => Err(ParseError::about(
            text,
            "is one of hpcsite's own checks",
            "choose another name",
        )),
        false => plain(text, "check"),
    }
}

fn check(text: &str) -> Result<String, ParseError> {
    let known = CHECKS.iter().find(|name| name.eq_ignore_ascii_case(text));
    known.map(|&name| name.to_owned()).ok_or_else(|| {
        let remedy = match suggest::nearest(text, CHECKS) {
            Some(meant) => format!("did you mean \"{meant}\"?"),
            None => format!("the checks are {}", CHECKS.join(", ")),
        };
        ParseError::about(text, "is not a check", remedy)
    })
}
