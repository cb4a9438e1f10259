//! `storage archive` and `storage recall`.

use std::path::PathBuf;
use std::process::ExitCode;

use protocol::words::counted;
use protocol::{GetProjects, Stage};
use site::{AreaKind, Bytes, Time};
use storage::archive::{self, Archive};

use super::walking::{Walking, tell};
use crate::client::Client;
use crate::commands::Global;
use crate::failure::{Failure, Outcome};
use crate::output::{self, Listing};

#[derive(clap::Args)]
pub struct Pack {
    /// A project that has ended, or a folder, such as ./results
    #[arg(value_name = "PROJECT|DIR")]
    source: PathBuf,
    /// The new folder to write [default: NAME-DATE in the site's archive]
    #[arg(long, value_name = "DIR")]
    to: Option<PathBuf>,
    /// The size of each tar file
    #[arg(long, value_name = "SIZE", default_value = "100GiB")]
    volume: Bytes,
    #[command(flatten)]
    walking: Walking,
}

#[derive(clap::Args)]
pub struct Recall {
    /// The folder that `storage archive` wrote
    archive: PathBuf,
    /// Files or folders within it [default: all]
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Where to unpack
    #[arg(long, value_name = "DIR", required_unless_present_any = ["list", "verify"])]
    to: Option<PathBuf>,
    /// Only list it, from its index
    #[arg(long, conflicts_with_all = ["to", "verify"])]
    list: bool,
    /// Only check every volume against its sum
    #[arg(long, conflicts_with_all = ["to", "paths"])]
    verify: bool,
}

fn folder_of(project: &str) -> Outcome<PathBuf> {
    let site = super::site()?;
    let area = site
        .storage
        .areas
        .iter()
        .find(|area| area.kind == AreaKind::Project);
    let area = area.ok_or_else(|| {
        Failure::new(
            format!("there is no folder {project}, and no project area"),
            "give a folder",
        )
    })?;
    match Client::connect()?.call(GetProjects::named(project))?.pop() {
        Some(it) if it.stage != Stage::Active => Ok(area.path.join(it.name.as_str())),
        _ => Err(Failure::new(
            format!("project {project} has not ended"),
            "close it first, or give its folder's path",
        )),
    }
}

pub fn pack(
    global: &Global,
    Pack {
        source,
        to,
        volume,
        walking,
    }: Pack,
) -> Outcome {
    let source = match source
        .to_str()
        .filter(|name| !name.contains('/') && !source.exists())
    {
        Some(project) => folder_of(project)?,
        None => storage::path::resolve(&source),
    };
    let usual = || {
        let site = super::site().ok()?;
        let name = format!(
            "{}-{}",
            source.file_name()?.display(),
            Time::now().day(&site.timezone)
        );
        Some(site.storage.archive?.join(name))
    };
    let to = (to.or_else(usual)).ok_or_else(|| {
        Failure::new(
            "there is nowhere to put it",
            "give --to DIR, or set archive in [storage]",
        )
    })?;
    let packed = walking.run(None, true, |walk| {
        archive::pack(&source, &to, volume, &walk)
    })?;
    if packed.left_out > 0 {
        output::warn(format_args!(
            "sockets, pipes and devices are left out: {}",
            packed.left_out
        ));
    }
    output::report(global.json, &packed, |out, it| {
        writeln!(
            out,
            "Packed {} into {} in {}, and read it back.",
            it.amount,
            counted(it.volumes, "volume"),
            it.archive
        )?;
        writeln!(out, "{} is still there.", source.display())
    })
}

pub fn recall(global: &Global, args: Recall) -> Outcome {
    let archive = Archive::open(&args.archive)?;
    if args.verify {
        let volumes = archive.verify()? as u64;
        let report = serde_json::json!({ "volumes": volumes });
        return output::report(global.json, &report, |out, _| {
            writeln!(
                out,
                "The index and {} match their sums.",
                counted(volumes, "volume")
            )
        });
    }
    let Some(to) = args.to else {
        let mut listing = Listing::new(global.json, format!("Volume  {:>11}  Path", "Size"));
        archive.each(&args.paths, |path, item| {
            let (volume, size) = item
                .data
                .as_ref()
                .map(|it| (it.volume.to_string(), Bytes(it.bytes).to_string()))
                .unwrap_or_default();
            listing.add(item, || {
                format!("{volume:>6}  {size:>11}  {}", storage::path::escape(path))
            });
            Ok(())
        })?;
        return listing.finish("It is empty.");
    };
    let done = archive.recall(&args.paths, &to)?;
    output::report(global.json, &done, |out, it| {
        writeln!(out, "Recalled {}; {} there already.", it.amount, it.already)
    })?;
    Ok(ExitCode::from(u8::from(tell(&done.left))))
}
