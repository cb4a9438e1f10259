//! Wallets, statements and reports.

use ledger::{Balance, Period};
use protocol::Scope::{Money, Read};
use protocol::*;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use site::{ProjectName, Su, Time};

use super::{Endpoint, Limit, Nothing, endpoint, paging};
use crate::reply::{Outcome, Problem};
use crate::visit::Visit;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Grant {
    su: Su,
    starts: Option<Time>,
    ends: Option<Time>,
    #[serde(default)]
    reason: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Revocation {
    su: Su,
    #[serde(default)]
    reason: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Transfer {
    /// The project that receives it.
    to: String,
    su: Su,
    #[serde(default)]
    reason: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Refund {
    /// By default all that it was charged.
    su: Option<Su>,
    #[serde(default)]
    reason: String,
}

#[derive(Serialize, JsonSchema)]
struct Payment {
    su: Su,
    /// The wallets concerned, afterwards.
    wallets: Vec<Wallet>,
}

#[derive(Serialize, JsonSchema)]
struct Wallet {
    project: ProjectName,
    balance: Balance,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Entries {
    since: Option<Time>,
    until: Option<Time>,
    /// The `next` of the page before.
    after: Option<u64>,
    limit: Option<Limit>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct AnyPeriod {
    since: Option<Time>,
    until: Option<Time>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct ClosedPeriod {
    since: Time,
    until: Time,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Spent {
    /// Only runs that ended from then on.
    since: Option<Time>,
    /// The `next` of the page before.
    after: Option<u64>,
    limit: Option<Limit>,
}

fn pay(visit: &Visit, movement: Movement, reason: String) -> Outcome<Payment> {
    let Moved { su, wallets } = visit.pay(MoveMoney { movement, reason })?;
    Ok(Payment {
        su,
        wallets: wallets
            .into_iter()
            .map(|(project, balance)| Wallet { project, balance })
            .collect(),
    })
}

fn project(visit: &Visit) -> String {
    visit.part("project").to_owned()
}

pub fn endpoints() -> Vec<Endpoint> {
    vec![
        endpoint(
            "POST /projects/{project}/grants",
            Money,
            "Give a project service units",
            |visit,
             Grant {
                 su,
                 starts,
                 ends,
                 reason,
             }| {
                pay(
                    visit,
                    Movement::Grant {
                        project: project(visit),
                        amount: su,
                        period: Period { starts, ends },
                    },
                    reason,
                )
            },
        ),
        endpoint(
            "POST /projects/{project}/revocations",
            Money,
            "Take back what was granted by mistake",
            |visit, Revocation { su, reason }| {
                pay(
                    visit,
                    Movement::Revoke {
                        project: project(visit),
                        amount: su,
                    },
                    reason,
                )
            },
        ),
        endpoint(
            "POST /projects/{project}/transfers",
            Money,
            "Move service units to another project",
            |visit, Transfer { to, su, reason }| {
                pay(
                    visit,
                    Movement::Transfer {
                        from: project(visit),
                        to,
                        amount: su,
                    },
                    reason,
                )
            },
        ),
        endpoint(
            "POST /jobs/{job}/refunds",
            Money,
            "Give back what a job was charged",
            |visit, Refund { su, reason }| {
                pay(
                    visit,
                    Movement::Refund {
                        job: visit.parsed("job")?,
                        amount: su,
                    },
                    reason,
                )
            },
        ),
        endpoint(
            "GET /projects/{project}/entries",
            Read,
            "A wallet's entries, oldest first",
            |visit,
             Entries {
                 since,
                 until,
                 after,
                 limit,
             }| {
                visit.call(GetStatement {
                    project: project(visit),
                    since,
                    until,
                    after,
                    limit: Some(paging(after, limit).limit),
                })
            },
        ),
        endpoint(
            "GET /projects/{project}/statement",
            Read,
            "A project's period in sums; with no dates, its whole life",
            |visit, AnyPeriod { since, until }| {
                visit.call(GetSummary {
                    project: project(visit),
                    since,
                    until,
                })
            },
        ),
        endpoint(
            "GET /projects/{project}/burn",
            Read,
            "A wallet's balance by day, and when it will run dry",
            |visit, Nothing {}| {
                let burn = visit
                    .call(GetBurn {
                        projects: vec![project(visit)],
                    })?
                    .pop();
                burn.ok_or_else(|| {
                    Problem::missing("there is no such project", "check the address")
                })
            },
        ),
        endpoint(
            "GET /usage",
            Read,
            "What each user has spent of each project that you can see",
            |visit,
             Spent {
                 since,
                 after,
                 limit,
             }| { Ok(paging(after, limit).of(visit.call(GetUsage { since })?)) },
        ),
        endpoint(
            "GET /report",
            Read,
            "The centre's period in review",
            |visit, ClosedPeriod { since, until }| visit.call(GetReport { since, until }),
        ),
        endpoint(
            "GET /audit",
            Read,
            "Derive every balance again, and name any difference",
            |visit, Nothing {}| visit.call(RunAudit),
        ),
    ]
}
