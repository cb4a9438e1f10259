//! Keeping room on the home's disk.
//!
//! A file holds some space back. When the disk fills, the file goes, so that the jobs that are
//! running can still be settled; nothing new is accepted or started until it can be made again.

use std::fs::{self, File};
use std::path::PathBuf;

use protocol::{Refusal, RefusalKind};

use super::log;
use crate::Home;

const RESERVE: u64 = 2 << 20;
/// Less than this counts as full.
const LEAST_FREE: u64 = 512 << 10;

pub struct Disk {
    home: PathBuf,
    reserve: PathBuf,
    has_reserve: bool,
    was_full: bool,
}

impl Disk {
    pub fn new(home: &Home) -> Disk {
        let has_reserve = fs::metadata(home.reserve()).is_ok_and(|file| file.len() == RESERVE);
        Disk {
            home: home.path().to_owned(),
            reserve: home.reserve(),
            has_reserve,
            was_full: false,
        }
    }

    /// Looks at the disk, and returns the refusal for new work if it is full.
    pub fn check(&mut self) -> Option<Refusal> {
        let free = nix::sys::statvfs::statvfs(&self.home).map_or(u64::MAX, |disk| {
            disk.blocks_available().saturating_mul(disk.fragment_size())
        });
        if self.has_reserve && free < LEAST_FREE {
            self.release();
        } else if !self.has_reserve && free > RESERVE + 2 * LEAST_FREE {
            let made = File::create(&self.reserve)
                .and_then(|file| Ok(nix::fcntl::posix_fallocate(&file, 0, RESERVE as i64)?));
            match made {
                Ok(()) => self.has_reserve = true,
                Err(_) => self.release(),
            }
        }
        if std::mem::replace(&mut self.was_full, !self.has_reserve) == self.has_reserve {
            log(if self.has_reserve {
                "the disk has room again"
            } else {
                "the disk is full"
            });
        }
        (!self.has_reserve).then(|| {
            let cause = format!(
                "the disk of {} is full, so no job is accepted or started",
                self.home.display()
            );
            Refusal::new(
                RefusalKind::Unavailable,
                cause,
                "free a few MiB on it; queued and running jobs are safe meanwhile",
            )
        })
    }

    pub fn release(&mut self) {
        let _ = fs::remove_file(&self.reserve);
        self.has_reserve = false;
    }
}
