//! Reading the site file again.

use std::path::PathBuf;

use protocol::{Person, Refusal, RefusalKind, Reloaded};
use site::{Site, Time};

use super::Daemon;
use crate::Fault;
use crate::daemon::follower::Nudge;
use crate::daemon::log;

impl Daemon {
    pub(super) fn reload(
        &mut self,
        caller: &Person,
        other: Option<PathBuf>,
        now: Time,
    ) -> Result<Reloaded, Fault> {
        let path = other.unwrap_or_else(|| self.site_file.clone());
        let loaded = Site::load(&path).map_err(|error| {
            Refusal::new(
                RefusalKind::Invalid,
                error,
                "the centre goes on under the file that it had",
            )
        })?;
        let changed = self.centre.reload(loaded.site, &loaded.text, now)?;
        log(format_args!("read {} again", path.display()));
        if changed {
            self.centre.log(
                caller,
                None,
                format!("changed the site file, {}", path.display()),
                now,
            )?;
        }
        self.mark_engine();
        let _ = self.follower.send(Nudge::Changed);
        (self.site_file, self.unapplied) = (path.clone(), None);
        Ok(Reloaded {
            site_file: path.into(),
            changed,
        })
    }

    /// Lets a client tell at a glance whether Slurm's commands are Slurm's own here.
    pub(super) fn mark_engine(&self) {
        let mark = self.home.slurm_mark();
        let _ = if self.centre.is_on_slurm() {
            std::fs::write(mark, "")
        } else {
            std::fs::remove_file(mark)
        };
    }
}
