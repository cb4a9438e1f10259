//! The areas: what they hold, where that is heading, and what the purge spares.

use askama::Template;
use chart::{Series, Stroke, TimeChart, Unit};
use protocol::{
    AreaUse, AskExemption, DecideExemption, ExemptionState, GetStorage, Me, StorageUse, StorageView,
};
use site::{Bytes, Seconds, Time};

use super::project::TABS;
use super::shown::{Badge, Clipped, Dated, Sentence, Shown};
use crate::reply::{Outcome, Problem};
use crate::visit::Visit;

/// The fullest come first.
const MOST_LISTED: usize = 10;
/// How far a chart looks ahead.
const AHEAD: Seconds = Seconds(120 * Seconds::DAY.0);

#[derive(Template)]
#[template(path = "storage.html")]
struct Page<'a> {
    v: &'a Visit<'a>,
    me: &'a Me,
    view: StorageView,
}

impl Page<'_> {
    fn is_purged(&self) -> bool {
        self.view
            .areas
            .iter()
            .any(|area| area.purge_after_s.is_some())
    }
}

impl Badge for ExemptionState {
    fn looks(&self) -> (&'static str, &'static str) {
        (["warn", "good", "bad"][*self as usize], self.name())
    }
}

fn size(bytes: &u64) -> String {
    Bytes(*bytes).shown()
}

fn limit(used: &StorageUse) -> String {
    used.limit_bytes.map(Bytes).shown()
}

/// How full it has been, and its trend until it is full.
fn drawn(area: &AreaUse, v: &Visit) -> Option<String> {
    let (whole, &(last, _)) = (
        &area.whole,
        area.history.last().filter(|_| area.history.len() > 1)?,
    );
    let limit = whole.limit_bytes?.max(1) as f64;
    let (now, daily) = (
        whole.bytes as f64,
        whole.growth_bytes_a_day.unwrap_or(0) as f64,
    );
    let end = whole
        .full
        .filter(|&full| full > last)
        .map(|full| full.min(last + AHEAD));
    let ahead = end.map(|end| {
        vec![
            (last, now),
            (
                end,
                now + daily * end.since(last).0 as f64 / Seconds::DAY.0 as f64,
            ),
        ]
    });
    let series = |stroke, points: Vec<(Time, f64)>| Series {
        name: "Used",
        points: points
            .into_iter()
            .map(|(at, bytes)| (at, 100.0 * bytes / limit))
            .collect(),
        stroke,
    };
    let past = area
        .history
        .iter()
        .map(|&(at, bytes)| (at, bytes as f64))
        .collect();
    let chart = TimeChart {
        label: &format!("How full {} is", whole.name),
        zone: v.zone(),
        unit: Unit::Percent,
        series: [series(Stroke::Area, past)]
            .into_iter()
            .chain(ahead.map(|it| series(Stroke::Projection, it)))
            .collect(),
    };
    Some(chart.svg())
}

pub fn page(v: &Visit) -> Outcome {
    let (me, view) = (v.me()?, v.call(GetStorage)?);
    v.page("Storage", &Page { v, me, view })
}

fn until(v: &Visit) -> Outcome<Option<Time>> {
    v.form.read("until", |day| Time::parse_end(day, v.zone()))
}

pub fn ask(v: &Visit) -> Outcome {
    v.call_for_form(AskExemption {
        path: v.form.text("path").to_owned(),
        until: until(v)?
            .ok_or_else(|| Problem::invalid("the last day is missing", "fill it in"))?,
        reason: v.form.text("reason").to_owned(),
    })?;
    v.done(
        "/storage",
        "An administrator will decide. The files stay meanwhile.",
    )
}

pub fn decide(v: &Visit) -> Outcome {
    let exemption = v.call_for_form(DecideExemption {
        id: v.form.number("id")?.unwrap_or(0),
        grant: v.form.text("verdict") == "grant",
        until: None,
        note: v.form.text("note").to_owned(),
    })?;
    v.done(
        "/storage",
        &format!("The exemption is {}.", exemption.state.name()),
    )
}
