//! `storage scan`, which needs no centre and no root.

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use protocol::words::counted;
use site::{Bytes, Time};
use storage::scan::{Part, Scan, scan};

use super::walking::{Walking, tell};
use crate::commands::Global;
use crate::failure::{Failure, Outcome};
use crate::output;

#[derive(clap::Args)]
pub struct Args {
    /// The folder to count
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    /// Draw a treemap of its first two levels into this file
    #[arg(long, value_name = "FILE")]
    svg: Option<PathBuf>,
    /// How many owners and projects to show; JSON has all
    #[arg(long, value_name = "N", default_value_t = 10)]
    top: usize,
    #[command(flatten)]
    walking: Walking,
}

pub fn main(global: &Global, args: Args) -> Outcome {
    let found = args
        .walking
        .run(None, true, |walk| scan(&args.folder, &walk, Time::now()))?;
    output::report(global.json, &found, |out, found| {
        write(out, found, args.top)
    })?;
    let is_partial = tell(&found.missed);
    if let Some(path) = args.svg {
        std::fs::write(&path, found.treemap()).map_err(|error| {
            Failure::new(
                format!("cannot write {}: {error}", path.display()),
                "name a file in a folder of your own",
            )
        })?;
    }
    Ok(ExitCode::from(u8::from(is_partial)))
}

fn write(out: &mut dyn Write, found: &Scan, top: usize) -> io::Result<()> {
    let (folders, disk) = (counted(found.folders, "folder"), Bytes(found.disk_bytes));
    writeln!(
        out,
        "{}: {} in {folders}, taking {disk}",
        found.path, found.amount
    )?;
    for (count, what) in [
        (found.hard_links, "Hard links, not counted again"),
        (found.others, "Symbolic links and other special files"),
        (found.future, "Files dated in the future"),
        (found.missed.vanished, "Gone while it was read"),
    ] {
        if count > 0 {
            writeln!(out, "  {what}: {count}")?;
        }
    }
    let row = |part: &Part| {
        let share = part.amount.bytes as f64 / found.amount.bytes.max(1) as f64;
        let bar = "#".repeat((share * 20.0).round() as usize);
        let (files, bytes) = (
            part.amount.files.to_string(),
            Bytes(part.amount.bytes).to_string(),
        );
        [
            part.name.clone(),
            files,
            bytes,
            format!("{:.0}%", share * 100.0),
            bar,
        ]
    };
    for (title, parts, most) in [
        ("Owner", &found.by_owner, top),
        ("Project", &found.by_project, top),
        ("Unused for", &found.by_age, usize::MAX),
        ("Size", &found.by_size, usize::MAX),
    ] {
        let parts: Vec<_> = parts.iter().filter(|part| part.amount.files > 0).collect();
        if !parts.is_empty() {
            writeln!(out)?;
            output::table(
                out,
                [title, ">Files", ">Bytes", ">Share", ""],
                parts.iter().take(most).map(|part| row(part)),
            )?;
        }
        if parts.len() > most {
            writeln!(out, "and {} more", parts.len() - most)?;
        }
    }
    Ok(())
}
