//! The journal. Entries are only ever added, and the postings of each sum to zero.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use site::{ProjectName, Su, Time, UserName};

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
pub struct GrantId(pub u64);

/// Stands for one run: a cluster, a job id, a submit time and an attempt.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
pub struct RunId(pub u64);

/// One of a project's accounts.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum Account {
    /// Where grants come from, and what pays for an unlimited wallet's runs. It goes negative.
    Site,
    /// What is left of one grant.
    Grant(GrantId),
    /// Negative: what Slurm let a project spend beyond its grants. The next grant pays it off.
    Debt,
    Spent,
    Expired,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Posting {
    pub project: ProjectName,
    pub account: Account,
    pub amount: Su,
}

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum EntryKind {
    Grant,
    Revocation,
    Charge,
    Refund,
    Transfer,
    Expiry,
    /// A run turned out to cost more or less, or Slurm's history is not its whole counter.
    Correction,
    Repayment,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Entry {
    pub at: Time,
    pub kind: EntryKind,
    /// `None` for what the centre does by itself.
    pub author: Option<UserName>,
    pub reason: String,
    pub run: Option<RunId>,
    pub postings: Vec<Posting>,
}

impl fmt::Display for Account {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Account::Site => f.write_str("what the site has issued"),
            Account::Grant(id) => write!(f, "grant {}", id.0),
            Account::Debt => f.write_str("its debt"),
            Account::Spent => f.write_str("what is spent"),
            Account::Expired => f.write_str("what has expired"),
        }
    }
}

impl fmt::Display for EntryKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            EntryKind::Grant => "grant",
            EntryKind::Revocation => "revocation",
            EntryKind::Charge => "charge",
            EntryKind::Refund => "refund",
            EntryKind::Transfer => "transfer",
            EntryKind::Expiry => "expiry",
            EntryKind::Correction => "correction",
            EntryKind::Repayment => "repayment",
        })
    }
}
