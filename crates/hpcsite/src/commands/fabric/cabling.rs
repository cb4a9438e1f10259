//! `fabric describe`, `design`, `check` and `export`.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::builder::PossibleValuesParser;
use fabric::check::Verdict;
use fabric::describe::Description;
use fabric::design::{self, Brief, Run};
use fabric::formats::{ibnetdiscover, topology_conf};
use fabric::{Fabric, Origin};
use serde_json::json;
use site::text::{csv_cell, printable};
use site::{LoadError, Site, hostlist};

use super::{Global, Home, Which, draw, notes, save, scaled, the_site};
use crate::failure::{Failure, Outcome};
use crate::output;

#[derive(clap::Args)]
pub struct Describe {
    #[command(flatten)]
    which: Which,
    /// Draw it into this file
    #[arg(long, value_name = "FILE")]
    svg: Option<PathBuf>,
}

#[derive(clap::Args)]
pub struct Design {
    /// How many nodes, with one port each [default: the site's, with their ports]
    #[arg(long, value_name = "N")]
    nodes: Option<u32>,
    /// Its topology
    #[arg(long, default_value = design::KINDS[0], value_parser = PossibleValuesParser::new(design::KINDS))]
    kind: String,
    /// The ports of one switch [default: 36]
    #[arg(long, value_name = "PORTS")]
    radix: Option<u32>,
    /// In a fat tree, the most nodes for each uplink of a leaf [default: 1]
    #[arg(long, value_name = "N")]
    taper: Option<u32>,
    /// Of each link, such as HDR or 200Gb/s [default: EDR]
    #[arg(long)]
    speed: Option<String>,
    /// Write the cables into this CSV file, and do not print them
    #[arg(long, value_name = "FILE")]
    cables: Option<PathBuf>,
    /// Draw it into this file
    #[arg(long, value_name = "FILE")]
    svg: Option<PathBuf>,
}

#[derive(clap::Args)]
pub struct Check {
    /// The output of ibnetdiscover, or - to read it [default: the site's fabric.file]
    found: Option<PathBuf>,
    /// What it should be: a spec, a site file, or earlier output [default: the site's]
    #[arg(long, value_name = "FABRIC")]
    intended: Option<String>,
}

#[derive(clap::Args)]
pub struct Export {
    #[command(flatten)]
    which: Which,
    /// What to print
    #[arg(long, default_value = "topology.conf", value_parser = ["topology.conf", "cables", "ibsim"])]
    format: String,
}

pub fn describe(global: &Global, args: Describe) -> Outcome {
    let fabric = args.which.open(global)?;
    draw(args.svg.as_deref(), &fabric, None)?;
    output::report(global.json, &fabric.describe(), write_description)
}

fn write_description(out: &mut dyn Write, it: &Description) -> io::Result<()> {
    let ports = if it.node_links == it.nodes {
        String::new()
    } else {
        format!(", with {} ports", it.node_links)
    };
    let groups = if it.groups == 1 {
        String::new()
    } else {
        format!(", in {} groups", it.groups)
    };
    writeln!(out, "{}", printable(&it.fabric))?;
    writeln!(out, "  Nodes      {}{ports}", it.nodes)?;
    writeln!(out, "  Switches   {}{groups}", it.switches)?;
    writeln!(out, "  Links      {} between switches", it.links)?;
    writeln!(out, "  Diameter   {} of those", it.diameter)?;
    let (speed, share) = (
        scaled(it.bisection_gb_per_s * 1e9, "B/s"),
        100.0 * it.bisection_share,
    );
    let plural = if it.bisection_links == 1 { "" } else { "s" };
    writeln!(
        out,
        "  Bisection  {} link{plural}, {speed} each way: {share:.0}% of what half the nodes can send",
        it.bisection_links
    )?;
    for island in &it.islands {
        let nodes = if island.nodes.is_empty() {
            "no nodes"
        } else {
            &island.nodes
        };
        writeln!(
            out,
            "  Cut off    {}",
            printable(&format!("{}, with {nodes}", island.switches.join(", ")))
        )?;
    }
    writeln!(out)?;
    let rows = it.kinds.iter().map(|kind| {
        [
            kind.kind.to_owned(),
            kind.count.to_string(),
            format!("{:.2}", kind.gb_per_s),
        ]
    });
    output::table(out, ["Kind of link", ">Count", ">GB/s"], rows)
}

pub fn design(global: &Global, args: Design) -> Outcome {
    let has_own_switches = matches!(args.kind.as_str(), "xc40" | "percs");
    for (option, is_idle) in [
        ("--taper", args.taper.is_some() && args.kind != "fat-tree"),
        ("--radix", args.radix.is_some() && has_own_switches),
        ("--speed", args.speed.is_some() && has_own_switches),
    ] {
        if is_idle {
            return Err(Failure::new(
                format!("{option} does not go with --kind {}", args.kind),
                "leave it out",
            )
            .usage());
        }
    }
    let brief = Brief {
        kind: &args.kind,
        radix: args.radix.unwrap_or(36),
        taper: args.taper.unwrap_or(1),
        speed: args.speed.as_deref(),
    };
    let fabric = match args.nodes {
        Some(nodes) => brief.for_nodes(nodes)?,
        None => brief.for_site(&site_if_any(global)?.ok_or_else(|| {
            Failure::new(
                "there is no site file to count the nodes in",
                "give --nodes",
            )
            .usage()
        })?)?,
    };
    let (description, runs, spare) = (
        fabric.describe(),
        fabric.runs(),
        fabric.spare_ports().unwrap_or(0),
    );
    if let Some(path) = &args.cables {
        save(path, &|out| write_runs(out, &runs))?;
    }
    draw(args.svg.as_deref(), &fabric, None)?;
    if global.json {
        let mut report = json!(description);
        (report["spare_ports"], report["cables"]) = (spare.into(), json!(runs));
        return output::json(&report);
    }
    output::print(|out| {
        write_description(out, &description)?;
        writeln!(
            out,
            "\nThat is {} cables, and leaves {spare} ports for more nodes. For the site file:\n",
            runs.len()
        )?;
        writeln!(out, "  [fabric]\n  topology = \"{}\"", fabric.title)?;
        if args.cables.is_some() {
            return Ok(());
        }
        writeln!(out)?;
        let rows = runs.iter().map(|run| {
            [
                run.from.into(),
                run.from_port.to_string(),
                run.to.into(),
                run.to_port.to_string(),
                run.kind.into(),
            ]
        });
        output::table(out, ["From", ">Port", "To", ">Port", "Kind"], rows)
    })
}

fn write_runs(out: &mut dyn Write, runs: &[Run]) -> io::Result<()> {
    writeln!(out, "from,from_port,to,to_port,kind,gb_per_s")?;
    runs.iter().try_for_each(
        |Run {
             from,
             from_port,
             to,
             to_port,
             kind,
             gb_per_s,
         }| {
            writeln!(
                out,
                "{},{from_port},{},{to_port},{kind},{gb_per_s}",
                csv_cell(from),
                csv_cell(to)
            )
        },
    )
}

/// `None` if none was named, and the home has none.
fn site_if_any(global: &Global) -> Outcome<Option<Site>> {
    match Site::load(&global.site_file(&Home::find()?)) {
        Err(LoadError::Missing { .. }) if global.site.is_none() => Ok(None),
        loaded => Ok(Some(loaded?.site)),
    }
}

pub fn check(global: &Global, args: Check) -> Outcome {
    let path = match args.found {
        Some(path) => path,
        None => the_site(global)?.fabric.file.ok_or_else(|| {
            Failure::new(
                "there is nothing to check",
                "try: ibnetdiscover | hpcsite fabric check -",
            )
            .usage()
        })?,
    };
    let found = Fabric::read(&path)?;
    let of_site = |site: Site| match (Fabric::planned(&site), site.fabric.file) {
        (None, Some(file)) if file != path => Fabric::read(&file).map(Some),
        (planned, _) => Ok(planned),
    };
    let intended = match args.intended {
        Some(text) if text.ends_with(".toml") => of_site(Site::load(Path::new(&text))?.site)?,
        fabric @ Some(_) => Some(Which { fabric }.open(global)?),
        None => site_if_any(global)?.map(of_site).transpose()?.flatten(),
    };
    let verdict = match &intended {
        Some(intended) => fabric::check::against(&found, intended),
        None => {
            notes(&["with no --intended and no [fabric] in the site file, missing and miswired links cannot be seen".into()]);
            fabric::check::alone(&found)
        }
    };
    notes(&found.notes);
    notes(&verdict.notes);
    output::report(
        global.json,
        &verdict,
        |out,
         Verdict {
             findings, cables, ..
         }| {
            if !findings.is_empty() {
                let rows = findings.iter().map(|finding| {
                    [
                        finding.fault.name().to_owned(),
                        finding.at.clone(),
                        finding.detail.clone(),
                    ]
                });
                output::table(out, ["Fault", "At", "Detail"], rows)?;
                writeln!(out)?;
            }
            let against = intended
                .iter()
                .map(|intended| format!(", against {}", printable(&intended.title)));
            let plural = if findings.len() == 1 { "" } else { "s" };
            writeln!(
                out,
                "{} fault{plural} in {cables} cables{}.",
                findings.len(),
                against.collect::<String>()
            )
        },
    )?;
    Ok(ExitCode::from(u8::from(!verdict.findings.is_empty())))
}

pub fn export(global: &Global, args: Export) -> Outcome {
    let fabric = args.which.open(global)?;
    let mut text = Vec::new();
    match args.format.as_str() {
        "cables" => write_runs(&mut text, &fabric.runs())?,
        "ibsim" => ibnetdiscover::write(&fabric, &mut text)?,
        _ => {
            let names = hostlist::fold(
                fabric
                    .hosts
                    .iter()
                    .filter(|host| !host.is_named)
                    .map(|host| &host.name),
            );
            if !names.is_empty() {
                output::warn(format_args!(
                    "these adapters do not say which node they are in, and go by their GUIDs: {names}"
                ));
            }
            if matches!(fabric.origin, Origin::Ibnetdiscover) || args.which.fabric.is_none() {
                notes(&["this has every node on the fabric; `hpcsite slurm render` keeps to those that Slurm has".into()]);
            }
            let nodes: Vec<_> = fabric
                .host_ids()
                .map(|host| (fabric[host].name.as_str(), Some(host)))
                .collect();
            for line in topology_conf::lines(&fabric, &nodes) {
                writeln!(text, "{line}")?;
            }
        }
    }
    match global.json {
        true => {
            output::json(&json!({ "format": args.format, "text": String::from_utf8_lossy(&text) }))
        }
        false => output::print(|out| out.write_all(&text)),
    }
}
