//! `node key` and `node hooks`: the files that a node needs besides the site file.

use std::io;
use std::path::{Path, PathBuf};

use centre::Home;
use node::link::Key;
use node::replace_file;
use site::{Site, hostlist};
use slurm::config::{EPILOG, HEALTH_CHECK, TASK_PROLOG};
use slurm::live::Slurm;

use crate::commands::Global;
use crate::failure::{Failure, Outcome};
use crate::{on_slurm, output};

const USUAL_PATH: &str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

#[derive(clap::Args)]
pub struct Keys {
    /// Such as node[01-16]
    nodes: String,
    /// Where to write NODE.key for each
    #[arg(value_name = "DIR")]
    folder: PathBuf,
}

pub fn written(global: &Global, paths: &[PathBuf]) -> Outcome {
    let paths: Vec<_> = paths
        .iter()
        .map(|path| path.display().to_string())
        .collect();
    output::report(global.json, &paths, |out, paths| {
        paths.iter().try_for_each(|path| writeln!(out, "{path}"))
    })
}

pub fn keys(global: &Global, Keys { nodes, folder }: Keys) -> Outcome {
    let home = Home::find()?;
    if !home.store().exists() {
        let cause = format!("no centre lives in {}", home.path().display());
        return Err(Failure::new(
            cause,
            "keys are made on the centre's host, once `hpcsite up` has run there",
        ));
    }
    let site = Site::load(&global.site_file(&home))?.site;
    let mut wanted = std::collections::BTreeSet::from_iter(hostlist::expand(&nodes)?);
    let names = site.nodes.iter().map(|node| &node.name);
    let names: Vec<_> = names.filter(|name| wanted.remove(name.as_str())).collect();
    if !wanted.is_empty() {
        return Err(Failure::new(
            format!("the site file has no node {}", hostlist::fold(&wanted)),
            "add it there first",
        ));
    }
    let secret = Key::read_or_make(&home.node_secret())
        .map_err(|error| Failure::new(error, "only whoever started the centre can make keys"))?;
    let write = |name: &site::NodeName| {
        let path = folder.join(format!("{name}.key"));
        replace_file(&path, secret.of_node(name).reveal().as_bytes(), 0o600).map(|()| path)
    };
    written(
        global,
        &names
            .into_iter()
            .map(write)
            .collect::<io::Result<Vec<_>>>()?,
    )
}

/// As one word of a shell's.
fn quoted(path: impl AsRef<Path>) -> String {
    site::text::shell_word(&path.as_ref().to_string_lossy())
}

pub fn hooks(global: &Global) -> Outcome {
    let home = Home::find()?;
    let file = std::path::absolute(on_slurm::site_file(&home).unwrap_or_else(|| home.site_file()))?;
    let site = Site::load(&file)?.site;
    let Some(folder) = &site.slurm.hooks else {
        let remedy = "add hooks = \"/etc/hpcsite/hooks\" under [slurm]";
        return Err(Failure::new(
            "the site file names no folder for Slurm's hooks",
            remedy,
        ));
    };
    let hpcsite = quoted(std::env::current_exe()?);
    let slurms = Slurm::program("scontrol")
        .ok()
        .and_then(|program| Some(program.parent()?.display().to_string()));
    let more = slurms.filter(|slurms| USUAL_PATH.split(':').all(|usual| usual != slurms));
    let path = quoted(more.map_or(USUAL_PATH.to_owned(), |more| format!("{USUAL_PATH}:{more}")));
    let scripts = scripts(&site, &hpcsite, &path, &home, &file);
    let write = |(name, script): (&str, String)| {
        let path = folder.join(name);
        replace_file(&path, script.as_bytes(), 0o755).map(|()| path)
    };
    written(
        global,
        &scripts
            .into_iter()
            .map(write)
            .collect::<io::Result<Vec<_>>>()?,
    )
}

/// `hpcsite` and `path` are quoted.
fn scripts(
    site: &Site,
    hpcsite: &str,
    path: &str,
    home: &Home,
    file: &Path,
) -> Vec<(&'static str, String)> {
    let temporary = site.storage.temporary.as_ref();
    let private = temporary.map(|folder| quoted(folder.join(format!("hpcsite-{}-", site.name))));
    let staging = private.as_ref().map(|private| {
        format!(
            include_str!("stage-in.sh.in"),
            path = path,
            hpcsite = hpcsite,
            private = private,
            shared = quoted(site.storage.shared.clone().unwrap_or_default()),
            spool = quoted(&site.slurm.folders.spool)
        )
    });
    let epilog = private.map(|private| {
        format!(
            include_str!("epilog.sh.in"),
            hpcsite = hpcsite,
            private = private
        )
    });
    let always = [
        (
            TASK_PROLOG,
            format!(
                include_str!("task-prolog.sh.in"),
                g2g = site.slurm.g2g,
                record = quoted(software::Tree::of(site, home.path()).record()),
                staging = staging.unwrap_or_default(),
                hpcsite = hpcsite
            ),
        ),
        (
            HEALTH_CHECK,
            format!(
                include_str!("health-check.sh.in"),
                path = path,
                home = quoted(home.path()),
                hpcsite = hpcsite,
                site = quoted(file)
            ),
        ),
    ];
    always
        .into_iter()
        .chain(epilog.map(|script| (EPILOG, script)))
        .collect()
}

/// Where an image has its agent, and an overlay its site file.
pub fn hooks_of_a_booted_node(site: &Site) -> Vec<(PathBuf, String)> {
    let scripts = scripts(
        site,
        "/usr/local/bin/hpcsite",
        USUAL_PATH,
        &Home::system(),
        Path::new(on_slurm::SHARED_SITE_FILE),
    );
    let placed = |(name, script)| Some((site.slurm.hooks.as_ref()?.join(name), script));
    scripts.into_iter().filter_map(placed).collect()
}
