//! Graphs against the formulas for their kinds.

use hpcsite_fabric::design::{Brief, KINDS};
use hpcsite_fabric::draw;

use crate::*;

#[test]
fn sizes_diameters_and_bisections_are_those_of_theory() {
    for (spec, expected) in [
        // Nodes, switches, links, diameter, and links in the bisection.
        ("mesh:8x8", [64, 64, 112, 14, 8]),
        ("mesh:3x10x2", [60, 60, 124, 12, 6]),
        ("mesh:1", [1, 1, 0, 0, 0]),
        ("torus:4x4x4", [64, 64, 192, 6, 32]),
        ("torus:5x8,nodes=2", [80, 40, 80, 6, 10]),
        ("torus:2x2,nodes=8", [32, 4, 8, 2, 4]),
        ("fat-tree:radix=8,levels=1", [8, 1, 0, 0, 4]),
        ("fat-tree:radix=8,levels=2", [32, 12, 32, 2, 16]),
        ("fat-tree:radix=8,levels=3", [128, 80, 256, 4, 64]),
        ("fat-tree:radix=12,taper=2", [96, 16, 48, 2, 24]),
        (
            "fat-tree:radix=12,levels=3,taper=3,pods=4",
            [216, 42, 144, 4, 36],
        ),
        ("dragonfly:groups=9,routers=4,nodes=2", [72, 36, 90, 3, 20]),
        ("xc40:groups=4", [1536, 384, 3960, 5, 80]),
        ("percs:supernodes=8", [256, 256, 3996, 3, 16]),
    ] {
        let it = of(spec).describe();
        assert_eq!(
            [
                it.nodes,
                it.switches,
                it.links,
                it.diameter as usize,
                it.bisection_links
            ],
            expected,
            "{spec}"
        );
    }
}

#[test]
fn percs_has_its_published_links() {
    let it = of("percs:supernodes=5").describe();
    let count = |name: &str| {
        it.kinds
            .iter()
            .find(|kind| kind.kind == name)
            .unwrap()
            .count
    };
    assert_eq!(
        [count("LL"), count("LR")].map(|links| 2 * links / it.switches),
        [7, 24]
    );
    assert_eq!((count("LL") + count("LR")) / count("D"), 992 / (5 - 1));
}

#[test]
fn a_design_takes_its_nodes_and_uses_no_port_twice() {
    for kind in KINDS {
        for (nodes, radix, taper) in [
            (1, 36, 1),
            (37, 36, 1),
            (73, 8, 2),
            (700, 36, 1),
            (500, 23, 3),
        ] {
            let Ok(fabric) = (Brief {
                kind,
                radix,
                taper,
                speed: None,
            })
            .for_nodes(nodes) else {
                assert_eq!((kind, radix), ("dragonfly", 8));
                continue;
            };
            let runs = fabric.runs();
            let mut ports: Vec<_> = runs
                .iter()
                .flat_map(|run| [(run.from, run.from_port), (run.to, run.to_port)])
                .collect();
            ports.sort_unstable();
            ports.dedup();
            assert_eq!(
                (fabric.hosts.len(), ports.len()),
                (nodes as usize, 2 * runs.len()),
                "{}",
                fabric.title
            );
            assert!(
                ports.iter().all(|&(_, port)| port <= radix) || ["xc40", "percs"].contains(&kind),
                "{}",
                fabric.title
            );
        }
    }
    let brief = Brief {
        kind: "fat-tree",
        radix: 36,
        taper: 1,
        speed: None,
    };
    let switches = |nodes| brief.for_nodes(nodes).unwrap().switches.len();
    assert_eq!([36, 92, 648, 649].map(switches), [1, 9, 54, 144]);
    assert!(
        brief
            .for_nodes(11_665)
            .unwrap_err()
            .to_string()
            .contains("at most 11664 nodes")
    );
}

#[test]
fn a_picture_has_every_switch_and_keeps_names_as_text() {
    for spec in [
        "mesh:3x2x2x2",
        "fat-tree:radix=4,levels=3",
        "dragonfly:groups=3,routers=2",
        "xc40:groups=1",
    ] {
        let picture = draw::svg(&of(spec), None);
        assert_eq!(picture.matches("<circle").count(), of(spec).switches.len());
        assert!(!picture.contains("NaN"));
    }
    let hostile = printed(&of("fat-tree:radix=4")).replace("leaf0", "<script>&");
    assert!(draw::svg(&parsed(&hostile), None).contains(">&lt;script&gt;&amp;<"));
}
