//! `image`: what nodes boot.

mod rollout;

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use provision::Depot;
use provision::image::{self, Revision};
use provision::intent::{Approved, Intent, types_for};
use serde_json::{Value, json};
use site::Site;

use super::Global;
use super::provisioning::{Consent, depot, site, site_if_any, size};
use crate::failure::{Failure, Outcome};
use crate::output;

#[derive(clap::Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Make a revision from an image's packages and scripts
    Build {
        /// Their names [default: every image of the site file that has a release]
        images: Vec<String>,
        /// The hpcsite that nodes run [default: this one]
        #[arg(long, value_name = "FILE")]
        agent: Option<PathBuf>,
    },
    /// Make a revision of a root file system: a folder, a tar archive or an OCI archive
    Import {
        /// The image's name, such as compute
        image: String,
        /// The folder or the archive
        source: PathBuf,
        /// Put this hpcsite into it, for systemd to start
        #[arg(long)]
        add_agent: bool,
        /// Or another one
        #[arg(long, value_name = "FILE")]
        agent: Option<PathBuf>,
    },
    /// List the revisions, and who boots them
    List,
    /// Show the packages and files that differ between two revisions
    Diff {
        /// The earlier revision, such as compute:2
        from: String,
        /// The later one
        to: String,
    },
    /// Check a revision's kernel, modules, agent, service uids, size and digest
    Check(Choice),
    /// Have nodes boot a revision from their next boot on
    Use(Choice),
    /// Reboot nodes into a revision, a canary first; or with none, show how that is going
    Rollout(rollout::Args),
    /// Reboot nodes back into the revision that they had before
    Rollback(rollout::Manner),
    /// Write a revision to standard output, as a tar.gz
    Export {
        /// Such as compute:3, or compute for its newest
        revision: String,
    },
    /// Remove old revisions that no node runs, is to run, or would go back to
    Clean {
        /// How many of each image's newest to keep as well
        #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u32).range(1..), value_name = "N")]
        keep: u32,
        #[command(flatten)]
        consent: Consent,
    },
}

#[derive(clap::Args)]
pub struct Choice {
    /// Such as compute:3, or compute for its newest
    revision: String,
    /// For these types of node [default: those of its image]
    #[arg(long = "type", value_name = "TYPE", value_delimiter = ',')]
    types: Vec<String>,
}

pub fn main(global: &Global, command: Command) -> Outcome {
    let depot = depot()?;
    let own = |agent: Option<PathBuf>| agent.map_or_else(std::env::current_exe, Ok);
    match command {
        Command::Build { images, agent } => build(global, &depot, &images, &own(agent)?),
        Command::Import {
            image,
            source,
            add_agent,
            agent,
        } => {
            let (site, agent) = (
                site_if_any(global)?,
                (add_agent || agent.is_some())
                    .then(|| own(agent))
                    .transpose()?,
            );
            let made = welcome(
                &depot,
                site.as_ref(),
                image::import(&depot, &image, &source, agent.as_deref())?,
            )?;
            output::report(global.json, &made, write_made)
        }
        Command::List => list(global, &depot),
        Command::Diff { from, to } => diff(global, &depot, &from, &to),
        Command::Check(Choice { revision, types }) => {
            let (site, revision) = (site(global)?, Revision::find(&depot, &revision)?);
            let faults = revision.check(
                &depot,
                &site,
                &types_for(&site, &revision.id.image, &types)?,
            );
            output::report(
                global.json,
                &json!({ "revision": revision.id, "faults": faults }),
                |out, _| match faults.is_empty() {
                    true => writeln!(out, "{} can be used.", revision.id),
                    false => writeln!(
                        out,
                        "{} cannot be used:\n  {}",
                        revision.id,
                        faults.join("\n  ")
                    ),
                },
            )?;
            Ok(ExitCode::from(u8::from(!faults.is_empty())))
        }
        Command::Use(Choice { revision, types }) => {
            let site = site(global)?;
            let approved =
                Approved::check(&depot, &site, &Revision::find(&depot, &revision)?, &types)?;
            approved.put_to_use(&depot, &site)?;
            output::report(
                global.json,
                &json!({ "revision": approved.id, "types": approved.types }),
                |out, _| {
                    writeln!(
                        out,
                        "Nodes of type {} boot {} from now on.",
                        approved.types.join(", "),
                        approved.id
                    )
                },
            )
        }
        Command::Rollout(args) => rollout::forward(global, &depot, args),
        Command::Rollback(manner) => rollout::backward(global, &depot, manner),
        Command::Export { revision } => {
            let revision = Revision::find(&depot, &revision)?;
            if std::io::IsTerminal::is_terminal(&std::io::stdout()) {
                return Err(Failure::new(
                    "an archive is no use on a terminal",
                    "send it into a file or a pipe",
                ));
            }
            output::print(|out| revision.export(&depot, out))
        }
        Command::Clean { keep, consent } => {
            let doomed = image::unused(&depot, keep as usize)?;
            let names = Vec::from_iter(doomed.iter().map(ToString::to_string)).join(", ");
            if !doomed.is_empty() {
                consent.ask(format_args!("This removes {names} for good"))?;
            }
            let freed = image::clean(&depot, keep as usize, &doomed)?;
            output::report(
                global.json,
                &json!({ "removed": doomed, "freed_bytes": freed }),
                |out, _| {
                    writeln!(
                        out,
                        "Removed {}, which freed {}.",
                        if names.is_empty() {
                            "no revision"
                        } else {
                            &names
                        },
                        size(freed)
                    )
                },
            )
        }
    }
}

fn build(global: &Global, depot: &Depot, names: &[String], agent: &std::path::Path) -> Outcome {
    let site = site(global)?;
    let all = &site.provisioning.images;
    let named = |name: &String| {
        let recipe = all.iter().find(|recipe| recipe.name == *name);
        recipe.ok_or_else(|| {
            Failure::new(
                format!("the site file has no image {name}"),
                format!("add [images.{name}], with a release and packages"),
            )
        })
    };
    let recipes = match names {
        [] => all
            .iter()
            .filter(|recipe| recipe.release.is_some())
            .collect(),
        names => names.iter().map(named).collect::<Outcome<Vec<_>>>()?,
    };
    if recipes.is_empty() {
        return Err(Failure::new(
            "the site file has no image to build",
            "add [images.NAME], with a release and packages",
        ));
    }
    let build = |recipe| {
        welcome(
            depot,
            Some(&site),
            image::build(depot, &site, recipe, agent)?,
        )
    };
    let made = recipes
        .into_iter()
        .map(build)
        .collect::<Outcome<Vec<_>>>()?;
    output::report(global.json, &made, |out, made| {
        made.iter().try_for_each(|one| write_made(out, one))
    })
}

/// Checks a new revision. Types that have no image yet get it at once.
fn welcome(
    depot: &Depot,
    site: Option<&Site>,
    image::Outcome {
        revision,
        added_bytes,
        notes,
    }: image::Outcome,
) -> Outcome<Value> {
    notes
        .iter()
        .for_each(|note| output::note(format_args!("note: {note}")));
    let mut faults = revision.faults.clone();
    if let Some(site) = site {
        let (types, intent) = (
            types_for(site, &revision.id.image, &[])?,
            Intent::load(depot)?,
        );
        faults = revision.check(depot, site, &types);
        let types = Vec::from_iter(
            types
                .iter()
                .map(|kind| kind.name.clone())
                .filter(|kind| !intent.types.contains_key(kind)),
        );
        if faults.is_empty() && !types.is_empty() {
            Approved {
                id: revision.id.clone(),
                types,
            }
            .put_to_use(depot, site)
            .unwrap_or_else(output::warn);
        }
    }
    faults.iter().for_each(|fault| {
        output::warn(format_args!(
            "{} cannot be used, since {fault}",
            revision.id
        ))
    });
    let mut made = described(&revision, &Intent::load(depot)?);
    (made["added_bytes"], made["faults"]) = (json!(added_bytes), json!(faults));
    Ok(made)
}

fn described(revision: &Revision, intent: &Intent) -> Value {
    let Revision {
        id,
        made,
        origin,
        root,
        files,
        kernel,
        faults,
        ..
    } = revision;
    let types = Vec::from_iter(
        intent
            .types
            .iter()
            .filter(|(_, own)| *own == id)
            .map(|(kind, _)| kind),
    );
    let kernel = kernel.as_ref().map(|kernel| &kernel.release);
    json!({ "revision": id, "image": id.image, "number": id.number, "made": made, "origin": origin, "sha256": root.sha256, "bytes": root.size, "files": files, "kernel": kernel, "types": types, "faults": faults })
}

fn write_made(out: &mut dyn Write, made: &Value) -> std::io::Result<()> {
    let id = made["revision"].as_str().unwrap_or_default();
    let Some(added) = made["added_bytes"].as_u64() else {
        return writeln!(out, "It is the same as {id}, so no revision was made.");
    };
    let next = match (made["types"].get(0), made["faults"].get(0)) {
        (Some(_), _) => " Nodes boot it from now on.".to_owned(),
        (None, None) => format!(" `hpcsite image rollout {id}` puts it on the nodes."),
        (None, Some(_)) => String::new(),
    };
    writeln!(
        out,
        "Made {id}: {} files in {}, of which {} are new.{next}",
        made["files"],
        size(made["bytes"].as_u64().unwrap_or(0)),
        size(added)
    )
}

fn list(global: &Global, depot: &Depot) -> Outcome {
    let (all, intent) = (Revision::all(depot)?, Intent::load(depot)?);
    let zone = site_if_any(global)?.map_or_else(jiff::tz::TimeZone::system, |site| site.timezone);
    let row = |revision: &Revision| {
        let types = intent.types.iter().filter(|(_, own)| **own == revision.id);
        [
            revision.id.to_string(),
            revision.made.show(&zone),
            revision
                .kernel
                .as_ref()
                .map_or("-", |kernel| &kernel.release)
                .to_owned(),
            size(revision.root.size),
            revision.root.sha256.short(),
            if revision.faults.is_empty() {
                Vec::from_iter(types.map(|(kind, _)| kind.as_str())).join(", ")
            } else {
                "(fails its check)".to_owned()
            },
        ]
    };
    let described = Vec::from_iter(all.iter().map(|revision| described(revision, &intent)));
    output::report(global.json, &described, |out, _| {
        output::table(
            out,
            ["Revision", "Made", "Kernel", ">Size", "Digest", "Booted by"],
            all.iter().map(row),
        )
    })
}

fn diff(global: &Global, depot: &Depot, from: &str, to: &str) -> Outcome {
    let diff = image::diff(
        depot,
        [&Revision::find(depot, from)?, &Revision::find(depot, to)?],
    )?;
    diff.notes
        .iter()
        .for_each(|note| output::note(format_args!("note: {note}")));
    output::report(global.json, &diff, |out, diff| {
        let version = |version: &Option<String>| version.clone().unwrap_or("-".to_owned());
        if !diff.packages.is_empty() {
            let rows = diff
                .packages
                .iter()
                .map(|one| [one.name.clone(), version(&one.from), version(&one.to)]);
            output::table(out, ["Package", from, to], rows)?;
            writeln!(out)?;
        }
        diff.files
            .iter()
            .try_for_each(|file| writeln!(out, "{:<11}  {}", file.change, file.path))?;
        writeln!(
            out,
            "{} packages and {} files differ.",
            diff.packages.len(),
            diff.files.len()
        )
    })
}
