//! What this host's Slurm is, where it keeps its files, and what it can load.

use std::collections::BTreeMap;
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::{env, fs};

use site::{ParseError, Site, SlurmVersion};

use super::document::{Fault, Place, read_text};
use crate::live::{Access, Slurm, SlurmError};

const USUAL_CONFS: [&str; 4] = [
    "/etc/slurm/slurm.conf",
    "/etc/slurm-llnl/slurm.conf",
    "/usr/local/etc/slurm.conf",
    "/run/slurm/conf/slurm.conf",
];

/// What rendering needs to know besides the site file.
#[derive(Clone)]
pub struct Target {
    pub version: SlurmVersion,
    pub pmix: bool,
    pub password: Option<String>,
    /// For each type of node whose topology is known, the `File` and `Cores` of its GPUs.
    pub gres: BTreeMap<String, Vec<[String; 2]>>,
}

impl Target {
    /// Asks this host whatever the site file and `version` leave open, but for topologies.
    pub fn find(site: &Site, version: Option<SlurmVersion>) -> Result<Self, Fault> {
        let slurm = &site.slurm;
        Ok(Self {
            version: version
                .or(slurm.version)
                .or_else(installed_version)
                .unwrap_or(SlurmVersion::OLDEST),
            pmix: slurm.pmix.unwrap_or_else(pmix_loads),
            password: slurm
                .database
                .password_file
                .as_deref()
                .map(password)
                .transpose()?,
            gres: BTreeMap::new(),
        })
    }
}

/// The live slurm.conf, which need not exist yet.
pub fn conf_path(named: Option<&Path>) -> PathBuf {
    let named = named.map(Path::to_owned).or_else(|| {
        env::var_os("SLURM_CONF")
            .filter(|path| !path.is_empty())
            .map(PathBuf::from)
    });
    let path = named.unwrap_or_else(|| {
        USUAL_CONFS
            .into_iter()
            .find(|path| Path::new(path).exists())
            .unwrap_or(USUAL_CONFS[0])
            .into()
    });
    std::path::absolute(&path).unwrap_or(path)
}

/// The release of the commands on `PATH`.
pub fn installed_version() -> Option<SlurmVersion> {
    // Even for --version they read a configuration, and with none they search DNS for one.
    let said = run_with(
        "ClusterName=none\nSlurmctldHost=localhost\n",
        "sinfo",
        &["--version"],
    )?
    .ok()?;
    said.split_whitespace().find_map(SlurmVersion::of)
}

/// What the installed Slurm says against a slurm.conf, which no daemon sees.
pub fn objection_to(conf: &str) -> Option<String> {
    match run_with(conf, "scontrol", &["show", "hostnames", "any"])? {
        Err(SlurmError::Failed { said, .. }) if said.contains("fatal:") => {
            Some(said.replace("scontrol: ", ""))
        }
        _ => None,
    }
}

fn run_with(conf: &str, program: &str, args: &[&str]) -> Option<Result<String, SlurmError>> {
    let mut file = tempfile::NamedTempFile::new().ok()?;
    file.write_all(conf.as_bytes()).ok()?;
    Some(Slurm::new(Some(file.path()), Access::ReadOnly).output(program, args))
}

/// Distributions ship the plugin without the library that it opens, and `srun` then always fails.
fn pmix_loads() -> bool {
    let Some(srun) = Slurm::program("srun")
        .ok()
        .and_then(|path| path.canonicalize().ok())
    else {
        return false;
    };
    let prefix = srun.ancestors().nth(2).unwrap_or(&srun);
    let libraries = [
        "lib",
        "lib64",
        &format!("lib/{}-linux-gnu", env::consts::ARCH),
    ]
    .map(|folder| prefix.join(folder));
    let mut plugins = libraries.iter().flat_map(|folder| {
        ["slurm", "slurm-wlm"].map(|name| folder.join(name).join("mpi_pmix.so"))
    });
    let Some(plugin) = plugins.find_map(|path| fs::read(path).ok()) else {
        return false;
    };
    // The library's name, and often its folder, were compiled into the plugin.
    let strings = || {
        plugin
            .split(|&byte| byte == 0)
            .filter_map(|bytes| str::from_utf8(bytes).ok())
    };
    let mut folders: Vec<_> = strings()
        .filter(|text| text.starts_with('/') && text.contains("/lib"))
        .map(PathBuf::from)
        .collect();
    folders.extend(
        folders
            .is_empty()
            .then_some(libraries)
            .into_iter()
            .flatten(),
    );
    strings()
        .filter(|text| text.starts_with("libpmix.so"))
        .any(|name| folders.iter().any(|folder| folder.join(name).exists()))
}

fn password(path: &Path) -> Result<String, Fault> {
    let fault = |cause: &str, remedy: &str| {
        Place::whole(path.display()).fault(ParseError::new(cause, remedy))
    };
    let text = read_text(path).map_err(|error| fault(&error.cause, &error.remedy))?;
    let text = text.ok_or_else(|| {
        fault(
            "there is no such file",
            "put the database's password in it, with mode 0600",
        )
    })?;
    if fs::metadata(path).is_ok_and(|file| file.permissions().mode() & 0o077 != 0) {
        return Err(fault(
            "others can read the database's password",
            "chmod 600 it",
        ));
    }
    match text.trim_end_matches('\n') {
        password
            if password.is_empty()
                || password.contains(|c: char| c.is_control() || "\"#".contains(c)) =>
        {
            Err(fault(
                "slurmdbd cannot take this password",
                "give one line, without \" and #",
            ))
        }
        password => Ok(password.to_owned()),
    }
}
