//! Works out, after the death of a daemon or a supervisor, what became of each run.

use std::collections::HashMap;
use std::fs;
use std::io::{self, ErrorKind};
use std::time::{Duration, Instant};

use super::links::Links;
use crate::cgroup::Cgroup;
use crate::channel::Channel;
use crate::slot::{Entry, Slot};
use crate::supervisor::marker;
use crate::wire::{Order, Report};
use crate::{BootId, Event, Outcome, RunId, boot_id, processes, socket};

/// For all supervisors together.
const PATIENCE: Duration = Duration::from_secs(20);
const REBOOTED: &str = "the host restarted during the run";

#[derive(Default)]
pub struct Recovered {
    pub events: Vec<Event>,
    pub never_began: Vec<RunId>,
}

pub fn recover(links: &mut Links, running: &[(RunId, BootId)]) -> io::Result<Recovered> {
    let this_boot = boot_id();
    let mut recovery = Recovery {
        unfound: (running.iter().map(|(run, boot)| (*run, *boot == this_boot))).collect(),
        until: Instant::now() + PATIENCE,
        in_doubt: false,
        found: Recovered::default(),
    };
    for folder in fs::read_dir(links.spool())? {
        let folder = folder?.path();
        if folder.is_dir() {
            recovery.visit(Slot(folder), links)?;
        }
    }
    for (run, _) in running {
        let cause = match recovery.unfound.remove(run) {
            None => continue,
            Some(false) => REBOOTED,
            Some(true) if recovery.in_doubt => "a supervisor that may have begun the run is silent",
            Some(true) => {
                recovery.found.never_began.push(*run);
                continue;
            }
        };
        (recovery.found.events).push(Event::Ended(*run, Outcome::lost(cause)));
    }
    Ok(recovery.found)
}

struct Recovery {
    /// Listed runs that no slot has named yet, and whether each was started under this boot.
    unfound: HashMap<RunId, bool>,
    until: Instant,
    /// Some slot could not say what it has, so an unfound run may have begun after all.
    in_doubt: bool,
    found: Recovered,
}

impl Recovery {
    fn visit(&mut self, slot: Slot, links: &mut Links) -> io::Result<()> {
        let Some(mut channel) = call(&slot)? else {
            self.visit_dead(slot, links);
            return Ok(());
        };
        if let Some(run) = self.claim_live(&slot) {
            return links.adopt(run, slot, channel);
        }
        // The last daemon's launch may still lie unread in the socket. The supervisor obeys all
        // of that before it greets us, and only then does its journal settle the matter.
        match channel.wait::<Report>(Some(self.until)) {
            Ok(None) => self.visit_dead(slot, links),
            Ok(Some(_)) => match self.claim_live(&slot) {
                // On a new connection it repeats whatever we have just read past.
                Some(run) => {
                    drop(channel);
                    match call(&slot)? {
                        Some(channel) => links.adopt(run, slot, channel)?,
                        None => self.ended(run, autopsy(&slot, run), slot, links),
                    }
                }
                None => channel.send(&Order::Forget),
            },
            Err(_) => self.in_doubt = true,
        }
        Ok(())
    }

    /// The slot's run, if it is one that we are looking for.
    fn claim_live(&mut self, slot: &Slot) -> Option<RunId> {
        let run = slot.read_run()?;
        (self.unfound.get(&run) == Some(&true)).then(|| {
            self.unfound.remove(&run);
            run
        })
    }

    fn visit_dead(&mut self, slot: Slot, links: &mut Links) {
        let Some(run) = slot.read_run() else {
            return slot.remove();
        };
        let mut outcome = autopsy(&slot, run);
        match self.unfound.remove(&run) {
            None => slot.remove(),
            Some(same_boot) => {
                if !same_boot && outcome.lost_because.is_some() {
                    outcome.lost_because = Some(REBOOTED.to_owned());
                }
                self.ended(run, outcome, slot, links);
            }
        }
    }

    fn ended(&mut self, run: RunId, outcome: Outcome, slot: Slot, links: &mut Links) {
        self.found.events.push(Event::Ended(run, outcome));
        links.keep_remains(run, slot);
    }
}

/// `None` if the slot's supervisor is dead.
fn call(slot: &Slot) -> io::Result<Option<Channel>> {
    match socket::connect(slot.control_socket()) {
        Ok(stream) => Ok(Some(Channel::new(stream))),
        Err(error)
            if [ErrorKind::ConnectionRefused, ErrorKind::NotFound].contains(&error.kind()) =>
        {
            Ok(None)
        }
        Err(error) => Err(error),
    }
}

/// The outcome that a dead supervisor left for `run`. If it left none, kills what it did leave.
pub fn autopsy(slot: &Slot, run: RunId) -> Outcome {
    let entry = slot.read_journal().filter(|entry| entry.run == run);
    if let Some(Entry {
        outcome: Some(outcome),
        ..
    }) = entry
    {
        return outcome;
    }
    processes::kill_marked(&marker(slot));
    let mut outcome = Outcome::lost("the run's supervisor died");
    if let Some(entry) = entry {
        outcome.started_at = entry.started_at.min(outcome.ended_at);
        outcome.elapsed_ms = outcome.ended_at.abs_diff(outcome.started_at) * 1000;
        if let Some(path) = entry.cgroup {
            let cgroup = Cgroup(path.as_path().into());
            cgroup.kill();
            cgroup.remove();
        }
    }
    outcome
}
