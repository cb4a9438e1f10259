//! `node status`.

use std::collections::{BTreeMap, HashMap};
use std::io::{self, Write};

use jiff::tz::TimeZone;
use protocol::{
    AgentState, GetNodeSheet, GetNodeStatus, GpuReading, NodeSheet, NodeStatus, Window,
};
use provision::status::Standing;
use serde_json::json;
use site::hostlist;

use super::{bench, check};
use crate::client::Client;
use crate::commands::Global;
use crate::commands::provisioning::{depot, site};
use crate::failure::{Failure, Outcome};
use crate::output;

#[derive(clap::Args)]
pub struct Args {
    /// Such as node[01-04] [default: all]
    nodes: Option<String>,
}

pub fn main(global: &Global, Args { nodes }: Args) -> Outcome {
    let mut client = Client::connect()?;
    let (zone, wanted) = (
        client.zone()?,
        nodes.as_deref().map(hostlist::expand).transpose()?,
    );
    let mut all = client.call(GetNodeStatus)?;
    if let Some(wanted) = wanted {
        let mut wanted = std::collections::BTreeSet::from_iter(wanted);
        all.retain(|node| wanted.remove(node.name.as_str()));
        if !wanted.is_empty() {
            let cause = format!(
                "the centre's site file has no node {}",
                hostlist::fold(&wanted)
            );
            return Err(Failure::new(cause, "`hpcsite node status` lists them"));
        }
    }
    let sheet = match &all[..] {
        [only] if !global.json => Some(client.call(GetNodeSheet {
            node: only.name.clone(),
            window: Window::Hour,
        })?),
        _ => None,
    };
    let booted = booted(global).unwrap_or_default();
    let with_boot = |node: &NodeStatus| {
        let mut entry = json!(node);
        entry["boot"] = json!(booted.get(node.name.as_str()));
        entry
    };
    let report = Vec::from_iter(all.iter().filter(|_| global.json).map(with_boot));
    output::report(global.json, &report, |out, _| {
        let headings = [
            "Node",
            "Agent",
            ">Cores",
            ">Memory",
            ">GPUs",
            "Throttled",
            "Checks",
        ];
        output::table(out, headings, all.iter().map(|node| row(node, &zone)))?;
        write_booted(
            out,
            all.iter().filter_map(|node| booted.get(node.name.as_str())),
        )?;
        sheet
            .iter()
            .try_for_each(|sheet| write_sheet(out, sheet, &zone))
    })
}

/// What the adopted ones have booted. Only whoever owns the centre's home can read that.
fn booted(global: &Global) -> Outcome<HashMap<String, Standing>> {
    let standings = provision::status::standings(&depot()?, &site(global)?, site::Time::now())?;
    Ok(standings
        .into_iter()
        .map(|one| (one.node.clone(), one))
        .collect())
}

fn write_booted<'a>(
    out: &mut dyn Write,
    standings: impl Iterator<Item = &'a Standing>,
) -> io::Result<()> {
    let mut alike = BTreeMap::<_, Vec<_>>::new();
    standings.for_each(|one| {
        alike
            .entry((&one.differences, &one.image))
            .or_default()
            .push(&one.node)
    });
    if alike.is_empty() {
        return Ok(());
    }
    let rows = alike.into_iter().map(|((differences, image), nodes)| {
        let differences = Some(differences.join("; ")).filter(|text| !text.is_empty());
        [
            hostlist::fold(nodes),
            known(image.as_ref(), ""),
            differences.unwrap_or("as intended".to_owned()),
        ]
    });
    writeln!(out)?;
    output::table(out, ["Nodes", "Image", "State"], rows)
}

fn known(value: Option<impl std::fmt::Display>, unit: &str) -> String {
    value.map_or("-".to_owned(), |value| format!("{value}{unit}"))
}

fn row(node: &NodeStatus, zone: &TimeZone) -> [String; 7] {
    let agent = match (node.agent, node.heard) {
        (AgentState::Stale, Some(heard)) => format!("stale since {}", heard.show(zone)),
        (state, _) => state.name().to_owned(),
    };
    let spared = if node.over_cap {
        ", and over the cap"
    } else {
        ""
    };
    let fault = node
        .faults
        .first()
        .map_or(String::new(), |fault| format!(" ({fault})"));
    [
        node.name.to_string(),
        agent,
        known(node.cpu_percent, "%"),
        known(node.memory_percent, "%"),
        known(node.gpu_percent, "%"),
        known(node.throttled.map(|at| at.show(zone)), ""),
        known(
            node.health.map(|health| health.name()),
            &format!("{spared}{fault}"),
        ),
    ]
}

fn write_sheet(out: &mut dyn Write, sheet: &NodeSheet, zone: &TimeZone) -> io::Result<()> {
    let gpu = |gpu: &GpuReading| {
        let throttles = (gpu.throttles.as_ref())
            .map(|all| Vec::from_iter(all.iter().map(|one| one.cause())).join(", "));
        [
            gpu.id.clone(),
            known(gpu.busy_percent, "%"),
            known(gpu.temperature_c, " °C"),
            known(gpu.power_w, " W"),
            known(gpu.clock_mhz, " MHz"),
            throttles.unwrap_or("unknown".to_owned()),
        ]
    };
    if !sheet.gpus.is_empty() {
        writeln!(out)?;
        output::table(
            out,
            ["GPU", ">Busy", ">Heat", ">Power", ">Clock", "Throttled by"],
            sheet.gpus.iter().map(gpu),
        )?;
    }
    if let Some(at) = sheet.status.checked {
        writeln!(out, "\nChecked at {}:", at.show(zone))?;
        check::write_checks(out, &sheet.checks)?;
    }
    sheet.benches.first().into_iter().try_for_each(|run| {
        writeln!(out, "\nTested at {}:", run.at.show(zone))?;
        bench::write_run(out, run)
    })
}
