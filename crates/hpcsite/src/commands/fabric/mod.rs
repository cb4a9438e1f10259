//! `fabric`: the interconnect, from files alone and with no centre.

mod cabling;
mod jobs;
mod map;
mod reroute;
mod simulate;

use std::io::{self, BufWriter, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::{fmt, fs};

use centre::Home;
use fabric::traffic::HotLink;
use fabric::{Fabric, SiteFabric};
use site::{Site, Topology};

use super::Global;
use crate::failure::{Failure, Outcome};
use crate::output;

#[derive(clap::Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Count its nodes, switches and links, find its diameter and bisection, and draw it
    Describe(cabling::Describe),
    /// Size a fabric for so many nodes, and list its cables
    Design(cabling::Design),
    /// Find missing, miswired and slow links in the output of ibnetdiscover
    Check(cabling::Check),
    /// Print it as Slurm's topology.conf, as a list of cables, or for ibsim
    Export(cabling::Export),
    /// Show how jobs load the links, and how much they slow each other
    Simulate(simulate::Args),
    /// Relieve the hottest links, and write forwarding tables for OpenSM
    Reroute(reroute::Args),
    /// Place a job's ranks so that those that talk most are nearest
    Map(map::Args),
    /// Put the model beside the published results of the Cray XC40
    Published(simulate::Published),
}

pub fn main(global: &Global, command: Command) -> Outcome {
    match command {
        Command::Describe(args) => cabling::describe(global, args),
        Command::Design(args) => cabling::design(global, args),
        Command::Check(args) => cabling::check(global, args),
        Command::Export(args) => cabling::export(global, args),
        Command::Simulate(args) => simulate::main(global, args),
        Command::Reroute(args) => reroute::main(global, args),
        Command::Map(args) => map::main(global, args),
        Command::Published(args) => simulate::published(global, args),
    }
}

#[derive(clap::Args)]
struct Which {
    /// A spec such as mesh:8x8, torus:4x4x4, fat-tree:radix=8,levels=3,
    /// dragonfly:groups=9,routers=4,nodes=2, xc40:groups=4 or percs:supernodes=32; or a file of
    /// ibnetdiscover's output, a topology.conf or a site file [default: the site's]
    fabric: Option<String>,
}

impl Which {
    fn open(&self, global: &Global) -> Outcome<Fabric> {
        let fabric = match self.fabric.as_deref() {
            None => of_site(&the_site(global)?)?,
            Some(text) if text.ends_with(".toml") => of_site(&Site::load(Path::new(text))?.site)?,
            Some(text) if is_spec(text) => Fabric::of_spec(&text.parse()?),
            Some(path) => Fabric::read(Path::new(path))?,
        };
        notes(&fabric.notes);
        Ok(fabric)
    }
}

fn is_spec(text: &str) -> bool {
    let could_be = Topology::is_meant_by(text) || text.contains(':') && !text.contains('/');
    could_be && !Path::new(text).is_file()
}

fn the_site(global: &Global) -> Outcome<Site> {
    Ok(Site::load(&global.site_file(&Home::find()?))?.site)
}

fn of_site(site: &Site) -> Outcome<Fabric> {
    let remedy = "add [fabric] with a topology, or give a spec such as fat-tree:radix=36, or a file from ibnetdiscover";
    let found = SiteFabric::of(site)?.map(|on_site| on_site.fabric);
    found.ok_or_else(|| Failure::new("the site file describes no fabric", remedy))
}

fn notes(notes: &[String]) {
    (notes.iter()).for_each(|note| output::note(format_args!("note: {}", output::paragraph(note))));
}

/// Writes a file whole or not at all, since a subnet manager may read it at any moment.
fn save(path: &Path, write: &dyn Fn(&mut dyn Write) -> io::Result<()>) -> Outcome<()> {
    let fill = |file: &fs::File| {
        let mut out = BufWriter::with_capacity(1 << 16, file);
        write(&mut out).and_then(|()| out.flush())
    };
    let saved = || {
        let former = fs::metadata(path).ok();
        if former.as_ref().is_some_and(|former| !former.is_file()) {
            return fill(&fs::File::create(path)?);
        }
        let path = path.canonicalize().or_else(|_| std::path::absolute(path))?;
        let mode = former.map_or(fs::Permissions::from_mode(0o666), |former| {
            former.permissions()
        });
        let draft = (tempfile::Builder::new()
            .prefix(".hpcsite")
            .permissions(mode))
        .tempfile_in(path.parent().unwrap_or(&path))?;
        fill(draft.as_file())?;
        draft
            .persist(&path)
            .map(drop)
            .map_err(|failed| failed.error)
    };
    saved().map_err(|error| cannot_write(path, &error))
}

fn cannot_write(path: &Path, error: &io::Error) -> Failure {
    Failure::new(
        format!("cannot write {}: {}", path.display(), error.kind()),
        "name a place in a folder of your own",
    )
}

fn draw(path: Option<&Path>, fabric: &Fabric, loads: Option<&[f64]>) -> Outcome<()> {
    path.map_or(Ok(()), |path| {
        save(path, &|out| {
            out.write_all(fabric::draw::svg(fabric, loads).as_bytes())
        })
    })
}

/// To three digits, with a prefix of the unit.
fn scaled(value: f64, unit: &str) -> String {
    let power = if value > 0.0 {
        ((value * 1.0005).log10() / 3.0).floor().clamp(-3.0, 6.0)
    } else {
        0.0
    };
    let power = if unit == "s" {
        power.min(0.0)
    } else {
        power.max(0.0)
    };
    let (value, prefix) = (
        value / 1000_f64.powf(power),
        ["n", "µ", "m", "", "k", "M", "G", "T", "P", "E"][(power + 3.0) as usize],
    );
    let decimals = usize::from(value < 99.95) + usize::from(value < 9.995);
    format!("{value:.decimals$} {prefix}{unit}")
}

/// A link and its load, in a line.
struct Busy<'a>(Option<&'a HotLink>);

impl fmt::Display for Busy<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some(HotLink {
            from,
            to,
            bytes,
            seconds,
            ..
        }) = self.0
        else {
            return f.write_str("none carries anything");
        };
        let line = format!(
            "{} in {}, from {from} to {to}",
            scaled(*bytes, "B"),
            scaled(*seconds, "s")
        );
        f.write_str(&site::text::printable(&line))
    }
}
