//! `storage quota` and `storage measure`.

use std::io::{self, Write};
use std::process::ExitCode;

use jiff::tz::TimeZone;
use protocol::{GetStorage, StorageUse, StorageView};
use site::{Bytes, Time};
use storage::growth;

use super::walking::{Walking, tell};
use crate::client::Client;
use crate::commands::Global;
use crate::failure::{Failure, Outcome};
use crate::output;

#[derive(clap::Args)]
pub struct Args {
    /// Only this area, or this user's or project's folders
    name: Option<String>,
}

#[derive(clap::Args)]
pub struct Measure {
    /// Their names [default: all]
    #[arg(value_name = "AREA")]
    areas: Vec<String>,
    #[command(flatten)]
    walking: Walking,
}

pub fn main(global: &Global, Args { name }: Args) -> Outcome {
    let mut client = Client::connect()?;
    let (mut view, zone) = (client.call(GetStorage)?, client.zone()?);
    if view.areas.is_empty() {
        return Err(super::no_areas());
    }
    if let Some(name) = name {
        view.areas.retain_mut(|area| {
            area.folders
                .retain(|folder| area.whole.name == name || folder.name == name);
            area.whole.name == name || !area.folders.is_empty()
        });
        if view.areas.is_empty() {
            return Err(Failure::new(
                format!("{name} is no area, and has no folder that you may see"),
                "leave it out to see all",
            ));
        }
    }
    output::report(global.json, &view, |out, view| write(out, view, &zone))
}

pub fn measure(global: &Global, args: Measure) -> Outcome {
    let (site, mut client) = (super::site()?, Client::connect()?);
    let mut is_partial = false;
    for area in super::areas(&site, &args.areas)? {
        match args.walking.run(site.storage.scan_rate, true, |walk| {
            growth::measure(area, &walk, Time::now())
        }) {
            Ok((measurement, missed)) => {
                client.call(measurement)?;
                is_partial |= tell(&missed);
            }
            Err(fault) => {
                Failure::from(fault).report("");
                is_partial = true;
            }
        }
    }
    main(global, Args { name: None }).map(|_| ExitCode::from(u8::from(is_partial)))
}

fn write(out: &mut dyn Write, view: &StorageView, zone: &TimeZone) -> io::Result<()> {
    let row = |name: String, used: &StorageUse| {
        let known = |text: String| used.measured.map_or("-".to_owned(), |_| text);
        let files = used
            .limit_files
            .map_or(String::new(), |most| format!("/{most}"));
        [
            name,
            known(Bytes(used.bytes).to_string()),
            used.limit_bytes
                .map_or("-".to_owned(), |most| Bytes(most).to_string()),
            known(
                used.percent()
                    .map_or("-".to_owned(), |percent| format!("{percent}%")),
            ),
            known(used.files.to_string()) + &files,
            used.growth(),
            used.full_on(zone),
            used.measured.map_or("never".to_owned(), |at| at.day(zone)),
            used.path.clone(),
        ]
    };
    let rows = view.areas.iter().flat_map(|area| {
        let folders = area
            .folders
            .iter()
            .map(|it| row(format!("  {}", it.name), it));
        [row(area.whole.name.clone(), &area.whole)]
            .into_iter()
            .chain(folders)
    });
    output::table(
        out,
        [
            "Area", ">Used", ">Limit", ">Share", ">Files", ">A day", "Full", "Measured", "Path",
        ],
        rows,
    )?;
    for area in &view.areas {
        let name = &area.whole.name;
        if !area.enforced && area.folders.iter().any(|it| it.percent().is_some()) {
            writeln!(out, "The quotas in {name} are measured, not enforced.")?;
        }
        if let Some(after) = area.purge_after_s {
            writeln!(
                out,
                "Files in {name} are purged after {after} unused; `hpcsite storage expiring` lists yours."
            )?;
        }
    }
    view.notices
        .iter()
        .try_for_each(|notice| writeln!(out, "{}.", notice.in_words(zone)))
}
