//! Asking EasyBuild what a package needs, and having it built where no user looks.

use std::path::PathBuf;
use std::process::Command;

use serde::{Deserialize, Serialize};
use site::ModuleName;

use crate::{Error, Result, Tree, at, program};

/// One module of a package's dependencies, or the package's own.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Need {
    pub module: String,
    pub is_built: bool,
}

/// The folders of EasyBuild's own modules that a build for this type can use, the nearest first.
pub fn staged(tree: &Tree, node_type: Option<&str>) -> Vec<PathBuf> {
    let scopes = node_type.map(Some).into_iter().chain([None]);
    Vec::from_iter(scopes.map(|scope| tree.builds(scope).join("modules/all")))
}

fn command(tree: &Tree, easyconfig: &str, node_type: Option<&str>) -> Result<Command> {
    let words = program::required(&tree.easybuild, "easybuild")?;
    let modulepath = tree.search_path(&staged(tree, node_type), node_type);
    let mut command = program::with_lmod(tree, &modulepath, "exec \"$@\"")?;
    command.env("PATH", program::path_beside(&words[0]));
    command.args([&words[0], easyconfig]);
    // The account's own configuration may name these apart, and they would then win over the first.
    let builds = tree.builds(node_type);
    command.args([
        format!("--installpath={}", builds.display()),
        format!("--installpath-software={}/software", builds.display()),
        format!("--installpath-modules={}/modules", builds.display()),
    ]);
    command.arg(format!(
        "--sourcepath={}",
        tree.root.join("sources").display()
    ));
    let own = Vec::from_iter(tree.easyconfigs.iter().map(|path| path.to_string_lossy()));
    command.arg(match own.is_empty() {
        true => "--robot".to_owned(),
        false => format!("--robot={}", own.join(":")),
    });
    command.args([
        "--suffix-modules-path=all",
        "--modules-tool=Lmod",
        "--module-syntax=Lua",
        "--module-naming-scheme=EasyBuildMNS",
        "--detect-loaded-modules=unload",
        "--umask=022",
        "--color=never",
        "--disable-show-progress-bar",
    ]);
    // What serves every node must run on the oldest.
    command.args(node_type.is_none().then_some("--optarch=GENERIC"));
    command.args(&words[1..]);
    Ok(command)
}

/// In the order of building, which ends with the package itself.
pub fn needs(
    tree: &Tree,
    module: &ModuleName,
    easyconfig: &str,
    node_type: Option<&str>,
) -> Result<Vec<Need>> {
    let mut command = command(tree, easyconfig, node_type)?;
    // A dry run has no consequences.
    command.args(["--dry-run", "--allow-use-as-root-and-accept-consequences"]);
    let what = format!("EasyBuild cannot plan {module}");
    let remedy =
        "`eb --search NAME` finds easyconfigs, and easyconfigs under [software] names your own";
    let needs = read_dry_run(&program::output(&mut command, &what, remedy)?);
    match needs.last() {
        Some(last) if last.module == module.as_str() => Ok(needs),
        Some(last) => Err(Error::new(
            format!("{easyconfig} makes {}, and not {module}", last.module),
            "declare it under that name",
        )),
        None => Err(Error::new(what, "its --dry-run listed nothing")),
    }
}

/// Reads lines such as ` * [x] $CFGS/zlib-1.3.eb (module: zlib/1.3)`.
pub fn read_dry_run(printed: &str) -> Vec<Need> {
    let need = |line: &str| {
        let (state, rest) = line.trim().strip_prefix("* [")?.split_once(']')?;
        Some(Need {
            module: rest
                .rsplit_once("(module: ")?
                .1
                .strip_suffix(')')?
                .to_owned(),
            is_built: state == "x",
        })
    };
    printed.lines().filter_map(need).collect()
}

/// Its whole log goes to this process's output.
pub fn build(tree: &Tree, easyconfig: &str, node_type: Option<&str>) -> Result<()> {
    let scratch = tempfile::tempdir().map_err(at(&std::env::temp_dir()))?;
    let mut command = command(tree, easyconfig, node_type)?;
    // What is there has failed its test or was killed, and may have left a lock. Jobs that share a
    // dependency wait for each other.
    command.args(["--rebuild", "--ignore-locks", "--logtostdout"]);
    if std::env::var_os("EASYBUILD_BUILDPATH").is_none() {
        command.env("EASYBUILD_BUILDPATH", scratch.path());
    }
    match command.status() {
        Ok(status) if status.success() => Ok(()),
        Ok(status) => Err(Error::new(
            format!("EasyBuild has failed ({status})"),
            "nothing was published",
        )),
        Err(error) => Err(Error::new(
            format!("cannot run bash: {error}"),
            "install it",
        )),
    }
}
