//! `storage`: folders and quotas, scans, the purge, archives and benchmarks.

mod archive;
mod bench;
mod exempt;
mod layout;
mod purge;
mod quota;
mod restore;
mod scan;
pub mod stage;
mod walking;

use centre::Home;
use site::{Area, Site};

use super::Global;
use crate::failure::{Failure, Outcome};
use crate::on_slurm;

#[derive(clap::Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Show use, quotas, growth, and when each folder and area will be full
    Quota(quota::Args),
    /// Count a folder's bytes and files by owner, project, age and size
    Scan(scan::Args),
    /// List your files that the purge will soon take
    Expiring(purge::Expiring),
    /// Ask that a file or a folder outlast the purge until a date
    Exempt(exempt::Ask),
    /// List exemptions from the purge
    Exemptions,
    /// Bring back files that the purge has taken
    Restore(restore::Args),
    /// Show the folders, ACLs and quotas that `apply` would set
    Plan(layout::Args),
    /// Make users' and projects' folders, and set their ACLs and quotas
    Apply(layout::Args),
    /// Measure the areas now, rather than when the centre next does
    Measure(quota::Measure),
    /// Warn of unused scratch files, move them to a holding area, and later delete them
    Purge(purge::Args),
    /// Grant an exemption
    Grant(exempt::Grant),
    /// Decline an exemption, or end one
    Decline(exempt::Decline),
    /// Pack a finished project, or any folder, into checksummed tar files with an index
    Archive(archive::Pack),
    /// List, verify or unpack an archive, or some of it
    Recall(archive::Recall),
    /// Measure one writer, a shared file, a file per process, and metadata, in a folder
    Bench(bench::Args),
}

pub fn main(global: &Global, command: Command) -> Outcome {
    walking::allow_deep_trees();
    match command {
        Command::Quota(args) => quota::main(global, args),
        Command::Scan(args) => scan::main(global, args),
        Command::Expiring(args) => purge::expiring(global, args),
        Command::Exempt(args) => exempt::ask(global, args),
        Command::Exemptions => exempt::list(global),
        Command::Restore(args) => restore::main(global, args),
        Command::Plan(args) => layout::main(global, args, false),
        Command::Apply(args) => layout::main(global, args, true),
        Command::Measure(args) => quota::measure(global, args),
        Command::Purge(args) => purge::main(global, args),
        Command::Grant(args) => exempt::grant(global, args),
        Command::Decline(args) => exempt::decline(global, args),
        Command::Archive(args) => archive::pack(global, args),
        Command::Recall(args) => archive::recall(global, args),
        Command::Bench(args) => bench::main(global, args),
    }
}

/// Also on a login node, which has no home.
pub fn site() -> Outcome<Site> {
    let home = Home::find()?;
    Ok(Site::load(&on_slurm::site_file(&home).unwrap_or_else(|| home.site_file()))?.site)
}

fn no_areas() -> Failure {
    Failure::new(
        "the site file has no storage areas",
        "add one, such as [storage.areas.scratch] with its path",
    )
}

/// The areas that are named, or all.
fn areas<'a>(site: &'a Site, names: &[String]) -> Outcome<Vec<&'a Area>> {
    let all = &site.storage.areas;
    let named = |name: &String| {
        site.storage.area(name).ok_or_else(|| {
            let known: Vec<_> = all.iter().map(|area| &*area.name).collect();
            Failure::new(
                format!("there is no area {name}"),
                format!("the areas are {}", known.join(", ")),
            )
        })
    };
    match (all.is_empty(), names.is_empty()) {
        (true, _) => Err(no_areas()),
        (_, true) => Ok(all.iter().collect()),
        _ => names.iter().map(named).collect(),
    }
}
