//! `software add`, `register` and `remove`: modules that the site file does not declare.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use protocol::{Offer, Payload, PublishModule, WhoAmI};
use serde_json::json;
use site::{AreaKind, CommandName, Container, ImageDigest, ModuleName, ProjectName, Site, Time};
use software::{Draft, Mark, Shelf, image, prefix, setup};

use super::Stack;
use crate::client::Client;
use crate::commands::Global;
use crate::failure::{Failure, Outcome};
use crate::output;

#[derive(clap::Args)]
pub struct Common {
    /// What it is, in a line
    #[arg(
        long,
        value_name = "TEXT",
        default_value = "",
        hide_default_value = true
    )]
    about: String,
    /// A shell command that must succeed with the module loaded
    #[arg(long, value_name = "COMMAND")]
    test: Option<String>,
    /// Publish it for this project, which you lead, and not for the site
    #[arg(long, short = 'A')]
    project: Option<ProjectName>,
    /// Replace a module of this name
    #[arg(long)]
    replace: bool,
}

#[derive(clap::Args)]
pub struct Add {
    /// A SIF file, an OCI archive, or a reference such as docker://rocker/r-ver:4.4
    image: String,
    /// The module's name and version [default: from the image's]
    #[arg(long, value_name = "NAME/VERSION")]
    name: Option<ModuleName>,
    /// What to run inside it [default: the module's name runs the image]
    #[arg(long = "command", short, value_name = "NAME", value_delimiter = ',')]
    commands: Vec<CommandName>,
    /// Refuse any file or reference that has another digest
    #[arg(long, value_name = "sha256:...")]
    digest: Option<ImageDigest>,
    /// Where to keep a project's image [default: images in its storage, or else this folder]
    #[arg(long, value_name = "DIR", requires = "project")]
    into: Option<PathBuf>,
    #[command(flatten)]
    common: Common,
}

#[derive(clap::Args)]
pub struct Register {
    /// The module's name and version
    #[arg(value_name = "NAME/VERSION")]
    name: ModuleName,
    /// The folder that has its bin, lib and include
    #[arg(required_unless_present = "spack")]
    prefix: Option<PathBuf>,
    /// Ask Spack for that folder
    #[arg(long, value_name = "SPEC", conflicts_with = "prefix")]
    spack: Option<String>,
    #[command(flatten)]
    common: Common,
}

#[derive(clap::Args)]
pub struct Remove {
    /// The module's name and version
    #[arg(value_name = "NAME/VERSION")]
    name: ModuleName,
    /// Withdraw this project's
    #[arg(long, short = 'A')]
    project: Option<ProjectName>,
    /// Withdraw the one for this type of node
    #[arg(long = "type", value_name = "TYPE", conflicts_with = "project")]
    node_type: Option<String>,
}

/// From `tool_1.2.sif` or `docker://group/tool:1.2`. Without a version, it gets today's date.
fn name_of(image: &str, today: &str) -> Outcome<ModuleName> {
    let last = image
        .split('@')
        .next()
        .and_then(|path| path.rsplit('/').next());
    let endings = [".gz", ".tgz", ".tar", ".sif", ".oci"].into_iter();
    let stem = endings.fold(last.unwrap_or(image), |name, end| {
        name.trim_end_matches(end)
    });
    let starts_version =
        |&(at, _): &(usize, &str)| stem[at + 1..].starts_with(|c: char| c.is_ascii_digit());
    let cut = stem.find(':').or(stem
        .match_indices(['_', '-'])
        .find(starts_version)
        .map(|(at, _)| at));
    let (name, version) = cut.map_or((stem, ""), |at| (&stem[..at], &stem[at + 1..]));
    let version = if ["", "latest"].contains(&version) {
        today
    } else {
        version
    };
    let unusable =
        |error: site::ParseError| Failure::new(error.cause, "give one with --name NAME/VERSION");
    format!("{name}/{version}").parse().map_err(unusable)
}

/// Where a new module is to go.
struct Place {
    stack: Stack,
    module: ModuleName,
    common: Common,
}

impl Place {
    /// Refuses what it can before anything is fetched.
    fn prepare(stack: Stack, module: ModuleName, common: Common) -> Outcome<Place> {
        let (module, tree) = (module.for_publishing()?, &stack.tree);
        let shelf = match &common.project {
            Some(project) => {
                let me = Client::connect()?.call(WhoAmI)?;
                if !me.administrator && !me.leads.contains(project) {
                    let cause = format!("only a lead of {project} may publish its modules");
                    return Err(Failure::new(cause, "`hpcsite project list` shows yours"));
                }
                Shelf::of_project(tree, project)
            }
            None => {
                must_not_be_declared(&stack, &module, None)?;
                let existing = tree.root.ancestors().find(|folder| folder.exists());
                if nix::unistd::access(
                    existing.unwrap_or(&tree.root),
                    nix::unistd::AccessFlags::W_OK,
                )
                .is_err()
                {
                    let cause = format!("you cannot write to {}", tree.root.display());
                    return Err(Failure::new(
                        cause,
                        "publish it for a project that you lead, with --project",
                    ));
                }
                setup::apply(tree, &setup::changes(&stack.site, tree)?)?;
                Shelf::of_site(tree, None)
            }
        };
        if shelf.mark(&module).is_some() && !common.replace {
            let remedy = "give it another version, or use --replace";
            return Err(Failure::new(
                format!("there is a module {module} already"),
                remedy,
            ));
        }
        Ok(Place {
            stack,
            module,
            common,
        })
    }

    fn publish(&self, global: &Global, offer: Offer) -> Outcome {
        let (tree, module, project) = (&self.stack.tree, &self.module, &self.common.project);
        let draft = Draft::offered(tree, module, &offer)?;
        draft.smoke_test(tree, None, &[], self.common.test.as_deref())?;
        let (path, digest) = match offer.payload.clone() {
            Payload::Prefix { path, .. } => (path, None),
            Payload::Image { path, digest } => (path, Some(digest)),
        };
        match project.clone() {
            None => Shelf::of_site(tree, None).publish(&draft, &Mark::Added)?,
            Some(project) => {
                let (module, offer) = (module.clone(), Some(offer));
                Client::connect()?.call(PublishModule {
                    project,
                    module,
                    offer,
                })?
            }
        }
        if let Some(folder) = closed_above(&path) {
            output::warn(format_args!(
                "only its owner can enter {}, so nobody else can use this",
                folder.display()
            ));
        }
        self.stack.hint_at_init();
        let gate = project
            .iter()
            .map(|project| format!("{}/{project} ", ModuleName::PROJECT));
        let load = format!("module load {}{module}", String::from_iter(gate));
        let report = json!({ "module": module, "project": project, "load": load, "path": path, "digest": digest });
        output::report(global.json, &report, |out, _| {
            let pinned = digest.iter().map(|digest| format!(", pinned at {digest}"));
            writeln!(
                out,
                "Published {module}{}.\n  {load}",
                String::from_iter(pinned)
            )
        })
    }
}

fn images_of(site: &Site, project: &ProjectName) -> PathBuf {
    let areas = site
        .storage
        .areas
        .iter()
        .filter(|area| area.kind == AreaKind::Project);
    let own = areas
        .map(|area| area.path.join(project.as_str()))
        .find(|folder| folder.is_dir());
    own.map_or(".".into(), |folder| folder.join("images"))
}

fn closed_above(path: &Path) -> Option<&Path> {
    let is_closed = |folder: &&Path| {
        folder
            .metadata()
            .is_ok_and(|f| f.is_dir() && f.mode() & 0o011 == 0)
    };
    path.ancestors().find(is_closed)
}

fn must_not_be_declared(
    stack: &Stack,
    module: &ModuleName,
    node_type: Option<&String>,
) -> Outcome<()> {
    let mut declared = stack
        .site
        .software
        .declared
        .iter()
        .filter(|one| one.module == *module);
    match declared.any(|one| node_type.map_or(one.types.is_empty(), |t| one.types.contains(t))) {
        true => Err(Failure::new(
            format!("the site file declares {module}"),
            "change it there first",
        )),
        false => Ok(()),
    }
}

pub fn add(global: &Global, args: Add) -> Outcome {
    let Add {
        image,
        name,
        commands,
        digest,
        into,
        common,
    } = args;
    let stack = Stack::find()?;
    let today = Time::now().day(&stack.site.timezone).replace('-', ".");
    let module = name.map_or_else(|| name_of(&image, &today), Ok)?;
    let place = Place::prepare(stack, module, common)?;
    let (tree, about) = (&place.stack.tree, &place.common.about);
    let folder = match &place.common.project {
        Some(project) => into.unwrap_or_else(|| images_of(&place.stack.site, project)),
        None => tree.images(),
    };
    let (offer, new) = image::fetch(
        tree,
        &Container {
            image,
            digest,
            commands,
        },
        about,
        &folder,
    )?;
    place.publish(global, offer).inspect_err(|failure| {
        // A closed pipe comes after publishing.
        let unused = new.iter().filter(|_| !failure.cause.is_empty());
        unused.for_each(|path| drop(std::fs::remove_file(path)));
    })
}

pub fn register(
    global: &Global,
    Register {
        name,
        prefix,
        spack,
        common,
    }: Register,
) -> Outcome {
    let place = Place::prepare(Stack::find()?, name, common)?;
    let folder = prefix.map_or_else(|| prefix::of_spack(&spack.unwrap_or_default()), Ok)?;
    place.publish(global, prefix::offer(&folder, &place.common.about)?)
}

pub fn remove(
    global: &Global,
    Remove {
        name,
        project,
        node_type,
    }: Remove,
) -> Outcome {
    match project {
        Some(project) => {
            let (module, offer) = (name.clone(), None);
            Client::connect()?.call(PublishModule {
                project,
                module,
                offer,
            })?
        }
        None => {
            let stack = Stack::find()?;
            must_not_be_declared(&stack, &name, node_type.as_ref())?;
            // Another type of node may have a build of its own, but only the one for all is sure.
            let is_last =
                node_type.is_none() || Shelf::of_site(&stack.tree, None).mark(&name).is_none();
            if let Some(other) = Shelf::dependents(&stack.tree, &name)
                .first()
                .filter(|_| is_last)
            {
                return Err(Failure::new(
                    format!("{other} needs {name}"),
                    "remove that first",
                ));
            }
            Shelf::of_site(&stack.tree, node_type.as_deref()).withdraw(&name)?
        }
    }
    output::report(global.json, &name, |out, name| {
        writeln!(
            out,
            "{name} is withdrawn. Its files stay, for the jobs that are using them."
        )
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_module_is_named_after_its_image() {
        for (image, name) in [
            ("docker://rocker/r-ver:4.4", "r-ver/4.4"),
            ("docker://localhost:5000/tool@sha256:00", "tool/today"),
            ("/images/py-torch_2.3-cuda.sif", "py-torch/2.3-cuda"),
            ("tool_latest.oci.tar", "tool_latest/today"),
        ] {
            assert_eq!(super::name_of(image, "today").unwrap().as_str(), name);
        }
        assert!(super::name_of("my tool.sif", "today").is_err());
    }
}
