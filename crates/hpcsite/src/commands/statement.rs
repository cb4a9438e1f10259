//! `statement`: a project's month in sums.

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use jiff::tz::TimeZone;
use protocol::{GetProjects, GetSummary, Spending, Summary};
use report::statement;
use site::text::printable;

use super::Global;
use super::receipt::counted;
use super::report::{Period, json, save};
use crate::client::Client;
use crate::failure::{Failure, Outcome};
use crate::output;

#[derive(clap::Args)]
#[command(
    after_help = "With no period, it is the project's whole life: its final statement, once it is closed."
)]
pub struct Args {
    /// The project's name
    #[arg(required_unless_present = "all")]
    project: Option<String>,
    /// Every project that you may read, each in a file of its own
    #[arg(long, conflicts_with = "project", requires = "into")]
    all: bool,
    /// Write PROJECT-PERIOD.txt, .html, .csv or .json in this folder
    #[arg(long, value_name = "DIR")]
    into: Option<PathBuf>,
    #[command(flatten)]
    period: Period,
    /// Report as CSV
    #[arg(long)]
    csv: bool,
    /// Report as a printable page
    #[arg(long)]
    html: bool,
}

#[derive(Clone, Copy)]
enum Format {
    Text,
    Json,
    Csv,
    Html,
}

impl Format {
    fn extension(self) -> &'static str {
        match self {
            Format::Text => "txt",
            Format::Json => "json",
            Format::Csv => "csv",
            Format::Html => "html",
        }
    }

    fn render(self, summary: &Summary, zone: &TimeZone) -> Outcome<String> {
        Ok(match self {
            Format::Json => json(summary)?,
            Format::Csv => statement::csv(summary),
            Format::Html => statement::html(summary),
            Format::Text => {
                let mut text = Vec::new();
                write_text(&mut text, summary, zone)?;
                String::from_utf8_lossy(&text).into_owned()
            }
        })
    }
}

pub fn main(global: &Global, args: Args) -> Outcome {
    let format = match (global.json, args.csv, args.html) {
        (false, false, false) => Format::Text,
        (true, false, false) => Format::Json,
        (false, true, false) => Format::Csv,
        (false, false, true) => Format::Html,
        _ => {
            return Err(
                Failure::new("--json, --csv and --html are three formats", "choose one").usage(),
            );
        }
    };
    let mut client = Client::connect()?;
    let zone = client.zone()?;
    let dates = args.period.read(&zone)?;
    let projects = match args.project {
        Some(project) => vec![project],
        None => {
            let all = client.call(GetProjects::default())?;
            all.iter().map(|project| project.name.to_string()).collect()
        }
    };
    if let Some(folder) = &args.into {
        std::fs::create_dir_all(folder).map_err(|error| {
            let cause = format!("cannot make {}: {error}", folder.display());
            Failure::new(cause, "name a folder that you may write to")
        })?;
    }
    for project in &projects {
        let summary = client.call(GetSummary {
            project: project.clone(),
            since: dates.since,
            until: dates.until,
        })?;
        let text = format.render(&summary, &zone)?;
        match &args.into {
            Some(folder) => {
                let name = format!("{}-{}.{}", summary.project, dates.label, format.extension());
                save(&folder.join(name), &text)?;
            }
            None => drop(output::print(|out| out.write_all(text.as_bytes()))?),
        }
    }
    if let Some(folder) = &args.into {
        let written = counted(projects.len() as u64, "statement");
        output::note(format_args!("Wrote {written} in {}.", folder.display()));
    }
    Ok(ExitCode::SUCCESS)
}

fn write_text(out: &mut dyn Write, summary: &Summary, zone: &TimeZone) -> io::Result<()> {
    let simulated = if summary.origin.simulated {
        " (simulated)"
    } else {
        ""
    };
    writeln!(out, "{}{simulated}", statement::title(summary))?;
    if !summary.description.is_empty() {
        writeln!(out, "{}", printable(&summary.description))?;
    }
    writeln!(out)?;
    let lines = statement::balance(summary).into_iter();
    output::table(
        out,
        ["Entry", ">SU"],
        lines.map(|(name, su)| [name.to_owned(), su.to_string()]),
    )?;
    for (heading, rows) in [("User", &summary.users), ("Partition", &summary.partitions)] {
        if !rows.is_empty() {
            let row = |name: &str, spending: &Spending| {
                let price = statement::price(summary, spending).unwrap_or_default();
                [name.to_owned(), spending.su.to_string(), price]
            };
            let rows = rows
                .iter()
                .map(|spending| row(statement::spender(spending), spending));
            let price = if summary.currency.is_some() {
                ">Price"
            } else {
                ""
            };
            writeln!(out)?;
            output::table(
                out,
                [heading, ">Used(SU)", price],
                rows.chain([row("All", &summary.used)]),
            )?;
        }
    }
    if !statement::is_whole_life(summary) {
        return Ok(());
    }
    if let Some(closing) = &summary.profile.closed {
        let (by, day, su) = (&closing.by, closing.at.day(zone), closing.returned_su);
        writeln!(
            out,
            "\n{by} closed the project on {day}, and {su} SU went back to the site."
        )?;
        writeln!(out, "{}", output::paragraph(&closing.report))?;
    }
    if !summary.profile.publications.is_empty() {
        writeln!(out, "\nPublications")?;
    }
    for (number, publication) in (1..).zip(&summary.profile.publications) {
        writeln!(out, "{number:>3}. {}", printable(&publication.citation))?;
    }
    Ok(())
}
