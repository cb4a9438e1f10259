//! Rehearsals as people read them.

use std::io::{self, Write};

use jiff::tz::TimeZone;
use twin::compare::{Comparison, Difference, Verdict};
use twin::placement::Trial;
use twin::size::{Candidate, Search};
use twin::summary::{Figures, Summary, TypeUse, duration};
use twin::workload::Counts;

use crate::output;

/// `--json` has them all.
const MOST_PROJECTS: usize = 10;

fn percent(share: f64) -> String {
    format!("{:.1}%", share * 100.0)
}

pub fn oddities(counts: &Counts) {
    counts
        .iter()
        .for_each(|(oddity, count)| output::note(format_args!("note: {count} {}", oddity.rule())));
}

fn write_oddities(out: &mut dyn Write, title: &str, counts: &Counts) -> io::Result<()> {
    if !counts.is_empty() {
        writeln!(out, "\n{title}:")?;
    }
    counts
        .iter()
        .try_for_each(|(oddity, count)| writeln!(out, "  {count} {}", oddity.rule()))
}

fn use_of(kinds: &[TypeUse]) -> String {
    let each = kinds.iter().map(|kind| {
        format!(
            "{} {}{}",
            kind.name,
            percent(kind.utilisation),
            if kind.underused { " (underused)" } else { "" }
        )
    });
    each.collect::<Vec<_>>().join(", ")
}

pub fn summary(out: &mut dyn Write, summary: &Summary, zone: &TimeZone) -> io::Result<()> {
    let Summary {
        site,
        cores,
        policy,
        since,
        until,
        all,
        ..
    } = summary;
    writeln!(
        out,
        "{} jobs on the {cores} cores of {site}, under policy {}, from {} to {}.",
        all.jobs,
        policy.name(),
        since.day(zone),
        until.day(zone)
    )?;
    writeln!(
        out,
        "  Utilisation  {}: {}",
        percent(summary.utilisation),
        use_of(&summary.node_types)
    )?;
    for (label, lost) in [("Preempted", summary.preempted), ("Failed", summary.failed)]
        .into_iter()
        .filter(|(_, lost)| lost.runs > 0)
    {
        writeln!(
            out,
            "  {label:<12} {} runs, of {} core-hours",
            lost.runs,
            report::hours(lost.core_s)
        )?;
    }
    if let Some(kwh) = summary.energy_kwh {
        writeln!(out, "  Energy       {} kWh", report::count(kwh as u64))?;
    }
    let row = |name: String, figures: &Figures| {
        let [a, b, c, d, e, f, g] = figures.cells();
        [name, a, b, c, d, e, f, g]
    };
    let kinds = [
        ("partition ", &summary.partitions[..]),
        ("", &summary.sizes),
        (
            "project ",
            &summary.projects[..summary.projects.len().min(MOST_PROJECTS)],
        ),
    ];
    let rows = kinds.into_iter().flat_map(|(kind, groups)| {
        groups
            .iter()
            .map(move |group| row(format!("{kind}{}", group.name), &group.figures))
    });
    let [a, b, c, d, e, f, g] = Figures::HEADINGS.map(|heading| format!(">{heading}"));
    writeln!(out)?;
    output::table(
        out,
        ["", &a, &b, &c, &d, &e, &f, &g],
        [row("all".to_owned(), all)].into_iter().chain(rows),
    )?;
    write_oddities(out, "Odd jobs", &summary.oddities)
}

pub fn comparison(out: &mut dyn Write, comparison: &Comparison) -> io::Result<()> {
    let sides = [("A", &comparison.a), ("B", &comparison.b)];
    let rows = sides.map(|(side, one)| {
        let lost = report::hours(one.preempted.core_s + one.failed.core_s);
        let energy = one
            .energy_kwh
            .map_or("-".to_owned(), |kwh| report::count(kwh as u64));
        [
            side.to_owned(),
            one.cores.to_string(),
            one.all.jobs.to_string(),
            percent(one.utilisation),
            duration(one.all.mean_wait_s),
            report::whole(one.all.su),
            lost,
            energy,
        ]
    });
    output::table(
        out,
        [
            "",
            ">Cores",
            ">Jobs",
            ">Utilisation",
            ">Mean wait",
            ">SU",
            ">Lost core-hours",
            ">kWh",
        ],
        rows,
    )?;

    let signed = |seconds: f64| {
        format!(
            "{}{}",
            if seconds < 0.0 { "-" } else { "+" },
            duration(seconds)
        )
    };
    let row = |kind: &str, one: &Difference| {
        let interval = one.interval_s.map_or("-".to_owned(), |[low, high]| {
            format!("{} to {}", signed(low), signed(high))
        });
        let price = format!(
            "{:+.1}%",
            100.0 * (one.su_b - one.su_a).0 as f64 / one.su_a.0.max(1) as f64
        );
        [
            format!("{kind}{}", one.name),
            one.jobs.to_string(),
            duration(one.mean_wait_a_s),
            duration(one.mean_wait_b_s),
            interval,
            price,
            one.verdict.name().to_owned(),
        ]
    };
    let with = |verdict| {
        comparison
            .projects
            .iter()
            .filter(move |one| one.verdict == verdict)
    };
    let projects = with(Verdict::Gains)
        .take(MOST_PROJECTS / 2)
        .chain(with(Verdict::Loses).rev().take(MOST_PROJECTS / 2));
    let rows = [row("", &comparison.all)].into_iter().chain(
        comparison
            .partitions
            .iter()
            .map(|one| row("partition ", one)),
    );
    let rows = rows
        .chain(comparison.sizes.iter().map(|one| row("", one)))
        .chain(projects.map(|one| row("project ", one)));
    writeln!(out)?;
    output::table(
        out,
        [
            "",
            ">Jobs",
            ">Wait in A",
            ">Wait in B",
            ">95% of B - A",
            ">SU",
            "With B",
        ],
        rows,
    )?;
    let [gain, lose] = [Verdict::Gains, Verdict::Loses].map(|verdict| with(verdict).count());
    writeln!(
        out,
        "\nOf {} projects, {gain} gain and {lose} lose. One in twenty would seem to by chance.",
        comparison.projects.len()
    )?;
    sides.into_iter().try_for_each(|(side, one)| {
        write_oddities(out, &format!("Odd jobs under {side}"), &one.oddities)
    })
}

pub fn search(out: &mut dyn Write, search: &Search) -> io::Result<()> {
    let power = search
        .power_kw
        .map(|kw| format!(" and {kw} kW"))
        .unwrap_or_default();
    let budget = format!(
        "{} {}",
        report::count(search.budget as u64),
        search.currency
    );
    writeln!(
        out,
        "Of {} mixes within {}{power}, {} were too small for the workload.\n",
        search.tried,
        budget.trim_end(),
        search.too_small
    )?;
    let row = |label: &str, one: &Candidate| {
        let kinds = one.node_types.iter().map(|kind| {
            format!(
                "{} {} ({:.0}%)",
                kind.nodes,
                kind.name,
                kind.utilisation * 100.0
            )
        });
        [
            label.to_owned(),
            report::count(one.price as u64),
            format!("{:.1}", one.peak_kw),
            duration(one.mean_wait_s),
            kinds.collect::<Vec<_>>().join(", "),
        ]
    };
    let rows = search
        .present
        .iter()
        .map(|one| row("site file", one))
        .chain(search.best.iter().map(|one| row("", one)));
    output::table(
        out,
        ["", ">Price", ">kW", ">Mean wait", "Nodes (and their use)"],
        rows,
    )
}

pub fn placements(out: &mut dyn Write, trial: &Trial) -> io::Result<()> {
    let any = &trial.placements[0];
    let rows = trial.placements.iter().map(|one| {
        [
            one.placement.to_owned(),
            percent(one.utilisation),
            duration(one.mean_wait_s),
            percent(one.full_utilisation),
            format!(
                "{:+.1}",
                100.0 * (one.full_utilisation - any.full_utilisation)
            ),
            format!("{:.1}", one.shared_links),
            format!("{:+.1}%", 100.0 * (one.run_time / any.run_time - 1.0)),
        ]
    });
    let headings = [
        "Placement",
        ">Utilisation",
        ">Mean wait",
        ">With a full queue",
        ">Points",
        ">Shared links",
        ">Run time",
    ];
    output::table(out, headings, rows)?;
    writeln!(
        out,
        "\nPoints and run time are against `any`. Run time is of jobs of several nodes, if {:.0}% of it is {}\n\
         traffic; it is not fed back into the waits.",
        100.0 * trial.communication,
        trial.pattern
    )?;
    write_oddities(out, "Odd jobs", &trial.oddities)
}
