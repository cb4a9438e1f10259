//! `overlay`: files on running nodes.

use std::io::{self, Write};
use std::process::ExitCode;

use centre::Home;
use provision::overlay::{Change, Content, Extras, File, Published};
use site::{Site, SlurmFile};
use slurm::config::{self, Target};

use super::Global;
use super::provisioning::{Consent, depot};
use crate::failure::{Failure, Outcome};
use crate::output;

#[derive(clap::Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Show how the site file's overlays differ from what the nodes are given
    Diff,
    /// Show that, and then give it to them; it also mends files that were changed on a node
    Apply(Consent),
}

pub fn main(global: &Global, command: Command) -> Outcome {
    let (depot, loaded) = (depot()?, Site::load(&global.site_file(&Home::find()?))?);
    let extras = Extras {
        slurm: slurm_files(&loaded.site)?,
        site_file: loaded.text,
    };
    let new = Published::gather(&loaded.site, &extras)?;
    let changes = Published::load(&depot)?.changes(&new, &loaded.site);
    output::report(global.json, &changes, |out, changes| show(out, changes))?;
    if let Command::Apply(consent) = command {
        if !changes.is_empty() {
            let types = std::collections::BTreeSet::from_iter(
                changes.iter().flat_map(|change| &change.types),
            );
            let nodes = loaded
                .site
                .nodes
                .iter()
                .filter(|node| types.contains(&loaded.site.node_types[node.node_type].name));
            consent.ask(format_args!(
                "This changes {}",
                site::hostlist::fold(nodes.map(|node| &node.name))
            ))?;
        }
        new.publish(&depot)?;
        output::note(
            "Nodes take it when they next ask; `hpcsite node status` shows those that have not.",
        );
    }
    Ok(ExitCode::SUCCESS)
}

fn show(out: &mut dyn Write, changes: &[Change]) -> io::Result<()> {
    for Change {
        path,
        types,
        diff,
        reload,
    } in changes
    {
        let reload = reload
            .as_ref()
            .map(|command| format!(", and then `{command}`"))
            .unwrap_or_default();
        writeln!(
            out,
            "{}\n",
            output::paragraph(&format!("{path} on {}{reload}\n{diff}", types.join(", ")))
        )?;
    }
    if changes.is_empty() {
        writeln!(out, "Nothing differs.")?;
    }
    Ok(())
}

/// All but slurmdbd's, which has the database's password.
fn slurm_files(site: &Site) -> Outcome<Vec<File>> {
    if !site
        .provisioning
        .overlays
        .iter()
        .any(|overlay| overlay.slurm)
    {
        return Ok(Vec::new());
    }
    let target = Target::find(site, None).map_err(Failure::plain)?;
    let conf = config::conf_path(site.slurm.conf.as_deref());
    let file = |path: std::path::PathBuf, text| {
        File::plain(&path.display().to_string(), Content::Text(text))
    };
    let mut rendered = config::render(site, &target).map_err(Failure::plain)?.files;
    rendered.retain(|(kind, _)| *kind != SlurmFile::Slurmdbd);
    let rendered = rendered
        .iter()
        .map(|(kind, document)| file(conf.with_file_name(kind.name()), document.to_string()));
    let hooks = super::node::hooks_of_a_booted_node(site).into_iter();
    Ok(rendered
        .chain(hooks.map(|(path, text)| File {
            mode: 0o755,
            ..file(path, text)
        }))
        .collect())
}
