//! `report`: the centre's period in review.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use jiff::civil::Date;
use jiff::tz::TimeZone;
use jiff::{Span, ToSpan};
use protocol::GetReport;
use site::Time;
use site::text::quoted;

use super::Global;
use super::wallet::{end_of, start_of};
use crate::client::Client;
use crate::failure::{Failure, Outcome};
use crate::output;

#[derive(clap::Args)]
#[command(after_help = "With no period, it is this year so far.")]
pub struct Args {
    #[command(flatten)]
    period: Period,
    /// Report as CSV
    #[arg(long)]
    csv: bool,
    /// The file to write, or - for stdout [default: CENTRE-PERIOD.html; stdout for CSV and JSON]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
}

// In the site's time zone.
#[derive(clap::Args)]
pub struct Period {
    /// A calendar year, such as 2019
    #[arg(long, conflicts_with_all = ["month", "from", "to"])]
    year: Option<String>,
    /// A calendar month, such as 2019-07, or "last"
    #[arg(long, conflicts_with_all = ["from", "to"])]
    month: Option<String>,
    /// The first day or moment
    #[arg(long, alias = "since", value_name = "DATE")]
    from: Option<String>,
    /// The last day, or the moment before which to stop
    #[arg(long, alias = "until", value_name = "DATE")]
    to: Option<String>,
}

/// A period that has been read. An end that was not given is open.
pub struct Dates {
    pub since: Option<Time>,
    pub until: Option<Time>,
    /// For the name of a file.
    pub label: String,
}

impl Period {
    pub fn read(self, zone: &TimeZone) -> Outcome<Dates> {
        let wrong = |text: &str, what, example| {
            Failure::new(
                format!("{} is not a {what}", quoted(text)),
                format!("write it like {example}"),
            )
            .usage()
        };
        if let Some(year) = self.year {
            let first = Time::parse(&format!("{year}-01-01"), zone).ok();
            let dates =
                first.and_then(|first| Dates::calendar(date(first, zone)?, 1.year(), "%Y", zone));
            return dates.ok_or_else(|| wrong(&year, "year", "2019"));
        }
        if let Some(month) = self.month {
            let first = match month.as_str() {
                "last" => date(Time::now(), zone).and_then(|today| {
                    Some(today.first_of_month().yesterday().ok()?.first_of_month())
                }),
                _ => Time::parse(&month, zone)
                    .ok()
                    .and_then(|first| date(first, zone)),
            };
            let first = first.filter(|first| first.day() == 1);
            let dates = first.and_then(|first| Dates::calendar(first, 1.month(), "%Y-%m", zone));
            return dates.ok_or_else(|| wrong(&month, "month", "2019-07"));
        }
        let (since, until) = (start_of(self.from, zone)?, end_of(self.to, zone)?);
        let last = until.map_or("date".to_owned(), |until| until.last_day(zone));
        let first = since.map(|since| since.day(zone) + "-").unwrap_or_default();
        let label = format!("{first}to-{last}");
        Ok(Dates {
            since,
            until,
            label,
        })
    }
}

fn date(time: Time, zone: &TimeZone) -> Option<Date> {
    time.civil(zone).map(|civil| civil.date())
}

impl Dates {
    fn calendar(first: Date, length: Span, format: &str, zone: &TimeZone) -> Option<Dates> {
        let start = |day: Date| Some(Time(zone.to_timestamp(day.into()).ok()?.as_second()));
        Some(Dates {
            since: Some(start(first)?),
            until: Some(start(first.checked_add(length).ok()?)?),
            label: first.strftime(format).to_string(),
        })
    }
}

pub fn main(global: &Global, mut args: Args) -> Outcome {
    if global.json && args.csv {
        return Err(Failure::new("--csv and --json are two formats", "choose one").usage());
    }
    let mut client = Client::connect()?;
    let (zone, now) = (client.zone()?, Time::now());
    if let Period {
        year: year @ None,
        month: None,
        from: None,
        to: None,
    } = &mut args.period
    {
        *year = date(now, &zone).map(|today| today.year().to_string());
    }
    let Dates {
        since,
        until,
        label,
    } = args.period.read(&zone)?;
    let Some(since) = since else {
        return Err(Failure::new("a report needs a first day", "add --from DATE").usage());
    };
    let until = match until {
        Some(until) => until,
        None => Time::parse_end(&now.day(&zone), &zone)?,
    };
    let report = client.call(GetReport { since, until })?;
    let (text, default) = match (global.json, args.csv) {
        (true, _) => (json(&report)?, "-".to_owned()),
        (_, true) => (report::csv(&report), "-".to_owned()),
        _ => (
            report::html(&report),
            format!("{}-{label}.html", report.origin.centre),
        ),
    };
    let path = args.output.unwrap_or(default.into());
    if path == Path::new("-") {
        return output::print(|out| out.write_all(text.as_bytes()));
    }
    save(&path, &text)?;
    output::note(format_args!(
        "Wrote {}: {}, {:.1}% utilisation in {}.",
        path.display(),
        super::receipt::counted(report.total.runs, "run"),
        report.machine.core_use.percent,
        report::period_name(report.since, report.until, &zone),
    ));
    Ok(ExitCode::SUCCESS)
}

pub fn json(data: &impl serde::Serialize) -> Outcome<String> {
    Ok(serde_json::to_string_pretty(data).map_err(Failure::plain)? + "\n")
}

pub fn save(path: &Path, text: &str) -> Outcome<()> {
    std::fs::write(path, text).map_err(|error| {
        Failure::new(
            format!("cannot write {}: {error}", path.display()),
            "name a place that you may write to",
        )
    })
}
