//! The `[slurm]` table.

use std::collections::BTreeMap;
use std::path::PathBuf;

use super::nodes::{Hardware, plain};
use super::value::{Table, Value};
use crate::slurm::{least_scale, usual_scale};
use crate::text::quoted;
use crate::{
    ClusterName, Database, Folders, Manage, OtherCluster, ParseError, Partition, Ports, Seconds,
    SlurmFile, SlurmSettings, Verbatim, suggest,
};

/// The keys of Slurm's that hold a password.
const SECRETS: [&str; 2] = ["storagepass=", "jobcomppass="];

pub fn read(
    file: &Table,
    name: Option<&ClusterName>,
    stand_ins: bool,
    hardware: &Hardware,
    partitions: &[Partition],
) -> Option<SlurmSettings> {
    let table = file.table("slurm");
    let manage = match table.choice("manage") {
        Some("nothing") => Manage::Nothing,
        Some("wallets") => Manage::Wallets,
        _ => Manage::Everything,
    };
    let rates = || partitions.iter().map(|partition| &partition.rate);
    let billing_scale = table
        .count("billing_scale")
        .unwrap_or_else(|| usual_scale(rates()));
    let is_whole = |term| u64::from(billing_scale).is_multiple_of(least_scale(term));
    if let Some(value) = table.get("billing_scale")
        && manage == Manage::Everything
        && !rates().flat_map(|rate| &rate.terms).all(is_whole)
    {
        value.warn(
            "at this scale Slurm, which cuts billing to an integer, counts less than hpcsite charges",
            format!("{} makes every weight whole", usual_scale(rates())),
        );
    }
    let folders = table.table("folders");
    let folder = |key, usual: &str| text(&folders, key, path).unwrap_or_else(|| usual.into());
    let restart = table.items("restart");
    Some(SlurmSettings {
        manage,
        conf: text(&table, "conf", path),
        billing_scale,
        poll: table.duration("poll", Seconds(1)).unwrap_or(Seconds(15)),
        listen: text(&table, "listen", address),
        munge_socket: text(&table, "munge_socket", path),
        clusters: named(&table, "clusters")
            .iter()
            .filter_map(|entry| other_cluster(entry, name))
            .collect(),
        hooks: text(&table, "hooks", path),
        g2g: table.count("g2g").unwrap_or(0),
        version: table.parse("version"),
        controller: text(&table, "controller", host),
        backup_controller: text(&table, "backup_controller", host),
        accounting_host: text(&table, "accounting_host", host),
        ports: ports(&table.table("ports"), stand_ins, hardware),
        database: database(&table.table("database")),
        folders: Folders {
            state: folder("state", "/var/spool/slurmctld"),
            spool: folder("spool", "/var/spool/slurmd"),
            log: folder("log", "/var/log/slurm"),
            run: folder("run", "/run"),
        },
        cgroups: table.flag("cgroups").unwrap_or(!stand_ins),
        pmix: table.flag("pmix"),
        restart: restart
            .iter()
            .filter_map(|word| word.read(|word| Ok(word.to_owned())))
            .collect(),
        verbatim: verbatim(&table.table("verbatim"), file),
        user: table.parse("user").or_else(|| "slurm".parse().ok())?,
    })
}

fn text<T>(table: &Table, key: &str, read: fn(&str) -> Result<T, ParseError>) -> Option<T> {
    table.get(key)?.read(read)
}

fn named<'a>(table: &Table<'a>, key: &str) -> Vec<Value<'a>> {
    table.get(key).and_then(Value::named).unwrap_or_default()
}

fn port(table: &Table, key: &str, usual: u16) -> u16 {
    table
        .count(key)
        .and_then(|port| port.try_into().ok())
        .unwrap_or(usual)
}

fn other_cluster(entry: &Value, ours: Option<&ClusterName>) -> Option<OtherCluster> {
    let name = entry.read_key(|name| match ours {
        Some(ours) if ours.as_str().eq_ignore_ascii_case(name) => Err(ParseError::about(
            name,
            "is this site's own cluster",
            "list only the others here",
        )),
        _ => name.parse(),
    });
    let table = entry.table()?;
    let rate = |entry: &Value| entry.read_key(str::parse).zip(entry.read(str::parse));
    let rates: Vec<_> = named(&table, "rates").iter().filter_map(rate).collect();
    Some(OtherCluster {
        conf: text(&table, "conf", path),
        billing_scale: table
            .count("billing_scale")
            .unwrap_or_else(|| usual_scale(rates.iter().map(|(_, rate)| rate))),
        rates,
        name: name?,
    })
}

fn ports(table: &Table, stand_ins: bool, hardware: &Hardware) -> Ports {
    let ports = Ports {
        controller: port(table, "controller", 6817),
        accounting: port(table, "accounting", 6819),
        node: port(table, "node", if stand_ins { 16818 } else { 6818 }),
    };
    if let Some(value) = table.get("node").filter(|_| stand_ins) {
        let first = usize::from(ports.node);
        let taken = first..first + hardware.compute_nodes().count();
        let others = [ports.controller.into(), ports.accounting.into(), 1 << 16];
        if others.iter().any(|port| taken.contains(port)) {
            let cause = format!("the stand-ins need ports {first} to {}", taken.end - 1);
            value.error(
                cause,
                "choose a range below 65536 without the other ports in it",
            );
        }
    }
    ports
}

fn database(table: &Table) -> Database {
    Database {
        host: text(table, "host", host).unwrap_or_else(|| "localhost".into()),
        port: port(table, "port", 3306),
        name: text(table, "name", |name| plain(name, "database"))
            .unwrap_or_else(|| "slurm_acct_db".into()),
        user: text(table, "user", |name| plain(name, "user")).unwrap_or_else(|| "slurm".into()),
        password_file: text(table, "password_file", path),
    }
}

fn verbatim(table: &Table, file: &Table) -> Verbatim {
    let lines = |value: &Value| -> Vec<String> {
        value
            .items()
            .iter()
            .filter_map(|item| item.read(slurm_lines))
            .flatten()
            .collect()
    };
    let by_name = |key: &str| -> BTreeMap<_, _> {
        let known: Vec<_> = file.get(key).map(Value::keys).unwrap_or_default();
        let check = |name: &str| {
            if known.contains(&name) {
                return Ok(name.to_owned());
            }
            let remedy = match suggest::nearest(name, known.iter().copied()) {
                Some(meant) => format!("did you mean {}?", quoted(meant)),
                None => "add that table, or remove this".into(),
            };
            Err(ParseError::about(
                name,
                format_args!("is not in [{key}]"),
                remedy,
            ))
        };
        named(table, key)
            .iter()
            .filter_map(|entry| entry.read_key(check).zip(Some(lines(entry))))
            .collect()
    };
    Verbatim {
        files: SlurmFile::ALL
            .into_iter()
            .filter_map(|file| Some((file, lines(table.get(file.key())?))))
            .collect(),
        partitions: by_name("partitions"),
        nodes: by_name("nodes"),
    }
}

fn slurm_lines(text: &str) -> Result<Vec<String>, ParseError> {
    let line = |line: &str| {
        let is_secret = |word: &str| {
            let word = word.to_ascii_lowercase();
            // With MUNGE, this one names a socket instead.
            let accounting = word
                .strip_prefix("accountingstoragepass=")
                .filter(|value| !value.trim_start_matches("socket=").starts_with('/'));
            let values = SECRETS.iter().filter_map(|key| word.strip_prefix(key));
            values.chain(accounting).any(|value| !value.is_empty())
        };
        if line.split_whitespace().any(is_secret) {
            let remedy =
                "name a file in database.password_file, or Include one that holds the line";
            Err(ParseError::new(
                "a password does not belong in the site file",
                remedy,
            ))
        } else if line.ends_with('\\') || line.contains(|c: char| c.is_control() && c != '\t') {
            Err(ParseError::about(
                line,
                "ends in a backslash or has a control character",
                "write each of Slurm's lines whole",
            ))
        } else {
            Ok(line.to_owned())
        }
    };
    text.lines()
        .map(str::trim)
        .filter(|line| !line.is_empty())
        .map(line)
        .collect()
}

/// Daemons in other folders read these, and Slurm's files give several characters a meaning.
fn path(text: &str) -> Result<PathBuf, ParseError> {
    if text.starts_with('/') && !text.contains(|c: char| c.is_control() || "\"#\\".contains(c)) {
        return Ok(text.into());
    }
    Err(ParseError::about(
        text,
        "is not a path that Slurm can use",
        "start it with /, and leave out quotes, backslashes and #",
    ))
}

fn host(text: &str) -> Result<String, ParseError> {
    plain(text, "host")
}

pub fn address(text: &str) -> Result<String, ParseError> {
    let in_host = |c: char| c.is_ascii_alphanumeric() || "-_.:[]".contains(c);
    match text.rsplit_once(':') {
        Some((host, port))
            if !host.is_empty() && host.chars().all(in_host) && port.parse::<u16>().is_ok() =>
        {
            Ok(text.to_owned())
        }
        _ => Err(ParseError::about(
            text,
            "is not a host and a port",
            "write it like \"head:6820\"",
        )),
    }
}
