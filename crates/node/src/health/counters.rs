//! Errors are counted from the boot, and only those of late say that something is wrong now.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};

use serde::{Deserialize, Serialize};
use site::{Seconds, Time};

use super::Patient;

type Counts = BTreeMap<String, u64>;

/// Counts at two moments an hour apart. Holding the present against the older keeps a burst of
/// errors in sight for an hour or two, so that a bad link does not drain and resume by turns.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Memory {
    boot: String,
    older: Counts,
    newer: Counts,
    newer_at: i64,
    /// What had been counted when the node was last forgiven.
    forgiven: Counts,
}

pub struct Counters {
    path: Option<PathBuf>,
    forgive: bool,
    /// Whether `newer` is being taken in this round.
    is_renewed: bool,
    memory: Mutex<Memory>,
}

impl Counters {
    pub fn recall(patient: &Patient, now: Time) -> Counters {
        let boot = patient.root.text("proc/sys/kernel/random/boot_id");
        let boot = boot.unwrap_or_default();
        let saved = (patient.memory.as_ref()).and_then(|path| std::fs::read(path).ok());
        let saved = saved.and_then(|bytes| serde_json::from_slice::<Memory>(&bytes).ok());
        let mut memory = saved.filter(|saved| saved.boot == boot).unwrap_or_default();
        let age = now.since(Time(memory.newer_at));
        let is_renewed = age >= Seconds::HOUR || patient.forgive;
        if is_renewed {
            memory.older = std::mem::take(&mut memory.newer);
            (memory.boot, memory.newer_at) = (boot, now.0);
        }
        if age > Seconds::DAY || patient.forgive {
            memory.older.clear();
        }
        Counters {
            path: patient.memory.clone(),
            forgive: patient.forgive,
            is_renewed,
            memory: Mutex::new(memory),
        }
    }

    /// By how much a count has grown of late. One that is seen for the first time has not.
    pub fn lately(&self, name: &str, count: u64) -> u64 {
        let mut memory = self.memory.lock().unwrap_or_else(PoisonError::into_inner);
        memory.newer.entry(name.to_owned()).or_insert(count);
        count.saturating_sub(*memory.older.entry(name.to_owned()).or_insert(count))
    }

    /// How far a count had got when the node was last forgiven since its boot.
    pub fn forgiven(&self, name: &str, count: u64) -> u64 {
        let mut memory = self.memory.lock().unwrap_or_else(PoisonError::into_inner);
        if self.forgive {
            memory.forgiven.insert(name.to_owned(), count);
        }
        memory.forgiven.get(name).copied().unwrap_or(0)
    }

    /// A node with nowhere to write is checked all the same.
    pub fn remember(&self) {
        let memory = self.memory.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((path, bytes)) = (self.path.as_ref())
            .filter(|_| self.is_renewed)
            .zip(serde_json::to_vec(&*memory).ok())
        {
            let _ = crate::replace_file(path, &bytes, 0o644);
        }
    }
}
