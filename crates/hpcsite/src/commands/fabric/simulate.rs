//! `fabric simulate` and `fabric published`.

use std::io::{self, Write};
use std::path::PathBuf;

use fabric::traffic::{Fairness, Model, Simulation};
use fabric::{Fabric, LinkId, published};
use serde_json::json;
use site::text::{csv_cell, printable};

use super::jobs::{Jobs, Routes};
use super::{Global, Which, draw, save, scaled};
use crate::failure::Outcome;
use crate::output;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    which: Which,
    #[command(flatten)]
    jobs: Jobs,
    #[command(flatten)]
    routes: Routes,
    /// Flows share a full link equally, and not in proportion to their bytes
    #[arg(long)]
    equal_shares: bool,
    /// How many of the hottest links to show
    #[arg(long, value_name = "N", default_value = "5")]
    top: usize,
    /// Draw a heat map into this file
    #[arg(long, value_name = "FILE")]
    svg: Option<PathBuf>,
    /// Write every link's load into this CSV file
    #[arg(long, value_name = "FILE")]
    links: Option<PathBuf>,
    /// Write every flow's rate and route into this CSV file
    #[arg(long, value_name = "FILE")]
    flows: Option<PathBuf>,
}

#[derive(clap::Args)]
pub struct Published {
    /// For everything that is random
    #[arg(long, value_name = "N", default_value = "1")]
    seed: u64,
}

pub fn main(global: &Global, args: Args) -> Outcome {
    let fabric = args.which.open(global)?;
    let (jobs, tables) = (args.jobs.on(&fabric)?, args.routes.tables(&fabric)?);
    let model = Model {
        routing: args.routes.routing(&fabric, tables.as_ref()),
        fairness: if args.equal_shares {
            Fairness::ByFlow
        } else {
            Fairness::ByBytes
        },
        seed: args.jobs.talk.seed,
    };
    let simulation = model.simulate(&fabric, &jobs)?;
    draw(args.svg.as_deref(), &fabric, Some(&simulation.loads))?;
    if let Some(path) = &args.links {
        save(path, &|out| write_links(out, &fabric, &simulation))?;
    }
    if let Some(path) = &args.flows {
        save(path, &|out| write_flows(out, &fabric, &simulation))?;
    }

    let Simulation {
        flows,
        rates,
        loads,
        jobs,
        shared_links,
        ..
    } = &simulation;
    let (routing, hottest) = (model.routing.name(), fabric.hottest(loads, args.top));
    let trunks = fabric.hottest(&loads[..fabric.trunks()], args.top);
    let (least, most) = (
        rates.iter().copied().reduce(f64::min),
        rates.iter().copied().reduce(f64::max),
    );
    let mean = (!rates.is_empty()).then(|| rates.iter().sum::<f64>() / rates.len() as f64);
    if global.json {
        let [least, mean, most] = [least, mean, most].map(|rate| rate.map(|rate| rate / 1e9));
        return output::json(&json!({
            "fabric": fabric.title, "routing": routing, "flows": flows.len(), "shared_links": shared_links,
            "flow_gb_per_s": { "least": least, "mean": mean, "most": most },
            "jobs": jobs, "hottest_links": hottest, "hottest_switch_links": trunks,
        }));
    }
    output::print(|out| {
        writeln!(out, "{}, routed by {routing}", printable(&fabric.title))?;
        let Some([least, mean, most]) = least
            .zip(mean)
            .zip(most)
            .map(|((a, b), c)| [a, b, c].map(|rate| scaled(rate, "B/s")))
        else {
            return writeln!(out, "  Nothing is sent from one node to another.");
        };
        writeln!(
            out,
            "  Flows   {}, at {least} to {most}; {mean} on average",
            flows.len()
        )?;
        writeln!(
            out,
            "  Shared  {shared_links} of the {} links between switches\n",
            fabric.cables.len()
        )?;
        let rows = jobs.iter().map(|job| {
            let [nodes, flows, shared] =
                [job.nodes, job.flows, job.shared_links].map(|count| count.to_string());
            let [alone, together] =
                [job.seconds_alone, job.seconds].map(|seconds| scaled(seconds, "s"));
            [
                job.name.clone(),
                nodes,
                flows,
                scaled(job.gb_per_s * 1e9, "B/s"),
                alone,
                together,
                format!("{:.2}x", job.slowdown),
                shared,
            ]
        });
        output::table(
            out,
            [
                "Job",
                ">Nodes",
                ">Flows",
                ">Rate",
                ">Alone",
                ">Together",
                ">Slowdown",
                ">Shared links",
            ],
            rows,
        )?;
        // Many nodes' own links are often equally hot, and would hide the rest.
        let of_nodes = hottest
            .iter()
            .filter(|hot| hot.link.index() >= fabric.trunks());
        let mut shown: Vec<_> = of_nodes
            .take(if trunks.is_empty() { args.top } else { 1 })
            .chain(&trunks)
            .collect();
        shown.sort_by(|a, b| b.seconds.total_cmp(&a.seconds));
        writeln!(out)?;
        let rows = shown.iter().map(|hot| {
            [
                hot.from.clone(),
                hot.to.clone(),
                scaled(hot.bytes, "B"),
                scaled(hot.seconds, "s"),
            ]
        });
        output::table(
            out,
            ["Hottest links, from", "To", ">Load", ">Busy for"],
            rows,
        )
    })
}

fn write_links(out: &mut dyn Write, fabric: &Fabric, simulation: &Simulation) -> io::Result<()> {
    writeln!(out, "link,from,to,gb_per_s,bytes,seconds")?;
    for (link, &bytes) in (0..).map(LinkId).zip(&simulation.loads) {
        let ([from, to], speed) = (
            fabric.link_names(link),
            fabric.capacities()[link.index()] / 1e9,
        );
        writeln!(
            out,
            "{},{},{},{speed},{bytes},{}",
            link.0,
            csv_cell(&from),
            csv_cell(&to),
            fabric.seconds(link, bytes)
        )?;
    }
    Ok(())
}

/// A flow that takes several routes has a row for each.
fn write_flows(out: &mut dyn Write, fabric: &Fabric, simulation: &Simulation) -> io::Result<()> {
    let jobs: Vec<_> = (simulation.jobs.iter())
        .flat_map(|job| std::iter::repeat_n(&job.name, job.flows))
        .collect();
    writeln!(out, "job,source,destination,bytes,gb_per_s,links")?;
    for (index, (part, rate)) in simulation
        .routes
        .parts
        .iter()
        .zip(&simulation.part_rates)
        .enumerate()
    {
        let flow = simulation.flows[part.flow as usize];
        let [job, from, to] = [
            jobs[part.flow as usize],
            &fabric[flow.from].name,
            &fabric[flow.to].name,
        ]
        .map(|name| csv_cell(name));
        write!(out, "{job},{from},{to},{},{}", part.bytes, rate / 1e9)?;
        for (nth, link) in simulation.routes.links(index).iter().enumerate() {
            write!(out, "{}{}", if nth == 0 { ',' } else { ' ' }, link.0)?;
        }
        writeln!(out)?;
    }
    Ok(())
}

pub fn published(global: &Global, args: Published) -> Outcome {
    let results = published::xc40(args.seed)?;
    if global.json {
        return output::json(
            &json!({ "source": published::SOURCE, "results": results, "assumptions": published::ASSUMPTIONS }),
        );
    }
    output::print(|out| {
        let rows = results.iter().map(|row| {
            let [published, model] = [row.published, row.model].map(|value| {
                if row.unit == "x" {
                    format!("{value:.3}x")
                } else {
                    format!("{value:.0} {}", row.unit)
                }
            });
            let agrees = row
                .agrees_at_percent
                .map(|share| format!("{share:.1}% of a run"));
            [
                row.what.to_owned(),
                published,
                model,
                format!("{:+.0}%", row.difference_percent),
                agrees.unwrap_or_default(),
            ]
        });
        output::table(
            out,
            [
                "Cray XC40",
                ">Published",
                ">Model",
                ">Difference",
                "The same if communication is",
            ],
            rows,
        )?;
        writeln!(
            out,
            "\nPublished in {}. Nothing was fitted. The model assumes:",
            published::SOURCE
        )?;
        published::ASSUMPTIONS
            .iter()
            .try_for_each(|assumption| writeln!(out, "- {assumption}"))
    })
}
