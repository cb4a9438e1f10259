//! `storage purge` and `storage expiring`.

mod around;

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::{Mutex, PoisonError};

use centre::Home;
use site::{Area, Site, Time};
use storage::purge::{Doomed, Purge, Report, area_named};

use self::around::Around;
use super::walking::{Walking, tell};
use crate::client::Client;
use crate::commands::Global;
use crate::failure::{Failure, Outcome};
use crate::output::{self, Listing};

#[derive(clap::Args)]
pub struct Args {
    /// Its name or its path [default: every area that has a purge rule]
    #[arg(value_name = "AREA")]
    area: Option<PathBuf>,
    /// Do it. Without this, nothing is changed and nobody is warned
    #[arg(long)]
    apply: bool,
    /// Name each file that would go, now or after a warning
    #[arg(long, conflicts_with = "apply")]
    list: bool,
    /// Let up to this many files go, even if that is far more than usual
    #[arg(long, value_name = "FILES", requires = "apply")]
    allow: Option<u64>,
    /// This site has no centre, and so no exemptions and no mail
    #[arg(long)]
    alone: bool,
    #[command(flatten)]
    walking: Walking,
}

#[derive(clap::Args)]
pub struct Expiring {
    /// Its name or its path [default: every area that has a purge rule]
    #[arg(value_name = "AREA")]
    area: Option<PathBuf>,
    /// Others' files too, where you can see them
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    walking: Walking,
}

fn purged(site: &Site, name: Option<PathBuf>) -> Outcome<Vec<&Area>> {
    let all: Vec<_> = site
        .storage
        .areas
        .iter()
        .filter(|area| area.purge.is_some())
        .collect();
    match name {
        Some(name) => Ok(vec![area_named(&site.storage, &name)?]),
        None if all.is_empty() => Err(Failure::new(
            "no area has a purge rule",
            "add purge = { after = \"60d\" } to a scratch area",
        )),
        None => Ok(all),
    }
}

/// Streams the doomed files of one owner, or of all, in no order.
fn list(
    global: &Global,
    site: &Site,
    areas: &[&Area],
    uid: Option<u32>,
    walking: &Walking,
    is_alone: bool,
) -> Outcome {
    let heading = format!("{:<10}  {:<10}  {:>11}  Path", "Goes", "Last used", "Size");
    let (listing, zone) = (
        Mutex::new(Listing::new(global.json, heading)),
        &site.timezone,
    );
    let each = |file: Doomed| {
        if uid.is_none_or(|uid| uid == file.uid) {
            let line = || {
                format!(
                    "{}  {}  {:>11}  {}",
                    file.goes.day(zone),
                    file.last_used.day(zone),
                    site::Bytes(file.bytes),
                    file.path
                )
            };
            listing
                .lock()
                .unwrap_or_else(PoisonError::into_inner)
                .add(&file, line);
        }
    };
    for area in areas {
        walking.run(site.storage.scan_rate, false, |walk| {
            let purge = Purge::new(&site.storage, area, walk, Time::now())?;
            let mut around = Around::new(site, area, is_alone)?;
            around.spares_jobs = uid.is_none();
            Outcome::Ok(purge.list(&mut around, &each)?)
        })?;
    }
    listing
        .into_inner()
        .unwrap_or_else(PoisonError::into_inner)
        .finish("No file is about to go.")
}

pub fn expiring(global: &Global, Expiring { area, all, walking }: Expiring) -> Outcome {
    let site = super::site()?;
    let (areas, uid) = (purged(&site, area)?, nix::unistd::geteuid().as_raw());
    let has_centre = Client::connect().is_ok()
        || Home::find()?.store().exists()
        || areas.iter().any(|area| storage::keeper(area).is_some());
    list(
        global,
        &site,
        &areas,
        (!all).then_some(uid),
        &walking,
        !has_centre,
    )
}

pub fn main(global: &Global, args: Args) -> Outcome {
    let site = super::site()?;
    let areas = purged(&site, args.area.clone())?;
    if args.list {
        return list(global, &site, &areas, None, &args.walking, args.alone);
    }
    let (mut reports, mut has_failed) = (Vec::new(), false);
    for area in areas {
        match run(&site, area, &args) {
            Ok(report) => reports.push(report),
            Err(failure) => {
                failure.report("");
                has_failed = true;
            }
        }
    }
    output::report(global.json, &reports, |out, reports| {
        reports.iter().try_for_each(|it| write(out, it, &site))
    })?;
    for report in &reports {
        has_failed |= tell(&report.survey.missed) | tell(&report.left);
        if let Some(why) = &report.brake {
            let (area, files) = (&report.area, report.survey.going.files);
            let did = if report.dry_run {
                "would stop"
            } else {
                "stopped, with nothing done"
            };
            let remedy = format!(
                "look at `hpcsite storage purge {area} --list`; if that is right, add --allow {files} to --apply"
            );
            Failure::new(format!("the purge of {area} {did}: {why}"), remedy).report("");
            has_failed = true;
        }
    }
    if !args.apply && !reports.is_empty() {
        output::note("This was a dry run. --apply does it.");
    }
    Ok(ExitCode::from(u8::from(has_failed)))
}

fn run(site: &Site, area: &Area, args: &Args) -> Outcome<Report> {
    args.walking.run(site.storage.scan_rate, true, |walk| {
        let now = Time::now();
        let purge = Purge::new(&site.storage, area, walk, now)?;
        let mut around = Around::new(site, area, args.alone)?;
        if purge.ignores_reads() {
            output::warn(format_args!(
                "{} is mounted noatime, so reading a file does not keep it",
                area.name
            ));
        }
        if !args.apply {
            return Ok(purge.dry_run(&mut around)?);
        }
        around.must_see_all_jobs()?;
        let report = purge.apply(&mut around, args.allow.unwrap_or(0))?;
        let until = area.purge.as_ref().map_or(now, |rule| now + rule.grace);
        let told = around.announce(
            true,
            report
                .moved_of
                .iter()
                .map(|&(uid, moved)| (uid, moved, until)),
        );
        told.unwrap_or_else(|failure| {
            output::warn(format_args!(
                "owners were not told what has moved: {}",
                failure.cause
            ))
        });
        Ok(report)
    })
}

fn write(out: &mut dyn Write, report: &Report, site: &Site) -> io::Result<()> {
    let (survey, is_done) = (&report.survey, !report.dry_run && report.brake.is_none());
    writeln!(out, "{}: {}", report.area, survey.all)?;
    let lines = [
        match is_done {
            true => ("Moved to the holding area", report.moved),
            false => ("To move to the holding area", survey.going),
        },
        (
            if is_done {
                "Deleted from it"
            } else {
                "To delete from it"
            },
            report.deleted,
        ),
        ("To go after a warning", survey.coming),
        ("Exempt", survey.exempt),
        ("Spared for jobs", survey.in_use),
    ];
    lines
        .iter()
        .try_for_each(|(what, amount)| writeln!(out, "  {what:<29}{amount}"))?;
    for (what, count) in [
        ("Dated in the future, and kept", survey.future),
        ("Changed just now, and kept", report.left.vanished),
    ] {
        if count > 0 {
            writeln!(out, "  {what}: {count}")?;
        }
    }
    if survey.owners.is_empty() {
        return Ok(());
    }
    let rows = survey.owners.iter().map(|owner| {
        let warning = match (owner.needs_warning, is_done) {
            (true, true) => "given now",
            (true, false) => "due",
            (false, _) => "",
        };
        let from = owner
            .from
            .map(|from| from.day(&site.timezone))
            .unwrap_or_default();
        [
            owner.user.clone(),
            owner.going.to_string(),
            owner.coming.to_string(),
            from,
            warning.to_owned(),
        ]
    });
    writeln!(out)?;
    output::table(out, ["Owner", ">Now", ">Later", "From", "Warning"], rows)
}
