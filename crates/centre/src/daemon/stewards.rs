//! The threads that take backups, post alarms and run the suites. None exists until the site has a
//! use for it.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use protocol::Alarm;
use site::duty::Backups;
use site::{ParseError, Seconds, Site, Time};

use super::production::Keeper;
use super::{Door, log, spawn};
use crate::backup::{Draft, Shelf};
use crate::{Centre, Home};

const TICK: Duration = Duration::from_secs(1);
const RETRY_BACKUP: Seconds = Seconds(600);
const RETRY_POST: Seconds = Seconds(10);

/// What is wrong at present, by who has found it, for `hpcsite status`.
#[derive(Default)]
pub struct Worries {
    found: Mutex<BTreeMap<&'static str, Vec<String>>>,
    /// Kept here, since the folder of backups may be on a file system that hangs.
    backed_up: Mutex<Option<Time>>,
}

impl Worries {
    /// Logs those that are new.
    pub fn set(&self, finder: &'static str, worries: impl IntoIterator<Item = String>) {
        let worries = Vec::from_iter(worries);
        let mut all = self.found.lock().unwrap_or_else(PoisonError::into_inner);
        let before = all.insert(finder, worries.clone()).unwrap_or_default();
        worries
            .iter()
            .filter(|one| !before.contains(one))
            .for_each(log);
    }

    pub fn backed_up(&self) -> Option<Time> {
        *self
            .backed_up
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
    }

    pub fn all(&self) -> Vec<String> {
        let all = self.found.lock().unwrap_or_else(PoisonError::into_inner);
        all.values().flatten().cloned().collect()
    }
}

pub struct Stewards {
    home: Home,
    started: [bool; 3],
    is_new: bool,
}

/// Lowers the priority of this thread alone, which is how Linux takes it.
pub fn give_way() {
    let _ = rustix::process::setpriority_process(None, 10);
}

impl Stewards {
    pub fn new(home: &Home) -> Stewards {
        Stewards {
            home: home.clone(),
            started: [false; 3],
            is_new: true,
        }
    }

    /// After each commit.
    pub fn wake(&mut self, door: &Door, centre: &Centre) {
        let (duty, [backups, hooks, suites]) = (&centre.site().duty, &mut self.started);
        // What the site no longer declares may have left reservations behind.
        let had_duties = std::mem::take(&mut self.is_new)
            && centre
                .store()
                .roster()
                .is_ok_and(|roster| roster.has_reserved);
        if duty.backups.is_some() && !*backups {
            let (home, mut not_before) = (self.home.clone(), Time(0));
            *backups = every_tick(door, move |door, site| {
                if let Some(rule) = site
                    .duty
                    .backups
                    .as_ref()
                    .filter(|_| Time::now() >= not_before)
                {
                    not_before = back_up_if_due(door, &home, site, rule);
                }
            });
        }
        if duty.alarms.webhook_file.is_some() && !*hooks {
            let mut not_before = Time(0);
            *hooks = every_tick(door, move |door, site| {
                if Time::now() >= not_before {
                    let fault = post_alarms(door, site).err();
                    not_before = Time::now()
                        + if fault.is_some() {
                            RETRY_POST
                        } else {
                            Seconds::ZERO
                        };
                    door.worries.set(
                        "webhook",
                        fault.map(|fault| format!("cannot post an alarm: {fault}")),
                    );
                }
            });
        }
        if !*suites && (!duty.suites.is_empty() || !duty.windows.is_empty() || had_duties) {
            let mut keeper = Keeper::default();
            *suites = every_tick(door, move |door, site| keeper.tick(door, site));
        }
    }
}

fn every_tick(door: &Door, mut work: impl FnMut(&Door, &Arc<Site>) + Send + 'static) -> bool {
    let door = door.clone();
    let repeat = move || {
        while let Ok(site) = door.look(|centre, _| centre.site().clone()) {
            work(&door, &site);
            std::thread::sleep(TICK);
        }
    };
    spawn(repeat).is_ok()
}

/// Returns when to look again.
fn back_up_if_due(door: &Door, home: &Home, site: &Site, rule: &Backups) -> Time {
    let (shelf, now) = (Shelf::of(home, site), Time::now());
    // One from the future means that the clock has been set back.
    let newest = shelf
        .list()
        .into_iter()
        .map(|(taken, _)| taken)
        .find(|&taken| taken <= now);
    *(door.worries.backed_up.lock()).unwrap_or_else(PoisonError::into_inner) = newest;
    if newest.is_some_and(|taken| now < taken + rule.every) {
        return now + rule.every.min(Seconds(10));
    }
    give_way();
    let fault = back_up(home, site, rule, now).err();
    let worry = fault.map(|fault| format!("the scheduled backup failed: {fault}"));
    door.worries.set("backups", worry.clone());
    let Some(text) = worry else { return now };
    door.raise_unawaited(format!("backup {}", now.day(&site.timezone)), text);
    now + rule.every.min(RETRY_BACKUP)
}

/// Older ones go only once a newer one has been proved.
fn back_up(home: &Home, site: &Site, rule: &Backups, now: Time) -> Result<(), ParseError> {
    let shelf = Shelf::of(home, site);
    let unusable = |error| {
        let cause = format!("cannot use {}: {error}", shelf.folder.display());
        ParseError::new(cause, "see to folder under [backup]")
    };
    // A missing parent may be a file system that is not mounted.
    if !shelf.folder.is_dir() {
        std::fs::create_dir(&shelf.folder).map_err(unusable)?;
    }
    let (file, draft) = (shelf.path(now), Draft::write(home, &shelf.path(now))?);
    if !draft.prove()?.differences.is_empty() {
        let unsound = shelf.folder.join(format!("{}.unsound.tar", site.name));
        draft.keep_as(&unsound)?;
        let cause = format!(
            "its wallets do not add up, and it is kept as {}",
            unsound.display()
        );
        return Err(ParseError::new(
            cause,
            "`hpcsite wallet audit` names the differences",
        ));
    }
    draft.keep_as(&file)?;
    shelf.thin(rule.keep, &site.timezone).map_err(unusable)
}

/// Each goes at least once, in order, unless the hook is down for a day.
fn post_alarms(door: &Door, site: &Site) -> Result<(), Box<dyn std::error::Error>> {
    let Some(file) = &site.duty.alarms.webhook_file else {
        return Ok(());
    };
    let unposted =
        door.look(|centre, now| centre.store().alarms_since(now - Seconds::DAY, true))??;
    for Alarm { matter, at, text } in unposted {
        let client = ureq::Agent::config_builder()
            .tls_config(signin::client(None, true)?)
            .timeout_global(Some(Duration::from_secs(10)))
            .max_redirects(0)
            .build()
            .new_agent();
        let body = serde_json::json!({ "site": site.name, "matter": matter, "at": at, "text": format!("{}: {text}", site.name) });
        let request = client
            .post(signin::read_secret(file)?.trim())
            .content_type("application/json");
        // Some errors quote the URL, which is a secret.
        match request.send(body.to_string()) {
            Ok(answer) if answer.status().is_success() => {}
            Ok(answer) => return Err(format!("the hook answered {}", answer.status()).into()),
            Err(
                error @ (ureq::Error::StatusCode(_) | ureq::Error::Io(_) | ureq::Error::Timeout(_)),
            ) => return Err(error.into()),
            Err(_) => return Err(format!("the URL in {} cannot be reached", file.display()).into()),
        }
        door.change(move |centre, _| Ok(centre.store().note_posted(&matter)?))?;
    }
    Ok(())
}
