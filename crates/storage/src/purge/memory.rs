//! What a purge keeps from run to run: whom it has warned, and how much usually goes.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use site::{Bytes, PurgeRule, Seconds, Time};

use crate::Result;
use crate::area::Opened;
use crate::scan::Amount;

pub const MEMORY: &str = "purge.json";
const RUNS_KEPT: usize = 15;
/// This many times the median run is far more than usual.
const FAR_MORE: u64 = 5;
/// Less than this never stops a run.
const TRIFLE: Amount = Amount {
    files: 100,
    bytes: Bytes::GIB.0,
};

/// Stored.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Memory {
    /// What the warnings were given under. Another rule dooms other files.
    rule: (Seconds, Vec<PathBuf>),
    /// By uid, the oldest first.
    warnings: BTreeMap<u32, Vec<Warning>>,
    runs: Vec<Amount>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
struct Warning {
    /// From then on, the owner has had their time.
    ripens: Time,
    /// It told of the files that are due by then.
    horizon: Time,
}

impl Memory {
    pub fn recall(area: &Opened, rule: &PurgeRule) -> Result<Memory> {
        let mut memory: Memory = area.recall(MEMORY)?;
        let rule = (rule.after, rule.spare.clone());
        if memory.rule != rule {
            (memory.rule, memory.warnings) = (rule, BTreeMap::new());
        }
        Ok(memory)
    }

    /// A warning looks two periods ahead, so that nobody gets more than one in a period.
    pub fn horizon(rule: &PurgeRule, now: Time) -> Time {
        now + rule.warn + rule.warn
    }

    /// When the first warning ripens that told of a file which is `due` then.
    pub fn warning_ripens(&self, uid: u32, due: Time) -> Option<Time> {
        let mut warnings = self.warnings.get(&uid)?.iter();
        Some(warnings.find(|warning| due <= warning.horizon)?.ripens)
    }

    /// The run began at `now`, and had `taken` so long when the warning went out.
    pub fn note_warning(&mut self, uid: u32, rule: &PurgeRule, now: Time, taken: Seconds) {
        let warnings = self.warnings.entry(uid).or_default();
        let ripe = warnings.partition_point(|warning| warning.ripens <= now);
        warnings.drain(..ripe.saturating_sub(1));
        warnings.push(Warning {
            ripens: now + taken + rule.warn,
            horizon: Memory::horizon(rule, now),
        });
    }

    pub fn note_run(&mut self, moved: Amount) {
        self.runs
            .extend(Some(moved).filter(|moved| moved.files > 0));
        self.runs.drain(..self.runs.len().saturating_sub(RUNS_KEPT));
    }

    /// Why `going` is too much of `all`, if it is.
    pub fn brake(&self, rule: &PurgeRule, going: Amount, all: Amount) -> Option<String> {
        let exceeds = |most: Amount| {
            going.files > most.files.max(TRIFLE.files) || going.bytes > most.bytes.max(TRIFLE.bytes)
        };
        let share = |of: u64| (u128::from(of) * u128::from(rule.most_percent) / 100) as u64;
        let median = |of: fn(&Amount) -> u64| {
            let mut values: Vec<_> = self.runs.iter().map(of).collect();
            values.sort_unstable();
            values.get(values.len() / 2).copied()
        };
        if exceeds(Amount {
            files: share(all.files),
            bytes: share(all.bytes),
        }) {
            let most = rule.most_percent;
            return Some(format!(
                "{going} would go, which is over {most}% of the area's {all}"
            ));
        }
        let (files, bytes) = median(|run| run.files).zip(median(|run| run.bytes))?;
        let usual = Amount { files, bytes };
        exceeds(Amount {
            files: files.saturating_mul(FAR_MORE),
            bytes: bytes.saturating_mul(FAR_MORE),
        })
        .then(|| format!("{going} would go, which is over {FAR_MORE} times the usual {usual}"))
    }
}
