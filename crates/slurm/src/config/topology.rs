//! The site's fabric and placement, as nearly as Slurm can have them.

use fabric::SiteFabric;
use fabric::formats::topology_conf;
use site::{Layout, NodeId, ParseError, Placement, Role, Site, SlurmFile, hostlist};

use super::document::Pair;

/// The records of topology.conf, and what they cannot do.
#[derive(Default)]
pub struct Switches {
    pub records: Vec<Vec<Pair>>,
    pub warnings: Vec<String>,
}

pub fn switches(site: &Site) -> Result<Switches, ParseError> {
    let nodes = (0..site.nodes.len() as u32)
        .map(NodeId)
        .filter(|&node| site.type_of(node).role == Role::Compute);
    let name = |node: NodeId| site.node(node).name.as_str();
    let Some(on_site) = SiteFabric::of(site)? else {
        // Nothing says how the nodes are cabled, so they are all equally close.
        let all = vec![
            Pair::new("SwitchName", "fabric"),
            Pair::new("Nodes", hostlist::fold(nodes.map(name))),
        ];
        return Ok(Switches {
            records: vec![all],
            warnings: Vec::new(),
        });
    };
    let places: Vec<_> = nodes
        .clone()
        .map(|node| (name(node), on_site.host(node)))
        .collect();
    let lines = topology_conf::lines(&on_site.fabric, &places);
    let records = lines.iter().map(|line| {
        vec![
            Pair::new("SwitchName", &line.name),
            Pair::new(line.key, &line.children),
        ]
    });

    let mut warnings = Vec::from_iter(placement(site.fabric.placement).map(str::to_owned));
    let lost = hostlist::fold(
        nodes
            .filter(|&node| site.type_of(node).fabric_ports > 0 && on_site.host(node).is_none())
            .map(name),
    );
    if !lost.is_empty() {
        warnings.push(format!(
            "{} does not have {lost}, so topology.conf puts them on a switch of their own",
            on_site.fabric.title
        ));
    }
    for island in on_site
        .fabric
        .islands()
        .iter()
        .filter(|island| !island.nodes.is_empty())
    {
        warnings.push(format!(
            "switch {} is cut off, so Slurm will give no job both {} and other nodes",
            island.switches[0], island.nodes
        ));
    }
    if let Some(Layout::Grid(_)) = on_site.fabric.layout() {
        warnings.push("topology.conf is a tree, so Slurm takes all the switches of a mesh or a torus to be equally near".into());
    }
    if site.slurm.verbatim.files.contains_key(&SlurmFile::Topology) {
        warnings.push("slurm.verbatim.topology replaces the switches of [fabric]".into());
    }
    Ok(Switches {
        records: records.collect(),
        warnings,
    })
}

/// What the settings for a placement do not guarantee.
fn placement(placement: Placement) -> Option<&'static str> {
    match placement {
        Placement::Any => None,
        Placement::Isolated => Some(
            "Slurm cannot isolate jobs: it gives each as few leaves as are free at the time, and two jobs may still share a leaf's uplinks. \
             A job that asks for --switches=1 waits for one leaf, for as long as the longest time limit",
        ),
        Placement::Compact => Some(
            "Slurm places a job on as few switches as are free at the time, and waits for fewer only if the job asks with --switches",
        ),
        Placement::Spread => Some(
            "Slurm spreads a job over the switches only if it does not fit on one, and does not balance it over the groups",
        ),
    }
}
