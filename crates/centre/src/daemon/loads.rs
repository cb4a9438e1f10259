//! Collects the records that Lmod's hook has left.

use std::collections::HashMap;
use std::path::Path;
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use site::Time;
use software::Tree;

use super::{Door, Error, spawn};

const EVERY: Duration = Duration::from_secs(5);
/// A file system that hangs delays a receipt by no more than this.
const PATIENCE: Duration = Duration::from_secs(2);
const AT_ONCE: usize = 500;

/// Each message is someone who waits for a collection.
#[derive(Clone, Default)]
pub struct Collector(Arc<OnceLock<Sender<Sender<()>>>>);

impl Collector {
    /// Returns once what has been recorded so far is in the store.
    pub fn catch_up(&self) {
        let (done, is_done) = mpsc::channel();
        if self.0.get().is_some_and(|asks| asks.send(done).is_ok()) {
            let _ = is_done.recv_timeout(PATIENCE);
        }
    }
}

pub fn start(door: &Door) -> Result<(), Error> {
    let ((asks, asked), door) = (mpsc::channel(), door.clone());
    let _ = door.loads.0.set(asks);
    spawn(move || serve(&door, &asked))
}

fn serve(door: &Door, asked: &Receiver<Sender<()>>) {
    while let Ok(site) = door.look(|centre, _| centre.site().clone()) {
        let (folder, until) = (Tree::of(&site, door.home()).loads, Instant::now() + EVERY);
        drop(site);
        while let Some(left) = until.checked_duration_since(Instant::now()) {
            let first = asked.recv_timeout(left);
            // Dropping them is the answer.
            let _waiting = Vec::from_iter(first.into_iter().chain(asked.try_iter()));
            while collect(door, &folder) == Some(AT_ONCE) {}
        }
    }
}

/// Returns how many files it has done with. One that is read again after a crash changes nothing.
fn collect(door: &Door, folder: &Path) -> Option<usize> {
    let (records, files) = software::loads::waiting(folder, AT_ONCE, Time::now());
    let mut names = HashMap::new();
    let named = records.into_iter().filter_map(|record| {
        let name = || super::person(record.uid, 0).ok().map(|person| person.name);
        Some((
            names.entry(record.uid).or_insert_with(name).clone()?,
            record,
        ))
    });
    let named = Vec::from_iter(named);
    if !named.is_empty() {
        let stored = door.change(move |centre, _| {
            for (user, record) in &named {
                for module in &record.modules {
                    (centre.store()).add_load(user, record.job, module, record.at)?;
                }
            }
            Ok(())
        });
        stored.ok()?;
    }
    let removed = files
        .iter()
        .filter(|file| std::fs::remove_file(file).is_ok());
    Some(removed.count())
}
