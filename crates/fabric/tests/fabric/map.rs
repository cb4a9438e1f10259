//! Rank orders.

use hpcsite_fabric::map::{FILES, Launch, Mapping, map};
use hpcsite_fabric::traffic::{Matrix, Model};

use crate::*;

fn matrix(pattern: &str, ranks: u32) -> Matrix {
    pattern
        .parse::<Pattern>()
        .unwrap()
        .matrix(ranks, 1)
        .unwrap()
}

fn mapped(fabric: &Fabric, nodes: &str, matrix: &Matrix, ranks_per_node: u32) -> Mapping {
    map(
        fabric,
        &fabric.find_hosts(nodes).unwrap(),
        matrix,
        ranks_per_node,
        Model::usual(fabric),
    )
    .unwrap()
}

#[test]
fn a_stencil_is_cut_into_boxes_that_lie_side_by_side() {
    // 2 x 2 x 3 x 16 halos cross the cuts, each of a quarter of a gigabyte and over three links.
    assert_near(
        mapped(
            &of("mesh:4x4"),
            "n[0-15]",
            &matrix("stencil:16x16", 256),
            16,
        )
        .after
        .hop_bytes,
        192.0 * 0.25e9 * 3.0,
    );
}

#[test]
fn a_shorter_order_that_would_heat_a_link_is_cooled_and_not_dropped() {
    // The shortest orders that are found send two of the ring's flows over some link.
    let it = mapped(&of("mesh:16x16"), "n[0-249]", &matrix("ring", 250), 1);
    assert!(it.after.hop_bytes < 0.85 * it.before.hop_bytes);
    assert_eq!(it.after.hottest_link.unwrap().bytes, 1e9);
}

#[test]
fn a_flat_stencil_is_folded_into_a_cube() {
    // Folded in three, each of 12 x 4 ranks has its neighbours one switch away.
    let it = mapped(&of("mesh:4x3x4"), "n[0-47]", &matrix("stencil:12x4", 48), 1);
    assert_near(
        it.after.hop_bytes,
        2.0 * (11.0 * 4.0 + 12.0 * 3.0) * 0.25e9 * 3.0,
    );
}

#[test]
fn a_stencil_is_found_in_any_order_of_ranks() {
    for (spec, pattern) in [
        ("mesh:5x6x3", "stencil:5x6x3"),
        ("torus:5x6x3", "stencil:5x6x3,periodic"),
    ] {
        let mut names: Vec<u32> = (0..90).collect();
        fastrand::Rng::with_seed(3).shuffle(&mut names);
        let mut stencil = matrix(pattern, 90);
        for transfer in &mut stencil.transfers {
            (transfer.from, transfer.to) =
                (names[transfer.from as usize], names[transfer.to as usize]);
        }
        let bytes: f64 = stencil
            .transfers
            .iter()
            .map(|transfer| transfer.bytes)
            .sum();
        assert_near(
            mapped(&of(spec), "n[0-89]", &stencil, 1).after.hop_bytes,
            3.0 * bytes,
        );
    }
}

#[test]
fn leaves_and_pods_get_boxes_where_halving_would_leave_slabs() {
    let it = mapped(
        &of("fat-tree:radix=16,levels=3,pods=3"),
        "n[0-191]",
        &matrix("stencil:4x12x4", 192),
        1,
    );
    // Of 464 pairs, 176 are on two leaves of 2 x 2 x 2, and 32 of those in two pods of 4 x 4 x 4.
    assert_near(
        it.after.hop_bytes,
        2.0 * 2.0 * (464.0 + 176.0 + 32.0) * 1e9 / 6.0,
    );
}

#[test]
fn cliques_are_found_in_any_order_of_ranks() {
    let mut names: Vec<u32> = (0..96).collect();
    fastrand::Rng::with_seed(3).shuffle(&mut names);
    let mut cliques = matrix("all-to-all", 96);
    cliques
        .transfers
        .retain(|transfer| names[transfer.from as usize] / 8 == names[transfer.to as usize] / 8);
    assert_eq!(
        mapped(&of("fat-tree:radix=4,levels=3"), "n[2-13]", &cliques, 8)
            .after
            .hop_bytes,
        0.0
    );
}

#[test]
fn no_order_is_worse_than_the_default_and_each_node_keeps_its_ranks() {
    let mut improved = 0;
    for fabric in [
        "torus:4x4x2",
        "fat-tree:radix=6,levels=3",
        "dragonfly:groups=4,routers=3,nodes=3",
        "xc40:groups=1",
    ]
    .map(of)
    {
        for pattern in [
            "stencil",
            "ring",
            "all-reduce",
            "permutation:2",
            "io",
            "all-to-all",
        ] {
            for (nodes, ranks, each) in [
                ("n[0-23]", 24, 1),
                ("n[30,2-9,17,20]", 42, 4),
                ("n[1-7],n0", 15, 2),
                ("n[1-11],n0", 45, 4),
                ("n5", 3, 3),
                ("n5", 1, 1),
            ] {
                let Mapping {
                    before,
                    after,
                    mut node_of,
                    ..
                } = mapped(&fabric, nodes, &matrix(pattern, ranks), each);
                let [hot_before, hot_after] = [&before, &after]
                    .map(|cost| cost.hottest_link.as_ref().map_or(0.0, |link| link.seconds));
                assert!(after.hop_bytes <= before.hop_bytes && hot_after <= hot_before * 1.000_001);
                improved += usize::from(after.hop_bytes < before.hop_bytes);
                node_of.sort_unstable();
                assert!(node_of.into_iter().eq((0..ranks).map(|rank| rank / each)));
            }
        }
    }
    assert!(improved >= 20, "{improved}");
}

#[test]
fn the_three_files_say_the_same() {
    let launch = Launch {
        node_of: &[1, 0, 0, 1],
        names: vec!["a", "b"],
        cores_per_rank: 2,
    };
    assert_eq!(
        FILES.map(|(.., write)| write(&launch)),
        [
            "rank 0=b slot=0-1\nrank 1=a slot=0-1\nrank 2=a slot=2-3\nrank 3=b slot=2-3\n",
            "b\na\na\nb\n",
            "1,2\n0,3\n"
        ]
    );
}
