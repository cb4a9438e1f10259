//! Carrying out one step of a plan: make, test, and only then publish.

use std::fs;

use protocol::Offer;
use serde::{Deserialize, Serialize};
use site::{Declared, ModuleName, Origin};

use crate::easybuild::{self, Need};
use crate::{Draft, Error, Mark, Result, Shelf, Tree, at, fingerprint, image, prefix};

/// All that a job needs to publish one module.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Order {
    pub tree: Tree,
    pub declared: Declared,
    pub node_type: Option<String>,
    /// What a programming environment builds for while no target is loaded.
    pub(crate) arch: String,
    pub(crate) needs: Vec<Need>,
    pub(crate) offer: Option<Offer>,
}

impl Order {
    pub(crate) fn shelf(&self) -> Shelf {
        Shelf::of_site(&self.tree, self.node_type.as_deref())
    }

    /// It changes with whatever would change the module.
    pub(crate) fn mark(&self) -> Mark {
        let Declared { about, origin, .. } = &self.declared;
        let arch = matches!(origin, Origin::Toolchain(_)).then_some(&self.arch);
        let text = serde_json::to_string(&(about, origin, arch)).unwrap_or_default();
        Mark::Declared(fingerprint(&text))
    }

    pub fn is_published(&self) -> bool {
        let module = &self.declared.module;
        let is_built = matches!(self.declared.origin, Origin::Easyconfig(_));
        let is_in = |folder: &std::path::PathBuf| {
            [format!("{module}.lua"), module.to_string()]
                .iter()
                .any(|name| folder.join(name).is_file())
        };
        match self.shelf().mark(module) {
            // Jobs may be running from it, so a build is never replaced.
            Some(mark) => is_built || mark == Mark::Foreign || mark == self.mark(),
            None => is_built && self.node_type.is_none() && self.tree.others.iter().any(is_in),
        }
    }

    /// Does what needs a registry or Spack, which a compute node may not reach.
    pub fn fetch(&mut self) -> Result<()> {
        let Declared { about, origin, .. } = &self.declared;
        self.offer = match origin {
            Origin::Prefix(folder) => Some(prefix::offer(folder, about)?),
            Origin::Spack(spec) => Some(prefix::offer(&prefix::of_spack(spec)?, about)?),
            Origin::Container(container) => {
                Some(image::fetch(&self.tree, container, about, &self.tree.images())?.0)
            }
            Origin::Easyconfig(_) | Origin::Toolchain(_) => None,
        };
        Ok(())
    }

    pub fn carry_out(&self) -> Result<()> {
        let (tree, node_type, declared) = (&self.tree, self.node_type.as_deref(), &self.declared);
        let (module, test) = (&declared.module, declared.test.as_deref());
        let draft = match (&declared.origin, &self.offer) {
            (Origin::Easyconfig(easyconfig), _) => return self.build(easyconfig),
            (Origin::Toolchain(toolchain), _) => {
                Draft::environment(module, &declared.about, toolchain, &self.arch)
            }
            (_, Some(offer)) => Draft::offered(tree, module, offer)?,
            (_, None) => {
                return Err(Error::new(
                    format!("{module} was not fetched"),
                    "apply again",
                ));
            }
        };
        draft.smoke_test(tree, node_type, &[], test)?;
        self.shelf().publish(&draft, &self.mark())
    }

    /// What EasyBuild has written for a module, and the shelf that it belongs on.
    fn built(&self, module: &str) -> Result<Option<(Draft, Shelf)>> {
        let node_type = self.node_type.as_deref();
        let scopes = node_type.map(Some).into_iter().chain([None]);
        for (folder, scope) in easybuild::staged(&self.tree, node_type).iter().zip(scopes) {
            let file = folder.join(format!("{module}.lua"));
            if file.exists() {
                let lua = fs::read_to_string(&file).map_err(at(&file))?;
                let name = module.parse::<ModuleName>()?;
                return Ok(Some((
                    Draft::built(name, lua),
                    Shelf::of_site(&self.tree, scope),
                )));
            }
        }
        Ok(None)
    }

    fn build(&self, easyconfig: &str) -> Result<()> {
        let (tree, node_type, module) =
            (&self.tree, self.node_type.as_deref(), &self.declared.module);
        easybuild::build(tree, easyconfig, node_type)?;
        let Some((draft, _)) = self.built(module.as_str())? else {
            let cause = format!("EasyBuild has written no module {module}");
            return Err(Error::new(
                cause,
                "leave its paths and its naming scheme to hpcsite",
            ));
        };
        let mut dependencies = Vec::new();
        for need in self
            .needs
            .iter()
            .filter(|need| need.module != module.as_str())
        {
            let built = self.built(&need.module)?;
            dependencies.extend(built.filter(|(draft, shelf)| shelf.mark(&draft.module).is_none()));
        }
        let staged = easybuild::staged(tree, node_type);
        for (dependency, _) in &dependencies {
            dependency.smoke_test(tree, node_type, &staged, None)?;
        }
        draft.smoke_test(tree, node_type, &staged, self.declared.test.as_deref())?;
        // In this order, whatever is published can be loaded, wherever this is cut short.
        for (dependency, shelf) in &dependencies {
            shelf.publish(dependency, &Mark::Dependency)?;
        }
        self.shelf().publish(&draft, &self.mark())
    }
}
