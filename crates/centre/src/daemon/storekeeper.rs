//! The threads that give new projects their folders, and measure the areas. They touch only an
//! area that `storage apply` has given this centre, and a dead mount holds up only them.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, SyncSender};

use protocol::Refusal;
use site::{Area, Seconds, Site, Time};
use storage::{Walk, growth, layout};

use super::door::Door;
use super::{log, spawn};

/// The mark that holds why the folders could not be made.
pub const STORAGE_FAULT: &str = "storage fault";
const REST: Seconds = Seconds::MINUTE;
/// An account or a group may have appeared by then, or a tool been mended.
const RETRY: Seconds = Seconds(10 * Seconds::MINUTE.0);

pub struct Storekeeper {
    round: Round,
    nudge: Option<SyncSender<()>>,
}

#[derive(Clone)]
struct Round {
    door: Door,
    home: PathBuf,
}

impl Storekeeper {
    pub fn new(door: Door, home: &crate::Home) -> Storekeeper {
        let home = storage::path::resolve(home.path());
        Storekeeper {
            round: Round { door, home },
            nudge: None,
        }
    }

    /// After each commit.
    pub fn wake(&mut self, site: &Site, is_amended: bool) {
        if self.nudge.is_none() && !site.storage.areas.is_empty() {
            let (nudge, nudges) = mpsc::sync_channel(1);
            let (builder, surveyor) = (self.round.clone(), self.round.clone());
            let started = spawn(move || builder.keep_folders(&nudges))
                .and_then(|()| spawn(move || surveyor.keep_measuring()));
            started.unwrap_or_else(log);
            self.nudge = Some(nudge);
        }
        if let Some(nudge) = self.nudge.as_ref().filter(|_| is_amended) {
            let _ = nudge.try_send(());
        }
    }
}

impl Round {
    fn keeps(&self, area: &Area) -> bool {
        storage::keeper(area).is_some_and(|home| home == self.home)
    }

    fn keep_folders(&self, nudges: &Receiver<()>) {
        let mut last: Option<(Arc<Site>, Vec<layout::Tenant>, Time)> = None;
        while let Ok((site, tenants, now)) = self
            .door
            .look(|centre, now| (centre.site().clone(), centre.tenants(), now))
        {
            let is_done = |(was, had, at): &(Arc<Site>, _, Time)| {
                Arc::ptr_eq(was, &site) && *had == tenants && now < *at + RETRY
            };
            if !last.as_ref().is_some_and(is_done) {
                let plan = layout::apply(&site, &tenants, Default::default(), &self.home, |area| {
                    self.keeps(area)
                });
                let changes = plan.areas.iter().flat_map(|area| &area.changes);
                changes.for_each(|change| log(format_args!("storage: {}: {change}", change.path)));
                self.report(plan.faults.into_iter().next().unwrap_or_default())
                    .unwrap_or_else(log);
                last = Some((site, tenants, now));
            }
            let _ = nudges.recv_timeout(REST.into());
        }
    }

    fn report(&self, fault: String) -> Result<(), Refusal> {
        if self.door.read(|store| store.mark(STORAGE_FAULT))? != fault {
            log(format_args!(
                "storage: {}",
                if fault.is_empty() {
                    "all is in order again"
                } else {
                    &fault
                }
            ));
            (self.door)
                .change(move |centre, _| Ok(centre.store().swap_mark(STORAGE_FAULT, &fault)?))?;
        }
        Ok(())
    }

    fn keep_measuring(&self) {
        // So that an area which fails is not walked every minute.
        let mut tried = HashMap::new();
        while let Ok((site, _)) = self.door.identify(None) {
            for area in site.storage.areas.iter().filter(|area| self.keeps(area)) {
                let stored = self.door.read(|store| store.last_measured(&area.name));
                let last = stored
                    .ok()
                    .flatten()
                    .map(|(at, _)| at)
                    .max(tried.get(&area.name).copied());
                if last.is_none_or(|last| Time::now().since(last) >= site.storage.measure) {
                    tried.insert(area.name.clone(), Time::now());
                    self.measure(&site, area).unwrap_or_else(log);
                }
            }
            std::thread::sleep(REST.into());
        }
    }

    fn measure(&self, site: &Site, area: &Area) -> Result<(), Refusal> {
        let walk = Walk {
            threads: 2,
            rate: site.storage.scan_rate,
            progress: None,
        };
        let (measurement, _) = growth::measure(area, &walk, Time::now())?;
        self.door.call(self.door.owner(), measurement)
    }
}
