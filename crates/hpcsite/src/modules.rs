//! The catalogue of modules as this user sees it, and what it says of their scripts.

use std::cell::LazyCell;
use std::ffi::OsString;
use std::path::PathBuf;

use centre::Home;
use protocol::WhoAmI;
use site::Site;
use slurm::options::{Options, SBATCH};
use software::{Catalogue, Sources, Tree};

use crate::client::Client;
use crate::failure::{Failure, Outcome};
use crate::on_slurm;

impl From<software::Error> for Failure {
    fn from(error: software::Error) -> Failure {
        Failure::new(error.cause, error.remedy)
    }
}

fn modulepath() -> String {
    std::env::var("MODULEPATH").unwrap_or_default()
}

/// The site file's trees or, with no site file, those of `MODULEPATH`.
pub fn sources() -> Outcome<Sources> {
    let home = Home::find()?;
    let site = on_slurm::site_file(&home).map(|file| Site::load(&file));
    let tree = site
        .transpose()?
        .map(|one| Tree::of(&one.site, home.path()));
    Ok(Sources::new(tree, &modulepath()))
}

pub fn cached(sources: Sources) -> Sources {
    let named = std::env::var_os("XDG_CACHE_HOME").filter(|path| !path.is_empty());
    match named
        .map(PathBuf::from)
        .or_else(|| Some(std::env::home_dir()?.join(".cache")))
    {
        Some(folder) => sources.cached_in(&folder.join("hpcsite")),
        None => sources,
    }
}

/// Whether a project's modules are shown. The centre is asked only once one is met.
pub fn own_projects() -> impl Fn(&str) -> bool {
    let me = LazyCell::new(|| {
        Client::connect()
            .and_then(|mut client| client.call(WhoAmI))
            .ok()
    });
    move |project| {
        let mut me = me.iter();
        me.any(|me| me.staff || me.projects.iter().any(|own| own.as_str() == project))
    }
}

/// Of the modules that a script loads. The job gets this `MODULEPATH`, so its trees count too.
pub fn warnings(script: &[u8]) -> Vec<String> {
    let sources = software::loads_modules(script).then(|| sources().ok());
    sources.flatten().map_or(Vec::new(), |sources| {
        let catalogue = Catalogue::open(&cached(sources.and(&modulepath())));
        catalogue.warnings(&String::from_utf8_lossy(script), &own_projects())
    })
}

/// The same for a command line that Slurm's own `sbatch` is about to get. A script on stdin is
/// left for that to read.
pub fn warnings_for_sbatch(args: &[OsString]) -> Vec<String> {
    let options = Options::from_args(&SBATCH, args.iter().cloned()).ok();
    let script = options
        .filter(|options| !options.has("quiet"))
        .and_then(|options| {
            let file = options.operands.first().map(PathBuf::from);
            let file = file.filter(|file| file.is_file() && !file.starts_with("/dev"));
            let text = file.and_then(|file| {
                std::fs::File::open(file)
                    .and_then(slurm::Script::slurp)
                    .ok()
            });
            text.or_else(|| Some(slurm::Script::wrapping(options.value("wrap")?).bytes))
        });
    script.map_or(Vec::new(), |script| warnings(&script))
}
