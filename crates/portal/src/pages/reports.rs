//! The centre's period in review, and a project's statements.

use askama::Template;
use jiff::ToSpan;
use protocol::{GetReport, GetSummary};
use site::Time;

use crate::reply::{self, Outcome, Problem};
use crate::visit::Visit;

#[derive(Template)]
#[template(path = "reports.html")]
struct Index<'a> {
    v: &'a Visit<'a>,
    years: Vec<i16>,
}

#[derive(Template)]
#[template(path = "report.html")]
struct Shown<'a> {
    title: &'a str,
    body: String,
    /// The query that selects this period.
    period: String,
}

/// From `year`, `month`, or `from` and `to`.
fn period(v: &Visit) -> Outcome<(Option<Time>, Option<Time>)> {
    let zone = v.zone();
    let calendar = |first: String, length: jiff::Span| -> Outcome<_> {
        let since = Time::parse(&first, zone)?;
        let until = since
            .civil(zone)
            .and_then(|first| zone.to_timestamp(first.checked_add(length).ok()?).ok());
        Ok((Some(since), until.map(|until| Time(until.as_second()))))
    };
    match (v.query.given("year"), v.query.given("month")) {
        (Some(year), _) => calendar(format!("{year}-01-01"), 1.year()),
        (_, Some(month)) => calendar(format!("{month}-01"), 1.month()),
        _ => Ok((
            v.query.read("from", |day| Time::parse(day, zone))?,
            v.query.read("to", |day| Time::parse_end(day, zone))?,
        )),
    }
}

/// The file that the query's `format` asks for, if it asks for one.
fn file<T: serde::Serialize>(
    v: &Visit,
    stem: &str,
    data: &T,
    html: fn(&T) -> String,
    csv: fn(&T) -> String,
) -> Option<Outcome> {
    let format = v.query.given("format")?;
    let (kind, body) = match format {
        "html" => (reply::HTML, html(data)),
        // The mark tells a spreadsheet that Thai text is UTF-8.
        "csv" => (
            reply::CSV,
            format!("\u{feff}{}", csv(data).trim_start_matches('\u{feff}')),
        ),
        "json" => (
            reply::JSON,
            serde_json::to_string_pretty(data).unwrap_or_default(),
        ),
        _ => {
            return Some(Err(Problem::missing(
                "there is no such format",
                "choose html, csv or json",
            )));
        }
    };
    Some(Ok(reply::download(&format!("{stem}.{format}"), kind, body)))
}

pub fn index(v: &Visit) -> Outcome {
    let this = Time::now().civil(v.zone()).map_or(0, |now| now.year());
    v.page(
        "Reports",
        &Index {
            v,
            years: (this - 3..=this).rev().collect(),
        },
    )
}

pub fn review(v: &Visit) -> Outcome {
    let (since, until) = period(v)?;
    let since = since.ok_or_else(|| {
        Problem::invalid(
            "a report needs a first day",
            "choose a year, or give the day",
        )
    })?;
    let report = v.call(GetReport {
        since,
        until: until.unwrap_or_else(Time::now),
    })?;
    let stem = format!("{}-from-{}", v.site.name, since.day(v.zone()));
    file(v, &stem, &report, report::html, report::csv).unwrap_or_else(|| {
        let title = format!(
            "{} in review",
            report::period_name(report.since, report.until, v.zone())
        );

        v.page(
            &title,
            &Shown {
                title: &title,
                body: report::body(&report),
                period: v.query.encode(&[]),
            },
        )
    })
}

pub fn statement(v: &Visit) -> Outcome {
    let ((since, until), project) = (period(v)?, v.project()?.name);
    let summary = v.call(GetSummary {
        project: project.to_string(),
        since,
        until,
    })?;
    let stem = format!(
        "{project}-{}",
        since.map_or("whole".to_owned(), |since| since.day(v.zone()))
    );
    file(
        v,
        &stem,
        &summary,
        report::statement::html,
        report::statement::csv,
    )
    .unwrap_or_else(|| {
        let title = report::statement::title(&summary);
        v.page(
            &title,
            &Shown {
                title: &title,
                body: report::statement::body(&summary),
                period: v.query.encode(&[]),
            },
        )
    })
}
