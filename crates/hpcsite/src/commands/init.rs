//! `init`: writes a site file.

use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use centre::Home;
use clap::builder::PossibleValuesParser;
use site::{Bytes, Gpu, HostFacts, Site};
use slurm::config;

use super::Global;
use super::check::Summary;
use crate::failure::{Failure, Outcome};
use crate::output;

#[derive(clap::Args)]
pub struct Args {
    /// A real centre's machine and policy, which this host then plays
    #[arg(long, value_name = "NAME", value_parser = PossibleValuesParser::new(site::EXAMPLES))]
    example: Option<String>,
    /// Adopt the Slurm that this host reaches, or the one in this slurm.conf; nothing in it changes
    #[arg(long, value_name = "FILE", conflicts_with = "example")]
    from_slurm: Option<Option<PathBuf>>,
    /// Replace a site file that exists
    #[arg(long)]
    force: bool,
    /// Print it rather than write it
    #[arg(long, conflicts_with = "force")]
    print: bool,
}

pub fn main(global: &Global, args: Args) -> Outcome {
    let text = match (
        &args.from_slurm,
        args.example.as_deref().and_then(site::example),
    ) {
        (Some(conf), _) => describe_slurm(conf.as_deref())?,
        (_, Some(example)) => example.to_owned(),
        _ => describe_this_host(),
    };
    if args.print {
        return output::print(|out| out.write_all(text.as_bytes()));
    }
    let home = Home::find()?;
    let path = global.site_file(&home);
    let summary = write(&home, &path, &text, args.force)?;
    output::report(global.json, &summary, |out, summary| {
        writeln!(out, "Wrote {}: {summary}.", path.display())
    })?;
    output::note(match args.from_slurm {
        Some(_) => {
            "It only reads Slurm. Check its rates, and then `hpcsite up` to import accounts and history."
        }
        None => "Edit it if you wish, and then `hpcsite run SCRIPT`, or `hpcsite up`.",
    });
    Ok(std::process::ExitCode::SUCCESS)
}

fn describe_slurm(conf: Option<&Path>) -> Outcome<String> {
    let adopted = config::Source::find(conf)
        .and_then(config::adopt)
        .map_err(Failure::plain)?;
    for note in &adopted.notes {
        output::note(format_args!("note: {}", site::text::printable(note)));
    }
    Ok(adopted.text)
}

pub fn describe_this_host() -> String {
    let host = engine::host::detect();
    let memory = Bytes(host.memory_bytes);
    // The kernel and the centre need some too.
    let kept = (memory.mib() / 20).min(8 << 10);
    site::describe_host(&HostFacts {
        name: host.name,
        cpu_model: Some(host.cpu_model),
        sockets: if host.cores.is_multiple_of(host.sockets.max(1)) {
            host.sockets
        } else {
            1
        },
        cores_per_socket: if host.cores.is_multiple_of(host.sockets.max(1)) {
            host.cores / host.sockets.max(1)
        } else {
            host.cores
        },
        threads_per_core: host.threads_per_core,
        memory: Bytes::from_mib(match memory.mib() - kept {
            mib @ 8192.. => mib / 1024 * 1024,
            mib => mib,
        }),
        gpu: host.gpus.first().map(|gpu| Gpu {
            model: gpu.model.clone(),
            count: host.gpus.len() as u32,
            memory: None,
            peak_flops: None,
        }),
    })
}

/// The file appears whole or not at all, so that a centre starting meanwhile reads no half.
pub fn write(home: &Home, path: &Path, text: &str, replace: bool) -> Outcome<Summary> {
    let site = Site::parse(text).map_err(Failure::plain)?;
    let draft = path.with_extension(format!("new{}", std::process::id()));
    let written = (|| {
        if path == home.site_file() {
            home.create()?;
        }
        let mut file = File::create(&draft)?;
        file.write_all(text.as_bytes())?;
        file.sync_all()?;
        if replace {
            std::fs::rename(&draft, path)
        } else {
            std::fs::hard_link(&draft, path)
        }
    })();
    let _ = std::fs::remove_file(&draft);
    match written {
        Ok(()) => Ok(Summary::of(&site, path)),
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Err(Failure::new(
            format!("{} exists", path.display()),
            "--force replaces it, and --site FILE writes another",
        )),
        Err(error) => Err(Failure::new(
            format!("cannot write {}: {error}", path.display()),
            "choose another place with HPCSITE_HOME or --site",
        )),
    }
}
