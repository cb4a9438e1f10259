//! The centre itself: its nodes, its reservations, its site file and its Slurm.

use protocol::Scope::{Admin, Money, Read};
use protocol::*;
use schemars::JsonSchema;
use serde::Deserialize;
use site::{ClusterName, NodeName, ProjectName, ReservationName, Time, UserName};

use super::{Endpoint, Nothing, Paged, endpoint, paging};
use crate::reply::{Outcome, Problem};
use crate::visit::Visit;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct TakeOut {
    nodes: Vec<NodeName>,
    reason: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Resume {
    nodes: Vec<NodeName>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Looking {
    /// By default the last hour.
    window: Option<Window>,
}

/// Name its nodes, or take a number of a partition's, or all of them.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Booking {
    name: Option<ReservationName>,
    start: Time,
    end: Time,
    nodes: Option<Vec<NodeName>>,
    count: Option<u32>,
    partition: Option<String>,
    #[serde(default)]
    users: Vec<UserName>,
    #[serde(default)]
    projects: Vec<ProjectName>,
    #[serde(default)]
    maintenance: bool,
    /// Running jobs may reach into it.
    #[serde(default)]
    ignore_jobs: bool,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Sync {
    /// Read all history again.
    #[serde(default)]
    full: bool,
    /// Only say what would change in Slurm.
    #[serde(default)]
    dry_run: bool,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Runs {
    cluster: ClusterName,
    runs: Vec<SlurmRun>,
}

fn set(visit: &Visit, nodes: Vec<NodeName>, state: NodeChange) -> Outcome<Nothing> {
    visit.call(SetNodes { nodes, state }).map(Nothing::from)
}

fn reserve(visit: &Visit, booking: Booking) -> Outcome<sched::Reservation> {
    let Booking {
        name,
        start,
        end,
        nodes,
        count,
        partition,
        users,
        projects,
        maintenance,
        ignore_jobs,
    } = booking;
    let nodes = match (nodes, count, partition) {
        (Some(nodes), None, None) => NodeChoice::Named(nodes),
        (None, Some(count), partition) => NodeChoice::Count(count, partition),
        (None, None, partition) => NodeChoice::All(partition),
        _ => {
            return Err(Problem::invalid(
                "nodes is given beside count or partition",
                "give one or the other",
            ));
        }
    };
    visit.call(Reserve {
        name,
        start,
        end,
        nodes,
        users,
        projects,
        maintenance,
        ignore_jobs,
    })
}

fn unreserve(visit: &Visit, Nothing {}: Nothing) -> Outcome<Nothing> {
    let name = visit.parsed("name")?;
    match visit.call(Unreserve { name }) {
        Err(Problem { refusal, .. }) if refusal.kind == RefusalKind::Reservation => {
            Err(Problem::missing(refusal.cause, refusal.remedy))
        }
        outcome => outcome.map(Nothing::from),
    }
}

pub fn endpoints() -> Vec<Endpoint> {
    vec![
        endpoint(
            "GET /status",
            Read,
            "The running centre",
            |visit, Nothing {}| visit.call(GetStatus),
        ),
        endpoint(
            "GET /storage",
            Read,
            "The areas and the caller's folders: use, quotas, growth and exemptions",
            |visit, Nothing {}| visit.call(GetStorage),
        ),
        endpoint(
            "GET /attention",
            Read,
            "What needs attention today",
            |visit, Paged { after, limit }| Ok(paging(after, limit).of(visit.call(GetAttention)?)),
        ),
        endpoint(
            "GET /nodes",
            Read,
            "The nodes, with their states and use",
            |visit, Paged { after, limit }| {
                Ok(paging(after, limit).of(visit.call(GetMachine)?.nodes))
            },
        ),
        endpoint(
            "GET /health",
            Read,
            "Each node's agent and checks",
            |visit, Paged { after, limit }| Ok(paging(after, limit).of(visit.call(GetNodeStatus)?)),
        ),
        endpoint(
            "GET /health/{node}",
            Read,
            "One node's checks, GPUs, history and regression tests",
            |visit, Looking { window }| {
                visit.call(GetNodeSheet {
                    node: visit.parsed("node")?,
                    window: window.unwrap_or(Window::Hour),
                })
            },
        ),
        endpoint(
            "GET /partitions",
            Read,
            "What is free in each partition now",
            |visit, Paged { after, limit }| {
                Ok(paging(after, limit).of(visit.call(GetMachine)?.partitions))
            },
        ),
        endpoint(
            "GET /cluster",
            Read,
            "The hardware and the policy, with the embedded engine's reservations and licences",
            |visit, Nothing {}| visit.call(GetCluster),
        ),
        endpoint(
            "GET /shares",
            Read,
            "Fair share by project and member (embedded engine)",
            |visit, Paged { after, limit }| Ok(paging(after, limit).of(visit.call(GetShares)?)),
        ),
        endpoint(
            "POST /nodes/drain",
            Admin,
            "Let nodes finish their jobs and start no others (embedded engine)",
            |visit, TakeOut { nodes, reason }| set(visit, nodes, NodeChange::Drain { reason }),
        ),
        endpoint(
            "POST /nodes/down",
            Admin,
            "Take nodes out at once, ending their jobs (embedded engine)",
            |visit, TakeOut { nodes, reason }| set(visit, nodes, NodeChange::Down { reason }),
        ),
        endpoint(
            "POST /nodes/resume",
            Admin,
            "Put nodes back into service (embedded engine)",
            |visit, Resume { nodes }| set(visit, nodes, NodeChange::Resume),
        ),
        endpoint(
            "POST /reservations",
            Admin,
            "Reserve nodes (embedded engine)",
            reserve,
        ),
        endpoint(
            "DELETE /reservations/{name}",
            Admin,
            "Delete a reservation (embedded engine)",
            unreserve,
        ),
        endpoint(
            "POST /reload",
            Admin,
            "Read the site file again",
            |visit, Nothing {}| visit.call(Reload { site_file: None }),
        ),
        endpoint(
            "POST /slurm/sync",
            Admin,
            "Read Slurm and bring its wallets up to date now",
            |visit, Sync { full, dry_run }| {
                visit.call(SyncSlurm {
                    full,
                    dry_run,
                    runs_only: false,
                })
            },
        ),
        endpoint(
            "POST /slurm/runs",
            Money,
            "Take runs of a Slurm cluster into the ledger",
            |visit, Runs { cluster, runs }| visit.pay(ImportRuns { cluster, runs }),
        )
        .large(),
    ]
}
