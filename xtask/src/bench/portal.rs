//! The portal of a centre with a long history: its pages, its report, and what readers cost jobs.

use std::time::Duration;

use anyhow::{Context, Result};
use jiff::ToSpan;

use super::figure::{Amount, Figure, Target};
use super::history::{self, History};
use super::visitor::{Visit, Visitor};
use super::{median, readers};
use crate::centre::Centre;

/// One of the dump's users in `p1`.
const MEMBER: &str = "u5";
const SAMPLES: usize = 40;

const MEMBERS_PAGES: &[&str] = &[
    "/",
    "/account",
    "/free",
    "/guide",
    "/jobs",
    "/jobs?project=p1",
    "/jobs/{job}",
    "/projects",
    "/projects/p1",
    "/projects/p1/statement",
    "/projects/p1/statement?month={month}",
    "/proposals",
    "/propose",
    "/queue",
    "/submit",
];
const STAFFS_PAGES: &[&str] = &[
    "/admin",
    "/admin/log",
    "/admin/people",
    "/proposals/1",
    "/reports",
];

pub fn run(history: &History) -> Result<Vec<Figure>> {
    let centre = history.centre();
    centre.shell.ok(&format!(
        "hpcsite project member add p1 {MEMBER} && hpcsite wallet grant p1 1000000000 && \
         hpcsite project set p1 --limited && \
         hpcsite proposal new more --description More --su 1 --case 'For its page.'"
    ))?;
    let newest = Visitor::sign_in(&centre, MEMBER)?.first_job()?;
    let mut figures = pages(&centre, "on Slurm", &newest)?;
    figures.extend(report(&Visitor::sign_in(&centre, "root")?)?);

    // Only the embedded engine's jobs pass through the thread that readers use.
    let centre = history.leave_slurm()?;
    let job = centre
        .shell
        .ok("sbatch -A p1 --parsable --wait --wrap hostname")?;
    figures.extend(pages(&centre, "embedded", &job)?);
    let paths = paths(MEMBERS_PAGES, &job)?;
    figures.push(readers::cost(
        &centre,
        &Visitor::sign_in(&centre, MEMBER)?,
        &paths,
    )?);
    Ok(figures)
}

fn paths(patterns: &[&str], job: &str) -> Result<Vec<String>> {
    let month = super::dump::today()
        .checked_sub(1.month())?
        .strftime("%Y-%m");
    let fill = |pattern: &&str| crate::shell::fill(pattern, &[("job", &job), ("month", &month)]);
    Ok(patterns.iter().map(fill).collect())
}

/// The slowest and the largest for each role. Every page's figures go to stderr.
fn pages(centre: &Centre, engine: &str, job: &str) -> Result<Vec<Figure>> {
    let roles = [
        ("A member's", MEMBER, MEMBERS_PAGES.to_vec()),
        (
            "An administrator's",
            "root",
            [MEMBERS_PAGES, STAFFS_PAGES].concat(),
        ),
    ];
    let mut figures = Vec::new();
    for (whose, user, patterns) in roles {
        let visitor = Visitor::sign_in(centre, user)?;
        let mut pages = Vec::new();
        for (pattern, path) in patterns.iter().zip(paths(&patterns, job)?) {
            let Visit { time, size } = at_95th_percentile(&visitor, &path)?;
            eprintln!("    {user:<6}{pattern:<40}{time:>10.1?}{size:>8} bytes");
            pages.push((pattern, time, size));
        }
        let slowest = pages.iter().max_by_key(|(_, time, _)| time);
        let largest = pages.iter().max_by_key(|(.., size)| size);
        let ((slowest, time, _), (largest, _, size)) = slowest.zip(largest).context("no pages")?;
        figures.extend([
            Figure::new(
                format!("{whose} slowest page, {engine}: `{slowest}`"),
                Amount::Time(*time),
            )
            .target(Target::Under(Amount::Time(Duration::from_millis(50)))),
            small(
                format!("{whose} largest page, {engine}: `{largest}`"),
                *size,
            ),
        ]);
    }
    Ok(figures)
}

fn at_95th_percentile(visitor: &Visitor, path: &str) -> Result<Visit> {
    let visits = (0..SAMPLES).map(|_| visitor.visit(path));
    let mut visits = visits.collect::<Result<Vec<_>>>()?;
    visits.sort_by_key(|visit| visit.time);
    Ok(visits.swap_remove((SAMPLES * 95).div_ceil(100) - 1))
}

fn small(what: impl Into<String>, size: u64) -> Figure {
    Figure::new(what, Amount::Bytes(size)).target(Target::Under(Amount::Bytes(150_000)))
}

fn report(administrator: &Visitor) -> Result<[Figure; 3]> {
    let first = super::dump::today().checked_sub(i32::from(history::DAYS).days())?;
    let page = format!("/reports/review?from={first}");
    let quick = |what, path: &str| -> Result<Figure> {
        let time = median(5, || Ok(administrator.visit(path)?.time))?;
        let most = Amount::Time(Duration::from_secs(2));
        Ok(Figure::new(what, Amount::Time(time)).target(Target::Under(most)))
    };
    Ok([
        quick("A year's report, as a file", &format!("{page}&format=html"))?,
        quick("A year's report, as a page", &page)?,
        small("The size of that page", administrator.visit(&page)?.size),
    ])
}
