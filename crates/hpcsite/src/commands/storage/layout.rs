//! `storage plan` and `storage apply`.

use std::io::{self, Write};
use std::process::ExitCode;

use centre::Home;
use protocol::words::counted;
use protocol::{GetProjects, WhoAmI};
use site::text::printable;
use storage::layout::{self, Options, Plan, Tenant};

use crate::client::Client;
use crate::commands::Global;
use crate::failure::{Failure, Outcome};
use crate::output;

#[derive(clap::Args)]
pub struct Args {
    /// Their names [default: all]
    #[arg(value_name = "AREA")]
    areas: Vec<String>,
    /// Take over folders that hpcsite did not make: set their owners, ACLs and quotas too
    #[arg(long)]
    adopt: bool,
    /// Set every quota, even those that were set before
    #[arg(long)]
    again: bool,
}

pub fn main(
    global: &Global,
    Args {
        areas,
        adopt,
        again,
    }: Args,
    applies: bool,
) -> Outcome {
    let (site, mut client) = (super::site()?, Client::connect()?);
    let areas = super::areas(&site, &areas)?;
    // Anyone else sees only some of the projects.
    if !client.call(WhoAmI)?.administrator {
        return Err(Failure::new(
            "only an administrator may do that",
            "`hpcsite storage quota` shows your own folders",
        ));
    }
    let tenants: Vec<_> = client
        .call(GetProjects::default())?
        .iter()
        .map(Tenant::from)
        .collect();
    let (options, wanted) = (Options { adopt, again }, |area: &_| areas.contains(&area));
    let plan = match applies {
        true => layout::apply(
            &site,
            &tenants,
            options,
            &storage::path::resolve(Home::find()?.path()),
            wanted,
        ),
        false => layout::plan(&site, &tenants, options, wanted),
    };
    output::report(global.json, &plan, |out, plan| write(out, plan, applies))?;
    for (label, lines) in [("note", &plan.notes), ("error", &plan.faults)] {
        lines
            .iter()
            .for_each(|line| output::note(format_args!("{label}: {}", printable(line))));
    }
    Ok(ExitCode::from(u8::from(!plan.faults.is_empty())))
}

fn write(out: &mut dyn Write, plan: &Plan, is_applied: bool) -> io::Result<()> {
    let changes = || plan.areas.iter().flat_map(|area| &area.changes);
    for change in changes() {
        writeln!(out, "{}: {change}", change.path)?;
        change
            .commands
            .iter()
            .try_for_each(|call| writeln!(out, "    {call}"))?;
    }
    match (changes().count() as u64, is_applied, plan.faults.is_empty()) {
        (0, _, true) => writeln!(out, "Nothing to change."),
        (0, ..) | (_, true, false) => Ok(()),
        (count, true, _) => writeln!(out, "Changed {}.", counted(count, "folder")),
        (count, false, _) => writeln!(
            out,
            "`hpcsite storage apply` would change {}.",
            counted(count, "folder")
        ),
    }
}
