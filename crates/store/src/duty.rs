//! The cycles of production suites, and alarms.

use std::collections::BTreeMap;

use protocol::{Alarm, Cycle, Upgrade};
use rusqlite::params;
use serde::{Deserialize, Serialize};
use site::{ClusterName, Time};

use crate::column::{Columns, Json};
use crate::{Result, Store};

/// How the suites stand.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Roster {
    /// The cluster that has them, if it is not the site's own.
    pub shifted_to: Option<ClusterName>,
    pub upgrade: Option<Upgrade>,
    /// Some cluster may have reservations for suites or maintenance.
    pub has_reserved: bool,
    /// For each suite, the time before which its cycles have been seen to.
    pub reached: BTreeMap<String, Time>,
}

impl Store {
    pub fn roster(&self) -> Result<Roster> {
        Ok(self.setting("roster")?.unwrap_or_default())
    }

    pub fn put_roster(&self, roster: &Roster) -> Result<()> {
        self.put_setting("roster", roster)
    }

    pub fn put_cycle(&self, cycle: &Cycle) -> Result<()> {
        self.write(
            "REPLACE INTO cycles VALUES (?1, ?2, ?3, ?4)",
            params![cycle.due.0, cycle.suite, cycle.state.is_open(), Json(cycle)],
        )
    }

    /// In order.
    pub fn cycles_since(&self, since: Time) -> Result<Vec<Cycle>> {
        let sql = "SELECT record FROM cycles WHERE due >= ?1 ORDER BY due, suite";
        self.all(sql, [since.0], |row| row.json(0))
    }

    pub fn open_cycles(&self) -> Result<Vec<Cycle>> {
        let sql = "SELECT record FROM cycles WHERE is_open ORDER BY due, suite";
        self.all(sql, [], |row| row.json(0))
    }

    /// Returns whether its matter is new.
    pub fn add_alarm(&self, alarm: &Alarm) -> Result<bool> {
        let sql = "INSERT OR IGNORE INTO alarms (matter, at, text) VALUES (?1, ?2, ?3)";
        let added = (self.writer(sql)?).execute(params![alarm.matter, alarm.at.0, alarm.text])?;
        Ok(added > 0)
    }

    /// In order.
    pub fn alarms_since(&self, since: Time, only_unposted: bool) -> Result<Vec<Alarm>> {
        let sql = "SELECT matter, at, text FROM alarms WHERE at >= ?1 AND NOT (posted AND ?2) ORDER BY at";
        self.all(sql, params![since.0, only_unposted], |row| {
            Ok(Alarm {
                matter: row.get(0)?,
                at: Time(row.get(1)?),
                text: row.get(2)?,
            })
        })
    }

    pub fn note_posted(&self, matter: &str) -> Result<()> {
        self.write("UPDATE alarms SET posted = 1 WHERE matter = ?1", [matter])
    }
}
