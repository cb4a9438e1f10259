//! What each node is meant to boot.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use site::{NodeType, Site};

use crate::depot::Lock;
use crate::image::{Revision, RevisionId};
use crate::rollout::Rollout;
use crate::{Depot, Fault, Result};

pub(crate) const FILE: &str = "intent.json";

/// One file, so that a rollout and what its nodes boot never disagree.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Intent {
    /// By type of node.
    pub types: BTreeMap<String, RevisionId>,
    /// The nodes that a rollout has reached, before their type follows.
    pub nodes: BTreeMap<String, RevisionId>,
    /// What the types that were last changed had before.
    pub previous: BTreeMap<String, RevisionId>,
    /// The latest, which may be over.
    pub rollout: Option<Rollout>,
}

impl Intent {
    pub fn load(depot: &Depot) -> Result<Intent> {
        Ok(depot.read(FILE)?.unwrap_or_default())
    }

    pub(crate) fn lock(depot: &Depot) -> Result<Lock> {
        depot.lock("intent")
    }

    pub(crate) fn change<T>(
        depot: &Depot,
        change: impl FnOnce(&mut Intent) -> Result<T>,
    ) -> Result<T> {
        let _lock = Intent::lock(depot)?;
        let before = Intent::load(depot)?;
        let mut intent = before.clone();
        let outcome = change(&mut intent)?;
        if intent != before {
            depot.write(FILE, &intent)?;
        }
        Ok(outcome)
    }

    pub fn of(&self, node: &str, kind: &str) -> Option<&RevisionId> {
        self.nodes.get(node).or_else(|| self.types.get(kind))
    }

    /// All that must be kept for it.
    pub fn revisions(&self) -> impl Iterator<Item = &RevisionId> {
        let rolling = self
            .rollout
            .iter()
            .filter(|rollout| !rollout.is_over())
            .map(|rollout| &rollout.targets);
        [&self.types, &self.nodes, &self.previous]
            .into_iter()
            .chain(rolling)
            .flat_map(BTreeMap::values)
    }

    pub(crate) fn refuse_while_rolling(&self) -> Result<()> {
        match self.rollout.as_ref().is_some_and(Rollout::is_active) {
            true => Err(Fault::new(
                "a rollout is under way",
                "`hpcsite image rollout` shows it, and `hpcsite image rollback` undoes it",
            )),
            false => Ok(()),
        }
    }

    /// Notes what `targets` replace, for a rollback.
    pub(crate) fn remember(&mut self, targets: &BTreeMap<String, RevisionId>) {
        let replaced = self
            .types
            .iter()
            .filter(|&(kind, id)| targets.get(kind).is_some_and(|new| new != id));
        let replaced = BTreeMap::from_iter(replaced.map(|(kind, id)| (kind.clone(), id.clone())));
        if !replaced.is_empty() {
            self.previous = replaced;
        }
    }

    /// Every node of these types boots its type's target from now on.
    pub(crate) fn settle(&mut self, site: &Site, targets: &BTreeMap<String, RevisionId>) {
        self.types.extend(targets.clone());
        for node in site
            .nodes
            .iter()
            .filter(|node| targets.contains_key(&site.node_types[node.node_type].name))
        {
            self.nodes.remove(node.name.as_str());
        }
    }
}

/// A revision that has passed its check for some types of node.
pub struct Approved {
    pub id: RevisionId,
    pub types: Vec<String>,
}

impl Approved {
    /// For `types` or, if there are none, for those that the site file gives its image.
    pub fn check(
        depot: &Depot,
        site: &Site,
        revision: &Revision,
        types: &[String],
    ) -> Result<Approved> {
        let id = revision.id.clone();
        let kinds = types_for(site, &id.image, types)?;
        if kinds.is_empty() {
            return Err(Fault::new(
                format!("no type of node boots the image {}", id.image),
                format!("give --type, or types under [images.{}]", id.image),
            ));
        }
        match &revision.check(depot, site, &kinds)[..] {
            [] => Ok(Approved {
                id,
                types: kinds.iter().map(|kind| kind.name.clone()).collect(),
            }),
            faults => Err(Fault::new(
                format!("{id} cannot be used:\n  {}", faults.join("\n  ")),
                "no node was changed",
            )),
        }
    }

    /// Call it under the lock, since a clean-up may have come between.
    pub(crate) fn targets(&self, depot: &Depot) -> Result<BTreeMap<String, RevisionId>> {
        Revision::load(depot, &self.id)?;
        Ok(self
            .types
            .iter()
            .map(|kind| (kind.clone(), self.id.clone()))
            .collect())
    }

    /// Its types boot it the next time that they boot.
    pub fn put_to_use(&self, depot: &Depot, site: &Site) -> Result<()> {
        Intent::change(depot, |intent| {
            intent.refuse_while_rolling()?;
            let targets = self.targets(depot)?;
            intent.remember(&targets);
            intent.settle(site, &targets);
            Ok(())
        })
    }
}

pub fn types_for<'a>(site: &'a Site, image: &str, named: &[String]) -> Result<Vec<&'a NodeType>> {
    let kind = |name: &str| site.node_types.iter().find(|kind| kind.name == name);
    let recipe = site
        .provisioning
        .images
        .iter()
        .find(|recipe| recipe.name == image);
    let names = match (named, recipe) {
        ([], None) => return Ok(Vec::from_iter(kind(image))),
        ([], Some(recipe)) => &recipe.types,
        _ => named,
    };
    let unknown =
        |name: &str| Fault::about(name, "is not a type of node", "name one of the site file's");
    names
        .iter()
        .map(|name| kind(name).ok_or_else(|| unknown(name)))
        .collect()
}
