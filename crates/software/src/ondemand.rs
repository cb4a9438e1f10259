//! Open OnDemand's file for this cluster.

use std::path::{Path, PathBuf};

use site::text::shell_word;
use site::{EngineKind, Role, Site};

use crate::render::{fill, shell_path};
use crate::tree::put;
use crate::{Result, Tree};

/// What its Slurm adapter runs.
const COMMANDS: [&str; 7] = [
    "sacct", "sacctmgr", "sbatch", "scancel", "scontrol", "sinfo", "squeue",
];

/// How this host reaches the centre.
pub struct Reach<'a> {
    pub hpcsite: &'a Path,
    pub home: &'a Path,
    pub site_file: &'a Path,
}

/// JSON's strings are YAML's too. The file is also read as ERB, which must find no tag.
fn yaml(text: impl ToString) -> String {
    serde_json::Value::from(text.to_string())
        .to_string()
        .replace('<', "\\u003c")
}

/// Writes under `folder`, which is laid out as `/etc/ood/config` is, and returns the files.
pub fn write(site: &Site, tree: &Tree, reach: &Reach, folder: &Path) -> Result<Vec<PathBuf>> {
    let bin = folder.join("hpcsite").join(site.name.as_str());
    let mut logins = site
        .nodes
        .iter()
        .filter(|n| site.node_types[n.node_type].role == Role::Login);
    let login = logins.next().filter(|_| !site.stand_ins);
    // Open OnDemand takes this for a format, in which the job's script is the one argument.
    let init = shell_path(&tree.init()).replace('%', "%%");
    let mut batch_connect = format!(
        "script_wrapper: {}",
        yaml(format_args!("if [ -r {init} ]; then . {init}; fi\n%s\n"))
    );
    if site.engine == EngineKind::Embedded || site.stand_ins {
        batch_connect += "\n      set_host: \"host=localhost\"";
    }
    let values = [
        ("TITLE", &*yaml(&site.name)),
        (
            "LOGIN",
            &yaml(login.map_or("localhost", |node| node.name.as_str())),
        ),
        ("BIN", &yaml(bin.display())),
        ("BATCH_CONNECT", &batch_connect),
    ];
    let cluster = folder.join(format!("clusters.d/{}.yml", site.name));
    put(
        &cluster,
        &fill(include_str!("../templates/ondemand.yml"), &values),
        0o644,
    )?;
    // It runs them with no environment of the centre's.
    let wrap = |name: &str| {
        let [hpcsite, home, file] = [reach.hpcsite, reach.home, reach.site_file].map(shell_path);
        let run = format!("exec {hpcsite} {} \"$@\"", shell_word(name));
        let script = format!("#!/bin/sh\nHPCSITE_HOME={home} HPCSITE_SITE={file} {run}\n");
        put(&bin.join(name), &script, 0o755).map(|()| bin.join(name))
    };
    [Ok(cluster)]
        .into_iter()
        .chain(COMMANDS.map(wrap))
        .collect()
}
