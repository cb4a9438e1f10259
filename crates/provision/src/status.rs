//! What booted nodes last said, beside what they are meant to have.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};
use site::{Seconds, Site, Time};

use crate::image::RevisionId;
use crate::intent::Intent;
use crate::inventory::Inventory;
use crate::overlay::Published;
use crate::{Depot, Digest, Result};

const FOLDER: &str = "reports";
/// A report that says nothing new is written only this often.
const REWRITE: Seconds = Seconds::MINUTE;

/// From a node to the centre. Agents outlive upgrades, so fields are only ever added.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Report {
    /// The kernel's id for this boot.
    pub boot: String,
    pub image: Option<RevisionId>,
    pub overlay: Option<Digest>,
    /// The overlay's files that have since been changed on the node.
    pub drifted: Vec<String>,
    /// Why the overlay could not be applied, or a reload failed.
    pub trouble: Option<String>,
    /// What failed of its checks, if the centre asked for them.
    pub failures: Option<Vec<String>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Heard {
    pub report: Report,
    pub at: Time,
}

#[derive(Clone, Debug, Serialize)]
pub struct Standing {
    pub node: String,
    pub image: Option<RevisionId>,
    pub intended_image: Option<RevisionId>,
    pub heard: Option<Time>,
    /// Empty if it is all that it is meant to be.
    pub differences: Vec<String>,
}

impl Heard {
    pub fn is_fresh(&self, site: &Site, now: Time) -> bool {
        let poll = site
            .provisioning
            .boot
            .as_ref()
            .map_or(0, |boot| boot.poll.0);
        now.since(self.at).0 <= REWRITE.0 + 3 * poll
    }

    pub(crate) fn load(depot: &Depot, node: &str) -> Result<Option<Heard>> {
        // It is not synced to the disk, so a crash may have left it empty.
        Ok(depot.read(&format!("{FOLDER}/{node}")).ok().flatten())
    }

    pub(crate) fn note(self, depot: &Depot, node: &str) -> Result<()> {
        let is_old_news = |known: Heard| {
            known.report == self.report && known.at <= self.at && self.at < known.at + REWRITE
        };
        match Heard::load(depot, node)?.is_some_and(is_old_news) {
            true => Ok(()),
            false => depot.note(&format!("{FOLDER}/{node}"), &self),
        }
    }
}

pub(crate) fn reports(depot: &Depot) -> Result<HashMap<String, Heard>> {
    let mut reports = HashMap::new();
    for node in depot.list(FOLDER)? {
        reports.extend(Heard::load(depot, &node)?.map(|heard| (node, heard)));
    }
    Ok(reports)
}

/// Of each node that has been adopted.
pub fn standings(depot: &Depot, site: &Site, now: Time) -> Result<Vec<Standing>> {
    let (inventory, intent, published) = (
        Inventory::load(depot)?,
        Intent::load(depot)?,
        Published::load(depot)?,
    );
    let mut standings = Vec::new();
    for (id, machine) in inventory
        .of_site(site)
        .filter(|(_, machine)| machine.get("mac").is_some())
    {
        let (kind, heard) = (&site.type_of(id).name, Heard::load(depot, &machine.name)?);
        let intended = intent.of(&machine.name, kind).cloned();
        let mut differences = Vec::new();
        match &heard {
            None => differences.push("it has never reported".to_owned()),
            Some(heard @ Heard { report, at }) => {
                let is_behind = report.overlay != Some(published.digest_for(site, id, machine));
                differences.extend(
                    (!heard.is_fresh(site, now))
                        .then(|| format!("silent since {}", at.show(&site.timezone))),
                );
                differences.extend(
                    intended
                        .iter()
                        .filter(|&id| report.image.as_ref() != Some(id))
                        .map(|id| format!("it should run {id}")),
                );
                differences.extend(is_behind.then(|| "its overlay is behind".to_owned()));
                differences.extend(
                    report
                        .drifted
                        .iter()
                        .map(|path| format!("{path} was changed on it")),
                );
                differences.extend(report.trouble.clone());
            }
        }
        standings.push(Standing {
            node: machine.name.clone(),
            heard: heard.as_ref().map(|heard| heard.at),
            image: heard.and_then(|heard| heard.report.image),
            intended_image: intended,
            differences,
        });
    }
    Ok(standings)
}
