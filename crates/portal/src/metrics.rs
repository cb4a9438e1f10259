//! `/metrics`, in Prometheus's text format.
//!
//! Anyone gets the machine's totals. Wallets are added for a token, as far as its owner sees them.

use std::fmt::{Display, Write};

use hyper::StatusCode;
use protocol::{
    GetMachine, GetNodeMetrics, GetProjects, GetStatus, ListQueue, Machine, NodeState, Paging,
    Person, ProjectView, Scope, Vacancy,
};
use site::Su;

use crate::reply::{self, Outcome, Problem};
use crate::visit::Visit;

const FORMAT: &str = "text/plain; version=0.0.4; charset=utf-8";

#[derive(Default)]
struct Metrics(String);

impl Metrics {
    /// Each sample has its labels. They are checked names, which need no escaping.
    fn family<V: Display>(
        &mut self,
        name: &str,
        help: &str,
        samples: impl IntoIterator<Item = (String, V)>,
    ) {
        let _ = writeln!(
            self.0,
            "# HELP hpcsite_{name} {help}\n# TYPE hpcsite_{name} gauge"
        );
        for (labels, value) in samples {
            let _ = writeln!(self.0, "hpcsite_{name}{labels} {value}");
        }
    }

    fn one(&mut self, name: &str, help: &str, value: impl Display) {
        self.family(name, help, [(String::new(), value)]);
    }

    fn machine(&mut self, machine: &Machine) {
        let count = |state| {
            machine
                .nodes
                .iter()
                .filter(|node| node.state == state)
                .count()
        };
        self.family(
            "nodes",
            "Nodes that run jobs, by state.",
            NodeState::ALL.map(|state| (label("state", state.name()), count(state))),
        );
        let mut each = |name, help, value: fn(&Vacancy) -> u64| {
            self.family(
                name,
                help,
                machine
                    .partitions
                    .iter()
                    .map(|one| (label("partition", &one.partition), value(one))),
            );
        };
        each("partition_cores", "Cores in a partition.", |one| one.cores);
        each(
            "partition_free_cores",
            "Cores that a job could be given now.",
            |one| one.free_cores,
        );
        each("partition_gpus", "GPUs in a partition.", |one| one.gpus);
        each(
            "partition_free_gpus",
            "GPUs that a job could be given now.",
            |one| one.free_gpus,
        );
        each(
            "partition_waiting_jobs",
            "Jobs and tasks that wait for a partition.",
            |one| one.jobs_waiting,
        );
    }

    fn wallets(&mut self, projects: &[ProjectView]) {
        let mut each = |name, help, value: fn(&ledger::Balance) -> Option<Su>| {
            self.family(
                name,
                help,
                projects
                    .iter()
                    .filter_map(|one| Some((label("project", &one.name), value(&one.balance)?))),
            );
        };
        each(
            "wallet_used_su",
            "Service units spent, less refunds.",
            |balance| Some(balance.used_su),
        );
        each(
            "wallet_held_su",
            "Service units set aside for running jobs.",
            |balance| Some(balance.held_su),
        );
        each(
            "wallet_remaining_su",
            "Service units left in a wallet that has a limit.",
            |balance| (!balance.unlimited).then_some(balance.remaining_su),
        );
    }
}

fn label(name: &str, value: impl Display) -> String {
    format!("{{{name}=\"{value}\"}}")
}

pub fn serve(visit: &Visit) -> Outcome {
    let (door, nobody) = (&visit.portal.door, Person::guest("nobody".parse()?));
    let (mut metrics, status) = (Metrics::default(), door.call(&nobody, GetStatus)?);
    metrics.family(
        "build_info",
        "The version that runs.",
        [(label("version", &status.version), 1)],
    );
    metrics.one(
        "start_time_seconds",
        "When the centre started, in Unix time.",
        status.started.0,
    );
    metrics.one(
        "warnings",
        "Things that `hpcsite status` warns of.",
        status.warnings.len(),
    );
    metrics.one("projects", "Projects, open or closed.", status.projects);
    metrics.one("cores", "Cores that run jobs.", status.cores);
    metrics.one(
        "allocated_cores",
        "Cores that running jobs have.",
        status.cores_in_use,
    );
    metrics.one(
        "scheduling_pass_seconds",
        "How long the embedded engine's latest pass took.",
        status.last_pass_us as f64 / 1e6,
    );
    let stale = status
        .slurm
        .iter()
        .filter_map(|one| Some((label("cluster", &one.cluster), one.stale_s?.0)));
    metrics.family(
        "ledger_age_seconds",
        "How long ago a Slurm cluster's runs were last read.",
        stale,
    );

    let queue = door.call(
        &nobody,
        ListQueue {
            paging: Paging::first(1),
            ..ListQueue::default()
        },
    );
    let seen = queue.and_then(|queue| Ok((queue, door.call(&nobody, GetMachine)?)));
    metrics.one(
        "engine_up",
        "Whether the engine answers.",
        u8::from(seen.is_ok()),
    );
    if let Ok((queue, machine)) = seen {
        let jobs = [("running", queue.running), ("pending", queue.waiting)];
        metrics.family(
            "jobs",
            "Jobs and tasks in the queue.",
            jobs.map(|(state, count)| (label("state", state), count)),
        );
        metrics.machine(&machine);
    }
    if has_token(visit)? {
        metrics.wallets(&visit.call(GetProjects::default())?);
    }
    Ok(reply::content(FORMAT, metrics.0))
}

/// `/metrics/nodes`: every node's latest sample, for a token of the staff's.
pub fn serve_nodes(visit: &Visit) -> Outcome {
    has_token(visit)?;
    Ok(reply::content(FORMAT, visit.call(GetNodeMetrics)?))
}

/// Refuses a token that is not for reading metrics.
fn has_token(visit: &Visit) -> Outcome<bool> {
    let reads = |scope: &Scope| matches!(scope, Scope::Metrics | Scope::Read);
    match &visit.bearer {
        Some(bearer) if !bearer.key.scopes.iter().any(reads) => Err(Problem::new(
            StatusCode::FORBIDDEN,
            "this token lacks the scope metrics",
            "make one that has it",
        )),
        bearer => Ok(bearer.is_some()),
    }
}
