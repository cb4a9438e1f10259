//! The nodes as their agents and their checks show them.

use askama::Template;
use chart::{Heat, HeatRow, Series, Stroke, TimeChart, Unit};
use protocol::{
    AgentState, Curve, Gauge, GetHeatMap, GetNodeSheet, GetNodeStatus, Me, NodeSheet, NodeStatus,
    Window,
};
use site::{Seconds, Time, hostlist};

use super::admin::tabs;
use super::shown::{Badge, Clipped, Dated, Shown};
use crate::reply::Outcome;
use crate::visit::Visit;

/// Those with something wrong come first.
const MOST_LISTED: usize = 100;

#[derive(Template)]
#[template(path = "nodes.html")]
struct Nodes<'a> {
    v: &'a Visit<'a>,
    me: &'a Me,
    gauge: Gauge,
    window: Window,
    map: Option<String>,
    nodes_a_row: usize,
    /// How many are live, are stale, fail their checks, and were throttled within a day.
    counts: [usize; 4],
    listed: Vec<NodeStatus>,
    total: usize,
}

#[derive(Template)]
#[template(path = "node.html")]
struct Node<'a> {
    v: &'a Visit<'a>,
    me: &'a Me,
    window: Window,
    sheet: NodeSheet,
}

impl Nodes<'_> {
    fn query(&self, gauge: &Gauge, window: &Window) -> String {
        let rest = self.v.query.encode(&["gauge", "window"]);
        let query = format!("?gauge={}&window={}&{rest}", gauge.name(), window.name());
        query.trim_end_matches('&').to_owned()
    }
}

fn was_throttled(node: &NodeStatus) -> bool {
    (node.throttled).is_some_and(|at| Time::now().since(at) < Seconds::DAY)
}

fn percent(value: &Option<f32>) -> String {
    value.map_or("–".to_owned(), |value| format!("{value:.0}%"))
}

pub fn heading(curve: &Curve) -> String {
    match curve.unit.as_str() {
        "" | "%" => curve.title.clone(),
        unit => format!("{}, in {unit}", curve.title),
    }
}

pub fn drawn(curve: &Curve, v: &Visit) -> String {
    let used = Series {
        name: "Used",
        stroke: Stroke::Area,
        points: (curve.points.iter())
            .map(|&(at, value)| (at, value.into()))
            .collect(),
    };
    let ends = || curve.points.first().into_iter().chain(curve.points.last());
    let given = curve.given.map(|given| Series {
        name: "Asked for",
        stroke: Stroke::Line,
        points: ends().map(|&(at, _)| (at, given.into())).collect(),
    });
    let chart = TimeChart {
        label: &heading(curve),
        zone: v.zone(),
        unit: if curve.unit == "%" {
            Unit::Percent
        } else {
            Unit::Number
        },
        series: [used].into_iter().chain(given).collect(),
    };
    chart.close_up()
}

fn window(v: &Visit) -> Outcome<Window> {
    Ok(v.query.optional("window")?.unwrap_or(Window::Hour))
}

pub fn all(v: &Visit) -> Outcome {
    let (gauge, window) = (v.query.optional("gauge")?.unwrap_or(Gauge::Cpu), window(v)?);
    let nodes = v.query.given("nodes").map(str::to_owned);
    let only = nodes.as_deref().map(hostlist::expand).transpose()?;
    let only = only.map(std::collections::BTreeSet::from_iter);
    let map = v.call(GetHeatMap {
        gauge,
        window,
        nodes,
    })?;
    let mut listed = v.call(GetNodeStatus)?;
    listed.retain(|node| {
        only.as_ref()
            .is_none_or(|only| only.contains(node.name.as_str()))
    });
    let troubles = |node: &NodeStatus| {
        let is = |state| node.agent == state;
        [
            is(AgentState::Live),
            is(AgentState::Stale),
            !node.faults.is_empty(),
            was_throttled(node),
        ]
    };
    let counts = std::array::from_fn(|at| listed.iter().filter(|node| troubles(node)[at]).count());
    let total = listed.len();
    listed.sort_by_key(|node| (!node.over_cap, !troubles(node)[1..].contains(&true)));
    listed.truncate(MOST_LISTED);
    let rows = map.rows.iter().map(|row| HeatRow {
        label: row
            .nodes
            .first()
            .map(ToString::to_string)
            .unwrap_or_default(),
        values: &row.values,
        marked: &row.throttled,
    });
    let heat = Heat {
        label: &format!(
            "{} on each node over the last {}",
            gauge.title(),
            window.name()
        ),
        zone: v.zone(),
        start: map.start,
        step: map.step,
        unit: gauge.unit(),
        mark: "a GPU was throttled",
        rows: rows.collect(),
    };
    let page = Nodes {
        v,
        me: v.me()?,
        map: (!map.rows.is_empty()).then(|| heat.svg()),
        nodes_a_row: map.rows.first().map_or(1, |row| row.nodes.len()),
        gauge,
        window,
        counts,
        listed,
        total,
    };
    v.page("Nodes", &page)
}

pub fn one(v: &Visit) -> Outcome {
    let (node, window) = (v.parsed("node")?, window(v)?);
    let page = Node {
        v,
        me: v.me()?,
        sheet: v.call(GetNodeSheet { node, window })?,
        window,
    };
    v.page(page.sheet.status.name.as_str(), &page)
}
