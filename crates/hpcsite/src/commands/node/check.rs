//! `node check`.

use std::io::{self, Write};
use std::process::ExitCode;

use node::health::{Patient, examine};
use node::link::{Down, Up};
use protocol::{Check, CheckState, Checkup, Ruling};
use serde_json::json;
use site::EngineKind;
use slurm::live::{Access, Slurm};

use super::here::{Here, Which};
use crate::commands::Global;
use crate::failure::{Failure, Outcome};
use crate::output;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    which: Which,
    /// Drain the node if a check fails, resume it if hpcsite drained it and all is well again, and tell the centre
    #[arg(long)]
    act: bool,
    /// Count errors and Xids only from now on, as after a repair without a reboot
    #[arg(long)]
    forgive: bool,
}

pub fn main(
    global: &Global,
    Args {
        which,
        act,
        forgive,
    }: Args,
) -> Outcome {
    let here = Here::find(which)?;
    let patient = match &here.listed {
        Some(listed) => Patient::of(
            here.root.clone(),
            &listed.site,
            listed.site.type_of(listed.id),
            here.scope(),
        ),
        None => Patient::unlisted(here.root.clone()),
    };
    let checkup = examine(Patient {
        name: here.name.to_string(),
        memory: Some(here.state("counters.json")),
        forgive,
        ..patient
    });
    let unruled = |checkup| Ruling {
        checkup,
        action: None,
        ticket: None,
    };
    // What was found is shown even if nothing could be done about it.
    let (ruling, failure) = match act.then(|| rule(&here, &checkup)) {
        Some(Ok(ruling)) => (ruling, None),
        Some(Err(failure)) => (unruled(checkup), Some(failure)),
        None => (unruled(checkup), None),
    };
    let Ruling {
        checkup,
        action,
        ticket,
    } = &ruling;
    let report = json!({ "node": here.name, "state": checkup.state(), "checks": checkup.checks, "action": action, "ticket": ticket });
    output::report(global.json, &report, |out, _| {
        write_checks(out, &checkup.checks)?;
        let count = |state| {
            checkup
                .checks
                .iter()
                .filter(|check| check.state == state)
                .count()
        };
        let states = [CheckState::Failed, CheckState::Unknown, CheckState::Passed].into_iter();
        let counts = states
            .filter(|&state| count(state) > 0)
            .map(|state| format!("{} {}", count(state), state.name()));
        let done = action
            .iter()
            .map(|action| format!("; {}", site::text::printable(action)));
        let done = String::from_iter(done.chain(ticket.map(|ticket| format!("; ticket {ticket}"))));
        writeln!(
            out,
            "\n{}: {}{done}.",
            here.name,
            Vec::from_iter(counts).join(", ")
        )
    })?;
    failure.map_or(
        Ok(ExitCode::from(u8::from(
            checkup.state() == CheckState::Failed,
        ))),
        Err,
    )
}

pub fn write_checks(out: &mut dyn Write, checks: &[Check]) -> io::Result<()> {
    let row = |check: &Check| {
        let state = if check.state == CheckState::Failed {
            "FAILED"
        } else {
            check.state.name()
        };
        [check.name.clone(), state.to_owned(), check.detail.clone()]
    };
    output::table(out, ["Check", "State", "Found"], checks.iter().map(row))
}

fn rule(here: &Here, checkup: &Checkup) -> Outcome<Ruling> {
    let Some(listed) = &here.listed else {
        return Err(Failure::new(
            "--act needs a site file that has this node",
            "name one with --site",
        ));
    };
    let site = &listed.site;
    let unreached = match here.ask(Up::Checkup(checkup.clone())) {
        Ok(Ok(Down::Ruling(ruling))) => return Ok(ruling),
        Ok(Ok(_)) => Failure::plain("the centre is another version of hpcsite"),
        Ok(Err(refused)) => return Err(refused),
        Err(unreached) => unreached,
    };
    if site.engine == EngineKind::Embedded {
        return Err(unreached);
    } else if site.monitoring.is_some() || site.slurm.listen.is_some() {
        output::warn(format_args!(
            "{}; this node asks Slurm itself",
            unreached.cause
        ));
    }
    let slurm = Slurm {
        time_limit: site::Seconds(10),
        ..Slurm::new(site.slurm.conf.as_deref(), Access::ReadOnly)
    };
    Ok(Ruling {
        action: centre::daemon::rule_alone(site, &slurm, listed.id, checkup)?,
        checkup: checkup.clone(),
        ticket: None,
    })
}
