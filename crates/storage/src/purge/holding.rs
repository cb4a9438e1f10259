//! The holding area: `.hpcsite/held/TIME/UID/`, and below that the files under their old paths.
//!
//! Its folders are ours, so nobody can plant anything there for us to restore or delete. An ACL
//! lets each owner read their own.

use std::io;

use rustix::io::Errno;
use site::Time;

use super::Purge;
use super::log::Log;
use crate::area::{OWN, Opened, own_child};
use crate::dir::Dir;
use crate::scan::{self, Amount};
use crate::{Doing, Result, acl, own_uid, path};

const HELD: &str = "held";

/// What one run moves.
pub struct Batch {
    dir: Dir,
    last: Option<(u32, Vec<u8>, Dir)>,
}

impl Batch {
    pub fn begin(own: &Dir, now: Time) -> Result<Batch, Errno> {
        let held = own_child(own, HELD.as_bytes())?;
        let mut names = (now.0..).map(|time| time.to_string().into_bytes());
        let name = names.find(|name| held.facts_of(name).is_err());
        Ok(Batch {
            dir: own_child(&held, &name.unwrap_or_default())?,
            last: None,
        })
    }

    /// Where an owner's files from `folder` go.
    pub fn mirror(&mut self, uid: u32, folder: &[u8]) -> Result<&Dir, Errno> {
        let last = (self.last.take()).filter(|last| (last.0, &last.1[..]) == (uid, folder));
        let last = match last {
            Some(last) => last,
            None => {
                let (gate, is_new) = self.dir.child_made(uid.to_string().as_bytes(), 0o700)?;
                if is_new && uid != own_uid() {
                    // Without ACLs the gate stays shut, and only an administrator can restore.
                    let _ = acl::write(&gate, acl::ACCESS, Some(&acl::for_reader(uid)));
                }
                (uid, folder.to_vec(), gate.descend_by(folder, own_child)?)
            }
        };
        Ok(&self.last.insert(last).2)
    }
}

/// The holding area, if there is one, and the times of its batches, the newest first.
pub fn batches(area: &Opened) -> Result<Option<(Dir, Vec<Time>)>> {
    let list = |own: Dir| {
        let held = own.child(HELD.as_bytes())?;
        let mut times: Vec<_> = numbered(&held)?.into_iter().map(Time).collect();
        times.sort_unstable_by(|a, b| b.cmp(a));
        Ok((held, times))
    };
    match area.own()?.map(list).transpose() {
        Err(Errno::NOENT) => Ok(None),
        found => found.doing(|| "read the holding area"),
    }
}

/// The names in a folder that are numbers.
pub fn numbered<T: std::str::FromStr>(dir: &Dir) -> Result<Vec<T>, Errno> {
    let number = |name: Vec<u8>| String::from_utf8(name).ok()?.parse().ok();
    Ok(dir.names()?.into_iter().filter_map(number).collect())
}

fn expired(purge: &Purge) -> Result<Option<(Dir, Vec<String>)>> {
    Ok(batches(&purge.area)?.map(|(held, times)| {
        let over = times
            .into_iter()
            .filter(|&time| time + purge.rule.grace <= purge.now);
        (held, over.map(|time| time.0.to_string()).collect())
    }))
}

pub fn expired_amount(purge: &Purge) -> Result<Amount> {
    let mut sum = Amount::default();
    for name in expired(purge)?.into_iter().flat_map(|(_, names)| names) {
        let path = purge.area.path.join(OWN).join(HELD).join(name);
        let found = scan::scan(&path, &purge.walk, purge.now)?;
        sum += found.amount;
        sum.files += found.others + found.hard_links;
    }
    Ok(sum)
}

pub fn delete_expired(purge: &Purge, log: &mut Log) -> Result<Amount> {
    let mut sum = Amount::default();
    let Some((held, names)) = expired(purge)? else {
        return Ok(sum);
    };
    for name in names {
        let removed = held.remove_tree(name.as_bytes(), |within, facts| {
            let old_path = path::names(within).skip(1).collect::<Vec<_>>().join(&b'/');
            sum += Amount::of(facts);
            (log.file("delete", &old_path, facts)).map_err(|error| io::Error::other(error.cause))
        });
        removed.doing(|| format!("delete {name} from the holding area"))?;
    }
    Ok(sum)
}
