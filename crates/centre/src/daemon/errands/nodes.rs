//! What the monitor knows of the nodes, and their regression tests.

use std::collections::BTreeMap;
use std::sync::MutexGuard;

use node::bench;
use node::monitor::Monitor;
use protocol::{
    AgentState, BenchRun, GetNodeSheet, Matter, NodeSheet, NodeStatus, Refusal, RefusalKind, Reply,
    ReportBench, Request, Subject,
};
use site::{NodeId, NodeName, Seconds, Time, hostlist};

use super::{Done, Errand};
use crate::state::NodeMatter;

/// How many other nodes of its type a node's rates are held against.
const MOST_SIBLINGS: usize = 32;
const BENCHES_SHOWN: usize = 10;

fn no_such_node(name: &NodeName) -> Refusal {
    let cause = format!("the centre's site file has no node {name}");
    Refusal::new(
        RefusalKind::Missing,
        cause,
        "`hpcsite node status` lists them",
    )
}

impl Errand<'_> {
    pub(super) fn run_for_nodes(&self, request: Request) -> Done<Reply> {
        let now = Time::now();
        Ok(match request {
            Request::ReportCheckup(report) => Reply::ReportCheckup(self.checkup(*report)?.into()),
            Request::ReportBench(report) => Reply::ReportBench(self.bench(*report)?.into()),
            Request::GetNodeStatus(_) => Reply::GetNodeStatus(self.monitor().statuses(now).into()),
            Request::GetNodeSheet(get) => Reply::GetNodeSheet(self.node_sheet(&get, now)?.into()),
            Request::GetNodeMetrics(_) => Reply::GetNodeMetrics(self.monitor().metrics(now).into()),
            Request::GetJobReport(get) => Reply::GetJobReport(self.job_report(get.job)?.into()),
            Request::RecordIo(it) => Reply::RecordIo(self.record_io(*it)?.into()),
            Request::GetHeatMap(get) => {
                let only = get.nodes.as_deref().map(hostlist::expand).transpose()?;
                let map = self
                    .monitor()
                    .heat_map(get.gauge, get.window, only.as_deref(), now);
                Reply::GetHeatMap(map.into())
            }
            request => self.run_for_software(request)?,
        })
    }

    pub(super) fn monitor(&self) -> MutexGuard<'_, Monitor> {
        let mut monitor = self.door.monitor();
        monitor.set_site(&self.site);
        monitor
    }

    pub(super) fn node(&self, name: &NodeName) -> Done<NodeId> {
        self.site
            .node_named(name.as_str())
            .ok_or_else(|| no_such_node(name))
    }

    fn node_sheet(
        &self,
        GetNodeSheet { node, window }: &GetNodeSheet,
        now: Time,
    ) -> Done<NodeSheet> {
        let sheet = self.monitor().sheet(node, *window, now);
        Ok(NodeSheet {
            benches: self.door.read(|store| store.benches(node, BENCHES_SHOWN))?,
            ..sheet.ok_or_else(|| no_such_node(node))?
        })
    }

    fn bench(
        &self,
        ReportBench {
            node,
            mut run,
            afresh,
        }: ReportBench,
    ) -> Done<BenchRun> {
        let kind = self.site.node(self.node(&node)?).node_type;
        let earlier = if afresh { 0 } else { bench::KEPT - 1 };
        let (past, others) = self.door.read(|store| {
            let alike = (self.site.nodes.iter())
                .filter(|other| other.node_type == kind && other.name != node);
            let latest = alike.filter_map(|other| {
                store
                    .benches(&other.name, 1)
                    .map(|mut runs| runs.pop())
                    .transpose()
            });
            let others: store::Result<Vec<_>> = latest.take(MOST_SIBLINGS).collect();
            Ok((store.benches(&node, earlier)?, others?))
        })?;
        bench::judge(&mut run, &past, &others);
        let was_slow = past.first().is_some_and(|last| !last.suspects.is_empty());
        self.door.change(move |centre, now| {
            centre.store().add_bench(&node, &run, earlier)?;
            let matter = NodeMatter::Speed(node.clone());
            if !run.suspects.is_empty() {
                let text = format!(
                    "The regression tests of {node} found:\n\n- {}",
                    run.suspects.join("\n- ")
                );
                centre.raise(
                    &matter,
                    &format!("{node} is slower than it should be"),
                    &text,
                    now,
                )?;
            } else if was_slow {
                centre.ease(&matter, &format!("{node} has its speed again."), now)?;
            }
            Ok(run)
        })
    }

    /// What no drain shows: failures that stay in service, hung checks, silence and throttling.
    pub(super) fn node_matters(&self, now: Time) -> Vec<Matter> {
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        let statuses = self.monitor().statuses(now);
        for NodeStatus {
            name,
            agent,
            health,
            faults,
            over_cap,
            throttled,
            ..
        } in statuses
        {
            let mut add =
                |urgent, what: String| groups.entry((urgent, what)).or_default().push(name.clone());
            match faults.first() {
                Some(fault) if over_cap => add(
                    true,
                    format!("failing, and not drained because too many are out ({fault})"),
                ),
                Some(fault) if health != Some(protocol::CheckState::Failed) => {
                    add(false, format!("health unknown ({fault})"))
                }
                _ => {}
            }
            if agent == AgentState::Stale {
                add(false, "stale, with no samples coming".to_owned());
            }
            if throttled.is_some_and(|at| now.since(at) < Seconds::DAY) {
                add(false, "a GPU was throttled within the last day".to_owned());
            }
        }
        let matter = |((urgent, what), nodes): ((bool, String), Vec<NodeName>)| Matter {
            urgent,
            about: Subject::Nodes,
            text: format!("{}: {what}", hostlist::fold(&nodes)),
        };
        groups.into_iter().map(matter).collect()
    }
}
