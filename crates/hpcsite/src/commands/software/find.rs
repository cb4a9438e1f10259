//! `software search`, `request` and `check`.

use std::io::{self, Write};
use std::process::ExitCode;

use protocol::words::counted;
use protocol::{Package, Paging, RequestSoftware};
use serde_json::json;
use site::text::printable;
use software::{Broken, Catalogue, Sources};

use crate::client::Client;
use crate::commands::Global;
use crate::failure::{Failure, Outcome};
use crate::{modules, output};

const PACKAGES_SHOWN: u32 = 10;
/// Of the best match, and of each other.
const VERSIONS_SHOWN: [usize; 2] = [12, 3];
const BROKEN_SHOWN: usize = 3;

#[derive(clap::Args)]
pub struct Search {
    /// Such as gromacs, gmx or "molecular dynamics" [default: list all]
    words: Vec<String>,
    /// Show every match, and every version of each
    #[arg(long, short)]
    all: bool,
}

#[derive(clap::Args)]
pub struct Request {
    /// Its name, and any version
    name: String,
    /// What you need it for, where it comes from, and its licence
    text: Vec<String>,
}

fn sources() -> Outcome<Sources> {
    let sources = modules::sources()?;
    match sources.roots.is_empty() {
        false => Ok(modules::cached(sources)),
        true => Err(Failure::new(
            "there is no module tree to look in",
            "set MODULEPATH, or modulepath under [software] in the site file",
        )),
    }
}

fn place(Broken { file, line, cause }: &Broken) -> String {
    let text = match line {
        0 => format!("{file}: {cause}"),
        line => format!("{file}:{line}: {cause}"),
    };
    printable(&text).into_owned()
}

pub fn search(global: &Global, Search { words, all }: Search) -> Outcome {
    let (catalogue, query) = (Catalogue::open(&sources()?), words.join(" "));
    let (all, whose) = (
        all || global.json || words.is_empty(),
        modules::own_projects(),
    );
    let mut paging = Paging::first(if all { Paging::LARGEST } else { PACKAGES_SHOWN });
    let mut found = catalogue.search(&query, paging, &whose);
    while all && found.next.is_some() {
        paging.after = found.next;
        let more = catalogue.search(&query, paging, &whose);
        found.items.extend(more.items);
        found.next = more.next;
    }
    (catalogue.broken().iter().take(BROKEN_SHOWN).map(place)).for_each(output::warn);
    if catalogue.broken().len() > BROKEN_SHOWN {
        output::warn("more module files are broken; `hpcsite software check` lists them");
    }
    if let Some(corrected) = &found.corrected {
        output::note(format_args!(
            "Nothing has that spelling, so this is for \"{}\".",
            printable(corrected)
        ));
    }
    let shown = output::report(global.json, &found, |out, found| {
        found
            .items
            .iter()
            .enumerate()
            .try_for_each(|(at, package)| {
                let most = if all {
                    usize::MAX
                } else {
                    VERSIONS_SHOWN[at.min(1)]
                };
                write!(out, "{}", if at > 0 { "\n" } else { "" })?;
                write_package(out, package, most)
            })
    });
    match found.total - found.items.len() as u64 {
        0 if found.total == 0 => {
            output::note("Nothing matches. `hpcsite software request NAME` asks for it.")
        }
        0 => {}
        more => output::note(format_args!("\n--all shows {more} more.")),
    }
    shown
}

fn write_package(out: &mut dyn Write, package: &Package, most: usize) -> io::Result<()> {
    let whose = package
        .project
        .iter()
        .map(|name| format!(" (of project {name})"));
    let about = Some(&package.about).filter(|about| !about.is_empty());
    let heading = String::from_iter(whose.chain(about.map(|about| format!(": {about}"))));
    writeln!(out, "{}{}", printable(&package.name), printable(&heading))?;
    if !package.commands.is_empty() {
        writeln!(
            out,
            "  Commands: {}",
            printable(&package.commands.join(", "))
        )?;
    }
    for version in package.versions.iter().take(most) {
        let note = version
            .deprecated
            .iter()
            .map(|why| format!("  # deprecated: {why}"));
        let note = String::from_iter(note);
        (version.load.iter()).try_for_each(|line| writeln!(out, "  {line}{}", printable(&note)))?;
    }
    match package.versions.len().saturating_sub(most) {
        0 => Ok(()),
        more => writeln!(out, "  and {}", counted(more as u64, "older version")),
    }
}

pub fn request(global: &Global, Request { name, text }: Request) -> Outcome {
    let package = name.split([' ', '/']).next().unwrap_or_default().to_owned();
    let text = text.join(" ");
    let ticket = Client::connect()?.call(RequestSoftware { name, text })?;
    let catalogue = sources().map(|sources| Catalogue::open(&sources));
    if let Some(load) = catalogue
        .ok()
        .and_then(|c| c.nearest_load(&package, &modules::own_projects()))
    {
        output::note(format_args!("Meanwhile, there is `{load}`."));
    }
    output::report(global.json, &ticket, |out, ticket| {
        writeln!(
            out,
            "Ticket {0} is with the helpdesk. `hpcsite desk show {0}` follows it.",
            ticket.id
        )
    })
}

pub fn check(global: &Global) -> Outcome {
    let (catalogue, images) = Catalogue::scan(&sources()?);
    let changed = images.iter().filter_map(|image| {
        let cause = match software::image::digest(&image.path) {
            Ok(found) if found == image.digest => return None,
            Ok(found) => format!("the image of {} is now {found}", image.module),
            Err(error) => format!(
                "the image of {} cannot be read: {}",
                image.module, error.cause
            ),
        };
        let file = image.path.display().to_string();
        Some(Broken {
            file,
            line: 0,
            cause,
        })
    });
    let faults = Vec::from_iter(catalogue.broken().iter().cloned().chain(changed));
    let modules = catalogue.modules(&|_| true).len() as u64;
    let report = json!({ "modules": modules, "images": images.len(), "faults": faults });
    output::report(global.json, &report, |out, _| {
        faults
            .iter()
            .try_for_each(|fault| writeln!(out, "{}", place(fault)))?;
        let [images, faults] = [(images.len(), "image"), (faults.len(), "fault")]
            .map(|(n, what)| counted(n as u64, what));
        writeln!(out, "{}, {images}, {faults}.", counted(modules, "module"))
    })?;
    Ok(ExitCode::from(u8::from(!faults.is_empty())))
}
