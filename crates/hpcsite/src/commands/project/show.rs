//! Projects as people read them.

use std::io::{self, Write};

use jiff::tz::TimeZone;
use protocol::{Member, ProjectView, Stage};
use site::text::printable;
use site::{Su, Time};

use crate::commands::receipt;
use crate::output;

pub fn write_list(out: &mut dyn Write, projects: &[ProjectView]) -> io::Result<()> {
    if projects.is_empty() {
        output::note(
            "You are in no project. Ask for one with `hpcsite proposal new`; an administrator makes one with `hpcsite project add NAME --member USER --grant SU`.",
        );
    }
    let rows = projects.iter().map(
        |ProjectView {
             name,
             description,
             members,
             balance,
             stage,
             ..
         }| {
            let remaining = if balance.unlimited {
                "unlimited".to_owned()
            } else {
                balance.remaining_su.to_string()
            };
            [
                name.to_string(),
                members.len().to_string(),
                balance.used_su.to_string(),
                balance.held_su.to_string(),
                remaining,
                stage.name().to_owned(),
                description.clone(),
            ]
        },
    );
    output::table(
        out,
        [
            "Project",
            ">Members",
            ">Used(SU)",
            ">Held(SU)",
            ">Remaining(SU)",
            "Stage",
            "Description",
        ],
        rows,
    )
}

pub fn write_project(
    out: &mut dyn Write,
    project: &ProjectView,
    zone: &TimeZone,
) -> io::Result<()> {
    let ProjectView {
        name,
        description,
        shares,
        members,
        balance,
        grants,
        stage,
        profile,
        warnings,
        ..
    } = project;
    warnings.iter().for_each(output::warn);
    writeln!(
        out,
        "Project {name}{}{}",
        if description.is_empty() { "" } else { ": " },
        printable(description)
    )?;
    let names: Vec<_> = members
        .iter()
        .map(
            |Member {
                 user, lead, cap_su, ..
             }| {
                let cap = cap_su
                    .map(|cap| format!(" (up to {cap} SU)"))
                    .unwrap_or_default();
                format!("{user}{}{cap}", if *lead { " (lead)" } else { "" })
            },
        )
        .collect();
    writeln!(
        out,
        "  Members  {}",
        if names.is_empty() {
            "none".to_owned()
        } else {
            names.join(", ")
        }
    )?;
    let ends = profile.ends.map(|ends| ends.last_day(zone));
    let closed = profile
        .closed
        .as_ref()
        .map(|closed| format!("{} by {}", closed.at.day(zone), closed.by));
    let facts = [
        ("Field", Some(profile.field.clone())),
        ("At", Some(profile.institution.clone())),
        (
            "Storage",
            (profile.storage_bytes.0 > 0).then(|| profile.storage_bytes.to_string()),
        ),
        (
            if *stage == Stage::Expired {
                "Ended"
            } else {
                "Last day"
            },
            ends,
        ),
        ("Closed", closed),
        ("Shares", Some(shares.to_string())),
    ];
    for (label, fact) in facts {
        if let Some(fact) = fact.filter(|fact| !fact.is_empty()) {
            writeln!(out, "  {label:<8} {}", printable(&fact))?;
        }
    }
    writeln!(out, "  Used     {} SU", balance.used_su)?;
    writeln!(out, "  Left     {}", receipt::left(balance))?;
    for (label, amount) in [
        ("To come", balance.upcoming_su),
        ("Expired", balance.expired_su),
    ] {
        if amount > Su::ZERO {
            writeln!(out, "  {label}  {amount} SU")?;
        }
    }
    for (number, publication) in (1..).zip(&profile.publications) {
        writeln!(
            out,
            "  Paper {number:<2} {}",
            printable(&publication.citation)
        )?;
    }
    if grants.is_empty() {
        return Ok(());
    }
    writeln!(out)?;
    let show = |time: Option<Time>| time.map_or("-".to_owned(), |time| time.show(zone));
    let rows = grants.iter().map(|grant| {
        [
            grant.id.0.to_string(),
            grant.amount.to_string(),
            grant.remaining.to_string(),
            show(grant.period.starts),
            show(grant.period.ends),
        ]
    });
    output::table(
        out,
        [">  Grant", ">Amount(SU)", ">Left(SU)", "Starts", "Expires"],
        rows,
    )
}
