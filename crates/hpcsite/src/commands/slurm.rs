//! `slurm`: configures a real Slurm from the site file.

use std::io::{self, Write};
use std::path::PathBuf;

use centre::Home;
use protocol::SyncSlurm;
use site::text::printable;
use site::{Manage, Seconds, Site, SlurmVersion};
use slurm::config::{self, Action, ApplyError, Concern, Plan, Target};

use super::Global;
use crate::client::Client;
use crate::failure::{Failure, Outcome};
use crate::output;

#[derive(clap::Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Write Slurm's configuration files into a folder
    Render(Render),
    /// Show how the live files differ from the site file, and what an upgrade would break
    Plan(Release),
    /// Change the live files and have Slurm take them, or undo it if the controller is lost
    Apply(Apply),
    /// Read Slurm's runs and send it the wallets now, rather than at the next cycle
    Sync(super::sync::Args),
}

#[derive(clap::Args)]
pub struct Render {
    /// Where to write them
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    #[command(flatten)]
    release: Release,
}

#[derive(clap::Args)]
pub struct Apply {
    #[command(flatten)]
    release: Release,
    /// Write the files, and leave it to you to reconfigure or restart Slurm
    #[arg(long)]
    files_only: bool,
    /// How long to wait for the restart, and then for the controller
    #[arg(long, value_name = "TIME", default_value = "2min")]
    timeout: Seconds,
}

#[derive(clap::Args)]
pub struct Release {
    /// The release of Slurm, from 22.05 to 26.05 [default: the one installed]
    #[arg(long, value_name = "VERSION")]
    slurm_version: Option<SlurmVersion>,
}

pub fn main(global: &Global, command: Command) -> Outcome {
    match command {
        Command::Render(args) => render(global, args),
        Command::Plan(release) => plan(global, release),
        Command::Apply(args) => apply(global, args),
        Command::Sync(args) => super::sync::main(global, args),
    }
}

/// What this host, and the topologies that the site file names, add to that file.
fn target(site: &Site, release: &Release) -> Outcome<Target> {
    let mut target = Target::find(site, release.slurm_version).map_err(Failure::plain)?;
    for kind in site.node_types.iter().filter(|kind| kind.gpu.is_some()) {
        if let Some(topology) = node::topology::Topology::of_type(kind)? {
            let lines = topology.gres().into_iter();
            let lines = lines.map(|line| [line.files, line.cores.to_string()]);
            target.gres.insert(kind.name.clone(), lines.collect());
        }
    }
    Ok(target)
}

fn render(global: &Global, args: Render) -> Outcome {
    let site = Site::load(&global.site_file(&Home::find()?))?.site;
    let target = target(&site, &args.release)?;
    let rendered = config::render(&site, &target).map_err(Failure::plain)?;
    for warning in &rendered.warnings {
        output::note(format_args!("warning: {warning}"));
    }
    let concerns = config::concerns(&rendered.files, target.version, target.version);
    concerns
        .iter()
        .for_each(|concern| output::note(described(concern)));
    if concerns.iter().any(|concern| concern.breaks) {
        return Err(Failure::new(
            format!("Slurm {} would not accept these files", target.version),
            "correct the site file",
        ));
    }
    let mut written = Vec::new();
    for (file, document) in &rendered.files {
        let path = args.folder.join(file.name());
        std::fs::create_dir_all(&args.folder)
            .and_then(|()| {
                config::install(
                    &path,
                    *file,
                    document.to_string().as_bytes(),
                    &site.slurm.user,
                )
            })
            .map_err(|error| {
                Failure::new(
                    format!("cannot write {}: {error}", path.display()),
                    "choose another folder",
                )
            })?;
        written.push(path.display().to_string());
    }
    let report = serde_json::json!({ "version": target.version.to_string(), "files": written, "warnings": rendered.warnings });
    output::report(global.json, &report, |out, _| {
        written.iter().try_for_each(|path| writeln!(out, "{path}"))
    })
}

/// The plan, the release that is running, and the one that the plan is for.
fn plan_for(site: &Site, release: &Release) -> Outcome<(Plan, SlurmVersion, SlurmVersion)> {
    let target = target(site, release)?;
    let current = config::installed_version()
        .or(site.slurm.version)
        .unwrap_or(SlurmVersion::OLDEST);
    let conf = config::conf_path(site.slurm.conf.as_deref());
    let mut plan = Plan::make(site, &target, &conf, current).map_err(Failure::plain)?;
    if target.version <= current {
        plan.consult_installed_slurm();
    }
    for warning in &plan.warnings {
        output::note(format_args!("warning: {warning}"));
    }
    Ok((plan, current, target.version))
}

fn plan(global: &Global, release: Release) -> Outcome {
    let site = Site::load(&global.site_file(&Home::find()?))?.site;
    let (plan, current, target) = plan_for(&site, &release)?;
    output::report(global.json, &plan, |out, plan| {
        show(out, plan)?;
        if target > current && !plan.concerns.iter().any(|concern| concern.breaks) {
            writeln!(
                out,
                "Nothing that hpcsite knows of would break between {current} and {target}."
            )?;
        }
        match (plan.is_empty(), plan.restart) {
            (true, _) => writeln!(out, "No changes."),
            (_, true) => writeln!(out, "This needs a restart of Slurm's daemons."),
            (_, false) => writeln!(out, "This needs no restart: Slurm can be reconfigured."),
        }
    })
}

fn apply(global: &Global, args: Apply) -> Outcome {
    let site = Site::load(&global.site_file(&Home::find()?))?.site;
    if site.slurm.manage != Manage::Everything {
        return Err(Failure::plain(ApplyError::NotManaged));
    }
    if site.engine != site::EngineKind::Slurm {
        return Err(Failure::new(
            "the site file is for the embedded engine, so it may not describe this Slurm",
            "set engine = \"slurm\" under [site], or adopt a running Slurm with `hpcsite init --from-slurm`",
        ));
    }
    let (plan, _, target) = plan_for(&site, &args.release)?;
    if let Some(installed) = config::installed_version().filter(|&installed| installed < target) {
        return Err(Failure::new(
            format!("these files are for Slurm {target}, and {installed} is installed"),
            "upgrade Slurm first, or `slurm render` them into a folder",
        ));
    }
    if !global.json {
        output::print(|out| show(out, &plan))?;
    }
    let options = config::Options {
        files_only: args.files_only,
        patience: args.timeout,
    };
    let applied = config::apply(&plan, &site, &options).map_err(Failure::plain)?;
    let report =
        serde_json::json!({ "changed": applied.is_some(), "applied": applied, "plan": plan });
    let status = output::report(global.json, &report, |out, _| {
        let Some(applied) = &applied else {
            return writeln!(out, "No changes.");
        };
        let outcome = match applied.action {
            Action::Reconfigure => "Slurm is reconfigured, and the controller answers",
            Action::Restart => "Slurm is restarted, and the controller answers",
            Action::Nothing if args.files_only => "The files are written; Slurm has not been told",
            Action::Nothing => "The files are written; no controller answers, so start Slurm",
        };
        writeln!(
            out,
            "{outcome}. The former files are in {}.",
            applied.backup.display()
        )
    })?;
    if !args.files_only {
        tell_centre(
            global,
            applied.is_none_or(|applied| applied.action != Action::Nothing),
        );
    }
    Ok(status)
}

/// A running centre takes up the site file too and, if Slurm `answers`, sends it the wallets. The
/// files are in force whatever comes of this, and the centre tries again each cycle.
fn tell_centre(global: &Global, answers: bool) {
    let Ok(mut client) = Client::connect() else {
        return;
    };
    let told = super::reload::reload(&mut client, global).and_then(|_| {
        answers
            .then(|| client.call(SyncSlurm::default()))
            .transpose()
    });
    let faults = told.map_or_else(
        |failure| vec![failure.cause],
        |synced| synced.unwrap_or_default().faults,
    );
    faults
        .iter()
        .for_each(|fault| output::warn(format_args!("the centre could not follow: {fault}")));
}

fn show(out: &mut dyn Write, plan: &Plan) -> io::Result<()> {
    for file in &plan.files {
        let path = file.path.display();
        match (file.is_new, file.changes.is_empty()) {
            (true, _) => writeln!(out, "{path} (new)")?,
            (_, true) => writeln!(out, "{path} (written again, with the same meaning)")?,
            _ => writeln!(out, "{path}")?,
        }
        for change in &file.changes {
            writeln!(out, "  {}", printable(&change.to_string()))?;
        }
    }
    for path in &plan.unread {
        writeln!(
            out,
            "{} (not compared: you may not read it)",
            path.display()
        )?;
    }
    if plan.interrupted {
        writeln!(
            out,
            "An earlier apply was interrupted, and Slurm may not have its files yet."
        )?;
    }
    plan.concerns
        .iter()
        .try_for_each(|concern| writeln!(out, "{}", described(concern)))
}

fn described(concern: &Concern) -> String {
    let label = if concern.breaks { "breaks" } else { "note" };
    format!(
        "{label}: {}: {}",
        concern.place,
        printable(&concern.message)
    )
}
