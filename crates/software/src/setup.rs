//! The files that follow from the site file alone: what a login sources, Lmod's hook, the defaults,
//! the targets, and the script that runs images.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use site::{ModuleName, NodeType, Role, Site, software_path};

use crate::render::{fill, lua, shell_path, shell_words};
use crate::tree::{make_folder, put};
use crate::{Mark, Result, Shelf, Tree, at, program};

/// Anyone may leave a record, and nobody may list or remove another's.
const LOADS_MODE: u32 = 0o1733;

#[derive(Debug, serde::Serialize)]
pub struct Change {
    pub path: PathBuf,
    /// `None` removes it.
    #[serde(skip)]
    pub text: Option<String>,
}

/// The types that get a module `target/TYPE`: all, as soon as any differs.
fn targets(site: &Site) -> Vec<&NodeType> {
    let software = &site.software;
    let differ =
        !software.targets.is_empty() || software.declared.iter().any(|d| !d.types.is_empty());
    let types = site.node_types.iter();
    types
        .filter(|kind| differ && kind.role == Role::Compute)
        .collect()
}

fn target(site: &Site, tree: &Tree, name: &str) -> (PathBuf, String) {
    let own = site
        .software
        .targets
        .iter()
        .find(|target| target.node_type == name);
    let arch = own.and_then(|own| own.arch.as_deref()).unwrap_or("");
    let values = [
        (
            "ABOUT",
            &*lua(format_args!(
                "Description: Builds, defaults and compiler flags for the {name} nodes"
            )),
        ),
        ("TYPE", &lua(name)),
        ("ARCH", &lua(if arch.is_empty() { "any" } else { arch })),
        ("FOLDER", &lua(tree.modules(Some(name)).display())),
    ];
    let path = tree
        .modules(None)
        .join(format!("{}/{name}.lua", ModuleName::TARGET));
    (
        path,
        Mark::Generated.line() + &fill(include_str!("../templates/target.lua"), &values),
    )
}

fn defaults(site: &Site) -> String {
    let list = |own: &[ModuleName]| {
        let stands = |usual: &&ModuleName| own.iter().all(|one| one.package() != usual.package());
        let all = own
            .iter()
            .chain(site.software.defaults.iter().filter(stands));
        format!("{{ {} }}", Vec::from_iter(all.map(lua)).join(", "))
    };
    let mut typed = String::new();
    for target in &site.software.targets {
        let _ = writeln!(
            typed,
            "  [{}] = {},",
            lua(&target.node_type),
            list(&target.defaults)
        );
    }
    let values = [("USUAL", &*list(&[])), ("TYPED", &typed)];
    fill(include_str!("../templates/defaults.lua"), &values)
}

/// The storage areas, where jobs keep their passing files, and what the site adds.
fn binds(site: &Site) -> Result<Vec<PathBuf>> {
    let storage = &site.storage;
    let areas = storage.areas.iter().map(|area| &area.path);
    let all = areas
        .chain(&storage.temporary)
        .chain(&storage.shared)
        .chain(&site.software.binds);
    // In order, a folder is bound before any that lies in it.
    let all = BTreeSet::from_iter(all).into_iter();
    all.map(|path| Ok(software_path(&path.to_string_lossy())?))
        .collect()
}

fn wanted(site: &Site, tree: &Tree) -> Result<Vec<(PathBuf, String)>> {
    software_path(&tree.root.to_string_lossy())?;
    let (support, targets) = (tree.support(), targets(site));
    let nodes = site
        .nodes
        .iter()
        .map(|node| (node, &site.node_types[node.node_type]));
    let nodes = nodes.filter(|(_, kind)| targets.iter().any(|one| one.name == kind.name));
    let nodes =
        String::from_iter(nodes.map(|(node, kind)| format!("{} {}\n", node.name, kind.name)));
    let apptainer =
        program::required(&tree.apptainer, "apptainer").unwrap_or(tree.apptainer.clone());
    let tools = apptainer.first().and_then(|path| Path::new(path).parent());
    let binds = Vec::from_iter(binds(site)?.iter().map(|path| shell_path(path)));
    let in_shell = [
        ("LMOD", &*shell_path(&tree.lmod()?)),
        ("ROOT", &shell_path(&tree.root)),
        ("LOADS", &shell_path(&tree.loads)),
        (
            "MODULEPATH",
            &site::text::shell_word(&tree.search_path(&[], None)),
        ),
        ("APPTAINER", &shell_words(&apptainer)),
        (
            "TOOLS",
            &shell_path(
                tools
                    .filter(|path| path.is_absolute())
                    .unwrap_or(Path::new("/usr/bin")),
            ),
        ),
        ("BINDS", &binds.join(" ")),
    ];
    let in_lua = [
        ("HERE", &*lua(support.display())),
        ("LOADS", &lua(tree.loads.display())),
    ];
    let mut files = vec![
        (
            tree.init(),
            fill(include_str!("../templates/init.sh.in"), &in_shell),
        ),
        (
            tree.contain(),
            fill(include_str!("../templates/contain.sh.in"), &in_shell),
        ),
        (
            tree.record(),
            fill(include_str!("../templates/record.sh.in"), &in_shell),
        ),
        (
            support.join("SitePackage.lua"),
            fill(include_str!("../templates/SitePackage.lua"), &in_lua),
        ),
        (support.join("defaults.lua"), defaults(site)),
        (support.join("nodes"), nodes),
    ];
    files.extend(targets.iter().map(|kind| target(site, tree, &kind.name)));
    Ok(files)
}

pub fn changes(site: &Site, tree: &Tree) -> Result<Vec<Change>> {
    let (wanted, shelf) = (wanted(site, tree)?, Shelf::of_site(tree, None));
    let mut changes = Vec::new();
    for (module, mark) in shelf.contents() {
        let path = shelf.file(&module);
        let is_target = mark == Mark::Generated && module.package() == ModuleName::TARGET;
        if is_target && wanted.iter().all(|(other, _)| *other != path) {
            changes.push(Change { path, text: None });
        }
    }
    for (path, text) in wanted {
        if fs::read_to_string(&path).ok().as_ref() != Some(&text) {
            let text = Some(text);
            changes.push(Change { path, text });
        }
    }
    Ok(changes)
}

pub fn apply(tree: &Tree, changes: &[Change]) -> Result<()> {
    [tree.modules(None), tree.logs()]
        .iter()
        .try_for_each(|folder| make_folder(folder))?;
    if !tree.loads.exists() {
        make_folder(&tree.loads)?;
        let mode = fs::Permissions::from_mode(LOADS_MODE);
        fs::set_permissions(&tree.loads, mode).map_err(at(&tree.loads))?;
    }
    changes
        .iter()
        .try_for_each(|Change { path, text }| match text {
            Some(text) => put(
                path,
                text,
                if text.starts_with("#!") { 0o755 } else { 0o644 },
            ),
            None => fs::remove_file(path).map_err(at(path)),
        })
}
