//! Many people at once: importing a spreadsheet, and taking a leaver out of everything.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use protocol::{ImportProjects, Raw, RemovePerson};
use site::text::printable;
use site::{UserName, limits};

use crate::client::Client;
use crate::commands::Global;
use crate::failure::{Failure, Outcome};
use crate::output;

#[derive(clap::Args)]
pub struct Import {
    /// CSV with the heading project, and any of members, lead, role, cap, su, description, field,
    /// institution, storage and ends; - is standard input
    file: PathBuf,
    /// Make the changes; without it they are only shown
    #[arg(long)]
    apply: bool,
}

#[derive(clap::Args)]
pub struct Leave {
    /// Who leaves
    user: UserName,
    /// Only show what would change
    #[arg(long)]
    dry_run: bool,
}

/// A file, or standard input for `-`. The centre says if it is too large.
pub fn read_sheet(file: &Path) -> Outcome<Raw> {
    let mut bytes = Vec::new();
    let mut read = |source: &mut dyn Read| {
        source
            .take(limits::SHEET_BYTES as u64 + 1)
            .read_to_end(&mut bytes)
    };
    let read = match file.as_os_str() == "-" {
        true => read(&mut io::stdin()),
        false => File::open(file).and_then(|mut file| read(&mut file)),
    };
    read.map_err(|error| {
        Failure::new(
            format!("cannot read {}: {error}", file.display()),
            "give the path of a CSV file",
        )
    })?;
    Ok(bytes.into())
}

pub fn import(global: &Global, client: &mut Client, Import { file, apply }: Import) -> Outcome {
    let name = file.display();
    let import = ImportProjects {
        file: read_sheet(&file)?,
        apply,
    };
    let plan = if apply {
        client.amend(import)
    } else {
        client.call(import)
    };
    let plan = plan.map_err(|failure| Failure {
        cause: format!("{name}: {}", failure.cause),
        ..failure
    })?;
    plan.notes.iter().for_each(output::warn);
    output::report(global.json, &plan, |out, plan| {
        let changed: Vec<_> = plan
            .projects
            .iter()
            .filter(|one| !one.changes.is_empty())
            .collect();
        for one in &changed {
            writeln!(out, "{}", one.project)?;
            one.changes
                .iter()
                .try_for_each(|change| writeln!(out, "  {}", printable(change)))?;
        }
        writeln!(
            out,
            "{}",
            match (changed.is_empty(), plan.applied) {
                (true, _) => "Every project is as the file has it already.",
                (false, true) => "These changes have been made.",
                (false, false) =>
                    "Nothing has been changed yet; add --apply to make these changes.",
            }
        )
    })
}

pub fn leave(global: &Global, client: &mut Client, Leave { user, dry_run }: Leave) -> Outcome {
    output::report(
        global.json,
        &client.amend(RemovePerson { user, dry_run })?,
        |out, left| {
            let (user, lines) = (&left.user, left.lines());
            left.notes.iter().for_each(output::warn);
            match (lines.is_empty(), left.applied) {
                (true, _) => writeln!(out, "{user} is in nothing."),
                (false, true) => writeln!(out, "{user} has been taken out of:"),
                (false, false) => writeln!(out, "{user} would be taken out of:"),
            }?;
            lines.iter().try_for_each(|line| writeln!(out, "  {line}"))
        },
    )
}
