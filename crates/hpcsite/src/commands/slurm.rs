//! `slurm`: configures a real Slurm from the site file.

use std::path::PathBuf;

use centre::Home;
use site::{Site, SlurmVersion};
use slurm::config::{self, Target};

use super::Global;
use crate::failure::{Failure, Outcome};
use crate::output;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Write Slurm's configuration files into a folder
    Render(Render),
    /// Read Slurm's runs and send it the wallets now, rather than at the next cycle
    Sync(super::sync::Args),
}

#[derive(clap::Args)]
pub struct Render {
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    #[command(flatten)]
    release: Release,
}

#[derive(clap::Args)]
struct Release {
    /// The release of Slurm, from 22.05 to 26.05 [default: the one installed]
    #[arg(long, value_name = "VERSION")]
    slurm_version: Option<SlurmVersion>,
}

pub fn main(global: &Global, command: Command) -> Outcome {
    match command {
        Command::Render(args) => render(global, args),
        Command::Sync(args) => super::sync::main(global, args),
    }
}

fn render(global: &Global, args: Render) -> Outcome {
    let site = Site::load(&global.site_file(&Home::find()?))?.site;
    let target = Target::find(&site, args.release.slurm_version).map_err(Failure::plain)?;
    let rendered = config::render(&site, &target).map_err(Failure::plain)?;
    for warning in &rendered.warnings {
        output::note(format_args!("warning: {warning}"));
    }
    let mut written = Vec::new();
    for (file, document) in &rendered.files {
        let path = args.folder.join(file.name());
        std::fs::create_dir_all(&args.folder)
            .and_then(|()| {
                config::install(
                    &path,
                    *file,
                    document.to_string().as_bytes(),
                    &site.slurm.user,
                )
            })
            .map_err(|error| {
                Failure::new(
                    format!("cannot write {}: {error}", path.display()),
                    "choose another folder",
                )
            })?;
        written.push(path.display().to_string());
    }
    let report = serde_json::json!({ "version": target.version.to_string(), "files": written, "warnings": rendered.warnings });
    output::report(global.json, &report, |out, _| {
        written.iter().try_for_each(|path| writeln!(out, "{path}"))
    })
}
