//! Where everything lies under the root, and the programs that work there.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use site::{Site, text::printable};

use crate::{Error, Result, at};

const USUAL_LMODS: [&str; 4] = [
    "/usr/share/lmod/lmod",
    "/usr/local/lmod/lmod",
    "/opt/lmod/lmod",
    "/opt/apps/lmod/lmod",
];

/// A build takes it into its job, where there may be no site file.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Tree {
    pub root: PathBuf,
    pub loads: PathBuf,
    /// The site's other module trees.
    pub others: Vec<PathBuf>,
    pub easybuild: Vec<String>,
    pub easyconfigs: Vec<PathBuf>,
    pub apptainer: Vec<String>,
    lmod: Option<PathBuf>,
}

impl Tree {
    pub fn of(site: &Site, home: &Path) -> Tree {
        let software = &site.software;
        let root = (software.root.clone()).unwrap_or_else(|| home.join("software"));
        Tree {
            loads: software.loads.clone().unwrap_or_else(|| root.join("loads")),
            others: software.modulepath.clone(),
            easybuild: software.easybuild.clone(),
            easyconfigs: software.easyconfigs.clone(),
            apptainer: software.apptainer.clone(),
            lmod: software.lmod.clone(),
            root,
        }
    }

    /// Lmod's own folder.
    pub fn lmod(&self) -> Result<PathBuf> {
        let usual = std::env::var_os("LMOD_PKG").map(PathBuf::from).into_iter();
        let places = match &self.lmod {
            Some(named) => vec![named.clone()],
            None => usual.chain(USUAL_LMODS.map(PathBuf::from)).collect(),
        };
        let found = places.iter().find(|lmod| lmod.join("init/bash").is_file());
        found.cloned().ok_or_else(|| {
            Error::new(
                format!("Lmod is not in {}", places[0].display()),
                "install it, or set lmod under [software] to the folder that has its init/bash",
            )
        })
    }

    /// What a login sources.
    pub fn init(&self) -> PathBuf {
        self.root.join("init.sh")
    }

    /// The hook, and the scripts that go with it.
    pub fn support(&self) -> PathBuf {
        self.root.join("lmod")
    }

    /// Records the modules that a job has, when a shell sources it.
    pub fn record(&self) -> PathBuf {
        self.support().join("record.sh")
    }

    /// Runs an image with the site's binds.
    pub fn contain(&self) -> PathBuf {
        self.support().join("contain")
    }

    /// What every node sees, or what only one type does.
    pub fn modules(&self, node_type: Option<&str>) -> PathBuf {
        self.root.join("modules").join(scope(node_type))
    }

    /// EasyBuild's own modules lie here too, where no user looks.
    pub fn builds(&self, node_type: Option<&str>) -> PathBuf {
        self.root.join("easybuild").join(scope(node_type))
    }

    pub fn images(&self) -> PathBuf {
        self.root.join("images")
    }

    pub fn logs(&self) -> PathBuf {
        self.root.join("logs")
    }

    pub fn index(&self) -> PathBuf {
        self.root.join("index")
    }

    pub fn projects(&self) -> PathBuf {
        self.root.join("projects")
    }

    /// A module and its message on each line.
    pub fn deprecated(&self) -> PathBuf {
        self.support().join("deprecated")
    }

    pub fn deprecations(&self) -> BTreeMap<String, String> {
        let text = fs::read_to_string(self.deprecated()).unwrap_or_default();
        let pairs = text.lines().filter_map(|line| line.split_once('\t'));
        pairs.map(|(k, v)| (k.to_owned(), v.to_owned())).collect()
    }

    /// Returns whether that changed anything.
    pub fn deprecate(&self, module: &str, message: Option<&str>) -> Result<bool> {
        let (mut all, module) = (self.deprecations(), printable(module).into_owned());
        let message = message.map(crate::render::one_line);
        let before = match message.clone() {
            Some(message) => all.insert(module, message),
            None => all.remove(&module),
        };
        let lines = String::from_iter(all.iter().map(|(k, v)| format!("{k}\t{v}\n")));
        put(&self.deprecated(), &lines, 0o644).map(|()| before != message)
    }

    /// A `MODULEPATH`: these folders, then all that a node of this type has.
    pub(crate) fn search_path(&self, first: &[PathBuf], node_type: Option<&str>) -> String {
        let own = node_type.map(|_| self.modules(node_type));
        let own = own.into_iter().chain([self.modules(None)]);
        let all = first.iter().cloned().chain(own).chain(self.others.clone());
        Vec::from_iter(all.map(|folder| folder.display().to_string())).join(":")
    }
}

fn scope(node_type: Option<&str>) -> String {
    node_type.map_or("all".to_owned(), |name| format!("on-{name}"))
}

/// Makes a folder that everyone can read, whatever the umask.
pub(crate) fn make_folder(folder: &Path) -> Result<()> {
    let missing = Vec::from_iter(folder.ancestors().take_while(|above| !above.exists()));
    fs::create_dir_all(folder).map_err(at(folder))?;
    let open = |made| fs::set_permissions(made, fs::Permissions::from_mode(0o755));
    missing.into_iter().try_for_each(open).map_err(at(folder))
}

/// Whole or not at all.
pub(crate) fn put(path: &Path, text: &str, mode: u32) -> Result<()> {
    path.parent().map_or(Ok(()), make_folder)?;
    site::replace_file(path, text.as_bytes(), mode).map_err(at(path))
}
