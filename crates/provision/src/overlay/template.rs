//! What a template may say of its node.

use site::provision::NetworkKind;
use site::{NodeId, Site, suggest};

use super::{Content, File};
use crate::inventory::Machine;
use crate::{Fault, Result};

const NAMES: [&str; 8] = [
    "node",
    "type",
    "site",
    "centre",
    "domain",
    "address",
    "bmc_address",
    "fabric_address",
];

/// For each of [`NAMES`]; empty where the node has none.
#[derive(Debug)]
pub struct Values([String; 8]);

/// The text between placeholders, and the name in each. `{{{{` stands for `{{`.
fn parts(mut text: &str) -> impl Iterator<Item = (&str, Option<&str>)> {
    std::iter::from_fn(move || {
        let whole = Some(std::mem::take(&mut text)).filter(|text| !text.is_empty())?;
        let Some((before, rest)) = whole.split_once("{{") else {
            return Some((whole, None));
        };
        if let Some(rest) = rest.strip_prefix("{{") {
            text = rest;
            return Some((&whole[..before.len() + 2], None));
        }
        let (name, rest) = rest.split_once("}}").unwrap_or((rest, ""));
        text = rest;
        Some((before, Some(name.trim())))
    })
}

pub fn check(path: &str, text: &str) -> Result<()> {
    let Some(name) = parts(text)
        .filter_map(|(_, name)| name)
        .find(|name| !NAMES.contains(name))
    else {
        return Ok(());
    };
    let remedy = match suggest::nearest(name, NAMES) {
        Some(meant) => format!("did you mean {meant}?"),
        None => format!(
            "choose from {}, or write {{{{{{{{ for {{{{ itself",
            NAMES.join(", ")
        ),
    };
    Err(Fault::new(
        format!(
            "the template of {path} names {}, which no node has",
            site::text::quoted(name)
        ),
        remedy,
    ))
}

impl Values {
    pub fn of(site: &Site, id: NodeId, machine: &Machine) -> Values {
        let boot = site.provisioning.boot.as_ref();
        let [address, bmc, fabric] = NetworkKind::ALL.map(|kind| {
            machine
                .address(kind)
                .map(|address| address.to_string())
                .unwrap_or_default()
        });
        let (centre, domain) = (
            boot.map(|boot| boot.address.to_string()),
            boot.and_then(|boot| boot.domain.clone()),
        );
        Values([
            machine.name.clone(),
            site.type_of(id).name.clone(),
            site.name.to_string(),
            centre.unwrap_or_default(),
            domain.unwrap_or_default(),
            address,
            bmc,
            fabric,
        ])
    }

    pub fn fill(&self, text: &str) -> String {
        let value = |name| {
            NAMES
                .iter()
                .position(|&known| Some(known) == name)
                .map_or("", |place| &self.0[place])
        };
        parts(text)
            .flat_map(|(before, name)| [before, value(name)])
            .collect()
    }

    /// What every node gets, unless an overlay has a file of its own there.
    pub fn identity(&self) -> Vec<File> {
        let [node, _, _, centre, domain, address, ..] = &self.0;
        let search = if domain.is_empty() {
            String::new()
        } else {
            format!("search {domain}\n")
        };
        vec![
            File::plain("/etc/hostname", Content::Text(format!("{node}\n"))),
            File::plain(
                "/etc/hosts",
                Content::Lines(vec![
                    "127.0.0.1 localhost".to_owned(),
                    format!("{address} {node}"),
                ]),
            ),
            File::plain(
                "/etc/resolv.conf",
                Content::Text(format!("{search}nameserver {centre}\n")),
            ),
        ]
    }
}
