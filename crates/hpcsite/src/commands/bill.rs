//! `bill`: prices saved `sacct` output, with no centre and no Slurm.

use std::fs::File;
use std::io::{self, IsTerminal, Write};
use std::path::{Path, PathBuf};

use centre::Home;
use jiff::tz::TimeZone;
use site::text::{csv_cell, printable};
use site::{ParseError, Rate, Site};
use slurm::accounting::{Calendar, DUMP_COMMAND, DateOrder};
use slurm::bill::{Bill, By, Sum, Tally};

use super::Global;
use crate::failure::{Failure, Outcome};
use crate::output;

/// How many runaways are named on the terminal. The JSON has them all.
const MOST_NAMED: usize = 10;

#[derive(clap::Args)]
#[command(after_help = format!("To make a dump:\n  {DUMP_COMMAND} > jobs.sacct"))]
pub struct Args {
    /// What sacct printed, perhaps gzipped or saved by a spreadsheet; - is standard input
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
    /// Break it down by project, user, partition, month or cluster, or several
    #[arg(
        long,
        value_name = "WHAT",
        value_delimiter = ',',
        default_value = "project"
    )]
    by: Vec<By>,
    /// Report as CSV
    #[arg(long)]
    csv: bool,
    /// A rate in place of the site file's, such as "old=2 SU/core-min"
    #[arg(long, value_name = "PARTITION=RATE", value_parser = named_rate)]
    rate: Vec<(String, Rate)>,
    /// How to read a date such as 01/07/2019
    #[arg(long, value_name = "ORDER")]
    dates: Option<Dates>,
    /// The zone of the dump's times [default: the site's]
    #[arg(long, value_name = "ZONE", value_parser = TimeZone::get)]
    timezone: Option<TimeZone>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Dates {
    DayFirst,
    MonthFirst,
}

fn named_rate(text: &str) -> Result<(String, Rate), ParseError> {
    let error = || {
        ParseError::about(
            text,
            "names no partition",
            "write it like \"old=2 SU/core-min\"",
        )
    };
    let (partition, rate) = text.split_once('=').ok_or_else(error)?;
    Ok((partition.trim().to_owned(), rate.parse()?))
}

pub fn main(global: &Global, args: Args) -> Outcome {
    if args.csv && global.json {
        return Err(Failure::new("--csv and --json are two formats", "choose one").usage());
    }
    let site = Site::load(&global.site_file(&Home::find()?))?.site;
    let calendar = Calendar {
        zone: args.timezone.unwrap_or_else(|| site.timezone.clone()),
        order: args.dates.map(|dates| match dates {
            Dates::DayFirst => DateOrder::DayFirst,
            Dates::MonthFirst => DateOrder::MonthFirst,
        }),
    };
    let mut by = Vec::new();
    for way in args.by {
        by.extend((!by.contains(&way)).then_some(way));
    }
    let mut tally = Tally::new(&site, &args.rate, &by);
    for path in &args.files {
        if path == Path::new("-") {
            if io::stdin().is_terminal() {
                output::note("Reading from the terminal; Ctrl-D ends it.");
            }
            tally.read("stdin", Ok(io::stdin().lock()), calendar.clone());
        } else {
            tally.read(&path.to_string_lossy(), File::open(path), calendar.clone());
        }
    }
    let bill = tally.finish().map_err(Failure::plain)?;
    let status = output::report(global.json, &bill, |out, bill| {
        if args.csv {
            csv(out, &by, bill)
        } else {
            table(out, &by, bill)
        }
    })?;
    remarks(&bill)
        .iter()
        .for_each(|remark| output::note(printable(remark)));
    Ok(status)
}

fn figures(sum: Sum) -> [String; 3] {
    [
        sum.runs.to_string(),
        sum.su.to_string(),
        sum.lost.to_string(),
    ]
}

fn csv(out: &mut dyn Write, by: &[By], bill: &Bill) -> io::Result<()> {
    let headings: Vec<_> = by.iter().map(|by| by.name()).collect();
    writeln!(out, "{},runs,su,lost_by_slurm_su", headings.join(","))?;
    bill.groups.iter().try_for_each(|group| {
        let labels: Vec<_> = group
            .labels
            .iter()
            .map(|(_, label)| csv_cell(label))
            .collect();
        writeln!(out, "{},{}", labels.join(","), figures(group.sum).join(","))
    })
}

fn table(out: &mut dyn Write, by: &[By], bill: &Bill) -> io::Result<()> {
    let headings = by.iter().map(|by| by.name().to_uppercase()).collect();
    let labels = bill.groups.iter().map(|group| {
        group
            .labels
            .iter()
            .map(|(_, label)| printable(label).into_owned())
            .collect()
    });
    let labels: Vec<Vec<String>> = [headings].into_iter().chain(labels).collect();
    let width = |column: usize| {
        labels
            .iter()
            .map(|row| row[column].chars().count())
            .max()
            .unwrap_or(0)
    };
    let widths: Vec<_> = (0..by.len()).map(width).collect();
    let joined = |row: &[String]| {
        row.iter()
            .zip(&widths)
            .map(|(label, &width)| format!("{label:width$}"))
            .collect::<Vec<_>>()
            .join("  ")
    };

    let sums = labels[1..]
        .iter()
        .map(|row| joined(row))
        .zip(bill.groups.iter().map(|group| group.sum));
    let rows = sums
        .chain([("Total".to_owned(), bill.total)])
        .map(|(label, sum)| {
            let [runs, su, lost] = figures(sum);
            [label, runs, su, lost]
        });
    output::table(
        out,
        [&joined(&labels[0]), ">RUNS", ">SU", ">LOST BY SLURM"],
        rows,
    )
}

fn remarks(bill: &Bill) -> Vec<String> {
    let mut remarks = Vec::new();
    if bill.total.lost > site::Su::ZERO {
        remarks.push(format!(
            "Slurm cuts each run's billing to an integer, and so missed {} of these SU.",
            bill.total.lost
        ));
    }
    let counts = [
        (bill.free_runs, "Runs that the site does not charge for"),
        (bill.unfinished, "Runs still going on, priced so far"),
        (bill.never_ran, "Jobs that had not run"),
        (bill.repeats, "Repeated rows, counted once"),
        (
            bill.billing_disagrees,
            "Runs whose billing in Slurm is not the site file's rate",
        ),
    ];
    remarks.extend(
        counts
            .iter()
            .filter(|(count, _)| *count > 0)
            .map(|(count, what)| format!("{what}: {count}.")),
    );
    remarks.extend(bill.runaways.iter().take(MOST_NAMED).map(|run| {
        format!("warning: job {} of {} is a runaway: still running after {}, it is charged to its limit of {}; `sacctmgr show runawayjobs` closes it", run.job, run.project, run.elapsed, run.limit)
    }));
    if bill.runaways.len() > MOST_NAMED {
        remarks.push(format!(
            "warning: {} runaways in all, which --json lists",
            bill.runaways.len()
        ));
    }
    remarks.extend(
        bill.warnings
            .iter()
            .map(|warning| format!("warning: {warning}")),
    );
    remarks
}
