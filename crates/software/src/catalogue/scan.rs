//! Walking module trees, and those that their modules open in turn.

use std::collections::{BTreeSet, HashMap, VecDeque};
use std::fs::{self, Metadata};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use site::Time;

use super::stamps::stamp;
use super::{Broken, Sources};
use crate::modulefile::{self, Facts, Own};

const LARGEST_FILE: u64 = 4 << 20;
/// With no more modules than this, each file is watched, and not only its folder.
const SMALL_TREE: usize = 2000;
/// Of the ways to one tree.
const MOST_ROUTES: usize = 8;
const RC_FILES: [&str; 2] = [".modulerc", ".modulerc.lua"];
const LEFTOVERS: [&str; 7] = ["~", "#", ".swp", ".bak", ".new", ".orig", ".git"];

/// A container's image, as its module has it.
#[derive(Clone, Debug)]
pub struct Image {
    pub module: String,
    pub path: PathBuf,
    pub digest: String,
}

pub struct Module {
    pub name: String,
    pub facts: Facts,
    pub commands: BTreeSet<String>,
    pub changed: Time,
    /// It can be loaded, and is not listed.
    pub is_hidden: bool,
}

/// A folder that is, or can come to be, on `MODULEPATH`.
pub struct Branch {
    pub modules: Vec<Module>,
    /// Each is the modules that lead to it.
    pub routes: Vec<Vec<String>>,
    pub project: Option<String>,
}

#[derive(Default)]
pub struct Found {
    pub branches: Vec<Branch>,
    pub watched: Vec<(PathBuf, i64)>,
    pub broken: Vec<Broken>,
    pub images: Vec<Image>,
    files: Vec<(PathBuf, i64)>,
}

pub fn trees(sources: &Sources) -> Found {
    let projects = sources.tree.as_ref().map(|tree| tree.projects());
    let (mut found, mut known) = (Found::default(), HashMap::new());
    let mut waiting = VecDeque::from_iter(sources.roots.iter().map(|r| (r.clone(), Vec::new())));
    while let Some((folder, route)) = waiting.pop_front() {
        let real = folder.canonicalize().unwrap_or_else(|_| folder.clone());
        let at = *known.entry(real).or_insert_with(|| {
            let within = projects
                .iter()
                .find_map(|all| folder.strip_prefix(all).ok());
            let project = within.and_then(|path| Some(path.iter().next()?.to_str()?.to_owned()));
            let mut modules = Vec::new();
            found.walk(&folder, "", &mut Vec::new(), &mut modules);
            found.branches.push(Branch {
                modules,
                routes: Vec::new(),
                project,
            });
            found.branches.len() - 1
        });
        let branch = &mut found.branches[at];
        // The shortest come first, so a longer one is a detour or a circle.
        let is_detour = branch.routes.first().is_some_and(|r| r.len() < route.len());
        if is_detour || branch.routes.len() == MOST_ROUTES || branch.routes.contains(&route) {
            continue;
        }
        for module in &branch.modules {
            let onward = || route.iter().chain([&module.name]).cloned().collect();
            let opened = module.facts.opens.iter().filter(|to| to.starts_with('/'));
            waiting.extend(opened.map(|to| (Path::new(to).components().collect(), onward())));
        }
        branch.routes.push(route);
    }
    if found.files.len() <= SMALL_TREE {
        found.watched.append(&mut found.files);
    }
    found
}

fn listing(folder: &Path) -> std::io::Result<Vec<(String, PathBuf)>> {
    let named = |entry: fs::DirEntry| Some((entry.file_name().into_string().ok()?, entry.path()));
    let mut entries = Vec::from_iter(fs::read_dir(folder)?.flatten().filter_map(named));
    entries.sort();
    Ok(entries)
}

impl Found {
    fn fault(&mut self, path: &Path, line: usize, cause: impl ToString) {
        self.broken.push(Broken {
            file: path.display().to_string(),
            line,
            cause: cause.to_string(),
        });
    }

    /// `above` has the folders that this one is in, since a link may lead back to one.
    fn walk(
        &mut self,
        folder: &Path,
        prefix: &str,
        above: &mut Vec<(u64, u64)>,
        modules: &mut Vec<Module>,
    ) {
        self.watched.push((folder.to_owned(), stamp(folder)));
        let Ok(id) = folder.metadata().map(|facts| (facts.dev(), facts.ino())) else {
            return;
        };
        if above.contains(&id) {
            return;
        }
        let entries = listing(folder).map_err(|error| self.unreadable(folder, error));
        above.push(id);
        for (name, path) in entries.unwrap_or_default() {
            if LEFTOVERS.iter().any(|end| name.ends_with(end)) || name == ".version" {
                continue;
            }
            match path.metadata() {
                Ok(facts) if facts.is_dir() => {
                    self.walk(&path, &format!("{prefix}{name}/"), above, modules)
                }
                Ok(facts) if facts.is_file() => self.read(&path, prefix, &name, &facts, modules),
                Ok(_) => {}
                Err(error) => self.unreadable(&path, error),
            }
        }
        above.pop();
    }

    /// What is closed to this user, as licensed software often is, is not broken.
    fn unreadable(&mut self, path: &Path, error: std::io::Error) {
        if error.kind() != std::io::ErrorKind::PermissionDenied {
            self.fault(path, 0, error);
        }
    }

    fn read(
        &mut self,
        file: &Path,
        prefix: &str,
        leaf: &str,
        about: &Metadata,
        modules: &mut Vec<Module>,
    ) {
        let version = leaf.strip_suffix(".lua").unwrap_or(leaf);
        // Lmod passes over a README. A version that it would pass over is a mistake.
        let is_meant = version != leaf || leaf.starts_with(|c: char| c.is_ascii_digit());
        self.files.push((file.to_owned(), stamp(file)));
        if about.len() > LARGEST_FILE {
            if is_meant {
                self.fault(file, 0, "it is too large");
            }
            return;
        }
        let bytes = match fs::read(file) {
            Ok(bytes) if is_meant || modulefile::is_tcl(&bytes) => bytes,
            Ok(_) => return,
            Err(error) => return self.unreadable(file, error),
        };
        let name = format!("{prefix}{version}");
        let facts = match modulefile::read(Own { name: &name, file }, &bytes) {
            Ok(facts) => facts,
            Err(fault) => return self.fault(file, fault.line, fault.cause),
        };
        let module = |name: String, facts: Facts, is_hidden| Module {
            commands: commands(&facts),
            changed: Time(about.mtime()),
            is_hidden,
            name,
            facts,
        };
        if RC_FILES.contains(&leaf) {
            // In a module's own folder, a version may stand alone.
            let whole = |alias: &String| match alias.trim_start_matches('.').strip_prefix('/') {
                Some(version) => format!("{prefix}{version}"),
                None => alias.clone(),
            };
            let aliases = facts.aliases.iter().map(whole);
            return modules.extend(aliases.map(|name| module(name, Facts::default(), true)));
        }
        if let Some((path, digest)) = facts.labelled("image").zip(facts.labelled("digest")) {
            self.images.push(Image {
                module: name.clone(),
                path: path.into(),
                digest: digest.to_owned(),
            });
        }
        let is_hidden = version == "default" || name.split('/').any(|part| part.starts_with('.'));
        modules.push(module(name, facts, is_hidden));
    }
}

/// Those that it names, as hpcsite's own modules do, or else what it puts on `PATH`.
fn commands(facts: &Facts) -> BTreeSet<String> {
    if let Some(named) = facts.labelled("commands") {
        let names = named.split([' ', ',']).filter(|name| !name.is_empty());
        return names.map(str::to_owned).collect();
    }
    let is_own = |folder: &&Path| !["/bin", "/usr/bin"].map(Path::new).contains(folder);
    let folders = facts.programs.iter().map(Path::new);
    let folders = folders.filter(|folder| folder.is_absolute()).filter(is_own);
    let names = folders.flat_map(crate::prefix::commands_in);
    names.map(|name| name.to_string()).collect()
}
