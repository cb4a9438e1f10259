//! The fabrics of the examples.

use hpcsite_fabric::traffic::Pattern;
use hpcsite_fabric::*;
use site::{NodeId, Site};

fn example(name: &str) -> (Site, SiteFabric) {
    let site = Site::parse(site::example(name).unwrap()).unwrap();
    let fabric = SiteFabric::of(&site).unwrap().unwrap();
    (site, fabric)
}

#[test]
fn every_port_of_every_node_is_cabled() {
    for (name, nodes, ports, switches, diameter) in [
        ("tara", 75, 92, 9, 2),
        ("cs-storm", 22, 34, 1, 0),
        ("xc40", 384, 384, 96, 2),
    ] {
        let fabric = example(name).1.fabric;
        let found = (
            fabric.hosts.len(),
            fabric.endpoints.len(),
            fabric.switches.len(),
            fabric.diameter(),
        );
        assert_eq!(found, (nodes, ports, switches, diameter), "{name}");
    }
}

#[test]
fn the_xc40s_nodes_are_on_the_blades_that_their_names_say() {
    let (site, on) = example("xc40");
    for (node, id) in site.nodes.iter().zip((0..).map(NodeId)) {
        let router = &on.fabric[on.place(id).unwrap().switch].name;
        assert_eq!(
            router.strip_suffix("a0"),
            node.name.as_str().split('n').next()
        );
    }
}

#[test]
fn jobs_slow_each_other_only_where_they_share_links() {
    let tara = site::example("tara")
        .unwrap()
        .replace("levels=2,leaves=6", "uplinks=1,leaves=3");
    let on = SiteFabric::of(&Site::parse(&tara).unwrap())
        .unwrap()
        .unwrap();
    let run = |a: [u32; 2], b: [u32; 2]| {
        let jobs = [&a[..], &b, &[9]].map(|nodes| nodes.iter().copied().map(NodeId).collect());
        let crowding = on.crowding(&jobs, &Pattern::AllToAll).unwrap();
        (crowding.stretches, crowding.shared_links)
    };
    assert_eq!(run([0, 1], [2, 40]), (vec![1.0; 3], 0));
    assert_eq!(run([0, 41], [2, 40]), (vec![2.0, 2.0, 1.0], 2));
}
