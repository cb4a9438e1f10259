//! The monitor, as the portal, the command line and Prometheus see it.

use protocol::{
    AgentState, CheckState, Curve, Gauge, HeatMap, HeatRow, NodeSheet, NodeStatus, Window,
};
use site::{NodeName, Seconds, Time};

use super::history::{History, reading, shape};
use super::{Monitor, Watched};
use crate::agent::Sample;
use crate::exposition::{Exposition, Quoted};

/// On a larger machine, a row of the heat map stands for several nodes.
const MOST_ROWS: usize = 80;

impl Monitor {
    /// In the site file's order.
    fn all(&self) -> impl Iterator<Item = (&NodeName, &Watched)> {
        let nodes = self.site.iter().flat_map(|site| &site.nodes);
        nodes.filter_map(|node| self.nodes.get_key_value(&node.name))
    }

    fn agent(&self, watched: &Watched, now: Time) -> AgentState {
        match watched.heard {
            None => AgentState::Absent,
            Some(heard) if now.since(heard) > self.patience() => AgentState::Stale,
            Some(_) => AgentState::Live,
        }
    }

    /// What a silent node said last is not shown as if it were so now.
    fn fresh<'a>(&self, watched: &'a Watched, now: Time) -> Option<&'a Sample> {
        let is_live = self.agent(watched, now) == AgentState::Live;
        watched.latest.as_deref().filter(|_| is_live)
    }

    fn status(&self, name: &NodeName, watched: &Watched, now: Time) -> NodeStatus {
        let gauge = |gauge| Some(reading(self.fresh(watched, now)?, gauge)?.round());
        let examined = watched.examined.as_deref();
        let checks = examined
            .iter()
            .flat_map(|examined| &examined.checkup.checks);
        let faults = checks.filter(|check| check.is_fault());
        NodeStatus {
            name: name.clone(),
            agent: self.agent(watched, now),
            heard: watched.heard,
            health: examined.map(|examined| examined.checkup.state()),
            checked: examined.map(|examined| examined.at),
            faults: faults
                .map(|check| format!("{}: {}", check.name, check.detail))
                .collect(),
            over_cap: examined.is_some_and(|examined| examined.over_cap),
            cpu_percent: gauge(Gauge::Cpu),
            memory_percent: gauge(Gauge::Memory),
            gpu_percent: gauge(Gauge::GpuBusy),
            throttled: watched
                .history
                .as_ref()
                .and_then(|history| history.throttled),
        }
    }

    pub fn statuses(&self, now: Time) -> Vec<NodeStatus> {
        let all = self.all();
        all.map(|(name, watched)| self.status(name, watched, now))
            .collect()
    }

    /// Without its regression tests, which the store has.
    pub fn sheet(&self, node: &NodeName, window: Window, now: Time) -> Option<NodeSheet> {
        let watched = self.nodes.get(node)?;
        let (start, step) = (History::start(window, now), shape(window).0);
        let curve = |gauge: Gauge| {
            let cells = (0..).zip(watched.history.as_ref()?.cells(window, now));
            let point = |index: u64, value| (start + Seconds(index * step.0), value);
            let points = cells.filter_map(|(index, cell)| Some(point(index, cell.value(gauge)?)));
            Some(Curve {
                title: gauge.title().to_owned(),
                unit: gauge.unit().to_owned(),
                given: None,
                points: points.collect(),
            })
            .filter(|curve| !curve.points.is_empty())
        };
        Some(NodeSheet {
            status: self.status(node, watched, now),
            checks: (watched.examined.iter())
                .flat_map(|one| one.checkup.checks.clone())
                .collect(),
            gpus: (self.fresh(watched, now).iter())
                .flat_map(|sample| sample.gpus.clone())
                .collect(),
            curves: Gauge::ALL.into_iter().filter_map(curve).collect(),
            benches: Vec::new(),
        })
    }

    /// Of the nodes in `only`, or of all that have been heard. A row of several has their mean, or
    /// their hottest GPU, and is marked if any was throttled.
    pub fn heat_map(
        &self,
        gauge: Gauge,
        window: Window,
        only: Option<&[String]>,
        now: Time,
    ) -> HeatMap {
        let only: Option<rustc_hash::FxHashSet<_>> =
            only.map(|names| names.iter().map(String::as_str).collect());
        let is_wanted = |name: &NodeName| {
            only.as_ref()
                .is_none_or(|only| only.contains(name.as_str()))
        };
        let nodes = self.all().filter(|(name, _)| is_wanted(name));
        let nodes: Vec<_> = nodes
            .filter_map(|(name, one)| Some((name, one.history.as_deref()?)))
            .collect();
        let (step, length) = shape(window);
        let row = |group: &[(&NodeName, &History)]| {
            let mut columns = vec![(0.0, 0.0_f32, 0.0, false); length];
            for (_, history) in group {
                for ((sum, most, count, throttled), cell) in
                    columns.iter_mut().zip(history.cells(window, now))
                {
                    *throttled |= cell.throttled;
                    if let Some(value) = cell.value(gauge) {
                        (*sum, *most, *count) = (*sum + value, most.max(value), *count + 1.0);
                    }
                }
            }
            let value = |&(sum, most, count, _): &(f32, f32, f32, bool)| {
                (count > 0.0).then(|| {
                    if gauge == Gauge::GpuTemperature {
                        most
                    } else {
                        sum / count
                    }
                })
            };
            HeatRow {
                nodes: group.iter().map(|&(name, _)| name.clone()).collect(),
                values: columns.iter().map(value).collect(),
                throttled: (0..)
                    .zip(&columns)
                    .filter_map(|(at, column)| column.3.then_some(at))
                    .collect(),
            }
        };
        HeatMap {
            start: History::start(window, now),
            step,
            rows: nodes
                .chunks(nodes.len().div_ceil(MOST_ROWS).max(1))
                .map(row)
                .collect(),
        }
    }

    pub fn metrics(&self, now: Time) -> String {
        let mut out = Exposition::default();
        let mut each = |name: &str, help, value: &dyn Fn(&Watched) -> Option<f64>| {
            out.family(format_args!("hpcsite_node_{name}"), help);
            for (node, value) in self
                .all()
                .filter_map(|(node, one)| Some((node, value(one)?)))
            {
                out.line(format_args!("node={}", Quoted(node.as_str())), value);
            }
        };
        each(
            "up",
            "Whether a node's agent, which has been heard before, is heard now.",
            &|one| {
                one.heard
                    .map(|_| (self.agent(one, now) == AgentState::Live).into())
            },
        );
        each(
            "checked_timestamp_seconds",
            "When a node was last checked.",
            &|one| Some(one.examined.as_ref()?.at.0 as f64),
        );
        each(
            "over_cap",
            "Whether a node fails, and the cap keeps it in service.",
            &|one| Some(one.examined.as_ref()?.over_cap.into()),
        );
        each(
            "throttled_timestamp_seconds",
            "When a fault last throttled a GPU of a node.",
            &|one| Some(one.history.as_ref()?.throttled?.0 as f64),
        );
        for (name, help, gauge) in [
            ("cpu_busy_ratio", "How busy a node's CPUs are.", Gauge::Cpu),
            (
                "memory_used_ratio",
                "How much of a node's memory is in use.",
                Gauge::Memory,
            ),
        ] {
            each(name, help, &|one| {
                Some(f64::from((reading(self.fresh(one, now)?, gauge)? * 10.0).round()) / 1000.0)
            });
        }
        let flows: [(_, fn(&Sample) -> _, _); 3] = [
            ("network", |sample| sample.network, ["received", "sent"]),
            ("infiniband", |sample| sample.fabric, ["received", "sent"]),
            ("disk", |sample| sample.disk, ["read", "written"]),
        ];
        for (what, flow, ways) in flows {
            for (at, way) in ways.into_iter().enumerate() {
                each(
                    &format!("{what}_{way}_bytes_per_second"),
                    "Over a node's latest sample.",
                    &|one| {
                        let sample = self.fresh(one, now)?;
                        Some(sample.rate(flow(sample)?[at].0).round())
                    },
                );
            }
        }
        self.faults(&mut out);
        let samples = self
            .all()
            .filter_map(|(node, one)| Some((node.as_str(), self.fresh(one, now)?)));
        out.gpus_and_jobs(&Vec::from_iter(samples));
        out.text
    }

    fn faults(&self, out: &mut Exposition) {
        out.family(
            "hpcsite_node_check_fault",
            "A check of a node that failed or hung.",
        );
        for (node, examined) in self
            .all()
            .filter_map(|(node, one)| Some((node, one.examined.as_ref()?)))
        {
            let faults = examined
                .checkup
                .checks
                .iter()
                .filter(|check| check.is_fault());
            let faults = faults.map(|check| (&check.name, check.state == CheckState::Failed));
            for (check, failed) in std::collections::BTreeSet::from_iter(faults) {
                let (node, state) = (
                    Quoted(node.as_str()),
                    if failed { "failed" } else { "hung" },
                );
                out.line(
                    format_args!("node={node},check={},state=\"{state}\"", Quoted(check)),
                    1,
                );
            }
        }
    }
}
