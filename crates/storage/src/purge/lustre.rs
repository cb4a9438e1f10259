//! Keeping a held file in its project, on Lustre.
//!
//! Older servers refuse a rename out of a project's folder into one with another id. Newer ones give
//! the file that other id, and so take it out of its quota.
#![allow(unsafe_code)]

use rustix::io::Result;
use rustix::ioctl::{Opcode, Updater, ioctl, opcode};

use crate::dir::Dir;

const LUSTRE: u32 = 0x0bd0_0bd0;
const GET: Opcode = opcode::read::<Attributes>(b'X', 31);
const SET: Opcode = opcode::write::<Attributes>(b'X', 32);

/// The `fsxattr` of `linux/fs.h`.
#[repr(C)]
#[derive(Default)]
struct Attributes {
    flags_and_extents: [u32; 3],
    project: u32,
    rest: [u32; 3],
}

impl Attributes {
    fn exchange<const REQUEST: Opcode>(&mut self, dir: &Dir) -> Result<()> {
        // SAFETY: both requests take a pointer to an `fsxattr`, and keep it no longer than the call.
        unsafe { ioctl(dir, Updater::<REQUEST, Attributes>::new(self)) }
    }

    fn of(dir: &Dir) -> Result<Attributes> {
        let mut attributes = Attributes::default();
        attributes.exchange::<GET>(dir).map(|()| attributes)
    }
}

pub fn has(dir: &Dir) -> bool {
    rustix::fs::fstatfs(dir).is_ok_and(|it| it.f_type as u32 == LUSTRE)
}

/// Gives `mirror` the project id of `folder`. What is made in it later does not inherit that.
pub fn share_project(folder: &Dir, mirror: &Dir) -> Result<()> {
    let (project, mut attributes) = (Attributes::of(folder)?.project, Attributes::of(mirror)?);
    match std::mem::replace(&mut attributes.project, project) == project {
        true => Ok(()),
        false => attributes.exchange::<SET>(mirror),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    #[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
    fn the_requests_are_the_kernels() {
        assert_eq!((GET, SET), (0x801c_581f, 0x401c_5820));
        assert_eq!(std::mem::offset_of!(Attributes, project), 12);
    }
}
