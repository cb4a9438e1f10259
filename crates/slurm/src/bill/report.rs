//! A finished bill.

use std::collections::BTreeMap;
use std::ops::AddAssign;

use serde::ser::{Serialize, SerializeMap, Serializer};
use site::{Seconds, Su};

use super::By;
use super::price::Charge;

#[derive(Debug, Default, serde::Serialize)]
pub struct Bill {
    #[serde(flatten, serialize_with = "as_total")]
    pub total: Sum,
    /// What each project owes.
    pub accounts: BTreeMap<String, Su>,
    pub groups: Vec<Group>,
    /// Runs that the site does not charge for, such as those that a node failure ended.
    pub free_runs: u64,
    /// Runs that were going on, which are priced as far as they had got.
    pub unfinished: u64,
    pub runaways: Vec<Runaway>,
    /// Rows for jobs that never started, with each task of an array counted.
    pub never_ran: u64,
    pub repeats: u64,
    /// Runs whose billing in Slurm is not the site's rate.
    pub billing_disagrees: u64,
    pub warnings: Vec<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Sum {
    pub runs: u64,
    pub su: Su,
    /// The part of `su` that Slurm's integer billing did not count.
    pub lost: Su,
}

#[derive(Debug)]
pub struct Group {
    pub labels: Vec<(By, String)>,
    pub sum: Sum,
}

/// A run that Slurm still shows as going on, long past its limit. It pays up to the limit.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize)]
pub struct Runaway {
    pub job: String,
    pub project: String,
    pub elapsed: Seconds,
    pub limit: Seconds,
}

impl Bill {
    pub(super) fn count(&mut self, group: &mut Sum, charge: Charge) {
        let sum = Sum {
            runs: 1,
            su: charge.su,
            lost: charge.lost,
        };
        *group += sum;
        self.total += sum;
        self.free_runs += u64::from(charge.is_free);
        self.billing_disagrees += u64::from(charge.disagrees);
    }
}

impl AddAssign for Sum {
    fn add_assign(&mut self, other: Self) {
        self.runs += other.runs;
        self.su += other.su;
        self.lost += other.lost;
    }
}

impl Sum {
    fn end_map<M: SerializeMap>(&self, mut map: M, su_key: &str) -> Result<M::Ok, M::Error> {
        map.serialize_entry(su_key, &self.su)?;
        map.serialize_entry("runs", &self.runs)?;
        map.serialize_entry("lost_by_slurm_su", &self.lost)?;
        map.end()
    }
}

fn as_total<S: Serializer>(sum: &Sum, serializer: S) -> Result<S::Ok, S::Error> {
    sum.end_map(serializer.serialize_map(None)?, "total_su")
}

impl Serialize for Group {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        for (by, label) in &self.labels {
            map.serialize_entry(by.name(), label)?;
        }
        self.sum.end_map(map, "su")
    }
}
