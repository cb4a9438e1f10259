//! `check`: validates a site file.

use std::fmt;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use centre::Home;
use serde::Serialize;
use site::{Diagnostics, LoadError, Role, Site};

use super::Global;
use super::receipt::{counted, resources};
use crate::failure::Outcome;
use crate::output;

#[derive(clap::Args)]
pub struct Args {
    /// The file to check, in place of --site
    file: Option<PathBuf>,
    /// Print the site file's JSON Schema instead
    #[arg(long, conflicts_with = "file")]
    schema: bool,
}

/// A site in one line. It counts the nodes that run jobs.
#[derive(Serialize)]
pub struct Summary {
    file: String,
    name: String,
    #[serde(flatten)]
    total: ledger::Allocation,
    partitions: usize,
}

#[derive(Serialize)]
struct Report {
    ok: bool,
    site: Option<Summary>,
    diagnostics: Diagnostics,
}

impl Summary {
    pub fn of(site: &Site, file: &Path) -> Summary {
        let kinds = site
            .nodes
            .iter()
            .map(|node| &site.node_types[node.node_type])
            .filter(|kind| kind.role == Role::Compute);
        let sched::Totals {
            nodes,
            cores,
            gpus,
            memory,
        } = kinds.map(sched::Resources::of).collect();
        Summary {
            file: file.display().to_string(),
            name: site.name.to_string(),
            total: ledger::Allocation {
                nodes,
                cores,
                gpus,
                memory,
            },
            partitions: site.partitions.len(),
        }
    }
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{} has {}, in {}",
            self.name,
            resources(self.total),
            counted(self.partitions as u64, "partition")
        )
    }
}

pub fn main(global: &Global, args: Args) -> Outcome {
    if args.schema {
        return output::json(&site::schema());
    }
    let path = args
        .file
        .map_or_else(|| Home::find().map(|home| global.site_file(&home)), Ok)?;
    let report = match Site::load(&path) {
        Ok(loaded) => Report {
            ok: true,
            site: Some(Summary::of(&loaded.site, &path)),
            diagnostics: loaded.warnings,
        },
        Err(LoadError::Invalid { diagnostics, .. }) if global.json => Report {
            ok: false,
            site: None,
            diagnostics,
        },
        Err(error) => return Err(error.into()),
    };
    if !global.json && !report.diagnostics.is_empty() {
        output::note(&report.diagnostics);
    }
    output::report(global.json, &report, |out, report| {
        report
            .site
            .iter()
            .try_for_each(|site| writeln!(out, "The site file is valid: {site}."))
    })?;
    Ok(ExitCode::from(u8::from(!report.ok)))
}
