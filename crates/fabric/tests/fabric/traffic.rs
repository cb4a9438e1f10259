//! Routes, rates and slowdowns.

use hpcsite_fabric::HostId;
use hpcsite_fabric::routing::Routing;
use hpcsite_fabric::traffic::{Fairness, Flow, Model, Simulation};

use crate::*;

fn run(fabric: &Fabric, routing: Routing, jobs: &[Job]) -> Simulation {
    Model {
        routing,
        ..Model::usual(fabric)
    }
    .simulate(fabric, jobs)
    .unwrap()
}

fn job(flows: &[(u32, u32, f64)]) -> Job {
    let flows = flows.iter().map(|&(from, to, bytes)| Flow {
        from: HostId(from),
        to: HostId(to),
        bytes,
    });
    Job {
        name: String::new(),
        nodes: 0,
        flows: flows.collect(),
    }
}

/// A rate is max-min fair if it has a full link on which none is higher for its weight.
#[test]
fn every_route_is_a_path_and_every_rate_has_a_bottleneck() {
    let specs = [
        "mesh:4x3,nodes=2",
        "torus:2x4x3",
        "fat-tree:radix=6,levels=3,taper=2,pods=3",
        "dragonfly:groups=5,routers=3,nodes=2,cables=2",
        "xc40:groups=2",
        "percs:supernodes=3",
    ];
    let mut fabrics = Vec::from(specs.map(of));
    fabrics.push(parsed(&printed(&of("torus:5x5"))));
    for (fabric, seed) in fabrics.iter().zip(0..) {
        for routing in [
            Routing::usual(fabric),
            Routing::Minimal,
            Routing::Valiant,
            Routing::Adaptive,
        ] {
            let it = run(
                fabric,
                routing,
                &jobs(
                    fabric,
                    &["7:all-reduce", "8:stencil", "9:permutation:2"],
                    seed,
                ),
            );
            let mut links = vec![(0.0, 0.0_f64); it.loads.len()];
            for (index, (part, rate)) in it.routes.parts.iter().zip(&it.part_rates).enumerate() {
                let (flow, route) = (it.flows[part.flow as usize], it.routes.links(index));
                let mut at = fabric.switch_of(flow.from);
                for &link in &route[1..route.len() - 1] {
                    assert_eq!(fabric.ports_of(link)[0].switch, at);
                    at = fabric.ports_of(link)[1].switch;
                }
                assert_eq!(at, fabric.switch_of(flow.to));
                for link in route {
                    let (used, highest) = &mut links[link.index()];
                    (*used, *highest) = (
                        *used + rate / fabric.capacities()[link.index()],
                        highest.max(rate / part.bytes),
                    );
                }
            }
            assert!(links.iter().all(|&(used, _)| used < 1.0 + 1e-9));
            for (index, (part, rate)) in it.routes.parts.iter().zip(&it.part_rates).enumerate() {
                let mut route = it
                    .routes
                    .links(index)
                    .iter()
                    .map(|link| links[link.index()]);
                assert!(
                    route.any(|(used, highest)| used > 1.0 - 1e-9
                        && highest < rate / part.bytes * (1.0 + 1e-9)),
                    "{}",
                    fabric.title
                );
            }
        }
    }
}

#[test]
fn rates_on_a_line_are_those_worked_by_hand() {
    let fabric = of("mesh:3,nodes=4,speed=12GB/s");
    // The first crosses both links, the next two the first link, and the last the second.
    let flows = [
        job(&[(0, 8, 2e9)]),
        job(&[(1, 4, 1e9), (2, 5, 1e9)]),
        job(&[(6, 9, 1e9)]),
    ];
    for (fairness, expected) in [
        (Fairness::ByFlow, [4e9, 4e9, 4e9, 8e9]),
        (Fairness::ByBytes, [6e9, 3e9, 3e9, 6e9]),
    ] {
        let it = Model {
            fairness,
            ..Model::usual(&fabric)
        }
        .simulate(&fabric, &flows)
        .unwrap();
        it.rates
            .iter()
            .zip(expected)
            .for_each(|(&rate, expected)| assert_near(rate, expected));
        assert_eq!(it.shared_links, 2);
        assert_near(it.jobs[0].slowdown, 12e9 / expected[0]);
    }
}

#[test]
fn a_tiny_flow_beside_a_huge_one_keeps_its_share() {
    let fabric = of("mesh:2,nodes=2,speed=1GB/s");
    let it = run(
        &fabric,
        Routing::DimensionOrder,
        &[job(&[(0, 2, 1e20), (0, 1, 1e20), (1, 3, 1.0)])],
    );
    it.rates.iter().for_each(|&rate| assert_near(rate, 0.5e9));
}

#[test]
fn d_mod_k_carries_every_shift_without_contention() {
    for spec in [
        "fat-tree:radix=8,leaves=4",
        "fat-tree:radix=6,levels=3",
        "fat-tree:radix=8,levels=3,pods=2",
    ] {
        for fabric in [of(spec), parsed(&printed(&of(spec)))] {
            for shift in 1..fabric.hosts.len() {
                let it = run(
                    &fabric,
                    Routing::DModK,
                    &jobs(
                        &fabric,
                        &[&format!("{}:shift:{shift}", fabric.hosts.len())],
                        1,
                    ),
                );
                assert_near(it.jobs[0].seconds, 0.08);
            }
        }
    }
}

#[test]
fn adaptive_routing_is_near_the_better_of_minimal_and_valiant() {
    let fabric = of("dragonfly:groups=9,routers=4,nodes=2");
    let seconds = |job| {
        [Routing::Minimal, Routing::Valiant, Routing::Adaptive]
            .map(|routing| run(&fabric, routing, &jobs(&fabric, &[job], 1)).jobs[0].seconds)
    };
    // Each group sends all to the next, to which it has one link.
    let [minimal, valiant, adaptive] = seconds("72:shift:8");
    assert_near(minimal, 8.0 * 0.08);
    assert!(valiant < minimal / 2.0 && adaptive < valiant);
    let [minimal, valiant, adaptive] = seconds("72:all-to-all");
    assert!(
        valiant > 1.5 * minimal && adaptive < 1.3 * minimal,
        "{minimal} {valiant} {adaptive}"
    );
}

#[test]
fn patterns_send_what_their_names_say() {
    for (pattern, ranks, transfers) in [
        ("stencil", 24, 92),
        ("stencil:4x6,periodic", 24, 96),
        ("stencil", 7, 12),
        ("all-to-all", 5, 20),
        ("all-reduce", 8, 24),
        ("all-reduce", 10, 28),
        ("ring", 6, 6),
        ("permutation:3", 6, 18),
        ("io", 100, 380),
        ("io", 1, 0),
    ] {
        let parsed: Pattern = pattern.parse().unwrap();
        assert_eq!(
            parsed.matrix(ranks, 1).unwrap().transfers.len(),
            transfers,
            "{pattern}"
        );
        assert_eq!(parsed.to_string().parse(), Ok(parsed));
    }
    assert!(
        Pattern::AllToAll
            .matrix(5000, 1)
            .unwrap_err()
            .remedy
            .contains("permutation")
    );
}

#[test]
fn traffic_across_a_cut_is_refused_with_the_switch() {
    let fabric = parsed("SwitchName=a Nodes=n[1-3]\nSwitchName=b Nodes=n[4-5]");
    let simulate = |job| {
        Model::usual(&fabric)
            .simulate(&fabric, &jobs(&fabric, &[job], 1))
            .map(|it| it.flows.len())
    };
    assert_eq!(simulate("n[4-5]"), Ok(2));
    assert_eq!(
        simulate("n[3-4]").unwrap_err().cause,
        "switch b is cut off from a"
    );
}

#[test]
fn two_groups_of_hornet_are_held_by_their_optical_cables() {
    let flows: Vec<_> = (0..300).map(|node| (node, 384 + node, 1e9)).collect();
    let it = run(&of("xc40:groups=11"), Routing::Adaptive, &[job(&flows)]);
    assert!((it.jobs[0].gb_per_s / (60.0 * 18.75) - 1.0).abs() < 0.01);
}
