//! Telling whether the centre's jobs run on a real Slurm, and handing over to its commands.

use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use centre::Home;
use site::{EngineKind, Site};
use slurm::live::{Access, Slurm, SlurmError};

use crate::failure::{Failure, Outcome};

/// Where a login node, which has no home, keeps the site file.
pub const SHARED_SITE_FILE: &str = "/etc/hpcsite/site.toml";

static NAMED_SITE_FILE: OnceLock<PathBuf> = OnceLock::new();

/// Makes `--site` count for everything in this process that looks for the site file.
pub fn use_site_file(path: &Path) {
    let _ = NAMED_SITE_FILE.set(path.to_owned());
}

/// The one that was named, else the home's, else the one that nodes share.
pub fn site_file(home: &Home) -> Option<PathBuf> {
    let named = NAMED_SITE_FILE
        .get()
        .cloned()
        .or_else(|| std::env::var_os("HPCSITE_SITE").map(PathBuf::from));
    named.or_else(|| {
        [home.site_file(), SHARED_SITE_FILE.into()]
            .into_iter()
            .find(|path| path.exists())
    })
}

/// The site, if there is a file for it and its engine is Slurm.
pub fn site(home: &Home) -> Option<Site> {
    Some(Site::load(&site_file(home)?).ok()?.site).filter(|site| site.engine == EngineKind::Slurm)
}

/// The Slurm that runs the centre's jobs, if one does. Beside an embedded centre this costs a
/// look at two files.
pub fn find() -> Option<Slurm> {
    let home = Home::find().ok()?;
    let marked = home.slurm_mark().exists();
    if !marked && home.socket().exists() {
        return None;
    }
    let site = site(&home);
    (marked || site.is_some()).then(|| {
        Slurm::new(
            site.and_then(|site| site.slurm.conf).as_deref(),
            Access::ReadOnly,
        )
    })
}

/// Becomes Slurm's own command.
pub fn hand_over(slurm: &Slurm, name: &str, args: Vec<OsString>) -> Outcome {
    Err(slurm.as_user(name)?.args(args).exec().into())
}

impl From<SlurmError> for Failure {
    fn from(error: SlurmError) -> Failure {
        Failure::plain(error)
    }
}
