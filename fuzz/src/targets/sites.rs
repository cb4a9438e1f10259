//! The site file, and Slurm's configuration.

use site::{Site, SlurmVersion};
use slurm::config::{self, Document, Entry, Faults, Place, Source};

use crate::{saved, show, text};

pub fn site_file(input: &[u8]) {
    let Some(site) = show(Site::parse(&text(input))).filter(|site| site.nodes.len() < 2000) else {
        return;
    };
    let target = config::Target {
        version: SlurmVersion::OLDEST,
        pmix: false,
        password: None,
        gres: Default::default(),
    };
    // Those have it look at files.
    if site.fabric.file.is_none() && site.slurm.hooks.is_none() {
        show(config::render(&site, &target));
    }
    twin::plan::Plan::of(&site, 0.8, None);
}

pub fn slurm_conf(input: &[u8]) {
    let (place, mut faults) = (Place::whole("slurm.conf"), Faults::default());
    let text = site::text::decode(input).unwrap_or_else(|_| text(input).into_owned());
    let document = Document::parse(&text, &place, &mut faults);
    let mut entries = document.entries.iter();
    if show(faults.or(())).is_none() || entries.any(|(_, it)| matches!(it, Entry::Include(_))) {
        return;
    }
    let (_folder, file) = saved("slurm.conf", input);
    let source = show(Source::from_files(&file, SlurmVersion::OLDEST));
    if let Some(adopted) = source.and_then(|source| show(config::adopt(source))) {
        Site::parse(&adopted.text).unwrap();
    }
}

/// With its nodes in place of the line that includes them.
pub fn old_site() -> Vec<Vec<u8>> {
    let nodes = include_str!("../../../crates/slurm/tests/old-site/orchard-nodes.conf");
    let lines = include_str!("../../../crates/slurm/tests/old-site/slurm.conf").lines();
    let whole = lines.map(|line| match line.to_lowercase().starts_with("include") {
        true => nodes,
        false => line,
    });
    vec![Vec::from_iter(whole).join("\n").into()]
}

/// The input is what `scontrol` shows of the configuration, the nodes and the partitions, parted by `%`.
pub fn shown(input: &[u8]) {
    let text = text(input);
    let mut parts = text.split('%');
    let [settings, nodes, partitions] = [(); 3].map(|()| parts.next().unwrap_or_default());
    if let Some(document) = show(config::as_document(settings, nodes, partitions)) {
        slurm_conf(document.to_string().as_bytes());
    }
}
