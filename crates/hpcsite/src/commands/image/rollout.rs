//! `image rollout` and `image rollback`. The centre does the work; these begin it and watch.

use std::io::{self, Write};
use std::process::ExitCode;
use std::time::Duration;

use centre::Home;
use provision::Depot;
use provision::image::Revision;
use provision::intent::{Approved, Intent};
use provision::rollout::{Phase, Rollout};
use site::{Site, hostlist};

use crate::commands::Global;
use crate::commands::provisioning::{Consent, site};
use crate::failure::{Failure, Outcome};
use crate::output;

#[derive(clap::Args)]
pub struct Args {
    /// Such as compute:3, or compute for its newest
    revision: Option<String>,
    /// For these types of node [default: those of its image]
    #[arg(long = "type", value_name = "TYPE", value_delimiter = ',')]
    types: Vec<String>,
    #[command(flatten)]
    manner: Manner,
}

#[derive(Clone, Copy, clap::Args)]
pub struct Manner {
    /// Watch until it is over, and fail if it did
    #[arg(long)]
    wait: bool,
    #[command(flatten)]
    consent: Consent,
}

pub fn forward(
    global: &Global,
    depot: &Depot,
    Args {
        revision,
        types,
        manner,
    }: Args,
) -> Outcome {
    let Some(revision) = revision else {
        return watch(global, depot, manner.wait);
    };
    let site = site(global)?;
    let approved = Approved::check(depot, &site, &Revision::find(depot, &revision)?, &types)?;
    begin(
        global,
        depot,
        &site,
        Rollout::forward(depot, &site, &approved)?,
        manner,
    )
}

pub fn backward(global: &Global, depot: &Depot, manner: Manner) -> Outcome {
    let site = site(global)?;
    begin(
        global,
        depot,
        &site,
        Rollout::backward(depot, &site)?,
        manner,
    )
}

fn targets(rollout: &Rollout) -> String {
    let ids =
        std::collections::BTreeSet::from_iter(rollout.targets.values().map(ToString::to_string));
    Vec::from_iter(ids).join(" and ")
}

fn begin(global: &Global, depot: &Depot, site: &Site, rollout: Rollout, manner: Manner) -> Outcome {
    if !rollout.steps.is_empty() {
        provision::boot::files::settings(site)?;
        let nodes = hostlist::fold(rollout.steps.iter().map(|step| &step.node));
        manner.consent.ask(format_args!(
            "This drains {nodes} in turn, and reboots them into {}",
            targets(&rollout)
        ))?;
        if !Home::find()?.is_held()? {
            output::warn("no centre is running, so nothing happens until `hpcsite up`");
        }
    }
    rollout.begin(depot, site)?;
    watch(global, depot, manner.wait)
}

fn watch(global: &Global, depot: &Depot, wait: bool) -> Outcome {
    let mut said = String::new();
    let rollout = loop {
        let missing = || Failure::new("there has been no rollout", "name a revision to begin one");
        let rollout = Intent::load(depot)?.rollout.ok_or_else(missing)?;
        if !wait || !rollout.is_active() {
            break rollout;
        }
        let news = phases(&rollout).join("; ");
        if news != said {
            output::note(&news);
            said = news;
        }
        std::thread::sleep(Duration::from_millis(500));
    };
    let state = match (rollout.is_active(), rollout.is_over()) {
        (true, _) => "under way",
        (_, true) => "done",
        (false, false) => "stopped",
    };
    let report = serde_json::json!({ "state": state, "targets": rollout.targets, "began": rollout.began, "stopped": rollout.stopped, "at_their_cap": rollout.at_their_cap, "nodes": rollout.steps });
    output::report(global.json, &report, |out, _| show(out, &rollout, state))?;
    Ok(ExitCode::from(u8::from(state == "stopped")))
}

/// Such as `done: n[1-4]`.
fn phases(rollout: &Rollout) -> Vec<String> {
    let mut nodes = std::collections::BTreeMap::<_, Vec<_>>::new();
    rollout
        .steps
        .iter()
        .for_each(|step| nodes.entry(step.phase.name()).or_default().push(&step.node));
    nodes
        .into_iter()
        .map(|(phase, nodes)| format!("{phase}: {}", hostlist::fold(nodes)))
        .chain(
            rollout.at_their_cap.iter().map(|kind| {
                format!("type {kind} has as many nodes out as max_out of [health] allows")
            }),
        )
        .collect()
}

fn show(out: &mut dyn Write, rollout: &Rollout, state: &str) -> io::Result<()> {
    let what = if rollout.is_rollback {
        "rollback to"
    } else {
        "rollout of"
    };
    writeln!(out, "The {what} {} is {state}.", targets(rollout))?;
    phases(rollout)
        .iter()
        .try_for_each(|line| writeln!(out, "  {line}"))?;
    for step in &rollout.steps {
        if let Phase::Failed { cause } = &step.phase {
            writeln!(
                out,
                "{} {}, and is left drained.",
                step.node,
                site::text::printable(cause)
            )?;
        }
    }
    if state == "stopped" {
        writeln!(
            out,
            "`hpcsite image rollback` goes back; naming the revision again goes on."
        )?;
    }
    Ok(())
}
