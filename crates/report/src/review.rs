//! The centre's period in review.

mod charts;
mod csv;
pub mod support;
mod tables;

use askama::Template;
use jiff::tz::TimeZone;
use protocol::{Hardware, Report};

pub use self::csv::csv;
use crate::figure::{self, count, duration, hours, percent};
use crate::page::{self, Document, Tile, period_name};

/// How many projects, fields and institutions a page of the portal lists.
const ROWS_ON_A_PAGE: usize = 25;

/// A whole document, which needs no other file.
pub fn html(report: &Report) -> String {
    let body = Body::new(report, usize::MAX);
    let period = period_name(report.since, report.until, &body.zone);
    let Hardware {
        nodes, cores, gpus, ..
    } = report.machine;
    let sizes = [(nodes, "node"), (cores, "core"), (gpus, "GPU")].into_iter();
    let sizes = sizes
        .filter(|&(number, _)| number > 0)
        .map(|(number, noun)| counted(number, noun));
    Document {
        title: format!("{}: {period} in review", report.origin.centre),
        subtitle: sizes.collect::<Vec<_>>().join(" · "),
        origin: &report.origin,
        body: body.to_string(),
    }
    .to_string()
}

/// The part below a page's own title. Its longest tables are cut short.
pub fn body(report: &Report) -> String {
    Body::new(report, ROWS_ON_A_PAGE).to_string()
}

#[derive(Template)]
#[template(path = "review.html")]
struct Body<'a> {
    report: &'a Report,
    zone: TimeZone,
    most_rows: usize,
}

impl<'a> Body<'a> {
    fn new(report: &'a Report, most_rows: usize) -> Body<'a> {
        let zone = page::zone(&report.origin);
        Body {
            report,
            zone,
            most_rows,
        }
    }

    fn is_empty(&self) -> bool {
        self.report.total.runs == 0 && self.report.machine.core_use.allocated_s == 0
    }

    fn measured(&self) -> String {
        let Report {
            measured_since,
            measured_until,
            ..
        } = self.report;
        format!(
            "{} to {}",
            measured_since.day(&self.zone),
            measured_until.last_day(&self.zone)
        )
    }

    fn tiles(&self) -> Vec<Tile> {
        let Report {
            machine,
            total,
            waits,
            ..
        } = self.report;
        let prompt = figure::share(waits.bands[0] + waits.bands[1], waits.jobs);
        let peak = machine.peak_day.map(|peak| {
            Tile::new(
                "Peak day",
                percent(peak.core_use.percent),
                peak.since.day(&self.zone),
            )
        });
        let utilisation = Tile::new(
            "Utilisation",
            percent(machine.core_use.percent),
            "of all cores",
        );
        let rest = [
            Tile::new(
                "Core-hours",
                hours(total.core_s),
                format!("and {} GPU-hours", hours(total.gpu_s)),
            ),
            Tile::new(
                "Runs",
                count(total.runs),
                format!("{} SU charged", figure::whole(total.su)),
            ),
            Tile::new(
                "Projects",
                count(total.projects),
                format!("with {}", counted(total.users, "user")),
            ),
            Tile::new(
                "Mean wait",
                duration(waits.mean_s),
                format!("{prompt:.0}% started within an hour"),
            ),
        ];
        [utilisation].into_iter().chain(peak).chain(rest).collect()
    }

    /// The name of each underused type of node, and what there is to say of it.
    fn underused(&self) -> Vec<(&str, String)> {
        let underused = self.report.node_types.iter().filter(|kind| kind.underused);
        let verdict = |kind: &Hardware| {
            let used = kind.core_use;
            let idle = used.capacity_s.saturating_sub(used.allocated_s);
            let machine = self.report.machine.core_use;
            let all_idle = machine
                .capacity_s
                .saturating_sub(machine.allocated_s)
                .max(idle);
            let busy = kind
                .days
                .iter()
                .filter(|day| day.core_use.percent >= protocol::UNDERUSED_PERCENT);
            format!(
                "{} of its cores were allocated, and half or more on {} of {}. Its {} stood idle for {} \
                 core-hours, which is {:.0}% of all the machine's idle time.",
                percent(used.percent),
                count(busy.count() as u64),
                counted(kind.days.len() as u64, "day"),
                counted(kind.nodes, "node"),
                hours(idle),
                figure::share(idle, all_idle),
            )
        };
        underused
            .map(|kind| (kind.name.as_str(), verdict(kind)))
            .collect()
    }
}

fn counted(number: u64, noun: &str) -> String {
    format!(
        "{} {noun}{}",
        count(number),
        if number == 1 { "" } else { "s" }
    )
}

/// A field or an institution may have been left blank.
fn stated(name: &str) -> &str {
    if name.is_empty() { "Not stated" } else { name }
}
