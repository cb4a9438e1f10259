//! Wallets.

use ledger::{Balance, Difference, EntryKind, Period};
use sched::JobRef;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use site::{ProjectName, Su, Time, UserName};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct MoveMoney {
    pub movement: Movement,
    pub reason: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Movement {
    Grant {
        project: String,
        amount: Su,
        period: Period,
    },
    Revoke {
        project: String,
        amount: Su,
    },
    Transfer {
        from: String,
        to: String,
        amount: Su,
    },
    /// `None` is all that the job's runs were charged and have not been refunded.
    Refund {
        job: JobRef,
        amount: Option<Su>,
    },
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Moved {
    pub su: Su,
    /// The wallets concerned, afterwards.
    pub wallets: Vec<(ProjectName, Balance)>,
}

/// What each user, member still or not, has spent of the projects that the caller may read.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct GetUsage {
    /// Only runs that ended from then on.
    pub since: Option<Time>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct UsageRow {
    pub project: ProjectName,
    pub user: UserName,
    /// Less refunds.
    pub su: Su,
}

/// The entries of one wallet that count from `since`, and before `until`, in order of date.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct GetStatement {
    pub project: String,
    pub since: Option<Time>,
    pub until: Option<Time>,
    /// The `next` of the page before.
    pub after: Option<u64>,
    /// The most lines to return. `None` is all of them.
    pub limit: Option<u32>,
}

/// Balances here count every grant that has not been written off, even one yet to start. They and
/// `users` are of the whole period, whichever page `lines` is.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Statement {
    pub project: ProjectName,
    pub unlimited: bool,
    pub opening_su: Su,
    pub closing_su: Su,
    pub lines: Vec<StatementLine>,
    pub users: Vec<UsageRow>,
    /// The last entry of this page, if more follow.
    pub next: Option<u64>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct StatementLine {
    pub entry: u64,
    /// For a charge, when its run ended. For anything else, when it was posted.
    pub at: Time,
    pub kind: EntryKind,
    pub job: Option<String>,
    /// Whose job it was.
    pub user: Option<UserName>,
    pub author: Option<UserName>,
    pub reason: String,
    /// Negative for what left the wallet.
    pub su: Su,
    pub balance_su: Su,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RunAudit;

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct AuditReport {
    pub wallets: usize,
    pub entries: u64,
    pub runs: u64,
    pub differences: Vec<Difference>,
    /// On Slurm, each wallet beside the controller's counter.
    pub slurm: Vec<crate::Reconciliation>,
    /// Jobs that Slurm has as running long past their limits.
    pub runaways: Vec<String>,
}
