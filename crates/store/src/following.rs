//! How far each Slurm has been read, and what was last known of its accounts.

use std::collections::{BTreeMap, BTreeSet};

use rusqlite::params;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use site::{ClusterName, ProjectName, Seconds, Time, UserName};

use crate::column::{Columns, Json};
use crate::{Result, Store};

/// Where the reading of one cluster's runs stands.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Cursor {
    /// When the latest successful read began.
    pub read: Option<Time>,
    /// Each read goes back to here. It trails, because records reach slurmdbd late.
    pub settled: Option<Time>,
    /// What `settled` becomes next.
    pub next_settled: Option<Time>,
    /// The walk back through all history that is under way.
    pub sweep: Option<Sweep>,
    /// When the latest such walk ended. Until the first has, balances are incomplete.
    pub swept: Option<Time>,
    /// Partitions whose runs were left out because the site file has no rate for them.
    pub unpriced: BTreeSet<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Sweep {
    /// Everything from here on has been read.
    pub reached: Time,
    pub stride: Seconds,
}

pub type KnownAccounts = BTreeMap<ProjectName, KnownAccount>;

/// An account as it was when the centre and Slurm last agreed on it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct KnownAccount {
    pub members: BTreeSet<UserName>,
    /// Former members who are barred from submitting, until their jobs let them be deleted.
    pub leaving: BTreeSet<UserName>,
    /// The members whose associations have a limit for their cap.
    pub capped: BTreeSet<UserName>,
    /// The budget that was adopted, in Slurm's billing minutes.
    pub budget: Option<u64>,
    /// The QoS that had that budget, if it was not the association.
    pub qos: Option<String>,
    /// The wallet has yet to be squared with Slurm's counter, which needs all history.
    pub unsquared: bool,
}

impl Store {
    pub fn cursor(&self, cluster: &ClusterName) -> Result<Cursor> {
        Ok(self
            .setting(&format!("cursor {cluster}"))?
            .unwrap_or_default())
    }

    pub fn put_cursor(&self, cluster: &ClusterName, cursor: &Cursor) -> Result<()> {
        self.put_setting(&format!("cursor {cluster}"), cursor)
    }

    /// `None` until Slurm's accounts have been adopted.
    pub fn known_accounts(&self) -> Result<Option<KnownAccounts>> {
        self.setting("accounts")
    }

    pub fn put_known_accounts(&self, accounts: &KnownAccounts) -> Result<()> {
        self.put_setting("accounts", accounts)
    }

    pub(crate) fn setting<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>> {
        Ok(self
            .all(
                "SELECT value FROM settings WHERE name = ?1",
                [name],
                |row| row.json(0),
            )?
            .pop())
    }

    pub(crate) fn put_setting(&self, name: &str, value: &impl Serialize) -> Result<()> {
        let sql = "INSERT INTO settings VALUES (?1, ?2) ON CONFLICT DO UPDATE SET value = ?2 WHERE value != ?2";
        self.write(sql, params![name, Json(value)])
    }
}
