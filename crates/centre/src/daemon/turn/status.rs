//! What only the daemon can add to `hpcsite status`.

use protocol::{Refusal, Status};
use site::Site;

use super::Daemon;
use crate::daemon::{agents, boot, remote};

impl Daemon {
    pub(super) fn complete(&self, status: &mut Status) {
        let (enforcement, site) = (self.engine.enforcement(), self.centre.site());
        status.site_file = self.site_file.clone().into();
        status.last_pass_us = self.passes.last.as_micros() as u64;
        status.longest_pass_us = self.passes.longest.as_micros() as u64;
        (status.enforcement, status.not_enforced) = match self.centre.is_on_slurm() {
            true => ("Slurm".to_owned(), Vec::new()),
            false => (enforcement.mode.to_string(), enforcement.not_enforced),
        };
        match &self.portal {
            Some(Err(cause)) => status.warnings.push(format!("there is no portal: {cause}")),
            started => status.portal = started.clone().and_then(Result::ok),
        }
        status.standby = self.holding.status(site);
        let worries = &self.door.worries;
        status.backed_up = worries.backed_up();
        status.warnings.extend(worries.all());
        if let Some(standby) = status.standby.as_ref().filter(|standby| !standby.following) {
            let host = &standby.host;
            (status.warnings).push(format!("the standby, {host}, is not following"));
        }
        let waiting = awaiting_restart(&self.started_with, site);
        let waiting = waiting
            .map(|what| format!("{what} takes effect after `hpcsite down` and `hpcsite up`"));
        status.warnings.extend(waiting);
        let unapplied = self.unapplied.iter().map(|refusal| {
            format!("the centre runs under its earlier site file, because {refusal}")
        });
        status
            .warnings
            .extend(unapplied.chain(self.no_work.iter().map(Refusal::to_string)));
    }
}

/// The settings that have changed, of those that are read only at the start.
fn awaiting_restart(old: &Site, new: &Site) -> impl Iterator<Item = &'static str> {
    let moved = |address: fn(&Site) -> Option<String>| address(old) != address(new);
    let pairing = |site: &Site| {
        site.duty
            .standby
            .clone()
            .map(|own| (own.hosts, own.key_file))
    };
    let settings = [
        ("listen under [slurm]", moved(remote::address)),
        ("listen under [monitoring]", moved(agents::address)),
        ("the address under [boot]", moved(boot::address)),
        ("[standby]", pairing(old) != pairing(new)),
        ("[portal]", old.portal != new.portal),
    ];
    settings
        .into_iter()
        .filter_map(|(what, changed)| changed.then_some(what))
}
