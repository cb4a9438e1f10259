//! POSIX access control lists, in the form in which Linux keeps them.

use std::collections::BTreeSet;

use rustix::fs::{XattrFlags, fgetxattr, fremovexattr, fsetxattr};
use rustix::io::{Errno, Result};

use crate::dir::Dir;

pub const ACCESS: &str = "system.posix_acl_access";
/// What new files inherit.
pub const DEFAULT: &str = "system.posix_acl_default";

const VERSION: u32 = 2;
const OWNER: u16 = 0x01;
const USER: u16 = 0x02;
const GROUP: u16 = 0x04;
const MASK: u16 = 0x10;
const OTHERS: u16 = 0x20;
const NO_ID: u32 = u32::MAX;

/// The list for `mode`, by which `users` also have the rights of the group.
pub fn encode(mode: u32, users: &BTreeSet<u32>) -> Vec<u8> {
    let [owner, group, others] = [6, 3, 0].map(|shift| (mode >> shift & 7) as u16);
    let mut entries = vec![(OWNER, owner, NO_ID)];
    entries.extend(users.iter().map(|&uid| (USER, group, uid)));
    entries.extend([
        (GROUP, group, NO_ID),
        (MASK, group, NO_ID),
        (OTHERS, others, NO_ID),
    ]);
    pack(&entries)
}

/// The list by which one user may read a folder, and only its owner may do more.
pub fn for_reader(uid: u32) -> Vec<u8> {
    pack(&[
        (OWNER, 7, NO_ID),
        (USER, 5, uid),
        (GROUP, 0, NO_ID),
        (MASK, 5, NO_ID),
        (OTHERS, 0, NO_ID),
    ])
}

fn pack(entries: &[(u16, u16, u32)]) -> Vec<u8> {
    let mut list = VERSION.to_le_bytes().to_vec();
    for &(tag, rights, id) in entries {
        list.extend([tag, rights].map(u16::to_le_bytes).as_flattened());
        list.extend(id.to_le_bytes());
    }
    list
}

pub fn read(dir: &Dir, which: &str) -> Result<Option<Vec<u8>>> {
    let mut list = vec![0; 1 << 16];
    match fgetxattr(dir, which, &mut list[..]) {
        Ok(length) => Ok(Some(list[..length].to_vec())),
        Err(Errno::NODATA) => Ok(None),
        Err(errno) => Err(errno),
    }
}

pub fn write(dir: &Dir, which: &str, list: Option<&[u8]>) -> Result<()> {
    match list {
        Some(list) => fsetxattr(dir, which, list, XattrFlags::empty()),
        None => match fremovexattr(dir, which) {
            Err(Errno::NODATA | Errno::NOTSUP) => Ok(()),
            removed => removed,
        },
    }
}
