//! Accounts of this host, as lines for a node's passwd and group. No password goes with them.

use std::collections::HashSet;
use std::process::Command;

use crate::{Fault, Result};

/// What `getent` prints of a database, or of one key in it.
pub type Lookup<'a> = &'a dyn Fn(&str, Option<&str>) -> Result<Vec<u8>>;

/// By the name service that this host uses.
pub(super) fn getent(database: &str, key: Option<&str>) -> Result<Vec<u8>> {
    let listed = Command::new("getent").arg(database).args(key).output();
    (listed.map(|listed| listed.stdout))
        .map_err(|error| Fault::new(format!("cannot run getent: {error}"), "install it"))
}

fn rows(printed: Vec<u8>) -> Vec<Vec<String>> {
    let fields = |line: &str| Vec::from_iter(line.split(':').map(str::to_owned));
    let printed = String::from_utf8_lossy(&printed);
    printed
        .lines()
        .map(fields)
        .filter(|row| row.len() >= 4)
        .collect()
}

/// Each of `wanted` is a login name, or a range of uids.
pub fn lines(wanted: &[String], lookup: Lookup) -> Result<[Vec<String>; 2]> {
    let getent = |database, key: Option<&str>| lookup(database, key).map(rows);
    let mut users = Vec::new();
    for word in wanted {
        let range = word
            .split_once('-')
            .and_then(|(low, high)| Some(low.parse::<u32>().ok()?..=high.parse().ok()?));
        let mut found = getent("passwd", range.is_none().then_some(word))?;
        match range {
            Some(range) => {
                found.retain(|user| user[2].parse().is_ok_and(|uid| range.contains(&uid)))
            }
            None if found.is_empty() => {
                return Err(Fault::about(
                    word,
                    "is no account of this host",
                    "add it here first, or take it out of the overlay",
                ));
            }
            None => {}
        }
        users.append(&mut found);
    }
    let [names, gids] = [0, 3]
        .map(|field| HashSet::<String>::from_iter(users.iter().map(|user| user[field].clone())));
    let mut groups = getent("group", None)?;
    // A directory may refuse to list its groups, and still answer for each.
    for gid in &gids {
        if !groups.iter().any(|group| group[2] == *gid) {
            groups.extend(getent("group", Some(gid))?);
        }
    }
    groups.retain_mut(|group| {
        group[3] =
            Vec::from_iter(group[3].split(',').filter(|member| names.contains(*member))).join(",");
        gids.contains(&group[2]) || !group[3].is_empty()
    });
    Ok([users, groups].map(|rows| {
        let mut lines = Vec::from_iter(rows.into_iter().map(|mut row| {
            row[1] = "*".to_owned();
            row.join(":")
        }));
        lines.sort();
        lines.dedup();
        lines
    }))
}
