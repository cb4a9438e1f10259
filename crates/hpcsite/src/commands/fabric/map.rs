//! `fabric map`.

use std::io::{self, Write};
use std::path::PathBuf;

use fabric::map::{FILES, Launch, Mapping, map};
use fabric::traffic::{Model, Request};
use serde_json::json;

use super::jobs::{Routes, Talk};
use super::{Busy, Global, Which, cannot_write, save, scaled};
use crate::failure::{Failure, Outcome};
use crate::output;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    which: Which,
    /// The allocation, as a host list or a number of nodes [default: every node]
    #[arg(long, env = "SLURM_JOB_NODELIST", hide_env_values = true)]
    nodes: Option<String>,
    #[command(flatten)]
    talk: Talk,
    #[command(flatten)]
    routes: Routes,
    /// The cores that the rankfile binds each rank to
    #[arg(long, value_name = "N", default_value = "1", value_parser = clap::value_parser!(u32).range(1..))]
    cores_per_rank: u32,
    /// Write rankfile, hostfile and MPICH_RANK_ORDER into this folder
    #[arg(long, value_name = "DIR")]
    write: Option<PathBuf>,
}

pub fn main(global: &Global, args: Args) -> Outcome {
    let traffic = args.talk.traffic().ok_or_else(|| {
        Failure::new(
            "there is no traffic to map by",
            "give --matrix PATH, or a --pattern such as stencil:8x8x8",
        )
        .usage()
    })?;
    let fabric = args.which.open(global)?;
    let job = args
        .talk
        .allocate(
            &fabric,
            traffic,
            &[Request {
                nodes: args.nodes,
                ..Request::default()
            }],
        )?
        .remove(0);
    if job.is_by_node {
        return Err(Failure::new(
            "the matrix is between nodes, and a mapping moves ranks",
            "give one whose sources and destinations are ranks, from 0",
        ));
    }
    let tables = args.routes.tables(&fabric)?;
    let model = Model {
        routing: args.routes.routing(&fabric, tables.as_ref()),
        seed: args.talk.seed,
        ..Model::usual(&fabric)
    };
    let mapping = map(&fabric, &job.hosts, &job.matrix, job.ranks_per_node, model)?;

    let names = job
        .hosts
        .iter()
        .map(|&host| fabric[host].name.as_str())
        .collect();
    let launch = Launch {
        node_of: &mapping.node_of,
        names,
        cores_per_rank: args.cores_per_rank,
    };
    let (mut written, mut uses) = (Vec::new(), Vec::new());
    if let Some(folder) = &args.write {
        std::fs::create_dir_all(folder).map_err(|error| cannot_write(folder, &error))?;
        for (name, usage, text) in FILES {
            save(&folder.join(name), &|out| {
                out.write_all(text(&launch).as_bytes())
            })?;
            uses.push(usage.replace(
                "{}",
                written.push_mut(folder.join(name).display().to_string()),
            ));
        }
    }
    if global.json {
        let mut report = json!(mapping);
        report["written"] = written.into();
        return output::json(&report);
    }
    let outcome = output::print(|out| show(out, &mapping));
    match args.write {
        Some(_) => output::note(format_args!(
            "To use it, run one of:\n  {}",
            uses.join("\n  ")
        )),
        None => output::note("Nothing was written. For the launchers' files, add --write DIR."),
    }
    outcome
}

fn show(out: &mut dyn Write, mapping: &Mapping) -> io::Result<()> {
    let Mapping {
        ranks,
        nodes,
        before,
        after,
        ..
    } = mapping;
    writeln!(out, "{ranks} ranks on {nodes} nodes")?;
    let rows = [("Default", before), ("Mapped", after)].map(|(order, cost)| {
        [
            order.to_owned(),
            scaled(cost.hop_bytes, "B"),
            Busy(cost.hottest_link.as_ref()).to_string(),
        ]
    });
    output::table(out, ["Order", ">Hop-bytes", "Hottest link"], rows)?;
    match mapping.improved {
        true => writeln!(
            out,
            "Hop-bytes fall by {:.1}%.",
            100.0 * (1.0 - after.hop_bytes / before.hop_bytes)
        ),
        false => writeln!(
            out,
            "The default order stays: none was found with fewer hop-bytes and no hotter link."
        ),
    }
}
