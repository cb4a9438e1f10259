//! A folder of published modules. Renaming one file into it is all that publishes.

use std::fs;
use std::path::{Path, PathBuf};

use site::{ModuleName, ProjectName};

use crate::draft::Draft;
use crate::render::{fill, lua};
use crate::tree::put;
use crate::{Error, Result, Tree, at};

const MARK: &str = "-- hpcsite: ";

/// The first line of a module file says why it is there.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Mark {
    /// With the fingerprint of its declaration.
    Declared(String),
    Dependency,
    Added,
    Generated,
    /// hpcsite did not write it, and so leaves it.
    Foreign,
}

impl Mark {
    pub(crate) fn line(&self) -> String {
        match self {
            Mark::Declared(fingerprint) => format!("{MARK}declared {fingerprint}\n"),
            Mark::Dependency => format!("{MARK}dependency\n"),
            Mark::Added => format!("{MARK}added\n"),
            Mark::Generated => format!("{MARK}generated\n"),
            Mark::Foreign => String::new(),
        }
    }

    pub(crate) fn of(file: &Path) -> Option<Mark> {
        let bytes = fs::read(file).ok()?;
        let text = String::from_utf8_lossy(&bytes);
        let line = text.lines().next().and_then(|line| line.strip_prefix(MARK));
        Some(
            match line.map(|line| line.split_once(' ').unwrap_or((line, ""))) {
                Some(("declared", fingerprint)) => Mark::Declared(fingerprint.to_owned()),
                Some(("dependency", _)) => Mark::Dependency,
                Some(("added", _)) => Mark::Added,
                Some(("generated", _)) => Mark::Generated,
                _ => Mark::Foreign,
            },
        )
    }
}

#[derive(Clone, Debug)]
pub struct Shelf {
    pub(crate) modules: PathBuf,
    /// Has a folder of wrappers for each module that needs them.
    pub(crate) commands: PathBuf,
}

impl Shelf {
    pub fn of_site(tree: &Tree, node_type: Option<&str>) -> Shelf {
        Shelf {
            modules: tree.modules(node_type),
            commands: tree.root.join("commands"),
        }
    }

    /// Only those who load `project/NAME` have it on their `MODULEPATH`, and there it comes last.
    pub fn of_project(tree: &Tree, project: &ProjectName) -> Shelf {
        Shelf::inside(&tree.projects().join(project.as_str()))
    }

    pub(crate) fn inside(folder: &Path) -> Shelf {
        Shelf {
            modules: folder.join("modules"),
            commands: folder.join("commands"),
        }
    }

    /// Writes the module that leads to a project's shelf.
    pub fn open_for(tree: &Tree, project: &ProjectName) -> Result<Shelf> {
        let shelf = Shelf::of_project(tree, project);
        let about = lua(format_args!(
            "Description: The modules of project {project}"
        ));
        let values = [
            ("ABOUT", &*about),
            ("FOLDER", &lua(shelf.modules.display())),
        ];
        let text =
            Mark::Generated.line() + &fill(include_str!("../templates/project.lua"), &values);
        let gate = format!("{}/{project}.lua", ModuleName::PROJECT);
        put(&tree.modules(None).join(gate), &text, 0o644).map(|()| shelf)
    }

    pub fn file(&self, module: &ModuleName) -> PathBuf {
        self.modules.join(format!("{module}.lua"))
    }

    /// `None` if it is not here.
    pub fn mark(&self, module: &ModuleName) -> Option<Mark> {
        let as_tcl = self.modules.join(module.as_str());
        Mark::of(&self.file(module)).or(as_tcl.is_file().then_some(Mark::Foreign))
    }

    /// The wrappers come first, in a folder that is named by what they say, so a module that is
    /// loaded keeps its own.
    pub fn publish(&self, draft: &Draft, mark: &Mark) -> Result<()> {
        let folder = self.commands.join(draft.fingerprint());
        for (name, script) in &draft.wrappers {
            put(&folder.join(name), script, 0o755)?;
        }
        let path = match draft.wrappers.is_empty() {
            true => String::new(),
            false => format!("prepend_path(\"PATH\", {})\n", lua(folder.display())),
        };
        let text = [mark.line(), draft.lua.clone(), path].concat();
        put(&self.file(&draft.module), &text, 0o644)
    }

    /// The software itself stays, since running jobs may be using it.
    pub fn withdraw(&self, module: &ModuleName) -> Result<()> {
        let file = self.file(module);
        match self.mark(module) {
            None => Err(Error::new(
                format!("{module} is not in {}", self.modules.display()),
                "`hpcsite software search` shows the modules, and --project names a project's",
            )),
            Some(Mark::Foreign | Mark::Generated) => Err(Error::new(
                format!("{module} was not published by hand or from a declaration"),
                format!("if you are sure, delete {}", file.display()),
            )),
            Some(_) => fs::remove_file(&file).map_err(at(&file)),
        }
    }

    /// The site's published modules that load this one.
    pub fn dependents(tree: &Tree, module: &ModuleName) -> Vec<ModuleName> {
        let calls = ["depends_on", "load"].map(|call| format!("{call}({})", lua(module)));
        let mut found = Vec::new();
        for folder in tree
            .root
            .join("modules")
            .read_dir()
            .into_iter()
            .flatten()
            .flatten()
        {
            let shelf = Shelf {
                modules: folder.path(),
                commands: PathBuf::new(),
            };
            let loads_it = |other: &ModuleName| {
                let text = fs::read_to_string(shelf.file(other)).unwrap_or_default();
                calls.iter().any(|call| text.contains(call))
            };
            found.extend(
                shelf
                    .contents()
                    .into_iter()
                    .map(|(other, _)| other)
                    .filter(loads_it),
            );
        }
        found
    }

    /// What it has, and why.
    pub(crate) fn contents(&self) -> Vec<(ModuleName, Mark)> {
        let (mut found, mut folders) = (Vec::new(), vec![self.modules.clone()]);
        while let Some(folder) = folders.pop() {
            for entry in folder.read_dir().into_iter().flatten().flatten() {
                let path = entry.path();
                let name = path.strip_prefix(&self.modules).ok().and_then(Path::to_str);
                let name = name.and_then(|name| name.strip_suffix(".lua")?.parse().ok());
                found.extend(name.and_then(|name| Some((name, Mark::of(&path)?))));
                folders.extend(entry.file_type().is_ok_and(|t| t.is_dir()).then_some(path));
            }
        }
        found.sort_by(|a: &(ModuleName, _), b| a.0.cmp(&b.0));
        found
    }
}
