//! `plan`: what a site file adds up to, with no centre.

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use centre::Home;
use site::{Seconds, Site, Su};
use twin::plan::{Plan, Storage};

use super::Global;
use crate::failure::{Failure, Outcome};
use crate::output;

#[derive(clap::Args)]
pub struct Args {
    /// The site file [default: as for every command]
    file: Option<PathBuf>,
    /// The share of the year for which the nodes are busy, in percent
    #[arg(long, alias = "utilization", value_name = "PERCENT", default_value = "70", value_parser = percent)]
    utilisation: f64,
    /// The SU to set against a year's supply [default: what the home's projects have left]
    #[arg(long, value_name = "SU")]
    granted: Option<Su>,
    /// Draw the racks into this file
    #[arg(long, value_name = "FILE")]
    svg: Option<PathBuf>,
}

fn percent(text: &str) -> Result<f64, String> {
    match text
        .trim_end_matches('%')
        .trim()
        .replace(',', ".")
        .parse::<f64>()
    {
        Ok(share) if share > 0.0 && share < 1.0 && !text.ends_with('%') => Err(format!(
            "it is in percent; write {} or {text}%",
            (share * 100.0).round()
        )),
        Ok(percent) if (0.0..=100.0).contains(&percent) => Ok(percent / 100.0),
        _ => Err("give a number from 0 to 100".to_owned()),
    }
}

pub fn main(global: &Global, args: Args) -> Outcome {
    let home = Home::find()?;
    let site = Site::load(&args.file.unwrap_or_else(|| global.site_file(&home)))?.site;
    let plan = Plan::of(
        &site,
        args.utilisation,
        args.granted.or_else(|| centre::unspent(&home, &site.name)),
    );
    output::report(global.json, &plan, write)?;
    plan.missing
        .iter()
        .for_each(|line| output::note(format_args!("note: {line}")));
    plan.problems
        .iter()
        .for_each(|line| output::note(format_args!("error: {line}")));
    if let Some(path) = args.svg {
        let layout = plan.racks.as_ref().ok_or_else(|| {
            Failure::new("there is no layout of racks to draw", "see the lines above")
        })?;
        let written = std::fs::write(&path, layout.svg(site.name.as_str()));
        written.map_err(|error| {
            Failure::new(
                format!("cannot write {}: {error}", path.display()),
                "name a file in a folder of your own",
            )
        })?;
    }
    Ok(ExitCode::from(u8::from(!plan.problems.is_empty())))
}

fn whole(number: f64) -> String {
    report::amount(Su::whole(number.round() as i64))
}

fn write(out: &mut dyn Write, plan: &Plan) -> io::Result<()> {
    let rows = plan.types.iter().chain([&plan.total]).map(|row| {
        let rpeak = row
            .rpeak_tflops
            .map_or("-".to_owned(), |tflops| format!("{tflops:.2}"));
        [
            row.name.clone(),
            row.nodes.to_string(),
            row.cores.to_string(),
            format!("{:.2}", row.memory_tib),
            row.gpus.to_string(),
            rpeak,
            report::amount(row.su_a_year),
        ]
    });
    output::table(
        out,
        [
            "Type",
            ">Nodes",
            ">Cores",
            ">Memory(TiB)",
            ">GPUs",
            ">Rpeak(TFlop/s)",
            ">SU a year",
        ],
        rows,
    )?;
    let (supply, currency) = (&plan.supply, &plan.currency);
    writeln!(out, "\nAt {:.0}% utilisation:", plan.utilisation * 100.0)?;
    writeln!(
        out,
        "  Supply   {} SU a year",
        report::amount(supply.expected_su)
    )?;
    if let Some((granted, percent)) = supply.granted_su.zip(supply.granted_percent) {
        writeln!(
            out,
            "  Granted  {} SU not yet spent, which is {percent:.1}% of that",
            report::amount(granted)
        )?;
    }
    if let Some(power) = &plan.power {
        let of = |limit: Option<f64>| {
            limit
                .map(|limit| format!(", of the room's {limit} kW"))
                .unwrap_or_default()
        };
        let cost = power
            .cost_a_year
            .map(|cost| format!(", for {} {currency}", whole(cost)))
            .unwrap_or_default();
        writeln!(
            out,
            "  Energy   {} kWh a year{}, from a mean of {:.1} kW",
            whole(power.kwh_a_year),
            cost.trim_end(),
            power.mean_kw
        )?;
        writeln!(out, "At full load:")?;
        writeln!(
            out,
            "  Power    {:.1} kW{}",
            power.peak_kw,
            of(power.room_power_kw)
        )?;
        writeln!(
            out,
            "  Cooling  {:.1} kW{}",
            power.peak_kw,
            of(power.room_cooling_kw)
        )?;
    }
    if let Some(price) = plan.price {
        writeln!(
            out,
            "The nodes cost {}.",
            format!("{} {currency}", whole(price)).trim_end()
        )?;
    }
    plan.storage
        .iter()
        .try_for_each(|storage| write_storage(out, storage))?;
    let Some(layout) = &plan.racks else {
        return Ok(());
    };
    writeln!(out, "\n{}:", layout.in_words())?;
    let rows = (1..).zip(&layout.racks).map(|(number, rack): (u32, _)| {
        let nodes: Vec<_> = rack
            .stacks
            .iter()
            .map(|stack| stack.nodes.as_str())
            .collect();
        let limit = layout
            .rack_power_kw
            .map(|limit| format!("/{limit}"))
            .unwrap_or_default();
        [
            number.to_string(),
            format!("{:.1}{limit}", rack.power_kw),
            format!("{}/{}", rack.units, layout.rack_height),
            nodes.join(" "),
        ]
    });
    output::table(out, [">  Rack", ">kW", ">Units", "Nodes"], rows)
}

fn write_storage(out: &mut dyn Write, storage: &Storage) -> io::Result<()> {
    writeln!(
        out,
        "\nStorage takes {} GB/s, held back by its {}:",
        storage.gb_per_s, storage.bottleneck
    )?;
    let rows = (storage.stages.iter()).map(|it| {
        [
            format!("  {}", it.name),
            it.count.to_string(),
            format!("{:.1}", it.gb_per_s),
        ]
    });
    output::table(out, ["  Stage", ">Count", ">GB/s"], rows)?;
    if let Some(capacity) = storage.capacity_tb {
        writeln!(
            out,
            "  Capacity    {capacity} TB, of which the areas claim {} TB",
            storage.areas_tb
        )?;
    }
    let time = |seconds: f64| Seconds(seconds.ceil() as u64);
    let direct = time(storage.checkpoint_s);
    writeln!(
        out,
        "  Checkpoint  {:.1} TB in {direct}",
        storage.checkpoint_tb
    )?;
    match &storage.burst_buffer {
        Some(buffer) => {
            let rest = if buffer.fits {
                ""
            } else {
                ", which cannot hold it all"
            };
            writeln!(
                out,
                "              or in {} with the burst buffer{rest}",
                time(buffer.checkpoint_s)
            )
        }
        None => writeln!(out, "              with no burst buffer"),
    }
}
